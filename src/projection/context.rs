//! The context as references: the last snapshot, then the messages after it.

use super::{History, events};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Erasure, Fact, MessageFacts, PrivateFact, PublicFact};
use crate::event::snapshot::{Item, Load, PartRef, Snapshot, Standing, Summary, Trim};
use crate::ids::Revision;
use crate::message::{self, Role, build};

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
}

impl MessageRef {
    pub(crate) fn public(event: Event) -> Option<Self> {
        matches!(event.fact, Fact::Public(_)).then(|| Self::any(event))?
    }

    /// Also takes a private message. Only a flush view may ask.
    pub(super) fn any(event: Event) -> Option<Self> {
        let (revision, time_ms) = (event.common.revision, event.time_ms());
        let (Fact::Public(PublicFact::Message(facts))
        | Fact::Private(_, PrivateFact::Message(facts))) = event.fact
        else {
            return None;
        };
        let mut message = Self { revision, time_ms, facts, trim: None };
        if event.is_erased {
            (message.facts.tokens, message.facts.bytes) = message.erased_weight();
        }
        Some(message)
    }

    /// What stands for it once it is erased.
    pub(crate) fn placeholder(&self) -> String {
        build::placeholder(self.facts.dialect, self.facts.role, &self.facts.call_ids, ERASED)
    }

    fn erased_weight(&self) -> (u64, u64) {
        let json = self.placeholder();
        (message::parse(&json, self.facts.dialect).map_or(0, |it| it.tokens), json.len() as u64)
    }
}

impl Slot {
    pub(crate) fn message(&self) -> Option<&MessageRef> {
        match self {
            Self::Message(message) => Some(message),
            Self::Summary(_) => None,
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

    pub(crate) fn tokens(&self) -> u64 {
        self.weight().0
    }

    fn weight(&self) -> (u64, u64) {
        match self {
            Self::Summary(Summary { piece, .. })
            | Self::Message(MessageRef { trim: Some(Trim { piece, .. }), .. }) => {
                (piece.tokens, piece.bytes)
            }
            Self::Message(message) => (message.facts.tokens, message.facts.bytes),
        }
    }

    /// Gives it the weight of its placeholder if `erasure` takes its content, and says so.
    pub(crate) fn erase(&mut self, erasure: &Erasure) -> bool {
        let weight = match &*self {
            Self::Summary(summary) if erasure.covers(summary.piece.part) => {
                (message::estimate(ERASED), build::summary(summary.dialect, ERASED).len() as u64)
            }
            Self::Message(message) => {
                let whole = PartRef { revision: message.revision, index: 0 };
                if !erasure.covers(message.trim.map_or(whole, |trim| trim.piece.part)) {
                    return false;
                }
                message.erased_weight()
            }
            Self::Summary(_) => return false,
        };
        match self {
            Self::Summary(Summary { piece, .. })
            | Self::Message(MessageRef { trim: Some(Trim { piece, .. }), .. }) => {
                (piece.tokens, piece.bytes) = weight;
            }
            Self::Message(MessageRef { facts, .. }) => (facts.tokens, facts.bytes) = weight,
        }
        true
    }

    /// That of the message, or of the compaction that wrote the summary.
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

/// A context, public or of a flush.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    pub slots: Vec<Slot>,
    pub standing: Standing,
    /// The event whose snapshot it starts from, or 0.
    pub base: Revision,
}

impl Context {
    /// The public context at `revision`. It costs what the context does, not what the history does.
    pub(crate) fn at(history: &dyn History, revision: Revision) -> Result<Self> {
        let (snapshot, base, later) = since_snapshot(history, revision)?;
        let slots = expand(history, &snapshot, base, MessageRef::public)?;
        let mut context = Self { slots, standing: snapshot.standing, base };
        later.into_iter().for_each(|message| context.push(message));
        Ok(context)
    }

    pub(super) fn push(&mut self, message: MessageRef) {
        self.standing.add(message.revision, &message.facts);
        if !message.facts.excluded {
            self.slots.push(Slot::Message(message));
        }
    }

    /// Derives again what depends on the slots, after they have been changed.
    pub(crate) fn recount(&mut self) {
        let standing = &mut self.standing;
        (standing.load, standing.waiting_from) = (Load::default(), None);
        for slot in &self.slots {
            let mut reported = 0;
            if let Some(message) = slot.message() {
                standing.note_waiting(message.revision, &message.facts);
                if message.revision > standing.reports_after {
                    reported = message.facts.reported_tokens;
                }
            }
            let (tokens, bytes) = slot.weight();
            standing.load.add(tokens, bytes, reported);
        }
    }

    pub(crate) fn into_snapshot(mut self) -> Snapshot {
        self.recount();
        let mut items = Vec::new();
        for slot in self.slots {
            match (slot, items.last_mut()) {
                (Slot::Summary(summary), _) => items.push(Item::Summary(summary)),
                (Slot::Message(MessageRef { revision, trim: Some(trim), .. }), _) => {
                    items.push(Item::Trimmed(revision, trim));
                }
                (Slot::Message(message), Some(Item::Messages(_, last)))
                    if last.next() == message.revision =>
                {
                    *last = message.revision;
                }
                (Slot::Message(MessageRef { revision, .. }), _) => {
                    items.push(Item::Messages(revision, revision));
                }
            }
        }
        Snapshot { items, standing: self.standing }
    }
}

/// The standing at `revision`, without reading the messages that the last snapshot keeps.
pub(crate) fn standing_at(history: &dyn History, revision: Revision) -> Result<Standing> {
    let (Snapshot { mut standing, .. }, _, later) = since_snapshot(history, revision)?;
    later.iter().for_each(|message| standing.add(message.revision, &message.facts));
    Ok(standing)
}

/// The last public snapshot up to `revision`, its own revision, and the messages after it.
fn since_snapshot(
    history: &dyn History,
    revision: Revision,
) -> Result<(Snapshot, Revision, Vec<MessageRef>)> {
    let (mut found, mut later) = ((Snapshot::default(), Revision(0)), Vec::new());
    for event in events(history, Revision(1), revision).rev() {
        let event = event?;
        if let Some(snapshot) = event.fact.snapshot() {
            found = (snapshot.clone(), event.common.revision);
            break;
        }
        later.extend(MessageRef::public(event));
    }
    later.reverse();
    Ok((found.0, found.1, later))
}

/// Looks up the messages of a snapshot that was recorded at `base`. Lost ones are left out.
pub(super) fn expand(
    history: &dyn History,
    snapshot: &Snapshot,
    base: Revision,
    admit: fn(Event) -> Option<MessageRef>,
) -> Result<Vec<Slot>> {
    let mut slots = Vec::new();
    for item in &snapshot.items {
        let (first, last, trim) = match *item {
            Item::Messages(first, last) => (first, last, None),
            Item::Trimmed(revision, trim) => (revision, revision, Some(trim)),
            Item::Summary(summary) => {
                slots.push(Slot::Summary(summary));
                continue;
            }
        };
        for event in events(history, first, last.min(base)) {
            slots
                .extend(admit(event?).map(|message| Slot::Message(MessageRef { trim, ..message })));
        }
    }
    Ok(slots)
}
