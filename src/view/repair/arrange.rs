//! The second pass: each message goes where it may stand, and what is missing is added.

use super::draft::{Draft, Made, Portion, Side};
use super::state::Repair;
use crate::message::Role;
use crate::message::form::Systems;
use crate::view::ties::{PartAt, Timing};

const OPENING: &str = "[turnstore: the conversation before this point is not shown]";
const NO_INPUT: &str = "[turnstore: there is no new input]";
const NO_REPLY: &str = "Understood.";

fn draft(slot: usize, made: Made) -> Draft {
    Draft { slot, made, leans_on: slot }
}

impl Repair<'_> {
    pub(super) fn arrange(&mut self) -> Vec<Draft> {
        let mut drafts = self.place();
        self.place_systems(&mut drafts);
        for input in
            drafts.chunk_by_mut(|a, b| self.side(a) != Side::Reply && self.side(b) != Side::Reply)
        {
            input.sort_by_key(|draft| {
                let grammar = self.ties.shapes[draft.slot].grammar();
                match self.side(draft) {
                    Side::Results if grammar.results_lead => 0,
                    Side::System if grammar.system_ends_input() => 2,
                    _ => 1,
                }
            });
        }
        drafts.dedup_by(|rest, lead| {
            let is_whole = (lead.slot, lead.made, rest.made)
                == (rest.slot, Made::Stored(Portion::Lead), Made::Stored(Portion::Rest));
            if is_whole {
                lead.made = Made::Stored(Portion::Whole);
            }
            is_whole
        });
        self.fill(drafts)
    }

    pub(super) fn side(&self, draft: &Draft) -> Side {
        let slot = &self.slots[draft.slot];
        match draft.made {
            Made::Error { .. } => Side::Results,
            Made::Told { .. } | Made::Instruction | Made::Input(_) => Side::Input,
            Made::Reply(_) => Side::Reply,
            Made::Stored(_) if slot.has_role(Role::Assistant) => Side::Reply,
            Made::Stored(_) if slot.has_role(Role::System) => Side::System,
            Made::Stored(Portion::Rest) => Side::Input,
            Made::Stored(_) => Side::Results,
        }
    }

    /// Whether a result is told as a user's message. One with no call at all is left out, unless a
    /// summary may stand for its call.
    pub(super) fn is_told(&self, result: PartAt) -> bool {
        match self.ties.answer(result) {
            Some(answer) => answer.timing == Timing::Late || self.dropped.contains(&answer.call),
            None => self.has_summary && !self.ties.is_repeat(result),
        }
    }

    /// The slots in their order, but for results that follow their calls and a provider's summary.
    fn place(&mut self) -> Vec<Draft> {
        // Each with the response that it follows.
        let mut due: Vec<(usize, Draft)> = Vec::with_capacity(self.slots.len());
        let mut in_place = Vec::with_capacity(self.slots.len());
        for slot in 0..self.slots.len() {
            let told = self.take_out_results(slot);
            let kept = || self.ties.parts(slot).filter(|(at, _)| !self.dropped.contains(at));
            let answers = || kept().filter_map(|(at, _)| self.ties.answer(at));
            let lead = draft(slot, Made::Stored(Portion::Lead));
            if let Some(answer) = answers().find(|answer| answer.timing == Timing::Due) {
                due.push((self.ties.response[answer.call.0], lead));
            } else if answers().next().is_some() {
                in_place.push(lead);
            } else if let Some(call) = kept().find_map(|(at, _)| self.decided.get(&at)) {
                due.push((self.ties.response[call.0], lead));
            }
            in_place.extend(told);
            if kept().any(|(_, part)| !part.leads()) {
                in_place.push(draft(slot, Made::Stored(Portion::Rest)));
            }
        }

        let first = self.ties.recap().filter(|at| self.ties.part(*at).is_first_of_all());
        let mut drafts =
            Vec::from_iter(first.map(|(slot, _)| draft(slot, Made::Stored(Portion::Lead))));
        drafts.reserve(in_place.len() + due.len());
        due.sort_by_key(|(response, _)| *response);
        let (mut in_place, mut due) = (in_place.into_iter().peekable(), due.into_iter().peekable());
        for (slot, &response) in self.ties.response.iter().enumerate() {
            drafts.extend(std::iter::from_fn(|| in_place.next_if(|it| it.slot == slot)));
            if self.ties.response.get(slot + 1) != Some(&response) {
                let results = std::iter::from_fn(|| Some(due.next_if(|it| it.0 == response)?.1));
                let errors = (response..=slot).flat_map(|slot| self.errors(slot));
                // Where input can share a message with results, no error may follow that message.
                match self.ties.shapes[slot].grammar().results_lead {
                    true => drafts.extend(errors.chain(results)),
                    false => drafts.extend(results.chain(errors)),
                }
            }
        }
        drafts
    }

    /// Where system messages stand first, they go before the summaries too. Any other is a user's.
    fn place_systems(&self, drafts: &mut [Draft]) {
        let rule = |draft: &Draft| match self.side(draft) {
            Side::System => Some(self.ties.shapes[draft.slot].grammar().systems),
            _ => None,
        };
        let is_summary = |draft: &Draft| self.slots[draft.slot].message().is_none();
        let opening = drafts.iter().take_while(|it| rule(it).is_some() || is_summary(it)).count();
        drafts[..opening].sort_by_key(|draft| rule(draft) != Some(Systems::First));
        for (index, draft) in drafts.iter_mut().enumerate() {
            match rule(draft) {
                Some(Systems::First) if index < opening => {}
                Some(Systems::First | Systems::Nowhere) => draft.made = Made::Instruction,
                _ => {}
            }
        }
    }

    /// Drops the results of a slot that have no call to stand with. Returns those that are told.
    fn take_out_results(&mut self, slot: usize) -> Vec<Draft> {
        let mut told = Vec::new();
        let results = self.ties.parts(slot).filter(|(_, part)| part.is_result());
        for (position, (at, _)) in results.enumerate() {
            let is_told = self.is_told(at);
            if is_told || self.ties.answer(at).is_none() {
                self.dropped.insert(at);
            }
            if is_told {
                told.push(draft(slot, Made::Told { part: at.1, position }));
            }
        }
        told
    }

    fn errors(&self, slot: usize) -> impl Iterator<Item = Draft> {
        let parts = self.ties.parts(slot).map(|(at, _)| at);
        let unanswered =
            parts.filter(|at| self.ties.lacks_result(*at) && !self.dropped.contains(at));
        unanswered.map(|(slot, part)| draft(slot, Made::Error { part }))
    }

    /// Adds a message wherever two may not be neighbours, or one may not be first.
    fn fill(&self, drafts: Vec<Draft>) -> Vec<Draft> {
        let (mut filled, mut before) = (Vec::with_capacity(drafts.len()), None);
        for next in drafts {
            let (side, grammar) = (self.side(&next), self.ties.shapes[next.slot].grammar());
            let alternates = grammar.may_want_alternation && self.settings.alternate_roles;
            let is_recap = matches!(next.made, Made::Stored(Portion::Lead | Portion::Whole));
            let filler = match (before, side) {
                (None, Side::Reply) if (grammar.opens_with_user && !is_recap) || alternates => {
                    Some(Made::Input(OPENING))
                }
                (None | Some(Side::Reply), Side::System) if grammar.system_ends_input() => {
                    Some(Made::Input(NO_INPUT))
                }
                (Some(Side::Reply), Side::Reply) if alternates => Some(Made::Input(NO_INPUT)),
                (Some(Side::Input | Side::Results), Side::Input) if alternates => {
                    Some(Made::Reply(NO_REPLY))
                }
                _ => None,
            };
            filled.extend(filler.map(|made| draft(next.slot, made)));
            filled.push(next);
            // A template that wants turns takes its system message apart from them.
            if side != Side::System || grammar.system_ends_input() {
                before = Some(side);
            }
        }
        filled
    }
}
