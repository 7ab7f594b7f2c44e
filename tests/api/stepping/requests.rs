//! Repeated and mistaken `housekeep` requests, and the requests that serve its drivers.

use serde_json::{Value, json};
use turnstore::Reader;
use turnstore::protocol::{Access, respond_read_only};

use super::{Runtime, remembering, sound};
use crate::support::*;

#[test]
fn every_request_can_be_sent_twice_and_writes_once() {
    for (when, by_rule) in
        [("before_call", false), ("manual", false), ("overflow", false), ("overflow", true)]
    {
        let run = |times: usize| {
            let runtime = Runtime::compaction_due("").with("when", when).with("by_rule", by_rule);
            let send = |request: Value| {
                let replies: Vec<_> =
                    (0..times).map(|_| sound(runtime.send(request.clone()))).collect();
                assert!(replies.iter().all(|reply| *reply == replies[0]), "{when}");
                replies[0].clone()
            };
            let (mut step, mut answer) = (send(json!({"key": "first"})), remembering("Tides."));
            while step["step"] == "call_model" {
                step = send(json!({"ticket": step["ticket"], "answer": answer}));
                answer = "Tides.".into();
            }
            assert!(step["compaction"].is_object() && step["flushed"]["outcome"] == "completed");
            (runtime.revision(), runtime.notes())
        };
        assert_eq!(run(2), run(1));
    }
}

#[test]
fn a_mistaken_request_names_its_field_and_leaves_the_ticket_good() {
    let runtime = Runtime::flush_due("pi", "");
    let step = runtime.start();
    let (ticket, revision) = (&step["ticket"], runtime.revision());
    sound(runtime.request(json!({"op": "describe", "session": "other", "title": "Other"})));
    let chat = json!({"role": "assistant", "content": null, "tool_calls": [{"id": "c", "type": "function", "function": {"name": "remember", "arguments": "{}"}}]});
    for (request, cause) in [
        (json!({"when": "soon"}), "when: unknown variant"),
        (json!({"window": 0}), "window: it must be at least 1"),
        (json!({"tokens": 5}), "tokens: it goes with"),
        (json!({"flush": 3}), "flush: "),
        (json!({"answer": "Hi"}), "missing field `ticket`"),
        (json!({"ticket": ticket}), "exactly one of"),
        (json!({"ticket": ticket, "answer": "Hi", "failed": "No."}), "exactly one of"),
        (json!({"ticket": ticket, "failed": "No.", "cut_off": true}), "go with `answer`"),
        (json!({"ticket": "{}", "answer": "Hi"}), "ticket: it is not one"),
        (json!({"ticket": ticket, "answer": "Hi", "when": "manual"}), "another occasion"),
        (json!({"ticket": ticket, "answer": "Hi", "session": "other"}), "another session"),
        (json!({"ticket": ticket, "cancel": true, "session": "other"}), "another session"),
        (json!({"ticket": ticket, "answer": [7]}), "answer[0]: "),
        (json!({"ticket": ticket, "answer": chat}), "openai-chat"),
        (
            json!({"ticket": ticket, "answer": [{"role": "user", "content": "Hi"}]}),
            "not the model's",
        ),
        (json!({"ticket": ticket, "answer": "Hi", "usage": {"widgets": 4}}), "usage: "),
    ] {
        let error = &runtime.send(request)["error"];
        assert_eq!(error["code"], "bad_request", "{cause}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    assert_eq!(runtime.revision(), revision);
    let next = runtime.answer(&step, remembering("Tabs."));
    let again = runtime.send(json!({"ticket": ticket, "answer": remembering("Other.")}));
    assert_eq!(again["error"]["code"], "key_conflict");
    assert_eq!(runtime.answer(&next, "NO_REPLY")["flushed"]["outcome"], "completed");
}

#[test]
fn a_ticket_with_any_number_changed_gets_a_reply_and_shows_no_ended_flush() {
    fn numbers(value: &Value, path: String, found: &mut Vec<String>) {
        match value {
            Value::Number(_) => found.push(path),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, it)| numbers(it, format!("{path}/{index}"), found)),
            Value::Object(fields) => {
                fields.iter().for_each(|(name, it)| numbers(it, format!("{path}/{name}"), found))
            }
            _ => {}
        }
    }
    let runtime = Runtime::compaction_due("");
    let flush = runtime.answer(&runtime.start(), remembering("PRIVATE"));
    let summary = runtime.answer(&runtime.answer(&flush, "NO_REPLY"), "Tides.");
    for step in [flush, summary] {
        let ticket: Value = serde_json::from_str(step["ticket"].as_str().unwrap()).unwrap();
        let mut paths = Vec::new();
        numbers(&ticket, String::new(), &mut paths);
        assert!(paths.len() > 2);
        for (path, number) in
            paths.iter().flat_map(|path| [0, 1, u32::MAX.into(), u64::MAX].map(|it| (path, it)))
        {
            let mut changed = ticket.clone();
            *changed.pointer_mut(path).unwrap() = number.into();
            let reply = runtime.send(json!({"ticket": changed.to_string(), "answer": "Tides."}));
            assert!(
                reply["error"]["code"] != "damaged" && !reply.to_string().contains("PRIVATE"),
                "{path}: {reply}"
            );
        }
    }
}

#[test]
fn with_nothing_due_the_first_step_is_the_last_and_writes_nothing() {
    let runtime = Runtime::new("", json!({"when": "before_call"}));
    assert_eq!(runtime.send(json!({}))["error"]["code"], "no_such_session");
    runtime.it.session().append(&[user("Hi")]).unwrap();
    assert_eq!(
        runtime.start(),
        json!({"ok": true, "step": "done", "messages": [{"role": "user", "content": "Hi"}]})
    );
    for bare in [json!({"context": false}), json!({"when": "after_reply"})] {
        assert_eq!(runtime.send(bare), json!({"ok": true, "step": "done"}));
    }
    assert_eq!(runtime.revision(), 1);
}

#[test]
fn a_refusal_for_length_is_told_from_other_errors() {
    let runtime = Runtime::new("", json!({}));
    let read = |error: &str| {
        let reply = sound(runtime.request(json!({"op": "read_error", "error": error})));
        (reply["too_long"] == true).then(|| reply["tokens"].as_u64())
    };
    for (error, tokens) in [
        (
            "Error code: 400 - {'message': 'prompt is too long: 213462 tokens > 200000 maximum'}",
            Some(213_462),
        ),
        (
            "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000",
            Some(188_240),
        ),
        ("413 {\"type\":\"request_too_large\"}", None),
        (
            "This model's maximum context length is 8192 tokens. However, your messages resulted in 9,120 tokens.",
            Some(9120),
        ),
        (
            "maximum context length is 8192 tokens. However, you requested 9000 tokens (8000 in the messages, 1000 in the completion)",
            Some(8000),
        ),
        (
            "This endpoint's maximum context length is 8192 tokens. However, you requested about 9500 tokens",
            Some(9500),
        ),
        ("Your input exceeds the context window of this model.", None),
        (
            "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
            Some(1_196_265),
        ),
        (
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
            Some(537_812),
        ),
        ("request (9001 tokens) exceeds the available context size (8192 tokens)", Some(9001)),
        ("ValidationException: Input is too long for requested model.", None),
        ("prompt is too long: 99999999999999999999999 tokens", None),
    ] {
        assert_eq!(read(error), Some(tokens), "{error}");
    }
    for error in [
        "",
        "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 41000.",
        "rate_limit_error: the prompt is too long for 30,000 input tokens per minute",
        "maximum context length is 8000 tokens. However, you requested 9500 tokens (500 in the messages, 9000 in the completion)",
        "input length and `max_tokens` exceed context limit: 500 + 210000 > 200000, decrease input length",
        "Too many tokens, please wait before trying again.",
        "Invalid 'messages[2].tool_calls[0].id': string too long.",
    ] {
        assert_eq!(read(error), None, "{error}");
    }
}

#[test]
fn a_reader_answers_the_requests_that_read_and_is_always_current() {
    let it = Fixture::new();
    it.session().append(&[user("One")]).unwrap();
    let reader = Reader::open(it.path()).unwrap();
    let ask = |mut request: Value| {
        request["session"] = "s".into();
        let reply = respond_read_only(&reader, request.to_string().as_bytes(), Access::Full);
        serde_json::from_str::<Value>(&reply.json).unwrap()
    };
    it.session().append(&[reply("Two")]).unwrap();
    assert_eq!(ask(json!({"op": "row"}))["row"]["messages"], 2);
    assert_eq!(ask(json!({"op": "check", "window": 100_000}))["compact"], false);
    for request in [
        json!({"op": "append", "messages": [{"role": "user", "content": "Three"}]}),
        json!({"op": "housekeep", "when": "manual", "window": 100_000}),
        json!({"op": "prune"}),
    ] {
        assert_eq!(ask(request)["error"]["code"], "forbidden");
    }
}

#[test]
fn a_whole_response_is_an_answer_but_no_message() {
    let runtime = Runtime::new("", json!({}));
    let whole = json!([{"object": "response", "output": [{"role": "assistant", "content": "Hi"}]}]);
    let reply =
        runtime.request(json!({"op": "append", "dialect": "openai-responses", "messages": whole}));
    assert_eq!(
        reply["error"]["message"],
        "messages[0]: it is a whole response; append the items of its `output`"
    );
}
