//! The requests that change a conversation, and the stream filter.

use serde_json::value::RawValue;

use super::Call;
use super::common::{Text, Writing};
use crate::error::Result;
use crate::ids::{FlushId, Revision};
use crate::message::{self, Dialect};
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
        /// Your own token count for each message, in place of the estimate.
        tokens: Option<Vec<u64>>,
    }

    struct Chunk {
        /// The next piece of the reply's text.
        chunk: Option<Text>,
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
        /// Send this back with the next chunk.
        held: String,
        /// Whether typing activity may be shown.
        typing: bool,
    }

    struct Written {
        /// That of the event which was appended.
        revision: Revision,
    }

    struct Withdrawn {
        /// That of the pop, or of the session if its transcript was empty.
        revision: Revision,
        /// The message that was withdrawn.
        #[serde(serialize_with = "verbatim")]
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Value>"))]
        message: Option<String>,
    }
}

pub(super) fn append(call: &Call<'_>, to: Writing, it: Messages<'_>) -> Result<Appended> {
    let usage = it
        .usage
        .map(|usage| message::reported_tokens(usage.get()).map_err(|error| error.at("usage")));
    let how = Append {
        dialect: it.dialect.unwrap_or_default(),
        expects: it.expects,
        background: it.background.unwrap_or_default(),
        usage_tokens: usage.transpose()?,
        tokens: it.tokens,
        flush: it.flush,
        ..Append::default()
    };
    let messages: Vec<&str> = it.messages.into_iter().map(RawValue::get).collect();
    to.session(call)?.append_with(&messages, &how)
}

pub(super) fn filter(_: &Call<'_>, it: Chunk) -> Result<Filtered> {
    let mut filter = StreamFilter::resume(&it.held.unwrap_or_default());
    let mut release = filter.push(it.chunk.as_ref().map_or("", |chunk| &chunk.0));
    let mut held = filter.held();
    let mut typing = filter.typing();
    if it.r#final.unwrap_or_default() {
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
