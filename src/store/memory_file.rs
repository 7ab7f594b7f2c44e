//! Appending notes to a memory file. After a crash or a failure, the file itself says how much of a
//! note is in it.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::event::flush::MemoryFile;
use crate::log::disk::{create_folder, sync_folder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    First,
    /// Some or all of the note may be in the file already.
    Again,
}

/// A memory file whose lock we hold. Two stores may share a workspace.
pub(super) struct Locked<'a> {
    file: File,
    folder: &'a Path,
}

impl<'a> Locked<'a> {
    /// Opens or creates the file. `None` if another program holds its lock.
    pub(super) fn open(path: &'a Path) -> io::Result<Option<Self>> {
        let folder = path.parent().unwrap_or(path);
        create_folder(folder)?;
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file, folder })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    /// Adds a note as a paragraph, and syncs it.
    pub(super) fn append(&self, to: &MemoryFile, text: &str, attempt: Attempt) -> io::Result<()> {
        let heading = to.heading.as_ref().map(|heading| format!("## {heading}\n\n"));
        let entry = format!("{}{}\n", heading.unwrap_or_default(), text.trim_end()).into_bytes();
        let (mut file, mut held) = (&self.file, Vec::new());
        let length = file.metadata()?.len();
        file.seek(SeekFrom::Start(match attempt {
            Attempt::First => length.saturating_sub(2),
            Attempt::Again => 0,
        }))?;
        file.take(length).read_to_end(&mut held)?;
        let missing = match written_already(&held, &entry).filter(|_| attempt == Attempt::Again) {
            Some(count) => entry[count..].to_vec(),
            None => {
                let breaks = held.iter().rev().take(2).take_while(|byte| **byte == b'\n').count();
                [if held.is_empty() { &[][..] } else { &b"\n\n"[breaks..] }, &entry].concat()
            }
        };
        file.write_all(&missing)?;
        file.sync_data()?;
        sync_folder(self.folder)
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // Closing is not enough: a child process that is being started holds a copy of the file.
        let _ = self.file.unlock();
    }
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
