//! A slot's parts, from its facts or from its content.

use std::borrow::Cow;
use std::sync::Arc;

use crate::message::Dialect;
use crate::message::form::{self, Grammar, Kind, Part};
use crate::projection::context::Slot;
use crate::silence::{Disposition, Shown};

/// A slot as its dialect sees it.
#[derive(Clone)]
pub(crate) struct Shape {
    pub dialect: Dialect,
    /// Empty for a reply that has no content.
    pub parts: Arc<[Part]>,
    /// The message was appended in another dialect.
    pub is_converted: bool,
}

impl Shape {
    fn new(dialect: Dialect, parts: Vec<Part>) -> Self {
        Self { dialect, parts: parts.into(), is_converted: false }
    }

    /// The same, for a message that was converted.
    pub(crate) fn converted(self, is_interim: bool) -> Self {
        let mut parts = self.parts;
        for part in Arc::make_mut(&mut parts) {
            if let Kind::Result(outcome) = &mut part.kind {
                outcome.is_interim = is_interim;
            }
        }
        Self { dialect: self.dialect, parts, is_converted: true }
    }

    /// The same, with the void calls of the reply that it was converted from. They are not written,
    /// but a result must still find its call.
    pub(crate) fn with_void_calls(self, source: &Self) -> Self {
        let void = source.parts.iter().filter(|part| part.is_void());
        let parts = self.parts.iter().chain(void).cloned().collect();
        Self { parts, ..self }
    }

    /// The parts that are in its JSON.
    pub(crate) fn written_parts(&self) -> &[Part] {
        let is_unwritten = |part: &&Part| self.dialect != Dialect::Pi && part.is_void();
        &self.parts[..self.parts.len() - self.parts.iter().rev().take_while(is_unwritten).count()]
    }

    /// The shape of a slot whose JSON is `json`. With it comes the JSON as a request takes it, if
    /// that differs.
    pub(crate) fn of(slot: &Slot, dialect: Dialect, json: &str) -> (Self, Option<String>) {
        if let Some(shape) = Self::of_facts(slot, dialect) {
            return (shape, None);
        }
        match form::read(json, dialect) {
            (Cow::Owned(tidied), parts) => (Self::new(dialect, parts), Some(tidied)),
            (Cow::Borrowed(_), parts) => (Self::new(dialect, parts), None),
        }
    }

    /// The shape of a slot from its facts alone. `None` if its content has to be read.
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
        Some(Self::new(dialect, parts))
    }

    pub(crate) fn grammar(&self) -> Grammar {
        let grammar = self.dialect.grammar();
        let foreign = grammar.foreign_call_ids.filter(|_| self.is_converted);
        Grammar { call_ids: grammar.call_ids.or(foreign), ..grammar }
    }
}
