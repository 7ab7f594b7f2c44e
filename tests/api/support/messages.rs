//! Messages in the pi shape.

use serde_json::json;

pub fn user(text: &str) -> String {
    json!({"role": "user", "content": text}).to_string()
}

pub fn reply(text: &str) -> String {
    json!({"role": "assistant", "content": [{"type": "text", "text": text}], "stopReason": "stop"})
        .to_string()
}

/// An assistant message that calls `tool` on `path` once for each id.
pub fn call(ids: &[&str], tool: &str, path: &str) -> String {
    let calls = ids
        .iter()
        .map(|id| json!({"type": "toolCall", "id": id, "name": tool, "arguments": {"path": path}}));
    json!({"role": "assistant", "content": calls.collect::<Vec<_>>(), "stopReason": "toolUse"})
        .to_string()
}

pub fn result(id: &str, text: &str) -> String {
    json!({"role": "toolResult", "toolCallId": id, "content": [{"type": "text", "text": text}], "isError": false})
        .to_string()
}

/// Text whose estimate is exactly `tokens`.
pub fn filler(tokens: usize) -> String {
    "The tide rises. ".chars().cycle().take(tokens * 4).collect()
}

/// An assistant message with one call.
pub fn call_with(id: &str, tool: &str, arguments: serde_json::Value) -> String {
    let call = json!({"type": "toolCall", "id": id, "name": tool, "arguments": arguments});
    json!({"role": "assistant", "content": [call], "stopReason": "toolUse"}).to_string()
}
