//! The command that describes a session.

use std::collections::HashSet;

use super::{Commands, Target, shapes};
use crate::error::{Error, Result};
use crate::ids::{Revision, SessionKey};
use crate::policy::describe::{self, Describe};

impl Commands {
    /// Returns the revision of its event.
    pub(crate) fn describe(&self, target: &Target, it: &Describe) -> Result<Revision> {
        let facts = it.facts()?;
        let committed = self.write(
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
        let (mut next, mut seen) = (Some(parent.clone()), HashSet::new());
        while let Some(key) = next.filter(|key| seen.insert(key.clone())) {
            if key == *session {
                return Err(Error::bad_request("a session cannot be a sub-agent of itself"));
            }
            let stored = self.storage.session(&key)?;
            stored.wait()?;
            next = stored.state.description.parent.clone();
        }
        self.read(parent).map(drop)
    }
}
