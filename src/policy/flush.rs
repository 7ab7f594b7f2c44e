//! The life of a flush: its claim on the cycle, its notes, and each way in which it ends.

use std::time::Duration;

use chrono::{DateTime, Datelike, FixedOffset, Utc};
use serde::Serialize;

use super::check::{Check, Persists};
use super::decision::Decision;
use super::settings::Settings;
use super::thresholds::Thresholds;
use super::verdict::Verdict;
use super::{Tool, prompts};
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{Fact, PrivateFact};
use crate::event::flush::{
    EndedBy, FlushBegan, FlushEnded, FlushOutcome, FlushPhase, FlushSkip, FlushTrigger, MemoryFile,
    Note,
};
use crate::ids::{Cycle, FlushId, Sequence};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::projection::clock;
use crate::projection::session::OpenFlush;
use crate::projection::{History, flush_view};
use crate::view::{self, Content, ERASED};

/// The failures after which a cycle is exhausted.
const ATTEMPTS: u32 = 3;

/// The name of the workspace that is used when none is named.
pub(crate) const DEFAULT_WORKSPACE: &str = "default";

/// How a flush is begun.
#[derive(Clone, Debug)]
pub struct Begin {
    pub(crate) phase: FlushPhase,
    pub(crate) force: bool,
    pub(crate) workspace: String,
    pub(crate) timeout: Option<Duration>,
    /// What will run it if no model is set for the flush; for the record only.
    pub(crate) runner: Option<String>,
}

impl Begin {
    /// A flush that is due, in the default workspace, with the timeout of the settings.
    pub fn new(phase: FlushPhase) -> Self {
        Self {
            phase,
            force: false,
            workspace: DEFAULT_WORKSPACE.into(),
            timeout: None,
            runner: None,
        }
    }

    setters! {
        /// Begin below the thresholds too, as ahead of a reset. It is still once in a cycle.
        force: bool,
        /// The name of the workspace that holds the memory file.
        workspace: into String,
        /// The time after which the flush counts as failed.
        timeout: Duration,
    }
}

/// A flush that has begun, and all that is needed to run it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Begun {
    /// Its id.
    pub flush: FlushId,
    /// The cycle that it claims.
    pub cycle: Cycle,
    /// Append this to the flush as a user message.
    pub prompt: String,
    /// The system prompt for its model calls.
    pub system_prompt: String,
    /// The tools for its model calls.
    pub tools: Vec<Tool>,
    /// The only model that may be called, if one is set.
    pub model: Option<String>,
    /// Whether the session's fallback models may be called.
    pub fallbacks_allowed: bool,
    /// After this it counts as failed.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub deadline: DateTime<Utc>,
    /// Its memory file, within the workspace.
    pub path: Option<String>,
}

impl Begun {
    pub(crate) fn read(content: &dyn Content, flush: FlushId) -> Result<Self> {
        let began = flush_view::began(content, flush, flush.revision())?;
        let mut parts = content.content(flush.revision())?.into_iter();
        let mut part = || parts.next().flatten().unwrap_or_else(|| ERASED.to_owned());
        Ok(Self {
            flush,
            cycle: began.cycle,
            prompt: part(),
            system_prompt: part(),
            tools: serde_json::from_str(&part()).unwrap_or_default(),
            model: began.model.filter(|_| began.model_is_exact),
            fallbacks_allowed: !began.model_is_exact,
            deadline: view::time(began.deadline_ms),
            path: began.memory.as_ref().map(MemoryFile::path),
        })
    }
}

/// `local` is the present moment in the user's time zone.
pub(crate) fn begin(
    decision: &mut Decision<'_>,
    settings: &Settings,
    check: &Check,
    how: &Begin,
    local: DateTime<FixedOffset>,
) -> Result<()> {
    let state = &decision.state;
    state.must_exist()?;
    if let Some(open) = state.open_flush {
        return Err(Error::flush_open(open.id));
    }
    let verdict = Verdict::of_session(state, settings, check, decision.now_ms);
    let trigger = match (verdict.flush_skipped, verdict.flush_trigger) {
        (Some(skip @ (FlushSkip::AlreadyFlushed | FlushSkip::Exhausted)), _) => {
            return Err(Error::new(
                ErrorCode::AlreadyFlushed,
                format!("cycle {}: {skip}", state.cycle),
            ));
        }
        (None, Some(trigger)) => trigger,
        (None, None) if how.force => FlushTrigger::Forced,
        _ => return Err(Error::new(ErrorCode::NotDue, verdict.reasons.join(" "))),
    };
    let memory = (check.plan.persists == Persists::File).then(|| MemoryFile {
        workspace: how.workspace.clone(),
        date: (local.year(), local.month(), local.day()),
        heading: settings.flush.single_file.then(|| local.format("%Y-%m-%d %H:%M %:z").to_string()),
    });
    let parts = instructions(settings, check, memory.as_ref());
    let model = Thresholds::resolve(settings, check).values.model;
    let timeout = how.timeout.unwrap_or(settings.flush.timeout).as_millis();
    let deadline_ms = decision.now_ms.saturating_add(timeout.try_into().unwrap_or(i64::MAX));
    let began = FlushBegan {
        cycle: state.cycle,
        phase: how.phase,
        trigger,
        window: check.window,
        projected_tokens: verdict.projected_tokens,
        active_bytes: verdict.active_bytes,
        flush_at: verdict.flush_at,
        compact_at: verdict.compact_at,
        model_is_exact: model.is_some(),
        model: model.or_else(|| how.runner.clone()),
        memory,
        deadline_ms: deadline_ms.min(DateTime::<Utc>::MAX_UTC.timestamp_millis()),
        boundary: state.revision,
        waiting_from: state.standing.waiting_from.filter(|_| how.phase == FlushPhase::Preflight),
    };
    let fact = Fact::Private(FlushId(decision.next().0), PrivateFact::Began(began.into()));
    decision.push(fact, parts.map(Into::into).into());
    Ok(())
}

/// The prompt, the system prompt and the tools: the plan's, else the settings', else ours.
fn instructions(settings: &Settings, check: &Check, memory: Option<&MemoryFile>) -> [String; 3] {
    let (plan, own) = (&check.plan, &settings.flush);
    let choose = |planned: &Option<String>, set: &Option<String>| {
        planned.clone().or_else(|| set.as_deref().map(prompts::with_silence))
    };
    let path = memory.map(MemoryFile::path);
    let built_in = || memory.map(|_| prompts::remember_tool()).into_iter().collect();
    [
        choose(&plan.prompt, &own.prompt).unwrap_or_else(|| prompts::flush(path.as_deref())),
        choose(&plan.system_prompt, &own.system_prompt)
            .unwrap_or_else(|| prompts::FLUSH_SYSTEM.into()),
        serde_json::json!(plan.tools.clone().unwrap_or_else(built_in)).to_string(),
    ]
}

/// Refuses a note or a summary that is blank or past the limit.
pub(crate) fn check_text(field: &str, text: &str) -> Result<()> {
    if text.len() > MAX_MESSAGE_BYTES {
        let message =
            format!("{field}: it has {} bytes; the limit is {MAX_MESSAGE_BYTES}", text.len());
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    if text.trim().is_empty() {
        return Err(Error::bad_request(format!("{field}: it is blank")));
    }
    Ok(())
}

pub(crate) fn note<'a>(
    decision: &mut Decision<'a>,
    history: &dyn History,
    flush: FlushId,
    text: &'a str,
) -> Result<()> {
    decision.state.must_be_open(flush)?;
    let memory =
        flush_view::began(history, flush, decision.state.revision)?.memory.ok_or_else(|| {
            Error::bad_request(format!(
                "flush {flush} has no memory file: its provider persists through tools"
            ))
        })?;
    decision.push(Fact::Private(flush, PrivateFact::Note(Note { memory })), vec![text.into()]);
    Ok(())
}

pub(crate) fn end<'a>(
    decision: &mut Decision<'a>,
    flush: FlushId,
    outcome: FlushOutcome,
    error: Option<&'a str>,
) -> Result<()> {
    let open = decision.state.must_be_open(flush)?;
    close(decision, open, outcome, EndedBy::Runtime, error);
    Ok(())
}

/// Interrupts the open flush, if there is one.
pub(crate) fn interrupt(decision: &mut Decision<'_>, by: EndedBy) {
    if let Some(open) = decision.state.open_flush {
        close(decision, open, FlushOutcome::Interrupted, by, None);
    }
}

/// Fails the open flush if it began before the last crash, at `recovered`, is past its deadline,
/// or got that deadline from a clock that was ahead.
pub(crate) fn settle(decision: &mut Decision<'_>, recovered: Sequence) {
    let Some(open) = decision.state.open_flush else { return };
    if open.sequence < recovered {
        close(decision, open, FlushOutcome::Failed, EndedBy::Crash, None);
    } else if decision.now_ms >= open.deadline_ms
        || clock::is_set_back(open.began_ms, decision.now_ms)
    {
        close(decision, open, FlushOutcome::Failed, EndedBy::Deadline, None);
    }
}

fn close<'a>(
    decision: &mut Decision<'a>,
    open: OpenFlush,
    outcome: FlushOutcome,
    by: EndedBy,
    error: Option<&'a str>,
) {
    let exhausts =
        outcome == FlushOutcome::Failed && decision.state.failures_in(open.cycle) >= ATTEMPTS - 1;
    let ended = FlushEnded { cycle: open.cycle, outcome, by, exhausts };
    let parts = error.map(Into::into).into_iter().collect();
    decision.push(Fact::Private(open.id, PrivateFact::Ended(ended)), parts);
}
