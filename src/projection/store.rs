//! What the log says of the store as a whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::clock::SetBack;
use crate::event::Event;
use crate::event::fact::{Erasure, Fact, PrivateFact, StoreFact};
use crate::ids::{Revision, Sequence, SessionId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoreState {
    /// When the last event was written.
    pub written_ms: i64,
    pub set_backs: Vec<SetBack>,
    /// There are events after the last clean close.
    pub unclosed: bool,
    /// The last recovery from a crash, or 0.
    pub recovered: Sequence,
    /// Notes that are logged, but not known to be in their memory files.
    pub unsaved_notes: BTreeSet<(SessionId, Revision)>,
    pub intents: Intents,
}

/// The erasures and prunes that have yet to be carried out on the files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Intents {
    pub to_erase: Vec<(SessionId, Erasure)>,
    pub to_prune: BTreeSet<SessionId>,
}

impl StoreState {
    pub(crate) fn apply(&mut self, event: &Event) {
        let session = event.common.session;
        self.written_ms = event.common.written_ms;
        self.unclosed = !matches!(event.fact, Fact::Store(StoreFact::Closed));
        self.intents.add(session, &event.fact);
        match &event.fact {
            Fact::Private(_, PrivateFact::Note(_)) => {
                self.unsaved_notes.insert((session, event.common.revision));
            }
            Fact::Private(_, PrivateFact::NoteSaved(note)) => {
                self.unsaved_notes.remove(&(session, *note));
            }
            Fact::Store(StoreFact::Pruned(_)) => {
                let to_prune = &self.intents.to_prune;
                self.unsaved_notes.retain(|(session, _)| !to_prune.contains(session));
            }
            Fact::Store(StoreFact::Rewritten) => self.intents = Intents::default(),
            Fact::Store(StoreFact::Recovered { .. }) => self.recovered = event.sequence,
            &Fact::Store(StoreFact::ClockSetBack { from_ms }) => {
                let (sequence, to_ms) = (event.sequence, self.written_ms);
                self.set_backs.push(SetBack { sequence, from_ms, to_ms });
            }
            _ => {}
        }
    }
}

impl Intents {
    /// Takes in an event of this session, if it is an erasure or a prune.
    pub(crate) fn add(&mut self, session: SessionId, fact: &Fact) {
        self.to_erase.extend(fact.erasure().map(|it| (session, it.clone())));
        if let Fact::Store(StoreFact::Pruned(sessions)) = fact {
            self.to_prune.extend(sessions.iter().map(|it| it.id));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.to_erase.is_empty() && self.to_prune.is_empty()
    }

    pub(crate) fn erasures_of(&self, session: SessionId) -> Vec<Erasure> {
        self.to_erase
            .iter()
            .filter(|(id, _)| *id == session)
            .map(|(_, erasure)| erasure.clone())
            .collect()
    }
}
