//! A file that only holds disk space, so that a full disk still has room for an erase or a prune.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::index::Index;
use crate::log::Position;

/// The room for rewriting grows with the log, between these sizes.
const LEAST_BYTES: u64 = 32 << 10;
const MOST_BYTES: u64 = 1 << 20;
/// The room for the record of a prune grows with the sessions, in such steps.
const STEP_BYTES: u64 = 16 << 10;

/// The store works without it, so none of its failures is an error.
pub(super) struct Reserve {
    path: PathBuf,
    /// The size that it should have.
    bytes: AtomicU64,
    is_released: AtomicBool,
}

impl Reserve {
    pub(super) fn of(folder: &Path) -> Self {
        Self { path: folder.join("reserve"), bytes: 0.into(), is_released: false.into() }
    }

    /// The size that it should have beside this index.
    pub(super) fn wanted(index: &Index) -> u64 {
        let end = index.position.location;
        let log = if end.segment > Position::START.next { MOST_BYTES } else { end.offset };
        let record = index.tally.prune_bytes / STEP_BYTES * STEP_BYTES;
        log.clamp(LEAST_BYTES, MOST_BYTES).next_power_of_two() + record
    }

    /// Sets its size for the next time that it is taken. It shrinks only by being released.
    pub(super) fn aim_for(&self, wanted: u64) {
        self.bytes.store(wanted, Ordering::Relaxed);
    }

    /// Makes it at least this large, unless a removal is using its room. That rarely takes any I/O.
    pub(super) fn keep_up_with(&self, wanted: u64) {
        if self.bytes.fetch_max(wanted, Ordering::Relaxed) < wanted
            && !self.is_released.load(Ordering::Relaxed)
        {
            self.take();
        }
    }

    /// Takes as much of its space as the disk has, and says whether that is all of it.
    pub(super) fn restore(&self) -> bool {
        self.is_released.store(false, Ordering::Relaxed);
        self.take()
    }

    fn take(&self) -> bool {
        let grow = || {
            let mut file =
                File::options().append(true).create(true).mode(0o600).open(&self.path)?;
            let missing = self.bytes.load(Ordering::Relaxed).saturating_sub(file.metadata()?.len());
            // Zeros would take no space on a file system that compresses.
            let noise = blake3::Hasher::new().finalize_xof();
            io::copy(&mut noise.take(missing), &mut file)
        };
        grow().is_ok()
    }

    /// Gives up the room for rewriting, and keeps that for the record of a prune.
    pub(super) fn release_for_rewriting(&self) {
        if !self.is_released.swap(true, Ordering::Relaxed) {
            let _ = File::options()
                .write(true)
                .open(&self.path)
                .and_then(|file| file.set_len(file.metadata()?.len().saturating_sub(MOST_BYTES)));
        }
    }

    pub(super) fn release(&self) {
        self.is_released.store(true, Ordering::Relaxed);
        let _ = fs::remove_file(&self.path);
    }
}
