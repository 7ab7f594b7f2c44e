//! The first pass: a part that has lost what it needs is left out, or stops referring to it.

use foldhash::{HashMap, HashSet};

use super::state::Repair;
use crate::error::Result;
use crate::ids::Revision;
use crate::message::Role;
use crate::message::form::{Call, Kind, Part};
use crate::projection::History;
use crate::projection::context::MessageRef;
use crate::view::ties::{PartAt, Timing};

/// When what stands before a context's messages last changed.
#[derive(Clone, Copy)]
pub(super) struct Changes {
    /// The flush whose view it is, or 0.
    pub began: Revision,
    /// It changed for all the messages, by that flush or by a reset that kept them.
    pub reshaped: Revision,
    /// It changed for those behind an erased one.
    pub erased: Revision,
}

/// The thoughts that wait for what the model made after them.
#[derive(Default)]
struct Thoughts {
    waiting: Vec<PartAt>,
    /// One is gone, so what was made after it cannot keep its name.
    is_lost: bool,
}

impl Repair<'_> {
    pub(super) fn sift(&mut self, history: &dyn History, changes: Changes) -> Result<()> {
        let (recap, interrupted) = (self.ties.recap(), self.interrupted_hosted_calls());
        let last = self.slots.len().saturating_sub(1);
        let (in_progress, moved) = (self.round_in_progress(changes.began), self.moved_results());
        // Signed thinking from before this revision stands behind something that has changed.
        let mut fresh_from = changes.reshaped;
        if let Some(at) = recap.filter(|at| self.ties.part(*at).is_first_of_all()) {
            fresh_from = fresh_from.max(self.slots[at.0].revision());
        }
        let (mut open, mut names) = (HashSet::default(), HashSet::default());
        let mut thoughts = Thoughts::default();
        for slot in 0..self.slots.len() {
            self.enter(history, slot, &mut thoughts)?;
            if self.ties.response[slot] == slot && slot > 0 {
                let before = self.ties.response[slot - 1];
                fresh_from = fresh_from.max(moved[before]);
            }
            let rewritten = self.slots[slot].rewritten().unwrap_or_default();
            if !self.ties.thinks_before_its_calls(slot) {
                fresh_from = fresh_from.max(rewritten);
            }
            if self.entries[slot].erased {
                fresh_from = fresh_from.max(changes.erased);
            }
            self.displaced.extend((self.slots[slot].revision() < fresh_from).then_some(slot));
            let may_go_stale =
                self.settings.drop_stale_thinking && in_progress != Some(self.ties.response[slot]);
            let parts = &self.ties.shapes[slot].parts;
            let is_signed = parts.iter().any(|part| part.kind == Kind::Thought { is_signed: true });
            let has_requests = parts.iter().any(|it| matches!(it.kind, Kind::Request { .. }));
            let mut calls = HashSet::default();
            for (index, part) in parts.iter().enumerate() {
                let at = (slot, index);
                let is_stale = may_go_stale && self.slots[slot].revision() < fresh_from;
                let is_lost = match &part.kind {
                    Kind::Thought { .. } | Kind::Spacing => is_stale && is_signed,
                    Kind::HostedCall(_) => interrupted.get(&at).is_some_and(|by| {
                        fresh_from = fresh_from.max(*by);
                        true
                    }),
                    Kind::HostedResult(id) => !open.remove(id),
                    Kind::Call(_) => part.is_void(),
                    Kind::Recap { stands_first } => *stands_first && recap != Some(at),
                    Kind::Trigger => slot != last,
                    Kind::Request { call_id, .. } => !calls.contains(call_id),
                    Kind::Content | Kind::Result(_) | Kind::Verdict { .. } => false,
                };
                let is_repeated = part.name.as_ref().is_some_and(|it| !names.insert(it));
                if is_lost {
                    self.dropped.insert(at);
                    continue;
                }
                if let (Kind::Call(Call { id, .. }) | Kind::HostedCall(id), true) =
                    (&part.kind, has_requests)
                {
                    calls.insert(id);
                }
                if part.is_first_of_all() {
                    continue;
                }
                self.follow(at, part, is_repeated, &mut thoughts);
                if let (Kind::HostedCall(id), false) = (&part.kind, self.dropped.contains(&at)) {
                    open.insert(id);
                }
            }
            fresh_from = fresh_from.max(rewritten);
            // What was erased may have been a thought.
            thoughts.is_lost |=
                self.entries[slot].erased && self.slots[slot].has_role(Role::Assistant);
        }
        self.dropped.extend(thoughts.waiting);
        Ok(())
    }

    /// Thoughts wait only within their response.
    fn enter(&mut self, history: &dyn History, slot: usize, thoughts: &mut Thoughts) -> Result<()> {
        let message = self.slots[slot].message().filter(|it| it.facts.role == Role::Assistant);
        let previous = slot.checked_sub(1).and_then(|it| self.slots[it].message());
        let starts_with_thought =
            self.ties.shapes[slot].parts.first().is_some_and(Part::is_thought);
        let came_together = message.zip(previous).is_some_and(|(it, before)| it.came_with(before));
        // Where a response is a list of items, its report comes with the last of them.
        let has_ended = previous.is_some_and(|before| before.facts.reported_tokens > 0)
            && thoughts.waiting.iter().any(|thought| self.ties.part(*thought).name.is_some());
        if self.ties.response[slot] != slot
            && (came_together || !(starts_with_thought || has_ended))
        {
            return Ok(());
        }
        let is_named = self.ties.shapes[slot].parts.iter().any(|part| part.name.is_some());
        // What followed a thought can also be a mere reference to an item, which has no role.
        let is_next = previous.is_some_and(|it| it.revision.next() == self.slots[slot].revision());
        if is_named && is_next && self.slots[slot].has_role(Role::Other) {
            return Ok(());
        }
        thoughts.is_lost = match message.filter(|_| is_named) {
            None => false,
            Some(_) if !thoughts.waiting.is_empty() => true,
            Some(_) if is_next => false,
            // A reset or an older cut can have taken the start of its response.
            Some(it) => (history.event(it.revision.previous())?.and_then(MessageRef::public))
                .is_some_and(|before| before.facts.role == Role::Assistant),
        };
        self.dropped.extend(thoughts.waiting.drain(..));
        Ok(())
    }

    /// Holds a part against the thoughts before it. A thought with a name and the parts that were
    /// made after it need each other, for as long as they have their names.
    fn follow(&mut self, at: PartAt, part: &Part, is_repeated: bool, thoughts: &mut Thoughts) {
        if part.is_thought() {
            thoughts.is_lost = is_repeated;
            match is_repeated {
                true => drop(self.dropped.insert(at)),
                false => thoughts.waiting.push(at),
            }
            return;
        }
        let keeps_name = part.name.is_some() && !is_repeated && !thoughts.is_lost;
        let is_named = |thought: &PartAt| self.ties.part(*thought).name.is_some();
        if !keeps_name && thoughts.waiting.iter().any(is_named) {
            self.dropped.extend(thoughts.waiting.iter());
            thoughts.is_lost = true;
        }
        thoughts.waiting.clear();
        match (part.name.is_some() && !keeps_name, part.needs_name) {
            (true, true) => drop(self.dropped.insert(at)),
            (true, false) => self.mend(at).loses_name = true,
            (false, _) => {}
        }
    }

    /// The hosted calls that were still open when the user sent more than results, each with the
    /// revision of that input.
    fn interrupted_hosted_calls(&self) -> HashMap<PartAt, Revision> {
        let (mut interrupted, mut open) = (HashMap::default(), HashMap::default());
        let mut has_results = false;
        for (index, slot) in self.slots.iter().enumerate() {
            let is_reply = slot.has_role(Role::Assistant);
            has_results &= !is_reply;
            for (at, part) in self.ties.parts(index) {
                let is_input = match &part.kind {
                    Kind::HostedCall(id)
                        if self.ties.shapes[index].grammar().input_ends_hosted_calls =>
                    {
                        // Of two with one id, only one can get its result.
                        interrupted.extend(open.insert(id, at).map(|it| (it, slot.revision())));
                        false
                    }
                    Kind::HostedResult(id) => {
                        open.remove(id);
                        false
                    }
                    Kind::Result(_) => {
                        has_results |=
                            self.ties.answer(at).is_some_and(|it| it.timing != Timing::Late);
                        self.is_told(at)
                    }
                    // With no results before it, it gets a user's message to follow.
                    _ if slot.has_role(Role::System) => {
                        !has_results || !self.ties.shapes[index].grammar().system_ends_input()
                    }
                    Kind::Verdict { .. } => false,
                    _ => !is_reply,
                };
                if is_input && !open.is_empty() {
                    interrupted.extend(
                        std::mem::take(&mut open).into_values().map(|at| (at, slot.revision())),
                    );
                }
            }
        }
        interrupted
    }

    /// For each response, the revision of the last result that stands straight after it, or 0.
    fn moved_results(&self) -> Vec<Revision> {
        let mut moved = vec![Revision(0); self.slots.len()];
        for (index, slot) in self.slots.iter().enumerate() {
            let answers = self.ties.parts(index).filter_map(|(at, _)| self.ties.answer(at));
            for answer in answers.filter(|it| it.timing == Timing::Due) {
                moved[self.ties.response[answer.call.0]] = slot.revision();
            }
        }
        moved
    }

    /// The last response, if the model is to go on from its calls. The provider wants its thinking.
    fn round_in_progress(&self, began: Revision) -> Option<usize> {
        let is_response = |slot: &usize| {
            self.slots[*slot].has_role(Role::Assistant)
                && self.ties.parts(*slot).any(|(_, part)| !part.is_thought() && !part.is_void())
        };
        let last = (0..self.slots.len()).rfind(is_response)?;
        let (start, mut open, mut calls) = (self.ties.response[last], HashSet::default(), false);
        for (_, part) in (start..=last).flat_map(|slot| self.ties.parts(slot)) {
            match &part.kind {
                Kind::HostedCall(id) => drop(open.insert(id)),
                Kind::HostedResult(id) => drop(open.remove(id)),
                _ => calls |= part.call().is_some(),
            }
        }
        let is_left = self.slots[last..].iter().any(|slot| slot.has_role(Role::User));
        ((calls || !open.is_empty()) && !is_left && self.slots[last].revision() > began)
            .then_some(start)
    }
}
