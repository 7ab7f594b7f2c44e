//! A file that only holds disk space, so that a full disk still has room for an erase or a prune.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::log::Location;

/// It grows with the log, between these sizes.
const LEAST_BYTES: u64 = 32 << 10;
const MOST_BYTES: u64 = 1 << 20;

/// The store works without it, so none of its failures is an error.
pub(super) struct Reserve {
    path: PathBuf,
    /// The size that it should have.
    bytes: AtomicU64,
}

impl Reserve {
    pub(super) fn of(folder: &Path) -> Self {
        Self { path: folder.join("reserve"), bytes: 0.into() }
    }

    /// Makes it large enough for a log that ends at `end`. That rarely takes any I/O.
    pub(super) fn keep_up_with(&self, end: Location) {
        let log = if end.segment > 0 { MOST_BYTES } else { end.offset };
        let wanted = log.clamp(LEAST_BYTES, MOST_BYTES).next_power_of_two();
        if self.bytes.fetch_max(wanted, Ordering::Relaxed) < wanted {
            self.take();
        }
    }

    /// Takes as much of its space as the disk has, and says whether that is all of it.
    pub(super) fn take(&self) -> bool {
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

    pub(super) fn release(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
