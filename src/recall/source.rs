//! The text that recall has of an event: all that the model could read in it but its thinking.

use std::borrow::Cow;

use foldhash::HashMap;

use super::own::{RECALL, is_answer, is_recall};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, MessageFacts, PrivateFact, PublicFact};
use crate::ids::Revision;
use crate::message::json::{Document, Node};
use crate::message::{self, Parsed, Role, ToolCall, ToolResult};
use crate::projection::events;
use crate::silence::Disposition;
use crate::view::Content;
use crate::view::entry::BACKGROUND;

/// How far before a result its call is looked for.
const LOOK_BACK: u64 = 256;

pub(crate) struct Original {
    pub role: Cow<'static, str>,
    pub text: String,
    /// A background prompt or a silent reply. It can be opened, but no query finds it.
    pub is_routine: bool,
    /// The words of the user or the model, and nothing else.
    pub is_speech: bool,
}

/// Reads the events of one session.
pub(crate) struct Originals<'a> {
    content: &'a dyn Content,
    /// For each call of the last reply that was read, whether it is of recall.
    calls: HashMap<String, bool>,
}

impl<'a> Originals<'a> {
    pub(crate) fn of(content: &'a dyn Content) -> Self {
        Self { content, calls: HashMap::default() }
    }

    /// `None` unless it is a note or a public message, is not erased, and has something to show.
    pub(crate) fn read(&mut self, event: &Event) -> Result<Option<Original>> {
        let revision = event.common.revision;
        let original = match &event.fact {
            Fact::Private(_, PrivateFact::Note(_)) => {
                (self.content.first_part(revision)?).map(|text| Original {
                    role: "assistant".into(),
                    text,
                    is_routine: false,
                    is_speech: false,
                })
            }
            Fact::Public(PublicFact::Message(facts)) if !facts.excluded => {
                let message = self.parse(revision, facts)?;
                message.map(|it| self.of_message(revision, facts, it)).transpose()?
            }
            _ => None,
        };
        Ok(original.filter(|it| !it.text.trim().is_empty()))
    }

    fn parse(&self, revision: Revision, facts: &MessageFacts) -> Result<Option<Parsed>> {
        let parts = self.content.parts(revision)?;
        let json = parts.first().and_then(Option::as_deref);
        json.map(|json| message::parse(json, facts.dialect)).transpose()
    }

    /// Recall's own calls and results are left out. They would match the query that made them, and
    /// would bring back what has been erased or rewound since.
    fn of_message(&mut self, at: Revision, facts: &MessageFacts, it: Parsed) -> Result<Original> {
        if it.role == Role::Assistant {
            self.calls = it.calls.iter().map(|it| (it.id.clone(), it.name == RECALL)).collect();
        }
        let mut text = String::new();
        if it.results.is_empty() {
            let ends = it.block_starts.iter().copied().skip(1).chain([it.text.len()]);
            for (start, end) in it.block_starts.iter().zip(ends) {
                add(&mut text, it.text.get(*start..end).unwrap_or_default());
            }
        }
        for result in &it.results {
            if !self.is_recalled(at, result)? {
                add(&mut text, &result.text);
            }
        }
        add(&mut text, it.interjection.as_deref().unwrap_or_default());
        it.calls.iter().filter(|call| !is_recall(&call.name)).for_each(|it| call(&mut text, it));
        if let Some(shell) = &it.shell {
            add(&mut text, &format!("$ {}\n{}", shell.command, shell.output));
        }
        // What is opaque is encrypted, or an attachment.
        add(&mut text, if it.is_opaque { "" } else { &it.other_content });
        add(&mut text, it.failure.as_deref().unwrap_or_default());
        let is_prompt = facts.role == Role::User && facts.turn.background;
        let is_mute = text.is_empty() && it.images > 0;
        add(&mut text, if is_mute { "[an image or a file]" } else { "" });
        let is_silence = facts.disposition() == Some(Disposition::Silent) && it.calls.is_empty();
        let role = if is_prompt { BACKGROUND.into() } else { it.role_name };
        let is_speech = matches!(it.role, Role::User | Role::Assistant) && it.calls.is_empty();
        Ok(Original { role, text, is_routine: is_prompt || is_silence || is_mute, is_speech })
    }

    /// Whether the result at this revision is one of recall's own.
    pub(super) fn is_recalled(&self, at: Revision, result: &ToolResult) -> Result<bool> {
        if is_answer(&result.text) {
            return Ok(true);
        }
        let known = self.calls.get(&result.call_id).copied();
        if let Some(known) = result.tool.as_deref().map(|it| it == RECALL).or(known) {
            return Ok(known);
        }
        let first = Revision(at.0.saturating_sub(LOOK_BACK));
        for event in events(self.content, first, at.previous()).rev() {
            let event = event?;
            let revision = event.common.revision;
            let asks =
                |it: &MessageFacts| it.reply.is_some() && it.call_ids.contains(&result.call_id);
            if let Some(facts) = event.into_public_message().filter(asks) {
                let calls = self.parse(revision, &facts)?.unwrap_or_default().calls;
                return Ok(calls.iter().any(|it| it.id == result.call_id && it.name == RECALL));
            }
        }
        Ok(false)
    }
}

/// Starts a new line, unless there is white space between the two already.
fn add(text: &mut String, more: &str) {
    let touches = |end: Option<char>| end.is_some_and(|it| !it.is_whitespace());
    if touches(text.chars().next_back()) && touches(more.chars().next()) {
        text.push('\n');
    }
    text.push_str(more);
}

/// The tool, then a line for each argument. JSON's escapes would stick to the words behind them.
fn call(text: &mut String, call: &ToolCall) {
    add(text, &format!("[call of {}]", call.name));
    match Document::parse(&call.arguments) {
        Ok(arguments) => values(text, "", arguments.root()),
        Err(_) => add(text, &call.arguments),
    }
}

/// The document's depth limit bounds the recursion.
fn values(text: &mut String, label: &str, value: Node) {
    if !value.is_object() && !value.is_array() {
        let shown = if value.is_string() { value.text() } else { value.raw().into() };
        return text.extend(["\n", label, &shown]);
    }
    text.extend(
        Some(label.trim_end()).filter(|it| !it.is_empty()).into_iter().flat_map(|it| ["\n", it]),
    );
    value.fields().for_each(|(name, inner)| values(text, &format!("{}: ", name.text()), inner));
    value.items().for_each(|item| values(text, "- ", item));
}
