use serde_json::json;

use super::{DIALECTS, read};
use crate::ErrorCode;
use crate::message::Dialect::{AiSdk, Anthropic, Langchain, OpenaiChat, OpenaiResponses, Pi};
use crate::message::{Role, ToolCall, parse};

#[test]
fn what_is_not_a_message_is_refused() {
    for dialect in DIALECTS {
        for json in ["", "null", "[]", "\"hi\"", "{}", r#"{"role":1}"#, r#"{"content":"x"}"#] {
            assert_eq!(parse(json, dialect).unwrap_err().code(), ErrorCode::BadRequest, "{json}");
        }
    }
    let error = parse(r#"{"role":"human"}"#, Anthropic).unwrap_err();
    assert!(error.to_string().contains("\"human\""), "{error}");
}

#[test]
fn pi_accepts_missing_odd_and_unknown_fields() {
    let blocks =
        json!([null, 3, {"type": "new"}, {"type": "text", "text": 1}, {"type": "toolCall"}]);
    let odd = read(Pi, json!({"role": "assistant", "content": blocks, "usage": "none"}));
    assert_eq!((odd.calls, &*odd.text), (vec![ToolCall::new("", "", "{}")], ""));
    assert_eq!(read(Pi, json!({"role": "toolResult", "content": {}})).results[0].call_id, "");
    for (role, shown) in [("hookMessage", "custom"), ("oracle", "oracle")] {
        let parsed = read(Pi, json!({"role": role, "content": "hi"}));
        assert_eq!((parsed.role, &*parsed.role_name, &*parsed.text), (Role::Other, shown, "hi"));
    }
}

#[test]
fn pi_says_when_a_reply_or_a_command_failed() {
    let failure = |message| read(Pi, message).failure;
    let error = json!({"role": "assistant", "stopReason": "error", "errorMessage": "429"});
    assert_eq!(failure(error).as_deref(), Some("429"));
    assert_eq!(failure(json!({"role": "assistant", "stopReason": "aborted"})).as_deref(), Some(""));
    assert_eq!(failure(json!({"role": "assistant", "stopReason": "length"})), None);
    for (code, failed) in [(0, false), (2, true)] {
        let shell = read(Pi, json!({"role": "bashExecution", "exitCode": code})).shell;
        assert_eq!(shell.unwrap().failed, failed);
    }
}

#[test]
fn only_an_assistant_message_with_nothing_in_it_is_hollow() {
    for dialect in DIALECTS {
        let hollow = |role, content| {
            let kind = if role == "user" { "human" } else { "ai" };
            let wrapped = json!({"type": kind, "data": {"content": content}});
            let plain = json!({"role": role, "content": content});
            read(dialect, if dialect == Langchain { wrapped } else { plain }).hollow
        };
        // The frameworks' own types have no null content.
        let null = (!matches!(dialect, AiSdk | Langchain)).then_some(json!(null));
        let empty = [json!(""), json!([]), json!([{"type": "text", "text": ""}])];
        for nothing in empty.into_iter().chain(null) {
            assert!(hollow("assistant", nothing.clone()));
            assert!(!hollow("user", nothing));
        }
        assert!(!hollow("assistant", json!("hi")));
        assert!(!hollow("assistant", json!([{"type": "redacted_thinking", "data": "x"}])));
    }
}

#[test]
fn a_message_of_another_dialect_is_refused_with_the_name_to_use() {
    let with_block = |kind| json!({"role": "assistant", "content": [{"type": kind}]});
    for (owner, message) in [
        (OpenaiChat, json!({"role": "tool", "tool_call_id": "c"})),
        (OpenaiChat, json!({"role": "assistant", "tool_calls": [{"id": "c"}]})),
        (OpenaiResponses, json!({"type": "function_call", "call_id": "c"})),
        (OpenaiResponses, with_block("output_text")),
        (Anthropic, with_block("tool_use")),
        (Pi, with_block("toolCall")),
        (Pi, json!({"role": "toolResult"})),
    ] {
        for dialect in DIALECTS {
            match parse(&message.to_string(), dialect) {
                Ok(_) => assert_eq!(dialect, owner, "{message}"),
                Err(error) => {
                    assert_ne!(dialect, owner);
                    assert!(error.to_string().contains(&format!("give `{}`", owner.name())));
                }
            }
        }
    }
    let stamped = json!({"role": "assistant", "content": [{"type": "tool_use"}], "timestamp": 1});
    assert_eq!(read(Pi, stamped).role, Role::Assistant);
}

#[test]
fn chat_calls_of_every_kind_are_read() {
    let function = |id, text| json!({"id": id, "function": {"name": "f", "arguments": text}});
    let custom = json!({"id": "d", "type": "custom", "custom": {"name": "sql", "input": "SELECT"}});
    let calls = [function("a", "{ \"x\": 1 }"), function("b", ""), function("c", "{\"cut"), custom];
    let parsed =
        read(OpenaiChat, json!({"role": "assistant", "content": null, "tool_calls": calls}));
    let arguments: Vec<_> = parsed.calls.iter().map(|call| &*call.arguments).collect();
    assert_eq!(arguments, [r#"{"x":1}"#, "{}", r#""{\"cut""#, r#"{"input":"SELECT"}"#]);
    assert!(!parsed.hollow);

    let old = read(OpenaiChat, json!({"role": "assistant", "function_call": {"name": "f"}}));
    let answer = read(OpenaiChat, json!({"role": "function", "name": "f", "content": "1"}));
    assert_eq!((&*old.calls[0].id, &*answer.results[0].call_id), ("f", "f"));
}

#[test]
fn a_refusal_is_text_and_reasoning_is_not() {
    let reply = json!({"role": "assistant", "refusal": "No.", "reasoning_content": "hm"});
    let parsed = read(OpenaiChat, reply);
    assert_eq!((&*parsed.text, &*parsed.thinking), ("No.", "hm"));
}

#[test]
fn an_anthropic_message_can_hold_several_results_and_the_users_words() {
    let text = |text| json!({"type": "text", "text": text});
    let parsed = read(
        Anthropic,
        json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": [text("1"), text("2")]},
            {"type": "tool_result", "tool_use_id": "b", "content": "3", "is_error": true},
            {"type": "tool_result", "tool_use_id": "c"},
            text("go on"),
        ]}),
    );
    let results: Vec<_> = parsed
        .results
        .iter()
        .map(|result| (&*result.call_id, &*result.text, result.is_error))
        .collect();
    assert_eq!(results, [("a", "1\n2", false), ("b", "3", true), ("c", "", false)]);
    assert_eq!((&*parsed.role_name, &*parsed.text), ("toolResult", "123go on"));
}

#[test]
fn anthropics_own_tools_are_counted_but_need_no_result() {
    let parsed = read(
        Anthropic,
        json!({"role": "assistant", "usage": {"input_tokens": 9}, "content": [
            {"type": "server_tool_use", "id": "s", "input": {"query": "rust"}},
            {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "Book"}]},
        ]}),
    );
    assert_eq!((parsed.calls.len(), parsed.hollow, parsed.usage.total), (0, false, 9));
    assert_eq!(parsed.counted_text(), "rustBook");
}
