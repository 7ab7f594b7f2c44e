//! A message once it has been read, in one form for all dialects, and how many tokens it has.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::dense::Density;
use super::tokens::{WEIGHT_PER_TOKEN, weight};
use super::usage::{Spent, Usage};

const IMAGE_WEIGHT: u64 = 8000;
/// Added once to a message that has any images.
const IMAGE_NOTE_WEIGHT: u64 = 56;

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
    /// The id of the call, which its result repeats.
    pub id: String,
    /// The name of the tool.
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
    /// The usage of the model call that made it.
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

impl Parsed {
    /// The text that the model reads, for a caller's own counter.
    pub(crate) fn counted_text(&self) -> String {
        let mut text = String::new();
        self.each_part(|part| text.push_str(part));
        text + &self.other_content
    }

    /// What the estimate leaves out: the density of the text, and all of a system message.
    pub(crate) fn extra_tokens(&self) -> u64 {
        if self.excluded {
            return 0;
        }
        let mut density = Density::default();
        self.each_part(|part| density.add(part));
        // What is encrypted looks dense, but the model reads what it stands for.
        if !self.is_opaque {
            density.add(&self.other_content);
        }
        density.extra_tokens() + if self.role == Role::System { self.whole_estimate() } else { 0 }
    }

    /// OpenClaw's estimate, in which a system message has no tokens.
    pub(super) fn estimated_tokens(&self) -> u64 {
        if self.role == Role::System || self.excluded { 0 } else { self.whole_estimate() }
    }

    /// The estimate, even of a system message.
    pub(crate) fn whole_estimate(&self) -> u64 {
        let mut total = weight(&self.other_content);
        self.each_part(|part| total += weight(part));
        if self.images > 0 {
            total += u64::from(self.images) * IMAGE_WEIGHT + IMAGE_NOTE_WEIGHT;
        }
        total.div_ceil(WEIGHT_PER_TOKEN)
    }

    /// All that the model reads but `other_content`.
    fn each_part(&self, mut visit: impl FnMut(&str)) {
        let separator = if self.role == Role::Assistant { "" } else { "\n" };
        let mut start = 0;
        for &end in self.block_starts.iter().skip(1) {
            visit(self.text.get(start..end).unwrap_or_default());
            visit(separator);
            start = end;
        }
        visit(self.text.get(start..).unwrap_or_default());
        visit(&self.thinking);
        for call in &self.calls {
            visit(&call.name);
            visit(&call.arguments);
        }
        if let Some(shell) = &self.shell {
            visit(&shell.command);
            visit(&shell.output);
        }
    }
}
