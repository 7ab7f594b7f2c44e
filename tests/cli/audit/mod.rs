//! The auditor's commands, beside a live writer where they only read.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Cli, example, files};

fn append(session: &str, text: &str) -> Value {
    json!({"op": "append", "session": session, "messages": [{"role": "user", "content": text}]})
}

fn simulated() -> Cli {
    let cli = Cli::new();
    cli.ok(&["simulate", example().to_str().unwrap(), "--session", "demo", "--window", "8192"]);
    cli
}

#[test]
fn search_prints_nothing_that_a_terminal_would_act_on() {
    let cli = Cli::new();
    let mut writer = cli.writer();
    writer.ask(append("a\u{1b}[2J", "\u{1b}]0;title\u{7} the\nNeedle \u{9b}\u{202e}"));
    writer.ask(append("b", "a needle"));

    let shown = cli.ok(&["search", "the needle"]);
    assert!(shown.contains(r"\u{1b}]0;title\u{7} the Needle \u{9b}\u{202e}"), "{shown}");
    assert!(shown.contains(r"a\u{1b}[2J@1  message (user)") && shown.contains("Found in 1 event."));
    assert_eq!(cli.json(&["search", "needle"]).len(), 2);
    assert_eq!(cli.json(&["search", "needle", "--session", "b"])[0]["excerpt"], "a needle");
    assert!(cli.json(&["search", "haystack"]).is_empty());
    assert_eq!(cli.run(&["search", "needle", "--session", "c"]).code, Some(1));
}

#[test]
fn search_and_report_create_no_store() {
    let cli = Cli::new();
    for command in [&["search", "x"][..], &["report", "s", "--output", "s.html"]] {
        assert!(cli.run(command).err.contains("there is no store"));
    }
    assert_eq!(std::fs::read_dir(cli.path("")).unwrap().count(), 0);
}

#[test]
fn a_report_is_for_its_owner_only_even_when_it_replaces_a_file() {
    let cli = simulated();
    let _writer = cli.writer();
    std::fs::write(cli.path("old.html"), "x".repeat(1 << 21)).unwrap();
    for name in ["new.html", "old.html"] {
        cli.ok(&["report", "demo", "--output", name]);
        assert_eq!(cli.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let read = |name| std::fs::read_to_string(cli.path(name)).unwrap();
    assert!(read("new.html") == read("old.html") && !read("new.html").contains("<aside"));

    cli.ok(&["report", "demo", "--output", "new.html", "--private"]);
    assert!(read("new.html").contains("<aside"));
    assert_eq!(cli.run(&["report", "typo", "--output", "new.html"]).code, Some(1));
    assert!(read("new.html").contains("<aside"), "a failure leaves the file alone");
    assert!(cli.run(&["report", "demo", "--output", "no/such.html"]).err.contains("no/such.html"));
}

#[test]
fn a_simulated_session_is_read_at_its_recorded_times() {
    let cli = simulated();
    let at = ["--at", "2026-03-10T09:20:25Z"];
    assert_eq!(cli.json(&[&["show", "demo"][..], &at].concat())[0]["revision"], 2);
    cli.ok(&[&["report", "demo", "--output", "r.html"][..], &at].concat());
    assert!(std::fs::read_to_string(cli.path("r.html")).unwrap().contains("at revision 2 of"));
    assert_eq!(cli.run(&["show", "demo", "--at", "noon"]).code, Some(2));
}

#[test]
fn follow_outlives_an_erase_a_prune_and_a_killed_writer() {
    let cli = Cli::new();
    let mut writer = cli.writer();
    writer.ask(append("s", "a"));
    let mut follower = cli.command(&["--json", "events", "--follow"]).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut seen = Vec::new();
    let mut take = |count| {
        let events = lines.by_ref().take(count).map(|line| line.unwrap().parse::<Value>().unwrap());
        seen.extend(events.map(|event| format!("{} {}", event["sequence"], event["kind"])));
    };
    take(1);
    writer.ask(json!({"op": "erase", "session": "s", "revisions": [1], "reason": "asked"}));
    take(2);
    writer.ask(json!({"op": "prune", "sessions": ["s"]}));
    drop(writer);
    cli.exec(&[append("s", "b")]);
    take(5);
    follower.kill().unwrap();
    follower.wait().unwrap();

    let kinds = "message erased rewritten pruned rewritten recovered message closed".split(' ');
    let expected = kinds.zip(1..).map(|(kind, sequence)| format!("{sequence} \"{kind}\""));
    assert_eq!(seen, expected.collect::<Vec<_>>());
}

#[test]
fn erasing_every_hit_of_a_search_leaves_none() {
    let cli = simulated();
    let text = "production database";
    let hits = cli.json(&["search", text, "--private"]);
    assert!(hits.iter().any(|hit| hit["kind"] == "compacted"));
    assert!(hits.iter().any(|hit| hit["kind"] == "note"));
    let revisions: Vec<_> = hits.iter().map(|hit| hit["revision"].to_string()).collect();
    let mut command = vec!["erase", "demo", "--reason", "asked"];
    command.extend(revisions.iter().map(String::as_str));

    assert!(cli.ok(&command).contains("memory/2026-03-10.md"));
    assert!(cli.json(&["search", text, "--private"]).is_empty());
    assert_eq!(cli.json(&["transcript", "demo"])[0]["text"], "[erased]");
}

#[test]
fn a_dry_run_works_beside_a_writer_and_changes_nothing() {
    let cli = simulated();
    let mut writer = cli.writer();
    writer.ask(append("fresh", "Hello"));
    let log = || {
        files(&cli.path(".turnstore/log")).iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()
    };
    let before = log().unwrap();

    let would = cli.json(&["prune", "demo", "--dry-run"]);
    assert!(cli.json(&["prune", "fresh", "--older-than", "1d", "--dry-run"]).is_empty());
    assert!(cli.run(&["prune", "demo"]).err.contains("locked"));
    assert!(log().unwrap() == before);
    drop(writer);
    assert_eq!(cli.json(&["prune", "demo"]), would);
    assert_eq!(cli.json(&["sessions"]).len(), 1);
    assert_eq!(cli.run(&["prune"]).code, Some(2));
}

#[test]
fn an_import_is_searched_and_reported_with_the_entries_that_are_no_messages() {
    let cli = Cli::new();
    let time = "2026-03-10T09:00:00.000Z";
    let lines = [
        json!({"type": "session", "version": 3, "id": "old", "timestamp": time}),
        json!({"type": "message", "id": "a", "parentId": null, "timestamp": time,
               "message": {"role": "user", "content": "Hello"}}),
        json!({"type": "custom", "id": "b", "parentId": "a", "timestamp": time,
               "customType": "login", "data": {"id": "say \"friend\""}}),
    ];
    std::fs::write(cli.path("old.jsonl"), lines.map(|line| format!("{line}\n")).concat()).unwrap();
    cli.ok(&["import", "old.jsonl", "--session", "old"]);

    let hits = cli.json(&["search", "say \"friend\""]);
    assert_eq!(hits.iter().map(|hit| &hit["kind"]).collect::<Vec<_>>(), ["opaque"]);
    assert!(cli.json(&["search", "parentId"]).is_empty());
    cli.ok(&["report", "old", "--output", "old.html"]);
    let page = std::fs::read_to_string(cli.path("old.html")).unwrap();
    assert!(page.contains("friend") && page.contains("No window is on record"));
}

#[test]
fn the_log_verifies_against_an_earlier_anchor_after_an_erase_and_a_prune() {
    let cli = Cli::new();
    cli.exec(&[append("s", "Bearer abc"), append("t", "Hello"), append("s", "Thanks")]);
    std::fs::write(cli.path("anchor"), cli.ok(&["anchor"])).unwrap();
    for removal in [&["erase", "s", "1", "--reason", "a token"][..], &["prune", "t"]] {
        cli.ok(removal);
        cli.ok(&["verify", "--anchor", "anchor"]);
    }
    assert!(cli.json(&["search", "Bearer abc", "--private"]).is_empty());
}

#[test]
fn erasing_a_text_shows_it_first_and_a_dry_run_works_beside_the_writer() {
    let cli = simulated();
    let (text, writer) = ("production database", cli.writer());
    let plan = cli.ok(&["erase", "--text", text, "--dry-run"]);
    assert!(
        plan.contains("demo@16  note, private") && plan.contains("To be erased: 5 events"),
        "{plan}"
    );
    drop(writer);
    assert_eq!(
        cli.json(&["erase", "demo", "1", "--copies", "--dry-run"])[0]["erased"],
        json!([1, 15, 16, 36, 212])
    );
    let done = cli.ok(&["erase", "--text", text, "--reason", "asked"]);
    assert!(
        done.starts_with(&plan) && done.contains("Erased the content of 1 15 16 36 212 in demo"),
        "{done}"
    );
    assert!(cli.json(&["search", text, "--private"]).is_empty());
    assert!(
        cli.ok(&["erase", "demo", "--text", text, "--reason", "asked"])
            .contains("Nothing was erased")
    );
    for usage in
        [&["erase", "--text", "a"][..], &["erase", "demo", "1", "--text", "a", "--reason", "r"]]
    {
        assert_eq!(cli.run(usage).code, Some(2));
    }
}

#[test]
fn all_reports_link_to_one_another_and_take_the_filters_of_sessions() {
    let cli = Cli::new();
    let mut writer = cli.writer();
    for key in ["index", "../up", "other"] {
        writer.ask(append(key, "Hello"));
    }
    writer.ask(json!({"op": "describe", "session": "index", "owner": "ann"}));
    writer.ask(json!({"op": "describe", "session": "../up", "owner": "ann", "parent": "index"}));
    let written = cli.json(&["report", "--all", "--to", "out", "--owner", "ann"]);
    assert_eq!(
        Vec::from_iter(written.iter().map(|it| it["session"].clone())),
        [json!("../up"), json!("index"), Value::Null]
    );
    let pages = files(&cli.path("out"));
    assert_eq!(pages.len(), 3);
    for path in &pages {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let page = std::fs::read_to_string(path).unwrap();
        let name =
            |path: &std::path::Path| format!("href=\"{}\"", path.file_name().unwrap().display());
        assert!(
            page.contains(">verified<")
                && pages.iter().all(|it| it == path || page.contains(&name(it))),
            "{path:?}"
        );
    }
    assert_eq!(cli.run(&["report", "other", "-o", "x.html", "--owner", "ann"]).code, Some(2));
}

#[test]
fn a_report_against_an_anchor_that_does_not_hold_is_written_and_fails() {
    let (cli, other) = (simulated(), simulated());
    std::fs::write(cli.path("monday.jsonl"), other.ok(&["anchor"])).unwrap();
    assert_eq!(
        cli.run(&["report", "demo", "-o", "r.html", "--anchor", "monday.jsonl"]).code,
        Some(1)
    );
    let page = || std::fs::read_to_string(cli.path("r.html")).unwrap();
    assert!(page().contains(">does not hold<") && page().contains("monday.jsonl"));
    cli.ok(&["report", "demo", "-o", "r.html", "--no-verify"]);
    assert!(page().contains(">not verified<"));
}
