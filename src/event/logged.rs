//! An event as it stands in the log, with the facts that every kind has.

use serde::{Deserialize, Serialize};

use super::fact::{Fact, PublicFact};
use super::hash::Hash;
use super::message::MessageFacts;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};

/// The facts that every event has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Common {
    /// 0 for an event of the store itself, whose revision is 0 too.
    pub session: SessionId,
    pub revision: Revision,
    /// When it was written. It decreases along the log only where the clock was set back.
    pub written_ms: i64,
    /// When it first happened, for an event that was imported or simulated.
    pub recorded_ms: Option<i64>,
    /// On the session's first, second, fourth, eighth... event, so that damage rarely takes the name.
    pub key: Option<SessionKey>,
    /// On the first event of a request that had an idempotency key.
    pub request: Option<RequestMark>,
    /// The id of the imported entry.
    pub source: Option<String>,
}

/// Recognises a request when it is sent again. Neither hash covers content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RequestMark {
    pub key: [u8; 16],
    /// The operation and its other arguments.
    pub shape: [u8; 8],
}

/// An event without its content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub sequence: Sequence,
    pub common: Common,
    pub fact: Fact,
    /// The session's chain hash after this event.
    pub chain: Hash,
    pub ends_commit: bool,
    /// Its content is gone. No row may depend on this, since it changes after the event.
    pub is_erased: bool,
}

impl Event {
    /// When it happened, as the conversation saw it.
    pub(crate) fn time_ms(&self) -> i64 {
        self.common.recorded_ms.unwrap_or(self.common.written_ms)
    }

    pub(crate) fn into_public_message(self) -> Option<MessageFacts> {
        match self.fact {
            Fact::Public(PublicFact::Message(facts)) => Some(facts),
            _ => None,
        }
    }
}
