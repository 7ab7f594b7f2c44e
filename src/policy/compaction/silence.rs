//! Leaving out the background turns that had nothing to report, before anything else has to go.
//!
//! One line stands for all of them, so no summary is spent on them and none is made of their prompts.

use std::ops::Range;

use super::scene::Scene;
use super::stay::is_system;
use crate::error::Result;
use crate::event::snapshot::SummaryKind;
use crate::ids::Revision;
use crate::projection::context::{Slot, span};
use crate::silence::Disposition;
use crate::view::calls::modified_paths;

pub(super) struct Silence {
    /// For each slot, whether it goes. The line of an earlier compaction goes too.
    is_gone: Vec<bool>,
    pub covers: (Revision, Revision),
    pub line: String,
    /// The weight of that line.
    pub weight: u64,
}

impl Silence {
    /// `None` if there are no such turns, or their line would save nothing.
    pub(super) fn of(scene: &Scene<'_>) -> Result<Option<Self>> {
        let (slots, cuts) = (scene.slots, scene.ties.cuts());
        let starts_turn = |it: &usize| slots[*it].message().is_some_and(|it| it.facts.starts_turn);
        let starts: Vec<_> = (0..slots.len()).filter(starts_turn).collect();
        let mut is_gone = vec![false; slots.len()];
        let recap = scene.ties.recap().map(|(slot, _)| slot);
        // The newest turn has no start after it, and so stays.
        for turn in starts.windows(2).map(|it| it[0]..it[1]) {
            if cuts[turn.start] && cuts[turn.end] && is_silent(scene, turn.clone(), recap) {
                is_gone[turn].fill(true);
            }
        }
        if !is_gone.contains(&true) {
            return Ok(None);
        }
        for (slot, is_gone) in slots.iter().zip(&mut is_gone) {
            *is_gone |= slot.summary().is_some_and(|it| it.kind == SummaryKind::Silence);
        }
        let gone = || slots.iter().zip(&is_gone).filter(|it| *it.1).map(|it| it.0);
        let covers @ (first, last) = span(gone());
        let line =
            format!("(Silent background turns within revisions {first} to {last} are left out.)");
        let weight = scene.counter.text(&line)?;
        let saves = gone().map(Slot::weight).sum::<u64>() > weight;
        Ok(saves.then_some(Self { is_gone, covers, line, weight }))
    }

    /// What stays of a list that has an item for each slot.
    pub(super) fn rest<T: Clone>(&self, all: &[T]) -> Vec<T> {
        all.iter().zip(&self.is_gone).filter(|it| !*it.1).map(|it| it.0.clone()).collect()
    }
}

/// A turn that modified a file or loaded something is left to the usual steps, which keep that.
fn is_silent(scene: &Scene<'_>, turn: Range<usize>, recap: Option<usize>) -> bool {
    let last = scene.slots[turn.end - 1].message().map(|it| &it.facts);
    let has_ended =
        last.is_some_and(|it| it.ends_turn && it.disposition() != Some(Disposition::Failed));
    let can_go = |index: usize| {
        let (slot, entry) = (&scene.slots[index], &scene.entries[index]);
        slot.message().is_some_and(|it| it.facts.turn.background && it.facts.is_silent())
            && !is_system(slot)
            && recap != Some(index)
            && entry.parsed().configures.is_empty()
            && !scene.holds_what_was_loaded(index)
            && entry.calls().iter().all(|call| modified_paths(call).is_empty())
    };
    has_ended && turn.into_iter().all(can_go)
}
