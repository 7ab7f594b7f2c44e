//! Sentences in the page's own words, with links to events.

use askama::Template;

use super::fates::Fates;
use super::words::legible;
use crate::ids::Revision;

#[derive(Default, Template)]
#[template(path = "says.html", config = "src/audit/inspect/report/askama.toml")]
pub(super) struct Says(Vec<Phrase>);

struct Phrase {
    text: String,
    link: Option<Revision>,
}

impl Says {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, text: impl AsRef<str>) {
        self.link(legible(text.as_ref()), None);
    }

    pub(super) fn link(&mut self, text: String, link: Option<Revision>) {
        self.0.push(Phrase { text, link });
    }

    /// Adds the first few items with commas between them, and says how many more there are.
    pub(super) fn list(
        &mut self,
        items: impl ExactSizeIterator<Item = (String, Option<Revision>)>,
    ) {
        const NAMED: usize = 40;
        let more = items.len().saturating_sub(NAMED);
        for (index, (text, link)) in items.take(NAMED).enumerate() {
            self.add(if index > 0 { ", " } else { "" });
            self.link(text, link);
        }
        self.add(if more > 0 { format!(" and {more} more") } else { String::new() });
    }

    pub(super) fn revisions(&mut self, all: &[Revision], fates: &Fates) {
        self.list(all.iter().map(|it| (format!("#{it}"), fates.link(*it))));
    }
}
