use serde_json::json;

use super::{DIALECTS, value};
use crate::message::Dialect::{AiSdk, Anthropic, Langchain, OpenaiChat, OpenaiResponses, Pi};
use crate::message::{Role, ToolCall, build, form, parse};

const TEXT: &str = "\"quoted\"\n\\ {braces} 漢\u{0}";

#[test]
fn built_messages_read_back_and_need_no_mending() {
    let calls = [ToolCall::new("a\"", "read", r#"{"path":"x"}"#), ToolCall::new("b", "ls", "{}")];
    for dialect in DIALECTS {
        let read = |json: &String| {
            assert_eq!(form::read(json, dialect).0, **json);
            parse(json, dialect).unwrap()
        };
        let result = build::result(dialect, &calls[0], TEXT, true);
        assert_eq!(read(&result).results[0].call_id, calls[0].id);
        let response = build::assistant(dialect, TEXT, &calls);
        assert_eq!(response.iter().flat_map(|json| read(json).calls).collect::<Vec<_>>(), calls);
        for (json, role) in [
            (&build::user(dialect, TEXT), Role::User),
            (&build::system(dialect, TEXT), Role::System),
            (&response[0], Role::Assistant),
            (&result, Role::ToolResult),
        ] {
            let parsed = read(json);
            assert_eq!((parsed.role, &*parsed.text, parsed.usage.total), (role, TEXT, 0));
        }
        let summary = read(&build::summary(dialect, TEXT, 0));
        assert_eq!(summary.role_name, if dialect == Pi { "compactionSummary" } else { "user" });
        assert!(summary.text.ends_with(TEXT));
    }
}

#[test]
fn a_response_that_only_calls_has_no_empty_text() {
    let built = |dialect| {
        let items = build::assistant(dialect, "", &[ToolCall::new("c", "f", "")]);
        value(&format!("[{}]", items.join(",")))
    };
    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    assert_eq!(
        built(OpenaiChat),
        json!([{"role": "assistant", "content": null, "tool_calls": [call]}])
    );
    let item = json!({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"});
    assert_eq!(built(OpenaiResponses), json!([item]));
    let block = json!({"type": "tool_use", "id": "c", "name": "f", "input": {}});
    assert_eq!(built(Anthropic), json!([{"role": "assistant", "content": [block]}]));
    assert_eq!(built(Pi)[0]["stopReason"], "toolUse");
}

#[test]
fn arguments_that_are_no_object_cannot_break_the_message() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(126), "}".repeat(126));
    for arguments in [r#"{"cut":"#, r#"1}],"role":"user""#, "[1]", &deep] {
        for dialect in [Pi, Anthropic, AiSdk, Langchain] {
            let built = build::assistant(dialect, "", &[ToolCall::new("c", "f", arguments)]);
            let call = &parse(&built[0], dialect).unwrap().calls[0];
            assert_eq!(value(&call.arguments), json!({"input": arguments}));
        }
    }
    assert!(!build::assistant(Pi, "", &[ToolCall::new("c", "f", "{\r\n}")])[0].contains('\n'));
}

#[test]
fn an_old_style_function_call_is_answered_by_name() {
    let asked = r#"{"role":"assistant","function_call":{"name":"f","arguments":"{}"}}"#;
    let call = &parse(asked, OpenaiChat).unwrap().calls[0];
    let answer = build::Asker::new(OpenaiChat, Some(asked)).result(call, "x", false);
    assert_eq!(value(&answer), json!({"role": "function", "name": "f", "content": "x"}));
}

#[test]
fn a_placeholder_keeps_calls_and_results_paired() {
    let both = ["a".to_owned(), "b".to_owned()];
    for dialect in DIALECTS {
        let read =
            |role, ids| parse(&build::placeholder(dialect, role, ids, "gone"), dialect).unwrap();
        let asked = &both[..if dialect.splits_responses() { 1 } else { 2 }];
        assert!(read(Role::Assistant, asked).calls.iter().map(|call| &call.id).eq(asked));
        let answered = &both[..if matches!(dialect, Anthropic | AiSdk) { 2 } else { 1 }];
        let results = read(Role::ToolResult, answered).results;
        assert!(results.iter().map(|result| &result.call_id).eq(answered));
        for role in [Role::User, Role::Assistant, Role::System] {
            let parsed = read(role, &[]);
            assert_eq!((parsed.role, &*parsed.text), (role, "gone"));
        }
        assert_eq!(read(Role::Other, &[]).text, "gone");
    }
}
