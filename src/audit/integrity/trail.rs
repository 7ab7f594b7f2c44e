//! What the checks remember of one session: its state, its holes and its erased parts.

use std::collections::{BTreeMap, BTreeSet};

use super::report::LogPlace;
use crate::event::fact::Erasure;
use crate::event::snapshot::PartRef;
use crate::event::{Event, Hash};
use crate::ids::{Revision, SessionId, Stretch};
use crate::projection::session::SessionState;

pub(super) struct Trail {
    pub state: SessionState,
    /// For each hole, its first revision, and a hash over both sides of it and of all earlier holes.
    /// With the chain head, the last of them fixes all that is left.
    pub pins: Vec<(Revision, Hash)>,
    /// A later session has its key. The record of its prune must have been lost.
    pub is_displaced: bool,
    pub blanks: BTreeMap<PartRef, Blank>,
    pub unexplained: Vec<(Stretch, LogPlace)>,
    pub is_named: bool,
    pub events: u64,
}

impl Trail {
    /// The hash over the holes that start no later than `revision`.
    pub(super) fn pin_at(&self, revision: Revision) -> Option<Hash> {
        self.pins.iter().rfind(|(first, _)| *first <= revision).map(|(_, pin)| *pin)
    }

    /// Notes the erased parts that `erasure` accounts for, and adds to `doomed` what it names that is
    /// still there. What a fork has inherited is left to the erasure in its source.
    pub(super) fn record(&mut self, id: SessionId, erasure: &Erasure, doomed: &mut Doomed) {
        for &revision in erasure.events.iter().filter(|it| !self.state.inherits(**it)) {
            let parts = PartRef { revision, index: 0 }..=PartRef { revision, index: usize::MAX };
            let mut is_gone = false;
            for (_, blank) in self.blanks.range_mut(parts) {
                (blank.unrecorded, is_gone) = (None, blank.is_whole_event);
            }
            doomed.events.extend((!is_gone).then_some((id, revision)));
        }
        for part in erasure.parts.iter().filter(|it| !self.state.inherits(it.revision)) {
            match self.blanks.get_mut(part) {
                Some(blank) => blank.unrecorded = None,
                None => drop(doomed.parts.insert((id, *part))),
            }
        }
    }

    /// The revisions with an erased part that no erasure covers, and where each is.
    pub(super) fn unrecorded(&self) -> impl Iterator<Item = (Revision, &LogPlace)> {
        self.blanks.iter().filter_map(|(part, it)| Some((part.revision, it.unrecorded.as_ref()?)))
    }
}

/// An erased part.
pub(super) struct Blank {
    /// Its place in the log, or `None` once an erasure that covers it has been found.
    pub unrecorded: Option<LogPlace>,
    pub is_whole_event: bool,
}

/// What should be gone from the log, and was not seen to be.
#[derive(Default)]
pub(super) struct Doomed {
    pub sessions: BTreeSet<SessionId>,
    pub events: BTreeSet<(SessionId, Revision)>,
    pub parts: BTreeSet<(SessionId, PartRef)>,
}

impl Doomed {
    pub(super) fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.events.is_empty() && self.parts.is_empty()
    }

    pub(super) fn covers(&self, event: &Event, index: usize) -> bool {
        let (session, revision) = (event.common.session, event.common.revision);
        self.events.contains(&(session, revision))
            || self.parts.contains(&(session, PartRef { revision, index }))
    }
}
