//! What an erasure takes, and where copies of it may remain.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::decision::Decision;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::event::fact::{Compacted, Erasure, Fact, PrivateFact, PublicFact};
use crate::event::flush::{Briefing, FlushOutcome, MemoryFile};
use crate::event::snapshot::{Item, PartRef, Snapshot, SummaryKind};
use crate::ids::{FlushId, Revision};
use crate::projection::context::{Context, Slot};
use crate::projection::flush_view::flush_view;
use crate::projection::session::SessionState;
use crate::projection::{History, Landmark, landmarks};
use crate::view::Content;
use crate::view::ties::Ties;

/// The places where erased content may survive, because they were written by something that could
/// see it. Check them, and erase them next if they repeat it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Copies {
    /// The revisions of the compactions that summarised the erased content, or that trimmed a
    /// result and so quoted its erased call.
    pub summaries: Vec<Revision>,
    /// The flushes that were shown the erased content, or a summary of it.
    pub flushes: Vec<FlushId>,
    /// The revisions of the messages, notes and error texts of those flushes.
    pub flush_events: Vec<Revision>,
    /// The memory files that those flushes saved notes to. Check them by hand. An erased note's own
    /// file is listed only if the note could not be removed from it.
    pub memory_files: Vec<MemoryFileName>,
}

/// The name of a memory file: a file in a workspace to which flushes save their notes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MemoryFileName {
    /// The name of the workspace that holds the file.
    pub workspace: String,
    /// The path of the file within that workspace.
    pub path: String,
}

impl MemoryFileName {
    pub(crate) fn of(file: &MemoryFile) -> Self {
        Self { workspace: file.workspace.clone(), path: file.path() }
    }
}

/// Whether a snapshot keeps all of `messages` whole. They are sorted.
fn keeps_whole(snapshot: &Snapshot, messages: &[Revision]) -> bool {
    let before = |revision: Revision| messages.partition_point(|it| *it < revision);
    let kept = snapshot.items.iter().map(|item| match *item {
        Item::Messages(first, last) => before(last.next()).saturating_sub(before(first)),
        _ => 0,
    });
    kept.sum::<usize>() == messages.len()
}

/// Refuses a request that cannot be carried out. `revisions` is sorted.
pub(crate) fn check(session: &SessionState, revisions: &[Revision]) -> Result<()> {
    let (Some(Revision(1..)), Some(&last)) = (revisions.first(), revisions.last()) else {
        return Err(Error::bad_request("revisions: give at least one; they are counted from 1"));
    };
    session.must_have(last)
}

/// What is to go: an event, or with an index only that part of it.
pub(crate) type Taken = (Revision, Option<usize>);

pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    history: &dyn Content,
    settings: &Settings,
    taken: &BTreeSet<Taken>,
    reason: Option<&'a str>,
) -> Result<()> {
    let revisions = &Vec::from_iter(taken.iter().filter(|it| it.1.is_none()).map(|it| it.0));
    let first = revisions.first().copied().unwrap_or(decision.next());
    let part = |&(revision, index): &Taken| Some(PartRef { revision, index: index? });
    let (mut parts, mut messages) =
        (BTreeSet::from_iter(taken.iter().filter_map(part)), Vec::new());
    for &revision in revisions {
        messages.extend(
            history.event(revision)?.and_then(Event::into_public_message).and(Some(revision)),
        );
    }
    let kinds = [Landmark::Compaction, Landmark::Aside, Landmark::Edit];
    for event in landmarks(history, &kinds, first, decision.state.revision)? {
        let event = event?;
        let revision = event.common.revision;
        let earlier = &messages[..messages.partition_point(|it| *it < revision)];
        if let Fact::Public(PublicFact::Edited(it)) = &event.fact
            && revisions.binary_search(&it.target).is_ok()
        {
            parts.extend(it.replacement.map(|trim| trim.piece.part));
        }
        let Some(Compacted { snapshot, .. }) = event.fact.compacted() else { continue };
        for item in &snapshot.items {
            match item {
                // A trim quotes its message and stands in for it, so it goes with it.
                Item::Trimmed(message, trim) if revisions.binary_search(message).is_ok() => {
                    parts.insert(trim.piece.part);
                }
                // A name can be a secret, and the next compaction makes the list again.
                Item::Summary(list)
                    if list.kind == SummaryKind::Names
                        && list.piece.part.revision == revision
                        && !keeps_whole(snapshot, earlier) =>
                {
                    parts.insert(list.piece.part);
                }
                _ => {}
            }
        }
    }
    let (events, parts) = (revisions.to_vec(), parts.into_iter().collect());
    let mut erasure = Erasure { events, parts, snapshot: None };
    let mut context = Context::at(history, decision.state.revision)?;
    if let Some(changed) = context.slots.iter().position(|slot| slot.is_in(&erasure)) {
        context.void_reports(decision.next());
        // Damaged content must not stop an erasure. The count then stays high until the next report.
        if settings.repair.drop_stale_thinking
            && let Ok(ties) = Ties::read(history, &context.slots)
        {
            ties.shed_thinking(&mut context.slots, changed);
        }
        let taken = context.slots.iter_mut().filter(|slot| slot.is_in(&erasure));
        taken.for_each(|slot| slot.erase(decision.now_ms));
        erasure.snapshot = Some(context.into_snapshot().into());
    }
    let parts = reason.map(Into::into).into_iter().collect();
    decision.push(Fact::Public(PublicFact::Erased(erasure)), parts);
    Ok(())
}

/// The events that an erasure took, or took a part of, without the trims and lists of names that
/// only went along with a message. Sorted.
pub(crate) fn named(history: &dyn History, erasure: &Erasure) -> Result<Vec<Revision>> {
    let mut all = BTreeSet::from_iter(erasure.events.iter().copied());
    for revision in erasure.in_part() {
        let Some(event) = history.event(revision)? else { continue };
        let is_sought = |item: &Item| match item {
            Item::Summary(it) if it.kind == SummaryKind::Names && !erasure.events.is_empty() => {
                None
            }
            Item::Summary(it) => Some(it.piece.part),
            Item::Trimmed(message, it) => {
                erasure.events.binary_search(message).is_err().then_some(it.piece.part)
            }
            Item::Messages(..) => None,
        };
        let mut parts = event
            .fact
            .compacted()
            .into_iter()
            .flat_map(|it| &it.snapshot.items)
            .filter_map(is_sought);
        all.extend(
            parts.any(|it| it.revision == revision && erasure.covers(it)).then_some(revision),
        );
    }
    Ok(Vec::from_iter(all))
}

/// `erased` is sorted. What has been erased by `until` is no copy, so following the lists ends.
/// Nor is what a `planned` erasure takes.
pub(crate) fn copies(
    history: &dyn History,
    erased: &[Revision],
    until: Revision,
    planned: Option<&Erasure>,
) -> Result<Copies> {
    let source = Source::of(history, erased)?;
    let mut flushes = source.flushes.clone();
    // A note repeats the call that made it, so a flush counts from its beginning.
    let first = erased.first().copied().into_iter().chain(flushes.first().map(|it| it.revision()));
    let (mut copies, mut files) = (Copies::default(), Vec::new());
    let (first, mut gone, mut summaries) =
        (first.min().unwrap_or(until), HashSet::new(), Vec::new());
    let taken = |it: &Erasure| -> Vec<Taken> {
        let parts = it.parts.iter().map(|part| (part.revision, Some(part.index)));
        it.events.iter().map(|event| (*event, None)).chain(parts).collect()
    };
    gone.extend(planned.into_iter().flat_map(taken));
    let is_answer = |result: Revision| {
        if source.calls.is_empty() || result < first || erased.binary_search(&result).is_ok() {
            return Ok(false);
        }
        let facts = history.event(result)?.and_then(Event::into_public_message);
        Result::Ok(facts.is_some_and(|it| it.call_ids.iter().any(|id| source.calls.contains(id))))
    };
    let kinds = [Landmark::Compaction, Landmark::Flush, Landmark::Aside];
    for event in landmarks(history, &kinds, first, until)? {
        let event = event?;
        let revision = event.common.revision;
        match &event.fact {
            Fact::Public(PublicFact::Erased(it)) => gone.extend(taken(it)),
            Fact::Public(_) => {
                for item in written(&event.fact, revision) {
                    summaries.extend(match item {
                        Item::Summary(it) => source.is_within(it.covers).then_some(it.piece.part),
                        Item::Trimmed(result, it) => is_answer(*result)?.then_some(it.piece.part),
                        Item::Messages(..) => None,
                    });
                }
            }
            Fact::Private(flush, PrivateFact::Began(began)) => {
                let view = flush_view(history, *flush, revision)?;
                let is_erased = |&(session, note): &_| {
                    session == event.common.session && erased.binary_search(&note).is_ok()
                };
                let Briefing { missed, notes, .. } = &began.briefing;
                let saw_it = view.slots.iter().any(|slot| source.is_in(slot))
                    || missed.iter().any(|it| source.is_within(*it))
                    || notes.iter().any(is_erased);
                flushes.extend(saw_it.then_some(*flush));
            }
            Fact::Private(flush, fact) if flushes.contains(flush) => match fact {
                PrivateFact::Compacted(_) => copies.summaries.push(revision),
                PrivateFact::Note(note) => {
                    files.push((revision, MemoryFileName::of(&note.memory)));
                    copies.flush_events.push(revision);
                }
                PrivateFact::Ended(it) if it.outcome == FlushOutcome::Completed => {}
                PrivateFact::Message(_) | PrivateFact::Ended(_) => {
                    copies.flush_events.push(revision);
                }
                PrivateFact::Began(_) | PrivateFact::NoteSaved(_) => {}
            },
            Fact::Private(..) | Fact::Store(_) => {}
        }
    }
    summaries.retain(|it| !gone.contains(&(it.revision, Some(it.index))));
    copies.summaries.extend(summaries.iter().map(|it| it.revision));
    copies.summaries.sort_unstable();
    copies.summaries.dedup();
    let stays = |revision: &Revision| !gone.contains(&(*revision, None));
    copies.summaries.retain(stays);
    copies.flush_events.retain(stays);
    let files = files.into_iter().filter(|(note, _)| stays(note)).map(|(_, file)| file);
    Ok(Copies {
        flushes: flushes.into_iter().collect(),
        memory_files: BTreeSet::from_iter(files).into_iter().collect(),
        ..copies
    })
}

/// The summaries and trims that the event at `revision` wrote, and did not just carry over. A list of
/// names is left out, since it is erased with what it came from.
fn written(fact: &Fact, revision: Revision) -> impl Iterator<Item = &Item> {
    let items = fact.compacted().into_iter().flat_map(|it| &it.snapshot.items);
    items.filter(move |item| match item {
        Item::Summary(it) => it.piece.part.revision == revision && it.replaces_messages(),
        Item::Trimmed(_, it) => it.piece.part.revision == revision,
        Item::Messages(..) => false,
    })
}

/// The erased events, by the ways in which their content can spread.
#[derive(Default)]
struct Source {
    /// The public messages.
    messages: BTreeSet<Revision>,
    /// The calls that those made.
    calls: HashSet<String>,
    /// Where each public summary starts. A summary that it is merged into covers that too.
    summaries: BTreeSet<Revision>,
    /// The flushes of the private ones.
    flushes: BTreeSet<FlushId>,
}

impl Source {
    fn of(history: &dyn History, erased: &[Revision]) -> Result<Self> {
        let mut source = Self::default();
        for &revision in erased {
            match history.event(revision)?.map(|event| event.fact) {
                Some(Fact::Public(PublicFact::Message(facts))) => {
                    source.messages.insert(revision);
                    if facts.reply.is_some() {
                        source.calls.extend(facts.call_ids);
                    }
                }
                Some(Fact::Private(flush, _)) => drop(source.flushes.insert(flush)),
                Some(fact) => {
                    for item in written(&fact, revision) {
                        if let Item::Summary(summary) = item {
                            source.summaries.insert(summary.covers.0);
                        }
                    }
                }
                None => {}
            }
        }
        Ok(source)
    }

    /// Whether a summary of this range may repeat it.
    fn is_within(&self, (first, last): (Revision, Revision)) -> bool {
        let holds = |set: &BTreeSet<_>| set.range(first..).next().is_some_and(|it| *it <= last);
        holds(&self.messages) || holds(&self.summaries)
    }

    fn is_in(&self, slot: &Slot) -> bool {
        match slot {
            Slot::Message(message) => self.messages.contains(&message.revision),
            Slot::Summary(summary) => summary.replaces_messages() && self.is_within(summary.covers),
        }
    }
}
