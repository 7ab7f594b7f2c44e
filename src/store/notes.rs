//! Notes, from the log to the memory file exactly once.
//!
//! A note is logged, then appended to the file and synced, then logged as saved. After a crash
//! or a failure in between, the file itself says how much of the note is in it.

use std::fs::OpenOptions;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::engine::Engine;
use super::retry::Identity;
use super::session::{Session, plain};
use super::session_view::SessionView;
use crate::error::{Error, IoContext, Result};
use crate::event::fact::{Fact, PrivateFact};
use crate::event::flush::MemoryFile;
use crate::ids::{FlushId, Revision, SessionKey};
use crate::log::disk::{create_folder, sync_folder};
use crate::policy::flush::{self, DEFAULT_WORKSPACE};
use crate::projection::History;
use crate::view::Content;

impl Engine {
    pub(super) fn workspace(&self, name: &str) -> Result<PathBuf> {
        match self.options.workspaces.get(name) {
            Some(folder) => Ok(folder.clone()),
            None if name == DEFAULT_WORKSPACE => Ok(self.folder.join("workspace")),
            None => Err(Error::bad_request(format!(
                "workspace: the store was opened with none named {name:?}"
            ))),
        }
    }

    /// A note that still cannot be saved waits for the next note, or the next opening.
    pub(super) fn save_logged_notes(self: &Arc<Self>) -> Result<()> {
        self.finish_notes(|key, revision, cause| {
            let key = key.as_str();
            tracing::warn!("the note at revision {revision} of {key:?} is not saved: {cause}");
        })
    }

    fn finish_notes(self: &Arc<Self>, report: fn(&SessionKey, Revision, Error)) -> Result<()> {
        for (id, revision) in self.with(|live| Ok(live.catalog()?.ledger.unsaved_notes.clone()))? {
            let Some(key) = self.with(|live| Ok(live.session_by_id(id)?.map(|it| it.state.key)))?
            else {
                continue;
            };
            let session = Session::new(SessionView::new(self.clone(), key));
            if let Err(cause) = session.save_note(revision, Attempt::Again) {
                report(&session.key, revision, cause);
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    First,
    Again,
}

impl Session {
    /// Adds a note to an open flush's memory file, and returns that file's path within the
    /// workspace. However often it is sent under `key`, it is in the file once.
    pub fn remember(&self, flush: FlushId, key: &str, text: &str) -> Result<String> {
        flush::check_text("text", text)?;
        // Runtimes use call ids as keys, and those repeat. No text starts with this byte.
        let request = Some([&[0xff][..], &flush.0.to_le_bytes(), key.as_bytes()].concat().into());
        let mut keyed = self.clone();
        keyed.request = request;
        let _turn = self.engine.notes.lock();
        // Half a note can be finished only while it ends its file. Its failure has been reported.
        self.engine.finish_notes(|_, _, _| {})?;
        let logged = keyed.write(
            || Identity::new(json!(["remember"]), [text]),
            |decision, stored| flush::note(decision, stored, flush, text),
        )?;
        self.save_note(
            logged.revision(),
            if logged.state.is_some() { Attempt::First } else { Attempt::Again },
        )
    }

    fn save_note(&self, revision: Revision, attempt: Attempt) -> Result<String> {
        let (id, fact, text) = self.read(|stored, _| {
            Ok((
                stored.state.id,
                stored.event(revision)?.map(|event| event.fact),
                stored.first_part(revision)?,
            ))
        })?;
        let Some(Fact::Private(flush, PrivateFact::Note(note))) = fact else {
            return Err(Error::damaged(format!("revision {revision} should be a note")));
        };
        if self
            .engine
            .with(|live| Ok(live.catalog()?.ledger.unsaved_notes.contains(&(id, revision))))?
        {
            if let Some(text) = text {
                // In the unsynced mode too, or a power loss could leave a note that no key guards.
                self.engine.with(|live| live.writer()?.sync())?;
                let path = self.engine.workspace(&note.memory.workspace)?.join(note.memory.path());
                append(&path, &entry(&note.memory, &text), attempt)
                    .or_cannot("append to", &path)?;
            }
            self.unguarded().write(
                || plain(()),
                |decision, _| {
                    decision.state.must_exist()?;
                    decision
                        .push(Fact::Private(flush, PrivateFact::NoteSaved(revision)), Vec::new());
                    Ok(())
                },
            )?;
        }
        Ok(note.memory.path())
    }
}

fn entry(memory: &MemoryFile, text: &str) -> String {
    let heading =
        memory.heading.as_ref().map(|heading| format!("## {heading}\n\n")).unwrap_or_default();
    format!("{heading}{}\n", text.trim_end())
}

fn append(path: &Path, entry: &str, attempt: Attempt) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let mut file =
        OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    // Two stores may share a workspace.
    file.lock()?;
    if attempt == Attempt::First {
        let length = file.metadata()?.len();
        file.seek(SeekFrom::Start(length.saturating_sub(2)))?;
    }
    let mut held = Vec::new();
    file.read_to_end(&mut held)?;
    let entry = entry.as_bytes();
    let missing = match written_already(&held, entry).filter(|_| attempt == Attempt::Again) {
        Some(count) => entry[count..].to_vec(),
        None => {
            let breaks = held.iter().rev().take(2).take_while(|byte| **byte == b'\n').count();
            [if held.is_empty() { &[][..] } else { &b"\n\n"[breaks..] }, entry].concat()
        }
    };
    file.write_all(&missing)?;
    file.sync_data()?;
    file.unlock()?;
    sync_folder(folder)
}

/// How much of `entry` a file holds: all of it as a paragraph, or a start at which the file ends.
fn written_already(file: &[u8], entry: &[u8]) -> Option<usize> {
    let after_blank = |at: &usize| *at > 0 && file[at - 1] == b'\n';
    let paragraphs = memchr::memchr_iter(b'\n', file).filter(after_blank).map(|at| at + 1);
    std::iter::once(0).chain(paragraphs).find_map(|start| match &file[start..] {
        rest if matches!(rest.strip_prefix(entry), Some([] | [b'\n', ..])) => Some(entry.len()),
        rest => (!rest.is_empty() && entry.starts_with(rest)).then_some(rest.len()),
    })
}
