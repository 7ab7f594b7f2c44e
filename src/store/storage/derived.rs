//! What is derived from a session's history and kept in the cache: its context, recall's index, and
//! the texts of a planned compaction.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::StoredSession;
use super::cache::{Aspect, Decoded, Key};
use crate::error::Result;
use crate::event::Event;
use crate::ids::Revision;
use crate::policy::compaction::segment::SegmentText;
use crate::recall::index::Block;
use crate::recall::source::{Original, Originals};
use crate::view::repair::Loaded;

impl StoredSession<'_> {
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

    /// The text of an event that recall has found. It is cached, since a long message costs more to
    /// parse than to find.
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
}
