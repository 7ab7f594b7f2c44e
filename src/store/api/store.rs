//! The handle of a store that is open for writing.

use std::fmt;
use std::path::Path;

use super::{Reader, Session};
use crate::error::Result;
use crate::store::command::Shared;
use crate::store::location::Location;
use crate::store::storage::local::{Local, Saved};
#[cfg(feature = "postgres")]
use crate::store::storage::postgres::Postgres;
use crate::store::storage::{Progress, Storage};
use crate::store::{Erase, Erased, Options, Prune, Pruned};

/// A store, open for writing. A folder has one such process at a time, and a store in PostgreSQL
/// any number.
///
/// Clones share it, and it is closed when the last clone and the last of its sessions are dropped.
/// Threads that write at the same time share their syncs.
#[derive(Clone)]
pub struct Store {
    commands: Shared,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("location", &self.commands.name).finish_non_exhaustive()
    }
}

impl Store {
    /// Opens the store at `location`, or creates it. Whatever a crash left unfinished is finished.
    ///
    /// A location is a folder or, with the feature `postgres`, a URL such as
    /// `postgres://user@host/database`.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, Options::default())
    }

    /// The same, with settings, workspaces and other options.
    pub fn open_with(location: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::start(location.as_ref(), options, Saved::Reuse, &mut |_, _| {})
    }

    /// Opens it with the index thrown away and derived again.
    pub(crate) fn open_rebuilding(
        location: &Path,
        options: Options,
        progress: Progress<'_>,
    ) -> Result<Self> {
        Self::start(location, options, Saved::Rebuild, progress)
    }

    fn start(
        location: &Path,
        options: Options,
        saved: Saved,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let (location, its) = (Location::of(location)?, options.clone());
        let storage: Box<dyn Storage> = match &location {
            Location::Folder(folder) => Box::new(Local::for_writing(folder, its, saved, progress)?),
            #[cfg(feature = "postgres")]
            Location::Database(at) => {
                let rebuilds = matches!(saved, Saved::Rebuild);
                Box::new(Postgres::for_writing(at, its, rebuilds, progress)?)
            }
        };
        let commands = Shared::new(storage, &location, options);
        commands.save_notes_from_before()?;
        Ok(Self { commands })
    }

    /// The session with this key: any text of 1 to 512 bytes. Its first write creates it.
    pub fn session(&self, key: impl AsRef<str>) -> Result<Session> {
        self.reader().session(key).map(Session::new)
    }

    /// Reads through this writer's index, and so costs nothing to open.
    pub fn reader(&self) -> Reader {
        Reader { commands: self.commands.clone() }
    }

    /// Removes whole sessions from every file of the store, and leaves a record of each. It fails
    /// with [`HasForks`](crate::ErrorCode::HasForks) if a fork of one of them would be left.
    ///
    /// Other calls go on meanwhile. It works on a full disk, unless it has to copy a single commit
    /// that is larger than the free space and a megabyte.
    /// If it fails once the sessions are hidden, the next erase, prune or opening finishes it.
    /// The notes of a session that has an owner leave the memory files too, and a prune by owner alone
    /// removes that owner's whole folder. Exports and backups are not reached.
    pub fn prune(&self, which: &Prune) -> Result<Vec<Pruned>> {
        self.commands.prune(which)
    }

    /// Erases an [`Erase::text`] from every session, in one commit. See [`Session::erase`].
    pub fn erase(&self, what: &Erase, reason: &str) -> Result<Erased> {
        self.commands.erase_everywhere(what, reason)
    }

    /// Makes every write so far durable. Only [`Durability::Unsynced`](crate::Durability) needs it.
    pub fn sync(&self) -> Result<()> {
        self.commands.storage.sync()
    }

    /// Fails with [`MustReopen`](crate::ErrorCode::MustReopen) if the store takes no writes, because
    /// one has failed or it is closed, and with [`Unreachable`](crate::ErrorCode::Unreachable) while
    /// its database does not answer. It does no I/O, and never waits for other calls.
    pub fn health(&self) -> Result<()> {
        self.commands.storage.health()
    }

    /// Goes on after a failed write, as opening the store again would, but keeps its lock and all
    /// its handles. It fails while the cause remains, and does nothing to a store that is working.
    /// It waits for an erase or a prune that is under way.
    pub fn reopen(&self) -> Result<()> {
        self.commands.reopen()
    }

    /// Closes it for every clone and session, and reports what dropping it could only log.
    pub fn close(&self) -> Result<()> {
        self.commands.close()
    }

    /// The back end, for tests that look inside it or stop it as a crash would.
    #[cfg(test)]
    pub(crate) fn local(&self) -> &Local {
        (&*self.commands.storage as &dyn std::any::Any).downcast_ref().unwrap()
    }
}
