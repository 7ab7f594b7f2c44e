//! A page of a repaired context, which parts nothing that belongs together.

use std::ops::Range;

use super::draft::{Draft, Side};
use super::state::Repair;
use crate::view::entries::{Select, page};
use crate::view::ties::unbroken;

impl Repair<'_> {
    pub(super) fn page(&self, drafts: &[Draft], select: &Select) -> Range<usize> {
        if select.limit.is_none() && select.before.is_none() {
            return 0..drafts.len();
        }
        let slots: Vec<_> = drafts.iter().map(|draft| &self.slots[draft.slot]).collect();
        page(&slots, select, |end| self.starts(&drafts[..end]))
    }

    /// For each draft, whether a page may start there: at the start of a round, or at a final reply
    /// where the provider takes that first, and in either case after nothing that it needs.
    fn starts(&self, drafts: &[Draft]) -> Vec<bool> {
        // For each slot, the first draft that is made from it.
        let mut first = vec![drafts.len(); self.slots.len()];
        drafts.iter().enumerate().rev().for_each(|(index, draft)| first[draft.slot] = index);
        let mut needs = Vec::with_capacity(drafts.len());
        for (index, draft) in drafts.iter().enumerate() {
            let grammar = self.ties.shapes[draft.slot].grammar();
            let is_final = self.slots[draft.slot].message().is_some_and(|it| it.facts.ends_turn);
            let before = index.checked_sub(1).map(|it| self.side(&drafts[it]));
            let is_free = match (self.side(draft), before) {
                (Side::Reply, _) if grammar.opens_with_user => false,
                (Side::Reply, Some(Side::Input | Side::System)) => is_final,
                (Side::Reply, Some(Side::Reply)) => self.ties.response[draft.slot] == draft.slot,
                (Side::Results, _) => false,
                (Side::System, _) => !grammar.system_ends_input(),
                _ => true,
            };
            let own = if is_free { index } else { index.saturating_sub(1) };
            needs.push(own.min(first[self.ties.response[draft.slot]]).min(first[draft.leans_on]));
        }
        unbroken(&needs)
    }
}
