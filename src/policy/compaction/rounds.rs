//! Where the rounds and turns of a context start, and so where it may be cut.

use std::ops::Range;

use crate::message::Role;
use crate::projection::context::Slot;
use crate::view::ties::Ties;

pub(super) struct Rounds {
    /// The first slot of each round that has its assistant message.
    rounds: Vec<usize>,
    /// The first slot of the input that is still waiting for one.
    waiting: Option<usize>,
    turns: Vec<usize>,
    /// The starts of rounds that part no call from its result.
    cuts: Vec<usize>,
    /// For each slot and for the end, whether a cut there parts nothing.
    allowed: Vec<bool>,
}

impl Rounds {
    pub(super) fn of(slots: &[Slot], ties: &Ties) -> Self {
        let (mut rounds, mut turns, mut answered) = (Vec::new(), Vec::new(), true);
        for (index, slot) in slots.iter().enumerate() {
            let Some(message) = slot.message() else { continue };
            let role = message.facts.role;
            let belongs =
                role == Role::ToolResult || (index > 0 && slot.continues(&slots[index - 1]));
            if rounds.is_empty() || (answered && !belongs) {
                rounds.push(index);
                answered = false;
            }
            if role == Role::User && turns.last() != rounds.last() {
                turns.extend(rounds.last());
            }
            answered |= role == Role::Assistant;
        }
        let allowed = ties.cuts();
        let cuts = rounds.iter().copied().filter(|start| allowed[*start]).collect();
        let waiting = rounds.pop_if(|_| !answered);
        Self { rounds, waiting, turns, cuts, allowed }
    }

    /// The cut that keeps at least the newest `count` rounds, and any waiting input.
    pub(super) fn keeping_rounds(&self, count: u64) -> usize {
        self.keeping(&self.rounds, count)
    }

    pub(super) fn keeping_turns(&self, count: u64) -> usize {
        self.keeping(&self.turns, count)
    }

    /// The cut that keeps only the waiting input, if there is any.
    pub(super) fn keeping_waiting(&self) -> Option<usize> {
        self.waiting.map(|start| self.at_or_before(start))
    }

    /// The cuts inside the newest round, which starts at `start`. They go as far as `last_input` if
    /// that is still waiting, and else to the end.
    pub(super) fn within_newest(&self, start: usize, last_input: Option<usize>) -> Vec<usize> {
        let is_waiting = |last: &usize| self.waiting.is_some_and(|start| start <= *last);
        let end = self.allowed.len() - 1;
        let last = last_input.filter(|last| is_waiting(last) && self.allowed[*last]).unwrap_or(end);
        (start..=last).filter(|cut| self.allowed[*cut]).collect()
    }

    /// The cuts between rounds up to `last`, in order.
    pub(super) fn up_to(&self, last: usize) -> &[usize] {
        &self.cuts[..self.cuts.partition_point(|cut| *cut <= last)]
    }

    /// The slots that cannot be parted from this one.
    pub(super) fn tied_to(&self, slot: usize) -> Range<usize> {
        let start = self.allowed[..=slot].iter().rposition(|it| *it).unwrap_or(0);
        start..slot + 1 + self.allowed[slot + 1..].iter().take_while(|it| !**it).count()
    }

    pub(super) fn is_cut(&self, slot: usize) -> bool {
        self.cuts.binary_search(&slot).is_ok()
    }

    fn keeping(&self, starts: &[usize], count: u64) -> usize {
        let first = usize::try_from(count).ok().and_then(|count| starts.len().checked_sub(count));
        first.and_then(|first| starts.get(first)).map_or(0, |start| self.at_or_before(*start))
    }

    fn at_or_before(&self, slot: usize) -> usize {
        self.up_to(slot).last().copied().unwrap_or(0)
    }
}
