//! Starting a session from a revision of another.

use super::branch;
use super::decision::Decision;
use crate::error::{Error, Result};
use crate::event::fact::{Fact, PublicFact};
use crate::event::session::{ForkPoint, Forked};
use crate::ids::Revision;
use crate::projection::History;
use crate::projection::session::SessionState;

/// `decision` is the new session's. `from` is the event of `source` that it is to follow.
pub(crate) fn decide(
    decision: &mut Decision<'_>,
    source: &SessionState,
    history: &dyn History,
    from: ForkPoint,
) -> Result<()> {
    if decision.state.revision > Revision(0) {
        let key = decision.state.key.as_str();
        return Err(Error::bad_request(format!("to: there is already a session {key:?}")));
    }
    let (then, first) = (source.as_of(history, from.revision)?, from.revision.next());
    decision.state.revision = from.revision;
    let forked = Forked {
        snapshot: branch::restored(source, history, from.revision, first)?,
        from,
        cycle: then.cycle,
        compactions: then.compactions,
        compacted_ms: then.compacted_ms,
        erased: source.erased.min(first),
        owner: source.description.owner.clone(),
    };
    decision.push(Fact::Public(PublicFact::Forked(forked.into())), Vec::new());
    Ok(())
}
