//! Which events still count: those that no rewind or pop has taken back. Unlike the transcript,
//! this goes on past a reset.

use std::ops::ControlFlow;

use super::context::standing_at;
use super::tip::Tip;
use super::transcript::walk_back;
use super::{History, flush_view};
use crate::error::Result;
use crate::event::fact::{Fact, PublicFact};
use crate::event::flush::FlushBegan;
use crate::ids::{FlushId, Revision};

/// The first and last revision of each stretch that counts, oldest first.
#[derive(Debug)]
pub(crate) struct Live(Vec<(Revision, Revision)>);

impl Live {
    /// It costs one step for each reset, rewind and pop on the branch.
    pub(crate) fn at(history: &dyn History, tip: Tip) -> Result<Self> {
        let (mut stretches, mut newest, mut branched) = (Vec::new(), tip.revision, tip.branched);
        loop {
            stretches.extend((branched < newest).then(|| (branched.next(), newest)));
            if branched == Revision(0) {
                stretches.reverse();
                return Ok(Self(stretches));
            }
            let earlier = branched.previous();
            let (kept, previous) = match history.event(branched)?.map(|event| event.fact) {
                Some(Fact::Public(PublicFact::Rewound(it))) => (it.target, it.previous),
                // It took the last message, so only flushes that saw it can have come between.
                Some(Fact::Public(PublicFact::Popped(it))) => (it.target.previous(), it.previous),
                _ => (earlier, standing_at(history, earlier)?.branched),
            };
            (newest, branched) = (newest.min(kept).min(earlier), previous.min(earlier));
        }
    }

    pub(crate) fn contains(&self, revision: Revision) -> bool {
        let after = self.0.partition_point(|(_, last)| *last < revision);
        self.0.get(after).is_some_and(|(first, _)| *first <= revision)
    }

    /// A flush counts for as long as every message that it saw does. So it outlasts a rewind to the
    /// reply after which it ran.
    pub(crate) fn keeps(&self, history: &dyn History, flush: FlushId) -> Result<bool> {
        if self.contains(flush.revision()) {
            return Ok(true);
        }
        let Some(began) = flush_view::beginning(history, flush)? else { return Ok(false) };
        let FlushBegan { boundary, .. } = began;
        let tip = Tip { revision: boundary, branched: standing_at(history, boundary)?.branched };
        let mut is_kept = false;
        walk_back(history, tip, Some(began.unseen_from()), |newest, _| {
            is_kept = self.contains(newest.revision);
            ControlFlow::Break(())
        })?;
        Ok(is_kept)
    }
}
