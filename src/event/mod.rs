//! Events: what they say, and how they are stored.
//!
//! An event is *facts*, which are all that a fold needs, and *content*, which no fold reads and
//! which can be erased. The types in [`fact`], [`flush`], [`session`], [`snapshot`] and [`load`]
//! are the stored format: bincode writes their fields and variants by position, so changing one needs a new kind version
//! in [`kinds`].

pub(crate) mod codec;
pub(crate) mod content;
pub(crate) mod fact;
pub(crate) mod flush;
mod kinds;
pub(crate) mod load;
pub(crate) mod session;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::fact::{Fact, MessageFacts, PublicFact};
use crate::ids::{Revision, Sequence, SessionId, SessionKey};

/// A BLAKE3 hash.
pub(crate) type Hash = [u8; 32];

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
