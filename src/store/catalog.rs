//! All that is derived from the log: rows, the event index and idempotency keys.
//!
//! Changes gather in memory, and go to sled in batches together with the log position that they
//! cover. Without sled, as in a reader, they simply stay in memory.

use std::collections::{HashMap, hash_map};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cache::{Batch, Cache, Checkpoint};
use super::ledger::Ledger;
use super::run::{self, Run};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::event::codec::{from_bytes, to_bytes};
use crate::event::fact::{Fact, PublicFact, StoreFact};
use crate::ids::{Revision, SessionId, SessionKey};
use crate::log::segment::Segments;
use crate::log::{Location, Position};
use crate::projection::session::SessionState;

const CHECKPOINT: &[u8] = b"c";
const NAME: u8 = b'n';
const ROW: u8 = b's';
const RUN: u8 = b'r';
const REQUEST: u8 = b'k';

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

pub(super) struct Catalog {
    cache: Option<Cache>,
    /// Only a writer looks requests up.
    keeps_requests: bool,
    rows: HashMap<SessionId, Indexed>,
    waiting: Batch,
    waiting_events: u64,
    lost_revisions: u64,
    last: Option<Location>,
    last_message: Option<Location>,
    /// How far the log has been folded.
    pub position: Position,
    pub ledger: Ledger,
}

fn key(tag: u8, id: SessionId, rest: &[u8]) -> Vec<u8> {
    [&[tag][..], &id.0.to_be_bytes(), rest].concat()
}

fn name(key: &SessionKey) -> Vec<u8> {
    [&[NAME], key.as_str().as_bytes()].concat()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    from_bytes(bytes).ok_or_else(|| Error::stale_index("an entry of the index cannot be decoded"))
}

impl Catalog {
    pub(super) fn empty(cache: Option<Cache>, keeps_requests: bool) -> Self {
        Self {
            cache,
            keeps_requests,
            rows: HashMap::new(),
            waiting: Batch::new(),
            waiting_events: 0,
            lost_revisions: 0,
            last: None,
            last_message: None,
            position: Position::START,
            ledger: Ledger::default(),
        }
    }

    /// Takes up where `cache` left off, if it was derived from this very log.
    pub(super) fn resume(cache: Cache, segments: &Segments) -> Result<Self> {
        let Some(saved) = cache.get(CHECKPOINT)? else { return Ok(Self::empty(Some(cache), true)) };
        let saved: Checkpoint = decode(&saved)?;
        let position = saved.position_in(segments)?;
        Ok(Self {
            last: Some(saved.last.location),
            last_message: saved.last_message.map(|witness| witness.location),
            position,
            ledger: saved.ledger,
            ..Self::empty(Some(cache), true)
        })
    }

    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        match (self.waiting.get(key), &self.cache) {
            (Some(value), _) => Ok(value.clone()),
            (None, Some(cache)) => cache.get(key),
            (None, None) => Ok(None),
        }
    }

    fn lookup<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        self.get(key)?.as_deref().map(decode).transpose()
    }

    pub(super) fn by_key(&self, key: &SessionKey) -> Result<Option<Indexed>> {
        self.lookup(&name(key))?.map_or(Ok(None), |id| self.by_id(id))
    }

    pub(super) fn by_id(&self, id: SessionId) -> Result<Option<Indexed>> {
        self.rows
            .get(&id)
            .map_or_else(|| self.lookup(&key(ROW, id, &[])), |row| Ok(Some(row.clone())))
    }

    /// Every session, in the order of their keys.
    pub(super) fn states(&self) -> Result<Vec<SessionState>> {
        let mut states: Vec<_> = self.rows.values().map(|row| Ok(row.state.clone())).collect();
        if let Some(cache) = &self.cache {
            cache.scan(&[ROW], |key, value| {
                let state = decode(value).map(|row: Indexed| row.state);
                let is_changed =
                    state.as_ref().is_ok_and(|state| self.rows.contains_key(&state.id));
                if !is_changed && !self.waiting.contains_key(key) {
                    states.push(state);
                }
            })?;
        }
        let mut states = states.into_iter().collect::<Result<Vec<_>>>()?;
        states.sort_unstable_by(|a, b| (&a.key, a.id).cmp(&(&b.key, b.id)));
        Ok(states)
    }

    /// The steps of a run that is full.
    pub(super) fn run(&self, id: SessionId, number: u64) -> Result<Vec<u8>> {
        self.get(&key(RUN, id, &number.to_be_bytes()))?
            .ok_or_else(|| Error::stale_index("the index lacks a run"))
    }

    /// Where the first event of the request with this key is.
    pub(super) fn request(&self, id: SessionId, request: &[u8]) -> Result<Option<Location>> {
        self.lookup(&key(REQUEST, id, request))
    }

    /// Holds a row in memory, so that applying its events cannot fail.
    pub(super) fn pin(&mut self, id: SessionId) -> Result<()> {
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
        self.ledger.apply(event);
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
            hash_map::Entry::Vacant(new) => (
                new.insert(Indexed {
                    state: SessionState::new(SessionKey::lost(id)),
                    run: Run::default(),
                }),
                false,
            ),
        };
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
        if !is_named {
            self.waiting.insert(name(&row.state.key), Some(to_bytes(&id)?));
        }
        Ok(())
    }

    pub(super) fn wants_saving(&self, least_events: u64) -> bool {
        let events = least_events.max(EVENTS_PER_ROW * self.rows.len() as u64);
        self.cache.is_some()
            && (self.waiting_events >= events || self.waiting.len() >= MAX_WAITING_ENTRIES)
    }

    /// Writes a batch. The log must be durable up to the last event applied, which ends a commit.
    /// After a failure the catalog is of no further use.
    pub(super) fn save(&mut self, segments: &Segments) -> Result<()> {
        let (Some(cache), Some(last), 1..) = (&self.cache, self.last, self.waiting_events) else {
            return Ok(());
        };
        let checkpoint = Checkpoint::new(segments, last, self.last_message, self.ledger.clone())?;
        let mut batch = std::mem::take(&mut self.waiting);
        for (id, row) in self.rows.drain() {
            batch.insert(key(ROW, id, &[]), Some(to_bytes(&row)?));
        }
        batch.insert(CHECKPOINT.to_vec(), Some(to_bytes(&checkpoint)?));
        self.waiting_events = 0;
        cache.apply(batch)
    }

    pub(super) fn close(self) {
        if let Some(cache) = self.cache {
            cache.close();
        }
    }
}
