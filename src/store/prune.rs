//! Removing whole sessions, and giving their disk space back.

use std::time::Duration;

use serde::Serialize;

use super::Store;
use super::live::Live;
use super::reader::Reader;
use super::retry;
use super::session::plain;
use crate::error::{Error, Result};
use crate::event::fact::{Fact, PrunedSession, StoreFact};
use crate::ids::{Revision, SessionId, SessionKey};
use crate::projection::session::SessionState;
use crate::view::event::hex;

/// Chooses the sessions to prune. With both keys and an age, a session must match both.
#[derive(Clone, Debug, Default)]
pub struct Prune {
    pub(crate) sessions: Vec<SessionKey>,
    pub(crate) older_than: Option<Duration>,
    pub(crate) expected: Option<Revision>,
    pub(crate) key: Option<String>,
}

impl Prune {
    setters! {
        /// The sessions with these keys, which must all exist.
        sessions: Vec<SessionKey>,
        /// The sessions whose conversation last changed longer ago than this.
        older_than: Duration,
        /// Fail if the conversation of a chosen session has changed since this revision.
        expected: Revision,
        /// An idempotency key: sent again, it removes nothing and returns the first result.
        key: into String,
    }

    fn choose(&self, live: &Live) -> Result<Vec<PrunedSession>> {
        if self.sessions.is_empty() && self.older_than.is_none() {
            return Err(Error::bad_request("name the sessions to prune, or an age"));
        }
        let named = |key| {
            let stored = live.session(key)?;
            stored.wait().and(stored.state.must_exist()).map(|()| stored.state)
        };
        let mut states = match self.sessions.is_empty() {
            true => live.states()?,
            false => self.sessions.iter().map(named).collect::<Result<_>>()?,
        };
        states.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        states.dedup_by_key(|state| state.id);
        if let Some(age) = self.older_than {
            let cutoff = live
                .options
                .now_ms()
                .saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
            states.retain(|state| state.active_ms < cutoff);
        }
        if let Some(expected) = self.expected {
            states.iter().try_for_each(|state| state.must_be_at(expected))?;
        }
        let record = |it: SessionState| PrunedSession {
            id: it.id,
            key: it.key,
            revision: it.revision,
            chain: it.chain,
        };
        Ok(states.into_iter().map(record).collect())
    }
}

/// What remains on record of a pruned session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pruned {
    /// Its key.
    pub session: SessionKey,
    /// Its last revision.
    pub revision: Revision,
    /// Its last chain hash, in hex.
    pub hash: String,
}

fn describe(sessions: Vec<PrunedSession>) -> Vec<Pruned> {
    sessions
        .into_iter()
        .map(|it| Pruned { hash: hex(&it.chain), session: it.key, revision: it.revision })
        .collect()
}

impl Reader {
    /// The sessions that [`Store::prune`] would remove.
    pub fn prunable(&self, which: &Prune) -> Result<Vec<Pruned>> {
        self.engine.with(|live| which.choose(live)).map(describe)
    }
}

impl Store {
    /// Removes whole sessions from every file of the store, and leaves a record of each.
    ///
    /// It passes over the whole log, and other calls wait meanwhile. After a crash, the next
    /// writer finishes it. Exports, backups and memory files are not reached.
    pub fn prune(&self, which: &Prune) -> Result<Vec<Pruned>> {
        let shape = ("prune", &which.sessions, which.older_than);
        let mark = which.key.as_ref().map(|key| plain(shape).mark(key.as_bytes()));
        let sessions = self.engine.alone(|live| {
            let earlier = mark
                .map(|mark| retry::first_event(live, SessionId::default(), mark))
                .transpose()?;
            if let Some(Fact::Store(StoreFact::Pruned(sessions))) =
                earlier.flatten().map(|event| event.fact)
            {
                return Ok(sessions);
            }
            let sessions = which.choose(live)?;
            // Under a key even an empty choice is recorded, or a retry could choose more.
            if !sessions.is_empty() || mark.is_some() {
                live.record(StoreFact::Pruned(sessions.clone()), mark)?;
            }
            Ok(sessions)
        })?;
        self.engine.flush_ended.notify_waiters();
        self.engine.carry_out_intents()?;
        Ok(describe(sessions))
    }
}
