//! Which sessions have the events that an erasure takes.

use std::collections::{BTreeMap, BTreeSet};

use super::Commands;
use crate::error::{Error, Result};
use crate::ids::{Sequence, SessionId};
use crate::policy::erasure::Taken;
use crate::projection::inheritance::passes_on;
use crate::store::storage::StoredSession;

pub(super) type Shares = BTreeMap<SessionId, Share>;

/// What one session has of them.
#[derive(Default)]
pub(super) struct Share {
    /// For each, its sequence number if a fork would get it.
    events: BTreeMap<Taken, Option<Sequence>>,
    /// Some of them are its own.
    pub is_holder: bool,
}

impl Share {
    pub fn taken(&self) -> BTreeSet<Taken> {
        self.events.keys().copied().collect()
    }
}

impl Commands {
    /// Adds these events of `stored` to its share, and to those of every other session that has them:
    /// the sessions that hold them, and their forks.
    pub(super) fn share(
        &self,
        shares: &mut Shares,
        stored: &StoredSession<'_>,
        taken: impl Iterator<Item = Taken>,
    ) -> Result<()> {
        let mut waiting = Shares::new();
        for it @ (revision, _) in taken {
            shares.entry(stored.state.id).or_default().events.entry(it).or_default();
            let Some((holder, event)) = stored.original(revision)? else { continue };
            if holder.id != stored.state.id && !passes_on(&event.fact) {
                return Err(Error::bad_request(format!(
                    "revisions: {revision} is no part of this fork; erase it in {:?}",
                    holder.key.as_str()
                )));
            }
            let share = waiting.entry(holder.id).or_default();
            share.events.insert(it, passes_on(&event.fact).then_some(event.sequence));
            share.is_holder = true;
        }
        // A fork's id is higher than its source's, so each share is complete when its turn comes.
        while let Some((id, share)) = waiting.pop_first() {
            for fork in self.storage.forks(&[id])? {
                let shared = share.events.range(..(fork.inherited().next(), None));
                for (it, event) in shared.filter(|(_, it)| it.is_some_and(|it| it < fork.id)) {
                    waiting.entry(fork.id).or_default().events.insert(*it, *event);
                }
            }
            let whole = shares.entry(id).or_default();
            whole.events.extend(share.events);
            whole.is_holder |= share.is_holder;
        }
        Ok(())
    }

    /// The same, with the repeats of any notes among them.
    pub(super) fn share_with_repeats(
        &self,
        shares: &mut Shares,
        stored: &StoredSession<'_>,
        taken: &BTreeSet<Taken>,
    ) -> Result<()> {
        self.share(shares, stored, taken.iter().copied())?;
        self.each_repeat(stored, &Vec::from_iter(taken.iter().map(|it| it.0)), |it, revision| {
            let share = shares.entry(it.state.id).or_default();
            share.events.insert((revision, None), None);
            share.is_holder = true;
        })
    }
}
