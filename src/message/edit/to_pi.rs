//! Another dialect's message in the pi shape, as an export keeps it: with its thinking and its
//! reported total, which a context for another provider has no use for.

use std::borrow::Cow;

use crate::error::Result;
use crate::message::json::Document;
use crate::message::neutral::{self, Neutral};
use crate::message::read::read;
use crate::message::{Dialect, Role, pi_shape};

/// The message in the pi shape, for export. Borrows for pi. `time_ms` fills `timestamp`.
pub(crate) fn to_pi(json: &str, dialect: Dialect, time_ms: i64) -> Result<Vec<Cow<'_, str>>> {
    if dialect == Dialect::Pi {
        return Ok(vec![Cow::Borrowed(json)]);
    }
    let document = Document::parse(json)?;
    let message = document.root();
    let parsed = read(message, dialect)?;
    let messages = match parsed.role {
        Role::Other if dialect == Dialect::OpenaiResponses => {
            let kind = message.kind();
            let note = format!("[{}]", if kind.is_empty() { "item" } else { &kind });
            vec![pi_shape::custom(dialect.name(), &note, time_ms)]
        }
        Role::Assistant => {
            let (thinking, total) = (&parsed.thinking, parsed.usage.total);
            vec![pi_shape::assistant(thinking, &parsed.text, &parsed.calls, total, time_ms)]
        }
        _ => {
            let write = |it: Neutral| it.write(Dialect::Pi, time_ms);
            let said = neutral::of_parsed(message, dialect, parsed);
            let written: Vec<_> = said.into_iter().flat_map(write).map(|it| it.json).collect();
            // Each message of the transcript has its place in the file, even one that says nothing.
            match written.is_empty() {
                true => vec![pi_shape::custom(dialect.name(), "[item]", time_ms)],
                false => written,
            }
        }
    };
    Ok(messages.into_iter().map(Cow::Owned).collect())
}
