//! The steps of a compaction: its plan, a model call for each piece to summarise, and its commit.

use super::call::Input;
use super::ticket::{Attempt, Stage, Summarising};
use super::{Answer, Done, Housekeep, ModelCall, Move, Planned, Step, When, Writer};
use crate::error::{Error, ErrorCode, Result};
use crate::extractive;
use crate::housekeeping::reduction::{LEAST_WINDOW, Question, Reduced, Reduction};
use crate::ids::FlushId;
use crate::message::{Dialect, Spent};
use crate::policy::compaction::Compact;
use crate::policy::compaction::commit::{EXTRACTIVE, RUNTIME};
use crate::policy::compaction::plan::CompactionPlan;
use crate::policy::compaction::segment::Segment;
use crate::projection::context::Context;
use crate::projection::usage::Purpose;
use crate::store::Session;
use crate::store::command::compacting;
use crate::view::records::Compaction;

/// How often a plan that another writer overtook is made.
const PLANS: u32 = 3;

impl Housekeep {
    fn mode(&self) -> Compact {
        match self.when {
            When::Overflow => Compact::Overflow,
            When::Manual => Compact::Manual,
            _ => Compact::Automatic,
        }
    }

    /// The model that the settings name for summaries.
    fn named<'a>(&self, session: &'a Session) -> Option<&'a String> {
        let summary = &session.settings().summary;
        summary.model.as_ref().or(summary.host_model.as_ref())
    }

    pub(super) fn writer(&self, session: &Session) -> Writer {
        let listed = || session.settings().providers.window(self.named(session)?);
        // The driver may lack the named model, and call its own.
        let window = self.summary_window.or_else(|| Some(listed()?.min(self.check.window)));
        if self.by_rule { Writer::Rule } else { Writer::Model { name: self.model.clone(), window } }
    }

    pub(super) fn begin_compaction(
        &self,
        session: &Session,
        flush: Option<FlushId>,
    ) -> Result<Move> {
        let since = flush.map(FlushId::revision);
        self.plan(session, Attempt { flush, since, number: 1, spent: Vec::new() })
    }

    fn plan(&self, session: &Session, mut attempt: Attempt) -> Result<Move> {
        if let Some(earlier) = self.writing(session, "commit").compaction_under_key()? {
            return self.conclude(session, attempt, Ok(earlier));
        }
        // A refusal says nothing of a context that has taken the place of the refused one.
        if let Some(since) = attempt.since.filter(|_| self.when == When::Overflow)
            && session.read(|stored, _| Ok(stored.state.reshaped > since))?
        {
            let cause = "the context has been reshaped since it was refused; send it as it is now";
            return self.conclude(session, attempt, Err(Error::new(ErrorCode::NoProgress, cause)));
        }
        match session.plan_compaction(&self.check, self.mode()) {
            Ok(plan) => {
                attempt.since.get_or_insert(plan.revision);
                Ok(Move::Planned(Planned { plan: plan.into(), attempt }))
            }
            Err(error) => self.conclude(session, attempt, Err(error)),
        }
    }

    pub(in crate::housekeeping) fn write(
        &self,
        session: &Session,
        Planned { plan, attempt }: Planned,
        writer: Writer,
    ) -> Result<Move> {
        match writer {
            Writer::Given { author, summaries } => {
                self.commit(session, plan, attempt, &summaries, &author)
            }
            Writer::Rule => {
                let summaries: Vec<_> =
                    plan.segments().iter().map(extractive::of_segment).collect();
                self.commit(session, plan, attempt, &summaries, EXTRACTIVE)
            }
            Writer::Model { name, window } => {
                let it = Summarising {
                    attempt,
                    planned: compacting::Ticket::of(&plan),
                    texts: Some(plan.texts()),
                    plan: Some(plan),
                    dialect: session
                        .read(|stored, now| Ok(self.spoken(&Context::at(stored, now)?)))?,
                    model: name,
                    summaries: Vec::new(),
                    reduction: Reduction::new(
                        window.unwrap_or(self.check.window.max(LEAST_WINDOW)),
                    ),
                };
                self.ask(session, it)
            }
        }
    }

    pub(super) fn resume_summaries(
        &self,
        session: &Session,
        mut it: Summarising,
        answer: Answer,
    ) -> Result<Move> {
        if !self.has_traits {
            // The driver has said which model it called.
            it.model.clone_from(&self.model);
        }
        let name = it.name().to_owned();
        match answer.into_reply(it.dialect)? {
            Ok(reply) => {
                reply.must_be_whole(&name)?;
                it.attempt.spent.extend(reply.spent(it.model.as_deref())?);
                it.reduction.add(&reply.text(), &name)?;
            }
            Err(error) => it.reduction.recover(error)?,
        }
        self.ask(session, it)
    }

    /// Asks for the next piece's summary, or commits if there is none left.
    fn ask(&self, session: &Session, mut it: Summarising) -> Result<Move> {
        let (name, planned, mode) = (it.name().to_owned(), it.planned, self.mode());
        let again = || session.segment_texts(planned, &self.check, mode);
        let texts =
            session.still_planned(planned).and_then(|()| it.texts.take().map_or_else(again, Ok));
        let texts = match texts {
            Ok(texts) => texts,
            Err(error) => return self.conclude(session, it.attempt, Err(error)),
        };
        while let Some(segment) = texts.get(it.summaries.len()) {
            match it.reduction.next(segment, &name)? {
                Reduced::Summary(summary) => it.summaries.push(summary),
                Reduced::Ask(question) => {
                    let call = self.summary_call(session, it.dialect, question);
                    let stage =
                        Stage::Summaries(Box::new(Summarising { texts: Some(texts), ..it }));
                    return Ok(Move::Step(Step::CallModel(self.ticket(session, stage)?, call)));
                }
            }
        }
        let again = || session.plan_again(planned, &self.check, mode).map(Box::new);
        let plan = match it.plan.map_or_else(again, Ok) {
            Ok(plan) => plan,
            Err(error) => return self.conclude(session, it.attempt, Err(error)),
        };
        let or_by_rule = |(summary, segment): (Option<String>, &Segment)| {
            summary.unwrap_or_else(|| extractive::of_segment(segment))
        };
        let summaries: Vec<_> =
            it.summaries.into_iter().zip(plan.segments()).map(or_by_rule).collect();
        self.commit(session, plan, it.attempt, &summaries, it.model.as_deref().unwrap_or(RUNTIME))
    }

    fn summary_call(&self, session: &Session, dialect: Dialect, question: Question) -> ModelCall {
        let Question { instructions, text, max_tokens } = question;
        let (system, text) = match self.has_system_message(dialect) {
            true => (instructions, text),
            false => (String::new(), format!("{instructions}\n\n<record>\n{text}\n</record>")),
        };
        ModelCall {
            purpose: Purpose::Summary,
            dialect,
            tools: Vec::new(),
            max_tokens: Some(max_tokens),
            model: self.named(session).cloned(),
            flush: None,
            deadline: None,
            share_cache: false,
            system,
            input: Input::Text(text),
        }
    }

    fn commit(
        &self,
        session: &Session,
        mut plan: Box<CompactionPlan>,
        mut attempt: Attempt,
        summaries: &[String],
        author: &str,
    ) -> Result<Move> {
        for it in &mut attempt.spent {
            it.model = it.model.as_deref().map(Spent::clipped);
        }
        plan.spent = attempt.spent;
        attempt.spent = plan.all_spent();
        let committed = self.writing(session, "commit").commit_compaction(&plan, summaries, author);
        self.conclude(session, attempt, committed)
    }

    fn conclude(
        &self,
        session: &Session,
        attempt: Attempt,
        outcome: Result<Compaction>,
    ) -> Result<Move> {
        let done = match outcome {
            Ok(compaction) => Done { compaction: Some(compaction), ..Done::default() },
            Err(error) if error.code() == ErrorCode::NoProgress => {
                Done { no_progress: Some(error), ..Done::default() }
            }
            Err(error) if error.code() == ErrorCode::StalePlan && attempt.number < PLANS => {
                return self.plan(session, Attempt { number: attempt.number + 1, ..attempt });
            }
            // The last attempt is stale too if its step is repeated after it has committed.
            Err(error) => match self.writing(session, "commit").compaction_under_key()? {
                Some(compaction) => Done { compaction: Some(compaction), ..Done::default() },
                None => return Err(error),
            },
        };
        self.done(session, attempt.flush, done)
    }
}
