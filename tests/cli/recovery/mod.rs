//! The runbook, through the command.

use std::fs;

use serde_json::json;

use crate::support::{Cli, files, json_lines};

/// Ten messages, each a commit, under a key that a terminal would act on.
fn filled() -> Cli {
    let cli = Cli::new();
    let append = |index| {
        let messages = [json!({"role": "user", "content": format!("Message {index}")})];
        json!({"op": "append", "session": "s\u{1b}[2J", "messages": messages})
    };
    cli.exec(&(0..10).map(append).collect::<Vec<_>>());
    cli
}

fn edit_log(cli: &Cli, edit: impl FnOnce(&mut Vec<u8>)) {
    let path = files(&cli.path(".turnstore/log")).remove(0);
    let mut bytes = fs::read(&path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn damage_is_found_and_salvaged() {
    let cli = filled();
    assert!(cli.ok(&["verify"]).starts_with("ok: 11 events in 1 session"));
    edit_log(&cli, |bytes| bytes[700..720].fill(0));

    let ran = cli.run(&["verify"]);
    assert_eq!(ran.code, Some(1));
    assert!(ran.out.starts_with("problem: byte ") && !ran.out.contains('\u{1b}'), "{}", ran.out);
    assert!(ran.err.contains("turnstore salvage --to DIR"), "{}", ran.err);
    let report = json_lines(&cli.run(&["verify", "--json"]).out).remove(0);
    assert_eq!(report["ok"], false);
    assert_eq!(report["problems"][0]["sessions"][0]["session"], "s\u{1b}[2J");
    assert_eq!(cli.run(&["backup", "--to", "copy"]).code, Some(1));

    let salvaged = cli.json(&["salvage", "--to", "new"]).remove(0);
    assert_eq!(salvaged["gaps"][0]["lost"], report["problems"][0]["lost"]);
    cli.ok(&["--store", "new", "verify"]);
    assert_eq!(cli.json(&["--store", "new", "sessions"])[0]["revision"], 10);
}

#[test]
fn an_anchor_shows_a_log_that_was_cut_short() {
    let cli = filled();
    fs::write(cli.path("anchor.jsonl"), cli.ok(&["anchor"])).unwrap();
    let verify = ["verify", "--anchor", "anchor.jsonl"];
    assert!(cli.ok(&verify).contains("the anchor holds for 1 session"));
    edit_log(&cli, |bytes| bytes.truncate(700));
    let ran = cli.run(&verify);
    assert_eq!(ran.code, Some(1));
    assert!(ran.out.contains("cut short"), "{}", ran.out);
}

#[test]
fn beside_a_writer_all_work_but_rebuild() {
    let cli = filled();
    let mut writer = cli.writer();
    assert_eq!(writer.ask(json!({"op": "sessions"}))["ok"], true);
    for args in [&["verify"][..], &["anchor"], &["backup", "--to", "a"], &["salvage", "--to", "b"]]
    {
        cli.ok(args);
    }
    assert_eq!(cli.json(&["--store", "a", "sessions"]), cli.json(&["sessions"]));
    let ran = cli.run(&["rebuild"]);
    assert_eq!(ran.code, Some(1));
    assert!(ran.err.contains("another writer has it open"), "{}", ran.err);
    drop(writer);
    assert_eq!(cli.json(&["rebuild"])[0]["sessions"], 1);
}
