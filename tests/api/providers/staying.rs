//! What a provider needs to find in a context after any number of compactions.

use serde_json::{Value, json};
use turnstore::Dialect::{Anthropic, OpenaiChat, OpenaiResponses};

use super::wire::*;
use super::{Chat, asked, said, small_talk};
use crate::support::*;

/// The context after each of three cycles that summarise all that came before.
fn cycles(chat: &Chat) -> Vec<Vec<Value>> {
    let cycle = |_| {
        chat.append(&small_talk(30, 250));
        let done = chat.ask("compact", json!({"window": 8192, "automatic": true}));
        assert!(done["tokens_after"].as_u64() <= done["target"].as_u64(), "{done}");
        chat.context()
    };
    (0..3).map(cycle).collect()
}

#[test]
fn anthropics_own_summary_stays_before_ours_with_the_call_beside_it() {
    let signed =
        json!({"type": "compaction", "content": "The deadline is 3 May.", "signature": "s"});
    let unsigned = json!({"type": "compaction", "content": "The deadline is 3 May."});
    for (block, place) in [(signed, 0), (unsigned, 1)] {
        let recap = said("assistant", json!([block, tool_use("a")]));
        let chat = Chat::of(Anthropic, &[asked("q"), recap.clone(), answer(Anthropic, "a", "ok")]);
        for context in cycles(&chat) {
            assert_eq!(context[place..][..2], [recap.clone(), answer(Anthropic, "a", "ok")]);
        }
    }
}

#[test]
fn openais_own_summary_and_the_settings_in_force_stay_and_no_two_updates_touch() {
    let recap = json!({"type": "compaction", "id": "cmp", "encrypted_content": "c2VhbGVk"});
    let update = |key: &str, value: Value| json!({"type": "configuration_update", key: value});
    let format = update("text", json!({"format": {"type": "text"}}));
    let [low, high] = ["low", "high"].map(|effort| update("reasoning", json!({"effort": effort})));
    let history =
        [recap.clone(), low, asked("a"), format.clone(), asked("b"), high.clone(), asked("c")];
    for context in cycles(&Chat::of(OpenaiResponses, &history)) {
        let is_update = |it: &&Value| it["type"] == "configuration_update";
        assert_eq!(context.iter().filter(is_update).collect::<Vec<_>>(), [&format, &high]);
        assert!(context[0] == recap && context[2]["role"] == "user");
    }
}

#[test]
fn a_providers_summary_gives_way_only_where_nothing_else_would_fit() {
    let recap = json!({"type": "compaction", "content": filler(9000), "signature": "s"});
    let chat = Chat::of(Anthropic, &[said("assistant", json!([recap])), asked("Go on.")]);
    let done = chat.ask("compact", json!({"window": 8192, "automatic": true}));
    assert_eq!((&done["summarised"], &done["last_resort"]), (&json!([[1, 1]]), &json!(true)));
}

#[test]
fn the_definitions_that_a_tool_search_loaded_stay_whole() {
    let tools =
        json!([{"type": "function", "name": "crm", "description": filler(300), "parameters": {}}]);
    let reference = json!({"type": "tool_reference", "tool_name": "crm"});
    let found = json!({"type": "tool_search_tool_search_result", "tool_references": [reference]});
    let search = |execution| {
        vec![
            json!({"type": "tool_search_call", "call_id": "s", "execution": execution, "arguments": {}}),
            json!({"type": "tool_search_output", "call_id": "s", "execution": execution, "tools": tools}),
        ]
    };
    for (dialect, search) in [
        (OpenaiResponses, search("client")),
        (OpenaiResponses, search("server")),
        (
            Anthropic,
            vec![
                said("assistant", json!([tool_use("s")])),
                said("user", json!([tool_result("s", json!([reference, words(&filler(300))]))])),
            ],
        ),
        (
            Anthropic,
            vec![said(
                "assistant",
                json!([
                    {"type": "server_tool_use", "id": "s", "name": "tool_search_tool_regex", "input": {}},
                    {"type": "tool_search_tool_result", "tool_use_id": "s", "content": found},
                ]),
            )],
        ),
    ] {
        let chat = Chat::of(dialect, &[&[asked("Find a tool.")], &search[..]].concat());
        for context in cycles(&chat) {
            assert!(context.windows(search.len()).any(|it| it == search), "{search:?}");
        }
    }
}

#[test]
fn a_shortened_reply_is_one_that_its_provider_accepts() {
    let essay = filler(3500);
    let part = json!({"type": "output_text", "text": essay, "annotations": []});
    let item = json!({"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]});
    for (dialect, reply) in [
        (Anthropic, vec![said("assistant", json!([thinking("s"), words(&essay)]))]),
        (OpenaiChat, vec![said("assistant", essay.as_str())]),
        (OpenaiResponses, vec![json!({"type": "reasoning", "id": "r", "summary": []}), item]),
    ] {
        let chat = Chat::of(dialect, &small_talk(12, 400));
        chat.append(&[&[asked("Write it.")], &reply[..], &[asked("Fix it.")]].concat());
        chat.ask("compact", json!({"window": 8192, "automatic": true}));
        let left = chat.context().into_iter().nth_back(1).unwrap();
        assert!(left["role"] == "assistant" && left.to_string().contains("see revision"), "{left}");
        assert_eq!(left["content"][0]["type"] == "output_text", dialect == OpenaiResponses);
    }
}

#[test]
fn thinking_goes_when_a_compaction_takes_away_the_list_before_it() {
    let read =
        |id, text: &str| [said("assistant", json!([tool_use(id)])), answer(Anthropic, id, text)];
    let chat = Chat::of(Anthropic, &[asked("Go.")]);
    chat.append(&read("a", &format!("{} some_name {}", filler(5000), filler(2000))));
    chat.ask("compact", json!({"window": 8192}));
    assert!(chat.context()[0]["content"].as_str().unwrap().ends_with("\nsome_name"));
    chat.append(&[
        said("assistant", json!([thinking("s"), words("It is some_name.")])),
        asked("More."),
    ]);
    chat.append(&read("b", &filler(7000)));
    let done = chat.ask("compact", json!({"window": 8192}));
    let context = json!(chat.context()).to_string();
    assert_eq!(done["summarised"], json!([]));
    assert!(!context.contains("Names no longer") && !context.contains("signature"), "{context}");
}

#[test]
fn a_trimmed_call_keeps_the_thinking_before_it_and_takes_what_is_behind() {
    let write =
        json!({"type": "tool_use", "id": "a", "name": "write", "input": {"text": filler(7000)}});
    let history = [
        asked("Go."),
        said("assistant", json!([thinking("before"), write])),
        answer(Anthropic, "a", "ok"),
        said("assistant", json!([thinking("behind"), words("Done.")])),
        asked("Thanks."),
    ];
    let chat = Chat::of(Anthropic, &history);
    assert_eq!(chat.ask("compact", json!({"window": 8192}))["trimmed"], json!([2]));
    let context = chat.context();
    assert_eq!(context[1]["content"][0], thinking("before"));
    assert_eq!(context[3]["content"], json!([words("Done.")]));
}
