//! The `NO_REPLY` contract.
#![allow(unused_variables)]

use serde::{Deserialize, Serialize};

/// The reply with which a model says that it has nothing for the user.
pub const NO_REPLY: &str = "NO_REPLY";

/// What an assistant message amounts to. It is recorded once, when the message is appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Disposition {
    /// It has text for the user.
    Visible,
    /// The model chose to say nothing.
    Silent,
    /// It has no text.
    Empty,
    /// The provider reported an error or an abort.
    Failed,
}

/// What a turn expects of its final reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Expects {
    /// Nothing: a heartbeat, a flush, a background turn.
    Optional,
    /// An outside user is waiting. Silence is an answer; emptiness is not.
    #[default]
    Required,
    /// An internal caller needs an answer, so silence is not enough.
    Result,
}

impl Expects {
    /// Whether a final reply with this disposition leaves the turn without its answer.
    pub(crate) fn is_missed_by(self, reply: Disposition) -> bool {
        todo!()
    }
}

/// Which part of an assistant's text the user sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shown {
    All,
    AfterControlLine,
    Nothing,
}

impl Shown {
    /// Never panics, whatever `text` is.
    pub(crate) fn of(self, text: &str) -> &str {
        todo!()
    }
}

/// Classifies an assistant's text. A failed message still shows what the user would have seen of it.
pub(crate) fn classify(text: &str, failed: bool) -> (Disposition, Shown) {
    todo!()
}

/// Keeps control lines out of a streamed reply.
#[derive(Clone, Debug, Default)]
pub struct StreamFilter {}

impl StreamFilter {
    /// Takes the next chunk, and returns the text that may be shown now.
    pub fn push(&mut self, chunk: &str) -> String {
        todo!()
    }
    /// Ends the reply, and returns the held text if it turned out to be visible.
    pub fn finish(&mut self) -> String {
        todo!()
    }
    /// Whether typing activity may be shown.
    pub fn typing(&self) -> bool {
        todo!()
    }
    /// The filter's whole state as a string, for the stateless `filter` request. Empty at the start.
    pub(crate) fn held(&self) -> String {
        todo!()
    }
    /// Continues from what [`Self::held`] returned.
    pub(crate) fn resume(held: &str) -> Self {
        todo!()
    }
}
