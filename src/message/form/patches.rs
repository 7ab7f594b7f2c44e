//! The changes to a message's JSON that several dialects make in the same way.

use std::borrow::Cow;

use crate::message::build::not_blank;
use crate::message::json::{Document, Node, Patch, quote};
use crate::message::pi_shape;

/// `json`, with only the `kept` of the `count` blocks in the content that `body` finds.
pub(super) fn keep_blocks(
    json: Cow<'_, str>,
    body: fn(Node) -> Node,
    count: usize,
    kept: &[usize],
) -> Option<String> {
    if kept.iter().copied().eq(0..count) {
        return Some(json.into_owned());
    }
    let document = Document::parse(&json).ok()?;
    let body = body(document.root());
    let blocks: Vec<_> = body.get("content").items().collect();
    let kept = kept.iter().filter_map(|index| Some(blocks.get(*index)?.raw().to_owned()));
    let mut patch = Patch::default();
    patch.set(body, "content", pi_shape::list(kept));
    Some(patch.apply(&json).into_owned())
}

/// Anthropic refuses blank text from the user, and a message with no content.
pub(super) fn tidy_input(patch: &mut Patch, body: Node, is_blank: fn(Node) -> bool) {
    let content = body.get("content");
    if content.is_blank() && content.items().all(is_blank) {
        patch.set(body, "content", quote(not_blank("")));
    } else {
        patch.drop_items(content, is_blank);
    }
}

pub(super) fn is_broken_json(arguments: Node) -> bool {
    arguments.is_string()
        && serde_json::from_str::<serde::de::IgnoredAny>(&arguments.text()).is_err()
}

/// Arguments that were cut off, or are not JSON for another reason, are refused when sent back.
pub(super) fn tidy_arguments(patch: &mut Patch, function: Node) {
    if is_broken_json(function.get("arguments")) {
        patch.set(function, "arguments", "\"{}\"".to_owned());
    }
}
