//! The messages of the AI SDK.

use serde_json::{Value, json};
use turnstore::Dialect::{AiSdk, Anthropic, OpenaiChat, Pi};
use turnstore::{Entry, Select};

use super::rules::text;
use super::wire::{with, words};
use super::{Chat, DIALECTS, asked, said};
use crate::support::*;

fn call(id: &str) -> Value {
    json!({"type": "tool-call", "toolCallId": id, "toolName": "read", "input": {"path": "a"}})
}

fn result(id: &str, output: Value) -> Value {
    json!({"type": "tool-result", "toolCallId": id, "toolName": "read", "output": output})
}

fn plain(text: &str) -> Value {
    json!({"type": "text", "value": text})
}

fn asking(id: &str) -> Value {
    let request = json!({"type": "tool-approval-request", "approvalId": "ok?", "toolCallId": id});
    said("assistant", json!([call(id), request]))
}

fn verdict() -> Value {
    let part = json!({"type": "tool-approval-response", "approvalId": "ok?", "approved": true});
    said("tool", json!([part]))
}

#[test]
fn every_kind_of_output_is_read_and_sent_as_it_came() {
    let image = json!({"type": "image-data", "data": "A".repeat(90_000), "mediaType": "image/png"});
    for (output, read, is_error, tokens) in [
        (plain("BODY"), "BODY", false, 1),
        (json!({"type": "json", "value": {"rows": [1]}}), r#"{"rows":[1]}"#, false, 3),
        (json!({"type": "error-json", "value": {"code": 7}}), r#"{"code":7}"#, true, 3),
        (json!({"type": "execution-denied", "reason": "No."}), "No.", true, 1),
        (json!({"type": "content", "value": [words("Seen"), image]}), "Seen", false, 2015),
    ] {
        let history = [
            asked("q"),
            said("assistant", json!([call("a")])),
            said("tool", json!([result("a", output)])),
        ];
        let chat = Chat::of(AiSdk, &history);
        let entries = chat.it.session().context().unwrap();
        assert_eq!(super::values(&entries), history);
        assert_eq!(
            (entries[2].role(), entries[2].text(), entries[2].tokens()),
            ("toolResult", read, tokens)
        );
        assert_eq!(chat.converted(Pi)[2]["isError"], is_error);
    }
}

#[test]
fn an_approved_call_is_left_for_the_sdk_to_run_only_while_the_verdict_is_last() {
    let mut history = vec![asked("q"), asking("a"), verdict()];
    let chat = Chat::of(AiSdk, &history);
    assert_eq!(chat.context(), history);
    assert!(text(&chat.converted(OpenaiChat)[2]["content"]).contains("no result"));

    history.push(said("tool", json!([result("a", plain("Done."))])));
    chat.append(&history[3..]);
    assert_eq!(chat.context(), history);
    // The SDK would run the call a second time.
    chat.append(&[verdict()]);
    assert_eq!(chat.context(), history);

    let left = Chat::of(AiSdk, &[asked("q"), asking("a"), verdict(), asked("Never mind.")]);
    assert_eq!(left.context()[2]["content"][0]["output"]["type"], "error-text");
}

#[test]
fn a_request_follows_its_call_to_a_new_id_and_a_verdict_goes_with_an_erased_request() {
    let chat = Chat::of(AiSdk, &[asked("q"), asking("read:0"), verdict()]);
    let parts = &chat.context()[1]["content"];
    assert!(parts[0]["toolCallId"] != "read:0" && parts[0]["toolCallId"] == parts[1]["toolCallId"]);
    chat.erase(2);
    assert!(!json!(chat.context()).to_string().contains("approval"));
}

#[test]
fn a_tool_that_the_provider_ran_needs_no_answer_and_its_usage_is_no_report() {
    let search = with(call("s"), "providerExecuted", true);
    let found = result("s", json!({"type": "json", "value": []}));
    let history = [asked("q"), said("assistant", json!([search, found, words("So.")]))];
    let chat = Chat::new(AiSdk);
    let reply = chat.report(&history, json!({"inputTokens": 50_000, "outputTokens": 9}));
    assert_eq!(reply["dispositions"][1], "visible");
    assert_eq!(chat.context(), history);
    assert!(chat.row()["projected_tokens"].as_u64().unwrap() < 100);
}

#[test]
fn what_json_has_made_of_a_url_or_of_undefined_is_mended() {
    let url = "https://example.com/a.pdf";
    let file = json!({"type": "file", "mediaType": "application/pdf", "data": {"type": "url", "url": url}});
    let input = said("user", json!([with(file.clone(), "filename", Value::Null)]));
    let output = said("tool", json!([result("a", json!({"type": "content", "value": [file]}))]));
    let context =
        Chat::of(AiSdk, &[input, said("assistant", json!([call("a")])), output]).context();
    assert_eq!(
        context[0]["content"][0],
        json!({"type": "file", "mediaType": "application/pdf", "data": url})
    );
    assert_eq!(
        context[2]["content"][0]["output"]["value"][0],
        json!({"type": "file-url", "mediaType": "application/pdf", "url": url})
    );
}

#[test]
fn a_trim_shortens_arguments_and_outputs_and_keeps_an_error_an_error() {
    let big = with(call("a"), "input", json!({"path": "a", "text": filler(3000)}));
    let failed = result("a", json!({"type": "error-json", "value": {"log": filler(3000)}}));
    let chat = Chat::of(
        AiSdk,
        &[asked("q"), said("assistant", json!([big])), said("tool", json!([failed]))],
    );
    chat.ask("compact", json!({"window": 2000}));
    let context = chat.context();
    assert_eq!(context[1]["content"][0]["input"]["path"], "a");
    assert_eq!(context[2]["content"][0]["output"]["type"], "error-text");
    assert!(json!(context).to_string().len() < 8000);
}

#[test]
fn a_message_under_the_wrong_dialect_is_told_the_right_one() {
    let results = said("tool", json!([result("a", plain("BODY"))]));
    for (dialect, message, wanted) in [
        (Anthropic, results.clone(), "`ai-sdk`"),
        (AiSdk, json!({"role": "tool", "tool_call_id": "a", "content": "x"}), "`openai-chat`"),
        (AiSdk, said("assistant", json!([super::wire::tool_use("a")])), "`anthropic`"),
        (AiSdk, json!({"role": "user", "parts": [words("Hello")]}), "UIMessage"),
        (AiSdk, said("tool", "x"), "`tool-result` parts"),
    ] {
        let refused =
            Chat::new(dialect).send("append", json!({"dialect": dialect, "messages": [message]}));
        assert!(text(&refused["error"]["message"]).contains(wanted), "{refused}");
    }
    assert!(text(&Chat::new(OpenaiChat).append(&[results])["warnings"][0]).contains("`ai-sdk`"));
}

#[test]
fn a_denial_that_the_sdk_has_not_answered_reaches_the_model_with_its_reason() {
    let mut reply = asking("a");
    reply["content"].as_array_mut().unwrap().insert(0, call("other"));
    let mut denial = verdict();
    denial["content"][0]["approved"] = false.into();
    denial["content"][0]["reason"] = "Not that file.".into();
    let chat = Chat::of(AiSdk, &[asked("q"), reply, denial]);
    let results = |to| {
        chat.converted(to);
        let entries = chat.it.session().context_with(&Select::default().dialect(to)).unwrap();
        let texts = entries.iter().filter(|it| it.role() == "toolResult").map(Entry::text);
        texts.filter(|it| !it.is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };
    let wanted = [
        "[turnstore: no result was recorded for this call]",
        "[turnstore: this call was denied]\nNot that file.",
    ];
    for to in DIALECTS {
        // While the verdict is last, the SDK itself answers the call.
        assert_eq!(results(to), wanted[..if to == AiSdk { 1 } else { 2 }], "{to:?}");
    }
    chat.append(&[asked("Try another.")]);
    for to in DIALECTS {
        assert_eq!(results(to), wanted, "{to:?}");
    }
    let own = result("a", json!({"type": "execution-denied", "reason": "No."}));
    chat.append(&[said("tool", json!([own]))]);
    for to in DIALECTS {
        let results = results(to).concat();
        assert!(results.contains("No.") && !results.contains("denied"), "{to:?}: {results}");
    }
}

#[test]
fn the_keys_of_version_4_are_refused_with_their_new_names() {
    let call = json!({"type": "tool-call", "toolCallId": "a", "toolName": "f", "args": {"k": 1}});
    let result = json!({"type": "tool-result", "toolCallId": "a", "toolName": "f", "result": "x"});
    for (role, part, wanted) in [("assistant", call, "`input`"), ("tool", result, "`output`")] {
        let fields = json!({"dialect": AiSdk, "messages": [said(role, json!([part]))]});
        let refused = Chat::new(AiSdk).send("append", fields);
        assert!(text(&refused["error"]["message"]).ends_with(wanted), "{refused}");
    }
}
