//! Beginning a flush: its claim on the cycle, its form, and what its model is told.

use std::time::Duration;

use chrono::{DateTime, Datelike, Utc};
use serde::Serialize;

use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{Fact, PrivateFact};
use crate::event::flush::{
    Briefing, FlushBegan, FlushForm, FlushPhase, FlushSkip, FlushTrigger, HEADING_FORMAT,
    MemoryFile,
};
use crate::ids::{Cycle, FlushId};
use crate::message::estimate;
use crate::policy::Tool;
use crate::policy::check::{Check, Persists};
use crate::policy::decision::Decision;
use crate::policy::prompts::{self, REMEMBER, Saving};
use crate::policy::settings::Settings;
use crate::policy::thresholds::Thresholds;
use crate::policy::verdict::Verdict;
use crate::projection::flush_view;
use crate::view::{self, Content, ERASED};

/// The most that a briefing leaves free for the flush's own messages.
const MOST_OWN_TOKENS: u64 = 2000;

/// The name of the workspace that is used when none is named.
pub(crate) const DEFAULT_WORKSPACE: &str = "default";

/// The options for beginning a flush, the hidden turn in which the model saves notes.
#[derive(Clone, Debug)]
pub struct Begin {
    pub(crate) phase: FlushPhase,
    pub(crate) force: bool,
    pub(crate) workspace: String,
    pub(crate) timeout: Option<Duration>,
    /// What will run it if no model is set for the flush; for the record only.
    pub(crate) runner: Option<String>,
    /// The window of the model that will run it, if that is known.
    pub(crate) window: Option<u64>,
    /// No model will run it, not even one that is set for the flush.
    pub(crate) by_rule: bool,
    pub(crate) share_cache: bool,
    pub(crate) tools: Option<Vec<String>>,
}

impl Begin {
    /// Options that begin a flush only if one is due, in the workspace named `default`, with the
    /// timeout that the settings give.
    pub fn new(phase: FlushPhase) -> Self {
        Self {
            phase,
            force: false,
            workspace: DEFAULT_WORKSPACE.into(),
            timeout: None,
            runner: None,
            window: None,
            by_rule: false,
            share_cache: false,
            tools: None,
        }
    }

    setters! {
        /// Whether to begin even if no threshold has been reached, as you might before a reset. A
        /// cycle still gets only one flush. The default is false.
        force: bool,
        /// The name of the workspace that holds the memory file. The default is `default`.
        workspace: into String,
        /// How long the flush may stay open before it counts as failed. The default is the setting
        /// `memoryFlush.timeoutSeconds`.
        timeout: Duration,
        /// Whether you will call the model with the conversation's own system prompt and tools, so
        /// that the provider's prompt cache and thinking signatures stay valid. All of the flush's
        /// instructions are then in [`Begun::prompt`]. The default is false.
        share_cache: bool,
        /// The names of the tools that the model will have. If `remember` is not among them, its
        /// notes come as the text of its reply. By default it has the flush's own tools, or with
        /// [`Begin::share_cache`] none of those.
        tools: Vec<String>,
    }

    /// `None` if the model will have none of the tools through which the provider persists.
    pub(crate) fn form(&self, check: &Check) -> Option<FlushForm> {
        let offered = self.tools.as_deref().or(self.share_cache.then_some(&[]));
        let has = |tool: &str| offered.is_none_or(|names| names.iter().any(|it| it == tool));
        let can_call = match &check.plan.tools {
            Some(own) if offered.is_some() => own.iter().any(|tool| has(&tool.name)),
            _ => has(REMEMBER) || check.plan.persists != Persists::File,
        };
        let form = FlushForm { shares_cache: self.share_cache, notes_in_reply: !can_call };
        (can_call || check.plan.persists != Persists::Tools).then_some(form)
    }
}

/// A flush that has begun, and all that is needed to run it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Begun {
    /// The id of the flush, which later requests use to name it.
    pub flush: FlushId,
    /// The cycle in which the flush began.
    pub cycle: Cycle,
    /// The instructions for the model. Append them to the flush as a user message.
    pub prompt: String,
    /// The system prompt for the flush's model calls. It is empty if the flush shares the
    /// conversation's prompt cache.
    pub system_prompt: String,
    /// The only tools that may be run in the flush. Send them to the model, unless the flush shares
    /// the conversation's prompt cache.
    pub tools: Vec<Tool>,
    /// The text of the error result with which to answer a call of any other tool.
    pub refusal: String,
    /// Whether the model gives its notes as the text of its last reply, and not through a tool.
    /// That reply is saved when the flush is ended as completed.
    pub notes_in_reply: bool,
    /// The only model that the flush may call, as `provider/model`. `None` if the choice is yours.
    pub model: Option<String>,
    /// Whether the runtime may fall back on other models. It is false if `model` is set.
    pub fallbacks_allowed: bool,
    /// The time at which the flush counts as failed, if it is still open.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub deadline: DateTime<Utc>,
    /// The path of the memory file within the workspace. `None` if the memory provider stores notes
    /// through its own tools.
    pub path: Option<String>,
}

impl Begun {
    pub(crate) fn read(content: &dyn Content, flush: FlushId) -> Result<Self> {
        let began = flush_view::began(content, flush, flush.revision())?;
        let mut parts = content.content(flush.revision())?.into_iter();
        let mut part = || parts.next().flatten().unwrap_or_else(|| ERASED.to_owned());
        let (mut prompt, mut system_prompt) = (part(), part());
        let mut tools: Vec<_> = serde_json::from_str(&part()).unwrap_or_default();
        let FlushForm { shares_cache, notes_in_reply } = began.form;
        if shares_cache {
            prompt = format!("{}\n\n{prompt}", std::mem::take(&mut system_prompt));
        }
        if notes_in_reply {
            prompt = format!("{prompt}\n\n{}", prompts::IN_REPLY);
            tools.clear();
        }
        Ok(Self {
            flush,
            cycle: began.cycle,
            prompt,
            system_prompt,
            refusal: prompts::refusal(&tools),
            tools,
            notes_in_reply,
            model: began.model.filter(|_| began.model_is_exact),
            fallbacks_allowed: !began.model_is_exact,
            deadline: view::time(began.deadline_ms),
            path: began.memory.as_ref().map(MemoryFile::path),
        })
    }
}

/// `brief` is given the tokens that the flush's window has to spare.
pub(crate) fn decide(
    decision: &mut Decision<'_>,
    settings: &Settings,
    check: &Check,
    how: &Begin,
    brief: impl FnOnce(u64) -> Result<Briefing>,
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
    let form = how.form(check).ok_or_else(|| {
        Error::bad_request("tools: the provider persists through tools, and none of them is named")
    })?;
    let local = settings.local(decision.now_ms);
    let memory = (check.plan.persists == Persists::File).then(|| MemoryFile {
        workspace: how.workspace.clone(),
        date: (local.year(), local.month(), local.day()),
        heading: settings.flush.single_file.then(|| local.format(HEADING_FORMAT).to_string()),
        owner: state.description.owner.clone(),
    });
    let parts = instructions(settings, check, memory.as_ref(), form);
    let model = Thresholds::resolve(settings, check).values.model.filter(|_| !how.by_rule);
    let listed = || settings.providers.window(model.as_ref()?);
    let window = how.window.or_else(listed).map_or(check.window, |it| it.min(check.window));
    let taken =
        parts.iter().map(|it| estimate(it)).sum::<u64>() + (window / 16).min(MOST_OWN_TOKENS);
    let limit = Thresholds::resolve(settings, &Check { window, ..check.clone() }).overflow_at;
    let room = limit.min(window).saturating_sub(verdict.projected_tokens).saturating_sub(taken);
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
        form,
        briefing: brief(room)?,
    };
    let fact = Fact::Private(FlushId(decision.next().0), PrivateFact::Began(began.into()));
    decision.push(fact, parts.map(Into::into).into());
    Ok(())
}

/// The prompt, the system prompt and the tools: the plan's, else the settings', else ours.
fn instructions(
    settings: &Settings,
    check: &Check,
    memory: Option<&MemoryFile>,
    form: FlushForm,
) -> [String; 3] {
    let (plan, own) = (&check.plan, &settings.flush);
    let choose = |planned: &Option<String>, set: &Option<String>| {
        planned.clone().or_else(|| set.as_deref().map(prompts::with_silence))
    };
    let path = memory.map(MemoryFile::path);
    let saving = match &path {
        _ if form.notes_in_reply => Saving::Reply,
        Some(path) => Saving::File(path),
        None => Saving::OwnTools,
    };
    let built_in = || memory.map(|_| Tool::remember()).into_iter().collect();
    [
        choose(&plan.prompt, &own.prompt).unwrap_or_else(|| prompts::flush(saving)),
        choose(&plan.system_prompt, &own.system_prompt)
            .unwrap_or_else(|| prompts::flush_system(saving)),
        serde_json::json!(plan.tools.clone().unwrap_or_else(built_in)).to_string(),
    ]
}
