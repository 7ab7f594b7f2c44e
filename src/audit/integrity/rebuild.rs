//! Deriving the index again from the log.

use std::path::Path;

use serde::Serialize;

use super::report::{Progress, Stage};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::Sequence;
use crate::store::location::Location;
use crate::store::storage::local::inspection::has_index;
use crate::store::{Options, Store};

/// The result of [`rebuild`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rebuilt {
    /// The number of sessions in the new index.
    pub sessions: u64,
    /// The sequence number of the last event that the new index covers, or 0 if the log is empty.
    pub sequence: Sequence,
}

/// Discards the index of the store at `location`, a folder or a PostgreSQL URL, and derives it
/// again from the log. Use it when [`verify`](fn@super::verify) finds that the two differ. It never
/// creates a store. `progress` is called as it goes.
///
/// It opens the store for writing, and so finishes whatever a crash left unfinished. That can add
/// notes to memory files, so give `options` the same workspaces as the store's usual writer has.
/// For a folder, it fails with [`ErrorCode::Locked`] if another writer has the store open. In
/// PostgreSQL, other writers wait for it.
pub fn rebuild(
    location: impl AsRef<Path>,
    options: Options,
    mut progress: impl FnMut(Progress),
) -> Result<Rebuilt> {
    let (location, progress) = (location.as_ref(), &mut Stage::Indexing.told_to(&mut progress));
    let store = Store::open_rebuilding(location, options.clone().create(false), progress)?;
    let reader = store.reader();
    let rebuilt = Rebuilt { sessions: reader.sessions()?.len() as u64, sequence: reader.last()? };
    store.close()?;
    let Some(folder) = Location::of(location)?.folder() else { return Ok(rebuilt) };
    // A writer goes on without an index that it cannot make, but here that was the whole job.
    if rebuilt.sequence == Sequence(0) || has_index(folder, &options)? {
        return Ok(rebuilt);
    }
    let message = format!("cannot write an index in {}", folder.join("index").display());
    Err(Error::new(ErrorCode::Io, message))
}
