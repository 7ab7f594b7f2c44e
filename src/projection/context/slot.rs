//! One place in a context: a reference to a message or a summary, and what it weighs.

use crate::event::Event;
use crate::event::fact::{Erasure, Fact, MessageFacts, PrivateFact, PublicFact};
use crate::event::load::Extra;
use crate::event::snapshot::{PartRef, Summary, Trim};
use crate::ids::Revision;
use crate::message::{self, Dialect, Role, build};

/// Stands in for content that was erased, or lost to damage.
pub(crate) const ERASED: &str = "[erased]";

/// One place in a context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Message(MessageRef),
    Summary(Summary),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MessageRef {
    pub revision: Revision,
    pub time_ms: i64,
    pub facts: MessageFacts,
    pub trim: Option<Trim>,
    /// Its extra tokens, where they are known better than its facts say.
    pub measured: Option<u64>,
    /// It is the last of the messages that were appended together.
    pub ends_commit: bool,
}

impl MessageRef {
    pub(crate) fn public(event: Event) -> Option<Self> {
        matches!(event.fact, Fact::Public(_)).then(|| Self::any(event))?
    }

    /// Also takes a private message. Only a flush view may ask.
    pub(in crate::projection) fn any(event: Event) -> Option<Self> {
        let (revision, time_ms) = (event.common.revision, event.time_ms());
        let (Fact::Public(PublicFact::Message(facts))
        | Fact::Private(_, PrivateFact::Message(facts))) = event.fact
        else {
            return None;
        };
        let ends_commit = event.ends_commit;
        let mut message =
            Self { revision, time_ms, facts, trim: None, measured: None, ends_commit };
        if event.is_erased {
            message.erase();
        }
        Some(message)
    }

    /// Whether it was appended together with `previous`, straight after it.
    pub(crate) fn came_with(&self, previous: &Self) -> bool {
        self.follows(previous) && !previous.ends_commit
    }

    /// Whether nothing was appended between them. A conversion can make several messages of one.
    pub(crate) fn follows(&self, previous: &Self) -> bool {
        previous.revision.next() == self.revision || previous.revision == self.revision
    }

    /// Its estimate and its bytes, as it stands in the context.
    pub(in crate::projection) fn size(&self) -> (u64, u64) {
        let whole = (self.facts.tokens, self.facts.bytes);
        self.trim.map_or(whole, |trim| (trim.piece.tokens, trim.piece.bytes))
    }

    pub(crate) fn extra(&self) -> Extra {
        match (self.measured, self.trim) {
            (None, None) => self.facts.extra,
            (measured, _) => Extra { tokens: measured.unwrap_or(0), is_opaque: false },
        }
    }

    /// Its estimate and its extra tokens together.
    pub(crate) fn weight(&self) -> u64 {
        self.size().0.saturating_add(self.extra().tokens)
    }

    /// What stands for it once it is erased.
    pub(crate) fn placeholder(&self) -> String {
        build::placeholder(self.facts.dialect, self.facts.role, &self.facts.call_ids, ERASED)
    }

    /// Gives it the size of its placeholder.
    fn erase(&mut self) {
        let json = self.placeholder();
        let tokens = message::parse(&json, self.facts.dialect).map_or(0, |it| it.tokens);
        let size = (tokens, json.len() as u64);
        match &mut self.trim {
            Some(Trim { piece, .. }) => (piece.tokens, piece.bytes) = size,
            None => (self.facts.tokens, self.facts.bytes) = size,
        }
        (self.facts.extra, self.measured) = (Extra::default(), None);
    }
}

impl Slot {
    pub(crate) fn message(&self) -> Option<&MessageRef> {
        match self {
            Self::Message(message) => Some(message),
            Self::Summary(_) => None,
        }
    }

    pub(crate) fn summary(&self) -> Option<&Summary> {
        match self {
            Self::Message(_) => None,
            Self::Summary(summary) => Some(summary),
        }
    }

    pub(crate) fn message_mut(&mut self) -> Option<&mut MessageRef> {
        match self {
            Self::Message(message) => Some(message),
            Self::Summary(_) => None,
        }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self {
            Self::Message(message) => message.facts.dialect,
            Self::Summary(summary) => summary.dialect,
        }
    }

    pub(crate) fn has_role(&self, role: Role) -> bool {
        self.message().is_some_and(|message| message.facts.role == role)
    }

    /// Whether it is a further item of the model response in `previous`.
    pub(crate) fn continues(&self, previous: &Self) -> bool {
        let is_item = |slot: &Self| {
            slot.has_role(Role::Assistant)
                && slot.message().is_some_and(|message| message.facts.dialect.splits_responses())
        };
        is_item(self) && is_item(previous)
    }

    /// Its estimate.
    pub(crate) fn tokens(&self) -> u64 {
        self.size().0
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.size().1
    }

    fn size(&self) -> (u64, u64) {
        match self {
            Self::Summary(Summary { piece, .. }) => (piece.tokens, piece.bytes),
            Self::Message(message) => message.size(),
        }
    }

    pub(crate) fn extra(&self) -> Extra {
        match self {
            Self::Message(message) => message.extra(),
            Self::Summary(summary) => Extra { tokens: summary.extra_tokens(), is_opaque: false },
        }
    }

    /// Its estimate and its extra tokens together.
    pub(crate) fn weight(&self) -> u64 {
        self.tokens().saturating_add(self.extra().tokens)
    }

    /// The compaction that wrote it, if it is a summary or a trim.
    pub(crate) fn rewritten(&self) -> Option<Revision> {
        self.part().map(|part| part.revision)
    }

    fn part(&self) -> Option<PartRef> {
        match self {
            Self::Summary(summary) => Some(summary.piece.part),
            Self::Message(message) => message.trim.map(|trim| trim.piece.part),
        }
    }

    /// Whether `erasure` takes its content.
    pub(crate) fn is_in(&self, erasure: &Erasure) -> bool {
        erasure.covers(self.part().unwrap_or(PartRef { revision: self.revision(), index: 0 }))
    }

    /// Gives it the size of its placeholder. A summary's has a time, of about `now_ms`.
    pub(crate) fn erase(&mut self, now_ms: i64) {
        match self {
            Self::Summary(Summary { piece, dialect, heading, .. }) => {
                *heading = None;
                let bytes = build::summary(*dialect, ERASED, now_ms).len() as u64;
                (piece.tokens, piece.bytes) = (message::estimate(ERASED), bytes);
            }
            Self::Message(message) => message.erase(),
        }
    }

    /// The revision of the message, or of the compaction that wrote the summary.
    pub(crate) fn revision(&self) -> Revision {
        match self {
            Self::Message(message) => message.revision,
            Self::Summary(summary) => summary.piece.part.revision,
        }
    }

    /// The first and last revision that it stands for.
    pub(crate) fn covers(&self) -> (Revision, Revision) {
        match self {
            Self::Message(message) => (message.revision, message.revision),
            Self::Summary(summary) => summary.covers,
        }
    }
}

/// The first and last revision that the slots stand for.
pub(crate) fn span<'a>(slots: impl Iterator<Item = &'a Slot>) -> (Revision, Revision) {
    slots.map(Slot::covers).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}
