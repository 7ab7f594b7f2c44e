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
    /// Answer JSON requests from standard input, one on each line
    ///
    /// This lets a program in any language use the store. Each request names its operation in
    /// "op", and gets one line of JSON in reply, whose "ok" is true or false. The store is
    /// created if there is none. docs/requests.md in turnstore's source lists the operations.
    ///
    /// Example:
    ///   echo '{"op":"append","session":"chat","messages":[{"role":"user","content":"Hi"}]}' | turnstore exec
    #[command(verbatim_doc_comment)]
    Exec,
    /// Set a session's title, owner, labels or parent
    ///
    /// What you do not give stays as it is. The session is created if it does not exist.
    ///
    /// Example:
    ///   turnstore describe chat --title "Tide tables" --owner user-7 --label plan=pro
    #[command(verbatim_doc_comment)]
    Describe {
        /// The session's key, which is any name that you choose
        key: String,
        /// The session's title; an empty text removes it
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
        /// The user or tenant that the session belongs to
        #[arg(long)]
        owner: Option<String>,
        /// A label to filter lists by; repeat it for several. They replace all earlier labels
        #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
        label: Vec<(String, String)>,
        /// Remove all of the session's labels
        #[arg(long, conflicts_with = "label")]
        no_labels: bool,
        /// The key of the session that started this one as its sub-agent
        #[arg(long, value_name = "KEY")]
        parent: Option<String>,
    },
    /// Start a new session from the history of another
    ///
    /// The fork shares the messages so far with its source, without copying them. Later
    /// messages go to one session or the other.
    ///
    /// Example:
    ///   turnstore fork chat chat-retry --at 12
    #[command(verbatim_doc_comment)]
    Fork {
        #[command(flatten)]
        source: Target,
        /// The key for the new session
        to: String,
    },
    /// Start a session's conversation afresh, without deleting anything
    ///
    /// The transcript and the context become empty. The earlier messages stay in the log, where
    /// `recall` and `search` still find them, and `rewind` undoes the reset.
    ///
    /// Example:
    ///   turnstore reset chat --keep-from 40
    #[command(verbatim_doc_comment)]
    Reset {
        /// The session's key, as `turnstore sessions` lists it
        key: String,
        /// Keep the messages from this revision on [default: keep none]
        #[arg(long, value_name = "REVISION")]
        keep_from: Option<Revision>,
    },
    /// Take a conversation back to an earlier revision, without deleting anything
    ///
    /// The transcript and the context become what they were then. The later messages stay in
    /// the log as a branch, which `turnstore branches` lists, and another rewind undoes this
    /// one.
    ///
    /// Example:
    ///   turnstore rewind chat 12
    #[command(verbatim_doc_comment)]
    Rewind {
        /// The session's key, as `turnstore sessions` lists it
        key: String,
        /// The revision to go back to
        revision: Revision,
    },
    Erase(Erasing),
    /// Delete whole sessions permanently
    ///
    /// It does not ask first and cannot be undone, so try --dry-run. A session must match all
    /// that you give: keys, owner and age. The source of a fork can only be pruned together
    /// with that fork.
    ///
    /// The store keeps a record of each pruned session's key, last revision and hash. Exports
    /// and backups are not changed.
    ///
    /// Examples:
    ///   turnstore prune --older-than 90d --dry-run
    ///   turnstore prune --owner user-7
    #[command(verbatim_doc_comment)]
    Prune {
        /// The keys of the sessions to delete
        #[arg(value_name = "KEY", required_unless_present_any = ["owner", "older_than"])]
        keys: Vec<String>,
        /// Delete only the sessions of this owner
        #[arg(long)]
        owner: Option<String>,
        /// Delete only sessions whose conversation has not changed for this long, such as 90d or 12h
        #[arg(long, value_name = "AGE")]
        older_than: Option<humantime::Duration>,
        /// List the sessions that would be deleted, and delete nothing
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
