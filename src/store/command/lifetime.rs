//! Sharing an open store among its handles, reopening it, and closing it.

use std::ops::Deref;
use std::sync::Arc;

use super::Commands;
use crate::error::{ErrorCode, Result};
use crate::store::Options;
use crate::store::location::Location;
use crate::store::storage::Storage;

/// What every handle holds. The store is closed when the last of these is dropped.
#[derive(Clone)]
pub(crate) struct Shared(Arc<Closing>);

struct Closing(Arc<Commands>);

impl Shared {
    pub(crate) fn new(storage: Box<dyn Storage>, at: &Location<'_>, options: Options) -> Self {
        Self(Closing(Commands::new(storage, at, options).into()).into())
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

impl Commands {
    pub(crate) fn reopen(self: &Arc<Self>) -> Result<()> {
        // Without this lock, it could take back the room that a removal has just made for its intent.
        let _alone = self.removing.lock();
        self.reopen_alone()
    }

    /// The caller holds the lock `removing`.
    pub(super) fn reopen_alone(self: &Arc<Self>) -> Result<()> {
        self.storage.reopen()?;
        self.save_notes()
    }

    pub(crate) fn close(self: &Arc<Self>) -> Result<()> {
        self.save_left_notes();
        self.storage.close()
    }
}
