//! The messages that have left the context without any flush having seen them.
//!
//! A cycle has one flush. What comes after it can be summarised before the next.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use super::context::{Context, MessageRef, Slot};
use super::edits::Edits;
use super::live::Live;
use super::session::SessionState;
use super::tip::Tip;
use super::transcript::walk_back;
use super::{History, Landmark, flush_view};
use crate::error::Result;
use crate::event::fact::{Fact, PrivateFact};
use crate::event::flush::FlushOutcome;
use crate::ids::{FlushId, Revision, Stretch, joined};
use crate::silence::Disposition;

/// What the completed flushes on the present branch have left for the next.
pub(crate) struct Unflushed {
    /// They saw nothing from here on.
    pub from: Revision,
    /// Nor, before that, what these hold. Sorted.
    owed: Vec<Stretch>,
}

impl Unflushed {
    /// Where no flush has been completed.
    pub(crate) const ALL: Self = Self { from: Revision(1), owed: Vec::new() };

    /// What the last of a session's own flushes up to `tip` has left. `None` if it has completed none.
    pub(crate) fn of(history: &dyn History, tip: Tip) -> Result<Option<Self>> {
        let (live, flushes) = (Live::at(history, tip)?, history.landmarks(Landmark::Flush)?);
        for revision in flushes.into_iter().rev().filter(|it| *it <= tip.revision) {
            if let Some(Fact::Private(flush, PrivateFact::Ended(ended))) =
                history.event(revision)?.map(|event| event.fact)
                && ended.outcome == FlushOutcome::Completed
                && live.keeps(history, flush)?
                && let Some(began) = flush_view::beginning(history, flush)?
            {
                let (from, mut owed) = (began.unseen_from(), began.briefing.owed);
                if let Some(compaction) = compaction_before_reply(history, flush, revision)? {
                    // A view that is compacted loses its briefing first.
                    owed.extend(began.briefing.missed);
                    owed.extend(summarised(history, flush, compaction)?);
                }
                return Ok(Some(Self { from, owed: joined(owed) }));
            }
        }
        Ok(None)
    }

    /// Offers `take` each such message of the transcript, newest first, until it refuses one.
    /// Returns where the rest are. Silent messages are not worth a flush's room.
    pub(crate) fn offer(
        &self,
        history: &dyn History,
        state: &SessionState,
        context: &Context,
        mut take: impl FnMut(&MessageRef) -> bool,
    ) -> Result<Vec<Stretch>> {
        let kept = context.slots.iter().filter_map(Slot::message);
        let kept: HashSet<_> = kept.map(|it| it.revision).collect();
        let (edits, mut rest) = (Edits::at(history, state.tip())?, self.owed.clone());
        rest.push((self.from, state.revision));
        while let Some((first, last)) = rest.pop() {
            let mut refused = None;
            walk_back(history, state.tip(), Some(last.next()), |message, _| {
                let MessageRef { revision, facts, .. } = &message;
                if *revision < first {
                    return ControlFlow::Break(());
                }
                let is_withheld = facts.excluded || edits.has(*revision);
                if kept.contains(revision) || is_withheld || facts.is_silent() || take(&message) {
                    return ControlFlow::Continue(());
                }
                refused = Some((first, *revision));
                ControlFlow::Break(())
            })?;
            if let Some(refused) = refused {
                rest.push(refused);
                break;
            }
        }
        Ok(rest)
    }
}

/// The last compaction of a flush's view before its model had read that view and replied.
fn compaction_before_reply(
    history: &dyn History,
    flush: FlushId,
    end: Revision,
) -> Result<Option<Revision>> {
    let mut last = None;
    for event in flush_view::own_events(history, flush, end)? {
        match event.fact {
            Fact::Private(_, PrivateFact::Compacted(_)) => last = Some(event.common.revision),
            Fact::Private(_, PrivateFact::Message(it))
                if it.disposition().is_some_and(|it| it != Disposition::Failed) =>
            {
                break;
            }
            _ => {}
        }
    }
    Ok(last)
}

/// The messages of the conversation that were in a flush's view, and are not after `compaction`.
fn summarised(
    history: &dyn History,
    flush: FlushId,
    compaction: Revision,
) -> Result<Option<Stretch>> {
    let messages = |at| -> Result<BTreeSet<_>> {
        let slots = flush_view::flush_view(history, flush, at)?.slots;
        let all = slots.iter().filter_map(Slot::message).map(|it| it.revision);
        Ok(all.filter(|it| *it < flush.revision()).collect())
    };
    let gone = &messages(flush.revision())? - &messages(compaction)?;
    Ok(gone.first().copied().zip(gone.last().copied()))
}
