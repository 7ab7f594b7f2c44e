//! The texts in an event, as people would read them.
//!
//! A search is how the copies of a secret are found, so this names what to pass over rather than
//! what to read: a field that a provider adds tomorrow is searched.

use crate::message::json::{Document, Node};
use crate::view::event::EventRecord;

/// The fields with which a provider or a runtime describes a message.
const BOOKKEEPING: [&str; 29] = [
    "role",
    "type",
    "id",
    "parentId",
    "uuid",
    "parentUuid",
    "sessionId",
    "call_id",
    "toolCallId",
    "tool_call_id",
    "tool_use_id",
    "responseId",
    "timestamp",
    "api",
    "provider",
    "model",
    "status",
    "stopReason",
    "stop_reason",
    "usage",
    "cache_control",
    "mimeType",
    "media_type",
    "detail",
    "signature",
    "textSignature",
    "thinkingSignature",
    "thoughtSignature",
    "encrypted_content",
];

/// The fields that a tool or an extension fills as it likes. In them, `id` or `type` is content.
const FREE_FORM: [&str; 8] =
    ["arguments", "input", "details", "data", "action", "operation", "metadata", "toolUseResult"];

/// JSON in a string is decoded this many times over, which also bounds the recursion.
const MAX_ENCODINGS: u8 = 3;

type Test<'a, T> = &'a mut dyn FnMut(&str) -> Option<T>;

/// The first answer that `test` gives for a text of the event.
pub(super) fn find<T>(event: &EventRecord, test: Test<'_, T>) -> Option<T> {
    if let Some(found) = event.message.as_ref().and_then(|json| in_json(json, test)) {
        return Some(found);
    }
    (0..event.content.len()).find_map(|index| in_part(event, index, test))
}

/// The same for one part of its `content`.
pub(super) fn in_part<T>(event: &EventRecord, index: usize, test: Test<'_, T>) -> Option<T> {
    let part = event.content.get(index)?.as_ref()?;
    if event.json_parts.binary_search(&index).is_ok() { in_json(part, test) } else { test(part) }
}

fn in_json<T>(json: &str, test: Test<'_, T>) -> Option<T> {
    match Document::parse(json) {
        Ok(document) => in_value(document.root(), Place::default(), test),
        // An import keeps a line that it cannot read.
        Err(_) => test(json),
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    is_free_form: bool,
    encodings: u8,
}

fn in_value<T>(value: Node, place: Place, test: Test<'_, T>) -> Option<T> {
    if value.is_string() {
        let text = value.text();
        if is_data_url(&text) {
            return None;
        }
        // Tools often answer in JSON, whose own escapes would hide a match.
        return test(&text)
            .or_else(|| text.contains('\\').then(|| decoded(&text, place, test))??);
    }
    if value.is_array() {
        let found = value.items().find_map(|item| in_value(item, place, test));
        return found.or_else(|| across_blocks(value, test));
    }
    if !value.is_object() {
        return (place.is_free_form && value.number().is_some()).then(|| test(value.raw()))?;
    }
    value.fields().find_map(|(name, inner)| {
        let name = name.text();
        if is_attachment(value, &name) || (!place.is_free_form && BOOKKEEPING.contains(&&*name)) {
            return None;
        }
        if let Some(found) = (!is_field_name(&name)).then(|| test(&name)).flatten() {
            return Some(found);
        }
        // OpenAI writes a call's arguments as JSON inside a string.
        if !place.is_free_form
            && name == "arguments"
            && let Some(found) = decoded(&inner.text(), place, test)
        {
            return found;
        }
        let is_free_form = place.is_free_form
            || FREE_FORM.contains(&&*name)
            || (name == "output" && inner.is_object());
        in_value(inner, Place { is_free_form, ..place }, test)
    })
}

/// Any other key is content: an address, a path or a token that a map is keyed by.
fn is_field_name(key: &str) -> bool {
    key.len() <= 32 && key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

/// `None` if `text` is not JSON.
fn decoded<T>(text: &str, place: Place, test: Test<'_, T>) -> Option<Option<T>> {
    let document = (place.encodings < MAX_ENCODINGS).then(|| Document::parse(text).ok())??;
    let inside = Place { is_free_form: true, encodings: place.encodings + 1 };
    Some(in_value(document.root(), inside, test))
}

/// Views join a message's text blocks, so a phrase can start in one and end in the next.
fn across_blocks<T>(list: Node, test: Test<'_, T>) -> Option<T> {
    let blocks = || list.items().map(|block| block.get("text")).filter(|text| text.is_string());
    blocks().nth(1)?;
    test(&blocks().map(Node::text).collect::<String>())
}

fn is_attachment(object: Node, field: &str) -> bool {
    match field {
        "data" => {
            let kinds = ["image", "audio", "base64", "redacted_thinking"];
            let is_audio = || matches!(&*object.get("format").text(), "wav" | "mp3");
            (kinds.contains(&&*object.kind()) || is_audio()) && is_base64(&object.get(field).text())
        }
        "file_data" | "base64" => is_base64(&object.get(field).text()),
        "result" => object.kind() == "image_generation_call",
        _ => false,
    }
}

fn is_data_url(text: &str) -> bool {
    let parts = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    parts.is_some_and(|(media_type, data)| !media_type.contains(' ') && is_base64(data))
}

fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_\r\n".contains(&byte))
}
