//! The branches that rewinds have left behind.
//!
//! The transcripts that a session has had form a tree of messages. It is grown from the oldest
//! revision that any rewind went back to, since all of them share what came before that.

use std::collections::{HashMap, HashSet};

use super::context::standing_at;
use super::tip::Tip;
use super::{History, Landmark, events, landmarks, transcript};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};
use crate::ids::Revision;

/// A tip of the tree that has messages which the present transcript lacks.
pub(crate) struct LeftBehind {
    pub last: Revision,
    pub time_ms: i64,
    pub shared: Revision,
    pub first: Revision,
}

/// What an event does to the transcript.
enum Change {
    Add,
    Pop(Revision),
    Rewind(Revision),
    Reset,
    /// A compaction or an edit changes only the context, but a switch back should bring it along.
    Compact,
}

/// A message, and the node of the one before it, which has a lower number.
struct Node {
    message: Revision,
    parent: usize,
}

/// The node of the empty transcript.
const ROOT: usize = 0;

/// A version of the conversation: its last message, and the event that made it what it is.
#[derive(Clone, Copy)]
struct Version {
    node: usize,
    last: Revision,
}

struct Tree(Vec<Node>);

/// Oldest first.
pub(crate) fn left_behind(history: &dyn History, revision: Revision) -> Result<Vec<LeftBehind>> {
    let mut oldest = revision;
    for rewind in changes(landmarks(history, &[Landmark::Rewind], Revision(1), revision)?) {
        if let (at, Change::Rewind(target)) = rewind? {
            oldest = oldest.min(target).min(at.previous());
        }
    }
    let before = changes(events(history, Revision(1), oldest).rev()).next().transpose()?;
    let from = before.map_or(Revision(0), |(at, _)| at);
    let changes: Vec<_> = changes(events(history, from.next(), revision)).collect::<Result<_>>()?;
    // Of the older messages, it needs those that pops and resets can bring to the end.
    let depth = changes.iter().fold(1, |depth: usize, (_, change)| match change {
        Change::Pop(_) => depth.saturating_add(1),
        Change::Reset => usize::MAX,
        _ => depth,
    });
    let mut tree = Tree(vec![Node { message: Revision(0), parent: ROOT }]);
    let trunk = Tip { revision: from, branched: standing_at(history, from)?.branched };
    let mut now = Version { node: tree.graft(history, trunk, depth)?, last: from };
    // The version after each change, and the last revision of each that a rewind left.
    let (mut past, mut tips) = (vec![(from, now)], HashMap::<usize, Revision>::new());
    for (at, change) in changes {
        let made = |node| Version { node, last: at };
        let end = &tree.0[now.node];
        now = match change {
            Change::Add => made(tree.add(now.node, at)),
            Change::Pop(message) if message == end.message => made(end.parent),
            Change::Pop(_) | Change::Compact => made(now.node),
            Change::Reset => {
                made(tree.graft(history, Tip { revision: at, branched: at }, depth)?)
            }
            Change::Rewind(target) => {
                let last = tips.entry(now.node).or_default();
                *last = now.last.max(*last);
                past[past.partition_point(|(at, _)| *at <= target).saturating_sub(1)].1
            }
        };
        past.push((at, now));
    }
    let (partings, inner) = (tree.partings(now.node), tree.above(tips.keys().copied()));
    let mut left = Vec::new();
    for (node, last) in tips.into_iter().filter(|(node, _)| !inner.contains(node)) {
        if let ((shared, Some(first)), Some(event)) = (partings[node], history.event(last)?) {
            left.push(LeftBehind { last, time_ms: event.time_ms(), shared, first });
        }
    }
    left.sort_unstable_by_key(|it| it.last);
    Ok(left)
}

fn changes(
    events: impl Iterator<Item = Result<Event>>,
) -> impl Iterator<Item = Result<(Revision, Change)>> {
    let change = |event: Event| Some((event.common.revision, Change::of(&event.fact)?));
    events.filter_map(move |event| event.map(change).transpose())
}

impl Change {
    fn of(fact: &Fact) -> Option<Self> {
        let Fact::Public(fact) = fact else { return None };
        match fact {
            PublicFact::Message(_) => Some(Self::Add),
            PublicFact::Popped(it) => Some(Self::Pop(it.target)),
            PublicFact::Rewound(it) => Some(Self::Rewind(it.target)),
            PublicFact::Reset(_) => Some(Self::Reset),
            PublicFact::Compacted(_) | PublicFact::Edited(_) => Some(Self::Compact),
            _ => None,
        }
    }
}

impl Tree {
    fn add(&mut self, parent: usize, message: Revision) -> usize {
        self.0.push(Node { message, parent });
        self.0.len() - 1
    }

    /// Adds the newest `limit` messages of a transcript to the root.
    fn graft(&mut self, history: &dyn History, tip: Tip, limit: usize) -> Result<usize> {
        let messages = transcript::page(history, tip, None, limit, |it| Some(it.revision))?;
        Ok(messages.into_iter().fold(ROOT, |parent, message| self.add(parent, message)))
    }

    /// The nodes on the way to any of these.
    fn above(&self, nodes: impl IntoIterator<Item = usize>) -> HashSet<usize> {
        let mut found = HashSet::new();
        for mut node in nodes {
            while found.insert(self.0[node].parent) {
                node = self.0[node].parent;
            }
        }
        found
    }

    /// For each node, the last message on the way to it that the transcript of `present` has too,
    /// and the first after that.
    fn partings(&self, present: usize) -> Vec<(Revision, Option<Revision>)> {
        let nodes = self.above([present]).into_iter().chain([present]);
        let current: HashSet<_> = nodes.map(|node| self.0[node].message).collect();
        let mut all: Vec<(Revision, Option<Revision>)> = Vec::new();
        for &Node { message, parent } in &self.0 {
            all.push(match current.contains(&message) {
                true => (message, None),
                false => (all[parent].0, all[parent].1.or(Some(message))),
            });
        }
        all
    }
}
