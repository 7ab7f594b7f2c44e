//! Reading one session's events from the log, at the places that the index gives.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use parking_lot::MutexGuard;

use super::decoding::{decode, unpack};
use super::index::{Index, Indexed, Offsets, run};
use super::open_log::OpenLog;
use super::shared_log::{Local, Seen};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::event::fact::Erasure;
use crate::event::snapshot::PartRef;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::frame::Frame;
use crate::log::window::Window;
use crate::policy::decision::no_such_session;
use crate::projection::session::SessionState;
use crate::projection::{History, Landmark};
use crate::store::storage::session::SessionEvents;
use crate::store::storage::{Mark, SessionSource, StoredSession};

/// A read asks for the facts of its events, and then for their content. A frame up to this size is
/// read whole for the first, and held for the second.
const WHOLE_FRAME_BYTES: usize = 16 << 10;
const HELD_FRAMES: usize = 1024;

/// It holds no lock. If the log is rewritten under it, it looks its places up again.
struct Events<'a> {
    local: &'a Local,
    places: RefCell<Places>,
}

/// Where a session's events are, in one state of the segment files.
struct Places {
    seen: Seen,
    row: Arc<Indexed>,
    /// Content that is to be erased is hidden from the moment that the intent is logged.
    erasures: Vec<Erasure>,
    /// The sequence numbers that were last used, by the number of their run.
    run: Option<(u64, Vec<Option<u64>>)>,
    offsets: Option<Offsets>,
    held: HashMap<Revision, (Frame, Window)>,
}

impl SessionSource for Local {
    fn session_by_id(&self, id: SessionId) -> Result<Option<StoredSession<'_>>> {
        self.with(|log| load_by_id(self, log, id))
    }

    fn durable(&self, mark: Mark) -> Result<()> {
        self.with(|log| match self.recoveries.load(Ordering::Relaxed) == mark.recoveries {
            true => log.wait(mark.sequence),
            // That sequence number may be another event's by now.
            false => Err(Error::new(ErrorCode::MustReopen, "a write failed during the request")),
        })
    }
}

pub(super) fn load<'a>(
    local: &'a Local,
    log: &OpenLog,
    key: &SessionKey,
) -> Result<StoredSession<'a>> {
    let index = log.index()?;
    let row = index.by_key(key)?.unwrap_or_else(|| Indexed::new(key.clone()).into());
    Ok(stored(local, log, index, row))
}

fn load_by_id<'a>(
    local: &'a Local,
    log: &OpenLog,
    id: SessionId,
) -> Result<Option<StoredSession<'a>>> {
    let index = log.index()?;
    if let Some(row) = index.by_id(id)? {
        return Ok(Some(stored(local, log, index, row)));
    }
    let pruned = index.pruned;
    drop(index);
    log.wait(pruned).map(|()| None)
}

fn stored<'a>(
    local: &'a Local,
    log: &OpenLog,
    index: MutexGuard<'_, Index>,
    row: Arc<Indexed>,
) -> StoredSession<'a> {
    // A session may be missing only by a prune that is not yet durable.
    let mark =
        local.mark(if row.state.revision.0 == 0 { index.pruned } else { row.state.sequence });
    let (places, recovered) = (Places::new(log, &index, row), index.store.recovered);
    drop(index);
    let state = places.row.state.clone();
    let events = Box::new(Events { local, places: places.into() });
    StoredSession::new(local, state, recovered, mark, events, log.cache.clone())
}

impl Places {
    fn new(log: &OpenLog, index: &Index, row: Arc<Indexed>) -> Self {
        let (erasures, held) = (index.store.intents.erasures_of(row.state.id), HashMap::default());
        Self { seen: Seen::of(log), row, erasures, run: None, offsets: None, held }
    }

    /// The index of `log`, unless the session has been pruned since it was loaded.
    fn index<'l>(&self, log: &'l OpenLog) -> Result<(MutexGuard<'l, Index>, Arc<Indexed>)> {
        let (old, index) = (&self.row.state, log.index()?);
        let row = index.by_id(old.id)?.ok_or_else(|| no_such_session(&old.key))?;
        if row.state.revision < old.revision {
            return Err(Error::new(ErrorCode::MustReopen, "the log was cut back during the read"));
        }
        Ok((index, row))
    }

    /// Makes these the places in `log`, if the files have changed.
    fn follow(&mut self, log: &OpenLog) -> Result<()> {
        if !self.seen.is_of(log) {
            let places = self.index(log).map(|(index, row)| Self::new(log, &index, row))?;
            log.wait(places.row.state.sequence)?;
            *self = places;
        }
        Ok(())
    }

    /// `None` if the event was lost.
    fn frame(&mut self, log: &OpenLog, revision: Revision) -> Result<Option<(Frame, Window)>> {
        let (number, index) = run::place(revision.0);
        if self.run.as_ref().is_none_or(|(held, _)| *held != number) {
            self.run = Some((number, self.index(log)?.0.run(&self.row, number)?));
        }
        let sequence = self.run.as_ref().and_then(|(_, run)| run.get(index).copied());
        let sequence = sequence.ok_or_else(|| Error::stale_index("a run of the index is short"))?;
        let Some(sequence) = sequence.map(Sequence) else { return Ok(None) };
        let offsets = match self.offsets.take().filter(|offsets| offsets.holds(sequence)) {
            Some(offsets) => offsets,
            // A prune that has just taken the event is no fault of the index.
            None => Offsets::of(&log.index, &log.segments, sequence)
                .or_else(|cause| self.index(log).and(Err(cause)))?,
        };
        self.offsets.insert(offsets).frame(&log.segments, sequence, WHOLE_FRAME_BYTES).map(Some)
    }
}

impl Events<'_> {
    fn read<T>(&self, read: impl Fn(&mut Places, &OpenLog) -> Result<T>) -> Result<T> {
        let mut places = self.places.borrow_mut();
        self.local.with(|log| places.follow(log).and_then(|()| read(&mut places, log)))
    }
}

impl History for Events<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        self.read(|places, log| {
            let Some((frame, window)) = places.frame(log, revision)? else { return Ok(None) };
            let (mut event, first) =
                (decode(&log.segments, &frame)?, PartRef { revision, index: 0 });
            event.is_erased |= places.erasures.iter().any(|it| it.covers(first));
            if (event.common.session, event.common.revision) != (places.row.state.id, revision) {
                return Err(Error::stale_index("the index points to another event"));
            }
            // Each keeps its file open, so all are of one segment.
            let is_apart =
                |(other, _): &(Frame, _)| other.location.segment != frame.location.segment;
            if places.held.values().next().is_some_and(is_apart) {
                places.held.clear();
            }
            if places.held.len() < HELD_FRAMES {
                places.held.insert(revision, (frame, window));
            }
            Ok(Some(event))
        })
    }

    fn milestone(&self, revision: Revision) -> Result<Option<SessionState>> {
        self.read(|places, log| log.index()?.milestone(places.row.state.id, revision))
    }

    fn landmarks(&self, kind: Landmark) -> Result<Vec<Revision>> {
        self.read(|places, log| {
            let landmarks = places.index(log)?.0.landmarks(places.row.state.id, kind);
            landmarks.revisions()
        })
    }
}

impl SessionEvents for Events<'_> {
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>> {
        self.read(|places, log| {
            let held = places.held.remove(&revision).map(Ok);
            let Some(found) = held.or_else(|| places.frame(log, revision).transpose()) else {
                return Ok(Vec::new());
            };
            let (frame, mut window) = found?;
            unpack(&log.segments, (&frame, &mut window), revision, &places.erasures)
        })
    }
}
