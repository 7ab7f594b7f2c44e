//! Taking the notes that are erased or pruned out of the memory files.
//!
//! This comes just before the intent is committed, since the notes cannot be read after that. A crash
//! between the two leaves them in the log alone, and the request that is sent again finishes the job.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, ErrorKind};
use std::time::Instant;
use std::{fs, thread};

use super::Commands;
use super::notes::{PATIENCE, SOON};
use super::repeats::{all_notes, notes_among, owner_of};
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::event::fact::Erasure;
use crate::event::flush::owner_folder;
use crate::ids::Revision;
use crate::log::disk::sync_folder;
use crate::policy::erasure::MemoryFileName;
use crate::policy::flush::begin::DEFAULT_WORKSPACE;
use crate::projection::History;
use crate::projection::notes::NoteRef;
use crate::projection::session::SessionState;
use crate::store::memory_file::Locked;
use crate::store::storage::StoredSession;
use crate::view::Content;

const DOING: &str = "take notes out of";

/// The texts of some notes, by their files.
type ByFile = BTreeMap<MemoryFileName, Vec<String>>;

impl Commands {
    /// For the erasures of these sessions. It fails while another program has a file
    /// locked. Any other failure must not keep a secret in the log, so it returns those files.
    pub(super) fn forget_notes<'d>(
        &self,
        erasures: impl Iterator<Item = (&'d SessionState, &'d Erasure)>,
    ) -> Result<Vec<MemoryFileName>> {
        let (mut files, mut doubtful) = (ByFile::new(), Vec::new());
        for (session, erasure) in erasures.filter(|(it, _)| it.has_noted()) {
            self.unless_pruned(session.id, |stored| {
                for note in in_files(stored, notes_among(stored, &erasure.events)?) {
                    let is_read = file_text(stored, &note, &mut files);
                    doubtful.extend((!is_read).then(|| MemoryFileName::of(&note.memory)));
                }
                Ok(())
            })?;
        }
        for file in files.keys() {
            if let Err(cause) = self.with_file(file, |_| Ok(()))
                && cause.code() == ErrorCode::Locked
            {
                return Err(cause.at("nothing was erased"));
            }
        }
        for (file, texts) in files {
            let removed = self.with_file(&file, |it| it.remove(&texts, &[])).inspect_err(|cause| {
                tracing::warn!("an erased note may still be in its file: {cause}");
            });
            doubtful.extend((!matches!(removed, Ok(Some(true)))).then_some(file));
        }
        Ok(doubtful)
    }

    /// The files of these notes that are not where they were written, as when the store has been
    /// opened without their workspace.
    pub(super) fn files_not_found(
        &self,
        stored: &StoredSession<'_>,
        revisions: &[Revision],
    ) -> Result<Vec<MemoryFileName>> {
        let files = in_files(stored, notes_among(stored, revisions)?)
            .map(|it| MemoryFileName::of(&it.memory));
        let is_there = |it: &MemoryFileName| {
            self.workspace(&it.workspace)
                .is_ok_and(|at| at.is_some_and(|at| at.join(&it.path).is_file()))
        };
        Ok(files.filter(|it| !is_there(it)).collect())
    }

    /// For a prune. It is of a `whole` owner if it asks for all that they have. Sessions without an owner
    /// share their files with other programs, and those stay as they are.
    pub(super) fn forget_sessions(
        &self,
        pruned: &[SessionState],
        whole: Option<&str>,
    ) -> Result<()> {
        match self.take_out_pruned(pruned, whole) {
            // A prune is how a full disk is freed.
            Err(cause) if cause.is_disk_full() => {
                tracing::warn!("pruned notes stay in their file: {cause}");
                Ok(())
            }
            taken => taken.map_err(|cause| cause.at("nothing was pruned")),
        }
    }

    fn take_out_pruned(&self, pruned: &[SessionState], whole: Option<&str>) -> Result<()> {
        let (mut files, mut owners) = (ByFile::new(), BTreeSet::from_iter(whole.map(String::from)));
        for session in pruned.iter().filter(|it| it.has_noted() && it.description.owner.is_some()) {
            self.unless_pruned(session.id, |stored| {
                for note in in_files(stored, all_notes(stored)?) {
                    file_text(stored, &note, &mut files);
                    owners.extend(owner_of(stored, &note));
                }
                Ok(())
            })?;
        }
        let gone: HashSet<_> = pruned.iter().map(|it| it.id).collect();
        let mut kept = ByFile::new();
        for owner in &owners {
            self.each_noting(owner, |stored| {
                if !gone.contains(&stored.state.id) {
                    all_notes(stored)?.iter().for_each(|it| _ = file_text(stored, it, &mut kept));
                }
                Ok(())
            })?;
        }
        // A refusal must come before any file has been changed.
        files.keys().try_for_each(|file| self.with_file(file, |_| Ok(())).map(drop))?;
        let is_in =
            |file: &MemoryFileName, owner| file.path.starts_with(&(owner_folder(owner) + "/"));
        // The owner may have started a session just now.
        let whole = whole.filter(|owner| !kept.keys().any(|file| is_in(file, *owner)));
        if let Some(owner) = whole {
            self.remove_folders(owner)?;
        }
        for (file, texts) in &files {
            let kept = kept.get(file).map_or(&[][..], Vec::as_slice);
            let is_out = whole.is_some_and(|owner| is_in(file, owner))
                || self.with_file(file, |it| it.remove(texts, kept))? == Some(true);
            if !is_out {
                tracing::warn!("a pruned note was not found in {}", file.path);
            }
        }
        Ok(())
    }

    fn remove_folders(&self, owner: &str) -> Result<()> {
        let names = self.options.workspaces.keys().map(String::as_str);
        for name in BTreeSet::from_iter(names.chain([DEFAULT_WORKSPACE])) {
            let Some(workspace) = self.workspace(name)? else { continue };
            let folder = workspace.join(owner_folder(owner));
            match fs::remove_dir_all(&folder) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                removed => removed
                    .and_then(|()| folder.parent().map_or(Ok(()), sync_folder))
                    .or_cannot("remove", &folder)?,
            }
        }
        Ok(())
    }

    /// Gives `work` the file once its lock is free. `None` if there is no such file.
    fn with_file<T>(
        &self,
        file: &MemoryFileName,
        work: impl FnOnce(Locked<'_>) -> io::Result<T>,
    ) -> Result<Option<T>> {
        let Some(workspace) = self.workspace(&file.workspace)? else { return Ok(None) };
        let (path, deadline) = (workspace.join(&file.path), Instant::now() + PATIENCE);
        while path.try_exists().or_cannot(DOING, &path)? {
            match Locked::open(&path).or_cannot(DOING, &path)? {
                Some(file) => return work(file).map(Some).or_cannot(DOING, &path),
                None if Instant::now() < deadline => thread::sleep(SOON),
                None => {
                    let cause = format!("another program has locked {}", path.display());
                    return Err(Error::new(ErrorCode::Locked, cause));
                }
            }
        }
        Ok(None)
    }
}

/// Leaves out the notes that were logged as saved in their own commit, and so went to no file.
fn in_files(stored: &StoredSession<'_>, notes: Vec<NoteRef>) -> impl Iterator<Item = NoteRef> {
    let has_no_file =
        |it: &NoteRef| matches!(stored.event(it.revision), Ok(Some(it)) if !it.ends_commit);
    notes.into_iter().filter(move |it| !has_no_file(it))
}

/// Returns false if the text cannot be read. Damage must not keep a note from being removed.
fn file_text(stored: &StoredSession<'_>, note: &NoteRef, files: &mut ByFile) -> bool {
    let file = MemoryFileName::of(&note.memory);
    let text = stored.first_part(note.revision).inspect_err(|cause| {
        tracing::warn!("a note that cannot be read may still be in {}: {cause}", file.path);
    });
    text.map(|text| files.entry(file).or_default().extend(text)).is_ok()
}
