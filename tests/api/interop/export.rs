//! What an export holds, and that it gives the same context again.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use turnstore::{Append, Begin, Check, Cut, Dialect, FlushPhase, Revision};

use super::*;

fn entries(session: &SessionView) -> Vec<Value> {
    exported(session).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The context that an export of `s` gives in another store.
fn copied(bench: &Bench) -> Vec<String> {
    let other = Bench::new();
    let report = other.import(&other.write("out.jsonl", exported(&bench.session("s"))), None);
    assert_eq!((report.warnings, report.failures), (vec![], vec![]));
    other.context("s")
}

#[test]
fn an_export_holds_silent_messages_and_nothing_private() {
    let bench = Bench::new();
    let session = bench.session("s");
    session.append(&["{\"role\":\"user\",\r\n\"content\":\"a\"}", &reply("NO_REPLY")]).unwrap();
    let before = exported(&session);
    let begin = Begin::new(FlushPhase::PostReply).force(true);
    let flush = session.begin_flush(&Check::new(32_768), &begin).unwrap().flush;
    session.append_with(&[reply("canary")], &Append::default().flush(flush)).unwrap();
    assert_eq!(exported(&session), before);

    session.append(&[user("b")]).unwrap();
    assert_eq!(exported(&session.at(Revision(2))), before);
    assert_eq!(copied(&bench), ["a", "NO_REPLY", "b"]);
    let entries = entries(&session);
    assert_eq!(entries[0]["version"], 3);
    assert!(entries.iter().all(|entry| entry["timestamp"] == "2026-04-11T12:00:00.000Z"));
}

#[test]
fn an_export_has_no_list_of_names_and_keeps_from_the_end_of_what_was_summarised() {
    let bench = Bench::new();
    let session = bench.session("s");
    let loaded = format!("{} some_name {}", filler(500), filler(500));
    session.append(&[user("Go"), call(&["k"], "skill", "a"), result("k", "Ask first.")]).unwrap();
    session.append(&[call(&["c"], "read", "a"), result("c", &loaded)]).unwrap();
    turns(&session, 30, 900);
    let done = session.compact(&Check::new(32_768), turnstore::Compact::Automatic).unwrap();
    assert!(bench.context("s").iter().any(|text| text.ends_with("\nsome_name")));
    let compaction = entries(&session).pop().unwrap();
    let first_kept = done.summarised.last().unwrap().1.0 + 1;
    assert_eq!(compaction["firstKeptEntryId"], format!("{first_kept:08x}"));
    assert!(!compaction["summary"].as_str().unwrap().contains("some_name"));
}

#[test]
fn the_items_of_one_response_become_one_message() {
    let bench = Bench::new();
    let items = [
        r#"{"role":"user","content":"a"}"#,
        r#"{"role":"assistant","content":"Looking."}"#,
        r#"{"type":"function_call","call_id":"c","name":"read","arguments":"{}"}"#,
    ];
    let session = bench.session("s");
    session.append_with(&items, &Append::default().dialect(Dialect::OpenaiResponses)).unwrap();
    let [_, _, merged] = &entries(&session)[..] else { panic!("{}", exported(&session)) };
    assert_eq!(merged["message"]["content"][1]["name"], "read");
    assert_eq!(merged["message"]["stopReason"], "toolUse");

    session.pop().unwrap();
    assert_eq!(copied(&bench), ["a", "Looking."]);
}

#[test]
fn unknown_entries_come_out_again_and_labels_still_name_their_entry() {
    let bench = Bench::new();
    bench.load(
        chain("t", &["a", "b"]) + &entry("label", "l", "b", json!({"targetId": "a", "label": "L"})),
    );
    let entries = entries(&bench.session("s"));
    assert_eq!((&entries[3]["label"], &entries[3]["targetId"]), (&json!("L"), &entries[1]["id"]));
}

#[test]
fn system_messages_that_a_compaction_keeps_survive_the_round_trip() {
    let bench = Bench::new();
    let session = bench.session("s");
    session.append(&[r#"{"role":"system","content":"rules"}"#, &user("a"), &user("b")]).unwrap();
    session.cut(&Cut::new("sum", Revision(3))).unwrap();
    assert_eq!(copied(&bench), ["rules", "sum", "b"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_history_imports_again_to_the_same_context(
        steps in prop::collection::vec((0..10u8, 0..900u64), 1..24),
    ) {
        let bench = Bench::new();
        let session = bench.session("s");
        session.append(&[user("first")]).unwrap();
        for (index, (kind, number)) in steps.into_iter().enumerate() {
            let (text, at) = (index.to_string(), Revision(1 + number % session.row().unwrap().revision.0));
            match kind {
                0 => _ = session.rewind(at).unwrap(),
                1 => _ = session.reset(Some(at).filter(|_| number % 3 > 0)).unwrap(),
                2 | 3 => drop(session.pop().unwrap()),
                // A cut with nothing before it is refused.
                4 | 5 => drop(session.cut(&Cut::new(text, at))),
                _ => drop(session.append(&[user(&text), reply(&text)]).unwrap()),
            }
        }
        prop_assert_eq!(copied(&bench), bench.context("s"));
    }
}
