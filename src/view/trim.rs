//! What is left of a tool result once it is trimmed.
#![allow(unused_variables)]

use crate::message::ToolCall;

/// Says what a result was (tool, target, size) and quotes its telling lines, in at most `tokens`.
/// `size` is the estimate of the whole result, images included.
pub(crate) fn digest(
    call: Option<&ToolCall>,
    text: &str,
    is_error: bool,
    size: u64,
    tokens: u64,
) -> String {
    todo!()
}

/// One short line that says what a result was: tool, target, size, and whether it failed.
pub(crate) fn placeholder(call: Option<&ToolCall>, is_error: bool, size: u64) -> String {
    todo!()
}
