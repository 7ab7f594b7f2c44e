//! The JSON requests and replies, shared by `exec`, HTTP and Python. `docs/requests.md` lists them.
//!
//! This module only translates. Every rule lives in the layers below.
//!
//! ```
//! use turnstore::protocol::{Access, respond};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let store = turnstore::Store::open(&folder)?;
//! let request = br#"{"op":"append","session":"chat","messages":[{"role":"user","content":"Hello"}]}"#;
//! assert!(respond(&store, request, Access::Full).json.starts_with(r#"{"ok":true,"revision":1,"#));
//! # Ok::<(), turnstore::Error>(())
//! ```

/// Declares groups of request fields.
macro_rules! fields {
    ($($(#[$meta:meta])* struct $name:ident $(<$life:lifetime>)? { $($(#[$doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub(super) struct $name $(<$life>)? { $($(#[$doc])* pub $field: $type,)* }
    )*};
}

/// Declares the bodies of replies.
macro_rules! replies {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(serde::Serialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $(#[$meta])*
        pub(super) struct $name { $($(#[$doc])* $field: $type,)* }
    )*};
}

mod common;
mod compacting;
mod conversation;
mod fields;
mod flushing;
mod housekeeping;
mod operations;
mod organising;
mod reading;
mod recalling;
mod retention;
#[cfg(feature = "schema")]
mod schema;
mod writing;

use std::cell::Cell;
use std::io::{self, BufRead, Write};

use serde::Serialize;

pub use self::common::At;
use self::fields::Fields;
#[cfg(feature = "schema")]
pub use self::schema::schemas;
pub use self::writing::write_json;
use self::writing::{Broken, Messages, unwritable};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::FlushId;
use crate::lines::{self, Lines};
use crate::store::{Reader, Store};
use crate::view::Verbatim;

/// What the sender of a request may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// All that a runtime needs. It cannot erase or prune, and of past flushes it reads only the
    /// notes, through `recall` and `memory`.
    Runtime,
    /// Everything.
    Full,
}

/// The answer to one request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// One JSON object, on one line.
    pub json: String,
    /// The code in it, unless it is `ok`.
    pub error: Option<ErrorCode>,
    /// The operation that was asked for, if it is a known one.
    pub op: Option<&'static str>,
}

/// One request being answered.
struct Call<'a> {
    reader: Reader,
    /// `None` if the store is only open for reading.
    store: Option<&'a Store>,
    access: Access,
    id: Option<&'a str>,
    broken: Broken,
    /// For the list with which the reply ends.
    messages: Cell<Option<Messages>>,
    op: Cell<Option<&'static str>>,
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Verbatim<'a>>,
    #[serde(flatten)]
    body: T,
}

/// The request was refused, or failed.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct Failure {
    error: Cause,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
struct Cause {
    /// What went wrong, for programs. Later versions may add codes.
    code: &'static str,
    /// The cause and the place, for people.
    message: String,
    /// With `flush_open`, the flush that is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    flush: Option<FlushId>,
    /// With `io` or `must_reopen`, true if a full disk or an exhausted quota is the cause.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    disk_full: bool,
}

fn envelope(ok: bool, id: Option<&str>, body: impl Serialize) -> Result<String> {
    let (id, mut json) = (id.map(lines::without_separators), Vec::with_capacity(128));
    write_json(&mut json, &Envelope { ok, id: id.as_deref().map(Verbatim), body })
        .map_err(unwritable)?;
    String::from_utf8(json).map_err(unwritable)
}

impl Call<'_> {
    fn reply(&self, body: impl Serialize) -> Result<String> {
        let reply =
            envelope(true, self.id, body).map_err(|cause| self.broken.take().unwrap_or(cause))?;
        match self.messages.take() {
            Some(messages) => messages.fill(reply),
            None => Ok(reply),
        }
    }

    fn store(&self) -> Result<&Store> {
        let cause = "the store is open for reading only, and this request may write";
        self.store.ok_or_else(|| Error::new(ErrorCode::Forbidden, cause))
    }

    fn needs_full_access(&self, to: &str) -> Result<()> {
        match self.access {
            Access::Full => Ok(()),
            Access::Runtime => Err(Error::new(
                ErrorCode::Forbidden,
                format!("it takes the administrator's token to {to}"),
            )),
        }
    }
}

impl Reply {
    /// The reply that reports `error`, for a request that could not be read at all.
    pub fn refusing(error: &Error) -> Self {
        Self::failure(None, error)
    }

    fn failure(id: Option<&str>, error: &Error) -> Self {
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

/// Answers one request. What a reply says of a write is durable by then.
pub fn respond(store: &Store, request: &[u8], access: Access) -> Reply {
    answer(store.reader(), Some(store), request, access)
}

/// Answers one request that only reads, beside a writer that may be in another process. The reply
/// takes in all that has been committed so far. Any other request is
/// [`Forbidden`](ErrorCode::Forbidden).
pub fn respond_read_only(reader: &Reader, request: &[u8], access: Access) -> Reply {
    answer(reader.clone(), None, request, access)
}

fn answer(reader: Reader, store: Option<&Store>, request: &[u8], access: Access) -> Reply {
    let mut fields = match Fields::parse(request) {
        Ok(fields) => fields,
        Err(error) => return Reply::refusing(&error.at("the request")),
    };
    let (broken, messages, op) = Default::default();
    let call = Call { reader, store, access, id: fields.raw("id"), broken, messages, op };
    let current = if store.is_none() { call.reader.refresh() } else { Ok(()) };
    match current.and_then(|()| operations::dispatch(&call, fields)) {
        Ok(json) => Reply { json, error: None, op: call.op.get() },
        Err(error) => Reply { op: call.op.get(), ..Reply::failure(call.id, &error) },
    }
}

/// Answers each line of `requests` with one line, flushed at once, until the input ends.
/// Blank lines are passed over, and a bad line gets an error reply.
pub fn respond_to_lines(
    store: &Store,
    requests: impl BufRead,
    replies: impl Write,
) -> io::Result<()> {
    relay_lines(requests, replies, |request| Ok(respond(store, request, Access::Full).json))
}

/// The same, with each reply from `answer`, which may ask a server. Its first error ends the work.
/// It is for the command, and no part of the API.
#[doc(hidden)]
pub fn relay_lines(
    requests: impl BufRead,
    mut replies: impl Write,
    mut answer: impl FnMut(&[u8]) -> io::Result<String>,
) -> io::Result<()> {
    let mut requests = Lines::new(requests);
    while let Some(lines::Line { bytes, .. }) = requests.next()? {
        let reply = match bytes {
            Ok(request) => answer(request)?,
            Err(error) => Reply::refusing(&error.at("the request")).json,
        };
        replies.write_all((reply + "\n").as_bytes())?;
        replies.flush()?;
    }
    Ok(())
}
