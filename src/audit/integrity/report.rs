//! What the checks report.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::ids::{FlushId, Revision, Sequence, SessionKey};
use crate::store::location::is_database;

/// The progress of a long call, such as [`verify`](fn@super::verify). A call can make several
/// passes over the store, and each pass counts from 0 again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What this pass does, which also decides the unit of `done` and `total`.
    pub stage: Stage,
    /// The bytes or events that this pass has handled so far. It is never more than `total`.
    pub done: u64,
    /// The bytes or events that this pass has to handle in all.
    pub total: u64,
}

/// The kind of pass that a [`Progress`] belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The log's checksums and hashes are being checked. Progress is in bytes.
    Checking,
    /// The log is being copied. Progress is in bytes.
    Copying,
    /// An index is being derived from the log. Progress is in events.
    Indexing,
}

pub(super) type Watcher<'a> = &'a mut dyn FnMut(Progress);

impl Stage {
    pub(super) fn told_to(self, watcher: Watcher<'_>) -> impl FnMut(u64, u64) {
        move |done, total| watcher(Progress { stage: self, done: done.min(total), total })
    }
}

/// What [`verify`](fn@super::verify) found in a store, or [`backup`](fn@super::backup) in its copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// Whether the store passed, which means that `problems` is empty.
    pub ok: bool,
    /// The number of events in undamaged commits, including those that belong to no session.
    pub events: u64,
    /// The number of sessions, not counting those that were pruned.
    pub sessions: u64,
    /// The size in bytes of the log's files, or in PostgreSQL that of the events.
    pub bytes: u64,
    /// Whether the index was compared with one derived afresh from the log. If `verify` could not
    /// do that, one of `notes` says why. A backup never does it.
    pub index_checked: bool,
    /// The number of sessions whose anchored history is unchanged, or `None` if no anchor was
    /// given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proven: Option<u64>,
    /// What is wrong. The problems that have a place in the log come first, in the log's order.
    pub problems: Vec<Finding>,
    /// What is worth knowing but is not damage, such as a gap that an earlier salvage recorded.
    pub notes: Vec<Finding>,
    /// The flushes that have begun and not ended. They are not problems, and may still be running.
    pub open_flushes: Vec<FlushLeftOpen>,
}

/// One thing that a check found: either a problem, or a note that is only worth knowing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of finding, for programs to match on.
    pub kind: FindingKind,
    /// A description for people to read.
    pub message: String,
    /// Where in the log it starts, or `None` if it is not about one place there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<LogPlace>,
    /// The first and last sequence number of the events that were lost, or `None` if it names no
    /// such stretch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<(Sequence, Sequence)>,
    /// The sessions that are known to be affected. Damage can hide whose an event was, so there may
    /// be others.
    pub sessions: Vec<Affected>,
}

/// The kinds of [`Finding`]. A problem makes verification fail, and a note does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Problem: bytes or files of the log are missing, or fail their checksums.
    Damaged,
    /// Problem: the checksums are right, but turnstore could not have written the log like this.
    Altered,
    /// Problem: content that was erased or pruned is in the log again, as when an old copy of a
    /// file is put back. [`salvage`](fn@super::salvage) leaves it out.
    Resurfaced,
    /// Problem: the index looks valid, but differs from the log. [`rebuild`](fn@super::rebuild)
    /// cures that.
    IndexDiffers,
    /// Problem: a session's history differs from what the anchor recorded.
    Rewritten,
    /// Problem: a session ends before its anchored revision.
    CutShort,
    /// Problem: an anchored session is gone, and the log has no record of a prune.
    Removed,
    /// Problem: a session has lost events or erased content that neither the anchor nor an erasure
    /// accounts for, so it may have been rewritten. After a salvage, take a new anchor.
    Unproven,
    /// Note: the log ends in an unfinished commit, as a crash leaves it. That commit is no part of
    /// the store.
    TornTail,
    /// Note: a salvage recorded that events were lost.
    Gap,
    /// Note: an erasure or a prune is in the log, but its content has not yet left the files. The
    /// store's writer finishes that.
    UnfinishedRemoval,
    /// Note: something that a flush saved is in the log, but may not be in its memory file yet. The
    /// next writer adds it there.
    UnsavedNote,
    /// Note: the index was not compared with the log. The message says why: for example, it is
    /// missing or the log is damaged.
    IndexNotChecked,
    /// Note: anchored content has been erased since, or the record of an erasure was lost in a gap.
    Erased,
    /// Note: an anchored session has been pruned since, and the log has a record of that.
    Pruned,
    /// Note: the workspace, or a file in it, was not copied.
    NotCopied,
}

/// A position in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogPlace {
    /// The path of the log's file, or the database's URL without its password.
    pub file: String,
    /// The offset in that file, in bytes. It is always 0 in a database.
    pub byte: u64,
    /// The sequence number of the event that is there, or should be.
    pub sequence: Sequence,
}

/// A session that a finding concerns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Affected {
    /// The session's key, or `lost-session-ID` if every event that named it was lost.
    pub session: SessionKey,
    /// The session's id, which is the sequence number of its first event. It tells apart sessions
    /// that have had the same key.
    pub session_id: Sequence,
    /// The first and last revision of each affected stretch. It is empty if the finding is about
    /// the session as a whole.
    pub revisions: Vec<(Revision, Revision)>,
}

/// A flush that has begun and not ended. It is still running, or whatever ran it has stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FlushLeftOpen {
    /// The key of the flush's session.
    pub session: SessionKey,
    /// The flush's id.
    pub flush: FlushId,
    /// When the flush times out. After this, the session's next write records it as failed.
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

/// Writes the place and the message. It leaves out the sessions, whose keys may need quoting.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(LogPlace { file, byte, sequence }) = &self.place {
            if !is_database(file) {
                write!(f, "byte {byte} of ")?;
            }
            write!(f, "{file}, event {sequence}: ")?;
        }
        f.write_str(&self.message)
    }
}
