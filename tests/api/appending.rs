//! Appends: what is stored, what is acknowledged, and what the user sees of it.

use serde_json::json;
use turnstore::{
    Append, AsyncStore, Dialect, Disposition, ErrorCode, Expects, Reader, Revision, Select, Store,
};

use crate::support::*;

fn failed(text: &str) -> String {
    json!({"role": "assistant", "content": text, "stopReason": "error", "errorMessage": "overloaded"}).to_string()
}

#[test]
fn a_message_stays_byte_exact_across_a_restart() {
    let mut it = Fixture::new();
    let odd = "{ \"zeta\" : 1.50,\n \"role\":\"user\", \"content\":\"caf\\u00e9 \\/ Bearer abc\", \"n\": 1e400 }";
    it.session().append(&[odd]).unwrap();
    it.restart();
    assert_eq!(jsons(it.session().transcript()), [odd]);
    assert_eq!(jsons(it.session().context()), [odd]);
    assert_eq!(texts(it.session().context()), ["café / Bearer abc"]);
    assert!(!serde_json::to_string(&it.session().context().unwrap()).unwrap().contains('\n'));
}

#[test]
fn a_request_with_one_bad_message_writes_nothing() {
    let it = Fixture::new();
    let error = it.session().append(&[user("fine"), "{".to_owned()]).unwrap_err();
    assert!(error.to_string().starts_with("messages[1]: "), "{error}");
    assert_eq!(code(it.session().row()), ErrorCode::NoSuchSession);
}

#[test]
fn of_writers_that_expect_the_same_revision_one_wins() {
    let it = Fixture::new();
    let first = it.session().expecting(Revision(0));
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> =
            (0..8).map(|_| scope.spawn(|| first.append(&[user("first")]))).collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap().map_err(|error| error.code()))
            .collect()
    });
    assert_eq!(
        outcomes.iter().filter(|outcome| **outcome == Err(ErrorCode::RevisionConflict)).count(),
        7
    );
    assert_eq!(it.session().row().unwrap().messages, 1);
}

#[test]
fn concurrent_writers_keep_each_session_in_order() {
    let mut it = Fixture::new();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let session = it.store.session(format!("s{writer}")).unwrap();
            scope.spawn(move || {
                (0..150).for_each(|n| drop(session.append(&[user(&n.to_string())]).unwrap()))
            });
        }
    });
    it.restart();
    let wanted: Vec<_> = (0..150).map(|n| n.to_string()).collect();
    for reader in [it.store.reader(), Reader::open(it.path()).unwrap()] {
        for writer in 0..8 {
            assert_eq!(texts(reader.session(format!("s{writer}")).unwrap().transcript()), wanted);
        }
    }
}

#[test]
fn a_reader_shows_one_moment_until_it_is_refreshed() {
    let it = Fixture::new();
    it.session().append(&[user("one")]).unwrap();
    let reader = Reader::open(it.path()).unwrap();
    it.session().append(&[user("two")]).unwrap();
    assert_eq!(texts(reader.session("s").unwrap().transcript()), ["one"]);
    reader.refresh().unwrap();
    assert_eq!(texts(reader.session("s").unwrap().transcript()), ["one", "two"]);
}

#[test]
fn a_reader_never_creates_a_store() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(code(Reader::open(folder.path().join("none"))), ErrorCode::NoStore);
    assert!(!folder.path().join("none").exists());
}

#[test]
fn a_closed_store_says_so_and_lets_the_next_writer_in() {
    let it = Fixture::new();
    let session = it.session();
    it.store.close().unwrap();
    assert_eq!(code(session.append(&[user("late")])), ErrorCode::MustReopen);
    Store::open(it.path()).unwrap().session("s").unwrap().append(&[user("next")]).unwrap();
}

#[test]
fn order_is_by_revision_and_write_time_never_decreases() {
    let it = Fixture::new();
    it.session().append(&[user("first")]).unwrap();
    it.wait(-3600);
    it.session().append(&[user("second")]).unwrap();
    let entries = it.session().transcript().unwrap();
    assert_eq!((entries[0].text(), entries[0].time()), ("first", entries[1].time()));
}

#[tokio::test]
async fn async_appends_leave_the_executor_free() {
    let folder = tempfile::tempdir().unwrap();
    let (entered, has_entered) = tokio::sync::oneshot::channel();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let gate = std::sync::Mutex::new(Some((entered, released)));
    // The append stalls inside the store until this test, on the only executor thread, lets it go.
    let options = turnstore::Options::default().token_counter(move |_| {
        let (entered, released) = gate.lock().unwrap().take().unwrap();
        entered.send(()).unwrap();
        released.recv().map_or(0, |()| 7)
    });
    let session =
        AsyncStore::open_with(folder.path(), options).await.unwrap().session("s").unwrap();
    let meanwhile = async { has_entered.await.map(|()| release.send(())) };
    let (appended, _) = tokio::join!(session.append([user("Hello")]), meanwhile);
    assert_eq!(appended.unwrap().revision, Revision(1));
    assert_eq!(session.row().await.unwrap().projected_tokens, 7);
}

#[test]
fn silence_emptiness_and_failure_are_three_recorded_outcomes() {
    let mut it = Fixture::new();
    it.session()
        .append(&[user("NO_REPLY"), reply("NO_REPLY"), reply(" "), failed("Half an ans")])
        .unwrap();
    it.restart();
    let all = it.session().transcript_with(&Select::default().silent(true)).unwrap();
    let outcomes: Vec<_> = all.iter().map(|entry| (entry.disposition(), entry.text())).collect();
    use Disposition::{Empty, Failed, Silent};
    assert_eq!(
        outcomes,
        [(None, "NO_REPLY"), (Some(Silent), ""), (Some(Empty), ""), (Some(Failed), "Half an ans")]
    );
}

#[test]
fn a_silent_message_is_in_the_context_but_not_the_transcript() {
    let it = Fixture::new();
    it.session().append(&[user("Hi"), reply("NO_REPLY"), reply("NO_REPLY\nHello")]).unwrap();
    assert_eq!(texts(it.session().transcript()), ["Hi", "Hello"]);
    assert_eq!(texts(it.session().context()), ["Hi", "NO_REPLY", "NO_REPLY\nHello"]);
    assert_eq!(jsons(it.session().transcript())[1], reply("NO_REPLY\nHello"));
}

#[test]
fn what_a_turn_expects_decides_whether_its_reply_is_missing() {
    let mut it = Fixture::new();
    let table = [
        (Expects::Optional, [false, false, false, false]),
        (Expects::Required, [false, false, true, true]),
        (Expects::Result, [false, true, true, true]),
    ];
    for (expects, missing) in table {
        for (last, missing) in
            [reply("Yes"), reply("NO_REPLY"), reply(""), failed("")].into_iter().zip(missing)
        {
            it.session()
                .append_with(&[user("Well?")], &Append::default().expects(expects))
                .unwrap();
            assert!(!it.session().append(&[call(&["c"], "read", "a")]).unwrap().missing_reply);
            it.session().append(&[result("c", "ok")]).unwrap();
            assert_eq!(
                it.session().append(&[&last]).unwrap().missing_reply,
                missing,
                "{expects:?} {last}"
            );
        }
    }
    // It holds for the whole turn, across a restart too, and no longer.
    it.session()
        .append_with(&[user("Well?")], &Append::default().expects(Expects::Result))
        .unwrap();
    it.restart();
    assert!(it.session().append(&[reply("NO_REPLY")]).unwrap().missing_reply);
    assert!(!it.session().append(&[user("And?"), reply("NO_REPLY")]).unwrap().missing_reply);
}

#[test]
fn a_background_turn_shows_only_a_visible_final_reply() {
    let it = Fixture::new();
    let background = Append::default().background(true);
    let narration = json!({"role": "assistant", "content": [
        {"type": "text", "text": "Looking."}, {"type": "toolCall", "id": "c", "name": "read", "arguments": {}}]});
    for last in [reply("Found it."), reply(""), failed("Fou")] {
        it.session().append_with(&[user("Check.")], &background).unwrap();
        assert_eq!(
            it.session().append(&[narration.to_string()]).unwrap().texts,
            [Some(String::new())]
        );
        assert!(!it.session().append(&[result("c", "data"), last]).unwrap().missing_reply);
    }
    it.session().append(&[user("Thanks.")]).unwrap();
    assert_eq!(texts(it.session().transcript()), ["Found it.", "Thanks."]);
    assert_eq!(texts(it.session().context())[..4], ["Check.", "Looking.", "data", "Found it."]);
}

#[test]
fn the_items_of_one_response_count_as_one_message() {
    let it = Fixture::new();
    let how = Append::default().dialect(Dialect::OpenaiResponses).background(true);
    let says = |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    let thinks = json!({"type": "reasoning", "id": "rs", "summary": []});
    let calls = json!({"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"});
    let answers = json!({"type": "function_call_output", "call_id": "c", "output": "data"});
    let append = |items: &[&serde_json::Value], how: &Append| {
        it.session()
            .append_with(&items.iter().map(|item| item.to_string()).collect::<Vec<_>>(), how)
            .unwrap()
    };
    append(
        &[
            &json!({"role": "user", "content": "Check."}),
            &thinks,
            &says("Looking."),
            &calls,
            &answers,
        ],
        &how,
    );
    append(&[&thinks, &says("Found it.")], &how);
    assert_eq!(texts(it.session().transcript()), ["Found it."]);

    let how = Append::default().dialect(Dialect::OpenaiResponses);
    assert!(
        !append(&[&json!({"role": "user", "content": "Well?"}), &says("Yes."), &thinks], &how)
            .missing_reply
    );
    assert!(
        append(&[&json!({"role": "user", "content": "Well?"}), &thinks, &says("")], &how)
            .missing_reply
    );
}

#[test]
fn the_reasoning_of_a_silent_response_is_silent_too() {
    let it = Fixture::new();
    let items = [
        json!({"role": "user", "content": "Anything?"}),
        json!({"type": "reasoning", "id": "r", "summary": []}),
        json!({"role": "assistant", "content": "NO_REPLY"}),
    ];
    let how = Append::default().dialect(Dialect::OpenaiResponses);
    it.session().append_with(&items.map(|item| item.to_string()), &how).unwrap();
    assert_eq!(texts(it.session().transcript()), ["Anything?"]);
}

#[test]
fn text_beside_an_anthropic_result_starts_a_turn_only_if_the_caller_says_so() {
    let asks = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "a", "input": {}}]});
    let blocks =
        json!([{"type": "tool_result", "tool_use_id": "1"}, {"type": "text", "text": "Well?"}]);
    let both = [json!({"role": "user", "content": blocks}).to_string()];
    let how = || Append::default().dialect(Dialect::Anthropic);
    for (second, shown) in [(how(), &[][..]), (how().expects(Expects::Required), &["Well?"])] {
        let it = Fixture::new();
        it.session().append_with(&[user("Go"), asks.to_string()], &how().background(true)).unwrap();
        it.session().append_with(&both, &second).unwrap();
        assert_eq!(texts(it.session().transcript()), shown);
    }
}
