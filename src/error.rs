//! The one error type, and the codes that say what a caller can do next.

use std::fmt;
use std::io;
use std::path::Path;

use crate::ids::FlushId;

/// The result of a turnstore call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. [`ErrorCode::as_str`] gives the name used in JSON replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// The input is malformed. Fix it.
    BadRequest,
    /// The input is past a stated limit. Make it smaller.
    TooLarge,
    /// A setting has a wrong value. Fix the key that the message names.
    BadSettings,
    /// No session has this key.
    NoSuchSession,
    /// The session has moved past the expected revision. Read it again.
    RevisionConflict,
    /// The idempotency key was used for another request.
    KeyConflict,
    /// Another flush is open; [`Error::open_flush`] names it. Go on without one.
    FlushOpen,
    /// The flush has ended. Stop working on it.
    FlushClosed,
    /// This cycle has had its flush. Go on without one.
    AlreadyFlushed,
    /// No flush is due. Go on without one.
    NotDue,
    /// A compaction would free too little. Go on without one.
    NoProgress,
    /// The context changed under a compaction plan. Plan again.
    StalePlan,
    /// The cut would part a tool call from its result. Choose another.
    SplitsToolCall,
    /// No compaction can make the context fit. Use a larger window, or pop or reset.
    ContextOverflow,
    /// A model call failed. Nothing was changed; try again later.
    ModelFailed,
    /// The caller may not make this request. Use the administrator's token.
    Forbidden,
    /// The folder or the database holds no store.
    NoStore,
    /// Another writer has the store open. Read it, or go through that writer. From a prune, it means
    /// that a note waits for a memory file which another program has locked. In PostgreSQL, another
    /// process has held a lock for too long; try again.
    Locked,
    /// The store or file is in a format that this version does not read.
    UnsupportedFormat,
    /// The log is damaged. Restore a backup, or salvage it.
    Damaged,
    /// The operating system or the database refused a read or a write.
    Io,
    /// The store is closed, or a write to it failed. Open it again.
    MustReopen,
    /// A fork needs a session that was to be pruned. Prune the fork first, or with it.
    HasForks,
    /// The database cannot be reached. A write may have been made, so send it again under its key.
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
    /// An error of your own, for implementations of this crate's traits.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), detail: Detail::None }
    }

    /// What went wrong.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The flush that is in the way, when the code is [`ErrorCode::FlushOpen`].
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
