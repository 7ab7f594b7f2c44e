//! What a provider's usage object says of the size of the context after that model call.

mod spent;

pub(super) use self::spent::model_of;
pub(crate) use self::spent::{Spent, Tokens};
use super::json::{Document, Node};
use crate::error::{Error, Result};

/// The names of each count. A dot leads into a nested object.
struct Spellings {
    /// The whole prompt, cached parts included: OpenAI's chat, and Gemini.
    prompt: &'static [&'static str],
    /// Any cache count beside it is added. Where `input` includes the cache, as in OpenAI's
    /// Responses API and most frameworks, the cache counts have other names.
    input: &'static [&'static str],
    cache_read: &'static [&'static str],
    cache_write: &'static [&'static str],
    output: &'static [&'static str],
    total: &'static [&'static str],
    /// The kinds of Anthropic's `iterations` that are a call on the conversation.
    iterations: &'static [&'static str],
}

impl Spellings {
    fn is_call(&self, iteration: Node) -> bool {
        self.iterations.contains(&&*iteration.kind())
    }
}

/// Those that were known when format 1 was fixed. See [`Usage::retry_mark`].
const FIRST: Spellings = Spellings {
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

const LATER: Spellings = Spellings {
    prompt: &["prompt_token_count", "inputTokens.total"],
    input: &[],
    cache_read: &["cache.read"],
    cache_write: &["cache.write"],
    output: &["candidates_token_count", "outputTokens.total"],
    total: &["total_token_count"],
    iterations: &["fallback_message"],
};

/// Counts of reasoning that are part of the output. Gemini's and opencode's stand apart from it.
const REASONING: &[&str] = &[
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_tokens_details.thinking_tokens",
    "output_token_details.reasoning",
    "outputTokenDetails.reasoningTokens",
    "outputTokens.reasoning",
    "reasoningTokens",
    "reasoning_output_tokens",
];

/// The usage of one model call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Input, cache reads, cache writes and output; 0 if it does not say.
    pub total: u64,
    pub output: u64,
    /// The part of `output` that went into reasoning.
    pub reasoning: u64,
    /// It counts the work of tools that the provider ran itself.
    pub ran_tools: bool,
    /// It is known to be that of the last of the provider's inner calls alone.
    pub is_last_call: bool,
    /// It has counts, but none that tells the size of the input.
    pub is_unreadable: bool,
    /// Stands for it when a request is compared with its retry. That is part of the format, so
    /// this is the total by the first spellings, however many are added. Usage inside a message
    /// has none, since there the message itself is compared.
    pub retry_mark: u64,
}

impl Usage {
    /// Reads a usage object in any provider's spelling.
    pub(crate) fn parse(json: &str) -> Result<Self> {
        let document = document(json)?;
        let usage = document.root();
        Ok(Self { retry_mark: Self::read(usage, &[FIRST]).total, ..Self::of(usage) })
    }

    /// A total that the caller has worked out, and that is taken at its word.
    pub(crate) fn given(total: u64) -> Self {
        Self { total, is_last_call: true, retry_mark: total, ..Self::default() }
    }

    pub(super) fn of(usage: Node) -> Self {
        if !usage.is_object() {
            return Self::default();
        }
        Self {
            ran_tools: has_count(usage.get("server_tool_use")),
            ..Self::read(usage, &[FIRST, LATER])
        }
    }

    fn read(outer: Node, spellings: &[Spellings]) -> Self {
        // Both `iterations` and `contextUsage` appear where the other counts may be sums over
        // several model calls, which say what was billed and not how large the context is.
        let is_call = |it: &Node| spellings.iter().any(|set| set.is_call(*it));
        let last_call = outer.get("iterations").items().filter(is_call).last();
        let usage = last_call.unwrap_or(outer);
        let context = usage.get("contextUsage");
        if context.get("state").text() == "unavailable" {
            return Self::default();
        }
        let find = |usage, names: fn(&Spellings) -> &'static [&'static str]| {
            spellings.iter().find_map(|set| count(usage, names(set)))
        };
        let or_zero = |names| find(usage, names).unwrap_or(0);
        let prompt = find(context, |it| it.prompt).or_else(|| find(usage, |it| it.prompt));
        let prompt = prompt.unwrap_or_else(|| {
            or_zero(|it| it.input) + or_zero(|it| it.cache_read) + or_zero(|it| it.cache_write)
        });
        let (output, stated) = (or_zero(|it| it.output), or_zero(|it| it.total));
        // An output count alone would pass for a context that is nearly empty.
        let total = if prompt == 0 { stated } else { prompt + output };
        // Some servers count reasoning beside the output under the same name, as their total shows.
        let is_within = |reasoning: &u64| *reasoning <= output && stated != total + reasoning;
        Self {
            total,
            output,
            reasoning: count(usage, REASONING).filter(is_within).unwrap_or(0),
            is_last_call: last_call.is_some() || context.is_object(),
            is_unreadable: total == 0 && has_count(outer),
            ..Self::default()
        }
    }
}

fn document(json: &str) -> Result<Document<'_>> {
    let document = Document::parse(json)?;
    if document.root().is_set() && !document.root().is_object() {
        return Err(Error::bad_request("it must be a JSON object of token counts"));
    }
    Ok(document)
}

/// The first of these fields that counts anything. Fractions are dropped, and the cap keeps every
/// later sum from overflowing.
fn count(usage: Node, names: &[&str]) -> Option<u64> {
    let find = |name: &str| match name.bytes().position(|byte| byte == b'.') {
        Some(dot) => usage.get(&name[..dot]).get(&name[dot + 1..]),
        None => usage.get(name),
    };
    let mut counts = names.iter().filter_map(|name| find(name).number());
    counts.find(|&count| count >= 1.0).map(|count| u64::from(count as u32))
}

/// Whether there is a number other than 0 in it, even one in quotes. The document's depth limit
/// bounds the recursion.
fn has_count(value: Node) -> bool {
    value.is_nonzero()
        || value.text().parse::<u64>().is_ok_and(|count| count > 0)
        || value.fields().map(|(_, inner)| inner).chain(value.items()).any(has_count)
}
