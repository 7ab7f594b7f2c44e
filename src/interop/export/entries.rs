//! The entries that stand for each event.
//!
//! An entry's id is its revision, and its parent follows from the log alone, so the lines for an
//! event never depend on what was exported before. A branch is written as an entry whose parent is
//! further back: pi knows no `leaf`, but every reader follows parents from the last line.

use std::collections::HashMap;

use chrono::SecondsFormat;

use super::{name, response};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Branched, Fact, PublicFact};
use crate::event::snapshot::{Item, Snapshot, Summary};
use crate::ids::Revision;
use crate::interop::fields::{Fields, PLACING, quote};
use crate::interop::origin;
use crate::message::Role;
use crate::projection::context::{Slot, standing_at};
use crate::projection::{History, events};
use crate::store::storage::StoredSession;
use crate::view::{self, Content, entries};

/// The revision of each imported entry. It is read only as far as some entry names another.
#[derive(Default)]
pub(super) struct Sources {
    read_to: Revision,
    revisions: HashMap<String, Revision>,
}

pub(super) struct Entries<'a, 's> {
    pub stored: &'a StoredSession<'s>,
    pub sources: &'a mut Sources,
    /// The last revision of the export.
    pub last: Revision,
    pub lines: Vec<String>,
}

/// An entry's id, or `None` for the root.
type Parent = Option<String>;

fn id(revision: Revision) -> String {
    format!("{:08x}", revision.0)
}

fn timestamp(time_ms: i64) -> String {
    view::time(time_ms).to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn is_exported(event: &Event) -> bool {
    match &event.fact {
        Fact::Public(PublicFact::Imported(_) | PublicFact::Erased(_) | PublicFact::Forked(_)) => {
            false
        }
        Fact::Public(PublicFact::Described(it)) => it.has_title.is_some(),
        Fact::Public(PublicFact::Opaque) => origin::opened_by(event).is_none(),
        Fact::Public(_) => true,
        Fact::Private(..) | Fact::Store(_) => false,
    }
}

/// The type and fields of an entry that only holds a place in the chain.
fn placeholder(what: &str) -> (String, String) {
    ("custom".to_owned(), format!(r#","customType":"turnstore.{what}""#))
}

impl Entries<'_, '_> {
    /// Writes the lines for `revision`, and returns the next revision that has none yet.
    pub fn write(&mut self, revision: Revision) -> Result<Revision> {
        if revision == Revision(0) {
            self.header()?;
        }
        let Some(event) = self.stored.event(revision)?.filter(is_exported) else {
            return Ok(revision.next());
        };
        let Fact::Public(fact) = &event.fact else { return Ok(revision.next()) };
        let follows = match fact {
            PublicFact::Rewound(it) => it.target.min(revision.previous()),
            PublicFact::Popped(it) => it.target.min(revision).previous(),
            // pi knows no `reset` either, but an entry without a parent starts afresh there too.
            PublicFact::Reset(snapshot) if snapshot.items.is_empty() => Revision(0),
            _ => revision.previous(),
        };
        let parent = self.tip(follows, &event)?;
        let (kind, fields) = match fact {
            PublicFact::Message(_) => {
                let (_, last) = response::around(self.stored, revision, self.last)?;
                self.messages((revision, last), &id(revision), parent, &event)?;
                return Ok(last.next());
            }
            PublicFact::Compacted(it) => {
                self.compaction(&it.snapshot, it.tokens_before, revision)?
            }
            PublicFact::Reset(snapshot) => reset(snapshot),
            PublicFact::Popped(it) => self.pop(it, revision)?,
            PublicFact::Rewound(_) => placeholder("rewind"),
            PublicFact::Described(_) => {
                let title = self.stored.first_part(revision)?.unwrap_or_default();
                ("session_info".to_owned(), format!(r#","name":{}"#, quote(&title)))
            }
            // With its record gone, it must still keep the original from the next reader's context.
            PublicFact::Edited(it) if self.stored.first_part(revision)?.is_none() => {
                let content = it.replacement.map(|_| serde_json::json!({"content": view::ERASED}));
                let (target, content) = (id(it.target), serde_json::json!(content));
                (
                    "context_edit".to_owned(),
                    format!(r#","targetId":"{target}","replacement":{content}"#),
                )
            }
            _ => self.opaque(revision)?,
        };
        self.line(&kind, &id(revision), &parent, &event, &fields);
        Ok(revision.next())
    }

    fn header(&mut self) -> Result<()> {
        let first =
            events(self.stored, Revision(1), self.stored.state.revision).next().transpose()?;
        let imported = first.as_ref().filter(|event| origin::opened_by(event).is_some());
        let imported = imported.map(|event| self.stored.first_part(event.common.revision));
        let cwd = imported.transpose()?.flatten().and_then(|json| {
            let header = Fields::parse(&json).ok()?;
            header.text("cwd").or_else(|| header.object("payload")?.text("cwd"))
        });
        let key = self.stored.state.key.as_str();
        let forked = self.stored.state.forked_from.as_ref().map(|from| {
            let (key, revision) = (quote(from.key.as_str()), from.revision);
            format!(r#","forkedFrom":{{"sessionKey":{key},"revision":{revision}}}"#)
        });
        self.lines.push(format!(
            r#"{{"type":"session","version":3,"id":"{}","timestamp":"{}","cwd":{},"sessionKey":{}{}}}{}"#,
            name::of(key),
            timestamp(first.map_or(0, |event| event.time_ms())),
            quote(cwd.as_deref().unwrap_or(".")),
            quote(key),
            forked.unwrap_or_default(),
            '\n'
        ));
        Ok(())
    }

    /// `fields` has a comma before each field.
    fn line(&mut self, kind: &str, id: &str, parent: &Parent, event: &Event, fields: &str) {
        let (kind, time) = (quote(kind), timestamp(event.time_ms()));
        let parent = parent.as_deref().map_or_else(|| "null".to_owned(), quote);
        let mut line = format!(
            r#"{{"type":{kind},"id":"{id}","parentId":{parent},"timestamp":"{time}"{fields}}}"#
        );
        // In valid JSON a line break is only ever spacing.
        if memchr::memchr2(b'\n', b'\r', line.as_bytes()).is_some() {
            line = line.replace(['\n', '\r'], " ");
        }
        self.lines.push(line + "\n");
    }

    /// The entry at which the conversation was what it was at `revision`. If that is in the middle
    /// of a response, an entry for its first items is written on behalf of `event`.
    fn tip(&mut self, revision: Revision, event: &Event) -> Result<Parent> {
        let mut earlier = events(self.stored, Revision(1), revision).rev();
        let found = earlier.find(|it| it.as_ref().map_or(true, is_exported)).transpose()?;
        let Some(found) = found.map(|it| it.common.revision) else { return Ok(None) };
        let (first, last) = response::around(self.stored, found, event.common.revision.previous())?;
        if last == found {
            return Ok(Some(id(first)));
        }
        let parent = self.tip(first.previous(), event)?;
        let part = format!("{}-part", id(event.common.revision));
        self.messages((first, found), &part, parent, event)?;
        Ok(Some(part))
    }

    /// One message can be several in the pi shape. The last has the id, since it is the parent.
    fn messages(
        &mut self,
        (first, last): (Revision, Revision),
        id: &str,
        mut parent: Parent,
        event: &Event,
    ) -> Result<()> {
        let messages = response::messages(self.stored, first, last)?;
        for (number, message) in (1..).zip(&messages) {
            let id =
                if number == messages.len() { id.to_owned() } else { format!("{id}-{number}") };
            self.line("message", &id, &parent, event, &format!(r#","message":{message}"#));
            parent = Some(id);
        }
        Ok(())
    }

    /// The format holds one summary, and no trims or list of the names that they took.
    fn compaction(
        &self,
        snapshot: &Snapshot,
        tokens_before: u64,
        revision: Revision,
    ) -> Result<(String, String)> {
        let summaries = snapshot.summaries().filter(|it| it.replaces_messages());
        let summaries: Vec<_> = summaries.copied().map(Slot::Summary).collect();
        if summaries.is_empty() {
            return Ok(placeholder("trim"));
        }
        let summaries = entries::stored(self.stored, &summaries)?;
        let summary = quote(&summaries.iter().map(|it| it.text()).collect::<Vec<_>>().join("\n\n"));
        let kept = first_kept(snapshot);
        let first = id(kept.unwrap_or(revision));
        let mut fields = format!(
            r#","summary":{summary},"firstKeptEntryId":"{first}","tokensBefore":{tokens_before}"#
        );
        // Other readers drop the system messages that stay from before the cut. Ours does not.
        let system = snapshot.items.iter().flat_map(|item| match *item {
            Item::Messages(from, to) if kept.is_none_or(|kept| from < kept) => from.0..to.next().0,
            _ => 0..0,
        });
        let system: Vec<_> = system.map(|revision| id(Revision(revision))).collect();
        if !system.is_empty() {
            fields += &format!(r#","keptSystemEntryIds":{}"#, serde_json::json!(system));
        }
        // Codex keeps the user's messages before its summary. That too is for our own import alone.
        let leading = snapshot.items.iter().map_while(|item| match *item {
            Item::Messages(from, to) => Some(from.0..=to.0),
            _ => None,
        });
        let leading = Vec::from_iter(leading.flatten().map(Revision));
        if self.has_user_message(&leading)? {
            let ids = Vec::from_iter(leading.into_iter().map(id));
            fields += &format!(r#","leadingEntryIds":{}"#, serde_json::json!(ids));
        }
        Ok(("compaction".to_owned(), fields))
    }

    fn has_user_message(&self, revisions: &[Revision]) -> Result<bool> {
        for &revision in revisions {
            let facts = self.stored.event(revision)?.and_then(Event::into_public_message);
            if facts.is_some_and(|it| it.role == Role::User) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Going back before the message also goes back before any later boundary, so that is restated.
    fn pop(&self, popped: &Branched, revision: Revision) -> Result<(String, String)> {
        let Branched { snapshot, target, .. } = popped;
        let has_summary = snapshot.summaries().any(Summary::replaces_messages);
        let mut epoch = snapshot.standing.epoch;
        while epoch > *target {
            match self.stored.event(epoch)?.map(|event| event.fact) {
                Some(Fact::Public(PublicFact::Compacted(it))) if has_summary => {
                    return self.compaction(snapshot, it.tokens_before, revision);
                }
                // It only trimmed, which is no boundary here.
                Some(Fact::Public(PublicFact::Compacted(_))) => {
                    epoch = standing_at(self.stored, epoch.previous())?.epoch.min(epoch.previous());
                }
                _ => return Ok(reset(snapshot)),
            }
        }
        Ok(placeholder("pop"))
    }

    fn opaque(&mut self, revision: Revision) -> Result<(String, String)> {
        let json = self.stored.first_part(revision)?.unwrap_or_default();
        let Ok(fields) = Fields::parse(&json) else { return Ok(placeholder("erased")) };
        let kind = fields.text("type").unwrap_or_default();
        if kind == "leaf" {
            return Ok(placeholder("leaf"));
        }
        let target = origin::id(&fields, "targetId").map(|it| self.revision_of(&it, revision));
        Ok(match target.transpose()?.flatten() {
            None => (kind, fields.without(&PLACING)),
            Some(target) => {
                let others = fields.without(&[&PLACING[..], &["targetId"]].concat());
                (kind, format!(r#","targetId":"{}"{others}"#, id(target)))
            }
        })
    }

    fn revision_of(&mut self, source: &str, before: Revision) -> Result<Option<Revision>> {
        let Sources { read_to, revisions } = &mut *self.sources;
        for event in events(self.stored, read_to.next(), before.previous()) {
            let common = event?.common;
            *read_to = common.revision;
            revisions.extend(common.source.map(|source| (source, common.revision)));
        }
        Ok(revisions.get(source).copied())
    }
}

/// The first message after all that is summarised. Older ones can stand behind the summaries too.
fn first_kept(snapshot: &Snapshot) -> Option<Revision> {
    let accounts = snapshot.summaries().filter(|it| it.replaces_messages());
    let summarised = accounts.map(|it| it.covers.1).max().unwrap_or_default();
    let kept = snapshot.items.iter().rev().map_while(|item| match item {
        Item::Messages(first, _) | Item::Trimmed(first, _) => Some(*first),
        Item::Summary(_) => None,
    });
    kept.filter(|first| *first > summarised).last()
}

fn reset(snapshot: &Snapshot) -> (String, String) {
    let kept = first_kept(snapshot).map(|first| format!(r#","firstKeptEntryId":"{}""#, id(first)));
    ("reset".to_owned(), format!(r#","reason":"reset"{}"#, kept.unwrap_or_default()))
}
