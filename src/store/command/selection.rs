//! How a caller says what is to be erased or pruned.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use crate::error::Result;
use crate::ids::{Revision, SessionKey};
use crate::policy::erasure;
use crate::policy::flush::check_text;
use crate::projection::session::SessionState;

/// What to erase.
#[derive(Clone)]
pub struct Erase {
    /// Sorted.
    pub(super) revisions: Vec<Revision>,
    pub(super) copies: bool,
    pub(super) text: Option<String>,
}

impl Erase {
    /// These events.
    pub fn revisions(revisions: &[Revision]) -> Self {
        let revisions = Vec::from_iter(BTreeSet::from_iter(revisions.iter().copied()));
        Self { revisions, copies: false, text: None }
    }

    /// These events and their verbatim copies: the summaries, notes, titles, flush messages and
    /// imported entries that quote six words in a row or a whole sentence of them, and the messages
    /// that repeat one whole.
    pub fn with_copies(revisions: &[Revision]) -> Self {
        Self { copies: true, ..Self::revisions(revisions) }
    }

    /// All that holds this text, as [`search`](crate::audit::search) finds it among private events too.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::revisions(&[]) }
    }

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

/// Chooses the sessions to prune. A session must match all of the keys, the owner and the age that
/// are set.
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
        /// The sessions with these keys, which must all exist.
        sessions: Vec<SessionKey>,
        /// The sessions of this owner.
        owner: into String,
        /// The sessions whose conversation last changed longer ago than this, as did that of each
        /// of their forks.
        older_than: Duration,
        /// Fail if the conversation of a chosen session has changed since this revision.
        expected: Revision,
        /// An idempotency key: sent again, it removes nothing and returns the first result.
        key: into String,
    }
}
