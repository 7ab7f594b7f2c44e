//! The AI SDK's `ModelMessage`. Each part of its content is one part.

use foldhash::HashMap;

use super::anthropic;
use super::framework::framework_grammar;
use super::grammar::{Grammar, Systems};
use super::part::{Call, Kind, Mend, Outcome, Part, Source};
use super::patches::{keep_blocks, tidy_input};
use crate::message::json::{Node, Patch, quote};

/// Without `allowSystemInMessages`, the SDK refuses any system message.
pub(super) fn grammar() -> Grammar {
    framework_grammar(Systems::Nowhere)
}

fn is_blank(part: Node) -> bool {
    part.kind() == "text" && part.get("text").is_blank()
}

fn for_anthropic(part: Node<'_>) -> Node<'_> {
    part.get("providerOptions").get("anthropic")
}

pub(super) fn tidy(patch: &mut Patch, message: Node) {
    patch.drop_fields(message, |key, value| key == "usage" || !value.is_set());
    if message.get("role").text() == "user" {
        tidy_input(patch, message, is_blank);
    }
    for part in message.get("content").items() {
        patch.drop_fields(part, |key, value| key != "input" && !value.is_set());
        if part.kind() == "tool-call" && !part.get("input").is_set() {
            patch.set(part, "input", "{}".to_owned());
        }
        // In JSON a `URL` has become a string, which the SDK takes only in these older forms.
        if let Some(url) = tagged_url(part) {
            patch.set(part, "data", url.raw().to_owned());
        }
        let output = part.get("output");
        let inner = || output.get("value").items().filter(|_| output.kind() == "content");
        for (file, url) in inner().filter_map(|file| Some((file, tagged_url(file)?))) {
            patch.drop_fields(file, |key, _| key == "data");
            patch.set(file, "type", quote("file-url"));
            patch.set(file, "url", url.raw().to_owned());
        }
        if inner().any(is_blank) {
            patch.drop_items(output.get("value"), is_blank);
        }
    }
}

fn tagged_url(file: Node<'_>) -> Option<Node<'_>> {
    let data = file.get("data");
    Some(data.get("url")).filter(|url| url.is_string() && data.kind() == "url")
}

pub(super) fn parts(message: Node) -> Vec<Part> {
    let (role, content) = (message.get("role").text(), message.get("content"));
    if content.is_array() {
        return content.items().map(|it| part(it, &role)).collect();
    }
    (!content.is_blank()).then(Part::default).into_iter().collect()
}

fn part(part: Node, role: &str) -> Part {
    let (text, own) = (|key| part.get(key).text().into_owned(), for_anthropic(part));
    let kind = match (&*part.kind(), role) {
        ("tool-result", "tool") => {
            Kind::Result(Outcome { call_id: text("toolCallId"), ..Outcome::default() })
        }
        ("tool-approval-response", "tool") => Kind::Verdict {
            id: text("approvalId"),
            denial: (!part.get("approved").is_true()).then(|| text("reason")),
        },
        ("tool-result", "assistant") => Kind::HostedResult(text("toolCallId")),
        ("tool-call", "assistant") if part.get("providerExecuted").is_true() => {
            Kind::HostedCall(text("toolCallId"))
        }
        ("tool-call", "assistant") => {
            Kind::Call(Call { id: text("toolCallId"), ..Call::default() })
        }
        ("tool-approval-request", "assistant") => {
            Kind::Request { id: text("approvalId"), call_id: text("toolCallId") }
        }
        ("reasoning", "assistant") => {
            Kind::Thought { is_signed: own.get("signature").or(own.get("redactedData")).is_set() }
        }
        ("text", "assistant") if is_blank(part) => Kind::Spacing,
        ("text", "assistant") if own.kind() == "compaction" => {
            Kind::Recap { stands_first: own.get("signature").is_string() }
        }
        ("custom", "assistant") if text("kind") == "openai.compaction" => {
            Kind::Recap { stands_first: false }
        }
        _ => Kind::Content,
    };
    let found = part.get("output").get("value").items();
    let found = found.filter(|_| matches!(kind, Kind::HostedResult(_)));
    let host = own.get("caller").get("toolId");
    Part {
        host: host.is_string().then(|| host.text().into_owned()),
        sources: found.filter_map(anthropic::source).chain(document(part)).collect(),
        citations: own.get("citations").items().map(anthropic::citation).collect(),
        ..Part::of(kind)
    }
}

/// A file that Anthropic gets as a document.
fn document(part: Node) -> Option<Source> {
    let is_document = part.kind() == "file" && !part.get("mediaType").text().starts_with("image");
    let title = for_anthropic(part).get("title").or(part.get("filename"));
    is_document.then(|| (anthropic::DOCUMENT, title.text().into_owned()))
}

pub(super) fn write(json: &str, message: Node, mends: &[Mend], kept: &[usize]) -> Option<String> {
    let (mut patch, mut renamed) = (Patch::default(), HashMap::default());
    for (part, mend) in message.get("content").items().zip(mends) {
        let old_id = part.get("toolCallId").text();
        let new_id = match &*part.kind() {
            "tool-approval-request" => renamed.get(&old_id).copied().flatten(),
            _ => mend.call_id.as_ref(),
        };
        if part.kind() == "tool-call" {
            renamed.insert(old_id, new_id);
        }
        if let Some(id) = new_id {
            patch.set(part, "toolCallId", quote(id));
        }
        let own = for_anthropic(part);
        let cites_nothing = anthropic::drop_citations(&mut patch, own, mend);
        patch.drop_fields(own, |key, _| match key {
            "citations" => cites_nothing,
            "caller" => mend.loses_host,
            _ => false,
        });
    }
    keep_blocks(patch.apply(json), |message| message, mends.len(), kept)
}
