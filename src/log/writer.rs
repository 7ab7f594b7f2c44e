//! Appending to the log, with group commit.
//!
//! [`Writer::push`] queues a commit and [`Writer::wait`] makes it durable. There is no writer
//! thread: the first waiter writes and syncs all that is queued, and the others sleep until it has.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, Thread};

use parking_lot::{Mutex, MutexGuard};

use super::disk::{Disk, DiskFile};
use super::frame::{Payload, Stamp};
use super::recovery::Tail;
use super::scan::Scan;
use super::segment::{self, Draft, HEADER_BYTES, Header, STARTING, StoreId};
use super::segments::Segments;
use super::window::SEQUENTIAL;
use super::{Location, Position};
use crate::error::{Error, IoContext, Result, is_disk_full};
use crate::ids::Sequence;

/// A segment is sealed once it has this many bytes. That bounds what it costs to erase one event.
pub(crate) const SEGMENT_BYTES: u64 = 4 << 20;

/// Syncing bytes that the file already has needs no journal entry, so zeros are written ahead, in
/// steps that grow with the store.
const MIN_FILL_BYTES: u64 = 16 << 10;
const MAX_FILL_BYTES: u64 = 1 << 20;
static ZEROS: [u8; 16 << 10] = [0; 16 << 10];

/// A queue that has grown past this is not kept for reuse.
const KEPT_QUEUE_BYTES: usize = 1 << 20;

/// How far a commit must have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// In the operating system's hands: it survives the process.
    Written,
    /// On the disk: it survives a power loss.
    Synced,
}

pub(crate) struct Writer {
    segments: Arc<Segments>,
    segment_bytes: u64,
    state: Mutex<State>,
    /// The last event at each [`Stage`]. They change under the lock, and are read without it.
    reached: [AtomicU64; 2],
}

struct Sleeper {
    goal: Sequence,
    stage: Stage,
    thread: Thread,
}

struct State {
    file: Arc<dyn DiskFile>,
    file_bytes: u64,
    /// Encoded frames that end at `queued`.
    queue: Vec<u8>,
    spare: Vec<u8>,
    queued: Position,
    /// A waiter is writing, with the lock released.
    leading: bool,
    /// A rewrite needs the room that a zero fill would take.
    is_sparing: bool,
    sleepers: Vec<Sleeper>,
    failure: Option<Error>,
    /// The failure happened in the background, and no caller has been told of it yet.
    is_unheard: bool,
}

/// Who waits for the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Waiter {
    Caller,
    Background,
}

/// Starts an empty log.
pub(crate) fn create(disk: &dyn Disk, store: StoreId) -> Result<()> {
    let header = Header::new(store, Position::START.next);
    segment::install(disk, header).map(drop)
}

impl Writer {
    /// Takes over the log at `tail`: cuts what is torn, and makes the rest durable.
    pub(crate) fn resume(segments: Arc<Segments>, tail: Tail, segment_bytes: u64) -> Result<Self> {
        let Location { segment, offset: end } = tail.end.location;
        let path = segments.path(segment);
        segment::tidy(&**segments.disk())?;
        if segment > Position::START.next && end == HEADER_BYTES as u64 {
            finish_roll(&segments, tail.end)?;
        }
        let file = segments.open_for_writing(segment)?;

        // After a failed sync the kernel can show bytes that it will never write to the disk.
        let mut window = segments.window(segment, SEQUENTIAL)?;
        for offset in (tail.unproven_from..end).step_by(SEQUENTIAL) {
            let length = SEQUENTIAL.min((end - offset) as usize);
            let bytes = window.get(offset, length).or_cannot("read", &path)?;
            file.write(offset, bytes).or_cannot("write", &path)?;
        }
        file.truncate(end).or_cannot("truncate", &path)?;
        file.sync().or_cannot("sync", &path)?;

        let state = State {
            file,
            file_bytes: end,
            queue: Vec::new(),
            spare: Vec::new(),
            queued: tail.end,
            leading: false,
            is_sparing: false,
            sleepers: Vec::new(),
            failure: None,
            is_unheard: false,
        };
        let reached = [tail.end.last().0; 2].map(AtomicU64::new);
        Ok(Self { segments, segment_bytes, state: state.into(), reached })
    }

    /// Queues the frames as one commit, and returns where each will be and where they end.
    /// Callers take turns: the events inside were numbered from the last end.
    pub(crate) fn push(&self, commit: &[Payload]) -> Result<(Vec<Location>, Position)> {
        commit.iter().try_for_each(Payload::check_size)?;
        let mut state = self.state.lock();
        if state.queued.location.offset >= self.segment_bytes {
            drop(state);
            state = self.drained()?;
            self.roll(&mut state).map_err(|error| state.fail(error))?;
        }
        state.check(Waiter::Caller)?;
        let (State { queue, queued, .. }, synced) = (&mut *state, self.reached(Stage::Synced));
        let mut locations = Vec::with_capacity(commit.len());
        for (index, payload) in commit.iter().enumerate() {
            let (starts_commit, ends_commit) = (index == 0, index + 1 == commit.len());
            let before = queue.len();
            let stamp = Stamp { sequence: queued.next, synced, starts_commit, ends_commit };
            payload.encode(stamp, queue);
            locations.push(queued.location);
            queued.location.offset += (queue.len() - before) as u64;
            queued.next.0 += payload.span();
        }
        Ok((locations, *queued))
    }

    /// Returns once every event up to `sequence` has reached `stage`.
    pub(crate) fn wait(&self, sequence: Sequence, stage: Stage) -> Result<()> {
        self.wait_as(Waiter::Caller, sequence, stage)
    }

    fn wait_as(&self, waiter: Waiter, sequence: Sequence, stage: Stage) -> Result<()> {
        while self.reached(stage) < sequence {
            let mut state = self.state.lock();
            if self.reached(stage) >= sequence {
                break;
            }
            state.check(waiter)?;
            if state.leading {
                state.sleepers.push(Sleeper { goal: sequence, stage, thread: thread::current() });
                drop(state);
                thread::park();
            } else {
                // Or else a stream of unsynced appends could keep a sync waiting for ever.
                let furthest = state.sleepers.iter().map(|it| it.stage).fold(stage, Stage::max);
                let led = self.lead(&mut state, furthest);
                state.is_unheard = led.is_err() && waiter == Waiter::Background;
                self.wake(state);
                led?;
            }
        }
        Ok(())
    }

    /// Makes all that is queued durable.
    pub(crate) fn sync(&self) -> Result<()> {
        self.drained().map(drop)
    }

    /// As [`Self::sync`], for a thread that answers no caller. The next caller gets its failure.
    pub(crate) fn sync_in_background(&self) -> Result<()> {
        let last = self.state.lock().queued.last();
        self.wait_as(Waiter::Background, last, Stage::Synced)
    }

    /// Seals the last segment, unless it is empty, so that it can be rewritten. If the file of
    /// the next cannot be made, the log goes on as it was. It takes its turn with [`Self::push`].
    pub(crate) fn seal(&self) -> Result<()> {
        let mut state = self.drained()?;
        if state.queued.location.offset == HEADER_BYTES as u64 {
            return Ok(());
        }
        match self.roll(&mut state) {
            Err(error) if error.is_disk_full() && state.failure.is_none() => {
                self.cut_fill(&mut state)?;
                self.roll(&mut state)
            }
            rolled => rolled,
        }
    }

    /// Fails unless the log can grow by `bytes`. Nothing else may write meanwhile.
    pub(crate) fn check_room(&self, bytes: u64) -> Result<()> {
        let mut state = self.drained()?;
        let Location { segment, offset } = state.queued.location;
        state.file_bytes = state.file_bytes.max(offset + bytes);
        let written = write_zeros(&*state.file, offset, bytes);
        self.cut_fill(&mut state)?;
        written.or_cannot("write", &self.segments.path(segment))
    }

    /// The write or sync after which nothing more is written.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.state.lock().failure.clone()
    }

    /// Makes all that is queued durable, and gives back the zero fill.
    pub(crate) fn trim(&self) -> Result<()> {
        self.cut_fill(&mut *self.drained()?)
    }

    /// Whether to write no more zero fill.
    pub(crate) fn set_sparing(&self, is_sparing: bool) {
        self.state.lock().is_sparing = is_sparing;
    }

    fn cut_fill(&self, state: &mut State) -> Result<()> {
        let Location { segment, offset } = state.queued.location;
        if state.file_bytes > offset {
            state.file.truncate(offset).or_cannot("truncate", &self.segments.path(segment))?;
            state.file_bytes = offset;
        }
        Ok(())
    }

    fn reached(&self, stage: Stage) -> Sequence {
        Sequence(self.reached[stage as usize].load(Ordering::Acquire))
    }

    /// Makes all that is queued by now durable, and takes the lock.
    fn drained(&self) -> Result<MutexGuard<'_, State>> {
        let last = self.state.lock().queued.last();
        self.wait(last, Stage::Synced)?;
        let mut state = self.state.lock();
        state.check(Waiter::Caller).map(|()| state)
    }

    /// Wakes one sleeper to lead next, and those who are done. Waking all would cost more than the sync.
    fn wake(&self, mut state: MutexGuard<'_, State>) {
        let has_failed = state.failure.is_some();
        let is_done = |it: &mut Sleeper| has_failed || it.goal <= self.reached(it.stage);
        let done: Vec<_> = state.sleepers.extract_if(.., is_done).collect();
        let next = state.sleepers.pop();
        drop(state);
        next.into_iter().chain(done).for_each(|sleeper| sleeper.thread.unpark());
    }

    fn lead(&self, state: &mut MutexGuard<'_, State>, stage: Stage) -> Result<()> {
        let spare = std::mem::take(&mut state.spare);
        let mut bytes = std::mem::replace(&mut state.queue, spare);
        let (file, queued) = (state.file.clone(), state.queued);
        let Location { segment, offset: end } = queued.location;
        let fills = end > state.file_bytes && stage == Stage::Synced && !state.is_sparing;
        // The seal would only cut off what lay past the segment's size.
        let room = self.segment_bytes.saturating_sub(end);
        let fill = if fills { fill_bytes(queued.location).min(room) } else { 0 };
        state.leading = true;
        let outcome = MutexGuard::unlocked(state, || {
            file.write(end - bytes.len() as u64, &bytes).map_err(|cause| ("write", cause))?;
            match write_zeros(&*file, end, fill) {
                // The fill only saves time, so a commit that fits goes without it.
                Err(cause) if is_disk_full(&cause) => {}
                filled => filled.map_err(|cause| ("write", cause))?,
            }
            match stage {
                Stage::Synced => file.sync().map_err(|cause| ("sync", cause)),
                Stage::Written => Ok(()),
            }
        });
        state.leading = false;
        if let Err((doing, cause)) = outcome {
            return Err(state.fail(Error::io(doing, &self.segments.path(segment), &cause)));
        }
        state.file_bytes = state.file_bytes.max(end + fill);
        for reached in &self.reached[..=stage as usize] {
            reached.store(queued.last().0, Ordering::Release);
        }
        if bytes.capacity() <= KEPT_QUEUE_BYTES {
            bytes.clear();
            state.spare = bytes;
        }
        Ok(())
    }

    /// The seal is written last: a seal with no segment after it always means a lost file.
    fn roll(&self, state: &mut State) -> Result<()> {
        let end = state.queued;
        let header = Header::new(self.segments.store(), end.next);
        let disk = &**self.segments.disk();
        let new = Draft::write(disk, STARTING, header, |_| Ok(()))?;
        (new.rename().and_then(|()| segment::sync_names(disk)))
            .map_err(|error| if error.is_disk_full() { error } else { state.fail(error) })?;
        write_seal(&self.segments, &*state.file, end).map_err(|error| state.fail(error))?;
        state.file = new.file;
        self.segments.push(header);
        state.queued = Position::first_in(end.next);
        state.file_bytes = state.queued.location.offset;
        Ok(())
    }
}

fn write_zeros(file: &dyn DiskFile, from: u64, bytes: u64) -> std::io::Result<()> {
    let end = from + bytes;
    (from..end)
        .step_by(ZEROS.len())
        .try_for_each(|at| file.write(at, &ZEROS[..ZEROS.len().min((end - at) as usize)]))
}

pub(super) fn write_seal(segments: &Segments, file: &dyn DiskFile, end: Position) -> Result<()> {
    let Location { segment, offset } = end.location;
    let mut seal = Vec::new();
    Payload::seal().encode(Stamp::alone(end.next), &mut seal);
    file.write(offset, &seal)
        .and_then(|()| file.truncate(offset + seal.len() as u64))
        .and_then(|()| file.sync())
        .or_cannot("seal", &segments.path(segment))
}

/// While the last segment is empty, a crash may have kept the seal before it from the disk.
fn finish_roll(segments: &Segments, start: Position) -> Result<()> {
    let mut scan = Scan::new(segments, segments.start_before(start.last()), start.next)?;
    while scan.next()?.is_some() {}
    let end = scan.position();
    write_seal(segments, &*segments.open_for_writing(end.location.segment)?, end)
}

fn fill_bytes(end: Location) -> u64 {
    let step = if end.segment > Position::START.next { MAX_FILL_BYTES } else { end.offset };
    step.clamp(MIN_FILL_BYTES, MAX_FILL_BYTES).next_multiple_of(ZEROS.len() as u64)
}

impl State {
    /// What the disk holds after a failure is unknown, so nothing more is written.
    fn fail(&mut self, error: Error) -> Error {
        self.failure = Some(error.clone());
        error
    }

    /// One caller gets the failure itself, and all others are told to reopen the store.
    fn check(&mut self, waiter: Waiter) -> Result<()> {
        let Some(failure) = &self.failure else { return Ok(()) };
        let is_news = waiter == Waiter::Caller && std::mem::take(&mut self.is_unheard);
        Err(if is_news { failure.clone() } else { failure.must_reopen() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::disk::Folder;
    use crate::log::recovery::survey;

    #[test]
    fn a_leader_that_needs_no_sync_makes_one_for_a_sleeper_that_does() {
        let folder = tempfile::tempdir().unwrap();
        let disk: Arc<dyn Disk> = Arc::new(Folder(folder.path().into()));
        create(&*disk, StoreId::default()).unwrap();
        let (segments, tail, ()) = survey(&disk, |_| Ok((Position::START, ()))).unwrap();
        let writer = Writer::resume(segments.into(), tail, SEGMENT_BYTES).unwrap();
        let write = || {
            let (_, end) = writer.push(&[Payload::filler(1)]).unwrap();
            writer.wait(end.last(), Stage::Written).unwrap();
            writer.reached(Stage::Synced)
        };
        assert_eq!(write(), Sequence(0));
        let sleeper =
            Sleeper { goal: Sequence(1), stage: Stage::Synced, thread: thread::current() };
        writer.state.lock().sleepers.push(sleeper);
        assert_eq!([write(), write()], [Sequence(2); 2]);
    }
}
