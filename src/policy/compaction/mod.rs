//! Compaction: planning what to trim and summarise, and deciding on the one event that commits it.
//!
//! A plan is made from a view as it stood at one revision, with no lock held. Its summaries are
//! then written by whoever likes, for as long as it takes, and [`commit`] keeps whatever has
//! arrived in the meantime.

mod carry;
pub(crate) mod commit;
pub(crate) mod cut;
mod layout;
pub(crate) mod plan;
mod rounds;
pub(crate) mod segment;
mod trims;

use crate::error::Result;
use crate::ids::FlushId;
use crate::projection::History;
use crate::projection::context::Context;
use crate::projection::flush_view::flush_view;
use crate::projection::session::SessionState;

/// Whether a compaction must be due, and worth its cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compact {
    /// Only if it is due, and frees a tenth of the projected tokens or ends an overflow.
    Automatic,
    /// Whether or not it is due, as long as it changes something.
    Manual,
}

/// The view that is to be compacted: the public context, or that of an open flush.
pub(crate) fn view(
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

fn scale(tokens: u64, by: u64, over: u64) -> u64 {
    (u128::from(tokens) * u128::from(by) / u128::from(over.max(1))).try_into().unwrap_or(u64::MAX)
}
