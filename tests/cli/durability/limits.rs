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

#[test]
fn a_request_may_have_100_000_messages() {
    let cli = Cli::new();
    let mut writer = cli.writer();
    // They are counted before any of them is read.
    let refusal = &writer.ask(append("s", &["0"; 100_001].join(",")))["error"];
    assert_eq!(refusal["code"], "too_large");
    assert_eq!(refusal["message"], "there are 100001 messages; the limit is 100000 a request");
    assert_eq!(writer.ask(append("s", &vec![user("A"); 100_000].join(",")))["revision"], 100_000);
}

#[test]
fn no_other_part_of_a_request_may_have_more_than_100_000_items() {
    let cli = Cli::new();
    let numbers = ["1"; 100_001].join(",");
    let fields: String = (0..100_000).map(|number| format!(r#","{number}":0"#)).collect();
    for request in [
        format!(r#"{{"op":"erase","session":"s","reason":"r","revisions":[{numbers}]}}"#),
        format!(r#"{{"op":"sessions"{fields}}}"#),
    ] {
        let refusal = &cli.writer().ask(request)["error"];
        assert_eq!(refusal["code"], "too_large", "{refusal}");
        assert!(refusal["message"].as_str().unwrap().contains("limit of 100000"), "{refusal}");
    }
}

#[test]
fn the_messages_of_a_request_may_have_300_000_blocks_and_calls() {
    let cli = Cli::new();
    let mut writer = cli.writer();
    let request = |calls: usize| {
        let (blocks, calls) =
            (vec!["{}"; 299_999].join(","), vec![r#"{"id":"a"}"#; calls].join(","));
        let messages = format!(
            r#"{{"role":"user","content":[{blocks}]}},{{"role":"assistant","tool_calls":[{calls}]}}"#
        );
        append("s", &messages).replacen('{', r#"{"dialect":"openai-chat","#, 1)
    };
    let refusal = &writer.ask(request(2))["error"];
    assert_eq!(refusal["code"], "too_large");
    let words = "messages[1]: with this message there are 300001 content blocks and tool calls";
    assert!(refusal["message"].as_str().unwrap().starts_with(words), "{refusal}");
    assert_eq!(writer.ask(request(1))["revision"], 2);
}
