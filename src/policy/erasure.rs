//! What an erasure takes, and where copies of it may remain.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::decision::Decision;
use super::flush::check_text;
use crate::error::{Error, Result};
use crate::event::fact::{Erasure, Fact, PrivateFact, PublicFact};
use crate::event::flush::FlushOutcome;
use crate::event::snapshot::{Item, Snapshot};
use crate::ids::{FlushId, Revision};
use crate::projection::flush_view::flush_view;
use crate::projection::{History, events};

/// What was written with erased content in sight, and so may repeat it. Erase these next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Copies {
    /// The compactions that wrote a summary over it, or a trim that names its call.
    pub summaries: Vec<Revision>,
    /// The flushes whose view held it, or such a summary.
    pub flushes: Vec<FlushId>,
    /// The messages, notes and error texts of those flushes.
    pub flush_events: Vec<Revision>,
    /// The memory files that those notes went to. They must be edited by hand.
    pub memory_files: Vec<MemoryFileName>,
}

/// A memory file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MemoryFileName {
    /// The name of its workspace.
    pub workspace: String,
    /// Its path within that workspace.
    pub path: String,
}

fn compacted(fact: &Fact) -> Option<&Snapshot> {
    match fact {
        Fact::Public(PublicFact::Compacted(it)) | Fact::Private(_, PrivateFact::Compacted(it)) => {
            Some(&it.snapshot)
        }
        _ => None,
    }
}

/// `revisions` is sorted.
pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    history: &dyn History,
    revisions: &[Revision],
    reason: &'a str,
) -> Result<()> {
    decision.state.must_exist()?;
    check_text("reason", reason)?;
    let (Some(&first @ Revision(1..)), Some(&last)) = (revisions.first(), revisions.last()) else {
        return Err(Error::bad_request("revisions: name at least one, from 1 on"));
    };
    decision.state.must_have(last)?;
    // A trim quotes its result and stands in for it, so it goes with it.
    let mut parts = BTreeSet::new();
    for event in events(history, first, decision.state.revision) {
        for item in compacted(&event?.fact).into_iter().flat_map(|snapshot| &snapshot.items) {
            if let Item::Trimmed(result, trim) = item
                && revisions.binary_search(result).is_ok()
            {
                parts.insert(trim.piece.part);
            }
        }
    }
    let erasure = Erasure { events: revisions.to_vec(), parts: parts.into_iter().collect() };
    decision.push(Fact::Public(PublicFact::Erased(erasure)), vec![reason.into()]);
    Ok(())
}

/// `erased` is sorted.
pub(crate) fn copies(
    history: &dyn History,
    erased: &[Revision],
    until: Revision,
) -> Result<Copies> {
    let holds = |(first, last): (Revision, Revision)| {
        erased
            .get(erased.partition_point(|revision| *revision < first))
            .is_some_and(|revision| *revision <= last)
    };
    let (mut copies, mut files, mut calls) = (Copies::default(), BTreeSet::new(), HashSet::new());
    let mut answers = BTreeSet::new();
    for event in events(history, erased.first().copied().unwrap_or(until), until) {
        let event = event?;
        let revision = event.common.revision;
        let is_erased = holds((revision, revision));
        if let Fact::Public(PublicFact::Message(facts)) = &event.fact {
            if is_erased && facts.reply.is_some() {
                calls.extend(facts.call_ids.iter().cloned());
            } else if facts.call_ids.iter().any(|id| calls.contains(id)) {
                answers.insert(revision);
            }
        }
        let repeats = |item: &Item| match item {
            Item::Summary(it) => it.piece.part.revision == revision && holds(it.covers),
            Item::Trimmed(result, it) => {
                it.piece.part.revision == revision
                    && answers.contains(result)
                    && !holds((*result, *result))
            }
            Item::Messages(..) => false,
        };
        if !is_erased
            && compacted(&event.fact).is_some_and(|snapshot| snapshot.items.iter().any(repeats))
        {
            copies.summaries.push(revision);
        }
        let Fact::Private(flush, fact) = &event.fact else { continue };
        let sees = || -> Result<bool> {
            Ok(flush_view(history, *flush, revision)?.slots.iter().any(|slot| holds(slot.covers())))
        };
        if copies.flushes.last() != Some(flush)
            && (is_erased || (matches!(fact, PrivateFact::Began(_)) && sees()?))
        {
            copies.flushes.push(*flush);
        }
        if copies.flushes.last() == Some(flush) {
            if let PrivateFact::Note(note) = fact {
                files.insert(MemoryFileName {
                    workspace: note.memory.workspace.clone(),
                    path: note.memory.path(),
                });
            }
            let has_text = match fact {
                PrivateFact::Message(_) | PrivateFact::Note(_) => true,
                PrivateFact::Ended(ended) => ended.outcome != FlushOutcome::Completed,
                _ => false,
            };
            copies.flush_events.extend((has_text && !is_erased).then_some(revision));
        }
    }
    Ok(Copies { memory_files: files.into_iter().collect(), ..copies })
}
