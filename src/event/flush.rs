//! The stored facts of a flush.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{Cycle, Revision, SessionId};

/// The point in a turn at which a flush runs. A flush is a hidden turn in which the model saves
/// notes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushPhase {
    /// Before the model replies, because a compaction is due. The flush is not shown the user
    /// messages that are waiting for that reply.
    Preflight,
    /// After the model has replied. A new user message interrupts the flush.
    PostReply,
}

/// How a flush ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushOutcome {
    /// The flush ran to its end. The cycle in which it began gets no further flush.
    Completed,
    /// The flush failed. It counts as one of the three attempts that a cycle is allowed.
    Failed,
    /// The flush was stopped early. It does not count as an attempt, and may be tried again.
    Interrupted,
}

/// Why a flush began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushTrigger {
    /// The context's tokens had reached the flush threshold.
    Tokens,
    /// The context's JSON had reached the size set by `memoryFlush.forceFlushTranscriptBytes`.
    Bytes,
    /// A compaction was due, and a flush comes first.
    Compaction,
    /// A caller forced it, though it was not due.
    Forced,
}

/// What ended a flush.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndedBy {
    /// The runtime or housekeeper that ran the flush ended it.
    Runtime,
    /// A new user message interrupted it.
    UserMessage,
    /// A reset or a rewind interrupted it.
    Branch,
    /// Its deadline passed, so it failed.
    Deadline,
    /// The process that was writing the store died while the flush was open, so it failed.
    Crash,
}

/// Why a flush does not run, or did not run before a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlushSkip {
    /// The setting `memoryFlush.enabled` is false.
    Disabled,
    /// The memory provider gave no plan for a flush.
    NoPlan,
    /// A flush has already completed in this cycle.
    AlreadyFlushed,
    /// All three attempts that this cycle is allowed have failed.
    Exhausted,
    /// A flush is already open.
    Open,
    /// The backend is `cli`: another program calls the model, so no hidden turn can be run.
    CliBackend,
    /// The turn is a heartbeat, which puts housekeeping off.
    Heartbeat,
    /// The memory provider writes files, and the workspace is not writable.
    NoWorkspace,
    /// A flush was tried in this cycle, and failed. Only the record of a compaction has this
    /// reason.
    Failed,
    /// Nothing prevented a flush, but none was run to its end. Only the record of a compaction has
    /// this reason.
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

/// Records that a cycle gets no further flush. It applies only while its cycle is the session's
/// current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FlushMarker {
    /// The cycle that gets no further flush, which is the one in which the flush began.
    pub cycle: Cycle,
    /// Why that cycle gets no further flush.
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
    /// The flush's view starts as the context at this revision.
    pub boundary: Revision,
    /// The view leaves out the user messages from this revision on.
    pub waiting_from: Option<Revision>,
    /// These two are stored from version 2 on, after the other facts.
    #[serde(skip)]
    pub form: FlushForm,
    #[serde(skip)]
    pub briefing: Briefing,
}

impl FlushBegan {
    /// The first revision that came too late for its view.
    pub(crate) fn unseen_from(&self) -> Revision {
        self.waiting_from.unwrap_or(self.boundary.next())
    }
}

/// How a flush's model is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FlushForm {
    /// With the conversation's own system prompt and tools.
    pub shares_cache: bool,
    /// It has no `remember`, so its last reply is its note.
    pub notes_in_reply: bool,
}

/// What a flush is shown beside the context. These are references, so an erasure reaches them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Briefing {
    /// The messages that left the context before any flush saw them, as sorted ranges.
    pub missed: Vec<(Revision, Revision)>,
    /// The most tokens that it shows of one tool result, and of any other message.
    pub result_tokens: u64,
    pub message_tokens: u64,
    /// Where there may be more such messages, for which it had no room. Sorted.
    pub owed: Vec<(Revision, Revision)>,
    /// Newest first.
    pub notes: Vec<(SessionId, Revision)>,
    /// The most tokens that the notes may take.
    pub note_tokens: u64,
    /// The size of all that it shows. Both are 0 if that is nothing.
    pub tokens: u64,
    pub bytes: u64,
}

/// The format of the time in the heading above a note in `MEMORY.md`.
pub(crate) const HEADING_FORMAT: &str = "%Y-%m-%d %H:%M %:z";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MemoryFile {
    /// The name of the workspace, never its path.
    pub workspace: String,
    /// The local date at the flush's start, as year, month and day.
    pub date: (i32, u32, u32),
    /// When set, notes go to `MEMORY.md` under this heading, not to the file for `date`.
    pub heading: Option<String>,
    /// The session's owner at the flush's start. Stored from version 2 on, after the other facts.
    #[serde(skip)]
    pub owner: Option<String>,
}

impl MemoryFile {
    /// The path within the workspace.
    pub(crate) fn path(&self) -> String {
        let file = match self.heading {
            Some(_) => "MEMORY.md".to_owned(),
            None => format!("memory/{}.md", self.day()),
        };
        self.owner.as_deref().map_or(String::new(), |it| owner_folder(it) + "/") + &file
    }

    /// Whether the two differ at most in their dates.
    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        (&self.workspace, &self.owner, self.heading.is_some())
            == (&other.workspace, &other.owner, other.heading.is_some())
    }

    pub(crate) fn day(&self) -> String {
        let (year, month, day) = self.date;
        format!("{year:04}-{month:02}-{day:02}")
    }
}

/// The folder of an owner's memory files, within a workspace. No two owners get the same one, even
/// on a file system that ignores case. This is part of the format.
pub(crate) fn owner_folder(owner: &str) -> String {
    let is_plain = |it: char| matches!(it, 'a'..='z' | '0'..='9' | '-' | '_');
    if (1..=64).contains(&owner.len()) && owner.chars().all(is_plain) {
        return format!("owners/{owner}");
    }
    let lower = owner.chars().take(32).map(|it| it.to_ascii_lowercase());
    let start: String = lower.map(|it| if is_plain(it) { it } else { '_' }).collect();
    format!("owners/{start}+{}", &blake3::hash(owner.as_bytes()).to_hex()[..32])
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
