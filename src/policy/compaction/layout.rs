//! Phase 3: one candidate for the compacted context, and what it would weigh.

use std::ops::Range;

use super::rounds::Rounds;
use super::trims::Trims;
use super::{carry, scale, share};
use crate::event::snapshot::SummaryKind;
use crate::message::Role;
use crate::policy::counter::Counter;
use crate::policy::settings::Settings;
use crate::projection::context::Slot;
use crate::projection::pairing::Pairing;
use crate::view::entry::Entry;

/// Below this a summary can say nothing.
const LEAST_SUMMARY_TOKENS: u64 = 32;
/// The least that merged summaries are given, however much overhead has eaten of the target.
const LEAST_MERGE_TOKENS: u64 = 128;

/// What a plan is made from.
pub(super) struct Material<'a> {
    pub slots: &'a [Slot],
    /// One for each slot.
    pub entries: &'a [Entry],
    pub pairing: &'a Pairing,
    pub rounds: &'a Rounds,
    pub settings: &'a Settings,
    pub counter: &'a Counter,
    pub window: u64,
    pub target: u64,
}

/// How hard the summaries are pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Press {
    /// Earlier summaries stay, and new ones get their usual share.
    None,
    /// Earlier summaries are merged, and new ones get what the target has room for.
    Merge,
    /// The same, and then all shrink until the context has at most this many tokens.
    Into(u64),
}

/// Slots that become one summary.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub slots: Vec<usize>,
    pub tokens: u64,
    pub merges: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// Of the slots before this one, only system messages and `earlier` are kept.
    pub cut: usize,
    /// The earlier summaries that stay as they are.
    pub earlier: Vec<usize>,
    pub groups: Vec<Group>,
    pub carried: Vec<(SummaryKind, String)>,
    /// The estimate, if each summary takes all of its budget.
    pub tokens: u64,
}

pub(super) fn is_system(slot: &Slot) -> bool {
    slot.has_role(Role::System)
}

impl Material<'_> {
    fn weigh(&self, trims: &Trims, slots: impl IntoIterator<Item = usize>) -> u64 {
        let one = |index: usize| {
            trims[index].as_ref().map_or(self.slots[index].tokens(), |trim| trim.tokens)
        };
        slots.into_iter().map(one).sum()
    }

    pub(super) fn layout(&self, trims: &Trims, cut: usize, press: Press) -> Layout {
        let rules = &self.settings.summary;
        let summaries = |wanted: fn(SummaryKind) -> bool| -> Vec<usize> {
            let is_wanted =
                |index: &usize| matches!(&self.slots[*index], Slot::Summary(it) if wanted(it.kind));
            (0..self.slots.len()).filter(is_wanted).collect()
        };
        let mut earlier = summaries(|kind| kind == SummaryKind::Account);
        let mut groups = self.segments(trims, 0..cut);
        let mut carried = Vec::new();
        if groups.is_empty() {
            earlier.extend(summaries(|kind| kind != SummaryKind::Account));
        } else {
            let quote = rules.quote_tokens.min(self.window / 32);
            carried.extend(carry::files(self, cut).map(|text| (SummaryKind::Files, text)));
            carried
                .extend(carry::request(self, cut, quote).map(|text| (SummaryKind::Request, text)));
        }
        let is_kept = |index: &usize| {
            let slot = &self.slots[*index];
            slot.message().is_some() && (*index >= cut || is_system(slot))
        };
        let kept = self.weigh(trims, (0..self.slots.len()).filter(is_kept))
            + carried.iter().map(|(_, text)| self.counter.text(text)).sum::<u64>();

        if press != Press::None {
            let merge_tokens = share(self.target, rules.merge_percent).max(LEAST_MERGE_TOKENS);
            let accounts = summaries(|kind| kind == SummaryKind::Account);
            let size = self.weigh(trims, accounts.iter().copied());
            let room = self.target.saturating_sub(kept + size.min(merge_tokens));
            shrink(&mut groups, room.max(merge_tokens));
            if size > merge_tokens
                || (matches!(press, Press::Into(_)) && size > LEAST_SUMMARY_TOKENS)
            {
                earlier.retain(|index| !accounts.contains(index));
                groups.insert(
                    0,
                    Group { slots: accounts, tokens: size.min(merge_tokens), merges: true },
                );
            }
        }
        let fixed = kept + self.weigh(trims, earlier.iter().copied());
        if let Press::Into(limit) = press {
            shrink(&mut groups, limit.saturating_sub(fixed));
        }
        let tokens = fixed + groups.iter().map(|group| group.tokens).sum::<u64>();
        Layout { cut, earlier, groups, carried, tokens }
    }

    /// Splits the messages of `range` between rounds, into groups of about equal size.
    fn segments(&self, trims: &Trims, range: Range<usize>) -> Vec<Group> {
        let rules = &self.settings.summary;
        let is_summarised = |index: &usize| {
            self.slots[*index].message().is_some() && !is_system(&self.slots[*index])
        };
        let members: Vec<usize> = range.filter(is_summarised).collect();
        let size =
            |slots: &[usize]| slots.iter().map(|index| self.slots[*index].tokens()).sum::<u64>();
        let total = size(&members);
        let each = total / total.div_ceil(rules.segment_tokens.min(self.window / 2).max(1)).max(1);

        let (mut groups, mut filled): (Vec<Vec<usize>>, u64) = (Vec::new(), 0);
        for index in members {
            match groups.last_mut() {
                Some(group) if filled <= each || !self.rounds.is_cut(index) => group.push(index),
                _ => {
                    groups.push(vec![index]);
                    filled = 0;
                }
            }
            filled += self.slots[index].tokens();
        }
        let budget = |slots: Vec<usize>| {
            // A summary must beat the trims that it replaces, or phase 3 would undo phase 2.
            let trimmed = self.weigh(trims, slots.iter().copied());
            let tokens = share(size(&slots), rules.size_percent).min(trimmed / 2);
            Group { slots, tokens: tokens.max(LEAST_SUMMARY_TOKENS), merges: false }
        };
        groups.into_iter().map(budget).collect()
    }
}

/// Scales the budgets down so that they add up to about `limit`.
fn shrink(groups: &mut Vec<Group>, limit: u64) {
    // Where even the least summaries would be too many, neighbours share one.
    let merged = usize::from(groups.first().is_some_and(|group| group.merges));
    let most = ((limit / LEAST_SUMMARY_TOKENS) as usize).saturating_sub(merged).max(1);
    let new = groups.split_off(merged);
    groups.extend(new.chunks(new.len().div_ceil(most).max(1)).map(|chunk| Group {
        slots: chunk.iter().flat_map(|group| &group.slots).copied().collect(),
        tokens: chunk.iter().map(|group| group.tokens).sum(),
        merges: false,
    }));
    let floors = LEAST_SUMMARY_TOKENS * groups.len() as u64;
    let spare: u64 = groups.iter().map(|group| group.tokens - LEAST_SUMMARY_TOKENS).sum();
    let room = limit.saturating_sub(floors).min(spare);
    for group in groups {
        group.tokens =
            LEAST_SUMMARY_TOKENS + scale(group.tokens - LEAST_SUMMARY_TOKENS, room, spare);
    }
}
