//! What a plan is made from, and what its messages weigh once some are trimmed.

use super::carry::Carry;
use super::scene::Scene;
use super::silence::Silence;
use super::stay::{Hold, Stay, Stays};
use super::weigh::Weighing;

/// A scene with its limits, and with what stays and is carried when a cut passes.
pub(super) struct Material<'a> {
    pub scene: Scene<'a>,
    pub weighing: Weighing,
    pub hold: Hold,
    pub stays: Stays,
    pub carry: &'a Carry,
    /// The turns that have been taken out of the scene.
    pub silence: Option<&'a Silence>,
}

impl<'a> Material<'a> {
    pub(super) fn of(
        scene: Scene<'a>,
        carry: &'a Carry,
        silence: Option<&'a Silence>,
        weighing: Weighing,
        hold: Hold,
    ) -> Self {
        let mut stays = Stays::fixed(&scene, hold);
        let fixed = stays.fixed.iter().map(|index| weighing.of_slot(&scene.slots[*index])).sum();
        let weighing = weighing.beside(fixed, scene.settings);
        stays.add_bounded(&scene, hold, weighing.free() / 4);
        Self { scene, weighing, hold, stays, carry, silence }
    }

    pub(super) fn weigh(&self, trims: &Trims, slots: impl IntoIterator<Item = usize>) -> u64 {
        let one = |index: usize| {
            let whole = || self.weighing.of_slot(&self.scene.slots[index]);
            trims[index].as_ref().map_or_else(whole, |trim| trim.weight)
        };
        slots.into_iter().map(one).sum()
    }

    fn messages(&self) -> impl Iterator<Item = usize> {
        (0..self.scene.slots.len()).filter(|index| self.scene.slots[*index].message().is_some())
    }

    /// The messages that are still in the context after a cut before the slot `cut`.
    pub(super) fn kept(&self, cut: usize) -> impl Iterator<Item = usize> {
        self.messages().filter(move |it| *it >= cut || self.stays.places[*it] != Stay::No)
    }

    /// The messages that such a cut summarises.
    pub(super) fn summarised(&self, cut: usize) -> impl Iterator<Item = usize> {
        self.messages().filter(move |it| *it < cut && self.stays.places[*it] == Stay::No)
    }
}

/// What is to stand in for a message.
#[derive(Clone, Debug)]
pub(super) struct NewTrim {
    pub json: String,
    pub tokens: u64,
    pub extra_tokens: u64,
    /// What it counts for in the plan.
    pub weight: u64,
    pub emptied: bool,
}

/// For each slot, its new trim if it gets one.
pub(super) type Trims = Vec<Option<NewTrim>>;
