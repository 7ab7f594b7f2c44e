//! Planning: the mildest compaction that meets the target.

use std::sync::Arc;

use super::Compact;
use super::assemble::{Assembled, Step};
use super::carry::Carry;
use super::draft::Draft;
use super::material::Material;
use super::progress::must_progress;
use super::rounds::Rounds;
use super::scene::Scene;
use super::segment::{Segment, SegmentText};
use super::silence::Silence;
use super::stay::Hold;
use super::weigh::{Weighing, tokens_before};
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::CompactionTrigger;
use crate::event::snapshot::Days;
use crate::ids::{Revision, SessionId};
use crate::message::Spent;
use crate::policy::check::Check;
use crate::policy::counter::Counter;
use crate::policy::settings::Settings;
use crate::policy::verdict::Verdict;
use crate::projection::flush_view::drop_briefing;
use crate::projection::session::SessionState;
use crate::view::ties::{Shape, Ties};
use crate::view::{Content, entries, heading};

/// What a compaction will keep, trim and summarise. Nothing changes until the plan is committed,
/// with one summary for each of its [segments](Self::segments).
#[derive(Clone, Debug)]
pub struct CompactionPlan {
    pub(crate) session: SessionId,
    pub(crate) revision: Revision,
    pub(crate) check: Check,
    pub(crate) mode: Compact,
    pub(super) weighing: Weighing,
    pub(super) steps: Vec<Step>,
    pub(super) segments: Vec<Segment>,
    pub(super) last_resort: bool,
    /// It is of a flush's view, which loses its briefing.
    pub(super) drops_briefing: bool,
    /// What its summaries have cost, beside what its segments know of.
    pub(crate) spent: Vec<Spent>,
    /// The weight of all that it keeps, trims and carries.
    pub(super) settled: u64,
    tokens_before: u64,
    tokens_after: u64,
}

impl CompactionPlan {
    /// The parts of the context that each need a summary, oldest first. It is empty if trimming is
    /// enough.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub(crate) fn texts(&self) -> Arc<[SegmentText]> {
        self.segments.iter().map(Segment::whole_text).collect()
    }

    /// All that has been spent on its summaries.
    pub(crate) fn all_spent(&self) -> Vec<Spent> {
        let of_segments = self.segments.iter().flat_map(|segment| segment.spent().clone());
        self.spent.iter().cloned().chain(of_segments).collect()
    }

    /// The tokens that the context had when the plan was made, as a check counts them. After an
    /// overflow, it is the provider's own count if that was given.
    pub fn tokens_before(&self) -> u64 {
        self.tokens_before
    }

    /// The estimated tokens of the compacted context, if each summary is as long as its target.
    pub fn tokens_after(&self) -> u64 {
        self.tokens_after
    }

    /// Whether the plan has to trim or summarise some of the newest rounds or tool results, which
    /// are normally left whole.
    pub fn is_last_resort(&self) -> bool {
        self.last_resort
    }

    /// The same plan, held to the progress that an automatic compaction must make.
    pub(crate) fn into_automatic(self) -> Self {
        Self {
            mode: if self.mode == Compact::Manual { Compact::Automatic } else { self.mode },
            ..self
        }
    }

    /// Refuses it if the context, at a weight of `after`, would not fit or is not worth making.
    pub(super) fn judge(&self, settings: &Settings, after: u64) -> Result<()> {
        let Weighing { numbers, weight, overhead, .. } = self.weighing;
        if after > self.weighing.most() {
            let message = format!(
                "the smallest context that compaction can make has {after} tokens, which with \
                 {overhead} of overhead does not fit the window of {}",
                numbers.window
            );
            return Err(Error::new(ErrorCode::ContextOverflow, message));
        }
        let ends = |limit| self.weighing.total() >= limit && after.saturating_add(overhead) < limit;
        match self.mode {
            _ if self.drops_briefing => Ok(()),
            Compact::Overflow if after >= weight => Err(Error::new(
                ErrorCode::ContextOverflow,
                "nothing is left to trim or summarise: the system prompt and the tools leave no room",
            )),
            Compact::Manual if self.weighing.clears_reports => Ok(()),
            _ if ends(numbers.overflow_at) || ends(numbers.window.saturating_add(1)) => Ok(()),
            mode => {
                let covers_messages = self.segments.iter().any(|segment| !segment.merges);
                must_progress(settings, mode, [weight, after], overhead, covers_messages)
            }
        }
    }

    pub(super) fn trigger(&self) -> CompactionTrigger {
        match self.mode {
            Compact::Manual => CompactionTrigger::Manual,
            Compact::Automatic
                if self.tokens_before.max(self.weighing.total())
                    < self.weighing.numbers.overflow_at =>
            {
                CompactionTrigger::Threshold
            }
            _ => CompactionTrigger::Overflow,
        }
    }
}

/// The settings and the counter that a compaction is held to.
pub(crate) struct Rules<'a> {
    pub settings: &'a Settings,
    pub counter: &'a Counter,
}

/// With `now_ms`, an automatic compaction must be due at that time.
pub(crate) fn plan(
    state: &SessionState,
    content: &dyn Content,
    rules: &Rules<'_>,
    check: &Check,
    mode: Compact,
    now_ms: Option<i64>,
) -> Result<CompactionPlan> {
    if check.window == 0 {
        return Err(Error::bad_request("window: it must be at least 1"));
    }
    let Rules { settings, counter } = *rules;
    let mut view = super::whole_view(state, content, check.flush)?;
    if let Some(now_ms) = now_ms.filter(|_| mode == Compact::Automatic) {
        let verdict = match check.flush {
            Some(_) => Verdict::of_flush_view(view.standing.load, settings, check),
            None => Verdict::of_session(state, settings, check, now_ms),
        };
        if !verdict.compact {
            return Err(Error::new(
                ErrorCode::NoProgress,
                verdict.reasons.last().cloned().unwrap_or_default(),
            ));
        }
    }
    let tokens_before = tokens_before(&view, settings, check, mode);
    let drops_briefing = check.flush.is_some_and(|flush| drop_briefing(&mut view, flush));
    let entries = entries::stored(content, &view.slots)?;
    let shapes = view
        .slots
        .iter()
        .zip(&entries)
        .map(|(slot, entry)| Shape::of(slot, entry.dialect(), entry.message()).0);
    let ties = Ties::of(&view.slots, shapes.collect());
    let weighing = Weighing::of(&mut view, &ties, settings, check, mode);
    let rounds = Rounds::of(&view.slots, &ties);
    let scene = Scene {
        slots: &view.slots,
        entries: &entries,
        ties: &ties,
        rounds: &rounds,
        settings,
        counter,
    };
    let silence = Silence::of(&scene)?;
    let rest = silence.as_ref().map(|it| {
        let slots = it.rest(scene.slots);
        let ties = Ties::of(&slots, it.rest(&ties.shapes));
        (Rounds::of(&slots, &ties), it.rest(&entries), slots, ties)
    });
    let scene = match &rest {
        Some((rounds, entries, slots, ties)) => Scene { slots, entries, ties, rounds, ..scene },
        None => scene,
    };
    let longest_range = heading::range((state.revision, state.revision.next()), Days(0, 1));
    // A flush has no next step for which it would need a name.
    let with_names = check.flush.is_none() && settings.summary.names_percent > 0;
    let carry = Carry::of(&scene, state, content, &longest_range, with_names)?;
    let mut hold = Hold::All;
    loop {
        let material = Material::of(scene, &carry, silence.as_ref(), weighing, hold);
        let draft = Draft::of(&material, mode)?;
        if let Some(less) = draft.holding_less(mode) {
            hold = less;
            continue;
        }
        let Assembled { steps, segments, settled, tokens } = draft.assemble(content)?;
        let plan = CompactionPlan {
            session: state.id,
            revision: state.revision,
            check: check.clone(),
            mode,
            weighing: material.weighing,
            settled,
            tokens_before,
            tokens_after: tokens,
            steps,
            segments,
            last_resort: draft.last_resort,
            drops_briefing,
            spent: Vec::new(),
        };
        plan.judge(settings, settled + material.weigh_groups(&draft.layout.groups))?;
        return Ok(plan);
    }
}
