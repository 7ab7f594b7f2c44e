//! Reading provider JSON and counting tokens.
#![allow(unused_variables, unused_imports)]

mod json;
mod read;
mod tokens;
mod usage;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(crate) use read::parse;
pub(crate) use tokens::{clip, estimate};
pub(crate) use usage::reported_tokens;

use crate::error::Result;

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
}

impl Dialect {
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
    pub images: u32,
    /// The provider reported an error or an abort; this is what it said, perhaps nothing.
    pub failure: Option<String>,
    /// The message asks to be kept from the model.
    pub excluded: bool,
    /// An assistant message with no content, which providers refuse.
    pub hollow: bool,
    /// Input, cache reads, cache writes and output of the call that made it; 0 if it does not say.
    pub reported_tokens: u64,
    /// The built-in estimate.
    pub tokens: u64,
    /// Where in `text` each text block starts.
    pub block_starts: Vec<usize>,
    /// What else the model reads: documents, and the calls that the provider ran itself.
    pub other_content: String,
}

/// Messages that turnstore writes itself, as JSON in a dialect.
pub(crate) mod build {
    use super::{Dialect, ToolCall};

    pub(crate) fn user(dialect: Dialect, text: &str) -> String {
        todo!()
    }
    pub(crate) fn system(dialect: Dialect, text: &str) -> String {
        todo!()
    }
    /// One model response: a single message, or several items where the dialect splits them.
    pub(crate) fn assistant(dialect: Dialect, text: &str, calls: &[ToolCall]) -> Vec<String> {
        todo!()
    }
    /// The answer to `call`. `asked_in` is the JSON of the message that made the call, if it is
    /// at hand: a dialect with several kinds of call has a kind of result for each.
    pub(crate) fn result(
        dialect: Dialect,
        call: &ToolCall,
        asked_in: Option<&str>,
        text: &str,
        is_error: bool,
    ) -> String {
        todo!()
    }
    /// pi's `compactionSummary`; elsewhere a user message that says it is a summary.
    pub(crate) fn summary(dialect: Dialect, text: &str) -> String {
        todo!()
    }
    /// Stands in for a message whose content is gone. It makes the calls or gives the answers
    /// with these ids, so that the context stays valid.
    pub(crate) fn placeholder(
        dialect: Dialect,
        role: super::Role,
        ids: &[String],
        text: &str,
    ) -> String {
        todo!()
    }
}

/// Changed copies of stored messages, for views.
pub(crate) mod edit {
    use super::{Cow, Dialect, Result};

    /// Replaces the content of each result (or the shell output) by the text at its index in
    /// `texts`, and drops bulk that the model does not read, such as pi's `details`.
    pub(crate) fn replace_results(
        json: &str,
        dialect: Dialect,
        texts: &[String],
    ) -> Result<String> {
        todo!()
    }
    /// Keeps each result whose index in `keep` is true, and all that is not a result.
    /// `None` if nothing is left.
    pub(crate) fn keep_results(
        json: &str,
        dialect: Dialect,
        keep: &[bool],
    ) -> Result<Option<String>> {
        todo!()
    }
    /// Replaces each escape of a lone surrogate by that of U+FFFD, and changes nothing else.
    pub(crate) fn well_formed(json: &str) -> Cow<'_, str> {
        todo!()
    }
    /// Drops the fields of a provider's response that the same provider refuses in a request.
    /// Borrows when there are none, and always for pi.
    pub(crate) fn sendable(json: &str, dialect: Dialect) -> Cow<'_, str> {
        todo!()
    }
    /// The message in the pi shape, for export. Borrows for pi. `time_ms` fills `timestamp`.
    pub(crate) fn to_pi(json: &str, dialect: Dialect, time_ms: i64) -> Result<Vec<Cow<'_, str>>> {
        todo!()
    }
}
