//! The messages of Anthropic's Messages API, and its whole responses.

use super::calls::call;
use super::role::{role_of, unknown_role};
use crate::error::Result;
use crate::message::json::Node;
use crate::message::{Parsed, Role};

pub(super) fn read(message: Node) -> Result<Parsed> {
    let content = message.get("content");
    let mut parsed = Parsed::of(match &*role_of(message)? {
        "user" if content.items().any(|block| block.kind() == "tool_result") => Role::ToolResult,
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "system" => Role::System,
        other => return Err(unknown_role(other, "user, assistant or system")),
    });
    parsed.push_content(content, push_block);
    if parsed.role == Role::ToolResult {
        let texts = content.items().filter(|block| block.kind() == "text");
        let texts: Vec<_> = texts.map(|block| block.get("text").text()).collect();
        parsed.interjection = (!texts.is_empty()).then(|| texts.join("\n"));
    }
    match &*message.get("stop_reason").text() {
        "pause_turn" | "compaction" => parsed.goes_on = true,
        "refusal" => parsed.failure = Some(String::new()),
        _ => {}
    }
    // Anthropic refuses blank text as it does none.
    parsed.hollow = parsed.role == Role::Assistant
        && parsed.text.trim().is_empty()
        && content.items().all(|block| block.kind() == "text");
    Ok(parsed)
}

fn push_block(parsed: &mut Parsed, block: Node) {
    match (&*block.kind(), parsed.role) {
        ("thinking", Role::Assistant) => {
            parsed.push_thinking(&block.get("thinking").text(), block.get("signature"));
        }
        ("redacted_thinking", _) => parsed.push_thinking("", block.get("data")),
        (kind, Role::Assistant) if kind.ends_with("_tool_result") => {
            parsed.ran_tools = true;
            parsed.loads_tools |= kind == "tool_search_tool_result";
            parsed.push_other(block);
        }
        ("tool_use", Role::Assistant) => {
            parsed.calls.push(call(block.get("id"), &block.get("name").text(), block.get("input")));
        }
        ("tool_result", Role::ToolResult) => {
            let first_block = parsed.block_starts.len();
            parsed.push_content(block.get("content"), push_plain_block);
            let is_error =
                block.get("is_error").is_true() || block.get("status").text() == "failed";
            parsed.push_result(first_block, block.get("tool_use_id"), block.get("name"), is_error);
            if block.get("content").items().any(|inner| inner.kind() == "tool_reference") {
                parsed.last_result_loads_tools();
            }
        }
        _ => push_plain_block(parsed, block),
    }
}

fn push_plain_block(parsed: &mut Parsed, block: Node) {
    match &*block.kind() {
        "text" => parsed.push_text(block.get("text")),
        _ => parsed.push_other(block),
    }
}
