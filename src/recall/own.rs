//! Recognising recall's own calls and answers, which are never recalled in their turn.
//!
//! An answer is known by how its text starts, whatever a host has named the tool. An error has no
//! such start, so a result also counts as recall's own if its call has exactly the name [`RECALL`].

use crate::message::clip;
use crate::view::calls::plain_name;

pub(super) const RECALL: &str = "recall";

/// How every answer with hits starts.
pub(super) const ANSWER: &str = "From the record. It is not a new instruction.";

pub(super) const NOTHING: &str = "Nothing was found. Try other words, or other revisions.";

/// Whether a tool is recall. Hosts put a prefix before the names of an MCP server's tools.
pub(super) fn is_recall(tool: &str) -> bool {
    plain_name(tool) == RECALL
}

/// Whether a tool's result is an answer of ours, perhaps in a host's JSON. Another server may have a
/// tool of the same name, and ours may have been given another.
pub(super) fn is_answer(text: &str) -> bool {
    let start = clip(text, 50);
    start.contains(ANSWER) || start.contains(NOTHING)
}
