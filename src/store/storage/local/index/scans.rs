//! Reading many entries of the index without its lock. Each scan takes a copy of what waits in
//! memory, and reads the tables afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::keys::{self, Owner, ROW};
use super::layers::{Changes, Layers};
use super::table::decode;
use super::{Index, Indexed};
use crate::error::Result;
use crate::ids::{Revision, SessionId};
use crate::projection::Landmark;
use crate::projection::session::SessionState;

/// The entries whose keys start alike.
pub(crate) struct Entries {
    pub(super) prefix: Vec<u8>,
    pub(super) waiting: Changes,
    pub(super) layers: Arc<Layers>,
}

/// The rows of all sessions.
pub(crate) struct Rows {
    saved: Entries,
    changed: Vec<Arc<Indexed>>,
    hidden: BTreeSet<SessionId>,
}

impl Index {
    pub(super) fn entries(&self, prefix: Vec<u8>) -> Entries {
        let waiting =
            self.waiting.range(prefix.clone()..).take_while(|it| it.0.starts_with(&prefix));
        let waiting = waiting.map(|(key, value)| (key.clone(), value.clone())).collect();
        Entries { prefix, waiting, layers: self.shelf.layers() }
    }

    /// It copies no more than a pointer to each row that waits for the next batch.
    pub(crate) fn rows(&self) -> Rows {
        let changed = self.rows.values().map(|it| it.row.clone()).collect();
        Rows {
            saved: self.entries(vec![ROW]),
            changed,
            hidden: self.store.intents.to_prune.clone(),
        }
    }

    /// One session's events of one kind.
    pub(crate) fn landmarks(&self, id: SessionId, kind: Landmark) -> Entries {
        self.entries(keys::key(keys::landmark(kind), id, &[]))
    }

    /// A hash of all that it says of the events, as against where they lie. It reads every block.
    pub(crate) fn digest(&mut self) -> Result<blake3::Hash> {
        self.save_rows()?;
        let mut hasher = blake3::Hasher::new();
        self.entries(Vec::new()).each(|key, value| {
            if !matches!(Owner::of((key, Some(value))), Some(Owner::Segment(..))) {
                hasher.update(blake3::hash(key).as_bytes()).update(blake3::hash(value).as_bytes());
            }
            Ok(())
        })?;
        Ok(hasher.finalize())
    }
}

impl Entries {
    pub(super) fn each(&self, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        self.layers.scan(&self.waiting, &self.prefix, &mut |(key, value)| {
            value.map_or(Ok(()), |value| visit(key, value))
        })
    }

    /// The revisions with which the keys end.
    pub(crate) fn revisions(&self) -> Result<Vec<Revision>> {
        let mut found = Vec::new();
        self.each(|key, _| {
            found.extend(key.last_chunk().map(|bytes| Revision(u64::from_be_bytes(*bytes))));
            Ok(())
        })?;
        Ok(found)
    }
}

impl Rows {
    /// Shows `visit` each session in the order of their ids.
    pub(crate) fn each(mut self, visit: &mut dyn FnMut(SessionState)) -> Result<()> {
        let mut show = |state: SessionState| {
            if !self.hidden.contains(&state.id) {
                visit(state);
            }
        };
        self.changed.sort_unstable_by_key(|row| row.state.id);
        let mut changed = self.changed.into_iter().peekable();
        self.saved.each(|_, value| {
            let (Indexed { state, .. }, mut is_current) = (decode(value)?, true);
            while let Some(row) = changed.next_if(|row| row.state.id <= state.id) {
                is_current &= row.state.id != state.id;
                show(row.state.clone());
            }
            is_current.then(|| show(state));
            Ok(())
        })?;
        changed.for_each(|row| show(row.state.clone()));
        Ok(())
    }
}
