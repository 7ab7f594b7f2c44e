//! Which forks of Claude Code's tree are branches of the conversation.
//!
//! Most are not. A result hangs from the line of its own call, and progress lines hang anywhere.
//! So the tree is taken by *rounds*: an input, or a response with its results. Whatever hangs from
//! any line of a round follows all of that round.

use std::collections::{BTreeSet, HashMap};

use crate::interop::fields::Fields;
use crate::interop::origin::id;
use crate::interop::read::entry::Link;
use crate::message::Parsed;

/// Where a line says that it stands.
pub(super) struct Lineage {
    pub uuid: Option<String>,
    parent: Link,
    mark: Mark,
}

/// Stands for a line's parent and its message.
type Mark = [u8; 12];

#[derive(Clone, Copy, Default)]
struct Seen {
    round: usize,
    /// Its place in `messages`, or if it is no message that of the next one.
    place: usize,
    /// `None` if it is no message.
    mark: Option<Mark>,
}

#[derive(Clone, Copy, Default)]
struct Round {
    /// The index of its last entry.
    last: u64,
    has_calls: bool,
    follows: usize,
}

pub(super) struct Rounds {
    /// The first is the empty conversation.
    rounds: Vec<Round>,
    /// The round at which the conversation stands, and that of the latest message.
    tip: usize,
    latest: usize,
    /// No branch has been taken since this round.
    straight_from: usize,
    lines: HashMap<String, Seen>,
    /// The round of each call.
    calls: HashMap<String, usize>,
    /// The index of each message's entry, and its round.
    messages: Vec<(u64, usize)>,
}

impl Lineage {
    pub fn of(line: &Fields<'_>) -> Self {
        let parent = match line.raw("parentUuid") {
            // A boundary has no parent, but the conversation goes on through it.
            Some("null") if !line.is("subtype", "compact_boundary") => Link::Root,
            _ => id(line, "parentUuid").map_or(Link::Tip, Link::Entry),
        };
        let hash = blake3::hash(line.only(&["parentUuid", "message"]).as_bytes());
        let mark = hash.as_bytes().first_chunk().copied().unwrap_or_default();
        Self { uuid: id(line, "uuid"), parent, mark }
    }
}

impl Default for Rounds {
    fn default() -> Self {
        let (tip, latest, straight_from, lines, calls, messages) = Default::default();
        Self { rounds: vec![Round::default()], tip, latest, straight_from, lines, calls, messages }
    }
}

impl Rounds {
    fn parent_round(&self, line: &Lineage) -> usize {
        match &line.parent {
            Link::Root => 0,
            Link::Tip => self.tip,
            Link::Entry(uuid) => self.lines.get(uuid).map_or(self.tip, |it| it.round),
        }
    }

    /// The parent that it names, if no line has had that uuid, and there is a tip to take its place.
    pub fn missing<'a>(&self, line: &'a Lineage) -> Option<&'a str> {
        let Link::Entry(uuid) = &line.parent else { return None };
        (self.tip > 0 && !self.lines.contains_key(uuid)).then_some(uuid)
    }

    /// Whether the same message has been written before, in the same place.
    pub fn is_repeat(&self, line: &Lineage) -> bool {
        line.uuid.as_ref().and_then(|uuid| self.lines.get(uuid)?.mark) == Some(line.mark)
    }

    /// Notes a line that is no message. What hangs from it hangs from its parent.
    pub fn pass(&mut self, line: &Lineage) {
        let (round, place) = (self.parent_round(line), self.messages.len());
        if let Some(uuid) = &line.uuid {
            self.lines.entry(uuid.clone()).or_insert(Seen { round, place, mark: None });
        }
    }

    /// Puts a message in the round at the tip, if it belongs there. A result does, even a late one or
    /// one whose call is lost, unless its call is on another branch.
    pub fn join(&mut self, line: &Lineage, message: &Parsed, is_injected: bool) -> bool {
        let joins = match message.results.first() {
            Some(it) => {
                self.tip > 0
                    && self.calls.get(&it.call_id).is_none_or(|it| *it >= self.straight_from)
            }
            None => {
                is_injected
                    && self.parent_round(line) == self.tip
                    && self.rounds[self.tip].has_calls
            }
        };
        self.latest = if joins { self.tip } else { self.latest };
        joins
    }

    /// Starts a round with this line. Returns what that follows, and whether it becomes the tip.
    pub fn begin(&mut self, line: &Lineage, may_branch: bool) -> (Link, bool) {
        let follows = self.parent_round(line);
        let [tip, parent] = [self.tip, follows].map(|it| self.rounds[it].last);
        self.latest = self.rounds.len();
        self.rounds.push(Round { follows, ..Round::default() });
        if parent == tip {
            self.tip = self.latest;
            return (Link::Tip, true);
        }
        if may_branch {
            (self.tip, self.straight_from) = (self.latest, self.latest);
        }
        (Link::to(parent), may_branch)
    }

    /// Adds a message, which is the entry at `index`, to the round that it has joined or begun.
    pub fn add(&mut self, line: &Lineage, message: &Parsed, index: u64) {
        self.rounds[self.latest].last = index;
        self.messages.push((index, self.latest));
        self.extend(line, message, index);
    }

    /// The same for a further line of that entry.
    pub fn extend(&mut self, line: &Lineage, message: &Parsed, index: u64) {
        let place = self.messages.partition_point(|it| it.0 < index);
        let round = self.messages[place].1;
        self.rounds[round].has_calls |= !message.calls.is_empty();
        self.calls.extend(message.calls.iter().map(|call| (call.id.clone(), round)));
        let seen = Seen { round, place, mark: Some(line.mark) };
        self.lines.extend(line.uuid.clone().map(|uuid| (uuid, seen)));
    }

    /// Starts a round with the compaction at `index`. What hangs from any of `ends` follows that.
    pub fn restart(&mut self, index: u64, ends: impl Iterator<Item = String>) {
        self.rounds.push(Round { last: index, has_calls: false, follows: self.tip });
        self.tip = self.rounds.len() - 1;
        let place = self.messages.len();
        for uuid in ends {
            self.lines.entry(uuid).or_insert(Seen { place, ..Seen::default() }).round = self.tip;
        }
    }

    /// The entries of the messages among these lines.
    pub fn listed(&self, uuids: &[String]) -> Vec<u64> {
        let seen =
            uuids.iter().filter_map(|uuid| self.lines.get(uuid)).filter(|it| it.mark.is_some());
        Vec::from_iter(BTreeSet::from_iter(seen.map(|it| self.messages[it.place].0)))
    }

    /// The entries of the messages from one line to the end of another's round, on that one's branch.
    pub fn between(&self, head: &str, tail: &str) -> Vec<u64> {
        let Some((head, tail)) = self.lines.get(head).zip(self.lines.get(tail)) else {
            return Vec::new();
        };
        let later = &self.messages[head.place..];
        let first = later.iter().map(|it| it.1).min().unwrap_or(usize::MAX);
        let path = std::iter::successors(Some(tail.round), |it| {
            (*it > first).then(|| self.rounds[*it].follows)
        });
        let path = BTreeSet::from_iter(path);
        later.iter().filter(|it| path.contains(&it.1)).map(|it| it.0).collect()
    }
}
