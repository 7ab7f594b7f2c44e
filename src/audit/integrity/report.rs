//! What the checks report.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::ids::{FlushId, Revision, Sequence, SessionKey};
use crate::store::location::is_url;

/// How far a pass has got. A call makes several passes, and each counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What the pass does, and so what it counts.
    pub stage: Stage,
    /// How much is done.
    pub done: u64,
    /// How much there is in all.
    pub total: u64,
}

/// A pass over a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Checking a log. It counts bytes.
    Checking,
    /// Copying a log. It counts bytes.
    Copying,
    /// Folding a log into an index. It counts events.
    Indexing,
}

pub(super) type Watcher<'a> = &'a mut dyn FnMut(Progress);

impl Stage {
    pub(super) fn told_to(self, watcher: Watcher<'_>) -> impl FnMut(u64, u64) {
        move |done, total| watcher(Progress { stage: self, done: done.min(total), total })
    }
}

/// What [`verify`](super::verify) found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// Whether there are no problems.
    pub ok: bool,
    /// The events in sound commits, those of the store itself included.
    pub events: u64,
    /// The sessions that they belong to, without the pruned ones.
    pub sessions: u64,
    /// The size of the log's files, or in a database that of its events.
    pub bytes: u64,
    /// Whether the index was compared with a fresh fold. If not, a note says why.
    pub index_checked: bool,
    /// How many sessions the anchor proves, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proven: Option<u64>,
    /// What is wrong. Those with a place come first, in the order of the log.
    pub problems: Vec<Finding>,
    /// What is worth knowing, and is no damage.
    pub notes: Vec<Finding>,
    /// The flushes that have begun and not ended.
    pub open_flushes: Vec<FlushLeftOpen>,
}

/// A problem or a note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What sort it is.
    pub kind: FindingKind,
    /// What was found, for people.
    pub message: String,
    /// Where it starts, if it is in the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<LogPlace>,
    /// The first and last sequence number that it costs, if it costs any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<(Sequence, Sequence)>,
    /// The sessions known to be affected.
    pub sessions: Vec<Affected>,
}

/// The sorts of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Problem: bytes or files of the log are missing, or fail their checksums.
    Damaged,
    /// Problem: the checksums hold, but no writer could have left the log so.
    Altered,
    /// Problem: content that was erased or pruned is in the log again.
    Resurfaced,
    /// Problem: a writer would trust the index, and it differs from the log.
    IndexDiffers,
    /// Problem: a session is not what the anchor says that it was.
    Rewritten,
    /// Problem: a session ends before its anchored revision.
    CutShort,
    /// Problem: an anchored session is gone, with no record.
    Removed,
    /// Problem: a gap that the anchor does not know of breaks a session's proof.
    Unproven,
    /// Note: the log ends in an unfinished commit.
    TornTail,
    /// Note: a salvage recorded that events were lost.
    Gap,
    /// Note: an erasure or a prune is logged, and not yet carried out.
    UnfinishedRemoval,
    /// Note: a note is logged, and not known to be in its memory file.
    UnsavedNote,
    /// Note: the index is missing, stale, damaged or in use.
    IndexNotChecked,
    /// Note: content was erased.
    Erased,
    /// Note: an anchored session was pruned.
    Pruned,
    /// Note: something in the workspace could not be copied.
    NotCopied,
}

/// A position in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogPlace {
    /// The path of the segment file, or the database's URL without its password.
    pub file: String,
    /// The offset in that file. It is 0 in a database.
    pub byte: u64,
    /// The event that is there, or should be.
    pub sequence: Sequence,
}

/// A session that a finding concerns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Affected {
    /// Its key, or `lost-session-ID` if no event that names it is left.
    pub session: SessionKey,
    /// The sequence number of its first event.
    pub session_id: Sequence,
    /// The first and last revision of each stretch concerned. Empty for the session as a whole.
    pub revisions: Vec<(Revision, Revision)>,
}

/// A flush with no end in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FlushLeftOpen {
    /// Its session.
    pub session: SessionKey,
    /// Its id.
    pub flush: FlushId,
    /// After this, the session's next write records it as failed.
    pub deadline: DateTime<Utc>,
}

impl Verified {
    /// Fails if there is any problem. The error starts with `refusal`, and names the first.
    pub(super) fn or_refuse(self, refusal: &str) -> Result<Self> {
        match self.problems.first() {
            Some(problem) => Err(Error::damaged(format!(
                "{refusal}: {problem}; see `turnstore verify` and `turnstore salvage`"
            ))),
            None => Ok(self),
        }
    }
}

impl Finding {
    pub(super) fn new(kind: FindingKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), place: None, lost: None, sessions: Vec::new() }
    }

    pub(super) fn at(self, place: LogPlace) -> Self {
        Self { place: Some(place), ..self }
    }

    pub(super) fn of(mut self, sessions: impl IntoIterator<Item = Affected>) -> Self {
        self.sessions.extend(sessions);
        self
    }
}

/// The place and the message. Session keys are left to the caller, who knows how to quote them.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(LogPlace { file, byte, sequence }) = &self.place {
            if !is_url(file) {
                write!(f, "byte {byte} of ")?;
            }
            write!(f, "{file}, event {sequence}: ")?;
        }
        f.write_str(&self.message)
    }
}
