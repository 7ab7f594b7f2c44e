//! Deriving the index again from the log.

use std::path::Path;

use serde::Serialize;

use super::report::{Progress, Stage};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::Sequence;
use crate::store::storage::local::inspection::has_index;
use crate::store::{Options, Store};

/// What [`rebuild`] did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rebuilt {
    /// The sessions in the new index.
    pub sessions: u64,
    /// The last event that it was folded from.
    pub sequence: Sequence,
}

/// Throws away the index of the store in `folder`, and derives it again. It never creates a store.
///
/// It is a writer: it fails with [`ErrorCode::Locked`] beside another, and finishes what a crash
/// left unfinished. `options` should name the workspaces, since unsaved notes go there.
pub fn rebuild(
    folder: impl AsRef<Path>,
    options: Options,
    mut progress: impl FnMut(Progress),
) -> Result<Rebuilt> {
    let (folder, progress) = (folder.as_ref(), &mut Stage::Indexing.told_to(&mut progress));
    let store = Store::open_rebuilding(folder, options.clone().create(false), progress)?;
    let reader = store.reader();
    let rebuilt = Rebuilt { sessions: reader.sessions()?.len() as u64, sequence: reader.last()? };
    store.close()?;
    // A writer goes on without an index that it cannot make, but here that was the whole job.
    if rebuilt.sequence == Sequence(0) || has_index(folder, &options)? {
        return Ok(rebuilt);
    }
    let message = format!("cannot write an index in {}", folder.join("index").display());
    Err(Error::new(ErrorCode::Io, message))
}
