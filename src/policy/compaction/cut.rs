//! A compaction whose summary and cut come from a runtime.

use super::commit::{Account, Assembly, RUNTIME};
use super::days::days;
use super::mode::Compact;
use super::plan::Rules;
use super::progress::must_progress;
use super::stay::is_system;
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::CompactionTrigger;
use crate::event::snapshot::{Summary, SummaryKind};
use crate::ids::{FlushId, Revision};
use crate::message::Spent;
use crate::policy::check::Check;
use crate::policy::decision::Decision;
use crate::policy::flush::check_text;
use crate::projection::context::{Slot, span};
use crate::view::Content;
use crate::view::ties::Ties;

/// A compaction that you have prepared yourself: your own summary, and the revision from which
/// messages are kept.
#[derive(Clone, Debug)]
pub struct Cut {
    pub(crate) summary: String,
    pub(crate) keep_from: Revision,
    pub(crate) mode: Compact,
    pub(crate) flush: Option<FlushId>,
    pub(crate) usage: Vec<String>,
    pub(crate) model: Option<String>,
}

impl Cut {
    /// A cut in which `summary` replaces everything before the revision `keep_from`, earlier
    /// summaries included. System messages stay.
    pub fn new(summary: impl Into<String>, keep_from: Revision) -> Self {
        let (flush, usage, model) = Default::default();
        Self { summary: summary.into(), keep_from, mode: Compact::Manual, flush, usage, model }
    }

    setters! {
        /// The occasion for the compaction. The default is [`Compact::Manual`]. With
        /// [`Compact::Automatic`] the cut must free the share of the tokens set by
        /// `summary.minProgressPercent`, which is a tenth by default.
        mode: Compact,
        /// Compacts the private view of this open flush, in place of the session's context.
        flush: FlushId,
        /// What the summary cost: the provider's usage object, as JSON, for each model call that
        /// went into it.
        usage: Vec<String>,
        /// The model that the summary's usage is totalled under.
        model: into String,
    }
}

pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    content: &dyn Content,
    rules: &Rules<'_>,
    cut: &'a Cut,
) -> Result<()> {
    check_text("summary", &cut.summary)?;
    Spent::check_model(cut.model.as_deref())?;
    let (keep_from, spent) = (cut.keep_from, Spent::of_calls(&cut.usage, cut.model.as_deref())?);
    let mut view = super::view(&decision.state, content, cut.flush)?;
    let load = view.standing.load;
    view.measure(load.overhead());
    decision.state.must_have(keep_from.previous()).map_err(|error| error.at("keep_from"))?;
    let slots = &view.slots;
    let mut summaries = slots.iter().filter_map(Slot::summary);
    if summaries.any(|it| it.replaces_messages() && it.covers.1 >= keep_from) {
        return Err(Error::new(
            ErrorCode::NoProgress,
            format!("revision {keep_from} is already summarised"),
        ));
    }
    let is_kept = |slot: &Slot| slot.message().is_some_and(|message| message.revision >= keep_from);
    let first = slots.iter().position(is_kept).unwrap_or(slots.len());
    let ties = Ties::read(content, slots)?;
    if !ties.cuts()[first] || (first == slots.len() && ties.awaits_results(slots)) {
        let message =
            format!("keeping from revision {keep_from} would part a tool call from its result");
        return Err(Error::new(ErrorCode::SplitsToolCall, message));
    }

    let is_replaced = |(index, slot): &(usize, &Slot)| {
        slot.summary().map_or(*index < first && !is_system(slot), Summary::replaces_messages)
    };
    let replaced = || slots.iter().enumerate().filter(is_replaced).map(|(_, slot)| slot);
    let mut assembly = Assembly::new(decision, rules, &view, RUNTIME, &[&cut.summary]);
    assembly.slots.extend(slots[..first].iter().filter(|slot| is_system(slot)).cloned());
    let covers = span(replaced());
    let days = replaced().next().map(|_| days(content, rules.settings, covers)).transpose()?;
    assembly.add_summary(0, SummaryKind::Account, covers, days)?;
    assembly.slots.extend(slots[first..].iter().filter(|slot| slot.message().is_some()).cloned());
    let covers_messages = replaced().any(|slot| slot.message().is_some());
    let weights = [slots, &assembly.slots].map(|slots| slots.iter().map(Slot::weight).sum());
    must_progress(rules.settings, cut.mode, weights, load.overhead(), covers_messages)?;

    let trigger = match cut.mode {
        Compact::Manual => CompactionTrigger::Manual,
        Compact::Automatic => CompactionTrigger::Threshold,
        Compact::Overflow => CompactionTrigger::Overflow,
    };
    let check = &Check { flush: cut.flush, ..Check::new(0) };
    assembly.push(decision, &view, Account { spent, ..Account::unplanned(trigger, load, check) });
    Ok(())
}
