//! What each message of a view would free, and how far a compaction has to go.

use super::mode::Compact;
use crate::event::fact::Planned;
use crate::ids::Revision;
use crate::message::Role;
use crate::policy::check::Check;
use crate::policy::gauge::Gauge;
use crate::policy::settings::Settings;
use crate::policy::thresholds::Thresholds;
use crate::projection::context::{Context, MessageRef, Slot};
use crate::projection::weights::{Share, scale, share, spread};
use crate::view::ties::Ties;

/// The most tokens that text has for each one of its estimate.
pub(super) const DENSEST: u64 = 4;

/// A view's size, in tokens as the provider counts them, and the limits on it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Weighing {
    pub numbers: Planned,
    /// The weight of all the slots.
    pub weight: u64,
    pub overhead: u64,
    /// The weight that no compaction can free.
    pub fixed: u64,
    /// From this weight on a compaction is due.
    pub due: u64,
    /// The newest round may keep its words for as long as the context weighs less than this.
    pub calm: u64,
    /// The most weight that the provider would take.
    room: u64,
    /// The view's reports were not believed, and a compaction would be rid of them.
    pub clears_reports: bool,
    /// Where the view has reached the byte limit: that limit, and the weight that it stands for.
    by_bytes: Option<(u64, u64)>,
}

impl Weighing {
    /// Also gives each message of `view` the extra tokens that are put down to it.
    pub(super) fn of(
        view: &mut Context,
        ties: &Ties,
        settings: &Settings,
        check: &Check,
        mode: Compact,
    ) -> Self {
        let thresholds = Thresholds::resolve(settings, check);
        let limit = check.window.max(thresholds.overflow_at);
        let had_report = view.standing.load.reported > 0;
        let gauge = believed(view, check, &thresholds, limit);
        view.measure(gauge.overhead);
        let weight: u64 = view.slots.iter().map(Slot::weight).sum();
        let overhead = gauge.tokens.saturating_add(gauge.uncounted).saturating_sub(weight);
        let threshold = u64::try_from(thresholds.compact_at).ok().filter(|it| *it > 0);
        let threshold = threshold.unwrap_or(check.window);
        let percent = settings.summary.target_percent;
        let mut it = Self {
            numbers: Planned {
                window: check.window,
                flush_at: thresholds.flush_at,
                compact_at: thresholds.compact_at,
                overflow_at: thresholds.overflow_at,
                target: share(threshold, percent).saturating_sub(overhead),
            },
            weight,
            overhead,
            fixed: 0,
            due: threshold.saturating_sub(overhead),
            calm: threshold,
            room: limit.saturating_sub(overhead),
            clears_reports: had_report && view.standing.load.reported == 0,
            by_bytes: None,
        };
        let ceiling = threshold.min(check.window);
        if mode == Compact::Overflow {
            // Without the provider's count, all that is known is that it passed the window.
            let guess = check.window.saturating_add(check.window / 4);
            let refused = check.refused_tokens.unwrap_or(guess).max(it.total());
            let unplaced = blame(view, ties, refused - it.total());
            let weight: u64 = view.slots.iter().map(Slot::weight).sum();
            // The real limit is below what was refused, whatever the window is said to be. What no
            // message could be blamed for means that all of them weigh more than they seem to.
            let room = ceiling.min(share(refused, 75)).saturating_sub(overhead);
            it.room = scale(room, weight, weight.saturating_add(unplaced));
            it.numbers.target = share(it.room, percent);
            it.due = it.room;
        }
        if settings.is_past_byte_limit(view.standing.load.bytes) {
            let capacity = ceiling.saturating_sub(overhead).min(it.room).max(1);
            it.by_bytes = Some((settings.byte_limit, capacity));
            (it.due, it.room) = (it.due.min(capacity), capacity);
        }
        it.weight = view.slots.iter().map(|slot| it.of_slot(slot)).sum();
        it
    }

    /// With the limits that are left beside a weight that cannot be freed.
    ///
    /// A large system prompt can use up the target, or the threshold itself. The conversation then
    /// still keeps a share of what room there is, since an agent with no past cannot work.
    pub(super) fn beside(mut self, fixed: u64, settings: &Settings) -> Self {
        let above = |limit: u64| limit.saturating_sub(fixed);
        let room = above(self.due).max(above(self.room).min(self.calm) / 4);
        let least = share(room, settings.summary.target_percent) * 2 / 5;
        (self.fixed, self.calm) = (fixed, fixed + room.max(1));
        self.numbers.target = self.numbers.target.max(fixed + least).min(self.calm - 1);
        self
    }

    /// The part of the target that a compaction can fill as it likes.
    pub(super) fn free(&self) -> u64 {
        self.numbers.target.saturating_sub(self.fixed)
    }

    pub(super) fn of_slot(&self, slot: &Slot) -> u64 {
        self.of_size(slot.weight(), slot.bytes())
    }

    /// What a message of this weight and these bytes counts for.
    pub(super) fn of_size(&self, weight: u64, bytes: u64) -> u64 {
        self.by_bytes
            .map_or(weight, |(limit, capacity)| weight.max(scale(bytes, capacity, limit) + 1))
    }

    pub(super) fn total(&self) -> u64 {
        self.weight.saturating_add(self.overhead)
    }

    /// The most weight that fits the window beside the overhead.
    pub(super) fn most(&self) -> u64 {
        self.numbers.window.max(self.numbers.overflow_at).saturating_sub(self.overhead)
    }
}

/// The gauge, after the view has lost any reports that cannot be the size of its messages.
fn believed(view: &mut Context, check: &Check, thresholds: &Thresholds, limit: u64) -> Gauge {
    let load = view.standing.load;
    let gauge = Gauge::of(load, check, thresholds);
    // No call with this window can have been that large, and the messages do not explain it
    // either. It may be a sum over a whole run.
    let most_text = load.estimate.saturating_mul(DENSEST).saturating_add(load.overhead());
    let is_opaque = |message: &MessageRef| message.facts.extra.is_opaque && message.trim.is_none();
    let is_explained =
        load.reported <= most_text || view.slots.iter().filter_map(Slot::message).any(is_opaque);
    let is_impossible = load.reported > limit && (load.overhead() >= limit || !is_explained);
    if !gauge.is_truncated && !is_impossible {
        return gauge;
    }
    view.forget_reports(Revision(u64::MAX), 0);
    Gauge::of(view.standing.load, check, thresholds)
}

/// Puts `tokens` that a provider counted and we did not down to the messages that it had not yet
/// accepted, and then to any whose size is unknown. Returns what is left.
fn blame(view: &mut Context, ties: &Ties, tokens: u64) -> u64 {
    // To blame what cannot go would only make the rest look light.
    let recap = ties.recap().map(|(slot, _)| view.slots[slot].revision());
    let can_go = |it: &MessageRef| it.facts.role != Role::System && Some(it.revision) != recap;
    let reported = view.reports().last().map_or(0, |(end, _)| *end);
    let unreported = &mut view.slots[reported..];
    let last_reply = unreported.iter().rposition(|slot| slot.has_role(Role::Assistant));
    let is_text = |it: &MessageRef| !it.extra().is_opaque && can_go(it);
    let left = spread(&mut unreported[last_reply.unwrap_or(0)..], tokens, Share::Possible, is_text);
    spread(unreported, left, Share::Any, |it| it.extra().is_opaque && can_go(it))
}

/// The size of a view before its compaction, as a check or the provider counts it.
pub(super) fn tokens_before(
    view: &Context,
    settings: &Settings,
    check: &Check,
    mode: Compact,
) -> u64 {
    let ours = Gauge::of(view.standing.load, check, &Thresholds::resolve(settings, check)).tokens;
    check.refused_tokens.filter(|_| mode == Compact::Overflow).unwrap_or(ours)
}
