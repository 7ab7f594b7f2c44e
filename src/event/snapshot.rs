//! The whole context as references, recorded by each event that reshapes it.
//!
//! Because of this, reading a context never looks further back than the last such event.

use serde::{Deserialize, Serialize};

use super::load::Load;
use super::message::Turn;
use crate::ids::{Revision, Stretch, joined};
use crate::message::Dialect;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub items: Vec<Item>,
    pub standing: Standing,
    /// The extra tokens of kept messages, where they are known better than their own facts say.
    /// Sorted. Stored from version 2 on, after the other facts.
    #[serde(skip)]
    pub measured: Vec<(Revision, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Item {
    /// Every revision from the first to the last is a message, kept whole.
    Messages(Revision, Revision),
    Trimmed(Revision, Trim),
    Summary(Summary),
}

/// One part of an event's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PartRef {
    pub revision: Revision,
    pub index: usize,
}

/// A part, and what it weighs in a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub part: PartRef,
    pub tokens: u64,
    pub bytes: u64,
}

/// Stands in for a tool's result or call, or for an input that was too large. The part is a whole
/// message in the same dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Trim {
    pub piece: Piece,
    /// Nothing of the content is left, only a placeholder.
    pub emptied: bool,
}

/// Stands in for the messages of a range. The part is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub piece: Piece,
    pub kind: SummaryKind,
    pub dialect: Dialect,
    pub covers: (Revision, Revision),
    /// Stored from version 2 on, after the other facts.
    #[serde(skip)]
    pub heading: Option<Heading>,
}

/// The line that names a summary's range to the model. The summary's part does not hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub days: Days,
    /// Its tokens, if it stands apart from the summary's text and its estimate. It does wherever
    /// someone gave us the text, so that they get back what they gave.
    pub apart: Option<u64>,
}

/// The first and last day of a range in the user's time zone, counted from 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Days(pub i32, pub i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SummaryKind {
    /// What happened.
    Account,
    /// The list of modified files, carried from one compaction to the next.
    Files,
    /// The request that was in progress at the cut.
    Request,
    /// The names that have left the context. Only version 2 has it.
    Names,
    /// Says that silent background turns were left out. Only version 2 has it.
    Silence,
}

impl Snapshot {
    /// The events that hold its messages, trimmed copies and summaries.
    pub(crate) fn revisions(&self) -> Vec<Stretch> {
        let one = |revision| (revision, revision);
        joined(self.items.iter().flat_map(|item| match *item {
            Item::Messages(first, last) => [(first, last); 2],
            Item::Trimmed(message, trim) => [one(message), one(trim.piece.part.revision)],
            Item::Summary(summary) => [one(summary.piece.part.revision); 2],
        }))
    }

    pub(crate) fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.items.iter().filter_map(|item| match item {
            Item::Summary(summary) => Some(summary),
            _ => None,
        })
    }
}

impl Summary {
    pub(crate) fn extra_tokens(&self) -> u64 {
        self.heading.and_then(|heading| heading.apart).unwrap_or(0)
    }

    /// Whether the messages in its range are gone. Names also leave by trims, whose messages stay,
    /// and silent turns leave from between others.
    pub(crate) fn replaces_messages(&self) -> bool {
        !matches!(self.kind, SummaryKind::Names | SummaryKind::Silence)
    }
}

/// All that a fold knows of the conversation on one branch. A rewind restores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// Messages in the transcript, silent ones included.
    pub messages: u64,
    pub load: Load,
    /// Reports up to this revision describe another context.
    pub reports_after: Revision,
    /// The first user message since the last assistant message.
    pub waiting_from: Option<Revision>,
    pub turn: Turn,
    /// The turn has had no final reply.
    pub turn_open: bool,
    /// The dialect of the last message.
    pub dialect: Dialect,
    /// The last reset, rewind or pop, or 0.
    pub branched: Revision,
    /// The last compaction or reset on this branch, or 0.
    pub epoch: Revision,
}
