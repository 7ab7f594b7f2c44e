//! Whether a flush or a compaction is due, and why.

use serde::Serialize;

use super::check::{Backend, Check, Persists, WorkspaceAccess};
use super::gauge::Gauge;
use super::settings::{Policy, Settings};
use super::thresholds::{Thresholds, reaches};
use crate::event::flush::{FlushSkip, FlushTrigger, MarkerOutcome};
use crate::event::load::Load;
use crate::projection::clock;
use crate::projection::session::SessionState;

/// The answer to a check: whether a flush or a compaction is due, with the numbers and the reasons
/// behind that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verdict {
    /// Whether a flush is due.
    pub flush: bool,
    /// Whether a compaction is due. If a flush is due too, run the flush first.
    pub compact: bool,
    /// Whether the context has reached `overflow_at`, or the size in bytes set by
    /// `context.compactAtBytes`.
    pub overflowing: bool,
    /// The tokens that are compared with the thresholds: the row's projected and extra tokens, and
    /// any overhead that the provider's reports have not counted.
    pub projected_tokens: u64,
    /// The tokens of the system prompt and the tools: as the check declared them, or else as the
    /// provider's reports last showed them.
    pub overhead: u64,
    /// The flush threshold: a flush is due from this many tokens. 0 or less means never.
    pub flush_at: i64,
    /// The compaction threshold: a compaction is due from this many tokens. 0 or less means never.
    pub compact_at: i64,
    /// The overflow threshold: from this many tokens, not even a heartbeat or a cooldown puts a
    /// compaction off.
    pub overflow_at: u64,
    /// The size of the context's JSON, in bytes.
    pub active_bytes: u64,
    /// A flush is due once `active_bytes` reaches this. 0 means never.
    pub byte_guard: u64,
    /// What calls for a flush, even if something prevents it. `None` if nothing does.
    pub flush_trigger: Option<FlushTrigger>,
    /// What would prevent a flush, whether or not one is called for. `None` if nothing would.
    pub flush_skipped: Option<FlushSkip>,
    /// Sentences that explain the verdict to a person.
    pub reasons: Vec<String>,
}

impl Verdict {
    fn nothing_due(load: Load, settings: &Settings, check: &Check) -> Self {
        let thresholds = Thresholds::resolve(settings, check);
        let gauge = Gauge::of(load, check, &thresholds);
        Self {
            flush: false,
            compact: false,
            overflowing: thresholds.is_overflowing(gauge.tokens)
                || settings.is_past_byte_limit(load.bytes),
            projected_tokens: gauge.tokens,
            overhead: gauge.overhead,
            flush_at: thresholds.flush_at,
            compact_at: match settings.compacts_early || thresholds.compact_at <= 0 {
                true => thresholds.compact_at,
                false => thresholds.overflow_at as i64,
            },
            overflow_at: thresholds.overflow_at,
            active_bytes: load.bytes,
            byte_guard: thresholds.values.force_flush_transcript_bytes,
            flush_trigger: None,
            flush_skipped: None,
            reasons: vec![describe(load, gauge, check.window)],
        }
    }

    pub(crate) fn of_session(
        state: &SessionState,
        settings: &Settings,
        check: &Check,
        now_ms: i64,
    ) -> Self {
        let mut verdict = Self::nothing_due(state.standing.load, settings, check);
        let wait = percent_wait(state, settings, now_ms).filter(|_| !verdict.overflowing);
        let compaction = (verdict.judge_bytes(settings))
            .or_else(|| verdict.judge_switch(settings))
            .unwrap_or_else(|| verdict.judge_compaction(wait.as_deref(), check.heartbeat));
        verdict.flush_skipped = flush_skip(state, settings, check);
        let flush = verdict.judge_flush(wait.as_deref());
        verdict.reasons.extend([flush, compaction]);
        verdict
    }

    /// A flush should see all that it can, so its view is compacted only when it overflows.
    pub(crate) fn of_flush_view(load: Load, settings: &Settings, check: &Check) -> Self {
        let mut verdict = Self::nothing_due(load, settings, check);
        verdict.compact = verdict.overflowing;
        verdict.flush_skipped = Some(FlushSkip::Open);
        let due = if verdict.compact { "A" } else { "No" };
        let reach = verdict.against(verdict.overflow_at as i64, "overflow");
        let reason = verdict.judge_bytes(settings);
        verdict
            .reasons
            .push(reason.unwrap_or(format!("{due} compaction is due inside the flush: {reach}.")));
        verdict
    }

    fn against(&self, threshold: i64, name: &str) -> String {
        let projected = self.projected_tokens;
        match threshold {
            ..=0 => format!("the {name} threshold is {threshold}, which never fires"),
            _ if reaches(projected, threshold) => {
                format!("{projected} tokens have reached the {name} threshold of {threshold}")
            }
            _ => format!("{projected} tokens are below the {name} threshold of {threshold}"),
        }
    }

    fn judge_bytes(&mut self, settings: &Settings) -> Option<String> {
        let (bytes, limit) = (self.active_bytes, settings.byte_limit);
        settings.is_past_byte_limit(bytes).then(|| {
            self.compact = true;
            format!("A compaction is due: {bytes} active bytes have reached the limit of {limit}.")
        })
    }

    fn judge_switch(&self, settings: &Settings) -> Option<String> {
        (!settings.compacts_early && !self.overflowing).then(|| {
            let reach = self.against(self.compact_at, "overflow");
            format!("No compaction is due: compaction.enabled is false, and {reach}.")
        })
    }

    fn judge_compaction(&mut self, wait: Option<&str>, heartbeat: bool) -> String {
        let reach = self.against(self.compact_at, "compaction");
        if !reaches(self.projected_tokens, self.compact_at) {
            return format!("No compaction is due: {reach}.");
        }
        let overflow_at = self.overflow_at;
        if let Some(wait) =
            wait.or((heartbeat && !self.overflowing).then_some("the turn is a heartbeat"))
        {
            return format!(
                "No compaction is due: {reach}, but {wait}. It would not wait from {overflow_at} tokens."
            );
        }
        self.compact = true;
        match self.overflowing {
            true => format!(
                "A compaction is due: {reach}, and the context is overflowing (from {overflow_at})."
            ),
            false => format!("A compaction is due: {reach}."),
        }
    }

    fn judge_flush(&mut self, wait: Option<&str>) -> String {
        let reach = self.against(self.flush_at, "flush");
        let reached = reaches(self.projected_tokens, self.flush_at);
        let (bytes, guard) = (self.active_bytes, self.byte_guard);
        let (trigger, cause) = if reached && wait.is_none() {
            (FlushTrigger::Tokens, reach)
        } else if guard > 0 && bytes >= guard {
            (
                FlushTrigger::Bytes,
                format!("{bytes} active bytes have reached the byte guard of {guard}"),
            )
        } else if self.compact {
            (FlushTrigger::Compaction, "a compaction is about to run".to_owned())
        } else {
            let wait =
                wait.filter(|_| reached).map(|wait| format!(", but {wait}")).unwrap_or_default();
            let guard = match guard {
                0 => "the byte guard is off".to_owned(),
                _ => format!("{bytes} active bytes are below the byte guard of {guard}"),
            };
            let skip =
                self.flush_skipped.map(|skip| format!(" Besides, {skip}.")).unwrap_or_default();
            return format!("No flush is due: {reach}{wait}, and {guard}.{skip}");
        };
        self.flush_trigger = Some(trigger);
        self.flush = self.flush_skipped.is_none();
        match self.flush_skipped {
            None => format!("A flush is due: {cause}."),
            Some(skip) => format!("No flush is due: {cause}, but {skip}."),
        }
    }
}

/// How the count comes about.
fn describe(load: Load, gauge: Gauge, window: u64) -> String {
    let (tokens, reported) = (gauge.tokens, load.reported);
    let (size, base) = match reported {
        _ if gauge.is_truncated => (
            format!(
                "an estimated {tokens} tokens (the provider reported {reported}, as if it had cut the prompt short)"
            ),
            load.estimate,
        ),
        0 => (format!("an estimated {tokens} tokens"), load.estimate),
        _ => {
            let since = tokens.saturating_sub(reported);
            let parts = format!("{reported} reported by the provider and {since} estimated since");
            (format!("{tokens} tokens ({parts})"), load.projected())
        }
    };
    let extra = load.extras.unreported.tokens;
    let beyond = [
        (extra, "extra tokens of system messages, dense text and files"),
        (tokens.saturating_sub(base).saturating_sub(extra), "tokens of overhead"),
    ];
    let beyond: Vec<_> = beyond
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    let includes = if beyond.is_empty() {
        String::new()
    } else {
        format!(" That includes {}.", beyond.join(", and "))
    };
    format!("The context is {size}, in a window of {window}.{includes}")
}

/// What the percent policy is waiting for.
fn percent_wait(state: &SessionState, settings: &Settings, now_ms: i64) -> Option<String> {
    if settings.policy != Policy::Percent {
        return None;
    }
    let (messages, least) = (state.standing.messages, settings.percent.min_messages);
    if messages < least {
        return Some(format!(
            "the conversation has {messages} of the {least} messages that the policy waits for"
        ));
    }
    let compacted_ms = state.compacted_ms.filter(|then| !clock::is_set_back(*then, now_ms))?;
    let passed = now_ms.saturating_sub(compacted_ms).max(0) as u64 / 1000;
    let wait = settings.percent.cooldown_seconds;
    (passed < wait)
        .then(|| format!("only {passed} of {wait} seconds have passed since the last compaction"))
}

/// What keeps a flush from running now, however much one is called for.
pub(crate) fn flush_skip(
    state: &SessionState,
    settings: &Settings,
    check: &Check,
) -> Option<FlushSkip> {
    let persists = check.plan.persists;
    let skips = [
        (state.open_flush.is_some(), FlushSkip::Open),
        (state.current_marker() == Some(MarkerOutcome::Completed), FlushSkip::AlreadyFlushed),
        (state.current_marker() == Some(MarkerOutcome::Exhausted), FlushSkip::Exhausted),
        (!settings.flush.enabled, FlushSkip::Disabled),
        (persists == Persists::None, FlushSkip::NoPlan),
        (check.backend == Backend::Cli, FlushSkip::CliBackend),
        (check.heartbeat, FlushSkip::Heartbeat),
        (
            persists == Persists::File && check.workspace_access != WorkspaceAccess::ReadWrite,
            FlushSkip::NoWorkspace,
        ),
    ];
    skips.into_iter().find_map(|(applies, skip)| applies.then_some(skip))
}
