//! Reading provider JSON and counting tokens.

pub(crate) mod build;
mod data;
mod dense;
pub(crate) mod edit;
mod exchange;
pub(crate) mod form;
pub(crate) mod json;
mod langchain;
pub(crate) mod neutral;
mod pi_shape;
mod read;
mod response;
#[cfg(test)]
mod tests;
mod tokens;
mod usage;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(crate) use dense::extra_tokens;
pub(crate) use read::{parse, parse_call, parse_new};
#[cfg(feature = "openai")]
pub(crate) use response::Incomplete;
pub(crate) use response::{Response, without_thinking};
pub(crate) use tokens::{clip, estimate, fair_share};
pub(crate) use usage::{Spent, Tokens, Usage};

/// The shape of a message's JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dialect {
    /// What pi and OpenClaw write.
    #[default]
    Pi,
    /// OpenAI's Chat Completions messages.
    OpenaiChat,
    /// OpenAI's Responses items.
    OpenaiResponses,
    /// Anthropic's Messages.
    Anthropic,
    /// The `ModelMessage` of Vercel's AI SDK.
    AiSdk,
    /// LangChain's messages, as `messages_to_dict` writes them.
    Langchain,
}

impl Dialect {
    /// Its name in requests.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::OpenaiChat => "openai-chat",
            Self::OpenaiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::AiSdk => "ai-sdk",
            Self::Langchain => "langchain",
        }
    }

    /// The object that holds a message's content.
    fn body(self, message: json::Node<'_>) -> json::Node<'_> {
        if self == Self::Langchain { message.get("data") } else { message }
    }

    /// Whether one model response arrives as several consecutive assistant items.
    pub(crate) fn splits_responses(self) -> bool {
        self == Self::OpenaiResponses
    }
}

/// The part that a message plays, whatever its dialect calls it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    User,
    Assistant,
    ToolResult,
    System,
    /// Any other input: shell output, an extension's message, a branch summary.
    #[default]
    Other,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments, as JSON text.
    pub arguments: String,
}

impl ToolCall {
    /// A call of the tool `name`, with `arguments` as JSON text.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

/// One answer to a call. An Anthropic message can hold several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ToolResult {
    pub call_id: String,
    /// The tool's name, in the dialects that repeat it.
    pub tool: Option<String>,
    /// Its text blocks, joined with a line feed.
    pub text: String,
    pub is_error: bool,
    /// It is a tool search's, and holds the definitions that were found.
    pub loads_tools: bool,
}

/// A command that the user ran in a shell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shell {
    pub command: String,
    pub output: String,
    pub failed: bool,
}

/// All that turnstore needs to know of a message, in any dialect.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Parsed {
    pub role: Role,
    /// The role as views show it: pi's name for it, in every dialect.
    pub role_name: Cow<'static, str>,
    /// The text blocks joined with nothing, or the summary.
    pub text: String,
    pub thinking: String,
    pub calls: Vec<ToolCall>,
    pub results: Vec<ToolResult>,
    pub shell: Option<Shell>,
    /// Images, and the files and audio that are weighed like them.
    pub images: u32,
    /// The provider reported an error, an abort or a refusal; this is what it said, perhaps nothing.
    pub failure: Option<String>,
    /// The model has more to say in this turn, even if it calls no tool.
    pub goes_on: bool,
    /// It holds reasoning, which goes back to the model with it.
    pub reasons: bool,
    /// It holds the work of a tool that the provider ran itself.
    pub ran_tools: bool,
    /// Its JSON does not show how many tokens it has: it holds a file, or something encrypted.
    pub is_opaque: bool,
    /// The text of the user's own that it holds beside its tool results.
    pub interjection: Option<String>,
    /// It holds the definitions that a tool search has loaded.
    pub loads_tools: bool,
    /// The provider's settings that it changes for the rest of the conversation.
    pub configures: Vec<String>,
    /// The message asks to be kept from the model.
    pub excluded: bool,
    /// An assistant message with no content, which providers refuse.
    pub hollow: bool,
    /// That of the call that made it.
    pub usage: Usage,
    /// What that call cost, and the model that the message names. Only an append reads them.
    pub spent: Vec<Spent>,
    pub model: Option<String>,
    /// The built-in estimate.
    pub tokens: u64,
    /// Where in `text` each text block starts.
    pub block_starts: Vec<usize>,
    /// What else the model reads: documents, and the calls that the provider ran itself.
    pub other_content: String,
}
