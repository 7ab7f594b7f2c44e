//! What a step asks of a model or a tool.

use chrono::{DateTime, Utc};

use crate::housekeeping::chat::{chat_request, without_calls};
use crate::housekeeping::model::{ChatMessage, ModelRequest};
use crate::ids::FlushId;
use crate::message::{Dialect, ToolCall, build};
use crate::policy::Tool;
use crate::projection::usage::Purpose;
use crate::view::entry::Entry;

/// A model call that housekeeping needs you to make, for a flush or a summary. Show none of it to
/// the user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelCall {
    /// What the call is for: [`Purpose::Flush`] or [`Purpose::Summary`].
    pub purpose: Purpose,
    /// The dialect of [`ModelCall::messages`], in which the answer must be too.
    pub dialect: Dialect,
    /// The tools to offer the model. Do not run its calls of them: give its reply back as it is.
    pub tools: Vec<Tool>,
    /// The most tokens that the reply may have, or `None` for no limit.
    pub max_tokens: Option<u64>,
    /// The model that the settings name for this call, or `None` if you may choose. A flush must
    /// call no other, but for a summary you may use your own.
    pub model: Option<String>,
    /// The flush that the call is part of, or `None` for a summary.
    pub flush: Option<FlushId>,
    /// The time after which that flush counts as failed, whatever the answer. It is `None` for a
    /// summary.
    pub deadline: Option<DateTime<Utc>>,
    /// If this is true, send the conversation's own system prompt, and its own tools in place of
    /// `tools`, so that the provider's prompt cache holds.
    pub share_cache: bool,
    pub(super) system: String,
    pub(super) input: Input,
}

#[derive(Clone, Debug)]
pub(super) enum Input {
    View(Vec<Entry>),
    Text(String),
}

impl ModelCall {
    /// Returns the JSON of each message to send. The instructions for the model are among them.
    pub fn messages(&self) -> Vec<String> {
        let system = (!self.system.is_empty()).then(|| build::system(self.dialect, &self.system));
        let input = match &self.input {
            Input::View(view) => view.iter().map(|entry| entry.message().to_owned()).collect(),
            Input::Text(text) => vec![build::user(self.dialect, text)],
        };
        system.into_iter().chain(input).collect()
    }

    /// Returns this call as a request for a [`Model`](crate::housekeeping::Model).
    pub fn request(&self) -> ModelRequest {
        self.request_with(&self.system, &self.tools, true)
    }

    pub(in crate::housekeeping) fn request_with(
        &self,
        system: &str,
        tools: &[Tool],
        calls_tools: bool,
    ) -> ModelRequest {
        let request = match &self.input {
            Input::View(view) => {
                // A model that is named for the flush did not write the conversation's replies.
                let own_from = self.flush.filter(|_| self.model.is_some()).map(FlushId::revision);
                chat_request(system, view, own_from.unwrap_or_default())
            }
            Input::Text(text) => {
                let system = (!system.is_empty()).then(|| ChatMessage::System(system.into()));
                let text = ChatMessage::User(text.clone());
                ModelRequest::new(system.into_iter().chain([text]).collect())
            }
        };
        let request = match calls_tools {
            true => ModelRequest { tools: tools.to_vec(), ..request },
            false => ModelRequest::new(without_calls(request.messages)),
        };
        ModelRequest { max_tokens: self.max_tokens, ..request }
    }

    pub(in crate::housekeeping) fn system(&self) -> &str {
        &self.system
    }
}

/// A call of one of your memory provider's own tools, which housekeeping needs you to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolRun {
    /// The tool call, as the model made it.
    pub call: ToolCall,
    /// The flush that the call is part of.
    pub flush: FlushId,
    /// A key that differs for each tool call of the flush, to use as an idempotency key. A model's
    /// own call ids can repeat.
    pub key: String,
    /// The time after which the flush counts as failed, whatever the answer.
    pub deadline: DateTime<Utc>,
}
