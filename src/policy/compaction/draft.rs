//! A compaction in the making. Each step takes the oldest first, and stops once the goal is met.

use super::layout::{Layout, Press};
use super::material::{Material, NewTrim, Trims};
use super::stay::Hold;
use super::{Compact, traffic, trims};
use crate::error::Result;

pub(super) struct Draft<'a> {
    pub material: &'a Material<'a>,
    pub trims: Trims,
    pub layout: Layout,
    /// The weight to get down to. It is the target, unless the newest round cannot fit that.
    pub goal: u64,
    /// Whether a protection has given way.
    pub last_resort: bool,
    /// Whether the target could be met without what tools loaded in earlier rounds.
    pub is_held_up: bool,
    /// Whether the protections were let go.
    is_pressed: bool,
}

impl<'a> Draft<'a> {
    /// The mildest that meets the target: within the protections if that is enough.
    pub(super) fn of(material: &'a Material<'a>, mode: Compact) -> Result<Self> {
        let (weighing, rules) = (&material.weighing, &material.scene.settings.summary);
        let mut draft = Self::new(material)?;
        draft.ordinary()?;
        let (before, after) = (weighing.weight, draft.layout.tokens);
        let is_long = before >= draft.goal.midpoint(weighing.due);
        let is_needed = match rules.has_own_protections {
            true => after >= weighing.due,
            // Someone who asks for a compaction is not told that all of a long context is protected.
            false => before >= weighing.due || (is_long && !draft.frees_anything()),
        };
        // After a refusal there is no other way to go on.
        if draft.is_over() && (mode == Compact::Overflow || (rules.last_resort && is_needed)) {
            draft = Self { is_pressed: true, ..Self::new(material)? };
            draft.fit_newest_round()?;
            draft.ordinary()?;
            draft.give_way()?;
        }
        Ok(draft)
    }

    fn new(material: &'a Material<'a>) -> Result<Self> {
        let trims = vec![None; material.scene.slots.len()];
        let layout = material.layout(&trims, 0, Press::None)?;
        let (goal, last_resort) = (material.weighing.numbers.target, material.hold != Hold::All);
        Ok(Self {
            material,
            trims,
            layout,
            goal,
            last_resort,
            is_held_up: false,
            is_pressed: false,
        })
    }

    /// What to hold on to in the next attempt, if what stayed in this one was too much.
    pub(super) fn holding_less(&self, mode: Compact) -> Option<Hold> {
        let (Material { weighing, stays, hold, .. }, tokens) = (self.material, self.layout.tokens);
        let is_refused_again = mode == Compact::Overflow && tokens >= weighing.weight;
        match hold {
            _ if !self.is_pressed => None,
            Hold::All if stays.has_loaded && (self.is_held_up || self.is_over()) => {
                Some(Hold::Irreplaceable)
            }
            Hold::Opening => None,
            _ => (tokens > weighing.most() || is_refused_again).then_some(Hold::Opening),
        }
    }

    pub(super) fn frees_anything(&self) -> bool {
        self.material.silence.is_some()
            || !self.layout.groups.is_empty()
            || self.trims.iter().any(Option::is_some)
    }

    fn is_over(&self) -> bool {
        self.layout.tokens > self.goal
    }

    pub(super) fn weight(&self, index: usize) -> u64 {
        self.material.weigh(&self.trims, [index])
    }

    /// Gives a kept message this trim, if that makes it smaller. Says whether it did.
    pub(super) fn apply(&mut self, index: usize, trim: Option<NewTrim>) -> bool {
        let weight = self.weight(index);
        // A first trim may save only bytes.
        let is_first = self.trims[index].is_none();
        let Some(trim) = trim.filter(|it| it.weight < weight || is_first) else { return false };
        self.layout.tokens = self.layout.tokens + trim.weight - weight;
        self.trims[index] = Some(trim);
        true
    }

    /// Moves the cut to the first of `cuts` that meets the goal, or else to the last of them.
    pub(super) fn summarise(&mut self, cuts: &[usize], press: Press) -> Result<()> {
        let (material, cut) = (self.material, self.layout.cut);
        if self.is_over() {
            let later = cuts.iter().copied().filter(|it| *it > cut);
            let cuts: Vec<_> = std::iter::once(cut).chain(later).collect();
            let misses = |cut: &usize| {
                material.layout(&self.trims, *cut, press).is_ok_and(|it| it.tokens > self.goal)
            };
            let cut = cuts[cuts.partition_point(misses).min(cuts.len() - 1)];
            self.layout = material.layout(&self.trims, cut, press)?;
        }
        Ok(())
    }

    /// Phases 2 and 3, within the protections. Someone who asks for a compaction of a context that
    /// is already within its target gets all of phase 2.
    fn ordinary(&mut self) -> Result<()> {
        let Material { scene, weighing, .. } = self.material;
        for (index, depth) in traffic::by_age(scene) {
            if self.is_over() || weighing.weight <= weighing.numbers.target {
                self.apply(index, trims::cut_down(self.material, &self.trims, index, depth)?);
            }
        }
        let rules = &scene.settings.summary;
        let keeping = |count| match rules.counts_turns {
            true => scene.rounds.keeping_turns(count),
            false => scene.rounds.keeping_rounds(count),
        };
        let first = keeping(rules.keep_first.max(rules.keep_always));
        self.summarise(scene.rounds.up_to(first), Press::None)?;
        self.summarise(scene.rounds.up_to(keeping(rules.keep_always)), Press::Merge)
    }
}
