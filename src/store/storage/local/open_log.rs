//! A log together with the index derived from it, and the one place where events are appended.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::index::Index;
use super::publisher::{Publisher, warn_of};
use super::reserve::Reserve;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::event::fact::{Fact, StoreFact};
use crate::ids::Sequence;
use crate::log::Position;
use crate::log::segments::Segments;
use crate::log::writer::{Stage, Writer};
use crate::projection::clock;
use crate::projection::session::SessionState;
use crate::store::storage::cache::Cache;
use crate::store::storage::commit::Commit;
use crate::store::{Durability, Options};

/// The record of pruning more sessions than this starts a segment. Then no rewrite has to find room
/// for a copy of it.
const LARGE_PRUNE: usize = 256;

pub(super) struct OpenLog {
    pub segments: Arc<Segments>,
    /// `None` in a reader.
    pub writing: Option<(Arc<Writer>, Publisher)>,
    pub options: Arc<Options>,
    /// This is the commit lock. It includes commits that are not yet synced, so
    /// whoever learns something from it waits for that event before showing it.
    pub index: Mutex<Index>,
    /// It goes with the log, since one that is cut back gives its sequence numbers to other events.
    pub cache: Arc<Cache>,
}

/// A commit that is on its way to the disk.
pub(super) struct Queued {
    pub events: Vec<Event>,
    pub last: Sequence,
    /// The size that the reserve should have after it.
    pub reserve_bytes: u64,
}

impl OpenLog {
    pub(super) fn index(&self) -> Result<MutexGuard<'_, Index>> {
        let index = self.index.lock();
        match self.writing.as_ref().is_some_and(|(_, publisher)| publisher.is_spoiled()) {
            true => Err(Error::stale_index("the index is damaged")),
            false => Ok(index),
        }
    }

    fn writing(&self) -> Result<&(Arc<Writer>, Publisher)> {
        self.writing
            .as_ref()
            .ok_or_else(|| Error::bad_request("the store is open for reading only"))
    }

    pub(super) fn writer(&self) -> Result<&Writer> {
        Ok(&self.writing()?.0)
    }

    pub(super) fn publisher(&self) -> Result<&Publisher> {
        Ok(&self.writing()?.1)
    }

    /// The write or sync that has stopped the log.
    pub(super) fn failure(&self) -> Option<Error> {
        self.writing.as_ref()?.0.failure()
    }

    /// Returns once the event is as durable as the store promises.
    pub(super) fn wait(&self, sequence: Sequence) -> Result<()> {
        let stage = match self.options.durability {
            Durability::Synced => Stage::Synced,
            Durability::Unsynced => Stage::Written,
        };
        self.writing.as_ref().map_or(Ok(()), |(log, _)| log.wait(sequence, stage))
    }

    /// Whether nothing has been written where the log ended. Every change to a log starts there, so
    /// this takes two reads however many segments there are.
    pub(super) fn is_unchanged(&self) -> bool {
        let end = self.index.lock().position.location;
        self.segments.is_blank(end).unwrap_or(false)
    }

    /// The end of what may be read.
    pub(super) fn end(&self) -> Result<Position> {
        let end = self.index()?.position;
        self.wait(end.last()).map(|()| end)
    }

    /// Queues `commit`, unless a session is no longer as its caller saw it. It is taken only once
    /// nothing can find the index stale.
    pub(super) fn commit(
        &self,
        base: Option<&SessionState>,
        commit: &mut Commit,
    ) -> Result<Option<Queued>> {
        let now_ms = self.options.now_ms();
        let mut index = self.index()?;
        let mut fits = base.map_or(Ok(true), |base| index.pin_if_at(base))?;
        for other in commit.other_bases() {
            fits &= index.pin_if_at(other)?;
        }
        let mut is_large_prune = false;
        for fact in commit.facts() {
            let Fact::Store(StoreFact::Pruned(sessions)) = fact else { continue };
            is_large_prune = sessions.len() > LARGE_PRUNE;
            for it in sessions {
                fits &= index.by_id(it.id)?.is_some_and(|row| row.state.chain == it.chain);
            }
        }
        if !fits {
            return Ok(None);
        }
        if is_large_prune {
            self.writer()?.seal()?;
        }
        let from_ms = index.store.written_ms;
        if clock::is_set_back(from_ms, now_ms) {
            let record = Commit::of_store(StoreFact::ClockSetBack { from_ms }, None);
            self.append(&mut index, None, record, now_ms)?;
        }
        let written_ms = now_ms.max(index.store.written_ms);
        let events = self.append(&mut index, base, std::mem::take(commit), written_ms)?;
        if index.wants_batch(self.options.tuning.batch_events) {
            self.publisher()?.start(&mut index);
        }
        let (last, reserve_bytes) = (index.position.last(), Reserve::wanted(&index));
        Ok(Some(Queued { events, last, reserve_bytes }))
    }

    /// Numbers, queues and folds one commit. The row of `base` must be pinned.
    pub(super) fn append(
        &self,
        index: &mut Index,
        base: Option<&SessionState>,
        commit: Commit,
        written_ms: i64,
    ) -> Result<Vec<Event>> {
        let log = self.writer()?;
        let (events, payloads) = commit.place(base, index.position.next, written_ms)?;
        let (locations, end) = log.push(&payloads)?;
        index.position = end;
        let ends = locations.iter().skip(1).chain([&end.location]);
        let mut frames = events.iter().zip(&locations).zip(ends);
        let folded = self.segments.header(end.location.segment).and_then(|segment| {
            frames.try_for_each(|((it, at), end)| index.apply(it, segment, at.offset..end.offset))
        });
        // The commit stands whatever becomes of the index, so this is not the caller's error.
        if let Err(cause) = folded {
            tracing::warn!("{cause}");
            self.publisher()?.spoil();
        }
        Ok(events)
    }

    /// Makes sure that nothing more is appended to this segment.
    pub(super) fn seal(&self, segment: Sequence) -> Result<()> {
        let _commits_wait = self.index.lock();
        if self.segments.after(segment).is_none() { self.writer()?.seal() } else { Ok(()) }
    }

    /// Appends an event of the store itself, and syncs it.
    pub(super) fn record(&self, fact: StoreFact) -> Result<()> {
        // Syncing first lets the event vouch for all that precedes it.
        self.writer()?.sync()?;
        self.commit(None, &mut Commit::of_store(fact, None))?;
        self.writer()?.sync()
    }

    /// Records a clean close, and publishes the index.
    pub(super) fn close(self) -> Result<()> {
        let Some((log, publisher)) = &self.writing else { return Ok(()) };
        if self.index()?.store.unclosed {
            self.record(StoreFact::Closed)?;
        }
        log.trim()?;
        warn_of(publisher.publish(&self.index));
        Ok(())
    }
}
