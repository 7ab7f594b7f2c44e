//! Where things stand in a LangChain message, which is `{"type": ..., "data": {...}}`.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Role;
use super::json::{Node, Patch};

/// `None` if its type is not that of a message.
pub(super) fn role(message: Node) -> Option<Role> {
    Some(match &*message.kind() {
        "human" | "HumanMessageChunk" => Role::User,
        "ai" | "AIMessageChunk" => Role::Assistant,
        "tool" | "ToolMessageChunk" | "function" | "FunctionMessageChunk" => Role::ToolResult,
        "system" | "SystemMessageChunk" => Role::System,
        "chat" | "ChatMessageChunk" => match &*message.get("data").get("role").text() {
            "user" | "human" => Role::User,
            "assistant" | "ai" => Role::Assistant,
            "system" | "developer" => Role::System,
            _ => Role::Other,
        },
        _ => return None,
    })
}

/// A block, or the provider's own block that it wraps.
pub(super) fn unwrapped(block: Node<'_>) -> Node<'_> {
    if block.kind() == "non_standard" { block.get("value").or(block) } else { block }
}

/// The text of a block of content, which may be a bare string.
pub(super) fn text_of(block: Node<'_>) -> Option<Node<'_>> {
    if block.is_string() {
        return Some(block);
    }
    matches!(&*block.kind(), "text" | "input_text" | "output_text").then(|| block.get("text"))
}

/// What ties a block of reasoning to the provider that signed it.
pub(super) fn signature(block: Node<'_>) -> Node<'_> {
    block.get("signature").or(block.get("extras").get("signature"))
}

/// The id of the call that a result answers. The older function calls pair by name.
pub(super) fn answered(data: Node<'_>) -> Node<'_> {
    data.get("tool_call_id").or(data.get("name"))
}

/// One place at which a call is written.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub object: Node<'a>,
    pub id_key: &'static str,
    /// What holds its name and its arguments.
    pub function: Node<'a>,
    pub arguments_key: &'static str,
}

impl<'a> Written<'a> {
    fn flat(object: Node<'a>, id_key: &'static str, arguments_key: &'static str) -> Self {
        Self { object, id_key, function: object, arguments_key }
    }

    pub fn in_block(block: Node<'a>) -> Option<Self> {
        let (id_key, arguments_key) = match &*block.kind() {
            "tool_use" => ("id", "input"),
            "tool_call" | "tool_call_chunk" | "invalid_tool_call" => ("id", "args"),
            "function_call" => ("call_id", "arguments"),
            "custom_tool_call" => ("call_id", "input"),
            _ => return None,
        };
        Some(Self::flat(block, id_key, arguments_key))
    }

    pub fn id(self) -> Node<'a> {
        self.object.get(self.id_key)
    }
}

/// A call is in one of the message's lists, and often again in a block of its content.
pub(super) struct Call<'a> {
    pub written: Written<'a>,
    pub copy: Option<Written<'a>>,
    /// The index of its block.
    pub block: Option<usize>,
}

impl<'a> Call<'a> {
    pub fn places(&self) -> impl Iterator<Item = Written<'a>> + use<'a> {
        [self.written].into_iter().chain(self.copy)
    }
}

/// The calls that have a block, in the order of the content, and then the others.
pub(super) fn calls(data: Node<'_>) -> Vec<Call<'_>> {
    let mut listed: Vec<_> = listed(data).into_iter().map(Some).collect();
    let mut by_id: HashMap<_, VecDeque<usize>> = HashMap::default();
    for (index, written) in listed.iter().flatten().enumerate() {
        by_id.entry(written.id().text()).or_default().push_back(index);
    }
    let mut calls = Vec::new();
    for (index, block) in data.get("content").items().enumerate() {
        let Some(in_block) = Written::in_block(unwrapped(block)) else { continue };
        let same = by_id.get_mut(&in_block.id().text()).and_then(VecDeque::pop_front);
        let same = same.and_then(|at| listed[at].take());
        let (written, copy) = (same.unwrap_or(in_block), same.map(|_| in_block));
        calls.push(Call { written, copy, block: Some(index) });
    }
    let rest = listed.into_iter().flatten();
    calls.extend(rest.map(|written| Call { written, copy: None, block: None }));
    calls
}

/// LangChain falls back on the rawer lists only if the parsed ones are empty.
fn listed(data: Node<'_>) -> Vec<Written<'_>> {
    let objects = |key| data.get(key).items().filter(|call| call.fields().next().is_some());
    let own = |call| Written::flat(call, "id", "args");
    let raw = data.get("additional_kwargs");
    let mut listed: Vec<_> =
        objects("tool_calls").chain(objects("invalid_tool_calls")).map(own).collect();
    if listed.is_empty() {
        listed.extend(objects("tool_call_chunks").map(own));
    }
    if listed.is_empty() {
        let calls = raw.get("tool_calls").items().filter(|call| call.get("function").is_object());
        listed.extend(calls.map(|call| Written {
            function: call.get("function"),
            ..Written::flat(call, "id", "arguments")
        }));
    }
    if listed.is_empty() && raw.get("function_call").get("name").is_string() {
        listed.push(Written::flat(raw.get("function_call"), "name", "arguments"));
    }
    listed
}

/// Once calls have been changed, the rawer lists that they were parsed from would undo the change.
pub(super) fn drop_raw_calls(patch: &mut Patch, data: Node) {
    let has = |key: &str| data.get(key).items().next().is_some();
    if has("tool_calls") || has("invalid_tool_calls") {
        drop_lists(patch, data, &["tool_call_chunks"]);
    }
}

pub(super) fn drop_calls(patch: &mut Patch, data: Node) {
    drop_lists(patch, data, &["tool_calls", "invalid_tool_calls", "tool_call_chunks"]);
}

/// Drops these of LangChain's own lists, and the provider's.
fn drop_lists(patch: &mut Patch, data: Node, keys: &[&str]) {
    patch.drop_fields(data, |key, _| keys.contains(&key));
    let is_raw = |key: &str, _: Node| matches!(key, "tool_calls" | "function_call");
    patch.drop_fields(data.get("additional_kwargs"), is_raw);
}
