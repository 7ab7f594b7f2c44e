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
    /// Find the messages and notes that best match a question, or read them by revision
    ///
    /// It reaches messages that a compaction has taken out of the context too. It ranks by
    /// words, best first, and needs no model. With --from and no query, it prints the original
    /// messages, oldest first. To find an exact text, use `turnstore search`.
    ///
    /// Examples:
    ///   turnstore recall chat "which database may I use?" --limit 3
    ///   turnstore recall chat --from 1 --to 40
    #[command(verbatim_doc_comment)]
    Recall(Question),
    /// Show the saved notes, as text for a session's system prompt
    ///
    /// These are the newest notes of the session's owner that fit, or the session's own if it
    /// has no owner. A note that a flush has just saved joins them at the session's next
    /// compaction or reset.
    #[command(verbatim_doc_comment)]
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
    /// The question or words to look for (put -- before a text that starts with a dash)
    #[arg(required_unless_present = "from")]
    query: Vec<String>,
    /// The first revision to show, or to search
    #[arg(long, value_name = "REVISION")]
    from: Option<Revision>,
    /// The last revision to show or search [default: that of --from, or with a query the newest]
    #[arg(long, value_name = "REVISION", requires = "from")]
    to: Option<Revision>,
    /// Search only this session, or all the sessions of its owner [default: session]
    #[arg(long, value_name = "session|owner", value_parser = by_json_name::<RecallScope>)]
    scope: Option<RecallScope>,
    /// Look in messages, in notes, or in both: messages,notes [default for a query: both]
    #[arg(long, value_name = "messages|notes", value_delimiter = ',', value_parser = by_json_name::<RecallSource>)]
    sources: Option<Vec<RecallSource>>,
    /// The most results to show [default for a query: 10]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// The most tokens to show [default: 4000]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// With a query, skip this many of the best results, to get the next page
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    /// Without a query, start this many characters into the first message
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
}

impl Question {
    fn recall(&self) -> turnstore::Result<Recall> {
        let query = (!self.query.is_empty()).then(|| self.query.join(" "));
        let mut it = turnstore::private::recall(query, self.from, self.to)?;
        it = self.limit.into_iter().fold(it, Recall::limit);
        it = self.max_tokens.into_iter().fold(it, Recall::max_tokens);
        it = self.sources.clone().into_iter().fold(it, Recall::sources);
        Ok(it.scope(self.scope.unwrap_or_default()).skip(self.skip).offset(self.offset))
    }
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        match self {
            Self::Recall(it) => hits(out, &it.target.view(global)?.recall(&it.recall()?)?),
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
        Some(RecallNext::Hits { skip, .. }) => {
            warn(format_args!("there is more; go on with --skip {skip}"))
        }
        Some(RecallNext::Originals { from, to, offset, .. }) => {
            warn(format_args!(
                "there is more; go on with --from {from} --to {to} --offset {offset}"
            ));
        }
        _ => {}
    }
    Ok(())
}
