//! What the caller chooses for a report.

use std::collections::HashMap;
use std::sync::Arc;

use crate::audit::integrity::{Anchor, Verified};
use crate::event::Hash;
use crate::ids::{Revision, SessionId};

/// The options for [`report`](super::report) and [`reports`](super::reports).
///
/// By default a page leaves out the private content of flushes, and says that the store was not
/// verified.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(super) private: bool,
    pub(super) verified: Option<Arc<Verified>>,
    pub(super) anchor: Option<Arc<NamedAnchor>>,
}

#[derive(Debug)]
pub(super) struct NamedAnchor {
    pub name: String,
    /// The latest anchored revision of each session, and the chain's hash there.
    pub heads: HashMap<SessionId, (Revision, Hash)>,
}

impl Report {
    setters! {
        /// Whether to show the private content of flushes too: their prompts, messages, notes and
        /// errors. The default is `false`.
        private: bool,
    }

    /// Shows the result of [`verify`](crate::audit::verify) at the top of the page.
    ///
    /// Fix the revision with [`SessionView::at`](crate::SessionView::at) before you verify, so that
    /// the page has no event that was written after the check.
    #[must_use]
    pub fn verified(self, verified: Verified) -> Self {
        Self { verified: Some(verified.into()), ..self }
    }

    /// Gives the anchor that was passed to [`verify`](crate::audit::verify), so that the page can say
    /// up to which revision it proves the session. `name` is what the page calls it, such as the
    /// name of its file.
    ///
    /// This checks nothing by itself, and has no effect without [`Report::verified`].
    #[must_use]
    pub fn anchor(self, name: impl Into<String>, anchor: Anchor) -> Self {
        let anchor = NamedAnchor { name: name.into(), heads: anchor.latest() };
        Self { anchor: Some(anchor.into()), ..self }
    }
}
