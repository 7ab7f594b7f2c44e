//! The commands for import and export.

mod corpus;
mod saved;

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::*;

fn transcript(id: &str, rest: &str) -> String {
    let message = user("Hello");
    format!(
        "{{\"type\":\"session\",\"id\":\"{id}\"}}\n{{\"type\":\"message\",\"message\":{message}}}\n{rest}"
    )
}

#[test]
fn a_bad_line_is_a_warning_and_a_second_run_adds_nothing() {
    let cli = Cli::new();
    fs::write(cli.path("a.jsonl"), transcript("a", "{broken\n")).unwrap();
    for (added, known) in [(1, 0), (0, 1)] {
        let ran = cli.run(&["--json", "import", "a.jsonl"]);
        assert_eq!(ran.code, Some(0));
        assert!(ran.err.starts_with("warning: a.jsonl:3: "), "{}", ran.err);
        let report = json!({"session": "a", "source": "a.jsonl", "added": added, "known": known, "skipped": 1});
        assert_eq!(json_lines(&ran.out), [report]);
    }
}

#[test]
fn a_file_that_cannot_be_imported_fails_and_creates_no_store_but_stops_no_other() {
    let cli = Cli::new();
    fs::write(cli.path("notes.json"), "[]").unwrap();
    fs::create_dir(cli.path("empty")).unwrap();
    for path in ["notes.json", "missing.jsonl", "empty"] {
        let ran = cli.run(&["import", path]);
        assert!(ran.code == Some(1) && ran.err.contains(path), "{ran:?}");
        assert!(!cli.path(".turnstore").exists());
    }
    fs::write(cli.path("a.jsonl"), transcript("a", "")).unwrap();
    assert_eq!(cli.run(&["import", "notes.json", "a.jsonl"]).code, Some(1));
    assert_eq!(cli.json(&["transcript", "a"])[0]["text"], "Hello");
}

#[test]
fn a_torn_archive_fails_and_reports_the_part_that_came_in() {
    let cli = Cli::new();
    let pack = |text: &str| zstd::encode_all(text.as_bytes(), 3).unwrap();
    let (whole, torn) = (pack(&transcript("a", "")), pack("{}\n"));
    fs::write(cli.path("a.jsonl.zst"), [&whole, &torn[..torn.len() - 3]].concat()).unwrap();
    let ran = cli.run(&["--json", "import", "a.jsonl.zst"]);
    assert!(ran.code == Some(1) && ran.err.contains("cannot read a.jsonl.zst"), "{ran:?}");
    assert_eq!(json_lines(&ran.out)[0]["added"], 1);
}

#[test]
fn arguments_that_make_no_sense_together_are_a_usage_error() {
    let cli = Cli::new();
    for id in ["a", "b"] {
        fs::write(cli.path(&format!("{id}.jsonl")), transcript(id, "")).unwrap();
    }
    for args in [
        "import a.jsonl b.jsonl --session s",
        "export",
        "export --all",
        "export s --follow",
        "export s --to out",
        "export --all --to out --at 1",
    ] {
        assert_eq!(cli.run(&args.split(' ').collect::<Vec<_>>()).code, Some(2), "{args}");
    }
    assert!(!cli.path(".turnstore").exists());
}

#[test]
fn follow_keeps_a_file_equal_to_the_export_beside_a_live_writer() {
    let cli = Cli::new();
    let mut writer = cli.writer();
    let append =
        json!({"op": "append", "session": "s", "messages": [{"role": "user", "content": "Hi"}]});
    writer.ask(&append);
    let mut follower =
        cli.command(&["--json", "export", "--all", "--to", "out", "--follow"]).spawn().unwrap();
    let mut updates = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut seen = Vec::new();
    for _ in 0..2 {
        let update: Value = serde_json::from_str(&updates.next().unwrap().unwrap()).unwrap();
        seen.push((update, fs::read_to_string(cli.path("out/s/transcript.jsonl")).unwrap()));
        writer.ask(&append);
    }
    follower.kill().unwrap();
    follower.wait().unwrap();
    for (revision, (update, file)) in (1..).zip(seen) {
        assert_eq!((&update["revision"], file.lines().count()), (&json!(revision), revision + 1));
        assert_eq!(file, cli.ok(&["export", "s", "--at", &revision.to_string()]));
    }
}

#[test]
fn simulate_replays_only_the_path_to_the_tip_and_refuses_other_formats() {
    let cli = Cli::new();
    let entry = |id, parent: Value| json!({"type": "message", "id": id, "parentId": parent, "timestamp": "?", "message": {"role": "user", "content": id}});
    let lines = [
        json!({"type": "session", "version": 3}),
        entry("a", Value::Null),
        entry("dropped", "a".into()),
        entry("b", "a".into()),
    ];
    let file = lines.map(|line| format!("{line}\n")).concat();
    fs::write(cli.path("t.zst"), zstd::encode_all(file.as_bytes(), 3).unwrap()).unwrap();
    cli.ok(&["simulate", "t.zst", "--session", "s", "--window", "32768"]);
    let texts: Vec<_> =
        cli.json(&["transcript", "s"]).iter().map(|it| it["text"].clone()).collect();
    assert_eq!(texts, ["a", "b"]);

    fs::write(cli.path("bare.jsonl"), r#"{"role":"user","content":"a"}"#).unwrap();
    let ran = cli.run(&["simulate", "bare.jsonl", "--window", "32768"]);
    assert!(ran.code == Some(1) && ran.err.contains("bare messages"), "{ran:?}");
}

#[test]
fn simulate_replays_each_session_of_a_folder_in_its_own_dialect() {
    let cli = Cli::new();
    let (user, reply) = (
        json!({"role": "user", "content": "a"}),
        json!({"type": "message", "role": "assistant", "content": "b"}),
    );
    let block = |text| json!({"type": "assistant", "uuid": text, "message": {"id": "r", "role": "assistant", "content": text}});
    let claude = [json!({"type": "user", "uuid": "a", "message": user}), block("b"), block("c")];
    let codex = [
        json!({"type": "session_meta", "payload": {}}),
        json!({"type": "response_item", "payload": reply}),
    ];
    fs::create_dir(cli.path("home")).unwrap();
    for (name, lines) in [("home/claude.jsonl", &claude[..]), ("home/codex.jsonl", &codex)] {
        fs::write(cli.path(name), String::from_iter(lines.iter().map(|it| format!("{it}\n"))))
            .unwrap();
    }
    cli.ok(&["simulate", "home", "--window", "32768"]);
    let last =
        |key| cli.json(&["transcript", key]).pop().map(|it| json!([it["dialect"], it["text"]]));
    assert_eq!(
        [last("claude"), last("codex")],
        [Some(json!(["anthropic", "bc"])), Some(json!(["openai-responses", "b"]))]
    );
    assert_eq!(cli.run(&["simulate", "home", "--window", "32768", "--session", "s"]).code, Some(2));
}
