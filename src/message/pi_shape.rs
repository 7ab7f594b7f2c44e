//! Writes pi's messages and blocks, with every field that pi and OpenClaw read without checking
//! that it is there. `content` parameters are JSON.

use super::ToolCall;
use super::json::{Document, quote, well_formed};
use crate::limits::MAX_JSON_DEPTH;

/// A call's arguments stand inside a message, LangChain's `data`, a list and a block.
const MAX_ARGUMENTS_DEPTH: usize = MAX_JSON_DEPTH - 4;

pub(super) fn input(role: &str, content: &str, time_ms: i64) -> String {
    format!(r#"{{"role":"{role}","content":{content},"timestamp":{time_ms}}}"#)
}

pub(super) fn custom(kind: &str, text: &str, time_ms: i64) -> String {
    let fields = format!(r#""customType":{},"content":{}"#, quote(kind), quote(text));
    format!(r#"{{"role":"custom",{fields},"display":true,"timestamp":{time_ms}}}"#)
}

pub(super) fn assistant(
    thinking: &str,
    text: &str,
    calls: &[ToolCall],
    reported_tokens: u64,
    time_ms: i64,
) -> String {
    const ORIGIN: &str = r#""api":"turnstore","provider":"turnstore","model":"unknown""#;
    const ZEROS: &str = r#""output":0,"cacheRead":0,"cacheWrite":0"#;
    let thinking = (!thinking.is_empty())
        .then(|| format!(r#"{{"type":"thinking","thinking":{}}}"#, quote(thinking)));
    let text = (!text.is_empty()).then(|| text_block(text));
    let stop = if calls.is_empty() { "stop" } else { "toolUse" };
    let calls = calls.iter().map(|call| call_block("toolCall", "arguments", call));
    let content = list(thinking.into_iter().chain(text).chain(calls));
    let counts = format!(r#""input":{reported_tokens},{ZEROS},"totalTokens":{reported_tokens}"#);
    let usage = format!(r#"{{{counts},"cost":{{"input":0,{ZEROS},"total":0}}}}"#);
    let ending = format!(r#""usage":{usage},"stopReason":"{stop}","timestamp":{time_ms}"#);
    format!(r#"{{"role":"assistant","content":{content},{ORIGIN},{ending}}}"#)
}

pub(super) fn result(id: &str, tool: &str, content: &str, is_error: bool, time_ms: i64) -> String {
    let call = format!(r#""toolCallId":{},"toolName":{}"#, quote(id), quote(tool));
    let ending = format!(r#""isError":{is_error},"timestamp":{time_ms}"#);
    format!(r#"{{"role":"toolResult",{call},"content":{content},{ending}}}"#)
}

pub(super) fn text_content(text: &str) -> String {
    list([text_block(text)])
}

/// Anthropic's is the same.
pub(super) fn text_block(text: &str) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, quote(text))
}

pub(super) fn image_block(mime_type: &str, base64: &str) -> String {
    format!(r#"{{"type":"image","data":{},"mimeType":{}}}"#, quote(base64), quote(mime_type))
}

/// Anthropic's and LangChain's differ only in these two words.
pub(super) fn call_block(kind: &str, arguments_key: &str, call: &ToolCall) -> String {
    let (id, name, arguments) = (quote(&call.id), quote(&call.name), as_object(&call.arguments));
    format!(r#"{{"type":"{kind}","id":{id},"name":{name},"{arguments_key}":{arguments}}}"#)
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(","))
}

/// Arguments must be an object, and models do write other things. Those are kept under `input`.
pub(super) fn as_object(arguments: &str) -> String {
    let document = Document::parse(arguments).ok();
    let fitting = document.as_ref().filter(|document| document.depth() <= MAX_ARGUMENTS_DEPTH);
    match fitting.map(Document::root) {
        // In valid JSON a line break is only ever spacing, and here it would break a JSONL file.
        Some(object) if object.is_object() => well_formed(object.raw()).replace(['\n', '\r'], ""),
        Some(text) if text.is_string() => format!(r#"{{"input":{}}}"#, quote(&text.text())),
        _ if arguments.trim().is_empty() => "{}".to_owned(),
        _ => format!(r#"{{"input":{}}}"#, quote(arguments)),
    }
}
