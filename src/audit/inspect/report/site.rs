//! The pages of many sessions, and their index.

use std::collections::HashSet;
use std::fmt;

use askama::Template;

use super::finding::Finding;
use super::options::Report;
use super::page::{self, INDEX, Page, file_name};
use super::trust;
use super::words::{count, legible, moment, number, opening};
use crate::error::Result;
use crate::ids::SessionKey;
use crate::store::Reader;
use crate::view::row::Row;

/// One page that [`reports`] has made: a session's report, or the index.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReportFile {
    /// The file name to save it under, which the other pages link to. It is a safe name whatever
    /// the session's key, and `index.html` for the index.
    pub name: String,
    /// The session that the page shows, or `None` for the index.
    pub session: Option<SessionKey>,
    /// The whole HTML document.
    pub html: String,
}

/// An iterator over the pages of [`reports`]. Each page is rendered as the iterator advances, and
/// the index comes last.
pub struct Reports {
    reader: Reader,
    what: Report,
    keys: HashSet<SessionKey>,
    waiting: std::vec::IntoIter<Row>,
    /// The rows of the index so far, or `None` once the index has been given out.
    listed: Option<Vec<Listed>>,
}

#[derive(Template)]
#[template(path = "index.html", config = "src/audit/inspect/report/askama.toml")]
struct Index {
    private: bool,
    findings: Vec<Finding>,
    sessions: Vec<Listed>,
    /// The number of sessions in the store, if it is known and some are not listed.
    in_store: Option<u64>,
}

struct Listed {
    key: String,
    /// `None` if its page could not be made.
    link: Option<String>,
    about: String,
    active: String,
    messages: String,
    tags: Vec<(&'static str, String)>,
}

/// Renders a [`report`](super::report) of each of `sessions`, as of the revision in its row, and
/// then an index of them. Get the rows from [`Reader::list`].
///
/// The pages link to one another, so save them in one folder. If a session cannot be read, the
/// iterator gives an error for it and goes on, and the index marks that session.
pub fn reports(reader: &Reader, sessions: Vec<Row>, what: &Report) -> Reports {
    Reports {
        reader: reader.clone(),
        what: what.clone(),
        keys: sessions.iter().map(|row| row.session.clone()).collect(),
        waiting: sessions.into_iter(),
        listed: Some(Vec::new()),
    }
}

impl Reports {
    fn page(&self, row: &Row, listed: &mut Listed) -> Result<ReportFile> {
        let view = self.reader.session(&row.session)?.at(row.revision);
        let page = Page::of(&view, &self.what, Some(&self.keys))?;
        let (html, name) = (page::render(&page)?, file_name(&row.session));
        (listed.link, listed.messages) = (Some(name.clone()), page.figures[0].1.clone());
        listed.tags = vec![(page.trust.chain().class, page.trust.chain().word.clone())];
        listed.tags.extend(
            (page.trust.lost > 0).then(|| ("bad", count(page.trust.lost, "event") + " lost")),
        );
        listed.tags.extend(
            (page.trust.erasures > 0).then(|| ("warn", count(page.trust.erasures, "erasure"))),
        );
        Ok(ReportFile { name, session: Some(row.session.clone()), html })
    }
}

impl Iterator for Reports {
    type Item = Result<ReportFile>;

    fn next(&mut self) -> Option<Self::Item> {
        let Some(row) = self.waiting.next() else {
            let (sessions, findings) = (self.listed.take()?, trust::of_store(&self.what));
            let in_store = self
                .what
                .verified
                .as_ref()
                .map(|it| it.sessions)
                .filter(|it| *it > sessions.len() as u64);
            let html =
                page::render(&Index { private: self.what.private, findings, sessions, in_store });
            return Some(html.map(|html| ReportFile { name: INDEX.into(), session: None, html }));
        };
        let about = [
            row.title.as_deref().map(opening),
            row.owner.as_ref().map(|it| format!("owner {}", legible(it))),
            row.parent.as_ref().map(|it| format!("sub-agent of {}", legible(it.as_str()))),
            row.forked_from.as_ref().map(|it| format!("fork of {}", legible(it.session.as_str()))),
        ];
        let mut listed = Listed {
            key: legible(row.session.as_str()),
            link: None,
            about: Vec::from_iter(about.into_iter().flatten()).join(" · "),
            active: moment(row.last_active.timestamp_millis()),
            messages: number(row.messages),
            tags: vec![("bad", "could not be read".into())],
        };
        let file = self.page(&row, &mut listed);
        self.listed.as_mut()?.push(listed);
        Some(file.map_err(|error| error.at(format_args!("{:?}", row.session.as_str()))))
    }
}

impl fmt::Debug for Reports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reports").field("waiting", &self.waiting.len()).finish_non_exhaustive()
    }
}
