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

/// The facts of a flush. None of its content is here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Flush {
    /// Its id.
    pub flush: FlushId,
    /// The cycle in which it began.
    pub cycle: Cycle,
    /// When in the turn it ran.
    pub phase: FlushPhase,
    /// `None` while it is open.
    pub outcome: Option<FlushOutcome>,
    /// What ended it.
    pub ended_by: Option<EndedBy>,
    /// Why it began.
    pub trigger: FlushTrigger,
    /// When it began.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
    /// Its view starts from the context at this revision.
    pub boundary: Revision,
    /// The context window.
    pub window: u64,
    /// The projected tokens when it began.
    pub projected_tokens: u64,
    /// The flush threshold.
    pub flush_at: i64,
    /// The compaction threshold.
    pub compact_at: i64,
    /// The model that it was to use, or `extractive`, if the store was told.
    pub model: Option<String>,
    /// The workspace that holds its memory file.
    pub workspace: Option<String>,
    /// Its memory file, within that workspace.
    pub path: Option<String>,
    /// How many notes it logged.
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

/// The private text of a flush that is not in its view.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FlushNotes {
    /// What it saved to the memory file, in order.
    pub notes: Vec<String>,
    /// What its runner said when it failed.
    pub error: Option<String>,
}

/// What a compaction did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Compaction {
    /// That of its event. A rewind to the one before undoes it.
    pub revision: Revision,
    /// The cycle that it ended.
    pub cycle: Cycle,
    /// The tokens before it, as a check counts them.
    pub tokens_before: u64,
    /// The estimate of the context after it.
    pub tokens_after: u64,
    /// What that context is known to have beyond its estimate.
    pub extra_tokens_after: u64,
    /// The part of `tokens_before` that no compaction can free: system prompt and tools.
    pub overhead: u64,
    /// Why it ran.
    pub trigger: CompactionTrigger,
    /// When it was made.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
    /// The window, unless the caller chose the cut.
    pub window: Option<u64>,
    /// The flush threshold, likewise.
    pub flush_at: Option<i64>,
    /// The compaction threshold, likewise.
    pub compact_at: Option<i64>,
    /// The tokens that it aimed for, likewise.
    pub target: Option<u64>,
    /// The results, calls and other messages that it shortened.
    pub trimmed: Vec<Revision>,
    /// The results and calls of which it left only a placeholder.
    pub emptied: Vec<Revision>,
    /// The first and last revision of each summary that it wrote.
    pub summarised: Vec<(Revision, Revision)>,
    /// What wrote those: a model, `extractive`, `runtime` or `import`.
    pub summarised_by: String,
    /// Whether the protections of the newest rounds or results gave way.
    pub last_resort: bool,
    /// The flush that completed before it in its cycle.
    pub flush: Option<FlushId>,
    /// Why none did.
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
