//! The commands that write to a store by request.

use std::collections::BTreeMap;
use std::io::{self, Write};

use clap::Subcommand;
use serde_json::{Value, json};
use turnstore::protocol::{self, Access, Reply};
use turnstore::{Prune, Revision, SessionKey};

use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::output::{NOTE, Output, count, harmless, warn};
use crate::remote::Remote;
use crate::sessions::label;
use crate::views::Target;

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
    /// Remove the content of events from every file of the store, for good
    Erase {
        /// The session's key
        key: String,
        /// The events
        #[arg(required = true, value_name = "REVISION")]
        revisions: Vec<Revision>,
        /// Why; it is kept in the log
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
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

/// The writer that requests go to.
enum Writer<'a> {
    /// This process, which opens the store for as long as that takes.
    Here(&'a Global),
    Server(Box<Remote>),
}

impl<'a> Writer<'a> {
    fn new(global: &'a Global) -> Outcome<Self> {
        let Some(server) = &global.server else { return Ok(Self::Here(global)) };
        if !global.config.is_empty() || !global.workspaces.is_empty() {
            warn("the server's own --config and --workspace apply, not these");
        }
        Ok(Self::Server(Remote::new(server)?.into()))
    }

    fn exec(&self) -> Outcome {
        let (requests, mut replies) = (io::stdin().lock(), io::stdout().lock());
        let stopped =
            |cause| Failure::Failed(format!("stopped before the end of the requests: {cause}"));
        match self {
            Self::Here(global) => {
                let mut is_open = false;
                let answered = global.options().and_then(|options| {
                    global.write(options, |store| {
                        is_open = true;
                        protocol::respond_to_lines(store, requests, &mut replies).map_err(stopped)
                    })
                });
                // The program that started us is waiting for a line, and reads no other stream.
                if let (Err(Failure::Refused(error)), false) = (&answered, is_open) {
                    let _ = writeln!(replies, "{}", Reply::refusing(error).json);
                }
                answered
            }
            Self::Server(remote) => {
                let ask = |request: &[u8]| remote.ask(request).map_err(io::Error::other);
                protocol::relay_lines(requests, replies, ask).map_err(stopped)
            }
        }
    }

    /// Sends one request, and returns its reply without the `ok`.
    fn send(&self, request: &Value) -> Outcome<Value> {
        // The others need a session, so for them a missing store can only be a mistake.
        let (creates, request) = (request["op"] == "describe", request.to_string());
        let reply = match self {
            Self::Here(global) => global.write(global.options()?.create(creates), |store| {
                Ok(protocol::respond(store, request.as_bytes(), Access::Full).json)
            })?,
            Self::Server(remote) => remote.ask(request.as_bytes()).map_err(Failure::Failed)?,
        };
        let mut reply: Value = serde_json::from_str(&reply)
            .map_err(|cause| Failure::Failed(format!("the reply is not JSON: {cause}")))?;
        match reply.as_object_mut().and_then(|reply| reply.remove("ok")) {
            Some(Value::Bool(true)) => Ok(reply),
            _ => Err(Failure::refused(
                text(&reply["error"]["code"]),
                text(&reply["error"]["message"]),
            )),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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
            Self::Erase { key, revisions, reason } => {
                let request = json!({"op": "erase", "session": key, "revisions": revisions, "reason": reason});
                erased(out, &writer.send(&request)?)
            }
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

fn words(list: &Value) -> String {
    harmless(&items(list).iter().map(Value::to_string).collect::<Vec<_>>().join(" "))
}

fn erased(out: &mut Output, reply: &Value) -> Outcome {
    out.json(reply)?;
    let (erased, revision) = (words(&reply["erased"]), harmless(&reply["revision"].to_string()));
    out.line(format_args!(
        "Erased the content of {erased}, and recorded that as revision {revision}."
    ))?;
    copies(out, &reply["copies"])?;
    for other in items(&reply["elsewhere"]) {
        let place = format!("{}, as revision {}", text(&other["session"]), other["revision"]);
        out.line(format_args!("It is also erased in {}.", harmless(&place)))?;
        copies(out, &other["copies"])?;
    }
    out.line("Later messages may quote it: `search --private` finds those. Exports and backups are not reached.")
}

fn copies(out: &mut Output, copies: &Value) -> Outcome {
    let file = |it: &Value| {
        harmless(&format!("{} (workspace {})", text(&it["path"]), text(&it["workspace"])))
    };
    let places = [
        ("compactions (erase these revisions)", words(&copies["summaries"])),
        ("flushes (see flush-view)", words(&copies["flushes"])),
        ("their events (erase these revisions)", words(&copies["flush_events"])),
        (
            "memory files (erasing a note takes it out; check what remains)",
            items(&copies["memory_files"]).iter().map(file).collect::<Vec<_>>().join(", "),
        ),
    ];
    if places.iter().any(|(_, list)| !list.is_empty()) {
        out.line(format_args!("{NOTE}Copies may remain in:{NOTE:#}"))?;
    }
    for (place, list) in places.iter().filter(|(_, list)| !list.is_empty()) {
        out.line(format_args!("  {place}: {list}"))?;
    }
    Ok(())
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
