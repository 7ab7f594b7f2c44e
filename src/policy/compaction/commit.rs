//! Deciding on the event that commits a compaction.

use std::borrow::Cow;

use super::plan::{CompactionPlan, Rules, Step};
use super::{Compact, share};
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{Compacted, CompactionTrigger, Fact, Planned, PrivateFact, PublicFact};
use crate::event::flush::{FlushSkip, MarkerOutcome};
use crate::event::snapshot::{Load, PartRef, Piece, Summary, SummaryKind, Trim};
use crate::ids::Revision;
use crate::message::{Dialect, build};
use crate::policy::check::Check;
use crate::policy::decision::Decision;
use crate::policy::flush::check_text;
use crate::policy::settings::Settings;
use crate::policy::verdict::flush_skip;
use crate::projection::History;
use crate::projection::context::{Context, MessageRef, Slot};
use crate::projection::pairing::Pairing;

/// The largest estimate that fits the window beside the overhead.
pub(super) fn room(numbers: &Planned, before: Load, mode: Compact) -> u64 {
    let limit = numbers.window.max(numbers.overflow_at);
    match limit.checked_sub(before.overhead()) {
        Some(room) => room,
        // Such a report cannot have come from this window, and only a compaction can clear it.
        None if mode == Compact::Manual => limit,
        None => 0,
    }
}

/// Refuses a compaction that would not fit, or is not worth making.
///
/// Estimates are compared with estimates. Against a provider's report, which also counts the
/// system prompt, every attempt would look like progress, and compaction would loop.
pub(super) fn judge(
    settings: &Settings,
    numbers: Option<&Planned>,
    mode: Compact,
    before: Load,
    after: u64,
    covers_messages: bool,
) -> Result<()> {
    let overhead = before.overhead();
    if let Some(numbers) = numbers.filter(|numbers| after > room(numbers, before, mode)) {
        let message = format!(
            "the smallest context that compaction can make has {after} tokens, which with {overhead} \
             of overhead does not fit the window of {}",
            numbers.window
        );
        return Err(Error::new(ErrorCode::ContextOverflow, message));
    }
    let freed = before.estimate.saturating_sub(after);
    let needed = match mode {
        Compact::Manual if covers_messages => return Ok(()),
        Compact::Manual => 1,
        Compact::Automatic => {
            share(before.projected(), settings.summary.min_progress_percent).max(1)
        }
    };
    let ends_overflow = numbers.is_some_and(|numbers| {
        let ends = |limit| before.projected() >= limit && after.saturating_add(overhead) < limit;
        ends(numbers.overflow_at) || ends(numbers.window.saturating_add(1))
    });
    if freed >= needed || ends_overflow {
        return Ok(());
    }
    let message = match freed {
        0 => format!(
            "there is nothing to trim or summarise in a context of {} tokens",
            before.estimate
        ),
        _ => format!("a compaction would free {freed} tokens, and must free {needed}"),
    };
    Err(Error::new(ErrorCode::NoProgress, message))
}

/// A compacted context in the making, and the content that its event will hold.
pub(super) struct Assembly<'a, 'r> {
    rules: &'r Rules<'r>,
    revision: Revision,
    dialect: Dialect,
    pub slots: Vec<Slot>,
    parts: Vec<Cow<'a, str>>,
}

/// What a compaction's event says of how it came about.
pub(super) struct Account<'c> {
    pub trigger: CompactionTrigger,
    pub planned: Option<Planned>,
    pub author: &'c str,
    pub last_resort: bool,
    pub check: &'c Check,
}

impl<'a, 'r> Assembly<'a, 'r> {
    /// The caller's own texts come first among the parts, where a retry is compared with them.
    pub(super) fn new(decision: &Decision<'a>, rules: &'r Rules<'r>, given: &[&'a str]) -> Self {
        let (revision, dialect) = (decision.next(), decision.state.standing.dialect);
        let parts = given.iter().map(|text| Cow::Borrowed(*text)).collect();
        Self { rules, revision, dialect, slots: Vec::new(), parts }
    }

    fn add_part(&mut self, text: &'a str) -> usize {
        self.parts.push(text.into());
        self.parts.len() - 1
    }

    pub(super) fn add_summary(
        &mut self,
        index: usize,
        kind: SummaryKind,
        covers: (Revision, Revision),
    ) {
        let text = &self.parts[index];
        let piece = Piece {
            part: PartRef { revision: self.revision, index },
            tokens: self.rules.counter.text(text),
            bytes: build::summary(self.dialect, text).len() as u64,
        };
        self.slots.push(Slot::Summary(Summary { piece, kind, dialect: self.dialect, covers }));
    }

    pub(super) fn estimate(&self) -> u64 {
        self.slots.iter().map(Slot::tokens).sum()
    }

    pub(super) fn push(self, decision: &mut Decision<'a>, before: &Context, account: Account<'_>) {
        let state = &decision.state;
        let within = account.check.flush;
        let mut standing = before.standing;
        (standing.reports_after, standing.epoch) = (self.revision, self.revision);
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
            tokens_before: before.standing.load.projected(),
            overhead: before.standing.load.overhead(),
            author: account.author.to_owned(),
            flush: state.marked_by.filter(|_| is_ours && is_flushed),
            flush_skipped: (is_ours && !is_flushed).then(skipped),
            last_resort: account.last_resort,
            snapshot: Context { slots: self.slots, standing, base: self.revision }.into_snapshot(),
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

pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    history: &dyn History,
    rules: &Rules<'_>,
    plan: &'a CompactionPlan,
    summaries: &[&'a str],
    author: &str,
) -> Result<()> {
    let state = &decision.state;
    let view = super::view(state, history, plan.check.flush)?;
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

    let mut assembly = Assembly::new(decision, rules, summaries);
    for step in &plan.steps {
        match step {
            Step::Keep(slot) => assembly.slots.push(slot.clone()),
            Step::Summarise(index) => {
                assembly.add_summary(*index, SummaryKind::Account, plan.segments[*index].covers);
            }
            Step::Carry(kind, text, covers) => {
                let index = assembly.add_part(text);
                assembly.add_summary(index, *kind, *covers);
            }
            Step::Trim(message, new) => {
                let part =
                    PartRef { revision: assembly.revision, index: assembly.add_part(&new.json) };
                let piece = Piece { part, tokens: new.tokens, bytes: new.json.len() as u64 };
                let trim = Some(Trim { piece, emptied: new.emptied });
                assembly.slots.push(Slot::Message(MessageRef { trim, ..message.clone() }));
            }
        }
    }
    // Judged as planned: what has arrived since is no fault of the plan, and is the next one's job.
    judge(
        rules.settings,
        Some(&plan.numbers),
        plan.mode,
        plan.load,
        assembly.estimate(),
        plan.covers_messages(),
    )?;
    let arrived =
        |slot: &&Slot| slot.message().is_some_and(|message| message.revision > plan.revision);
    let count = view.slots.iter().filter(arrived).count();
    assembly.slots.extend(view.slots.iter().filter(arrived).cloned());
    let answers = |slots: &[Slot]| {
        Pairing::of(slots).answers[slots.len() - count..].iter().flatten().flatten().count()
    };
    if answers(&assembly.slots) < answers(&view.slots) {
        let message = "a result has arrived for a call that the plan summarises; plan again";
        return Err(Error::new(ErrorCode::StalePlan, message));
    }

    let CompactionPlan { last_resort, check, .. } = plan;
    let account = Account {
        trigger: plan.trigger(),
        planned: Some(plan.numbers),
        author,
        last_resort: *last_resort,
        check,
    };
    assembly.push(decision, &view, account);
    Ok(())
}
