//! What the reader of a format is given, and where it puts its entries.

use std::collections::VecDeque;
use std::sync::Arc;

use super::entry::{Body, Entry, Link, Message};
use super::source::Source;
use crate::error::{Error, Result};
use crate::interop::fields::Fields;
use crate::limits::{MAX_MESSAGE_BYTES, MAX_TITLE_BYTES};

/// What an entry takes in memory beside its content, on its way to the log.
pub(in crate::interop) const ENTRY_BYTES: usize = 1 << 10;

/// Whatever it makes of the start of a file, it must make the same of it once the file has grown.
/// Only the last response may differ, and its extent says so.
pub(super) trait Reader: Send {
    fn read(&mut self, line: &Raw<'_>, out: &mut Output);

    /// Completes the response that is open, and lets it go.
    fn close(&mut self, out: &mut Output) {
        out.release();
    }
}

/// A line that is a JSON object.
pub(super) struct Raw<'a> {
    pub number: u64,
    pub json: &'a str,
    pub fields: Fields<'a>,
    /// The line's time, or if it has none the time of the line before it.
    pub time_ms: Option<i64>,
}

pub(in crate::interop) enum Line {
    Entry(Box<Entry>),
    /// A line that cannot be used. The error names its place.
    Unusable(Error),
    /// A warning about a line that is used all the same.
    Warning(Error),
}

pub(super) struct Output {
    pub source: Arc<dyn Source>,
    pub ready: VecDeque<Line>,
    /// The index of the last entry.
    pub index: u64,
    /// A response that later lines may add to, and the entries that have come since.
    held: Vec<Entry>,
    held_bytes: usize,
}

impl Raw<'_> {
    /// An entry for this line that follows the tip, and has no id.
    pub fn entry(&self, body: Result<Body>) -> Entry {
        Entry {
            number: self.number,
            index: 0,
            id: None,
            after: Link::Tip,
            is_leaf: false,
            moves_tip: true,
            append_parent: None,
            time_ms: self.time_ms,
            body,
        }
    }

    pub fn opaque(&self) -> Body {
        Body::Opaque(self.json.to_owned())
    }

    /// The line is kept as it is if it has no title that a session can take.
    pub fn title(&self, title: Option<String>) -> Body {
        title.filter(|it| is_title(it)).map_or_else(|| self.opaque(), Body::Title)
    }
}

pub(super) fn is_title(text: &str) -> bool {
    !text.trim().is_empty() && text.len() <= MAX_TITLE_BYTES
}

impl Output {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { source, ready: VecDeque::new(), index: 0, held: Vec::new(), held_bytes: 0 }
    }

    /// Adds an entry, and returns its index.
    pub fn push(&mut self, entry: Entry) -> u64 {
        self.index += 1;
        let entry = Entry { index: self.index, ..entry };
        match self.held.is_empty() {
            true => self.ready.push_back(Line::Entry(entry.into())),
            false => self.held.push(entry),
        }
        self.index
    }

    /// The same for a response, which stays open until it is released.
    pub fn open(&mut self, response: Entry) -> u64 {
        self.release();
        self.index += 1;
        self.held_bytes = response.bytes();
        self.held.push(Entry { index: self.index, ..response });
        self.index
    }

    /// The open response, and its index.
    pub fn response(&mut self) -> Option<(&mut Message, u64)> {
        match self.held.first_mut()? {
            Entry { body: Ok(Body::Message(message)), index, .. } => Some((message, *index)),
            _ => None,
        }
    }

    /// Whether the open response can wait for one more line. That bounds its size too.
    pub fn has_room_for(&mut self, line: &Raw<'_>) -> bool {
        self.held_bytes += ENTRY_BYTES + line.json.len();
        self.held.is_empty() || self.held_bytes <= MAX_MESSAGE_BYTES
    }

    pub fn release(&mut self) {
        self.ready.extend(self.held.drain(..).map(|entry| Line::Entry(entry.into())));
    }

    pub fn warn(&mut self, number: u64, cause: Error) {
        self.ready.push_back(Line::Warning(cause.at(self.source.place(number))));
    }

    pub fn skip(&mut self, number: u64, cause: Error) {
        self.ready.push_back(Line::Unusable(cause.at(self.source.place(number))));
    }
}
