//! The stored facts of a flush.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{Cycle, Revision};

/// When in a turn a flush runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushPhase {
    /// Before a reply, because a compaction is due. Its view leaves out the waiting user messages.
    Preflight,
    /// After a reply. A new user message interrupts it.
    PostReply,
}

/// How a flush ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushOutcome {
    /// It marks the cycle in which it began.
    Completed,
    /// It counts as an attempt.
    Failed,
    /// It marks nothing, and may be tried again.
    Interrupted,
}

/// Why a flush began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushTrigger {
    /// The tokens had reached the flush threshold.
    Tokens,
    /// The active bytes had reached the byte guard.
    Bytes,
    /// A compaction was due.
    Compaction,
    /// It was asked for.
    Forced,
}

/// What ended a flush.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndedBy {
    /// Whoever ran it.
    Runtime,
    /// A new user message.
    UserMessage,
    /// A reset or a rewind.
    Branch,
    /// Its deadline passed.
    Deadline,
    /// The writer died while it was open.
    Crash,
}

/// Why a flush does not run, or did not run before a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushSkip {
    /// The settings turn it off.
    Disabled,
    /// The memory provider has no plan.
    NoPlan,
    /// This cycle has had its flush.
    AlreadyFlushed,
    /// This cycle's attempts have all failed.
    Exhausted,
    /// One is open.
    Open,
    /// The backend is `cli`.
    CliBackend,
    /// The turn is a heartbeat.
    Heartbeat,
    /// The provider writes files, and the workspace is not writable.
    NoWorkspace,
    /// It was tried and failed.
    Failed,
    /// Nothing was in its way, but it was not run to its end.
    NotRun,
}

impl fmt::Display for FlushSkip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Disabled => "memoryFlush.enabled is false",
            Self::NoPlan => "the memory provider has no plan",
            Self::AlreadyFlushed => "this cycle has had its flush",
            Self::Exhausted => "every attempt allowed in this cycle has failed",
            Self::Open => "a flush is open",
            Self::CliBackend => "the backend is cli, not embedded",
            Self::Heartbeat => "the turn is a heartbeat",
            Self::NoWorkspace => {
                "the memory provider writes files, and the workspace is not writable"
            }
            Self::Failed => "it was tried and failed",
            Self::NotRun => "none was run to its end",
        })
    }
}

/// Says that a cycle gets no further flush. It is current while its cycle is the row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FlushMarker {
    /// The cycle in which the flush began.
    pub cycle: Cycle,
    /// Why there is no further flush.
    pub outcome: MarkerOutcome,
}

/// Why a cycle gets no further flush.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MarkerOutcome {
    /// A flush completed.
    Completed,
    /// Three attempts failed.
    Exhausted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FlushBegan {
    pub cycle: Cycle,
    pub phase: FlushPhase,
    pub trigger: FlushTrigger,
    pub window: u64,
    pub projected_tokens: u64,
    pub active_bytes: u64,
    pub flush_at: i64,
    pub compact_at: i64,
    pub model: Option<String>,
    /// No other model may be called in its place.
    pub model_is_exact: bool,
    /// `None` when the provider persists through tools of its own.
    pub memory: Option<MemoryFile>,
    pub deadline_ms: i64,
    /// The view starts as the context at this revision...
    pub boundary: Revision,
    /// ...without the user messages from this one on.
    pub waiting_from: Option<Revision>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MemoryFile {
    /// The name of the workspace, never its path.
    pub workspace: String,
    /// The local date at the flush's start, as year, month and day.
    pub date: (i32, u32, u32),
    /// When set, notes go to `MEMORY.md` under this heading, not to the file for `date`.
    pub heading: Option<String>,
}

impl MemoryFile {
    /// The path within the workspace.
    pub(crate) fn path(&self) -> String {
        let (year, month, day) = self.date;
        match self.heading {
            Some(_) => "MEMORY.md".to_owned(),
            None => format!("memory/{year:04}-{month:02}-{day:02}.md"),
        }
    }
}

/// Repeats the flush's target, so that a note can be saved from its own event alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Note {
    pub memory: MemoryFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FlushEnded {
    /// The cycle in which it began.
    pub cycle: Cycle,
    pub outcome: FlushOutcome,
    pub by: EndedBy,
    /// This failure was the cycle's last allowed attempt.
    pub exhausts: bool,
}
