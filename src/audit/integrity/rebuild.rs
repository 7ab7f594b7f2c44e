//! Deriving the index again from the log.

use std::path::Path;

use serde::Serialize;

use super::report::{Progress, Stage};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::Sequence;
use crate::store::location::Location;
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

/// Throws away the index of the store at `location`, and derives it again. It never creates a store.
///
/// It is a writer, and finishes what a crash left unfinished. In a folder it fails with
/// [`ErrorCode::Locked`] beside another; in PostgreSQL other writers wait for it. `options`
/// should name the workspaces, since unsaved notes go there.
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
