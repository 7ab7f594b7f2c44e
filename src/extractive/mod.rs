//! Summaries and notes that are extracted from the text, for when no model is configured.
//!
//! Messages are read into *points*: one line each, of a kind, with a weight. The weightiest that
//! fit are written out in the order in which they happened, each after the label of its kind:
//!
//! ```text
//! User: Find out why shops get webhooks twice.
//! User rule: Never run anything against the production database.
//! Decided: I'll use the event id as the key, because a resend creates a new delivery.
//! Error (fixed): bash `pytest`: NameError: name 'backoff' is not defined
//! Agent: Backoff is committed, and all 98 tests pass.
//! ```
//!
//! The labels let a merge read a summary back into points, so that it can be merged again and
//! again. Nothing is reworded, and so nothing notices that a later line overrules an earlier
//! one: the order has to tell the reader. A model's thinking is never quoted.

mod choose;
mod conversation;
mod cues;
mod earlier;
mod point;
mod prose;
mod rules;
mod shell;
mod statements;
#[cfg(test)]
mod tests;
mod work;

use self::choose::{Purpose, write};
use self::earlier::NOTHING;
use crate::message::Parsed;
use crate::policy::compaction::segment::Segment;
use crate::view::entry::Entry;
use crate::view::trim::excerpt::shorten;

/// The summary of one segment of a compaction.
pub(crate) fn of_segment(segment: &Segment) -> String {
    let sources: Vec<_> = segment.entries().iter().map(Entry::to_source).collect();
    match segment.merges() {
        true => {
            merge(&sources.iter().map(|it| &*it.text).collect::<Vec<_>>(), segment.target_tokens())
        }
        false => summarise(&sources, segment.target_tokens()),
    }
}

/// Summarises a stretch of conversation in at most `tokens`. Never empty.
pub(crate) fn summarise(messages: &[Parsed], tokens: u64) -> String {
    write(conversation::points(messages.iter()), Purpose::Summary, tokens)
        .unwrap_or_else(|| nothing(tokens))
}

/// Merges earlier summaries (ours or a model's), oldest first, into at most `tokens`. Never empty.
pub(crate) fn merge(summaries: &[&str], tokens: u64) -> String {
    write(earlier::merged(summaries), Purpose::Merge, tokens).unwrap_or_else(|| nothing(tokens))
}

/// What is worth keeping of these messages in the memory file: Markdown of at most `tokens`.
/// `None` only if they hold no words and no calls at all.
pub(crate) fn notes(messages: &[Parsed], tokens: u64) -> Option<String> {
    // What a summary covers had its own flush, so it would only be noted twice.
    let fresh = messages.iter().filter(|message| !conversation::is_compaction(message));
    write(conversation::points(fresh), Purpose::Notes, tokens)
        .or_else(|| write(conversation::points(messages.iter()), Purpose::Notes, tokens))
}

fn nothing(tokens: u64) -> String {
    shorten(NOTHING, tokens.max(1))
}
