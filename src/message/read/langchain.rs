//! LangChain's messages, as `messages_to_dict` writes them. Their blocks are in LangChain's
//! standard shapes, or in those of the provider that made them.

use super::calls::{call, call_with_free_text, decoded_call};
use crate::error::{Error, Result};
use crate::message::json::Node;
use crate::message::langchain::{self, Written};
use crate::message::{Parsed, Role, Spent, ToolCall, clip, data};

pub(super) fn read(message: Node) -> Result<Parsed> {
    let data = message.get("data");
    let content = data.get("content");
    if !data.is_object() {
        return Err(Error::bad_request(
            "a message must have a `type` and an object `data`, as `messages_to_dict` writes it",
        ));
    }
    let role = langchain::role(message).ok_or_else(|| {
        Error::bad_request(format!(
            "the type {:?} is not one of this dialect's: human, ai, tool, system, function, chat, \
             or a chunk of one",
            clip(&message.kind(), 16)
        ))
    })?;
    if !content.is_string() && !content.is_array() {
        return Err(Error::bad_request("`data.content` must be a string or a list"));
    }
    if role == Role::User && content.items().any(|block| block.kind() == "tool_result") {
        return Err(Error::bad_request("give each `tool_result` block as a `tool` message"));
    }
    let mut parsed = Parsed::of(role);
    parsed.push_content(content, push_block);
    match role {
        Role::Assistant => read_response(data, &mut parsed),
        Role::ToolResult => {
            let is_error = data.get("status").text() == "error";
            parsed.push_result(0, langchain::answered(data), data.get("name"), is_error);
            if content.items().any(|block| block.kind() == "tool_reference") {
                parsed.last_result_loads_tools();
            }
        }
        _ => {}
    }
    Ok(parsed)
}

pub(super) fn usage(message: Node<'_>) -> Node<'_> {
    let (data, metadata) = (message.get("data"), message.get("data").get("response_metadata"));
    data.get("usage_metadata").or(metadata.get("token_usage")).or(metadata.get("usage"))
}

pub(super) fn model(message: Node) -> Option<String> {
    let metadata = message.get("data").get("response_metadata");
    let name = metadata.get("model_name").or(metadata.get("model")).text();
    Some(Spent::clipped(&name)).filter(|name| !name.is_empty())
}

fn read_response(data: Node, parsed: &mut Parsed) {
    let (raw, metadata) = (data.get("additional_kwargs"), data.get("response_metadata"));
    parsed.push_refusal(raw.get("refusal"));
    if !parsed.reasons {
        parsed.push_thinking(&raw.get("reasoning_content").text(), raw.get("reasoning").get("id"));
    }
    parsed.calls = langchain::calls(data).iter().map(|it| read_call(it.written)).collect();
    match &*metadata.get("stop_reason").or(metadata.get("finish_reason")).text() {
        "pause_turn" | "compaction" => parsed.goes_on = true,
        "refusal" | "content_filter" => parsed.failure = Some(String::new()),
        _ => {}
    }
    parsed.hollow = parsed.text.trim().is_empty()
        && parsed.calls.is_empty()
        && data.get("content").items().all(|block| langchain::text_of(block).is_some());
}

fn read_call(written: Written) -> ToolCall {
    let Written { function, arguments_key, .. } = written;
    let (id, name, arguments) =
        (written.id(), function.get("name").text(), function.get(arguments_key));
    match &*function.kind() {
        "custom_tool_call" => call_with_free_text(id, function),
        "tool_use" => call(id, &name, arguments),
        _ => decoded_call(id, &name, arguments),
    }
}

fn push_block(parsed: &mut Parsed, block: Node) {
    let block = langchain::unwrapped(block);
    if let Some(text) = langchain::text_of(block) {
        return parsed.push_text(text);
    }
    if parsed.role == Role::ToolResult
        && let Some(json) = data::text_of(block)
    {
        return parsed.push_str(&json);
    }
    match (&*block.kind(), parsed.role) {
        ("refusal", _) => parsed.push_refusal(block.get("refusal")),
        ("redacted_thinking", _) => parsed.push_thinking("", block.get("data")),
        ("thinking" | "reasoning", Role::Assistant) => {
            let own = block.get("thinking").or(block.get("reasoning"));
            let summary = block.get("summary").items().map(|part| part.get("text"));
            let thinking: String = [own].into_iter().chain(summary).map(Node::text).collect();
            parsed.push_thinking(&thinking, langchain::signature(block).or(block.get("id")));
        }
        (_, Role::Assistant) if Written::in_block(block).is_some() => {}
        ("video" | "image_generation_call", _) => {
            parsed.images += 1;
            parsed.is_opaque |= block.kind() == "video";
        }
        (kind, role) => {
            // A call that the caller answers is in `tool_calls` too, and has a `call_id`.
            let is_hosted = kind.ends_with("_tool_result")
                || (kind.ends_with("_call")
                    && kind != "server_tool_call"
                    && !block.get("call_id").is_set());
            parsed.ran_tools |= is_hosted && role == Role::Assistant;
            parsed.loads_tools |= matches!(kind, "tool_search_tool_result" | "tool_search_output");
            parsed.push_other(block);
        }
    }
}
