//! Each limit at its exact boundary.

use crate::support::{Cli, user};

fn append(session: &str, message: &str) -> String {
    format!(r#"{{"op":"append","session":"{session}","messages":[{message}]}}"#)
}

/// `request` makes one of a size. The refusal must hold `words`, and cost nothing else.
fn assert_limit(limit: usize, words: &str, request: impl Fn(usize) -> String) {
    let cli = Cli::new();
    let mut writer = cli.writer();
    let refusal = &writer.ask(request(limit + 1))["error"];
    assert_eq!(refusal["code"], "too_large", "{refusal}");
    assert!(refusal["message"].as_str().unwrap().contains(words), "{refusal}");
    assert_eq!(writer.ask(request(limit))["revision"], 1);
    drop(writer);

    // What a writer takes, a reader can read.
    let rows = cli.json(&["sessions"]);
    assert_eq!(rows.len(), 1);
    let events = cli.ok(&["--json", "events", rows[0]["session"].as_str().unwrap()]);
    assert!(events.len() as u64 > rows[0]["active_bytes"].as_u64().unwrap());
}

#[test]
fn a_message_may_have_32_mib() {
    assert_limit(32 << 20, "32 MiB", |bytes| {
        let frame = r#"{"role":"user","content":"A","padding":"#;
        append("s", &format!(r#"{frame}"{}"}}"#, "x".repeat(bytes - frame.len() - 3)))
    });
}

#[test]
fn a_request_may_have_64_mib() {
    assert_limit(64 << 20, "67108864 bytes", |bytes| {
        let request = append("s", &user("A"));
        format!("{{{}{}", " ".repeat(bytes - request.len()), &request[1..])
    });
}

#[test]
fn a_message_may_nest_128_deep() {
    assert_limit(128, "128 deep", |depth| {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        append("s", &format!(r#"{{"role":"user","content":"A","details":{open}{close}}}"#))
    });
}

#[test]
fn a_session_key_may_have_512_bytes() {
    assert_limit(512, "the limit is 512", |bytes| {
        append(&format!("../é{}", "k".repeat(bytes - 5)), &user("A"))
    });
}
