//! The commands of a compaction. Planning holds no lock, so a commit checks that its plan still fits.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shapes::{self, Identity};
use super::{Commands, Committed, Target};
use crate::error::{Error, ErrorCode, Result};
use crate::extractive;
use crate::ids::{Revision, SessionId};
use crate::message::Spent;
use crate::policy::check::Check;
use crate::policy::compaction::cut::{self, Cut};
use crate::policy::compaction::plan::{self, CompactionPlan};
use crate::policy::compaction::segment::SegmentText;
use crate::policy::compaction::{Compact, commit};
use crate::view::records::Compaction;

/// Names a plan for a caller who cannot keep it. With the same check and mode it can be made again,
/// so the store keeps nothing meanwhile, and takes nothing in this on trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ticket {
    session: SessionId,
    revision: Revision,
    /// The count of segments and the tokens afterwards, which differ if the settings have changed.
    outline: (usize, u64),
}

impl Ticket {
    pub(crate) fn of(plan: &CompactionPlan) -> Self {
        let outline = (plan.segments().len(), plan.tokens_after());
        Self { session: plan.session, revision: plan.revision, outline }
    }
}

/// A ticket that has come back, with what it was planned from.
pub(crate) struct Returned {
    pub ticket: Ticket,
    pub check: Check,
    pub mode: Compact,
    /// Hold it to the progress that an automatic compaction must make, however it was planned.
    pub automatic: bool,
    /// What its summaries have cost.
    pub spent: Vec<Spent>,
}

impl Commands {
    pub(crate) fn plan(
        &self,
        target: &Target,
        check: &Check,
        mode: Compact,
    ) -> Result<CompactionPlan> {
        self.settle(target)?;
        let (stored, now_ms) = (self.read(&target.key)?, self.now_ms(target));
        plan::plan(&stored.state, &stored, &self.options.rules(), check, mode, Some(now_ms))
    }

    pub(crate) fn commit_plan(
        &self,
        target: &Target,
        plan: &CompactionPlan,
        summaries: &[&str],
        author: &str,
    ) -> Result<Compaction> {
        let identity = shapes::commit_compaction(plan, summaries);
        self.commit_summaries(target, identity, Ok(plan), summaries, author)
    }

    /// Plans, extracts the summaries from the text, and commits.
    pub(crate) fn compact(
        &self,
        target: &Target,
        check: &Check,
        mode: Compact,
    ) -> Result<Compaction> {
        let plan = self.plan(target, check, mode);
        let segments = plan.iter().flat_map(CompactionPlan::segments);
        let summaries: Vec<_> = segments.map(extractive::of_segment).collect();
        let summaries: Vec<_> = summaries.iter().map(String::as_str).collect();
        let identity = shapes::compact(check, mode);
        self.commit_summaries(target, identity, plan.as_ref(), &summaries, commit::EXTRACTIVE)
    }

    pub(crate) fn plan_again(
        &self,
        target: &Target,
        ticket: Ticket,
        check: &Check,
        mode: Compact,
    ) -> Result<CompactionPlan> {
        let again = self.read(&target.key).and_then(|stored| {
            let mut then = stored.state.clone();
            then.revision = ticket.revision.min(then.revision);
            plan::plan(&then, &stored, &self.options.rules(), check, mode, None)
        });
        match again {
            Ok(plan) if Ticket::of(&plan) == ticket => Ok(plan),
            Err(error)
                if !matches!(error.code(), ErrorCode::NoProgress | ErrorCode::ContextOverflow) =>
            {
                Err(error)
            }
            _ => Err(commit::stale(ticket.revision)),
        }
    }

    pub(crate) fn segment_texts(
        &self,
        target: &Target,
        ticket: Ticket,
        check: &Check,
        mode: Compact,
    ) -> Result<Arc<[SegmentText]>> {
        let plan = || Ok(self.plan_again(target, ticket, check, mode)?.texts());
        self.read(&target.key)?.segment_texts(ticket.revision, ticket.outline, plan)
    }

    /// Fails if a plan of the public context can no longer be committed.
    pub(crate) fn still_planned(&self, target: &Target, ticket: Ticket) -> Result<()> {
        match self.read(&target.key)?.state.reshaped > ticket.revision {
            true => Err(commit::stale(ticket.revision)),
            false => Ok(()),
        }
    }

    /// The compaction that was committed under the target's idempotency key, whatever its plan.
    pub(crate) fn compaction_under_key(&self, target: &Target) -> Result<Option<Compaction>> {
        let Some(key) = &target.request else { return Ok(None) };
        let (session, mark) = (self.read(&target.key)?.state.id, shapes::unkeyed().mark(key));
        Ok(self.storage.request(session, &mark.key)?.as_ref().and_then(Compaction::of))
    }

    /// Makes a ticket's plan again, and commits it.
    pub(crate) fn redeem(
        &self,
        target: &Target,
        returned: &Returned,
        summaries: &[&str],
        author: &str,
    ) -> Result<Compaction> {
        let Returned { ticket, ref check, mode, automatic, ref spent } = *returned;
        let plan = self.plan_again(target, ticket, check, mode).map(|mut plan| {
            plan.spent.clone_from(spent);
            if automatic { plan.into_automatic() } else { plan }
        });
        let identity = shapes::redeem(ticket.revision, check, automatic, summaries);
        self.commit_summaries(target, identity, plan.as_ref(), summaries, author)
    }

    pub(crate) fn cut(&self, target: &Target, cut: &Cut) -> Result<Compaction> {
        let rules = self.options.rules();
        outcome(&self.write(
            target,
            || shapes::cut(cut),
            |decision, stored| cut::decide(decision, stored, &rules, cut),
        )?)
    }

    /// A failure to plan is returned only after the idempotency key has been looked up: when a
    /// compaction is sent again, there is nothing left to plan.
    fn commit_summaries<'a>(
        &self,
        target: &Target,
        identity: Identity<'a>,
        plan: Result<&'a CompactionPlan, &Error>,
        summaries: &[&'a str],
        author: &str,
    ) -> Result<Compaction> {
        let rules = self.options.rules();
        outcome(&self.write(
            target,
            || identity,
            |decision, stored| {
                let plan = plan.map_err(Error::clone)?;
                commit::decide(decision, stored, &rules, plan, summaries, author)
            },
        )?)
    }
}

fn outcome(committed: &Committed) -> Result<Compaction> {
    let revision = committed.revision();
    let compaction = committed.events.last().and_then(Compaction::of);
    compaction.ok_or_else(|| Error::damaged(format!("revision {revision} should be a compaction")))
}
