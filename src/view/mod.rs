//! Pure: turns references and their content into what callers see.

pub(crate) mod branch;
pub(crate) mod calls;
mod convert;
pub(crate) mod entries;
pub(crate) mod entry;
pub(crate) mod event;
pub(crate) mod heading;
pub(crate) mod names;
pub(crate) mod plain;
pub(crate) mod records;
pub(crate) mod repair;
pub(crate) mod row;
pub(crate) mod search;
mod text;
pub(crate) mod ties;
pub(crate) mod trim;
pub(crate) mod usage;

use std::borrow::Cow;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

pub(crate) use self::text::Text;
use crate::error::Result;
use crate::ids::Revision;
use crate::projection::History;
pub(crate) use crate::projection::context::ERASED;

/// The text of each part of an event, or `None` where it was erased. Empty if the event was lost.
pub(crate) type Parts = Arc<[Option<Text>]>;

/// A session's events together with their content.
pub(crate) trait Content: History {
    fn parts(&self, revision: Revision) -> Result<Parts>;

    /// A copy of the parts.
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>> {
        Ok(self.parts(revision)?.iter().map(|part| part.as_deref().map(Into::into)).collect())
    }

    fn first_part(&self, revision: Revision) -> Result<Option<String>> {
        Ok(self.parts(revision)?.first().and_then(Option::as_deref).map(Into::into))
    }
}

pub(crate) fn time(ms: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(ms).unwrap_or_default()
}

/// Line breaks can only be white space in JSON. They become spaces, so that a reply stays on one line.
fn one_line(json: &str) -> Cow<'_, str> {
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        Some(_) => json.replace(['\n', '\r'], " ").into(),
        None => json.into(),
    }
}

/// Stored JSON, written out as it is, but on one line.
pub(crate) struct Verbatim<'a>(pub &'a str);

impl Serialize for Verbatim<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = one_line(self.0);
        let raw: &RawValue = serde_json::from_str(&json).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}
