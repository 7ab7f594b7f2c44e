//! The `report` command.

use std::fs::{DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use turnstore::audit::{self, Anchor, Report};
use turnstore::protocol::At;

use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::output::Output;
use crate::recovery::bars;
use crate::sessions::{Filter, warn_of_more};
use crate::terminal::warn;
use crate::views::Target;
use crate::words::{count, harmless};

const OWNER_ONLY: u32 = 0o600;

/// Write a session's history as one HTML page, or a page for every session
///
/// A page says whether the record is whole and unaltered, charts the size of the context,
/// and shows each cycle's messages, flushes and compaction. It has no script and loads
/// nothing.
///
/// The store is verified first. If that finds a problem, the page says so and is still
/// written; the exit code is then 1 only if you gave --anchor.
///
/// Examples:
///   turnstore report chat --output chat.html
///   turnstore report --all --to reports --owner user-7
#[derive(Args)]
#[command(verbatim_doc_comment)]
pub struct Reporting {
    /// The session's key, as `turnstore sessions` lists it
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "to", "filter"], requires = "output")]
    key: Option<String>,
    /// Take the session as it was at this revision, or at a time such as 2026-04-11T19:53:00Z
    #[arg(long, value_name = "REVISION|TIME", conflicts_with = "all")]
    at: Option<At>,
    /// The HTML file to write; only you will be able to read it (mode 0600)
    #[arg(long, short, value_name = "FILE", conflicts_with = "all")]
    output: Option<PathBuf>,
    /// Also show the private prompts, messages and notes of flushes
    #[arg(long)]
    private: bool,
    /// Also verify the store against this anchor, and say on the page what that proves
    #[arg(long, value_name = "FILE")]
    anchor: Option<PathBuf>,
    /// Skip verifying, which reads the whole store; the page then says that it is not verified
    #[arg(long, conflicts_with = "anchor")]
    no_verify: bool,
    /// Write a page for each session that matches the filters below, and an index.html
    #[arg(long, requires = "to")]
    all: bool,
    /// The folder that --all writes to
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
}

/// One run of the command.
struct Job<'a> {
    global: &'a Global,
    private: bool,
    verifies: bool,
    anchor: Option<PathBuf>,
    /// What went wrong without stopping the rest.
    failures: Vec<Failure>,
}

/// What to print once the pages are saved.
struct Written {
    files: Vec<Value>,
    sentence: String,
}

impl Reporting {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let Self { key, at, output, private, anchor, no_verify, to, filter, .. } = self;
        let mut job = Job { global, private, verifies: !no_verify, anchor, failures: Vec::new() };
        let Written { files, sentence } = match to {
            Some(folder) => job.all(filter, &folder)?,
            None => {
                job.one(&Target { key: key.unwrap_or_default(), at }, &output.unwrap_or_default())?
            }
        };
        let printed =
            files.iter().try_for_each(|it| out.json(it)).and_then(|()| out.line(sentence));
        Failure::all(job.failures).and(printed)
    }
}

impl Job<'_> {
    fn one(&mut self, target: &Target, path: &Path) -> Outcome<Written> {
        let view = target.view(self.global)?;
        let view = view.at(view.row()?.revision);
        let page = audit::report(&view, &self.verify()?)?;
        save(path, &page).map_err(cannot_write(path))?;
        let name = path.display().to_string();
        Ok(Written {
            files: vec![json!({"output": name, "bytes": page.len(), "private": self.private})],
            sentence: format!("Wrote {}{}.", harmless(&name), self.caution()),
        })
    }

    fn all(&mut self, filter: Filter, folder: &Path) -> Outcome<Written> {
        let reader = self.global.reader()?;
        let listed = reader.list(&filter.into())?;
        let pages = audit::reports(&reader, listed.sessions, &self.verify()?);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .map_err(cannot_write(folder))?;
        let mut files = Vec::new();
        for page in pages {
            match page {
                Ok(page) => {
                    let path = folder.join(&page.name);
                    save(&path, &page.html).map_err(cannot_write(&path))?;
                    let (output, bytes) = (path.display().to_string(), page.html.len());
                    files.push(json!({"session": page.session, "output": output, "bytes": bytes, "private": self.private}));
                }
                Err(error) => self.failures.push(error.into()),
            }
        }
        warn_of_more(listed.next.as_deref());
        let reports = count(files.len().saturating_sub(1) as u64, "report", "reports");
        let index = harmless(&folder.join("index.html").display().to_string());
        Ok(Written { files, sentence: format!("Wrote {reports}{}. Open {index}.", self.caution()) })
    }

    /// Fix the pages' revisions before calling this, so that none has an event that was not verified.
    ///
    /// A page is written whatever is found, since it says so. Only with an anchor is that a failure.
    fn verify(&mut self) -> Outcome<Report> {
        let report = Report::default().private(self.private);
        if !self.verifies {
            return Ok(report);
        }
        let anchor = self.anchor.as_ref().map(Anchor::load).transpose()?;
        let verified = audit::verify(&self.global.store, anchor.as_ref(), bars())?;
        if !verified.ok {
            let problems = count(verified.problems.len() as u64, "problem", "problems");
            let message = format!("the store does not verify: {problems}; see `turnstore verify`");
            match anchor {
                Some(_) => self.failures.push(Failure::Failed(message)),
                None => warn(message),
            }
        }
        let report = report.verified(verified);
        // A report is passed on to others, so it does not name the anchor's folder.
        Ok(match self.anchor.as_deref().and_then(Path::file_name).zip(anchor) {
            Some((name, anchor)) => report.anchor(name.to_string_lossy(), anchor),
            None => report,
        })
    }

    fn caution(&self) -> &'static str {
        if self.private { ", with the private content of flushes" } else { "" }
    }
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |cause| Failure::Failed(format!("cannot write {}: {cause}", path.display()))
}

fn save(path: &Path, page: &str) -> io::Result<()> {
    let mut file =
        OpenOptions::new().write(true).create(true).truncate(true).mode(OWNER_ONLY).open(path)?;
    // A file that was already there has kept its mode. A pipe's or a terminal's is not ours to set.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    file.write_all(page.as_bytes())
}
