//! The command that describes a session.

use std::collections::HashSet;

use super::{Commands, Target, shapes};
use crate::error::{Error, Result};
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::policy::describe::{self, Describe};
use crate::projection::session::SessionState;
use crate::store::storage::hold::Guarded;

impl Commands {
    /// Returns the revision of its event.
    pub(crate) fn describe(&self, target: &Target, it: &Describe) -> Result<Revision> {
        let facts = it.facts()?;
        let committed = self.write_under(
            || {
                let adopting = facts.parent.as_ref().map(|_| self.adopting.lock());
                (adopting, self.sessions.lock(&target.key))
            },
            target.claim(facts.parent.as_ref().map(|_| Guarded::Adoption)),
            target,
            || shapes::describe(it),
            |decision, _| {
                if let Some(parent) = &facts.parent {
                    self.check_parent(&target.key, parent).map_err(|error| error.at("parent"))?;
                }
                describe::decide(decision, facts.clone(), it.content());
                Ok(())
            },
        )?;
        Ok(committed.revision())
    }

    /// The parent must exist, and the session may not become its own ancestor.
    fn check_parent(&self, session: &SessionKey, parent: &SessionKey) -> Result<()> {
        let (mut next, mut seen) = (Some((parent.clone(), Sequence(u64::MAX))), HashSet::new());
        while let Some((key, named)) = next.filter(|(key, _)| seen.insert(key.clone())) {
            let stored = self.storage.session(&key)?;
            stored.wait()?;
            let SessionState { id, description, .. } = &stored.state;
            // That parent was pruned.
            if *id > named || (*id == SessionId::default() && key != *parent) {
                break;
            }
            if key == *session {
                return Err(Error::bad_request(
                    "a session cannot be a sub-agent of itself, or of one of its own sub-agents",
                ));
            }
            next = description.parent.clone().map(|key| (key, description.parent_named));
        }
        self.read(parent).map(drop)
    }
}
