//! pi and OpenClaw fit a context to each provider themselves, so only the pairing is ours.

use super::part::{Call, Kind, Mend, Outcome, Part, numbered};
use crate::message::Role;
use crate::message::json::{Node, Patch};

/// The message's own content, unless it is a result, and then its calls or its result.
///
/// pi and OpenClaw drop a failed reply before they send, and other runtimes do not. So its calls
/// are void, and without them it is worth sending only if it has text.
pub(crate) fn parts(
    role: Role,
    call_ids: &[String],
    has_failed: bool,
    has_text: bool,
) -> Vec<Part> {
    let paired = call_ids.iter().cloned().map(|id| match role {
        Role::Assistant => Kind::Call(Call { id, is_void: has_failed, ..Call::default() }),
        _ => Kind::Result(Outcome { call_id: id, ..Outcome::default() }),
    });
    let is_only_calls = has_failed && !has_text && !call_ids.is_empty();
    let own = (role != Role::ToolResult && !is_only_calls).then_some(Kind::Content);
    numbered(own.into_iter().chain(paired).map(Part::of).collect())
}

/// The only change that a repair makes is to take the calls out of a failed reply.
pub(super) fn write(json: &str, message: Node, _: &[Mend], _: &[usize]) -> Option<String> {
    let mut patch = Patch::default();
    patch.drop_items(message.get("content"), |block| block.kind() == "toolCall");
    Some(patch.apply(json).into_owned())
}
