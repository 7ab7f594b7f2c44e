//! Summaries and notes chosen from the text by rule, for when no model is configured.
#![allow(unused_variables)]

use crate::message::Parsed;

/// Summarises a stretch of conversation in at most `tokens`. Never empty.
pub(crate) fn summarise(messages: &[Parsed], tokens: u64) -> String {
    todo!()
}

/// Merges earlier summaries (ours or a model's), oldest first, into at most `tokens`. Never empty.
pub(crate) fn merge(summaries: &[&str], tokens: u64) -> String {
    todo!()
}

/// What is worth keeping of these messages in the memory file: Markdown of at most `tokens`.
/// `None` only if they hold no words and no calls at all.
pub(crate) fn notes(messages: &[Parsed], tokens: u64) -> Option<String> {
    todo!()
}
