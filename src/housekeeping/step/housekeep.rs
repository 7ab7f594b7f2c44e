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
    /// With your model, in the session's dialect and the default workspace.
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
        /// The dialect of the model that writes notes and summaries, if it is another.
        model_dialect: Dialect,
        /// Chooses notes and summaries by rule, and asks for no model call.
        by_rule: bool,
        /// The name of your model, for the record.
        model: into String,
        /// The window of the model that runs flushes, if it is not the check's.
        flush_window: u64,
        /// The window of the model that writes summaries, if it is not the check's.
        summary_window: u64,
        /// The name of the workspace that holds the memory files.
        workspace: into String,
        /// As [`Begin::share_cache`](crate::Begin::share_cache), where the flush has a cache to
        /// share. [`ModelCall::share_cache`] says whether it has.
        share_cache: bool,
        /// As [`Begin::tools`](crate::Begin::tools).
        tools: Vec<String>,
    }

    /// Takes every step on this thread, and calls `model` where one is needed. Give that call a
    /// time limit, such as [`ModelCall::deadline`]. If it panics, an open flush is interrupted.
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

    /// Returns the first step. Usually nothing is due, and that is [`Step::Done`].
    pub fn start(&self, session: &Session) -> Result<Step> {
        self.without_pause(session, self.begin(session, None)?)
    }

    /// Takes the answer to a step, and returns the next one.
    ///
    /// A failed flush is no error. A failed summary is, and so is a context that cannot be made to
    /// fit ([`ContextOverflow`](crate::ErrorCode::ContextOverflow)).
    pub fn next(&self, session: &Session, ticket: Ticket, answer: Answer) -> Result<Step> {
        self.without_pause(session, self.resume(session, ticket, answer)?)
    }

    /// Gives up. An open flush is interrupted, and nothing of a compaction is committed.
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
