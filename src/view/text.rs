//! A part of an event's content, shared between the cache and the entries that show it, and how
//! stored JSON is written into a reply.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::de::IgnoredAny;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::Result;

#[derive(Clone)]
pub(crate) struct Text(Arc<Shared>);

struct Shared {
    text: String,
    /// It has been found to be JSON on one line.
    is_json_line: AtomicBool,
}

impl Text {
    /// The text as it can stand in a reply. It is checked only once, unless it has line breaks.
    pub(crate) fn json_line(&self) -> serde_json::Result<Cow<'_, str>> {
        if self.0.is_json_line.load(Ordering::Relaxed) {
            return Ok(Cow::Borrowed(self));
        }
        let line = one_line(self);
        serde_json::from_str::<IgnoredAny>(&line)?;
        self.0.is_json_line.store(matches!(line, Cow::Borrowed(_)), Ordering::Relaxed);
        Ok(line)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(Shared { text, is_json_line: false.into() }.into())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.text
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.text.fmt(f)
    }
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
