//! The messages that stay when a cut passes them.

use std::collections::HashSet;
use std::ops::Range;

use super::scene::Scene;
use crate::message::Role;
use crate::projection::context::Slot;

/// Where a slot goes when a cut passes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stay {
    /// Into a summary.
    No,
    /// Before the summaries.
    Front,
    /// Between the summaries and the kept rounds. A call cannot open a conversation.
    Behind,
}

/// How much stays. Each holds less than the one before, and is tried only if that one fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    All,
    /// Not what tools have loaded, since the model can load that again.
    Irreplaceable,
    /// Only the system messages that open the conversation.
    Opening,
}

pub(super) fn is_system(slot: &Slot) -> bool {
    slot.has_role(Role::System)
}

pub(super) struct Stays {
    pub places: Vec<Stay>,
    /// The slots that stay whatever their size, and are never cut down.
    pub fixed: Vec<usize>,
    /// Whether any stay for what a tool has loaded.
    pub has_loaded: bool,
}

impl Stays {
    /// The opening system messages, and the provider's own newest summary.
    pub(super) fn fixed(scene: &Scene<'_>, hold: Hold) -> Self {
        let slots = scene.slots;
        let opening = slots.iter().filter(|it| !is_system(it)).map(|it| it.covers().0).min();
        let is_opening = |index: &usize| {
            is_system(&slots[*index]) && opening.is_none_or(|it| slots[*index].revision() < it)
        };
        let mut it = Self {
            places: vec![Stay::No; slots.len()],
            fixed: (0..slots.len()).filter(is_opening).collect(),
            has_loaded: false,
        };
        it.fixed.iter().for_each(|index| it.places[*index] = Stay::Front);
        if let Some((recap, _)) = scene.ties.recap().filter(|_| hold < Hold::Opening) {
            it.fixed.push(recap);
            it.places[scene.rounds.tied_to(recap)].fill(Stay::Front);
        }
        it
    }

    /// Adds the provider's settings that are in force. Then adds the newest of the later system
    /// messages, and of what tools have loaded, while each of the two weighs at most `share`.
    pub(super) fn add_bounded(&mut self, scene: &Scene<'_>, hold: Hold, share: u64) {
        if hold == Hold::Opening {
            return;
        }
        self.add_settings(scene);
        let weight = |range: Range<usize>| scene.slots[range].iter().map(Slot::weight).sum::<u64>();
        let (mut system, mut loaded, mut seen_from) = (0, 0, scene.slots.len());
        for index in (0..scene.slots.len()).rev() {
            if self.places[index] != Stay::No {
                continue;
            }
            if is_system(&scene.slots[index]) {
                // One that could not stay even alone takes no other's place.
                let own = weight(index..index + 1);
                system += if own <= share { own } else { 0 };
                self.places[index] = if own.max(system) <= share { Stay::Front } else { Stay::No };
            } else if hold == Hold::All && index < seen_from && scene.holds_what_was_loaded(index) {
                let tied = scene.rounds.tied_to(index);
                seen_from = tied.start;
                if loaded + weight(tied.clone()) <= share {
                    loaded += weight(tied.clone());
                    self.places[tied].fill(Stay::Behind);
                    self.has_loaded = true;
                }
            }
        }
    }

    /// The API refuses two updates side by side, so of two that are needed the newer stays behind.
    fn add_settings(&mut self, scene: &Scene<'_>) {
        let mut known = HashSet::new();
        let is_in_force = |index: &usize| {
            let before = known.len();
            known.extend(&scene.entries[*index].parsed().configures);
            known.len() > before
        };
        let updates: Vec<_> = (0..scene.slots.len()).rev().filter(is_in_force).take(2).collect();
        for (index, place) in updates.into_iter().rev().zip([Stay::Front, Stay::Behind]) {
            self.places[index] = place;
        }
    }
}
