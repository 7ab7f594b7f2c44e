//! OpenAI's Chat Completions. A message's parts are its result, or its content and then its calls.

use super::grammar::{CallIds, Grammar};
use super::part::{Call, Kind, Mend, Outcome, Part};
use super::patches::tidy_arguments;
use crate::message::json::{Node, Patch, quote};

pub(super) const CALL_IDS: CallIds =
    CallIds { are_unique: false, are_plain: false, most_characters: 40 };

pub(super) fn grammar() -> Grammar {
    Grammar { may_want_alternation: true, call_ids: Some(CALL_IDS), ..Grammar::default() }
}

pub(super) fn tidy(patch: &mut Patch, message: Node) {
    let (role, has_content) = (message.get("role").text(), message.get("content").is_set());
    let is_reply = role == "assistant";
    // A request needs `content`, which a refusal comes without.
    let refusal = message.get("refusal");
    let only_refuses = is_reply && refusal.is_string() && !has_content;
    if only_refuses {
        let part = format!(r#"[{{"type":"refusal","refusal":{}}}]"#, refusal.raw());
        patch.set(message, "content", part);
    } else if !has_content && !is_reply && role != "function" {
        patch.set(message, "content", quote(""));
    }
    patch.drop_fields(message, |key, value| match key {
        "content" => false,
        "refusal" if only_refuses => true,
        "annotations" | "parsed" | "usage" | "finish_reason" if is_reply => true,
        "tool_calls" => value.items().next().is_none(),
        _ => !value.is_set(),
    });
    patch.drop_fields(message.get("audio"), |key, _| is_reply && key != "id");
    tidy_arguments(patch, message.get("function_call"));
    for call in message.get("tool_calls").items() {
        patch.drop_fields(call, |key, value| key == "index" || (key != "id" && !value.is_set()));
        patch.drop_fields(call.get("function"), |key, _| key == "parsed_arguments");
        tidy_arguments(patch, call.get("function"));
    }
}

pub(super) fn parts(message: Node) -> Vec<Part> {
    let text = |node: Node| node.text().into_owned();
    let mut kinds = vec![Kind::Content];
    match &*message.get("role").text() {
        "tool" | "function" => {
            let call_id = text(message.get("tool_call_id").or(message.get("name")));
            kinds[0] = Kind::Result(Outcome { call_id, ..Outcome::default() });
        }
        "assistant" => {
            let calls = message.get("tool_calls").items().map(|call| (call.get("id"), false));
            let function = Some(message.get("function_call")).filter(|it| it.is_object());
            let calls = calls.chain(function.map(|it| (it.get("name"), true)));
            kinds.extend(calls.map(|(id, is_by_name)| {
                Kind::Call(Call { id: text(id), is_by_name, ..Call::default() })
            }));
        }
        _ => {}
    }
    kinds.into_iter().map(Part::of).collect()
}

pub(super) fn write(json: &str, message: Node, mends: &[Mend], _: &[usize]) -> Option<String> {
    let calls = message.get("tool_calls").items().map(|call| (call, "id"));
    let mut patch = Patch::default();
    for ((object, key), mend) in [(message, "tool_call_id")].into_iter().chain(calls).zip(mends) {
        if let Some(id) = mend.call_id.as_ref().filter(|_| object.fields().next().is_some()) {
            patch.set(object, key, quote(id));
        }
    }
    Some(patch.apply(json).into_owned())
}
