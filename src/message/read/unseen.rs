//! Recognises a message that is accepted, but in which its dialect cannot see the text, the calls
//! or the results. A context may leave such a message out, so the caller is told.

use crate::error::Error;
use crate::message::json::Node;
use crate::message::{Dialect, Parsed, Role, langchain};

const AI_SDK: &str = "a ModelMessage of the AI SDK, whose dialect is `ai-sdk`";
const LANGCHAIN: &str = "a LangChain message, whose dialect is `langchain`";
const BARE_LANGCHAIN: &str =
    "a LangChain message, which the dialect `langchain` takes as `messages_to_dict` writes it";
const AI_SDK_PARTS: [&str; 10] = [
    "text",
    "image",
    "file",
    "reasoning",
    "reasoning-file",
    "custom",
    "tool-call",
    "tool-result",
    "tool-approval-request",
    "tool-approval-response",
];

/// The error for a framework's message that `named` has refused. Any other advice on a dialect would
/// only lead to a misreading.
pub(super) fn refusal(message: Node, named: Dialect) -> Option<Error> {
    let shape = framework(message, named)?;
    let is_read = [AI_SDK, LANGCHAIN, BARE_LANGCHAIN].contains(&shape);
    let rest = if is_read { "" } else { ", which no dialect reads" };
    Some(Error::bad_request(format!("it looks like {shape}{rest}")))
}

/// The framework whose own shape the message has, unless that is the one `named`.
fn framework(message: Node, named: Dialect) -> Option<&'static str> {
    let content = message.get("content");
    let has_block = |test: fn(Node) -> bool| content.items().any(test);
    let has_part =
        |test: fn(Node) -> bool| !content.is_set() && message.get("parts").items().any(test);
    let is_langchain = || {
        matches!(&*message.kind(), "human" | "ai" | "tool" | "system" | "constructor")
            || message.get("tool_calls").items().any(|call| call.get("args").is_set())
    };
    let is_wrapped = message.get("data").is_object() && langchain::role(message).is_some();
    Some(
        if has_block(|block| {
            block.get("toolCallId").or(block.get("approvalId")).is_set()
                && block.kind().contains('-')
        }) {
            (named != Dialect::AiSdk).then_some(AI_SDK)?
        } else if is_wrapped {
            (named != Dialect::Langchain).then_some(LANGCHAIN)?
        } else if has_block(|block| {
            block.kind().is_empty()
                && ["text", "toolUse", "toolResult"].iter().any(|key| block.get(key).is_set())
        }) {
            "a message of Bedrock's Converse API"
        } else if has_part(|part| part.get("part_kind").is_set()) {
            "a message of pydantic-ai"
        } else if has_part(|part| part.get("type").is_set()) {
            "a UIMessage of the AI SDK"
        } else if has_part(|part| part.is_object()) {
            "a Gemini content"
        } else if message.get("callId").is_set() && !message.get("call_id").is_set() {
            "an item of the OpenAI Agents SDK for JavaScript"
        } else if is_langchain() {
            BARE_LANGCHAIN
        } else if is_encrypted(message) {
            "an encrypted item of the OpenAI Agents SDK"
        } else {
            return None;
        },
    )
}

/// Whether it is what the Agents SDK's `EncryptedSession` stores in place of an item.
pub(super) fn is_encrypted(item: Node) -> bool {
    item.get("__enc__").is_set() && item.get("payload").is_string()
}

/// What the message looks like, if part of it went unseen.
pub(super) fn looks_like(message: Node, parsed: &Parsed, dialect: Dialect) -> Option<&'static str> {
    let content = message.get("content");
    // Outside pi, the strings in an unknown block are at least weighed and sent.
    let is_passed_over = |block: Node| {
        block.is_string()
            || (dialect == Dialect::Pi && block.kind() != "text" && block.get("text").is_string())
    };
    let has_text_elsewhere =
        || ["text", "message", "parts", "body"].iter().any(|key| message.get(key).is_set());
    framework(message, dialect).or(
        if parsed.results.iter().any(|result| result.call_id.is_empty()) {
            Some("a tool result without the id of its call")
        } else if parsed.calls.iter().any(|call| call.name.is_empty()) {
            Some("a tool call without a name")
        } else if dialect == Dialect::AiSdk
            && content.items().any(|part| !AI_SDK_PARTS.contains(&&*part.kind()))
        {
            Some("a message with a part that a ModelMessage does not have")
        } else if content.is_object() || content.items().any(is_passed_over) {
            Some("a message whose `content` is neither a string nor a list of known blocks")
        } else if parsed.role != Role::Other && !content.is_set() && has_text_elsewhere() {
            Some("a message whose text is not in `content`")
        } else {
            None
        },
    )
}
