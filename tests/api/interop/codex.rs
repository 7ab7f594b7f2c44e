//! Codex's sessions.

use super::*;

const OWN: &str = "019e0002-0000-7000-8000-000000000000";

fn line(kind: &str, payload: Value) -> String {
    format!("{}\n", json!({"timestamp": "2026-05-01T10:00:00Z", "type": kind, "payload": payload}))
}

fn start() -> String {
    line("session_meta", json!({"id": OWN, "cwd": "/work"}))
        + &line("turn_context", json!({"model": "m"}))
}

fn message(role: &str, text: &str) -> Value {
    let kind = if role == "assistant" { "output_text" } else { "input_text" };
    json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]})
}

fn says(role: &str, text: &str) -> String {
    line("response_item", message(role, text))
}

fn call(id: &str) -> String {
    line(
        "response_item",
        json!({"type": "function_call", "call_id": id, "name": "shell", "arguments": "{}"}),
    )
}

fn output(id: &str) -> String {
    line("response_item", json!({"type": "function_call_output", "call_id": id, "output": id}))
}

fn event(kind: &str, mut fields: Value) -> String {
    fields["type"] = kind.into();
    line("event_msg", fields)
}

fn count(input: u64) -> String {
    let usage =
        json!({"input_tokens": input, "cached_input_tokens": input / 2, "output_tokens": 10});
    event("token_count", json!({"info": {"last_token_usage": usage}}))
}

fn turn(ask: &str, answer: &str) -> String {
    says("user", ask) + &says("assistant", answer)
}

#[test]
fn each_call_is_counted_once_wherever_its_version_puts_the_count() {
    let (ask, first, last) =
        (says("user", "ask"), says("assistant", "Looking."), says("assistant", "Done."));
    let [one, two, call, output] = [count(100), count(200), call("c"), output("c")];
    for lines in [
        [&ask, &one, &first, &call, &output, &one, &two, &last],
        [&ask, &first, &call, &one, &output, &one, &last, &two],
        [&ask, &first, &call, &output, &one, &last, &two, &count(0)],
    ] {
        let lines: Vec<_> = [start()].into_iter().chain(lines.map(String::clone)).collect();
        let bench = assert_grows_alike(&lines);
        let session = bench.session("s");
        let [usage] = &session.usage().unwrap()[..] else { panic!() };
        assert_eq!((usage.model.as_deref(), usage.calls), (Some("m"), 2));
        assert_eq!((usage.input, usage.cache_read, usage.output), (150, 150, 20));
        assert_eq!(session.row().unwrap().projected_tokens, 210);
    }
}

#[test]
fn a_copy_for_the_screen_is_kept_only_if_no_item_has_its_text() {
    let bench = Bench::new();
    let shown = |kind, text| event(kind, json!({"message": text}));
    let lines = [
        start(),
        says("user", "quince"),
        shown("user_message", "quince"),
        shown("agent_message", "medlar"),
        says("assistant", "medlar"),
        shown("agent_message", "cut off"),
        event("turn_aborted", json!({})),
    ];
    assert_eq!(bench.load(lines.concat()).warnings, [""; 0]);
    let all = exported(&bench.session("s"));
    assert_eq!(["quince", "medlar", "cut off"].map(|text| all.matches(text).count()), [1, 1, 1]);
    assert_eq!(bench.context("s"), ["quince", "medlar"]);
}

#[test]
fn a_replacement_history_becomes_the_context_and_leaves_the_transcript_alone() {
    let opaque = json!({"type": "compaction", "encrypted_content": "gAAA"});
    let list = [
        message("user", "b"),
        message("assistant", "A"),
        message("developer", "rules"),
        message("user", "a"),
        opaque,
    ];
    let compacted = line("compacted", json!({"message": "", "replacement_history": list}));
    let lines = [
        start(),
        turn("a", "A"),
        call("c"),
        output("c"),
        turn("b", "B"),
        compacted,
        call("d"),
        output("d"),
    ];
    let session = assert_grows_alike(&lines).session("s");
    let context = session.context().unwrap();
    let sent: Vec<Value> =
        context.iter().map(|it| serde_json::from_str(it.message()).unwrap()).collect();
    assert_eq!((&sent[..5], sent.len()), (&list[..], 7));
    assert_eq!(texts(session.transcript()), ["a", "A", "", "c", "b", "B", "", "d"]);
    assert_eq!(session.row().unwrap().compactions, 1);
}

#[test]
fn a_summary_that_codex_wrote_itself_follows_the_users_messages() {
    let listed = json!({"message": "S", "replacement_history": [message("user", "a"), message("user", "b"), message("user", "S")]});
    for payload in [json!({"message": "S"}), listed] {
        let bench = Bench::new();
        bench.load(start() + &turn("a", "A") + &turn("b", "B") + &line("compacted", payload));
        assert_eq!(bench.context("s"), ["a", "b", "S"]);
        assert_eq!(bench.session("s").compactions().unwrap()[0].summarised.len(), 1);
        let copy = Bench::new();
        copy.load(exported(&bench.session("s")));
        assert_eq!(copy.context("s"), ["a", "b", "S"]);
    }
}

#[test]
fn a_rollback_drops_turns_with_their_instructions_and_compactions() {
    let place = "<environment_context>here</environment_context>";
    let compacted = line("compacted", json!({"message": "S"}));
    let lines = [
        start(),
        says("developer", "rules"),
        turn("a", "A"),
        says("user", place),
        turn("b", "B"),
        compacted,
        turn("c", "C"),
    ];
    for (turns, context) in [
        (0, &["a", "b", "S", "c", "C"][..]),
        (1, &["a", "b", "S"]),
        (2, &["rules", "a", "A"]),
        (9, &["rules"]),
    ] {
        let back = event("thread_rolled_back", json!({"num_turns": turns}));
        let bench = assert_grows_alike(&[&lines[..], &[back, says("user", "next")]].concat());
        assert_eq!(bench.context("s"), [context, &["next"]].concat(), "{turns}");
    }
}

#[test]
fn a_home_folder_gives_titles_and_sub_agents_that_pay_only_for_their_own_calls() {
    let bench = Bench::new();
    let parent = "019e0001-0000-7000-8000-000000000000";
    let begun =
        |id: &str| event("task_started", json!({"turn_id": id.replace("-0000-7", "-0001-7")}));
    let first = line("session_meta", json!({"id": parent}))
        + &begun(parent)
        + &turn("a", "A")
        + &count(100);
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": parent}}});
    let own = line("session_meta", json!({"id": OWN, "source": source}));
    bench.write(
        ".codex/sessions/2026/05/01/rollout-2.jsonl",
        own + &first + &begun(OWN) + &turn("b", "B") + &count(300),
    );
    bench.write(
        ".codex/archived_sessions/rollout-1.jsonl.zst",
        zstd::encode_all(first.as_bytes(), 0).unwrap(),
    );
    bench.write(".codex/history.jsonl", r#"{"session_id":"s","text":"a"}"#);
    for title in ["Old", "New"] {
        bench.write(
            ".codex/session_index.jsonl",
            json!({"id": parent, "thread_name": title}).to_string(),
        );
        let report = bench.load_folder();
        assert_eq!((report.warnings, report.failures), (vec![], vec![]));
        assert_eq!(bench.session(parent).row().unwrap().title.as_deref(), Some(title));
    }
    assert_eq!(bench.session(OWN).row().unwrap().parent.unwrap().as_str(), parent);
    assert_eq!(bench.context(OWN), ["a", "A", "b", "B"]);
    assert_eq!([parent, OWN].map(|key| bench.session(key).usage().unwrap()[0].total), [110, 310]);
}

#[test]
fn the_files_of_2025_have_bare_items() {
    let bench = Bench::new();
    let header = json!({"id": "old", "timestamp": "2025-06-01T00:00:00Z", "instructions": null});
    bench.write(
        "t.jsonl",
        format!("{header}\n{{\"record_type\":\"state\"}}\n{}\n", message("user", "a")),
    );
    assert_eq!(bench.load_folder().warnings, [""; 0]);
    assert_eq!(bench.context("old"), ["a"]);
}

#[test]
fn a_compaction_does_not_restate_what_was_erased() {
    let (bench, start) = (Bench::new(), start() + &turn("hunter2", "A"));
    bench.load(&start);
    bench.session("s").erase(&[turnstore::Revision(3)], "private").unwrap();
    let mut changed = message("user", "hunter2");
    changed["id"] = "new".into();
    let whole =
        start + &line("compacted", json!({"message": "", "replacement_history": [changed]}));
    for added in [2, 0] {
        let report = bench.load(&whole);
        assert_eq!((report.added, report.warnings, report.failures), (added, vec![], vec![]));
        assert_eq!(bench.context("s"), ["[erased]"]);
    }
}
