//! The events that a command has decided on, and the state that they will lead to.

use std::borrow::Cow;

use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{Fact, PrivateFact, PublicFact};
use crate::ids::{FlushId, Revision, SessionKey};
use crate::projection::session::{OpenFlush, SessionState};

/// An event that has no place in the log yet.
pub(crate) struct Draft<'a> {
    pub fact: Fact,
    pub parts: Vec<Cow<'a, str>>,
    pub origin: Origin,
}

impl<'a> Draft<'a> {
    /// Its JSON, if it is a message.
    pub(crate) fn message(&self) -> Option<Cow<'a, str>> {
        let is_message = matches!(
            self.fact,
            Fact::Public(PublicFact::Message(_)) | Fact::Private(_, PrivateFact::Message(_))
        );
        self.parts.first().filter(|_| is_message).cloned()
    }
}

/// Where an imported or simulated event comes from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub recorded_ms: Option<i64>,
    pub source: Option<String>,
}

/// All its drafts commit together, or none does.
pub(crate) struct Decision<'a> {
    /// The session after the drafts so far.
    pub state: SessionState,
    pub now_ms: i64,
    /// Given to each draft from here on.
    pub origin: Origin,
    pub drafts: Vec<Draft<'a>>,
    /// The same erasure in other sessions, each with the state that it was decided on.
    pub elsewhere: Vec<(SessionState, Vec<Draft<'a>>)>,
}

impl<'a> Decision<'a> {
    pub(crate) fn new(state: SessionState, now_ms: i64, origin: Origin) -> Self {
        Self { state, now_ms, origin, drafts: Vec::new(), elsewhere: Vec::new() }
    }

    /// The revision that the next draft gets.
    pub(crate) fn next(&self) -> Revision {
        self.state.revision.next()
    }

    /// When the next draft happens, as the conversation sees it.
    pub(crate) fn time_ms(&self) -> i64 {
        self.origin.recorded_ms.unwrap_or(self.now_ms)
    }

    pub(crate) fn push(&mut self, fact: Fact, parts: Vec<Cow<'a, str>>) {
        self.state.apply_fact(self.next(), self.time_ms(), &fact);
        self.drafts.push(Draft { fact, parts, origin: self.origin.clone() });
    }
}

pub(crate) fn no_such_session(key: &SessionKey) -> Error {
    Error::new(ErrorCode::NoSuchSession, format!("there is no session {:?}", key.as_str()))
}

impl SessionState {
    pub(crate) fn must_exist(&self) -> Result<()> {
        if self.revision == Revision(0) { Err(no_such_session(&self.key)) } else { Ok(()) }
    }

    pub(crate) fn must_have(&self, revision: Revision) -> Result<()> {
        if revision <= self.revision {
            return Ok(());
        }
        let last = self.revision;
        Err(Error::bad_request(format!(
            "there is no revision {revision}: the session ends at {last}"
        )))
    }

    pub(crate) fn must_be_open(&self, flush: FlushId) -> Result<OpenFlush> {
        let closed = || Error::new(ErrorCode::FlushClosed, format!("flush {flush} is not open"));
        self.open_flush.filter(|open| open.id == flush).ok_or_else(closed)
    }

    /// Only a change to the conversation conflicts, so a flush never gets in a writer's way.
    pub(crate) fn must_be_at(&self, expected: Revision) -> Result<()> {
        let cause = if expected > self.revision {
            format!("the session ends at {}", self.revision)
        } else if expected < self.changed {
            format!("the conversation changed at {}", self.changed)
        } else {
            return Ok(());
        };
        Err(Error::new(
            ErrorCode::RevisionConflict,
            format!("expected revision {expected}, but {cause}"),
        ))
    }
}
