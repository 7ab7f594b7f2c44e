//! One session as it stood at one moment, on any back end.

use std::cell::Cell;

use super::{Mark, Storage};
use crate::error::Result;
use crate::event::Event;
use crate::ids::{Revision, Sequence};
use crate::projection::context::standing_at;
use crate::projection::session::SessionState;
use crate::projection::transcript::Tip;
use crate::projection::{History, Landmark};
use crate::view::Content;

/// How a back end reads the events of one session.
pub(super) trait SessionEvents: Content {
    /// The revisions of these events, in order. There may be some that came after it was loaded.
    fn landmarks(&self, kind: Landmark) -> Result<Vec<Revision>>;
}

/// Its events are fetched when they are asked for, and only once they are durable.
pub(crate) struct StoredSession<'a> {
    /// It may not be shown before [`Self::wait`] has returned.
    pub state: SessionState,
    /// The last recovery from a crash.
    pub recovered: Sequence,
    storage: &'a dyn Storage,
    events: Box<dyn SessionEvents + 'a>,
    /// What has yet to be waited for.
    mark: Cell<Option<Mark>>,
}

impl<'a> StoredSession<'a> {
    /// `events` is asked only for revisions that `state` has, and only once `mark` is durable.
    pub(super) fn new(
        storage: &'a dyn Storage,
        state: SessionState,
        recovered: Sequence,
        mark: Mark,
        events: Box<dyn SessionEvents + 'a>,
    ) -> Self {
        Self { state, recovered, storage, events, mark: Some(mark).into() }
    }

    /// Returns once all of this state may be shown.
    pub(crate) fn wait(&self) -> Result<()> {
        if let Some(mark) = self.mark.get() {
            self.storage.durable(mark)?;
            self.mark.set(None);
        }
        Ok(())
    }

    pub(crate) fn tip(&self, revision: Revision) -> Result<Tip> {
        let standing = if revision == self.state.revision {
            self.state.standing
        } else {
            standing_at(self, revision)?
        };
        Ok(Tip { revision, branched: standing.branched })
    }

    /// The events of one kind up to `last`, at a cost that follows their number.
    pub(crate) fn landmarks(
        &self,
        kind: Landmark,
        last: Revision,
    ) -> Result<impl Iterator<Item = Result<Event>>> {
        let revisions = self.events.landmarks(kind)?.into_iter().take_while(move |it| *it <= last);
        Ok(revisions.filter_map(|revision| self.event(revision).transpose()))
    }

    fn fetch<T: Default>(&self, revision: Revision, read: impl Fn() -> Result<T>) -> Result<T> {
        if revision == Revision(0) || revision > self.state.revision {
            return Ok(T::default());
        }
        self.wait().and_then(|()| read())
    }
}

impl History for StoredSession<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        self.fetch(revision, || self.events.event(revision))
    }

    fn milestone(&self, revision: Revision) -> Result<Option<SessionState>> {
        self.fetch(revision, || self.events.milestone(revision))
    }
}

impl Content for StoredSession<'_> {
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>> {
        self.fetch(revision, || self.events.content(revision))
    }
}
