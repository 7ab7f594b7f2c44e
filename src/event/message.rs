//! The stored facts of a message, and of the turn that it is in.

use serde::{Deserialize, Serialize};

use super::load::Extra;
use crate::message::{Dialect, Role, Spent};
use crate::silence::{Disposition, Expects, Shown};

/// What holds for a whole turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub expects: Expects,
    pub background: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MessageFacts {
    pub dialect: Dialect,
    pub role: Role,
    pub tokens: u64,
    pub bytes: u64,
    /// The provider's report of the call that made it, or 0.
    pub reported_tokens: u64,
    /// The ids of the calls that an assistant makes, or that a result answers.
    pub call_ids: Vec<String>,
    /// For an assistant only.
    pub reply: Option<(Disposition, Shown)>,
    pub turn: Turn,
    pub starts_turn: bool,
    /// It is the turn's final reply, or an item of it.
    pub ends_turn: bool,
    /// It is kept from the model.
    pub excluded: bool,
    /// An assistant message with no content.
    pub hollow: bool,
    /// Stored from version 2 on, after the other facts.
    #[serde(skip)]
    pub extra: Extra,
    /// What the call that made it cost. Stored from version 3 on, after the other facts.
    #[serde(skip)]
    pub spent: Vec<Spent>,
}

impl MessageFacts {
    pub(crate) fn disposition(&self) -> Option<Disposition> {
        self.reply.map(|(disposition, _)| disposition)
    }

    /// Whether it answers the input before it. The context leaves a hollow reply out, so that does not.
    pub(crate) fn answers(&self) -> bool {
        self.role == Role::Assistant && !self.hollow
    }

    /// Whether the transcript leaves it out unless silent messages are asked for.
    pub(crate) fn is_silent(&self) -> bool {
        match self.disposition() {
            Some(Disposition::Silent) => true,
            Some(Disposition::Visible) if self.ends_turn => false,
            _ => self.turn.background,
        }
    }

    /// Which part of its text the user sees.
    pub(crate) fn shown(&self) -> Shown {
        match self.reply {
            _ if self.is_silent() => Shown::Nothing,
            Some((_, shown)) => shown,
            None => Shown::All,
        }
    }
}
