//! Reading events a batch at a time, from a place that is kept between the batches.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use crate::error::Result;
use crate::event::fact::Fact;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::projection::History;
use crate::store::storage::Storage;
use crate::view::Content;
use crate::view::event::EventRecord;

/// A batch ends once it takes this much memory.
const BATCH_BYTES: usize = 1 << 20;

/// Each batch may have twice the events of the one before, so that a caller who stops after a few
/// pays for a few.
const FIRST_BATCH: usize = 4;

pub(crate) struct Cursor {
    place: Place,
    /// The most events in the next batch.
    room: usize,
}

enum Place {
    Store(Sequence),
    Session { key: SessionKey, id: Option<SessionId>, next: Revision, last: Option<Revision> },
}

impl Cursor {
    pub(crate) fn of_store(from: Sequence) -> Self {
        Self { place: Place::Store(from), room: FIRST_BATCH }
    }

    pub(crate) fn of_session(key: SessionKey, from: Revision, last: Option<Revision>) -> Self {
        Self { place: Place::Session { key, id: None, next: from, last }, room: FIRST_BATCH }
    }

    /// Fills the empty `batch`. What was read before an error stays in it.
    pub(crate) fn read(
        &mut self,
        storage: &dyn Storage,
        private: bool,
        batch: &mut VecDeque<EventRecord>,
    ) -> Result<()> {
        let (room, mut bytes) = (&mut self.room, 0);
        let mut take = |record: EventRecord| {
            bytes += record.bytes();
            batch.push_back(record);
            if batch.len() >= *room {
                *room *= 2;
            } else if bytes < BATCH_BYTES {
                return ControlFlow::Continue(());
            }
            ControlFlow::Break(())
        };
        let (key, id, next, last) = match &mut self.place {
            Place::Store(next) => return storage.feed(next, private, &mut take),
            Place::Session { key, id, next, last } => (key, id, next, last),
        };
        let stored = storage.session(key)?;
        let state = &stored.state;
        // The key has been pruned and used again.
        if state.revision.0 > 0 && id.replace(state.id).is_some_and(|old| old != state.id) {
            *next = Revision(1);
        }
        // The events before a fork's first are those of its source.
        *next = state.inherited().next().max(*next);
        let mut flow = ControlFlow::Continue(());
        while flow.is_continue() && *next <= state.revision.min(last.unwrap_or(state.revision)) {
            let shown =
                stored.event(*next)?.filter(|it| private || !matches!(it.fact, Fact::Private(..)));
            if let Some(event) = shown {
                flow = take(EventRecord::new(event, Some(key.clone()), stored.content(*next)?));
            }
            *next = next.next();
        }
        Ok(())
    }
}
