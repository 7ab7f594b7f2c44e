//! The path of every command: load the session, recognise a retry, decide, commit, and wait for
//! the sync. No reply and no refusal leaves before the state that it was made from is durable.

use super::shapes::{self, Identity};
use super::{Commands, Target, retry};
use crate::error::{ErrorCode, Result};
use crate::event::{Event, RequestMark};
use crate::ids::Revision;
use crate::policy::decision::{Decision, Draft, Origin};
use crate::policy::flush;
use crate::projection::session::SessionState;
use crate::store::storage::commit::Commit;
use crate::store::storage::hold::{Claim, Hold};
use crate::store::storage::{Mark, Outcome, StoredSession};

/// What a command wrote, now or when it was first sent.
pub(crate) struct Committed {
    pub events: Vec<Event>,
    /// The session after them. `None` for a retry.
    pub state: Option<SessionState>,
}

impl Committed {
    /// The revision of the last event, or of the session if there was nothing to write.
    pub(crate) fn revision(&self) -> Revision {
        let written = self.events.last().map(|event| event.common.revision);
        written.or(self.state.as_ref().map(|state| state.revision)).unwrap_or_default()
    }
}

/// What an attempt at a command did, and the mark of what it queued.
type Done = (Committed, Option<Mark>);

impl Commands {
    /// `identity` is asked for only when the target has an idempotency key. `decide` may be called
    /// more than once.
    pub(crate) fn write<'a>(
        &self,
        target: &Target,
        identity: impl FnOnce() -> Identity<'a>,
        decide: impl Fn(&mut Decision<'a>, &StoredSession<'_>) -> Result<()>,
    ) -> Result<Committed> {
        self.write_under(
            || self.sessions.lock(&target.key),
            target.claim(None),
            target,
            identity,
            decide,
        )
    }

    /// The same for a command that takes more locks than its own session's.
    pub(super) fn write_under<'a, Locks>(
        &self,
        lock: impl FnOnce() -> Locks,
        claim: Claim<'_>,
        target: &Target,
        identity: impl FnOnce() -> Identity<'a>,
        decide: impl Fn(&mut Decision<'a>, &StoredSession<'_>) -> Result<()>,
    ) -> Result<Committed> {
        let request = target.request.as_ref().map(|key| {
            let identity = identity();
            (identity.mark(key), identity)
        });
        let (lock, mut must_hold) = (lock(), claim.guarded.is_some());
        let mark = request.as_ref().map(|(mark, _)| *mark);
        if !must_hold && let Some(guess) = self.storage.guess(&target.key) {
            match self.attempt(target, &guess, Hold::default(), mark, &decide) {
                Ok(Some((committed, Some(mark)))) => {
                    drop(lock);
                    return self.storage.durable(mark).map(|()| committed);
                }
                // The commit may have been made.
                Err(cause) if cause.stops_all() || cause.code() == ErrorCode::Io => {
                    return Err(cause);
                }
                // A refusal, or having nothing to write, may be the fault of the guess.
                _ => {}
            }
        }
        let (stored, done) = loop {
            let hold = if must_hold { self.storage.hold(claim)? } else { Hold::default() };
            let stored = self.storage.session(&target.key)?;
            let earlier = request.as_ref().map_or(Ok(None), |(mark, identity)| {
                retry::earlier_commit(&*self.storage, &stored, *mark, identity)
            });
            let attempt = earlier.and_then(|earlier| match earlier {
                Some(events) => Ok(Some((Committed { events, state: None }, None))),
                None => self.attempt(target, &stored, hold, mark, &decide),
            });
            if let Some(done) = attempt.transpose() {
                break (stored, done);
            }
            // The next attempt holds the session, or a busier process could get in first each time.
            must_hold = true;
        };
        // The next command on this session can share our sync.
        drop(lock);
        match done {
            Ok((_, Some(mark))) => self.storage.durable(mark)?,
            _ => stored.wait()?,
        }
        done.map(|(committed, _)| committed)
    }

    /// Records the failure of a flush that is dead, and writes nothing else.
    pub(crate) fn settle(&self, target: &Target) -> Result<Committed> {
        self.write(&target.unguarded(), shapes::unkeyed, |_, _| Ok(()))
    }

    /// `None` if the session has changed, and must be loaded again.
    fn attempt<'a>(
        &self,
        target: &Target,
        stored: &StoredSession<'_>,
        hold: Hold,
        request: Option<RequestMark>,
        decide: impl Fn(&mut Decision<'a>, &StoredSession<'_>) -> Result<()>,
    ) -> Result<Option<Done>> {
        let origin = Origin { recorded_ms: target.recorded_ms, source: None };
        let mut decision = Decision::new(stored.state.clone(), self.now_ms(target), origin);
        // A dead flush is failed in a commit of its own, since the command may yet be refused.
        flush::settle(&mut decision, stored.recovered);
        if !decision.drafts.is_empty() {
            let failure = Commit::new(decision.drafts, None)?.under(hold);
            self.storage.commit(Some(&stored.state), failure)?;
            return Ok(None);
        }
        if let Some(expected) = target.expected {
            stored.state.must_be_at(expected)?;
        }
        decide(&mut decision, stored)?;
        let state = Some(decision.state);
        if decision.drafts.is_empty() {
            return Ok(Some((Committed { events: Vec::new(), state }, None)));
        }
        let messages: Vec<_> = decision.drafts.iter().map(Draft::message).collect();
        let commit = Commit::new(decision.drafts, request)?;
        let commit = commit.and(decision.elsewhere)?.under(hold);
        Ok(match self.storage.commit(Some(&stored.state), commit)? {
            Outcome::Queued(events, mark) => {
                stored.keep(&events, &messages);
                Some((Committed { events, state }, Some(mark)))
            }
            Outcome::Conflict => None,
        })
    }
}
