//! Erasing events from every session that shows them.
//!
//! The content is stored once, but each fork has counts and trimmed copies of its own. So each
//! session gets an erasure of its own, and all of them are one commit.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::seeking::Seeker;
use super::selection::Erase;
use super::shares::Shares;
use super::{Commands, Target, repeats, retry, shapes};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::event::fact::Erasure;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::policy::decision::{Decision, Origin};
use crate::policy::erasure::{self, Copies};
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::projection::{History, Landmark};
use crate::store::storage::StoredSession;
use crate::store::storage::hold::{Claim, Guarded};
use crate::view::search::Hit;

/// What an erase removed, or in a dry run would remove, and where copies may remain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Erased {
    /// If the whole store was searched, the key of the session that `revision`, `erased` and
    /// `copies` refer to. There is none if the request named a session, or if nothing was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionKey>,
    /// The revision of the event that records the erasure. If nothing was written, it is the
    /// session's latest revision, or 0 if there is no session to refer to.
    pub revision: Revision,
    /// The revisions of the events whose content is gone: those that were named or found, and any
    /// repeats of their notes. A compaction that was found loses only the summaries and trims that
    /// held the text.
    pub erased: Vec<Revision>,
    /// The summaries, flushes and memory files that may still hold copies of the content.
    pub copies: Copies,
    /// What was erased in other sessions. Those are the forks that had the same events, the
    /// sessions that the events came from, the owner's sessions that had saved the same note, and
    /// any others in which the text was found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<ErasedElsewhere>,
    /// In a dry run, each event that was named or found, with an excerpt. Otherwise it is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub found: Vec<Hit>,
}

/// What an erase removed from another session that had the same content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ErasedElsewhere {
    /// The key of that session.
    pub session: SessionKey,
    /// The revision of the event that records the erasure in that session.
    pub revision: Revision,
    /// The revisions of that session's events whose content is gone.
    pub erased: Vec<Revision>,
    /// What may still hold copies in that session, apart from summaries that it inherited as a
    /// fork.
    pub copies: Copies,
}

impl Commands {
    pub(crate) fn erase(
        self: &Arc<Self>,
        target: &Target,
        what: &Erase,
        reason: &str,
    ) -> Result<Erased> {
        let seeker = self.seeker(Some(&target.key), what, Some(reason))?;
        self.erase_found(target, what, seeker, reason)
    }

    /// One commit must start from one session, so it starts from the first that has the text.
    pub(crate) fn erase_everywhere(self: &Arc<Self>, what: &Erase, reason: &str) -> Result<Erased> {
        loop {
            let seeker = self.seeker(None, what, Some(reason))?;
            let Some(key) = seeker.first_session() else { return Ok(Erased::nothing(Revision(0))) };
            match self.erase_found(&Target::new(key.clone()), what, seeker, reason) {
                Ok(it) if !it.erased.is_empty() => return Ok(Erased { session: Some(key), ..it }),
                Err(cause) if cause.code() != ErrorCode::NoSuchSession => return Err(cause),
                // That session has been pruned since.
                _ => {}
            }
        }
    }

    /// What an erase would do now, in one session or in all.
    pub(crate) fn erasable(&self, key: Option<&SessionKey>, what: &Erase) -> Result<Erased> {
        let mut seeker = self.seeker(key, what, None)?;
        let session = seeker.first_session().filter(|_| key.is_none());
        let Some(key) = key.or(session.as_ref()) else { return Ok(Erased::nothing(Revision(0))) };
        let stored = self.read(key)?;
        let mut trial = Decision::new(stored.state.clone(), 0, Origin::default());
        self.decide_erasures(&mut trial, &stored, what, &mut seeker, None)?;
        let mut it = Erased { found: seeker.hits(), ..Erased::nothing(stored.state.revision) };
        for (state, erasure) in erasures(&trial) {
            if state.id == stored.state.id {
                it.erased = erasure::named(&stored, erasure)?;
                it.copies = erasure::copies(&stored, &it.erased, it.revision, Some(erasure))?;
            } else {
                it.elsewhere.push(ErasedElsewhere::of(
                    &self.read(&state.key)?,
                    erasure,
                    state.revision,
                )?);
            }
        }
        Ok(Erased { session, ..it })
    }

    fn erase_found<'a>(
        self: &Arc<Self>,
        target: &Target,
        what: &Erase,
        seeker: Seeker,
        reason: &'a str,
    ) -> Result<Erased> {
        let (is_found, seeker) = (seeker.first_session().is_some(), RefCell::new(seeker));
        let identity = || shapes::erase(what, reason);
        let decide = |decision: &mut Decision<'a>, stored: &StoredSession<'_>| {
            self.decide_erasures(decision, stored, what, &mut seeker.borrow_mut(), Some(reason))
        };
        let (unchanged, others) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
        let committed = self.removing(|| {
            // A trial, so that the sessions take appends while the back end makes its checks. If it
            // is refused, the write gives that refusal, or else the reply to an earlier attempt.
            let stored = self.storage.session(&target.key)?;
            let mut trial = Decision::new(stored.state.clone(), 0, Origin::default());
            let mut keys = BTreeSet::from([target.key.clone()]);
            if decide(&mut trial, &stored).is_ok() && !trial.drafts.is_empty() {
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
                let reached = erasures(decision).filter(|(of, _)| of.id != stored.state.id);
                others.replace(
                    reached.map(|(of, it)| (of.id, of.revision.next(), it.clone())).collect(),
                );
                self.forget_notes(erasures(decision)).map(|files| drop(unchanged.replace(files)))
            })
        })?;
        let revision = committed.revision();
        let Some(intent) = committed.events.last() else { return Ok(Erased::nothing(revision)) };
        let Some(erasure) = intent.fact.erasure() else {
            return Err(Error::damaged(format!("revision {revision} should be an erasure")));
        };
        let is_retry = committed.state.is_none();
        if is_retry && is_found && what.text.is_some() {
            return Err(retry::conflict(intent));
        }
        let others = Some(others.into_inner()).filter(|_| what.seeks() && !is_retry);
        let mut it = Erased { erased: erasure.events.clone(), ..Erased::nothing(revision) };
        // The erasure stands, so a prune meanwhile must not make it look refused. Each attempt that
        // meets one has a session less to read.
        for attempts_left in (0..100).rev() {
            let Some(stored) = self.storage.session_by_id(intent.common.session)? else { break };
            match self.find_copies(&stored, &committed.events, intent, others.as_deref(), &mut it) {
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

    fn decide_erasures<'a>(
        &self,
        decision: &mut Decision<'a>,
        stored: &StoredSession<'_>,
        what: &Erase,
        seeker: &mut Seeker,
        reason: Option<&'a str>,
    ) -> Result<()> {
        let settings = &self.options.settings;
        what.check(&stored.state, reason)?;
        let mut shares = self.sought_shares(stored, what, seeker)?;
        let Some(here) = shares.remove(&stored.state.id) else { return Ok(()) };
        erasure::decide(decision, stored, settings, &here.taken(), reason)?;
        for (id, share) in shares {
            let Some(other) = self.storage.session_by_id(id)? else { continue };
            let mut own = Decision::new(other.state.clone(), decision.now_ms, Origin::default());
            // As with an erasure that it inherits, a fork is not told why.
            erasure::decide(
                &mut own,
                &other,
                settings,
                &share.taken(),
                reason.filter(|_| share.is_holder),
            )?;
            decision.elsewhere.push((other.state, own.drafts));
        }
        Ok(())
    }

    /// Fills in the reply. `intent` is the last event of `commit`.
    ///
    /// `others` has the other sessions that a search reached, which need share no event with this
    /// one. Without it they are worked out from the log, so that a retry gets the same reply.
    fn find_copies(
        &self,
        stored: &StoredSession<'_>,
        commit: &[Event],
        intent: &Event,
        others: Option<&[(SessionId, Revision, Erasure)]>,
        it: &mut Erased,
    ) -> Result<()> {
        it.erased =
            intent.fact.erasure().map_or(Ok(Vec::new()), |it| erasure::named(stored, it))?;
        it.copies = erasure::copies(stored, &it.erased, it.revision, None)?;
        it.copies.memory_files.extend(self.files_not_found(stored, &it.erased)?);
        if let Some(others) = others {
            let one = |(id, revision, erasure): &(_, _, _)| {
                self.unless_pruned(*id, |other| ErasedElsewhere::of(other, erasure, *revision))
            };
            it.elsewhere =
                others.iter().filter_map(|it| one(it).transpose()).collect::<Result<_>>()?;
            return Ok(());
        }
        it.elsewhere = self.reached_elsewhere(stored, &it.erased, intent)?;
        self.add_repeats(stored, &it.erased, commit, &mut it.elsewhere)
    }

    /// It is made from the log, so a retried request gets the same list.
    fn reached_elsewhere(
        &self,
        stored: &StoredSession<'_>,
        revisions: &[Revision],
        intent: &Event,
    ) -> Result<Vec<ErasedElsewhere>> {
        let mut reached = Vec::new();
        let mut shares = Shares::new();
        self.share(&mut shares, stored, revisions.iter().map(|it| (*it, None)))?;
        shares.remove(&stored.state.id);
        for id in shares.into_keys() {
            let Some(other) = self.storage.session_by_id(id)?.filter(|_| id < intent.sequence)
            else {
                continue;
            };
            let Some(revision) = last_aside_before(&other, intent.sequence)? else { continue };
            if let Some(erasure) = other.event(revision)?.as_ref().and_then(|it| it.fact.erasure())
            {
                reached.push(ErasedElsewhere::of(&other, erasure, revision)?);
            }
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
            reached.push(ErasedElsewhere::of(&other, erasure, revision)?);
        }
        Ok(())
    }
}

impl Erased {
    fn nothing(revision: Revision) -> Self {
        let (session, erased, copies, elsewhere, found) = Default::default();
        Self { session, revision, erased, copies, elsewhere, found }
    }
}

impl ErasedElsewhere {
    /// For the erasure at `revision` of that session.
    fn of(other: &StoredSession<'_>, erasure: &Erasure, revision: Revision) -> Result<Self> {
        let erased = erasure::named(other, erasure)?;
        let mut copies = erasure::copies(other, &erased, revision, Some(erasure))?;
        copies.summaries.retain(|summary| !other.state.inherits(*summary));
        Ok(Self { session: other.state.key.clone(), revision, erased, copies })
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

/// The revision of the session's last aside before `sequence`. That is its erasure, if it had one
/// in the commit which `sequence` ends.
fn last_aside_before(history: &dyn History, sequence: Sequence) -> Result<Option<Revision>> {
    for revision in history.landmarks(Landmark::Aside)?.into_iter().rev() {
        if history.event(revision)?.is_some_and(|event| event.sequence < sequence) {
            return Ok(Some(revision));
        }
    }
    Ok(None)
}
