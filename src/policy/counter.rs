//! Counting tokens with the built-in estimate, or with a caller's own counter.

use std::sync::Arc;

use crate::message::{self, Parsed};

/// What an image costs when the caller's counter, which sees only text, is used.
const IMAGE_TOKENS: u64 = 2000;

pub(crate) type CountFn = dyn Fn(&str) -> u64 + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Counter(pub Option<Arc<CountFn>>);

impl Counter {
    pub(crate) fn text(&self, text: &str) -> u64 {
        self.0.as_ref().map_or_else(|| message::estimate(text), |count| bounded(count(text)))
    }

    pub(crate) fn message(&self, message: &Parsed) -> u64 {
        self.0.as_ref().map_or(message.tokens, |_| {
            self.text(&message.counted_text()) + IMAGE_TOKENS * u64::from(message.images)
        })
    }
}

/// A count from outside, cut to a size at which no sum over a context can overflow.
pub(crate) fn bounded(tokens: u64) -> u64 {
    tokens.min(u32::MAX.into())
}
