//! The transcript as references, read from the newest message back.
//!
//! Each reset, rewind and pop names the one before it on its branch, so a page of the transcript
//! costs what the page does, plus one step for each of those.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::context::{MessageRef, expand, standing_at};
use super::{History, events};
use crate::error::Result;
use crate::event::fact::{Fact, PublicFact};
use crate::ids::Revision;

/// A point on a branch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tip {
    pub revision: Revision,
    /// The last reset, rewind or pop up to `revision`, or 0.
    pub branched: Revision,
}

/// Shows `visit` each message of the transcript at `tip` that is older than `before`, newest first.
pub(crate) fn walk_back(
    history: &dyn History,
    mut tip: Tip,
    before: Option<Revision>,
    mut visit: impl FnMut(MessageRef) -> ControlFlow<()>,
) -> Result<()> {
    let newest = before.map_or(tip.revision, Revision::previous);
    let mut popped = HashSet::new();
    let mut offer = |message: MessageRef, popped: &HashSet<Revision>| {
        let wanted = message.revision <= newest && !popped.contains(&message.revision);
        if wanted { visit(message) } else { ControlFlow::Continue(()) }
    };
    loop {
        let branched = tip.branched.min(tip.revision);
        for event in events(history, branched.next(), tip.revision.min(newest)).rev() {
            if MessageRef::public(event?).is_some_and(|message| offer(message, &popped).is_break())
            {
                return Ok(());
            }
        }
        if branched == Revision(0) {
            return Ok(());
        }
        let earlier = branched.previous();
        tip = match history.event(branched)?.map(|event| event.fact) {
            Some(Fact::Public(PublicFact::Rewound(it))) => {
                Tip { revision: it.target.min(earlier), branched: it.previous }
            }
            Some(Fact::Public(PublicFact::Popped(it))) => {
                popped.insert(it.target);
                Tip { revision: earlier, branched: it.previous }
            }
            Some(Fact::Public(PublicFact::Reset(snapshot))) => {
                let kept = expand(history, &snapshot, branched, MessageRef::public)?;
                let mut kept = kept.iter().rev().filter_map(|slot| slot.message().cloned());
                let _ = kept.try_for_each(|message| offer(message, &popped));
                return Ok(());
            }
            // The event was lost. Showing too much is better than showing too little.
            _ => Tip { revision: earlier, branched: standing_at(history, earlier)?.branched },
        };
    }
}

/// The newest `limit` messages older than `before` that `wanted` accepts, oldest first.
pub(crate) fn page(
    history: &dyn History,
    tip: Tip,
    before: Option<Revision>,
    limit: usize,
    wanted: impl Fn(&MessageRef) -> bool,
) -> Result<Vec<MessageRef>> {
    let mut page = Vec::new();
    walk_back(history, tip, before, |message| {
        if page.len() < limit && wanted(&message) {
            page.push(message);
        }
        if page.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    page.reverse();
    Ok(page)
}

/// The messages from `first` on, oldest first.
pub(crate) fn tail(history: &dyn History, tip: Tip, first: Revision) -> Result<Vec<MessageRef>> {
    let mut tail = Vec::new();
    walk_back(history, tip, None, |message| {
        if message.revision < first {
            return ControlFlow::Break(());
        }
        tail.push(message);
        ControlFlow::Continue(())
    })?;
    tail.reverse();
    Ok(tail)
}
