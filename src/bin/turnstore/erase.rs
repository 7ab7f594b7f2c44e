//! The `erase` command: what it will erase, and then what it has erased.

use std::io::{self, IsTerminal};

use clap::Args;
use serde_json::{Value, json};
use turnstore::{Erase, Revision};

use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::output::Output;
use crate::terminal::{BOLD, NOTE};
use crate::words::{count, harmless, preview};
use crate::writer::{Writer, items, text};

const UNSEARCHED: &str = "Session keys, owners, labels and memory files are not searched.";

/// Permanently remove content, such as a leaked secret, from the store
///
/// Name the events by their revisions, or give --text to erase every event that holds a
/// text. An event loses all of its content and is shown as [erased], except that a
/// compaction found by --text loses only the parts that hold the text. It keeps its place
/// in the log, so the store still verifies. This cannot be undone.
///
/// With --text or --copies it first lists what it has found, and in a terminal it asks
/// before erasing, unless you give --yes or --json. Exports and backups are not changed.
///
/// Examples:
///   turnstore erase --text "hunter2" --dry-run
///   turnstore erase --text "hunter2" --reason "A leaked password"
///   turnstore erase chat 12 13 --copies --reason "Asked for by the customer"
#[derive(Args)]
#[command(verbatim_doc_comment)]
pub struct Erasing {
    /// The session's key; with --text, leave it out to erase from every session
    #[arg(required_unless_present = "text", conflicts_with = "session")]
    key: Option<String>,
    /// The revisions of the events to erase
    #[arg(value_name = "REVISION", required_unless_present = "text", conflicts_with = "text")]
    revisions: Vec<Revision>,
    /// Also erase the summaries, notes and titles that quote those events, and repeats of them
    #[arg(long, conflicts_with = "text")]
    copies: bool,
    /// Erase every message, summary, note and title with this text, ignoring case and spacing
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// With --text, the session to search; the same as giving KEY
    #[arg(long, value_name = "KEY", requires = "text")]
    session: Option<String>,
    /// Why it is erased. This is kept in the log, so it must not repeat the secret
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// List what would be erased, and erase nothing
    #[arg(long)]
    dry_run: bool,
    /// In a terminal, do not ask before erasing what was found
    #[arg(long, short)]
    yes: bool,
}

impl Erasing {
    pub fn run(self, global: &Global, writer: &Writer<'_>, out: &mut Output) -> Outcome {
        let key = self.key.as_ref().or(self.session.as_ref());
        let mut request = json!({"op": "erase", "session": key, "reason": self.reason});
        match &self.text {
            Some(text) => request["text"] = json!(text),
            None => request["revisions"] = json!(self.revisions),
        }
        if self.copies {
            request["copies"] = true.into();
        }
        let seeks = self.copies || self.text.is_some();
        let mut shown = None;
        while self.dry_run || (seeks && !out.is_json) {
            let plan = self.plan(global, writer, key, request.clone())?;
            // More may have been written while the question was open.
            if shown.replace(plan["found"].clone()).is_some_and(|it| it == plan["found"]) {
                break;
            }
            show(out, &plan).map_err(|failure| match failure {
                // A closed output usually ends with exit code 0, which would say "erased".
                Failure::OutputClosed if !self.dry_run => {
                    Failure::Failed("the output was closed, so nothing was erased".into())
                }
                failure => failure,
            })?;
            if self.dry_run {
                return out.json(&plan);
            }
            // A removal that was cut short is finished even by an erase that finds nothing.
            if items(&plan["found"]).is_empty() || self.yes || !io::stdin().is_terminal() {
                break;
            }
            confirm(out)?;
        }
        erased(out, &writer.send(&request)?, key, seeks)
    }

    fn plan(
        &self,
        global: &Global,
        writer: &Writer<'_>,
        key: Option<&String>,
        mut request: Value,
    ) -> Outcome<Value> {
        if global.server.is_some() {
            request["dry_run"] = true.into();
            return writer.send(&request);
        }
        // As a reader, this works beside any writer.
        let (reader, named) =
            (global.reader()?, if self.copies { Erase::with_copies } else { Erase::revisions });
        let what = self.text.as_ref().map_or_else(|| named(&self.revisions), Erase::text);
        Ok(json!(match key {
            Some(key) => reader.session(key)?.erasable(&what)?,
            None => reader.erasable(&what)?,
        }))
    }
}

fn show(out: &mut Output, plan: &Value) -> Outcome {
    let found = items(&plan["found"]);
    for hit in found {
        let place = harmless(&format!("{}@{}", text(&hit["session"]), hit["revision"]));
        let kind = hit["role"].as_str().unwrap_or(text(&hit["kind"]));
        let private = if hit["private"] == true { ", private" } else { "" };
        out.line(format_args!(
            "{BOLD}{place}{BOLD:#}  {}{private}  {}",
            preview(kind, 40),
            preview(text(&hit["excerpt"]), 160)
        ))?;
    }
    if found.is_empty() {
        out.line(format_args!("No event holds it. {UNSEARCHED}"))?;
        return out.flush();
    }
    for other in items(&plan["elsewhere"]) {
        let session = harmless(text(&other["session"]));
        out.line(format_args!(
            "In {session}, that also erases the content of {}.",
            words(&other["erased"])
        ))?;
    }
    let sessions = count(1 + items(&plan["elsewhere"]).len() as u64, "session", "sessions");
    out.line(format_args!(
        "To be erased: {}, in {sessions}. Trimmed copies of a message, and lists of names drawn from it, are erased too.",
        count(found.len() as u64, "event", "events")
    ))?;
    out.flush()
}

fn confirm(out: &mut Output) -> Outcome {
    out.line("This cannot be undone. Type yes to go on.")?;
    out.flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match matches!(&*answer.trim().to_lowercase(), "yes" | "y") {
        true => Ok(()),
        false => Err(Failure::Failed("nothing was erased".into())),
    }
}

fn words(list: &Value) -> String {
    harmless(&items(list).iter().map(Value::to_string).collect::<Vec<_>>().join(" "))
}

fn erased(out: &mut Output, reply: &Value, key: Option<&String>, has_sought: bool) -> Outcome {
    out.json(reply)?;
    if items(&reply["erased"]).is_empty() {
        return out.line("Nothing was erased.");
    }
    let (erased, revision) = (words(&reply["erased"]), harmless(&reply["revision"].to_string()));
    let place = if key.is_some() {
        String::new()
    } else {
        format!(" in {}", harmless(text(&reply["session"])))
    };
    out.line(format_args!(
        "Erased the content of {erased}{place}, and recorded that as revision {revision}."
    ))?;
    copies(out, &reply["copies"], has_sought)?;
    for other in items(&reply["elsewhere"]) {
        let place = format!("{}, as revision {}", text(&other["session"]), other["revision"]);
        out.line(format_args!(
            "It is also erased in {}. The content of {} is gone from that session.",
            harmless(&place),
            words(&other["erased"])
        ))?;
        copies(out, &other["copies"], has_sought)?;
    }
    let rest = match has_sought {
        true => UNSEARCHED,
        false => "Summaries, notes and later messages may quote it: `erase --text` removes those.",
    };
    out.line(format_args!("{rest} Exports and backups are not changed."))
}

fn copies(out: &mut Output, copies: &Value, has_sought: bool) -> Outcome {
    let file = |it: &Value| {
        harmless(&format!("{} (workspace {})", text(&it["path"]), text(&it["workspace"])))
    };
    let places = [
        (
            if has_sought { "compactions" } else { "compactions (erase these revisions)" },
            words(&copies["summaries"]),
        ),
        ("flushes (see flush-view)", words(&copies["flushes"])),
        (
            if has_sought {
                "events of those flushes"
            } else {
                "events of those flushes (erase these revisions)"
            },
            words(&copies["flush_events"]),
        ),
        (
            "memory files (erasing a note takes it out; check what remains)",
            items(&copies["memory_files"]).iter().map(file).collect::<Vec<_>>().join(", "),
        ),
    ];
    if places.iter().any(|(_, list)| !list.is_empty()) {
        let warning = match has_sought {
            true => {
                "The model could see the erased content when it wrote these, so they may quote or reword some of it:"
            }
            false => "Copies may remain in:",
        };
        out.line(format_args!("{NOTE}{warning}{NOTE:#}"))?;
    }
    for (place, list) in places.iter().filter(|(_, list)| !list.is_empty()) {
        out.line(format_args!("  {place}: {list}"))?;
    }
    Ok(())
}
