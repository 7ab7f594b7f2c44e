//! How the [`Housekeeper`] takes the steps on tokio: it calls the models, keeps time, and cancels.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::housekeeper::Housekeeper;
use super::memory::ToolContext;
use super::model::Model;
use super::step::{
    Answer, Done, Housekeep, ModelCall, Move, Planned, Step, ToolRun, Unfinished, When, Writer,
};
use super::summarizer::{ModelSummarizer, Summarizer};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::FlushId;
use crate::message::Spent;
use crate::policy::check::{Check, FlushPlan, Persists};
use crate::policy::compaction::plan::CompactionPlan;
use crate::policy::settings::Settings;
use crate::policy::thresholds::{HostValues, Thresholds};
use crate::store::{AsyncSession, Session};

/// Dropping it, with the future that runs the flush, leaves nothing open.
struct Claim(Unfinished);

impl Drop for Claim {
    fn drop(&mut self) {
        // The write goes to the blocking pool. A pool that is shutting down drops the closure,
        // which has the same effect.
        if let (Some(_), Ok(runtime)) = (self.0.flush, tokio::runtime::Handle::try_current()) {
            let open = Unfinished { session: self.0.session.clone(), flush: self.0.flush.take() };
            runtime.spawn_blocking(move || drop(open));
        }
    }
}

impl Claim {
    /// It is noted on the blocking thread, so that it holds even if nobody awaits the step any more.
    fn of(mut self, next: Move) -> (Move, Self) {
        self.0.flush = match &next {
            Move::Step(Step::CallModel(ticket, _) | Step::RunTool(ticket, _)) => ticket.flush(),
            _ => None,
        };
        (next, self)
    }
}

type Work = Box<dyn FnOnce(&Housekeep, &Session) -> Result<Move> + Send>;

impl Housekeeper {
    /// Takes every step. `begin` makes the first move, and what else it finds is returned as well.
    /// The usual case takes one trip to the blocking pool.
    pub(super) async fn drive<T: Send + 'static>(
        &self,
        session: &AsyncSession,
        check: &Check,
        when: When,
        begin: fn(&Housekeep, &Session) -> Result<(T, Move)>,
    ) -> Result<(T, Done)> {
        let session = &AsyncSession(session.0.unguarded());
        let how = Arc::new(self.request(session.0.settings(), check, when));
        let (it, claim) =
            (how.clone(), Claim(Unfinished { session: session.0.clone(), flush: None }));
        let begin = move |session: &Session| {
            let (found, next) = begin(&it, session)?;
            Ok((found, claim.of(next)))
        };
        let (found, (mut next, mut claim)) = session.run(begin).await?;
        let mut model = None;
        loop {
            let work: Work = match next {
                Move::Step(Step::Done(done)) => return Ok((found, done)),
                Move::Step(Step::CallModel(ticket, call)) => {
                    let asked = self.ask(session.0.settings(), &call, &mut model);
                    let answer = while_open(session, call.flush.zip(call.deadline), asked).await;
                    Box::new(move |how, session| how.resume(session, ticket, answer))
                }
                Move::Step(Step::RunTool(ticket, run)) => {
                    let flush = Some((run.flush, run.deadline));
                    let answer = while_open(session, flush, self.run_tool(session, run)).await;
                    Box::new(move |how, session| how.resume(session, ticket, answer))
                }
                Move::Planned(planned) => {
                    let writer = self.writer(session, &planned, &mut model).await?;
                    Box::new(move |how, session| how.write(session, planned, writer))
                }
            };
            let how = how.clone();
            (next, claim) = session.run(move |session| Ok(claim.of(work(&how, session)?))).await?;
        }
    }

    fn request(&self, settings: &Settings, check: &Check, when: When) -> Housekeep {
        let mut it = Housekeep::new(when, check.clone()).workspace(&self.workspace);
        if settings.flush.enabled && it.check.plan == FlushPlan::default() {
            let plan = self.memory.plan(&HostValues::resolve(settings, check.window));
            it.check.plan = plan.unwrap_or_else(|| FlushPlan::default().persists(Persists::None));
        }
        let exact = Thresholds::resolve(settings, &it.check).values.model;
        let (window, calls_tools) = self.models.abilities(exact.as_deref(), settings);
        it.model = self.models.session.first().map(|model| Spent::clipped(model.name()));
        it.by_rule = it.model.is_none() && exact.is_none();
        (it.flush_window, it.calls_tools, it.has_traits) = (window, Some(calls_tools), true);
        match &self.shared {
            Some(shared) => {
                it.share_cache(true).tools(shared.tools.iter().map(|it| it.name.clone()).collect())
            }
            None => it,
        }
    }

    /// `chosen` is the model of this flush or these summaries, once that is known.
    async fn ask(
        &self,
        settings: &Settings,
        call: &ModelCall,
        chosen: &mut Option<Arc<dyn Model>>,
    ) -> Result<Answer> {
        let model = match (chosen.take(), &call.model) {
            (Some(model), _) => Some(model),
            (None, Some(name)) => Some(self.models.named(name, settings)?),
            (None, None) => self.models.of_session(),
        };
        let none = || Error::new(ErrorCode::BadSettings, "the housekeeper was given no model");
        let model = chosen.insert(model.ok_or_else(none)?);
        let (system, tools) = match self.shared.as_deref().filter(|_| call.share_cache) {
            Some(shared) => (&*shared.system_prompt, &shared.tools),
            None => (call.system(), &call.tools),
        };
        let request = call.request_with(system, tools, model.calls_tools());
        model.complete(&request).await.map(Answer::from)
    }

    async fn run_tool(&self, session: &AsyncSession, run: ToolRun) -> Result<Answer> {
        let context = ToolContext { session: session.clone(), flush: run.flush, key: run.key };
        match self.memory.call(&run.call, &context).await {
            Err(error) if error.code() == ErrorCode::BadRequest => Ok(Answer::mistake(&error)),
            result => result.map(Answer::text),
        }
    }

    /// Runs the hook, and chooses what writes the summaries. A model is left in `chosen`.
    async fn writer(
        &self,
        session: &AsyncSession,
        planned: &Planned,
        chosen: &mut Option<Arc<dyn Model>>,
    ) -> Result<Writer> {
        if let Some(hook) = &self.hook {
            hook(session, &planned.plan).await;
        }
        let (plan, settings) = (&*planned.plan, session.0.settings());
        if let Some(summarizer) = &self.summarizer {
            return written_by(&**summarizer, plan).await;
        }
        let named = |name: &String| self.models.named(name, settings);
        let own = settings.summary.model.as_ref().map(named).transpose()?;
        // OpenClaw's setting may name a model that only OpenClaw can call.
        if let (None, Some(Ok(model))) = (&own, settings.summary.host_model.as_ref().map(named)) {
            match written_by(&ModelSummarizer::new(model, plan.check.window), plan).await {
                Ok(summaries) => return Ok(summaries),
                Err(cause) => tracing::warn!("compaction.model is passed over: {cause}"),
            }
        }
        *chosen = own.or_else(|| self.models.of_session());
        Ok(chosen.as_ref().map_or(Writer::Rule, |model| Writer::Model {
            name: Some(model.name().to_owned()),
            window: model.window(),
        }))
    }
}

async fn written_by(summarizer: &dyn Summarizer, plan: &CompactionPlan) -> Result<Writer> {
    let mut summaries = Vec::new();
    for segment in plan.segments() {
        summaries.push(summarizer.summarize(segment).await?);
    }
    Ok(Writer::Given { author: summarizer.name().to_owned(), summaries })
}

/// Gives up on `work` at its flush's deadline, or once anything else has ended that flush.
async fn while_open(
    session: &AsyncSession,
    flush: Option<(FlushId, DateTime<Utc>)>,
    work: impl Future<Output = Result<Answer>>,
) -> Answer {
    let Some((flush, deadline)) = flush else { return work.await.unwrap_or_else(Answer::error) };
    let left = deadline.timestamp_millis().saturating_sub(session.0.now_ms());
    tokio::select! {
        answer = work => answer.unwrap_or_else(Answer::error),
        error = ended_elsewhere(session, flush) => Answer::error(error),
        () = tokio::time::sleep(Duration::from_millis(left.max(0) as u64)) => {
            Answer::failed("the flush did not finish before its deadline")
        }
    }
}

async fn ended_elsewhere(session: &AsyncSession, flush: FlushId) -> Error {
    let mut watch = session.0.watch();
    loop {
        watch.mark_seen();
        let look = move |it: &Session| it.read(|stored, _| stored.state.must_be_open(flush));
        if let Err(error) = session.run(look).await {
            return error;
        }
        watch.changed().await;
    }
}
