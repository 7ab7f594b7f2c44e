//! What all commands share: the back end, the options and the locks.

use std::path::PathBuf;

use parking_lot::{Mutex, RwLock};

use super::Target;
use super::locks::Locks;
use super::note_locks::NoteLocks;
use crate::error::Result;
use crate::ids::SessionKey;
use crate::store::Options;
use crate::store::location::{Location, OWN_WORKSPACE};
use crate::store::storage::{Storage, StoredSession};

/// A back end, and the locks with which one process orders its commands on it. Among processes,
/// [`Storage::hold`] does the same. It is asked only once these locks are held.
pub(crate) struct Commands {
    pub storage: Box<dyn Storage>,
    pub options: Options,
    /// Where the store is, for messages.
    pub name: String,
    /// The default workspace, unless the options name one. A database has none.
    pub(super) own_workspace: Option<PathBuf>,
    pub(super) sessions: Locks<SessionKey>,
    /// Held from the start to the end of an erase, a prune or a reopening.
    pub(super) removing: Mutex<()>,
    /// Each fork shares it. An erase or a prune has it alone until its intent is committed, so that
    /// no fork appears that it has not taken into account.
    pub(super) forking: RwLock<()>,
    /// Held while a parent is set, since two such requests could together close a circle.
    pub(super) adopting: Mutex<()>,
    pub(super) notes: NoteLocks,
}

impl Commands {
    pub(super) fn new(storage: Box<dyn Storage>, at: &Location<'_>, options: Options) -> Self {
        let (sessions, removing, forking, adopting, notes) = Default::default();
        let (name, own_workspace) = (at.name(), at.folder().map(|it| it.join(OWN_WORKSPACE)));
        Self { storage, options, name, own_workspace, sessions, removing, forking, adopting, notes }
    }

    pub(crate) fn now_ms(&self, target: &Target) -> i64 {
        target.recorded_ms.unwrap_or_else(|| self.storage.now_ms())
    }

    /// The session, which must exist, once all of it may be shown.
    pub(crate) fn read(&self, key: &SessionKey) -> Result<StoredSession<'_>> {
        let stored = self.storage.session(key)?;
        stored.wait()?;
        stored.state.must_exist().map(|()| stored)
    }
}
