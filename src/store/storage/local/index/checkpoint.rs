//! Says which log a published index was derived from, and how far.

use serde::{Deserialize, Serialize};

use crate::event::fact::{Fact, PublicFact, StoreFact};
use crate::event::{Event, Hash};
use crate::ids::Sequence;
use crate::log::segment::StoreId;
use crate::log::segments::Segments;
use crate::projection::store::StoreState;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub(super) id: StoreId,
    /// How many segments held the events.
    pub(super) segments: usize,
    pub(super) tally: Tally,
    pub(super) store: StoreState,
}

/// What the index notes of the events as they pass, beside its entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(super) last: Option<Witness>,
    /// The last event that holds something from a caller, such as content or a session's key. It
    /// tells this log from a copy that has gone another way, and was then closed in the same way.
    pub(super) last_salted: Option<Witness>,
    /// The most bytes that the record of a prune can take, which is that of all sessions.
    pub prune_bytes: u64,
    /// Some sessions that are yet to be pruned from the log have entries.
    pub(super) has_hidden_rows: bool,
}

/// An event that the log must hold. No rewrite changes its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Witness {
    pub(super) sequence: Sequence,
    pub(super) chain: Hash,
}

impl Checkpoint {
    pub(super) fn new(segments: &Segments, tally: Tally, store: StoreState) -> Self {
        Self { id: segments.store(), segments: tally.covered(segments).len(), tally, store }
    }
}

impl Tally {
    /// The segments that hold the events so far.
    pub(super) fn covered(&self, segments: &Segments) -> Vec<Sequence> {
        let last = self.last.map(|it| it.sequence).unwrap_or_default();
        segments.all().into_iter().take_while(|first| *first <= last).collect()
    }

    pub(super) fn witness(&mut self, event: &Event) {
        use PublicFact::{Described, Erased, Forked, Message};
        self.last = Some(Witness { sequence: event.sequence, chain: event.chain });
        let is_salted = match &event.fact {
            Fact::Public(Message(_) | Erased(_) | Described(_) | Forked(_)) => true,
            Fact::Store(StoreFact::Pruned(sessions)) => !sessions.is_empty(),
            _ => false,
        };
        if is_salted {
            self.last_salted = self.last;
        }
    }
}
