//! Joining references with their content. Only the content that is asked for is read.

use std::collections::hash_map;
use std::ops::Range;

use foldhash::HashMap;

use super::convert::{self, Origin};
use super::entry::{Entry, EntryKind};
use super::{Content, ERASED, Parts, Text, heading};
use crate::error::Result;
use crate::event::snapshot::{PartRef, Summary};
use crate::ids::{FlushId, Revision};
use crate::message::{self, Dialect, Parsed, Role, build};
use crate::projection::context::{MessageRef, Slot};

/// Chooses the entries of a view. The default is all that the user sees, or that the model gets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Select {
    pub(crate) limit: Option<usize>,
    pub(crate) before: Option<Revision>,
    pub(crate) silent: bool,
    pub(crate) raw: bool,
    pub(crate) flush: Option<FlushId>,
    pub(crate) dialect: Option<Dialect>,
}

impl Select {
    setters! {
        /// Only the newest entries, this many. A page of a context has more if it would otherwise
        /// start inside a round of tool calls, or among entries that share a revision.
        limit: usize,
        /// Only the entries before the one with this revision.
        before: Revision,
        /// In a transcript, also the silent messages, with no text.
        silent: bool,
        /// In a context, skip the repair that makes it fit to send.
        raw: bool,
        /// In place of the context, this flush's private view.
        flush: FlushId,
        /// In a context, every message in this dialect. Those that are in it already stay as they
        /// are. Of the others, what only their own provider can read is left out.
        dialect: Dialect,
    }
}

pub(crate) fn transcript_entry(content: &dyn Content, message: &MessageRef) -> Result<Entry> {
    Ok(Entry { shown: message.facts.shown(), ..Loader::new(content).message(message)? })
}

/// One entry for each slot, exactly as stored.
pub(crate) fn stored(content: &dyn Content, slots: &[Slot]) -> Result<Vec<Entry>> {
    let mut loader = Loader::new(content);
    slots.iter().map(|slot| loader.slot(slot)).collect()
}

/// The entries of a context, unrepaired.
pub(crate) fn raw(content: &dyn Content, slots: &[Slot], select: &Select) -> Result<Vec<Entry>> {
    let paged = |slots: Vec<&Slot>| page(&slots, select, |end| vec![true; end]);
    let read = |slots| -> Result<Vec<_>> {
        Ok(stored(content, slots)?.into_iter().map(Entry::well_formed).collect())
    };
    let Some(to) = select.dialect.filter(|to| slots.iter().any(|it| it.dialect() != *to)) else {
        return read(&slots[paged(slots.iter().collect())]);
    };
    let mut converted = convert::context(content, slots, &read(slots)?, to)?;
    converted.retain(|it| it.origin != Origin::Gone);
    let page = paged(converted.iter().map(|it| &it.slot).collect());
    Ok(converted.drain(page).map(|it| it.entry).collect())
}

/// The page that `select` asks for, among entries that are made from `slots`. Given its end,
/// `starts` says for each entry before that whether it may start there.
///
/// A context is not in the order of revisions, and several entries can share one. So a page ends
/// where `before` first stands, and starts only where a revision first stands.
pub(super) fn page(
    slots: &[&Slot],
    select: &Select,
    starts: impl FnOnce(usize) -> Vec<bool>,
) -> Range<usize> {
    let first_with: HashMap<_, _> =
        slots.iter().enumerate().rev().map(|(index, slot)| (slot.revision(), index)).collect();
    let end = select.before.and_then(|before| {
        let is_later = |slot: &&Slot| slot.message().is_some_and(|it| it.revision > before);
        first_with.get(&before).copied().or_else(|| slots.iter().position(is_later))
    });
    let end = end.unwrap_or(slots.len());
    let latest = end.saturating_sub(select.limit.unwrap_or(usize::MAX));
    if latest == end {
        return end..end;
    }
    let starts = starts(end);
    let may_start =
        |index: &usize| starts[*index] && first_with[&slots[*index].revision()] == *index;
    (0..=latest).rfind(may_start).unwrap_or(0)..end
}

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

    fn message(&mut self, message: &MessageRef) -> Result<Entry> {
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
