//! A program that reads `exec` always gets one line of JSON.

use std::fs;

use serde_json::json;

use crate::support::{Cli, files, frames, json_lines};

#[test]
fn a_store_that_cannot_be_opened_is_refused_in_json_too() {
    let cli = Cli::new();
    let mut first = cli.writer();
    first.ask(json!({"op": "sessions"}));
    let second = cli.feed(&["exec"], b"{\"op\":\"sessions\"}\n");
    let replies = json_lines(&second.out);
    assert_eq!((second.code, replies.len()), (Some(1), 1));
    assert_eq!(
        (&replies[0]["ok"], &replies[0]["error"]["code"]),
        (&json!(false), &json!("locked"))
    );
    assert!(second.err.contains("is locked"));
}

#[test]
fn line_separators_are_escaped_everywhere_but_in_a_stored_message() {
    let (cli, text) = (Cli::new(), "a\u{2028}b\u{2029}c");
    let message = json!({"role": "assistant", "content": text});
    let requests = [
        json!({"op": "append", "id": text, "session": text, "messages": [message, message]}),
        json!({"op": "compact", "session": text, "summary": text, "keep_from": 2}),
        json!({"op": "context", "session": text}),
        json!({"op": "events", "session": text}),
        json!({"op": "sessions"}),
        json!({"op": text}),
    ];
    let input: String = requests.iter().map(|request| format!("{request}\n")).collect();
    let out = cli.feed(&["exec"], input.as_bytes()).out + &cli.ok(&["--json", "sessions"]);
    assert_eq!(out.matches(&message.to_string()).count(), 3);
    let rest = out.replace(&message.to_string(), "");
    assert!(!rest.contains(['\u{2028}', '\u{2029}']), "{rest}");
    let replies = json_lines(&out);
    assert_eq!([&replies[0]["id"], &replies[0]["texts"][0]], [text; 2]);
}

#[test]
fn damage_halfway_through_a_long_reply_makes_the_whole_reply_an_error() {
    let cli = Cli::new();
    let messages =
        ["First", "Damaged", "Last"].map(|text| json!({"role": "user", "content": text}));
    cli.exec(&[json!({"op": "append", "session": "s", "messages": messages})]);
    let segment = &files(&cli.path(".turnstore/log"))[0];
    let mut bytes = fs::read(segment).unwrap();
    let at = frames(&bytes)[1].end - 8;
    bytes[at] ^= 1;
    fs::write(segment, bytes).unwrap();
    for reply in cli.exec(&["transcript", "events"].map(|op| json!({"op": op, "session": "s"}))) {
        assert_eq!(reply["error"]["code"], "damaged", "{reply}");
        assert!(
            reply["error"]["message"].as_str().unwrap().contains("fails its checksum"),
            "{reply}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_told_from_other_failures_by_a_field() {
    let cli = Cli::new();
    let mut writer = cli.writer();
    writer.ask(
        json!({"op": "append", "session": "s", "messages": [{"role": "user", "content": "A"}]}),
    );
    let begun = writer.ask(
        json!({"op": "begin_flush", "session": "s", "window": 32768, "phase": "preflight", "force": true}),
    );
    let remember = json!({"op": "remember", "session": "s", "flush": begun["flush"], "key": "k", "text": "Tea."});
    let file = cli.path(".turnstore/workspace").join(begun["path"].as_str().unwrap());
    let mut failure = || {
        let error = &writer.ask(&remember)["error"];
        json!([error["code"], error["disk_full"]])
    };
    fs::create_dir_all(&file).unwrap();
    assert_eq!(failure(), json!(["io", null]));
    fs::remove_dir(&file).unwrap();
    std::os::unix::fs::symlink("/dev/full", &file).unwrap();
    assert_eq!(failure(), json!(["io", true]));
}
