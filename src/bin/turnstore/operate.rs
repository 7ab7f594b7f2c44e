//! The commands that write to a store by request.

use std::collections::BTreeMap;

use clap::parser::ValueSource;
use clap::{ArgMatches, Subcommand};
use serde_json::{Value, json};
use turnstore::{Prune, Revision, SessionKey};

use crate::erase::Erasing;
use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::output::Output;
use crate::sessions::label;
use crate::views::Target;
use crate::words::{count, harmless};
use crate::writer::{Writer, items, text};

#[derive(Subcommand)]
pub enum Command {
    /// Answer JSON requests from standard input, one a line
    Exec,
    /// Set a session's title, owner, labels or parent, and create it if need be
    Describe {
        /// The session's key
        key: String,
        /// Its title; an empty one takes the title away
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
        /// The user or tenant that it belongs to
        #[arg(long)]
        owner: Option<String>,
        /// A label; those that are given take the place of all that it had
        #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
        label: Vec<(String, String)>,
        /// Take all of its labels away
        #[arg(long, conflicts_with = "label")]
        no_labels: bool,
        /// The session of which it is a sub-agent
        #[arg(long, value_name = "KEY")]
        parent: Option<String>,
    },
    /// Start a new session from another, without copying its messages
    Fork {
        #[command(flatten)]
        source: Target,
        /// The new session's key
        to: String,
    },
    /// Start an empty transcript and context in a session; nothing is deleted
    Reset {
        /// The session's key
        key: String,
        /// Keep the messages from this revision on
        #[arg(long, value_name = "REVISION")]
        keep_from: Option<Revision>,
    },
    /// Make a session what it was at a revision; nothing is deleted
    Rewind {
        /// The session's key
        key: String,
        /// The revision to go back to
        revision: Revision,
    },
    /// Remove a text, or the content of events, from every file of the store, for good
    Erase(Erasing),
    /// Remove whole sessions, for good
    Prune {
        /// The sessions' keys
        #[arg(value_name = "KEY", required_unless_present_any = ["owner", "older_than"])]
        keys: Vec<String>,
        /// Only this owner's sessions
        #[arg(long)]
        owner: Option<String>,
        /// Only sessions whose conversation last changed longer ago than this, such as 90d
        #[arg(long, value_name = "AGE")]
        older_than: Option<humantime::Duration>,
        /// Only say which sessions would go
        #[arg(long)]
        dry_run: bool,
    },
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let writer = Writer::new(global)?;
        match self {
            Self::Exec => writer.exec(),
            Self::Describe { key, title, owner, label, no_labels, parent } => {
                let labels = (no_labels || !label.is_empty()).then(|| BTreeMap::from_iter(label));
                let request = json!({"op": "describe", "session": key, "title": title, "owner": owner, "labels": labels, "parent": parent});
                written(out, "Described", &writer.send(&request)?["row"])
            }
            Self::Fork { source: Target { key, at }, to } => {
                let reply =
                    writer.send(&json!({"op": "fork", "session": key, "to": to, "at": at}))?;
                written(out, "Started", &reply["row"])
            }
            Self::Reset { key, keep_from } => {
                let reply =
                    writer.send(&json!({"op": "reset", "session": key, "keep_from": keep_from}))?;
                branched(out, "Reset", &reply)
            }
            Self::Rewind { key, revision } => {
                let reply =
                    writer.send(&json!({"op": "rewind", "session": key, "to": revision}))?;
                branched(out, &format!("Rewound to revision {revision}"), &reply)
            }
            Self::Erase(erasing) => erasing.run(global, &writer, out),
            // As a reader, this works beside any writer.
            Self::Prune { keys, owner, older_than, dry_run: true } if global.server.is_none() => {
                let keys = keys.iter().map(|key| SessionKey::new(key)).collect::<Result<_, _>>()?;
                let which = owner.into_iter().fold(Prune::default().sessions(keys), Prune::owner);
                let which = older_than.map_or(which.clone(), |age| which.older_than(age.into()));
                pruned(out, "Would prune", &json!(global.reader()?.prunable(&which)?))
            }
            Self::Prune { keys, owner, older_than, dry_run } => {
                let (keys, age) = (
                    Some(keys).filter(|keys| !keys.is_empty()),
                    older_than.map(|age| age.to_string()),
                );
                let reply = writer
                    .send(&json!({"op": "prune", "sessions": keys, "owner": owner, "older_than": age, "dry_run": dry_run}))?;
                pruned(out, if dry_run { "Would prune" } else { "Pruned" }, &reply["pruned"])
            }
        }
    }
}

/// Only the commands of this file can go through a server. This refuses a command line that leaves
/// it unclear whether a write would go to the server or to the store.
pub fn check_server(matches: &ArgMatches) -> Outcome {
    let (Some(source), Some(command)) = (matches.value_source("server"), matches.subcommand_name())
    else {
        return Ok(());
    };
    let is_flag = source == ValueSource::CommandLine;
    let has_store_flag = matches.value_source("store") == Some(ValueSource::CommandLine);
    let refuse = |why: &str| {
        let remedy = if is_flag { "leave out --server" } else { "unset TURNSTORE_SERVER" };
        Err(Failure::Usage(format!("`{command}` {why}: {remedy} to use the store itself")))
    };
    match Command::has_subcommand(command) {
        true if has_store_flag && !is_flag => refuse("was given both --store and a server"),
        // The variable may stay set for commands that only read, and for the server itself.
        false if is_flag || ["import", "simulate", "rebuild"].contains(&command) => {
            refuse("cannot go through a server")
        }
        _ => Ok(()),
    }
}

fn written(out: &mut Output, did: &str, row: &Value) -> Outcome {
    out.json(row)?;
    let what = format!("{}, as revision {}", text(&row["session"]), row["revision"]);
    out.line(format_args!("{did} {}.", harmless(&what)))
}

fn branched(out: &mut Output, did: &str, reply: &Value) -> Outcome {
    out.json(reply)?;
    let revision = reply["revision"].as_u64().unwrap_or_default();
    out.line(format_args!(
        "{did}, as revision {revision}. A rewind to {} undoes it.",
        revision.saturating_sub(1)
    ))
}

fn pruned(out: &mut Output, did: &str, sessions: &Value) -> Outcome {
    for session in items(sessions) {
        out.json(session)?;
        out.line(format_args!(
            "  {}",
            harmless(&format!("{} (revision {})", text(&session["session"]), session["revision"]))
        ))?;
    }
    out.line(format_args!("{did} {}.", count(items(sessions).len() as u64, "session", "sessions")))
}
