//! The right context for each kind of history that Anthropic would refuse.

use serde_json::{Value, json};
use turnstore::Dialect::Anthropic;
use turnstore::{FlushId, Select};

use super::rules::{blocks, is_thinking, text};
use super::wire::*;
use super::{Chat, asked, said, small_talk, values};
use crate::support::*;

fn reply<const N: usize>(blocks: [Value; N]) -> Value {
    said("assistant", blocks.to_vec())
}

fn input<const N: usize>(blocks: [Value; N]) -> Value {
    said("user", blocks.to_vec())
}

fn signatures(messages: &[Value]) -> Vec<String> {
    let thoughts = messages.iter().flat_map(blocks).filter(is_thinking);
    thoughts.map(|block| text(&block["signature"]).to_owned()).collect()
}

fn thoughtful(chat: &Chat, turns: std::ops::Range<usize>) {
    for turn in turns {
        chat.append(&[asked("Why?"), reply([thinking(&format!("s{turn}")), words(&filler(250))])]);
    }
}

#[test]
fn a_summary_takes_the_thinking_behind_it_and_later_thinking_stays() {
    let chat = Chat::new(Anthropic);
    thoughtful(&chat, 0..12);
    chat.ask("compact", json!({"window": 4000}));
    assert_eq!(signatures(&chat.context()), [""; 0]);
    thoughtful(&chat, 12..14);
    assert_eq!(signatures(&chat.context()), ["s12", "s13"]);
    let raw = chat.it.session().context_with(&Select::default().raw(true)).unwrap();
    assert_eq!(signatures(&values(&raw)), ["s7", "s8", "s9", "s10", "s11", "s12", "s13"]);
}

#[test]
fn the_round_in_progress_keeps_its_thinking_until_it_is_over() {
    let chat = Chat::new(Anthropic);
    thoughtful(&chat, 0..12);
    chat.append(&[
        asked("Look."),
        reply([thinking("now"), tool_use("a")]),
        answer(Anthropic, "a", "ok"),
    ]);
    chat.ask("compact", json!({"window": 4000}));
    assert_eq!(signatures(&chat.context()), ["now"]);
    chat.append(&[reply([thinking("next"), words("Done.")])]);
    assert_eq!(signatures(&chat.context()), ["next"]);
}

#[test]
fn a_trim_an_erasure_and_a_reset_take_only_the_thinking_behind_them() {
    let chat = Chat::new(Anthropic);
    thoughtful(&chat, 0..3);
    chat.append(&[reply([thinking("call"), tool_use("a")]), answer(Anthropic, "a", &filler(9000))]);
    chat.ask("compact", json!({"window": 8000}));
    thoughtful(&chat, 3..4);
    assert_eq!(signatures(&chat.context()), ["s0", "s1", "s2", "call", "s3"]);
    chat.erase(5);
    thoughtful(&chat, 4..5);
    assert_eq!(signatures(&chat.context()), ["s0", "s1", "s4"]);
    chat.ask("rewind", json!({"to": 6}));
    assert_eq!(signatures(&chat.context()), ["s0", "s1"]);
    chat.ask("reset", json!({"keep_from": 3}));
    thoughtful(&chat, 5..7);
    chat.ask("pop", json!({}));
    assert_eq!(signatures(&chat.context()), ["s5"]);
}

#[test]
fn a_setting_keeps_stale_thinking() {
    let chat = Chat::with(Anthropic, "context: {dropStaleThinking: false}");
    thoughtful(&chat, 0..12);
    chat.ask("compact", json!({"window": 4000}));
    assert_eq!(signatures(&chat.context()), ["s7", "s8", "s9", "s10", "s11"]);
}

#[test]
fn a_flush_view_has_its_own_thinking_and_none_of_the_sessions() {
    let chat = Chat::new(Anthropic);
    chat.append(&[
        asked("Look."),
        reply([thinking("open"), tool_use("a")]),
        answer(Anthropic, "a", "ok"),
    ]);
    let flush =
        chat.ask("begin_flush", json!({"window": 8000, "phase": "preflight", "force": true}));
    let view = || signatures(&chat.view(Select::default().flush(FlushId(4))));
    assert_eq!(view(), [""; 0]);
    let messages = [asked("Save."), reply([thinking("own"), words("NO_REPLY")])];
    chat.ask(
        "append",
        json!({"flush": flush["flush"], "dialect": Anthropic, "messages": messages}),
    );
    assert_eq!((view(), signatures(&chat.context())), (vec!["own".into()], vec!["open".into()]));
}

#[test]
fn thinking_that_led_to_nothing_is_left_out_and_stays_out() {
    let cut_off = with(reply([thinking("cut"), words("")]), "stop_reason", "max_tokens");
    let chat = Chat::of(Anthropic, &[asked("q"), cut_off]);
    assert_eq!(chat.context(), [asked("q")]);
    chat.append(&[reply([thinking("again"), words("a"), thinking("cut too")])]);
    assert_eq!(chat.context(), [asked("q"), reply([thinking("again"), words("a")])]);
}

#[test]
fn blank_text_goes_unless_it_holds_thinking_in_its_place() {
    let spaced = |space| reply([thinking("1"), words(space), thinking("2"), words("a")]);
    let history = [
        asked(""),
        spaced("\n\n"),
        input([words(" "), words("q")]),
        spaced(""),
        input([words(" ")]),
    ];
    let wanted =
        [asked("(empty)"), spaced("\n\n"), input([words("q")]), spaced(" "), asked("(empty)")];
    assert_eq!(Chat::of(Anthropic, &history).context(), wanted);
}

#[test]
fn only_the_newest_cache_marks_stay() {
    let marked = input([with(words("q"), "cache_control", json!({"type": "ephemeral"}))]);
    for (settings, kept) in [("", 2), ("context: {cacheMarks: 1}", 1)] {
        let chat = Chat::with(Anthropic, settings);
        (0..5).for_each(|_| drop(chat.append(&[marked.clone(), reply([words("a")])])));
        let has_mark: Vec<_> = chat.context().iter().step_by(2).map(|it| *it == marked).collect();
        assert_eq!(has_mark, (0..5).map(|turn| turn >= 5 - kept).collect::<Vec<_>>());
    }
}

#[test]
fn results_come_before_the_users_words_in_a_message_and_across_messages() {
    let (a, b, hurry) = (tool_result("a", "1"), tool_result("b", "2"), words("Hurry."));
    let chat = Chat::of(Anthropic, &[asked("q"), reply([tool_use("a"), tool_use("b")])]);
    chat.append(&[input([hurry.clone(), a.clone()])]);
    assert_eq!(chat.context()[3], input([a.clone(), hurry.clone()]));
    chat.append(&[input([b.clone()])]);
    assert_eq!(chat.context()[2..], [input([a]), input([b]), input([hurry])]);
}

#[test]
fn a_repeated_or_malformed_id_is_replaced_in_the_call_and_its_result() {
    let round = |id| [reply([tool_use(id)]), answer(Anthropic, id, "ok")];
    let history =
        [&[asked("q")][..], &round("call_0"), &round("call_0"), &round("read:0")].concat();
    let wanted = [&[asked("q")][..], &round("call_0"), &round("call_0_4_0"), &round("read0_6_0")];
    assert_eq!(Chat::of(Anthropic, &history).context(), wanted.concat());
}

#[test]
fn a_result_has_the_toolset_of_its_call() {
    let call = |id| reply([with(tool_use(id), "toolset_name", "computer")]);
    let chat =
        Chat::of(Anthropic, &[asked("q"), call("a"), answer(Anthropic, "a", "ok"), call("b")]);
    let toolset = |at: usize| chat.context()[at]["content"][0]["toolset_name"].clone();
    assert_eq!([toolset(2), toolset(4)], ["computer"; 2]);
    chat.erase(2);
    assert_eq!(toolset(2), Value::Null);
}

#[test]
fn a_search_stays_open_for_the_provider_but_not_past_the_users_words() {
    let searching = reply([words("Searching."), search("s")]);
    let chat =
        Chat::of(Anthropic, &[asked("q"), with(searching.clone(), "stop_reason", "pause_turn")]);
    assert_eq!(chat.context()[1], searching);
    chat.append(&[asked("Never mind.")]);
    assert_eq!(chat.context()[1], reply([words("Searching.")]));
}

fn search_across_responses() -> Chat {
    let first = reply([words(&filler(250)), search("s"), tool_use("a")]);
    let second = reply([found("s"), citing("s")]);
    Chat::of(Anthropic, &[asked("q"), first, answer(Anthropic, "a", "ok"), second])
}

#[test]
fn no_cut_parts_a_search_from_its_result() {
    for turns in 8..12 {
        let chat = search_across_responses();
        let cut = chat.send("compact", json!({"summary": "Earlier.", "keep_from": 4}));
        assert_eq!(cut["error"]["code"], "splits_tool_call");
        chat.append(&small_talk(turns, 300));
        chat.send("compact", json!({"window": 6000}));
        let sent = json!(chat.context()).to_string();
        assert_eq!(sent.contains("server_tool_use"), sent.contains("web_search_tool_result"));
        assert_eq!(sent.contains("server_tool_use"), turns < 10);
    }
}

#[test]
fn erasing_a_search_takes_its_result_and_the_citations_of_that() {
    let chat = search_across_responses();
    chat.erase(2);
    assert_eq!(chat.context()[3], reply([words("It is so.")]));
}

#[test]
fn a_citation_goes_with_the_result_that_it_points_at() {
    let result =
        json!({"type": "search_result", "source": "kb", "content": [words(&filler(3000))]});
    let citation =
        json!({"type": "search_result_location", "source": "kb", "search_result_index": 0});
    let cites = reply([with(words("It is so."), "citations", json!([citation]))]);
    let history =
        [asked("q"), reply([tool_use("a")]), input([tool_result("a", json!([result]))]), cites];
    let chat = Chat::of(Anthropic, &history);
    assert_eq!(chat.context(), history);
    for id in ["b", "c", "d"] {
        chat.append(&[asked("More."), reply([tool_use(id)]), answer(Anthropic, id, "ok")]);
    }
    assert_eq!(chat.ask("compact", json!({"window": 32768}))["trimmed"], json!([3]));
    assert_eq!(chat.context()[3], reply([words("It is so.")]));
}

#[test]
fn a_system_message_ends_the_users_input_even_after_a_compaction() {
    let terse = said("system", "Be terse.");
    let chat = Chat::of(Anthropic, &[terse.clone(), asked("q"), reply([words("a")])]);
    assert_eq!(chat.context()[..2], [asked("q"), terse.clone()]);
    chat.append(&small_talk(12, 250));
    chat.ask("compact", json!({"window": 4000}));
    assert_eq!(chat.context()[1..3], [asked("Question 7"), terse]);
}

#[test]
fn a_reset_that_keeps_a_reply_first_gets_an_opening() {
    let round = [reply([tool_use("a")]), answer(Anthropic, "a", "ok")];
    let chat = Chat::of(Anthropic, &[&[asked("q")][..], &round].concat());
    chat.ask("reset", json!({"keep_from": 2}));
    assert_eq!((&chat.context()[0]["role"], &chat.context()[1..]), (&json!("user"), &round[..]));
    assert_eq!(chat.it.session().transcript().unwrap().len(), 2);
}

#[test]
fn the_providers_own_summary_outlasts_ours_and_stands_first() {
    let recap = reply([json!({"type": "compaction", "content": "So far.", "signature": "s"})]);
    let chat = Chat::of(Anthropic, &[asked("q"), recap.clone()]);
    chat.append(&small_talk(14, 250));
    chat.ask("compact", json!({"window": 4000}));
    assert_eq!(chat.context()[0], recap);
}

#[test]
fn the_later_result_of_a_running_tool_stays_where_it_came_even_without_its_call() {
    let result = |text, status| input([with(tool_result("a", text), "status", status)]);
    let (started, ended) = (result("Started.", "running"), result("3 tests failed.", "completed"));
    let history =
        [asked("Test."), reply([tool_use("a")]), started, reply([words("Running.")]), ended];
    let chat = Chat::new(Anthropic);
    history.iter().for_each(|message| drop(chat.append(std::slice::from_ref(message))));
    assert_eq!(chat.context(), history);
    chat.ask("compact", json!({"summary": "Earlier.", "keep_from": 4}));
    assert!(text(&chat.context()[2]["content"]).ends_with("call a]\n3 tests failed."));
}

#[test]
fn a_result_after_the_model_has_gone_on_changes_nothing_before_it() {
    let chat = Chat::of(Anthropic, &[asked("q"), reply([tool_use("a")])]);
    chat.append(&[reply([thinking("s"), words("The tool failed.")])]);
    let before = chat.context();
    chat.append(&[answer(Anthropic, "a", "Late.")]);
    let told = asked("[turnstore: a result of the earlier tool call a]\nLate.");
    assert_eq!(chat.context(), [before, vec![told]].concat());
}

#[test]
fn a_pause_is_no_final_reply_and_a_refusal_has_failed() {
    let chat = Chat::new(Anthropic);
    let paused = with(reply([words("Searching."), search("s")]), "stop_reason", "pause_turn");
    let how = json!({"dialect": Anthropic, "background": true, "messages": [asked("q"), paused]});
    assert_eq!(chat.ask("append", how)["texts"], json!([null, ""]));
    let paused =
        chat.append(&[asked("q"), with(reply([search("t")]), "stop_reason", "pause_turn")]);
    assert_eq!(paused["missing_reply"], false);
    let refused = chat.append(&[with(reply([words("Step one")]), "stop_reason", "refusal")]);
    assert_eq!(
        (&refused["dispositions"], &refused["missing_reply"]),
        (&json!(["failed"]), &json!(true))
    );
}

#[test]
fn a_citation_by_number_does_not_move_to_another_document() {
    let document =
        |data| input([json!({"type": "document", "source": {"type": "text", "data": data}})]);
    let citation = json!({"type": "char_location", "document_index": 0, "document_title": null});
    let cites = reply([with(words("So."), "citations", json!([citation]))]);
    let chat = Chat::of(Anthropic, &[document("The first."), document("B"), cites.clone()]);
    let last = || values(&chat.it.session().context().unwrap()).pop().unwrap();
    assert_eq!(last(), cites);
    chat.erase(1);
    assert_eq!(last(), reply([words("So.")]));
}
