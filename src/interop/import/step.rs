//! What an import tells its caller as it goes.

use serde::Serialize;

use crate::error::Error;
use crate::ids::SessionKey;

/// Something that happened during an import.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// Something was passed over or mended, and the rest goes on. The error names the place.
    Warning(&'a Error),
    /// A file or a transcript did not come in, or not all of it. The others go on.
    Failed(&'a Error),
    /// A transcript is in the store, or its first part if [`Step::Failed`] follows for it.
    Imported(&'a Imported),
    /// How far the import is. Both figures are estimates.
    Progress {
        /// The bytes that have been read.
        done: u64,
        /// The bytes of all the sources.
        total: u64,
    },
}

/// What became of one transcript.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// The session that holds it.
    pub session: SessionKey,
    /// The file, and which of its transcripts if it has several.
    pub source: String,
    /// The entries that were new.
    pub added: u64,
    /// The entries that the session already held.
    pub known: u64,
    /// The lines that could not be used.
    pub skipped: u64,
}

pub(super) type Show<'a> = &'a mut dyn FnMut(Step<'_>);
