//! The right context for each kind of history that OpenAI's two APIs would refuse.

use serde_json::{Value, json};
use turnstore::Dialect::{OpenaiChat, OpenaiResponses};
use turnstore::Select;

use super::rules::text;
use super::wire::*;
use super::{Chat, asked, said, small_talk};

fn unnamed(mut item: Value) -> Value {
    item.as_object_mut().unwrap().remove("id");
    item
}

fn output_of(id: &str) -> Value {
    answer(OpenaiResponses, id, "ok")
}

fn reasoned() -> Chat {
    Chat::of(OpenaiResponses, &[asked("q"), reasoning("rs"), output("msg", "a")])
}

#[test]
fn reasoning_goes_with_the_item_that_followed_it() {
    let cut_off = Chat::of(OpenaiResponses, &[asked("q"), reasoning("rs"), asked("Go on.")]);
    assert_eq!(cut_off.context(), [asked("q"), asked("Go on.")]);

    let popped = reasoned();
    popped.ask("pop", json!({}));
    assert_eq!(popped.context(), [asked("q")]);
    popped.append(&[reasoning("rs2"), output("msg2", "b")]);
    assert_eq!(popped.context(), [asked("q"), reasoning("rs2"), output("msg2", "b")]);

    let erased = reasoned();
    erased.erase(3);
    assert_eq!(erased.context(), [asked("q"), said("assistant", "[erased]")]);
}

#[test]
fn an_item_loses_its_id_with_its_reasoning() {
    let (reset, erased) = (reasoned(), reasoned());
    reset.ask("reset", json!({"keep_from": 3}));
    erased.erase(2);
    for chat in [reset, erased] {
        assert_eq!(chat.context().pop().unwrap(), unnamed(output("msg", "a")));
    }
}

#[test]
fn items_that_are_appended_one_by_one_are_still_one_response() {
    let history = [
        asked("q"),
        reasoning("rs"),
        function_call("a"),
        function_call("b"),
        output_of("a"),
        output_of("b"),
    ];
    let chat = Chat::new(OpenaiResponses);
    history.iter().for_each(|item| drop(chat.append(std::slice::from_ref(item))));
    assert_eq!(chat.context(), history);
}

#[test]
fn a_repeated_item_loses_its_id_and_a_trigger_stands_only_last() {
    let (message, trigger) = (output("msg", "a"), json!({"type": "compaction_trigger"}));
    let history = [
        asked("q"),
        message.clone(),
        trigger.clone(),
        asked("q"),
        message.clone(),
        trigger.clone(),
    ];
    let wanted = [asked("q"), message.clone(), asked("q"), unnamed(message), trigger];
    assert_eq!(Chat::of(OpenaiResponses, &history).context(), wanted);
}

#[test]
fn a_call_that_may_wait_gets_no_error_and_its_output_stays_where_it_came() {
    let mut history = vec![
        asked("q"),
        with(function_call("a"), "async", true),
        output("m1", "Started."),
        asked("Well?"),
    ];
    let chat = Chat::of(OpenaiResponses, &history);
    assert_eq!(chat.context(), history);
    history.extend([output("m2", "Not yet."), output_of("a")]);
    chat.append(&history[4..]);
    assert_eq!(chat.context(), history);
}

#[test]
fn what_a_program_made_is_cut_with_it_and_stands_alone_once_it_is_erased() {
    let caller = json!({"type": "program", "caller_id": "p"});
    let program = json!({"type": "program", "id": "pg", "call_id": "p", "code": "f()"});
    let ended = json!({"type": "program_output", "id": "po", "call_id": "p", "result": "3"});
    let made = |id| [function_call(id), output_of(id)].map(|it| with(it, "caller", caller.clone()));
    let history =
        [&[asked("q"), program][..], &made("a"), &made("b"), &[ended, output("m", "3")]].concat();
    for turns in 7..12 {
        let chat = Chat::of(OpenaiResponses, &history);
        chat.append(&small_talk(turns, 300));
        chat.send("compact", json!({"window": 5600}));
        let kept = chat.context().into_iter().filter(|item| history[1..].contains(item)).count();
        assert_eq!(kept, if turns < 10 { 7 } else { 0 });
    }
    let chat = Chat::of(OpenaiResponses, &history);
    chat.erase(2);
    let rest = [
        unnamed(function_call("a")),
        output_of("a"),
        function_call("b"),
        output_of("b"),
        output("m", "3"),
    ];
    assert_eq!(chat.context()[2..], rest);
}

#[test]
fn arguments_that_are_not_json_are_not_sent_again() {
    let cut_off = r#"{"path":"list.txt","text":"tape, bo"#;
    let calling = |arguments| {
        with(said("assistant", Value::Null), "tool_calls", json!([chat_call("a", arguments)]))
    };
    assert_eq!(Chat::of(OpenaiChat, &[calling(cut_off)]).context()[0], calling("{}"));
    let item = with(function_call("a"), "arguments", cut_off);
    assert_eq!(Chat::of(OpenaiResponses, &[item]).context()[0], function_call("a"));
}

#[test]
fn a_long_call_id_is_shortened_in_the_call_and_its_result() {
    let id = "x".repeat(70);
    let mut history = response(OpenaiChat, "", "", std::slice::from_ref(&id), &json!({}));
    history.push(answer(OpenaiChat, &id, "ok"));
    assert_eq!(
        Chat::of(OpenaiChat, &history).context()[1],
        answer(OpenaiChat, &format!("{}_1_1", &id[..36]), "ok")
    );
}

#[test]
fn the_nulls_of_a_dumped_model_are_left_out() {
    let nulls =
        |item, keys: &[&str]| keys.iter().fold(item, |item, key| with(item, key, Value::Null));
    let dumped = nulls(function_call("a"), &["async_", "caller", "namespace", "status"]);
    assert_eq!(Chat::of(OpenaiResponses, &[dumped]).context()[0], function_call("a"));
    let waits = Chat::of(OpenaiResponses, &[with(function_call("a"), "async_", true)]);
    assert_eq!(waits.context(), [with(function_call("a"), "async", true)]);
    let dumped =
        nulls(said("assistant", "a"), &["refusal", "audio", "function_call", "tool_calls"]);
    assert_eq!(Chat::of(OpenaiChat, &[dumped]).context(), [said("assistant", "a")]);
}

#[test]
fn with_a_setting_a_chat_alternates_after_a_compaction() {
    let chat = Chat::with(OpenaiChat, "context: {alternateRoles: true}");
    chat.append(&[said("system", "Be brief.")]);
    chat.append(&small_talk(30, 250));
    assert_eq!(chat.context().len(), 61);
    chat.ask("compact", json!({"window": 4096}));
    let context = chat.context();
    assert!(text(&context[1]["content"]).starts_with("A summary"));
    for (message, role) in context[1..].iter().zip(["user", "assistant"].iter().cycle()) {
        assert_eq!(message["role"], *role);
    }
}

#[test]
fn a_page_does_not_start_inside_a_round() {
    let calls =
        [reasoning("rs1"), function_call("a"), function_call("b"), output_of("a"), output_of("b")];
    let history =
        [&[asked("Count.")][..], &calls, &[reasoning("rs2"), output("m", "Nine.")]].concat();
    let chat = Chat::of(OpenaiResponses, &history);
    let lengths = (1..=8).map(|limit| chat.view(Select::default().limit(limit)).len());
    assert_eq!(lengths.collect::<Vec<_>>(), [2, 2, 8, 8, 8, 8, 8, 8]);
    assert_eq!(chat.it.session().transcript_with(&Select::default().limit(3)).unwrap().len(), 3);
}

#[test]
fn commentary_is_no_final_reply() {
    let say = |id, text, phase| with(output(id, text), "phase", phase);
    let chat = Chat::new(OpenaiResponses);
    let how = json!({"dialect": OpenaiResponses, "background": true, "messages": [asked("q")]});
    chat.ask("append", how);
    chat.append(&[say("a", "Let me look.", "commentary")]);
    chat.append(&[say("b", "Nothing new.", "commentary"), say("c", "NO_REPLY", "final_answer")]);
    assert_eq!(chat.ask("transcript", json!({}))["entries"], json!([]));
    let empty =
        chat.append(&[asked("q"), say("d", "Hm.", "commentary"), say("e", "", "final_answer")]);
    assert_eq!(empty["missing_reply"], true);
}

#[test]
fn a_refusal_has_failed_and_its_words_are_shown() {
    let part = said("assistant", json!([{"type": "refusal", "refusal": "No."}]));
    let field = with(said("assistant", Value::Null), "refusal", "No.");
    for (dialect, refusal) in [(OpenaiResponses, part), (OpenaiChat, field)] {
        let appended = Chat::new(dialect).append(&[refusal]);
        assert_eq!(
            (&appended["dispositions"], &appended["texts"]),
            (&json!(["failed"]), &json!(["No."]))
        );
    }
}

#[test]
fn one_message_under_the_default_dialect_does_not_change_that_of_the_summary() {
    let chat = Chat::of(OpenaiChat, &small_talk(2, 60));
    chat.ask("append", json!({"messages": [asked("Three.")]}));
    chat.ask("compact", json!({"summary": "Earlier.", "keep_from": 3}));
    assert_eq!(
        chat.context()[0],
        asked(
            "A summary of the earlier conversation:\n\n[From revisions 1 to 2 (2026-04-11)]\nEarlier."
        )
    );
}

#[test]
fn an_encrypted_item_is_stored_and_handed_back() {
    let envelope = json!({"__enc__": 1, "v": 1, "kid": "hkdf-v1", "payload": "gAAAA"});
    assert_eq!(Chat::of(OpenaiResponses, std::slice::from_ref(&envelope)).context(), [envelope]);
}

#[test]
fn a_message_that_its_dialect_cannot_see_gets_a_warning_that_says_what_it_looks_like() {
    let result = json!([{"type": "tool-result", "toolCallId": "a", "output": {"value": "x"}}]);
    let parts = |parts| json!({"role": "user", "parts": [parts]});
    for (dialect, message, looks_like) in [
        ("openai-chat", said("tool", result.clone()), "ModelMessage of the AI SDK"),
        ("pi", parts(words("Hello")), "UIMessage of the AI SDK"),
        ("pi", parts(json!({"text": "Hello"})), "Gemini"),
        ("anthropic", said("user", json!([{"text": "Hello"}])), "Bedrock"),
        ("openai-responses", json!({"type": "function_call_result", "callId": "a"}), "JavaScript"),
        ("openai-responses", json!({"type": "human", "data": {"content": "Hello"}}), "LangChain"),
        ("openai-chat", said("tool", "ok"), "without the id of its call"),
        ("pi", json!({"role": "user", "text": "Hello"}), "not in `content`"),
    ] {
        let messages = [asked("q"), message.clone(), message];
        let reply =
            Chat::new(OpenaiChat).ask("append", json!({"dialect": dialect, "messages": messages}));
        let [warning] = &reply["warnings"].as_array().unwrap()[..] else { panic!("{reply}") };
        let warning = text(warning);
        assert!(
            warning.starts_with("messages[1] and 1 more") && warning.contains(looks_like),
            "{warning}"
        );
    }
    let chat = Chat::new(OpenaiChat);
    assert_eq!(chat.append(&[asked("q")]).get("warnings"), None);
    let refused = chat.send("append", json!({"messages": [said("tool", result)]}));
    assert!(text(&refused["error"]["message"]).contains("AI SDK"), "{refused}");
}

#[test]
fn a_late_output_keeps_its_image() {
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,AAAA"});
    let chat = Chat::of(OpenaiResponses, &[asked("q"), function_call("a")]);
    chat.append(&[asked("Well?"), output("m", "It failed.")]);
    chat.append(&[with(output_of("a"), "output", json!([image]))]);
    let told = chat.context().pop().unwrap();
    assert_eq!((&told["role"], &told["content"][1]), (&json!("user"), &image));
}

#[test]
fn reasoning_stays_before_a_reference_to_what_followed_it() {
    let history = [asked("q"), reasoning("rs"), json!({"type": "item_reference", "id": "msg"})];
    assert_eq!(Chat::of(OpenaiResponses, &history).context(), history);
}
