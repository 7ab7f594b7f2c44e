//! What each kind of event says.

use serde::{Deserialize, Serialize};

use super::flush::{FlushBegan, FlushEnded, FlushMarker, FlushSkip, Note};
use super::hash::Hash;
pub(crate) use super::message::{MessageFacts, Turn};
use super::session::{Described, Forked};
use super::snapshot::{PartRef, Snapshot, Trim};
use crate::ids::{Cycle, FlushId, Revision, Sequence, SessionId, SessionKey};
use crate::message::Spent;

/// Public and private facts are different types, so one cannot reach a view meant for the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fact {
    Public(PublicFact),
    Private(FlushId, PrivateFact),
    Store(StoreFact),
}

impl Fact {
    /// The public context that it leaves, if it records one.
    pub(crate) fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Public(PublicFact::Compacted(it)) => Some(&it.snapshot),
            Self::Public(PublicFact::Reset(snapshot)) => Some(snapshot),
            Self::Public(PublicFact::Rewound(it) | PublicFact::Popped(it)) => Some(&it.snapshot),
            Self::Public(PublicFact::Erased(it)) => it.snapshot.as_deref(),
            Self::Public(PublicFact::Forked(it)) => Some(&it.snapshot),
            Self::Public(PublicFact::Edited(it)) => Some(&it.snapshot),
            _ => None,
        }
    }

    /// A compaction of the public context, or of a flush's view.
    pub(crate) fn compacted(&self) -> Option<&Compacted> {
        match self {
            Self::Public(PublicFact::Compacted(it))
            | Self::Private(_, PrivateFact::Compacted(it)) => Some(it),
            _ => None,
        }
    }

    pub(crate) fn forked(&self) -> Option<&Forked> {
        if let Self::Public(PublicFact::Forked(it)) = self { Some(it) } else { None }
    }

    pub(crate) fn erasure(&self) -> Option<&Erasure> {
        if let Self::Public(PublicFact::Erased(it)) = self { Some(it) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PublicFact {
    /// Content: the message, then any JSON that the program it was imported from kept beside it.
    Message(MessageFacts),
    /// Content: the summaries and trimmed results that it wrote.
    Compacted(Box<Compacted>),
    Reset(Box<Snapshot>),
    Rewound(Box<Branched>),
    Popped(Box<Branched>),
    /// An imported entry that is no part of the conversation. Content: the entry.
    Opaque,
    Imported(ImportedState),
    /// The intent to erase. Content: the reason, unless it only follows an erasure in its source.
    Erased(Erasure),
    /// Content: the title, if it sets one.
    Described(Box<Described>),
    Forked(Box<Forked>),
    /// Content: the imported entry that made it, then the message that stands in, if there is one.
    Edited(Box<Edited>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PrivateFact {
    /// Content: the prompt, the system prompt, and the tools as JSON.
    Began(Box<FlushBegan>),
    Message(MessageFacts),
    Compacted(Box<Compacted>),
    /// Content: the note. It is logged before it is written to the memory file.
    Note(Note),
    /// The note at this revision is in the memory file. It also answers a note that repeats that one.
    NoteSaved(Revision),
    /// Content: the error text, if there is one.
    Ended(FlushEnded),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StoreFact {
    Closed,
    /// The writer before this one did not close the store.
    Recovered {
        torn_bytes: u64,
    },
    Gap(Gap),
    /// The intent to remove these sessions.
    Pruned(Vec<PrunedSession>),
    /// Every earlier intent to erase or prune has been carried out.
    Rewritten,
    /// The events before this one were dated by a clock that was ahead, and had reached this time.
    ClockSetBack {
        from_ms: i64,
    },
    /// This many of the fillers before it stand for numbers that a database gave to no event.
    Skipped {
        count: u64,
    },
}

/// Why a compaction ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompactionTrigger {
    /// A caller asked for it, whether or not it was due.
    Manual,
    /// The context had reached the compaction threshold.
    Threshold,
    /// The context had reached the overflow threshold, or the provider had refused it as too long.
    Overflow,
    /// Another program made the compaction, and it was imported with the session.
    Imported,
}

/// The numbers that a compaction was planned with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Planned {
    pub window: u64,
    pub flush_at: i64,
    pub compact_at: i64,
    pub overflow_at: u64,
    pub target: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Compacted {
    pub snapshot: Snapshot,
    /// The cycle that it ended.
    pub cycle: Cycle,
    pub trigger: CompactionTrigger,
    /// `None` when the caller chose the cut.
    pub planned: Option<Planned>,
    pub tokens_before: u64,
    /// The part of `tokens_before` that belongs to no message.
    pub overhead: u64,
    /// What wrote the summaries.
    pub author: String,
    /// The flush that completed in that cycle, or else why none did.
    pub flush: Option<FlushId>,
    pub flush_skipped: Option<FlushSkip>,
    /// The protections of the newest rounds or results gave way.
    pub last_resort: bool,
    /// What its summaries cost. Stored from version 3 on, after the other facts.
    #[serde(skip)]
    pub spent: Vec<Spent>,
}

/// A rewind or a pop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Branched {
    pub snapshot: Snapshot,
    /// The revision gone back to, or that of the message withdrawn.
    pub target: Revision,
    /// The reset, rewind or pop before this one on the resulting branch, or 0.
    pub previous: Revision,
    /// Only a pop can have one. Stored from version 3 on, after the other facts.
    #[serde(skip)]
    pub shortcut: Option<Shortcut>,
}

/// Another program has replaced a message in the context, or taken it out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edited {
    pub snapshot: Snapshot,
    pub target: Revision,
    pub replacement: Option<Trim>,
}

/// Where the transcript goes on, past many pops and rewinds that have left nothing in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shortcut {
    /// Its newest message, or 0.
    pub newest: Revision,
    /// The reset that kept that message, or else the last reset, rewind or pop before it, or 0.
    pub branched: Revision,
}

/// What another program's row said of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ImportedState {
    pub cycle: Cycle,
    pub marker: Option<FlushMarker>,
    pub failures: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Erasure {
    /// These lose all their content. Sorted.
    pub events: Vec<Revision>,
    /// Trimmed copies of those events, and single summaries and trims that held the same. Sorted.
    pub parts: Vec<PartRef>,
    /// The context, weighed again, if it held any of that.
    pub snapshot: Option<Box<Snapshot>>,
}

impl Erasure {
    /// The events that lose only some of their parts. Sorted.
    pub(crate) fn in_part(&self) -> Vec<Revision> {
        let mut all = Vec::from_iter(self.parts.iter().map(|part| part.revision));
        all.dedup();
        all.retain(|it| self.events.binary_search(it).is_err());
        all
    }

    pub(crate) fn covers(&self, part: PartRef) -> bool {
        self.events.binary_search(&part.revision).is_ok() || self.parts.binary_search(&part).is_ok()
    }
}

/// Events that salvage could not read. The gap event takes the first of their sequence numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub last: Sequence,
    /// The revisions known to be missing.
    pub lost: Vec<LostRevisions>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LostRevisions {
    pub session: SessionId,
    pub first: Revision,
    pub last: Revision,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PrunedSession {
    pub id: SessionId,
    pub key: SessionKey,
    pub revision: Revision,
    pub chain: Hash,
    /// The last revision that was its source's, or 0. Stored from version 2 on, after the other facts.
    #[serde(skip)]
    pub inherited: Revision,
}
