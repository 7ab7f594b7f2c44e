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
    /// List the sessions
    Sessions(Filter),
    /// List the versions of a conversation that rewinds have left behind
    Branches(Target),
    /// Total the tokens that a session or an owner has spent
    Usage {
        /// The session's key
        #[arg(required_unless_present = "owner")]
        key: Option<String>,
        /// As it was at this revision, or at a time such as 2026-04-11T19:53:00Z
        #[arg(long, value_name = "REVISION|TIME")]
        at: Option<At>,
        /// All of this owner's sessions, in place of one
        #[arg(long, conflicts_with_all = ["key", "at"])]
        owner: Option<String>,
    },
}

#[derive(Args)]
#[group(id = "filter")]
pub struct Filter {
    /// Only this owner's
    #[arg(long)]
    owner: Option<String>,
    /// Only those with this label; it can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Only the sub-agents of this session
    #[arg(long, value_name = "KEY")]
    parent: Option<String>,
    /// Only those whose keys start with this
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// By key, or the last active first
    #[arg(long, value_name = "key|recent", value_parser = by_json_name::<Order>)]
    order: Option<Order>,
    /// This many at most
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Go on after a page that ended here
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
