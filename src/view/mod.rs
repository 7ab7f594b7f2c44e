//! Pure: turns references and their content into what callers see.

pub(crate) mod calls;
pub(crate) mod entries;
pub(crate) mod entry;
pub(crate) mod event;
pub(crate) mod heading;
pub(crate) mod names;
pub(crate) mod records;
pub(crate) mod repair;
pub(crate) mod row;
pub(crate) mod ties;
pub(crate) mod trim;

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::Result;
use crate::ids::Revision;
use crate::projection::History;
pub(crate) use crate::projection::context::ERASED;

/// A session's events together with their content.
pub(crate) trait Content: History {
    /// The text of each part, or `None` where it was erased. Empty if the event was lost.
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>>;

    fn first_part(&self, revision: Revision) -> Result<Option<String>> {
        Ok(self.content(revision)?.into_iter().next().flatten())
    }
}

pub(crate) fn time(ms: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(ms).unwrap_or_default()
}

/// Stored JSON, written out as it is. Line breaks can only be white space there, and become
/// spaces, so that a reply stays on one line.
pub(crate) struct Verbatim<'a>(pub &'a str);

impl Serialize for Verbatim<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let one_line;
        let mut json = self.0;
        if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
            one_line = json.replace(['\n', '\r'], " ");
            json = &one_line;
        }
        let raw: &RawValue = serde_json::from_str(json).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}
