//! What verification needs of this back end: the published index, set against a fresh fold.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::index::Index;
use super::opening::fold;
use crate::error::{IoContext, Result};
use crate::event::content::random;
use crate::ids::{SessionId, SessionKey};
use crate::log::Position;
use crate::log::disk::Folder;
use crate::log::recovery::{Tail, survey};
use crate::log::segments::Segments;
use crate::store::Options;
use crate::store::storage::{IndexState, Progress};

/// A temporary folder that only its owner can enter.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Result<Self> {
        let name = format!("turnstore-{:016x}", u64::from_le_bytes(random()?));
        let path = std::env::temp_dir().join(name);
        DirBuilder::new().mode(0o700).create(&path).or_cannot("create", &path)?;
        Ok(Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Whether an index is published that readers and writers would take up.
pub(crate) fn has_index(folder: &Path, options: &Options) -> Result<bool> {
    let segments = Segments::list(options.disk(folder))?;
    Ok(Index::resume(&*options.index_disk(folder), &segments).is_ok_and(|it| it.is_some()))
}

/// Fails if the comparison could not be made. The log must be sound.
pub(crate) fn compare_index(folder: &Path, progress: Progress<'_>) -> Result<IndexState> {
    let options = Options::default();
    let (segments, tail, published) = survey(&options.disk(folder), |segments| {
        Ok((Position::START, Index::resume(&*options.index_disk(folder), segments)))
    })?;
    let compared = published.and_then(|published| match published {
        Some(published) => compare(published, &segments, tail, progress),
        None => Ok(IndexState::Missing),
    });
    match compared {
        Ok(IndexState::Agrees) => compared,
        _ if segments.are_outdated() => Ok(IndexState::Changing),
        Err(cause) if cause.is_stale_index() => Ok(IndexState::Discarded(cause.to_string())),
        _ => compared,
    }
}

fn compare(
    mut published: Index,
    segments: &Segments,
    tail: Tail,
    progress: Progress<'_>,
) -> Result<IndexState> {
    let options = Options::default();
    published.keeps_requests = true;
    fold(&mut published, segments, tail, &options, &mut |_, _| {})?;
    if !published.store.intents.to_prune.is_empty() || published.holds_pruned() {
        return Ok(IndexState::Changing);
    }
    // It goes to tables of its own, since an index in memory grows with the log.
    let (scratch, mut folded) = (Scratch::new()?, Index::default());
    folded.keeps_requests = true;
    folded.take_over(Arc::new(Folder(scratch.0.clone())))?;
    fold(&mut folded, segments, tail, &options, progress)?;
    let is_same = (&published.store, published.tally) == (&folded.store, folded.tally);
    match published.digest()? == folded.digest()? && is_same {
        true => Ok(IndexState::Agrees),
        false => wrong_rows(&published, &folded).map(IndexState::Differs),
    }
}

fn wrong_rows(published: &Index, folded: &Index) -> Result<Vec<(SessionId, SessionKey)>> {
    let (mut wrong, mut states) = (BTreeMap::new(), Vec::new());
    // Rows that cannot even be listed differ, which the digest has shown.
    let _ = published.rows().each(&mut |state| states.push(state));
    folded.rows().each(&mut |state| states.push(state))?;
    for state in states {
        if published.by_key(&state.key).ok() != Some(folded.by_key(&state.key)?) {
            wrong.insert(state.id, state.key);
        }
    }
    Ok(wrong.into_iter().collect())
}

/// Makes a row wrong in an index that passes all of its own checks.
#[cfg(test)]
pub(crate) fn falsify_row(folder: &Path, id: SessionId) {
    let store = crate::Store::open(folder).unwrap();
    store.local().with(|log| log.index().map(|mut index| index.falsify(id))).unwrap();
}
