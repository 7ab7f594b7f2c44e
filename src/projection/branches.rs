//! The branches that rewinds have left behind.
//!
//! The rewinds cut a history into stretches. Each stretch grows from the event that its rewind went
//! back to, so together they form a tree. Only the rewinds, and a few events at the ends of each
//! stretch, are read.

use std::collections::HashSet;

use super::{History, Landmark, events, landmarks};
use crate::error::Result;
use crate::event::fact::{Fact, PublicFact};
use crate::ids::Revision;

/// A tip of the tree that the conversation is not at, and that has messages of its own.
pub(crate) struct LeftBehind {
    pub last: Revision,
    pub time_ms: i64,
    pub shared: Revision,
    pub first: Revision,
}

/// Where the way to an event parts from the way to the present conversation.
#[derive(Clone, Copy, Default)]
struct Parting {
    /// The last change that both have, or 0.
    shared: Revision,
    /// The first message after that.
    first: Option<Revision>,
}

#[derive(Default)]
struct Stretch {
    /// Its rewind, or 0 for the first.
    start: Revision,
    /// The change that it grows from, or 0.
    base: Revision,
    /// The last of its changes that the present conversation has.
    current_to: Option<Revision>,
    /// That of its base.
    parting: Parting,
}

struct Tree<'a> {
    history: &'a dyn History,
    stretches: Vec<Stretch>,
}

/// Oldest first.
pub(crate) fn left_behind(history: &dyn History, revision: Revision) -> Result<Vec<LeftBehind>> {
    let mut tree = Tree { history, stretches: vec![Stretch::default()] };
    // The last change of each stretch that has any.
    let (mut tips, mut bases) = (Vec::new(), HashSet::new());
    let mut end_stretch = |tree: &Tree<'_>, at: Revision| {
        let (stretch, tip) = (&tree.stretches[tree.holding(at)], tree.change_at(at)?);
        if tip > stretch.start {
            tips.push(tip);
            bases.insert(stretch.base);
        }
        Result::<Revision>::Ok(tip)
    };
    for event in landmarks(history, &[Landmark::Rewind], Revision(1), revision)? {
        let event = event?;
        let Fact::Public(PublicFact::Rewound(rewind)) = &event.fact else { continue };
        let start = event.common.revision;
        end_stretch(&tree, start.previous())?;
        let base = tree.change_at(rewind.target.min(start.previous()))?;
        tree.stretches.push(Stretch { start, base, ..Stretch::default() });
    }
    let present = end_stretch(&tree, revision)?;
    tree.mark_current(present);
    for index in 1..tree.stretches.len() {
        tree.stretches[index].parting = tree.parting(tree.stretches[index].base)?;
    }
    let mut left = Vec::new();
    for last in tips.into_iter().filter(|tip| *tip != present && !bases.contains(tip)) {
        let Parting { shared, first } = tree.parting(last)?;
        if let (Some(first), Some(event)) = (first, history.event(last)?) {
            left.push(LeftBehind { last, time_ms: event.time_ms(), shared, first });
        }
    }
    Ok(left)
}

impl Tree<'_> {
    fn holding(&self, revision: Revision) -> usize {
        self.stretches.partition_point(|it| it.start <= revision) - 1
    }

    /// The message, compaction, reset or pop with which the conversation ended at `revision`, or 0.
    fn change_at(&self, revision: Revision) -> Result<Revision> {
        use PublicFact::{Compacted, Message, Popped, Reset};
        let stretch = &self.stretches[self.holding(revision)];
        for event in events(self.history, stretch.start.next(), revision).rev() {
            let event = event?;
            if let Fact::Public(Message(_) | Compacted(_) | Reset(_) | Popped(_)) = event.fact {
                return Ok(event.common.revision);
            }
        }
        Ok(stretch.base)
    }

    fn mark_current(&mut self, mut change: Revision) {
        while change > Revision(0) {
            let index = self.holding(change);
            self.stretches[index].current_to = Some(change);
            change = self.stretches[index].base;
        }
    }

    /// The stretches up to that of `change` must have their own.
    fn parting(&self, change: Revision) -> Result<Parting> {
        let stretch = &self.stretches[self.holding(change)];
        let (mut parting, from) = match stretch.current_to {
            Some(last) => (Parting { shared: last.min(change), first: None }, last),
            None => (stretch.parting, stretch.start),
        };
        let mut later = events(self.history, from.next(), change);
        while parting.first.is_none()
            && let Some(event) = later.next().transpose()?
        {
            parting.first =
                Some(event.common.revision).filter(|_| event.into_public_message().is_some());
        }
        Ok(parting)
    }
}
