//! How a caller says what is to be erased or pruned.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use crate::error::Result;
use crate::ids::{Revision, SessionKey};
use crate::policy::erasure;
use crate::policy::flush::check_text;
use crate::projection::session::SessionState;

/// Chooses what to erase, for [`Session::erase_with`](crate::Session::erase_with) or
/// [`Store::erase`](crate::Store::erase).
#[derive(Clone)]
pub struct Erase {
    /// Sorted.
    pub(super) revisions: Vec<Revision>,
    pub(super) copies: bool,
    pub(super) text: Option<String>,
}

impl Erase {
    /// Chooses the events at these revisions.
    pub fn revisions(revisions: &[Revision]) -> Self {
        let revisions = Vec::from_iter(BTreeSet::from_iter(revisions.iter().copied()));
        Self { revisions, copies: false, text: None }
    }

    /// Chooses the events at these revisions, and their verbatim copies. Those are the messages
    /// that repeat one of them whole, and the summaries, notes, titles, flush messages and imported
    /// entries that quote six words in a row or a whole sentence.
    pub fn with_copies(revisions: &[Revision]) -> Self {
        Self { copies: true, ..Self::revisions(revisions) }
    }

    /// Chooses every event that holds this text, private ones too. It matches as
    /// [`search`](crate::audit::search) does.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::revisions(&[]) }
    }

    /// Whether the events have to be searched for.
    pub(super) fn seeks(&self) -> bool {
        self.copies || self.text.is_some()
    }

    pub(super) fn check(&self, session: &SessionState, reason: Option<&str>) -> Result<()> {
        session.must_exist()?;
        reason.map_or(Ok(()), |reason| check_text("reason", reason))?;
        if self.text.is_some() { Ok(()) } else { erasure::check(session, &self.revisions) }
    }
}

/// The text is often a secret, so it stays out of logs.
impl fmt::Debug for Erase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Erase").field("revisions", &self.revisions).finish_non_exhaustive()
    }
}

/// Chooses the sessions for [`Store::prune`](crate::Store::prune) to remove. Set at least one of
/// the keys, the owner and the age. A session must match all that are set.
#[derive(Clone, Debug, Default)]
pub struct Prune {
    pub(crate) sessions: Vec<SessionKey>,
    pub(crate) owner: Option<String>,
    pub(crate) older_than: Option<Duration>,
    pub(crate) expected: Option<Revision>,
    pub(crate) key: Option<String>,
}

impl Prune {
    setters! {
        /// Chooses only the sessions with these keys, which must all exist.
        sessions: Vec<SessionKey>,
        /// Chooses only the sessions of this owner.
        owner: into String,
        /// Chooses only the sessions whose conversation has not changed for this long. A session is
        /// kept if one of its forks has changed more recently.
        older_than: Duration,
        /// Makes the prune fail with [`RevisionConflict`](crate::ErrorCode::RevisionConflict) if
        /// the conversation of a chosen session has changed since this revision.
        expected: Revision,
        /// Sets an idempotency key. The same prune with the same key removes nothing more, and
        /// returns the first result.
        key: into String,
    }
}
