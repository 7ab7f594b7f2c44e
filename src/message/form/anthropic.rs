//! Anthropic's Messages API. Each block is one part.

use super::grammar::{CallIds, Grammar, Systems};
use super::part::{Call, Kind, Mend, Outcome, Part, Source};
use super::patches::{keep_blocks, tidy_input};
use crate::message::json::{Node, Patch, quote};

pub(super) const DOCUMENT: &str = "document";
const SEARCH_RESULT: &str = "search_result";
const WEB_RESULT: &str = "web_search_result";

pub(super) fn grammar() -> Grammar {
    Grammar {
        joins_replies: true,
        results_lead: true,
        opens_with_user: true,
        systems: Systems::AfterInput,
        binds_thinking: true,
        input_ends_hosted_calls: true,
        may_want_alternation: false,
        call_ids: Some(CallIds { are_unique: true, are_plain: true, most_characters: usize::MAX }),
        foreign_call_ids: None,
    }
}

fn is_blank(block: Node) -> bool {
    block.kind() == "text" && block.get("text").is_blank()
}

fn is_thinking(block: Node) -> bool {
    matches!(&*block.kind(), "thinking" | "redacted_thinking")
}

pub(super) fn tidy(patch: &mut Patch, message: Node) {
    let (role, content) = (message.get("role").text(), message.get("content"));
    patch.drop_fields(message, |key, value| {
        !matches!(key, "role" | "content") && (role == "assistant" || !value.is_set())
    });
    if role == "user" && content.is_blank() && content.items().all(is_blank) {
        return tidy_input(patch, message, is_blank);
    }
    // To take blank text from before a thinking block would move that block, which is refused.
    let thinking_ends = content.items().filter(|it| is_thinking(*it)).last().map(Node::range);
    let is_spacing =
        |block: Node| thinking_ends.as_ref().is_some_and(|it| block.range().end < it.end);
    patch.drop_items(content, |block| is_blank(block) && !is_spacing(block));
    for block in content.items() {
        let kind = block.kind();
        if kind == "text" && is_spacing(block) && block.get("text").text().is_empty() {
            patch.set(block, "text", quote(" "));
        }
        // The input of a call that was cut off can be a piece of text.
        let has_input = matches!(&*kind, "tool_use" | "server_tool_use" | "mcp_tool_use");
        if has_input && !block.get("input").is_object() {
            patch.set(block, "input", "{}".to_owned());
        }
        if kind == "tool_result" {
            patch.drop_items(block.get("content"), is_blank);
        }
        patch.drop_fields(block, |key, value| match key {
            "parsed_output" => true,
            "input" | "text" | "id" | "tool_use_id" => false,
            // A compaction that failed says so by a null.
            "content" if kind == "compaction" => false,
            _ => !value.is_set(),
        });
    }
}

pub(super) fn parts(message: Node) -> Vec<Part> {
    let (role, content) = (message.get("role").text(), message.get("content"));
    if content.is_array() {
        return content.items().map(|block| described(block, kind(block, &role))).collect();
    }
    (!content.is_blank()).then(Part::default).into_iter().collect()
}

pub(super) fn kind(block: Node, role: &str) -> Kind {
    let text = |key| block.get(key).text().into_owned();
    match (&*block.kind(), role) {
        ("tool_result", "user") => Kind::Result(Outcome {
            call_id: text("tool_use_id"),
            label: text("toolset_name"),
            is_interim: text("status") == "running",
        }),
        ("tool_use", "assistant") => {
            Kind::Call(Call { id: text("id"), label: text("toolset_name"), ..Call::default() })
        }
        ("thinking", _) => Kind::Thought { is_signed: block.get("signature").raw().len() > 2 },
        ("redacted_thinking", _) => Kind::Thought { is_signed: true },
        ("text", _) if is_blank(block) => Kind::Spacing,
        ("server_tool_use" | "mcp_tool_use", _) => Kind::HostedCall(text("id")),
        (kind, _) if kind.ends_with("_tool_result") => Kind::HostedResult(text("tool_use_id")),
        ("compaction", _) if !text("signature").is_empty() => Kind::Recap { stands_first: true },
        // One that failed has no content, and stands for nothing.
        ("compaction", _) if block.get("content").is_set() => Kind::Recap { stands_first: false },
        _ => Kind::Content,
    }
}

/// The part of this kind, with what the block cites, offers for citing, and marks for the cache.
pub(super) fn described(block: Node, kind: Kind) -> Part {
    let host = block.get("caller").get("tool_id");
    let mut part = Part {
        host: host.is_string().then(|| host.text().into_owned()),
        citations: block.get("citations").items().map(citation).collect(),
        ..Part::of(kind)
    };
    each_block(block, &mut |inner| {
        part.cache_marks += usize::from(inner.get("cache_control").is_set());
        part.sources.extend(source(inner));
    });
    part
}

/// A block, and all that are nested in its content. The document's depth limit bounds the recursion.
fn each_block<'a>(block: Node<'a>, visit: &mut impl FnMut(Node<'a>)) {
    visit(block);
    let content = block.get("content");
    for inner in content.items().chain(content.is_object().then_some(content)) {
        each_block(inner, visit);
    }
}

pub(super) fn source(block: Node) -> Option<Source> {
    let kind = block.kind();
    let keys = [(DOCUMENT, "title"), (SEARCH_RESULT, "source"), (WEB_RESULT, "url")];
    let (kind, key) = keys.into_iter().find(|(known, _)| *known == kind)?;
    Some((kind, block.get(key).text().into_owned()))
}

pub(super) fn citation(citation: Node) -> (Source, Option<usize>) {
    let (kind, key, number) = match &*citation.kind() {
        "web_search_result_location" => (WEB_RESULT, "url", ""),
        "search_result_location" => (SEARCH_RESULT, "source", "search_result_index"),
        _ => (DOCUMENT, "document_title", "document_index"),
    };
    let number = citation.get(number).number().map(|number| number as usize);
    ((kind, citation.get(key).text().into_owned()), number)
}

pub(super) fn write(json: &str, message: Node, mends: &[Mend], kept: &[usize]) -> Option<String> {
    let mut patch = Patch::default();
    for (block, mend) in message.get("content").items().zip(mends) {
        mend_block(&mut patch, block, mend);
    }
    keep_blocks(patch.apply(json), |message| message, mends.len(), kept)
}

fn mend_block(patch: &mut Patch, block: Node, mend: &Mend) {
    if let Some(id) = &mend.call_id {
        patch.set(block, if block.kind() == "tool_use" { "id" } else { "tool_use_id" }, quote(id));
    }
    if let Some(label) = mend.label.as_ref().filter(|label| !label.is_empty()) {
        patch.set(block, "toolset_name", quote(label));
    }
    drop_lost(patch, block, mend);
}

/// Drops the citations that are lost. Says whether those were all.
pub(super) fn drop_citations(patch: &mut Patch, block: Node, mend: &Mend) -> bool {
    let (citations, mut index) = (block.get("citations"), 0..);
    let is_lost =
        |_: Node| index.next().is_some_and(|it| mend.lost_citations.binary_search(&it).is_ok());
    patch.drop_items(citations, is_lost) == 0 && !mend.lost_citations.is_empty()
}

/// Drops all the fields that the block loses.
pub(super) fn drop_lost(patch: &mut Patch, block: Node, mend: &Mend) {
    let cites_nothing = drop_citations(patch, block, mend);
    each_block(block, &mut |inner| {
        let is_outer = inner.range() == block.range();
        patch.drop_fields(inner, |key, _| match key {
            "cache_control" => mend.loses_cache_marks,
            "citations" => is_outer && cites_nothing,
            "caller" => is_outer && mend.loses_host,
            "toolset_name" => is_outer && mend.label.as_deref() == Some(""),
            _ => false,
        });
    });
}
