//! Compaction: planning what to trim and summarise, and deciding on the one event that commits it.
//!
//! A plan is made from a view as it stood at one revision, with no lock held. Its summaries are
//! then written by whoever likes, for as long as it takes, and [`commit`] keeps whatever has
//! arrived in the meantime.

mod assemble;
mod carry;
pub(crate) mod commit;
pub(crate) mod cut;
mod draft;
pub(crate) mod foreign;
mod groups;
mod judge;
mod last_resort;
mod layout;
mod material;
mod names;
pub(crate) mod plan;
mod rounds;
pub(crate) mod segment;
mod silence;
mod stay;
mod traffic;
mod trims;
mod weigh;

use crate::error::Result;
use crate::event::snapshot::Days;
use crate::ids::{FlushId, Revision};
use crate::policy::settings::Settings;
use crate::projection::History;
use crate::projection::context::Context;
use crate::projection::flush_view::{drop_briefing, flush_view};
use crate::projection::session::SessionState;
use crate::projection::weights::scale;

/// Whether a compaction must be due, and worth its cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compact {
    /// Only if it is due, and frees a tenth of the projected tokens or ends an overflow.
    Automatic,
    /// Whether or not it is due, as long as it changes something.
    Manual,
    /// The provider has refused the context as too long. It frees enough to go on, whatever
    /// turnstore's own count says. If the context is refused again, do this again.
    Overflow,
}

/// The view that is to be compacted: the public context, or that of an open flush. A flush's
/// briefing is the first thing to go, so it is not in it.
pub(crate) fn view(
    state: &SessionState,
    history: &dyn History,
    flush: Option<FlushId>,
) -> Result<Context> {
    let mut view = whole_view(state, history, flush)?;
    if let Some(flush) = flush {
        drop_briefing(&mut view, flush);
    }
    Ok(view)
}

/// The same with the briefing.
pub(crate) fn whole_view(
    state: &SessionState,
    history: &dyn History,
    flush: Option<FlushId>,
) -> Result<Context> {
    state.must_exist()?;
    match flush {
        Some(flush) => flush_view(history, state.must_be_open(flush)?.id, state.revision),
        None => Context::at(history, state.revision),
    }
}

/// `percent` percent of `tokens`.
fn share(tokens: u64, percent: u64) -> u64 {
    scale(tokens, percent, 100)
}

/// The days of a range's first and last event. If damage took one of them, the other speaks for both.
fn days(history: &dyn History, settings: &Settings, covers: (Revision, Revision)) -> Result<Days> {
    let day = |revision| -> Result<_> {
        let event = history.event(revision)?;
        Ok(event.map(|it| settings.local(it.time_ms()).date_naive().to_epoch_days()))
    };
    let (first, last) = (day(covers.0)?, day(covers.1)?);
    Ok(Days(first.or(last).unwrap_or(0), last.or(first).unwrap_or(0)))
}
