//! The seam between the housekeeper and a language model.

use std::collections::HashMap;
use std::future::Future;
use std::pin::Pin;

use crate::error::Result;
use crate::message::ToolCall;
use crate::policy::Tool;

/// The future that this crate's traits return. Make one with `Box::pin(async move { ... })`.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A chat model that the housekeeper can call to write notes and summaries. Implement it for your
/// own client.
pub trait Model: Send + Sync {
    /// Returns the model's name, as `provider/model`. It is recorded with the flushes and summaries
    /// that the model writes.
    fn name(&self) -> &str;

    /// Returns the model's context window, in tokens. With `None`, the default, the session's
    /// window is assumed.
    fn window(&self) -> Option<u64> {
        None
    }

    /// Returns whether the model can call tools, which by default it can. If it cannot, a flush
    /// takes the text of its reply as the note.
    fn calls_tools(&self) -> bool {
        true
    }

    /// Sends one request to the model, and returns its reply. Dropping the future must abandon the
    /// call.
    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<ModelReply>>;
}

/// One request to a [`Model`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The messages to send, oldest first. Every tool call among them is followed by its result.
    pub messages: Vec<ChatMessage>,
    /// The tools that the model may call.
    pub tools: Vec<Tool>,
    /// The most tokens that the reply may have, or `None` for no limit.
    pub max_tokens: Option<u64>,
    /// For an index into `messages`, the `openai-chat` JSON of the assistant's message that it was
    /// made from. Some providers want its reasoning and signatures back.
    pub(crate) originals: HashMap<usize, String>,
}

impl ModelRequest {
    /// Makes a request with no tools, and no limit on the reply's tokens.
    pub fn new(messages: Vec<ChatMessage>) -> Self {
        Self { messages, ..Self::default() }
    }
}

/// A message in a [`ModelRequest`]. It has only what every chat model accepts, so no images and no
/// thinking.
#[derive(Clone, Debug, PartialEq)]
pub enum ChatMessage {
    /// A system message, with instructions for the model.
    System(String),
    /// A message from the user.
    User(String),
    /// An earlier reply from the model.
    Assistant {
        /// The text of the reply, which may be empty.
        text: String,
        /// The tool calls in the reply.
        calls: Vec<ToolCall>,
    },
    /// The result of a tool call.
    ToolResult {
        /// The id of the call that this answers.
        call_id: String,
        /// The text that the tool returned.
        text: String,
    },
}

/// A [`Model`]'s reply to one request.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelReply {
    /// The text of the reply, which may be empty.
    pub text: String,
    /// The tool calls that the model makes.
    pub calls: Vec<ToolCall>,
    /// The tokens that this call used: the sum of input, cache reads, cache writes and output. It
    /// is 0 if the provider does not say.
    pub usage_tokens: u64,
    /// The JSON of the provider's usage object, if you have it. It takes the place of
    /// `usage_tokens`, and lets the totals tell input, output and cached tokens apart.
    pub usage: Option<String>,
    /// Whether the reply ran into its limit on tokens, so that its end is missing.
    pub cut_off: bool,
    /// The message as `openai-chat` JSON, if it has more than text and calls, such as reasoning or
    /// signatures. Its calls have the ids of `calls`.
    pub(crate) original: Option<String>,
}

impl ModelReply {
    /// Makes a reply with this text and these tool calls, and no report of usage.
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, ..Self::default() }
    }
}
