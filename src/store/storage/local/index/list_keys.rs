//! The keys under which a session stands in the sorted lists.

use std::cmp::Reverse;

use super::keys::{LISTED, NAME};
use crate::projection::listing::{Order, Place};
use crate::projection::session::SessionState;

/// Whose sessions a list has.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    All,
    Owner(&'a str),
    Parent(&'a str),
}

impl Scope<'_> {
    /// What the keys of its list start with. A name is hashed, so that every key is short.
    pub(super) fn prefix(self, order: Order) -> Vec<u8> {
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
pub(super) fn key(prefix: &[u8], place: &Place) -> Vec<u8> {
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
