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

/// A store of sessions, open for reading and writing. A store in a folder can be open in one
/// writing process at a time, and a store in PostgreSQL in any number.
///
/// Clones share the open store, which is closed when the last clone and the last handle that came
/// from it are dropped. Threads that write at the same time share their syncs to the disk.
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
    /// `postgres://user@host/database`. If another writer has the folder open, this fails with
    /// [`Locked`](crate::ErrorCode::Locked).
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, Options::default())
    }

    /// Like [`Store::open`], with settings, workspaces and other options.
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

    /// Returns a handle for the session with this key, which is any text of 1 to 512 bytes. The
    /// session is created by its first write.
    pub fn session(&self, key: impl AsRef<str>) -> Result<Session> {
        self.reader().session(key).map(Session::new)
    }

    /// Returns a read-only handle for this store, with which to list sessions and follow events. It
    /// costs nothing to make, and is always current.
    pub fn reader(&self) -> Reader {
        Reader { commands: self.commands.clone() }
    }

    /// Removes whole sessions from every file of the store, and returns the record that is left of
    /// each. It fails with [`HasForks`](crate::ErrorCode::HasForks) if a fork of one of them would
    /// be left.
    ///
    /// The notes of a session that has an owner are taken out of the memory files too, and a prune
    /// by owner alone removes that owner's whole folder of them. Exports and backups are not
    /// reached.
    ///
    /// Other calls go on meanwhile. It works on a full disk, unless it has to copy a single commit
    /// that is larger than the free space plus a megabyte. If it fails after the sessions have been
    /// hidden, the next erase, prune or opening finishes it.
    pub fn prune(&self, which: &Prune) -> Result<Vec<Pruned>> {
        self.commands.prune(which)
    }

    /// Erases a text from every session, in one commit. `what` must come from [`Erase::text`]. See
    /// [`Session::erase`] for what erasing does.
    pub fn erase(&self, what: &Erase, reason: &str) -> Result<Erased> {
        self.commands.erase_everywhere(what, reason)
    }

    /// Makes every write so far durable. It is needed only with
    /// [`Durability::Unsynced`](crate::Durability::Unsynced).
    pub fn sync(&self) -> Result<()> {
        self.commands.storage.sync()
    }

    /// Returns `Ok` if the store is taking writes. It does no I/O, and never waits for other calls.
    ///
    /// It fails with [`MustReopen`](crate::ErrorCode::MustReopen) if a write has failed or the
    /// store is closed, and with [`Unreachable`](crate::ErrorCode::Unreachable) while its database
    /// does not answer.
    pub fn health(&self) -> Result<()> {
        self.commands.storage.health()
    }

    /// Recovers from a failed write, as opening the store again would, but keeps its lock and all
    /// of its handles. It fails while the cause remains, and does nothing to a store that is
    /// working. It waits for any erase or prune that is under way.
    pub fn reopen(&self) -> Result<()> {
        self.commands.reopen()
    }

    /// Closes the store for all of its clones and handles, whose later calls fail. Dropping the
    /// last of them closes it too, but can only log an error that this returns.
    pub fn close(&self) -> Result<()> {
        self.commands.close()
    }

    /// The back end, for tests that look inside it or stop it as a crash would.
    #[cfg(test)]
    pub(crate) fn local(&self) -> &Local {
        (&*self.commands.storage as &dyn std::any::Any).downcast_ref().unwrap()
    }
}
