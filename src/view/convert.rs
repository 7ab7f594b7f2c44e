//! A context in one dialect, whatever dialects its messages were appended in.
//!
//! Messages are converted before the repair, which then applies the new dialect's rules to them. One
//! message can become several, which share its revision. One that becomes none keeps its slot, so
//! the repair still sees what was appended together. No message depends on a later append, so each
//! context still starts with the one before.

use foldhash::HashMap;

use super::Content;
use super::entry::Entry;
use super::loader::Loader;
use crate::error::Result;
use crate::message::neutral::{self, Neutral};
use crate::message::{Dialect, Role, ToolCall};
use crate::projection::context::{MessageRef, Slot};

/// One message of the converted context.
pub(super) struct Converted {
    pub slot: Slot,
    pub entry: Entry,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// The slot at this index, which needed no conversion.
    Own(usize),
    /// A summary, written again.
    Summary,
    /// `is_interim` is that of a result, which no other dialect can say.
    Foreign { is_interim: bool },
    /// Nothing of it crosses, or all of it is in a later item of the same response.
    Gone,
}

/// `entries` has one for each slot.
pub(super) fn context(
    content: &dyn Content,
    slots: &[Slot],
    entries: &[Entry],
    to: Dialect,
) -> Result<Vec<Converted>> {
    let mut loader = Loader::new(content).summaries_in(to);
    let mut converter = Converter { to, ..Converter::default() };
    for (index, (slot, entry)) in slots.iter().zip(entries).enumerate() {
        let (entry, origin) = match slot.message() {
            _ if entry.dialect == to => (entry.clone(), Origin::Own(index)),
            None => (loader.slot(slot)?.well_formed(), Origin::Summary),
            Some(message) => {
                let next = slots.get(index + 1).filter(|next| next.continues(slot));
                let goes_on = next.and_then(Slot::message).is_some_and(|it| it.came_with(message));
                converter.push(message, entry, goes_on)?;
                continue;
            }
        };
        converter.done.push(Converted { slot: slot.clone(), entry, origin });
    }
    Ok(converter.done)
}

/// A user's or a system message in another dialect, if it says anything.
pub(super) fn input(entry: &Entry, role: Role, to: Dialect) -> Result<Option<Entry>> {
    let said = neutral::read(&entry.json, entry.dialect, role)?;
    let written = said.iter().flat_map(|it| it.write(to, entry.time_ms)).next();
    Ok(written.map(|it| Entry { dialect: to, ..entry.with_json(it.json) }))
}

#[derive(Default)]
struct Converter {
    to: Dialect,
    done: Vec<Converted>,
    /// The tool of each call, for the dialects that repeat it in the result.
    tools: HashMap<String, String>,
    response: Response,
}

/// The items of a response so far, which become one message.
#[derive(Default)]
struct Response {
    text: String,
    calls: Vec<ToolCall>,
    /// With the tokens of them all, and the disposition of the last that has text.
    entry: Option<Entry>,
}

impl Response {
    fn add(&mut self, item: &Entry, said: Vec<Neutral>) {
        let mut entry = item.with_json(String::new());
        let mut speaks = false;
        for reply in said {
            let Neutral::Reply { text, calls } = reply else { continue };
            speaks = !text.trim().is_empty();
            let gap = if self.text.is_empty() { "" } else { "\n\n" };
            self.text.extend([gap, &text].into_iter().filter(|_| speaks));
            self.calls.extend(calls);
        }
        if let Some(before) = &self.entry {
            entry.tokens = entry.tokens.saturating_add(before.tokens);
            entry.extra_tokens = entry.extra_tokens.saturating_add(before.extra_tokens);
            entry.disposition = if speaks { entry.disposition } else { before.disposition };
        }
        self.entry = Some(entry);
    }
}

impl Converter {
    /// `goes_on` says that the next message is a further item of the same response.
    fn push(&mut self, message: &MessageRef, entry: &Entry, goes_on: bool) -> Result<()> {
        let said = match message.facts.hollow {
            true => Vec::new(),
            false => neutral::read(&entry.json, entry.dialect, message.facts.role)?,
        };
        if message.facts.role != Role::Assistant {
            self.write(message, entry, said);
            return Ok(());
        }
        self.response.add(entry, said);
        if goes_on {
            self.write(message, entry, Vec::new());
            return Ok(());
        }
        let Response { text, calls, entry: whole } = std::mem::take(&mut self.response);
        self.tools.extend(calls.iter().map(|call| (call.id.clone(), call.name.clone())));
        self.write(message, whole.as_ref().unwrap_or(entry), vec![Neutral::Reply { text, calls }]);
        Ok(())
    }

    /// The first of the new messages has the tokens of the stored one.
    fn write(&mut self, message: &MessageRef, entry: &Entry, said: Vec<Neutral>) {
        let start = self.done.len();
        let made = |json, role, call_ids, origin| {
            let mut message = MessageRef { ends_commit: false, ..message.clone() };
            let facts = &mut message.facts;
            (facts.dialect, facts.role, facts.call_ids) = (self.to, role, call_ids);
            facts.hollow = origin == Origin::Gone;
            let entry = entry.with_json(json);
            let entry = Entry { dialect: self.to, tokens: 0, extra_tokens: 0, ..entry };
            Converted { slot: Slot::Message(message), entry, origin }
        };
        for mut part in said {
            let mut is_interim = false;
            if let Neutral::Result(answer) = &mut part {
                answer.tool = self.tools.get(&answer.call_id).cloned().or(answer.tool.take());
                is_interim = answer.is_interim;
            }
            let (written, origin) =
                (part.write(self.to, entry.time_ms), Origin::Foreign { is_interim });
            self.done
                .extend(written.into_iter().map(|it| made(it.json, it.role, it.call_ids, origin)));
        }
        if self.done.len() == start {
            self.done.push(made(String::new(), message.facts.role, Vec::new(), Origin::Gone));
        }
        let first = &mut self.done[start].entry;
        (first.tokens, first.extra_tokens) = (entry.tokens, entry.extra_tokens);
        if let Some(last) = self.done.last_mut().and_then(|it| it.slot.message_mut()) {
            last.ends_commit = message.ends_commit;
        }
    }
}
