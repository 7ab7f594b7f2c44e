//! sled's files, seen from outside. A flipped bit can make sled abort the process, which cannot be
//! caught, so files that were closed cleanly are checked before sled reads them.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::log::disk::create_folder;

/// Holds the checksum of sled's files after a clean close, `OPENING` while sled starts, and
/// nothing while it runs.
const STATE: &str = "state";
const OPENING: &[u8] = b"opening";

/// How the last writer left the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Left {
    Sealed,
    Unclosed,
    Damaged,
}

/// Only these are ever touched, in case the folder holds something of the user's.
fn sleds(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if name == "blobs" && entry.path().is_dir() {
            for blob in fs::read_dir(entry.path())? {
                paths.push(blob?.path());
            }
        } else if ["conf", "db", "blobs"].contains(&&*name) || name.starts_with("snap.") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn checksum(folder: &Path) -> io::Result<Vec<u8>> {
    let mut hasher = crc32fast::Hasher::new();
    for path in sleds(folder)? {
        hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
        let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.update(bytes);
            let count = bytes.len();
            file.consume(count);
        }
    }
    Ok(hasher.finalize().to_le_bytes().to_vec())
}

fn set_state(folder: &Path, state: &[u8]) -> io::Result<()> {
    let mut options = OpenOptions::new();
    let mut file = options.write(true).create(true).mode(0o600).open(folder.join(STATE))?;
    // Emptying a file before writing it makes ext4 flush it on close.
    file.write_all(state)?;
    file.set_len(state.len() as u64)
}

/// Says how the files were left, and marks them so that a death inside sled is not repeated.
pub(super) fn claim(folder: &Path) -> io::Result<Left> {
    create_folder(folder)?;
    let left = match fs::read(folder.join(STATE)).ok() {
        None if sleds(folder)?.is_empty() => Left::Sealed,
        Some(state) if state.is_empty() => Left::Unclosed,
        Some(state) if state == checksum(folder)? => Left::Sealed,
        _ => Left::Damaged,
    };
    set_state(folder, OPENING)?;
    Ok(left)
}

pub(super) fn opened(folder: &Path) -> io::Result<()> {
    restrict(folder)?;
    set_state(folder, b"")
}

pub(super) fn seal(folder: &Path) -> io::Result<()> {
    restrict(folder)?;
    set_state(folder, &checksum(folder)?)
}

/// sled creates its files for everyone to read.
fn restrict(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder.join("blobs"), Permissions::from_mode(0o700))?;
    sleds(folder)?
        .into_iter()
        .try_for_each(|path| fs::set_permissions(path, Permissions::from_mode(0o600)))
}

pub(super) fn remove(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        return Ok(());
    }
    let state = Some(folder.join(STATE)).filter(|state| state.exists());
    sleds(folder)?.into_iter().chain(state).try_for_each(fs::remove_file)
}

/// sled's own threads keep its file, and its lock, for a moment after it is dropped.
pub(super) fn await_release(folder: &Path) {
    let Ok(file) = File::open(folder.join("db")) else { return };
    for _ in 0..1000 {
        if file.try_lock().is_ok() {
            let _ = file.unlock();
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}
