//! The messages of OpenAI's Chat Completions.

use super::calls::{call_with_encoded_arguments, call_with_free_text};
use super::collect::push_openai_part;
use super::role::{role_of, unknown_role};
use crate::error::Result;
use crate::message::json::Node;
use crate::message::{Parsed, Role};

pub(super) fn read(message: Node) -> Result<Parsed> {
    let mut parsed = Parsed::of(match &*role_of(message)? {
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "tool" | "function" => Role::ToolResult,
        "system" | "developer" => Role::System,
        other => return Err(unknown_role(other, "user, assistant, tool, system or developer")),
    });
    parsed.push_content(message.get("content"), push_openai_part);
    match parsed.role {
        Role::Assistant => read_response(message, &mut parsed),
        Role::ToolResult => {
            // The older function calls have no id, and pair by name.
            let name = message.get("name");
            parsed.push_result(0, message.get("tool_call_id").or(name), name, false);
        }
        _ => {}
    }
    Ok(parsed)
}

fn read_response(message: Node, parsed: &mut Parsed) {
    parsed.push_refusal(message.get("refusal"));
    if message.get("finish_reason").text() == "content_filter" {
        parsed.failure = Some(String::new());
    }
    // Not OpenAI's own fields, but those of the servers that follow it.
    let thinking = message.get("reasoning_content").or(message.get("reasoning"));
    parsed.push_thinking(&thinking.text(), message.get("reasoning_details"));
    for call in message.get("tool_calls").items() {
        let (id, custom) = (call.get("id"), call.get("custom"));
        parsed.calls.push(if custom.is_object() {
            call_with_free_text(id, custom)
        } else {
            call_with_encoded_arguments(id, call.get("function"))
        });
    }
    let function = message.get("function_call");
    if function.is_object() {
        parsed.calls.push(call_with_encoded_arguments(function.get("name"), function));
    }
    let audio = message.get("audio");
    parsed.push_other(audio.get("transcript"));
    parsed.hollow = parsed.lacks_content(message.get("content")) && !audio.is_set();
}
