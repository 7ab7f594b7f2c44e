//! The commands for import and export.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use turnstore::Durability;
use turnstore::interop::{self, Imported, Mirror, Step};
use turnstore::protocol::At;

use crate::failure::{Failure, Outcome, through_outages};
use crate::global::Global;
use crate::output::Output;
use crate::terminal::{progress_bar, warn};
use crate::views::Target;
use crate::words::{count, harmless, number};

/// How long `--follow` waits between two looks at the log.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Import the conversations of Claude Code, Codex, OpenClaw, pi or the OpenAI Agents SDK
    ///
    /// Each conversation becomes a session, and the files are only read. Run it again at any
    /// time: it adds only what is new.
    ///
    /// In the table that it prints, ADDED entries were new, KNOWN ones were in the store
    /// already, and SKIPPED lines could not be used.
    ///
    /// Examples:
    ///   turnstore import ~/.claude ~/.codex
    ///   turnstore import conversation.jsonl --session chat
    #[command(verbatim_doc_comment)]
    Import(Import),
    /// Write sessions as JSON Lines, in the format that OpenClaw and pi read
    ///
    /// An export has the messages, compactions, resets and branches. It leaves out flushes,
    /// owners and labels, so use `turnstore backup` to move a whole store.
    ///
    /// Examples:
    ///   turnstore export chat > chat.jsonl
    ///   turnstore export --all --to exported --follow
    #[command(verbatim_doc_comment)]
    Export(Export),
}

#[derive(Args)]
pub struct Import {
    /// Session files, SQLite files, or folders such as ~/.claude, ~/.codex and ~/.openclaw
    ///
    /// A session file is JSONL, plain or compressed with zstd. An SQLite file is
    /// OpenClaw's, or that of the Agents SDK's SQLiteSession.
    #[arg(verbatim_doc_comment, required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The key to import a single conversation under [default: the key it had, or else its id]
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
}

#[derive(Args)]
pub struct Export {
    /// The key of the session to write to standard output
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "to", "follow"])]
    key: Option<String>,
    /// Take the session as it was at this revision, or at a time such as 2026-04-11T19:53:00Z
    #[arg(long, value_name = "REVISION|TIME", conflicts_with = "all")]
    at: Option<At>,
    /// Write every session, each to `DIR/SESSION/transcript.jsonl`
    #[arg(long, requires = "to")]
    all: bool,
    /// The folder that --all writes to
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// With --all, keep the files up to date until stopped
    #[arg(long)]
    follow: bool,
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        match self {
            Self::Import(import) => import.run(global, out),
            Self::Export(export) => export.run(global, out),
        }
    }
}

impl Import {
    fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let options = global.options()?.durability(Durability::Unsynced);
        let bar = progress_bar("Importing", "bytes");
        let (mut done, mut failed) = (Vec::new(), Vec::new());
        let mut show = |step: Step<'_>| match step {
            Step::Warning(warning) => bar.suspend(|| warn(warning)),
            Step::Failed(error) => failed.push(error.clone()),
            Step::Imported(imported) => done.push(imported.clone()),
            Step::Progress { done, total } => {
                bar.set_length(total);
                bar.set_position(done);
            }
            _ => {}
        };
        let mut import = interop::Import::find(&self.paths, &mut show);
        if let Some(key) = &self.session {
            let usage = |error| Failure::Usage(format!("--session: {error}"));
            import = import.session(key).map_err(usage)?;
        }
        // A mistyped name should not leave an empty store behind.
        let ran = match import.is_empty() {
            true => Ok(()),
            false => global.write(options, |store| Ok(import.run(store, &mut show)?)),
        };
        bar.finish_and_clear();
        // Nothing is reported as imported unless it was synced.
        let printed = ran.and_then(|()| report(out, &done));
        let mut failures: Vec<_> = failed.into_iter().map(Failure::from).collect();
        match printed {
            Err(Failure::OutputClosed) | Ok(()) => {}
            Err(failure) => failures.push(failure),
        }
        Failure::all(failures)
    }
}

fn report(out: &mut Output, done: &[Imported]) -> Outcome {
    if done.is_empty() {
        return Ok(());
    }
    out.table(["SESSION", ">ADDED", ">KNOWN", ">SKIPPED", "SOURCE"], done, |it| {
        let [added, known, skipped] = [it.added, it.known, it.skipped].map(number);
        [it.session.to_string(), added, known, skipped, it.source.clone()]
    })?;
    out.flush()
}

impl Export {
    fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let Some(folder) = self.to else {
            let view = Target { key: self.key.unwrap_or_default(), at: self.at }.view(global)?;
            // Not through `out`, since these bytes must not change with or without --json.
            let mut stdout = BufWriter::new(io::stdout().lock());
            for line in interop::export(&view) {
                stdout.write_all(line?.as_bytes())?;
            }
            return Ok(stdout.flush()?);
        };
        let mut mirror = Mirror::new(&global.reader()?, &folder);
        let written = mirror.update()?;
        written.iter().try_for_each(|file| out.json(file))?;
        let (sessions, folder) =
            (count(written.len() as u64, "session", "sessions"), folder.display());
        out.line(format_args!("Exported {sessions} to {}", harmless(&folder.to_string())))?;
        if !self.follow {
            return Ok(());
        }
        loop {
            out.flush()?;
            std::thread::sleep(PAUSE);
            through_outages(|| mirror.update())?.iter().try_for_each(|file| out.json(file))?;
        }
    }
}
