//! The commands that list sessions, their branches and their usage. They work beside a writer.

use clap::{Args, Subcommand};
use turnstore::protocol::At;
use turnstore::{Branch, List, Order, Select, SessionView, UsageTotal};

use crate::failure::Outcome;
use crate::global::Global;
use crate::output::Output;
use crate::tables;
use crate::terminal::warn;
use crate::views::{Target, by_json_name};
use crate::words::{number, preview, shell_word, word};

#[derive(Subcommand)]
pub enum Command {
    /// List the sessions, with their sizes, owners and titles
    ///
    /// For each session it shows the latest revision, the cycle, the number of messages, the
    /// tokens in the context, and whether this cycle has had its flush. A session must match
    /// every filter that you give.
    ///
    /// Example:
    ///   turnstore sessions --owner user-7 --order recent --limit 20
    #[command(verbatim_doc_comment)]
    Sessions(Filter),
    /// List the versions of a conversation that rewinds have left behind
    ///
    /// REVISION is where a branch ends: pass it to `transcript --at` to read that branch, or to
    /// `rewind` to switch to it. SHARED is the last message that it has in common with the
    /// present transcript.
    #[command(verbatim_doc_comment)]
    Branches(Target),
    /// Total the tokens that a session or an owner has spent, by purpose and model
    ///
    /// The figures are those that the model's provider reported. They include replies that were
    /// later rewound.
    ///
    /// Examples:
    ///   turnstore usage chat
    ///   turnstore usage --owner user-7
    #[command(verbatim_doc_comment)]
    Usage {
        /// The session's key, as `turnstore sessions` lists it
        #[arg(required_unless_present = "owner")]
        key: Option<String>,
        /// Take the session as it was at this revision, or at a time such as 2026-04-11T19:53:00Z
        #[arg(long, value_name = "REVISION|TIME")]
        at: Option<At>,
        /// Total all of this owner's sessions, in place of one session
        #[arg(long, conflicts_with_all = ["key", "at"])]
        owner: Option<String>,
    },
}

#[derive(Args)]
#[group(id = "filter")]
pub struct Filter {
    /// Only the sessions of this owner
    #[arg(long)]
    owner: Option<String>,
    /// Only the sessions with this label; repeat it to require several
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Only the sub-agents of this session: those that have it as their parent
    #[arg(long, value_name = "KEY")]
    parent: Option<String>,
    /// Only the sessions whose keys start with this text
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// Sort by key, or put the most recently active first [default: key]
    #[arg(long, value_name = "key|recent", value_parser = by_json_name::<Order>)]
    order: Option<Order>,
    /// Take at most this many sessions [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Continue a list that --limit cut short, from the place that it printed
    #[arg(long, value_name = "PLACE")]
    after: Option<String>,
}

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl From<Filter> for List {
    fn from(it: Filter) -> Self {
        let mut list = Self::default()
            .labels(std::collections::BTreeMap::from_iter(it.label))
            .prefix(it.prefix.unwrap_or_default())
            .order(it.order.unwrap_or_default());
        list = it.owner.into_iter().fold(list, Self::owner);
        list = it.parent.into_iter().fold(list, Self::parent);
        list = it.limit.into_iter().fold(list, Self::limit);
        it.after.into_iter().fold(list, Self::after)
    }
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        match self {
            Self::Sessions(filter) => {
                let page = global.reader()?.list(&filter.into())?;
                tables::sessions(out, &page.sessions)?;
                out.flush()?;
                warn_of_more(page.next.as_deref());
                Ok(())
            }
            Self::Branches(target) => branches(out, &target.view(global)?),
            Self::Usage { owner: Some(owner), .. } => usage(out, &global.reader()?.usage(&owner)?),
            Self::Usage { key, at, .. } => {
                let target = Target { key: key.unwrap_or_default(), at };
                usage(out, &target.view(global)?.usage()?)
            }
        }
    }
}

/// `next` is where a list that `--limit` has cut short goes on.
pub fn warn_of_more(next: Option<&str>) {
    if let Some(next) = next {
        warn(format_args!("there are more; go on with --after {}", shell_word(next)));
    }
}

fn branches(out: &mut Output, view: &SessionView) -> Outcome {
    let (branches, mut openings) = (view.branches()?, std::collections::HashMap::new());
    for Branch { first, .. } in branches.iter().filter(|_| !out.is_json) {
        let entry =
            view.at(*first).transcript_with(&Select::default().silent(true).limit(1))?.pop();
        openings.extend(entry.map(|entry| (*first, preview(entry.text(), 60))));
    }
    out.table([">REVISION", ">SHARED", "TIME", "STARTS WITH"], &branches, |it| {
        let opening = openings.get(&it.first).cloned().unwrap_or_default();
        [it.revision.to_string(), it.shared.to_string(), tables::time(it.time), opening]
    })
}

fn usage(out: &mut Output, totals: &[UsageTotal]) -> Outcome {
    let headings = [
        "PURPOSE",
        "MODEL",
        ">CALLS",
        ">INPUT",
        ">CACHE READ",
        ">CACHE WRITE",
        ">OUTPUT",
        ">REASONING",
        ">TOTAL",
    ];
    out.table(headings, totals, |it| {
        [
            word(it.purpose),
            it.model.clone().unwrap_or_default(),
            number(it.calls),
            number(it.input),
            number(it.cache_read),
            number(it.cache_write),
            number(it.output),
            number(it.reasoning),
            number(it.total),
        ]
    })
}
