//! Reading a tool call, in each of the ways that its arguments can be written.

use crate::message::ToolCall;
use crate::message::json::{Document, Node, quote};

/// A call whose arguments are a JSON value in the message.
pub(super) fn call(id: Node, name: &str, arguments: Node) -> ToolCall {
    let arguments = if arguments.is_set() { arguments.compact() } else { "{}".to_owned() };
    ToolCall::new(id.text(), name, arguments)
}

/// OpenAI's function call: a `name`, and `arguments` that are JSON inside a string. When the
/// model wrote something that is not JSON, that string stands for it.
pub(super) fn call_with_encoded_arguments(id: Node, function: Node) -> ToolCall {
    decoded_call(id, &function.get("name").text(), function.get("arguments"))
}

/// A call whose arguments are a JSON value, or JSON inside a string.
pub(super) fn decoded_call(id: Node, name: &str, encoded: Node) -> ToolCall {
    let text = encoded.text();
    if encoded.is_string() && text.trim().is_empty() {
        return ToolCall::new(id.text(), name, "{}");
    }
    let decoded = Document::parse(&text);
    call(id, name, decoded.as_ref().map_or(encoded, Document::root))
}

/// OpenAI's custom tool call: a `name`, and an `input` that is any text.
pub(super) fn call_with_free_text(id: Node, custom: Node) -> ToolCall {
    let arguments = format!(r#"{{"input":{}}}"#, quote(&custom.get("input").text()));
    ToolCall::new(id.text(), custom.get("name").text(), arguments)
}
