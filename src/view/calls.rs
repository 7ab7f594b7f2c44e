//! What a tool call acts on.
#![allow(unused_variables)]

use crate::message::ToolCall;

/// The files that a call edits or writes, exactly as it names them.
pub(crate) fn modified_paths(call: &ToolCall) -> Vec<String> {
    todo!()
}
