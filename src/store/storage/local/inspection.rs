//! What verification needs of this back end: the index, set against a
//! fresh fold. Opening sled writes to its files, so only a copy is ever opened.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::index::{Database, Index};
use super::opening::Progress;
use crate::error::{IoContext, Result};
use crate::event::codec;
use crate::event::content::random;
use crate::ids::{SessionId, SessionKey};
use crate::log::Position;
use crate::log::disk::Folder;
use crate::log::scan::Scan;
use crate::log::segment::Segments;

const BATCH_EVENTS: u64 = 64 << 10;

/// How the index stands to the log.
#[derive(Debug)]
pub(crate) enum IndexState {
    Agrees,
    /// A writer would trust it, and be misled. These are the sessions whose rows are wrong.
    Differs(Vec<(SessionId, SessionKey)>),
    Missing,
    InUse,
    /// A writer would throw it away, for this reason.
    Discarded(String),
}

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

fn state(folder: &Path) -> Option<Vec<u8>> {
    fs::read(folder.join("index/state")).ok()
}

/// Whether a writer has the index open.
///
/// Trying the store's own lock, however briefly, could turn a starting writer away. sled's lock is
/// tried instead, and only when the index is not marked as closed.
pub(crate) fn index_is_in_use(folder: &Path) -> bool {
    let is_locked = |db: File| match db.try_lock_shared() {
        Ok(()) => db.unlock().is_err(),
        Err(cause) => matches!(cause, TryLockError::WouldBlock),
    };
    state(folder).is_some_and(|state| state.is_empty())
        && File::open(folder.join("index/db")).is_ok_and(is_locked)
}

/// Fails if the comparison could not be made. The log must be sound.
pub(crate) fn compare_index(folder: &Path, progress: Progress<'_>) -> Result<IndexState> {
    let (index, before) = (folder.join("index"), state(folder));
    if index_is_in_use(folder) {
        return Ok(IndexState::InUse);
    }
    if !index.join("db").exists() {
        return Ok(IndexState::Missing);
    }
    let scratch = Scratch::new()?;
    let (copy, fresh) = (scratch.0.join("copy"), scratch.0.join("fresh"));
    let copied = [Path::new(""), Path::new("blobs")]
        .into_iter()
        .try_for_each(|part| copy_files(&index.join(part), &copy.join(part)));
    if state(folder) != before || index_is_in_use(folder) {
        return Ok(IndexState::InUse);
    }
    copied.or_cannot("make a temporary copy of", &index)?;

    let segments = Segments::open(Arc::new(Folder(folder.join("log"))))?;
    let cached = match Database::open(&copy).and_then(|database| Index::resume(database, &segments))
    {
        Ok(cached) => cached,
        Err(cause) => return Ok(IndexState::Discarded(cause.to_string())),
    };
    let folded = fold(Database::open(&fresh)?, &segments, cached.position, progress)?;
    let wrong = wrong_rows(&cached, &folded)?;
    cached.close();
    folded.close();
    Ok(match entries(&Database::open(&copy)?)? == entries(&Database::open(&fresh)?)? {
        true => IndexState::Agrees,
        false => IndexState::Differs(wrong),
    })
}

fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in from.is_dir().then(|| fs::read_dir(from)).transpose()?.into_iter().flatten() {
        let entry = entry?;
        if entry.path().is_file() {
            // Unlike `fs::copy`, this gives a file that can be written even if its source cannot.
            let mut copy = File::create(to.join(entry.file_name()))?;
            io::copy(&mut File::open(entry.path())?, &mut copy)?;
        }
    }
    Ok(())
}

/// It goes to a sled of its own, since an index in memory grows with the log.
fn fold(
    database: Database,
    segments: &Segments,
    end: Position,
    progress: Progress<'_>,
) -> Result<Index> {
    let mut index = Index::empty(Some(database), true);
    let mut scan = Scan::new(segments, Position::START, end.next)?;
    while let Some(frame) = scan.next()? {
        index.apply(&codec::decode(&frame)?, frame.location)?;
        if index.wants_saving(BATCH_EVENTS) {
            index.save(segments)?;
            progress(frame.stamp.sequence.0, end.last().0);
        }
    }
    index.save(segments)?;
    progress(end.last().0, end.last().0);
    Ok(index)
}

fn wrong_rows(cached: &Index, folded: &Index) -> Result<Vec<(SessionId, SessionKey)>> {
    let mut wrong = BTreeMap::new();
    let mut states = Vec::new();
    // Rows that cannot even be listed differ, which the comparison of entries will show.
    let _ = cached.rows().each(&mut |state| states.push(state));
    folded.rows().each(&mut |state| states.push(state))?;
    for state in states {
        if cached.by_key(&state.key).ok() != Some(folded.by_key(&state.key)?) {
            wrong.insert(state.id, state.key);
        }
    }
    Ok(wrong.into_iter().collect())
}

/// A hash of every entry, in the order of their keys.
fn entries(database: &Database) -> Result<blake3::Hash> {
    let mut hasher = blake3::Hasher::new();
    database.scan(&[], |key, value| {
        hasher.update(blake3::hash(key).as_bytes()).update(blake3::hash(value).as_bytes());
        Ok(())
    })?;
    Ok(hasher.finalize())
}

/// Makes a row wrong in an index that passes all of its own checks.
#[cfg(test)]
pub(crate) fn falsify_row(folder: &Path, id: SessionId) {
    let database = Database::open(&folder.join("index")).unwrap();
    let key = [&b"s"[..], &id.0.to_be_bytes()].concat();
    let mut row: super::index::Indexed =
        codec::from_bytes(&database.get(&key).unwrap().unwrap()).unwrap();
    row.state.cycle.0 += 1;
    database.apply([(key, Some(codec::to_bytes(&row).unwrap()))].into()).unwrap();
    database.close();
}
