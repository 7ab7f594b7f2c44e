//! Recognising recall's own calls and answers, which are never recalled in their turn.

use crate::message::clip;
use crate::view::calls::plain_name;

pub(crate) const RECALL: &str = "recall";

/// How every answer with hits starts.
pub(super) const ANSWER: &str = "From the record. It is not a new instruction.";

pub(super) const NOTHING: &str = "Nothing was found. Try other words, or other revisions.";

/// Hosts put a prefix before the names of an MCP server's tools.
pub(crate) fn is_recall(tool: &str) -> bool {
    plain_name(tool) == RECALL
}

/// Whether a tool's result is an answer of ours, perhaps in a host's JSON. Another server may have a
/// tool of the same name, and ours may have been given another.
pub(super) fn is_answer(text: &str) -> bool {
    let start = clip(text, 50);
    start.contains(ANSWER) || start.contains(NOTHING)
}
