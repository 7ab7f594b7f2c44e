//! Usage, totalled over one session or many.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::message::Tokens;
use crate::projection::usage::{Purpose, Totals};

/// The tokens that were spent on one model for one purpose, as the provider reported them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UsageTotal {
    /// What the model was called for.
    pub purpose: Purpose,
    /// The name of the model. `None` for usage whose model the store was not told.
    pub model: Option<String>,
    /// The number of model calls whose usage is counted here.
    pub calls: u64,
    /// The input tokens that were neither read from the provider's cache nor written to it.
    pub input: u64,
    /// The output tokens, reasoning included.
    pub output: u64,
    /// The input tokens that were read from the provider's prompt cache.
    pub cache_read: u64,
    /// The input tokens that were written to the provider's prompt cache.
    pub cache_write: u64,
    /// The part of `output` that went into reasoning.
    pub reasoning: u64,
    /// The sum of `input`, `output`, `cache_read` and `cache_write`, plus any usage for which only
    /// a total is known.
    pub total: u64,
}

/// Adds up the totals of sessions.
#[derive(Default)]
pub(crate) struct Sum(BTreeMap<(Purpose, Option<String>), (u64, Tokens)>);

impl Sum {
    pub(crate) fn add(&mut self, totals: &Totals) {
        for it in totals.0.iter() {
            let (calls, tokens) = self.0.entry((it.purpose, it.model.clone())).or_default();
            *calls += it.calls;
            tokens.add(&it.tokens);
        }
    }

    /// By purpose, and then by model.
    pub(crate) fn finish(self) -> Vec<UsageTotal> {
        let total = |((purpose, model), (calls, tokens)): (_, (u64, Tokens))| {
            let Tokens { input, output, cache_read, cache_write, reasoning, .. } = tokens;
            let total = tokens.total();
            UsageTotal {
                purpose,
                model,
                calls,
                input,
                output,
                cache_read,
                cache_write,
                reasoning,
                total,
            }
        };
        self.0.into_iter().map(total).collect()
    }
}
