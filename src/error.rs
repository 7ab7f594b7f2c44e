//! The one error type, and the codes that say what a caller can do next.

use std::fmt;
use std::io;
use std::path::Path;

use crate::ids::FlushId;

/// The result of a turnstore call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`], which tells a program what it can do next. [`ErrorCode::as_str`] gives
/// the name used in JSON replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// The input is malformed. The message says what to fix.
    BadRequest,
    /// The input exceeds one of the limits on size. Make it smaller.
    TooLarge,
    /// A setting has a wrong value. Fix the key that the message names.
    BadSettings,
    /// No session has this key.
    NoSuchSession,
    /// The session is not at the revision that the request expected. Read it again.
    RevisionConflict,
    /// The idempotency key has already been used for a different request.
    KeyConflict,
    /// Another flush of this session is still open; [`Error::open_flush`] names it. Go on without a
    /// flush.
    FlushOpen,
    /// The flush that the request names is not open. Stop working on it.
    FlushClosed,
    /// This cycle has had its flush, or has used up its attempts. Go on without a flush.
    AlreadyFlushed,
    /// No flush is due. Go on without a flush.
    NotDue,
    /// A compaction is not due, or would free too little. Go on without compacting.
    NoProgress,
    /// The context has changed since the compaction was planned, so the plan no longer applies.
    /// Plan again.
    StalePlan,
    /// The cut would separate a tool call from its result. Choose another revision to keep from.
    SplitsToolCall,
    /// No compaction can make the context fit. Use a larger window, or pop or reset.
    ContextOverflow,
    /// A model call failed. The context is unchanged; try again later.
    ModelFailed,
    /// The request needs the administrator's token, or is a write to a read-only store.
    Forbidden,
    /// The folder or the database holds no store.
    NoStore,
    /// Another writer has the store open. Open it for reading only, or send requests through that
    /// writer.
    ///
    /// From a prune, it means that a note is waiting to be saved to a memory file that another
    /// program has locked. In PostgreSQL, it means that another process has held a lock for too
    /// long; try again.
    Locked,
    /// The store or file is in a format that this version does not read.
    UnsupportedFormat,
    /// The log is damaged. Restore a backup, or salvage it.
    Damaged,
    /// The operating system or the database refused a read or a write.
    Io,
    /// The store is closed, or a write to it failed. Open it again.
    MustReopen,
    /// A session cannot be pruned, because a fork shares its history. Prune the fork first, or
    /// prune both together.
    HasForks,
    /// The database cannot be reached. A write may or may not have been made, so send it again with
    /// the same idempotency key.
    Unreachable,
}

impl ErrorCode {
    /// The name of the code in JSON replies, such as `revision_conflict`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BadRequest => "bad_request",
            Self::TooLarge => "too_large",
            Self::BadSettings => "bad_settings",
            Self::NoSuchSession => "no_such_session",
            Self::RevisionConflict => "revision_conflict",
            Self::KeyConflict => "key_conflict",
            Self::FlushOpen => "flush_open",
            Self::FlushClosed => "flush_closed",
            Self::AlreadyFlushed => "already_flushed",
            Self::NotDue => "not_due",
            Self::NoProgress => "no_progress",
            Self::StalePlan => "stale_plan",
            Self::SplitsToolCall => "splits_tool_call",
            Self::ContextOverflow => "context_overflow",
            Self::ModelFailed => "model_failed",
            Self::Forbidden => "forbidden",
            Self::NoStore => "no_store",
            Self::Locked => "locked",
            Self::UnsupportedFormat => "unsupported_format",
            Self::Damaged => "damaged",
            Self::Io => "io",
            Self::MustReopen => "must_reopen",
            Self::HasForks => "has_forks",
            Self::Unreachable => "unreachable",
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A failure: a [code](Error::code) for programs, and a message that names the cause and the place.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: ErrorCode,
    message: String,
    detail: Detail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Detail {
    None,
    OpenFlush(FlushId),
    StaleIndex,
    DiskFull,
}

impl Error {
    /// Makes an error of your own, to return from an implementation of one of this crate's traits.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), detail: Detail::None }
    }

    /// The kind of failure, for a program to act on.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The flush that is still open, if the code is [`ErrorCode::FlushOpen`]. Otherwise `None`.
    pub fn open_flush(&self) -> Option<FlushId> {
        match self.detail {
            Detail::OpenFlush(flush) => Some(flush),
            _ => None,
        }
    }

    /// Whether a full disk or an exhausted quota is the cause. The code is then [`ErrorCode::Io`],
    /// or [`ErrorCode::MustReopen`] for the writes that follow.
    pub fn is_disk_full(&self) -> bool {
        self.detail == Detail::DiskFull
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::BadRequest, message)
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Damaged, message)
    }

    /// `doing` completes "cannot ...", as in `Error::io("read", path, &cause)`.
    pub(crate) fn io(doing: &str, path: &Path, cause: &io::Error) -> Self {
        let error = Self::new(ErrorCode::Io, format!("cannot {doing} {}: {cause}", path.display()));
        Self { detail: if is_disk_full(cause) { Detail::DiskFull } else { Detail::None }, ..error }
    }

    /// Whether the next request would fail in the same way, whatever it is.
    pub(crate) fn stops_all(&self) -> bool {
        matches!(self.code, ErrorCode::MustReopen | ErrorCode::Unreachable)
    }

    /// What later calls get, once this failure has stopped the store.
    pub(crate) fn must_reopen(&self) -> Self {
        if self.code == ErrorCode::MustReopen {
            return self.clone();
        }
        let message = format!("reopen the store: a write failed ({self})");
        let detail = if self.is_disk_full() { Detail::DiskFull } else { Detail::None };
        Self { code: ErrorCode::MustReopen, message, detail }
    }

    pub(crate) fn flush_open(flush: FlushId) -> Self {
        let error = Self::new(ErrorCode::FlushOpen, format!("flush {flush} is still open"));
        Self { detail: Detail::OpenFlush(flush), ..error }
    }

    /// Derived state no longer matches the log. The store answers by deriving it again.
    pub(crate) fn stale_index(message: impl Into<String>) -> Self {
        Self { detail: Detail::StaleIndex, ..Self::new(ErrorCode::Io, message) }
    }

    pub(crate) fn is_stale_index(&self) -> bool {
        self.detail == Detail::StaleIndex
    }

    /// Puts the place in front of the cause.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

pub(crate) fn is_disk_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Turns an [`io::Error`] into an [`Error`] that names the action and the file.
pub(crate) trait IoContext<T> {
    fn or_cannot(self, doing: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn or_cannot(self, doing: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(doing, path, &cause))
    }
}
