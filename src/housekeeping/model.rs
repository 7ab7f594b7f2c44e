//! The seam between the housekeeper and a language model.

use std::collections::HashMap;
use std::future::Future;
use std::pin::Pin;

use crate::error::Result;
use crate::message::ToolCall;
use crate::policy::Tool;

/// The future that this crate's traits return. Make one with `Box::pin(async move { ... })`.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A chat model.
pub trait Model: Send + Sync {
    /// Its name as `provider/model`. It is recorded with the flushes and summaries that it writes.
    fn name(&self) -> &str;

    /// Its context window in tokens. When `None`, the session's window is assumed.
    fn window(&self) -> Option<u64> {
        None
    }

    /// Whether it can call tools. If it cannot, a flush takes its reply as the note.
    fn calls_tools(&self) -> bool {
        true
    }

    /// Makes one call. Dropping the future must abandon it.
    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<ModelReply>>;
}

/// What a [`Model`] is asked.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The conversation. Every call in it is followed by its result.
    pub messages: Vec<ChatMessage>,
    /// The tools that it may call.
    pub tools: Vec<Tool>,
    /// The most tokens that the reply may have.
    pub max_tokens: Option<u64>,
    /// For an index into `messages`, the `openai-chat` JSON of the assistant's message that it was
    /// made from. Some providers want its reasoning and signatures back.
    pub(crate) originals: HashMap<usize, String>,
}

impl ModelRequest {
    /// A request with no tools and no limit.
    pub fn new(messages: Vec<ChatMessage>) -> Self {
        Self { messages, ..Self::default() }
    }
}

/// A message reduced to what every chat model accepts: no images and no thinking.
#[derive(Clone, Debug, PartialEq)]
pub enum ChatMessage {
    /// Instructions.
    System(String),
    /// Input.
    User(String),
    /// A reply.
    Assistant {
        /// What it said.
        text: String,
        /// The tools that it called.
        calls: Vec<ToolCall>,
    },
    /// The answer to a call.
    ToolResult {
        /// The id of the call.
        call_id: String,
        /// What the tool returned.
        text: String,
    },
}

/// What a [`Model`] answers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelReply {
    /// What it said.
    pub text: String,
    /// The tools that it calls.
    pub calls: Vec<ToolCall>,
    /// Input, cache reads, cache writes and output of this call; 0 if the provider does not say.
    pub usage_tokens: u64,
    /// The JSON of the provider's usage object. It takes the place of `usage_tokens`, and lets
    /// the totals tell input, output and cached tokens apart.
    pub usage: Option<String>,
    /// Whether the reply ran into its limit on tokens, so that its end is missing.
    pub cut_off: bool,
    /// The message as `openai-chat` JSON, if it has more than text and calls, such as reasoning or
    /// signatures. Its calls have the ids of `calls`.
    pub(crate) original: Option<String>,
}

impl ModelReply {
    /// A reply with no report of usage.
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, ..Self::default() }
    }
}
