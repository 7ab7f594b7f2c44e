//! The commands that show a store. They work beside a writer, and never create a store.

use std::time::Duration;

use clap::{Args, Subcommand};
use turnstore::protocol::At;
use turnstore::{
    Backend, Check, Dialect, Entry, EntryKind, ErrorCode, EventRecord, Events, FlushId, Revision,
    Select, Sequence, SessionView, WorkspaceAccess,
};

use crate::failure::{Outcome, through_outages};
use crate::global::Global;
use crate::output::Output;
use crate::tables;
use crate::terminal::{ACCENT, BOLD, DIM, GOOD, NOTE, PRIVATE};
use crate::words::{count, harmless, preview, word};

#[derive(Subcommand)]
pub enum Command {
    /// Show a session's counts, token totals, title and owner
    ///
    /// This is the session's row. Its projected tokens are the size of the context: what the
    /// provider last reported, plus an estimate for what came after. Its flush marker is the
    /// last cycle that has had its flush, and how that ended.
    #[command(verbatim_doc_comment)]
    Show(Target),
    /// Show a session's transcript: the whole conversation, with nothing summarised
    ///
    /// The number before each message is its revision. No compaction shortens a transcript, and
    /// no flush appears in it.
    ///
    /// Examples:
    ///   turnstore transcript chat --limit 10
    ///   turnstore transcript chat --at 2026-04-11T19:53:00Z
    #[command(verbatim_doc_comment)]
    Transcript {
        #[command(flatten)]
        target: Target,
        /// Also list the messages that the user was not shown, such as NO_REPLY, without their text
        #[arg(long)]
        silent: bool,
        /// Show only the newest N entries
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show a session's context: the messages that the model is sent
    ///
    /// The number before each entry is its revision. With --json, each line has the whole
    /// message in its field "message".
    ///
    /// Examples:
    ///   turnstore context chat --at 35
    ///   turnstore context chat --as anthropic --json
    #[command(verbatim_doc_comment)]
    Context {
        #[command(flatten)]
        target: Target,
        /// Skip the repair that makes a provider accept it, such as pairing tool calls with results
        #[arg(long)]
        raw: bool,
        /// Convert the messages to pi, openai-chat, openai-responses, anthropic, ai-sdk or langchain
        #[arg(long = "as", value_name = "DIALECT", value_parser = by_json_name::<Dialect>)]
        dialect: Option<Dialect>,
    },
    /// List a session's flushes: the hidden turns in which the model saved notes
    ///
    /// For each flush it shows the id, the cycle, why it ran, how it ended and how many notes
    /// it saved. `turnstore flush-view` shows the content of one.
    #[command(verbatim_doc_comment)]
    Flushes(Target),
    /// Show what the model saw, said and saved in one flush
    ///
    /// It prints the context that the flush started from, then the flush's private messages,
    /// then its notes.
    ///
    /// Examples:
    ///   turnstore flushes chat
    ///   turnstore flush-view chat 13
    #[command(verbatim_doc_comment)]
    FlushView {
        #[command(flatten)]
        target: Target,
        /// The flush's id, as `turnstore flushes` lists it
        flush: FlushId,
    },
    /// List a session's compactions, and what each trimmed and summarised
    ///
    /// For each it shows the cycle that it ended, the tokens before and after, the flush before
    /// it, and the revisions that it changed. To see the effect of one, compare `turnstore
    /// context --at` for its revision and the one before.
    #[command(verbatim_doc_comment)]
    Compactions(Target),
    /// Show the events in the log, of one session or of the whole store
    ///
    /// Each line starts with the event's sequence number, which counts across the whole store.
    /// Then come its time, its KEY@REVISION and its kind.
    ///
    /// Examples:
    ///   turnstore events chat --from 30 --private
    ///   turnstore events --follow --json
    #[command(verbatim_doc_comment)]
    Events {
        /// Show only the events of the session with this key [default: the whole store]
        key: Option<String>,
        /// Also show the private events of flushes
        #[arg(long)]
        private: bool,
        /// Where to start: a revision if you give a key, and otherwise a sequence number
        #[arg(long, value_name = "N", default_value_t = 1)]
        from: u64,
        /// Keep printing new events as they are written, until stopped
        #[arg(long)]
        follow: bool,
    },
    /// Say why a flush or a compaction is due, or why not
    ///
    /// It compares the size of the context with the thresholds for the window that you give,
    /// and changes nothing. Give it the same --config as your runtime has.
    ///
    /// Example:
    ///   turnstore explain chat --window 200000
    #[command(verbatim_doc_comment)]
    Explain(Explain),
}

#[derive(Args)]
pub struct Target {
    /// The session's key, as `turnstore sessions` lists it
    pub key: String,
    /// Take the session as it was at this revision, or at a time such as 2026-04-11T19:53:00Z
    #[arg(long, value_name = "REVISION|TIME")]
    pub at: Option<At>,
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    target: Target,
    /// The model's context window, in tokens
    #[arg(long, value_name = "N")]
    window: u64,
    /// The size in tokens at which the provider compacts by itself, if it does
    #[arg(long, value_name = "N")]
    server_threshold: Option<u64>,
    /// The tokens in the system prompt and tools [default: worked out from the provider's reports]
    #[arg(long, value_name = "N")]
    overhead: Option<u64>,
    /// What calls the model: the runtime, or another program [default: embedded]
    ///
    /// If another program (cli) does, there is no flush.
    #[arg(verbatim_doc_comment, long, value_name = "embedded|cli", value_parser = by_json_name::<Backend>)]
    backend: Option<Backend>,
    /// Ask about a heartbeat: a scheduled background turn, which puts off a flush or a compaction
    #[arg(long)]
    heartbeat: bool,
    /// Whether the agent may write to its workspace, only read it, or neither [default: rw]
    ///
    /// A flush that saves notes to memory files needs rw.
    #[arg(verbatim_doc_comment, long, value_name = "rw|ro|none", value_parser = by_json_name::<WorkspaceAccess>)]
    workspace_access: Option<WorkspaceAccess>,
}

pub fn by_json_name<T: serde::de::DeserializeOwned>(name: &str) -> serde_json::Result<T> {
    serde_json::from_value(name.into())
}

impl Target {
    pub fn view(&self, global: &Global) -> Outcome<SessionView> {
        let view = global.reader()?.session(&self.key)?;
        Ok(self.at.map_or(Ok(view.clone()), |at| at.view(&view))?)
    }
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let all = Select::default();
        match self {
            Self::Show(target) => tables::row(out, &target.view(global)?.row()?),
            Self::Transcript { target, silent, limit } => {
                let select = all.silent(silent).limit(limit.unwrap_or(usize::MAX));
                entries(out, &target.view(global)?.transcript_with(&select)?)
            }
            Self::Context { target, raw, dialect } => {
                let select = dialect.map_or(all, |dialect| all.dialect(dialect)).raw(raw);
                entries(out, &target.view(global)?.context_with(&select)?)
            }
            Self::Flushes(target) => tables::flushes(out, &target.view(global)?.flushes()?),
            Self::FlushView { target, flush } => flush_view(out, &target.view(global)?, flush),
            Self::Compactions(target) => {
                tables::compactions(out, &target.view(global)?.compactions()?)
            }
            Self::Events { key, private, from, follow } => {
                let reader = global.reader()?;
                let Some(key) = key else {
                    return events(out, reader.events(Sequence(from)).private(private), follow);
                };
                let view = reader.session(key)?;
                // A follower may be started before the session is.
                if !follow {
                    view.row()?;
                }
                events(out, view.events(Revision(from)).private(private), follow)
            }
            Self::Explain(it) => {
                let mut check = Check::new(it.window)
                    .backend(it.backend.unwrap_or_default())
                    .heartbeat(it.heartbeat)
                    .workspace_access(it.workspace_access.unwrap_or_default());
                if let Some(tokens) = it.overhead {
                    check = check.overhead(tokens);
                }
                if let Some(tokens) = it.server_threshold {
                    check = check.server_threshold(tokens);
                }
                let verdict = it.target.view(global)?.explain(&check)?;
                out.json(&verdict)?;
                verdict.reasons.iter().try_for_each(|reason| out.line(reason))
            }
        }
    }
}

fn entries(out: &mut Output, entries: &[Entry]) -> Outcome {
    if out.is_json {
        return entries.iter().try_for_each(|entry| out.json(entry));
    }
    for entry in entries {
        let style = match (entry.kind(), entry.role()) {
            (EntryKind::Message, "user") => GOOD.bold(),
            (EntryKind::Message, "assistant") => ACCENT.bold(),
            (EntryKind::Message, _) => BOLD,
            _ => NOTE.bold(),
        };
        let mut notes = vec![count(entry.tokens(), "token", "tokens")];
        notes.extend((entry.kind() != EntryKind::Message).then(|| word(entry.kind())));
        notes.extend(entry.covers().map(|(first, last)| format!("of {first}-{last}")));
        notes.extend(entry.is_silent().then(|| "silent".to_owned()));
        notes.extend((word(entry.disposition()) == "failed").then(|| "failed".to_owned()));
        let (revision, role, notes) =
            (entry.revision().0, preview(entry.role(), 40), notes.join(", "));
        out.line(format_args!(
            "{DIM}{revision:>5}{DIM:#} {style}{role}{style:#} {DIM}({notes}){DIM:#}"
        ))?;
        out.quote("        ", entry.text())?;
        for call in entry.calls().iter().filter(|_| !entry.is_silent()) {
            out.line(format_args!(
                "      {DIM}→ {} {}{DIM:#}",
                preview(&call.name, 40),
                preview(&call.arguments, 100)
            ))?;
        }
    }
    Ok(())
}

fn flush_view(out: &mut Output, view: &SessionView, flush: FlushId) -> Outcome {
    let all = view.context_with(&Select::default().flush(flush))?;
    let is_own =
        |entry: &Entry| entry.kind() != EntryKind::Summary && entry.revision().0 >= flush.0;
    let (shared, own) = all.split_at(all.iter().position(is_own).unwrap_or(all.len()));
    entries(out, shared)?;
    out.line(format_args!("\n{PRIVATE}── private to flush {flush} ──{PRIVATE:#}"))?;
    entries(out, own)?;
    let saved = view.notes(flush)?;
    for (title, text) in saved
        .notes
        .iter()
        .map(|note| ("saved", note))
        .chain(saved.error.iter().map(|it| ("error", it)))
    {
        out.line(format_args!("\n{PRIVATE}── {title} ──{PRIVATE:#}"))?;
        out.quote("        ", text)?;
    }
    Ok(())
}

fn events(out: &mut Output, mut events: Events, follow: bool) -> Outcome {
    loop {
        for event in &mut events {
            let event = match event {
                Err(cause) if follow && cause.code() == ErrorCode::Unreachable => break,
                event => event?,
            };
            if out.is_json { out.json(&event) } else { out.line(describe(&event)) }?;
        }
        if !follow {
            return Ok(());
        }
        out.flush()?;
        through_outages(|| events.wait(Duration::MAX))?;
    }
}

fn describe(event: &EventRecord) -> String {
    let place = match (&event.session, event.revision) {
        (Some(key), Some(revision)) => format!("{}@{revision}", harmless(key.as_str())),
        _ => "(store)".to_owned(),
    };
    let shown = |name: &&str| event.facts.get(name).is_some_and(|value| !value.is_null());
    let names = [
        "role",
        "tokens",
        "disposition",
        "cycle",
        "phase",
        "outcome",
        "tokens_before",
        "tokens_after",
        "to",
        "withdrawn",
        "revisions",
        "path",
        "owner",
        "torn_bytes",
        "first",
        "last",
    ];
    let facts = names
        .into_iter()
        .filter(shown)
        .map(|name| format!("{name}={} ", event.facts[name]).replace('"', ""));
    let content = event
        .message
        .iter()
        .chain(event.content.iter().flatten())
        .next()
        .map(|text| preview(text, 70));
    let style = if event.private { PRIVATE } else { BOLD };
    format!(
        "{DIM}{:>6} {}{DIM:#} {place:<16} {style}{:<11}{style:#} {}{DIM}{}{DIM:#}",
        event.sequence.0,
        event.time.format("%Y-%m-%dT%H:%M:%S%.3fZ"),
        event.kind,
        harmless(&facts.collect::<String>()),
        content.unwrap_or_default(),
    )
}
