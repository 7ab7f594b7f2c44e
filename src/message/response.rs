//! Finding a model's messages in a provider's whole response, and seeing whether they are complete.

use super::json::{Document, Node};
use crate::error::Result;

/// Where providers and frameworks say why a reply ended.
const REASON_FIELDS: [&str; 6] =
    ["finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "status"];
/// The reasons that leave a reply without its end.
const UNFINISHED: [&str; 6] = [
    "length",
    "max_tokens",
    "model_context_window_exceeded",
    "incomplete",
    "content_filter",
    "content-filter",
];

/// What one call of a model gave, as JSON.
#[derive(Debug, Default)]
pub(crate) struct Response {
    pub messages: Vec<String>,
    /// The usage that stands beside the messages.
    pub usage: Option<String>,
    pub cut_off: bool,
}

impl Response {
    /// Reads a list of messages, one message, or a whole response of one of OpenAI's APIs.
    pub(crate) fn read(json: &str) -> Result<Self> {
        let document = Document::parse(json)?;
        let root = document.root();
        let choice = root.get("choices").items().next();
        let is_wrapped = root.get("output").is_array() && !root.get("type").is_set();
        let messages: Vec<Node> = match choice {
            Some(choice) => vec![choice.get("message")],
            None if is_wrapped => root.get("output").items().collect(),
            None if root.is_array() => root.items().collect(),
            None => vec![root],
        };
        let usage = Some(root.get("usage")).filter(|_| choice.is_some() || is_wrapped);
        Ok(Self {
            cut_off: messages.iter().copied().chain(choice).chain([root]).any(is_unfinished),
            usage: usage.filter(|it| it.is_object()).map(|it| it.raw().to_owned()),
            messages: messages.iter().map(|it| it.raw().to_owned()).collect(),
        })
    }
}

fn is_unfinished(object: Node) -> bool {
    [object, object.get("data").get("response_metadata")].into_iter().any(|place| {
        REASON_FIELDS.iter().any(|field| {
            let reason = place.get(field).text();
            UNFINISHED.iter().any(|it| it.eq_ignore_ascii_case(&reason))
        })
    })
}

/// Some local models think aloud first, and their server may write the opening tag into the prompt.
/// A tag that the text only speaks of is left alone.
pub(crate) fn without_thinking(reply: &str) -> &str {
    const OPEN: &str = "<think>";
    let opening = |text: &str| {
        let starts_line = |at: &usize| {
            text[..*at].trim_end_matches(' ').chars().next_back().is_none_or(|it| it == '\n')
        };
        text.match_indices(OPEN).map(|(at, _)| at).find(starts_line)
    };
    let said = match reply.split_once("</think>") {
        Some((before, after)) if opening(before).is_some() => after,
        Some((before, after)) if !before.contains(OPEN) && !before.ends_with([' ', '`']) => after,
        _ => reply,
    };
    opening(said).map_or(said, |at| &said[..at])
}
