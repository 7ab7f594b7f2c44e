//! Calls that wait for the user's approval. A runtime runs such a call when the verdict is the last
//! message that it is given, and refuses a verdict whose request or call it cannot find.

use foldhash::{HashMap, HashSet};

use super::draft::{Draft, Made};
use super::state::Repair;
use crate::message::Role;
use crate::message::form::Kind;

impl Repair<'_> {
    /// Finds the call of each verdict, and leaves out a verdict that has nothing left to decide.
    pub(super) fn sift_verdicts(&mut self) {
        let ties = self.ties;
        let mut parts = ties.shapes.iter().flat_map(|shape| &*shape.parts);
        if !parts.any(|part| matches!(part.kind, Kind::Verdict { .. })) {
            return;
        }
        // The latest reply's calls, by their own ids and by those of their requests.
        let (mut calls, mut asked) = (HashMap::default(), HashMap::default());
        let mut answered = HashSet::default();
        for slot in 0..self.slots.len() {
            if self.slots[slot].has_role(Role::Assistant) && ties.parts(slot).next().is_some() {
                (calls, asked) = Default::default();
            }
            for (at, part) in ties.parts(slot) {
                match &part.kind {
                    _ if self.dropped.contains(&at) => {}
                    Kind::Call(call) => drop(calls.insert(&call.id, at)),
                    Kind::HostedCall(id) => drop(calls.insert(id, at)),
                    Kind::Request { id, call_id } => {
                        asked.extend(calls.get(call_id).map(|call| (id, *call)));
                    }
                    Kind::Verdict { id, .. } => match asked.remove(id) {
                        Some(call) if !answered.contains(&call) => {
                            self.decided.insert(at, call);
                        }
                        _ => drop(self.dropped.insert(at)),
                    },
                    _ => {}
                }
            }
            answered.extend(ties.calls_answered(slot).flatten());
        }
    }

    /// The calls that the last message decides get their results from the runtime.
    pub(super) fn spare_decided_calls(&self, drafts: &mut Vec<Draft>) {
        let Some(&Draft { slot, made: Made::Stored(portion), .. }) = drafts.last() else { return };
        let verdicts = self.kept(slot, portion);
        let calls: HashSet<_> = verdicts.filter_map(|it| self.decided.get(&(slot, it))).collect();
        if !calls.is_empty() {
            drafts.retain(|draft| match draft.made {
                Made::Error { part } => !calls.contains(&(draft.slot, part)),
                _ => true,
            });
        }
    }
}
