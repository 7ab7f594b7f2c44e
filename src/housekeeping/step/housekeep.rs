//! The public methods of [`Housekeep`]: setting it up, and taking its steps.

use super::flush::{Unfinished, interrupt};
use super::ticket::Stage;
use super::{Answer, Done, Housekeep, ModelCall, Move, Step, Ticket, When};
use crate::error::Result;
use crate::message::{Dialect, Spent};
use crate::policy::check::Check;
use crate::policy::flush::begin::DEFAULT_WORKSPACE;
use crate::policy::verdict::Verdict;
use crate::store::Session;

impl Housekeep {
    /// Sets up housekeeping for the occasion `when`. By default it asks you for model calls in the
    /// session's own dialect, and saves notes in the default workspace.
    pub fn new(when: When, check: Check) -> Self {
        Self {
            when,
            check: Check { flush: None, ..check },
            dialect: None,
            model_dialect: None,
            by_rule: false,
            model: None,
            flush_window: None,
            summary_window: None,
            workspace: DEFAULT_WORKSPACE.to_owned(),
            share_cache: false,
            tools: None,
            context: true,
            run: None,
            calls_tools: None,
            has_traits: false,
        }
    }

    setters! {
        /// Converts the context, and the messages for your model, to this dialect.
        dialect: Dialect,
        /// Sets the dialect of the model that writes notes and summaries, if it differs from the
        /// context's.
        model_dialect: Dialect,
        /// If this is true, notes and summaries are extracted from the text, and no model call is
        /// asked for. The default is false.
        by_rule: bool,
        /// Sets the name of your model, which is recorded with its notes, summaries and usage.
        model: into String,
        /// Sets the window of the model that runs flushes, in tokens, if it differs from the
        /// check's.
        flush_window: u64,
        /// Sets the window of the model that writes summaries, in tokens, if it differs from the
        /// check's.
        summary_window: u64,
        /// Sets the name of the workspace that holds the memory files.
        workspace: into String,
        /// Says that you can run a flush with the conversation's own system prompt and tools, so
        /// that the provider's prompt cache holds. The default is false. Not every flush can share
        /// the cache, and [`ModelCall::share_cache`] says when to do so.
        share_cache: bool,
        /// Sets the names of the tools that the model will have in a flush. See
        /// [`Begin::tools`](crate::Begin::tools).
        tools: Vec<String>,
    }

    /// Takes every step on this thread, and calls `model` for each model call that is needed. Give
    /// that call a time limit, such as [`ModelCall::deadline`]. If `model` panics, an open flush is
    /// interrupted.
    ///
    /// It cannot run a memory provider's own tools. For those, take the steps yourself.
    pub fn run(
        &self,
        session: &Session,
        mut model: impl FnMut(&ModelCall) -> Answer,
    ) -> Result<Done> {
        let mut open = Unfinished { session: session.clone(), flush: None };
        let mut step = self.start(session)?;
        loop {
            let (ticket, answer) = match step {
                Step::CallModel(ticket, call) => {
                    open.flush = ticket.flush();
                    (ticket, model(&call))
                }
                Step::RunTool(ticket, run) => {
                    let name = run.call.name;
                    (
                        ticket,
                        Answer::failed(format!("`Housekeep::run` cannot run the tool {name:?}")),
                    )
                }
                Step::Done(done) => {
                    open.flush = None;
                    return Ok(done);
                }
            };
            step = self.next(session, ticket, answer)?;
        }
    }

    /// Begins the housekeeping, and returns its first step. Usually nothing is due, and that step
    /// is [`Step::Done`].
    pub fn start(&self, session: &Session) -> Result<Step> {
        self.without_pause(session, self.begin(session, None)?)
    }

    /// Takes a step's ticket and the answer to that step, and returns the next step.
    ///
    /// A failed flush is not an error. A failed summary is, and so is a context that cannot be made
    /// to fit ([`ContextOverflow`](crate::ErrorCode::ContextOverflow)).
    pub fn next(&self, session: &Session, ticket: Ticket, answer: Answer) -> Result<Step> {
        self.without_pause(session, self.resume(session, ticket, answer)?)
    }

    /// Gives up, in place of answering a step. An open flush is interrupted, and nothing of a
    /// compaction is committed.
    pub fn cancel(&self, session: &Session, ticket: Ticket) -> Result<()> {
        self.must_have_issued(session, &ticket)?;
        ticket.flush().map_or(Ok(()), |flush| interrupt(session, flush))
    }

    fn without_pause(&self, session: &Session, mut next: Move) -> Result<Step> {
        loop {
            next = match next {
                Move::Step(step) => return Ok(step),
                Move::Planned(planned) => self.write(session, planned, self.writer(session))?,
            };
        }
    }

    /// `known` is the verdict, if the driver has just asked for it.
    pub(in crate::housekeeping) fn begin(
        &self,
        session: &Session,
        known: Option<&Verdict>,
    ) -> Result<Move> {
        Spent::check_model(self.model.as_deref())?;
        let is_due = || match known {
            Some(verdict) => Ok(verdict.compact),
            None => session.check(&self.check).map(|verdict| verdict.compact),
        };
        if self.when == When::BeforeCall && !is_due()? {
            return self.done(session, None, Done::default());
        }
        self.begin_flush(session)
    }

    pub(in crate::housekeeping) fn resume(
        &self,
        session: &Session,
        ticket: Ticket,
        answer: Answer,
    ) -> Result<Move> {
        Spent::check_model(self.model.as_deref())?;
        self.must_have_issued(session, &ticket)?;
        match ticket.stage {
            Stage::Flush(flushing) => self.resume_flush(session, flushing, answer),
            Stage::Summaries(summarising) => self.resume_summaries(session, *summarising, answer),
        }
    }
}
