//! Carrying out requests, on any back end. `write` has the path that every command takes.

pub(crate) mod compacting;
mod describing;
pub(crate) mod erasing;
mod flushing;
pub(crate) mod following;
mod forgetting;
mod forking;
pub(crate) mod listing;
mod locks;
mod notes;
pub(crate) mod pruning;
mod recalling;
mod remembered;
mod removing;
mod repeats;
mod retry;
pub(crate) mod seeking;
pub(crate) mod shapes;
mod shares;
mod write;

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use self::locks::Locks;
use self::notes::Notes;
pub(crate) use self::write::Committed;
use super::location::Location;
use super::options::Options;
use super::storage::hold::{Claim, Guarded};
use super::storage::{Storage, StoredSession};
use crate::error::{ErrorCode, Result};
use crate::ids::{Revision, SessionKey};

/// A back end, and the locks with which one process orders its commands on it. Among processes,
/// [`Storage::hold`] does the same. It is asked only once these locks are held.
pub(crate) struct Commands {
    pub storage: Box<dyn Storage>,
    pub options: Options,
    /// Where the store is, for messages.
    pub name: String,
    /// The default workspace, unless the options name one. A database has none.
    own_workspace: Option<PathBuf>,
    sessions: Locks<SessionKey>,
    /// Held from the start to the end of an erase, a prune or a reopening.
    removing: Mutex<()>,
    /// Each fork shares it. An erase or a prune has it alone until its intent is committed, so that
    /// no fork appears that it has not taken into account.
    forking: RwLock<()>,
    /// Held while a parent is set, since two such requests could together close a circle.
    adopting: Mutex<()>,
    notes: Notes,
}

/// The session that a command is for, and the terms on which it runs.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub key: SessionKey,
    /// The conversation must not have changed since this revision.
    pub expected: Option<Revision>,
    /// The idempotency key.
    pub request: Option<Arc<[u8]>>,
    /// The time that it is taken to be, while a recording is replayed.
    pub recorded_ms: Option<i64>,
}

impl Target {
    pub(crate) fn new(key: SessionKey) -> Self {
        Self { key, expected: None, request: None, recorded_ms: None }
    }

    fn claim(&self, guarded: Option<Guarded>) -> Claim<'_> {
        Claim { sessions: std::slice::from_ref(&self.key), guarded }
    }

    /// With no expected revision and no idempotency key.
    pub(crate) fn unguarded(&self) -> Self {
        Self { recorded_ms: self.recorded_ms, ..Self::new(self.key.clone()) }
    }
}

impl Commands {
    pub(crate) fn now_ms(&self, target: &Target) -> i64 {
        target.recorded_ms.unwrap_or_else(|| self.storage.now_ms())
    }

    /// The session, which must exist, once all of it may be shown.
    pub(crate) fn read(&self, key: &SessionKey) -> Result<StoredSession<'_>> {
        let stored = self.storage.session(key)?;
        stored.wait()?;
        stored.state.must_exist().map(|()| stored)
    }

    pub(crate) fn reopen(self: &Arc<Self>) -> Result<()> {
        // Or it could take back the room that a removal has just made for its intent.
        let _alone = self.removing.lock();
        self.reopen_alone()
    }

    fn reopen_alone(self: &Arc<Self>) -> Result<()> {
        self.storage.reopen()?;
        self.save_notes()
    }

    pub(crate) fn close(self: &Arc<Self>) -> Result<()> {
        self.save_left_notes();
        self.storage.close()
    }
}

/// What every handle holds. The store is closed when the last of these is dropped.
#[derive(Clone)]
pub(crate) struct Shared(Arc<Closing>);

struct Closing(Arc<Commands>);

impl Shared {
    pub(crate) fn new(storage: Box<dyn Storage>, at: &Location<'_>, options: Options) -> Self {
        let (sessions, removing, forking, adopting, notes) = Default::default();
        let (name, own_workspace) = (at.name(), at.folder().map(|it| it.join("workspace")));
        let commands = Commands {
            storage,
            options,
            name,
            own_workspace,
            sessions,
            removing,
            forking,
            adopting,
            notes,
        };
        Self(Closing(commands.into()).into())
    }
}

impl Deref for Shared {
    type Target = Arc<Commands>;

    fn deref(&self) -> &Arc<Commands> {
        &self.0.0
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        // Whoever made the failed write has been told of it.
        let closed = self.0.close();
        if let Some(cause) = closed.err().filter(|cause| cause.code() != ErrorCode::MustReopen) {
            tracing::warn!("the store was not closed cleanly: {cause}");
        }
    }
}
