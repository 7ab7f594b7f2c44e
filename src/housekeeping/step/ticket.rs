//! What one step leaves for the next, beside what is in the log. All of it can travel as text.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Housekeep, When};
use crate::error::{Error, Result};
use crate::housekeeping::reduction::Reduction;
use crate::ids::{FlushId, Revision, SessionId};
use crate::message::{Dialect, Spent, ToolCall};
use crate::policy::compaction::plan::CompactionPlan;
use crate::policy::compaction::segment::SegmentText;
use crate::store::Session;
use crate::store::command::compacting;

/// An opaque record of how far housekeeping has come. Give it back with the answer to its step.
///
/// It can be serialised, so that another process takes the next step. It may hold parts of
/// summaries, so keep it from users and logs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    session: SessionId,
    when: When,
    pub(super) stage: Stage,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    Flush(Flushing),
    Summaries(Box<Summarising>),
}

impl Ticket {
    /// The flush that waits for the answer.
    pub(in crate::housekeeping) fn flush(&self) -> Option<FlushId> {
        match &self.stage {
            Stage::Flush(it) => Some(it.flush),
            Stage::Summaries(_) => None,
        }
    }
}

/// How far a flush has come.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Flushing {
    pub flush: FlushId,
    pub dialect: Dialect,
    pub shares_cache: bool,
    pub has_system_message: bool,
    /// How often the provider has refused its view as too long.
    pub refusals: u32,
    /// The replies so far.
    pub rounds: u64,
    /// The calls of the last reply that have no result yet. With none, the model is asked.
    pub waiting: VecDeque<Waiting>,
}

/// A tool call that has no result yet.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub key: String,
    pub dialect: Dialect,
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// The result, if the tool is none of the flush's.
    pub refusal: Option<String>,
}

impl Waiting {
    pub(super) fn call(&self) -> ToolCall {
        ToolCall::new(&self.id, &self.name, &self.arguments)
    }
}

/// How far the summaries of a compaction have come.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Summarising {
    pub attempt: Attempt,
    pub planned: compacting::Ticket,
    /// A ticket that has travelled as text has lost these two, and they are made again.
    #[serde(skip)]
    pub plan: Option<Box<CompactionPlan>>,
    #[serde(skip)]
    pub texts: Option<Arc<[SegmentText]>>,
    pub dialect: Dialect,
    pub model: Option<String>,
    /// `None` for one that is to be extracted from the text.
    pub summaries: Vec<Option<String>>,
    /// How far the summary of the next segment has come.
    pub reduction: Reduction,
}

impl Summarising {
    pub(super) fn name(&self) -> &str {
        self.model.as_deref().unwrap_or("the model")
    }
}

/// One attempt at a compaction. It is carried over when a stale plan is made again.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub flush: Option<FlushId>,
    /// The revision of the flush or of the first plan, once there is either.
    pub since: Option<Revision>,
    pub number: u32,
    /// Summaries that came too late were paid for all the same.
    pub spent: Vec<Spent>,
}

impl Housekeep {
    pub(super) fn ticket(&self, session: &Session, stage: Stage) -> Result<Ticket> {
        Ok(Ticket { session: id_of(session)?, when: self.when, stage })
    }

    pub(super) fn must_have_issued(&self, session: &Session, ticket: &Ticket) -> Result<()> {
        if ticket.session != id_of(session)? {
            return Err(Error::bad_request("ticket: it was issued for another session"));
        }
        if ticket.when != self.when {
            return Err(Error::bad_request("when: the ticket was issued for another occasion"));
        }
        Ok(())
    }
}

fn id_of(session: &Session) -> Result<SessionId> {
    session.read(|stored, _| Ok(stored.state.id))
}
