//! Contexts as ranges of revisions, found without reading the messages that a snapshot keeps.
//!
//! `Context::at` reads them all. That suits one command, but a transcript can branch thousands of
//! times, and its context can be larger than memory.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::event::fact::{Branched, Fact, PublicFact};
use crate::event::snapshot::{Item, Snapshot};
use crate::ids::Revision;
use crate::projection::{History, events};

/// The fewest events between two remembered snapshots, and how many more for each item in one.
const STRIDE: usize = 256;
const STRIDE_PER_ITEM: usize = 16;

/// Remembers snapshots along each long stretch that it reads, so that none is read again.
#[derive(Default)]
pub(super) struct Outlines(BTreeMap<Revision, Snapshot>);

impl Outlines {
    /// The event, at `revision`, that goes back to `target`.
    pub fn rewind(
        &mut self,
        history: &dyn History,
        target: Revision,
        revision: Revision,
    ) -> Result<Fact> {
        let mut snapshot = self.at(history, target)?;
        let previous = std::mem::replace(&mut snapshot.standing.branched, revision);
        Ok(Fact::Public(PublicFact::Rewound(
            Branched { snapshot, target, previous, shortcut: None }.into(),
        )))
    }

    /// The context at `target`.
    pub fn at(&mut self, history: &dyn History, target: Revision) -> Result<Snapshot> {
        let (base, mut snapshot) = self.latest(history, target)?;
        let mut since = 0;
        for event in events(history, base.next(), target) {
            let event = event?;
            let revision = event.common.revision;
            if let Some(facts) = event.into_public_message() {
                snapshot.standing.add(revision, &facts);
                match snapshot.items.last_mut() {
                    _ if facts.excluded => {}
                    Some(Item::Messages(_, last)) if last.next() == revision => *last = revision,
                    _ => snapshot.items.push(Item::Messages(revision, revision)),
                }
            }
            since += 1;
            if since >= STRIDE + STRIDE_PER_ITEM * snapshot.items.len() {
                self.0.insert(revision, snapshot.clone());
                since = 0;
            }
        }
        Ok(snapshot)
    }

    fn latest(&self, history: &dyn History, target: Revision) -> Result<(Revision, Snapshot)> {
        let known = self.0.range(..=target).next_back();
        let floor = known.map_or(Revision(0), |(revision, _)| *revision);
        for event in events(history, floor.next(), target).rev() {
            let event = event?;
            if let Some(snapshot) = event.fact.snapshot() {
                return Ok((event.common.revision, snapshot.clone()));
            }
        }
        Ok((floor, known.map(|(_, snapshot)| snapshot.clone()).unwrap_or_default()))
    }
}

/// Whether `revision` is on the branch whose last reset or rewind is `branched`.
pub(super) fn is_on_branch(
    history: &dyn History,
    mut branched: Revision,
    revision: Revision,
) -> Result<bool> {
    while revision < branched {
        match history.event(branched)?.map(|event| event.fact) {
            Some(Fact::Public(PublicFact::Rewound(it))) if revision > it.target => {
                return Ok(false);
            }
            Some(Fact::Public(PublicFact::Rewound(it))) => {
                branched = it.previous.min(branched.previous());
            }
            _ => break,
        }
    }
    Ok(true)
}
