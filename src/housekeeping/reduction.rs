//! Having a model summarise one segment. Text that does not fit its window is summarised in
//! pieces, and those again.

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode, Result};
use crate::extractive;
use crate::message::{clip, estimate};
use crate::policy::compaction::segment::Segment;
use crate::policy::prompts;

/// The smallest window in which a model can be given the prompt, some text and room to answer.
pub(super) const LEAST_WINDOW: u64 = 512;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Reduction {
    /// What the last pass left. The first pass reads the segment.
    text: Option<String>,
    /// Those of this pass's pieces, so far.
    summaries: Vec<String>,
    #[serde(skip)]
    pieces: Vec<String>,
}

pub(super) enum Reduced {
    Ask(Question),
    Summary(String),
}

pub(super) struct Question {
    pub instructions: String,
    pub text: String,
    pub max_tokens: u64,
    /// The most of the answer that is kept.
    pub tokens: u64,
}

impl Reduction {
    /// A request takes half the window and its reply a quarter. The rest is for the estimate's error.
    pub(super) fn next(&mut self, segment: &Segment, model: &str, window: u64) -> Result<Reduced> {
        if window < LEAST_WINDOW {
            let cause = format!("{model} has a window of {window}; summaries need {LEAST_WINDOW}");
            return Err(Error::new(ErrorCode::BadSettings, cause));
        }
        let target = segment.target_tokens();
        let room = window / 2 - estimate(&prompts::summary(true, target));
        let room = room.min(segment.most_tokens.max(LEAST_WINDOW / 2));
        loop {
            if self.pieces.is_empty() {
                self.pieces =
                    split(&self.text.clone().unwrap_or_else(|| segment.whole_text()), room);
            }
            let count = self.pieces.len() as u64;
            if let Some(piece) = self.pieces.get(self.summaries.len()) {
                let share = (target / count).max(64).min(target);
                // Well under a piece, so that each pass leaves less than the one before.
                let tokens = share.min(if count == 1 { window / 4 } else { room / 4 });
                return Ok(Reduced::Ask(Question {
                    instructions: prompts::summary(segment.merges() || self.text.is_some(), tokens),
                    text: piece.clone(),
                    // Far more than the summary needs, since some models think first.
                    max_tokens: (window / 4).min(tokens + 4096),
                    tokens,
                }));
            }
            let text = std::mem::take(self).summaries.join("\n\n");
            if text.is_empty() {
                return Ok(Reduced::Summary(extractive::of_segment(segment)));
            }
            if estimate(&text) <= target {
                return Ok(Reduced::Summary(text));
            }
            self.text = Some(text);
        }
    }

    /// Takes the answer to a question that allowed `tokens`.
    pub(super) fn add(&mut self, answer: &str, tokens: u64, model: &str) -> Result<()> {
        match front(answer, tokens).trim_end() {
            "" => {
                Err(Error::new(ErrorCode::ModelFailed, format!("{model} wrote an empty summary")))
            }
            summary => {
                self.summaries.push(summary.to_owned());
                Ok(())
            }
        }
    }
}

/// The start of `text` within `tokens`, ending with a line or a sentence where one is near.
fn front(text: &str, tokens: u64) -> &str {
    let most = clip(text, tokens);
    let end = ["\n", ". ", "。", " "].iter().find_map(|mark| {
        most.rfind(mark).map(|at| at + mark.len()).filter(|end| *end > most.len() / 2)
    });
    end.filter(|_| most.len() < text.len()).map_or(most, |end| &most[..end])
}

fn split(mut text: &str, tokens: u64) -> Vec<String> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(front(text, tokens).len());
        pieces.push(piece.to_owned());
        text = rest;
    }
    pieces
}
