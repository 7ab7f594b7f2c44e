//! The `report` command.

use std::fs::{DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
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

impl Reporting {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let Self { key, at, output, private, anchor, no_verify, to, filter, .. } = self;
        let mut failures = Vec::new();
        // The revisions are fixed before this, so that no page has an event that was not verified.
        let mut verified = || match no_verify {
            true => Ok(Report::default().private(private)),
            false => verify(global, anchor.as_deref(), &mut failures).map(|it| it.private(private)),
        };
        let holds = if private { ", with the private content of flushes" } else { "" };
        let printed = if let Some(folder) = to {
            let reader = global.reader()?;
            let listed = reader.list(&filter.into())?;
            let (pages, mut written) =
                (audit::reports(&reader, listed.sessions, &verified()?), Vec::new());
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)
                .map_err(cannot_write(&folder))?;
            for page in pages {
                match page {
                    Ok(page) => {
                        let path = folder.join(&page.name);
                        save(&path, &page.html).map_err(cannot_write(&path))?;
                        let (output, bytes) = (path.display().to_string(), page.html.len());
                        written.push(json!({"session": page.session, "output": output, "bytes": bytes, "private": private}));
                    }
                    Err(error) => failures.push(error.into()),
                }
            }
            warn_of_more(listed.next.as_deref());
            let (pages, index) =
                (written.len().saturating_sub(1) as u64, folder.join("index.html"));
            let (pages, index) =
                (count(pages, "report", "reports"), harmless(&index.display().to_string()));
            written
                .iter()
                .try_for_each(|it| out.json(it))
                .and_then(|()| out.line(format_args!("Wrote {pages}{holds}. Open {index}.")))
        } else {
            let view = Target { key: key.unwrap_or_default(), at }.view(global)?;
            let view = view.at(view.row()?.revision);
            let (page, path) = (audit::report(&view, &verified()?)?, output.unwrap_or_default());
            save(&path, &page).map_err(cannot_write(&path))?;
            let name = path.display().to_string();
            out.json(&json!({"output": name, "bytes": page.len(), "private": private}))
                .and_then(|()| out.line(format_args!("Wrote {}{holds}.", harmless(&name))))
        };
        Failure::all(failures).and(printed)
    }
}

/// The page is written whatever is found, since it says so. It is a failure only with an anchor.
fn verify(global: &Global, anchor: Option<&Path>, failures: &mut Vec<Failure>) -> Outcome<Report> {
    let loaded = anchor.map(Anchor::load).transpose()?;
    let verified = audit::verify(&global.store, loaded.as_ref(), bars())?;
    if !verified.ok {
        let problems = count(verified.problems.len() as u64, "problem", "problems");
        let message = format!("the store does not verify: {problems}; see `turnstore verify`");
        if anchor.is_some() { failures.push(Failure::Failed(message)) } else { warn(message) }
    }
    let report = Report::default().verified(verified);
    // A report is passed on, so it does not name the folder.
    let name = anchor.and_then(Path::file_name).map(|it| it.to_string_lossy());
    Ok(name
        .zip(loaded)
        .into_iter()
        .fold(report, |report, (name, anchor)| report.anchor(name, anchor)))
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
