//! OpenAI's Responses API. Each item is one part.

use super::grammar::{CallIds, Grammar};
use super::part::{Call, Kind, Mend, Outcome, Part};
use super::patches::tidy_arguments;
use crate::message::exchange::Exchange;
use crate::message::json::{Node, Patch, quote};
use crate::message::{Dialect, read};

/// What the Agents SDK gives every item of a model that has no item ids.
const NO_ID: &str = "__fake_id__";

pub(super) fn grammar() -> Grammar {
    // The Agents SDK also keeps other providers' calls as items, with signatures inside their ids.
    let foreign_call_ids = Some(CallIds { are_unique: true, are_plain: true, most_characters: 64 });
    Grammar { joins_replies: true, foreign_call_ids, ..Grammar::default() }
}

/// The Agents SDK's own fields stay: it needs them, and removes them itself.
pub(super) fn tidy(patch: &mut Patch, item: Node) {
    // Python's `model_dump()` spells the field as the attribute, since `async` is a keyword there.
    let misspelt_wait = item.get("async_").is_true() && item.get("async").raw().is_empty();
    if misspelt_wait {
        patch.set(item, "async", "true".to_owned());
    }
    let is_message = item.get("role").is_set() && matches!(&*item.kind(), "" | "message");
    if is_message && !item.get("content").is_set() {
        patch.set(item, "content", quote(""));
    }
    patch.drop_fields(item, |key, value| match key {
        "created_by" | "parsed_arguments" | "usage" | "async_" => true,
        "id" => !value.is_set() || value.text() == NO_ID,
        "content" if is_message => false,
        // A request must have these, even as null.
        "code" | "outputs" | "result" => false,
        _ => !value.is_set(),
    });
    for part in item.get("content").items().chain(item.get("output").items()) {
        patch.drop_fields(part, |key, value| {
            matches!(key, "created_by" | "parsed") || !value.is_set()
        });
    }
    if item.kind() == "function_call" {
        tidy_arguments(patch, item);
    }
}

pub(super) fn parts(item: Node) -> Vec<Part> {
    let text = |node: Node| node.text().into_owned();
    let id = || text(item.get("call_id").or(item.get("approval_request_id")).or(item.get("id")));
    let mut name = Some(text(item.get("id"))).filter(|name| !name.is_empty());
    let (kind, needs_name) = if let Some(exchange) = Exchange::asked_by(item) {
        let (label, may_wait) = (exchange.name().to_owned(), item.get("async").is_true());
        (
            Kind::Call(Call { id: id(), label, may_wait, ..Call::default() }),
            !exchange.can_go_unnamed(),
        )
    } else if let Some(exchange) = Exchange::answered_by(item) {
        // There the `id` is that of the call.
        name.take_if(|name| *name == id());
        let label = exchange.name().to_owned();
        (Kind::Result(Outcome { call_id: id(), label, is_interim: false }), false)
    } else {
        match &*item.kind() {
            "reasoning" if name.is_some() => (Kind::Thought { is_signed: false }, true),
            "program" => (Kind::HostedCall(id()), true),
            "program_output" => (Kind::HostedResult(id()), true),
            "compaction" => (Kind::Recap { stands_first: false }, false),
            "compaction_trigger" => (Kind::Trigger, false),
            _ => (Kind::Content, !item.get("role").is_set()),
        }
    };
    let caller = item.get("caller");
    let host = (caller.kind() == "program").then(|| text(caller.get("caller_id")));
    vec![Part { name, needs_name, host, ..Part::of(kind) }]
}

pub(super) fn write(json: &str, item: Node, mends: &[Mend], _: &[usize]) -> Option<String> {
    let mend = mends.first()?;
    // Each kind of call has its own kind of answer, so the answer is made again.
    if let Some(exchange) = mend.label.as_deref().and_then(Exchange::named) {
        let result = read::read(item, Dialect::OpenaiResponses).ok()?.results.pop()?;
        let id = mend.call_id.as_ref().unwrap_or(&result.call_id);
        return Some(exchange.answer(id, &result.text, result.is_error));
    }
    let mut patch = Patch::default();
    if let Some(id) = &mend.call_id {
        patch.set(item, "call_id", quote(id));
    }
    patch.drop_fields(item, |key, _| match key {
        "id" => mend.loses_name,
        "caller" => mend.loses_host,
        _ => false,
    });
    Some(patch.apply(json).into_owned())
}
