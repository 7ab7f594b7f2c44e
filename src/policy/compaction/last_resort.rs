//! The steps by which the protections of the newest messages give way.

use std::ops::Range;

use super::draft::Draft;
use super::groups::{LAST_SUMMARY_TOKENS, LEAST_SUMMARY_TOKENS};
use super::layout::Press;
use super::stay::Stay;
use super::traffic::Depth;
use super::trims;
use crate::error::Result;
use crate::message::{Role, fair_share};

/// An input is never shortened below this, or below a quarter of the room if that is less.
const LEAST_INPUT_TOKENS: u64 = 256;

impl Draft<'_> {
    /// The input that is waiting, or else the last round.
    fn newest(&self) -> Range<usize> {
        let scene = &self.material.scene;
        let start = scene.rounds.keeping_waiting().unwrap_or(scene.rounds.keeping_rounds(1));
        start..scene.slots.len()
    }

    fn kept(&self, cut: usize) -> u64 {
        self.material.weigh(&self.trims, self.material.kept(cut))
    }

    /// The weight of the newest round and of all that stays, without the tool traffic that can go.
    fn core(&self) -> Result<u64> {
        let mut core = 0;
        for index in self.material.kept(self.newest().start) {
            let trim = trims::cut_down(self.material, &self.trims, index, Depth::Placeholder)?;
            core += trim.map_or(u64::MAX, |it| it.weight).min(self.weight(index));
        }
        Ok(core)
    }

    /// The weight of one summary of `tokens`, if anything stands before the newest round.
    fn summary_of(&self, tokens: u64) -> u64 {
        let material = self.material;
        let has_past = material.summarised(self.newest().start).next().is_some()
            || material.scene.slots.iter().any(|slot| slot.summary().is_some());
        if has_past { tokens + material.carry.heading_tokens } else { 0 }
    }

    /// Cuts the newest round down first if it would leave no room for anything else, so that the rest
    /// is not given up for it in vain. Where its words alone pass the target, the goal is raised.
    pub(super) fn fit_newest_round(&mut self) -> Result<()> {
        let weighing = self.material.weighing;
        let (free, least) = (weighing.free(), self.summary_of(LAST_SUMMARY_TOKENS));
        if self.core()? + least >= weighing.calm {
            let room = weighing.calm.saturating_sub(weighing.fixed);
            let (tokens, floor) = ((free / 2).max(room / 3), LEAST_INPUT_TOKENS.min(room / 4));
            self.share_out(self.newest(), |_| tokens, floor, trims::shorten)?;
        }
        // The model has yet to read the newest results, so they keep as much as they can.
        let whole = self.kept(self.newest().start);
        let tokens = if whole >= weighing.calm { free / 2 } else { free * 3 / 4 };
        if whole > weighing.fixed + tokens {
            let floor = self.material.scene.settings.trim.shorten_to_tokens;
            let exempt_too = self.core()? + least >= weighing.calm;
            self.share_out(
                self.newest(),
                |_| tokens,
                floor,
                |material, trims, index, tokens| {
                    trims::cut_down(material, trims, index, Depth::Abridged { tokens, exempt_too })
                },
            )?;
        }
        let core = self.core()?;
        if (self.goal + 1..weighing.calm).contains(&(core + least)) {
            let traffic = (self.kept(self.newest().start) - core).min(free / 4);
            let beside = (traffic + self.summary_of(free / 4)).min((weighing.calm - core) / 2);
            let places = &self.material.stays.places[..self.newest().start];
            let loaded = (0..places.len()).filter(|index| places[*index] == Stay::Behind);
            self.is_held_up = core + least <= self.goal + self.material.weigh(&self.trims, loaded);
            self.goal = core + beside.max(least);
        }
        Ok(())
    }

    /// Cuts the largest messages of `range` down, to no less than `floor` each, until those
    /// that `trim` can cut weigh what `budget` makes of their weight, or until the goal is met.
    fn share_out(
        &mut self,
        range: Range<usize>,
        budget: impl Fn(u64) -> u64,
        floor: u64,
        trim: impl trims::Trimmer,
    ) -> Result<()> {
        let mut members = Vec::new();
        for index in range {
            members.extend(trim(self.material, &self.trims, index, floor)?.map(|_| index));
        }
        // A call gives way before its result, since the model wrote it and has yet to read that.
        let is_call = |index: &usize| self.material.scene.slots[*index].has_role(Role::Assistant);
        let (calls, others): (Vec<_>, Vec<_>) = members.into_iter().partition(is_call);
        let size = |slots: &[usize]| self.material.weigh(&self.trims, slots.iter().copied());
        let weight = size(&calls) + size(&others);
        let tokens = budget(weight).max(self.goal.saturating_sub(self.layout.tokens - weight));
        let for_calls = tokens.saturating_sub(size(&others));
        for (slots, tokens) in [(calls, for_calls), (others, tokens)] {
            let each = fair_share(slots.iter().map(|index| self.weight(*index)), tokens);
            for index in slots {
                let trim = trim(self.material, &self.trims, index, each.max(floor))?;
                self.last_resort |= self.apply(index, trim);
            }
        }
        Ok(())
    }

    /// Trims the kept tool traffic before the slot `end`, until the layout is within `slack` of the goal.
    fn trim_before(&mut self, end: usize, slack: u64) -> Result<()> {
        let material = self.material;
        let usual = material.scene.settings.trim.shorten_to_tokens;
        for is_deep in [false, true] {
            for index in material.kept(self.layout.cut).take_while(|index| *index < end) {
                let excess = self.layout.tokens.saturating_sub(self.goal + slack);
                let tokens = self.weight(index).saturating_sub(excess).max(usual);
                let depth = match is_deep {
                    _ if excess == 0 => return Ok(()),
                    true => Depth::Placeholder,
                    false => Depth::Abridged { tokens, exempt_too: false },
                };
                let trim = trims::cut_down(material, &self.trims, index, depth)?;
                self.last_resort |= self.apply(index, trim);
            }
        }
        Ok(())
    }

    fn summarise_more(&mut self, cuts: &[usize], press: Press) -> Result<()> {
        let before = self.layout.cut;
        self.summarise(cuts, press)?;
        self.last_resort |= self.layout.cut > before;
        Ok(())
    }

    /// How much the summaries and lists can lose, and still have `least`.
    fn slack(&self, least: u64) -> u64 {
        (self.layout.tokens - self.kept(self.layout.cut)).saturating_sub(self.summary_of(least))
    }

    /// Goes on to the goal. Tool traffic gives way before the words around it, and older before newer.
    pub(super) fn give_way(&mut self) -> Result<()> {
        let (scene, weighing) = (&self.material.scene, self.material.weighing);
        let (rounds, end) = (scene.rounds, scene.slots.len());
        let steps = &scene.settings.summary.last_resort_rounds;
        for (nth, count) in steps.iter().enumerate() {
            let cut = rounds.keeping_rounds(*count).max(self.layout.cut);
            self.trim_before(cut, 0)?;
            // Rounds are not given up for a step that cannot be the last.
            if nth + 1 == steps.len()
                || self.material.layout(&self.trims, cut, Press::Merge)?.tokens <= self.goal
            {
                self.summarise_more(rounds.up_to(cut), Press::Merge)?;
            }
        }
        // From here on the summaries shrink too, though at first only so far.
        let fair = (weighing.free() / 4).max(LEAST_SUMMARY_TOKENS);
        self.trim_before(end, self.slack(fair))?;
        let is_stuck = |it: &Self, least| it.layout.tokens > it.goal + it.slack(least);
        // Settings that keep more than one round are obeyed for as long as that ends the need.
        let keeps_more = !steps.contains(&1)
            && self.kept(self.layout.cut) + self.summary_of(fair) < weighing.calm;
        if keeps_more && is_stuck(self, fair) {
            self.goal = self.kept(self.layout.cut) + self.summary_of(fair);
        }
        let newest = self.newest().start;
        if is_stuck(self, fair / 2) {
            // The waiting input is often about the round before it. If a third of that round fits,
            // its own words say more than a summary would.
            let last = rounds.keeping_rounds(1).max(self.layout.cut).min(newest)..newest;
            let words = self.material.weigh(&self.trims, last.clone());
            let excess = self.layout.tokens.saturating_sub(self.goal + self.slack(fair));
            if excess <= words * 2 / 3 {
                let floor = LEAST_INPUT_TOKENS.min(fair / 2);
                self.share_out(
                    last,
                    |weight| weight.saturating_sub(excess),
                    floor,
                    trims::shorten,
                )?;
            }
        }
        if is_stuck(self, fair / 2) {
            self.summarise_more(rounds.up_to(newest), Press::Merge)?;
        }
        if is_stuck(self, LAST_SUMMARY_TOKENS) {
            let last_input = scene.slots.iter().rposition(|slot| slot.has_role(Role::User));
            self.summarise_more(&rounds.within_newest(newest, last_input), Press::Merge)?;
        }
        self.summarise(&[], Press::Into(self.goal))
    }
}
