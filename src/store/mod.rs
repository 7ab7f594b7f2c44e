//! The writer, the read-only reader, the sled cache and the tokio handles.
//!
//! To follow an append: [`Session::append_with`] reads the messages, `commit` decides on their
//! events, `live` numbers and queues them, and the log's writer syncs them.

pub(crate) mod asynchronous;
mod cache;
mod catalog;
mod commit;
pub(crate) mod compacting;
#[cfg(test)]
mod costs;
pub(crate) mod engine;
mod erase;
mod events;
mod flushing;
pub(crate) mod inspection;
mod ledger;
pub(crate) mod live;
mod notes;
mod opening;
mod options;
mod prune;
mod reader;
mod removal;
pub(crate) mod retry;
mod run;
mod session;
mod session_view;
#[cfg(test)]
mod simulation;
pub(crate) mod stored;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use self::asynchronous::{AsyncSession, AsyncStore};
use self::engine::Engine;
pub use self::erase::Erased;
pub use self::events::Events;
use self::opening::{Index, Progress};
pub use self::options::{Durability, Options};
pub use self::prune::{Prune, Pruned};
pub use self::reader::Reader;
pub use self::session::{Popped, Session};
pub use self::session_view::SessionView;
use crate::error::Result;

/// A store, open for writing. Only one process at a time can have it so.
///
/// Clones share it, and it is closed when the last clone and the last of its sessions are dropped.
/// Threads that write at the same time share their syncs.
#[derive(Clone)]
pub struct Store {
    pub(crate) engine: Arc<Engine>,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("folder", &self.engine.folder).finish_non_exhaustive()
    }
}

impl Store {
    /// Opens the store in `folder`, or creates it. Whatever a crash left unfinished is finished.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, Options::default())
    }

    /// The same, with settings, workspaces and other options.
    pub fn open_with(folder: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::start(folder.as_ref(), options, Index::Reuse, &mut |_, _| {})
    }

    /// Opens it with the index thrown away and derived again.
    pub(crate) fn open_rebuilding(
        folder: &Path,
        options: Options,
        progress: Progress<'_>,
    ) -> Result<Self> {
        Self::start(folder, options, Index::Rebuild, progress)
    }

    fn start(
        folder: &Path,
        options: Options,
        index: Index,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let engine = Arc::new(Engine::for_writing(folder, options, index, progress)?);
        engine.save_logged_notes()?;
        Ok(Self { engine })
    }

    /// The session with this key: any text of 1 to 512 bytes. Its first append creates it.
    pub fn session(&self, key: impl AsRef<str>) -> Result<Session> {
        self.reader().session(key).map(Session::new)
    }

    /// Reads through this writer's index, and so costs nothing to open.
    pub fn reader(&self) -> Reader {
        Reader { engine: self.engine.clone() }
    }

    /// Makes every write so far durable. Only [`Durability::Unsynced`] needs it.
    pub fn sync(&self) -> Result<()> {
        self.engine.with(|live| live.writer()?.sync())
    }

    /// Closes it for every clone and session, and reports what dropping it could only log.
    pub fn close(&self) -> Result<()> {
        self.engine.close()
    }
}
