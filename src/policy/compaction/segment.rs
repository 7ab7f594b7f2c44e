//! A stretch of a context that is to become one summary.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::Result;
use crate::ids::Revision;
use crate::message::{Spent, estimate, fair_share};
use crate::policy::prompts;
use crate::view::entry::Entry;
use crate::view::plain::{render, within};

/// To fit a segment, no paragraph is cut shorter than this.
const LEAST_PARAGRAPH_TOKENS: u64 = 24;

/// A part of the context that a compaction will replace with one summary.
#[derive(Clone, Debug)]
pub struct Segment {
    pub(super) entries: Vec<Entry>,
    pub(super) covers: (Revision, Revision),
    pub(super) target_tokens: u64,
    /// The most that its text may have.
    pub(super) most_tokens: u64,
    pub(super) merges: bool,
    /// Its clones share this, so a summariser can add to it wherever it runs.
    pub(super) spent: Arc<Mutex<Vec<Spent>>>,
}

/// All that a model needs of a segment, with no bound on the text, which it can take in pieces.
#[derive(Debug)]
pub(crate) struct SegmentText {
    pub text: String,
    pub target_tokens: u64,
    /// The most that a piece may have.
    pub most_tokens: u64,
    pub merges: bool,
}

impl Segment {
    /// The entries to summarise: messages, or earlier summaries that are to be merged.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The first and last revision that its summary will stand for.
    pub fn covers(&self) -> (Revision, Revision) {
        self.covers
    }

    /// The most tokens that its summary should have.
    pub fn target_tokens(&self) -> u64 {
        self.target_tokens
    }

    /// Whether its entries are earlier summaries to be merged into one, and not messages.
    pub fn merges(&self) -> bool {
        self.merges
    }

    /// Adds the cost of one call of `model` for this summary. `usage` is the JSON of the provider's
    /// usage object, in any provider's spelling. It is recorded when the plan is committed.
    pub fn add_usage(&self, model: &str, usage: &str) -> Result<()> {
        let spent = Spent::parse(usage, Some(model)).map_err(|error| error.at("usage"))?;
        self.spent().extend(spent);
        Ok(())
    }

    pub(crate) fn spent(&self) -> MutexGuard<'_, Vec<Spent>> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The built-in instructions that ask a model to summarise [`Segment::text`] within the target.
    pub fn prompt(&self) -> String {
        prompts::summary(self.merges, self.target_tokens)
    }

    /// The entries as plain text for a model, with long tool traffic cut down and no thinking.
    ///
    /// It has at most the tokens of `summary.segmentTokens`, and at most half the window. Where one
    /// round is larger than that, its longest messages keep only their two ends.
    pub fn text(&self) -> String {
        let paragraphs = self.paragraphs();
        let room = self.most_tokens.saturating_sub(paragraphs.len() as u64);
        let each = fair_share(paragraphs.iter().map(|it| estimate(it)), room);
        let each = each.max(LEAST_PARAGRAPH_TOKENS);
        let paragraphs: Vec<_> = paragraphs.iter().map(|it| within(it, each)).collect();
        within(&paragraphs.join("\n\n"), self.most_tokens)
    }

    pub(crate) fn whole_text(&self) -> SegmentText {
        let Self { target_tokens, most_tokens, merges, .. } = *self;
        SegmentText { text: self.paragraphs().join("\n\n"), target_tokens, most_tokens, merges }
    }

    fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = Vec::new();
        self.entries.iter().for_each(|entry| render(entry, &mut paragraphs));
        paragraphs
    }
}
