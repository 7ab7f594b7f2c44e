//! What writes the summaries of a compaction.

use std::sync::Arc;

use super::model::{BoxFuture, ChatMessage, Model, ModelRequest};
use crate::error::{Error, ErrorCode, Result};
use crate::extractive;
use crate::message::{clip, estimate};
pub(super) use crate::policy::compaction::commit::EXTRACTIVE;
use crate::policy::compaction::segment::Segment;
use crate::policy::prompts;
use crate::store::unblocked;

/// The smallest window in which a model can be given the prompt, some text and room to answer.
const LEAST_WINDOW: u64 = 512;

/// Writes the summary of one segment.
pub trait Summarizer: Send + Sync {
    /// The name recorded with its summaries.
    fn name(&self) -> &str;

    /// A summary of at most [`Segment::target_tokens`]. After an error nothing is committed.
    /// What it cost can be told to [`Segment::add_usage`].
    fn summarize<'a>(&'a self, segment: &'a Segment) -> BoxFuture<'a, Result<String>>;
}

/// Chooses requests, decisions, errors and outcomes from the text, by rule. It needs no model.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExtractiveSummarizer;

impl Summarizer for ExtractiveSummarizer {
    fn name(&self) -> &str {
        EXTRACTIVE
    }

    fn summarize<'a>(&'a self, segment: &'a Segment) -> BoxFuture<'a, Result<String>> {
        let segment = segment.clone();
        Box::pin(unblocked(move || Ok(extractive::of_segment(&segment))))
    }
}

/// Asks a model. Text that does not fit its window is summarised in pieces, and those again.
#[derive(Clone)]
pub struct ModelSummarizer {
    model: Arc<dyn Model>,
    window: u64,
}

impl std::fmt::Debug for ModelSummarizer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ModelSummarizer")
            .field("model", &self.name())
            .field("window", &self.window)
            .finish()
    }
}

impl ModelSummarizer {
    /// `window` is used if the model does not know its own.
    pub fn new(model: Arc<dyn Model>, window: u64) -> Self {
        Self { window: model.window().unwrap_or(window), model }
    }

    /// A request takes half the window and its reply a quarter. The rest is for the estimate's error.
    async fn reduce(&self, segment: &Segment) -> Result<String> {
        if self.window < LEAST_WINDOW {
            let message = format!(
                "{} has a window of {}; summaries need {LEAST_WINDOW}",
                self.name(),
                self.window
            );
            return Err(Error::new(ErrorCode::BadSettings, message));
        }
        let (target, mut text, mut merges) =
            (segment.target_tokens(), segment.whole_text(), segment.merges());
        if text.is_empty() {
            return Ok(extractive::of_segment(segment));
        }
        let room = self.window / 2 - estimate(&prompts::summary(true, target));
        loop {
            let pieces = split(&text, room);
            let share = (target / pieces.len() as u64).max(64).min(target);
            // Well under a piece, so that each pass leaves less than the one before.
            let share = share.min(if pieces.len() == 1 { self.window / 4 } else { room / 4 });
            let mut summaries = Vec::new();
            for piece in &pieces {
                summaries.push(self.ask(segment, piece, merges, share).await?);
            }
            (text, merges) = (summaries.join("\n\n"), true);
            if estimate(&text) <= target {
                return Ok(text);
            }
        }
    }

    async fn ask(
        &self,
        segment: &Segment,
        text: &str,
        merges: bool,
        tokens: u64,
    ) -> Result<String> {
        let messages = vec![
            ChatMessage::System(prompts::summary(merges, tokens)),
            ChatMessage::User(text.into()),
        ];
        // Far more than the summary needs, since some models think aloud first.
        let max_tokens = Some((self.window / 4).min(tokens + 4096));
        let reply = self
            .model
            .complete(&ModelRequest { max_tokens, ..ModelRequest::new(messages) })
            .await?;
        let total = || format!(r#"{{"total":{}}}"#, reply.usage_tokens);
        segment.add_usage(self.name(), &reply.usage.clone().unwrap_or_else(total))?;
        match front(reply.text.trim(), tokens).trim_end() {
            "" => Err(Error::new(
                ErrorCode::ModelFailed,
                format!("{} wrote an empty summary", self.name()),
            )),
            summary => Ok(summary.to_owned()),
        }
    }
}

impl Summarizer for ModelSummarizer {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn summarize<'a>(&'a self, segment: &'a Segment) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.reduce(segment))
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

fn split(mut text: &str, tokens: u64) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(front(text, tokens).len());
        pieces.push(piece);
        text = rest;
    }
    pieces
}
