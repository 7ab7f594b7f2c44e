//! What the checks know of forks: that each follows the very event it names, that its source
//! outlasts it, and that it shares its source's losses.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::history::{History, Trail};
use super::report::{Stage, Watcher};
use super::source::Source;
use super::walk::Step;
use crate::error::Result;
use crate::event::session::ForkPoint;
use crate::event::{Hash, codec};
use crate::ids::{Revision, SessionId, Stretch, joined};
use crate::log::recovery::Reach;

#[derive(Default)]
pub(super) struct Forks {
    /// By their source.
    of: HashMap<SessionId, Vec<SessionId>>,
    /// For each event that was no longer its session's last when a fork named it: those forks, and
    /// the hash that each has for it.
    unchecked: HashMap<(SessionId, Revision), Vec<(SessionId, Hash)>>,
    /// Those that have another hash for it than it has.
    misfits: HashSet<SessionId>,
}

impl History {
    /// Takes note of a new fork. If its source lacks anything that it should inherit, this gives a
    /// hash over both sides of those holes.
    pub(super) fn link(&mut self, fork: SessionId, from: &ForkPoint) -> Option<Hash> {
        if from.revision == Revision(0) {
            return None;
        }
        self.forks.of.entry(from.id).or_default().push(fork);
        let Some(source) = self.sessions.get(&from.id) else { return Some(from.chain) };
        let (pin, last) = (source.pin_at(from.revision), &source.state);
        if last.revision < from.revision {
            return Some(blake3::hash([pin.unwrap_or_default(), last.chain].as_flattened()).into());
        }
        if last.revision > from.revision {
            let named = self.forks.unchecked.entry((from.id, from.revision));
            named.or_default().push((fork, from.chain));
        } else if last.chain != from.chain {
            self.forks.misfits.insert(fork);
        }
        pin
    }

    /// The forks of a session that have not been pruned.
    pub(super) fn forks_of(&self, source: SessionId) -> impl Iterator<Item = &Trail> {
        self.forks.of.get(&source).into_iter().flatten().filter_map(|id| self.sessions.get(id))
    }

    /// These revisions, and the same ones in each fork that has inherited them.
    pub(super) fn with_heirs(
        &self,
        revisions: impl IntoIterator<Item = (SessionId, Stretch)>,
    ) -> Vec<(SessionId, Stretch)> {
        let (mut waiting, mut all) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        revisions.into_iter().for_each(|(id, it)| waiting.entry(id).or_default().push(it));
        while let Some((id, stretches)) = waiting.pop_first() {
            for (first, last) in joined(stretches) {
                for Trail { state: fork, .. } in self.forks_of(id) {
                    if fork.inherits(first) {
                        waiting
                            .entry(fork.id)
                            .or_default()
                            .push((first, last.min(fork.inherited())));
                    }
                }
                all.push((id, (first, last)));
            }
        }
        all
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
