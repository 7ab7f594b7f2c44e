//! Which forks of Claude Code's tree are branches of the conversation.
//!
//! Most are not. A result hangs from the line of its own call, and progress lines hang anywhere.
//! So the tree is taken by *rounds*: an input, or a response with its results. Whatever hangs from
//! any line of a round follows all of that round.

use std::collections::HashMap;

use crate::interop::fields::Fields;
use crate::interop::read::entry::{Link, id};
use crate::message::Parsed;

/// Where a line says that it stands.
pub(super) struct Lineage {
    pub uuid: Option<String>,
    parent: Link,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    round: usize,
    /// Its place in `messages`, or if it is no message that of the next one.
    place: usize,
    is_message: bool,
    /// Stands for its parent's uuid.
    parent: [u8; 8],
}

#[derive(Clone, Copy, Default)]
struct Round {
    /// The index of its last entry.
    last: u64,
    has_calls: bool,
}

pub(super) struct Rounds {
    /// The first is the empty conversation, and the last is the present one.
    rounds: Vec<Round>,
    /// No branch has been taken since this round.
    straight_from: usize,
    lines: HashMap<String, Seen>,
    /// The round of each call.
    calls: HashMap<String, usize>,
    /// The index of each message's entry.
    messages: Vec<u64>,
}

impl Lineage {
    pub fn of(line: &Fields<'_>) -> Self {
        let parent = match line.raw("parentUuid") {
            // A boundary has no parent, but the conversation goes on through it.
            Some("null") if !line.is("subtype", "compact_boundary") => Link::Root,
            _ => id(line, "parentUuid").map_or(Link::Tip, Link::Entry),
        };
        Self { uuid: id(line, "uuid"), parent }
    }

    fn mark(&self) -> [u8; 8] {
        let Link::Entry(uuid) = &self.parent else { return [0; 8] };
        blake3::hash(uuid.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default()
    }
}

impl Default for Rounds {
    fn default() -> Self {
        let (straight_from, lines, calls, messages) = Default::default();
        Self { rounds: vec![Round::default()], straight_from, lines, calls, messages }
    }
}

impl Rounds {
    fn present(&self) -> usize {
        self.rounds.len() - 1
    }

    fn parent_round(&self, line: &Lineage) -> usize {
        match &line.parent {
            Link::Root => 0,
            Link::Tip => self.present(),
            Link::Entry(uuid) => self.lines.get(uuid).map_or(self.present(), |it| it.round),
        }
    }

    /// The parent that it names, if no line has had that uuid, and there is a tip to take its place.
    pub fn missing<'a>(&self, line: &'a Lineage) -> Option<&'a str> {
        let Link::Entry(uuid) = &line.parent else { return None };
        (self.present() > 0 && !self.lines.contains_key(uuid)).then_some(uuid)
    }

    /// Whether the same line has been written before, in the same place.
    pub fn is_repeat(&self, line: &Lineage) -> bool {
        let seen = line.uuid.as_ref().and_then(|uuid| self.lines.get(uuid));
        seen.is_some_and(|it| it.is_message && it.parent == line.mark())
    }

    /// Notes a line that is no message. What hangs from it hangs from its parent.
    pub fn pass(&mut self, line: &Lineage) {
        let (round, place) = (self.parent_round(line), self.messages.len());
        if let Some(uuid) = &line.uuid {
            self.lines.entry(uuid.clone()).or_insert(Seen { round, place, ..Seen::default() });
        }
    }

    /// Whether a message belongs to the present round. A late result does, unless its call is on
    /// another branch.
    pub fn joins(&self, line: &Lineage, message: &Parsed, is_meta: bool) -> bool {
        let Some(result) = message.results.first() else {
            let present = self.present();
            return is_meta && self.parent_round(line) == present && self.rounds[present].has_calls;
        };
        self.calls.get(&result.call_id).is_some_and(|round| *round >= self.straight_from)
    }

    /// Starts a round with this line, and returns what that follows.
    pub fn begin(&mut self, line: &Lineage) -> Link {
        let [tip, parent] =
            [self.present(), self.parent_round(line)].map(|it| self.rounds[it].last);
        self.rounds.push(Round::default());
        if parent == tip {
            return Link::Tip;
        }
        self.straight_from = self.present();
        Link::to(parent)
    }

    /// Adds a message, which is the entry at `index`, to the present round.
    pub fn add(&mut self, line: &Lineage, message: &Parsed, index: u64) {
        let round = self.present();
        self.rounds[round].last = index;
        self.messages.push(index);
        self.extend(line, message, index);
    }

    /// The same for a further line of that entry.
    pub fn extend(&mut self, line: &Lineage, message: &Parsed, index: u64) {
        let (round, place) = (self.present(), self.messages.partition_point(|it| *it < index));
        self.rounds[round].has_calls |= !message.calls.is_empty();
        self.calls.extend(message.calls.iter().map(|call| (call.id.clone(), round)));
        let seen = Seen { round, place, is_message: true, parent: line.mark() };
        self.lines.extend(line.uuid.clone().map(|uuid| (uuid, seen)));
    }

    /// Starts a round with the compaction at `index`. What hangs from any of `ends` follows that.
    pub fn restart(&mut self, index: u64, ends: impl Iterator<Item = String>) {
        self.rounds.push(Round { last: index, has_calls: false });
        let (round, place) = (self.present(), self.messages.len());
        for uuid in ends {
            self.lines.entry(uuid).or_insert(Seen { place, ..Seen::default() }).round = round;
        }
    }

    /// The entries of the messages among these lines.
    pub fn listed(&self, uuids: &[String]) -> Vec<u64> {
        let seen = uuids.iter().filter_map(|uuid| self.lines.get(uuid)).filter(|it| it.is_message);
        let mut entries: Vec<_> = seen.map(|it| self.messages[it.place]).collect();
        entries.sort_unstable();
        entries.dedup();
        entries
    }

    /// The entries of the messages from one line to the end of another's round.
    pub fn between(&self, head: &str, tail: &str) -> Vec<u64> {
        let Some((head, tail)) = self.lines.get(head).zip(self.lines.get(tail)) else {
            return Vec::new();
        };
        let last = self.rounds[tail.round].last;
        self.messages[head.place..].iter().copied().take_while(|it| *it <= last).collect()
    }
}
