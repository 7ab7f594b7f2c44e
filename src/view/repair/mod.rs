//! Makes a context one that its provider accepts, whatever the history.
//!
//! It works on the parts that each dialect names (see [`crate::message::form`]), in three passes.
//! [`sift`] leaves out what has lost something that it needs. [`arrange`] puts the rest in order,
//! and adds what is missing. [`fit`] settles what depends on that order. Then [`render`] writes the
//! entries.
//!
//! Prompt caches and thinking signatures need each model call's context to start with that of the
//! call before. So no pass lets a later message change what stands before an earlier response,
//! unless the provider would refuse it otherwise.

mod approvals;
mod arrange;
mod denials;
mod draft;
mod fit;
mod loaded;
mod page;
mod render;
mod sift;
mod state;
#[cfg(test)]
mod tests;

use self::denials::Denials;
pub(crate) use self::loaded::Loaded;
use self::state::Repair;
pub(crate) use self::state::RepairSettings;
use super::content::Content;
use super::entries::Select;
use super::entry::Entry;
use super::ties::Ties;
use crate::error::Result;
use crate::ids::Revision;

/// The entries of a context, fit to send. `erased` is the session's last erasure.
pub(crate) fn context(
    content: &dyn Content,
    loaded: &Loaded,
    erased: Revision,
    select: &Select,
    settings: &RepairSettings,
) -> Result<Vec<Entry>> {
    let converted = select.dialect.map(|to| loaded.converted(content, to)).transpose()?.flatten();
    let Loaded { context, entries, shapes, .. } = converted.as_ref().unwrap_or(loaded);
    let slots = &context.slots[..];
    let ties = &Ties::of(slots, shapes.clone());
    let (displaced, dropped, mends, decided) = Default::default();
    let has_summary = slots.iter().any(|slot| slot.message().is_none());
    // A conversion leaves the verdicts out.
    let denials = Denials::of(loaded);
    let mut repair = Repair {
        slots,
        entries,
        ties,
        settings,
        has_summary,
        displaced,
        dropped,
        mends,
        decided,
        denials,
    };
    // A flush has a system prompt and tools of its own. An erasure voids the reports of the context
    // that it changes, but not those of a flush that is open.
    let began = select.flush.map_or(Revision(0), |flush| flush.revision());
    let is_bound = ties.shapes.iter().any(|shape| shape.grammar().binds_thinking) && !has_summary;
    let reset = if is_bound { context.kept_by_reset(content)? } else { Revision(0) };
    let changes = sift::Changes {
        began,
        reshaped: reset.max(began),
        erased: select.flush.map_or(erased.min(context.standing.reports_after), |_| erased),
    };
    repair.sift(content, changes)?;
    repair.sift_verdicts();
    let mut drafts = repair.arrange();
    repair.spare_decided_calls(&mut drafts);
    repair.fit(&mut drafts);
    // Cutting after the repair lets pages add up to the whole.
    let page = repair.page(&drafts, select);
    Ok(repair.render(&drafts[page]))
}
