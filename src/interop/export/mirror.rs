//! A folder with a transcript for each session, kept current.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::lines::{Export, export};
use super::{name, response};
use crate::error::{ErrorCode, IoContext, Result};
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::disk::{create_folder, sync_folder};
use crate::projection::session::SessionState;
use crate::store::{Reader, SessionView};

const FILE: &str = "transcript.jsonl";
const DRAFT: &str = "transcript.jsonl.tmp";

/// Keeps an [`export`] of every session in a folder, each as `<folder>/<session>/transcript.jsonl`.
/// Call [`Mirror::update`] whenever the files should catch up with the store.
///
/// A short key of lower-case letters, digits, `-` and `_` is used as the name of the session's
/// folder. Any other key is turned into a readable name that ends in a hash.
#[derive(Debug)]
pub struct Mirror {
    reader: Reader,
    folder: PathBuf,
    /// The end of the log at the last update.
    seen: Option<Sequence>,
    files: BTreeMap<SessionKey, Written>,
}

#[derive(Clone, Copy, Debug)]
struct Written {
    id: SessionId,
    revision: Revision,
    bytes: u64,
}

/// A file that [`Mirror::update`] has written or removed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mirrored {
    /// The key of the session that the file is for.
    pub session: SessionKey,
    /// The path of the file.
    pub path: PathBuf,
    /// The last revision that the file covers, or `None` if the file was removed because its
    /// session was pruned.
    pub revision: Option<Revision>,
}

impl Mirror {
    /// Makes a mirror of `reader`'s store in `folder`. Nothing is written before the first
    /// [`update`](Mirror::update), which creates the folder if need be.
    pub fn new(reader: &Reader, folder: impl Into<PathBuf>) -> Self {
        Self { reader: reader.clone(), folder: folder.into(), seen: None, files: BTreeMap::new() }
    }

    /// Brings the files up to date with the store, and returns those that changed.
    ///
    /// The first call writes every file. A later call appends what is new, rewrites a file from
    /// which something was erased, and removes the file of a session that was pruned since the call
    /// before. The file of a session that was pruned before the first call is left alone.
    pub fn update(&mut self) -> Result<Vec<Mirrored>> {
        self.reader.refresh()?;
        let end = Some(self.reader.last()?);
        if end == self.seen {
            return Ok(Vec::new());
        }
        create_folder(&self.folder).or_cannot("create", &self.folder)?;
        let (states, mut changed) = (self.reader.states()?, Vec::new());
        let is_gone = |key: &&SessionKey| states.binary_search_by(|it| it.key.cmp(key)).is_err();
        for session in self.files.keys().filter(is_gone).cloned().collect::<Vec<_>>() {
            let path = self.path(&session);
            remove(&path).or_cannot("remove", &path)?;
            // This fails if the user keeps anything else there.
            let _ = path.parent().map(fs::remove_dir);
            self.files.remove(&session);
            changed.push(Mirrored { session, path, revision: None });
        }
        for state in &states {
            match self.session(state) {
                // It has just been pruned, which the next update sees.
                Err(error)
                    if error.code() == ErrorCode::NoSuchSession || self.is_replaced(state) => {}
                written => changed.extend(written?),
            }
        }
        self.seen = end;
        Ok(changed)
    }

    /// Whether a new session has its key by now.
    fn is_replaced(&self, state: &SessionState) -> bool {
        let id = self.reader.session(&state.key).and_then(|it| it.read(|now, _| Ok(now.state.id)));
        id.map_or_else(|cause| cause.code() == ErrorCode::NoSuchSession, |id| id != state.id)
    }

    fn path(&self, key: &SessionKey) -> PathBuf {
        self.folder.join(name::of(key.as_str())).join(FILE)
    }

    fn session(&mut self, state: &SessionState) -> Result<Option<Mirrored>> {
        let (id, revision) = (state.id, state.revision);
        let old = self.files.get(&state.key).copied().filter(|old| old.id == id);
        if old.is_some_and(|old| old.revision == revision) {
            return Ok(None);
        }
        let (view, path) = (self.reader.session(&state.key)?.at(revision), self.path(&state.key));
        let bytes = match old {
            Some(old) if can_append(&view, state, old, &path)? => append(&view, old, &path)?,
            _ => replace(&view, &path)?,
        };
        self.files.insert(state.key.clone(), Written { id, revision, bytes });
        let mirrored = Mirrored { session: state.key.clone(), path, revision: Some(revision) };
        Ok(Some(mirrored)
            .filter(|_| old.is_none_or(|old| old.bytes != bytes || state.erased > old.revision)))
    }
}

/// Whether the file is as it was left, and all its lines still hold.
fn can_append(view: &SessionView, state: &SessionState, old: Written, path: &Path) -> Result<bool> {
    let extends_last_line = view.read(|stored, _| {
        Ok(response::is_item(stored, old.revision)?
            && response::is_item(stored, old.revision.next())?)
    })?;
    Ok(!extends_last_line
        && state.erased <= old.revision
        && fs::symlink_metadata(path).is_ok_and(|file| file.is_file() && file.len() == old.bytes))
}

/// Each line is one write, and a failed one is taken back.
fn append(view: &SessionView, old: Written, path: &Path) -> Result<u64> {
    let mut file = File::options().append(true).open(path).or_cannot("open", path)?;
    Export::starting_at(view, old.revision.next()).try_fold(old.bytes, |bytes, line| {
        let line = line?;
        let written = file.write_all(line.as_bytes()).inspect_err(|_| drop(file.set_len(bytes)));
        written.or_cannot("write", path).map(|()| bytes + line.len() as u64)
    })
}

fn replace(view: &SessionView, path: &Path) -> Result<u64> {
    let (folder, draft) = (path.parent().unwrap_or(path), path.with_file_name(DRAFT));
    create_folder(folder).or_cannot("create", folder)?;
    remove(&draft).or_cannot("remove", &draft)?;
    let write = || {
        let file = File::options().write(true).create_new(true).mode(0o600).open(&draft);
        let (mut file, mut bytes) = (BufWriter::new(file.or_cannot("create", &draft)?), 0);
        for line in export(view) {
            let line = line?;
            file.write_all(line.as_bytes()).or_cannot("write", &draft)?;
            bytes += line.len() as u64;
        }
        file.flush().and_then(|()| file.get_ref().sync_data()).or_cannot("write", &draft)?;
        fs::rename(&draft, path).and_then(|()| sync_folder(folder)).or_cannot("replace", path)?;
        Ok(bytes)
    };
    write().inspect_err(|_| drop(remove(&draft)))
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
