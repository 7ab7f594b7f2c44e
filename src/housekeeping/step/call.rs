//! What a step asks of a model or a tool.

use chrono::{DateTime, Utc};

use crate::housekeeping::chat::{chat_request, without_calls};
use crate::housekeeping::model::{ChatMessage, ModelRequest};
use crate::ids::FlushId;
use crate::message::{Dialect, ToolCall, build};
use crate::policy::Tool;
use crate::projection::usage::Purpose;
use crate::view::entry::Entry;

/// One call of a model, for a flush or a summary. Show none of it to the user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelCall {
    /// [`Purpose::Flush`] or [`Purpose::Summary`].
    pub purpose: Purpose,
    /// That of its messages, and of the answer.
    pub dialect: Dialect,
    /// The tools to offer. Run none of the model's calls: they are answered for you.
    pub tools: Vec<Tool>,
    /// The most tokens that the reply may have.
    pub max_tokens: Option<u64>,
    /// The model that the settings name. A flush must call no other.
    pub model: Option<String>,
    /// The flush that it is for.
    pub flush: Option<FlushId>,
    /// The time after which that flush has failed, whatever the answer.
    pub deadline: Option<DateTime<Utc>>,
    /// Call with the conversation's own system prompt, and its tools in place of these.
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
    /// The JSON of each message to send. The instructions are among them.
    pub fn messages(&self) -> Vec<String> {
        let system = (!self.system.is_empty()).then(|| build::system(self.dialect, &self.system));
        let input = match &self.input {
            Input::View(view) => view.iter().map(|entry| entry.message().to_owned()).collect(),
            Input::Text(text) => vec![build::user(self.dialect, text)],
        };
        system.into_iter().chain(input).collect()
    }

    /// The same call for a [`Model`](crate::housekeeping::Model).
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

/// One call of a memory provider's own tool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolRun {
    /// The model's call.
    pub call: ToolCall,
    /// The flush that it is part of.
    pub flush: FlushId,
    /// Differs for each call of the flush, which a model's own ids may not.
    pub key: String,
    /// The time after which the flush has failed, whatever the answer.
    pub deadline: DateTime<Utc>,
}
