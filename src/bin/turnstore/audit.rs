//! The commands that search history and report on it. They work beside a writer.

use turnstore::SessionKey;
use turnstore::audit::{self, Hit, Hits, Search};

use crate::failure::Outcome;
use crate::global::Global;
use crate::output::Output;
use crate::report::Reporting;
use crate::tables;
use crate::terminal::{BOLD, DIM, NOTE, PRIVATE};
use crate::words::{count, harmless, preview};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find an exact text anywhere in the history of the sessions
    ///
    /// It reads the log, so it also finds messages that were summarised, rewound or reset. Each
    /// result starts with KEY@REVISION. The exit code is 0 even if nothing is found. If you do
    /// not know the exact words, use `turnstore recall`.
    ///
    /// Example:
    ///   turnstore search "production database" --session chat --private
    #[command(verbatim_doc_comment)]
    Search {
        /// The text to find, ignoring case and spacing (put -- before one that starts with a dash)
        text: String,
        /// Also search the private prompts, messages and notes of flushes
        #[arg(long)]
        private: bool,
        /// Search only the session with this key [default: every session]
        #[arg(long, value_name = "KEY")]
        session: Option<String>,
    },
    Report(Box<Reporting>),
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
            Self::Report(report) => report.run(global, out),
        }
    }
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
