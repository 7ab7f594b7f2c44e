//! The list of names that have left the context, ranked by how often and how lately they came up.
//!
//! They are counted in the messages as they were appended, so that no count fades with a trim, and
//! nothing that has been erased or rewound is counted again.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use crate::error::Result;
use crate::message::{self, Parsed, estimate};
use crate::projection::context::{MessageRef, Slot};
use crate::projection::edits::Edits;
use crate::projection::session::SessionState;
use crate::projection::transcript::walk_back;
use crate::view::Content;
use crate::view::names::{Kind, Origin, each_name, extension, file_name};

/// How far the count goes back beyond the size of the context. Older names come from the last list.
const EARLIER_MESSAGES: usize = 500;
const EARLIER_BYTES: u64 = 4 << 20;
const COMMAND: &str = "$ ";
/// A mention counts half once this many messages have followed it.
const HALVING_AGE: f64 = 50.0;

/// The lines that the list may have, best first.
#[derive(Default)]
pub(super) struct Names(Vec<String>);

struct Count {
    /// As the newest call spelt it, or else the newest message.
    line: String,
    kind: Kind,
    is_used: bool,
    score: f64,
    /// The age of the last message that was counted, and what that counted for.
    last: (usize, f64),
    messages: u32,
}

/// What makes two spellings one name. A file is the same under any of its folders.
fn key(name: &str, kind: Kind) -> &str {
    let is_file = kind == Kind::Path && !name.contains("://") && extension(name).is_some();
    if is_file { file_name(name) } else { name }
}

fn key_of_line(line: &str) -> &str {
    line.strip_prefix(COMMAND).unwrap_or_else(|| key(line, Kind::Path))
}

#[derive(Default)]
struct Tally {
    counts: HashMap<String, Count>,
    extensions: HashSet<String>,
}

impl Tally {
    /// Messages come newest first. Each counts once for a name.
    fn add(&mut self, message: &Parsed, age: usize) {
        let lately = HALVING_AGE / (HALVING_AGE + age as f64);
        each_name(message, |name, kind, origin| {
            if kind == Kind::Path && !name.contains("://") {
                self.extensions.extend(extension(name).map(str::to_owned));
            }
            let line =
                || if kind == Kind::Command { format!("{COMMAND}{name}") } else { name.into() };
            let count = self.counts.entry(key(name, kind).to_owned()).or_insert_with(|| Count {
                line: line(),
                kind,
                is_used: false,
                score: 0.0,
                last: (usize::MAX, 0.0),
                messages: 0,
            });
            let is_used = origin == Origin::Used && kind != Kind::Dotted;
            if kind == Kind::Path && (count.kind == Kind::Dotted || is_used && !count.is_used) {
                (count.line, count.kind) = (line(), kind);
            }
            count.is_used |= is_used;
            if count.last.0 != age {
                (count.last, count.messages) = ((age, 0.0), count.messages + 1);
            }
            // What someone chose to write counts for more than what a tool happened to show.
            let worth = if origin == Origin::Shown { lately } else { 2.0 * lately };
            count.score += (worth - count.last.1).max(0.0);
            count.last.1 = count.last.1.max(worth);
        });
    }

    fn ranked(self) -> Vec<String> {
        let is_name = |count: &Count| {
            count.kind != Kind::Dotted
                || extension(&count.line).is_some_and(|it| self.extensions.contains(it))
        };
        // Most commands are searches that are never run again. A long line keeps several others out.
        let worth = |count: Count| {
            let once = if count.kind == Kind::Command && count.messages == 1 { 0.3 } else { 1.0 };
            (count.score * once / ((estimate(&count.line) + 1) as f64).sqrt(), count.line)
        };
        let mut ranked: Vec<_> = self.counts.into_values().filter(is_name).map(worth).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        ranked.into_iter().map(|(_, line)| line).collect()
    }
}

impl Names {
    /// `slots` is the context, and `earlier` the lines of the list that it has.
    pub(super) fn count<'a>(
        state: &SessionState,
        content: &dyn Content,
        slots: &[Slot],
        earlier: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut bytes = slots.iter().map(Slot::bytes).sum::<u64>() + EARLIER_BYTES;
        let (mut messages, mut left) = (Vec::new(), slots.len() + EARLIER_MESSAGES);
        let edits = Edits::at(content, state.tip())?;
        walk_back(content, state.tip(), None, |message: MessageRef, _| {
            let facts = &message.facts;
            // A background turn repeats itself, and would head any ranking.
            let is_withheld = facts.excluded || edits.has(message.revision);
            if facts.bytes <= bytes && !is_withheld && !facts.is_silent() {
                bytes -= facts.bytes;
                messages.push((message.revision, facts.dialect));
            }
            left -= 1;
            if left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let mut tally = Tally::default();
        for (age, (revision, dialect)) in messages.into_iter().enumerate() {
            // Damage to a message that the context no longer holds must not stop a compaction.
            let json = content.first_part(revision).ok().flatten();
            if let Some(Ok(message)) = json.map(|json| message::parse(&json, dialect)) {
                tally.add(&message, age);
            }
        }
        let older = earlier.filter(|line| !tally.counts.contains_key(key_of_line(line)));
        let older: Vec<_> = older.map(str::to_owned).collect();
        Ok(Self([tally.ranked(), older].concat()))
    }

    /// The size of the whole list, or at least `enough`.
    pub(super) fn tokens(&self, enough: u64) -> u64 {
        self.0.iter().take(enough as usize).map(|line| estimate(line) + 1).sum()
    }

    /// The lines of the names that none of `kept` holds, best first.
    pub(super) fn missing_from<'a>(
        &self,
        kept: impl Iterator<Item = &'a Parsed>,
    ) -> impl Iterator<Item = &str> {
        let mut held = HashSet::new();
        for message in kept {
            each_name(message, |name, kind, _| held.extend([key(name, kind).to_owned()]));
        }
        self.0.iter().map(String::as_str).filter(move |line| !held.contains(key_of_line(line)))
    }
}
