//! Where each model response starts, and which result answers which call.

use std::collections::VecDeque;

use foldhash::{HashMap, HashMapExt};

use super::{Answer, Pairing, PartAt, Shape, Ties, Timing};
use crate::message::Role;
use crate::message::form::{Kind, Part};
use crate::projection::context::{MessageRef, Slot};

/// The calls with one id. Ids repeat, so a later append takes an id over from an earlier one.
#[derive(Default)]
struct Asked {
    append: usize,
    open: VecDeque<PartAt>,
    /// The first of `open` has had an interim result.
    is_running: bool,
    /// The last result was an interim one, in a dialect that has none. The next is no repeat of it.
    had_interim: bool,
    last: Option<PartAt>,
}

/// For each slot, where it stands in time.
#[derive(Clone, Copy, Default)]
struct Moment {
    /// How many appends came before it.
    append: usize,
    /// How many model calls are known to have been answered up to it.
    model_calls: usize,
}

impl Ties {
    pub(crate) fn of(slots: &[Slot], shapes: Vec<Shape>) -> Self {
        let (mut starts, mut parts) = (Vec::with_capacity(slots.len()), 0);
        for shape in &shapes {
            starts.push(parts);
            parts += shape.parts.len();
        }
        let (response, pairings) = (Vec::with_capacity(slots.len()), vec![Pairing::None; parts]);
        let mut ties = Self { shapes, response, starts, pairings };
        let moments = ties.find_responses(slots);
        ties.pair(&moments);
        ties.part_after_crashes(&moments);
        ties
    }

    fn find_responses(&mut self, slots: &[Slot]) -> Vec<Moment> {
        let (mut moments, mut now, mut awaits_reply) =
            (Vec::with_capacity(slots.len()), Moment::default(), false);
        for (index, (slot, shape)) in slots.iter().zip(&self.shapes).enumerate() {
            let previous = index.checked_sub(1).map(|index| &slots[index]);
            let neighbours = slot.message().zip(previous.and_then(Slot::message));
            let came_together = neighbours.is_some_and(|(it, previous)| it.came_with(previous));
            now.append += usize::from(!came_together);
            let (is_reply, grammar) = (slot.has_role(Role::Assistant), shape.grammar());
            // Such thinking was made behind all that stands before it, repairs included.
            let thinks_anew = grammar.binds_thinking
                && !came_together
                && shape.parts.iter().any(Part::is_thought);
            // Calls may be appended one by one, but a final reply is no part of their response.
            let replies_anew =
                !came_together && slot.message().is_some_and(|it| it.facts.ends_turn);
            awaits_reply |= !is_reply || thinks_anew || replies_anew;
            if is_reply && shape.parts.iter().any(|part| !part.is_thought()) {
                now.model_calls += usize::from(std::mem::take(&mut awaits_reply));
            }
            let are_items = |(it, previous): (&MessageRef, &MessageRef)| {
                previous.facts.role == Role::Assistant
                    && previous.facts.dialect == it.facts.dialect
                    && it.follows(previous)
            };
            let joins = is_reply
                && grammar.joins_replies
                && !thinks_anew
                && neighbours.is_some_and(are_items);
            self.response.push(if joins { self.response[index - 1] } else { index });
            moments.push(now);
        }
        moments
    }

    fn pair(&mut self, moments: &[Moment]) {
        let mut asked: HashMap<&str, Asked> = HashMap::with_capacity(moments.len() / 2);
        for (slot, shape) in self.shapes.iter().enumerate() {
            let now = moments[slot];
            let is_alone = shape.parts.iter().filter(|part| part.is_result()).count() == 1;
            // One message has one place, so all its results must answer the same response.
            let mut placed_after = None;
            for (index, part) in shape.parts.iter().enumerate() {
                if let Some(call) = part.call() {
                    let it = asked.entry(&call.id).or_default();
                    let is_sibling = |last: PartAt| self.response[last.0] == self.response[slot];
                    if it.append != now.append || !it.last.is_some_and(is_sibling) {
                        *it = Asked { append: now.append, ..Asked::default() };
                    }
                    it.open.push_back((slot, index));
                    it.last = Some((slot, index));
                }
                let Kind::Result(outcome) = &part.kind else { continue };
                let Some(it) = asked.get_mut(&*outcome.call_id) else { continue };
                let Some(call) = it.open.front().copied().or(it.last) else { continue };
                let (then, response) = (moments[call.0], self.response[call.0]);
                // No model call is made in the middle of an append.
                let is_in_time =
                    then.model_calls == now.model_calls || (then.append == now.append && is_alone);
                let asked = self.shapes[call.0].parts[call.1].call();
                let (may_wait, is_void) =
                    asked.map_or((false, false), |it| (it.may_wait, it.is_void));
                if it.open.is_empty() && then.model_calls == now.model_calls && !it.had_interim {
                    self.pairings[self.starts[slot] + index] = Pairing::Repeats;
                    continue;
                }
                let timing = if it.open.is_empty() || is_void {
                    Timing::Late
                } else if may_wait || it.is_running {
                    Timing::Awaited
                } else if is_in_time && *placed_after.get_or_insert(response) == response {
                    Timing::Due
                } else {
                    Timing::Late
                };
                it.had_interim = outcome.is_interim && shape.is_converted;
                it.is_running = outcome.is_interim && !shape.is_converted && timing != Timing::Late;
                if !it.is_running {
                    it.open.pop_front();
                }
                self.pairings[self.starts[slot] + index] =
                    Pairing::Answers(Answer { call, timing });
                if timing != Timing::Late {
                    self.pairings[self.starts[call.0] + call.1] = Pairing::Answered;
                }
            }
        }
    }

    /// After a crash between calls and their results, the next response is appended straight
    /// after the calls. It is a response of its own, which was made behind their error results.
    fn part_after_crashes(&mut self, moments: &[Moment]) {
        let mut has_due = vec![false; self.response.len()];
        for pairing in &self.pairings {
            if let Pairing::Answers(Answer { call, timing: Timing::Due }) = pairing {
                has_due[call.0] = true;
            }
        }
        let (mut run, mut start, mut lacks_results, mut has_results) =
            (usize::MAX, 0, false, false);
        for slot in 0..self.response.len() {
            let is_new_run = std::mem::replace(&mut run, self.response[slot]) != run;
            if is_new_run
                || (lacks_results
                    && !has_results
                    && moments[slot].append != moments[slot - 1].append)
            {
                (start, lacks_results, has_results) = (slot, false, false);
            }
            self.response[slot] = start;
            has_results |= has_due[slot];
            let mut calls = self.shapes[slot].parts.iter().filter_map(Part::call);
            lacks_results |= calls.any(|call| !call.may_wait);
        }
    }
}
