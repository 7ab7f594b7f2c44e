//! The `simulate` command: a recording's way through the store, told as it goes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use serde::Serialize;
use turnstore::housekeeping::openai::OpenAiModel;
use turnstore::housekeeping::{Flushed, Housekeeper, Prepared};
use turnstore::interop::{self, Import};
use turnstore::simulate::{self, Step};
use turnstore::{Check, Compaction, ErrorCode, FlushId, Row, Store};

use crate::failure::{Failure, Outcome};
use crate::global::{DEFAULT_STORE, Global, runtime};
use crate::output::Output;
use crate::tables;
use crate::terminal::{ACCENT, BOLD, DIM, ERROR, NOTE, PRIVATE, warn};
use crate::words::{count, harmless, number, preview, shell_word, word};

const BAR_CELLS: u64 = 32;
const SHOWN_NOTE_LINES: usize = 6;

/// Replay a recorded conversation, and show each flush and compaction
///
/// It appends the recorded messages to a session one by one, as an agent runtime would, and
/// keeps the context within the window that you give. The replies come from the recording.
/// Without --model, notes and summaries are extracted from the text, so no model or network
/// is needed.
///
/// The session stays in the store, for the other commands to read. The exit code is 1 if
/// the context did not fit the window at some model call.
///
/// Examples:
///   turnstore simulate examples/conversation.jsonl --window 8192
///   turnstore simulate ~/.claude --window 32768
#[derive(Args)]
#[command(verbatim_doc_comment)]
pub struct Simulate {
    /// A JSONL session file of pi, OpenClaw, Claude Code or Codex, or a folder of them
    file: PathBuf,
    /// The key of the session to append to [default: a new session, named after the file]
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
    /// The model's context window, in tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    window: u64,
    /// The model that writes notes and summaries [default: none; they are extracted]
    ///
    /// Its provider must be OpenAI-compatible, and is looked up under
    /// `models.providers` in the --config file.
    #[arg(verbatim_doc_comment, long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
}

impl Simulate {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        // A mistyped name should not leave an empty store behind.
        std::fs::File::open(&self.file).map_err(|cause| {
            Failure::Failed(format!("cannot open {}: {cause}", self.file.display()))
        })?;
        let mut housekeeper = Housekeeper::default();
        if let Some(name) = &self.model {
            housekeeper =
                housekeeper.model(Arc::new(OpenAiModel::from_settings(name, &global.settings()?)?));
        }
        if !self.file.is_dir() {
            return global.write(global.options()?, |store| {
                self.replay(&self.file, store, &housekeeper, global, out)
            });
        }
        let mut failures = Vec::new();
        let found = Import::find([&self.file], |step| match step {
            interop::Step::Warning(warning) => warn(warning),
            interop::Step::Failed(error) => failures.push(error.clone().into()),
            _ => {}
        });
        let files = turnstore::private::files_of(&found);
        if files.len() > 1 && self.session.is_some() {
            return Err(Failure::Usage(format!(
                "--session: the folder holds {} transcripts",
                files.len()
            )));
        }
        if !files.is_empty() {
            global.write(global.options()?, |store| {
                for file in files {
                    match self
                        .replay(file, store, &housekeeper, global, out)
                        .and_then(|()| out.line(""))
                    {
                        Err(Failure::OutputClosed) | Ok(()) => {}
                        Err(failure) => failures.push(failure),
                    }
                }
                Ok(())
            })?;
        } else if failures.is_empty() {
            failures.push(Failure::Failed(
                "the folder holds no JSONL transcript; export a database's sessions first".into(),
            ));
        }
        Failure::all(failures)
    }

    fn replay(
        &self,
        path: &Path,
        store: &Store,
        housekeeper: &Housekeeper,
        global: &Global,
        out: &mut Output,
    ) -> Outcome {
        let key = self.key(path, store)?;
        let (file, session) = (harmless(&path.display().to_string()), store.session(&key)?.into());
        let window = number(self.window);
        out.line(format_args!(
            "{BOLD}Replaying {file} as session {}, in a window of {window} tokens{BOLD:#}",
            harmless(&key)
        ))?;
        let mut story = Story {
            out,
            window: self.window,
            calls: 0,
            shown: None,
            flushes: Vec::new(),
            overflows: 0,
            printed: Ok(()),
        };
        let check = Check::new(self.window);
        let row =
            runtime()?.block_on(simulate::replay(path, &session, housekeeper, &check, |step| {
                story.tell(step)
            }))?;
        story.end(&row, global)
    }

    fn key(&self, path: &Path, store: &Store) -> Outcome<String> {
        let exists = |key: &str| match store.session(key)?.row() {
            Err(error) if error.code() == ErrorCode::NoSuchSession => Ok(false),
            row => row.map(|_| true),
        };
        if let Some(key) = &self.session {
            if exists(key)? {
                warn(format_args!(
                    "the session {key:?} exists, and the recording is added to its end"
                ));
            }
            return Ok(key.clone());
        }
        let stem = path.file_stem().unwrap_or("session".as_ref()).to_string_lossy();
        let (mut key, mut attempt) = (stem.to_string(), 1);
        while exists(&key)? {
            attempt += 1;
            key = format!("{stem}-{attempt}");
        }
        Ok(key)
    }
}

/// A line of JSON output: an object of the store, tagged with what it is.
#[derive(Serialize)]
struct Tagged<T> {
    step: &'static str,
    #[serde(flatten)]
    object: T,
}

struct Story<'a> {
    out: &'a mut Output,
    window: u64,
    calls: u64,
    /// The tokens of the last bar.
    shown: Option<u64>,
    flushes: Vec<(FlushId, Option<String>)>,
    overflows: u64,
    /// The replay goes on when nobody reads its story any more.
    printed: Outcome,
}

impl Story<'_> {
    fn tell(&mut self, step: Step<'_>) {
        let told = match step {
            Step::Prepared(prepared) => self.prepared(prepared),
            Step::Flushed(flushed) => self.flushed(flushed),
            Step::Overflowed(error) => {
                (self.calls, self.overflows) = (self.calls + 1, self.overflows + 1);
                warn(format_args!("model call {}: {error}", self.calls));
                Ok(())
            }
            Step::Skipped(error) => {
                warn(format_args!("skipped {error}"));
                Ok(())
            }
            _ => Ok(()),
        };
        if self.printed.is_ok() {
            self.printed = told.and_then(|()| self.out.flush());
        }
    }

    fn prepared(&mut self, prepared: &Prepared) -> Outcome {
        let verdict = &prepared.verdict;
        self.calls += 1;
        if self.calls == 1 {
            let [flush, compact] =
                [verdict.flush_at, verdict.compact_at].map(|at| number(at.max(0) as u64));
            self.out.line(format_args!("{DIM}A flush is due from {flush} tokens and a compaction from {compact}. Each bar is the context at a model call.{DIM:#}\n"))?;
        }
        let has_grown =
            self.shown.is_none_or(|shown| verdict.projected_tokens >= shown + self.window / 8);
        if has_grown || prepared.flushed.is_some() || prepared.compaction.is_some() {
            self.bar(verdict.projected_tokens)?;
        }
        prepared.flushed.iter().try_for_each(|flushed| self.flushed(flushed))?;
        if let Some(compaction) = &prepared.compaction {
            self.compacted(compaction)?;
        } else if let Some(why) = prepared.no_progress.as_ref().filter(|_| has_grown) {
            self.out.line(format_args!("  {DIM}no compaction: {why}{DIM:#}"))?;
        }
        Ok(())
    }

    fn bar(&mut self, tokens: u64) -> Outcome {
        self.shown = Some(tokens);
        let filled = tokens.saturating_mul(BAR_CELLS).div_ceil(self.window).min(BAR_CELLS) as usize;
        let (full, empty) = ("█".repeat(filled), "·".repeat(BAR_CELLS as usize - filled));
        self.out.line(format_args!(
            "  call {:>3}  {ACCENT}{full}{ACCENT:#}{DIM}{empty}{DIM:#} {:>7}",
            self.calls,
            number(tokens)
        ))
    }

    fn flushed(&mut self, Flushed { flush, saved, .. }: &Flushed) -> Outcome {
        self.flushes.push((flush.flush, flush.path.clone().filter(|_| flush.notes > 0)));
        self.out.json(&Tagged { step: "flush", object: flush })?;
        let saving = match &flush.path {
            Some(path) if flush.notes > 0 => format!("saved to {path}:"),
            _ => "nothing saved".to_owned(),
        };
        self.out.line(format_args!(
            "  {PRIVATE}flush {} of cycle {} {}{PRIVATE:#} ({}, at {} tokens), {saving}",
            flush.flush,
            flush.cycle,
            tables::outcome(flush),
            word(flush.phase),
            number(flush.projected_tokens),
        ))?;
        let lines: Vec<_> = saved
            .notes
            .iter()
            .flat_map(|note| note.lines())
            .filter(|line| !line.trim().is_empty())
            .collect();
        for line in lines.iter().take(SHOWN_NOTE_LINES) {
            self.out.line(format_args!("      {DIM}{}{DIM:#}", preview(line, 92)))?;
        }
        if let Some(more @ 1..) = lines.len().checked_sub(SHOWN_NOTE_LINES) {
            self.out.line(format_args!(
                "      {DIM}and {}{DIM:#}",
                count(more as u64, "more line", "more lines")
            ))?;
        }
        saved.error.iter().try_for_each(|error| {
            self.out.line(format_args!("      {ERROR}{}{ERROR:#}", preview(error, 300)))
        })
    }

    fn compacted(&mut self, it: &Compaction) -> Outcome {
        self.out.json(&Tagged { step: "compaction", object: it })?;
        let after = it.tokens_after + it.extra_tokens_after;
        self.out.line(format_args!(
            "  {NOTE}compaction ends cycle {}: {} → {} tokens{NOTE:#} ({} trimmed, {} written{})\n",
            it.cycle,
            number(it.tokens_before),
            number(after),
            count((it.trimmed.len() + it.emptied.len()) as u64, "message", "messages"),
            count(it.summarised.len() as u64, "summary", "summaries"),
            if it.last_resort { ", last resort" } else { "" },
        ))?;
        self.bar(after)
    }

    fn end(self, row: &Row, global: &Global) -> Outcome {
        let Self { out, flushes, overflows, printed, .. } = self;
        printed?;
        out.json(&Tagged { step: "row", object: row })?;
        out.line(format_args!(
            "\n{BOLD}{}, {} and {}. The transcript is whole, and the context is {} tokens.{BOLD:#}\n\nLook further:",
            count(row.messages, "message", "messages"),
            count(flushes.len() as u64, "flush", "flushes"),
            count(row.compactions, "compaction", "compactions"),
            number(row.projected_tokens),
        ))?;
        let (program, key) = (invocation(global), shell_word(row.session.as_str()));
        // A key that starts with a dash would be taken for a flag.
        let key = if row.session.as_str().starts_with('-') { format!("-- {key}") } else { key };
        let mut commands = ["transcript", "context", "compactions", "flushes"]
            .map(|it| format!("{program} {it} {key}"))
            .to_vec();
        commands
            .extend(flushes.last().map(|(flush, _)| format!("{program} flush-view {key} {flush}")));
        let workspace = global.workspaces.iter().rfind(|it| it.name.is_none());
        let own = Some(&global.store)
            .filter(|it| !turnstore::private::is_database(&it.to_string_lossy()));
        let workspace = workspace
            .map(|it| it.folder.clone())
            .or(own.map(|it| it.join(turnstore::private::OWN_WORKSPACE)));
        let memory = flushes
            .iter()
            .rev()
            .find_map(|(_, path)| Some(workspace.as_ref()?.join(path.as_ref()?)));
        commands.extend(memory.map(|path| format!("cat {}", shell_word(&path.to_string_lossy()))));
        commands.iter().try_for_each(|command| out.line(format_args!("  {command}")))?;
        match overflows {
            0 => Ok(()),
            _ => Err(Failure::refused(
                "context_overflow",
                &format!(
                    "no context fitted the window at {}",
                    count(overflows, "model call", "model calls")
                ),
            )),
        }
    }
}

/// How to run this program again, on the same store.
fn invocation(global: &Global) -> String {
    let program = shell_word(&std::env::args_os().next().unwrap_or_default().to_string_lossy());
    if global.store == Path::new(DEFAULT_STORE) && std::env::var_os("TURNSTORE_STORE").is_none() {
        return program;
    }
    let store = global.store.to_string_lossy();
    format!("{program} --store {}", shell_word(&turnstore::private::without_password(&store)))
}
