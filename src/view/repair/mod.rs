//! Makes a context one that its provider accepts, whatever the history.
//!
//! It works on the parts that each dialect names (see [`form`]), in three passes. [`sift`] leaves
//! out what has lost something that it needs. [`arrange`] puts the rest in order, and adds what is
//! missing. [`fit`] settles what depends on that order.
//!
//! Prompt caches and thinking signatures need each model call's context to start with that of the
//! call before. So no pass lets a later message change what stands before an earlier response,
//! unless the provider would refuse it otherwise.

mod approvals;
mod arrange;
mod fit;
mod loaded;
mod page;
mod sift;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashSet};

use self::approvals::Denials;
use self::arrange::{Draft, Made, Portion};
pub(crate) use self::loaded::Loaded;
use super::Content;
use super::entries::Select;
use super::entry::{Entry, EntryKind};
use super::ties::{PartAt, Ties};
use crate::error::Result;
use crate::ids::Revision;
use crate::message::build::{self, Asker};
use crate::message::edit;
use crate::message::form::{self, Mend};
use crate::projection::context::Slot;

const UNANSWERED: &str = "[turnstore: no result was recorded for this call]";

/// The choices that a repair leaves to the settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RepairSettings {
    pub drop_stale_thinking: bool,
    pub alternate_roles: bool,
    /// The most cache marks that the messages keep.
    pub cache_marks: u64,
}

impl Default for RepairSettings {
    fn default() -> Self {
        // A request may have four cache marks, and its system prompt and tools may take two.
        Self { drop_stale_thinking: true, alternate_roles: false, cache_marks: 2 }
    }
}

/// What the passes work on.
struct Repair<'a> {
    slots: &'a [Slot],
    /// One for each slot.
    entries: &'a [Entry],
    ties: &'a Ties,
    settings: &'a RepairSettings,
    has_summary: bool,
    /// The slots behind something that has changed since they were made.
    displaced: HashSet<usize>,
    dropped: HashSet<PartAt>,
    mends: HashMap<PartAt, Mend>,
    /// For each verdict that stays, the call that it decides.
    decided: HashMap<PartAt, PartAt>,
    denials: Denials,
}

/// What has been parsed of each slot that drafts are made from, since one slot can give thousands.
#[derive(Default)]
struct Read<'a> {
    /// With a copy of the entry, which holds its calls.
    askers: HashMap<usize, (Entry, Asker<'a>)>,
    told: HashMap<usize, Vec<String>>,
}

/// The entries of a context, fit to send. `erased` is the session's last erasure.
pub(crate) fn context(
    content: &dyn Content,
    loaded: &Loaded,
    erased: Revision,
    select: &Select,
    settings: &RepairSettings,
) -> Result<Vec<Entry>> {
    let converted = select.dialect.map(|to| loaded.converted(content, to)).transpose()?.flatten();
    let Loaded { context, entries, shapes, .. } = converted.as_ref().unwrap_or(loaded);
    let slots = &context.slots[..];
    let ties = &Ties::of(slots, shapes.clone());
    let (displaced, dropped, mends, decided) = Default::default();
    let has_summary = slots.iter().any(|slot| slot.message().is_none());
    // A conversion leaves the verdicts out.
    let denials = Denials::of(loaded);
    let mut repair = Repair {
        slots,
        entries,
        ties,
        settings,
        has_summary,
        displaced,
        dropped,
        mends,
        decided,
        denials,
    };
    // A flush has a system prompt and tools of its own. An erasure voids the reports of the context
    // that it changes, but not those of a flush that is open.
    let began = select.flush.map_or(Revision(0), |flush| flush.revision());
    let is_bound = ties.shapes.iter().any(|shape| shape.grammar().binds_thinking) && !has_summary;
    let reset = if is_bound { context.kept_by_reset(content)? } else { Revision(0) };
    let changes = sift::Changes {
        began,
        reshaped: reset.max(began),
        erased: select.flush.map_or(erased.min(context.standing.reports_after), |_| erased),
    };
    repair.sift(content, changes)?;
    repair.sift_verdicts();
    let mut drafts = repair.arrange();
    repair.spare_decided_calls(&mut drafts);
    repair.fit(&mut drafts);
    // Cutting after the repair lets pages add up to the whole.
    let page = repair.page(&drafts, select);
    Ok(repair.render(&drafts[page]))
}

impl<'a> Repair<'a> {
    fn mend(&mut self, part: PartAt) -> &mut Mend {
        self.mends.entry(part).or_default()
    }

    /// The id that a call is sent under, if that is not its own.
    fn new_id(&self, call: PartAt) -> Option<String> {
        self.mends.get(&call)?.call_id.clone()
    }

    /// The parts of a stored message that a draft holds, in the order in which they are sent.
    fn kept(&self, slot: usize, portion: Portion) -> impl Iterator<Item = usize> {
        let those = move |leads: bool, apart: Portion| {
            let is_held = move |(at, part): &(PartAt, &form::Part)| {
                portion != apart && part.leads() == leads && !self.dropped.contains(at)
            };
            self.ties.parts(slot).filter(is_held).map(|((_, index), _)| index)
        };
        those(true, Portion::Rest).chain(those(false, Portion::Lead))
    }

    fn render(&self, drafts: &[Draft]) -> Vec<Entry> {
        let mut read = Read::default();
        let entry = |draft: &Draft| {
            self.changed(draft, &mut read).unwrap_or_else(|| self.entries[draft.slot].clone())
        };
        drafts.iter().map(entry).collect()
    }

    /// `None` if it is the stored entry as it is. Only copies of that are parsed, since it may be kept.
    fn changed(&self, draft: &Draft, read: &mut Read<'a>) -> Option<Entry> {
        let (slot, entry) = (draft.slot, &self.entries[draft.slot]);
        let shape = &self.ties.shapes[slot];
        let (dialect, parts) = (&shape.dialect, shape.written_parts());
        let json = match draft.made {
            Made::Stored(portion) => {
                let (kept, mend) =
                    (|| self.kept(slot, portion), |index| self.mends.get(&(slot, index)));
                if kept().eq(0..parts.len()) && (0..parts.len()).all(|it| mend(it).is_none()) {
                    return None;
                }
                let kept: Vec<_> = kept().collect();
                let mends: Vec<_> = (0..parts.len())
                    .map(|index| mend(index).cloned().unwrap_or_default())
                    .collect();
                let json = form::write(&entry.json, *dialect, &mends, &kept)?;
                let is_split = kept.len() < parts.len() && parts.iter().any(form::Part::is_result);
                if !is_split {
                    return Some(entry.with_json(json));
                }
                json
            }
            Made::Error { part } => {
                let asked = parts[part].call()?;
                let (copy, asker) = (read.askers.entry(slot))
                    .or_insert_with(|| (entry.clone(), Asker::new(*dialect, Some(&entry.json))));
                let mut call = copy.calls().get(asked.position).cloned().unwrap_or_default();
                call.id = self.new_id((slot, part)).unwrap_or(call.id);
                let denial = self.denials.text(entry.revision, &asked.id);
                let json = asker.result(&call, denial.unwrap_or(UNANSWERED), true);
                let label = Some(asked.label.clone()).filter(|label| !label.is_empty());
                let labelled = label.map(|it| [Mend { label: Some(it), ..Mend::default() }]);
                labelled.and_then(|mend| form::write(&json, *dialect, &mend, &[0])).unwrap_or(json)
            }
            Made::Told { position, .. } => {
                let told =
                    read.told.entry(slot).or_insert_with(|| edit::told(&entry.json, *dialect));
                std::mem::take(told.get_mut(position)?)
            }
            Made::Instruction => {
                let copy = entry.clone();
                build::system_as_user(*dialect, &copy.parsed().text)
            }
            Made::Input(text) => build::user(*dialect, text),
            Made::Reply(text) => build::assistant(*dialect, text, &[]).pop().unwrap_or_default(),
        };
        let made = Entry::new(entry.revision, EntryKind::Repair, *dialect, json.into());
        Some(Entry { tokens: made.parsed().tokens, time_ms: entry.time_ms, ..made })
    }
}
