//! The commands of a compaction.

use serde_json::{Value, json};

use super::commit::Committed;
use super::retry::Identity;
use super::session::{Session, plain};
use crate::error::{Error, Result};
use crate::ids::Revision;
use crate::policy::check::Check;
use crate::policy::compaction::cut::{self, Cut};
use crate::policy::compaction::plan::{self, CompactionPlan};
use crate::policy::compaction::{Compact, commit};
use crate::view::records::Compaction;

/// A plan with its summaries, and the name of what wrote them.
pub(crate) struct Summarised<'a> {
    pub plan: &'a CompactionPlan,
    pub summaries: Vec<&'a str>,
    pub author: &'a str,
}

impl Session {
    /// Works out what to trim and what to summarise. It holds no lock, and changes no view.
    pub fn plan_compaction(&self, check: &Check, mode: Compact) -> Result<CompactionPlan> {
        self.unguarded().write(|| plain(()), |_, _| Ok(()))?;
        let rules = self.engine.options.rules();
        self.read(|stored, _| {
            plan::plan(&stored.state, stored, &rules, check, mode, Some(self.now_ms()))
        })
    }

    /// Makes the plan of an earlier revision again, for a caller who could not keep it.
    pub(crate) fn plan_again(
        &self,
        revision: Revision,
        check: &Check,
        mode: Compact,
    ) -> Result<CompactionPlan> {
        self.read(|stored, _| {
            let mut then = stored.state.clone();
            then.revision = revision.min(then.revision);
            plan::plan(&then, stored, &self.engine.options.rules(), check, mode, None)
        })
    }

    /// Commits a plan with one summary for each of its segments. `author` names what wrote them.
    /// Messages that have arrived since the plan are kept; any other change to the context makes
    /// it a [`StalePlan`](crate::ErrorCode::StalePlan).
    pub fn commit_compaction(
        &self,
        plan: &CompactionPlan,
        summaries: &[impl AsRef<str>],
        author: &str,
    ) -> Result<Compaction> {
        let summaries: Vec<&str> = summaries.iter().map(AsRef::as_ref).collect();
        let shape =
            json!(("commit_compaction", plan.revision, plan.check.shape(), summaries.len()));
        self.commit_summarised(
            shape,
            &summaries,
            &Ok(Summarised { plan, summaries: summaries.clone(), author }),
        )
    }

    /// A failure to plan is returned only after the idempotency key has been looked up: when a
    /// compaction is sent again, there is nothing left to plan.
    pub(crate) fn commit_summarised<'a>(
        &self,
        shape: Value,
        given: &[&'a str],
        prepared: &Result<Summarised<'a>>,
    ) -> Result<Compaction> {
        let rules = self.engine.options.rules();
        outcome(&self.write(
            || Identity::new(shape, given.iter().copied()),
            |decision, stored| {
                let Summarised { plan, summaries, author } =
                    prepared.as_ref().map_err(Error::clone)?;
                commit::decide(decision, stored, &rules, plan, summaries, author)
            },
        )?)
    }

    /// Compacts with your own summary and cut.
    pub fn cut(&self, cut: &Cut) -> Result<Compaction> {
        let rules = self.engine.options.rules();
        let shape = ("cut", cut.keep_from, cut.mode == Compact::Automatic, cut.flush);
        outcome(&self.write(
            || Identity::new(json!(shape), [cut.summary.as_str()]),
            |decision, stored| cut::decide(decision, stored, &rules, cut),
        )?)
    }
}

fn outcome(committed: &Committed) -> Result<Compaction> {
    let revision = committed.revision();
    let compaction = committed.events.last().and_then(Compaction::of);
    compaction.ok_or_else(|| Error::damaged(format!("revision {revision} should be a compaction")))
}
