//! The reasoning and signatures in a reply, which some providers want back in the next call.

use serde_json::{Map, Value};

pub(super) type Fields = Map<String, Value>;

/// DeepSeek and Moonshot want it on every message with calls.
pub(super) const REASONING_CONTENT: &str = "reasoning_content";

/// Where providers put them, in a message or in a call. Only these go back, because strict servers
/// refuse a field that they do not know, even one from their own reply.
const FIELDS: [&str; 8] = [
    REASONING_CONTENT,
    "reasoning",
    "reasoning_text",
    "reasoning_opaque",
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
    "thought_signature",
];

/// The fields of a block that a stream sends a piece at a time.
const BLOCK_TEXTS: [&str; 3] = ["text", "summary", "thinking"];

/// The fields of reasoning that a message or a call has.
pub(super) fn fields(part: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    let is_set =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|it| !it.is_empty());
    FIELDS.into_iter().map(|name| (name, &part[name])).filter(move |(_, value)| is_set(value))
}

/// The fields of reasoning whose names `text` has as whole words.
pub(super) fn named_in(text: &str) -> impl Iterator<Item = &'static str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    FIELDS.into_iter().filter(move |name| words.clone().any(|word| word == *name))
}

/// Adds the reasoning of `part`, which may be one piece of a streamed message or call.
pub(super) fn gather(kept: &mut Fields, part: &Value, is_delta: bool) {
    for (name, value) in fields(part) {
        let so_far = kept.entry(name).or_insert(Value::Null);
        match (so_far, value) {
            (Value::String(text), Value::String(more)) if is_delta => *text += more,
            (so_far, Value::Array(more)) if is_delta => {
                let mut blocks = match so_far.take() {
                    Value::Array(blocks) => blocks,
                    _ => Vec::new(),
                };
                more.iter().for_each(|piece| add_block(&mut blocks, piece));
                *so_far = blocks.into();
            }
            (so_far, value) => *so_far = value.clone(),
        }
    }
}

/// A signature covers the whole text of its block, so the pieces of a block are joined.
fn add_block(blocks: &mut Vec<Value>, piece: &Value) {
    let is_open = |block: &&mut Fields| {
        ["type", "index"].iter().all(|name| block.get(*name) == piece.get(name))
            && BLOCK_TEXTS.iter().any(|name| block.contains_key(*name))
            && block.get("signature").and_then(Value::as_str).is_none_or(str::is_empty)
    };
    let open = blocks.last_mut().and_then(Value::as_object_mut).filter(is_open);
    let Some((block, fields)) = open.zip(piece.as_object()) else {
        return blocks.push(piece.clone());
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match (block.entry(name).or_insert(Value::Null), value) {
            (Value::String(text), Value::String(more)) if BLOCK_TEXTS.contains(&&**name) => {
                *text += more;
            }
            (so_far, value) => *so_far = value.clone(),
        }
    }
}
