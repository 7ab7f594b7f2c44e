//! The commands of a flush, from the check that it is due to its end.

use serde_json::json;

use super::retry::Identity;
use super::session::{Session, plain};
use crate::error::Result;
use crate::event::flush::FlushOutcome;
use crate::ids::FlushId;
use crate::policy::check::{Check, FlushPlan, Persists};
use crate::policy::flush::{self, Begin, Begun};
use crate::policy::verdict::Verdict;
use crate::view::row::Row;

impl Check {
    /// All but the plan's texts, which are content.
    pub(crate) fn shape(&self) -> serde_json::Value {
        let Self { window, server_threshold, backend, heartbeat, workspace_access, .. } = self;
        let Self { plan, flush, overhead, refused_tokens, .. } = self;
        let FlushPlan { persists, reserve_tokens, soft_threshold_tokens, model, .. } = plan;
        let plan = (
            persists,
            reserve_tokens,
            soft_threshold_tokens,
            plan.force_flush_transcript_bytes,
            model,
        );
        let first = (window, server_threshold, backend, heartbeat, workspace_access, plan, flush);
        // A request that uses no later field has the shape that it had before there were any.
        match (overhead, refused_tokens) {
            (None, None) => json!(first),
            later => json!((first, later)),
        }
    }
}

impl Session {
    /// Says whether a flush or a compaction is due. A flush that a crash left open, or that is past
    /// its deadline, is first recorded as failed.
    pub fn check(&self, check: &Check) -> Result<Verdict> {
        let settled = self.unguarded().write(|| plain(()), |_, _| Ok(()))?;
        match settled.state.filter(|_| check.flush.is_none()) {
            Some(state) => Ok(Verdict::of_session(&state, self.settings(), check, self.now_ms())),
            None => self.explain(check),
        }
    }

    /// Claims this cycle's flush. Of racing callers one wins, and the others get
    /// [`FlushOpen`](crate::ErrorCode::FlushOpen) or
    /// [`AlreadyFlushed`](crate::ErrorCode::AlreadyFlushed).
    pub fn begin_flush(&self, check: &Check, how: &Begin) -> Result<Begun> {
        if check.plan.persists == Persists::File {
            self.engine.workspace(&how.workspace)?;
        }
        let timeout_ms = how.timeout.map(|timeout| timeout.as_millis().to_string());
        let FlushPlan { prompt, system_prompt, tools, .. } = &check.plan;
        let tools = tools.as_ref().map(|tools| json!(tools).to_string());
        let given = [prompt.as_deref(), system_prompt.as_deref(), tools.as_deref()];
        let identity = || Identity {
            shape: json!((
                "begin_flush",
                check.shape(),
                how.phase,
                how.force,
                &how.workspace,
                timeout_ms,
                given.map(|text| text.is_some())
            )),
            given: given.into(),
        };
        let committed = self.write(identity, |decision, _| {
            flush::begin(
                decision,
                self.settings(),
                check,
                how,
                self.settings().local(decision.now_ms),
            )
        })?;
        self.read(|stored, _| Begun::read(stored, FlushId(committed.revision().0)))
    }

    /// Ends an open flush. `error` is kept with it, privately.
    pub fn end_flush(
        &self,
        flush: FlushId,
        outcome: FlushOutcome,
        error: Option<&str>,
    ) -> Result<Row> {
        let committed = self.write(
            || Identity::new(json!(("end_flush", flush, outcome, error.is_some())), error),
            |decision, _| flush::end(decision, flush, outcome, error),
        )?;
        committed
            .state
            .as_ref()
            .map_or_else(|| self.at(committed.revision()).row(), |state| Ok(Row::of(state)))
    }
}
