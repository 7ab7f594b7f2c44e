//! The events that repeat a message for the screen. One is kept only if its turn ends with no item
//! that has its text, as when a reply was cut off.

use std::collections::HashSet;

use blake3::Hash;

use crate::interop::fields::Fields;
use crate::interop::read::entry::Entry;
use crate::interop::read::output::Output;

#[derive(Default)]
pub(super) struct Echoes {
    heard: HashSet<Hash>,
    held: Vec<(Hash, Entry)>,
}

fn texts(holder: &Fields<'_>) -> Vec<String> {
    let parts = ["summary", "content"].into_iter().flat_map(|list| holder.items(list));
    parts.filter_map(|part| Fields::parse(part).ok()?.text("text")).collect()
}

fn hash(text: &str) -> Hash {
    blake3::hash(text.trim().as_bytes())
}

/// `None` if the event is no echo.
pub(super) fn text(event: &Fields<'_>) -> Option<String> {
    match &*event.text("type")? {
        "user_message" | "agent_message" => event.text("message"),
        "agent_reasoning" | "agent_reasoning_raw_content" => event.text("text"),
        "item_completed" => {
            let is_message =
                |it: &Fields<'_>| it.is("type", "UserMessage") || it.is("type", "AgentMessage");
            Some(texts(&event.object("item").filter(is_message)?).concat())
        }
        _ => None,
    }
}

impl Echoes {
    pub fn hear(&mut self, item: &str) {
        let texts = texts(&Fields::parse(item).unwrap_or_default());
        self.heard.extend(texts.iter().chain([&texts.concat()]).map(|text| hash(text)));
    }

    pub fn hold(&mut self, text: &str, line: Entry) {
        self.held.extend(Some((hash(text), line)).filter(|it| !self.heard.contains(&it.0)));
    }

    pub fn end_turn(&mut self, out: &mut Output) {
        let heard = std::mem::take(&mut self.heard);
        for (_, line) in self.held.drain(..).filter(|it| !heard.contains(&it.0)) {
            out.push(line);
        }
    }
}
