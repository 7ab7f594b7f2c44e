//! The back end for a folder: a log of segment files, and an index that is derived from it.
//!
//! This file holds the open log for all callers, and opens it again when it has gone stale or failed.

#[cfg(test)]
mod costs;
mod feed;
mod index;
pub(crate) mod inspection;
mod open_log;
mod opening;
mod publisher;
mod removal;
mod reserve;
mod session;
#[cfg(test)]
mod simulation;

use std::fs::File;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};

use self::index::Offsets;
use self::open_log::OpenLog;
pub(crate) use self::opening::Saved;
use self::reserve::Reserve;
use super::changes::{POLL, Watch, Watchers};
use super::commit::Commit;
use super::hold::{Claim, Hold};
use super::{Mark, Outcome, Progress, Storage, StoredSession, closed};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::segments::Segments;
use crate::projection::clock::SetBack;
use crate::projection::listing::{List, Place};
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::store::Options;
use crate::view::event::EventRecord;

/// One refresh in this many looks at all segments, so that damage cannot pass for a quiet log.
const QUICK_LOOKS: u64 = 256;

/// How often one read may find the index stale before it gives up.
const ATTEMPTS: usize = 8;

/// After a failed write, the log must have this much room before the store takes writes again.
const ROOM_TO_GO_ON: u64 = 256 << 10;

pub(crate) struct Local {
    folder: PathBuf,
    options: Arc<Options>,
    /// Every call shares this; a rebuild or a reopening has it alone. The error says why the store
    /// can no longer be used.
    log: RwLock<Result<OpenLog>>,
    /// The operating system's lock, which dies with the process. `None` in a reader.
    lock: Option<File>,
    /// It has a lock of its own, which is never held for long.
    condition: Mutex<Condition>,
    /// How often the log has been taken up again after a failed write.
    recoveries: AtomicU64,
    refreshes: AtomicU64,
    /// Held during a removal. True if the last may have been interrupted.
    is_unfinished: Mutex<bool>,
    reserve: Reserve,
    watchers: Watchers,
}

enum Condition {
    Working,
    /// Writes are refused with this error. The log may have been taken up again, for reads and
    /// removals alone.
    Failed(Error),
    Closed,
}

/// The segment files as a read has found them.
struct Seen {
    segments: Arc<Segments>,
    changes: u64,
}

impl Seen {
    fn of(log: &OpenLog) -> Self {
        Self { segments: log.segments.clone(), changes: log.segments.changes() }
    }

    fn is_of(&self, log: &OpenLog) -> bool {
        Arc::ptr_eq(&self.segments, &log.segments) && self.changes == log.segments.changes()
    }
}

impl Local {
    fn new(folder: &Path, options: Arc<Options>, log: OpenLog, lock: Option<File>) -> Self {
        let (folder, log) = (folder.to_owned(), RwLock::new(Ok(log)));
        let (condition, reserve) = (Condition::Working.into(), Reserve::of(&folder));
        let (recoveries, refreshes, watchers) = Default::default();
        let is_unfinished = true.into();
        Self {
            folder,
            options,
            log,
            lock,
            condition,
            recoveries,
            refreshes,
            is_unfinished,
            reserve,
            watchers,
        }
    }

    pub(crate) fn for_reading(folder: &Path, options: Options) -> Result<Self> {
        let options = Arc::new(options);
        let log = OpenLog::for_reading(folder, &options, Saved::Reuse, None)?;
        Ok(Self::new(folder, options, log, None))
    }

    pub(crate) fn for_writing(
        folder: &Path,
        options: Options,
        saved: Saved,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let (lock, options) = (opening::claim(folder, &options)?, Arc::new(options));
        let log = OpenLog::recover(folder, &options, saved, progress)?;
        let local = Self::new(folder, options, log, Some(lock));
        local.with(|log| {
            local.reserve.aim_for(Reserve::wanted(&*log.index()?));
            local.restore_reserve(log)
        })?;
        if let Err(cause) = local.remove() {
            local.health().map_err(|_| cause.clone())?;
            tracing::warn!("{cause}");
        }
        Ok(local)
    }

    fn is_writer(&self) -> bool {
        self.lock.is_some()
    }

    /// Runs `work`, and again if it finds the index stale. It must not have appended anything by
    /// then, and must not call this again.
    fn with<T>(&self, mut work: impl FnMut(&OpenLog) -> Result<T>) -> Result<T> {
        let mut attempts = 0;
        loop {
            let guard = self.log.read();
            let log = guard.as_ref().map_err(Clone::clone)?;
            let changes = log.segments.changes();
            let (cause, seen) = match work(log) {
                Ok(done) => return Ok(done),
                Err(cause) => (cause, Seen { changes, ..Seen::of(log) }),
            };
            self.note_failure(&guard);
            drop(guard);
            self.cure(cause, &seen, &mut attempts)?;
        }
    }

    /// Makes the index fit the log again, if that is why a read of `seen` has failed. Any other
    /// cause is returned.
    fn cure(&self, cause: Error, seen: &Seen, attempts: &mut usize) -> Result<()> {
        // A segment that has been cut short or replaced under a read looks damaged.
        let may_be_cut = matches!(cause.code(), ErrorCode::Damaged | ErrorCode::UnsupportedFormat);
        if !(cause.is_stale_index() || may_be_cut) {
            return Err(cause);
        }
        if !seen.is_of(self.log.read().as_ref().map_err(Clone::clone)?) {
            return Ok(());
        }
        *attempts += 1;
        let is_outdated = !self.is_writer() && seen.segments.are_outdated();
        if (may_be_cut && !is_outdated) || *attempts > ATTEMPTS {
            return Err(cause);
        }
        let is_first = *attempts == 1;
        self.replace(|log| match (seen.is_of(&log), self.is_writer()) {
            // Another thread has already done it.
            (false, _) => Ok(log),
            (true, false) => {
                let saved = if is_first || is_outdated { Saved::Reuse } else { Saved::Without };
                OpenLog::for_reading(&self.folder, &self.options, saved, None)
            }
            (true, true) => {
                tracing::warn!("{cause}; rebuilding the index from the log");
                self.reindex(log, if is_first { Saved::Rebuild } else { Saved::Without })
            }
        })
    }

    /// Runs `work` while nothing else does. If it fails, the store must be opened again.
    fn replace(&self, work: impl FnOnce(OpenLog) -> Result<OpenLog>) -> Result<()> {
        let mut guard = self.log.write();
        let log = std::mem::replace(&mut *guard, Err(closed()))
            .inspect_err(|why| *guard = Err(why.clone()))?;
        let replaced = work(log);
        let done = replaced.as_ref().map(drop).map_err(Clone::clone);
        *guard = replaced.map_err(|cause| cause.must_reopen());
        self.note_failure(&guard);
        done
    }

    /// The caller holds the lock on `log`, so that this cannot undo a later reopening.
    fn note_failure(&self, log: &Result<OpenLog>) {
        let failure = match log {
            Ok(log) => log.failure().map(|cause| cause.must_reopen()),
            Err(cause) => Some(cause.clone()),
        };
        let mut condition = self.condition.lock();
        if let Some(failure) = failure.filter(|_| !matches!(*condition, Condition::Closed)) {
            *condition = Condition::Failed(failure);
        }
    }

    /// Where room is short, the log's zero fill makes way for it. No commit may be under way.
    fn restore_reserve(&self, log: &OpenLog) -> Result<()> {
        if !self.reserve.restore() {
            log.writer()?.trim()?;
            self.reserve.restore();
        }
        Ok(())
    }

    fn mark(&self, sequence: Sequence) -> Mark {
        Mark { sequence, recoveries: self.recoveries.load(Ordering::Relaxed) }
    }

    fn reindex(&self, log: OpenLog, saved: Saved) -> Result<OpenLog> {
        log.writer()?.sync()?;
        drop(log);
        Ok(OpenLog::for_writing(&self.folder, &self.options, saved, &mut |_, _| {})?.0)
    }

    /// A child process that is being started holds a copy of the file, and so of the lock.
    fn unlock(&self) {
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
    }

    /// Stops without a word to the log, as a crash would.
    #[cfg(test)]
    fn abandon(&self) {
        *self.log.write() = Err(closed());
    }
}

impl Storage for Local {
    fn session(&self, key: &SessionKey) -> Result<StoredSession<'_>> {
        self.with(|log| session::load(self, log, key))
    }

    fn session_by_id(&self, id: SessionId) -> Result<Option<StoredSession<'_>>> {
        self.with(|log| session::load_by_id(self, log, id))
    }

    /// A folder has only one writing process.
    fn hold(&self, _: Claim<'_>) -> Result<Hold> {
        Ok(Hold::default())
    }

    fn now_ms(&self) -> i64 {
        self.options.now_ms()
    }

    fn commit(&self, base: Option<&SessionState>, mut commit: Commit) -> Result<Outcome> {
        let serves_a_removal = commit.serves_a_removal();
        let others: Vec<_> = commit.other_bases().map(|it| it.key.clone()).collect();
        let queued = self.with(|log| {
            if !serves_a_removal {
                self.health()?;
            }
            let queued = log.commit(base, &mut commit)?;
            Ok(queued.map(|it| (self.mark(it.last), it)))
        })?;
        let Some((mark, queued)) = queued else { return Ok(Outcome::Conflict) };
        // An intent is yet to be written, into the room that the reserve has given up.
        if !serves_a_removal {
            self.reserve.keep_up_with(queued.reserve_bytes);
        }
        self.watchers.wake_for(base, &others);
        Ok(Outcome::Queued(queued.events, mark))
    }

    fn durable(&self, mark: Mark) -> Result<()> {
        self.with(|log| match self.recoveries.load(Ordering::Relaxed) == mark.recoveries {
            true => log.wait(mark.sequence),
            // That sequence number may be another event's by now.
            false => Err(Error::new(ErrorCode::MustReopen, "a write failed during the request")),
        })
    }

    fn sync(&self) -> Result<()> {
        self.with(|log| log.writer()?.sync())
    }

    fn request(&self, session: SessionId, key: &[u8]) -> Result<Option<Event>> {
        self.with(|log| {
            let Some(event) = log.index()?.request(session, key)? else { return Ok(None) };
            log.wait(event)?;
            let offsets = Offsets::of(&log.index, &log.segments, event)?;
            session::decode(&log.segments, &offsets.frame(&log.segments, event, 0)?.0).map(Some)
        })
    }

    fn list(&self, visit: &mut dyn FnMut(SessionState)) -> Result<()> {
        // If the index fails halfway, the rest comes from the one that replaces it.
        let mut last = SessionId::default();
        self.with(|log| {
            let (rows, end) = log.index().map(|index| (index.rows(), index.position))?;
            log.wait(end.last())?;
            rows.each(&mut |state| {
                if state.id > last {
                    last = state.id;
                    visit(state);
                }
            })
        })
    }

    fn page(&self, list: &List, after: Option<&Place>, limit: usize) -> Result<Vec<SessionState>> {
        self.with(|log| {
            let (page, end) = log.index().map(|index| (index.page(list, after), index.position))?;
            log.wait(end.last())?;
            page.read(limit)
        })
    }

    fn forks(&self, sources: &[SessionId]) -> Result<Vec<SessionState>> {
        self.with(|log| {
            let mut forks = Vec::new();
            for id in sources {
                forks.extend(log.index()?.forks(*id)?);
            }
            let pruned = log.index()?.pruned;
            log.wait(forks.iter().map(|fork| fork.sequence).fold(pruned, Sequence::max))?;
            Ok(forks)
        })
    }

    fn feed(
        &self,
        next: &mut Sequence,
        private: bool,
        take: &mut dyn FnMut(EventRecord) -> ControlFlow<()>,
    ) -> Result<()> {
        self.with(|log| feed::read(log, next, private, take))
    }

    fn last(&self) -> Result<Sequence> {
        self.with(|log| Ok(log.end()?.last()))
    }

    fn unsaved_notes(&self) -> Result<Vec<(SessionKey, Revision)>> {
        self.with(|log| {
            let index = log.index()?;
            let named =
                |&(id, revision)| Ok(index.by_id(id)?.map(|row| (row.state.key.clone(), revision)));
            index.store.unsaved_notes.iter().filter_map(|note| named(note).transpose()).collect()
        })
    }

    fn set_backs(&self) -> Result<Vec<SetBack>> {
        self.with(|log| Ok(log.index()?.store.set_backs.clone()))
    }

    fn prepare_removal(&self, intents: &Intents) -> Result<()> {
        self.prepare(intents)
    }

    fn remove(&self) -> Result<()> {
        self.carry_out_intents().inspect(|()| self.watchers.wake(None))
    }

    fn changes(&self, session: Option<&SessionKey>) -> Watch {
        self.watchers.watch(session, (!self.is_writer()).then_some(POLL))
    }

    fn refresh(&self) -> Result<()> {
        if self.is_writer() {
            return Ok(());
        }
        let is_quick = !self.refreshes.fetch_add(1, Ordering::Relaxed).is_multiple_of(QUICK_LOOKS);
        if is_quick && self.log.read().as_ref().is_ok_and(OpenLog::is_unchanged) {
            return Ok(());
        }
        let mut guard = self.log.write();
        let earlier = std::mem::replace(&mut *guard, Err(closed())).ok();
        *guard = OpenLog::for_reading(&self.folder, &self.options, Saved::Reuse, earlier);
        guard.as_ref().map(drop).map_err(Clone::clone)
    }

    fn health(&self) -> Result<()> {
        match &*self.condition.lock() {
            Condition::Working => Ok(()),
            Condition::Failed(cause) => Err(cause.clone()),
            Condition::Closed => Err(closed()),
        }
    }

    fn reopen(&self) -> Result<()> {
        let has_failed = || matches!(*self.condition.lock(), Condition::Failed(_));
        // Asked before the lock too, since waiting for that makes every other call wait.
        let Some(mut guard) = has_failed().then(|| self.log.write()).filter(|_| has_failed())
        else {
            return self.health();
        };
        if guard.as_ref().map_or(true, |log| log.failure().is_some()) {
            self.recoveries.fetch_add(1, Ordering::Relaxed);
            // The old index must be let go first.
            *guard = Err(closed());
            let log = OpenLog::recover(&self.folder, &self.options, Saved::Reuse, &mut |_, _| {});
            *guard = log.map_err(|cause| cause.must_reopen());
            self.note_failure(&guard);
            self.watchers.wake_all();
        }
        let log = guard.as_ref().map_err(Clone::clone)?;
        self.restore_reserve(log)?;
        log.writer()?.check_room(ROOM_TO_GO_ON)?;
        *self.condition.lock() = Condition::Working;
        Ok(())
    }

    fn close(&self) -> Result<()> {
        let mut guard = self.log.write();
        *self.condition.lock() = Condition::Closed;
        let closing = std::mem::replace(&mut *guard, Err(closed())).map_or(Ok(()), |log| {
            let is_spoiled = log.index().is_err();
            if is_spoiled { self.reindex(log, Saved::Rebuild)? } else { log }.close()
        });
        self.unlock();
        self.watchers.wake_all();
        closing
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        // The index must be let go before another writer can come.
        *self.log.get_mut() = Err(closed());
        self.unlock();
    }
}
