//! The steps of a flush: its claim, the rounds of its silent turn, and its end however that comes.

use std::collections::{HashSet, VecDeque};

use serde::Deserialize;
use serde_json::json;

use super::answer::{Reply, model_failed};
use super::call::Input;
use super::ticket::{Flushing, Stage, Waiting};
use super::{Answer, Done, Housekeep, ModelCall, Move, Step, ToolRun, When};
use crate::error::{Error, ErrorCode, Result};
use crate::event::flush::{FlushOutcome, FlushPhase};
use crate::extractive;
use crate::housekeeping::model::ModelReply;
use crate::housekeeping::too_long::TooLong;
use crate::ids::FlushId;
use crate::message::{Role, Spent, ToolCall, build, clip, edit};
use crate::policy::append::Append;
use crate::policy::check::Check;
use crate::policy::compaction::Compact;
use crate::policy::compaction::commit::EXTRACTIVE;
use crate::policy::flush::begin::{Begin, Begun};
use crate::policy::prompts::REMEMBER;
use crate::policy::thresholds::Thresholds;
use crate::projection::context::Context;
use crate::projection::flush_view;
use crate::projection::usage::Purpose;
use crate::recall::briefing;
use crate::silence::NO_REPLY;
use crate::store::Session;
use crate::view::entries::Select;
use crate::view::entry::Entry;

/// The most of a failure's text that is logged.
const ERROR_TOKENS: u64 = 500;
/// How often a view that is refused as too long is made smaller.
const REFUSALS: u32 = 2;

/// What a flush takes in next.
enum Given {
    Beginning,
    Reply(Reply),
    Result(String, bool),
    Refusal(TooLong),
}

enum Asked {
    Model(ModelCall),
    Tool(ToolRun),
}

impl Housekeep {
    pub(super) fn begin_flush(&self, session: &Session) -> Result<Move> {
        let how = self.formed(session)?;
        let flush = match self.writing(session, "begin").begin_flush(&self.check, &how) {
            Ok(begun) => begun.flush,
            Err(error) => match error.code() {
                ErrorCode::FlushOpen | ErrorCode::AlreadyFlushed | ErrorCode::NotDue => {
                    return self.after_flush(session, None);
                }
                _ => return Err(error),
            },
        };
        let flushing = session.read(|stored, _| {
            let context = Context::at(stored, flush.revision())?;
            let dialect = self.spoken(&context);
            // Many chat templates take one system message only.
            let has_one = context.slots.iter().any(|slot| slot.has_role(Role::System));
            Ok(Flushing {
                flush,
                dialect,
                shares_cache: how.share_cache,
                has_system_message: self.has_system_message(dialect)
                    && (self.has_traits || !has_one),
                refusals: 0,
                rounds: 0,
                waiting: VecDeque::new(),
            })
        });
        match flushing {
            Ok(flushing) => self.go_on(session, flushing, Ok(Given::Beginning)),
            Err(error) => self.end(session, flush, Some(error)),
        }
    }

    /// The flush in the best form that its model and its provider allow.
    fn formed(&self, session: &Session) -> Result<Begin> {
        let phase =
            if self.when.compacts() { FlushPhase::Preflight } else { FlushPhase::PostReply };
        let is_forced = !matches!(self.when, When::BeforeCall | When::AfterReply);
        let plain = Begin {
            runner: if self.by_rule { Some(EXTRACTIVE.to_owned()) } else { self.model.clone() },
            window: self.flush_window,
            by_rule: self.by_rule,
            ..Begin::new(phase).force(is_forced).workspace(&self.workspace)
        };
        if self.by_rule {
            return Ok(plain);
        }
        let settings = session.settings();
        let exact = Thresholds::resolve(settings, &self.check).values.model;
        let listed = || Some(settings.providers.endpoint(exact.as_ref()?).ok()?.calls_tools);
        let speaks_another = match (self.model_dialect, self.dialect) {
            (Some(model), Some(own)) => model != own,
            (Some(model), None) if self.share_cache => {
                model != session.read(|stored, now| Ok(Context::at(stored, now)?.dialect()))?
            }
            _ => false,
        };
        let share_cache = self.share_cache && exact.is_none() && !speaks_another;
        let tools = match self.calls_tools.or_else(listed) {
            Some(false) => Some(Vec::new()),
            // The names are those of the conversation's tools, which another model is not given.
            _ => self.tools.clone().filter(|_| share_cache == self.share_cache),
        };
        let best = Begin { share_cache, tools, ..plain.clone() };
        Ok(if best.form(&self.check).is_some() { best } else { plain })
    }

    pub(super) fn resume_flush(
        &self,
        session: &Session,
        flushing: Flushing,
        answer: Answer,
    ) -> Result<Move> {
        let given = match flushing.waiting.front() {
            None => answer.into_reply(flushing.dialect)?.map(Given::Reply).or_else(|error| {
                let refusal =
                    TooLong::read(&error.to_string()).filter(|_| flushing.refusals < REFUSALS);
                refusal.map(Given::Refusal).ok_or(error)
            }),
            Some(call) => {
                answer.into_result(call.dialect)?.map(|(text, bad)| Given::Result(text, bad))
            }
        };
        self.go_on(session, flushing, given)
    }

    fn go_on(&self, session: &Session, mut it: Flushing, given: Result<Given>) -> Result<Move> {
        let flush = it.flush;
        let asked = given.and_then(|given| {
            let begun = session.read(|stored, _| {
                stored.state.must_be_open(flush)?;
                Begun::read(stored, flush)
            })?;
            Turn { how: self, session, begun, it: &mut it }.take(given)
        });
        let ticket = || self.ticket(session, Stage::Flush(it));
        match asked {
            Ok(Some(Asked::Model(call))) => Ok(Move::Step(Step::CallModel(ticket()?, call))),
            Ok(Some(Asked::Tool(run))) => Ok(Move::Step(Step::RunTool(ticket()?, run))),
            // Another answer has been given to this step, and whoever gave it is going on.
            Err(error) if error.code() == ErrorCode::KeyConflict && self.run.is_some() => {
                Err(Error::new(ErrorCode::KeyConflict, "ticket: it has had another answer"))
            }
            ended => self.end(session, flush, ended.err()),
        }
    }

    fn end(&self, session: &Session, flush: FlushId, error: Option<Error>) -> Result<Move> {
        let error = error.map(|error| clip(&error.to_string(), ERROR_TOKENS).to_owned());
        let outcome = if error.is_some() { FlushOutcome::Failed } else { FlushOutcome::Completed };
        close(session, flush, outcome, error.as_deref())?;
        self.after_flush(session, Some(flush))
    }

    fn after_flush(&self, session: &Session, flush: Option<FlushId>) -> Result<Move> {
        match self.when.compacts() {
            true => self.begin_compaction(session, flush),
            false => self.done(session, flush, Done::default()),
        }
    }
}

/// Interrupts its flush when dropped, so that no driver leaves one open.
pub(in crate::housekeeping) struct Unfinished {
    pub session: Session,
    pub flush: Option<FlushId>,
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(flush) = self.flush {
            // If this fails, the flush's deadline will end it.
            let _ = interrupt(&self.session, flush);
        }
    }
}

pub(super) fn interrupt(session: &Session, flush: FlushId) -> Result<()> {
    close(session, flush, FlushOutcome::Interrupted, None)
}

/// A user's message or the deadline may have ended it first.
fn close(session: &Session, flush: FlushId, how: FlushOutcome, error: Option<&str>) -> Result<()> {
    match session.unguarded().end_flush(flush, how, error) {
        Err(error) if error.code() != ErrorCode::FlushClosed => Err(error),
        _ => Ok(()),
    }
}

/// An open flush's silent turn.
struct Turn<'a> {
    how: &'a Housekeep,
    session: &'a Session,
    begun: Begun,
    it: &'a mut Flushing,
}

impl Turn<'_> {
    /// Goes on until it needs the driver. `None` if the turn is complete.
    fn take(&mut self, mut given: Given) -> Result<Option<Asked>> {
        loop {
            match given {
                Given::Beginning => self.prompt()?,
                Given::Reply(reply) => {
                    if !self.record(&reply)? {
                        return Ok(None);
                    }
                }
                Given::Result(text, is_error) => self.answer(&text, is_error)?,
                Given::Refusal(TooLong { tokens }) => {
                    self.it.refusals += 1;
                    self.shrink(&Check { refused_tokens: tokens, ..self.check() })?;
                }
            }
            let Begun { flush, deadline, .. } = self.begun;
            let limit = self.session.settings().flush.max_rounds;
            given = match self.it.waiting.front() {
                Some(Waiting { refusal: Some(_), .. }) => Given::Result(String::new(), true),
                Some(it) if self.is_own(&it.name) => {
                    match remember(&self.session.unguarded(), flush, &it.key, &it.arguments) {
                        Err(error) if error.code() == ErrorCode::BadRequest => {
                            Given::Result(error.to_string(), true)
                        }
                        saved => Given::Result(saved?, false),
                    }
                }
                Some(it) => {
                    let (call, key) = (it.call(), it.key.clone());
                    return Ok(Some(Asked::Tool(ToolRun { call, flush, key, deadline })));
                }
                None if self.it.rounds >= limit => {
                    let cause = format!("the model was still calling tools after {limit} rounds");
                    return Err(model_failed(cause));
                }
                None if self.how.by_rule => {
                    Given::Reply(Answer::from(self.choose_by_rule()?).into_reply(self.it.dialect)??)
                }
                None => return self.call().map(|call| Some(Asked::Model(call))),
            };
        }
    }

    /// Whether the store runs this tool itself.
    fn is_own(&self, tool: &str) -> bool {
        tool == REMEMBER && self.begun.path.is_some() && !self.how.has_traits
    }

    fn append(&self, what: &str, messages: &[String], how: Append) -> Result<()> {
        let flush = self.begun.flush;
        let session = self.how.writing(self.session, format_args!("{flush} {what}"));
        session.append_with(messages, &how.flush(flush)).map(drop)
    }

    /// The circumstances of a call of the flush's model.
    fn check(&self) -> Check {
        let Begun { flush, model, .. } = &self.begun;
        let listed = || self.session.settings().providers.window(model.as_ref()?);
        let window = self.how.flush_window.or_else(listed).unwrap_or(self.how.check.window);
        let overhead = self.how.check.overhead.filter(|_| self.it.shares_cache);
        Check { overhead, ..Check::new(window).flush(*flush) }
    }

    /// Compacts, without a model, a view that the provider has refused.
    fn shrink(&self, check: &Check) -> Result<()> {
        let what = format!("{} shrink {}", self.begun.flush, self.it.refusals);
        self.how.writing(self.session, what).compact(check, Compact::Overflow).map(drop)
    }

    fn prompt(&self) -> Result<()> {
        let (Begun { flush, prompt, system_prompt, .. }, how) = (&self.begun, self.how);
        if how.when == When::Overflow && !how.by_rule {
            // If nothing can go, the view may still fit without the runtime's prompt and tools.
            match self.shrink(&how.check.clone().flush(*flush)) {
                Err(error) if error.code() != ErrorCode::ContextOverflow => return Err(error),
                _ => {}
            }
        }
        let prompt = match self.it.has_system_message || system_prompt.is_empty() {
            true => prompt,
            false => &format!("{system_prompt}\n\n{prompt}"),
        };
        let dialect = self.it.dialect;
        self.append("prompt", &[build::user(dialect, prompt)], Append::default().dialect(dialect))
    }

    /// Logs a reply as it came. Returns whether it has calls.
    fn record(&mut self, reply: &Reply) -> Result<bool> {
        let (round, dialect) = (self.it.rounds, reply.dialect);
        let model = self.begun.model.as_deref().or(self.how.model.as_deref());
        let model = model.filter(|_| !self.how.by_rule);
        if !reply.messages.is_empty() {
            let how = Append {
                usage: reply.usage.clone(),
                usage_tokens: Some(reply.usage_tokens).filter(|tokens| *tokens > 0),
                model: model.map(Spent::clipped),
                ..Append::default().dialect(dialect)
            };
            self.append(&round.to_string(), &reply.messages, how)?;
        }
        reply.must_be_whole(model.unwrap_or("the model"))?;
        self.it.rounds = round.saturating_add(1);

        let Begun { tools, notes_in_reply, refusal, .. } = &self.begun;
        // A provider that has listed no tools is left to judge for itself.
        let is_listed = self.it.shares_cache || *notes_in_reply || !tools.is_empty();
        let results = reply.parsed.iter().flat_map(|it| &it.results);
        let answered: HashSet<_> = results.map(|result| &result.call_id).collect();
        let askers: Vec<_> =
            reply.messages.iter().map(|json| build::Asker::new(dialect, Some(json))).collect();
        let asked = reply.parsed.iter().zip(&askers);
        let calls = asked.flat_map(|(it, asker)| it.calls.iter().map(move |call| (call, asker)));
        let refusal = build::error_text(dialect, refusal);
        let mut has_calls = false;
        for (index, (call, asker)) in calls.enumerate() {
            has_calls = true;
            if answered.contains(&call.id) {
                continue;
            }
            let is_refused = is_listed && !tools.iter().any(|tool| tool.name == call.name);
            let ToolCall { id, name, arguments } = call.clone();
            let refusal = is_refused.then(|| asker.result(call, &refusal, true));
            let key = format!("{round}.{index}");
            self.it.waiting.push_back(Waiting { key, dialect, id, name, arguments, refusal });
        }
        Ok(has_calls)
    }

    /// Logs the result of the first call that waits.
    fn answer(&mut self, text: &str, is_error: bool) -> Result<()> {
        let Some(it) = self.it.waiting.pop_front() else { return Ok(()) };
        let text = if is_error { build::error_text(it.dialect, text) } else { text.to_owned() };
        let made = || build::result(it.dialect, &it.call(), &text, is_error);
        let result = it.refusal.clone().unwrap_or_else(made);
        self.append(&it.key, &[result], Append::default().dialect(it.dialect))
    }

    /// A view that would overflow the model is first compacted with extracted summaries, which
    /// calls no other model and takes none of the flush's time.
    fn call(&self) -> Result<ModelCall> {
        let (Begun { flush, deadline, model, tools, system_prompt, .. }, it) =
            (&self.begun, &*self.it);
        let (session, check) = (self.session.unguarded(), self.check());
        if session.check(&check)?.compact
            && let Err(error) = session.compact(&check, Compact::Manual)
            && error.code() != ErrorCode::NoProgress
        {
            return Err(error);
        }
        let dialect = (!self.how.has_traits).then_some(it.dialect);
        let view = Select { dialect, ..Select::default().flush(*flush) };
        Ok(ModelCall {
            purpose: Purpose::Flush,
            dialect: it.dialect,
            tools: tools.clone(),
            max_tokens: None,
            model: model.clone(),
            flush: Some(*flush),
            deadline: Some(*deadline),
            share_cache: it.shares_cache,
            system: if it.has_system_message { system_prompt.clone() } else { String::new() },
            input: Input::View(session.context_with(&view)?),
        })
    }

    /// Plays the model's part: one note on what is new since the last flush, then silence.
    fn choose_by_rule(&self) -> Result<ModelReply> {
        if self.begun.path.is_none() {
            let cause = "a provider that persists through tools needs a model";
            return Err(Error::new(ErrorCode::BadSettings, cause));
        }
        if self.it.rounds == 0 {
            let new = unflushed(self.session, self.begun.flush)?;
            let new: Vec<_> = new.iter().map(Entry::to_source).collect();
            if let Some(text) =
                extractive::notes(&new, (self.how.check.window / 40).clamp(200, 1500))
            {
                let call = ToolCall::new("note", REMEMBER, json!({"text": text}).to_string());
                return Ok(ModelReply::new("", vec![call]));
            }
        }
        Ok(ModelReply::new(NO_REPLY, Vec::new()))
    }
}

/// Runs a call of `remember`, and returns what the model is told.
pub(in crate::housekeeping) fn remember(
    session: &Session,
    flush: FlushId,
    key: &str,
    arguments: &str,
) -> Result<String> {
    #[derive(Deserialize)]
    struct Arguments {
        text: String,
    }
    let Arguments { text } =
        serde_json::from_str(&edit::well_formed(arguments)).map_err(|cause| {
            Error::bad_request(format!("the arguments must be {{\"text\": ...}}: {cause}"))
        })?;
    Ok(format!("Saved to {}.", session.remember(flush, key, &text)?))
}

/// What a flush sees that no completed flush has seen.
fn unflushed(session: &Session, flush: FlushId) -> Result<Vec<Entry>> {
    let (mut entries, since) = session.read(|stored, revision| {
        let missed = flush_view::began(stored, flush, revision)?.briefing.missed;
        Ok((briefing::messages(stored, &missed)?, stored.unflushed()?.from))
    })?;
    let view = session.context_with(&Select::default().flush(flush))?;
    entries
        .extend(view.into_iter().filter(|it| (since..flush.revision()).contains(&it.revision())));
    Ok(entries)
}
