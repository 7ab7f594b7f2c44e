//! The commands for verify, anchor, rebuild, salvage and backup.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anstyle::Style;
use indicatif::{HumanBytes, ProgressBar};
use turnstore::audit::{self, Anchor, Finding, FindingKind, Progress, Stage, Verified};

use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::output::Output;
use crate::terminal::{ERROR, GOOD, NOTE, progress_bar};
use crate::words::{count, harmless, shell_word};

/// People are shown this many findings of a sort, sessions of a finding, and open flushes.
const MOST_SHOWN: usize = 50;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the store for damage and tampering
    ///
    /// It checks every checksum, the chain of hashes that links each session's events, and the
    /// index against the log. It changes nothing, and works while another process writes. The
    /// exit code is 1 if it finds a problem.
    ///
    /// Whoever can write the store can also compute new hashes. Only --anchor detects that.
    ///
    /// Examples:
    ///   turnstore verify
    ///   turnstore verify --anchor anchor.jsonl
    #[command(verbatim_doc_comment)]
    Verify {
        /// Also check that the history in this anchor has not been rewritten or cut short
        #[arg(long, value_name = "FILE")]
        anchor: Option<PathBuf>,
    },
    /// Print each session's latest hash, to prove later that history was not rewritten
    ///
    /// The output is an anchor: one line of JSON for each session, with its key, revision and
    /// hash, and none of its content. Keep it where those who write to the store cannot change
    /// it. A store whose log is damaged is refused.
    ///
    /// Examples:
    ///   turnstore anchor > anchor.jsonl
    ///   turnstore verify --anchor anchor.jsonl
    #[command(verbatim_doc_comment)]
    Anchor,
    /// Build the store's index again from its log
    ///
    /// The index only makes reads fast, and is derived from the events in the log, so nothing
    /// is lost. Run this if `turnstore verify` says that the two differ. For a store in a
    /// folder, first stop the process that writes to it.
    #[command(verbatim_doc_comment)]
    Rebuild,
    /// Copy all that is still readable in a damaged store into a new store
    ///
    /// First stop the process that writes to the store. The damaged store is only read.
    /// Whatever is lost is listed, and is recorded as a gap in the new store, which is then
    /// verified.
    ///
    /// Examples:
    ///   turnstore salvage --to rescued
    ///   turnstore --store rescued sessions
    #[command(verbatim_doc_comment)]
    Salvage {
        /// A new or empty folder for the new store
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
    /// Make a verified copy of the store, even while it is in use
    ///
    /// The copy is a store itself, with every write that had finished when the backup began.
    /// Either side can be PostgreSQL, so this also moves a store. The store's own workspace/ is
    /// copied only from a folder to a folder. A damaged store is refused: use `turnstore
    /// salvage`.
    ///
    /// Examples:
    ///   turnstore backup --to backup-1
    ///   turnstore backup --to postgres://localhost/agent
    #[command(verbatim_doc_comment)]
    Backup {
        /// A new or empty folder for the copy, or the postgres:// URL of a store with no events
        #[arg(long, value_name = "DIR|URL")]
        to: PathBuf,
    },
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let store = &global.store;
        match self {
            Self::Verify { anchor } => verify(store, anchor, out),
            Self::Anchor => {
                // The same JSON lines with or without `--json`, so that either can be kept.
                let anchor = audit::anchor(store, bars())?.to_string();
                let mut plain = Output::new(false);
                plain.line(anchor.trim_end()).and(plain.flush())
            }
            Self::Rebuild => {
                let rebuilt = audit::rebuild(store, global.options()?, bars())?;
                out.json(&rebuilt)?;
                let sessions = count(rebuilt.sessions, "session", "sessions");
                done(out, "rebuilt", format_args!("{sessions}, up to event {}", rebuilt.sequence))
            }
            Self::Salvage { to } => {
                let salvaged = audit::salvage(store, &to, bars())?;
                out.json(&salvaged)?;
                findings(out, "gap", ERROR, &salvaged.gaps)?;
                findings(out, "note", NOTE, &salvaged.notes)?;
                let held = holdings(salvaged.events, salvaged.sessions);
                let gaps = count(salvaged.gaps.len() as u64, "new gap", "new gaps");
                done(out, "salvaged", format_args!("{held}, {gaps}; {} verifies", quoted(&to)))
            }
            Self::Backup { to } => {
                let copy = audit::backup(store, &to, bars())?;
                show(out, &copy)?;
                done(out, "backed up", format_args!("{}; {} verifies", size(&copy), quoted(&to)))
            }
        }
    }
}

fn verify(store: &Path, anchor: Option<PathBuf>, out: &mut Output) -> Outcome {
    let anchor = anchor.map(Anchor::load).transpose()?;
    let report = audit::verify(store, anchor.as_ref(), bars())?;
    let shown = show(out, &report);
    if report.ok {
        let index = if report.index_checked { "; the index agrees" } else { "" };
        let proven = report.proven.map(|proven| {
            format!("; the anchor holds for {}", count(proven, "session", "sessions"))
        });
        let proven = proven.unwrap_or_default();
        return shown.and(done(out, "ok", format_args!("{}{index}{proven}", size(&report))));
    }
    let advice = if report.problems.iter().any(|problem| problem.place.is_some()) {
        "restore a backup, or run `turnstore salvage --to DIR`"
    } else if report.problems.iter().all(|problem| problem.kind == FindingKind::IndexDiffers) {
        "the log is sound; run `turnstore rebuild`"
    } else {
        "the store no longer has the history that the anchor recorded"
    };
    // Damage decides the exit code even when nobody reads the output.
    let problems = count(report.problems.len() as u64, "problem", "problems");
    Err(Failure::Failed(format!("{problems} found: {advice}")))
}

/// A bar for each pass. The last is cleared when the callback is dropped.
pub fn bars() -> impl FnMut(Progress) {
    let mut shown: Option<(Stage, ProgressBar)> = None;
    move |Progress { stage, done, total, .. }| {
        shown.take_if(|(shown, bar)| *shown != stage || done < bar.position());
        let (_, bar) = shown.get_or_insert_with(|| {
            let bar = match stage {
                Stage::Copying => progress_bar("copying", "bytes"),
                Stage::Indexing => progress_bar("indexing", "events"),
                _ => progress_bar("checking", "bytes"),
            };
            bar.set_length(total);
            (stage, bar)
        });
        bar.set_position(done);
    }
}

fn show(out: &mut Output, report: &Verified) -> Outcome {
    out.json(report)?;
    findings(out, "problem", ERROR, &report.problems)?;
    findings(out, "note", NOTE, &report.notes)?;
    some_of(out, "", &report.open_flushes, |out, open| {
        let (session, deadline) = (shell_word(open.session.as_str()), open.deadline);
        out.line(format_args!(
            "{NOTE}open:{NOTE:#} flush {} of session {session}, with its deadline at {}",
            open.flush,
            deadline.format("%Y-%m-%d %H:%M:%S UTC")
        ))
    })
}

fn findings(out: &mut Output, label: &str, style: Style, findings: &[Finding]) -> Outcome {
    some_of(out, "", findings, |out, finding| {
        out.line(format_args!("{style}{label}:{style:#} {}", harmless(&finding.to_string())))?;
        if let Some(lost) = finding.lost {
            out.line(format_args!("  lost: {}", stretches("event", &[lost])))?;
        }
        some_of(out, "  ", &finding.sessions, |out, it| {
            let session = shell_word(it.session.as_str());
            match it.revisions.is_empty() {
                true => out.line(format_args!("  session {session}")),
                false => {
                    let revisions = stretches("revision", &it.revisions);
                    out.line(format_args!("  session {session}: {revisions}"))
                }
            }
        })
    })
}

fn some_of<T>(
    out: &mut Output,
    indent: &str,
    items: &[T],
    mut show: impl FnMut(&mut Output, &T) -> Outcome,
) -> Outcome {
    items.iter().take(MOST_SHOWN).try_for_each(|item| show(out, item))?;
    match items.len().saturating_sub(MOST_SHOWN) {
        0 => Ok(()),
        more => out.line(format_args!("{indent}and {more} more; --json lists them all")),
    }
}

/// "revision 3", "revisions 3-5, 9".
fn stretches<T: Display + PartialEq>(noun: &str, stretches: &[(T, T)]) -> String {
    let one = |(first, last): &(T, T)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    };
    let plural = if matches!(stretches, [(first, last)] if first == last) { "" } else { "s" };
    format!("{noun}{plural} {}", stretches.iter().map(one).collect::<Vec<_>>().join(", "))
}

fn holdings(events: u64, sessions: u64) -> String {
    format!("{} in {}", count(events, "event", "events"), count(sessions, "session", "sessions"))
}

fn size(report: &Verified) -> String {
    format!("{}, {}", holdings(report.events, report.sessions), HumanBytes(report.bytes))
}

fn quoted(path: &Path) -> String {
    shell_word(&turnstore::private::without_password(&path.to_string_lossy()))
}

fn done(out: &mut Output, label: &str, what: impl Display) -> Outcome {
    out.line(format_args!("{GOOD}{label}:{GOOD:#} {what}"))
}
