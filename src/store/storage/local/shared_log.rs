//! Holding the open log for all callers, and opening it again when its index has gone stale.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};

use super::open_log::OpenLog;
use super::opening::Saved;
use super::reserve::Reserve;
use crate::error::{Error, ErrorCode, Result};
use crate::ids::Sequence;
use crate::log::segments::Segments;
use crate::store::Options;
use crate::store::storage::changes::Watchers;
use crate::store::storage::{Mark, closed};

/// How often one read may find the index stale before it gives up.
const ATTEMPTS: usize = 8;

pub(crate) struct Local {
    pub(super) folder: PathBuf,
    pub(super) options: Arc<Options>,
    /// Every call shares this; a rebuild or a reopening has it alone. The error says why the store
    /// can no longer be used.
    pub(super) log: RwLock<Result<OpenLog>>,
    /// The operating system's lock, which dies with the process. `None` in a reader.
    lock: Option<File>,
    /// It has a lock of its own, which is never held for long.
    pub(super) condition: Mutex<Condition>,
    /// How often the log has been taken up again after a failed write.
    pub(super) recoveries: AtomicU64,
    pub(super) refreshes: AtomicU64,
    /// Held during a removal. True if the last may have been interrupted.
    pub(super) is_unfinished: Mutex<bool>,
    pub(super) reserve: Reserve,
    pub(super) watchers: Watchers,
}

pub(super) enum Condition {
    Working,
    /// Writes are refused with this error. The log may have been taken up again, for reads and
    /// removals alone.
    Failed(Error),
    Closed,
}

/// The segment files as a read has found them.
pub(super) struct Seen {
    segments: Arc<Segments>,
    changes: u64,
}

impl Seen {
    pub(super) fn of(log: &OpenLog) -> Self {
        Self { segments: log.segments.clone(), changes: log.segments.changes() }
    }

    pub(super) fn is_of(&self, log: &OpenLog) -> bool {
        Arc::ptr_eq(&self.segments, &log.segments) && self.changes == log.segments.changes()
    }
}

impl Local {
    pub(super) fn new(
        folder: &Path,
        options: Arc<Options>,
        log: OpenLog,
        lock: Option<File>,
    ) -> Self {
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

    pub(super) fn must_be_working(&self) -> Result<()> {
        match &*self.condition.lock() {
            Condition::Working => Ok(()),
            Condition::Failed(cause) => Err(cause.clone()),
            Condition::Closed => Err(closed()),
        }
    }

    pub(super) fn is_writer(&self) -> bool {
        self.lock.is_some()
    }

    /// Runs `work`, and again if it finds the index stale. It must not have appended anything by
    /// then, and must not call this again.
    pub(super) fn with<T>(&self, mut work: impl FnMut(&OpenLog) -> Result<T>) -> Result<T> {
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
    pub(super) fn note_failure(&self, log: &Result<OpenLog>) {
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
    pub(super) fn restore_reserve(&self, log: &OpenLog) -> Result<()> {
        if !self.reserve.restore() {
            log.writer()?.trim()?;
            self.reserve.restore();
        }
        Ok(())
    }

    pub(super) fn mark(&self, sequence: Sequence) -> Mark {
        Mark { sequence, recoveries: self.recoveries.load(Ordering::Relaxed) }
    }

    pub(super) fn reindex(&self, log: OpenLog, saved: Saved) -> Result<OpenLog> {
        log.writer()?.sync()?;
        drop(log);
        Ok(OpenLog::for_writing(&self.folder, &self.options, saved, &mut |_, _| {})?.0)
    }

    /// A child process that is being started holds a copy of the file, and so of the lock.
    pub(super) fn unlock(&self) {
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
    }

    /// Stops without a word to the log, as a crash would.
    #[cfg(test)]
    pub(super) fn abandon(&self) {
        *self.log.write() = Err(closed());
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        // The index must be let go before another writer can come.
        *self.log.get_mut() = Err(closed());
        self.unlock();
    }
}
