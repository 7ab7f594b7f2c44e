//! Choosing whole sessions, and committing the intent to remove them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::selection::Prune;
use super::{Commands, retry, shapes};
use crate::error::{Error, ErrorCode, Result};
use crate::event::RequestMark;
use crate::event::fact::{Fact, PrunedSession, StoreFact};
use crate::ids::{Revision, SessionId, SessionKey};
use crate::policy::describe::check_owner;
use crate::projection::clock::latest_activity;
use crate::projection::listing::List;
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::store::storage::Outcome;
use crate::store::storage::commit::Commit;
use crate::store::storage::hold::{Claim, Guarded};
use crate::view::event::hex;

/// The most forks that a refusal names.
const NAMED_FORKS: usize = 10;

/// The record that is left of a pruned session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pruned {
    /// The session's key.
    pub session: SessionKey,
    /// The revision of the session's last event.
    pub revision: Revision,
    /// The chain hash of the session's last event, in hexadecimal.
    pub hash: String,
}

fn describe(sessions: Vec<PrunedSession>) -> Vec<Pruned> {
    sessions
        .into_iter()
        .map(|it| Pruned { hash: hex(&it.chain), session: it.key, revision: it.revision })
        .collect()
}

fn records(sessions: Vec<SessionState>) -> Vec<PrunedSession> {
    sessions.into_iter().map(Into::into).collect()
}

impl Commands {
    pub(crate) fn prunable(&self, which: &Prune) -> Result<Vec<Pruned>> {
        self.choose(which, |_| true).map(records).map(describe)
    }

    pub(crate) fn prune(self: &Arc<Self>, which: &Prune) -> Result<Vec<Pruned>> {
        self.removing(|| self.commit_prune(which)).map(describe)
    }

    fn commit_prune(self: &Arc<Self>, which: &Prune) -> Result<Vec<PrunedSession>> {
        let mark = which.key.as_ref().map(|key| shapes::prune(which).mark(key.as_bytes()));
        if let Some(sessions) = self.pruned_under(mark)? {
            return Ok(sessions);
        }
        let (keys, to_prune): (BTreeSet<_>, _) = match self.choose(which, |_| true) {
            Ok(chosen) => chosen.into_iter().map(|it| (it.key, it.id)).unzip(),
            // Another process may have just carried out the same request.
            Err(refusal) => return self.pruned_under(mark)?.ok_or(refusal),
        };
        if !keys.is_empty() || mark.is_some() {
            self.storage.prepare_removal(&Intents { to_prune, ..Intents::default() })?;
        }
        // Only now, since they may need the room that has just been made.
        self.save_notes_of(&keys)?;
        let _notes_wait = self.hold_notes();
        // Without their locks, a busy session could make the commit conflict for ever.
        let _locks: Vec<_> = keys.iter().map(|key| self.sessions.lock(key)).collect();
        let claimed = Vec::from_iter(keys.iter().cloned());
        loop {
            let claim = Claim { sessions: &claimed, guarded: Some(Guarded::Removal) };
            let hold = self.storage.hold(claim)?;
            if let Some(sessions) = self.pruned_under(mark)? {
                return Ok(sessions);
            }
            let sessions = self.choose(which, |key| keys.contains(key))?;
            let asks_for_all = which.sessions.is_empty() && which.older_than.is_none();
            self.forget_sessions(&sessions, which.owner.as_deref().filter(|_| asks_for_all))?;
            let sessions = records(sessions);
            // Under a key even an empty choice is recorded, or a retry could choose more.
            if sessions.is_empty() && mark.is_none() {
                return Ok(sessions);
            }
            // Syncing first lets the event vouch for all that precedes it.
            self.storage.sync()?;
            let intent = Commit::of_store(StoreFact::Pruned(sessions.clone()), mark);
            if let Outcome::Queued(..) = self.storage.commit(None, intent.under(hold))? {
                return self.storage.sync().map(|()| sessions);
            }
        }
    }

    /// What an earlier request with this key has pruned.
    fn pruned_under(&self, mark: Option<RequestMark>) -> Result<Option<Vec<PrunedSession>>> {
        let Some(mark) = mark else { return Ok(None) };
        Ok(
            match retry::first_event(&*self.storage, SessionId::default(), mark)?.map(|it| it.fact)
            {
                Some(Fact::Store(StoreFact::Pruned(sessions))) => Some(sessions),
                _ => None,
            },
        )
    }

    /// The sessions that `which` chooses and whose keys `may_go` accepts, in the order of their
    /// keys.
    fn choose(
        &self,
        which: &Prune,
        may_go: impl Fn(&SessionKey) -> bool,
    ) -> Result<Vec<SessionState>> {
        let is_old = self.age_test(which.older_than)?;
        let mut chosen = self.candidates(which, |it| may_go(&it.key) && is_old(it))?;
        let forks = self.forks_beyond(&chosen)?;
        // A fork is newer than its source, so this passes from each fork up to all of its sources.
        let (mut in_use, mut all) = (BTreeSet::new(), Vec::from_iter(chosen.iter().chain(&forks)));
        all.sort_unstable_by_key(|(id, _)| std::cmp::Reverse(**id));
        for (id, session) in all {
            if in_use.contains(id) || !is_old(session) {
                in_use.extend(session.source());
            }
        }
        chosen.retain(|id, _| !in_use.contains(id));
        refuse_to_orphan(&chosen, &forks)?;
        let is_as_expected =
            |it: &SessionState| which.expected.map_or(Ok(()), |at| it.must_be_at(at));
        chosen.values().try_for_each(is_as_expected)?;
        let mut chosen = Vec::from_iter(chosen.into_values());
        chosen.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(chosen)
    }

    fn age_test(&self, age: Option<Duration>) -> Result<impl Fn(&SessionState) -> bool> {
        let (set_backs, now_ms) = (self.storage.set_backs()?, self.storage.now_ms());
        let cutoff =
            age.map(|age| now_ms.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)));
        Ok(move |it: &SessionState| {
            cutoff.is_none_or(|ms| latest_activity(it, &set_backs, now_ms) < ms)
        })
    }

    /// The sessions that have the keys and the owner of `which`, and that `keep` accepts.
    fn candidates(&self, which: &Prune, keep: impl Fn(&SessionState) -> bool) -> Result<Sessions> {
        which.owner.as_deref().map_or(Ok(()), check_owner)?;
        let mut found = Sessions::new();
        let mut offer = |it: SessionState| {
            if keep(&it) && (which.owner.is_none() || which.owner == it.description.owner) {
                found.insert(it.id, it);
            }
        };
        match (&which.sessions[..], &which.owner, which.older_than) {
            ([], None, None) => {
                return Err(Error::bad_request("name the sessions to prune, an owner or an age"));
            }
            ([], None, _) => self.storage.list(&mut offer)?,
            ([], Some(owner), _) => self.each_listed(&List::default().owner(owner), offer)?,
            (keys, ..) => {
                keys.iter().try_for_each(|key| self.read(key).map(|it| offer(it.state)))?
            }
        }
        Ok(found)
    }

    /// The forks of these sessions, and the forks of those, that are not among them.
    fn forks_beyond(&self, sessions: &Sessions) -> Result<Sessions> {
        let (mut found, mut waiting) = (Sessions::new(), Vec::from_iter(sessions.keys().copied()));
        while !waiting.is_empty() {
            for fork in self.storage.forks(&std::mem::take(&mut waiting))? {
                if !sessions.contains_key(&fork.id) {
                    waiting.push(fork.id);
                    found.insert(fork.id, fork);
                }
            }
        }
        Ok(found)
    }
}

type Sessions = BTreeMap<SessionId, SessionState>;

fn refuse_to_orphan(chosen: &Sessions, others: &Sessions) -> Result<()> {
    let needs = |fork: &SessionState| {
        let source = chosen.get(&fork.source()?)?;
        Some(format!("{:?} is a fork of {:?}", fork.key.as_str(), source.key.as_str()))
    };
    let mut orphans = others.values().filter_map(needs);
    let mut named: Vec<_> = orphans.by_ref().take(NAMED_FORKS).collect();
    named.extend(Some(orphans.count()).filter(|more| *more > 0).map(|it| format!("and {it} more")));
    if named.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "nothing was pruned, since a fork needs the history of its source: {}; prune the forks too",
        named.join(", ")
    );
    Err(Error::new(ErrorCode::HasForks, cause))
}
