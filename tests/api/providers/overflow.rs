//! The way out when a provider refuses a context as too long.

use serde_json::json;
use turnstore::Dialect::{Anthropic, OpenaiChat};
use turnstore::housekeeping::Housekeeper;
use turnstore::{Check, CompactionTrigger, FlushOutcome};

use super::rules::text;
use super::wire::*;
use super::{Chat, asked, said, small_talk};
use crate::support::*;

#[test]
fn an_overflow_frees_room_where_our_own_count_sees_no_need() {
    for tokens in [json!(null), json!(9500)] {
        let chat = Chat::of(Anthropic, &small_talk(3, 100));
        chat.append(&[
            asked("Read."),
            said("assistant", json!([tool_use("a")])),
            answer(Anthropic, "a", &filler(2900)),
        ]);
        assert_eq!(chat.send("compact", json!({"window": 8000}))["error"]["code"], "no_progress");
        let request = json!({"window": 8000, "overflow": true, "tokens": tokens, "key": "k"});
        let done = chat.ask("compact", request.clone());
        assert_eq!(
            (&done["trigger"], &done["trimmed"], &done["summarised"]),
            (&json!("overflow"), &json!([9]), &json!([]))
        );
        // The result is blamed for what the provider counted, and keeps what the target has room for.
        let [estimate, extra, target] =
            ["tokens_after", "extra_tokens_after", "target"].map(|it| done[it].as_u64().unwrap());
        assert!(estimate < 1200 && estimate + extra <= target && target <= 3000, "{done}");
        assert_eq!(chat.ask("compact", request), done);
        assert_eq!(
            chat.send("compact", json!({"window": 8000, "key": "k"}))["error"]["code"],
            "key_conflict"
        );
    }
}

#[test]
fn a_count_below_the_window_shows_that_the_real_limit_is_lower() {
    let chat = Chat::of(OpenaiChat, &small_talk(36, 250));
    let done = chat.ask("compact", json!({"window": 200_000, "overflow": true, "tokens": 9100}));
    assert!((2000..4550).contains(&done["tokens_after"].as_u64().unwrap()), "{done}");
}

#[test]
fn an_overflow_can_be_planned_and_summarised_by_the_runtime_whatever_the_settings_protect() {
    let chat = Chat::with(OpenaiChat, "summary: {lastResort: false}");
    chat.append(&small_talk(6, 900));
    let plan =
        chat.ask("plan_compaction", json!({"window": 8000, "overflow": true, "tokens": 9000}));
    let summaries = vec!["Earlier."; plan["segments"].as_array().unwrap().len()];
    let done = chat.ask("compact", json!({"plan": plan["plan"], "summaries": summaries}));
    assert_eq!((&done["trigger"], &done["tokens_before"]), (&json!("overflow"), &json!(9000)));
    assert!(done["tokens_after"].as_u64().unwrap() < 2000);
}

#[test]
fn an_input_too_large_for_the_window_is_shortened_and_the_history_stays() {
    let paste = asked(&format!("First words. {} Last words.", filler(40_000)));
    for (input, request, mark, ends) in [
        (
            paste,
            json!({"window": 32_768, "automatic": true}),
            "tokens of text",
            ("First words.", "Last words."),
        ),
        (
            file(Anthropic, 900),
            json!({"window": 32_768, "overflow": true}),
            "1 attachment",
            ("Read this.", "]"),
        ),
    ] {
        let chat = Chat::of(Anthropic, &small_talk(3, 100));
        chat.append(std::slice::from_ref(&input));
        assert_eq!(chat.ask("compact", request)["trimmed"], json!([7]));
        let context = chat.context();
        let left = text(&context[6]["content"]);
        assert!(
            left.starts_with(ends.0) && left.contains(mark) && left.ends_with(ends.1),
            "{left}"
        );
        assert_eq!(context[..6], small_talk(3, 100));
        assert_eq!(chat.ask("transcript", json!({}))["entries"][6]["message"], input);
    }
}

#[test]
fn overflows_end_in_an_error_once_nothing_is_left_and_never_take_the_waiting_question() {
    let chat = Chat::of(OpenaiChat, &small_talk(20, 300));
    chat.append(&[asked("What time is it?")]);
    let mut replies =
        (0..12).map(|_| chat.send("compact", json!({"window": 8000, "overflow": true})));
    let refused = replies.find(|reply| reply["ok"] == false).unwrap();
    assert_eq!(refused["error"]["code"], "context_overflow");
    assert_eq!(chat.context().pop().unwrap(), asked("What time is it?"));
}

#[test]
fn the_list_of_modified_files_cannot_fill_the_window() {
    let it = Fixture::new();
    for file in 0..900 {
        let path = format!("crates/server/src/handlers/generated/endpoint_{file}.rs");
        it.session().append(&[call(&["a"], "write", &path), result("a", "ok")]).unwrap();
    }
    let done = it.session().compact(&Check::new(8192), turnstore::Compact::Automatic).unwrap();
    let list =
        texts(it.session().context()).into_iter().find(|it| it.starts_with("Files")).unwrap();
    assert!(done.tokens_after < 6144 && list.ends_with("for which there is no room)"));
}

#[test]
fn a_count_needs_an_overflow() {
    let chat = Chat::of(OpenaiChat, &small_talk(1, 1));
    for fields in [
        json!({"window": 8000, "tokens": 9000}),
        json!({"window": 8000, "overflow": true, "tokens": 0}),
    ] {
        assert!(text(&chat.send("compact", fields)["error"]["message"]).contains("tokens: "));
    }
}

#[tokio::test]
async fn the_housekeeper_flushes_first_and_hands_out_the_smaller_context() {
    let chat = Chat::of(OpenaiChat, &small_talk(12, 300));
    let (session, check) = (chat.it.session().into(), Check::new(8000).refused_tokens(12_000));
    let prepared = Housekeeper::default().after_overflow(&session, &check).await.unwrap();
    assert_eq!(prepared.flushed.unwrap().flush.outcome, Some(FlushOutcome::Completed));
    assert_eq!(prepared.compaction.unwrap().trigger, CompactionTrigger::Overflow);
    assert!(!prepared.verdict.compact && tokens(&prepared.context) < 1800);
}

#[tokio::test]
async fn the_flush_after_an_overflow_does_not_get_the_context_that_was_refused() {
    let chat = Chat::of(OpenaiChat, &small_talk(12, 300));
    let model = Scripted::saying("local/small", "NO_REPLY");
    let (session, check) = (chat.it.session().into(), Check::new(8000).refused_tokens(12_000));
    Housekeeper::default().model(model.clone()).after_overflow(&session, &check).await.unwrap();
    let flush = crate::support::said(&model.requests()[0]);
    assert!(flush.contains("Question 11") && flush.len() < 2000 * 4, "{}", flush.len());
}

#[test]
fn an_overflow_is_not_put_down_to_the_providers_own_summary_which_cannot_go() {
    let recap = json!({"type": "compaction", "id": "cmp", "encrypted_content": "c2VhbGVk"});
    let chat = Chat::of(turnstore::Dialect::OpenaiResponses, std::slice::from_ref(&recap));
    chat.append(&small_talk(20, 300));
    let done = chat.ask("compact", json!({"window": 32_000, "overflow": true}));
    assert!(done["tokens_after"].as_u64().unwrap() < 3000, "{done}");
    assert_eq!((&chat.context()[0], &chat.check(32_000)["compact"]), (&recap, &json!(false)));
}

#[test]
fn the_users_words_beside_a_result_are_shortened_like_any_input() {
    let paste = words(&format!("Stop, use this: {}", filler(40_000)));
    for (beside, result) in
        [(paste.clone(), 1), (paste, 40_000), (file(Anthropic, 900)["content"][0].clone(), 1)]
    {
        let chat = Chat::of(Anthropic, &small_talk(5, 100));
        let input = said("user", json!([tool_result("a", filler(result)), beside]));
        chat.append(&[asked("Go."), said("assistant", json!([tool_use("a")])), input]);
        let done = chat.ask("compact", json!({"window": 32_000, "overflow": true}));
        assert_eq!((&done["trimmed"], &done["summarised"]), (&json!([13]), &json!([])));
        let last = chat.context().pop().unwrap();
        let left = text(&last["content"][1]["text"]);
        assert!(
            left.contains("too large") && left.starts_with("Stop") == (beside["type"] == "text")
        );
    }
}
