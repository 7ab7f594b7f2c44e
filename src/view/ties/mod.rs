//! Which parts of a context belong together, and so where it may be cut.

mod pairing;
mod shape;

use foldhash::HashMap;

pub(crate) use self::shape::Shape;
use super::Content;
use super::loader::Loader;
use crate::error::Result;
use crate::ids::Revision;
use crate::message::Role;
use crate::message::form::{Kind, Part};
use crate::projection::context::Slot;

/// A slot, and the index of one of its parts.
pub(crate) type PartAt = (usize, usize);

/// When a result came, for its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    /// No model call is known to have gone without it. It stands straight after its response.
    Due,
    /// Its call may wait, so it stays where it came.
    Awaited,
    /// The model has gone on, told that there was none. It can no longer stand as a result.
    Late,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Answer {
    pub call: PartAt,
    pub timing: Timing,
}

pub(crate) struct Ties {
    pub shapes: Vec<Shape>,
    /// For each slot, the first slot of the model response that it is an item of, or itself.
    pub response: Vec<usize>,
    /// For each slot, where its parts start in `pairings`.
    starts: Vec<usize>,
    pairings: Vec<Pairing>,
}

/// How a part stands to the others.
#[derive(Clone, Copy, Debug)]
enum Pairing {
    None,
    /// A result, with its call.
    Answers(Answer),
    /// A call that has a result in time.
    Answered,
    /// A result for a call that has just had its result.
    Repeats,
}

impl Ties {
    /// Reads no more content than it must.
    pub(crate) fn read(content: &dyn Content, slots: &[Slot]) -> Result<Self> {
        let mut loader = Loader::new(content);
        let shape = |slot: &Slot| {
            let dialect = slot.message().map(|it| it.facts.dialect).unwrap_or_default();
            match Shape::of_facts(slot, dialect) {
                Some(shape) => Ok(shape),
                None => Ok(Shape::of(slot, dialect, &loader.slot(slot)?.json).0),
            }
        };
        Ok(Self::of(slots, slots.iter().map(shape).collect::<Result<_>>()?))
    }

    pub(crate) fn part(&self, (slot, index): PartAt) -> &Part {
        &self.shapes[slot].parts[index]
    }

    /// The parts of a slot, each with its place.
    pub(crate) fn parts(&self, slot: usize) -> impl Iterator<Item = (PartAt, &Part)> {
        self.shapes[slot].parts.iter().enumerate().map(move |(index, part)| ((slot, index), part))
    }

    fn pairing(&self, (slot, index): PartAt) -> Pairing {
        self.pairings[self.starts[slot] + index]
    }

    /// The call that a result answers.
    pub(crate) fn answer(&self, result: PartAt) -> Option<Answer> {
        if let Pairing::Answers(answer) = self.pairing(result) { Some(answer) } else { None }
    }

    /// Whether it is a second result for a call, with no response since the first.
    pub(crate) fn is_repeat(&self, result: PartAt) -> bool {
        matches!(self.pairing(result), Pairing::Repeats)
    }

    /// Whether it is a call that had its result in time.
    pub(crate) fn is_answered(&self, call: PartAt) -> bool {
        matches!(self.pairing(call), Pairing::Answered)
    }

    /// Whether it is a call that must have a result now, and has none.
    pub(crate) fn lacks_result(&self, part: PartAt) -> bool {
        self.part(part).call().is_some_and(|call| !call.may_wait && !call.is_void)
            && !self.is_answered(part)
    }

    /// For each result of a slot, in order, the call that it answers.
    pub(crate) fn calls_answered(&self, slot: usize) -> impl Iterator<Item = Option<PartAt>> {
        let results = self.parts(slot).filter(|(_, part)| part.is_result());
        results.map(|(result, _)| self.answer(result).map(|answer| answer.call))
    }

    pub(crate) fn has_paired_result(&self, slot: usize) -> bool {
        self.calls_answered(slot).any(|call| call.is_some())
    }

    /// Whether it makes calls and has no thought after the first. A trim of their arguments then changes
    /// nothing that its own thinking stands behind.
    pub(crate) fn thinks_before_its_calls(&self, slot: usize) -> bool {
        let mut rest = self.shapes[slot].parts.iter().skip_while(|part| part.call().is_none());
        rest.next().is_some() && !rest.any(Part::is_thought)
    }

    /// The newest summary that a provider made itself.
    pub(crate) fn recap(&self) -> Option<PartAt> {
        let parts = (0..self.shapes.len()).flat_map(|slot| self.parts(slot));
        parts.filter(|(_, part)| matches!(part.kind, Kind::Recap { .. })).map(|(at, _)| at).last()
    }

    /// For each slot, the first slot that it cannot stand without. A result that came after later
    /// responses can: without its call it becomes text, and does not hold up a compaction.
    fn needs(&self) -> Vec<usize> {
        let mut hosts: HashMap<&str, usize> = HashMap::default();
        let mut needs = self.response.clone();
        for (slot, first) in needs.iter_mut().enumerate() {
            for (at, part) in self.parts(slot) {
                let hosted = match &part.kind {
                    Kind::HostedCall(id) => hosts.insert(id, slot).and(None),
                    Kind::HostedResult(id) => Some(id),
                    _ => part.host.as_ref(),
                };
                let host = hosted.and_then(|id| hosts.get(&**id).copied());
                let due = self.answer(at).filter(|answer| answer.timing == Timing::Due);
                for needed in host.into_iter().chain(due.map(|answer| answer.call.0)) {
                    *first = (*first).min(self.response[needed]);
                }
            }
        }
        needs
    }

    /// For each index up to the length, whether cutting before it parts nothing.
    pub(crate) fn cuts(&self) -> Vec<bool> {
        unbroken(&self.needs())
    }

    /// Whether the context ends in a response whose results may still come.
    pub(crate) fn awaits_results(&self, slots: &[Slot]) -> bool {
        let last = slots.iter().rposition(|slot| !slot.has_role(Role::ToolResult));
        last.is_some_and(|last| {
            let mut parts = (self.response[last]..=last).flat_map(|slot| self.parts(slot));
            parts.any(|(at, _)| self.lacks_result(at))
        })
    }

    /// Signed thinking is not sent behind the slot that has `changed`, so the tokens that it hid no
    /// longer count. The newest reply may be the round in progress, which keeps its own.
    pub(crate) fn shed_thinking(&self, slots: &mut [Slot], changed: usize) {
        let newest = slots.iter().rposition(|slot| slot.has_role(Role::Assistant)).unwrap_or(0);
        for (slot, shape) in slots[..newest].iter_mut().zip(&self.shapes).skip(changed) {
            let has = |test: fn(&Kind) -> bool| shape.parts.iter().any(|part| test(&part.kind));
            let hides_only_thinking = has(|kind| *kind == Kind::Thought { is_signed: true })
                && !has(|kind| matches!(kind, Kind::HostedResult(_)));
            if let Some(message) = slot.message_mut().filter(|_| hides_only_thinking) {
                message.measured = Some(0);
            }
        }
    }

    /// How many results after `revision` have their call.
    pub(crate) fn answers_after(&self, slots: &[Slot], revision: Revision) -> usize {
        let later = (0..self.shapes.len()).filter(|slot| slots[*slot].revision() > revision);
        later.flat_map(|slot| self.calls_answered(slot)).flatten().count()
    }
}

/// Given the first index that each item needs, says for each index up to the length whether a
/// list can start there.
pub(crate) fn unbroken(needs: &[usize]) -> Vec<bool> {
    let mut allowed = vec![true; needs.len() + 1];
    let mut reaches_back_to = needs.len();
    for (index, first) in needs.iter().enumerate().rev() {
        reaches_back_to = reaches_back_to.min(*first);
        allowed[index] = reaches_back_to >= index;
    }
    allowed
}
