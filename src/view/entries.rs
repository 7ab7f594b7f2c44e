//! Choosing the entries of a view. Only the content that is asked for is read.

use std::ops::Range;

use foldhash::HashMap;

use super::content::Content;
use super::convert::{self, Origin};
use super::entry::Entry;
use super::loader::Loader;
use crate::error::Result;
use crate::ids::{FlushId, Revision};
use crate::message::Dialect;
use crate::projection::context::{MessageRef, Slot};

/// Chooses which entries of a transcript or a context to read. The default is all that the user
/// sees of a transcript, or all that the model gets of a context.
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
        /// Reads only this many of the newest entries. A page of a context has more if it would
        /// otherwise start inside a round of tool calls, or among entries that share a revision.
        limit: usize,
        /// Reads only the entries before the one with this revision. Use it with [`Select::limit`]
        /// to page backwards.
        before: Revision,
        /// Whether a transcript includes the silent messages. Their `text` is empty, but their
        /// `message` is as it was appended, so do not show it. The default is false.
        silent: bool,
        /// Whether to skip the repair that makes a context valid for its provider, and get the
        /// messages as they are stored. The default is false.
        raw: bool,
        /// Reads this flush's private view, in place of the session's context.
        flush: FlushId,
        /// Converts every message of a context to this dialect. Messages that are in it already
        /// stay as they are. The others lose whatever only their own provider can read. By default
        /// nothing is converted.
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
