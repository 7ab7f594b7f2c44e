//! One line of a transcript, of any version.

use chrono::{DateTime, Datelike, NaiveDateTime};

use crate::error::{Error, ErrorCode, Result};
use crate::interop::fields::Fields;
use crate::interop::origin;
use crate::limits::MAX_MESSAGE_BYTES;

/// The fields that place an entry in its transcript.
pub(in crate::interop) const PLACING: [&str; 5] =
    ["type", "id", "parentId", "timestamp", "appendMode"];

#[derive(Clone, Debug)]
pub(in crate::interop) struct Header {
    pub id: Option<String>,
    /// The session that it was exported from.
    pub key: Option<String>,
    pub version: u64,
    pub time_ms: Option<i64>,
    pub json: String,
}

pub(in crate::interop) struct Entry {
    /// Its line, or its `seq` in SQLite.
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
    /// The first entry that a compaction or a reset keeps.
    pub first_kept: Option<String>,
    /// The system messages that one of our own compactions keeps from before that.
    pub kept_system: Vec<String>,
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
    /// In the pi shape.
    Message(String),
    /// The summary.
    Compaction(String),
    Reset,
    /// The whole entry.
    Opaque(String),
}

impl Header {
    pub fn read(json: &str, fields: &Fields<'_>) -> Self {
        Self {
            id: id(fields, "id"),
            key: fields.text("sessionKey"),
            version: fields.count("version").unwrap_or(1),
            time_ms: time_ms(fields),
            json: json.to_owned(),
        }
    }

    /// For a transcript that has lost its own. Its entries are read as the newest kind.
    pub fn missing() -> Self {
        let json = r#"{"type":"session"}"#.to_owned();
        Self { id: None, key: None, version: 3, time_ms: None, json }
    }
}

impl Entry {
    /// `earlier_ms` is the time of the entry before it.
    pub fn read(
        json: &str,
        fields: &Fields<'_>,
        version: u64,
        (number, index): (u64, u64),
        earlier_ms: Option<i64>,
    ) -> Self {
        let kind = fields.text("type");
        let is_leaf = kind.as_deref() == Some("leaf");
        let link = |name| match fields.raw(name) {
            Some("null") => Link::Root,
            _ => id(fields, name).map_or(Link::Tip, Link::Entry),
        };
        let by_index = || fields.count("firstKeptEntryIndex").map(origin::numbered);
        let time_ms = time_ms(fields).or(earlier_ms);
        Self {
            number,
            index,
            id: id(fields, "id"),
            after: match (is_leaf, version) {
                (true, _) => link("targetId"),
                (false, ..2) => Link::Tip,
                (false, _) => link("parentId"),
            },
            is_leaf,
            append_parent: id(fields, "appendParentId").filter(|_| is_leaf),
            moves_tip: is_leaf || fields.text("appendMode").as_deref() != Some("side"),
            first_kept: id(fields, "firstKeptEntryId").or_else(by_index),
            kept_system: fields
                .raw("keptSystemEntryIds")
                .and_then(|ids| serde_json::from_str(ids).ok())
                .unwrap_or_default(),
            time_ms,
            body: body(json, fields, kind.as_deref(), version, time_ms.unwrap_or(0)),
        }
    }

    /// Its name in the log.
    pub fn source(&self) -> String {
        self.id.clone().unwrap_or_else(|| origin::numbered(self.index))
    }
}

fn body(
    json: &str,
    fields: &Fields<'_>,
    kind: Option<&str>,
    version: u64,
    time_ms: i64,
) -> Result<Body> {
    let lacks = |what| Error::bad_request(format!("the entry has no {what}"));
    let as_message = |role| {
        let others = fields.without(&[&PLACING[..], &["role"]].concat());
        Body::Message(format!(r#"{{"role":"{role}"{others},"timestamp":{time_ms}}}"#))
    };
    Ok(match kind.ok_or_else(|| lacks("`type`"))? {
        "message" => {
            let message = fields.raw("message").ok_or_else(|| lacks("`message`"))?;
            let older = (version < 3).then(|| fields.object("message")).flatten();
            Body::Message(
                match older.filter(|it| it.text("role").as_deref() == Some("hookMessage")) {
                    Some(hook) => format!(r#"{{"role":"custom"{}}}"#, hook.without(&["role"])),
                    None => message.to_owned(),
                },
            )
        }
        "compaction" => match fields.text("summary").ok_or_else(|| lacks("`summary`"))? {
            summary if summary.len() > MAX_MESSAGE_BYTES => {
                let cause = format!("the summary is past the limit of {MAX_MESSAGE_BYTES} bytes");
                return Err(Error::new(ErrorCode::TooLarge, cause));
            }
            summary => Body::Compaction(summary),
        },
        "reset" => Body::Reset,
        "custom_message" => as_message("custom"),
        "branch_summary" if fields.text("summary").is_some_and(|it| !it.is_empty()) => {
            as_message("branchSummary")
        }
        "session" => {
            return Err(Error::bad_request(
                "a second header: if another transcript starts here, split the file",
            ));
        }
        _ => Body::Opaque(json.to_owned()),
    })
}

pub(in crate::interop) fn id(fields: &Fields<'_>, name: &str) -> Option<String> {
    let written = fields.text(name).or_else(|| Some(fields.count(name)?.to_string()));
    written.filter(|id| !id.is_empty()).map(origin::id)
}

/// ISO text, taken as UTC if it names no zone, or epoch milliseconds.
fn time_ms(fields: &Fields<'_>) -> Option<i64> {
    let time = match fields.text("timestamp") {
        Some(text) => {
            text.parse().or_else(|_| text.parse().map(|it: NaiveDateTime| it.and_utc())).ok()?
        }
        None => DateTime::from_timestamp_millis(fields.count("timestamp")?.try_into().ok()?)?,
    };
    (0..=9999).contains(&time.year()).then(|| time.timestamp_millis())
}
