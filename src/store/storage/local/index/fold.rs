//! The index as it stands in memory: looking single entries up, and folding each event into it.

use std::collections::hash_map;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Tally};
use super::keys::{self, FORK, MILESTONE, REQUEST, ROW, RUN, key, name};
use super::layers::{Batch, Changes};
use super::list_keys::keys_of;
use super::open_run::OpenRun;
use super::run::{self, Run};
use super::shelf::Shelf;
use super::table::decode;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::event::codec::to_bytes;
use crate::event::fact::{Fact, StoreFact};
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::Position;
use crate::log::disk::Disk;
use crate::log::segment::Header;
use crate::log::segments::Segments;
use crate::projection::session::SessionState;
use crate::projection::store::StoreState;
use crate::projection::{Landmark, is_milestone};

/// An event counts toward a batch once more for each so many bytes, since a reader that folds the
/// rest of the log has to pass over them.
const BYTES_PER_EVENT: u64 = 4 << 10;

/// Each lost revision costs memory and time, so a few forged bytes may not claim more than this.
const MAX_LOST_REVISIONS: u64 = 1 << 26;

/// A session's state, and the sequence numbers of its newest events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Indexed {
    pub state: SessionState,
    pub run: Run,
}

impl Indexed {
    pub(crate) fn new(key: SessionKey) -> Self {
        Self { state: SessionState::new(key), run: Run::default() }
    }

    /// The numbers of the runs that hold the session's own events.
    pub(crate) fn runs(&self) -> RangeInclusive<u64> {
        run::place(self.state.inherited().next().0).0..=run::place(self.state.revision.0).0
    }
}

/// A row that is held in memory until the next batch.
pub(super) struct Held {
    pub row: Arc<Indexed>,
    /// The row as the earlier batches have it.
    pub saved: Option<Arc<Indexed>>,
}

/// A session's share of a prune's record: its key and that key's length, two numbers and a hash.
fn prune_bytes(key: &SessionKey) -> u64 {
    key.as_str().len() as u64 + 2 + 2 * 10 + 32
}

pub(crate) struct Index {
    pub shelf: Arc<Shelf>,
    /// Only a writer looks requests up.
    pub keeps_requests: bool,
    /// The rows that have changed since the last batch.
    pub(super) rows: HashMap<SessionId, Held>,
    pub(super) offsets: OpenRun,
    pub(super) waiting: Changes,
    waiting_events: u64,
    /// The sessions that have left the log since the last batch.
    pub(super) removed: Vec<SessionId>,
    lost_revisions: u64,
    /// How far the log has been folded. A rewrite can void the location, which only a fold needs.
    pub position: Position,
    pub tally: Tally,
    pub store: StoreState,
    /// The last prune since the index was opened, or 0.
    pub pruned: Sequence,
}

impl Default for Index {
    fn default() -> Self {
        Self::on(Shelf::default(), Tally::default(), StoreState::default())
    }
}

impl Index {
    pub(super) fn on(shelf: Shelf, tally: Tally, store: StoreState) -> Self {
        Self {
            shelf: shelf.into(),
            keeps_requests: false,
            rows: HashMap::default(),
            offsets: OpenRun::default(),
            waiting: Changes::new(),
            waiting_events: 0,
            removed: Vec::new(),
            lost_revisions: 0,
            position: Position::START,
            tally,
            store,
            pruned: Sequence(0),
        }
    }

    /// From now on it is published in `disk`, in place of any other index there.
    pub(crate) fn take_over(&mut self, disk: Arc<dyn Disk>) -> Result<()> {
        Arc::get_mut(&mut self.shelf).map_or(Ok(()), |shelf| shelf.take_over(disk))
    }

    /// Deletes the index in `disk`, as far as that can be done.
    pub(crate) fn discard(disk: Arc<dyn Disk>) {
        let _ = Shelf::default().take_over(disk);
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.waiting.get(key).map_or_else(|| self.shelf.layers().get(key), |it| Ok(it.clone()))
    }

    fn lookup<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        self.get(key)?.as_deref().map(decode).transpose()
    }

    pub(crate) fn by_key(&self, key: &SessionKey) -> Result<Option<Arc<Indexed>>> {
        self.lookup(&name(key))?.map_or(Ok(None), |id| self.by_id(id))
    }

    pub(crate) fn by_id(&self, id: SessionId) -> Result<Option<Arc<Indexed>>> {
        if self.store.intents.to_prune.contains(&id) { Ok(None) } else { self.even_if_hidden(id) }
    }

    /// A pruned session keeps its entries until its events have left the log, since they say which
    /// segments to rewrite.
    pub(crate) fn even_if_hidden(&self, id: SessionId) -> Result<Option<Arc<Indexed>>> {
        match self.rows.get(&id) {
            Some(held) => Ok(Some(held.row.clone())),
            None => Ok(self.lookup::<Indexed>(&key(ROW, id, &[]))?.map(Arc::new)),
        }
    }

    /// The sequence numbers in one run of a session's events. `None` stands for one that was lost.
    pub(crate) fn run(&self, row: &Indexed, number: u64) -> Result<Vec<Option<u64>>> {
        if number == run::place(row.state.revision.0).0 {
            return Ok(run::numbers(&row.run.steps));
        }
        let steps = self.get(&key(RUN, row.state.id, &number.to_be_bytes()))?;
        steps.map(|it| run::numbers(&it)).ok_or_else(|| Error::stale_index("the index lacks a run"))
    }

    pub(crate) fn milestone(&self, id: SessionId, at: Revision) -> Result<Option<SessionState>> {
        self.lookup(&key(MILESTONE, id, &at.0.to_be_bytes()))
    }

    /// The first event of the request with this key.
    pub(crate) fn request(&self, id: SessionId, request: &[u8]) -> Result<Option<Sequence>> {
        let is_pruned = id != SessionId::default() && self.by_id(id)?.is_none();
        if is_pruned { Ok(None) } else { self.lookup(&key(REQUEST, id, request)) }
    }

    /// Whether the session still is as in `base`. If so, its row is pinned.
    pub(crate) fn pin_if_at(&mut self, base: &SessionState) -> Result<bool> {
        if base.revision == Revision(0) {
            return Ok(self.by_key(&base.key)?.is_none());
        }
        self.pin(base.id)?;
        Ok(self.by_id(base.id)?.is_some_and(|row| row.state.chain == base.chain))
    }

    /// Holds a row in memory, so that applying its events cannot fail.
    fn pin(&mut self, id: SessionId) -> Result<()> {
        if !self.rows.contains_key(&id)
            && let Some(row) = self.even_if_hidden(id)?
        {
            self.rows.insert(id, Held { saved: Some(row.clone()), row });
        }
        Ok(())
    }

    /// Folds the event whose frame has this range of bytes in `segment`.
    pub(crate) fn apply(
        &mut self,
        event: &Event,
        segment: Header,
        bytes: std::ops::Range<u64>,
    ) -> Result<()> {
        match &event.fact {
            Fact::Store(StoreFact::Pruned(sessions)) => {
                self.pruned = event.sequence;
                for session in sessions {
                    let Some(row) = self.by_id(session.id)? else { continue };
                    let freed = prune_bytes(&row.state.key);
                    self.tally.prune_bytes = self.tally.prune_bytes.saturating_sub(freed);
                    self.tally.has_hidden_rows = true;
                }
            }
            Fact::Store(StoreFact::Rewritten) if self.tally.has_hidden_rows => {
                self.tally.has_hidden_rows = false;
                for &id in &self.store.intents.to_prune {
                    self.rows.remove(&id);
                    self.waiting.insert(key(ROW, id, &[]), None);
                    self.removed.push(id);
                }
            }
            Fact::Store(_) => {}
            _ => self.apply_to_row(event)?,
        }
        if let Some(request) = event.common.request.filter(|_| self.keeps_requests) {
            let key = key(REQUEST, event.common.session, &request.key);
            self.waiting.insert(key, Some(to_bytes(&event.sequence)?));
        }
        self.offsets.push(segment, (event.sequence, bytes.start), &mut self.waiting);
        self.store.apply(event);
        self.tally.witness(event);
        self.waiting_events += 1 + (bytes.end - bytes.start) / BYTES_PER_EVENT;
        Ok(())
    }

    fn apply_to_row(&mut self, event: &Event) -> Result<()> {
        let (id, revision) = (event.common.session, event.common.revision);
        if id != event.sequence {
            self.pin(id)?;
        }
        let (held, mut is_named) = match self.rows.entry(id) {
            hash_map::Entry::Occupied(known) => (known.into_mut(), true),
            hash_map::Entry::Vacant(new) => {
                let row = Indexed::new(SessionKey::lost(id)).into();
                (new.insert(Held { row, saved: None }), false)
            }
        };
        let row = Arc::make_mut(&mut held.row);
        if let Some(from) = event.fact.forked().map(|it| &it.from).filter(|_| !is_named) {
            // The revisions that it inherits have no places of their own.
            row.state.revision = from.revision;
            (0..run::place(revision.0).1).for_each(|_| row.run.push(None));
            if from.revision > Revision(0) {
                self.waiting.insert(key(FORK, from.id, &id.0.to_be_bytes()), Some(to_bytes(&id)?));
            }
        }
        self.lost_revisions += revision.0.saturating_sub(row.state.revision.next().0);
        if revision <= row.state.revision || self.lost_revisions > MAX_LOST_REVISIONS {
            let (sequence, last) = (event.sequence, row.state.revision);
            return Err(Error::damaged(format!(
                "event {sequence}: its revision {revision} follows {last}"
            )));
        }
        for next in row.state.revision.next().0..=revision.0 {
            if let (number @ 1.., 0) = run::place(next)
                && !row.run.steps.is_empty()
            {
                let full = std::mem::take(&mut row.run).steps;
                self.waiting.insert(key(RUN, id, &(number - 1).to_be_bytes()), Some(full));
            }
            row.run.push((next == revision.0).then_some(event.sequence.0));
        }
        if is_named && event.common.key.as_ref().is_some_and(|key| *key != row.state.key) {
            self.waiting.insert(name(&row.state.key), None);
            let freed = prune_bytes(&row.state.key);
            self.tally.prune_bytes = self.tally.prune_bytes.saturating_sub(freed);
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
            self.tally.prune_bytes += prune_bytes(&row.state.key);
        }
        Ok(())
    }

    /// Whether a session that has left the log may still be in a table.
    pub(crate) fn holds_pruned(&self) -> bool {
        !self.removed.is_empty() || self.shelf.holds_pruned()
    }

    /// Each batch that could not be published doubles the wait for the next.
    pub(crate) fn wants_batch(&self, least_events: u64) -> bool {
        self.waiting_events >= least_events
            && self.shelf.can_publish()
            && self.waiting_events >> self.shelf.layers().batches.len().min(63) >= least_events
    }

    pub(super) fn save_rows(&mut self) -> Result<()> {
        for (id, Held { row, saved }) in &self.rows {
            self.waiting.insert(key(ROW, *id, &[]), Some(to_bytes(&**row)?));
            // A new session may have its key, and so its places. Its entries go with its events.
            if self.store.intents.to_prune.contains(id) {
                continue;
            }
            let old = saved.as_ref().map(|it| keys_of(&it.state)).unwrap_or_default();
            let (new, id) = (keys_of(&row.state), to_bytes(id)?);
            let left = old.iter().filter(|key| !new.contains(key)).map(|key| (key.clone(), None));
            let joined = new.iter().filter(|key| !old.contains(key));
            self.waiting.extend(left.chain(joined.map(|key| (key.clone(), Some(id.clone())))));
        }
        self.rows.clear();
        Ok(())
    }

    /// Hands what has changed to the shelf, to be published. The last event must end a commit.
    pub(crate) fn end_batch(&mut self, segments: &Segments) -> Result<()> {
        let is_unchanged = self.waiting_events == 0 && self.waiting.is_empty();
        if is_unchanged || !self.shelf.can_publish() {
            return Ok(());
        }
        self.save_rows()?;
        self.offsets.copy_to(&mut self.waiting);
        let (changes, pruned) =
            (std::mem::take(&mut self.waiting), std::mem::take(&mut self.removed));
        let checkpoint = Checkpoint::new(segments, self.tally, self.store.clone());
        self.shelf.push(Batch { changes, pruned, checkpoint });
        self.waiting_events = 0;
        Ok(())
    }

    /// Makes a row wrong in an index that passes all of its own checks.
    #[cfg(test)]
    pub(crate) fn falsify(&mut self, id: SessionId) {
        self.pin(id).unwrap();
        Arc::make_mut(&mut self.rows.get_mut(&id).unwrap().row).state.cycle.0 += 1;
        self.waiting_events += 1;
    }
}
