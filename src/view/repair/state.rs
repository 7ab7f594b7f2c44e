//! What the passes of a repair work on, and what they have decided so far.

use foldhash::{HashMap, HashSet};

use super::denials::Denials;
use super::draft::Portion;
use crate::message::form::{self, Mend};
use crate::projection::context::Slot;
use crate::view::entry::Entry;
use crate::view::ties::{PartAt, Ties};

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
pub(super) struct Repair<'a> {
    pub slots: &'a [Slot],
    /// One for each slot.
    pub entries: &'a [Entry],
    pub ties: &'a Ties,
    pub settings: &'a RepairSettings,
    pub has_summary: bool,
    /// The slots behind something that has changed since they were made.
    pub displaced: HashSet<usize>,
    pub dropped: HashSet<PartAt>,
    pub mends: HashMap<PartAt, Mend>,
    /// For each verdict that stays, the call that it decides.
    pub decided: HashMap<PartAt, PartAt>,
    pub denials: Denials,
}

impl Repair<'_> {
    pub(super) fn mend(&mut self, part: PartAt) -> &mut Mend {
        self.mends.entry(part).or_default()
    }

    /// The id that a call is sent under, if that is not its own.
    pub(super) fn new_id(&self, call: PartAt) -> Option<String> {
        self.mends.get(&call)?.call_id.clone()
    }

    /// The parts of a stored message that a draft holds, in the order in which they are sent.
    pub(super) fn kept(&self, slot: usize, portion: Portion) -> impl Iterator<Item = usize> {
        let those = move |leads: bool, apart: Portion| {
            let is_held = move |(at, part): &(PartAt, &form::Part)| {
                portion != apart && part.leads() == leads && !self.dropped.contains(at)
            };
            self.ties.parts(slot).filter(is_held).map(|((_, index), _)| index)
        };
        those(true, Portion::Rest).chain(those(false, Portion::Lead))
    }
}
