//! Making and judging contexts.

use serde_json::Value;
use turnstore::{Entry, EntryKind, Session};

use super::{call, filler, reply, result, user};

/// Rounds of one turn in which a tool returns `tokens` each time.
pub fn tool_rounds(session: &Session, rounds: usize, tokens: usize) {
    for round in 0..rounds {
        let id = format!("c{round}");
        session
            .append(&[
                call(&[&id], "read", &format!("file{round}.txt")),
                result(&id, &filler(tokens)),
            ])
            .unwrap();
    }
}

/// Turns of one round each, whose user message has `tokens`.
pub fn turns(session: &Session, turns: usize, tokens: usize) {
    (0..turns).for_each(|turn| {
        drop(session.append(&[user(&filler(tokens)), reply(&format!("Reply {turn}"))]).unwrap())
    });
}

pub fn tokens(entries: &[Entry]) -> u64 {
    entries.iter().map(Entry::tokens).sum()
}

pub fn of_kind(entries: &[Entry], kind: EntryKind) -> Vec<&Entry> {
    entries.iter().filter(|entry| entry.kind() == kind).collect()
}

/// Reads the pi JSON as a provider would: each call is answered straight after its message, and
/// each result has a call.
pub fn assert_valid(context: &[Entry]) {
    let mut waiting: Vec<Value> = Vec::new();
    for entry in context {
        let message: Value = serde_json::from_str(entry.message()).unwrap();
        if message["role"] == "toolResult" {
            let call = waiting.iter().position(|id| *id == message["toolCallId"]);
            waiting.remove(
                call.unwrap_or_else(|| panic!("revision {} is an orphan", entry.revision())),
            );
        } else {
            assert!(
                waiting.is_empty(),
                "{waiting:?} is unanswered before revision {}",
                entry.revision()
            );
            assert!(
                message["role"] != "assistant" || message["content"] != Value::Array(Vec::new())
            );
            let blocks = message["content"].as_array().into_iter().flatten();
            waiting.extend(
                blocks.filter(|block| block["type"] == "toolCall").map(|block| block["id"].clone()),
            );
        }
    }
    assert!(waiting.is_empty(), "{waiting:?} is unanswered at the end");
}
