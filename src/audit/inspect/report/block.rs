//! How one event looks on the page.

use askama::Template;

use super::change::Change;
use super::fates::Fates;
use super::says::Says;
use super::words::{count, legible, moment, opening};
use crate::event::Event;
use crate::ids::Revision;

#[derive(Default, Template)]
#[template(path = "block.html", config = "src/audit/inspect/report/askama.toml")]
pub(super) struct Block {
    pub revision: Revision,
    pub class: &'static str,
    pub title: String,
    pub time: String,
    pub tokens: Option<String>,
    /// It is no longer part of the conversation.
    pub withdrawn: bool,
    pub tags: Vec<Tag>,
    /// A line in the page's own words.
    pub says: Says,
    /// When and why it was erased.
    pub erased: Says,
    /// For a reply, the first item of its response.
    pub context: Option<Revision>,
    pub change: Option<Change>,
    pub parts: Vec<Part>,
}

impl Block {
    pub(super) fn new(event: &Event, class: &'static str, title: &str) -> Self {
        Self {
            revision: event.common.revision,
            class,
            title: opening(title),
            time: moment(event.time_ms()),
            ..Self::default()
        }
    }

    pub(super) fn tag(&mut self, class: &'static str, text: impl Into<String>) {
        self.tags.push(Tag { class, text: text.into(), link: None });
    }

    /// Tags it with what later became of its event.
    pub(super) fn mark(&mut self, fates: &Fates) {
        let tag =
            |(class, text, by): (_, &str, _)| Tag { class, text: text.into(), link: Some(by) };
        self.tags.extend(fates.later(self.revision).map(tag));
        self.withdrawn = fates.is_withdrawn(self.revision);
    }

    pub(super) fn say(&mut self, text: impl AsRef<str>) {
        self.says.add(text);
    }

    /// Adds what another program kept beside a message.
    pub(super) fn beside(&mut self, json: &str) {
        self.parts.push(Part::new("aside", "kept beside it", json, Fold::Always));
    }

    /// Adds a text, or says that it has been erased.
    pub(super) fn quote(&mut self, label: &str, text: Option<&str>, fold: Fold) {
        self.parts.push(Part::stored(label, text, fold));
    }
}

pub(super) struct Tag {
    pub class: &'static str,
    pub text: String,
    pub link: Option<Revision>,
}

/// When a text is hidden behind its first words.
#[derive(Clone, Copy)]
pub(super) enum Fold {
    Always,
    /// For what tools write, which is rarely read.
    UnlessShort,
    /// For what people and models say.
    IfVeryLong,
}

pub(super) struct Part {
    pub id: Option<String>,
    pub class: &'static str,
    pub label: String,
    pub text: String,
    /// The first words and the length, if it is folded.
    pub folded: Option<(String, String)>,
}

impl Part {
    pub(super) fn new(class: &'static str, label: &str, text: &str, fold: Fold) -> Self {
        let text = text.trim_end().trim_start_matches('\n');
        let lines = text.lines().count();
        let is_folded = match fold {
            Fold::Always => !text.is_empty(),
            Fold::UnlessShort => lines > 4 || text.len() > 400,
            Fold::IfVeryLong => lines > 60 || text.len() > 5000,
        };
        Self {
            id: None,
            class,
            label: opening(label),
            text: legible(text),
            folded: is_folded.then(|| (opening(text), count(lines as u64, "line"))),
        }
    }

    pub(super) fn at(self, id: String) -> Self {
        Self { id: Some(id), ..self }
    }

    pub(super) fn stored(label: &str, text: Option<&str>, fold: Fold) -> Self {
        match text {
            Some(text) => Self::new("prose", label, text, fold),
            None => Self::new("gone", label, crate::view::ERASED, Fold::UnlessShort),
        }
    }
}
