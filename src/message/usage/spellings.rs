//! The names that providers give to the counts in a usage object, and how a count is found.

use crate::error::{Error, Result};
use crate::message::json::{Document, Node};

/// The names of each count. A dot leads into a nested object.
pub(super) struct Spellings {
    /// The whole prompt, cached parts included: OpenAI's chat, and Gemini.
    pub prompt: &'static [&'static str],
    /// Any cache count beside it is added. Where `input` includes the cache, as in OpenAI's
    /// Responses API and most frameworks, the cache counts have other names.
    pub input: &'static [&'static str],
    pub cache_read: &'static [&'static str],
    pub cache_write: &'static [&'static str],
    pub output: &'static [&'static str],
    pub total: &'static [&'static str],
    /// The kinds of Anthropic's `iterations` that are a call on the conversation.
    pub iterations: &'static [&'static str],
}

impl Spellings {
    pub(super) fn is_call(&self, iteration: Node) -> bool {
        self.iterations.contains(&&*iteration.kind())
    }
}

/// Those that were known when format 1 was fixed. See [`Usage::retry_mark`](super::Usage::retry_mark).
pub(super) const FIRST: Spellings = Spellings {
    prompt: &["prompt_tokens", "promptTokens", "promptTokenCount"],
    input: &["input", "input_tokens", "inputTokens", "prompt_n", "prompt_eval_count"],
    cache_read: &["cacheRead", "cache_read_input_tokens", "cacheReadInputTokens", "cache_n"],
    cache_write: &["cacheWrite", "cache_creation_input_tokens", "cacheWriteInputTokens"],
    output: &[
        "output",
        "output_tokens",
        "outputTokens",
        "completion_tokens",
        "completionTokens",
        "candidatesTokenCount",
        "predicted_n",
        "eval_count",
    ],
    total: &["total", "totalTokens", "total_tokens", "totalTokenCount"],
    iterations: &["message"],
};

pub(super) const LATER: Spellings = Spellings {
    prompt: &["prompt_token_count", "inputTokens.total"],
    input: &[],
    cache_read: &["cache.read"],
    cache_write: &["cache.write"],
    output: &["candidates_token_count", "outputTokens.total"],
    total: &["total_token_count"],
    iterations: &["fallback_message"],
};

/// Counts of reasoning that are part of the output. Gemini's and opencode's stand apart from it.
pub(super) const REASONING: &[&str] = &[
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_tokens_details.thinking_tokens",
    "output_token_details.reasoning",
    "outputTokenDetails.reasoningTokens",
    "outputTokens.reasoning",
    "reasoningTokens",
    "reasoning_output_tokens",
];

pub(super) fn document(json: &str) -> Result<Document<'_>> {
    let document = Document::parse(json)?;
    if document.root().is_set() && !document.root().is_object() {
        return Err(Error::bad_request("it must be a JSON object of token counts"));
    }
    Ok(document)
}

/// The first of these fields that counts anything. Fractions are dropped, and the cap keeps every
/// later sum from overflowing.
pub(super) fn count(usage: Node, names: &[&str]) -> Option<u64> {
    let find = |name: &str| match name.bytes().position(|byte| byte == b'.') {
        Some(dot) => usage.get(&name[..dot]).get(&name[dot + 1..]),
        None => usage.get(name),
    };
    let mut counts = names.iter().filter_map(|name| find(name).number());
    counts.find(|&count| count >= 1.0).map(|count| u64::from(count as u32))
}

/// Whether there is a number other than 0 in it, even one in quotes. The document's depth limit
/// bounds the recursion.
pub(super) fn has_count(value: Node) -> bool {
    value.is_nonzero()
        || value.text().parse::<u64>().is_ok_and(|count| count > 0)
        || value.fields().map(|(_, inner)| inner).chain(value.items()).any(has_count)
}
