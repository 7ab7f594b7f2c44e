//! What is on record of a session's flushes and compactions.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{Content, ERASED, time};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Compacted, CompactionTrigger, Fact, PrivateFact};
use crate::event::flush::{
    EndedBy, FlushBegan, FlushOutcome, FlushPhase, FlushSkip, FlushTrigger, MemoryFile,
};
use crate::event::snapshot::{Item, SummaryKind};
use crate::ids::{Cycle, FlushId, Revision};
use crate::projection::flush_view;

/// The record of one flush, a hidden turn in which the model saves notes. It has none of the
/// flush's messages or notes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Flush {
    /// The id of the flush.
    pub flush: FlushId,
    /// The cycle in which the flush began.
    pub cycle: Cycle,
    /// Whether the flush ran before or after the model's reply.
    pub phase: FlushPhase,
    /// How the flush ended. `None` while it is open.
    pub outcome: Option<FlushOutcome>,
    /// What ended the flush. `None` while it is open.
    pub ended_by: Option<EndedBy>,
    /// Why the flush began.
    pub trigger: FlushTrigger,
    /// When the flush began.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
    /// The flush was shown the context as it stood at this revision.
    pub boundary: Revision,
    /// The size of the context window that it was begun with, in tokens.
    pub window: u64,
    /// The tokens that the context had when the flush began, as a check counts them.
    pub projected_tokens: u64,
    /// The flush threshold at that time, in tokens.
    pub flush_at: i64,
    /// The compaction threshold at that time, in tokens.
    pub compact_at: i64,
    /// The model that the flush was to use, or `extractive` if its notes were extracted from the
    /// text without a model. `None` if the store was not told.
    pub model: Option<String>,
    /// The name of the workspace that holds its memory file. `None` if the memory provider stores
    /// notes through its own tools.
    pub workspace: Option<String>,
    /// The path of its memory file within that workspace. `None` if it has no memory file.
    pub path: Option<String>,
    /// How many notes the flush recorded in the log.
    pub notes: u64,
}

impl Flush {
    pub(super) fn begun(flush: FlushId, time_ms: i64, began: &FlushBegan) -> Self {
        Self {
            flush,
            cycle: began.cycle,
            phase: began.phase,
            outcome: None,
            ended_by: None,
            trigger: began.trigger,
            time: time(time_ms),
            boundary: began.boundary,
            window: began.window,
            projected_tokens: began.projected_tokens,
            flush_at: began.flush_at,
            compact_at: began.compact_at,
            model: began.model.clone(),
            workspace: began.memory.as_ref().map(|memory| memory.workspace.clone()),
            path: began.memory.as_ref().map(MemoryFile::path),
            notes: 0,
        }
    }
}

/// The notes that a flush saved, and the error that it ended with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FlushNotes {
    /// The text of each note, oldest first. An erased note reads `[erased]`.
    pub notes: Vec<String>,
    /// The error text that was given when the flush was ended. `None` if there was none.
    pub error: Option<String>,
}

/// The record of one compaction: why it ran, what it trimmed and summarised, and how much it freed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Compaction {
    /// The revision of the compaction's event. A rewind to the revision before it undoes the
    /// compaction.
    pub revision: Revision,
    /// The cycle that the compaction ended.
    pub cycle: Cycle,
    /// The tokens that the context had before the compaction, as a check counts them.
    pub tokens_before: u64,
    /// The estimated tokens of the context after the compaction.
    pub tokens_after: u64,
    /// The tokens that the compacted context is known to have beyond `tokens_after`, as system
    /// messages and dense text such as base64 have.
    pub extra_tokens_after: u64,
    /// The part of `tokens_before` that no compaction can free: the system prompt and the tools.
    pub overhead: u64,
    /// Why the compaction ran.
    pub trigger: CompactionTrigger,
    /// When the compaction was made.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
    /// The size of the context window that it was planned for, in tokens. `None` if turnstore did
    /// not plan it, because the caller chose the cut or it was imported.
    pub window: Option<u64>,
    /// The flush threshold, in tokens. `None` if turnstore did not plan the compaction.
    pub flush_at: Option<i64>,
    /// The compaction threshold, in tokens. `None` if turnstore did not plan the compaction.
    pub compact_at: Option<i64>,
    /// The tokens that it aimed to leave in the context. `None` if turnstore did not plan the
    /// compaction.
    pub target: Option<u64>,
    /// The revisions of the tool results, calls and other messages that it shortened.
    pub trimmed: Vec<Revision>,
    /// The revisions of the tool results and calls that it cut down to a placeholder.
    pub emptied: Vec<Revision>,
    /// For each summary that it wrote, the first and last revision that the summary stands for.
    pub summarised: Vec<(Revision, Revision)>,
    /// What wrote the summaries: the name of a model, `extractive` if they were extracted from the
    /// text without a model, `runtime` if the caller gave them, or `import`.
    pub summarised_by: String,
    /// Whether it had to trim or summarise some of the newest rounds or tool results, which are
    /// normally left whole.
    pub last_resort: bool,
    /// The flush that completed earlier in the same cycle, if the store has one.
    pub flush: Option<FlushId>,
    /// Why no flush completed in that cycle. `None` if one did, or if this compaction was imported,
    /// was inherited by a fork, or was of a flush's own view.
    pub flush_skipped: Option<FlushSkip>,
}

impl Compaction {
    pub(crate) fn of(event: &Event) -> Option<Self> {
        let it @ Compacted { planned, snapshot, .. } = event.fact.compacted()?;
        let revision = event.common.revision;
        let (mut trimmed, mut emptied, mut summarised) = (Vec::new(), Vec::new(), Vec::new());
        for item in &snapshot.items {
            match item {
                Item::Trimmed(result, trim) if trim.piece.part.revision == revision => {
                    if trim.emptied { &mut emptied } else { &mut trimmed }.push(*result);
                }
                Item::Summary(summary)
                    if summary.piece.part.revision == revision
                        && summary.kind == SummaryKind::Account =>
                {
                    summarised.push(summary.covers);
                }
                _ => {}
            }
        }
        Some(Self {
            revision,
            cycle: it.cycle,
            tokens_before: it.tokens_before,
            tokens_after: snapshot.standing.load.estimate,
            extra_tokens_after: snapshot.standing.load.extras.unreported.tokens,
            overhead: it.overhead,
            trigger: it.trigger,
            time: time(event.time_ms()),
            window: planned.map(|planned| planned.window),
            flush_at: planned.map(|planned| planned.flush_at),
            compact_at: planned.map(|planned| planned.compact_at),
            target: planned.map(|planned| planned.target),
            trimmed,
            emptied,
            summarised,
            summarised_by: it.author.clone(),
            last_resort: it.last_resort,
            flush: it.flush,
            flush_skipped: it.flush_skipped,
        })
    }
}

/// The flushes that begin among `events`.
pub(crate) fn flushes(events: impl Iterator<Item = Result<Event>>) -> Result<Vec<Flush>> {
    let mut flushes: Vec<Flush> = Vec::new();
    for event in events {
        let event = event?;
        let Fact::Private(id, fact) = &event.fact else { continue };
        match (fact, flushes.last_mut().filter(|flush| flush.flush == *id)) {
            (PrivateFact::Began(began), _) => {
                flushes.push(Flush::begun(*id, event.time_ms(), began))
            }
            (PrivateFact::Note(_), Some(flush)) => flush.notes += 1,
            (PrivateFact::Ended(ended), Some(flush)) => {
                (flush.outcome, flush.ended_by) = (Some(ended.outcome), Some(ended.by));
            }
            _ => {}
        }
    }
    Ok(flushes)
}

pub(crate) fn notes(
    content: &dyn Content,
    flush: FlushId,
    revision: Revision,
) -> Result<FlushNotes> {
    flush_view::began(content, flush, revision)?;
    let mut found = FlushNotes::default();
    for event in flush_view::own_events(content, flush, revision)? {
        let text = || -> Result<_> {
            let part = content.content(event.common.revision)?.pop();
            Ok(part.map(|text| text.unwrap_or_else(|| ERASED.to_owned())))
        };
        match event.fact {
            Fact::Private(_, PrivateFact::Note(_)) => found.notes.extend(text()?),
            Fact::Private(_, PrivateFact::Ended(_)) => found.error = text()?,
            _ => {}
        }
    }
    Ok(found)
}
