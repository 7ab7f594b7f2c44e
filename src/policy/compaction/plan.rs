//! Planning: the mildest layout that meets the target, or failing that, that fits.

use super::layout::{Layout, Material, Press, is_system};
use super::rounds::Rounds;
use super::segment::Segment;
use super::trims::{self, NewTrim, Trims};
use super::{Compact, commit, share};
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{CompactionTrigger, Planned};
use crate::event::snapshot::{Load, SummaryKind};
use crate::ids::{Revision, SessionId};
use crate::policy::check::Check;
use crate::policy::counter::Counter;
use crate::policy::settings::Settings;
use crate::policy::thresholds::Thresholds;
use crate::policy::verdict::Verdict;
use crate::projection::context::{MessageRef, Slot};
use crate::projection::pairing::Pairing;
use crate::projection::session::SessionState;
use crate::view::entry::Entry;
use crate::view::{Content, entries};

/// What a compaction will keep, trim and summarise. It waits for one summary of each segment.
#[derive(Clone, Debug)]
pub struct CompactionPlan {
    pub(crate) session: SessionId,
    pub(crate) revision: Revision,
    pub(crate) check: Check,
    pub(crate) mode: Compact,
    pub(super) numbers: Planned,
    pub(super) steps: Vec<Step>,
    pub(super) segments: Vec<Segment>,
    pub(super) last_resort: bool,
    pub(super) load: Load,
    tokens_after: u64,
}

/// One place in the compacted context.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Keep(Slot),
    Trim(MessageRef, NewTrim),
    /// The summary of the segment with this index.
    Summarise(usize),
    Carry(SummaryKind, String, (Revision, Revision)),
}

impl CompactionPlan {
    /// What is to be summarised, oldest first. Empty when trimming is enough.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The projected tokens when it was planned.
    pub fn tokens_before(&self) -> u64 {
        self.load.projected()
    }

    /// The estimate that the context will have if each summary takes its whole target.
    pub fn tokens_after(&self) -> u64 {
        self.tokens_after
    }

    /// Whether the protections of the newest rounds or results give way.
    pub fn is_last_resort(&self) -> bool {
        self.last_resort
    }

    /// The same plan, held to the progress that an automatic compaction must make.
    pub(crate) fn into_automatic(self) -> Self {
        Self { mode: Compact::Automatic, ..self }
    }

    pub(super) fn trigger(&self) -> CompactionTrigger {
        match self.mode {
            Compact::Manual => CompactionTrigger::Manual,
            _ if self.load.projected() >= self.numbers.overflow_at => CompactionTrigger::Overflow,
            _ => CompactionTrigger::Threshold,
        }
    }

    pub(super) fn covers_messages(&self) -> bool {
        self.segments.iter().any(|segment| !segment.merges)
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
    let view = super::view(state, content, check.flush)?;
    let load = view.standing.load;
    if let Some(now_ms) = now_ms.filter(|_| mode == Compact::Automatic) {
        let verdict = match check.flush {
            Some(_) => Verdict::of_flush_view(load, settings, check),
            None => Verdict::of_session(state, settings, check, now_ms),
        };
        if !verdict.compact {
            return Err(Error::new(
                ErrorCode::NoProgress,
                verdict.reasons.last().cloned().unwrap_or_default(),
            ));
        }
    }
    let thresholds = Thresholds::resolve(settings, check);
    let threshold = u64::try_from(thresholds.compact_at).unwrap_or(0);
    let numbers = Planned {
        window: check.window,
        flush_at: thresholds.flush_at,
        compact_at: thresholds.compact_at,
        overflow_at: thresholds.overflow_at,
        target: share(threshold, settings.summary.target_percent).saturating_sub(load.overhead()),
    };
    let entries = entries::stored(content, &view.slots)?;
    let pairing = Pairing::of(&view.slots);
    let material = Material {
        slots: &view.slots,
        entries: &entries,
        pairing: &pairing,
        rounds: &Rounds::of(&view.slots, &pairing),
        settings,
        counter,
        window: check.window,
        target: numbers.target,
    };
    let mut trims = trims::by_age(&material)?;
    let mut layout = ordinary(&material, &trims);
    let calm = numbers.overflow_at.saturating_sub(load.overhead());
    let mut last_resort = false;
    if settings.summary.last_resort && layout.tokens >= calm {
        let before = (layout.cut, layout.tokens);
        layout = give_way(&material, &mut trims, layout, calm, commit::room(&numbers, load, mode))?;
        last_resort = before != (layout.cut, layout.tokens);
    }

    let tokens_after = layout.tokens;
    let (steps, segments) = assemble(view.slots, entries, trims, layout);
    let plan = CompactionPlan {
        session: state.id,
        revision: state.revision,
        check: check.clone(),
        mode,
        numbers,
        steps,
        segments,
        last_resort,
        load,
        tokens_after,
    };
    commit::judge(settings, Some(&numbers), mode, load, tokens_after, plan.covers_messages())?;
    Ok(plan)
}

/// Trims alone, then summaries of the oldest rounds, then of all that is not protected.
fn ordinary(material: &Material<'_>, trims: &Trims) -> Layout {
    let rules = &material.settings.summary;
    let keeping = |count| match rules.counts_turns {
        true => material.rounds.keeping_turns(count),
        false => material.rounds.keeping_rounds(count),
    };
    [0, keeping(rules.keep_first.max(rules.keep_always))]
        .into_iter()
        .map(|cut| material.layout(trims, cut, Press::None))
        .find(|layout| layout.tokens <= material.target)
        .unwrap_or_else(|| material.layout(trims, keeping(rules.keep_always), Press::Merge))
}

/// The last resort. Protections give way until the estimate is below `calm`, where it stops
/// overflowing. What is left after that gives way only to get within `room`, the window itself.
fn give_way(
    material: &Material<'_>,
    trims: &mut Trims,
    mut layout: Layout,
    calm: u64,
    room: u64,
) -> Result<Layout> {
    for rounds in &material.settings.summary.last_resort_rounds {
        if layout.tokens >= calm {
            let cut = material.rounds.keeping_rounds(*rounds).max(layout.cut);
            layout = material.layout(trims, cut, Press::Merge);
        }
    }
    // The model has yet to read the newest result, so it first gets a larger share.
    let usual = material.settings.trim.shorten_to_tokens;
    let goal = calm.saturating_sub(1);
    for (budget, goal) in
        [(Some(usual.max(material.target / 4)), goal), (Some(usual), goal), (None, room)]
    {
        for (index, trimmed) in trims.iter_mut().enumerate().skip(layout.cut) {
            let size = trimmed.as_ref().map_or(material.slots[index].tokens(), |trim| trim.tokens);
            if layout.tokens > goal
                && let Some(trim) =
                    trims::cut_down(material, index, budget)?.filter(|it| it.tokens < size)
            {
                layout.tokens -= size - trim.tokens;
                *trimmed = Some(trim);
            }
        }
    }
    // A reply too large for the window must not block the next request for ever.
    if let Some(cut) = material.rounds.keeping_waiting().filter(|_| layout.tokens > room) {
        layout = material.layout(trims, cut, Press::Merge);
    }
    if layout.tokens > room {
        layout = material.layout(trims, layout.cut, Press::Into(room));
    }
    Ok(layout)
}

fn assemble(
    slots: Vec<Slot>,
    entries: Vec<Entry>,
    mut trims: Trims,
    layout: Layout,
) -> (Vec<Step>, Vec<Segment>) {
    let Layout { cut, earlier, groups, carried, .. } = layout;
    let mut entries: Vec<_> = entries.into_iter().map(Some).collect();
    let segments: Vec<_> = groups
        .into_iter()
        .map(|group| Segment {
            covers: super::cut::span(group.slots.iter().map(|index| &slots[*index])),
            entries: group.slots.iter().filter_map(|index| entries[*index].take()).collect(),
            target_tokens: group.tokens,
            merges: group.merges,
        })
        .collect();
    let summarised = super::cut::span(slots[..cut].iter().filter(|slot| !is_system(slot)));

    let keep = |index: &usize| Step::Keep(slots[*index].clone());
    let first_summary = slots.iter().position(|slot| slot.message().is_none()).unwrap_or(0);
    let front = cut.max(first_summary);
    let mut steps: Vec<_> =
        (0..front).filter(|index| is_system(&slots[*index])).map(|index| keep(&index)).collect();
    let merged = usize::from(segments.first().is_some_and(Segment::merges));
    steps.extend((0..merged).map(Step::Summarise));
    steps.extend(earlier.iter().map(keep));
    steps.extend((merged..segments.len()).map(Step::Summarise));
    steps.extend(carried.into_iter().map(|(kind, text)| Step::Carry(kind, text, summarised)));
    for (index, slot) in slots.into_iter().enumerate().skip(front) {
        if let Slot::Message(message) = slot {
            steps.push(match trims[index].take() {
                Some(trim) => Step::Trim(message, trim),
                None => Step::Keep(Slot::Message(message)),
            });
        }
    }
    (steps, segments)
}
