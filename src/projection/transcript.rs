//! The transcript as references, read from the newest message back.
//!
//! Each reset, rewind and pop names the one before it on its branch, so a page of the transcript
//! costs what the page does, plus one step for each of those. A pop that has had to take many steps
//! records a shortcut past them.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::context::{MessageRef, expand, standing_at};
use super::history::{History, events};
pub(crate) use super::tip::Tip;
use crate::error::Result;
use crate::event::fact::{Fact, PublicFact, Shortcut};
use crate::ids::Revision;

/// A pop records a shortcut once it has taken this many steps.
const LONG_WAY: usize = 16;

/// Shows `visit` each message of the transcript at `tip` that is older than `before`, newest first,
/// with the `branched` of a shortcut to it. Returns how many steps that took.
pub(crate) fn walk_back(
    history: &dyn History,
    mut tip: Tip,
    before: Option<Revision>,
    mut visit: impl FnMut(MessageRef, Revision) -> ControlFlow<()>,
) -> Result<usize> {
    let mut newest = before.map_or(tip.revision, Revision::previous);
    let (mut popped, mut steps) = (HashSet::new(), 0);
    loop {
        let branched = tip.branched.min(tip.revision);
        let mut offer = |message: MessageRef| {
            let wanted = message.revision <= newest && !popped.contains(&message.revision);
            if wanted { visit(message, branched) } else { ControlFlow::Continue(()) }
        };
        for event in events(history, branched.next(), tip.revision.min(newest)).rev() {
            if MessageRef::public(event?).is_some_and(|message| offer(message).is_break()) {
                return Ok(steps);
            }
        }
        if branched == Revision(0) {
            return Ok(steps);
        }
        let earlier = branched.previous();
        tip = match history.event(branched)?.map(|event| event.fact) {
            Some(Fact::Public(PublicFact::Rewound(it))) => {
                Tip { revision: it.target.min(earlier), branched: it.previous }
            }
            Some(Fact::Public(PublicFact::Popped(it))) => {
                popped.insert(it.target);
                newest = it.shortcut.map_or(newest, |shortcut| newest.min(shortcut.newest));
                Tip {
                    revision: earlier,
                    branched: it.shortcut.map_or(it.previous, |to| to.branched),
                }
            }
            Some(Fact::Public(PublicFact::Reset(snapshot))) => {
                for slot in
                    expand(history, &snapshot, branched.min(newest), MessageRef::public).rev()
                {
                    if slot?.message().is_some_and(|message| offer(message.clone()).is_break()) {
                        break;
                    }
                }
                return Ok(steps);
            }
            // The event was lost. Showing too much is better than showing too little.
            _ => Tip { revision: earlier, branched: standing_at(history, earlier)?.branched },
        };
        steps += 1;
    }
}

/// What `keep` makes of the newest `limit` messages older than `before` that it accepts, oldest first.
pub(crate) fn page<T>(
    history: &dyn History,
    tip: Tip,
    before: Option<Revision>,
    limit: usize,
    keep: impl Fn(MessageRef) -> Option<T>,
) -> Result<Vec<T>> {
    let mut page = Vec::new();
    walk_back(history, tip, before, |message, _| {
        if page.len() < limit {
            page.extend(keep(message));
        }
        if page.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    page.reverse();
    Ok(page)
}

/// What a pop needs to know of a transcript.
#[derive(Default)]
pub(crate) struct End {
    pub last: Option<MessageRef>,
    pub before_last: Option<MessageRef>,
    /// To `before_last`, if that was a long way back.
    pub shortcut: Option<Shortcut>,
}

pub(crate) fn end(history: &dyn History, tip: Tip) -> Result<End> {
    let (mut end, mut shortcut) = (End::default(), Shortcut::default());
    let steps = walk_back(history, tip, None, |message, branched| {
        if end.last.is_none() {
            end.last = Some(message);
            return ControlFlow::Continue(());
        }
        shortcut = Shortcut { newest: message.revision, branched };
        end.before_last = Some(message);
        ControlFlow::Break(())
    })?;
    Ok(End { shortcut: (steps >= LONG_WAY).then_some(shortcut), ..end })
}

/// The messages from `first` on, oldest first.
pub(crate) fn tail(history: &dyn History, tip: Tip, first: Revision) -> Result<Vec<MessageRef>> {
    let mut tail = Vec::new();
    walk_back(history, tip, None, |message, _| {
        if message.revision < first {
            return ControlFlow::Break(());
        }
        tail.push(message);
        ControlFlow::Continue(())
    })?;
    tail.reverse();
    Ok(tail)
}
