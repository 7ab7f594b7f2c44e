//! One session as it stood at one moment, on any back end, and the events that it holds itself.
//!
//! `lineage` adds the events that a fork inherits, and `derived` what is cached of its whole history.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::cache::{Aspect, Cache, Decoded, Key};
use crate::error::Result;
use crate::event::Event;
use crate::ids::{Revision, Sequence, SessionId};
use crate::projection::session::SessionState;
use crate::projection::{History, Landmark};
use crate::view::Parts;

/// A point in the log that a caller can wait for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    pub(super) sequence: Sequence,
    /// Tells it from the same number in a log that was cut back after a failed write.
    pub(super) recoveries: u64,
}

/// The part of a back end that a session still needs once it is loaded.
pub(crate) trait SessionSource {
    /// The session by its id. `None` if it has been pruned, or was lost.
    fn session_by_id(&self, id: SessionId) -> Result<Option<StoredSession<'_>>>;

    /// Returns once all up to `mark` is as durable as the store promises. It is apart from `commit`
    /// so that a caller can release its session first, and many commits can share one sync.
    fn durable(&self, mark: Mark) -> Result<()>;
}

/// How a back end reads the events of one session.
pub(super) trait SessionEvents: History {
    /// The text of each part, or `None` where it was erased. Empty if the event was lost.
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>>;
}

/// A loaded session. Its events are fetched when they are asked for, and only once they are durable.
pub(crate) struct StoredSession<'a> {
    /// It may not be shown before [`Self::wait`] has returned.
    pub state: SessionState,
    /// The last recovery from a crash.
    pub recovered: Sequence,
    pub(super) storage: &'a dyn SessionSource,
    /// The sources of a fork that have been needed so far, nearest first. It is a list, and not a
    /// chain of sessions, so that no depth of forks can exhaust the stack.
    pub(super) lineage: RefCell<Vec<Ancestor<'a>>>,
    pub(super) events: Box<dyn SessionEvents + 'a>,
    pub(super) cache: Arc<Cache>,
    /// Whether the events that are read go into the cache.
    pub(super) keeps_events: Cell<bool>,
    /// What has yet to be waited for.
    mark: Cell<Option<Mark>>,
}

/// A session from which a fork inherits events.
pub(super) struct Ancestor<'a> {
    /// `None` if all of it was lost to damage.
    pub session: Option<StoredSession<'a>>,
    /// It holds the revisions after this one, up to `until`.
    pub after: Revision,
    pub until: Revision,
    /// The first event of its fork. If a salvage has cut it short, it has since given the lost
    /// revisions to events that came after this one, and those are not the fork's.
    pub heir: SessionId,
}

impl<'a> StoredSession<'a> {
    /// `events` is asked only for revisions of the session's own, and only once `mark` is durable.
    pub(super) fn new(
        storage: &'a dyn SessionSource,
        state: SessionState,
        recovered: Sequence,
        mark: Mark,
        events: Box<dyn SessionEvents + 'a>,
        cache: Arc<Cache>,
    ) -> Self {
        Self {
            state,
            recovered,
            storage,
            lineage: RefCell::default(),
            events,
            cache,
            keeps_events: true.into(),
            mark: Some(mark).into(),
        }
    }

    /// Returns once all of this state may be shown.
    pub(crate) fn wait(&self) -> Result<()> {
        if let Some(mark) = self.mark.get() {
            self.storage.durable(mark)?;
            self.mark.set(None);
        }
        Ok(())
    }

    /// The events that `read` reads do not go into the cache.
    pub(crate) fn uncached<T>(&self, read: impl FnOnce() -> T) -> T {
        let before = self.keeps_events.replace(false);
        let it = read();
        self.keeps_events.set(before);
        it
    }

    pub(super) fn key(&self, revision: Revision) -> Key {
        Key { session: self.state.id, erased: self.state.erased, revision }
    }

    fn fetch<T: Default>(&self, revision: Revision, read: impl Fn() -> Result<T>) -> Result<T> {
        if revision <= self.state.inherited() || revision > self.state.revision {
            return Ok(T::default());
        }
        self.wait().and_then(|()| read())
    }
}

/// The events that the session holds itself. Those of a fork's sources come from `lineage`.
impl StoredSession<'_> {
    pub(super) fn own_event(&self, revision: Revision) -> Result<Option<Event>> {
        self.fetch(revision, || {
            let key = self.key(revision);
            if let Some(Decoded::Facts(event)) = self.cache.get(key, Aspect::Facts) {
                return Ok(Some(Arc::unwrap_or_clone(event)));
            }
            Ok(self.events.event(revision)?.inspect(|event| {
                if self.keeps_events.get() {
                    self.cache.put(key, Aspect::Facts, || Decoded::Facts(event.clone().into()));
                }
            }))
        })
    }

    pub(super) fn own_milestone(&self, revision: Revision) -> Result<Option<SessionState>> {
        self.fetch(revision, || self.events.milestone(revision))
    }

    pub(super) fn own_landmarks(&self, kind: Landmark) -> Result<Vec<Revision>> {
        self.fetch(self.state.revision, || self.events.landmarks(kind))
    }

    pub(super) fn own_parts(&self, revision: Revision) -> Result<Parts> {
        self.fetch(revision, || {
            let key = self.key(revision);
            if let Some(Decoded::Content(parts)) = self.cache.get(key, Aspect::Content) {
                return Ok(parts);
            }
            let texts = self.events.content(revision)?.into_iter();
            let parts: Parts = texts.map(|text| text.map(Into::into)).collect();
            if self.keeps_events.get() {
                self.cache.put(key, Aspect::Content, || Decoded::Content(parts.clone()));
            }
            Ok(parts)
        })
    }
}
