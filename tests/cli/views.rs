//! `simulate`, `exec` and the commands that show a store.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn simulated() -> Cli {
    let cli = Cli::new();
    cli.ok(&["simulate", example().to_str().unwrap(), "--session", "s", "--window", "8192"]);
    cli
}

#[test]
fn the_size_of_the_cache_changes_no_view_and_must_be_a_number() {
    let cli = simulated();
    assert_eq!(cli.ok(&["context", "s", "--cache-bytes", "0"]), cli.ok(&["context", "s"]));
    let refused = cli.command(&["context", "s", "--cache-bytes", "much"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--cache-bytes"));
    assert_eq!(refused.status.code(), Some(2));
}

#[test]
fn a_context_is_shown_in_the_dialect_that_is_asked_for() {
    let cli = simulated();
    let shown = cli.ok(&["context", "s", "--as", "langchain", "--json"]);
    assert!(shown.contains(r#"{"type":"human""#) && !shown.contains(r#""dialect":"pi""#));
    let refused = cli.command(&["context", "s", "--as", "gemini"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--as"));
}

#[test]
fn the_readmes_command_tells_the_story_twice_and_its_suggestions_work() {
    let cli = Cli::new();
    for key in ["conversation", "conversation-2"] {
        let story = cli.ok(&["simulate", example().to_str().unwrap(), "--window", "8192"]);
        assert!(
            story.contains("saved to memory/2026-03-10.md")
                && story.contains("compaction ends cycle 3: "),
            "{story}"
        );
        let suggested: Vec<_> =
            story.lines().skip_while(|line| *line != "Look further:").skip(1).collect();
        assert!(suggested.len() == 6 && suggested[0].ends_with(key), "{suggested:?}");
        for command in suggested {
            let ran = std::process::Command::new("sh")
                .args(["-c", command])
                .current_dir(&cli.0)
                .env_remove("TURNSTORE_STORE")
                .output()
                .unwrap();
            assert!(ran.status.success() && !ran.stdout.is_empty(), "{command}");
        }
    }
}

#[test]
fn the_bar_after_a_compaction_shows_the_tokens_that_it_left() {
    let story = Cli::new().ok(&["simulate", example().to_str().unwrap(), "--window", "8192"]);
    let compactions: Vec<_> = story.split("compaction ends cycle").skip(1).collect();
    assert_eq!(compactions.len(), 5);
    for told in compactions {
        let left = told.split_whitespace().nth(3).unwrap();
        assert_eq!(told.lines().nth(2).unwrap().split_whitespace().last(), Some(left), "{told}");
    }
}

#[test]
fn every_view_is_the_same_without_the_index() {
    let cli = simulated();
    let flush = cli.json(&["flushes", "s"])[1]["flush"].to_string();
    let views = || {
        let commands: [&[&str]; 9] = [
            &["sessions"],
            &["show", "s"],
            &["transcript", "s", "--silent"],
            &["context", "s"],
            &["context", "s", "--at", "100"],
            &["flushes", "s"],
            &["flush-view", "s", &flush],
            &["compactions", "s"],
            &["events", "--private"],
        ];
        let requests = ["row", "transcript", "context", "flushes", "compactions"]
            .map(|op| json!({"op": op, "session": "s"}));
        (commands.map(|command| (cli.ok(command), cli.json(command))), cli.exec(&requests))
    };
    let before = views();
    fs::remove_dir_all(cli.path(".turnstore/index")).unwrap();
    assert_eq!(views(), before);
    assert!(cli.path(".turnstore/index").exists());
}

#[test]
fn reading_commands_work_beside_a_writer_and_never_create_a_store() {
    let cli = Cli::new();
    for command in [
        &["sessions"][..],
        &["show", "s"],
        &["events"],
        &["reset", "s"],
        &["simulate", "none.jsonl", "--window", "9"],
    ] {
        assert_eq!(
            (cli.run(command).code, cli.path(".turnstore").exists()),
            (Some(1), false),
            "{command:?}"
        );
    }
    let mut writer = cli.writer();
    writer.ask(
        json!({"op": "append", "session": "s", "messages": [{"role": "user", "content": "Hello"}]}),
    );
    assert_eq!(cli.json(&["transcript", "s"])[0]["text"], "Hello");
    assert!(cli.run(&["show", "t"]).err.contains("there is no session \"t\""));
    assert_eq!(cli.run(&["show"]).code, Some(2));
}

#[test]
fn the_common_flags_work_on_either_side_of_the_command() {
    let cli = Cli::new();
    let requests: String = ["one", "two"]
        .iter()
        .flat_map(|name| {
            [
                json!({"op": "append", "session": name, "messages": [{"role": "user", "content": "Hello"}]}),
                json!({"op": "begin_flush", "session": name, "window": 9000, "phase": "post_reply", "force": true, "workspace": name}),
                json!({"op": "remember", "session": name, "flush": 2, "key": "n", "text": name}),
            ]
        })
        .map(|request| format!("{request}\n"))
        .collect();
    let percent = example().with_file_name("percent.json5");
    let args = [
        "--workspace",
        "one=a",
        "exec",
        "--store",
        "there",
        "--workspace",
        "two=b",
        "--config",
        percent.to_str().unwrap(),
    ];
    assert_eq!(cli.feed(&args, requests.as_bytes()).code, Some(0));
    for (folder, note) in [("a", "\none\n"), ("b", "\ntwo\n")] {
        assert!(fs::read_to_string(cli.path(folder).join("MEMORY.md")).unwrap().ends_with(note));
    }
    let by_variable =
        cli.command(&["sessions", "--json"]).env("TURNSTORE_STORE", "there").output().unwrap();
    assert_eq!(json_lines(&String::from_utf8(by_variable.stdout).unwrap()).len(), 2);
}

#[test]
fn a_request_file_as_editors_save_it_gives_the_same_replies() {
    let clean = "{\"op\":\"append\",\"session\":\"潮\",\"messages\":[{\"role\":\"user\",\"content\":\"Привет\"}]}\n{\"op\":\"transcript\",\"session\":\"潮\"}\n";
    let saved = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n\r\n  \r\n"));
    let replies = |input: &[u8]| timeless(&Cli::new().feed(&["exec"], input).out);
    assert_eq!(replies(saved.as_bytes()), replies(clean.as_bytes()));
    assert!(replies(clean.as_bytes()).contains("Привет"));
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(replies(&utf16).contains("not UTF-8"));
    assert!(replies(clean.replace('\n', "\r").as_bytes()).contains("end in LF or CRLF, not CR"));
}

#[test]
fn stored_text_cannot_drive_the_terminal() {
    let (cli, evil) = (Cli::new(), "\u{1b}]0;x\u{7}\u{9b}2J\r\u{202e}");
    let call = json!({"role": "assistant", "content": [{"type": "toolCall", "id": evil, "name": evil, "arguments": {"a": evil}}]});
    cli.exec(&[
        json!({"op": "append", "session": evil, "messages": [{"role": evil, "content": evil}, call, {"role": "user", "content": evil}]}),
        json!({"op": "begin_flush", "session": evil, "window": 9000, "phase": "post_reply", "force": true, "plan": {"model": evil}}),
        json!({"op": "remember", "session": evil, "flush": 4, "key": "n", "text": evil}),
    ]);
    let commands: [&[&str]; 7] = [
        &["sessions"],
        &["show", evil],
        &["transcript", evil],
        &["context", evil],
        &["flushes", evil],
        &["flush-view", evil, "4"],
        &["events", "--private"],
    ];
    for command in commands {
        let output = cli
            .command(command)
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap();
        let shown = String::from_utf8(output.stdout).unwrap();
        assert!(shown.contains(r"\u{1b}]0;x") && shown.contains("\u{1b}["), "{command:?}: {shown}");
        assert!(
            !shown.contains("\u{1b}]") && !shown.contains(['\u{7}', '\u{9b}', '\r', '\u{202e}']),
            "{command:?}"
        );
    }
    assert_eq!(cli.json(&["transcript", evil])[2]["text"], evil);
}

#[test]
fn an_operator_can_explain_reset_and_rewind_a_session() {
    let cli = simulated();
    let (row, context) = (cli.json(&["show", "s"]).remove(0), cli.json(&["context", "s"]));
    let explained = cli.ok(&["explain", "s", "--window", "4096"]);
    assert!(
        explained.contains(&format!("A compaction is due: {} tokens", row["projected_tokens"])),
        "{explained}"
    );
    cli.ok(&["reset", "s"]);
    assert_eq!(cli.json(&["context", "s"]), Vec::<Value>::new());
    cli.ok(&["rewind", "s", &row["revision"].to_string()]);
    assert_eq!(cli.json(&["context", "s"]), context);
}

#[test]
fn compactions_say_what_was_trimmed_and_summarised_by_what_and_after_which_flush() {
    let cli = simulated();
    let (shown, flush) = (cli.ok(&["compactions", "s"]), cli.json(&["flushes", "s"]).remove(0));
    let first: Vec<_> =
        shown.lines().skip(1).take_while(|line| line.starts_with(' ')).map(str::trim).collect();
    assert_eq!(first[0], format!("flush before it  {}, completed", flush["flush"]));
    assert!(
        first[1].starts_with("trimmed ") && first.last().unwrap().ends_with("by extractive"),
        "{first:?}"
    );
}

#[test]
fn a_usage_error_repeats_no_control_character() {
    let ran = Cli::new().run(&["show", "s", "--at", "\u{9b}2J\r\u{202e}"]);
    assert_eq!(ran.code, Some(2));
    assert!(ran.err.contains("--at") && !ran.err.contains(['\u{9b}', '\r', '\u{202e}']), "{ran:?}");
}
