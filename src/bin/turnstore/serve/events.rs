//! The log as server-sent events.
//!
//! A subscriber is a cursor in the log, not a queue: it is read from when its socket has room, so
//! a slow one falls behind without missing anything, and an idle one holds no thread and is woken
//! only by a commit to what it follows.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until};
use turnstore::protocol;
use turnstore::{Error, ErrorCode, Events, Reader, Revision, Sequence, SessionView};

use super::answer::{self, Refusal};
use super::server::{MAX_SUBSCRIBERS, Server};

/// Events are gathered for one write until they fill this.
const CHUNK_BYTES: usize = 64 << 10;

/// Commits within this time of each other cost a waiting subscriber one read of the log.
const GATHER: Duration = Duration::from_millis(10);

const KEEP_ALIVE: Duration = Duration::from_secs(15);
const COMMENT: &str = ": keep-alive\n\n";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    session: Option<String>,
    #[serde(default)]
    private: bool,
    from: Option<u64>,
}

struct Cursor {
    events: Events,
    /// The client has had everything up to here.
    seen: Sequence,
}

struct Subscriber {
    server: Arc<Server>,
    cursor: Cursor,
    _place: OwnedSemaphorePermit,
}

fn bad_request(message: impl Into<String>) -> Refusal {
    Refusal::new(ErrorCode::BadRequest, message)
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<Sequence>, Refusal> {
    let given = headers.get("last-event-id").filter(|id| !id.is_empty());
    let parsed = given.map(|id| id.to_str().ok().and_then(|id| id.parse().ok()).map(Sequence));
    let invalid = || bad_request("Last-Event-ID: it must be the id of an event, a whole number");
    parsed.map(|id| id.ok_or_else(invalid)).transpose()
}

pub async fn subscribe(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    query: Result<Query<Wanted>, QueryRejection>,
) -> Result<Response, Refusal> {
    let access = server.guard.access(&headers)?;
    let Query(wanted) = query.map_err(|cause| bad_request(cause.body_text()))?;
    let seen = last_event_id(&headers)?;
    let place = server.subscribers.clone().try_acquire_owned().map_err(|_| {
        Refusal::new(ErrorCode::Io, format!("{MAX_SUBSCRIBERS} event streams are open already"))
            .with_status(StatusCode::SERVICE_UNAVAILABLE)
    })?;

    // The protocol decides who may read what, so it is asked for an empty page of the same kind.
    let probe = json!({"op": "events", "private": wanted.private, "from": u64::MAX}).to_string();
    let store = server.store.clone();
    let opening = server.followers.run(move |_| {
        let reply = protocol::respond(&store, probe.as_bytes(), access);
        (reply, Cursor::open(&store.reader(), &wanted, seen))
    });
    let (reply, cursor) = opening.await?;
    if reply.error.is_some() {
        return Ok(answer::json(answer::status(reply.error), reply.json + "\n"));
    }

    let subscriber = Subscriber { server, cursor: cursor?, _place: place };
    let events = stream::unfold(Some(subscriber), async |subscriber| {
        subscriber?.next().await.unwrap_or_else(|failure| {
            Some((format!("event: failure\ndata: {}\n\n", failure.json()), None))
        })
    });
    // Some clients and proxies pass on the headers only with the first bytes of the body.
    let chunks = stream::iter([COMMENT.to_owned()]).chain(events).map(Ok::<_, Infallible>);
    Ok(([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(chunks)).into_response())
}

impl Subscriber {
    /// The next text to send, and the subscriber to go on with. `None` when the server stops.
    async fn next(mut self) -> Result<Option<(String, Option<Self>)>, Refusal> {
        let quiet_until = Instant::now() + KEEP_ALIVE;
        while !*self.server.stopping.borrow() {
            let mut cursor = self.cursor;
            let (chunk, cursor) = self.server.followers.run(|_| (cursor.read(), cursor)).await?;
            self.cursor = cursor;
            let chunk = chunk?;
            if !chunk.is_empty() {
                return Ok(Some((chunk, Some(self))));
            }
            tokio::select! {
                biased;
                () = self.server.stopped() => {}
                () = sleep_until(quiet_until) => return Ok(Some((COMMENT.to_owned(), Some(self)))),
                () = self.cursor.events.changed() => sleep(GATHER).await,
            }
        }
        Ok(None)
    }
}

impl Cursor {
    /// A client that resumes sends its first URL again, so `seen` outranks `from`.
    fn open(reader: &Reader, wanted: &Wanted, seen: Option<Sequence>) -> turnstore::Result<Self> {
        let from = wanted.from.unwrap_or(1).max(1);
        let events = match (&wanted.session, seen) {
            (None, None) => reader.events(Sequence(from)),
            (None, Some(seen)) => reader.events(Sequence(seen.0.saturating_add(1))),
            (Some(key), None) => reader.session(key)?.events(Revision(from)),
            (Some(key), Some(seen)) => {
                let session = reader.session(key)?;
                session.events(revision_after(&session, seen)?)
            }
        };
        Ok(Self { events: events.private(wanted.private), seen: seen.unwrap_or(Sequence(0)) })
    }

    /// The next events as the stream's text; empty at the end of the log.
    fn read(&mut self) -> turnstore::Result<String> {
        let mut chunk = String::new();
        while chunk.len() < CHUNK_BYTES {
            // Unlike the iterator, `wait` repeats an error, so what precedes it can be sent first.
            let event = match self.events.wait(Duration::ZERO) {
                Ok(true) => self.events.next().transpose()?,
                Err(error) if chunk.is_empty() => return Err(error),
                _ => break,
            };
            if let Some(event) = event.filter(|event| event.sequence > self.seen) {
                let mut data = Vec::new();
                turnstore::private::write_json(&mut data, &event).map_err(|cause| {
                    Error::new(ErrorCode::Damaged, format!("event {}: {cause}", event.sequence))
                })?;
                chunk += &format!(
                    "id: {}\ndata: {}\n\n",
                    event.sequence,
                    String::from_utf8_lossy(&data)
                );
            }
        }
        Ok(chunk)
    }
}

/// Where to go on in a session after `seen`. Ids are sequence numbers even in one session's stream,
/// because revisions start again when a key is pruned and used anew.
fn revision_after(session: &SessionView, seen: Sequence) -> turnstore::Result<Revision> {
    let (inherited, last) = match session.row() {
        Err(error) if error.code() == ErrorCode::NoSuchSession => (0, 0),
        row => row.map(|it| (it.forked_from.map_or(0, |from| from.revision.0), it.revision.0))?,
    };
    let (mut low, mut high) = (inherited + 1, last + 1);
    while low < high {
        let middle = Revision(low.midpoint(high));
        let event = session.at(middle).events(middle).private(true).next().transpose()?;
        // An event that was lost to damage sends the search lower, and `read` drops any repeat.
        match event.is_some_and(|event| event.sequence <= seen) {
            true => low = middle.0 + 1,
            false => high = middle.0,
        }
    }
    Ok(Revision(low))
}
