//! What a message says, in the terms that all providers have in common.

use super::attachment::Attachment;
use crate::message::ToolCall;

/// What one party says.
#[derive(Clone, Debug)]
pub(crate) enum Neutral {
    Input(Vec<Piece>),
    System(String),
    Reply { text: String, calls: Vec<ToolCall> },
    Result(Answer),
}

/// A tool's result.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub call_id: String,
    pub tool: Option<String>,
    pub text: String,
    /// All that it holds beside its text.
    pub attached: Vec<Piece>,
    pub is_error: bool,
    /// The tool is still running, and more results may follow.
    pub is_interim: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Piece {
    Text(String),
    Attachment(Attachment),
}
