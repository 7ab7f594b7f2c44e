//! The commands that read back what has left the context. They work beside a writer.

use clap::{Args, Subcommand};
use serde_json::json;
use turnstore::{Recall, RecallHit, RecallNext, RecallScope, RecallSource, Recalled, Revision};

use crate::failure::Outcome;
use crate::global::Global;
use crate::output::Output;
use crate::tables;
use crate::terminal::{BOLD, DIM, warn};
use crate::views::{Target, by_json_name};
use crate::words::{harmless, preview};

#[derive(Subcommand)]
pub enum Command {
    /// Rank a session's history and notes against any text, or show the originals of some revisions
    Recall(Question),
    /// Show the notes that a session's system prompt gets
    Memory {
        #[command(flatten)]
        target: Target,
        /// The most tokens to show
        #[arg(long, value_name = "N", default_value_t = 2000)]
        max_tokens: u64,
    },
}

#[derive(Args)]
pub struct Question {
    #[command(flatten)]
    target: Target,
    /// What to look for (put -- before a text that starts with a dash)
    #[arg(required_unless_present = "from")]
    query: Vec<String>,
    /// The first revision to show, or to search
    #[arg(long, value_name = "REVISION")]
    from: Option<Revision>,
    /// The last one [default: the first, or for a query the newest]
    #[arg(long, value_name = "REVISION", requires = "from")]
    to: Option<Revision>,
    /// Search this session, or all of its owner's
    #[arg(long, value_name = "session|owner", value_parser = by_json_name::<RecallScope>)]
    scope: Option<RecallScope>,
    /// Look only in one of these
    #[arg(long, value_name = "messages|notes", value_delimiter = ',', value_parser = by_json_name::<RecallSource>)]
    sources: Option<Vec<RecallSource>>,
    /// The most hits [default for a query: 10]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// The most tokens to show [default: 4000]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Leave out this many of the best hits
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    /// Start this many characters into the first original
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
}

impl Question {
    fn recall(&self) -> Recall {
        let query = Recall::query(self.query.join(" "));
        let mut it = match self.from {
            Some(from) if self.query.is_empty() => Recall::originals(from, self.to.unwrap_or(from)),
            Some(from) => query.within(from, self.to.unwrap_or(Revision(u64::MAX))),
            None => query,
        };
        it = self.limit.into_iter().fold(it, Recall::limit);
        it = self.max_tokens.into_iter().fold(it, Recall::max_tokens);
        it = self.sources.clone().into_iter().fold(it, Recall::sources);
        it.scope(self.scope.unwrap_or_default()).skip(self.skip).offset(self.offset)
    }
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        match self {
            Self::Recall(it) => hits(out, &it.target.view(global)?.recall(&it.recall())?),
            Self::Memory { target, max_tokens } => {
                let text = target.view(global)?.memory(max_tokens)?;
                out.json(&json!({"text": text}))?;
                out.quote("", &text)
            }
        }
    }
}

fn hits(out: &mut Output, recalled: &Recalled) -> Outcome {
    for hit in &recalled.hits {
        out.json(hit)?;
        let RecallHit { session, revision, role, text, .. } = hit;
        let who = if hit.source == RecallSource::Notes { "note".into() } else { preview(role, 40) };
        let part = hit.offset.map(|it| format!("  from character {it}")).unwrap_or_default();
        let (key, time) = (harmless(session.as_str()), tables::time(hit.time));
        out.line(format_args!("{BOLD}{key}@{revision}{BOLD:#}  {who}  {DIM}{time}{part}{DIM:#}"))?;
        out.quote("    ", text)?;
    }
    if recalled.hits.is_empty() {
        out.line("Nothing was found.")?;
    }
    out.flush()?;
    match recalled.next {
        Some(RecallNext::Hits { skip }) => {
            warn(format_args!("there is more; go on with --skip {skip}"))
        }
        Some(RecallNext::Originals { from, to, offset }) => {
            warn(format_args!(
                "there is more; go on with --from {from} --to {to} --offset {offset}"
            ));
        }
        _ => {}
    }
    Ok(())
}
