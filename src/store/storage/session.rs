//! One session as it stood at one moment, on any back end.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use parking_lot::Mutex;

use super::cache::{Aspect, Cache, Decoded, Key};
use super::lineage::Lineage;
use super::{Mark, Storage};
use crate::error::Result;
use crate::event::Event;
use crate::ids::{Revision, Sequence};
use crate::policy::compaction::segment::SegmentText;
use crate::projection::context::standing_at;
use crate::projection::session::SessionState;
use crate::projection::transcript::Tip;
use crate::projection::{History, Landmark};
use crate::recall::index::Block;
use crate::recall::source::{Original, Originals};
use crate::view::Parts;
use crate::view::repair::Loaded;

/// How a back end reads the events of one session.
pub(super) trait SessionEvents: History {
    /// The text of each part, or `None` where it was erased. Empty if the event was lost.
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>>;
}

/// Its events are fetched when they are asked for, and only once they are durable.
pub(crate) struct StoredSession<'a> {
    /// It may not be shown before [`Self::wait`] has returned.
    pub state: SessionState,
    /// The last recovery from a crash.
    pub recovered: Sequence,
    pub(super) storage: &'a dyn Storage,
    pub(super) lineage: Lineage<'a>,
    pub(super) events: Box<dyn SessionEvents + 'a>,
    cache: Arc<Cache>,
    /// Whether the events that are read go into the cache.
    pub(super) keeps_events: Cell<bool>,
    /// What has yet to be waited for.
    mark: Cell<Option<Mark>>,
}

impl<'a> StoredSession<'a> {
    /// `events` is asked only for revisions of the session's own, and only once `mark` is durable.
    pub(super) fn new(
        storage: &'a dyn Storage,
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
            lineage: Lineage::default(),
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

    pub(crate) fn tip(&self, revision: Revision) -> Result<Tip> {
        let standing = if revision == self.state.revision {
            self.state.standing
        } else {
            standing_at(self, revision)?
        };
        Ok(Tip { revision, branched: standing.branched })
    }

    /// Caches the messages that have just been committed onto this state, if its context is in the
    /// cache and so will soon want them. `messages` has one item for each event.
    pub(crate) fn keep(&self, events: &[Event], messages: &[Option<Cow<'_, str>>]) {
        let bytes = messages.iter().flatten().map(|it| 1024 + it.len()).sum();
        if self.cached_context().is_none() || !self.cache.has_room_for(bytes) {
            return;
        }
        for (event, json) in events.iter().zip(messages) {
            let Some(json) = json else { continue };
            let key = self.key(event.common.revision);
            let parts = || [Some(json.to_string().into())].into();
            self.cache.put(key, Aspect::Facts, || Decoded::Facts(event.clone().into()));
            self.cache.put(key, Aspect::Content, || Decoded::Content(parts()));
        }
    }

    /// Shows `work` the session's context. Of one that was read lately, only what is new is read.
    pub(crate) fn with_context<T>(&self, work: impl FnOnce(&Loaded) -> Result<T>) -> Result<T> {
        self.wait()?;
        let kept = self.cached_context().unwrap_or_default();
        let mut loaded = kept.lock();
        // The context holds all that it needs of its events, so they are not kept a second time.
        self.uncached(|| loaded.catch_up(self, &self.state))?;
        let context = || Decoded::Context(kept.clone(), loaded.bytes());
        self.cache.put(self.context_key(), Aspect::Context, context);
        work(&loaded)
    }

    /// Shows `visit` each block of recall's index, as far as `last`. Only what is not in the cache is read.
    pub(crate) fn each_block(
        &self,
        last: Revision,
        mut visit: impl FnMut(&Block) -> Result<()>,
    ) -> Result<()> {
        let mut after = Revision(0);
        while after < last {
            let key = self.key(after);
            let mut block = self.cache.block(key).unwrap_or_else(|| Block::after(after).into());
            if block.last < last && !block.is_full() {
                block = self.uncached(|| block.extended(self, last))?.into();
                self.cache.put_block(key, block.clone());
            }
            visit(&block)?;
            after = block.last;
        }
        Ok(())
    }

    /// It is kept, since a long message costs more to parse than to find.
    pub(crate) fn hit_text(&self, event: &Event) -> Result<Option<Arc<Original>>> {
        let key = self.key(event.common.revision);
        if let Some(Decoded::Original(original)) = self.cache.get(key, Aspect::Original) {
            return Ok(Some(original));
        }
        let original = self.uncached(|| Originals::of(self).read(event))?.map(Arc::new);
        let keep = |it: &Arc<Original>| {
            self.cache.put(key, Aspect::Original, || Decoded::Original(it.clone()));
        };
        Ok(original.inspect(keep))
    }

    /// The texts of the plan of `revision` that has this outline. They are kept, so that a
    /// compaction of many steps is not planned again for each.
    pub(crate) fn segment_texts(
        &self,
        revision: Revision,
        outline: (usize, u64),
        plan: impl FnOnce() -> Result<Arc<[SegmentText]>>,
    ) -> Result<Arc<[SegmentText]>> {
        let (key, aspect) = (self.key(revision), Aspect::Segments(outline));
        if let Some(Decoded::Segments(texts)) = self.cache.get(key, aspect) {
            return Ok(texts);
        }
        plan().inspect(|texts| self.cache.put(key, aspect, || Decoded::Segments(texts.clone())))
    }

    /// The events that `read` reads do not go into the cache.
    pub(crate) fn uncached<T>(&self, read: impl FnOnce() -> T) -> T {
        let before = self.keeps_events.replace(false);
        let it = read();
        self.keeps_events.set(before);
        it
    }

    fn cached_context(&self) -> Option<Arc<Mutex<Loaded>>> {
        match self.cache.get(self.context_key(), Aspect::Context)? {
            Decoded::Context(kept, _) => Some(kept),
            _ => None,
        }
    }

    /// A context belongs to no one event, so it has the revision that no event has.
    fn context_key(&self) -> Key {
        self.key(Revision(0))
    }

    fn key(&self, revision: Revision) -> Key {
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
