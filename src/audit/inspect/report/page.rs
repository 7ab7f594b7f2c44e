//! All that the page of one session shows.

use std::collections::HashSet;

use askama::Template;

use super::chart::Chart;
use super::contexts::{Panel, Row as Shown};
use super::files::File;
use super::options::Report;
use super::story::{Chapter, Passage, Story, entries_title};
use super::trust::Trust;
use super::words::{count, legible, moment, name, number, opening, span};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::SessionKey;
use crate::interop::export_name;
use crate::store::SessionView;
use crate::view::event::hex;
use crate::view::row::{self, Row};
use crate::view::usage::{Sum, UsageTotal};

pub(super) const STYLE: &str = include_str!("templates/page.css");
pub(super) const INDEX: &str = "index.html";
const USAGE: [&str; 7] =
    ["Calls", "Input", "Cache read", "Cache write", "Output", "Of it reasoning", "Total"];

#[derive(Template)]
#[template(path = "page.html", config = "src/audit/inspect/report/askama.toml")]
pub(super) struct Page {
    key: String,
    private: bool,
    has_index: bool,
    flushes: u64,
    revision: u64,
    latest: u64,
    title: Option<String>,
    period: Option<String>,
    hash: String,
    pub trust: Trust,
    pub figures: [(&'static str, String); 5],
    chart: Option<Chart>,
    /// The model, the purpose, and the figures of [`USAGE`].
    usage: Vec<(String, String, [String; 7])>,
    /// The session that it was forked from, and its parent.
    origins: Vec<Relative>,
    relatives: Vec<Relative>,
    unread_calls: u64,
    files: Vec<File>,
    chapters: Vec<Chapter>,
    panels: Vec<Panel>,
}

struct Relative {
    kind: &'static str,
    key: String,
    /// Its page, if it has one beside this.
    link: Option<String>,
    about: String,
}

/// Renders the history of a session as one HTML page, which has no script and loads nothing.
///
/// The page says whether the record is whole, charts the size of the context, and shows each
/// cycle's messages, flushes and compaction. For the session as it was at an earlier revision, pass
/// [`SessionView::at`]. This does not verify the store: see [`Report::verified`].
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
    render(&Page::of(session, what, None)?)
}

/// The name of a session's page among many.
pub(super) fn file_name(key: &SessionKey) -> String {
    // The key `index` must not take the index's file. No other key is given this name.
    Some(export_name(key.as_str()) + ".html")
        .filter(|it| it != INDEX)
        .unwrap_or_else(|| "index--session.html".into())
}

pub(super) fn render(page: &impl Template) -> Result<String> {
    page.render()
        .map_err(|cause| Error::new(ErrorCode::Io, format!("cannot render the report: {cause}")))
}

impl Page {
    /// `others` are the sessions that get a page beside it.
    pub(super) fn of(
        session: &SessionView,
        what: &Report,
        others: Option<&HashSet<SessionKey>>,
    ) -> Result<Self> {
        let (story, title, now) = session.read(|stored, revision| {
            let story = Story::of(stored, revision, what.private)?;
            let title = row::title(&story.state, stored)?;
            Ok((story, title, stored.state.clone()))
        })?;
        let trust = Trust::of(what, &now, &story);
        let Story { chapters, series, state, times, messages, flushes, files, contexts, .. } =
            story;
        let relative = |kind, key: &SessionKey, about| {
            let link = others.filter(|all| all.contains(key)).map(|_| file_name(key));
            Relative { kind, key: legible(key.as_str()), link, about }
        };
        let source = now
            .forked_from
            .iter()
            .map(|it| relative("A fork of", &it.key, format!(" at revision {}", it.revision)));
        let parent =
            now.description.parent.iter().map(|key| relative("A sub-agent of", key, String::new()));
        let (forks, agents) = session.relatives()?;
        let forks = forks.iter().filter_map(|row| {
            let at = row.forked_from.as_ref().filter(|it| it.revision <= state.revision)?.revision;
            Some(relative("Fork", &row.session, format!("from #{at} · {}", about(row))))
        });
        let until_ms = times.map(|it| it.1).filter(|_| state.revision < now.revision);
        let agents = agents
            .iter()
            .filter(|row| until_ms.is_none_or(|it| row.created.timestamp_millis() <= it));
        let agents = agents.map(|row| relative("Sub-agent", &row.session, about(row)));
        let mut usage = Sum::default();
        usage.add(&state.usage);
        // After a gap, a count can only be too low. The size of a context can be wrong either way.
        let figure = |value, sign: &str| {
            format!("{}{}", if trust.lost > 0 { sign } else { "" }, number(value))
        };
        Ok(Self {
            key: legible(session.key().as_str()),
            private: what.private,
            flushes,
            has_index: others.is_some(),
            revision: state.revision.0,
            latest: now.revision.0,
            title: title.as_deref().map(legible),
            period: times.map(|(first, last)| span(first, last)),
            hash: hex(&state.chain),
            figures: [
                ("Messages", figure(messages, "≥ ")),
                ("Flushes", figure(flushes, "≥ ")),
                ("Compactions", figure(state.compactions, "≥ ")),
                ("Peak tokens", figure(series.peak(), "≈ ")),
                ("Final tokens", figure(state.standing.load.total(), "≈ ")),
            ],
            trust,
            chart: (messages > 0).then(|| series.draw(state.revision)),
            usage: usage.finish().into_iter().map(usage_row).collect(),
            origins: source.chain(parent).collect(),
            relatives: forks.chain(agents).collect(),
            unread_calls: files.unread,
            files: files.finish(),
            chapters,
            panels: contexts.finish(),
        })
    }
}

fn about(row: &Row) -> String {
    let title = row.title.as_deref().map(|it| opening(it) + " · ").unwrap_or_default();
    format!(
        "{title}now {} · began {}",
        count(row.messages, "message"),
        moment(row.created.timestamp_millis())
    )
}

fn usage_row(it: UsageTotal) -> (String, String, [String; 7]) {
    let figures =
        [it.calls, it.input, it.cache_read, it.cache_write, it.output, it.reasoning, it.total];
    (it.model.as_deref().map_or("not named".into(), legible), name(it.purpose), figures.map(number))
}
