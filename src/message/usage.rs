//! A provider's usage object, as one number: the size of the context after that model call.

use super::json::{Document, Node};
use crate::error::{Error, Result};

/// Counts of the whole prompt, cached parts included: OpenAI's chat, and Gemini.
const PROMPT: &[&str] = &["prompt_tokens", "promptTokens", "promptTokenCount"];
/// Counts to which any cache count beside them is added. OpenAI's Responses API includes the
/// cache in `input_tokens`, but nests the cache counts, so they are not added twice.
const INPUT: &[&str] = &["input", "input_tokens", "inputTokens", "prompt_n", "prompt_eval_count"];
const CACHE_READ: &[&str] =
    &["cacheRead", "cache_read_input_tokens", "cacheReadInputTokens", "cache_n"];
const CACHE_WRITE: &[&str] =
    &["cacheWrite", "cache_creation_input_tokens", "cacheWriteInputTokens"];
const OUTPUT: &[&str] = &[
    "output",
    "output_tokens",
    "outputTokens",
    "completion_tokens",
    "completionTokens",
    "candidatesTokenCount",
    "predicted_n",
    "eval_count",
];
const TOTAL: &[&str] = &["total", "totalTokens", "total_tokens", "totalTokenCount"];

/// The total in a provider's usage object, in any provider's spelling; 0 if it gives none.
pub(crate) fn reported_tokens(usage_json: &str) -> Result<u64> {
    let document = Document::parse(usage_json).map_err(|error| error.at("usage"))?;
    let usage = document.root();
    if usage.is_set() && !usage.is_object() {
        return Err(Error::bad_request("usage must be a JSON object of token counts"));
    }
    Ok(report(usage))
}

pub(super) fn report(usage: Node) -> u64 {
    // Both `iterations` and `contextUsage` appear where the other counts may be sums over several
    // model calls, which say what was billed and not how large the context is.
    let calls = usage.get("iterations").items();
    let usage = calls.filter(|call| call.kind() == "message").last().unwrap_or(usage);
    let context = usage.get("contextUsage");
    if context.get("state").text() == "unavailable" {
        return 0;
    }
    let prompt = count(context, PROMPT).or_else(|| count(usage, PROMPT)).unwrap_or_else(|| {
        [INPUT, CACHE_READ, CACHE_WRITE].iter().filter_map(|names| count(usage, names)).sum()
    });
    match prompt {
        // An output count alone would pass for a context that is nearly empty.
        0 => count(usage, TOTAL).unwrap_or(0),
        _ => prompt + count(usage, OUTPUT).unwrap_or(0),
    }
}

/// The first of these fields that counts anything. Fractions are dropped, and the cap keeps every
/// later sum from overflowing.
fn count(usage: Node, names: &[&str]) -> Option<u64> {
    let mut counts = names.iter().filter_map(|name| usage.get(name).number());
    counts.find(|&count| count >= 1.0).map(|count| u64::from(count as u32))
}
