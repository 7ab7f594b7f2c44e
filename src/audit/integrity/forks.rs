//! What the checks know of forks: which session each comes from, and whether it follows the very
//! event that it names.

use std::collections::{HashMap, HashSet};

use super::report::{Stage, Watcher};
use super::source::Source;
use super::trail::Trail;
use super::walk::Step;
use crate::error::Result;
use crate::event::session::ForkPoint;
use crate::event::{Hash, codec};
use crate::ids::{Revision, SessionId};
use crate::log::recovery::Reach;

#[derive(Default)]
pub(super) struct Forks {
    /// The forks of each session.
    of: HashMap<SessionId, Vec<SessionId>>,
    /// For each event that was no longer its session's last when a fork named it: those forks, and
    /// the hash that each has for it.
    unchecked: HashMap<(SessionId, Revision), Vec<(SessionId, Hash)>>,
    /// The forks whose hash for the event that they name is not that event's.
    misfits: HashSet<SessionId>,
}

impl Forks {
    /// Takes note of a new fork. If its source lacks anything that it should inherit, this gives a
    /// hash over both sides of those holes.
    pub(super) fn link(
        &mut self,
        fork: SessionId,
        from: &ForkPoint,
        source: Option<&Trail>,
    ) -> Option<Hash> {
        if from.revision == Revision(0) {
            return None;
        }
        self.of.entry(from.id).or_default().push(fork);
        let Some(source) = source else { return Some(from.chain) };
        let (pin, last) = (source.pin_at(from.revision), &source.state);
        if last.revision < from.revision {
            return Some(blake3::hash([pin.unwrap_or_default(), last.chain].as_flattened()).into());
        }
        if last.revision > from.revision {
            let named = self.unchecked.entry((from.id, from.revision));
            named.or_default().push((fork, from.chain));
        } else if last.chain != from.chain {
            self.misfits.insert(fork);
        }
        pin
    }

    /// Every fork of a session, pruned or not.
    pub(super) fn of(&self, source: SessionId) -> &[SessionId] {
        self.of.get(&source).map_or(&[], Vec::as_slice)
    }
}

/// The forks that name a hash which their source does not have. A fork comes after the event that it
/// names, and no hash of a past event is kept in memory, so this can take a second pass.
pub(super) fn misfits(
    forks: &Forks,
    source: &dyn Source,
    reach: Reach,
    watcher: Watcher<'_>,
) -> Result<HashSet<SessionId>> {
    let mut misfits = forks.misfits.clone();
    if forks.unchecked.is_empty() {
        return Ok(misfits);
    }
    source.walk(reach, &mut Stage::Checking.told_to(watcher), &mut |step| {
        if let Step::Frame(frame, ..) = step
            && let Ok(event) = codec::decode(frame)
            && let Some(named) = forks.unchecked.get(&(event.common.session, event.common.revision))
        {
            let differs =
                |(fork, hash): &&(SessionId, Hash)| event.sequence < *fork && *hash != event.chain;
            misfits.extend(named.iter().filter(differs).map(|(fork, _)| *fork));
        }
        Ok(())
    })?;
    Ok(misfits)
}
