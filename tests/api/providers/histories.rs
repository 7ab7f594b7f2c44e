//! Messages in any order at all, which no runtime would write on purpose.

use fastrand::Rng;
use serde_json::{Value, json};
use turnstore::Dialect::{self, AiSdk, Anthropic, Langchain, OpenaiResponses, Pi};
use turnstore::{Durability, Options, Reader, Select};

use super::frameworks::{is_framework, kept, wrapped};
use super::wire::*;
use super::{Chat, DIALECTS, asked, said, seeds};
use crate::support::*;

/// Few ids, so that they repeat, and results come late, twice or unasked.
fn id(random: &mut Rng) -> &'static str {
    ["a", "b", "c", "d.e"][random.usize(..4)]
}

fn anthropic(random: &mut Rng) -> Value {
    let role = ["user", "assistant", "user", "assistant", "system"][random.usize(..5)];
    let count = random.usize(..4);
    let block = |_| match (role, random.u32(..12), id(random)) {
        (_, 0, _) => words(["", " "][random.usize(..2)]),
        (_, 1, _) => with(words("Marked."), "cache_control", json!({"type": "ephemeral"})),
        ("user", 2..6, id) => tool_result(id, filler(random.usize(1..400))),
        ("user", 6..8, id) => with(tool_result(id, "Started."), "status", "running"),
        ("assistant", 2..4, id) => tool_use(id),
        ("assistant", 4, id) => {
            let call = with(tool_use(id), "caller", json!({"tool_id": "a"}));
            with(call, "toolset_name", "computer")
        }
        ("assistant", 5..7, id) => thinking(id),
        ("assistant", 7, id) => search(id),
        ("assistant", 8, id) => found(id),
        ("assistant", 9, id) => citing(id),
        ("assistant", 10, "a") => {
            json!({"type": "compaction", "content": "So far.", "signature": "s"})
        }
        _ => words(&filler(random.usize(1..200))),
    };
    said(role, (0..count).map(block).collect::<Value>())
}

fn responses(random: &mut Rng) -> Value {
    let (id, name) = (id(random), format!("item_{}", random.u32(..40)));
    let caller = json!({"type": "program", "caller_id": "a"});
    match random.u32(..18) {
        0..3 => reasoning(&name),
        3..5 => output(&name, &filler(random.usize(..200))),
        5 => with(function_call(id), "id", name),
        6 => with(with(function_call(id), "id", Value::Null), "async", true),
        7 => with(with(function_call(id), "id", name), "caller", caller),
        8 => json!({"type": "computer_call", "id": name, "call_id": id, "action": {}}),
        9 => with(answer(OpenaiResponses, id, "ok"), "caller", caller),
        10..12 => answer(OpenaiResponses, id, &filler(random.usize(..400))),
        12 => json!({"type": "program", "id": name, "call_id": id, "code": "f()"}),
        13 => json!({"type": "program_output", "id": name, "call_id": id, "result": "1"}),
        14 => json!({"type": "compaction_trigger"}),
        15 => said("assistant", "Plain."),
        _ => asked(&filler(random.usize(..200))),
    }
}

/// Calls that wait for approval, and the verdicts on them.
fn approval(random: &mut Rng) -> Vec<Value> {
    let id = id(random);
    let request = json!({"type": "tool-approval-request", "approvalId": id, "toolCallId": id});
    let verdict = json!({"type": "tool-approval-response", "approvalId": id, "approved": true});
    let (role, message, more) = match random.u32(..5) {
        0 => ("tool", said("user", json!([tool_result(id, "Done.")])), verdict),
        1 | 2 => return vec![said("tool", json!([verdict]))],
        _ => ("assistant", said("assistant", json!([tool_use(id)])), request),
    };
    let part = kept(AiSdk, &message)[0]["content"][0].clone();
    vec![said(role, json!([part, more]))]
}

/// What LangChain makes of a reply from OpenAI's chat, which may have been cut off.
fn chat_reply(random: &mut Rng) -> Value {
    let call =
        json!({"name": "read", "args": {}, "id": id(random).repeat(random.usize(1..3) * 14)});
    let name = [json!("read"), Value::Null][random.usize(..2)].clone();
    let invalid = json!({"name": name, "args": "{\"pa", "id": id(random), "error": null});
    let (calls, invalid) = (vec![call; random.usize(..3)], vec![invalid; random.usize(..2)]);
    let content = filler(random.usize(..2) * 50);
    wrapped("ai", json!({"content": content, "tool_calls": calls, "invalid_tool_calls": invalid}))
}

/// One append.
pub(super) fn messages(dialect: Dialect, random: &mut Rng) -> Vec<Value> {
    let count = random.usize(1..5);
    let some = |_| match (dialect, random.u32(..4)) {
        (AiSdk, 0) => approval(random),
        (Langchain, 0) => vec![chat_reply(random)],
        (AiSdk | Langchain, _) => kept(dialect, &anthropic(random)),
        _ => vec![message(dialect, random)],
    };
    (0..count).flat_map(some).collect()
}

fn message(dialect: Dialect, random: &mut Rng) -> Value {
    let text = filler(random.usize(..3) * 100);
    match (dialect, random.u32(..7)) {
        (Anthropic, _) => anthropic(random),
        (OpenaiResponses, _) => responses(random),
        (_, 0) => asked(&text),
        (_, 1) => said("system", text),
        (_, 2..4) => answer(dialect, id(random), &text),
        (_, kind) => {
            let ids: Vec<_> = (0..random.usize(..3))
                .map(|_| id(random).repeat(random.usize(..2) * 19 + 1))
                .collect();
            let reply = response(dialect, "", &text, &ids, &json!({})).remove(0);
            if dialect == Pi && kind == 4 { with(reply, "stopReason", "error") } else { reply }
        }
    }
}

pub(super) fn reshape(chat: &Chat, random: &mut Rng) {
    let revision = random.u64(1..=chat.row()["revision"].as_u64().unwrap());
    let (op, fields) = match random.u32(..9) {
        0 => ("pop", json!({})),
        1 => ("rewind", json!({"to": revision})),
        2 => ("reset", json!({"keep_from": revision})),
        3 => ("erase", json!({"revisions": [revision], "reason": "a secret"})),
        4 => ("compact", json!({"summary": "Earlier.", "keep_from": revision})),
        5 => ("compact", json!({"window": 2000, "overflow": true})),
        _ => ("compact", json!({"window": random.u64(1000..4000)})),
    };
    let reply = chat.send(op, fields);
    let refusals = ["no_progress", "splits_tool_call", "context_overflow"];
    assert!(
        reply["ok"] == true || refusals.iter().any(|it| reply["error"]["code"] == *it),
        "{reply}"
    );
}

#[test]
fn any_history_gives_a_valid_context_with_valid_pages_and_is_stored_as_it_came() {
    try_histories(DIALECTS.into_iter().filter(|it| !is_framework(*it)));
}

#[test]
fn so_does_any_history_of_a_framework() {
    try_histories(DIALECTS.into_iter().filter(|it| is_framework(*it)));
}

fn try_histories(dialects: impl Iterator<Item = Dialect>) {
    let seeds = seeds(4);
    for (dialect, seed) in dialects.flat_map(|it| (0..seeds).map(move |seed| (it, seed))) {
        println!("{dialect:?}, seed {seed}");
        let it = Fixture::with_options(Options::default().durability(Durability::Unsynced));
        let (chat, random) = (Chat { it, dialect }, &mut Rng::with_seed(seed));
        for _ in 0..40 {
            let messages = messages(dialect, random);
            chat.append(&messages);
            let raw = chat.it.session().context_with(&Select::default().raw(true)).unwrap();
            assert!(super::values(&raw).ends_with(&messages));
            chat.context();
            if random.u32(..4) == 0 {
                reshape(&chat, random);
            }
            let (whole, limit) = (chat.context(), random.usize(1..8));
            let unkept = Reader::open_with(chat.it.path(), Options::default().cache_bytes(0));
            let afresh = unkept.unwrap().session("s").unwrap().context().unwrap();
            let bare = chat.ask("context", json!({"messages_only": true}));
            assert!(super::values(&afresh) == whole && bare["messages"] == json!(whole));
            let page = chat.view(Select::default().limit(limit));
            assert!(whole.ends_with(&page) && page.len() >= limit.min(whole.len()));
        }
    }
}
