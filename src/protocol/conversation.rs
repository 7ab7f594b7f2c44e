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
    /// The messages of an append, and what is known of them.
    struct Messages<'a> {
        /// The messages to append. They are stored byte for byte, and committed together.
        #[serde(borrow)]
        #[cfg_attr(feature = "schema", schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>"))]
        messages: Vec<&'a RawValue>,
        /// The id of an open flush, to append the messages privately to that flush.
        flush: Option<FlushId>,
        /// What the turn that these messages start expects of its final reply.
        expects: Option<Expects>,
        /// Whether these messages start a background turn, of which the user sees nothing but a
        /// visible final reply. The default is false.
        background: Option<bool>,
        /// The dialect that the messages are in. The default is `pi`.
        dialect: Option<Dialect>,
        /// The provider's usage object for the last assistant message, in any provider's spelling.
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Map<String, serde_json::Value>>"))]
        usage: Option<&'a RawValue>,
        /// The name of the model that the usage is totalled under, in place of any that the message
        /// names.
        model: Option<String>,
        /// Your own token count for each message, in place of the estimate.
        tokens: Option<Vec<u64>>,
    }

    /// A piece of a streamed reply, from which `NO_REPLY` is to be kept out.
    struct Chunk<'a> {
        /// The next piece of the text that the model is streaming.
        #[serde(borrow)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
        chunk: Option<&'a RawValue>,
        /// The `held` from the reply to the previous piece. Leave it out for the first.
        held: Option<String>,
        /// Whether this is the last piece, so that nothing more is held back. The default is false.
        r#final: Option<bool>,
    }

    /// What a reset keeps.
    struct Tail {
        /// Keep the messages from this revision on. Without it, the transcript and the context
        /// start empty.
        keep_from: Option<Revision>,
    }

    /// Where a rewind goes.
    struct Destination {
        /// The revision to take the conversation back to.
        to: Revision,
    }
}

replies! {
    /// What the stream filter lets through.
    struct Filtered {
        /// The text that may be shown to the user now.
        release: String,
        /// The filter's state, to send back with the next piece. It is opaque, and must never be
        /// shown.
        held: String,
        /// Whether a typing indicator may be shown to the user.
        typing: bool,
    }

    /// The reply to a reset or a rewind.
    struct Written {
        /// The revision of the event that records this change.
        revision: Revision,
    }

    /// The reply to a pop.
    struct Withdrawn {
        /// The session's revision after the pop.
        revision: Revision,
        /// The message that was withdrawn, or null if the transcript was empty.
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
