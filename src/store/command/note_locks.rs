//! The locks with which one process saves notes to memory files, and what it knows of unsaved notes.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, RwLock};

use super::locks::Locks;
use crate::ids::Sequence;

#[derive(Default)]
pub(super) struct NoteLocks {
    /// Whoever saves a note shares it. An erase or a prune has it alone from its change to the files
    /// until its intent is committed.
    pub saving: RwLock<()>,
    pub files: Locks<PathBuf>,
    /// The files whose notes are left to a thread of their own. A file is added and removed only
    /// under its lock in `files`.
    pub left: Mutex<HashSet<PathBuf>>,
    /// The unsaved notes that may be in their files, wholly or in part.
    pub tried: Mutex<HashSet<Sequence>>,
    /// Some file could not be written, and nothing is trying it again.
    pub has_failed: AtomicBool,
}
