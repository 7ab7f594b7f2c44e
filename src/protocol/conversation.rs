//! The requests that change a conversation, and the stream filter.

use serde_json::value::RawValue;

use super::Call;
use super::groups::{Text, Writing};
use crate::error::{Error, Result};
use crate::ids::{FlushId, Revision};
use crate::message::Dialect;
use crate::policy::append::{Append, Appended};
use crate::silence::{Expects, StreamFilter};
use crate::view::event::verbatim;

fields! {
    struct Messages<'a> {
        /// Stored byte for byte, and committed together.
        #[serde(borrow)]
        #[cfg_attr(feature = "schema", schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>"))]
        messages: Vec<&'a RawValue>,
        /// Append them privately, to this open flush.
        flush: Option<FlushId>,
        /// What the turn that they start expects of its final reply.
        expects: Option<Expects>,
        /// The user sees nothing of the turn but a visible final reply.
        background: Option<bool>,
        /// The shape of the messages. The default is `pi`.
        dialect: Option<Dialect>,
        /// The provider's usage object for the last assistant message, in any provider's spelling.
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Map<String, serde_json::Value>>"))]
        usage: Option<&'a RawValue>,
        /// The model that the usage is totalled under, in place of any that the message names.
        model: Option<String>,
        /// Your own token count for each message, in place of the estimate.
        tokens: Option<Vec<u64>>,
    }

    struct Chunk<'a> {
        /// The next piece of the reply's text.
        #[serde(borrow)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
        chunk: Option<&'a RawValue>,
        /// What the last reply gave as `held`.
        held: Option<String>,
        /// This is the last piece.
        r#final: Option<bool>,
    }

    struct Tail {
        /// Keep the messages from this revision on.
        keep_from: Option<Revision>,
    }

    struct Destination {
        /// The revision to go back to.
        to: Revision,
    }
}

replies! {
    struct Filtered {
        /// The text that may be shown now.
        release: String,
        /// Send this back with the next chunk. It is opaque, and never to be shown.
        held: String,
        /// Whether typing activity may be shown.
        typing: bool,
    }

    struct Written {
        /// That of the event which was appended.
        revision: Revision,
    }

    struct Withdrawn {
        /// That of the session afterwards.
        revision: Revision,
        /// The message that was withdrawn.
        #[serde(serialize_with = "verbatim")]
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Value>"))]
        message: Option<String>,
    }
}

pub(super) fn append(call: &Call<'_>, to: Writing, it: Messages<'_>) -> Result<Appended> {
    let how = Append {
        dialect: it.dialect.unwrap_or_default(),
        expects: it.expects,
        background: it.background.unwrap_or_default(),
        usage: it.usage.map(|usage| usage.get().to_owned()),
        model: it.model,
        tokens: it.tokens,
        flush: it.flush,
        ..Append::default()
    };
    let messages: Vec<&str> = it.messages.into_iter().map(RawValue::get).collect();
    to.session(call)?.append_with(&messages, &how)
}

/// Splits off the escape of a high surrogate that ends the inside of a JSON string. JavaScript can
/// cut a character in two, and its first half is held until the second comes.
fn split_half(text: &str) -> (&str, &str) {
    let is_half = |(rest, end): &(&str, &str)| {
        let unit = end.strip_prefix("\\u").and_then(|hex| u16::from_str_radix(hex, 16).ok());
        let backslashes = rest.bytes().rev().take_while(|byte| *byte == b'\\').count();
        matches!(unit, Some(0xd800..=0xdbff)) && backslashes % 2 == 0
    };
    text.split_at_checked(text.len().saturating_sub(6)).filter(is_half).unwrap_or((text, ""))
}

pub(super) fn filter(_: &Call<'_>, it: Chunk<'_>) -> Result<Filtered> {
    let (held, is_final) = (it.held.unwrap_or_default(), it.r#final.unwrap_or_default());
    let (held, half) = split_half(&held);
    let no_text = || Error::bad_request("chunk: it must be a string");
    let chunk = it.chunk.map_or("\"\"", RawValue::get);
    let chunk = chunk.strip_prefix('"').and_then(|it| it.strip_suffix('"')).ok_or_else(no_text)?;
    let chunk = [half, chunk].concat();
    let (chunk, half) = if is_final { (&*chunk, "") } else { split_half(&chunk) };
    let Text(chunk) = serde_json::from_str(&format!("\"{chunk}\"")).map_err(|_| no_text())?;

    let mut filter = StreamFilter::resume(held);
    let mut release = filter.push(&chunk);
    let mut held = filter.held() + half;
    let mut typing = filter.typing();
    if is_final {
        release += &filter.finish();
        typing |= !release.is_empty();
        held.clear();
    }
    Ok(Filtered { release, held, typing })
}

pub(super) fn reset(call: &Call<'_>, to: Writing, tail: Tail) -> Result<Written> {
    Ok(Written { revision: to.session(call)?.reset(tail.keep_from)? })
}

pub(super) fn rewind(call: &Call<'_>, to: Writing, destination: Destination) -> Result<Written> {
    Ok(Written { revision: to.session(call)?.rewind(destination.to)? })
}

pub(super) fn pop(call: &Call<'_>, to: Writing) -> Result<Withdrawn> {
    let popped = to.session(call)?.pop()?;
    Ok(Withdrawn {
        revision: popped.revision,
        message: popped.entry.map(|entry| entry.message().to_owned()),
    })
}
