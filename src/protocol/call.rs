//! One request while it is being answered: the store that it is for, and what its sender may do.

use std::cell::Cell;

use serde::Serialize;

use super::reply::envelope;
use super::writing::{Broken, Messages};
use crate::error::{Error, ErrorCode, Result};
use crate::store::{Reader, Store};

/// Which requests the sender is allowed to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// All that an agent runtime needs. It cannot erase, prune or read private events. Of a flush
    /// that has ended it can read only the notes, through `recall` and `memory`.
    Runtime,
    /// Every request, as for an administrator.
    Full,
}

/// One request being answered.
pub(super) struct Call<'a> {
    pub reader: Reader,
    /// `None` if the store is only open for reading.
    pub store: Option<&'a Store>,
    pub access: Access,
    pub id: Option<&'a str>,
    pub broken: Broken,
    /// The messages that are yet to be written into the list with which the reply ends.
    pub messages: Cell<Option<Messages>>,
    pub op: Cell<Option<&'static str>>,
}

impl Call<'_> {
    pub(super) fn reply(&self, body: impl Serialize) -> Result<String> {
        let reply =
            envelope(true, self.id, body).map_err(|cause| self.broken.take().unwrap_or(cause))?;
        match self.messages.take() {
            Some(messages) => messages.fill(reply),
            None => Ok(reply),
        }
    }

    pub(super) fn store(&self) -> Result<&Store> {
        let cause = "the store is open for reading only, and this request may write";
        self.store.ok_or_else(|| Error::new(ErrorCode::Forbidden, cause))
    }

    pub(super) fn needs_full_access(&self, to: &str) -> Result<()> {
        match self.access {
            Access::Full => Ok(()),
            Access::Runtime => Err(Error::new(
                ErrorCode::Forbidden,
                format!("it takes the administrator's token to {to}"),
            )),
        }
    }
}
