//! What a runtime tells the store when it asks whether a flush or a compaction is due.

use serde::{Deserialize, Serialize};

use super::Tool;
use crate::ids::FlushId;

/// What the store needs to know to decide whether a flush or a compaction is due: the model's
/// window, and the circumstances of the call.
///
/// ```
/// use turnstore::{Check, WorkspaceAccess};
///
/// let check = Check::new(32_768).workspace_access(WorkspaceAccess::ReadOnly);
/// ```
#[derive(Clone, Debug)]
pub struct Check {
    pub(crate) window: u64,
    pub(crate) server_threshold: Option<u64>,
    pub(crate) backend: Backend,
    pub(crate) heartbeat: bool,
    pub(crate) workspace_access: WorkspaceAccess,
    pub(crate) plan: FlushPlan,
    pub(crate) flush: Option<FlushId>,
    pub(crate) overhead: Option<u64>,
    pub(crate) refused_tokens: Option<u64>,
}

impl Check {
    /// A check for a model whose context window holds `window` tokens.
    pub fn new(window: u64) -> Self {
        Self {
            window,
            server_threshold: None,
            backend: Backend::default(),
            heartbeat: false,
            workspace_access: WorkspaceAccess::default(),
            plan: FlushPlan::default(),
            flush: None,
            overhead: None,
            refused_tokens: None,
        }
    }

    setters! {
        /// The number of tokens at which the provider compacts the context itself. turnstore's
        /// compaction threshold is raised to this, if it is lower.
        server_threshold: u64,
        /// What calls the model. The default is [`Backend::Embedded`].
        backend: Backend,
        /// Whether the turn is a heartbeat, which the runtime starts on a timer. No flush is then
        /// due, and a compaction only if the context is overflowing. The default is false.
        heartbeat: bool,
        /// What the agent may do in its workspace. A flush that saves to a file needs
        /// [`WorkspaceAccess::ReadWrite`], which is the default.
        workspace_access: WorkspaceAccess,
        /// A memory provider's plan for the flush. By default notes go to the built-in memory file.
        plan: FlushPlan,
        /// Checks the private view of this open flush, in place of the session's context.
        flush: FlushId,
        /// Your own count of the tokens that you send beside the context: the system prompt and the
        /// tools. By default it is worked out from the usage that the provider reports.
        overhead: u64,
        /// For [`Compact::Overflow`](crate::Compact::Overflow): the tokens that the provider
        /// counted in the request that it refused, if its error says.
        refused_tokens: u64,
    }
}

/// What calls the model, which decides whether a flush can be run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Backend {
    /// The runtime calls the model itself, and so can run a hidden turn. This is the default.
    #[default]
    Embedded,
    /// Another program, such as a command-line agent, calls the model. No flush is run.
    Cli,
}

/// What an agent may do in its workspace, the folder that holds its memory files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum WorkspaceAccess {
    /// It may read and write files. This is the default.
    #[default]
    #[serde(rename = "rw")]
    ReadWrite,
    /// It may only read files, so a flush cannot save notes to a file.
    #[serde(rename = "ro")]
    ReadOnly,
    /// It has no access, so a flush cannot save notes to a file.
    #[serde(rename = "none")]
    None,
}

/// How a memory provider stores the notes that a flush saves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Persists {
    /// In a memory file in the workspace, through the `remember` tool. This is the default.
    #[default]
    File,
    /// Through the provider's own tools, which need no workspace.
    Tools,
    /// The provider stores nothing, so no flush is run.
    None,
}

/// A memory provider's choices for a flush: its prompts, tools, thresholds and model.
///
/// Any value that is left unset comes from the settings. A value that is set is used as it is,
/// without the caps that the window puts on the settings. The default plan saves notes to the
/// built-in memory file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FlushPlan {
    /// How the provider stores the notes. By default they go to the memory file.
    pub(crate) persists: Persists,
    /// The user message that starts the flush's hidden turn.
    pub(crate) prompt: Option<String>,
    /// The system prompt of the flush's hidden turn.
    #[serde(alias = "systemPrompt")]
    pub(crate) system_prompt: Option<String>,
    /// The tools that the model may call in the flush. By default that is `remember` if notes go to
    /// a file, and otherwise none.
    pub(crate) tools: Option<Vec<Tool>>,
    /// How many tokens below the window the compaction threshold is, when the setting
    /// `policy` is `reserve`, as it is by default.
    #[serde(alias = "reserveTokens")]
    pub(crate) reserve_tokens: Option<u64>,
    /// How many tokens below the compaction threshold the flush threshold is, when the setting
    /// `policy` is `reserve`.
    #[serde(alias = "softThresholdTokens")]
    pub(crate) soft_threshold_tokens: Option<u64>,
    /// The size of the context's JSON, in bytes, at which a flush is due whatever its tokens. 0
    /// turns this off.
    #[serde(alias = "forceFlushTranscriptBytes")]
    pub(crate) force_flush_transcript_bytes: Option<u64>,
    /// The only model that the flush may call, as `provider/model`.
    pub(crate) model: Option<String>,
}

impl FlushPlan {
    setters! {
        /// How the provider stores the notes. By default they go to the memory file.
        persists: Persists,
        /// The user message that starts the flush's hidden turn.
        prompt: into String,
        /// The system prompt of the flush's hidden turn.
        system_prompt: into String,
        /// The tools that the model may call in the flush. By default that is `remember` if notes
        /// go to a file, and otherwise none.
        tools: Vec<Tool>,
        /// How many tokens below the window the compaction threshold is, when the setting
        /// `policy` is `reserve`, as it is by default.
        reserve_tokens: u64,
        /// How many tokens below the compaction threshold the flush threshold is, when the setting
        /// `policy` is `reserve`.
        soft_threshold_tokens: u64,
        /// The size of the context's JSON, in bytes, at which a flush is due whatever its tokens. 0
        /// turns this off.
        force_flush_transcript_bytes: u64,
        /// The only model that the flush may call, as `provider/model`.
        model: into String,
    }
}
