//! The sorted lists of sessions: of all, of each owner's and of each parent's, in both orders.
//!
//! A session moves in them with every append, so its entries are changed only once in a batch.
//! Until then, a page takes it from the rows that wait in memory.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use foldhash::HashSet;

use super::keys::{self, FORK, LISTED, NAME, ROW};
use super::scans::Entries;
use super::table::decode;
use super::{Index, Indexed};
use crate::error::Result;
use crate::ids::SessionId;
use crate::projection::listing::{List, Order, Place};
use crate::projection::session::SessionState;

#[derive(Clone, Copy)]
enum Scope<'a> {
    All,
    Owner(&'a str),
    Parent(&'a str),
}

impl Scope<'_> {
    /// What the keys of its list start with. A name is hashed, so that every key is short.
    fn prefix(self, order: Order) -> Vec<u8> {
        let (tag, name) = match (self, order) {
            (Self::All, Order::Key) => return vec![NAME],
            (Self::All, _) => return vec![LISTED, b'a'],
            (Self::Owner(name), _) => (b'o', name),
            (Self::Parent(name), _) => (b'p', name),
        };
        [&[LISTED, tag, order as u8], &blake3::hash(name.as_bytes()).as_bytes()[..8]].concat()
    }
}

/// The key of a place in a list. Keys sort as places do.
fn key(prefix: &[u8], place: &Place) -> Vec<u8> {
    match place {
        Place::Key(key) => [prefix, key.as_str().as_bytes()].concat(),
        Place::Recent(Reverse((time_ms, sequence))) => {
            let since_the_start = time_ms.abs_diff(i64::MIN);
            [prefix, &(!since_the_start).to_be_bytes(), &(!sequence.0).to_be_bytes()].concat()
        }
    }
}

/// The keys of a session's entries, but for that of its name, which is kept current.
pub(super) fn keys_of(session: &SessionState) -> Vec<Vec<u8>> {
    let description = &*session.description;
    let owner = description.owner.as_deref().map(Scope::Owner);
    let parent = description.parent.as_ref().map(|key| Scope::Parent(key.as_str()));
    let both =
        owner.into_iter().chain(parent).flat_map(|it| [(it, Order::Key), (it, Order::Recent)]);
    let lists = both.chain([(Scope::All, Order::Recent)]);
    lists.map(|(scope, order)| key(&scope.prefix(order), &Place::of(session, order))).collect()
}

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
