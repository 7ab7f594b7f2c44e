//! Erasing events from every session that shows them.
//!
//! The content is stored once, but each fork has counts and trimmed copies of its own. So each
//! session gets an erasure of its own, and all of them are one commit.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::{Commands, Target, repeats, shapes};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::event::fact::Erasure;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::policy::decision::{Decision, Origin};
use crate::policy::erasure::{self, Copies};
use crate::projection::inheritance::passes_on;
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::projection::{History, Landmark};
use crate::store::storage::StoredSession;
use crate::store::storage::hold::{Claim, Guarded};

/// What an erasure did, and where it could not reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Erased {
    /// That of the event which records the erasure.
    pub revision: Revision,
    /// The events whose content is gone: those that were named, and any repeats of their notes.
    pub erased: Vec<Revision>,
    /// What may still hold copies.
    pub copies: Copies,
    /// The other sessions that had any of those events: forks, the sessions that they came from, and
    /// those of the same owner that had saved the same note.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<ErasedElsewhere>,
}

/// What an erasure did in another session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ErasedElsewhere {
    /// That session.
    pub session: SessionKey,
    /// That of the event which records the erasure there.
    pub revision: Revision,
    /// What may still hold copies there, apart from what it has inherited.
    pub copies: Copies,
}

/// The erased events that one session has.
struct Share {
    key: SessionKey,
    /// For each, its sequence number if a fork would get it.
    events: BTreeMap<Revision, Option<Sequence>>,
    /// Some of them are its own.
    is_holder: bool,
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
            self.decide_erasures(decision, stored, &revisions, reason)
        };
        let unchanged = RefCell::new(Vec::new());
        let committed = self.removing(|| {
            // A trial, so that the sessions take appends while the back end makes its checks. If it
            // is refused, the write gives that refusal, or else the reply to an earlier attempt.
            let stored = self.storage.session(&target.key)?;
            let mut trial = Decision::new(stored.state.clone(), 0, Origin::default());
            let mut keys = BTreeSet::from([target.key.clone()]);
            if decide(&mut trial, &stored).is_ok() {
                let to_erase = erasures(&trial).map(|(of, it)| (of.id, it.clone())).collect();
                self.storage.prepare_removal(&Intents { to_erase, ..Intents::default() })?;
                keys.extend(trial.elsewhere.into_iter().map(|(session, _)| session.key));
            }
            drop(stored);
            let keys = Vec::from_iter(keys);
            // Without their locks, a busy fork could make the commit conflict for ever.
            let lock = || {
                (self.hold_notes(), Vec::from_iter(keys.iter().map(|key| self.sessions.lock(key))))
            };
            let claim = Claim { sessions: &keys, guarded: Some(Guarded::Removal) };
            self.write_under(lock, claim, target, identity, |decision, stored| {
                decide(decision, stored)?;
                self.forget_notes(erasures(decision)).map(|files| drop(unchanged.replace(files)))
            })
        })?;
        let revision = committed.revision();
        let intent = committed.events.last().and_then(|it| Some((it, it.fact.erasure()?)));
        let Some((intent, erasure)) = intent else {
            return Err(Error::damaged(format!("revision {revision} should be an erasure")));
        };
        let erased = erasure.events.clone();
        let mut it = Erased { revision, erased, copies: Copies::default(), elsewhere: Vec::new() };
        // The erasure stands, so a prune meanwhile must not make it look refused. Each attempt that
        // meets one has a session less to read.
        for attempts_left in (0..100).rev() {
            let Some(stored) = self.storage.session_by_id(intent.common.session)? else { break };
            match self.find_copies(&stored, &committed.events, intent, &mut it) {
                Ok(()) => break,
                Err(cause) if cause.code() == ErrorCode::NoSuchSession && attempts_left > 0 => {}
                Err(cause) => return Err(cause),
            }
        }
        it.copies.memory_files.extend(unchanged.into_inner());
        it.copies.memory_files.sort_unstable();
        it.copies.memory_files.dedup();
        Ok(it)
    }

    /// `intent` is the last event of `commit`.
    fn find_copies(
        &self,
        stored: &StoredSession<'_>,
        commit: &[Event],
        intent: &Event,
        it: &mut Erased,
    ) -> Result<()> {
        it.copies = erasure::copies(stored, &it.erased, it.revision)?;
        it.copies.memory_files.extend(self.files_not_found(stored, &it.erased)?);
        it.elsewhere = self.reached_elsewhere(stored, &it.erased, intent)?;
        self.add_repeats(stored, &it.erased, commit, &mut it.elsewhere)
    }

    fn decide_erasures<'a>(
        &self,
        decision: &mut Decision<'a>,
        stored: &StoredSession<'_>,
        revisions: &[Revision],
        reason: &'a str,
    ) -> Result<()> {
        let settings = &self.options.settings;
        erasure::check(&stored.state, revisions, reason)?;
        let mut shares = self.other_shares(stored, revisions)?;
        let mut here = BTreeSet::from_iter(revisions.iter().copied());
        self.each_repeat(stored, revisions, |it, revision| {
            if it.state.id == stored.state.id {
                here.insert(revision);
            } else {
                let share = shares.entry(it.state.id).or_insert_with(|| Share::of(&it.state));
                share.events.insert(revision, None);
                share.is_holder = true;
            }
        })?;
        erasure::decide(decision, stored, settings, &Vec::from_iter(here), Some(reason))?;
        for share in shares.into_values() {
            let other = self.read(&share.key)?;
            let mut own = Decision::new(other.state.clone(), decision.now_ms, Origin::default());
            // As with an erasure that it inherits, a fork is not told why.
            let (revisions, reason) = (share.revisions(), share.is_holder.then_some(reason));
            erasure::decide(&mut own, &other, settings, &revisions, reason)?;
            decision.elsewhere.push((other.state, own.drafts));
        }
        Ok(())
    }

    /// Every other session that has any of these events: those that hold them, and their forks.
    fn other_shares(
        &self,
        stored: &StoredSession<'_>,
        revisions: &[Revision],
    ) -> Result<BTreeMap<SessionId, Share>> {
        let (mut waiting, mut shares) = (BTreeMap::new(), BTreeMap::new());
        for &revision in revisions {
            let Some((holder, event)) = stored.original(revision)? else { continue };
            if holder.id != stored.state.id && !passes_on(&event.fact) {
                return Err(Error::bad_request(format!(
                    "revisions: {revision} is no part of this fork; erase it in {:?}",
                    holder.key.as_str()
                )));
            }
            let share = waiting.entry(holder.id).or_insert_with(|| Share::of(&holder));
            share.events.insert(revision, passes_on(&event.fact).then_some(event.sequence));
            share.is_holder = true;
        }
        // A fork's id is higher than its source's, so each share is complete when its turn comes.
        while let Some((id, share)) = waiting.pop_first() {
            for fork in self.storage.forks(&[id])? {
                let shared = share.events.range(..=fork.inherited());
                for (revision, event) in shared.filter(|(_, it)| it.is_some_and(|it| it < fork.id))
                {
                    let its = waiting.entry(fork.id).or_insert_with(|| Share::of(&fork));
                    its.events.insert(*revision, *event);
                }
            }
            shares.insert(id, share);
        }
        shares.remove(&stored.state.id);
        Ok(shares)
    }

    /// It is made from the log, so a retried request gets the same list.
    fn reached_elsewhere(
        &self,
        stored: &StoredSession<'_>,
        revisions: &[Revision],
        intent: &Event,
    ) -> Result<Vec<ErasedElsewhere>> {
        let mut reached = Vec::new();
        for (id, share) in self.other_shares(stored, revisions)? {
            let Some(other) = self.storage.session_by_id(id)?.filter(|_| id < intent.sequence)
            else {
                continue;
            };
            let Some(revision) = last_aside_before(&other, intent.sequence)? else { continue };
            reached.push(ErasedElsewhere::of(&other, &share.revisions(), revision)?);
        }
        Ok(reached)
    }

    /// Adds the sessions in which repeats of a note were erased. Their texts are gone, so they are known
    /// by having an erasure in the same commit as `own`, the events of this session.
    fn add_repeats(
        &self,
        stored: &StoredSession<'_>,
        revisions: &[Revision],
        own: &[Event],
        reached: &mut Vec<ErasedElsewhere>,
    ) -> Result<()> {
        let is_own = |it: &&Event| it.common.session == stored.state.id;
        let Some(first) = own.iter().find(is_own) else { return Ok(()) };
        let mut found = BTreeMap::new();
        for owner in repeats::owners(stored, revisions)? {
            self.each_noting(&owner, |it| {
                let event = last_aside_before(it, first.sequence)?.map(|at| it.event(at));
                let event =
                    event.transpose()?.flatten().filter(|it| it.time_ms() == first.time_ms());
                found.extend(event.map(|event| (event.sequence, (it.state.key.clone(), event))));
                Ok(())
            })?;
        }
        // Each session has one event before `first`, so the commit reaches this far back.
        let mut count = reached.len() as u64;
        for (sequence, (session, event)) in found.into_iter().rev() {
            let Some(erasure) = event.fact.erasure() else { continue };
            let known = reached.iter().position(|it| it.session == session);
            if known.is_none() && sequence.0 + count + 1 < first.sequence.0 {
                break;
            }
            count += u64::from(known.is_none());
            let (other, revision) = (self.read(&session)?, event.common.revision);
            known.into_iter().for_each(|at| drop(reached.remove(at)));
            reached.push(ErasedElsewhere::of(&other, &erasure.events, revision)?);
        }
        Ok(())
    }
}

impl ErasedElsewhere {
    /// For the erasure at `revision` of that session.
    fn of(other: &StoredSession<'_>, erased: &[Revision], revision: Revision) -> Result<Self> {
        let mut copies = erasure::copies(other, erased, revision)?;
        copies.summaries.retain(|summary| !other.state.inherits(*summary));
        Ok(Self { session: other.state.key.clone(), revision, copies })
    }
}

impl Share {
    fn of(session: &SessionState) -> Self {
        Self { key: session.key.clone(), events: BTreeMap::new(), is_holder: false }
    }

    fn revisions(&self) -> Vec<Revision> {
        self.events.keys().copied().collect()
    }
}

/// Each erasure of a decision with its session, in the order of the log.
fn erasures<'d>(
    decision: &'d Decision<'_>,
) -> impl Iterator<Item = (&'d SessionState, &'d Erasure)> {
    let others = decision.elsewhere.iter().map(|(session, drafts)| (session, drafts));
    others.chain([(&decision.state, &decision.drafts)]).flat_map(|(session, drafts)| {
        drafts.iter().filter_map(move |draft| Some((session, draft.fact.erasure()?)))
    })
}

/// That is the session's erasure, if it was in the commit which `sequence` ends.
fn last_aside_before(history: &dyn History, sequence: Sequence) -> Result<Option<Revision>> {
    for revision in history.landmarks(Landmark::Aside)?.into_iter().rev() {
        if history.event(revision)?.is_some_and(|event| event.sequence < sequence) {
            return Ok(Some(revision));
        }
    }
    Ok(None)
}
