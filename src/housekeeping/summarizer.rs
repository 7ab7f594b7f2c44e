//! What writes the summaries of a compaction.

use std::sync::Arc;

use super::model::{BoxFuture, ChatMessage, Model, ModelRequest};
use super::reduction::{Question, Reduced, Reduction};
use super::step::Answer;
use crate::error::Result;
use crate::extractive;
use crate::message::Dialect;
use crate::policy::compaction::commit::EXTRACTIVE;
use crate::policy::compaction::segment::Segment;
use crate::store::unblocked;

/// Writes the summaries of a compaction, one for each segment of its plan. Give one to
/// [`Housekeeper::summarizer`](super::Housekeeper::summarizer).
pub trait Summarizer: Send + Sync {
    /// Returns the name that is recorded as the author of its summaries.
    fn name(&self) -> &str;

    /// Returns a summary of the segment, in at most [`Segment::target_tokens`] tokens. After an
    /// error, nothing of the compaction is committed. To record what the summary cost, call
    /// [`Segment::add_usage`].
    fn summarize<'a>(&'a self, segment: &'a Segment) -> BoxFuture<'a, Result<String>>;
}

/// A [`Summarizer`] that extracts requests, decisions, errors and outcomes from the text, without a
/// model.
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

/// A [`Summarizer`] that asks a model. Text that does not fit the model's window is summarised in
/// pieces, and those summaries are summarised again if they are too long together.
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
    /// Makes a summariser that calls `model`. `window` is its context window in tokens, and is used
    /// only if [`Model::window`] returns `None`.
    pub fn new(model: Arc<dyn Model>, window: u64) -> Self {
        Self { window: model.window().unwrap_or(window), model }
    }

    async fn reduce(&self, segment: &Segment) -> Result<String> {
        let (name, whole) = (self.name(), segment.whole_text());
        let mut reduction = Reduction::new(self.window);
        loop {
            let Question { instructions, text, max_tokens } = match reduction.next(&whole, name)? {
                Reduced::Ask(question) => question,
                Reduced::Summary(Some(summary)) => return Ok(summary),
                Reduced::Summary(None) => return ExtractiveSummarizer.summarize(segment).await,
            };
            let messages = vec![ChatMessage::System(instructions), ChatMessage::User(text)];
            let request =
                ModelRequest { max_tokens: Some(max_tokens), ..ModelRequest::new(messages) };
            match self.model.complete(&request).await {
                Ok(reply) => {
                    let reply = Answer::from(reply).into_reply(Dialect::default())??;
                    segment.spent().extend(reply.spent(Some(name))?);
                    reply.must_be_whole(name)?;
                    reduction.add(&reply.text(), name)?;
                }
                Err(error) => reduction.recover(error)?,
            }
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
