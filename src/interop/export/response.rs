//! Messages in the pi shape. Where a dialect splits a response into items, pi has one message.

use crate::error::Result;
use crate::event::Event;
use crate::ids::Revision;
use crate::interop::fields::Fields;
use crate::message::Role;
use crate::message::edit::to_pi;
use crate::projection::context::MessageRef;
use crate::projection::{History, events};
use crate::view::Content;
use crate::view::entries::transcript_entry;

pub(super) fn is_item(history: &dyn History, revision: Revision) -> Result<bool> {
    let facts = history.event(revision)?.and_then(Event::into_public_message);
    Ok(facts.is_some_and(|it| it.role == Role::Assistant && it.dialect.splits_responses()))
}

/// The first and last item of the response that `revision` is in. Any other event stands alone.
pub(super) fn around(
    history: &dyn History,
    revision: Revision,
    until: Revision,
) -> Result<(Revision, Revision)> {
    let (mut first, mut last) = (revision, revision);
    if is_item(history, revision)? {
        while is_item(history, first.previous())? {
            first = first.previous();
        }
        while last < until && is_item(history, last.next())? {
            last = last.next();
        }
    }
    Ok((first, last))
}

/// The pi messages for one message, or for the items of one response.
pub(super) fn messages(
    content: &dyn Content,
    first: Revision,
    last: Revision,
) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for event in events(content, first, last) {
        let Some(message) = MessageRef::public(event?) else { continue };
        let entry = transcript_entry(content, &message)?;
        let converted = to_pi(entry.message(), entry.dialect(), message.time_ms)?;
        messages.extend(converted.into_iter().map(String::from));
    }
    Ok(if first == last { messages } else { merge(&messages).into_iter().collect() })
}

fn merge(items: &[String]) -> Option<String> {
    let items: Vec<_> = items.iter().filter_map(|item| Fields::parse(item).ok()).collect();
    let blocks =
        items.iter().filter_map(|it| it.raw("content")?.strip_prefix('[')?.strip_suffix(']'));
    let blocks = blocks.filter(|blocks| !blocks.is_empty()).collect::<Vec<_>>().join(",");
    let calls = items.iter().any(|it| it.text("stopReason").as_deref() == Some("toolUse"));
    let stop = if calls { "toolUse" } else { "stop" };
    let reporting = items.iter().max_by_key(|it| it.object("usage")?.count("totalTokens"))?;
    let others = reporting.without(&["role", "content", "stopReason"]);
    Some(format!(r#"{{"role":"assistant","content":[{blocks}],"stopReason":"{stop}"{others}}}"#))
}
