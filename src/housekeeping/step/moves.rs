//! What a step hands back to its driver: the next thing to do, or the report that all is done.

use super::ticket::{Attempt, Ticket};
use super::{Housekeep, ModelCall, ToolRun};
use crate::error::{Error, Result};
use crate::ids::FlushId;
use crate::policy::compaction::plan::CompactionPlan;
use crate::projection::events;
use crate::store::Session;
use crate::view::entries::Select;
use crate::view::entry::Entry;
use crate::view::records::{self, Compaction, Flush, FlushNotes};

/// What [`Housekeep`] needs you to do next.
#[derive(Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "there is one at a time, and callers match on it")]
pub enum Step {
    /// Call your model, and give the ticket and the model's reply to [`Housekeep::next`].
    CallModel(Ticket, ModelCall),
    /// Run one of your memory provider's own tools, and give the ticket and the tool's result to
    /// [`Housekeep::next`]. The built-in `remember` needs no such step.
    RunTool(Ticket, ToolRun),
    /// Housekeeping has finished.
    Done(Done),
}

/// The result of housekeeping: the context to send, and what was done to make it fit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Done {
    /// The messages to send to the model. It is empty for
    /// [`When::AfterReply`](super::When::AfterReply) and
    /// [`When::BeforeReset`](super::When::BeforeReset).
    pub context: Vec<Entry>,
    /// The flush that ran, or `None` if none did.
    pub flushed: Option<Flushed>,
    /// The compaction that ran, or `None` if none did.
    pub compaction: Option<Compaction>,
    /// If a compaction was called for but did not run, the reason. The turn can still go on.
    pub no_progress: Option<Error>,
}

/// A flush that the housekeeper ran. It is private: show none of it to the user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Flushed {
    /// The record of the flush, with its outcome.
    pub flush: Flush,
    /// The notes that the flush saved, and its error if it failed.
    pub saved: FlushNotes,
}

/// A step, or the pause in which a driver may choose what writes a plan's summaries.
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub(in crate::housekeeping) enum Move {
    Step(Step),
    Planned(Planned),
}

/// A plan that waits for its summaries.
pub(in crate::housekeeping) struct Planned {
    pub plan: Box<CompactionPlan>,
    pub(super) attempt: Attempt,
}

/// What writes the summaries of a plan.
pub(in crate::housekeeping) enum Writer {
    Rule,
    Model { name: Option<String>, window: Option<u64> },
    Given { author: String, summaries: Vec<String> },
}

impl Housekeep {
    pub(super) fn done(
        &self,
        session: &Session,
        flush: Option<FlushId>,
        mut done: Done,
    ) -> Result<Move> {
        if let Some(flush) = flush {
            done.flushed = flushed(session, flush)?;
        }
        if self.has_context() {
            done.context =
                session.context_with(&Select { dialect: self.dialect, ..Select::default() })?;
        }
        Ok(Move::Step(Step::Done(done)))
    }
}

fn flushed(session: &Session, id: FlushId) -> Result<Option<Flushed>> {
    session.read(|stored, revision| {
        let flush = records::flushes(events(stored, id.revision(), revision))?.into_iter().next();
        flush
            .map(|flush| Ok(Flushed { flush, saved: records::notes(stored, id, revision)? }))
            .transpose()
    })
}
