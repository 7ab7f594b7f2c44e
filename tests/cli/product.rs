//! The commands for titles, lists, forks, branches and usage.

use serde_json::{Value, json};

use crate::support::*;

/// The session `a` has a title, a question, an answer that was withdrawn, and another.
fn regenerated() -> Cli {
    let cli = Cli::new();
    cli.ok(&["describe", "a", "--title", "Tides", "--owner", "one", "--label", "sum=1=1"]);
    let append = |message: Value| json!({"op": "append", "session": "a", "messages": [message]});
    let answer = |text, output| {
        let usage = json!({"input": 1200, "output": output});
        append(json!({"role": "assistant", "content": text, "model": "small", "usage": usage}))
    };
    let replies = cli.exec(&[
        append(json!({"role": "user", "content": "When is high tide?"})),
        answer("At noon.", 3),
        json!({"op": "rewind", "session": "a", "to": 2}),
        answer("At one.", 4),
    ]);
    assert!(replies.iter().all(|reply| reply["ok"] == true), "{replies:?}");
    cli
}

fn keys(rows: Vec<Value>) -> Vec<String> {
    rows.iter().map(|row| row["session"].as_str().unwrap().to_owned()).collect()
}

fn last_row(table: &str) -> Vec<&str> {
    table.lines().last().unwrap().split_whitespace().collect()
}

#[test]
fn describe_changes_only_what_it_is_given() {
    let cli = regenerated();
    let described = |flags: &[&str]| {
        let row = cli.json(&[&["describe", "a"], flags].concat()).remove(0);
        json!([row["title"], row["owner"], row["labels"]])
    };
    assert_eq!(described(&["--owner", "two"]), json!(["Tides", "two", {"sum": "1=1"}]));
    assert_eq!(described(&["--title", "", "--no-labels"]), json!([null, "two", {}]));
    let refused = cli.run(&["describe", "a", "--label", "pinned"]);
    assert!(refused.code == Some(2) && refused.err.contains("NAME=VALUE"), "{refused:?}");
}

#[test]
fn sessions_filters_and_says_how_to_get_the_next_page() {
    let cli = regenerated();
    cli.ok(&["describe", "b", "--owner", "one", "--parent", "a"]);
    cli.ok(&["describe", "c", "--owner", "two"]);
    let listed = |flags: &[&str]| keys(cli.json(&[&["sessions"], flags].concat()));
    assert_eq!(listed(&["--owner", "one", "--order", "recent"]), ["b", "a"]);
    assert_eq!(listed(&["--label", "sum=1=1"]), ["a"]);
    assert_eq!(listed(&["--parent", "a"]), ["b"]);
    assert_eq!(listed(&["--prefix", "c"]), ["c"]);

    let first = cli.run(&["sessions", "--limit", "1"]);
    assert!(last_row(&first.out).ends_with(&["one", "Tides"]), "{first:?}");
    let after = first.err.trim().rsplit_once("--after ").unwrap().1.trim_matches('\'');
    assert_eq!(listed(&["--after", after]), ["b", "c"]);
}

#[test]
fn branches_and_usage_are_read_beside_a_writer() {
    let cli = regenerated();
    let mut writer = cli.writer();
    writer.ask(json!({"op": "row", "session": "a"}));
    let branches = cli.ok(&["branches", "a"]);
    assert!(last_row(&branches).starts_with(&["3", "2"]), "{branches}");
    assert!(branches.ends_with("At noon.\n"), "{branches}");

    let spent = ["reply", "small", "2", "2,400", "0", "0", "7", "0", "2,407"];
    assert_eq!(last_row(&cli.ok(&["usage", "a"])), spent);
    assert_eq!(last_row(&cli.ok(&["usage", "--owner", "one"])), spent);
    assert_eq!(cli.json(&["usage", "a", "--at", "3"])[0]["total"], 1203);
}

#[test]
fn a_fork_is_reached_by_an_erase_and_goes_with_its_owner() {
    let cli = regenerated();
    assert_eq!(cli.ok(&["fork", "a", "b", "--at", "3"]), "Started b, as revision 4.\n");
    assert!(cli.ok(&["show", "b"]).contains("a at revision 3"));
    assert!(cli.ok(&["transcript", "b"]).contains("At noon."));

    let erased = cli.ok(&["erase", "a", "3", "--reason", "asked"]);
    assert!(erased.contains("It is also erased in b, as revision 5."), "{erased}");
    assert!(!cli.ok(&["transcript", "b"]).contains("At noon."));

    let refused = cli.run(&["prune", "a"]);
    assert!(refused.code == Some(1) && refused.err.contains(r#""b" is a fork"#), "{refused:?}");
    assert_eq!(keys(cli.json(&["prune", "--owner", "one", "--dry-run"])), ["a", "b"]);
    assert_eq!(keys(cli.json(&["prune", "--owner", "one"])), ["a", "b"]);
    assert!(cli.json(&["sessions"]).is_empty());
    cli.ok(&["verify"]);
}

#[test]
fn no_name_or_title_can_command_the_terminal() {
    let (cli, text) = (Cli::new(), "x\u{1b}[2J\r\u{9b}y");
    let label = format!("{text}={text}");
    let usage = json!({"input": 1, "output": 1});
    let reply = json!({"role": "assistant", "content": text, "model": text, "usage": usage});
    let mut shown =
        cli.ok(&["describe", text, "--title", text, "--owner", text, "--label", &label]);
    cli.exec(&[
        json!({"op": "append", "session": text, "messages": [reply]}),
        json!({"op": "rewind", "session": text, "to": 1}),
    ]);
    shown += &cli.ok(&["fork", text, "z"]);
    for args in [&["show", text][..], &["show", "z"], &["usage", text], &["branches", text]] {
        shown += &cli.ok(args);
    }
    let page = cli.run(&["sessions", "--limit", "1"]);
    shown = shown + &page.out + &page.err + &cli.run(&["prune", text]).err;
    assert!(!shown.contains(['\u{1b}', '\r', '\u{9b}']), "{shown:?}");
    assert!(shown.matches("[2J").count() >= 12, "{shown}");
}
