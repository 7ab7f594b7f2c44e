//! All that is derived from the log: rows, the places of events, and idempotency keys.
//!
//! Changes gather in memory, and go to sled in batches together with the log position that they
//! cover. Without sled, as in a reader, they simply stay in memory.

mod checkpoint;
mod database;
mod files;
mod keys;
pub(super) mod run;
mod scans;

use std::collections::{HashMap, hash_map};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::checkpoint::Checkpoint;
use self::database::Batch;
pub(super) use self::database::Database;
use self::keys::{CHECKPOINT, MILESTONE, REQUEST, ROW, RUN, SIGNPOST, decode, key, name};
use self::run::Run;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::event::codec::to_bytes;
use crate::event::fact::{Fact, PublicFact, StoreFact};
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::segment::Segments;
use crate::log::{Location, Position};
use crate::projection::session::SessionState;
use crate::projection::store::StoreState;
use crate::projection::{Landmark, is_milestone};

/// Of each stretch of this many sequence numbers, the place of the first event is kept.
const SIGNPOST_EVERY: u64 = 128;

/// Bounds the memory that waits for the next batch.
const MAX_WAITING_ENTRIES: usize = 16 << 10;
/// A batch rewrites each changed row, so it waits until the rows have this many events each.
const EVENTS_PER_ROW: u64 = 8;

/// Each lost revision costs memory and time, so a few forged bytes may not claim more than this.
const MAX_LOST_REVISIONS: u64 = 1 << 26;

/// A session's state, and the locations of its newest events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Indexed {
    pub state: SessionState,
    pub run: Run,
}

impl Indexed {
    pub(super) fn new(key: SessionKey) -> Self {
        Self { state: SessionState::new(key), run: Run::default() }
    }
}

pub(super) struct Index {
    database: Option<Arc<Database>>,
    /// Only a writer looks requests up.
    keeps_requests: bool,
    /// Those that have changed since the last batch.
    rows: HashMap<SessionId, Arc<Indexed>>,
    waiting: Batch,
    waiting_events: u64,
    lost_revisions: u64,
    last: Option<Location>,
    last_sequence: Sequence,
    last_message: Option<Location>,
    /// How far the log has been folded.
    pub position: Position,
    pub store: StoreState,
    /// The last prune since the index was opened, or 0.
    pub pruned: Sequence,
}

impl Index {
    pub(super) fn empty(database: Option<Database>, keeps_requests: bool) -> Self {
        Self {
            database: database.map(Arc::new),
            keeps_requests,
            rows: HashMap::new(),
            waiting: Batch::new(),
            waiting_events: 0,
            lost_revisions: 0,
            last: None,
            last_sequence: Sequence(0),
            last_message: None,
            position: Position::START,
            store: StoreState::default(),
            pruned: Sequence(0),
        }
    }

    /// Takes up where `database` left off, if it was derived from this very log.
    pub(super) fn resume(database: Database, segments: &Segments) -> Result<Self> {
        let Some(saved) = database.get(CHECKPOINT)? else {
            return Ok(Self::empty(Some(database), true));
        };
        let saved: Checkpoint = decode(&saved)?;
        let position = saved.position_in(segments)?;
        Ok(Self {
            last: Some(saved.last.location),
            last_message: saved.last_message.map(|witness| witness.location),
            last_sequence: position.last(),
            position,
            store: saved.store,
            ..Self::empty(Some(database), true)
        })
    }

    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        match (self.waiting.get(key), &self.database) {
            (Some(value), _) => Ok(value.clone()),
            (None, Some(database)) => database.get(key),
            (None, None) => Ok(None),
        }
    }

    fn lookup<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        self.get(key)?.as_deref().map(decode).transpose()
    }

    pub(super) fn by_key(&self, key: &SessionKey) -> Result<Option<Arc<Indexed>>> {
        self.lookup(&name(key))?.map_or(Ok(None), |id| self.by_id(id))
    }

    pub(super) fn by_id(&self, id: SessionId) -> Result<Option<Arc<Indexed>>> {
        match self.rows.get(&id) {
            Some(row) => Ok(Some(row.clone())),
            None => Ok(self.lookup::<Indexed>(&key(ROW, id, &[]))?.map(Arc::new)),
        }
    }

    /// The steps of a run that is full.
    pub(super) fn run(&self, id: SessionId, number: u64) -> Result<Vec<u8>> {
        self.get(&key(RUN, id, &number.to_be_bytes()))?
            .ok_or_else(|| Error::stale_index("the index lacks a run"))
    }

    pub(super) fn milestone(&self, id: SessionId, at: Revision) -> Result<Option<SessionState>> {
        self.lookup(&key(MILESTONE, id, &at.0.to_be_bytes()))
    }

    /// Where the first event of the request with this key is.
    pub(super) fn request(&self, id: SessionId, request: &[u8]) -> Result<Option<Location>> {
        self.lookup(&key(REQUEST, id, request))
    }

    /// A point in the log shortly before the first event from `sequence` on, if one is known.
    pub(super) fn near(&self, sequence: Sequence) -> Result<Option<Position>> {
        self.lookup(&key(SIGNPOST, Sequence(sequence.0 / SIGNPOST_EVERY), &[]))
    }

    /// Whether the session still is as in `base`. If so, its row is pinned.
    pub(super) fn pin_if_at(&mut self, base: &SessionState) -> Result<bool> {
        if base.revision == Revision(0) {
            return Ok(self.by_key(&base.key)?.is_none());
        }
        self.pin(base.id)?;
        Ok(self.rows.get(&base.id).is_some_and(|row| row.state.chain == base.chain))
    }

    /// Holds a row in memory, so that applying its events cannot fail.
    fn pin(&mut self, id: SessionId) -> Result<()> {
        if !self.rows.contains_key(&id)
            && let Some(row) = self.by_id(id)?
        {
            self.waiting.insert(name(&row.state.key), Some(to_bytes(&id)?));
            self.rows.insert(id, row);
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, event: &Event, location: Location) -> Result<()> {
        let id = event.common.session;
        match &event.fact {
            Fact::Store(StoreFact::Pruned(sessions)) => {
                self.pruned = event.sequence;
                for session in sessions {
                    self.rows.remove(&session.id);
                    self.waiting
                        .extend([(key(ROW, session.id, &[]), None), (name(&session.key), None)]);
                }
            }
            Fact::Store(_) => {}
            _ => self.apply_to_row(event, location)?,
        }
        if let Some(request) = event.common.request.filter(|_| self.keeps_requests) {
            self.waiting.insert(key(REQUEST, id, &request.key), Some(to_bytes(&location)?));
        }
        let (stretch, before) = (event.sequence.0 / SIGNPOST_EVERY, self.last_sequence.0);
        if before == 0 || before / SIGNPOST_EVERY < stretch {
            let position = Position { location, next: event.sequence };
            self.waiting.insert(key(SIGNPOST, Sequence(stretch), &[]), Some(to_bytes(&position)?));
        }
        self.last_sequence = event.sequence;
        self.store.apply(event);
        self.last = Some(location);
        if matches!(event.fact, Fact::Public(PublicFact::Message(_))) {
            self.last_message = Some(location);
        }
        self.waiting_events += 1;
        Ok(())
    }

    fn apply_to_row(&mut self, event: &Event, location: Location) -> Result<()> {
        let (id, revision) = (event.common.session, event.common.revision);
        if id != event.sequence {
            self.pin(id)?;
        }
        let (row, mut is_named) = match self.rows.entry(id) {
            hash_map::Entry::Occupied(known) => (known.into_mut(), true),
            hash_map::Entry::Vacant(new) => {
                (new.insert(Indexed::new(SessionKey::lost(id)).into()), false)
            }
        };
        let row = Arc::make_mut(row);
        self.lost_revisions += revision.0.saturating_sub(row.state.revision.next().0);
        if revision <= row.state.revision || self.lost_revisions > MAX_LOST_REVISIONS {
            let (sequence, last) = (event.sequence, row.state.revision);
            return Err(Error::damaged(format!(
                "event {sequence}: its revision {revision} follows {last}"
            )));
        }
        for next in row.state.revision.next().0..=revision.0 {
            if let (number @ 1.., 0) = run::place(Revision(next)) {
                let full = std::mem::take(&mut row.run).steps;
                self.waiting.insert(key(RUN, id, &(number - 1).to_be_bytes()), Some(full));
            }
            row.run.push((next == revision.0).then_some(location));
        }
        if is_named && event.common.key.as_ref().is_some_and(|key| *key != row.state.key) {
            self.waiting.insert(name(&row.state.key), None);
            is_named = false;
        }
        row.state.apply(event);
        let at = revision.0.to_be_bytes();
        if let Some(kind) = Landmark::of(&event.fact) {
            self.waiting.insert(key(keys::landmark(kind), id, &at), Some(Vec::new()));
        }
        if is_milestone(revision) {
            self.waiting.insert(key(MILESTONE, id, &at), Some(to_bytes(&row.state)?));
        }
        if !is_named {
            self.waiting.insert(name(&row.state.key), Some(to_bytes(&id)?));
        }
        Ok(())
    }

    pub(super) fn wants_saving(&self, least_events: u64) -> bool {
        let events = least_events.max(EVENTS_PER_ROW * self.rows.len() as u64);
        self.database.is_some()
            && (self.waiting_events >= events || self.waiting.len() >= MAX_WAITING_ENTRIES)
    }

    /// Writes a batch. The log must be durable up to the last event applied, which ends a commit.
    /// After a failure the index is of no further use.
    pub(super) fn save(&mut self, segments: &Segments) -> Result<()> {
        let (Some(database), Some(last), 1..) = (&self.database, self.last, self.waiting_events)
        else {
            return Ok(());
        };
        let checkpoint = Checkpoint::new(segments, last, self.last_message, self.store.clone())?;
        let mut batch = std::mem::take(&mut self.waiting);
        for (id, row) in self.rows.drain() {
            batch.insert(key(ROW, id, &[]), Some(to_bytes(&*row)?));
        }
        batch.insert(CHECKPOINT.to_vec(), Some(to_bytes(&checkpoint)?));
        self.waiting_events = 0;
        database.apply(batch)
    }

    pub(super) fn close(self) {
        if let Some(database) = self.database.and_then(Arc::into_inner) {
            database.close();
        }
    }
}
