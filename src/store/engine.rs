//! What every handle shares: the open log, the store's lock, and the retry when derived state
//! turns out to be stale.

use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard, RwLock};
use tokio::sync::Notify;

use super::live::Live;
use super::opening::{Index, Progress};
use super::options::Options;
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::event::content::random;
use crate::ids::SessionKey;
use crate::log::disk::{create_folder, sync_folder};
use crate::log::segment::{self, Segments};
use crate::log::writer;

/// Sessions share this many locks, by the hash of their keys.
const SESSION_LOCKS: usize = 4096;

pub(crate) struct Engine {
    pub folder: PathBuf,
    pub options: Arc<Options>,
    /// Every operation shares this; a rewrite or a rebuild has it alone. The error says why the
    /// store can no longer be used.
    live: RwLock<Result<Live>>,
    /// The operating system's lock, which dies with the process. `None` in a reader.
    lock: Option<File>,
    sessions: Box<[Mutex<()>]>,
    hasher: RandomState,
    /// Held while a note goes from the log to its file.
    pub(super) notes: Mutex<()>,
    /// Woken when any flush ends.
    pub flush_ended: Notify,
}

fn closed() -> Error {
    Error::new(ErrorCode::MustReopen, "the store is closed")
}

/// Takes the writer's lock on the folder of the log, which unlike a lock file cannot be deleted.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let log = folder.join("log");
    let lock = File::open(&log).or_cannot("open", &log)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(cause)) => Err(Error::io("lock", &log, &cause)),
        Err(TryLockError::WouldBlock) => Err(Error::new(
            ErrorCode::Locked,
            format!(
                "{} is locked: another writer has it open; stop that one, or send it the request \
                 (reading works beside it)",
                folder.display()
            ),
        )),
    }
}

impl Engine {
    fn new(folder: &Path, options: Arc<Options>, live: Live, lock: Option<File>) -> Self {
        Self {
            folder: folder.to_owned(),
            options,
            live: RwLock::new(Ok(live)),
            lock,
            sessions: (0..SESSION_LOCKS).map(|_| Mutex::new(())).collect(),
            hasher: RandomState::new(),
            notes: Mutex::new(()),
            flush_ended: Notify::new(),
        }
    }

    pub(super) fn for_reading(folder: &Path, options: Options) -> Result<Self> {
        let options = Arc::new(options);
        let live = Live::for_reading(folder, &options, None)?;
        Ok(Self::new(folder, options, live, None))
    }

    pub(super) fn for_writing(
        folder: &Path,
        options: Options,
        index: Index,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let (disk, options) = (options.disk(folder), Arc::new(options));
        if options.create {
            create_folder(&folder.join("log")).or_cannot("create", folder)?;
        } else {
            Segments::open(disk.clone())?;
        }
        let lock = lock(folder)?;
        if segment::list(&*disk)?.is_empty() {
            // Whoever made the folders may not have synced them. The parent may be unreadable.
            sync_folder(folder).or_cannot("sync", folder)?;
            let _ = sync_folder(&folder.join(".."));
            writer::create(&*disk, random()?)?;
        }
        let (live, tail) = Live::for_writing(folder, &options, index, progress)?;
        let engine = Self::new(folder, options, live, Some(lock));
        let finished =
            engine.with(|live| live.note_recovery(tail)).and_then(|()| engine.carry_out_intents());
        if finished.is_err() {
            engine.abandon();
        }
        finished.map(|()| engine)
    }

    pub(crate) fn is_writer(&self) -> bool {
        self.lock.is_some()
    }

    /// Orders the commands of one session. It is released before a command waits for its own sync.
    pub(super) fn turn(&self, key: &SessionKey) -> MutexGuard<'_, ()> {
        self.sessions[self.hasher.hash_one(key) as usize % SESSION_LOCKS].lock()
    }

    /// Runs `work`, and again after a rebuild if it finds derived state stale. It must not have
    /// appended anything by then, and must not call back into the engine.
    pub(crate) fn with<T>(&self, mut work: impl FnMut(&Live) -> Result<T>) -> Result<T> {
        let mut rebuilds = 0;
        loop {
            let guard = self.live.read();
            let live = guard.as_ref().map_err(Clone::clone)?;
            let cause = match work(live) {
                Err(cause) if cause.is_stale_index() && rebuilds < 8 => cause,
                done => return done,
            };
            let stale = live.segments.clone();
            drop(guard);
            self.replace(|live| match (Arc::ptr_eq(&live.segments, &stale), self.is_writer()) {
                // Another thread has already done it.
                (false, _) => Ok(live),
                (true, false) => Live::for_reading(&self.folder, &self.options, None),
                (true, true) => {
                    tracing::warn!("{cause}; rebuilding the index from the log");
                    self.reindex(live, if rebuilds == 0 { Index::Rebuild } else { Index::Without })
                }
            })?;
            rebuilds += 1;
        }
    }

    /// Runs `work` while nothing else does. If it fails, the store must be opened again.
    pub(super) fn replace(&self, work: impl FnOnce(Live) -> Result<Live>) -> Result<()> {
        let mut guard = self.live.write();
        let live = std::mem::replace(&mut *guard, Err(closed()))
            .inspect_err(|why| *guard = Err(why.clone()))?;
        let unusable =
            |cause: &Error| Error::new(ErrorCode::MustReopen, format!("reopen the store: {cause}"));
        *guard = Ok(work(live).inspect_err(|cause| *guard = Err(unusable(cause)))?);
        Ok(())
    }

    /// Runs `work` while nothing else does.
    pub(super) fn alone<T>(&self, mut work: impl FnMut(&Live) -> Result<T>) -> Result<T> {
        let mut done = Err(closed());
        self.replace(|mut live| {
            done = work(&live);
            if done.as_ref().is_err_and(Error::is_stale_index) {
                live = self.reindex(live, Index::Rebuild)?;
                done = work(&live);
            }
            // No session is left to wait on a prune, so one that is not durable must close the store.
            if done.is_err() {
                live.writer()?.sync()?;
            }
            Ok(live)
        })?;
        done
    }

    pub(super) fn reindex(&self, live: Live, index: Index) -> Result<Live> {
        live.writer()?.sync()?;
        drop(live);
        Ok(Live::for_writing(&self.folder, &self.options, index, &mut |_, _| {})?.0)
    }

    /// Brings a reader up to the end of the log.
    pub(super) fn refresh(&self) -> Result<()> {
        if self.is_writer() {
            return Ok(());
        }
        let mut guard = self.live.write();
        let earlier = std::mem::replace(&mut *guard, Err(closed())).ok();
        *guard = Live::for_reading(&self.folder, &self.options, earlier);
        guard.as_ref().map(drop).map_err(Clone::clone)
    }

    /// Stops without a word to the log, as a crash would.
    pub(crate) fn abandon(&self) {
        *self.live.write() = Err(closed());
    }

    pub(super) fn close(&self) -> Result<()> {
        let mut guard = self.live.write();
        let closing = std::mem::replace(&mut *guard, Err(closed())).map_or(Ok(()), |live| {
            let is_spoiled = live.catalog().is_err();
            if is_spoiled { self.reindex(live, Index::Without)? } else { live }.close()
        });
        // A child process that is being started holds a copy of the file, and so of the lock.
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
        closing
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Whoever made the failed write has been told of it.
        if let Some(cause) =
            self.close().err().filter(|cause| cause.code() != ErrorCode::MustReopen)
        {
            tracing::warn!("the store was not closed cleanly: {cause}");
        }
    }
}
