//! The shapes of message JSON that turnstore reads and writes.

use serde::{Deserialize, Serialize};

use super::json::Node;

/// The shape of a message's JSON: that of one provider or framework. The default is pi's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dialect {
    /// The messages of pi, an open-source coding agent, which the OpenClaw runtime also uses.
    #[default]
    Pi,
    /// The messages of OpenAI's Chat Completions API.
    OpenaiChat,
    /// The items of OpenAI's Responses API, which the OpenAI Agents SDK also uses.
    OpenaiResponses,
    /// The messages of Anthropic's Messages API.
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
    pub(super) fn body(self, message: Node<'_>) -> Node<'_> {
        if self == Self::Langchain { message.get("data") } else { message }
    }

    /// Whether one model response arrives as several consecutive assistant items.
    pub(crate) fn splits_responses(self) -> bool {
        self == Self::OpenaiResponses
    }
}
