//! A log as the checks see it, whether it is in a folder or in a database.

use std::path::Path;
use std::sync::Arc;

use super::files;
use super::walk::{End, Step, walk};
use crate::error::Result;
use crate::ids::Sequence;
use crate::log::disk::{Disk, Folder};
use crate::log::recovery::Reach;
use crate::log::segment;
use crate::store::storage::local::inspection::compare_index;
use crate::store::storage::{IndexState, Progress};

pub(super) type Visit<'a> = &'a mut dyn FnMut(Step<'_>) -> Result<()>;

pub(super) trait Source {
    /// Passes over every frame, on both sides of any damage. Progress is in bytes.
    fn walk(&self, reach: Reach, progress: Progress<'_>, visit: Visit<'_>) -> Result<End>;

    /// The lengths of the files that only a removal changes.
    fn sealed_lengths(&self) -> Result<Vec<(Sequence, Option<u64>)>>;

    /// Whether a number may have been given to no event, with nothing on record.
    fn skips_numbers(&self) -> bool;

    /// Fails if the comparison could not be made. The log must be sound.
    fn compare_index(&self, progress: Progress<'_>) -> Result<IndexState>;
}

pub(super) fn log_of(folder: &Path) -> Arc<dyn Disk> {
    Arc::new(Folder(folder.join("log")))
}

impl Source for Arc<dyn Disk> {
    fn walk(&self, reach: Reach, progress: Progress<'_>, visit: Visit<'_>) -> Result<End> {
        walk(self, reach, progress, visit)
    }

    fn sealed_lengths(&self) -> Result<Vec<(Sequence, Option<u64>)>> {
        let mut firsts = segment::list(&**self)?;
        firsts.pop();
        Ok(firsts.into_iter().map(|first| (first, files::length(&**self, first))).collect())
    }

    fn skips_numbers(&self) -> bool {
        false
    }

    fn compare_index(&self, progress: Progress<'_>) -> Result<IndexState> {
        compare_index(self.path().parent().unwrap_or(self.path()), progress)
    }
}
