//! What the lines of any format are read as.

use chrono::{DateTime, Datelike, NaiveDateTime};

use crate::error::{Error, ErrorCode, Result};
use crate::interop::fields::Fields;
use crate::interop::origin;
use crate::limits::MAX_MESSAGE_BYTES;
use crate::message::Dialect;
use crate::policy::append::Voice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::interop) enum Format {
    /// The format of pi and OpenClaw, with its version.
    Pi(u64),
    ClaudeCode,
    Codex,
    /// The rows of the Agents SDK's `SQLiteSession`.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Agents,
}

#[derive(Clone, Debug)]
pub(in crate::interop) struct Header {
    pub format: Format,
    pub id: Option<String>,
    /// The session that it was exported from.
    pub key: Option<String>,
    /// The id of the transcript whose sub-agent it is.
    pub parent: Option<String>,
    pub time_ms: Option<i64>,
    pub json: String,
}

pub(in crate::interop) struct Entry {
    /// Its first line, or its row in SQLite.
    pub number: u64,
    /// Its place among the entries. The header is 0.
    pub index: u64,
    pub id: Option<String>,
    /// What it follows: its parent, or a leaf's target.
    pub after: Link,
    pub is_leaf: bool,
    pub moves_tip: bool,
    /// The parent that a leaf tells the writer to name next, if that is not its target.
    pub append_parent: Option<String>,
    pub time_ms: Option<i64>,
    /// An entry that cannot be used still keeps its place in the chain.
    pub body: Result<Body>,
}

pub(in crate::interop) enum Link {
    Tip,
    Root,
    Entry(String),
}

pub(in crate::interop) enum Body {
    Message(Message),
    Compaction(Compaction),
    /// With the first entry that it keeps.
    Reset(Option<String>),
    Edit(Edit),
    Title(String),
    /// The whole line.
    Opaque(String),
}

/// One message, or the items of one response.
#[derive(Default)]
pub(in crate::interop) struct Message {
    pub dialect: Dialect,
    /// The JSON and the time of each. There is at least one.
    pub items: Vec<(String, Option<i64>)>,
    pub voice: Voice,
    /// What the line holds beside the message, as JSON.
    pub beside: Vec<String>,
    /// The usage and the model, if the message itself does not have them.
    pub usage: Option<String>,
    pub model: Option<String>,
    /// Its usage is on record elsewhere.
    pub is_copy: bool,
    /// An earlier message with the same text, and what to store instead of this if that is erased.
    pub twin: Option<(Kept, String)>,
    /// For a response, a number that rises as more of it is written.
    pub extent: Option<u64>,
}

/// One item of an earlier entry.
#[derive(Clone)]
pub(in crate::interop) struct Kept {
    pub entry: String,
    /// How many of the entry's items follow it.
    pub from_end: u64,
}

/// A compaction, as the context that it leaves. That context has these fields in their order.
#[derive(Default)]
pub(in crate::interop) struct Compaction {
    /// A system message of its own, in place of all earlier ones.
    pub checkpoint: Option<String>,
    /// The system messages that one of our own compactions keeps from before `first_kept`.
    pub system: Vec<Kept>,
    pub leading: Vec<Kept>,
    pub summary: Option<String>,
    pub following: Vec<Kept>,
    /// The first entry of the tail that is kept.
    pub first_kept: Option<String>,
    pub tokens_before: Option<u64>,
}

pub(in crate::interop) struct Edit {
    pub line: String,
    pub target: String,
    /// The JSON of the new content. With none, the message leaves the context.
    pub content: Option<String>,
}

impl Link {
    pub fn to(index: u64) -> Self {
        if index == 0 { Self::Root } else { Self::Entry(origin::numbered(index)) }
    }
}

impl Kept {
    pub fn whole(entry: String) -> Self {
        Self { entry, from_end: 0 }
    }
}

impl Message {
    pub fn one(dialect: Dialect, json: String, time_ms: Option<i64>) -> Self {
        Self { dialect, items: vec![(json, time_ms)], ..Self::default() }
    }
}

impl Compaction {
    pub fn of(summary: String) -> Result<Self> {
        if summary.len() > MAX_MESSAGE_BYTES {
            let cause = format!("the summary is past the limit of {MAX_MESSAGE_BYTES} bytes");
            return Err(Error::new(ErrorCode::TooLarge, cause));
        }
        Ok(Self { summary: Some(summary), ..Self::default() })
    }
}

impl Entry {
    /// Its name in the log.
    pub fn source(&self) -> String {
        let name = self.id.clone().unwrap_or_else(|| origin::numbered(self.index));
        origin::extended(name, self.message().and_then(|it| it.extent))
    }

    pub fn message(&self) -> Option<&Message> {
        if let Ok(Body::Message(message)) = &self.body { Some(message) } else { None }
    }

    /// The earlier entries that it names, apart from the one that it follows.
    pub fn names(&self) -> Vec<String> {
        match &self.body {
            Ok(Body::Compaction(it)) => {
                let kept = [&it.system, &it.leading, &it.following].into_iter().flatten();
                kept.map(|kept| &kept.entry).chain(&it.first_kept).cloned().collect()
            }
            Ok(Body::Reset(first_kept)) => first_kept.iter().cloned().collect(),
            Ok(Body::Edit(it)) => vec![it.target.clone()],
            Ok(Body::Message(it)) => it.twin.iter().map(|twin| twin.0.entry.clone()).collect(),
            _ => Vec::new(),
        }
    }

    /// About how much memory its content takes.
    pub fn bytes(&self) -> usize {
        match &self.body {
            Ok(Body::Message(it)) => {
                it.items.iter().map(|item| &item.0).chain(&it.beside).map(String::len).sum()
            }
            Ok(Body::Compaction(it)) => {
                it.summary.iter().chain(&it.checkpoint).map(String::len).sum()
            }
            Ok(Body::Edit(it)) => 2 * it.line.len(),
            Ok(Body::Title(text) | Body::Opaque(text)) => text.len(),
            Ok(Body::Reset(_)) | Err(_) => 0,
        }
    }
}

pub(super) fn lacks(what: &str) -> Error {
    Error::bad_request(format!("the entry has no `{what}`"))
}

pub(super) fn gap(parent: &str) -> Error {
    Error::bad_request(format!(
        "the chain has a gap: the parent {parent:?} is missing, so the entry is attached to the tip"
    ))
}

/// ISO text, taken as UTC if it names no zone, or epoch milliseconds.
pub(super) fn time_ms(fields: &Fields<'_>) -> Option<i64> {
    let time = match fields.text("timestamp") {
        Some(text) => {
            text.parse().or_else(|_| text.parse().map(|it: NaiveDateTime| it.and_utc())).ok()?
        }
        None => DateTime::from_timestamp_millis(fields.count("timestamp")?.try_into().ok()?)?,
    };
    (0..=9999).contains(&time.year()).then(|| time.timestamp_millis())
}
