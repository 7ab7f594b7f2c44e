//! Reading many entries of the index without its lock. Each scan takes a copy of what waits in
//! memory, and reads sled afterwards.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::keys::{self, ROW, decode};
use super::{Database, Index, Indexed};
use crate::error::Result;
use crate::ids::{Revision, SessionId};
use crate::projection::Landmark;
use crate::projection::session::SessionState;

impl Index {
    /// It copies no more than a pointer to each row that waits for the next batch.
    pub(crate) fn rows(&self) -> Rows {
        Rows {
            database: self.database.clone(),
            changed: self.rows.values().cloned().collect(),
            removed: self.waiting.range(vec![ROW]..vec![ROW + 1]).map(|it| it.0.clone()).collect(),
        }
    }

    pub(crate) fn landmarks(&self, id: SessionId, kind: Landmark) -> Landmarks {
        let prefix = keys::key(keys::landmark(kind), id, &[]);
        let waiting = self.waiting.range(prefix.clone()..).map(|(key, _)| key);
        let found = waiting.take_while(|key| key.starts_with(&prefix));
        let found = found.filter_map(|key| revision_in(key)).collect();
        Landmarks { database: self.database.clone(), prefix, found }
    }
}

/// The rows of all sessions.
pub(crate) struct Rows {
    database: Option<Arc<Database>>,
    changed: Vec<Arc<Indexed>>,
    removed: HashSet<Vec<u8>>,
}

impl Rows {
    /// Shows `visit` each session in the order of their ids. A batch that is saved meanwhile only
    /// makes some rows newer.
    pub(crate) fn each(mut self, visit: &mut dyn FnMut(SessionState)) -> Result<()> {
        self.changed.sort_unstable_by_key(|row| row.state.id);
        let mut changed = self.changed.into_iter().peekable();
        if let Some(database) = &self.database {
            database.scan(&[ROW], |key, value| {
                let Indexed { state, .. } = decode(value)?;
                let mut is_current = !self.removed.contains(key);
                while let Some(row) = changed.next_if(|row| row.state.id <= state.id) {
                    is_current &= row.state.id != state.id;
                    visit(row.state.clone());
                }
                is_current.then(|| visit(state));
                Ok(())
            })?;
        }
        changed.for_each(|row| visit(row.state.clone()));
        Ok(())
    }
}

/// One session's events of one kind.
pub(crate) struct Landmarks {
    database: Option<Arc<Database>>,
    prefix: Vec<u8>,
    found: BTreeSet<Revision>,
}

fn revision_in(key: &[u8]) -> Option<Revision> {
    key.last_chunk().map(|bytes| Revision(u64::from_be_bytes(*bytes)))
}

impl Landmarks {
    pub(crate) fn read(mut self) -> Result<Vec<Revision>> {
        if let Some(database) = &self.database {
            database.scan(&self.prefix, |key, _| {
                self.found.extend(revision_in(key));
                Ok(())
            })?;
        }
        Ok(self.found.into_iter().collect())
    }
}
