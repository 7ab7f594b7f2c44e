//! Folding events into a context, and recording a context as a snapshot.

use super::slot::{MessageRef, Slot};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};
use crate::event::load::Load;
use crate::event::snapshot::{Item, Snapshot, Standing};
use crate::ids::Revision;
use crate::message::{Dialect, Role};
use crate::projection::{Expected, History, events};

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
        history.expect(&Expected::SinceSnapshot(revision))?;
        let (snapshot, base, later) = since_snapshot(history, revision)?;
        history.expect(&Expected::Stretches { all: snapshot.revisions(), content: true })?;
        let slots = expand(history, &snapshot, base, MessageRef::public).collect::<Result<_>>()?;
        let mut context = Self { slots, standing: snapshot.standing, base };
        context.slots.reserve(later.len());
        later.into_iter().rev().for_each(|message| context.push(message));
        Ok(context)
    }

    /// Takes in the public messages from `first` to `last`, among which nothing has reshaped it.
    pub(crate) fn extend(
        &mut self,
        history: &dyn History,
        first: Revision,
        last: Revision,
    ) -> Result<()> {
        if first <= last {
            history.expect(&Expected::Stretches { all: vec![(first, last)], content: true })?;
        }
        for event in events(history, first, last) {
            MessageRef::public(event?).into_iter().for_each(|message| self.push(message));
        }
        Ok(())
    }

    pub(in crate::projection) fn push(&mut self, message: MessageRef) {
        self.standing.add(message.revision, &message.facts);
        if !message.facts.excluded {
            self.slots.push(Slot::Message(message));
        }
    }

    pub(crate) fn without_slots(&self) -> Self {
        Self { slots: Vec::new(), ..*self }
    }

    /// The dialect of its replies, in which turnstore writes what it adds. A runtime may well
    /// append a user's message under the default, since a plain one is the same in all.
    pub(crate) fn dialect(&self) -> Dialect {
        let newest_first = || self.slots.iter().rev();
        let of = Slot::dialect;
        let reply = newest_first().find(|slot| slot.has_role(Role::Assistant)).map(of);
        let named = || newest_first().map(of).find(|dialect| *dialect != Dialect::default());
        reply.or_else(named).unwrap_or(self.standing.dialect)
    }

    /// The reset that kept its first messages, or 0 if none did.
    pub(crate) fn kept_by_reset(&self, history: &dyn History) -> Result<Revision> {
        let first = self.slots.first().map_or(self.standing.epoch, Slot::revision);
        let mut branched = self.standing.branched;
        while branched > first && self.standing.epoch > first {
            match history.event(branched)?.map(|event| event.fact) {
                Some(Fact::Public(PublicFact::Rewound(it) | PublicFact::Popped(it))) => {
                    let previous = it.shortcut.map_or(it.previous, |shortcut| shortcut.branched);
                    branched = previous.min(branched.previous());
                }
                _ => return Ok(branched),
            }
        }
        Ok(Revision(0))
    }

    /// Derives again what depends on the slots, after they have been changed.
    pub(crate) fn recount(&mut self) {
        let standing = &mut self.standing;
        (standing.load, standing.waiting_from) =
            (Load::beside(standing.load.extras.earlier_overhead), None);
        for slot in &self.slots {
            let mut reported = 0;
            if let Some(message) = slot.message() {
                standing.note_waiting(message.revision, &message.facts);
                if message.revision > standing.reports_after {
                    reported = message.facts.reported_tokens;
                }
            }
            standing.load.add(slot.tokens(), slot.extra(), slot.bytes(), reported);
        }
    }

    pub(crate) fn into_snapshot(mut self) -> Snapshot {
        self.recount();
        let messages = self.slots.iter().filter_map(Slot::message);
        let mut measured: Vec<_> =
            messages.filter_map(|it| Some((it.revision, it.measured?))).collect();
        measured.sort_unstable();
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
        Snapshot { items, standing: self.standing, measured }
    }
}

/// The last public snapshot up to `revision`, its own revision, and the messages after it, newest
/// first.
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
    Ok((found.0, found.1, later))
}

/// Looks up a snapshot's messages up to the revision `newest`, as they are asked for. Lost ones are
/// left out.
pub(in crate::projection) fn expand(
    history: &dyn History,
    snapshot: &Snapshot,
    newest: Revision,
    admit: fn(Event) -> Option<MessageRef>,
) -> impl DoubleEndedIterator<Item = Result<Slot>> {
    snapshot.items.iter().flat_map(move |item| {
        let (summary, first, last, trim) = match *item {
            Item::Messages(first, last) => (None, first, last, None),
            Item::Trimmed(revision, trim) => (None, revision, revision, Some(trim)),
            Item::Summary(summary) => (Some(summary), Revision(0), Revision(0), None),
        };
        let slot = move |event: Event| {
            let found = snapshot.measured.binary_search_by_key(&event.common.revision, |it| it.0);
            let measured =
                found.ok().filter(|_| !event.is_erased).map(|at| snapshot.measured[at].1);
            admit(event).map(|it| Slot::Message(MessageRef { trim, measured, ..it }))
        };
        let messages = events(history, first, last.min(newest));
        let messages = messages.filter_map(move |event| event.map(slot).transpose());
        summary.map(|it| Ok(Slot::Summary(it))).into_iter().chain(messages)
    })
}
