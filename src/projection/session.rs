//! The fold behind a session's row. Each event costs the same, however long the history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tip::Tip;
use super::usage::Totals;
use crate::event::fact::{Fact, MessageFacts, PrivateFact, PrunedSession, PublicFact};
use crate::event::flush::{FlushEnded, FlushMarker, FlushOutcome, FlushPhase, MarkerOutcome};
use crate::event::session::{Described, ForkPoint, Forked, Labels};
use crate::event::snapshot::Standing;
use crate::event::{Event, Hash};
use crate::ids::{Cycle, FlushId, Revision, Sequence, SessionId, SessionKey};
use crate::message::Role;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SessionState {
    /// 0 until the first event.
    pub id: SessionId,
    pub key: SessionKey,
    pub revision: Revision,
    /// The sequence number of the last event.
    pub sequence: Sequence,
    pub chain: Hash,
    /// When the last event was written.
    pub written_ms: i64,
    /// When the first event happened, or an imported message that is older still.
    pub created_ms: i64,
    /// When the conversation last changed, and the event that changed it. Until then, the first event.
    pub active_ms: i64,
    pub active_sequence: Sequence,
    /// The last event that changed the conversation; an expected revision is held against it.
    pub changed: Revision,
    /// The last compaction, reset, rewind, pop, edit or erasure; it overtakes any earlier plan.
    pub reshaped: Revision,
    /// Every event after this one is a message of the context.
    pub unbroken_after: Revision,
    /// The last erasure.
    pub erased: Revision,
    #[serde(with = "whole_standing")]
    pub standing: Standing,
    pub cycle: Cycle,
    pub compactions: u64,
    pub compacted_ms: Option<i64>,
    pub marker: Option<FlushMarker>,
    /// The flush that set the marker, unless the marker was imported.
    pub marked_by: Option<FlushId>,
    /// Failed attempts, and the cycle in which they began.
    failures: (Cycle, u32),
    pub open_flush: Option<OpenFlush>,
    /// Its last note, or 0.
    pub noted: Sequence,
    pub description: Arc<Description>,
    pub forked_from: Option<ForkPoint>,
    pub usage: Totals,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Description {
    /// The event that has the title as its content.
    pub title: Option<Revision>,
    pub owner: Option<String>,
    /// The event that gave it this owner, or 0 if it was forked with it.
    pub owner_named: Sequence,
    pub labels: Labels,
    pub parent: Option<SessionKey>,
    /// The event that named the parent. A session that has taken that key since is not the parent.
    pub parent_named: Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OpenFlush {
    pub id: FlushId,
    pub sequence: Sequence,
    pub cycle: Cycle,
    pub phase: FlushPhase,
    pub began_ms: i64,
    pub deadline_ms: i64,
}

/// An event stores the extras apart from the rest of a standing. The index keeps them together.
mod whole_standing {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Standing;

    pub fn serialize<S: Serializer>(it: &Standing, serializer: S) -> Result<S::Ok, S::Error> {
        (it, it.load.extras).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Standing, D::Error> {
        let (mut standing, extras) = <(Standing, _)>::deserialize(deserializer)?;
        standing.load.extras = extras;
        Ok(standing)
    }
}

impl From<SessionState> for PrunedSession {
    fn from(it: SessionState) -> Self {
        let inherited = it.inherited();
        Self { id: it.id, key: it.key, revision: it.revision, chain: it.chain, inherited }
    }
}

impl SessionState {
    /// A session with no events.
    pub(crate) fn new(key: SessionKey) -> Self {
        Self {
            id: SessionId::default(),
            key,
            revision: Revision(0),
            sequence: Sequence(0),
            chain: Hash::default(),
            written_ms: 0,
            created_ms: 0,
            active_ms: 0,
            active_sequence: Sequence(0),
            changed: Revision(0),
            reshaped: Revision(0),
            unbroken_after: Revision(0),
            erased: Revision(0),
            standing: Standing::default(),
            cycle: Cycle(0),
            compactions: 0,
            compacted_ms: None,
            marker: None,
            marked_by: None,
            failures: (Cycle(0), 0),
            open_flush: None,
            noted: Sequence(0),
            description: Arc::default(),
            forked_from: None,
            usage: Totals::default(),
        }
    }

    /// The same with none of its own flushes, description or usage, and with its fork's name and birth.
    pub(super) fn bequeathed_to(self, fork: &Self) -> Self {
        let Self { id, key, forked_from, created_ms, .. } = fork.clone();
        let active_ms = if self.changed > Revision(0) { self.active_ms } else { created_ms };
        let Self { marker, marked_by, failures, open_flush, noted, description, usage, .. } =
            Self::new(key.clone());
        Self {
            id,
            key,
            forked_from,
            created_ms,
            active_ms,
            marker,
            marked_by,
            failures,
            open_flush,
            noted,
            description,
            usage,
            ..self
        }
    }

    /// Whether it has ever taken a note of its own, erased since or not.
    pub(crate) fn has_noted(&self) -> bool {
        self.noted > Sequence(0)
    }

    pub(crate) fn tip(&self) -> Tip {
        Tip { revision: self.revision, branched: self.standing.branched }
    }

    /// The last revision that is its source's, or 0.
    pub(crate) fn inherited(&self) -> Revision {
        self.forked_from.as_ref().map_or(Revision(0), |from| from.revision)
    }

    pub(crate) fn inherits(&self, revision: Revision) -> bool {
        (Revision(1)..=self.inherited()).contains(&revision)
    }

    /// The session that holds some of its events, and so must outlast it.
    pub(crate) fn source(&self) -> Option<SessionId> {
        self.forked_from.as_ref().filter(|from| from.revision > Revision(0)).map(|from| from.id)
    }

    pub(crate) fn failures_in(&self, cycle: Cycle) -> u32 {
        if self.failures.0 == cycle { self.failures.1 } else { 0 }
    }

    /// The marker's outcome, if it is for this cycle.
    pub(crate) fn current_marker(&self) -> Option<MarkerOutcome> {
        self.marker.filter(|marker| marker.cycle == self.cycle).map(|marker| marker.outcome)
    }

    pub(crate) fn apply(&mut self, event: &Event) {
        if let Some(key) = &event.common.key {
            self.key = key.clone();
        }
        if self.id != event.common.session {
            (self.id, self.active_sequence) = (event.common.session, event.sequence);
            (self.created_ms, self.active_ms) = (event.time_ms(), event.time_ms());
        }
        self.sequence = event.sequence;
        self.chain = event.chain;
        self.written_ms = event.common.written_ms;
        self.apply_fact(event.common.revision, event.time_ms(), &event.fact);
    }

    pub(crate) fn apply_fact(&mut self, revision: Revision, time_ms: i64, fact: &Fact) {
        if !matches!(fact, Fact::Public(PublicFact::Message(it)) if !it.excluded) {
            self.unbroken_after = revision;
        } else if revision != self.revision.next() {
            self.unbroken_after = revision.previous();
        }
        self.revision = revision;
        self.usage.apply(fact);
        match fact {
            Fact::Public(fact) => self.apply_public(time_ms, fact),
            Fact::Private(id, PrivateFact::Began(began)) => {
                // Later events repeat the cycle, which keeps it right across a gap.
                self.cycle = self.cycle.max(began.cycle);
                self.open_flush = Some(OpenFlush {
                    id: *id,
                    sequence: self.sequence,
                    cycle: began.cycle,
                    phase: began.phase,
                    began_ms: time_ms,
                    deadline_ms: began.deadline_ms,
                });
            }
            Fact::Private(id, PrivateFact::Ended(ended)) => self.end_flush(*id, ended),
            Fact::Private(_, PrivateFact::Note(_)) => self.noted = self.sequence,
            Fact::Private(..) | Fact::Store(_) => {}
        }
    }

    fn apply_public(&mut self, time_ms: i64, fact: &PublicFact) {
        match fact {
            PublicFact::Opaque => return,
            PublicFact::Erased(erasure) => {
                self.standing = erasure.snapshot.as_ref().map_or(self.standing, |it| it.standing);
                (self.reshaped, self.erased) = (self.revision, self.revision);
                return;
            }
            PublicFact::Imported(imported) => {
                self.cycle = self.cycle.max(imported.cycle);
                (self.marker, self.marked_by) = (imported.marker, None);
                self.failures = (self.cycle, imported.failures);
                return;
            }
            PublicFact::Described(described) => return self.describe(described),
            PublicFact::Forked(forked) => self.fork(time_ms, forked),
            PublicFact::Message(facts) => self.standing.add(self.revision, facts),
            PublicFact::Compacted(compacted) => {
                self.cycle = self.cycle.max(compacted.cycle);
                self.compactions += 1;
                self.compacted_ms = Some(time_ms);
                self.reshape(compacted.snapshot.standing);
            }
            PublicFact::Edited(it) => self.reshape(it.snapshot.standing),
            PublicFact::Reset(snapshot) => self.reshape(snapshot.standing),
            PublicFact::Rewound(it) | PublicFact::Popped(it) => self.reshape(it.snapshot.standing),
        }
        self.changed = self.revision;
        (self.active_ms, self.active_sequence) = (time_ms, self.sequence);
        self.created_ms = self.created_ms.min(time_ms);
    }

    fn describe(&mut self, Described { has_title, owner, labels, parent }: &Described) {
        let it = Arc::make_mut(&mut self.description);
        it.title = has_title.map_or(it.title, |has_title| has_title.then_some(self.revision));
        if owner.is_some() && *owner != it.owner {
            (it.owner, it.owner_named) = (owner.clone(), self.sequence);
        }
        if parent.is_some() {
            (it.parent, it.parent_named) = (parent.clone(), self.sequence);
        }
        if let Some(labels) = labels {
            it.labels.clone_from(labels);
        }
    }

    /// It gives the same state whether or not the inherited events were folded before it.
    fn fork(&mut self, time_ms: i64, forked: &Forked) {
        let Self { id, revision, sequence, chain, written_ms, .. } = *self;
        let Forked { cycle, compactions, compacted_ms, erased, .. } = *forked;
        let description = Description { owner: forked.owner.clone(), ..Description::default() };
        *self = Self {
            id,
            revision,
            sequence,
            chain,
            written_ms,
            created_ms: time_ms,
            reshaped: revision,
            unbroken_after: revision,
            erased,
            standing: forked.snapshot.standing,
            cycle,
            compactions,
            compacted_ms,
            description: description.into(),
            forked_from: Some(forked.from.clone()),
            ..Self::new(self.key.clone())
        };
    }

    /// A compaction, a reset and a rewind across either all change the epoch.
    fn reshape(&mut self, standing: Standing) {
        if standing.epoch != self.standing.epoch {
            self.cycle.0 = self.cycle.0.saturating_add(1);
        }
        self.standing = standing;
        self.reshaped = self.revision;
    }

    fn end_flush(&mut self, id: FlushId, ended: &FlushEnded) {
        self.open_flush = None;
        let mark = |outcome| (Some(FlushMarker { cycle: ended.cycle, outcome }), Some(id));
        match ended.outcome {
            FlushOutcome::Completed => {
                (self.marker, self.marked_by) = mark(MarkerOutcome::Completed)
            }
            FlushOutcome::Interrupted => {}
            FlushOutcome::Failed => {
                self.failures = (ended.cycle, self.failures_in(ended.cycle).saturating_add(1));
                if ended.exhausts {
                    (self.marker, self.marked_by) = mark(MarkerOutcome::Exhausted);
                }
            }
        }
    }
}

impl Standing {
    pub(crate) fn add(&mut self, revision: Revision, message: &MessageFacts) {
        self.messages = self.messages.saturating_add(1);
        self.follow(message);
        if !message.excluded {
            self.load.add(message.tokens, message.extra, message.bytes, message.reported_tokens);
            self.note_waiting(revision, message);
        }
    }

    /// Takes the turn from the last message.
    pub(crate) fn follow(&mut self, last: &MessageFacts) {
        (self.turn, self.turn_open, self.dialect) = (last.turn, !last.ends_turn, last.dialect);
    }

    pub(crate) fn note_waiting(&mut self, revision: Revision, message: &MessageFacts) {
        match message.role {
            Role::User => self.waiting_from = self.waiting_from.or(Some(revision)),
            _ if message.answers() => self.waiting_from = None,
            _ => {}
        }
    }
}
