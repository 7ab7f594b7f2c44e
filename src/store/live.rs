//! A log together with the catalog derived from it, and the one place where events are appended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::catalog::Catalog;
use super::options::{Durability, Options};
use crate::error::{Error, Result};
use crate::event::content::Packed;
use crate::event::fact::{Fact, StoreFact};
use crate::event::{Common, Event, Hash, RequestMark, codec};
use crate::ids::{Sequence, SessionId};
use crate::log::Position;
use crate::log::segment::Segments;
use crate::log::writer::{Stage, Writer};
use crate::policy::decision::Origin;
use crate::projection::session::SessionState;

pub(crate) struct Live {
    pub segments: Arc<Segments>,
    /// `None` in a reader.
    pub(super) log: Option<Writer>,
    pub(super) options: Arc<Options>,
    /// Holding this is the turn to append. It includes commits that are not yet synced, so
    /// whoever learns something from it waits for that event before showing it.
    pub(super) catalog: Mutex<Catalog>,
    /// A batch was lost on its way to sled.
    pub(super) spoiled: AtomicBool,
}

/// An event that lacks only its place in the log.
pub(super) struct Ready {
    pub fact: Fact,
    pub content: Packed,
    pub origin: Origin,
}

impl Live {
    pub(super) fn catalog(&self) -> Result<MutexGuard<'_, Catalog>> {
        let catalog = self.catalog.lock();
        match self.spoiled.load(Ordering::Relaxed) {
            true => Err(Error::stale_index("a batch could not be written to the index")),
            false => Ok(catalog),
        }
    }

    pub(super) fn writer(&self) -> Result<&Writer> {
        self.log.as_ref().ok_or_else(|| Error::bad_request("the store is open for reading only"))
    }

    /// Returns once the event is as durable as the store promises.
    pub(super) fn wait(&self, sequence: Sequence) -> Result<()> {
        let stage = match self.options.durability {
            Durability::Synced => Stage::Synced,
            Durability::Unsynced => Stage::Written,
        };
        self.log.as_ref().map_or(Ok(()), |log| log.wait(sequence, stage))
    }

    /// The end of what may be read.
    pub(crate) fn end(&self) -> Result<Position> {
        let end = self.catalog()?.position;
        self.wait(end.last()).map(|()| end)
    }

    pub(crate) fn states(&self) -> Result<Vec<SessionState>> {
        let catalog = self.catalog()?;
        let (states, end) = (catalog.states()?, catalog.position);
        drop(catalog);
        self.wait(end.last()).map(|()| states)
    }

    /// Queues one commit, of a session or else of the store. The caller waits for it.
    pub(super) fn enqueue(
        &self,
        session: Option<&SessionState>,
        commit: Vec<Ready>,
        mut request: Option<RequestMark>,
    ) -> Result<Vec<Event>> {
        let (log, now_ms) = (self.writer()?, self.options.now_ms());
        let mut catalog = self.catalog()?;
        let (first, count) = (catalog.position.next, commit.len());
        let id = session
            .map_or(SessionId::default(), |it| if it.revision.0 == 0 { first } else { it.id });
        if session.is_some() && id != first {
            catalog.pin(id)?;
        }
        let written_ms = now_ms.max(catalog.ledger.written_ms);
        let (mut revision, mut chain) =
            session.map(|it| (it.revision, it.chain)).unwrap_or_default();
        let (mut events, mut payloads) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (index, Ready { fact, content, origin }) in commit.into_iter().enumerate() {
            revision = session.map_or(revision, |_| revision.next());
            let common = Common {
                session: id,
                revision,
                written_ms,
                recorded_ms: origin.recorded_ms,
                key: session.filter(|_| revision.0.is_power_of_two()).map(|it| it.key.clone()),
                request: request.take(),
                source: origin.source,
            };
            let (sequence, ends_commit) = (Sequence(first.0 + index as u64), index + 1 == count);
            let mut event = Event {
                sequence,
                common,
                fact,
                chain: Hash::default(),
                ends_commit,
                is_erased: false,
            };
            payloads.push(codec::encode(&mut event, content, &chain)?);
            chain = event.chain;
            events.push(event);
        }
        let (locations, end) = log.push(&payloads)?;
        catalog.position = end;
        for (event, location) in events.iter().zip(locations) {
            catalog.apply(event, location)?;
        }
        if catalog.wants_saving(self.options.tuning.batch_events) {
            log.sync()?;
            // The commit stands whatever becomes of the index, so this is not the caller's error.
            if let Err(cause) = catalog.save(&self.segments) {
                tracing::warn!("{cause}");
                self.spoiled.store(true, Ordering::Relaxed);
            }
        }
        Ok(events)
    }

    /// Appends an event of the store itself, and syncs it.
    pub(super) fn record(&self, fact: StoreFact, request: Option<RequestMark>) -> Result<()> {
        // Syncing first lets the event vouch for all that precedes it.
        self.writer()?.sync()?;
        let ready = Ready {
            fact: Fact::Store(fact),
            content: Packed::default(),
            origin: Origin::default(),
        };
        self.enqueue(None, vec![ready], request)?;
        self.writer()?.sync()
    }

    /// Records a clean close, and saves the catalog.
    pub(super) fn close(self) -> Result<()> {
        let Some(log) = &self.log else { return Ok(()) };
        if self.catalog()?.ledger.unclosed {
            self.record(StoreFact::Closed, None)?;
        }
        log.trim()?;
        let mut catalog = self.catalog.into_inner();
        if !self.spoiled.into_inner() {
            match catalog.save(&self.segments) {
                Ok(()) => catalog.close(),
                Err(cause) => tracing::warn!("{cause}"),
            }
        }
        Ok(())
    }
}
