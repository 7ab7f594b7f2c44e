//! The many kinds of item in OpenAI's Responses API.

use serde_json::{Value, json};

use super::{read, value};
use crate::message::Dialect::OpenaiResponses;
use crate::message::exchange::BLANK_SCREENSHOT;
use crate::message::{Role, build, edit};

#[test]
fn items_that_need_no_answer_have_a_role_and_a_weight() {
    let refusal = json!([{"type": "refusal", "refusal": "No."}]);
    let summary = json!([{"type": "summary_text", "text": "hm"}]);
    for (item, role, counted) in [
        (json!({"role": "user", "content": "hi"}), Role::User, "hi"),
        (json!({"role": "developer", "content": "rules"}), Role::System, "rules"),
        (
            json!({"type": "additional_tools", "role": "developer", "tools": []}),
            Role::System,
            "developer",
        ),
        (
            json!({"type": "message", "role": "assistant", "content": refusal}),
            Role::Assistant,
            "No.",
        ),
        (json!({"id": "m", "role": "assistant", "content": []}), Role::Assistant, ""),
        (json!({"type": "reasoning", "summary": summary}), Role::Assistant, "hm"),
        (
            json!({"type": "reasoning", "summary": [], "encrypted_content": "x"}),
            Role::Assistant,
            "",
        ),
        (
            json!({"type": "web_search_call", "id": "w", "action": {"query": "q"}}),
            Role::Assistant,
            "q",
        ),
        (json!({"type": "mcp_call", "name": "f", "output": "out"}), Role::Assistant, "fout"),
        (json!({"type": "mcp_list_tools", "tools": [{"name": "f"}]}), Role::Assistant, "f"),
        (json!({"type": "tool_search_call", "call_id": null}), Role::Assistant, ""),
        (json!({"type": "tool_search_output", "call_id": null}), Role::Assistant, ""),
        (json!({"type": "image_generation_call", "result": "AAAA"}), Role::Assistant, ""),
        (json!({"type": "compaction", "encrypted_content": "abc"}), Role::Other, "abc"),
        (json!({"type": "item_reference", "id": "m"}), Role::Other, ""),
        (json!({"id": "m"}), Role::Other, ""),
        (json!({"type": "not_invented_yet", "note": "n"}), Role::Other, "n"),
    ] {
        let parsed = read(OpenaiResponses, item.clone());
        assert_eq!((parsed.role, &*parsed.counted_text()), (role, counted), "{item}");
        assert!(parsed.calls.is_empty() && parsed.results.is_empty() && !parsed.hollow, "{item}");
    }
}

/// Each kind of call, its tool's name, and the error result that the API's schema asks for.
fn exchanges() -> Vec<(Value, &'static str, Value)> {
    let run = json!({"stdout": "lost", "stderr": "", "outcome": {"type": "exit", "exit_code": 1}});
    let screenshot = json!({"type": "computer_screenshot", "image_url": BLANK_SCREENSHOT});
    let pair = |kind: &str, tool, output: Value| {
        let call = json!({"type": kind, "id": "item", "call_id": "c", "name": "f"});
        (call, tool, json!({"type": format!("{kind}_output"), "call_id": "c", "output": output}))
    };
    let mut patch = pair("apply_patch_call", "apply_patch", json!("lost"));
    patch.2["status"] = json!("failed");
    vec![
        pair("function_call", "f", json!("lost")),
        pair("custom_tool_call", "f", json!("lost")),
        pair("local_shell_call", "local_shell", json!("lost")),
        pair("shell_call", "shell", json!([run])),
        pair("computer_call", "computer", screenshot),
        patch,
        (
            json!({"type": "mcp_approval_request", "id": "c", "name": "f", "arguments": "{}"}),
            "f",
            json!({"type": "mcp_approval_response", "approval_request_id": "c", "approve": false, "reason": "lost"}),
        ),
        (
            json!({"type": "tool_search_call", "call_id": "c", "execution": "client"}),
            "tool_search",
            json!({"type": "tool_search_output", "call_id": "c", "execution": "client", "status": "completed", "tools": []}),
        ),
    ]
}

#[test]
fn each_kind_of_call_gets_its_own_kind_of_answer() {
    for (item, tool, answer) in exchanges() {
        let call = &read(OpenaiResponses, item.clone()).calls[0];
        assert_eq!((&*call.id, &*call.name), ("c", tool));
        let built =
            build::Asker::new(OpenaiResponses, Some(&item.to_string())).result(call, "lost", true);
        assert_eq!(value(&built), answer);
        assert_eq!(read(OpenaiResponses, answer).results[0].call_id, "c");
    }
}

#[test]
fn a_trimmed_answer_keeps_its_kind_and_outcome() {
    for (_, _, answer) in exchanges() {
        let json = answer.to_string();
        let trimmed = edit::replace_results(&json, OpenaiResponses, &[Some("cut".into())]).unwrap();
        assert_eq!(value(&trimmed), value(&json.replace("lost", "cut")));
    }
    let granted = r#"{"type":"mcp_approval_response","approval_request_id":"c","approve":true}"#;
    assert_eq!(
        edit::replace_results(granted, OpenaiResponses, &[Some("cut".into())]).unwrap(),
        granted
    );
}

#[test]
fn trimming_a_screenshot_frees_its_tokens() {
    let output = json!({"type": "computer_screenshot", "file_id": "f"});
    let answer = json!({"type": "computer_call_output", "call_id": "c", "output": output});
    let trimmed =
        edit::replace_results(&answer.to_string(), OpenaiResponses, &[Some("cut".into())]);
    assert_eq!(read(OpenaiResponses, answer).tokens, 2014);
    assert_eq!(read(OpenaiResponses, value(&trimmed.unwrap())).tokens, 0);
}

#[test]
fn a_shell_answer_has_both_streams_and_fails_with_any_command() {
    let parsed = read(
        OpenaiResponses,
        json!({"type": "shell_call_output", "call_id": "c", "output": [
            {"stdout": "a", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}},
            {"stdout": "b", "stderr": "c", "outcome": {"type": "timeout"}},
        ]}),
    );
    assert_eq!((&*parsed.results[0].text, parsed.results[0].is_error), ("a\nb\nc", true));
}
