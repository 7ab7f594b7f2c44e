//! What the model had before and after a compaction.
//!
//! This works on ranges, as snapshots do, so that it costs what the compaction's own event does
//! and not what the context does.

use super::fates::Fates;
use super::says::Says;
use super::words::{count, number, range};
use crate::event::Event;
use crate::event::fact::{Compacted, Fact, MessageFacts, PrivateFact, PublicFact};
use crate::event::snapshot::{Item, PartRef, Summary, SummaryKind};
use crate::ids::{Revision, joined};
use crate::message::Role;

/// The messages of a session, with running totals of their tokens.
pub(super) struct Weights<'a>(Vec<(Revision, &'a MessageFacts, u64)>);

impl<'a> Weights<'a> {
    pub(super) fn of(events: &'a [Event]) -> Self {
        let mut total = 0u64;
        let messages = events.iter().filter_map(|event| match &event.fact {
            Fact::Public(PublicFact::Message(it)) | Fact::Private(_, PrivateFact::Message(it)) => {
                total = total.saturating_add(it.tokens);
                Some((event.common.revision, it, total))
            }
            _ => None,
        });
        Self(messages.collect())
    }

    pub(super) fn facts(&self, revision: Revision) -> Option<&'a MessageFacts> {
        self.0.binary_search_by_key(&revision, |it| it.0).ok().map(|index| self.0[index].1)
    }

    fn within(&self, first: Revision, last: Revision) -> &[(Revision, &'a MessageFacts, u64)] {
        let [from, to] = [first, last.next()].map(|end| self.0.partition_point(|it| it.0 < end));
        &self.0[from..to.max(from)]
    }

    /// The count and the tokens of the messages from `first` to `last`.
    fn between(&self, first: Revision, last: Revision) -> (u64, u64) {
        let all = self.within(first, last);
        let ends = all.first().zip(all.last());
        (
            all.len() as u64,
            ends.map_or(0, |(first, last)| (last.2 - first.2).saturating_add(first.1.tokens)),
        )
    }
}

pub(super) struct Change {
    pub sides: [Side; 2],
    pub dropped: Says,
}

pub(super) struct Side {
    pub title: &'static str,
    pub tokens: String,
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub class: &'static str,
    pub link: Option<String>,
    pub text: String,
    pub note: String,
    pub tokens: String,
    /// Its piece of the bar, in per cent of the larger side.
    pub left: f64,
    pub width: f64,
}

/// A summary, or the messages between two.
enum Stretch {
    Summary(Summary),
    Messages { first: Revision, last: Revision, messages: u64, trimmed: u64, tokens: u64 },
    Extra(u64),
    Overhead(u64),
}

impl Change {
    pub(super) fn of(
        weights: &Weights,
        fates: &Fates,
        revision: Revision,
        before: &[Item],
        compacted: &Compacted,
    ) -> Self {
        let after = &compacted.snapshot.items;
        let dropped = dropped(weights, fates, revision, before, after);
        let [mut before, mut after] = [before, after].map(|items| stretches(weights, items));
        let total =
            |side: &[Stretch]| side.iter().map(Stretch::tokens).fold(0, u64::saturating_add);
        let Compacted { tokens_before, overhead, snapshot, .. } = compacted;
        let extra = tokens_before.saturating_sub(*overhead).saturating_sub(total(&before));
        before.extend(
            [Stretch::Extra(extra), Stretch::Overhead(*overhead)]
                .into_iter()
                .filter(|it| it.tokens() > 0),
        );
        after.extend(
            Some(Stretch::Extra(snapshot.standing.load.extras.unreported.tokens))
                .filter(|it| it.tokens() > 0),
        );
        let scale = 100.0 / total(&before).max(total(&after)).max(1) as f64;
        let side = |title, stretches: &[Stretch]| {
            let mut left = 0.0;
            let rows = stretches.iter().map(|stretch| {
                let width = stretch.tokens() as f64 * scale;
                left += width;
                Row { left: left - width, width, ..stretch.row(revision, fates) }
            });
            Side { title, rows: rows.collect(), tokens: count(total(stretches), "token") }
        };
        Self { sides: [side("Before", &before), side("After", &after)], dropped }
    }
}

/// What the model had before, and has no longer.
fn dropped(
    weights: &Weights,
    fates: &Fates,
    revision: Revision,
    before: &[Item],
    after: &[Item],
) -> Says {
    let messages = |items: &[Item]| {
        joined(items.iter().filter_map(|item| match *item {
            Item::Messages(first, last) => Some((first, last)),
            Item::Trimmed(message, _) => Some((message, message)),
            Item::Summary(_) => None,
        }))
    };
    let kept = messages(after);
    let is_kept =
        |at: Revision| kept.get(kept.partition_point(|it| it.1 < at)).is_some_and(|it| it.0 <= at);
    let had = messages(before).into_iter().flat_map(|(first, last)| weights.within(first, last));
    let gone: Vec<_> = had.filter(|it| !is_kept(it.0)).collect();
    let mut says = Says::default();
    match gone.first().zip(gone.last()) {
        None => says.add("No message was dropped from the context. "),
        Some((first, last)) => {
            let of = |role| gone.iter().filter(|it| it.1.role == role).count() as u64;
            says.add(format!(
                "Dropped from the context: {}, among ",
                count(gone.len() as u64, "message")
            ));
            says.link(range(first.0, last.0), fates.link(first.0));
            says.add(format!(
                " ({} in the user's role, {} of the model, {}). ",
                number(of(Role::User)),
                number(of(Role::Assistant)),
                count(of(Role::ToolResult), "tool result")
            ));
        }
    }
    let summaries =
        before.iter().filter(|it| matches!(it, Item::Summary(_)) && !after.contains(it)).count();
    if summaries > 0 {
        says.add(format!("Earlier summaries and lists that it replaced: {summaries}. "));
    }
    let trimmed = after.iter().filter_map(|item| match item {
        Item::Trimmed(message, trim) if trim.piece.part.revision == revision => Some(*message),
        _ => None,
    });
    if let trimmed @ [_, ..] = &Vec::from_iter(trimmed)[..] {
        says.add("Shortened: ");
        says.revisions(trimmed, fates);
        says.add(".");
    }
    says
}

fn stretches(weights: &Weights, items: &[Item]) -> Vec<Stretch> {
    let mut all = Vec::new();
    for item in items {
        let (from, to, (more, weight), cut) = match *item {
            Item::Summary(summary) => {
                all.push(Stretch::Summary(summary));
                continue;
            }
            Item::Messages(first, last) => (first, last, weights.between(first, last), 0),
            Item::Trimmed(result, trim) => (result, result, (1, trim.piece.tokens), 1),
        };
        if let Some(Stretch::Messages { first, last, messages, trimmed, tokens }) = all.last_mut() {
            (*first, *last) = (from.min(*first), to.max(*last));
            (*messages, *trimmed) = (*messages + more, *trimmed + cut);
            *tokens = tokens.saturating_add(weight);
        } else {
            let (first, last, messages, trimmed, tokens) = (from, to, more, cut, weight);
            all.push(Stretch::Messages { first, last, messages, trimmed, tokens });
        }
    }
    all
}

impl Stretch {
    fn tokens(&self) -> u64 {
        match *self {
            Self::Summary(summary) => summary.piece.tokens,
            Self::Messages { tokens, .. } | Self::Extra(tokens) | Self::Overhead(tokens) => tokens,
        }
    }

    fn row(&self, compaction: Revision, fates: &Fates) -> Row {
        let (class, link, text, note) = match self {
            Self::Summary(summary) => {
                let part = summary.piece.part;
                let note = if part.revision == compaction { "new" } else { "" };
                let link = fates
                    .link(part.revision)
                    .map(|it| if fates.is_lost(it) { format!("r{it}") } else { part_id(part) });
                ("summary", link, summary_title(summary), note.to_owned())
            }
            Self::Messages { first, last, messages, trimmed, .. } => {
                let text = format!("{}, {}", count(*messages, "message"), range(*first, *last));
                let note = (*trimmed > 0).then(|| format!("{} trimmed", number(*trimmed)));
                (
                    "kept",
                    fates.link(*first).map(|it| format!("r{it}")),
                    text,
                    note.unwrap_or_default(),
                )
            }
            Self::Extra(_) => {
                ("overhead", None, "Extra".to_owned(), "beyond the messages' estimates".to_owned())
            }
            Self::Overhead(_) => {
                ("overhead", None, "Overhead".to_owned(), "system prompt, tools".to_owned())
            }
        };
        Row { class, link, text, note, tokens: number(self.tokens()), left: 0.0, width: 0.0 }
    }
}

pub(super) fn part_id(part: PartRef) -> String {
    format!("r{}-{}", part.revision, part.index)
}

pub(super) fn summary_title(summary: &Summary) -> String {
    match summary.kind {
        SummaryKind::Account => format!("Summary of {}", range(summary.covers.0, summary.covers.1)),
        SummaryKind::Files => "Files modified".to_owned(),
        SummaryKind::Names => "Names that left the context".to_owned(),
        SummaryKind::Silence => "Silent background turns, left out".to_owned(),
        SummaryKind::Request => "Request in progress".to_owned(),
    }
}
