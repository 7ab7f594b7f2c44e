//! Erasing events and pruning sessions. Each commits its intent, which hides the content, and then
//! has the back end remove it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::{Commands, Target, retry, shapes};
use crate::error::{Error, Result};
use crate::event::fact::{Fact, PrunedSession, StoreFact};
use crate::ids::{Revision, SessionId, SessionKey};
use crate::policy::decision::{Decision, Origin};
use crate::policy::erasure::{self, Copies};
use crate::projection::clock::latest_activity;
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::store::storage::commit::Commit;
use crate::store::storage::{Outcome, StoredSession};
use crate::view::event::hex;

/// What an erasure did, and where it could not reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Erased {
    /// That of the event which records the erasure.
    pub revision: Revision,
    /// The events whose content is gone.
    pub erased: Vec<Revision>,
    /// What may still hold copies.
    pub copies: Copies,
}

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

impl Commands {
    pub(crate) fn erase<'a>(
        self: &Arc<Self>,
        target: &Target,
        revisions: &[Revision],
        reason: &'a str,
    ) -> Result<Erased> {
        let mut revisions = revisions.to_vec();
        revisions.sort_unstable();
        revisions.dedup();
        let identity = || shapes::erase(&revisions, reason);
        let decide = |decision: &mut Decision<'a>, stored: &StoredSession<'_>| {
            erasure::decide(decision, stored, &self.options.settings, &revisions, reason)
        };
        let committed = self.removing(|| {
            // A trial, so that the session takes appends while the back end makes its checks. If it
            // is refused, the write gives that refusal, or else the reply to an earlier attempt.
            let stored = self.storage.session(&target.key)?;
            let mut trial = Decision::new(stored.state.clone(), 0, Origin::default());
            if decide(&mut trial, &stored).is_ok() {
                let erasures = trial.drafts.iter().filter_map(|draft| draft.fact.erasure());
                let to_erase = erasures.map(|it| (stored.state.id, it.clone())).collect();
                self.storage.prepare_removal(&Intents { to_erase, ..Intents::default() })?;
            }
            drop(stored);
            self.write(target, identity, decide)
        })?;
        let revision = committed.revision();
        let Some(intent) = committed.events.last().and_then(|event| event.fact.erasure()) else {
            return Err(Error::damaged(format!("revision {revision} should be an erasure")));
        };
        let copies = erasure::copies(&self.read(&target.key)?, &intent.events, revision)?;
        Ok(Erased { revision, erased: revisions, copies })
    }

    pub(crate) fn prunable(&self, which: &Prune) -> Result<Vec<Pruned>> {
        self.choose(which).map(describe)
    }

    pub(crate) fn prune(self: &Arc<Self>, which: &Prune) -> Result<Vec<Pruned>> {
        self.removing(|| self.commit_prune(which)).map(describe)
    }

    /// Runs `intend`, which commits an intent, and then removes what that has hidden.
    fn removing<T>(self: &Arc<Self>, intend: impl FnOnce() -> Result<T>) -> Result<T> {
        let _alone = self.removing.lock();
        // This is how a full disk is freed, so it works on a store that a full disk has stopped.
        let reopen_if_full = || {
            if self.storage.health().is_err_and(|cause| cause.is_disk_full()) {
                let _ = self.reopen_alone();
            }
        };
        reopen_if_full();
        let intended = intend();
        // After a refusal too: a prune that is sent again without a key finds its sessions gone,
        // though they may still be in the log.
        let removed = self.storage.remove();
        if intended.is_ok() {
            reopen_if_full();
        }
        intended.and_then(|it| removed.map(|()| it))
    }

    fn commit_prune(self: &Arc<Self>, which: &Prune) -> Result<Vec<PrunedSession>> {
        let mark = which.key.as_ref().map(|key| shapes::prune(which).mark(key.as_bytes()));
        if let Some(mark) = mark
            && let Some(earlier) = retry::first_event(&*self.storage, SessionId::default(), mark)?
            && let Fact::Store(StoreFact::Pruned(sessions)) = earlier.fact
        {
            return Ok(sessions);
        }
        let (keys, to_prune): (BTreeSet<_>, _) =
            self.choose(which)?.into_iter().map(|it| (it.key, it.id)).unzip();
        if !keys.is_empty() || mark.is_some() {
            self.storage.prepare_removal(&Intents { to_prune, ..Intents::default() })?;
        }
        // Only now, since they may need the room that has just been made.
        self.save_notes_of(&keys)?;
        // Without their locks, a busy session could make the commit conflict for ever.
        let _locks: Vec<_> = keys.iter().map(|key| self.sessions.lock(key)).collect();
        loop {
            let mut sessions = self.choose(which)?;
            sessions.retain(|session| keys.contains(&session.key));
            // Under a key even an empty choice is recorded, or a retry could choose more.
            if sessions.is_empty() && mark.is_none() {
                return Ok(sessions);
            }
            // Syncing first lets the event vouch for all that precedes it.
            self.storage.sync()?;
            let intent = Commit::of_store(StoreFact::Pruned(sessions.clone()), mark);
            if let Outcome::Queued(..) = self.storage.commit(None, intent)? {
                return self.storage.sync().map(|()| sessions);
            }
        }
    }

    /// In the order of their keys.
    fn choose(&self, which: &Prune) -> Result<Vec<PrunedSession>> {
        if which.sessions.is_empty() && which.older_than.is_none() {
            return Err(Error::bad_request("name the sessions to prune, or an age"));
        }
        let (now_ms, set_backs) = (self.options.now_ms(), self.storage.set_backs()?);
        let cutoff = which
            .older_than
            .map(|age| now_ms.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)));
        let old = |it: SessionState| {
            cutoff.is_none_or(|ms| latest_activity(&it, &set_backs, now_ms) < ms).then_some(it)
        };
        let mut states = Vec::new();
        for key in BTreeSet::from_iter(&which.sessions) {
            states.extend(old(self.read(key)?.state));
        }
        if which.sessions.is_empty() {
            states = self.list(old, |state| &state.key)?;
        }
        let record = |it: SessionState| {
            which.expected.map_or(Ok(()), |expected| it.must_be_at(expected))?;
            Ok(it.into())
        };
        states.into_iter().map(record).collect()
    }
}
