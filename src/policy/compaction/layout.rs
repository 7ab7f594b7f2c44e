//! Phase 3: one candidate for the compacted context, and what it would weigh.

use super::carry;
use super::groups::Group;
use super::material::{Material, Trims};
use crate::error::Result;
use crate::event::snapshot::SummaryKind;
use crate::message::fair_share;
use crate::projection::weights::share;

/// The least that merged summaries are given, however much overhead has eaten of the target.
const LEAST_MERGE_TOKENS: u64 = 128;
/// A model would find no name in a longer list.
const MOST_NAME_TOKENS: u64 = 4000;

/// How hard the summaries are pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Press {
    /// Earlier summaries stay, and new ones get their usual share.
    None,
    /// Earlier summaries are merged, and new ones get what the target has room for.
    Merge,
    /// The same, and then all shrink, with what is carried, until the context weighs at most this.
    Into(u64),
}

/// A carried entry, without its title.
pub(super) type Carried = (SummaryKind, String);

#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// Of the slots before this one, only those that stay and `earlier` are kept.
    pub cut: usize,
    /// The earlier summaries and carried entries that stay as they are.
    pub earlier: Vec<usize>,
    pub groups: Vec<Group>,
    pub carried: Vec<Carried>,
    /// What is set aside for the names, which depend on all the rest.
    pub names: u64,
    /// The weight, if each summary takes all of its budget.
    pub tokens: u64,
}

impl Material<'_> {
    pub(super) fn summaries(&self, kinds: &[SummaryKind]) -> Vec<usize> {
        let slots = self.scene.slots;
        let is_wanted =
            |it: &usize| slots[*it].summary().is_some_and(|it| kinds.contains(&it.kind));
        (0..slots.len()).filter(is_wanted).collect()
    }

    /// The files and the request at `cut` with their weights, each within its bound and `most`.
    fn carried(&self, cut: usize, most: u64) -> Result<(Vec<Carried>, Vec<u64>)> {
        let (scene, title) = (&self.scene, self.carry.title_tokens);
        let most = most.saturating_sub(title);
        let quote = scene.settings.summary.quote_tokens.min(self.weighing.numbers.window / 32);
        let files = self.carry.files(scene, cut, most.min(self.weighing.free() / 4));
        let request = carry::request(scene, cut, most.min(quote));
        let carried = [(SummaryKind::Files, files), (SummaryKind::Request, request)];
        let carried: Vec<_> = carried.into_iter().filter_map(|it| Some((it.0, it.1?))).collect();
        let weights = carried.iter().map(|(_, text)| Ok(scene.counter.text(text)? + title));
        let weights = weights.collect::<Result<_>>()?;
        Ok((carried, weights))
    }

    fn names(&self) -> u64 {
        let most = share(self.weighing.free(), self.scene.settings.summary.names_percent);
        match self.carry.names.tokens(MOST_NAME_TOKENS) {
            0 => 0,
            all => (all + self.carry.title_tokens).min(most).min(MOST_NAME_TOKENS),
        }
    }

    pub(super) fn layout(&self, trims: &Trims, cut: usize, press: Press) -> Result<Layout> {
        let weigh = |slots: &[usize]| self.weigh(trims, slots.iter().copied());
        let mut silence = self.summaries(&[SummaryKind::Silence]);
        // The line that an earlier compaction wrote is the least that could be kept.
        silence.retain(|_| !matches!(press, Press::Into(_)));
        let kept = self.weigh(trims, self.kept(cut))
            + weigh(&silence)
            + self.silence.map_or(0, |it| it.weight);
        let mut accounts = self.summaries(&[SummaryKind::Account]);
        let (mut groups, mut names) = (self.new_groups(trims, cut), self.names());
        let mut lists = self.summaries(&[SummaryKind::Files, SummaryKind::Request]);
        let (mut carried, mut weights) = (Vec::new(), vec![weigh(&lists)]);
        if !groups.is_empty() {
            ((carried, weights), lists) = (self.carried(cut, u64::MAX)?, Vec::new());
        }
        let beside = |weights: &[u64], names: u64| kept + weights.iter().sum::<u64>() + names;

        if press != Press::None {
            let percent = self.scene.settings.summary.merge_percent;
            let merged = share(self.weighing.free(), percent).max(LEAST_MERGE_TOKENS);
            let taken = beside(&weights, names) + weigh(&accounts).min(merged);
            self.shrink(
                &mut groups,
                self.weighing.numbers.target.saturating_sub(taken).max(merged),
            );
            if weigh(&accounts) > merged {
                groups.splice(..0, self.merged_groups(&std::mem::take(&mut accounts), merged));
            }
        }
        let told =
            |accounts: &[usize], groups: &[Group]| weigh(accounts) + self.weigh_groups(groups);
        if let Press::Into(goal) = press
            && beside(&weights, names) + told(&accounts, &groups) > goal
        {
            // The summaries are worth three of the lists.
            let third = told(&accounts, &groups).div_ceil(3);
            let sizes = weights.iter().copied().chain([names, third, third, third]);
            let each = fair_share(sizes, goal.saturating_sub(kept));
            names = names.min(each);
            if weights.iter().any(|weight| *weight > each) {
                ((carried, weights), lists) = (self.carried(cut, each)?, Vec::new());
            }
            let room = goal.saturating_sub(beside(&weights, names));
            let for_new = self.weigh_groups(&groups).min(room.div_ceil(2).max(LEAST_MERGE_TOKENS));
            if weigh(&accounts) + for_new > room {
                let accounts = std::mem::take(&mut accounts);
                groups.splice(..0, self.merged_groups(&accounts, u64::MAX));
            }
            self.shrink(&mut groups, room.saturating_sub(weigh(&accounts)));
        }
        let tokens = beside(&weights, names) + told(&accounts, &groups);
        Ok(Layout {
            cut,
            earlier: [accounts, silence, lists].concat(),
            groups,
            carried,
            names,
            tokens,
        })
    }
}
