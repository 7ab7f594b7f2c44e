//! What every reply has around its body, and the reply that reports an error.

use serde::Serialize;

use super::writing::{unwritable, write_json};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::FlushId;
use crate::lines;
use crate::view::Verbatim;

/// The reply to one JSON request, whether that succeeded or failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The reply to send: one JSON object on one line, with no line ending.
    pub json: String,
    /// The code of the error that the reply reports, or `None` if the request succeeded.
    pub error: Option<ErrorCode>,
    /// The name of the operation that was asked for, such as `append`. It is `None` if the request
    /// was refused before a known operation had been read from it.
    pub op: Option<&'static str>,
}

impl Reply {
    /// Makes the reply that reports `error`, for a request that could not be read at all.
    pub fn refusing(error: &Error) -> Self {
        Self::failure(None, error)
    }

    pub(super) fn failure(id: Option<&str>, error: &Error) -> Self {
        let cause = Cause {
            code: error.code().as_str(),
            message: error.to_string(),
            flush: error.open_flush(),
            disk_full: error.is_disk_full(),
        };
        // Only the id could fail to be written, and it has just been read as JSON.
        Self {
            json: envelope(false, id, Failure { error: cause }).unwrap_or_default(),
            error: Some(error.code()),
            op: None,
        }
    }
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Verbatim<'a>>,
    #[serde(flatten)]
    body: T,
}

/// The reply to a request that was refused, or that failed.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(super) struct Failure {
    /// Why the request was refused, or failed.
    error: Cause,
}

/// An error, as a reply reports it.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct Cause {
    /// The kind of error, for programs to act on, such as `bad_request`. Later versions may add
    /// codes.
    code: &'static str,
    /// What went wrong and where, in words for people.
    message: String,
    /// With the code `flush_open`, the id of the flush that is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    flush: Option<FlushId>,
    /// With the code `io` or `must_reopen`, true if the cause is a full disk or an exhausted quota.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    disk_full: bool,
}

pub(super) fn envelope(ok: bool, id: Option<&str>, body: impl Serialize) -> Result<String> {
    let (id, mut json) = (id.map(lines::without_separators), Vec::with_capacity(128));
    write_json(&mut json, &Envelope { ok, id: id.as_deref().map(Verbatim), body })
        .map_err(unwritable)?;
    String::from_utf8(json).map_err(unwritable)
}
