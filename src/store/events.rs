//! Reading the log itself, and following it as it grows.

use std::collections::{HashMap, VecDeque, hash_map};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::engine::Engine;
use super::live::Live;
use super::reader::Reader;
use super::session_view::SessionView;
use crate::error::Result;
use crate::event::fact::Fact;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::Position;
use crate::log::scan::Scan;
use crate::projection::History;
use crate::view::Content;
use crate::view::event::EventRecord;

/// One read takes about this much memory.
const BATCH_BYTES: usize = 1 << 20;

/// Events in the order of the log, with no gap and no repeat.
///
/// The iterator ends where the log does, and goes on after [`Events::wait`]. To resume in another
/// process, start from the number after the last event that you handled.
///
/// ```
/// # use std::time::Duration;
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = turnstore::Store::open(&folder)?;
/// let mut events = turnstore::Reader::open(&folder)?.events(turnstore::Sequence(1));
/// store.session("chat")?.append(&[r#"{"role":"user","content":"Hello"}"#])?;
///
/// assert!(events.wait(Duration::from_secs(60))?);
/// assert_eq!(events.next().unwrap()?.kind, "message");
/// # Ok::<(), turnstore::Error>(())
/// ```
pub struct Events {
    engine: Arc<Engine>,
    private: bool,
    cursor: Cursor,
    batch: Batch,
    /// An error has been returned, so the iterator ends rather than repeat it.
    failed: bool,
}

enum Cursor {
    /// The position saves looking for the event again, as long as no segment is rewritten.
    Store {
        next: Sequence,
        position: Option<(u64, Position)>,
    },
    Session {
        key: SessionKey,
        id: Option<SessionId>,
        next: Revision,
        last: Option<Revision>,
    },
}

#[derive(Default)]
struct Batch {
    records: VecDeque<EventRecord>,
    bytes: usize,
}

impl Batch {
    fn has_room(&self) -> bool {
        self.bytes < BATCH_BYTES
    }

    fn push(&mut self, record: EventRecord) {
        self.bytes += record.bytes();
        self.records.push_back(record);
    }
}

impl Reader {
    /// The public events of the whole store, from the sequence number `from` on.
    pub fn events(&self, from: Sequence) -> Events {
        Events::new(self.engine.clone(), Cursor::Store { next: from, position: None })
    }
}

impl SessionView {
    /// The public events of this session, from the revision `from` on.
    pub fn events(&self, from: Revision) -> Events {
        Events::new(
            self.engine.clone(),
            Cursor::Session { key: self.key.clone(), id: None, next: from, last: self.at },
        )
    }
}

impl Events {
    fn new(engine: Arc<Engine>, cursor: Cursor) -> Self {
        Self { engine, private: false, cursor, batch: Batch::default(), failed: false }
    }

    setters! {
        /// Also the events of flushes.
        private: bool,
    }

    /// Waits until there is an event to take, and says whether there is.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        // A reader in another process has no way to be told, and each look costs it a few reads.
        let pause = Duration::from_millis(if self.engine.is_writer() { 5 } else { 50 });
        let start = Instant::now();
        self.failed = false;
        loop {
            if self.batch.records.is_empty() {
                self.engine.refresh()?;
                self.fill()?;
            }
            let left = timeout.saturating_sub(start.elapsed());
            if !self.batch.records.is_empty() || left.is_zero() {
                return Ok(!self.batch.records.is_empty());
            }
            std::thread::sleep(pause.min(left));
        }
    }

    /// What precedes an error is handed out first; the next read meets the error again.
    fn fill(&mut self) -> Result<()> {
        let Self { engine, private, cursor, batch, .. } = self;
        batch.bytes = 0;
        let filled = engine.with(|live| cursor.read(live, *private, batch));
        if batch.records.is_empty() { filled } else { Ok(()) }
    }
}

impl Iterator for Events {
    type Item = Result<EventRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.batch.records.is_empty()
            && !self.failed
            && let Err(error) = self.fill()
        {
            self.failed = true;
            return Some(Err(error));
        }
        self.batch.records.pop_front().map(Ok)
    }
}

impl std::fmt::Debug for Events {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Events").field("private", &self.private).finish_non_exhaustive()
    }
}

impl Cursor {
    fn read(&mut self, live: &Live, private: bool, batch: &mut Batch) -> Result<()> {
        match self {
            Self::Store { next, position } => read_store(live, next, position, private, batch),
            Self::Session { key, id, next, last } => {
                let stored = live.session(key)?;
                let state = &stored.state;
                // The key has been pruned and used again.
                if state.revision.0 > 0 && id.replace(state.id).is_some_and(|old| old != state.id) {
                    *next = Revision(1);
                }
                while batch.has_room()
                    && *next <= state.revision.min(last.unwrap_or(state.revision))
                {
                    let shown = stored
                        .event(*next)?
                        .filter(|it| private || !matches!(it.fact, Fact::Private(..)));
                    if let Some(event) = shown {
                        batch.push(EventRecord::new(
                            event,
                            Some(key.clone()),
                            stored.content(*next)?,
                        ));
                    }
                    *next = next.next();
                }
                Ok(())
            }
        }
    }
}

fn read_store(
    live: &Live,
    next: &mut Sequence,
    position: &mut Option<(u64, Position)>,
    private: bool,
    batch: &mut Batch,
) -> Result<()> {
    let (end, generations) = (live.end()?, live.segments.generations());
    if *next >= end.next {
        return Ok(());
    }
    let known = position.filter(|(then, _)| *then == generations).map(|(_, position)| position);
    let mut scan = Scan::new(
        &live.segments,
        known.unwrap_or_else(|| live.segments.start_before(*next)),
        end.next,
    )?;
    let mut sessions = HashMap::new();
    while batch.has_room()
        && let Some(frame) = scan.next()?
    {
        if frame.stamp.sequence >= *next && (private || !frame.envelope.private) {
            let event = live.decode(&frame)?;
            let session = match sessions.entry(event.common.session) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => {
                    new.insert(live.session_by_id(event.common.session)?)
                }
            };
            let mut content = live.unpack(&frame, scan.window())?;
            if let Some(session) = session {
                session.hide_erased(event.common.revision, &mut content);
                batch.push(EventRecord::new(event, Some(session.state.key.clone()), content));
            } else if matches!(event.fact, Fact::Store(_)) {
                batch.push(EventRecord::new(event, None, content));
            }
        }
        (*next, *position) = (frame.end().next.max(*next), Some((generations, frame.end())));
    }
    Ok(())
}
