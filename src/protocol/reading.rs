//! The requests that only read.

use std::cell::Cell;
use std::rc::Rc;

use serde::{Serialize, Serializer};

use super::Call;
use super::groups::Reading;
use super::writing::{Messages, Source, Stream};
use crate::error::Result;
use crate::ids::{FlushId, Revision, Sequence};
use crate::limits::MAX_REQUEST_BYTES;
use crate::message::Dialect;
use crate::store::SessionView;
use crate::view::entries::Select;
use crate::view::entry::Entry;
use crate::view::event::EventRecord;
use crate::view::records::{Compaction, Flush, FlushNotes};
use crate::view::row::Row;

fields! {
    /// Which part of a transcript or a context to read.
    struct Page {
        /// Return only this many of the newest entries. A page of a context has more if it would
        /// otherwise start inside a round of tool calls, or among entries that share a revision.
        limit: Option<usize>,
        /// Return only the entries before the one with this revision. To page back, send the
        /// revision of the previous page's first entry.
        before: Option<Revision>,
    }

    /// Whether a transcript shows its silent messages.
    struct Silence {
        /// Include the silent messages. Their `text` is empty, but their `message` is as it was
        /// appended, so do not show it. The default is false.
        silent: Option<bool>,
    }

    /// Which context to read, and in what form.
    struct Scope {
        /// Return the messages without the repair that makes a provider accept them. The default is
        /// false.
        raw: Option<bool>,
        /// The id of a flush, to read that flush's private view in place of the context.
        flush: Option<FlushId>,
        /// Convert every message to this dialect. Messages that are already in it stay as they are.
        r#as: Option<Dialect>,
    }

    /// Whether a reply has entries, or only their messages.
    struct Brevity {
        /// Reply with `messages`, which has only each message's own JSON, in place of `entries`.
        /// The default is false.
        messages_only: Option<bool>,
    }

    /// The flush whose notes to read.
    struct OfFlush {
        /// The id of the flush whose notes to read.
        flush: FlushId,
    }

    /// Which events to read.
    struct Stretch {
        /// Return only the events of the session with this key. Without it, those of the whole
        /// store are returned.
        session: Option<String>,
        /// Include the private events, which are those of flushes. This needs the administrator's
        /// access. The default is false.
        private: Option<bool>,
        /// Where to start: with `session` a revision, and otherwise a sequence number. The default
        /// is 1.
        from: Option<u64>,
        /// The most events to return. A reply also ends once it holds 64 MiB of content.
        limit: Option<usize>,
    }
}

replies! {
    /// A reply that is one session's row.
    struct OneRow {
        /// The session's row: its revision, its counts of messages and tokens, its title and so on.
        row: Row,
    }

    /// A transcript or a context.
    struct Entries {
        /// The entries, oldest first. They are left out if the request had `messages_only`.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        #[cfg_attr(feature = "schema", schemars(with = "Vec<crate::view::entry::EntryJson<'static>>"))]
        entries: Option<Stream<Entry>>,
        /// With `messages_only`, the `message` of each entry, oldest first.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        #[cfg_attr(feature = "schema", schemars(with = "Vec<serde_json::Value>"))]
        messages: Option<[(); 0]>,
    }

    /// The flushes of a session.
    struct Flushes {
        /// The record of each of the session's flushes, oldest first.
        flushes: Vec<Flush>,
    }

    /// The compactions of a session.
    struct Compactions {
        /// The record of each compaction of the session's context, oldest first.
        compactions: Vec<Compaction>,
    }

    /// One page of events.
    struct EventPage {
        /// The events, in the order of the log.
        #[cfg_attr(feature = "schema", schemars(with = "Vec<EventRecord>"))]
        events: Stream<EventRecord>,
        /// What to send as `from` for the next page, or null if there are no more events yet.
        #[serde(serialize_with = "found_meanwhile")]
        #[cfg_attr(feature = "schema", schemars(with = "Option<u64>"))]
        next: Rc<Cell<Option<u64>>>,
    }
}

fn found_meanwhile<S: Serializer>(it: &Cell<Option<u64>>, to: S) -> Result<S::Ok, S::Error> {
    it.get().serialize(to)
}

impl From<Row> for OneRow {
    fn from(row: Row) -> Self {
        Self { row }
    }
}

impl Brevity {
    fn list(&self, call: &Call<'_>, list: Messages) -> Entries {
        if !self.messages_only.unwrap_or_default() {
            return Entries {
                entries: Some(Stream::new(&call.broken, list.source)),
                messages: None,
            };
        }
        call.messages.set(Some(list));
        Entries { entries: None, messages: Some([]) }
    }
}

impl Page {
    fn select(&self) -> Select {
        Select { limit: self.limit, before: self.before, ..Select::default() }
    }
}

/// A runtime reads the flush that it is running, and no other.
fn may_read(call: &Call<'_>, view: &SessionView, flush: FlushId) -> Result<()> {
    match view.read(|stored, _| Ok(stored.state.must_be_open(flush).is_ok()))? {
        true => Ok(()),
        false => call.needs_full_access("read a flush that has ended"),
    }
}

pub(super) fn row(call: &Call<'_>, of: Reading) -> Result<OneRow> {
    of.view(call)?.row().map(OneRow::from)
}

pub(super) fn transcript(
    call: &Call<'_>,
    of: Reading,
    page: Page,
    with: Silence,
    brevity: Brevity,
) -> Result<Entries> {
    let select = page.select().silent(with.silent.unwrap_or_default());
    let view = of.view(call)?;
    let source: Source<Entry> = Box::new(move |take| view.each_of_transcript(&select, take));
    Ok(brevity.list(call, Messages { source, bytes: 0 }))
}

pub(super) fn context(
    call: &Call<'_>,
    of: Reading,
    page: Page,
    scope: Scope,
    brevity: Brevity,
) -> Result<Entries> {
    let view = of.view(call)?;
    scope.flush.map_or(Ok(()), |flush| may_read(call, &view, flush))?;
    let (flush, dialect) = (scope.flush, scope.r#as);
    let select = Select { flush, dialect, ..page.select().raw(scope.raw.unwrap_or_default()) };
    Ok(brevity.list(call, Messages::of(view.context_with(&select)?)))
}

pub(super) fn flushes(call: &Call<'_>, of: Reading) -> Result<Flushes> {
    Ok(Flushes { flushes: of.view(call)?.flushes()? })
}

pub(super) fn notes(call: &Call<'_>, of: Reading, it: OfFlush) -> Result<FlushNotes> {
    let view = of.view(call)?;
    may_read(call, &view, it.flush)?;
    view.notes(it.flush)
}

pub(super) fn compactions(call: &Call<'_>, of: Reading) -> Result<Compactions> {
    Ok(Compactions { compactions: of.view(call)?.compactions()? })
}

pub(super) fn events(call: &Call<'_>, it: Stretch) -> Result<EventPage> {
    let (reader, from, private) =
        (&call.reader, it.from.unwrap_or(1), it.private.unwrap_or_default());
    if private {
        call.needs_full_access("read private events")?;
    }
    let events = match &it.session {
        Some(key) => {
            reader.session(key).and_then(|view| view.row().map(|_| view.events(Revision(from))))?
        }
        None => reader.events(Sequence(from)),
    };
    let (next, mut bytes) = (Rc::new(Cell::new(None)), 0);
    let found = next.clone();
    let events = Stream::new(&call.broken, move |take| {
        for (count, event) in events.private(private).enumerate() {
            let event = event?;
            if it.limit.is_some_and(|limit| count >= limit) || bytes >= MAX_REQUEST_BYTES {
                let revision = event.revision.filter(|_| it.session.is_some());
                found.set(Some(revision.map_or(event.sequence.0, |revision| revision.0)));
                break;
            }
            bytes += event.bytes();
            take(event)?;
        }
        Ok(())
    });
    Ok(EventPage { events, next })
}
