//! A part of an event's content, shared between the cache and the entries that show it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::de::IgnoredAny;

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
        let line = super::one_line(self);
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
