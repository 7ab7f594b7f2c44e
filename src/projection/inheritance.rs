//! What a fork gets of the events of its source.

use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};

/// The conversation passes on. Flushes, titles, owners and labels stay with their own session.
pub(crate) fn passes_on(fact: &Fact) -> bool {
    matches!(fact, Fact::Public(fact) if !matches!(fact, PublicFact::Described(_)))
}

/// The event as a fork shows it, if it does.
pub(crate) fn inherit(mut event: Event) -> Option<Event> {
    if let Fact::Public(PublicFact::Compacted(it)) = &mut event.fact {
        (it.flush, it.flush_skipped) = (None, None);
    }
    event.common.key = None;
    passes_on(&event.fact).then_some(event)
}

/// A fork may become another user's, so it is not told the reason for an erasure.
pub(crate) fn content_passes_on(fact: &Fact) -> bool {
    passes_on(fact) && fact.erasure().is_none()
}
