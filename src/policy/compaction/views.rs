//! The view that a compaction works on: the context, or an open flush's.

use crate::error::Result;
use crate::ids::FlushId;
use crate::projection::History;
use crate::projection::context::Context;
use crate::projection::flush_view::{drop_briefing, flush_view};
use crate::projection::session::SessionState;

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

/// Like [`view`], but a flush keeps its briefing.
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
