//! What a provider's usage object says was spent, in one form for all providers.

use serde::{Deserialize, Serialize};

use super::spellings::{FIRST, LATER, REASONING, Spellings, count, document, has_count};
use crate::error::{Error, ErrorCode, Result};
use crate::limits::MAX_MODEL_BYTES;
use crate::message::json::Node;

/// Cache counts that are part of the input count beside them.
const CACHE_READ_WITHIN: &[&str] = &[
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_token_details.cache_read",
    "inputTokenDetails.cacheReadTokens",
    "inputTokens.cacheRead",
    "cachedInputTokens",
    "cached_input_tokens",
    "cache_read_tokens",
    "prompt_cache_hit_tokens",
    "cachedContentTokenCount",
    "cached_content_token_count",
];
const CACHE_WRITE_WITHIN: &[&str] = &[
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "input_token_details.cache_creation",
    "inputTokenDetails.cacheWriteTokens",
    "inputTokens.cacheWrite",
    "cache_write_tokens",
];

/// Gemini counts these apart from its prompt and its output.
const TOOL_PROMPTS: &[&str] = &["toolUsePromptTokenCount", "tool_use_prompt_token_count"];
const THOUGHTS: &[&str] = &["thoughtsTokenCount", "thoughts_token_count"];

/// The tokens that one model was paid for. This is a stored type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spent {
    pub model: Option<String>,
    pub tokens: Tokens,
}

/// No token is in two of these, except that `reasoning` is a part of `output`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    /// Those of which only a total is known.
    pub unsplit: u64,
}

impl Tokens {
    pub(crate) fn unsplit(unsplit: u64) -> Self {
        Self { unsplit, ..Self::default() }
    }

    pub(crate) fn total(&self) -> u64 {
        let parts = [self.input, self.output, self.cache_read, self.cache_write];
        parts.into_iter().fold(self.unsplit, u64::saturating_add)
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.combine(more, u64::saturating_add);
    }

    pub(crate) fn subtract(&mut self, less: &Self) {
        self.combine(less, u64::saturating_sub);
    }

    fn combine(&mut self, more: &Self, by: fn(u64, u64) -> u64) {
        for (own, more) in [
            (&mut self.input, more.input),
            (&mut self.output, more.output),
            (&mut self.cache_read, more.cache_read),
            (&mut self.cache_write, more.cache_write),
            (&mut self.reasoning, more.reasoning),
            (&mut self.unsplit, more.unsplit),
        ] {
            *own = by(*own, more);
        }
    }

    fn of(usage: Node) -> Self {
        let find = |names: fn(&Spellings) -> &'static [&'static str]| {
            count(usage, names(&FIRST)).or_else(|| count(usage, names(&LATER)))
        };
        let or_zero = |names| count(usage, names).unwrap_or(0);
        let (read, written) = (find(|it| it.cache_read), find(|it| it.cache_write));
        let prompt = find(|it| it.prompt)
            .unwrap_or_else(|| [find(|it| it.input), read, written].into_iter().flatten().sum());
        let cache_read = read.unwrap_or_else(|| or_zero(CACHE_READ_WITHIN));
        let cache_write = written.unwrap_or_else(|| or_zero(CACHE_WRITE_WITHIN));
        let (output, stated) = (find(|it| it.output).unwrap_or(0), find(|it| it.total));
        let thoughts = count(usage, THOUGHTS);
        let reasoning = thoughts.or_else(|| count(usage, REASONING));
        let reasoning = reasoning.unwrap_or_else(|| or_zero(&["reasoning"]));
        // Others show by their total that it is apart. opencode may have none, but has a `cache`.
        let is_apart = thoughts.is_some()
            || reasoning > output
            || stated
                .map_or(usage.get("cache").is_object(), |it| it == prompt + output + reasoning);
        let split = Self {
            input: prompt.saturating_sub(cache_read + cache_write) + or_zero(TOOL_PROMPTS),
            output: output + if is_apart { reasoning } else { 0 },
            cache_read,
            cache_write,
            reasoning,
            unsplit: 0,
        };
        let unsplit = stated.filter(|_| prompt == 0).unwrap_or(0).saturating_sub(split.total());
        Self { unsplit, ..split }
    }
}

impl Spent {
    /// Reads a usage object in any provider's spelling. It is empty if nothing is counted.
    pub(crate) fn parse(json: &str, model: Option<&str>) -> Result<Vec<Self>> {
        let mut spent = Self::of(document(json)?.root());
        Self::name(&mut spent, model);
        Ok(spent)
    }

    /// The same for a caller's list of calls, which is refused if any count would be lost.
    pub(crate) fn of_calls(calls: &[String], model: Option<&str>) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for json in calls {
            let spent = Self::parse(json, model).map_err(|error| error.at("usage"))?;
            if spent.is_empty() && has_count(document(json)?.root()) {
                return Err(Error::bad_request(
                    "usage: it has no token count under a name that turnstore knows",
                ));
            }
            all.extend(spent);
        }
        Ok(all)
    }

    /// One for each stretch of inner calls to one model.
    pub(in crate::message) fn of(usage: Node) -> Vec<Self> {
        // Anthropic's outer counts leave out some of its iterations, such as a compaction's.
        let iterations = || usage.get("iterations").items();
        let is_call = |it: Node| [FIRST, LATER].iter().any(|set| set.is_call(it));
        let outer = (usage.is_object() && !iterations().any(is_call)).then_some(usage);
        let mut all: Vec<Self> = Vec::new();
        for call in outer.into_iter().chain(iterations()) {
            let (model, tokens) = (model_of(call).or_else(|| model_of(usage)), Tokens::of(call));
            match all.last_mut().filter(|last| last.model == model) {
                _ if tokens.total() == 0 => {}
                Some(last) => last.tokens.add(&tokens),
                None => all.push(Self { model, tokens }),
            }
        }
        all
    }

    /// Gives `model` to those that have none.
    pub(crate) fn name(all: &mut [Self], model: Option<&str>) {
        for it in all.iter_mut().filter(|it| it.model.is_none()) {
            it.model = model.filter(|name| !name.is_empty()).map(Self::clipped);
        }
    }

    /// Refuses a name that a caller has given, if it is too long.
    pub(crate) fn check_model(model: Option<&str>) -> Result<()> {
        let Some(bytes) = model.map(str::len).filter(|bytes| *bytes > MAX_MODEL_BYTES) else {
            return Ok(());
        };
        let cause = format!("model: it has {bytes} bytes; the limit is {MAX_MODEL_BYTES}");
        Err(Error::new(ErrorCode::TooLarge, cause))
    }

    /// A model's name within the limit, for where nothing may be refused on account of it.
    pub(crate) fn clipped(name: &str) -> String {
        let end = (0..=MAX_MODEL_BYTES.min(name.len())).rfind(|end| name.is_char_boundary(*end));
        name[..end.unwrap_or(0)].to_owned()
    }
}

/// The `model` of a message or a usage object.
pub(in crate::message) fn model_of(object: Node) -> Option<String> {
    Some(Spent::clipped(&object.get("model").text())).filter(|name| !name.is_empty())
}
