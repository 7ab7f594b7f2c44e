//! Which slots share a summary, and how large each summary may be.

use super::material::{Material, Trims};
use super::stay::is_system;
use crate::projection::context::Slot;
use crate::projection::weights::{scale, share};

/// Below this a summary can say little.
pub(super) const LEAST_SUMMARY_TOKENS: u64 = 32;
/// What the only summary gets where there is not even room for that.
pub(super) const LAST_SUMMARY_TOKENS: u64 = 8;
/// What a summariser's text adds to each message, call and result.
const LABEL_TOKENS: u64 = 4;

/// Slots that become one summary.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub slots: Vec<usize>,
    pub tokens: u64,
    /// All of them are earlier summaries.
    pub merges: bool,
}

impl Material<'_> {
    /// The most that a summariser is given at once.
    pub(super) fn segment_tokens(&self) -> u64 {
        self.scene.settings.summary.segment_tokens.min(self.weighing.numbers.window / 2).max(1)
    }

    /// What a summariser would read, which is not the pages of a file or hidden thinking.
    fn text_size(&self, slots: &[usize]) -> u64 {
        let slots = slots.iter().map(|index| &self.scene.slots[*index]);
        slots.map(|slot| if is_system(slot) { slot.weight() } else { slot.tokens() }).sum()
    }

    /// Joins `units` into groups of about equal size. Only a unit that is larger than a segment makes
    /// a group that is.
    fn join(&self, units: &[&[usize]]) -> Vec<Vec<usize>> {
        let size = |unit: &[usize]| {
            let labels = unit.iter().map(|index| self.scene.entries[*index].parsed());
            let labels: usize = labels.map(|it| 1 + it.calls.len() + it.results.len()).sum();
            self.text_size(unit) + LABEL_TOKENS * labels as u64
        };
        let most = self.segment_tokens();
        let total: u64 = units.iter().map(|unit| size(unit).min(most)).sum();
        let each = total / total.div_ceil(most).max(1);
        let (mut groups, mut filled): (Vec<Vec<usize>>, u64) = (Vec::new(), 0);
        for &unit in units {
            match groups.last_mut() {
                Some(group) if filled < each && filled + size(unit) <= most => group.extend(unit),
                _ => {
                    groups.push(unit.to_vec());
                    filled = 0;
                }
            }
            filled += size(unit);
        }
        groups
    }

    /// The messages that `cut` passes, split between rounds.
    pub(super) fn new_groups(&self, trims: &Trims, cut: usize) -> Vec<Group> {
        let members: Vec<usize> = self.summarised(cut).collect();
        // What outlasted an earlier cut gets a summary of its own, so that no range is wider than it must be.
        let slots = self.scene.slots;
        let accounts = slots.iter().filter_map(Slot::summary).filter(|it| it.replaces_messages());
        let summarised_to = accounts.map(|it| it.covers.1).max().unwrap_or_default();
        let (held, others): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|index| slots[*index].revision() < summarised_to);
        let groups = [held, others].into_iter().flat_map(|members| {
            let rounds = members.chunk_by(|_, next| !self.scene.rounds.is_cut(*next));
            self.join(&rounds.collect::<Vec<_>>())
        });
        let budget = |slots: Vec<usize>| {
            let size = self.text_size(&slots).min(self.segment_tokens());
            // A summary must beat the trims that it replaces, or phase 3 would undo phase 2.
            let trimmed = self.weigh(trims, slots.iter().copied());
            let tokens = share(size, self.scene.settings.summary.size_percent).min(trimmed / 2);
            Group { slots, tokens: tokens.max(LEAST_SUMMARY_TOKENS), merges: false }
        };
        groups.map(budget).collect()
    }

    /// The earlier summaries, to be merged into a weight of `limit`.
    pub(super) fn merged_groups(&self, accounts: &[usize], limit: u64) -> Vec<Group> {
        let group = |slots: Vec<usize>| Group {
            tokens: self.text_size(&slots).max(LEAST_SUMMARY_TOKENS),
            slots,
            merges: true,
        };
        let mut groups =
            self.join(&accounts.chunks(1).collect::<Vec<_>>()).into_iter().map(group).collect();
        self.shrink(&mut groups, limit);
        groups
    }

    /// What the summaries weigh if each takes all of its budget.
    pub(super) fn weigh_groups(&self, groups: &[Group]) -> u64 {
        groups.iter().map(|group| group.tokens + self.carry.heading_tokens).sum()
    }

    /// Scales the budgets down so that the summaries weigh at most `limit`, if one summary can.
    pub(super) fn shrink(&self, groups: &mut Vec<Group>, limit: u64) {
        let least = LEAST_SUMMARY_TOKENS + self.carry.heading_tokens;
        // Where even the least summaries would be too many, neighbours share one.
        let most = usize::try_from(limit / least).unwrap_or(usize::MAX).max(1);
        let together = |chunk: &[Group]| Group {
            slots: chunk.iter().flat_map(|group| &group.slots).copied().collect(),
            tokens: chunk.iter().map(|group| group.tokens).sum(),
            merges: chunk.iter().all(|group| group.merges),
        };
        *groups = groups.chunks(groups.len().div_ceil(most).max(1)).map(together).collect();
        let above = |group: &Group| group.tokens.saturating_sub(LEAST_SUMMARY_TOKENS);
        let spare: u64 = groups.iter().map(above).sum();
        let room = limit.saturating_sub(least * groups.len() as u64).min(spare);
        let last = limit.saturating_sub(self.carry.heading_tokens).max(LAST_SUMMARY_TOKENS);
        for group in groups {
            group.tokens = (LEAST_SUMMARY_TOKENS + scale(above(group), room, spare)).min(last);
        }
    }
}
