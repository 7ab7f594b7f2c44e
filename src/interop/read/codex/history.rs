//! What a compaction or a rollback needs to know of the items before it.

use std::collections::HashMap;

use blake3::Hash;

use crate::interop::fields::{self, Fields};
use crate::interop::origin;
use crate::interop::read::entry::{Body, Compaction, Kept, Message};
use crate::interop::read::items::{self, DIALECT};
use crate::interop::read::output::{Output, Raw};
use crate::message::{Parsed, Role, build};
use crate::policy::append::Voice;
use crate::view::ERASED;

/// Where a compaction lists nothing, Codex keeps this much of the user's newest messages.
const KEPT_USER_BYTES: usize = 80_000;

/// Whether Codex sends items of this type to the model.
pub(super) fn is_sent(kind: &str) -> bool {
    matches!(kind, "message" | "reasoning" | "agent_message")
        || kind.ends_with("_call")
        || kind.ends_with("_output")
        || kind.contains("compaction")
}

#[derive(Default)]
pub(super) struct History {
    /// The index of each item's entry.
    entries: Vec<u64>,
    /// The places in `entries` of each item's copies.
    places: HashMap<Hash, Vec<usize>>,
    /// The place of the last message with each text. A compaction can restate one without its images.
    texts: HashMap<Hash, usize>,
    turns: Vec<Turn>,
    /// The entry before the instructions that have come since the last other item.
    before_instructions: Option<u64>,
}

struct Turn {
    /// The entry that a rollback of it goes back to.
    before: u64,
    /// The place and the size of the user's message.
    place: usize,
    bytes: usize,
}

impl History {
    /// Notes the item that is about to follow the entry at `last`.
    pub fn place(&mut self, item: &Parsed, is_typed: bool, last: u64) {
        let earlier = self.before_instructions.take();
        if is_typed {
            // Instructions go with the turn that they come before, unless that is the first.
            let before = earlier.filter(|_| !self.turns.is_empty()).unwrap_or(last);
            self.turns.push(Turn { before, place: self.entries.len(), bytes: item.text.len() });
        } else if matches!(item.role, Role::User | Role::System) {
            self.before_instructions = earlier.or(Some(last));
        }
    }

    pub fn add(&mut self, item: &str, parsed: &Parsed, entry: u64) {
        if matches!(parsed.role, Role::User | Role::Assistant) && !parsed.text.is_empty() {
            self.texts.insert(blake3::hash(parsed.text.as_bytes()), self.entries.len());
        }
        self.places.entry(blake3::hash(item.as_bytes())).or_default().push(self.entries.len());
        self.entries.push(entry);
    }

    /// The entry to go back to, if there is a turn to drop.
    pub fn roll_back(&mut self, turns: u64) -> Option<u64> {
        self.before_instructions = None;
        let kept = self.turns.len().saturating_sub(turns.try_into().unwrap_or(usize::MAX));
        self.turns.drain(kept..).next().map(|turn| turn.before)
    }

    fn kept(&self, place: usize) -> Kept {
        let entry = self.entries[place];
        let from_end = self.entries.partition_point(|it| *it <= entry) - place - 1;
        Kept { entry: origin::numbered(entry), from_end: from_end as u64 }
    }

    pub fn compact(&mut self, line: &Raw<'_>, payload: &Fields<'_>, out: &mut Output) {
        self.before_instructions = None;
        let summary = payload.text("message").filter(|it| !it.trim().is_empty());
        let compaction = if payload.raw("replacement_history").is_some_and(|it| it.starts_with('['))
        {
            Ok(self.replace(line, payload, summary, out))
        } else {
            let mut bytes = 0;
            let newest = self.turns.iter().rev().take_while(|turn| {
                bytes += turn.bytes;
                bytes <= KEPT_USER_BYTES
            });
            let mut leading: Vec<_> = newest.map(|turn| self.kept(turn.place)).collect();
            leading.reverse();
            summary
                .map_or(Ok(Compaction::default()), Compaction::of)
                .map(|it| Compaction { leading, ..it })
        };
        out.push(line.entry(compaction.map(Body::Compaction)));
    }

    /// The new context is any list of items. Those that the session lacks are added to it first.
    fn replace(
        &mut self,
        line: &Raw<'_>,
        payload: &Fields<'_>,
        mut summary: Option<String>,
        out: &mut Output,
    ) -> Compaction {
        let (mut it, mut used) = (Compaction::default(), HashMap::<Hash, usize>::new());
        for item in payload.items("replacement_history") {
            if Fields::parse(item)
                .ok()
                .and_then(|it| it.text("type"))
                .is_some_and(|kind| !is_sent(&kind))
            {
                out.push(line.entry(Ok(Body::Opaque(item.to_owned()))));
                continue;
            }
            let Some(parsed) = items::parse(item, line, out) else { continue };
            if parsed.role == Role::User && summary.as_ref() == Some(&parsed.text) {
                it.summary = summary.take();
                continue;
            }
            // No event may stand in a context twice.
            let hash = blake3::hash(item.as_bytes());
            let uses = used.entry(hash).or_default();
            let known = self.places.get(&hash).and_then(|all| all.iter().rev().nth(*uses)).copied();
            *uses += 1;
            let place = known.unwrap_or_else(|| {
                let message = Message::one(DIALECT, item.to_owned(), line.time_ms);
                let twin = self.texts.get(&blake3::hash(parsed.text.as_bytes()));
                let twin = twin.map(|it| {
                    (self.kept(*it), build::placeholder(DIALECT, parsed.role, &[], ERASED))
                });
                let body = Body::Message(Message { voice: Voice::Restated, twin, ..message });
                self.add(item, &parsed, out.push(line.entry(Ok(body))));
                self.entries.len() - 1
            });
            (if it.summary.is_some() { &mut it.following } else { &mut it.leading })
                .push(self.kept(place));
        }
        if summary.is_some() {
            let rest = fields::object(&payload.without(&["replacement_history"]));
            out.push(
                line.entry(Ok(Body::Opaque(format!(r#"{{"type":"compacted","payload":{rest}}}"#)))),
            );
        }
        it
    }
}
