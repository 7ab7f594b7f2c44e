//! Deciding on the event that commits a compaction.

use std::borrow::Cow;
use std::collections::HashSet;

use super::assemble::Step;
use super::days::days;
use super::plan::{CompactionPlan, Rules};
use super::weigh::tokens_before;
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{Compacted, CompactionTrigger, Fact, Planned, PrivateFact, PublicFact};
use crate::event::flush::{FlushSkip, MarkerOutcome};
use crate::event::load::Load;
use crate::event::snapshot::{Days, Heading, PartRef, Piece, Standing, Summary, SummaryKind, Trim};
use crate::ids::Revision;
use crate::message::{Dialect, Role, Spent, build};
use crate::policy::check::Check;
use crate::policy::decision::Decision;
use crate::policy::flush::check_text;
use crate::policy::verdict::flush_skip;
use crate::projection::context::{Context, MessageRef, Slot};
use crate::view::ties::Ties;
use crate::view::{Content, heading};

/// The name on record for whatever was extracted from the text, without a model.
pub(crate) const EXTRACTIVE: &str = "extractive";
/// The name on record for summaries whose writer has none.
pub(crate) const RUNTIME: &str = "runtime";

/// A compacted context in the making, and the content that its event will hold.
pub(super) struct Assembly<'a, 'r> {
    rules: &'r Rules<'r>,
    author: &'r str,
    revision: Revision,
    time_ms: i64,
    dialect: Dialect,
    pub slots: Vec<Slot>,
    parts: Vec<Cow<'a, str>>,
}

/// What a compaction's event says of how it came about.
pub(super) struct Account<'c> {
    pub trigger: CompactionTrigger,
    pub planned: Option<Planned>,
    pub last_resort: bool,
    pub tokens_before: u64,
    pub overhead: u64,
    pub check: &'c Check,
    pub spent: Vec<Spent>,
}

impl<'c> Account<'c> {
    pub(super) fn unplanned(trigger: CompactionTrigger, before: Load, check: &'c Check) -> Self {
        let (tokens_before, overhead) = (before.total(), before.overhead());
        let (planned, last_resort, spent) = Default::default();
        Self { trigger, planned, last_resort, tokens_before, overhead, check, spent }
    }
}

impl<'a, 'r> Assembly<'a, 'r> {
    /// The caller's own texts come first among the parts, where a retry is compared with them.
    pub(super) fn new(
        decision: &Decision<'a>,
        rules: &'r Rules<'r>,
        before: &Context,
        author: &'r str,
        given: &[&'a str],
    ) -> Self {
        let (revision, dialect) = (decision.next(), before.dialect());
        let time_ms = decision.time_ms();
        let parts = given.iter().map(|text| Cow::Borrowed(*text)).collect();
        Self { rules, author, revision, time_ms, dialect, slots: Vec::new(), parts }
    }

    fn add_part(&mut self, text: &'a str) -> usize {
        self.parts.push(text.into());
        self.parts.len() - 1
    }

    /// With `days` it gets a heading. Returns its weight.
    pub(super) fn add_summary(
        &mut self,
        index: usize,
        kind: SummaryKind,
        covers: (Revision, Revision),
        days: Option<Days>,
    ) -> Result<u64> {
        let line = days.map(|days| heading::line(&heading::range(covers, days)));
        let whole = line.unwrap_or_default() + &self.parts[index];
        let weight = self.rules.counter.text(&whole)?;
        let is_apart = days.is_some() && self.author != EXTRACTIVE;
        let piece = Piece {
            part: PartRef { revision: self.revision, index },
            tokens: if is_apart { self.rules.counter.text(&self.parts[index])? } else { weight },
            bytes: build::summary(self.dialect, &whole, self.time_ms).len() as u64,
        };
        let apart = is_apart.then(|| weight.saturating_sub(piece.tokens));
        let (dialect, heading) = (self.dialect, days.map(|days| Heading { days, apart }));
        self.slots.push(Slot::Summary(Summary { piece, kind, dialect, covers, heading }));
        Ok(weight)
    }

    pub(super) fn push(self, decision: &mut Decision<'a>, before: &Context, account: Account<'_>) {
        let state = &decision.state;
        let within = account.check.flush;
        let standing = Standing { epoch: self.revision, ..before.standing };
        let mut after = Context { slots: self.slots, standing, base: self.revision };
        // A declared overhead is declared again with each request.
        let seen = before.standing.load.last_overhead();
        after.forget_reports(
            self.revision,
            if account.check.overhead.is_some() { seen.min(account.overhead) } else { seen },
        );
        let is_flushed = state.current_marker() == Some(MarkerOutcome::Completed);
        let failed = state.failures_in(state.cycle) > 0;
        let skipped = || {
            let otherwise = if failed { FlushSkip::Failed } else { FlushSkip::NotRun };
            flush_skip(state, self.rules.settings, account.check).unwrap_or(otherwise)
        };
        let is_ours = within.is_none() && account.trigger != CompactionTrigger::Imported;
        let compacted = Box::new(Compacted {
            cycle: state.cycle,
            trigger: account.trigger,
            planned: account.planned,
            tokens_before: account.tokens_before,
            overhead: account.overhead,
            author: self.author.to_owned(),
            flush: state.marked_by.filter(|_| is_ours && is_flushed),
            flush_skipped: (is_ours && !is_flushed).then(skipped),
            last_resort: account.last_resort,
            snapshot: after.into_snapshot(),
            spent: account.spent,
        });
        let fact = match within {
            Some(flush) => Fact::Private(flush, PrivateFact::Compacted(compacted)),
            None => Fact::Public(PublicFact::Compacted(compacted)),
        };
        decision.push(fact, self.parts);
    }
}

pub(crate) fn stale(revision: Revision) -> Error {
    let message =
        format!("the context has been reshaped since the plan of revision {revision}; plan again");
    Error::new(ErrorCode::StalePlan, message)
}

/// Whether a result that came after `revision` has its call in `before`, and not in `after`.
fn loses_calls(
    content: &dyn Content,
    before: &[Slot],
    after: &[Slot],
    revision: Revision,
) -> Result<bool> {
    // The new trims are not in the log yet, and pair as their messages do.
    let revisions: HashSet<_> =
        after.iter().filter_map(|it| Some(it.message()?.revision)).collect();
    let kept: Vec<_> =
        before.iter().filter(|it| revisions.contains(&it.revision())).cloned().collect();
    let answers =
        |slots| Ties::read(content, slots).map(|ties| ties.answers_after(slots, revision));
    Ok(answers(&kept)? < answers(before)?)
}

pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    content: &dyn Content,
    rules: &Rules<'_>,
    plan: &'a CompactionPlan,
    summaries: &[&'a str],
    author: &str,
) -> Result<()> {
    let state = &decision.state;
    let view = super::view(state, content, plan.check.flush)?;
    // A public compaction leaves a flush's view alone, but an erasure concerns both.
    let reshaped =
        if plan.check.flush.is_some() { view.base.max(state.erased) } else { state.reshaped };
    if state.id != plan.session || reshaped > plan.revision {
        return Err(stale(plan.revision));
    }
    if summaries.len() != plan.segments.len() {
        let (given, wanted) = (summaries.len(), plan.segments.len());
        return Err(Error::bad_request(format!(
            "summaries: {given} were given for {wanted} segments"
        )));
    }
    for (index, summary) in summaries.iter().enumerate() {
        check_text(&format!("summaries[{index}]"), summary)?;
    }

    let mut assembly = Assembly::new(decision, rules, &view, author, summaries);
    let mut weight = plan.settled;
    for step in &plan.steps {
        match step {
            Step::Keep(slot) => assembly.slots.push(slot.clone()),
            Step::Summarise(index) => {
                let covers = plan.segments[*index].covers;
                let days = Some(days(content, rules.settings, covers)?);
                weight += assembly.add_summary(*index, SummaryKind::Account, covers, days)?;
            }
            Step::Carry(kind, text, covers) => {
                let index = assembly.add_part(text);
                assembly.add_summary(index, *kind, *covers, None)?;
            }
            Step::Trim(message, new) => {
                let part =
                    PartRef { revision: assembly.revision, index: assembly.add_part(&new.json) };
                let piece = Piece { part, tokens: new.tokens, bytes: new.json.len() as u64 };
                let trim = Some(Trim { piece, emptied: new.emptied });
                let measured = Some(new.extra_tokens);
                assembly.slots.push(Slot::Message(MessageRef {
                    trim,
                    measured,
                    ..message.clone()
                }));
            }
        }
    }
    // Judged as planned: what has arrived since is no fault of the plan, and is the next one's job.
    plan.judge(rules.settings, weight)?;
    let arrived =
        |slot: &&Slot| slot.message().is_some_and(|message| message.revision > plan.revision);
    assembly.slots.extend(view.slots.iter().filter(arrived).cloned());
    let has_results = view.slots.iter().filter(arrived).any(|slot| slot.has_role(Role::ToolResult));
    if has_results && loses_calls(content, &view.slots, &assembly.slots, plan.revision)? {
        let message = "a result has arrived for a call that the plan summarises; plan again";
        return Err(Error::new(ErrorCode::StalePlan, message));
    }

    let CompactionPlan { last_resort, check, .. } = plan;
    let account = Account {
        trigger: plan.trigger(),
        planned: Some(plan.weighing.numbers),
        last_resort: *last_resort,
        tokens_before: tokens_before(&view, rules.settings, check, plan.mode),
        overhead: plan.weighing.overhead,
        check,
        spent: plan.all_spent(),
    };
    assembly.push(decision, &view, account);
    Ok(())
}
