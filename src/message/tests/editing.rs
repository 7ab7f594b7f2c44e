use std::borrow::Cow;

use serde_json::{Value, json};

use super::value;
use crate::message::Dialect::{self, Anthropic, OpenaiChat, OpenaiResponses, Pi};
use crate::message::{edit, estimate, form, parse};

const TWO_RESULTS: &str = r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"1"}, {"type":"tool_result","tool_use_id":"b"}]}"#;

#[test]
fn a_trim_changes_the_content_and_no_other_byte() {
    for (dialect, stored, trimmed) in [
        (
            Pi,
            r#"{ "details":{"a":1}, "role":"toolResult" , "content":"long", "x":1.0e999,"y":"\ud83d" }"#,
            r#"{ "role":"toolResult" , "content":[{"type":"text","text":"A"}], "x":1.0e999,"y":"\ud83d" }"#,
        ),
        (
            Pi,
            r#"{"role":"toolResult","details":1}"#,
            r#"{"role":"toolResult","content":[{"type":"text","text":"A"}]}"#,
        ),
        (
            Pi,
            r#"{"role":"bashExecution","output":"long"}"#,
            r#"{"role":"bashExecution","output":"A"}"#,
        ),
        (Pi, r#"{"role":"user","content":"stays"}"#, r#"{"role":"user","content":"stays"}"#),
        (OpenaiChat, r#"{"content": [], "role": "tool"}"#, r#"{"content": "A", "role": "tool"}"#),
        (
            Anthropic,
            TWO_RESULTS,
            &TWO_RESULTS.replace(r#""1""#, r#""A""#).replace(r#""b""#, r#""b","content":"B""#),
        ),
    ] {
        let texts = [Some("A".to_owned()), Some("B".to_owned())];
        assert_eq!(edit::replace_results(stored, dialect, &texts).unwrap(), trimmed);
    }
}

#[test]
fn blocks_can_be_left_out_and_moved_with_no_other_change() {
    let keep =
        |kept: &[usize]| form::write(TWO_RESULTS, Anthropic, &vec![Default::default(); 2], kept);
    let second = r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"b"}]}"#;
    assert_eq!(keep(&[1]).unwrap(), second);
    assert_eq!(keep(&[0, 1]).unwrap(), TWO_RESULTS);
    assert_eq!(value(&keep(&[1, 0]).unwrap())["content"][1]["tool_use_id"], "a");
}

#[test]
fn a_stored_response_loses_only_what_a_request_may_not_have() {
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "s"});
    for (dialect, stored, request) in [
        (
            Anthropic,
            json!({"id": "m", "type": "message", "role": "assistant", "model": "x", "usage": {},
                "content": [thinking, {"type": "text", "text": "\n", "parsed_output": null}]}),
            json!({"role": "assistant", "content": [thinking]}),
        ),
        (
            OpenaiChat,
            json!({"role": "assistant", "content": "hi", "annotations": [], "tool_calls": [],
                "audio": {"id": "a", "data": "AAAA"}, "reasoning_content": "hm"}),
            json!({"role": "assistant", "content": "hi", "audio": {"id": "a"}, "reasoning_content": "hm"}),
        ),
        (
            OpenaiChat,
            json!({"role": "assistant", "content": null, "refusal": "No."}),
            json!({"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}),
        ),
        (
            OpenaiResponses,
            json!({"type": "reasoning", "id": "r", "status": null, "created_by": "x", "provider_data": {}}),
            json!({"type": "reasoning", "id": "r", "provider_data": {}}),
        ),
    ] {
        assert_eq!(value(&form::read(&stored.to_string(), dialect).0), request);
        assert!(matches!(form::read(&request.to_string(), dialect).0, Cow::Borrowed(_)));
        assert!(matches!(form::read(&stored.to_string(), Pi).0, Cow::Borrowed(_)));
    }
}

fn exported(dialect: Dialect, message: Value) -> Vec<Value> {
    edit::to_pi(&message.to_string(), dialect, 7).unwrap().iter().map(|json| value(json)).collect()
}

#[test]
fn an_export_parts_results_from_the_users_words() {
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    let text = json!({"type": "text", "text": "look"});
    let messages = exported(
        Anthropic,
        json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": [text, {"type": "image", "source": source}]},
            text,
        ]}),
    );
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    assert_eq!(
        messages,
        [
            json!({"role": "toolResult", "toolCallId": "a", "toolName": "unknown",
            "content": [text, image], "isError": false, "timestamp": 7}),
            json!({"role": "user", "content": [text], "timestamp": 7}),
        ]
    );
}

#[test]
fn an_export_keeps_names_and_text_that_a_provider_would_refuse() {
    let words = |text: &str| json!({"type": "text", "text": text});
    let name = "fs.read".repeat(10);
    let result = json!({"role": "tool", "tool_call_id": "a", "name": name, "content": ""});
    let result = &exported(OpenaiChat, result)[0];
    assert_eq!((&result["toolName"], &result["content"]), (&json!(name), &json!([words("")])));
    for (role, content, wanted) in [
        ("user", json!(""), json!([words("")])),
        ("user", json!([]), json!([])),
        ("user", json!([words("a"), words(" ")]), json!([words("a"), words(" ")])),
        ("user", json!([{"type": "note", "text": "a"}]), json!([words("a")])),
        ("system", json!(" "), json!(" ")),
        ("system", json!([words("a"), words("b")]), json!("ab")),
    ] {
        let messages = exported(OpenaiChat, json!({"role": role, "content": content}));
        assert_eq!(messages, [json!({"role": role, "content": wanted, "timestamp": 7})]);
    }
}

#[test]
fn an_export_keeps_calls_usage_and_images() {
    let call = json!({"id": "c", "function": {"name": "f", "arguments": "{\"x\": 1}"}});
    let reply = json!({"role": "assistant", "tool_calls": [call], "usage": {"prompt_tokens": 9}});
    let reply = &exported(OpenaiChat, reply)[0];
    let block = json!({"type": "toolCall", "id": "c", "name": "f", "arguments": {"x": 1}});
    assert_eq!((&reply["content"], &reply["usage"]["totalTokens"]), (&json!([block]), &json!(9)));

    let image = |url| json!({"type": "input_image", "image_url": url});
    let content = [image("data:image/gif;base64,R0"), image("https://example.com/a.png")];
    let user = &exported(OpenaiResponses, json!({"role": "user", "content": content}))[0];
    assert_eq!(
        user["content"],
        json!([
            {"type": "image", "data": "R0", "mimeType": "image/gif"},
            {"type": "text", "text": "[input_image https://example.com/a.png]"},
        ])
    );
}

#[test]
fn shrunk_arguments_are_valid_json_of_the_same_shape_in_every_kind_of_call() {
    let long = "é \"quoted\"\n".repeat(2000);
    let arguments = json!({"path": "src/a.rs", "text": long, "line": 7});
    let text = arguments.to_string();
    for (dialect, message) in [
        (
            Pi,
            json!({"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": "w", "arguments": arguments}]}),
        ),
        (
            Anthropic,
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "w", "input": arguments}]}),
        ),
        (
            OpenaiChat,
            json!({"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "w", "arguments": text}}]}),
        ),
        (
            OpenaiChat,
            json!({"role": "assistant", "function_call": {"name": "w", "arguments": text}}),
        ),
        (
            OpenaiResponses,
            json!({"type": "function_call", "call_id": "c", "name": "w", "arguments": text}),
        ),
        (
            OpenaiResponses,
            json!({"type": "apply_patch_call", "call_id": "c", "operation": arguments}),
        ),
        (OpenaiResponses, json!({"type": "shell_call", "call_id": "c", "action": arguments})),
    ] {
        let shrunk = edit::shrink_arguments(&message.to_string(), dialect, &[Some(100)], "[cut]");
        let call = parse(&shrunk.unwrap(), dialect).unwrap().calls.remove(0);
        let left = value(&call.arguments);
        assert_eq!((&left["path"], &left["line"]), (&json!("src/a.rs"), &json!(7)), "{message}");
        let head = left["text"].as_str().unwrap().strip_suffix(" [cut]").unwrap();
        assert!(
            long.starts_with(head) && (80..=105).contains(&estimate(&call.arguments)),
            "{left}"
        );
    }
}

#[test]
fn arguments_of_any_shape_shrink_and_say_what_they_lack() {
    let fields: serde_json::Map<_, _> = (0..5000).map(|n| (format!("key{n}"), json!(n))).collect();
    let rows = vec![json!({"id": 1, "tags": vec!["tag"; 500]}); 100];
    for arguments in [
        json!(fields),
        json!({"rows": rows}),
        json!({"k".repeat(9000): 1}),
        json!("x".repeat(9000)),
    ] {
        let call = json!({"type": "toolCall", "id": "c", "name": "w", "arguments": arguments});
        let message = json!({"role": "assistant", "content": [call]}).to_string();
        let shrunk = edit::shrink_arguments(&message, Pi, &[Some(100)], "[cut]").unwrap();
        assert!(value(&shrunk).is_object() && shrunk.contains("[cut]"), "{shrunk}");
        assert!(estimate(&shrunk) < 200, "{shrunk}");
        assert_eq!(edit::shrink_arguments(&message, Pi, &[None], "[cut]").unwrap(), message);
    }
}
