//! One session as a self-contained HTML page.
//!
//! The page has no script and loads nothing. Stored text reaches it only through the templates,
//! which escape it. Each piece of content appears once, and is linked to from elsewhere.

mod block;
mod branch;
mod change;
mod chart;
mod messages;
mod notices;
mod story;
mod words;

use askama::Template;

use self::chart::Chart;
use self::story::{Chapter, Story};
use self::words::{legible, number, span};
use crate::error::{Error, ErrorCode, Result};
use crate::store::SessionView;
use crate::view::event::hex;
use crate::view::row;

/// Says what a [`report`] holds. The default is all that is public.
#[derive(Clone, Debug, Default)]
pub struct Report {
    private: bool,
}

impl Report {
    setters! {
        /// Also the content of flushes: their prompts, messages, notes and errors.
        private: bool,
    }
}

/// The history of a session as one HTML page: a chart of its context, and each cycle's messages,
/// flushes and compaction. For an earlier state, pass [`SessionView::at`].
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
    let (story, title, now) = session.read(|stored, revision| {
        let story = Story::of(stored, &stored.state, revision, what.private)?;
        let title = row::title(&story.state, stored)?;
        Ok((story, title, stored.state.clone()))
    })?;
    let Story { chapters, series, state, times, messages, flushes, .. } = story;
    let page = Page {
        style: include_str!("templates/page.css"),
        key: legible(session.key().as_str()),
        private: what.private,
        revision: state.revision.0,
        latest: now.revision.0,
        title: title.as_deref().map(legible),
        forked_from: now.forked_from.map(|from| (legible(from.key.as_str()), from.revision.0)),
        period: times.map(|(first, last)| span(first, last)),
        hash: hex(&state.chain),
        figures: [
            ("Messages", number(messages)),
            ("Flushes", number(flushes)),
            ("Compactions", number(state.compactions)),
            ("Peak tokens", number(series.peak())),
            ("Final tokens", number(state.standing.load.total())),
        ],
        chart: (messages > 0).then(|| series.draw(state.revision)),
        chapters,
    };
    page.render()
        .map_err(|cause| Error::new(ErrorCode::Io, format!("cannot render the report: {cause}")))
}

#[derive(Template)]
#[template(path = "page.html", config = "src/audit/inspect/report/askama.toml")]
struct Page {
    style: &'static str,
    key: String,
    private: bool,
    revision: u64,
    latest: u64,
    title: Option<String>,
    forked_from: Option<(String, u64)>,
    period: Option<String>,
    hash: String,
    figures: [(&'static str, String); 5],
    chart: Option<Chart>,
    chapters: Vec<Chapter>,
}
