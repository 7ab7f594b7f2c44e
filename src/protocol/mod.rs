//! The JSON requests and replies, which `turnstore exec`, the HTTP server and the Python and Node
//! packages all use. `docs/requests.md` lists them.
//!
//! Use [`respond`] to offer the same requests over a transport of your own. This module only
//! translates between JSON and calls of a [`Store`], so both have the same rules.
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

#[macro_use]
mod declare;

mod call;
mod compacting;
mod conversation;
mod fields;
mod flushing;
mod groups;
mod housekeeping;
mod operations;
mod organising;
mod reading;
mod recalling;
mod reply;
mod retention;
#[cfg(feature = "schema")]
mod schema;
pub(crate) mod writing;

use std::io::{self, BufRead, Write};

pub use self::call::Access;
use self::call::Call;
use self::fields::Fields;
pub use self::groups::At;
pub use self::reply::Reply;
use crate::lines::{self, Lines};
use crate::store::{Reader, Store};

/// Carries out one JSON request, and returns its reply. A failure is reported in the reply. Any
/// write is as durable as the store promises by the time that this returns.
pub fn respond(store: &Store, request: &[u8], access: Access) -> Reply {
    answer(store.reader(), Some(store), request, access)
}

/// Like [`respond`], for a store that is open only for reading, and whose writer may be in another
/// process. The reader first catches up with all that has been committed. A request that writes is
/// refused as [`Forbidden`](crate::ErrorCode::Forbidden).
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

/// Reads one request from each line of `requests`, with [`Access::Full`], until the input ends.
/// Each reply is written as one line, and flushed at once. Blank lines are skipped, and a bad line
/// gets an error reply.
pub fn respond_to_lines(
    store: &Store,
    requests: impl BufRead,
    replies: impl Write,
) -> io::Result<()> {
    relay_lines(requests, replies, |request| Ok(respond(store, request, Access::Full).json))
}

/// Like [`respond_to_lines`], with each reply from `answer`, which may ask a server. Its first
/// error ends the work. It is for the command, and no part of the API.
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

/// The JSON Schemas of all requests and replies, by name, as an OpenAPI 3.1 document wants them
/// under `components.schemas`.
///
/// `Request` is any request and `Reply` any reply. The operation `append` has `AppendRequest` and
/// `AppendReply`, and the others are named in the same way.
#[cfg(feature = "schema")]
pub fn schemas() -> serde_json::Map<String, serde_json::Value> {
    let mut generator = schema::Generator::new();
    operations::describe(&mut generator);
    generator.finish()
}
