//! Writing a whole log from start to end, with the sequence numbers that its frames already have.
//! It syncs once a segment, since nobody reads it until it is finished.

use std::path::PathBuf;
use std::sync::Arc;

use super::history::History;
use crate::error::{IoContext, Result};
use crate::event::content::{Packed, random};
use crate::event::fact::{Fact, Gap, StoreFact};
use crate::event::{Common, Event, Hash, codec};
use crate::ids::Sequence;
use crate::log::Position;
use crate::log::disk::{Disk, DiskFile};
use crate::log::frame::{Payload, Stamp};
use crate::log::segment::{self, HEADER_BYTES, Header};
use crate::log::window::SEQUENTIAL;
use crate::log::writer::SEGMENT_BYTES;

pub(super) struct NewLog {
    disk: Arc<dyn Disk>,
    header: Header,
    file: Arc<dyn DiskFile>,
    /// Where `queue` goes in the file.
    offset: u64,
    queue: Vec<u8>,
    next: Sequence,
}

/// An event of the store that a copy adds, as a commit by itself.
pub(super) fn own_event(
    sequence: Sequence,
    fact: StoreFact,
    written_ms: i64,
) -> Result<(Event, Payload)> {
    let mut event = Event {
        sequence,
        common: Common { written_ms, ..Common::default() },
        fact: Fact::Store(fact),
        chain: Hash::default(),
        ends_commit: true,
        is_erased: false,
    };
    codec::encode(&mut event, Packed::default(), &Hash::default()).map(|it| (event, it))
}

impl NewLog {
    /// With a store id of its own, so that no index or segment of another log passes for its own.
    pub(super) fn create(disk: Arc<dyn Disk>) -> Result<Self> {
        Self::start(disk, Header::new(random()?, Position::START.next))
    }

    fn start(disk: Arc<dyn Disk>, header: Header) -> Result<Self> {
        let (file, offset) = (segment::install(&*disk, header)?, HEADER_BYTES as u64);
        Ok(Self { disk, header, file, offset, queue: Vec::new(), next: header.first })
    }

    /// The sequence number that the next frame must have.
    pub(super) fn next(&self) -> Sequence {
        self.next
    }

    pub(super) fn push(&mut self, payload: &Payload, stamp: Stamp) -> Result<()> {
        if stamp.starts_commit && self.offset >= SEGMENT_BYTES {
            Payload::seal().encode(Stamp::alone(self.next), &mut self.queue);
            self.finish()?;
            *self = Self::start(self.disk.clone(), Header { first: self.next, ..self.header })?;
        }
        // All of this log is durable before any of it is read, so each frame can vouch for the last.
        payload.encode(Stamp { synced: Stamp::alone(self.next).synced, ..stamp }, &mut self.queue);
        self.next.0 += payload.span();
        if self.queue.len() >= SEQUENTIAL { self.write() } else { Ok(()) }
    }

    /// The event and its filler are commits of their own, since a rewrite stamps any filler so.
    pub(super) fn gap(&mut self, gap: Gap, written_ms: i64) -> Result<()> {
        let (sequence, rest) = (self.next, gap.last.0 - self.next.0);
        let (_, payload) = own_event(sequence, StoreFact::Gap(gap), written_ms)?;
        self.push(&payload, Stamp::alone(sequence))?;
        if rest > 0 { self.push(&Payload::filler(rest), Stamp::alone(self.next)) } else { Ok(()) }
    }

    /// Ends the copy of a database, since in a folder every filler must be accounted for.
    pub(super) fn account_for_skipped(&mut self, history: &History) -> Result<()> {
        let count @ 1.. = history.skipped else { return Ok(()) };
        let (_, payload) =
            own_event(self.next, StoreFact::Skipped { count }, history.store.written_ms)?;
        self.push(&payload, Stamp::alone(self.next))
    }

    /// Makes all that was pushed durable.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.write()?;
        self.file.sync().or_cannot("sync", &self.path())
    }

    fn write(&mut self) -> Result<()> {
        self.file.write(self.offset, &self.queue).or_cannot("write", &self.path())?;
        self.offset += self.queue.len() as u64;
        self.queue.clear();
        Ok(())
    }

    fn path(&self) -> PathBuf {
        self.disk.path().join(segment::name(self.header.first))
    }
}
