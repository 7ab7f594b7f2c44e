//! What an import tells its caller as it goes.

use serde::Serialize;

use crate::error::Error;
use crate::ids::SessionKey;

/// Something that happened during an import, as passed to the callback of
/// [`Import::find`](super::Import::find) or [`Import::run`](super::Import::run).
#[derive(Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// Something was skipped or repaired, and the import goes on. The error says what, and in which
    /// file.
    Warning(&'a Error),
    /// A file or a transcript could not be imported, or only in part. The import goes on with the
    /// others.
    Failed(&'a Error),
    /// A transcript has been imported. If [`Step::Failed`] follows for the same transcript, only
    /// its first part was.
    Imported(&'a Imported),
    /// How far the import has got. Both figures are estimates.
    Progress {
        /// The number of bytes read so far.
        done: u64,
        /// The size in bytes of all the transcripts.
        total: u64,
    },
}

/// The result of importing one transcript.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// The key of the session that holds the transcript.
    pub session: SessionKey,
    /// The path of the file that it came from. If that file holds several transcripts, this also
    /// says which.
    pub source: String,
    /// The number of entries, such as messages and compactions, that this run added.
    pub added: u64,
    /// The number of entries that the session already held.
    pub known: u64,
    /// The number of lines that could not be used. Each was reported as a [`Step::Warning`].
    pub skipped: u64,
}

pub(super) type Show<'a> = &'a mut dyn FnMut(Step<'_>);
