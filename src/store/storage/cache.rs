//! Events and contexts as they were last decoded, and recall's indexes, within a bound on their
//! bytes, for any back end.
//!
//! Nothing in it ever needs correcting. An event changes only by an erasure, and each key holds its
//! session's last erasure. So a session that is loaded after one cannot reach what was kept before
//! it, and a pruned session cannot be loaded at all.

use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::OptionsBuilder;

use crate::event::Event;
use crate::event::fact::{Fact, PrivateFact, PublicFact};
use crate::event::snapshot::Item;
use crate::ids::{Revision, SessionId};
use crate::policy::compaction::segment::SegmentText;
use crate::projection::store::Intents;
use crate::recall::index::Block;
use crate::recall::source::Original;
use crate::view::Parts;
use crate::view::repair::Loaded;

/// Each has its own lock, and an equal share of the bytes.
const SHARDS: usize = 2;
/// The share for what has been used more than once. The rest takes what is new, which in an active
/// session is about to be read.
const PROVEN_SHARE: f64 = 0.6;
/// What the cache and the allocator take for an item, beside the item's own bytes.
const ITEM_BYTES: usize = 256;

/// One event, as a session with this last erasure shows it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub session: SessionId,
    pub erased: Revision,
    pub revision: Revision,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Aspect {
    Facts,
    Content,
    /// The event's text as recall shows it.
    Original,
    /// The session's context, which is kept under revision 0.
    Context,
    /// The texts of a compaction that was planned at this revision, by its count of segments and
    /// its tokens afterwards.
    Segments((usize, u64)),
}

#[derive(Clone)]
pub(super) enum Decoded {
    Facts(Arc<Event>),
    Content(Parts),
    Original(Arc<Original>),
    /// A context, and its size in bytes.
    Context(Arc<Mutex<Loaded>>, usize),
    Segments(Arc<[SegmentText]>),
}

impl Decoded {
    /// `None` for the kinds of event that no context is made from.
    fn bytes(&self) -> Option<usize> {
        Some(match self {
            Self::Facts(event) => {
                let own = match &event.fact {
                    Fact::Public(PublicFact::Message(it))
                    | Fact::Private(_, PrivateFact::Message(it)) => {
                        it.call_ids.iter().map(|id| 48 + id.len()).sum()
                    }
                    fact => {
                        let erased =
                            fact.erasure().map_or(0, |it| it.events.len() + it.parts.len());
                        let it = fact.snapshot()?;
                        1024 + size_of::<Item>() * it.items.len()
                            + 16 * (it.measured.len() + erased)
                    }
                };
                size_of::<Event>() + event.common.source.as_ref().map_or(0, String::len) + own
            }
            Self::Content(parts) => {
                parts.iter().map(|part| 80 + part.as_ref().map_or(0, |text| text.len())).sum()
            }
            Self::Original(it) => size_of::<Original>() + it.role.len() + it.text.capacity(),
            Self::Context(_, bytes) => *bytes,
            Self::Segments(all) => all.iter().map(|it| size_of_val(it) + it.text.capacity()).sum(),
        })
    }
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<(Key, Aspect), (Decoded, u64)> for ByBytes {
    fn weight(&self, _: &(Key, Aspect), (_, bytes): &(Decoded, u64)) -> u64 {
        *bytes
    }
}

impl quick_cache::Weighter<Key, Arc<Block>> for ByBytes {
    fn weight(&self, _: &Key, block: &Arc<Block>) -> u64 {
        (ITEM_BYTES + block.bytes()) as u64
    }
}

/// Each with its bytes.
type Items = quick_cache::sync::Cache<(Key, Aspect), (Decoded, u64), ByBytes>;

pub(crate) struct Cache {
    /// `None` if it has no room at all.
    items: Option<Items>,
    bytes: usize,
    /// Recall's indexes, each block under the last revision before it. They have a bound of their own,
    /// so that one wide search cannot drive out the contexts.
    blocks: quick_cache::sync::Cache<Key, Arc<Block>, ByBytes>,
}

impl Cache {
    pub(super) fn new(bytes: usize, recall_bytes: usize) -> Self {
        let (hasher, lifecycle) = Default::default();
        // So few items make one shard, which has room for the largest block.
        let blocks =
            quick_cache::sync::Cache::with(1, recall_bytes as u64, ByBytes, hasher, lifecycle);
        let options = OptionsBuilder::new()
            .shards(SHARDS)
            .hot_allocation(PROVEN_SHARE)
            .weight_capacity(bytes as u64)
            .estimated_items_capacity((bytes / 1024).min(1 << 24))
            .build();
        let items = options.ok().filter(|_| bytes > 0).map(|options| {
            let (hasher, lifecycle) = Default::default();
            quick_cache::sync::Cache::with_options(options, ByBytes, hasher, lifecycle)
        });
        Self { items, bytes, blocks }
    }

    /// Whether so many bytes can come in at once without driving out most of the rest.
    pub(super) fn has_room_for(&self, bytes: usize) -> bool {
        bytes < self.bytes / 8
    }

    pub(super) fn get(&self, key: Key, aspect: Aspect) -> Option<Decoded> {
        self.items.as_ref()?.get(&(key, aspect)).map(|(decoded, _)| decoded)
    }

    /// `decoded` is called only if there is a cache.
    pub(super) fn put(&self, key: Key, aspect: Aspect, decoded: impl FnOnce() -> Decoded) {
        let Some(items) = &self.items else { return };
        let decoded = decoded();
        if let Some(bytes) = decoded.bytes() {
            items.insert((key, aspect), (decoded, (ITEM_BYTES + bytes) as u64));
        }
    }

    pub(super) fn block(&self, key: Key) -> Option<Arc<Block>> {
        self.blocks.get(&key)
    }

    pub(super) fn put_block(&self, key: Key, block: Arc<Block>) {
        self.blocks.insert(key, block);
    }

    /// Frees all that it has of the sessions that are being erased from or pruned.
    pub(super) fn forget(&self, intents: &Intents) {
        let mut sessions = intents.to_prune.clone();
        sessions.extend(intents.to_erase.iter().map(|(session, _)| session));
        self.items.iter().for_each(|it| it.retain(|(key, _), _| !sessions.contains(&key.session)));
        self.blocks.retain(|key, _| !sessions.contains(&key.session));
    }

    #[cfg(test)]
    pub(super) fn used_bytes(&self) -> u64 {
        self.items.as_ref().map_or(0, |items| items.weight())
    }
}
