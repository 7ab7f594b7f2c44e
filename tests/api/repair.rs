//! Broken histories are stored as they are, and repaired in the context alone.

use serde_json::{Value, json};
use turnstore::{Append, Check, Compact, Dialect, EntryKind, Select};

use crate::support::*;

fn context_of(dialect: Dialect, messages: &[Value]) -> Vec<Value> {
    let it = Fixture::new();
    let messages: Vec<_> = messages.iter().map(Value::to_string).collect();
    it.session().append_with(&messages, &Append::default().dialect(dialect)).unwrap();
    jsons(it.session().context()).iter().map(|json| serde_json::from_str(json).unwrap()).collect()
}

#[test]
fn an_unanswered_call_gets_a_marked_error_in_the_context_and_none_in_the_transcript() {
    let mut it = Fixture::new();
    it.session()
        .append(&[user("Go"), call(&["a", "b"], "read", "x"), result("a", "data")])
        .unwrap();
    it.crash();
    let context = it.session().context().unwrap();
    let [repair] = of_kind(&context, EntryKind::Repair)[..] else { panic!("{context:?}") };
    let message: Value = serde_json::from_str(repair.message()).unwrap();
    assert_eq!(
        (&message["toolCallId"], &message["isError"], &message["toolName"]),
        (&json!("b"), &json!(true), &json!("read"))
    );
    assert_eq!(it.session().transcript().unwrap().len(), 3);
    assert_eq!(it.session().context_with(&Select::default().raw(true)).unwrap().len(), 3);
}

#[test]
fn orphans_and_hollow_replies_are_left_out_and_a_displaced_result_follows_its_call() {
    let it = Fixture::new();
    let hollow = json!({"role": "assistant", "content": [], "stopReason": "aborted"}).to_string();
    let messages = [
        result("x", "orphan"),
        call(&["a"], "read", "f"),
        user("Hurry"),
        hollow,
        result("a", "late"),
        result("a", "twice"),
    ];
    it.session().append(&messages).unwrap();
    assert_eq!(texts(it.session().context()), ["", "late", "Hurry"]);
    assert_eq!(jsons(it.session().context_with(&Select::default().raw(true))), messages);
}

#[test]
fn an_id_that_repeats_across_turns_belongs_to_the_latest_call() {
    let it = Fixture::new();
    it.session()
        .append(&[
            call(&["a"], "read", "1"),
            user("Again"),
            call(&["a"], "read", "2"),
            result("a", "second"),
        ])
        .unwrap();
    let context = it.session().context().unwrap();
    assert_eq!((context[1].kind(), context[4].text()), (EntryKind::Repair, "second"));
}

#[test]
fn a_lone_surrogate_is_stored_as_it_came_and_never_reaches_a_provider() {
    let it = Fixture::new();
    let broken = r#"{"role":"user","content":"x\ud83d"}"#;
    it.session().append(&[broken]).unwrap();
    assert_eq!(
        (jsons(it.session().transcript()), texts(it.session().transcript())),
        (vec![broken.to_owned()], vec!["x\u{fffd}".to_owned()])
    );
    let sent: Value = serde_json::from_str(&jsons(it.session().context())[0]).unwrap();
    assert_eq!(sent["content"], "x\u{fffd}");
}

#[test]
fn each_dialect_is_repaired_in_its_own_shape() {
    let function =
        |id| json!({"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}});
    let chat = context_of(
        Dialect::OpenaiChat,
        &[
            json!({"role": "assistant", "tool_calls": [function("a"), function("b")]}),
            json!({"role": "tool", "tool_call_id": "b", "content": "ok"}),
        ],
    );
    assert_eq!(
        (chat.len(), &chat[2]["role"], &chat[2]["tool_call_id"]),
        (3, &json!("tool"), &json!("a"))
    );

    let item =
        |id| json!({"type": "function_call", "call_id": id, "name": "read", "arguments": "{}"});
    let responses = context_of(
        Dialect::OpenaiResponses,
        &[item("a"), item("b"), json!({"role": "user", "content": "Hurry"})],
    );
    let types: Vec<_> =
        responses.iter().map(|item| (item["type"].as_str(), item["call_id"].as_str())).collect();
    assert_eq!(
        types[2..4],
        [(Some("function_call_output"), Some("a")), (Some("function_call_output"), Some("b"))]
    );

    let uses =
        ["a", "b"].map(|id| json!({"type": "tool_use", "id": id, "name": "read", "input": {}}));
    let answer = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "ok"});
    let text = json!({"type": "text", "text": "Hurry"});
    let anthropic = context_of(
        Dialect::Anthropic,
        &[
            json!({"role": "user", "content": "Go"}),
            json!({"role": "assistant", "content": uses}),
            json!({"role": "user", "content": [answer("a"), answer("gone"), text]}),
        ],
    );
    assert_eq!(
        (&anthropic[2]["content"][0]["tool_use_id"], &anthropic[2]["content"][0]["is_error"]),
        (&json!("b"), &json!(true))
    );
    assert_eq!(anthropic[3]["content"], json!([answer("a"), text]));
}

#[test]
fn the_users_words_beside_an_orphan_result_stay_in_the_context() {
    let text = json!({"type": "text", "text": "Stop that."});
    let orphan = json!({"type": "tool_result", "tool_use_id": "gone", "content": "ok"});
    let context =
        context_of(Dialect::Anthropic, &[json!({"role": "user", "content": [orphan, text]})]);
    assert_eq!(context, [json!({"role": "user", "content": [text]})]);
}

#[test]
fn each_dialect_is_trimmed_and_summarised_in_its_own_shape() {
    let arguments = json!({"path": "notes.md", "content": filler(900)});
    let output = filler(2500);
    let rounds = [
        (
            Dialect::OpenaiChat,
            "/content",
            [
                json!({"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "write", "arguments": arguments.to_string()}}]}),
                json!({"role": "tool", "tool_call_id": "c", "content": output}),
            ],
        ),
        (
            Dialect::OpenaiResponses,
            "/output",
            [
                json!({"type": "function_call", "call_id": "c", "name": "write", "arguments": arguments.to_string()}),
                json!({"type": "function_call_output", "call_id": "c", "output": output}),
            ],
        ),
        (
            Dialect::Anthropic,
            "/content/0/content",
            [
                json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "write", "input": arguments}]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": output}]}),
            ],
        ),
    ];
    for (dialect, content, round) in rounds {
        let it = Fixture::new();
        let numbered = |(index, it): (usize, &Value)| {
            it.to_string().replace("\"c\"", &format!("\"c{}\"", index / 2))
        };
        let messages: Vec<_> = round.iter().cycle().take(150).enumerate().map(numbered).collect();
        it.session().append_with(&messages, &Append::default().dialect(dialect)).unwrap();
        it.session().compact(&Check::new(32_768), Compact::Automatic).unwrap();
        let context = it.session().context().unwrap();
        let json = |kind| {
            serde_json::from_str::<Value>(of_kind(&context, kind).last().unwrap().message())
                .unwrap()
        };
        assert!(
            json(EntryKind::Summary)["role"] == "user"
                && json(EntryKind::Summary).to_string().contains("notes.md")
        );
        let mut trimmed = json(EntryKind::Trimmed);
        assert!(trimmed.pointer(content).unwrap().to_string().contains("write"), "{trimmed}");
        *trimmed.pointer_mut(content).unwrap() = json!(output);
        assert!(messages.contains(&trimmed.to_string()));
        assert!(of_kind(&context, EntryKind::Repair).is_empty());
    }
}

#[test]
fn pages_add_up_to_a_context_with_summaries_repairs_and_displaced_results() {
    let it = Fixture::new();
    let session = it.session();
    session.append(&[user("Go"), call(&["0"], "edit", "a"), result("0", "ok")]).unwrap();
    turns(&session, 30, 200);
    session.compact(&Check::new(8192), Compact::Manual).unwrap();
    let calls = call(&["1", "2", "3"], "read", "a");
    session.append(&[calls, user("Well?"), result("2", "late"), reply("Done")]).unwrap();
    let whole = session.context().unwrap();
    assert!(of_kind(&whole, EntryKind::Summary).len() > 1);
    for limit in 1..6 {
        let (mut pages, mut select) = (Vec::new(), Select::default().limit(limit));
        while let page @ [first, ..] = &session.context_with(&select).unwrap()[..] {
            select = select.before(first.revision());
            pages.splice(..0, page.iter().cloned());
            assert!(pages.len() <= whole.len());
        }
        assert_eq!(json!(pages), json!(whole), "{limit}");
    }
}
