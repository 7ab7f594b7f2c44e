//! Having a model summarise one segment. Text that does not fit its window is summarised in
//! pieces, and those again.

use serde::{Deserialize, Serialize};

use super::too_long::TooLong;
use crate::error::{Error, ErrorCode, Result};
use crate::message::{clip, estimate};
use crate::policy::compaction::segment::SegmentText;
use crate::policy::prompts;
use crate::silence::{self, Disposition};

/// The smallest window in which a model can be given the prompt, some text and room to answer.
pub(super) const LEAST_WINDOW: u64 = 512;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reduction {
    window: u64,
    pass: Pass,
    /// The last question.
    asked: Asked,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Pass {
    /// What the last pass left. The first pass reads the segment.
    text: Option<String>,
    /// The bytes of it that are summarised.
    done: usize,
    /// How many pieces it has, or 0 until they are counted.
    pieces: u64,
    summaries: Vec<String>,
    /// The model has answered `NO_REPLY`.
    is_declined: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Asked {
    bytes: usize,
    tokens: u64,
    /// The most of the answer that is kept.
    kept: u64,
}

pub(super) enum Reduced {
    Ask(Question),
    /// `None` if there is no text, or the model declined: then the summary is extracted.
    Summary(Option<String>),
}

pub(super) struct Question {
    pub instructions: String,
    pub text: String,
    pub max_tokens: u64,
}

impl Reduction {
    pub(super) fn new(window: u64) -> Self {
        Self { window, pass: Pass::default(), asked: Asked::default() }
    }

    /// A request takes half the window and its reply a quarter. The rest is for the estimate's error.
    /// After a summary, it is ready for another segment.
    pub(super) fn next(&mut self, segment: &SegmentText, model: &str) -> Result<Reduced> {
        let (window, target) = (self.window, segment.target_tokens);
        if window < LEAST_WINDOW {
            let cause = format!("{model} has a window of {window}; summaries need {LEAST_WINDOW}");
            return Err(Error::new(ErrorCode::BadSettings, cause));
        }
        let room = window / 2 - estimate(&prompts::summary(true, target));
        let room = room.min(segment.most_tokens.max(LEAST_WINDOW / 2));
        loop {
            let pass = &mut self.pass;
            let text = pass.text.as_ref().unwrap_or(&segment.text);
            if pass.pieces == 0 {
                pass.pieces = pieces(text, room).count() as u64;
            }
            let rest = text.get(pass.done..).filter(|_| !pass.is_declined).unwrap_or_default();
            if let Some(piece) = pieces(rest, room).next() {
                let share = (target / pass.pieces).max(64).min(target);
                // Well under a piece, so that each pass leaves less than the one before.
                let kept = share.min(if pass.pieces == 1 { window / 4 } else { room / 4 });
                let instructions = prompts::summary(segment.merges || pass.text.is_some(), kept);
                let tokens = estimate(&instructions) + estimate(piece);
                self.asked = Asked { bytes: piece.len(), tokens, kept };
                // Far more than the summary needs, since some models think first.
                let max_tokens = (window / 4).min(kept + 4096);
                return Ok(Reduced::Ask(Question { instructions, text: piece.into(), max_tokens }));
            }
            let Pass { summaries, is_declined, .. } = std::mem::take(pass);
            let text = summaries.join("\n\n");
            if text.is_empty() || is_declined {
                return Ok(Reduced::Summary(None));
            }
            if estimate(&text) <= target {
                return Ok(Reduced::Summary(Some(text)));
            }
            self.pass.text = Some(text);
        }
    }

    /// Takes the answer to the last question.
    pub(super) fn add(&mut self, answer: &str, model: &str) -> Result<()> {
        let summary = front(answer, self.asked.kept).trim_end();
        if summary.is_empty() {
            let cause = format!("{model} wrote an empty summary");
            return Err(Error::new(ErrorCode::ModelFailed, cause));
        }
        if silence::classify(answer, false).0 == Disposition::Silent {
            tracing::warn!("{model} declined to write a summary, so it is extracted from the text");
            self.pass.is_declined = true;
        }
        self.pass.summaries.push(summary.to_owned());
        self.pass.done = self.pass.done.saturating_add(self.asked.bytes);
        Ok(())
    }

    /// Takes the failure of the last question. After a refusal for length, the questions are half
    /// as large, for as long as they can shrink. Any other failure is returned.
    pub(super) fn recover(&mut self, error: Error) -> Result<()> {
        let window = self.asked.tokens.min(self.window / 2);
        if TooLong::read(&error.to_string()).is_none() || window < LEAST_WINDOW {
            return Err(error);
        }
        (self.window, self.pass.pieces) = (window, 0);
        Ok(())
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

fn pieces(mut text: &str, tokens: u64) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(front(text, tokens).len());
        Some(piece).filter(|piece| !piece.is_empty())
    })
}
