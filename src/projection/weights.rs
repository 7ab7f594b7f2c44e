//! Which of a context's messages its extra tokens belong to.
//!
//! The row's fold knows only their sum. They are shared out when a context is reshaped, so that a
//! compaction knows what each message frees, and the messages that stay keep what was learnt.

use super::context::{Context, MessageRef, Slot};
use crate::event::load::Load;
use crate::ids::Revision;

/// `tokens` times `by` over `over`.
pub(crate) fn scale(tokens: u64, by: u64, over: u64) -> u64 {
    (u128::from(tokens) * u128::from(by) / u128::from(over.max(1))).try_into().unwrap_or(u64::MAX)
}

/// `percent` percent of `tokens`.
pub(crate) fn share(tokens: u64, percent: u64) -> u64 {
    scale(tokens, percent, 100)
}

impl MessageRef {
    /// The most extra tokens that it can have. No text has more tokens than bytes.
    fn most_extra(&self) -> u64 {
        let (tokens, bytes) = self.size();
        match self.trim {
            None if self.facts.extra.is_opaque => u64::MAX,
            None => bytes.saturating_sub(tokens).max(self.facts.extra.tokens),
            Some(_) => bytes.saturating_sub(tokens),
        }
    }
}

/// Whether a message may be given more than its size allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Share {
    Any,
    Possible,
}

/// Gives `tokens` more to the messages that `takes` picks, by their weight. Returns what is left.
pub(crate) fn spread(
    slots: &mut [Slot],
    tokens: u64,
    share: Share,
    takes: impl Fn(&MessageRef) -> bool,
) -> u64 {
    let claim = |message: &MessageRef| message.weight().max(1);
    let mut claims: u64 =
        slots.iter().filter_map(Slot::message).filter(|it| takes(it)).map(claim).sum();
    let mut left = tokens;
    for message in slots.iter_mut().filter_map(Slot::message_mut).filter(|it| takes(it)) {
        let (own, extra) = (claim(message), message.extra().tokens);
        let mut more = scale(left, own, claims);
        if share == Share::Possible {
            more = more.min(message.most_extra().saturating_sub(extra));
        }
        (left, claims) = (left - more, claims - own);
        message.measured = Some(extra.saturating_add(more));
    }
    left
}

/// Gives `tokens` to the opaque messages if there are any, and else to all.
fn attribute(
    slots: &mut [Slot],
    tokens: u64,
    share: Share,
    is_opaque: &impl Fn(&MessageRef) -> bool,
) {
    let left = spread(slots, tokens, share, is_opaque);
    if left > 0 {
        spread(slots, left, share, |_| true);
    }
}

impl Context {
    /// The index after each slot that has a valid report, with that report.
    pub(crate) fn reports(&self) -> Vec<(usize, u64)> {
        let report = |(index, slot): (usize, &Slot)| {
            let message = slot.message().filter(|it| it.revision > self.standing.reports_after)?;
            let report = message.facts.reported_tokens;
            (report > 0).then_some((index + 1, report))
        };
        self.slots.iter().enumerate().filter_map(report).collect()
    }

    /// Gives each reported message its share of the latest report, of which `overhead` is no
    /// message's. The standing is left as it was, so this is for a context that is being reshaped.
    pub(crate) fn measure(&mut self, overhead: u64) {
        let reports = self.reports();
        let (Some(&(first, _)), Some(&(end, latest))) = (reports.first(), reports.last()) else {
            return;
        };
        let opaque = self.slots.iter().filter_map(Slot::message).filter(|it| it.extra().is_opaque);
        let opaque: std::collections::HashSet<_> = opaque.map(|it| it.revision).collect();
        let is_opaque = |message: &MessageRef| opaque.contains(&message.revision);
        for (&(from, before), &(to, report)) in reports.iter().zip(&reports[1..]) {
            let since = &mut self.slots[from..to];
            let known = since.iter().map(Slot::weight).fold(before, u64::saturating_add);
            attribute(since, report.saturating_sub(known), Share::Any, &is_opaque);
        }
        let reported = &mut self.slots[..end];
        let estimate: u64 = reported.iter().map(Slot::tokens).sum();
        let due = latest.saturating_sub(overhead).saturating_sub(estimate);
        let given: u64 = reported.iter().map(|slot| slot.extra().tokens).sum();
        match due.checked_sub(given) {
            Some(more) => attribute(&mut reported[..first], more, Share::Possible, &is_opaque),
            // Reports also shrink, as when a provider stops counting an earlier turn's reasoning.
            None => reported.iter_mut().filter_map(Slot::message_mut).for_each(|message| {
                message.measured = Some(scale(message.extra().tokens, due, given));
            }),
        }
    }

    /// From `revision` on, earlier reports describe another context. What they have shown of the
    /// messages and of the overhead is kept.
    pub(crate) fn void_reports(&mut self, revision: Revision) {
        self.measure(self.standing.load.overhead());
        self.forget_reports(revision, self.standing.load.last_overhead());
    }

    /// The same for slots that have been measured already.
    pub(crate) fn forget_reports(&mut self, revision: Revision, overhead: u64) {
        for message in self.slots.iter_mut().filter_map(Slot::message_mut) {
            let measured = message.measured.take().map(|it| it.min(message.most_extra()));
            let unmeasured = message.extra();
            message.measured =
                measured.filter(|it| unmeasured.is_opaque || *it != unmeasured.tokens);
        }
        (self.standing.reports_after, self.standing.load) = (revision, Load::beside(overhead));
        self.recount();
    }
}
