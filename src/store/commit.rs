//! The path of every command: decide against the session's state, queue the events, wait for the
//! sync. No reply and no refusal leaves before the state that it was made from is durable.

use super::live::{Live, Ready};
use super::retry::{self, Identity};
use super::session::Session;
use super::stored::Stored;
use crate::error::Result;
use crate::event::fact::{Fact, PrivateFact};
use crate::event::{Event, RequestMark, content};
use crate::ids::{Revision, Sequence};
use crate::policy::decision::{Decision, Draft, Origin};
use crate::policy::flush;
use crate::projection::session::SessionState;

/// What a command wrote, now or when it was first sent.
pub(crate) struct Committed {
    pub events: Vec<Event>,
    /// The session after them. `None` for a retry.
    pub state: Option<SessionState>,
}

impl Committed {
    /// That of the last event, or of the session if there was nothing to write.
    pub(crate) fn revision(&self) -> Revision {
        let written = self.events.last().map(|event| event.common.revision);
        written.or(self.state.as_ref().map(|state| state.revision)).unwrap_or_default()
    }
}

impl Session {
    /// `identity` is asked for only when the handle has an idempotency key.
    pub(crate) fn write<'a>(
        &self,
        identity: impl FnOnce() -> Identity<'a>,
        decide: impl Fn(&mut Decision<'a>, &Stored<'_>) -> Result<()>,
    ) -> Result<Committed> {
        let request = self.request.as_ref().map(|key| {
            let identity = identity();
            (identity.mark(key), identity)
        });
        self.engine.with(|live| {
            let mut seen = Seen::default();
            let turn = self.engine.turn(&self.key);
            let queued = self.queue(live, request.as_ref(), &decide, &mut seen);
            drop(turn);
            live.wait(seen.sequence)?;
            if seen.ends_flush {
                self.engine.flush_ended.notify_waiters();
            }
            queued
        })
    }

    fn queue<'a>(
        &self,
        live: &Live,
        request: Option<&(RequestMark, Identity<'a>)>,
        decide: impl Fn(&mut Decision<'a>, &Stored<'_>) -> Result<()>,
        seen: &mut Seen,
    ) -> Result<Committed> {
        let mut stored = live.session(&self.key)?;
        seen.sequence = stored.state.sequence;
        if let Some((mark, identity)) = request
            && let Some(events) = retry::earlier_commit(live, &stored, *mark, identity)?
        {
            return Ok(Committed { events, state: None });
        }
        let now_ms = self.now_ms();
        let origin = Origin { recorded_ms: self.recorded_ms, source: None };
        let mut decision = Decision::new(stored.state.clone(), now_ms, origin);
        // A dead flush is failed in a commit of its own, since the command may yet be refused.
        flush::settle(&mut decision, stored.recovered);
        if !decision.drafts.is_empty() {
            seen.enqueue(live, &stored.state, std::mem::take(&mut decision.drafts), None)?;
            stored = live.session(&self.key)?;
        }
        if let Some(expected) = self.expected {
            stored.state.must_be_at(expected)?;
        }
        decide(&mut decision, &stored)?;
        let events =
            seen.enqueue(live, &stored.state, decision.drafts, request.map(|(mark, _)| *mark))?;
        Ok(Committed { events, state: Some(decision.state) })
    }
}

/// What a command has seen or written of the log, whether or not it then succeeds.
#[derive(Default)]
struct Seen {
    sequence: Sequence,
    ends_flush: bool,
}

impl Seen {
    /// Content is hashed and compressed here, before the turn to append is taken.
    fn enqueue(
        &mut self,
        live: &Live,
        state: &SessionState,
        drafts: Vec<Draft<'_>>,
        request: Option<RequestMark>,
    ) -> Result<Vec<Event>> {
        if drafts.is_empty() {
            return Ok(Vec::new());
        }
        let pack = |Draft { fact, parts, origin }| {
            Ok(Ready { fact, content: content::pack(&parts)?, origin })
        };
        let events = live.enqueue(
            Some(state),
            drafts.into_iter().map(pack).collect::<Result<_>>()?,
            request,
        )?;
        self.sequence = events.last().map_or(self.sequence, |event| event.sequence);
        self.ends_flush |= events
            .iter()
            .any(|event| matches!(event.fact, Fact::Private(_, PrivateFact::Ended(_))));
        Ok(events)
    }
}
