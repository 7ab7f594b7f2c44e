//! What the model had at each reply.
//!
//! Between two events that reshape it, a context only grows. So one panel serves all the replies of
//! such a stretch: each has a heading in it, and the style sheet shows what stands before the heading
//! that a link leads to. That keeps the page linear in the length of the session.

use std::collections::BTreeMap;

use super::block::Block;
use super::change::{part_id, summary_title};
use super::fates::Fates;
use super::messages::trimmed_text;
use super::notices::{Parts, part};
use super::words::{count, legible, opening, range};
use crate::event::fact::MessageFacts;
use crate::event::snapshot::{Item, PartRef};
use crate::ids::Revision;
use crate::view::ERASED;

/// A panel starts with a row for as many of its newest messages as have come since the last panel
/// started, but at least this many. Older ones are given as ranges.
const LEAST_ROWS: u64 = 10;

pub(super) struct Panel {
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub(super) enum Row {
    /// The reply, the size of its context in words, and whether a gap comes before it.
    Heading(Revision, String, bool),
    Line(Line),
}

#[derive(Clone)]
pub(super) struct Line {
    pub class: &'static str,
    pub label: String,
    pub link: Option<String>,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Contexts {
    /// The context as it stands.
    pub items: Vec<Item>,
    is_compacted: bool,
    /// The last panel is for that context.
    is_open: bool,
    since_panel: u64,
    panels: Vec<Panel>,
    lines: BTreeMap<Revision, (Line, MessageFacts)>,
    /// The summaries and trimmed messages. `None` where one is erased.
    parts: BTreeMap<PartRef, Option<String>>,
}

fn gist(block: &Block) -> String {
    let parts = block.parts.iter().filter(|it| it.class != "aside");
    let starts = parts.take(4).map(|it| {
        let start = it.folded.as_ref().map_or(&it.text, |it| &it.0);
        format!("{} {}", it.label, opening(start))
    });
    Some(opening(&Vec::from_iter(starts).join(" ")))
        .filter(|it| !it.is_empty())
        .unwrap_or("(no text)".into())
}

impl Contexts {
    /// `parts` is the content of the event at `revision`, if that has summaries or trims.
    pub(super) fn restart(
        &mut self,
        items: &[Item],
        revision: Revision,
        parts: &Parts,
        is_compacted: bool,
    ) {
        (self.items, self.is_compacted, self.is_open) = (items.to_vec(), is_compacted, false);
        let own = |index| (PartRef { revision, index }, part(parts, index).map(str::to_owned));
        self.parts.extend((0..parts.len()).map(own));
    }

    pub(super) fn message(&mut self, block: &Block, facts: &MessageFacts) {
        let revision = block.revision;
        let label = format!("{} #{revision}", block.title);
        let line = Line {
            class: block.class,
            label,
            link: Some(format!("r{revision}")),
            text: gist(block),
        };
        if !facts.excluded {
            self.items.push(Item::Messages(revision, revision));
            self.add(line.clone());
        }
        self.since_panel += 1;
        self.lines.insert(revision, (line, facts.clone()));
    }

    fn add(&mut self, line: Line) {
        if let Some(panel) = self.panels.last_mut().filter(|_| self.is_open) {
            panel.rows.push(Row::Line(line));
        }
    }

    /// Marks the context as it stands as that of the reply at `revision`.
    pub(super) fn reply(&mut self, revision: Revision, tokens: u64, fates: &Fates) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.panels.push(Panel { rows: self.rows(fates).into_iter().map(Row::Line).collect() });
            self.since_panel = 0;
        }
        let size = format!("An estimated {}.", count(tokens, "token"));
        let heading = Row::Heading(revision, size, fates.has_gap_before(revision));
        self.panels.last_mut().into_iter().for_each(|it| it.rows.push(heading.clone()));
    }

    /// Gives the latest reply the provider's own count, if this item of it has one.
    pub(super) fn counted(&mut self, item: &MessageFacts) {
        let input = item
            .spent
            .first()
            .map(|it| it.tokens)
            .map_or(0, |it| it.input + it.cache_read + it.cache_write);
        let mut rows = self
            .panels
            .last_mut()
            .filter(|_| input > 0)
            .into_iter()
            .flat_map(|it| it.rows.iter_mut().rev());
        if let Some(Row::Heading(_, size, _)) = rows.find(|it| matches!(it, Row::Heading(..))) {
            *size = format!("The provider counted {} of input.", count(input, "token"));
        }
    }

    fn rows(&self, fates: &Fates) -> Vec<Line> {
        let (mut rows, mut left) = (Vec::new(), self.since_panel.max(LEAST_ROWS));
        // The first and last of the older messages since the last row, and how many they are.
        let mut older: Option<(Revision, Revision, u64)> = None;
        let as_range = |(first, last, messages): (Revision, Revision, u64)| Line {
            class: "other",
            label: range(first, last),
            link: fates.link(first).map(|it| format!("r{it}")),
            text: count(messages, "earlier message"),
        };
        for item in self.items.iter().rev() {
            let (first, last, trim) = match *item {
                Item::Messages(first, last) => (first, last, None),
                Item::Trimmed(message, trim) => (message, message, Some(trim.piece.part)),
                Item::Summary(summary) => {
                    let (at, stored) = (summary.piece.part, self.parts.get(&summary.piece.part));
                    let text = stored.map_or("[lost]", |it| it.as_deref().unwrap_or(ERASED));
                    let text = if self.is_compacted { legible(text) } else { opening(text) };
                    let link = stored.map(|_| part_id(at));
                    rows.extend(older.take().map(as_range));
                    rows.push(Line {
                        class: "summary",
                        label: summary_title(&summary),
                        link,
                        text,
                    });
                    continue;
                }
            };
            let length = (last.0 + 1).saturating_sub(first.0);
            let listed = length.min(left);
            left -= listed;
            rows.extend((0..listed).map(|back| self.line(Revision(last.0 - back), trim, fates)));
            if listed < length {
                let (_, end, more) = older.unwrap_or((first, Revision(last.0 - listed), 0));
                older = Some((first, end, more + length - listed));
            }
        }
        rows.extend(older.map(as_range));
        rows.reverse();
        rows
    }

    fn line(&self, revision: Revision, trim: Option<PartRef>, fates: &Fates) -> Line {
        let Some((line, facts)) = self.lines.get(&revision) else {
            let link = fates.link(revision).map(|it| format!("r{it}"));
            return Line {
                class: "other",
                label: format!("#{revision}"),
                link,
                text: "[lost]".into(),
            };
        };
        let Some(trim) = trim else { return line.clone() };
        let stored = self.parts.get(&trim);
        let text =
            stored.and_then(Option::as_deref).map(|json| opening(&trimmed_text(json, facts)));
        Line {
            label: format!("{}, shortened", line.label),
            link: stored.map(|_| part_id(trim)).or(line.link.clone()),
            text: text.unwrap_or(ERASED.into()),
            ..*line
        }
    }

    pub(super) fn finish(mut self) -> Vec<Panel> {
        for Panel { rows } in &mut self.panels {
            rows.truncate(
                rows.iter().rposition(|it| matches!(it, Row::Heading(..))).map_or(0, |at| at + 1),
            );
        }
        self.panels
    }
}
