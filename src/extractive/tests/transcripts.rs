//! Whole conversations: the example, and the real ones in the corpus.

use std::collections::BTreeSet;
use std::path::Path;

use super::*;
use crate::view::calls::modified_paths;

fn messages(transcript: &str) -> Vec<Parsed> {
    let entries = transcript.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries.filter_map(|mut entry| entry.get_mut("message").map(Value::take)).map(message).collect()
}

fn corpus(name: &str) -> Vec<Parsed> {
    let folder = std::env::var("TURNSTORE_CORPUS").expect("TURNSTORE_CORPUS names the corpus");
    messages(&std::fs::read_to_string(Path::new(&folder).join("transcripts").join(name)).unwrap())
}

/// Summarises 20 messages at a time, and merges each summary into the one before.
fn rolled(messages: &[Parsed], tokens: u64) -> String {
    messages.chunks(20).fold(String::new(), |merged, segment| {
        let merged = merge(&[&merged, &summarise(segment, 400)], tokens);
        assert!(estimate(&merged) <= tokens);
        merged
    })
}

fn assert_keeps(summary: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(summary.contains(phrase), "{phrase} is missing from:\n{summary}");
    }
}

#[test]
fn the_examples_rules_survive_to_its_end() {
    let example = messages(include_str!("../../../examples/conversation.jsonl"));
    let rules = ["production database", "no new dependencies", "don't push", "410 Gone", "敬語"];
    let summary = rolled(&example, 400);
    assert_keeps(&summary, &rules);
    assert_keeps(&summary, &["webhook twice", "is pushed"]);
}

#[test]
#[ignore = "reads TURNSTORE_CORPUS"]
fn real_sessions_keep_their_goal_and_rules() {
    let summary = rolled(&corpus("pi-before-compaction.jsonl"), 1500);
    assert_keeps(&summary, &["could be refactored", "only want e2e tests"]);
    let summary = rolled(&corpus("pi-large-session.jsonl"), 1500);
    assert_keeps(&summary, &["port over user-message-selector.ts", "must NEVER explode"]);
}

#[test]
#[ignore = "reads TURNSTORE_CORPUS"]
fn real_sessions_name_their_known_numbers_of_modified_paths() {
    for (name, count) in [("pi-before-compaction.jsonl", 19), ("pi-large-session.jsonl", 23)] {
        let calls = corpus(name).into_iter().flat_map(|message| message.calls);
        let paths: BTreeSet<String> = calls.flat_map(|call| modified_paths(&call)).collect();
        assert_eq!(paths.len(), count, "{name}");
    }
}
