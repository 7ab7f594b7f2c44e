//! Finding a model's messages in a provider's whole response, and seeing whether they are complete.

use std::borrow::Cow;

use super::json::{Document, Node};
use crate::error::Result;

/// Where providers and frameworks say why a reply ended.
const REASON_FIELDS: [&str; 6] =
    ["finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "status"];

/// A way in which a reply can be left without its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Incomplete {
    /// It ran into a limit on tokens.
    CutOff,
    /// The provider stopped it, or is not done with it.
    Stopped,
}

impl Incomplete {
    /// Reads any provider's word for why a reply ended.
    pub(crate) fn of(reason: &str) -> Option<Self> {
        match reason.to_ascii_lowercase().replace('-', "_").as_str() {
            "length"
            | "model_length"
            | "max_tokens"
            | "model_context_window_exceeded"
            | "incomplete" => Some(Self::CutOff),
            "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "safety"
            | "recitation"
            | "refusal"
            | "error"
            | "abort"
            | "aborted"
            | "insufficient_system_resource"
            | "failed"
            | "cancelled"
            | "in_progress"
            | "queued" => Some(Self::Stopped),
            _ => None,
        }
    }
}

/// What one call of a model gave, as JSON.
#[derive(Debug, Default)]
pub(crate) struct Response {
    pub messages: Vec<String>,
    /// The usage that stands beside the messages.
    pub usage: Option<String>,
    pub cut_off: bool,
    /// What the provider said, if it stopped the reply.
    pub failure: Option<String>,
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
        // The status of a Responses item may be that of a provider's own tool, and not the reply's.
        let places = messages
            .iter()
            .copied()
            .filter(|it| !it.kind().ends_with("_call"))
            .chain(choice)
            .chain(is_wrapped.then_some(root));
        let reasons: Vec<_> = places.flat_map(reasons).collect();
        let find = |kind| reasons.iter().find(|reason| Incomplete::of(reason) == Some(kind));
        let said = root.get("error").get("message").text();
        let is_cut_call =
            |it: &Node| it.kind() == "function_call" && it.get("status").text() == "incomplete";
        Ok(Self {
            cut_off: find(Incomplete::CutOff).is_some() || messages.iter().any(is_cut_call),
            failure: find(Incomplete::Stopped)
                .map(|reason| format!("It ended as {reason:?}. {said}")),
            usage: usage.filter(|it| it.is_object()).map(|it| it.raw().to_owned()),
            messages: messages.iter().map(|it| it.raw().to_owned()).collect(),
        })
    }
}

fn reasons(object: Node<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    let places = [object, object.get("data").get("response_metadata")];
    places.into_iter().flat_map(|place| REASON_FIELDS.map(|field| place.get(field).text()))
}

/// Some local models think aloud between tags, and their server may write the opening one into the
/// prompt. A tag that the text only speaks of is left alone.
pub(crate) fn without_thinking(reply: &str) -> String {
    const OPEN: &str = "<think>";
    const CLOSE: &str = "</think>";
    let find = |text: &str, tag: &str| {
        let is_quoted = |at: &usize| {
            text[..*at].ends_with(['`', '"', '\'', '“', '‘'])
                && !text[at + tag.len()..].starts_with('\n')
        };
        text.match_indices(tag).map(|(at, _)| at).find(|at| !is_quoted(at))
    };
    let (mut said, mut rest) = (String::new(), reply);
    if let Some(end) = find(rest, CLOSE)
        && !rest[..end].contains(OPEN)
        && !rest[..end].ends_with(' ')
    {
        rest = &rest[end + CLOSE.len()..];
    }
    while let Some(start) = find(rest, OPEN) {
        let Some(length) = rest[start..].find(CLOSE) else {
            // Thinking that was never closed starts a line.
            let mut lines = rest.split_inclusive('\n');
            said.extend(lines.by_ref().take_while(|line| !line.trim_start().starts_with(OPEN)));
            return said;
        };
        said += &rest[..start];
        rest = &rest[start + length + CLOSE.len()..];
    }
    said + rest
}
