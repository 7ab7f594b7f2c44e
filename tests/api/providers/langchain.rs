//! The messages of LangChain.

use serde_json::{Value, json};
use turnstore::Dialect::{Langchain, OpenaiChat, OpenaiResponses, Pi};
use turnstore::Select;

use super::frameworks::wrapped;
use super::rules::text;
use super::wire::{chat_call, function_call, reasoning, tool_use, with, words};
use super::{Chat, DIALECTS, asked, values};
use crate::support::*;

fn says(kind: &str, content: impl Into<Value>) -> Value {
    wrapped(kind, json!({"content": content.into()}))
}

fn call(id: &str, args: &Value) -> Value {
    json!({"type": "tool_call", "name": "read", "args": args, "id": id})
}

fn result(id: &str, content: &str) -> Value {
    wrapped("tool", json!({"content": content, "tool_call_id": id, "status": "success"}))
}

/// A reply with one call, in each of the ways in which LangChain holds one.
fn replies(id: &str, args: &Value) -> Vec<Value> {
    let (calls, encoded) = (json!([call(id, args)]), args.to_string());
    let with_block =
        |block: Value| json!({"content": [words("Wait."), block], "tool_calls": calls});
    let raw = json!({"tool_calls": [chat_call(id, &encoded)]});
    let chunks = json!([{"name": "read", "args": encoded, "id": id, "index": 0}]);
    let streamed = with(with(tool_use(id), "input", json!({})), "partial_json", &*encoded);
    let item = with(with(function_call(id), "arguments", &*encoded), "id", "fc");
    vec![
        wrapped("ai", json!({"content": "Wait.", "tool_calls": calls, "additional_kwargs": raw})),
        wrapped("ai", json!({"content": ["Wait."], "additional_kwargs": raw})),
        wrapped("ai", with_block(with(tool_use(id), "input", args.clone()))),
        wrapped("ai", with_block(item)),
        wrapped("ai", with_block(call(id, args))),
        wrapped("AIMessageChunk", with(with_block(streamed), "tool_call_chunks", chunks)),
    ]
}

fn context_of(chat: &Chat) -> Vec<Value> {
    values(&chat.it.session().context().unwrap())
}

#[test]
fn a_call_counts_once_and_is_sent_as_it_came_wherever_it_is_written() {
    for reply in replies("a", &json!({"path": "a"})) {
        let history = [says("human", "q"), reply, result("a", "BODY")];
        let entries = Chat::of(Langchain, &history).it.session().context().unwrap();
        assert_eq!(values(&entries), history);
        let [call] = entries[1].calls() else { panic!("{entries:?}") };
        assert_eq!((&*call.id, &*call.name, &*call.arguments), ("a", "read", r#"{"path":"a"}"#));
        assert_eq!(
            (entries[1].text(), entries[1].tokens(), entries[2].text()),
            ("Wait.", 6, "BODY")
        );
    }
}

#[test]
fn a_new_id_and_a_trim_reach_every_copy_of_a_call_and_the_artifact_goes() {
    for reply in replies("read:0", &json!({"path": "a", "text": filler(3000)})) {
        let mut answer = result("read:0", &filler(3000));
        answer["data"]["artifact"] = filler(3000).into();
        let chat = Chat::of(Langchain, &[says("human", "q"), reply, answer]);
        let sent = json!(context_of(&chat)).to_string();
        assert!(!sent.contains("read:0") && sent.matches("\"read0_").count() > 1);
        chat.ask("compact", json!({"window": 2000}));
        let trimmed = json!(context_of(&chat)).to_string();
        assert!(trimmed.len() < 8000 && !trimmed.contains("artifact"), "{trimmed}");
    }
}

#[test]
fn an_invalid_call_is_answered_and_goes_back_with_arguments_that_are_json() {
    let invalid = json!([{"type": "invalid_tool_call", "name": null, "args": "{\"pa", "id": null}]);
    let reply = wrapped("ai", json!({"content": "", "invalid_tool_calls": invalid}));
    let context = Chat::of(Langchain, &[says("human", "q"), reply]).context();
    let (call, error) = (&context[1]["data"]["invalid_tool_calls"][0], &context[2]["data"]);
    assert_eq!((&call["args"], &call["id"]), (&json!("{}"), &error["tool_call_id"]));
    assert_eq!(error["status"], "error");
}

#[test]
fn usage_the_model_and_the_way_a_reply_ended_are_read_from_its_metadata() {
    let usage = json!({"input_tokens": 900, "output_tokens": 20, "total_tokens": 920, "input_token_details": {"cache_read": 800}});
    let reply = |metadata| {
        wrapped(
            "ai",
            json!({"content": "So.", "usage_metadata": usage, "response_metadata": metadata}),
        )
    };
    let chat = Chat::of(Langchain, &[says("human", "q"), reply(json!({"model_name": "small"}))]);
    assert_eq!(chat.row()["reported_tokens"], 920);
    let spent = chat.ask("usage", json!({})).to_string();
    assert!(spent.contains("small") && spent.contains(r#""cache_read":800"#), "{spent}");
    for metadata in [json!({"stop_reason": "refusal"}), json!({"finish_reason": "content_filter"})]
    {
        assert_eq!(chat.append(&[reply(metadata)])["dispositions"][0], "failed");
    }
}

#[test]
fn reasoning_in_any_shape_is_no_text_and_needs_what_followed_it() {
    let standard = json!({"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "s"}});
    for thought in [
        standard,
        reasoning("rs"),
        json!({"type": "thinking", "thinking": "Hm.", "signature": "s"}),
    ] {
        let history = [says("human", "q"), says("ai", json!([thought, words("So.")]))];
        let chat = Chat::of(Langchain, &history);
        chat.append(&[says("ai", json!([thought, words("")]))]);
        assert_eq!(context_of(&chat), history);
        assert_eq!(chat.converted(OpenaiChat)[1]["content"], "So.");
    }
}

#[test]
fn the_system_prompt_stays_first_behind_a_summary_and_a_later_one_becomes_a_users() {
    let chat = Chat::of(Langchain, &[says("system", "Be brief.")]);
    for _ in 0..8 {
        chat.append(&[says("human", filler(400)), says("ai", filler(400))]);
    }
    chat.append(&[says("system", "It is late."), says("human", "q")]);
    chat.ask("compact", json!({"window": 4000}));
    let context = chat.context();
    assert_eq!(context[0], says("system", "Be brief."));
    assert!(text(&context[1]["data"]["content"]).starts_with("A summary"));
    assert_eq!(context[context.len() - 2], says("human", "[system]\nIt is late."));
}

#[test]
fn a_plain_user_message_under_the_default_dialect_is_sent_as_a_human_one() {
    let chat = Chat::of(Langchain, &[says("human", "q"), says("ai", "a")]);
    chat.ask("append", json!({"messages": [asked("And?")]}));
    assert_eq!(chat.context()[2], says("human", "And?"));
}

#[test]
fn a_message_under_the_wrong_dialect_or_in_the_wrong_form_is_told_the_right_one() {
    for (dialect, message, wanted) in [
        (Pi, says("human", "q"), "`langchain`"),
        (Langchain, json!({"type": "human", "content": "q"}), "`messages_to_dict`"),
        (Langchain, asked("q"), "`messages_to_dict`"),
        (Langchain, says("remove", ""), "\"remove\""),
        (Langchain, says("human", Value::Null), "`data.content`"),
    ] {
        let refused =
            Chat::new(dialect).send("append", json!({"dialect": dialect, "messages": [message]}));
        assert!(text(&refused["error"]["message"]).contains(wanted), "{refused}");
    }
    let stored = Chat::new(OpenaiResponses).append(&[says("human", "q")]);
    assert!(text(&stored["warnings"][0]).contains("`langchain`"));
}

/// A question, a call, and its result of these blocks.
fn answered_with(blocks: Value) -> Chat {
    let reply = wrapped("ai", json!({"content": "", "tool_calls": [call("a", &json!({}))]}));
    let answer = wrapped("tool", json!({"content": blocks, "tool_call_id": "a"}));
    Chat::of(Langchain, &[says("human", "q"), reply, answer])
}

#[test]
fn a_structured_result_is_json_text_in_every_dialect_and_for_the_count() {
    let rows = [
        json!({"title": "Tides", "url": "https://example.com/1", "snippet": "High at noon."}),
        json!({"title": "Moon", "content": "Full.", "score": 3}),
        json!({"type": "search_result", "title": "Sun", "snippet": "Up."}),
        json!({"type": "file", "name": "a.txt", "size": 3}),
    ];
    let price = json!({"type": "json", "json": {"price": 42}});
    let chat = answered_with([&[price], &rows[..]].concat().into());
    let wanted = format!("{{\"price\":42}}\n{}", rows.map(|it| it.to_string()).join("\n"));
    for to in DIALECTS {
        chat.converted(to);
        let entries = chat.it.session().context_with(&Select::default().dialect(to)).unwrap();
        let [.., result] = &entries[..] else { panic!("{to:?}") };
        let wanted = if to == Langchain { wanted.replace('\n', "") } else { wanted.clone() };
        assert_eq!((result.role(), result.text()), ("toolResult", &*wanted), "{to:?}");
    }
    assert_eq!(chat.it.session().context().unwrap()[2].tokens(), wanted.len().div_ceil(4) as u64);

    let blob = json!({"type": "resource", "resource": {"blob": "A".repeat(5000)}});
    assert_eq!(answered_with(json!([blob])).converted(OpenaiChat)[2]["content"], "[resource]");
}

#[test]
fn a_trim_and_recall_see_a_structured_result() {
    let row = json!({"price": 4217, "text": filler(3000)});
    let chat = answered_with(json!([{"type": "json", "json": row}]));
    chat.ask("compact", json!({"window": 2000}));
    let context = chat.context();
    let trimmed = text(&context[2]["data"]["content"]);
    assert!(trimmed.starts_with("[trimmed") && trimmed.contains(r#"{"price":4217"#), "{trimmed}");
    chat.ask("reset", json!({}));
    let found = chat.ask("recall", json!({"query": "4217"})).to_string();
    assert!(found.contains(r#"price\":4217"#), "{found}");
}
