//! Says which log a published index was derived from, and how far.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::offsets::{Offsets, OpenRun};
use super::{Index, Shelf};
use crate::error::{Error, Result};
use crate::event::codec::Record;
use crate::event::fact::{Fact, PublicFact, StoreFact};
use crate::event::{Event, Hash};
use crate::ids::Sequence;
use crate::log::disk::Disk;
use crate::log::segment::StoreId;
use crate::log::segments::Segments;
use crate::projection::store::StoreState;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    id: StoreId,
    /// How many segments held the events.
    segments: usize,
    tally: Tally,
    store: StoreState,
}

/// What the index notes of the events as they pass, beside its entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(super) last: Option<Witness>,
    /// The last that a caller has shaped, by its content or its name. It tells this log from a copy that has gone another
    /// way, and was closed alike.
    last_salted: Option<Witness>,
    /// The most bytes that the record of a prune can take, which is that of all sessions.
    pub prune_bytes: u64,
    /// Some sessions that are yet to be pruned from the log have entries.
    pub(super) has_hidden_rows: bool,
}

/// An event that the log must hold. No rewrite changes its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Witness {
    sequence: Sequence,
    chain: Hash,
}

impl Tally {
    /// The segments that hold the events so far.
    fn covered(&self, segments: &Segments) -> Vec<Sequence> {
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

impl Index {
    pub(super) fn checkpoint(&self, segments: &Segments) -> Checkpoint {
        let (id, segments) = (segments.store(), self.tally.covered(segments).len());
        Checkpoint { id, segments, tally: self.tally, store: self.store.clone() }
    }

    /// Takes up where the index that was published in `disk` left off. `None` if there is none, and
    /// an error unless it was derived from this very log.
    pub(crate) fn resume(disk: &dyn Disk, segments: &Segments) -> Result<Option<Self>> {
        let Some((shelf, Checkpoint { id, segments: count, tally, store })) = Shelf::open(disk)?
        else {
            return Ok(None);
        };
        if id != segments.store() {
            return Err(Error::stale_index("the index is of another store"));
        }
        let mut index = Mutex::new(Self { tally, store, ..Self::on(shelf) });
        let find = |witness: Witness| {
            let offsets = Offsets::of(&index, segments, witness.sequence).ok()?;
            let (frame, mut window) = offsets.frame(segments, witness.sequence, 0).ok()?;
            let is_sound =
                Some(witness) != tally.last || matches!(frame.body(&mut window), Ok(Ok(_)));
            (is_sound && Record::of(&frame).ok()?.chain == witness.chain)
                .then_some((offsets, frame))
        };
        let is_other = |witness| Some(witness) != tally.last && find(witness).is_none();
        let last = tally.last.and_then(find).filter(|_| !tally.last_salted.is_some_and(is_other));
        let Some((offsets, last)) =
            last.filter(|_| !has_lost_a_file(segments, &tally.covered(segments), count))
        else {
            return Err(Error::stale_index("the index knows events that the log does not hold"));
        };
        index.get_mut().position = last.end();
        index.get_mut().offsets = OpenRun::up_to(&offsets, last.stamp.sequence);
        Ok(Some(index.into_inner()))
    }
}

/// Another count of segments than the index knew can also mean that some have been joined.
fn has_lost_a_file(segments: &Segments, all: &[Sequence], count: usize) -> bool {
    let ends_early = |pair: &[Sequence]| {
        segments.sealed_at(pair[0]).is_ok_and(|next| next.is_some_and(|next| next < pair[1]))
    };
    all.len() != count && all.windows(2).any(ends_early)
}
