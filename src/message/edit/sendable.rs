//! Runtimes store a response as their SDK gave it, with fields that a request may not have.

use std::borrow::Cow;

use crate::message::Dialect;
use crate::message::json::{Document, Node, Patch};

/// Drops the fields of a provider's response that the same provider refuses in a request.
/// Borrows when there are none, and always for pi.
pub(crate) fn sendable(json: &str, dialect: Dialect) -> Cow<'_, str> {
    let mend = match dialect {
        Dialect::Pi => return Cow::Borrowed(json),
        Dialect::OpenaiChat => chat,
        Dialect::OpenaiResponses => responses,
        Dialect::Anthropic => anthropic,
    };
    let mut patch = Patch::default();
    if let Ok(document) = Document::parse(json) {
        mend(&mut patch, document.root());
    }
    patch.apply(json)
}

fn chat(patch: &mut Patch, message: Node) {
    if message.get("role").text() != "assistant" {
        return;
    }
    // A request needs `content`, which a refusal comes without.
    let refusal = message.get("refusal");
    let only_refuses = refusal.is_string() && !message.get("content").is_set();
    if only_refuses {
        let part = format!(r#"[{{"type":"refusal","refusal":{}}}]"#, refusal.raw());
        patch.set(message, "content", part);
    }
    patch.drop_fields(message, |key, value| match key {
        "refusal" => only_refuses,
        "annotations" | "parsed" | "usage" | "finish_reason" => true,
        "tool_calls" => value.items().next().is_none(),
        _ => false,
    });
    patch.drop_fields(message.get("audio"), |key, _| key != "id");
    for call in message.get("tool_calls").items() {
        patch.drop_fields(call, |key, _| key == "index");
        patch.drop_fields(call.get("function"), |key, _| key == "parsed_arguments");
    }
}

/// The Agents SDK's own fields stay: it needs them, and removes them itself.
fn responses(patch: &mut Patch, item: Node) {
    patch.drop_fields(item, |key, value| match key {
        "created_by" | "parsed_arguments" | "usage" => true,
        "status" => !value.is_set(),
        _ => false,
    });
    for part in item.get("content").items().chain(item.get("output").items()) {
        patch.drop_fields(part, |key, _| matches!(key, "created_by" | "parsed"));
    }
}

fn anthropic(patch: &mut Patch, message: Node) {
    if message.get("role").text() != "assistant" {
        return;
    }
    patch.drop_fields(message, |key, _| !matches!(key, "role" | "content"));
    let content = message.get("content");
    let is_blank =
        |block: Node| block.kind() == "text" && block.get("text").text().trim().is_empty();
    patch.drop_items(content, is_blank);
    for block in content.items() {
        patch.drop_fields(block, |key, value| {
            key == "parsed_output" || (key == "caller" && !value.is_set())
        });
    }
}
