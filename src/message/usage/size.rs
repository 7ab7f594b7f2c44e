//! What a provider's usage object says of the size of the context after that model call.

use super::spellings::{FIRST, LATER, REASONING, Spellings, count, document, has_count};
use crate::error::Result;
use crate::message::json::Node;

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

    pub(in crate::message) fn of(usage: Node) -> Self {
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
