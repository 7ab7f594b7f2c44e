//! LangChain's messages. A result is one part. Any other message has one for each block of its
//! content, and then one for each call that has no block.

use super::anthropic;
use super::framework::framework_grammar;
use super::grammar::{Grammar, Systems};
use super::part::{Call, Kind, Mend, Outcome, Part};
use super::patches::{is_broken_json, keep_blocks, tidy_input};
use crate::message::Role;
use crate::message::build::UNKNOWN_TOOL;
use crate::message::json::{Node, Patch, quote};
use crate::message::langchain::{self, Written, signature, unwrapped};

/// For Anthropic, LangChain refuses system messages that do not stand together.
pub(super) fn grammar() -> Grammar {
    framework_grammar(Systems::First)
}

fn is_blank(block: Node) -> bool {
    langchain::text_of(block).is_some_and(Node::is_blank)
}

pub(super) fn tidy(patch: &mut Patch, message: Node) {
    let data = message.get("data");
    match langchain::role(message) {
        Some(Role::Assistant) => tidy_reply(patch, data),
        Some(Role::ToolResult) => drop(patch.drop_items(data.get("content"), is_blank)),
        Some(_) => tidy_input(patch, data, is_blank),
        None => {}
    }
}

fn tidy_reply(patch: &mut Patch, data: Node) {
    // LangChain itself leaves blank text out for Anthropic, unless it is a bare string.
    patch.drop_items(data.get("content"), |block| block.is_string() && block.is_blank());
    let mut has_changed = false;
    for call in langchain::calls(data) {
        for Written { function, arguments_key, .. } in call.places() {
            let arguments = function.get(arguments_key);
            let is_lacking = function.kind() == "invalid_tool_call" && !arguments.is_set();
            if arguments_key != "input" && (is_lacking || is_broken_json(arguments)) {
                patch.set(function, arguments_key, quote("{}"));
                has_changed = true;
            }
            // For Anthropic, LangChain would leave it out and send its result.
            if function.get("name").is_blank() && function.fields().next().is_some() {
                patch.set(function, "name", quote(UNKNOWN_TOOL));
                has_changed = true;
            }
        }
    }
    if has_changed {
        langchain::drop_raw_calls(patch, data);
    }
}

pub(super) fn parts(message: Node) -> Vec<Part> {
    let (data, role) = (message.get("data"), langchain::role(message));
    let content = data.get("content");
    if role == Some(Role::ToolResult) {
        let call_id = langchain::answered(data).text().into_owned();
        let kind = Kind::Result(Outcome { call_id, ..Outcome::default() });
        return vec![anthropic::described(data, kind)];
    }
    let is_reply = role == Some(Role::Assistant);
    let mut parts: Vec<_> = content.items().map(|it| part(unwrapped(it), is_reply)).collect();
    parts.extend((role.is_none() || !content.is_blank()).then(Part::default));
    for call in langchain::calls(data).into_iter().filter(|_| is_reply) {
        let (id, is_by_name) = (call.written.id().text().into(), call.written.id_key == "name");
        let kind = Kind::Call(Call { id, is_by_name, ..Call::default() });
        match call.block {
            Some(index) => parts[index].kind = kind,
            None => parts.push(Part::of(kind)),
        }
    }
    parts
}

fn part(block: Node, is_reply: bool) -> Part {
    let text = |key| block.get(key).text().into_owned();
    let kind = match &*block.kind() {
        _ if !is_reply => Kind::Content,
        "reasoning" => Kind::Thought { is_signed: signature(block).raw().len() > 2 },
        "server_tool_call" => Kind::HostedCall(text("id")),
        "server_tool_result" => Kind::HostedResult(text("tool_call_id")),
        "compaction" if block.get("encrypted_content").is_set() && block.get("id").is_set() => {
            Kind::Recap { stands_first: false }
        }
        _ if is_blank(block) => Kind::Spacing,
        _ => anthropic::kind(block, "assistant"),
    };
    let mut part = anthropic::described(block, kind);
    if matches!(&*block.kind(), "file" | "text-plain") {
        let title = block.get("title").or(block.get("extras").get("title"));
        part.sources.push((anthropic::DOCUMENT, title.text().into_owned()));
    }
    part
}

pub(super) fn write(json: &str, message: Node, mends: &[Mend], kept: &[usize]) -> Option<String> {
    let (mut patch, data) = (Patch::default(), message.get("data"));
    if langchain::role(message) == Some(Role::ToolResult) {
        let mend = mends.first()?;
        if let Some(id) = &mend.call_id {
            patch.set(data, "tool_call_id", quote(id));
        }
        anthropic::drop_lost(&mut patch, data, mend);
        return Some(patch.apply(json).into_owned());
    }
    let (content, calls) = (data.get("content"), langchain::calls(data));
    for (block, mend) in content.items().zip(mends) {
        anthropic::drop_lost(&mut patch, unwrapped(block), mend);
    }
    let apart = calls.iter().filter(|call| call.block.is_none()).count();
    let mut after_blocks = mends.len().saturating_sub(apart)..;
    for call in &calls {
        let mend = mends.get(call.block.or_else(|| after_blocks.next())?);
        if let Some(id) = mend.and_then(|mend| mend.call_id.as_ref()) {
            call.places().for_each(|it| patch.set(it.object, it.id_key, quote(id)));
        }
    }
    // A provider's own summary goes first without the calls that came with it.
    let first_call = calls.first().map(|it| it.block.unwrap_or(mends.len().saturating_sub(apart)));
    if first_call.is_some_and(|part| !kept.contains(&part)) {
        langchain::drop_calls(&mut patch, data);
    } else if mends.iter().any(|mend| mend.call_id.is_some()) {
        langchain::drop_raw_calls(&mut patch, data);
    }
    let blocks = content.items().count();
    let kept: Vec<_> = kept.iter().copied().filter(|index| *index < blocks).collect();
    keep_blocks(patch.apply(json), |message| message.get("data"), blocks, &kept)
}
