//! One session as a self-contained HTML page, and many of them with an index.
//!
//! A page has no script and loads nothing. Stored text reaches it only through the templates,
//! which escape it.

mod block;
mod change;
mod chart;
mod contexts;
mod erasures;
mod fates;
mod files;
mod messages;
mod notices;
mod page;
mod site;
mod story;
mod trust;
mod words;

use std::sync::Arc;

pub use self::site::{ReportFile, Reports, reports};
use crate::audit::integrity::{Anchor, Verified};
use crate::error::Result;
use crate::store::SessionView;

/// Says what a [`report`] holds. The default is all that is public, marked as not verified.
#[derive(Clone, Debug, Default)]
pub struct Report {
    private: bool,
    verified: Option<Arc<Verified>>,
    anchor: Option<Arc<(String, Anchor)>>,
}

impl Report {
    setters! {
        /// Also the content of flushes: their prompts, messages, notes and errors.
        private: bool,
    }

    /// What [`verify`](crate::audit::verify) has found in the store, for the top of the page. Fix the
    /// revision with [`SessionView::at`] before you verify, so that the page has no later event.
    #[must_use]
    pub fn verified(self, verified: Verified) -> Self {
        Self { verified: Some(verified.into()), ..self }
    }

    /// The anchor that it was verified against, and what to call that.
    #[must_use]
    pub fn anchor(self, name: impl Into<String>, anchor: Anchor) -> Self {
        Self { anchor: Some((name.into(), anchor).into()), ..self }
    }
}

/// The history of a session as one HTML page: whether it is whole, a chart of its context, and each
/// cycle's messages, flushes and compaction. For an earlier state, pass [`SessionView::at`].
///
/// ```
/// use turnstore::audit::{Report, report};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = turnstore::Store::open(&folder)?;
/// let session = store.session("chat")?;
/// session.append(&[r#"{"role":"user","content":"Hello"}"#])?;
///
/// assert!(report(&session, &Report::default())?.contains("Hello"));
/// # Ok::<(), turnstore::Error>(())
/// ```
pub fn report(session: &SessionView, what: &Report) -> Result<String> {
    page::render(&page::Page::of(session, what, None)?)
}
