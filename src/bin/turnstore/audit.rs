//! The commands that search history and report on it. They work beside a writer.

use std::fs::{OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::json;
use turnstore::SessionKey;
use turnstore::audit::{self, Hit, Hits, Report, Search};

use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::output::{BOLD, DIM, NOTE, Output, PRIVATE, count, harmless, preview};
use crate::tables;
use crate::views::Target;

const OWNER_ONLY: u32 = 0o600;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find text in all of history, compacted and rewound parts too
    Search {
        /// The text; case and spacing do not count (put -- before one that starts with a dash)
        text: String,
        /// Also the prompts, messages and notes of flushes
        #[arg(long)]
        private: bool,
        /// Only this session
        #[arg(long, value_name = "KEY")]
        session: Option<String>,
    },
    /// Write a session's history as one self-contained HTML page
    Report {
        #[command(flatten)]
        target: Target,
        /// The file to write; only its owner can read it
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
        /// Also the prompts, messages and notes of flushes
        #[arg(long)]
        private: bool,
    },
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        match self {
            Self::Search { text, private, session } => {
                let mut scope = Search::default().private(private);
                if let Some(key) = session {
                    scope = scope.session(SessionKey::new(&key)?);
                }
                hits(out, audit::search(&global.reader()?, &text, &scope)?, private)
            }
            Self::Report { target, output, private } => {
                let page =
                    audit::report(&target.view(global)?, &Report::default().private(private))?;
                let name = output.display().to_string();
                save(&output, &page)
                    .map_err(|cause| Failure::Failed(format!("cannot write {name}: {cause}")))?;
                out.json(&json!({"output": name, "bytes": page.len(), "private": private}))?;
                let holds = if private { ", with the private content of flushes" } else { "" };
                out.line(format_args!("Wrote {}{holds}.", harmless(&name)))
            }
        }
    }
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

fn hits(out: &mut Output, hits: Hits, private: bool) -> Outcome {
    let mut found = 0;
    for hit in hits {
        let hit = hit?;
        found += 1;
        if out.is_json { out.json(&hit) } else { describe(out, &hit) }?;
        // The next hit may be a long way off.
        out.flush()?;
    }
    let scope = if private { "" } else { " Flushes were not searched: add --private." };
    out.line(format_args!("Found in {}.{scope}", count(found, "event", "events")))
}

fn describe(out: &mut Output, hit: &Hit) -> Outcome {
    let (key, time) = (harmless(hit.session.as_str()), tables::time(hit.time));
    let role = hit.role.as_ref().map(|role| format!(" ({})", preview(role, 40)));
    let flush = hit.flush.map(|flush| format!("  {PRIVATE}private to flush {flush}{PRIVATE:#}"));
    out.line(format_args!(
        "{BOLD}{key}@{}{BOLD:#}  {}{}  {DIM}{time}{DIM:#}{}",
        hit.revision,
        hit.kind,
        role.unwrap_or_default(),
        flush.unwrap_or_default(),
    ))?;
    let (text, at) = (&hit.excerpt, &hit.matched);
    let [before, matched, after] = [&text[..at.start], &text[at.clone()], &text[at.end..]]
        .map(|piece| harmless(&piece.replace(['\n', '\r', '\t'], " ")));
    let style = NOTE.bold();
    out.line(format_args!("    {before}{style}{matched}{style:#}{after}"))
}
