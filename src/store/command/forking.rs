//! The command that forks a session.

use super::{Commands, Target, shapes};
use crate::error::Result;
use crate::ids::{Revision, SessionKey};
use crate::policy::fork;
use crate::store::storage::hold::Guarded;

impl Commands {
    /// Returns the fork's first revision. An expected revision is held against the source, and an
    /// idempotency key is kept with the fork.
    pub(crate) fn fork(
        &self,
        source: &Target,
        to: &SessionKey,
        at: Option<Revision>,
    ) -> Result<Revision> {
        let target = Target { key: to.clone(), expected: None, ..source.clone() };
        let committed = self.write_under(
            || (self.forking.read(), self.sessions.lock(to)),
            target.claim(Some(Guarded::Fork)),
            &target,
            || shapes::fork(&source.key, at),
            |decision, _| {
                let stored = self.read(&source.key)?;
                let (state, at) = (&stored.state, at.unwrap_or(stored.state.revision));
                source.expected.map_or(Ok(()), |expected| state.must_be_at(expected))?;
                state.must_have(at).map_err(|error| error.at("at"))?;
                fork::decide(decision, state, &stored, stored.fork_point(at)?)
            },
        )?;
        Ok(committed.revision())
    }
}
