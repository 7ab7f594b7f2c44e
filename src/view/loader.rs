//! Making the entry for one slot, from its reference and its content.

use std::collections::hash_map;

use foldhash::HashMap;

use super::content::{Content, Parts};
use super::entry::{Entry, EntryKind};
use super::{ERASED, Text, heading};
use crate::error::Result;
use crate::event::snapshot::{PartRef, Summary};
use crate::ids::Revision;
use crate::message::{self, Dialect, Parsed, Role, build};
use crate::projection::context::{MessageRef, Slot};

pub(super) struct Loader<'a> {
    content: &'a dyn Content,
    /// A compaction has many parts, which are read together.
    compactions: HashMap<Revision, Parts>,
    /// When each of those happened.
    times: HashMap<Revision, i64>,
    summaries_in: Option<Dialect>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(content: &'a dyn Content) -> Self {
        Self {
            content,
            compactions: HashMap::default(),
            times: HashMap::default(),
            summaries_in: None,
        }
    }

    /// Writes summaries in this dialect, and not in the one that they were recorded with.
    pub(super) fn summaries_in(self, dialect: Dialect) -> Self {
        Self { summaries_in: Some(dialect), ..self }
    }

    fn time_ms(&mut self, compaction: Revision) -> Result<i64> {
        Ok(match self.times.entry(compaction) {
            hash_map::Entry::Occupied(known) => *known.get(),
            hash_map::Entry::Vacant(new) => {
                *new.insert(self.content.event(compaction)?.map_or(0, |event| event.time_ms()))
            }
        })
    }

    fn part(&mut self, part: PartRef) -> Result<Option<Text>> {
        let parts = match self.compactions.entry(part.revision) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => new.insert(self.content.parts(part.revision)?),
        };
        Ok(parts.get(part.index).cloned().flatten())
    }

    pub(super) fn slot(&mut self, slot: &Slot) -> Result<Entry> {
        match slot {
            Slot::Message(message) => self.message(message),
            Slot::Summary(summary) => self.summary(summary),
        }
    }

    pub(super) fn message(&mut self, message: &MessageRef) -> Result<Entry> {
        let MessageRef { revision, time_ms, facts, trim, .. } = message;
        let (kind, tokens, json) = match trim {
            Some(trim) => (EntryKind::Trimmed, trim.piece.tokens, self.part(trim.piece.part)?),
            None => (
                EntryKind::Message,
                facts.tokens,
                self.content.parts(*revision)?.first().cloned().flatten(),
            ),
        };
        let erased = json.is_none();
        let placeholder = || message.placeholder().into();
        Ok(Entry {
            tokens,
            extra_tokens: message.extra().tokens,
            time_ms: *time_ms,
            disposition: facts.disposition(),
            silent: facts.is_silent(),
            erased,
            ..Entry::new(*revision, kind, facts.dialect, json.unwrap_or_else(placeholder))
        })
    }

    fn summary(&mut self, summary: &Summary) -> Result<Entry> {
        let text = self.part(summary.piece.part)?;
        let erased = text.is_none();
        let heading = summary.heading.filter(|_| !erased);
        let line = heading.map(|it| heading::line(&heading::range(summary.covers, it.days)));
        let line = line.unwrap_or_default();
        let text = line.clone() + text.as_deref().unwrap_or(ERASED);
        let dialect = self.summaries_in.unwrap_or(summary.dialect);
        let time_ms = self.time_ms(summary.piece.part.revision)?;
        let json = build::summary(dialect, &text, time_ms);
        // Dialects without a summary role wrap the text, but views show the summary itself.
        let parsed = Parsed {
            role: Role::Other,
            role_name: "compactionSummary".into(),
            tokens: message::estimate(&text),
            text,
            ..Parsed::default()
        };
        Ok(Entry {
            tokens: summary.piece.tokens,
            extra_tokens: summary.extra_tokens(),
            time_ms,
            heading: line.len(),
            shows_heading: heading.is_some_and(|it| it.apart.is_none()),
            erased,
            covers: Some(summary.covers),
            parsed: Box::new(parsed).into(),
            ..Entry::new(summary.piece.part.revision, EntryKind::Summary, dialect, json.into())
        })
    }
}
