//! Which result answers which call, and the order that makes a context valid.

use std::collections::{HashMap, VecDeque};

use super::context::Slot;
use crate::message::{Dialect, Role};

/// A call: the slot that makes it, and its index among that slot's calls.
pub(crate) type CallRef = (usize, usize);

pub(crate) struct Pairing {
    /// For each slot, the first slot of the model response that it is an item of, or itself.
    response: Vec<usize>,
    /// For each slot, the call that each of its results answers.
    pub answers: Vec<Vec<Option<CallRef>>>,
}

/// One place in a repaired context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Slot(usize),
    /// Only the results marked true have a call.
    SomeResults(usize, Vec<bool>),
    /// An error result for a call that has none.
    Unanswered(CallRef),
}

/// Whether results in the slot's dialect can have the user's own text after them, in one message.
fn may_hold_text(slot: &Slot) -> bool {
    slot.message().is_some_and(|message| message.facts.dialect == Dialect::Anthropic)
}

impl Place {
    /// The slot that it is made from.
    pub(crate) fn slot(&self) -> usize {
        match self {
            Self::Slot(slot) | Self::SomeResults(slot, _) | Self::Unanswered((slot, _)) => *slot,
        }
    }
}

impl Pairing {
    pub(crate) fn of(slots: &[Slot]) -> Self {
        let mut response: Vec<usize> = Vec::with_capacity(slots.len());
        let mut answers = vec![Vec::new(); slots.len()];
        // Ids repeat across turns, so a later response takes an id over from an earlier one.
        let mut waiting: HashMap<&str, (usize, VecDeque<CallRef>)> = HashMap::new();
        for (index, slot) in slots.iter().enumerate() {
            let continues = index > 0 && slot.continues(&slots[index - 1]);
            response.push(if continues { response[index - 1] } else { index });
            let Some(message) = slot.message() else { continue };
            // One message has one place, so all its results must answer the same response.
            let mut answered = None;
            for (position, id) in message.facts.call_ids.iter().enumerate() {
                let (owner, calls) = waiting.entry(id).or_default();
                if message.facts.role == Role::Assistant {
                    if std::mem::replace(owner, response[index]) != response[index] {
                        calls.clear();
                    }
                    calls.push_back((index, position));
                } else {
                    let fits = !calls.is_empty() && *answered.get_or_insert(*owner) == *owner;
                    answers[index].push(if fits { calls.pop_front() } else { None });
                }
            }
        }
        Self { response, answers }
    }

    /// The response that a slot's results answer.
    fn answered_response(&self, slot: usize) -> Option<usize> {
        self.answers[slot].iter().flatten().next().map(|&(call, _)| self.response[call])
    }

    pub(crate) fn is_paired_result(&self, slot: usize) -> bool {
        self.answered_response(slot).is_some()
    }

    /// For each index up to the length, whether cutting before it keeps every response whole and
    /// with its results.
    pub(crate) fn cuts(&self) -> Vec<bool> {
        let count = self.response.len();
        let mut allowed = vec![true; count + 1];
        let mut reaches_back_to = count;
        for index in (0..count).rev() {
            let owner = self.answered_response(index).unwrap_or(self.response[index]);
            reaches_back_to = reaches_back_to.min(owner);
            allowed[index] = reaches_back_to >= index;
        }
        allowed
    }

    /// The slots in an order that providers accept: each call answered, straight after its response.
    pub(crate) fn repair(&self, slots: &[Slot]) -> Vec<Place> {
        let mut results: HashMap<usize, Vec<usize>> = HashMap::new();
        for index in 0..slots.len() {
            if let Some(response) = self.answered_response(index) {
                results.entry(response).or_default().push(index);
            }
        }
        let mut places = Vec::with_capacity(slots.len());
        for (index, slot) in slots.iter().enumerate() {
            let hollow = slot.message().is_some_and(|message| message.facts.hollow);
            if !hollow && !slot.has_role(Role::ToolResult) {
                places.push(Place::Slot(index));
            } else if !hollow && !self.is_paired_result(index) && may_hold_text(slot) {
                places.push(Place::SomeResults(index, Vec::new()));
            }
            let response = self.response[index];
            if slot.has_role(Role::Assistant) && self.response.get(index + 1) != Some(&response) {
                let results = results.remove(&response).unwrap_or_default();
                self.answer(slots, response..=index, results, &mut places);
            }
        }
        places
    }

    fn answer(
        &self,
        slots: &[Slot],
        response: std::ops::RangeInclusive<usize>,
        results: Vec<usize>,
        places: &mut Vec<Place>,
    ) {
        let mut answered: Vec<CallRef> = results
            .iter()
            .flat_map(|&result| self.answers[result].iter().flatten())
            .copied()
            .collect();
        answered.sort_unstable();
        // No result may follow the user's text.
        let errors_first = may_hold_text(&slots[*response.start()]);
        let calls = response.flat_map(|slot| {
            let count = slots[slot].message().map_or(0, |message| message.facts.call_ids.len());
            (0..count).map(move |position| (slot, position))
        });
        let errors =
            calls.filter(|call| answered.binary_search(call).is_err()).map(Place::Unanswered);
        let results = results.into_iter().map(|result| {
            let kept: Vec<bool> = self.answers[result].iter().map(Option::is_some).collect();
            if kept.contains(&false) {
                Place::SomeResults(result, kept)
            } else {
                Place::Slot(result)
            }
        });
        if errors_first {
            places.extend(errors.chain(results));
        } else {
            places.extend(results.chain(errors));
        }
    }
}
