//! The sorted lists of sessions: of all, of each owner's and of each parent's, in both orders.
//!
//! A session moves in them with every append, so its entries are changed only once in a batch.
//! Until then, a page takes it from the rows that wait in memory.

use std::ops::ControlFlow;

use foldhash::HashSet;

use super::keys::{self, FORK, ROW};
use super::list_keys::{Scope, key};
use super::scans::Entries;
use super::table::decode;
use super::{Index, Indexed};
use crate::error::Result;
use crate::ids::SessionId;
use crate::projection::listing::{List, Order, Place};
use crate::projection::session::SessionState;

/// All that is needed to read a page without the index's lock.
pub(crate) struct Page<'a> {
    list: &'a List,
    after: Option<&'a Place>,
    entries: Entries,
    from: Vec<u8>,
    /// The rows that wait in memory, and that the list admits.
    changed: Vec<std::sync::Arc<Indexed>>,
    /// The sessions whose entries are not to be trusted.
    outdated: HashSet<SessionId>,
}

impl Index {
    pub(crate) fn page<'a>(&self, list: &'a List, after: Option<&'a Place>) -> Page<'a> {
        let parent = list.parent.as_deref().map(Scope::Parent);
        let scope = parent.or(list.owner.as_deref().map(Scope::Owner)).unwrap_or(Scope::All);
        let mut prefix = scope.prefix(list.order);
        let from = after.map(|place| key(&prefix, place)).unwrap_or_default();
        if list.order == Order::Key {
            prefix.extend(list.prefix.as_bytes());
        }
        let hidden = &self.store.intents.to_prune;
        let mut outdated: HashSet<_> = hidden.iter().chain(&self.removed).copied().collect();
        let mut changed = Vec::new();
        for (id, it) in &self.rows {
            if list.admits(&it.row.state) && !hidden.contains(id) {
                changed.push(it.row.clone());
            }
            if it.saved.as_ref().is_some_and(|saved| list.admits(&saved.state)) {
                outdated.insert(*id);
            }
        }
        let from = from.max(prefix.clone());
        Page { list, after, entries: self.entries(prefix), from, changed, outdated }
    }

    pub(crate) fn forks(&self, id: SessionId) -> Result<Vec<SessionState>> {
        let mut forks = Vec::new();
        self.entries(keys::key(FORK, id, &[])).each(|_, fork| {
            forks.extend(self.by_id(decode(fork)?)?.map(|row| row.state.clone()));
            Ok(())
        })?;
        Ok(forks)
    }
}

impl Page<'_> {
    pub(crate) fn read(self, limit: usize) -> Result<Vec<SessionState>> {
        let Entries { prefix, waiting, layers } = &self.entries;
        let place = |state: &SessionState| Place::of(state, self.list.order);
        let is_later = |state: &SessionState| self.after.is_none_or(|after| place(state) > *after);
        let mut found = Vec::new();
        layers.scan_from(waiting, prefix, &self.from, &mut |(_, id)| {
            let id = id.map(decode).transpose()?.filter(|id| !self.outdated.contains(id));
            let row = id.map_or(Ok(None), |id| layers.get(&keys::key(ROW, id, &[])))?;
            let state = row.as_deref().map(decode::<Indexed>).transpose()?.map(|row| row.state);
            found.extend(state.filter(|state| self.list.admits(state) && is_later(state)));
            Ok(if found.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        let changed = self.changed.iter().map(|row| &row.state).filter(|state| is_later(state));
        let mut all: Vec<_> = changed.chain(&found).collect();
        all.sort_by_cached_key(|state| place(state));
        Ok(all.into_iter().take(limit).cloned().collect())
    }
}
