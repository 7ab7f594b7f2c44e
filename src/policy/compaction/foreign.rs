//! Another program's compaction, taken as it is.

use super::commit::{Account, Assembly};
use super::plan::Rules;
use super::stay::is_system;
use crate::error::Result;
use crate::event::fact::{CompactionTrigger, Turn};
use crate::event::snapshot::{Item, Snapshot, Standing, SummaryKind};
use crate::ids::Revision;
use crate::policy::check::Check;
use crate::policy::decision::Decision;
use crate::projection::context::{Context, MessageRef, Slot};
use crate::projection::edits::Edits;
use crate::projection::{History, transcript};

/// The context that it leaves, in the order of these fields.
#[derive(Clone, Default)]
pub(crate) struct Foreign<'a> {
    /// Of these, the system messages from before `keep_from` stay.
    pub system: Vec<Revision>,
    pub leading: Vec<Revision>,
    pub summary: Option<&'a str>,
    pub following: Vec<Revision>,
    /// The transcript from here on.
    pub keep_from: Option<Revision>,
    /// The event just before it is a system message that takes the place of all others.
    pub has_checkpoint: bool,
    /// The other program's count of the context before it.
    pub tokens_before: Option<u64>,
}

/// `before` is the context as it stands, which can be too large to read.
pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    history: &dyn History,
    rules: &Rules<'_>,
    before: &Snapshot,
    it: &Foreign<'a>,
) -> Result<()> {
    // The messages that were restated for it must not make the rest of the turn a background one.
    let standing = Standing { turn: Turn::default(), ..before.standing };
    let view = Context { standing, ..Context::default() };
    let edits = Edits::at(history, decision.state.tip())?;
    let slot = |message| edits.apply(message).map(Slot::Message);
    let slots = |revisions: &[Revision]| -> Result<Vec<Slot>> {
        let read =
            |at: &Revision| Ok(history.event(*at)?.and_then(MessageRef::public).and_then(slot));
        revisions.iter().filter_map(|at| read(at).transpose()).collect()
    };
    let keep_from = it.keep_from.unwrap_or(decision.next());
    let mut assembly = Assembly::new(decision, rules, &view, "import", it.summary.as_slice());
    let stays = |slot: &Slot| is_system(slot) && slot.revision() < keep_from;
    match it.has_checkpoint {
        true => assembly.slots.extend(slots(&[decision.state.revision])?),
        false => assembly.slots.extend(slots(&it.system)?.into_iter().filter(stays)),
    }
    assembly.slots.extend(slots(&it.leading)?);
    if it.summary.is_some() {
        let end = it.following.iter().copied().fold(keep_from, Revision::min);
        assembly.add_summary(0, SummaryKind::Account, covered(before, end), None)?;
    }
    assembly.slots.extend(slots(&it.following)?);
    let kept = transcript::tail(history, decision.state.tip(), keep_from)?.into_iter();
    assembly
        .slots
        .extend(kept.filter_map(slot).filter(|kept| !(it.has_checkpoint && is_system(kept))));

    let check = &Check::new(0);
    let ours = Account::unplanned(CompactionTrigger::Imported, standing.load, check);
    let tokens_before = it.tokens_before.unwrap_or(ours.tokens_before);
    let overhead = ours.overhead.min(tokens_before);
    assembly.push(decision, &view, Account { tokens_before, overhead, ..ours });
    Ok(())
}

/// The first and last revision that the context stands for, before `end`.
fn covered(context: &Snapshot, end: Revision) -> (Revision, Revision) {
    let covers = context.items.iter().map(|item| match *item {
        Item::Messages(first, last) => (first, last),
        Item::Trimmed(revision, _) => (revision, revision),
        Item::Summary(summary) => summary.covers,
    });
    let covers = covers.filter(|(first, _)| *first < end);
    let (first, last) = covers.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    (first, last.min(end.previous()))
}
