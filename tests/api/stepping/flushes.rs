//! The steps of a flush.

use serde_json::{Value, json};
use turnstore::FlushId;

use super::{Runtime, remembering, said, sound};
use crate::support::*;

fn error_of(runtime: &Runtime, done: &Value) -> String {
    assert_eq!(done["flushed"]["outcome"], "failed", "{done}");
    let flush = FlushId(done["flushed"]["flush"].as_u64().unwrap());
    runtime.it.session().notes(flush).unwrap().error.unwrap()
}

#[test]
fn a_whole_response_is_stored_as_it_came_and_remember_needs_no_step() {
    let arguments = r#"{"text":"Tabs."}"#;
    let function = json!({"name": "remember", "arguments": arguments});
    let chat = json!({"role": "assistant", "content": null, "reasoning_content": "SIGNED",
        "tool_calls": [{"id": "c", "type": "function", "function": function}]});
    let responses = json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"},
        {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "remember", "arguments": arguments},
    ]);
    let anthropic = json!([
        {"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"},
        {"type": "tool_use", "id": "c", "name": "remember", "input": {"text": "Tabs."}},
    ]);
    let usage = json!({"input_tokens": 700, "output_tokens": 30});
    for (dialect, tool_name, response) in [
        (
            "openai-chat",
            "/function/name",
            json!({"choices": [{"message": chat, "finish_reason": "tool_calls"}], "usage": usage}),
        ),
        (
            "openai-responses",
            "/name",
            json!({"object": "response", "status": "completed", "output": responses, "usage": usage}),
        ),
        (
            "anthropic",
            "/name",
            json!({"type": "message", "role": "assistant", "content": anthropic, "usage": usage}),
        ),
    ] {
        let runtime = Runtime::flush_due(dialect, "").with("model", "mine");
        let first = runtime.start();
        assert_eq!((&first["step"], &first["purpose"]), (&json!("call_model"), &json!("flush")));
        assert_eq!(first["tools"][0].pointer(tool_name).unwrap(), "remember");
        assert!(said(&first).contains("Use tabs.") && said(&first).contains("housekeeping turn"));
        assert_eq!(first["messages"][0]["role"] == "system", dialect != "anthropic");

        let second = runtime.answer(&first, response);
        assert!(said(&second).contains("SIGNED") && said(&second).contains("Saved to"), "{second}");
        let done = runtime.answer(&second, "NO_REPLY");
        assert_eq!(
            (&done["flushed"]["outcome"], done.get("messages")),
            (&json!("completed"), None)
        );
        assert_eq!(runtime.notes(), "Tabs.\n");
        assert_eq!(texts(runtime.it.session().transcript()), ["Use tabs.", "Tabs it is."]);
        let totals = runtime.request(json!({"op": "usage"}));
        let total = totals["totals"].as_array().unwrap().iter().find(|it| it["purpose"] == "flush");
        assert_eq!(total.unwrap()["model"], "mine", "{totals}");
    }
}

#[test]
fn a_session_with_its_own_system_message_gets_no_second_one() {
    let runtime = Runtime::new("", json!({"when": "before_reset"}));
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]);
    sound(runtime.request(json!({"op": "append", "dialect": "openai-chat", "messages": messages})));
    let step = runtime.start();
    assert_eq!(said(&step).matches(r#""role":"system""#).count(), 1);
    assert!(said(&step).contains("housekeeping turn"));
}

#[test]
fn a_reply_that_was_cut_off_or_refused_fails_the_flush_and_is_no_note() {
    let message = json!({"role": "assistant", "content": "- The user"});
    let with = |field: &str, value: &str| {
        let mut message = message.clone();
        message[field] = value.into();
        message
    };
    for (dialect, more, cause) in [
        ("pi", json!({"answer": with("stopReason", "length")}), "cut off"),
        ("pi", json!({"answer": "- The user", "cut_off": true}), "cut off"),
        ("pi", json!({"answer": with("stopReason", "error")}), "an error or a refusal"),
        ("anthropic", json!({"answer": [with("stop_reason", "max_tokens")]}), "cut off"),
        ("anthropic", json!({"answer": with("stop_reason", "refusal")}), "an error or a refusal"),
        (
            "openai-chat",
            json!({"answer": {"choices": [{"message": message, "finish_reason": "length"}]}}),
            "cut off",
        ),
        (
            "openai-responses",
            json!({"answer": {"status": "incomplete", "output": [message]}}),
            "cut off",
        ),
        ("openai-responses", json!({"answer": {"status": "incomplete", "output": []}}), "cut off"),
        ("ai-sdk", json!({"answer": [message], "cut_off": true}), "cut off"),
        ("openai-chat", json!({"answer": with("finish_reason", "model_length")}), "cut off"),
        (
            "openai-chat",
            json!({"answer": {"choices": [{"message": message, "finish_reason": "abort"}]}}),
            "ended as",
        ),
        (
            "openai-responses",
            json!({"answer": {"status": "failed", "error": {"message": "Busy."}, "output": []}}),
            "Busy.",
        ),
        (
            "openai-responses",
            json!({"answer": {"status": "in_progress", "output": []}}),
            "ended as",
        ),
        (
            "langchain",
            json!({"answer": {"type": "ai", "data": {"content": "- The", "response_metadata": {"finish_reason": "MAX_TOKENS"}}}}),
            "cut off",
        ),
        ("pi", json!({"failed": "The provider is down."}), "The provider is down."),
    ] {
        let runtime = Runtime::flush_due("pi", "").with("tools", json!([])).with("as", dialect);
        let mut request = more.clone();
        request["ticket"] = runtime.start()["ticket"].clone();
        let done = sound(runtime.send(request));
        assert!(error_of(&runtime, &done).contains(cause), "{more}");
        assert!(!done.to_string().contains(cause), "the cause is private");
        assert_eq!(runtime.notes(), "");
    }
}

#[test]
fn a_flush_that_shares_the_cache_refuses_the_conversations_own_tools() {
    let runtime =
        Runtime::flush_due("pi", "").with("share_cache", true).with("tools", json!(["bash"]));
    let first = runtime.start();
    assert_eq!(first["share_cache"], true);
    for (dialect, shares) in [("pi", true), ("anthropic", false)] {
        let runtime = Runtime::flush_due("pi", "").with("share_cache", true);
        assert_eq!(runtime.with("model_dialect", dialect).start()["share_cache"] == true, shares);
    }
    let bash: Value = serde_json::from_str(&call(&["c"], "bash", "x")).unwrap();
    let second = runtime.answer(&first, bash);
    assert!(said(&second).contains("It was not run"));
    runtime.answer(&second, "<think>Hm.</think>\n- Tabs.");
    assert_eq!(runtime.notes(), "- Tabs.\n");
}

#[test]
fn a_named_flush_model_has_no_cache_to_share_and_is_not_called_by_rule() {
    let named = || Runtime::flush_due("pi", "memoryFlush: {model: 'local/small'}");
    let step = named().with("share_cache", true).with("tools", json!(["bash"])).start();
    assert_eq!((&step["model"], step.get("share_cache")), (&json!("local/small"), None));
    assert_eq!(step["tools"][0]["name"], "remember");

    let done = named().with("by_rule", true).start();
    let flushed = &done["flushed"];
    assert_eq!(
        (&flushed["outcome"], &flushed["model"]),
        (&json!("completed"), &json!("extractive"))
    );
}

#[test]
fn a_providers_own_tool_is_a_step_and_takes_text_or_a_message() {
    let plan = json!({"persists": "tools", "tools": [{"name": "save"}]});
    let runtime = Runtime::flush_due("pi", "").with("plan", plan);
    let calls: Value = serde_json::from_str(&call(&["a", "b"], "save", "x")).unwrap();
    let first = runtime.answer(&runtime.start(), calls);
    assert_eq!(first["call"], json!({"id": "a", "name": "save", "arguments": r#"{"path":"x"}"#}));
    let second = runtime.answer(&first, "FIRST");
    assert_eq!(second["step"], "run_tool");
    assert_ne!(first["key"], second["key"]);
    let message: Value = serde_json::from_str(&result("b", "SECOND")).unwrap();
    let third = runtime.answer(&second, json!([message]));
    assert!(said(&third).contains("FIRST") && said(&third).contains("SECOND"));
    assert_eq!(runtime.answer(&third, "NO_REPLY")["flushed"]["outcome"], "completed");
}

#[test]
fn an_answer_that_comes_after_the_flush_has_ended_saves_nothing() {
    type Ending = fn(&Fixture);
    let endings: [(Ending, _); 2] = [
        (|it| drop(it.session().append(&[user("Wait!")])), "user_message"),
        (|it| it.wait(3600), "deadline"),
    ];
    for (end, by) in endings {
        let runtime = Runtime::flush_due("pi", "");
        let step = runtime.start();
        end(&runtime.it);
        let done = runtime.answer(&step, remembering("Late."));
        assert_eq!((&done["flushed"]["ended_by"], runtime.notes()), (&json!(by), String::new()));
    }
}

#[test]
fn cancelling_interrupts_the_flush_and_leaves_it_due() {
    let runtime = Runtime::flush_due("pi", "");
    let done = runtime.send(json!({"ticket": runtime.start()["ticket"], "cancel": true}));
    assert_eq!(done, json!({"ok": true, "step": "done"}));
    assert_eq!(runtime.request(json!({"op": "flushes"}))["flushes"][0]["outcome"], "interrupted");
    assert_eq!(runtime.start()["purpose"], "flush");
}

#[test]
fn a_failed_flush_is_followed_by_the_compaction() {
    let runtime = Runtime::compaction_due("");
    let step = sound(runtime.send(json!({"ticket": runtime.start()["ticket"], "failed": "Down."})));
    assert_eq!(step["purpose"], "summary");
    let done = runtime.finish(step, "Tides.");
    assert_eq!(error_of(&runtime, &done), "Down.");
    assert_eq!(done["compaction"]["flush_skipped"], "failed");
}

#[test]
fn a_model_of_any_dialect_can_keep_house_for_a_conversation_in_another() {
    let arguments = json!({"text": "Tabs."});
    let function = json!({"name": "remember", "arguments": arguments.to_string()});
    let saying = |block: Value| json!({"role": "assistant", "content": [block]});
    for (dialect, answer) in [
        (
            "anthropic",
            saying(json!({"type": "tool_use", "id": "c", "name": "remember", "input": arguments})),
        ),
        (
            "ai-sdk",
            saying(
                json!({"type": "tool-call", "toolCallId": "c", "toolName": "remember", "input": arguments}),
            ),
        ),
        (
            "openai-chat",
            json!({"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}),
        ),
        (
            "openai-responses",
            json!({"type": "function_call", "call_id": "c", "name": "remember", "arguments": function["arguments"]}),
        ),
        (
            "langchain",
            json!({"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c", "name": "remember", "args": arguments}]}}),
        ),
    ] {
        let runtime =
            Runtime::compaction_due("").with("model_dialect", dialect).with("as", "anthropic");
        tool_rounds(&runtime.it.session(), 1, 10);
        let is_in = |dialect: &str, step: &Value| {
            let append = json!({"op": "append", "session": "copy", "dialect": dialect, "messages": step["messages"]});
            assert_eq!(sound(runtime.request(append)).get("warnings"), None);
            assert!(!said(step).contains("toolResult"), "{dialect}");
        };
        let (mut step, mut answer) = (runtime.start(), answer);
        while step["step"] == "call_model" {
            is_in(dialect, &step);
            step = runtime.answer(&step, std::mem::replace(&mut answer, "Tides.".into()));
        }
        is_in("anthropic", &step);
        assert!(said(&step).contains("tool_use") && said(&step).contains("Tides."));
        assert_eq!(runtime.notes(), "Tabs.\n", "{dialect}");
    }
}

#[test]
fn a_view_that_shares_the_cache_leaves_room_for_the_system_prompt_and_tools() {
    let fields =
        json!({"when": "before_call", "window": 16_000, "overhead": 6000, "share_cache": true});
    let runtime = Runtime::new("", fields);
    turns(&runtime.it.session(), 20, 600);
    let step = runtime.start();
    let check = json!({"op": "check", "window": 16_000, "overhead": 6000, "flush": step["flush"]});
    assert_eq!(sound(runtime.request(check))["overflowing"], false);
}
