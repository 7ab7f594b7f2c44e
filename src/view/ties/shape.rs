//! A slot's parts, from its facts or from its content.

use std::borrow::Cow;
use std::sync::Arc;

use crate::message::form::{self, Grammar, Part};
use crate::message::{Dialect, edit};
use crate::projection::context::Slot;
use crate::silence::{Disposition, Shown};
use crate::view::entry::Entry;
use crate::view::{Content, Text};

/// A slot as its dialect sees it.
#[derive(Clone)]
pub(crate) struct Shape {
    pub dialect: Dialect,
    /// None, for a reply that has no content.
    pub parts: Arc<[Part]>,
}

/// All that a repair learns from one message by itself. It is the same on every read.
#[derive(Clone)]
pub(crate) struct Sendable {
    pub shape: Shape,
    /// The JSON as a request takes it, if that differs.
    pub json: Option<Text>,
}

impl Sendable {
    /// Of the slot whose stored entry is `entry`.
    pub(crate) fn of(content: &dyn Content, slot: &Slot, dialect: Dialect, entry: &Entry) -> Self {
        let make = || Self::read(slot, dialect, entry.message());
        match slot.message().filter(|_| !entry.is_erased()) {
            Some(_) => content.sendable(slot.part(), dialect, &make),
            None => make(),
        }
    }

    fn read(slot: &Slot, dialect: Dialect, json: &str) -> Self {
        let mut json = edit::well_formed(json);
        let shape = Shape::of_facts(slot, dialect).unwrap_or_else(|| {
            let (tidied, parts) = form::read(&json, dialect);
            if let Cow::Owned(tidied) = tidied {
                json = tidied.into();
            }
            Shape { dialect, parts: parts.into() }
        });
        Self { shape, json: matches!(json, Cow::Owned(_)).then(|| json.into_owned().into()) }
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let json = self.json.as_ref().map_or(0, |json| json.len());
        json + self.shape.parts.iter().map(Part::bytes).sum::<usize>()
    }
}

impl Shape {
    /// Of a slot whose content need not be read for it.
    pub(super) fn of_facts(slot: &Slot, dialect: Dialect) -> Option<Self> {
        let parts = match slot.message().map(|message| &message.facts) {
            None => vec![Part::default()],
            Some(facts) if facts.hollow => Vec::new(),
            Some(facts) if dialect == Dialect::Pi => {
                let has_failed = facts.disposition() == Some(Disposition::Failed);
                let has_text = facts.reply.is_some_and(|(_, shown)| shown != Shown::Nothing);
                form::pi_parts(facts.role, &facts.call_ids, has_failed, has_text)
            }
            Some(_) => return None,
        };
        Some(Self { dialect, parts: parts.into() })
    }

    pub(crate) fn grammar(&self) -> Grammar {
        self.dialect.grammar()
    }
}
