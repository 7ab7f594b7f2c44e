//! Which entry follows which.
//!
//! Nearly every entry follows the line before it. A first pass notes the few that are named from
//! further on, and only those are remembered, so memory does not grow with the transcript.
//!
//! Where a transcript has leaf entries, OpenClaw overrules two kinds of parent with the tip: one from
//! before the latest reset, and a side entry that is named only because it was written last.

use std::collections::HashMap;
use std::sync::Arc;

use super::entry::{Body, Entry, Link, gap};
use super::output::Line;
use super::source::Source;
use super::transcript::Transcript;
use crate::error::Result;
use crate::interop::origin;

/// `N` is what the caller remembers of an entry.
pub(in crate::interop) struct Tree<N> {
    pub entries: u64,
    /// The number of its last entry, plus that entry's extent. In a database that is its last row.
    pub reach: u64,
    tip: Node<N>,
    root: Node<N>,
    last: Option<(String, Node<N>)>,
    named: HashMap<String, Option<Node<N>>>,
    names_indexes: bool,
    has_leaves: bool,
    /// The index of the latest reset, or 0.
    reset: u64,
    /// The parent that a writer names when it only means to go on.
    append_parent: Option<String>,
}

#[derive(Clone, Copy)]
struct Node<N> {
    value: N,
    /// The index of the last reset on its path, or 0.
    reset: u64,
}

impl<N: Copy> Tree<N> {
    /// An error that cuts the reading short is left for the second pass to meet.
    pub fn survey(source: &Arc<dyn Source>, root: N) -> Result<Self> {
        let (mut named, mut last, mut entries) = (HashMap::new(), None, 0);
        let (mut has_leaves, mut reach) = (false, 0);
        for line in Transcript::open(source)?.map_while(Result::ok) {
            let Line::Entry(entry) = line else { continue };
            has_leaves |= entry.is_leaf;
            reach =
                entry.number.saturating_add(entry.message().and_then(|it| it.extent).unwrap_or(0));
            named.extend(entry.names().into_iter().map(|name| (name, None)));
            if let Link::Entry(id) = entry.after
                && last.as_ref() != Some(&id)
            {
                named.insert(id, None);
            }
            (last, entries) = (entry.id, entry.index);
        }
        let names_indexes = named.keys().any(|name| !origin::is_id(name));
        let root = Node { value: root, reset: 0 };
        Ok(Self {
            entries,
            reach,
            tip: root,
            root,
            last: None,
            named,
            names_indexes,
            has_leaves,
            reset: 0,
            append_parent: None,
        })
    }

    pub fn tip(&self) -> N {
        self.tip.value
    }

    /// The latest entry so far with this name.
    pub fn find(&self, name: &str) -> Option<N> {
        self.node(name).map(|node| node.value)
    }

    fn node(&self, name: &str) -> Option<Node<N>> {
        let last = self.last.as_ref().filter(|(id, _)| id == name).map(|(_, node)| *node);
        last.or_else(|| *self.named.get(name)?)
    }

    /// What `entry` follows. The error is a warning: the entry then follows the tip.
    pub fn before(&self, entry: &Entry) -> Result<N> {
        self.parent(entry).map(|node| node.value)
    }

    fn parent(&self, entry: &Entry) -> Result<Node<N>> {
        let may_be_overruled = self.has_leaves && entry.moves_tip;
        let goes_on = |id| !entry.is_leaf && self.append_parent.as_ref() == Some(id);
        let written = match &entry.after {
            Link::Tip => self.tip,
            Link::Root => self.root,
            Link::Entry(id) if may_be_overruled && goes_on(id) => self.tip,
            Link::Entry(id) => self.node(id).ok_or_else(|| gap(id))?,
        };
        Ok(if may_be_overruled && written.reset != self.reset { self.tip } else { written })
    }

    pub fn add(&mut self, entry: &Entry, value: N) {
        let mut node = Node { value, ..self.parent(entry).unwrap_or(self.tip) };
        if matches!(entry.body, Ok(Body::Reset(_))) {
            (node.reset, self.reset) = (entry.index, entry.index);
        }
        self.append_parent = entry.append_parent.clone().or_else(|| entry.id.clone());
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
