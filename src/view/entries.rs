//! Joining references with their content. Only the content that is asked for is read.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map;

use super::entry::{Entry, EntryKind};
use super::{Content, ERASED};
use crate::error::Result;
use crate::event::snapshot::{PartRef, Summary};
use crate::ids::{FlushId, Revision};
use crate::message::{self, Parsed, Role, ToolCall, build, edit};
use crate::projection::context::{MessageRef, Slot};
use crate::projection::pairing::{Pairing, Place};

const UNANSWERED: &str = "[turnstore: no result was recorded for this call]";

/// Chooses the entries of a view. The default is all that the user sees, or that the model gets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Select {
    pub(crate) limit: Option<usize>,
    pub(crate) before: Option<Revision>,
    pub(crate) silent: bool,
    pub(crate) raw: bool,
    pub(crate) flush: Option<FlushId>,
}

impl Select {
    setters! {
        /// Only the newest entries, this many. A page of a context has more if it would otherwise
        /// start among entries that share a revision.
        limit: usize,
        /// Only the entries before the one with this revision.
        before: Revision,
        /// In a transcript, also the silent messages, with no text.
        silent: bool,
        /// In a context, skip the pairing repair.
        raw: bool,
        /// In place of the context, this flush's private view.
        flush: FlushId,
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

/// The entries of a context, fit to send to a provider unless `select` asks for them raw.
pub(crate) fn context(
    content: &dyn Content,
    slots: &[Slot],
    select: &Select,
) -> Result<Vec<Entry>> {
    let pairing = (!select.raw).then(|| Pairing::of(slots));
    let places: Vec<_> = match &pairing {
        None => (0..slots.len()).map(Place::Slot).collect(),
        Some(pairing) => pairing.repair(slots),
    };
    // Cutting after the repair lets pages add up to the whole.
    let places = page(&places, slots, select);

    let mut loader = Loader::new(content);
    let mut entries = Vec::with_capacity(places.len());
    // Kept between places, since one message can have very many unanswered calls.
    let mut asker: Option<(usize, Entry)> = None;
    for place in places {
        let slot = &slots[place.slot()];
        let mut entry = match place {
            Place::Slot(index) => {
                let answered = pairing.as_ref().and_then(|it| *it.answers[*index].first()?);
                loader.answer(slot, answered.map(|(asker, _)| &slots[asker]))?
            }
            Place::SomeResults(_, kept) => {
                let whole = loader.slot(slot)?;
                let Some(json) = edit::keep_results(&whole.json, whole.dialect, kept)? else {
                    continue;
                };
                repair(&whole, json)
            }
            Place::Unanswered((index, position)) => {
                let asked_in = match &mut asker {
                    Some((loaded, entry)) if loaded == index => entry,
                    other => &mut other.insert((*index, loader.slot(slot)?)).1,
                };
                let call =
                    asked_in.calls().get(*position).cloned().unwrap_or_else(ToolCall::default);
                let json =
                    build::result(asked_in.dialect, &call, Some(&asked_in.json), UNANSWERED, true);
                repair(asked_in, json)
            }
        };
        if let Cow::Owned(json) = edit::well_formed(&entry.json) {
            entry.json = json;
        }
        if !select.raw
            && let Cow::Owned(json) = edit::sendable(&entry.json, entry.dialect)
        {
            entry.json = json;
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// A context is not in the order of revisions, and several entries can share one. So a page ends
/// where `before` first stands, and starts only where a revision first stands.
fn page<'p>(places: &'p [Place], slots: &[Slot], select: &Select) -> &'p [Place] {
    let slot = |place: &Place| &slots[place.slot()];
    let first_with = |revision| places.iter().position(|it| slot(it).revision() == revision);
    let end = select.before.and_then(|before| {
        let is_later = |place| slot(place).message().is_some_and(|it| it.revision > before);
        first_with(before).or_else(|| places.iter().position(is_later))
    });
    let end = end.unwrap_or(places.len());
    let first = end.saturating_sub(select.limit.unwrap_or(usize::MAX));
    let start = places[first..end].first().and_then(|place| first_with(slot(place).revision()));
    &places[start.unwrap_or(end)..end]
}

fn repair(of: &Entry, json: String) -> Entry {
    let entry = Entry::new(of.revision, EntryKind::Repair, of.dialect, json);
    Entry { tokens: entry.parsed().tokens, ..entry }
}

struct Loader<'a> {
    content: &'a dyn Content,
    /// A compaction has many parts, and a context takes each at most once.
    compactions: HashMap<Revision, Vec<Option<String>>>,
}

impl<'a> Loader<'a> {
    fn new(content: &'a dyn Content) -> Self {
        Self { content, compactions: HashMap::new() }
    }

    fn part(&mut self, part: PartRef) -> Result<Option<String>> {
        let parts = match self.compactions.entry(part.revision) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => new.insert(self.content.content(part.revision)?),
        };
        Ok(parts.get_mut(part.index).and_then(Option::take))
    }

    fn slot(&mut self, slot: &Slot) -> Result<Entry> {
        match slot {
            Slot::Message(message) => self.message(message),
            Slot::Summary(summary) => self.summary(summary),
        }
    }

    /// A Responses result must be of its call's type, and a placeholder is always a function's.
    /// So when one of a pair is erased, the result is made again to fit the call.
    fn answer(&mut self, slot: &Slot, asker: Option<&Slot>) -> Result<Entry> {
        let entry = self.slot(slot)?;
        let may_differ = entry.dialect.splits_responses()
            && (entry.erased || !entry.json.contains("\"function_call_output\""));
        let Some(asker) = asker.filter(|_| may_differ) else { return Ok(entry) };
        let asker = self.slot(asker)?;
        let Some(call) = asker.calls().first().filter(|_| asker.erased != entry.erased) else {
            return Ok(entry);
        };
        let json = build::result(entry.dialect, call, Some(&asker.json), entry.text(), false);
        Ok(Entry { json, parsed: Default::default(), ..entry })
    }

    fn message(&mut self, message: &MessageRef) -> Result<Entry> {
        let MessageRef { revision, time_ms, facts, trim } = message;
        let (kind, tokens, json) = match trim {
            Some(trim) => (EntryKind::Trimmed, trim.piece.tokens, self.part(trim.piece.part)?),
            None => (EntryKind::Message, facts.tokens, self.content.first_part(*revision)?),
        };
        let erased = json.is_none();
        let placeholder = || message.placeholder();
        Ok(Entry {
            tokens,
            time_ms: Some(*time_ms),
            disposition: facts.disposition(),
            silent: facts.is_silent(),
            erased,
            ..Entry::new(*revision, kind, facts.dialect, json.unwrap_or_else(placeholder))
        })
    }

    fn summary(&mut self, summary: &Summary) -> Result<Entry> {
        let text = self.part(summary.piece.part)?;
        let erased = text.is_none();
        let text = text.unwrap_or_else(|| ERASED.to_owned());
        let json = build::summary(summary.dialect, &text);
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
            erased,
            covers: Some(summary.covers),
            parsed: Box::new(parsed).into(),
            ..Entry::new(summary.piece.part.revision, EntryKind::Summary, summary.dialect, json)
        })
    }
}
