//! Which entry follows which.
//!
//! Nearly every entry follows the line before it. A first pass notes the few that are named from
//! further on, and only those are remembered, so memory does not grow with the transcript.

use std::collections::HashMap;
use std::sync::Arc;

use super::entry::{Entry, Link};
use super::transcript::{Line, Source, Transcript};
use crate::error::{Error, Result};
use crate::interop::origin;

/// `N` is what the caller remembers of an entry.
pub(in crate::interop) struct Tree<N> {
    pub entries: u64,
    pub tip: N,
    root: N,
    last: Option<(String, N)>,
    named: HashMap<String, Option<N>>,
    names_indexes: bool,
}

impl<N: Copy> Tree<N> {
    /// An error that cuts the reading short is left for the second pass to meet.
    pub fn survey(source: &Arc<dyn Source>, root: N) -> Result<Self> {
        let (mut named, mut last, mut entries) = (HashMap::new(), None, 0);
        for line in Transcript::open(source)?.map_while(Result::ok) {
            let Line::Entry(entry) = line else { continue };
            if let Link::Entry(id) = entry.after
                && last.as_ref() != Some(&id)
            {
                named.insert(id, None);
            }
            named.extend(
                entry.first_kept.into_iter().chain(entry.kept_system).map(|name| (name, None)),
            );
            (last, entries) = (entry.id, entry.index);
        }
        let names_indexes = named.keys().any(|name| !origin::is_id(name));
        Ok(Self { entries, tip: root, root, last: None, named, names_indexes })
    }

    /// The latest entry so far with this name.
    pub fn find(&self, name: &str) -> Option<N> {
        let last = self.last.as_ref().filter(|(id, _)| id == name).map(|(_, node)| *node);
        last.or_else(|| *self.named.get(name)?)
    }

    /// What `entry` follows. The error is a warning: the entry then follows the tip.
    pub fn before(&self, entry: &Entry) -> Result<N> {
        match &entry.after {
            Link::Tip => Ok(self.tip),
            Link::Root => Ok(self.root),
            Link::Entry(id) => self.find(id).ok_or_else(|| {
                Error::bad_request(format!(
                    "the chain has a gap: the parent {id:?} is missing, so the entry is attached \
                     to the tip"
                ))
            }),
        }
    }

    pub fn add(&mut self, entry: &Entry, node: N) {
        let index = self.names_indexes.then(|| origin::numbered(entry.index));
        for name in entry.id.iter().chain(&index) {
            if let Some(known) = self.named.get_mut(name) {
                *known = Some(node);
            }
        }
        self.last = entry.id.clone().map(|id| (id, node));
        if entry.moves_tip {
            self.tip = node;
        }
    }
}
