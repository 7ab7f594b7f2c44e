//! How a fold reads a session's events, and the state that they led to at an earlier revision.

use super::session::SessionState;
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, PrivateFact, PublicFact};
use crate::ids::{Revision, Stretch, joined};

/// The events of one session, by revision.
pub(crate) trait History {
    /// `None` if the event was lost to damage, or does not exist.
    fn event(&self, revision: Revision) -> Result<Option<Event>>;

    /// Says what is about to be read, so that a back end across a network can fetch it all at once.
    fn expect(&self, _: &Expected) -> Result<()> {
        Ok(())
    }

    /// The state just after `revision`, if it has been kept. That only saves reading events, and is
    /// asked only where [`is_milestone`] holds.
    fn milestone(&self, _revision: Revision) -> Result<Option<SessionState>> {
        Ok(None)
    }

    /// The revisions of these events, in order. There may be some that came after it was loaded.
    fn landmarks(&self, kind: Landmark) -> Result<Vec<Revision>>;
}

/// Events that a read will want.
#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// Those from the last public snapshot up to this one, with their content.
    SinceSnapshot(Revision),
    /// They are [`joined`].
    Stretches { all: Vec<Stretch>, content: bool },
}

const MILESTONE_EVERY: u64 = 256;

/// Whether a back end should keep a session's state as it is after this revision.
pub(crate) fn is_milestone(revision: Revision) -> bool {
    revision.0 > 0 && revision.0.is_multiple_of(MILESTONE_EVERY)
}

pub(super) fn milestone(history: &dyn History, revision: Revision) -> Result<Option<SessionState>> {
    if is_milestone(revision) { history.milestone(revision) } else { Ok(None) }
}

/// The events that a back end can find without reading those between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Landmark {
    /// A compaction of the public context.
    Compaction,
    /// The beginning of a flush, one of its notes, or its end.
    Flush,
    /// Any other event of a flush, or an erasure.
    Aside,
    Rewind,
    Edit,
}

impl Landmark {
    pub(crate) fn of(fact: &Fact) -> Option<Self> {
        use PrivateFact::{Began, Ended, Note};
        match fact {
            Fact::Public(PublicFact::Compacted(_)) => Some(Self::Compaction),
            Fact::Public(PublicFact::Rewound(_)) => Some(Self::Rewind),
            Fact::Public(PublicFact::Edited(_)) => Some(Self::Edit),
            Fact::Private(_, Began(_) | Note(_) | Ended(_)) => Some(Self::Flush),
            Fact::Private(..) | Fact::Public(PublicFact::Erased(_)) => Some(Self::Aside),
            _ => None,
        }
    }
}

/// The events from `first` to `last` that are not lost.
pub(crate) fn events(
    history: &dyn History,
    first: Revision,
    last: Revision,
) -> impl DoubleEndedIterator<Item = Result<Event>> {
    (first.0.max(1)..=last.0).filter_map(|revision| history.event(Revision(revision)).transpose())
}

/// The events of these kinds from `first` to `last`, at a cost that follows their number.
pub(crate) fn landmarks(
    history: &dyn History,
    kinds: &[Landmark],
    first: Revision,
    last: Revision,
) -> Result<impl Iterator<Item = Result<Event>>> {
    let mut revisions = Vec::new();
    for kind in kinds {
        revisions
            .extend(history.landmarks(*kind)?.into_iter().filter(|it| (first..=last).contains(it)));
    }
    revisions.sort_unstable();
    let all = joined(revisions.iter().map(|it| (*it, *it)));
    history.expect(&Expected::Stretches { all, content: false })?;
    Ok(revisions.into_iter().filter_map(|revision| history.event(revision).transpose()))
}

impl SessionState {
    /// The same session as it was at an earlier revision.
    pub(crate) fn as_of(&self, history: &dyn History, revision: Revision) -> Result<Self> {
        if revision == self.revision {
            return Ok(self.clone());
        }
        let is_inherited = self.inherits(revision);
        // A fork's first event holds all that it needs of the earlier ones.
        let first = if is_inherited { Revision(1) } else { self.inherited().next() };
        let mut earlier = (first.0..=revision.0).rev().map(|it| milestone(history, Revision(it)));
        let kept = earlier.find_map(Result::transpose).transpose()?;
        let mut state = kept.unwrap_or_else(|| Self::new(self.key.clone()));
        state.key = self.key.clone();
        for event in events(history, first.max(state.revision.next()), revision) {
            state.apply(&event?);
        }
        state.revision = revision;
        Ok(if is_inherited { state.bequeathed_to(self) } else { state })
    }
}
