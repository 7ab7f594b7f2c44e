//! Claude Code's sessions.

use turnstore::audit::{Search, search};
use turnstore::{List, Revision};

use super::*;

const ID: &str = "0a1b2c3d-0000-4000-8000-00000000000a";

fn line(kind: &str, uuid: &str, parent: &str, mut fields: Value) -> String {
    (fields["type"], fields["uuid"], fields["sessionId"]) = (kind.into(), uuid.into(), ID.into());
    fields["parentUuid"] = json!(Some(parent).filter(|parent| !parent.is_empty()));
    fields["timestamp"] = "2026-02-01T10:00:00Z".into();
    format!("{fields}\n")
}

fn with(line: String, more: Value) -> String {
    let mut fields: Value = serde_json::from_str(&line).unwrap();
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("{fields}\n")
}

/// Its text is its uuid.
fn input(uuid: &str, parent: &str) -> String {
    line("user", uuid, parent, json!({"message": {"role": "user", "content": uuid}}))
}

fn block(uuid: &str, parent: &str, response: &str, block: Value, output: u64) -> String {
    let usage =
        json!({"input_tokens": 10, "cache_read_input_tokens": 900, "output_tokens": output});
    let message = json!({"id": response, "role": "assistant", "model": "m", "content": [block], "usage": usage});
    line("assistant", uuid, parent, json!({"message": message}))
}

fn reply(uuid: &str, parent: &str) -> String {
    block(uuid, parent, uuid, json!({"type": "text", "text": uuid}), 5)
}

fn call(uuid: &str, parent: &str, response: &str, output: u64) -> String {
    let call = json!({"type": "tool_use", "id": uuid, "name": "Read", "input": {}});
    block(uuid, parent, response, call, output)
}

fn result(uuid: &str, call: &str, text: &str) -> String {
    let block = json!({"type": "tool_result", "tool_use_id": call, "content": text});
    line("user", uuid, call, json!({"message": {"role": "user", "content": [block]}}))
}

fn compaction(parent: &str, about: Value) -> String {
    let boundary = json!({"subtype": "compact_boundary", "logicalParentUuid": parent, "compactMetadata": about});
    line("system", "boundary", "", boundary)
        + &with(input("summary", "boundary"), json!({"isCompactSummary": true}))
}

/// One response has three calls, with a result between its lines. The next hangs from no last result.
fn parallel() -> Vec<String> {
    vec![
        input("ask", ""),
        block("a1", "ask", "r", json!({"type": "text", "text": "Looking."}), 1),
        call("c1", "a1", "r", 1),
        line("progress", "p", "c1", json!({})),
        result("x1", "c1", "one"),
        call("c2", "x1", "r", 2),
        call("c3", "c2", "r", 70),
        result("x3", "c3", "three"),
        with(input("skill", "x3"), json!({"isMeta": true})),
        result("x2", "c2", "two"),
        line("attachment", "note", "x3", json!({})),
        reply("done", "note"),
    ]
}

#[test]
fn a_response_is_joined_with_its_last_usage_and_keeps_every_result() {
    let bench = Bench::new();
    let report = bench.load(parallel().concat());
    assert_eq!((report.warnings, report.failures), (vec![], vec![]));
    assert_eq!(bench.context("s"), ["ask", "Looking.", "one", "three", "skill", "two", "done"]);
    let session = bench.session("s");
    let context = session.context().unwrap();
    assert_eq!(context[1].calls().len(), 3);
    assert_eq!(context[1].time().unwrap().to_rfc3339(), "2026-02-01T10:00:00+00:00");
    let [usage] = &session.usage().unwrap()[..] else { panic!() };
    assert_eq!((usage.calls, usage.input, usage.cache_read, usage.output), (2, 20, 1800, 75));
    assert_eq!(session.branches().unwrap(), []);
}

#[test]
fn a_file_that_is_imported_while_it_grows_ends_as_one_that_was_whole() {
    let mut lines = parallel();
    lines.extend([input("other", "ask"), reply("fine", "other"), compaction("fine", json!({}))]);
    lines.extend([
        call("c4", "summary", "q", 1),
        result("x4", "c4", "four"),
        call("c5", "x4", "q", 9),
    ]);
    assert_grows_alike(&lines);
}

#[test]
fn a_grown_response_does_not_bring_back_what_was_erased() {
    let (bench, lines) = (Bench::new(), parallel());
    bench.load(lines[..5].concat());
    let session = bench.session("s");
    let secret = session.context().unwrap()[2].revision();
    session.erase(&[secret], "private").unwrap();
    assert_one(&bench.load(lines.concat()).warnings, "t.jsonl:2: it is not what came into");
    assert_eq!(
        bench.context("s"),
        ["ask", "Looking.", "[erased]", "three", "skill", "two", "done"]
    );
}

#[test]
fn an_input_that_hangs_from_an_earlier_line_is_a_branch() {
    let bench = Bench::new();
    let lines =
        [input("a", ""), reply("b", "a"), line("system", "t", "b", json!({})), input("c", "t")];
    bench.load(
        lines.concat() + &reply("d", "c") + &input("e", "t") + &input("e", "t") + &reply("f", "e"),
    );
    assert_eq!(bench.context("s"), ["a", "b", "e", "f"]);
    assert_eq!(bench.session("s").branches().unwrap().len(), 1);
}

#[test]
fn a_compaction_keeps_its_summary_its_count_and_the_tail_that_it_names() {
    let start = input("a", "") + &reply("b", "a") + &input("c", "b") + &reply("d", "c");
    let segment = |anchor| json!({"headUuid": "c", "tailUuid": "d", "anchorUuid": anchor});
    for (about, parent, context) in [
        (json!({}), "summary", vec!["summary", "e"]),
        (
            json!({"preservedSegment": segment("summary")}),
            "summary",
            vec!["summary", "c", "d", "e"],
        ),
        (json!({"preservedSegment": segment("summary")}), "d", vec!["summary", "c", "d", "e"]),
        (
            json!({"preservedSegment": segment("boundary")}),
            "summary",
            vec!["c", "d", "summary", "e"],
        ),
        (
            json!({"preservedMessages": {"uuids": ["a", "d"]}}),
            "summary",
            vec!["summary", "a", "d", "e"],
        ),
    ] {
        let (bench, mut about) = (Bench::new(), about);
        about["preTokens"] = 5000.into();
        let report = bench.load(start.clone() + &compaction("gone", about) + &input("e", parent));
        assert_eq!(
            (report.warnings, bench.context("s")),
            (vec![], context.iter().map(|it| it.to_string()).collect())
        );
        let session = bench.session("s");
        assert_eq!(texts(session.transcript()), ["a", "b", "c", "d", "e"]);
        assert_eq!(session.compactions().unwrap()[0].tokens_before, 5000);
    }
}

#[test]
fn the_users_own_title_wins_and_an_erased_one_stays_erased() {
    let bench = Bench::new();
    let title = |kind, field: &str, text| {
        format!("{}\n", json!({"type": kind, field: text, "sessionId": ID}))
    };
    let mut file = title("summary", "summary", "Old").repeat(150) + &input("a", "");
    for (more, expected) in [
        (String::new(), "Old"),
        (title("ai-title", "aiTitle", "Guessed"), "Guessed"),
        (
            title("custom-title", "customTitle", "Mine") + &title("ai-title", "aiTitle", "Later"),
            "Mine",
        ),
    ] {
        file += &more;
        assert_eq!(bench.load(&file).failures, [""; 0]);
        assert_eq!(bench.session("s").row().unwrap().title.as_deref(), Some(expected));
    }
    bench.session("s").erase(&[Revision(5)], "private").unwrap();
    assert_eq!(bench.load(&file).added, 0);
    assert_ne!(bench.session("s").row().unwrap().title.as_deref(), Some("Mine"));
}

#[test]
fn a_home_folder_gives_its_sessions_and_their_sub_agents() {
    let bench = Bench::new();
    let side = |line, agent: Value| with(line, json!({"isSidechain": true, "agentId": agent}));
    let inline = side(input("old", ""), Value::Null)
        + &reply("b", "a")
        + &side(reply("sure", "old"), Value::Null);
    let main = bench.write(&format!(".claude/projects/p/{ID}.jsonl"), input("a", "") + &inline);
    let agent = format!(".claude/projects/p/{ID}/subagents/agent-x");
    bench.write(&format!("{agent}.jsonl"), side(reply("found", "elsewhere"), "x".into()));
    bench.write(&format!("{agent}.meta.json"), "\u{feff}{\"description\":\"Look around\"}\r\n");
    bench.write(".claude/history.jsonl", r#"{"display":"a","sessionId":"s"}"#);
    bench.write(".claude/plugins/tests/t.jsonl", chain("fixture", &["a"]));

    let report = bench.load_folder();
    assert_eq!((report.warnings, report.failures), (vec![], vec![]));
    let [old, x] = ["old", "x"].map(|it| format!("{ID}:agent-{it}"));
    assert_eq!(bench.keys(), [ID, &old, &x]);
    assert_eq!([bench.context(ID), bench.context(&old)], [["a", "b"], ["old", "sure"]]);
    let agents = |bench: &Bench, key| {
        bench.fixture.store.reader().list(&List::default().parent(key)).unwrap().sessions
    };
    let titles: Vec<_> = agents(&bench, ID).into_iter().map(|row| row.title).collect();
    assert_eq!(titles, [None, Some("Look around".into())]);
    let before = bench.revisions();
    bench.load_folder();
    assert_eq!(bench.revisions(), before);

    // A sub-agent that came first is listed once it has been imported with its parent.
    let other = Bench::new();
    assert_one(
        &other.import(&bench.sources.path().join(agent + ".jsonl"), None).warnings,
        "is not in the store",
    );
    other.import(&main, None);
    assert_eq!(agents(&other, ID).len(), 2);
    let named = Bench::new();
    named.import(&main, Some("mine"));
    assert_eq!(agents(&named, "mine").len(), 2);
}

#[test]
fn erasing_a_result_takes_what_was_kept_beside_it() {
    let bench = Bench::new();
    let stub = |name| format!("<persisted-output>\nSaved to: /old/tool-results/{name}\n\nPreview");
    bench.write("t/tool-results/big.txt", "all of the quince");
    bench.write("outside.txt", "quince from outside");
    let first =
        with(result("x1", "c1", &stub("big.txt")), json!({"toolUseResult": {"stdout": "medlar"}}));
    let second = result("x2", "c2", &stub("../../outside.txt"));
    let report = bench.load(call("c1", "", "r", 1) + &call("c2", "c1", "r", 1) + &first + &second);
    assert_one(&report.warnings, "t.jsonl:4: only the start of this result is kept");
    let found =
        |text| search(&bench.fixture.store.reader(), text, &Search::default()).unwrap().count();
    assert_eq!([found("quince"), found("medlar")], [1, 1]);
    assert!(
        bench.session("s").context().unwrap().iter().all(|it| !it.message().contains("medlar"))
    );
    bench.session("s").erase(&[Revision(3)], "private").unwrap();
    assert_eq!([found("quince"), found("medlar")], [0, 0]);
}

#[test]
fn damage_is_reported_by_line_and_unknown_lines_are_kept() {
    let bench = Bench::new();
    let notice = with(reply("Overloaded", "b"), json!({"isApiErrorMessage": true}));
    let lines = [
        input("a", ""),
        "{\"type\":\"user\",\"mess\n".into(),
        line("hologram", "h", "torn", json!({"x": "kept"})),
        line("user", "m", "h", json!({"message": {"role": "wizard"}})),
        input("b", "lost"),
        notice,
    ];
    let report = bench.load(format!("\u{feff}{}", lines.concat().replace('\n', "\r\n\r\n")));
    let places =
        ["t.jsonl:3: it is not a whole JSON", "t.jsonl:7: ", "t.jsonl:9: the chain has a gap"];
    assert_eq!(report.warnings.len(), 3, "{:?}", report.warnings);
    assert!(
        places.iter().all(|place| report.warnings.iter().any(|it| it.contains(place))),
        "{:?}",
        report.warnings
    );
    assert_eq!(bench.context("s"), ["a", "b"]);
    assert_eq!(texts(bench.session("s").transcript()), ["a", "b", "Overloaded"]);
    assert!(exported(&bench.session("s")).contains(r#""x":"kept""#));
}

#[test]
fn usage_that_cannot_be_read_gives_a_warning() {
    let line = reply("a", "").replace(":10", r#":"10""#).replace(":900", r#":"900""#);
    assert_one(
        &Bench::new().load(line).warnings,
        "t.jsonl:1: messages[0].usage: no count of input",
    );
}

#[test]
fn only_a_typed_input_takes_the_conversation_to_another_branch() {
    let start = input("a", "") + &reply("b", "a") + &input("c", "b") + &reply("d", "c");
    let aside = with(input("meta", "b"), json!({"isMeta": true}));
    let lines = [
        start.clone(),
        aside.clone(),
        line("system", "t", "d", json!({})),
        with(input("team", ""), json!({"teamName": "x"})),
    ];
    assert_eq!(assert_grows_alike(&lines).context("s"), ["a", "b", "c", "d"]);
    assert_eq!(
        assert_grows_alike(&[start, aside, input("e", "meta")]).context("s"),
        ["a", "b", "meta", "e"]
    );
}

#[test]
fn a_preserved_segment_leaves_out_what_was_abandoned_within_it() {
    let lines = input("a", "")
        + &reply("b", "a")
        + &input("wrong", "b")
        + &input("c", "b")
        + &reply("d", "c");
    let bench = Bench::new();
    bench.load(
        lines + &compaction("d", json!({"preservedSegment": {"headUuid": "a", "tailUuid": "d"}})),
    );
    assert_eq!(bench.context("s"), ["summary", "a", "b", "c", "d"]);
}

#[test]
fn a_torn_call_costs_no_other_result() {
    let (bench, mut lines) = (Bench::new(), parallel());
    lines[5] = "{\"type\n".into();
    lines.swap(7, 9);
    lines.remove(8);
    bench.load(lines.concat());
    assert_eq!(bench.context("s"), ["ask", "Looking.", "one", "two", "three", "done"]);
}

#[test]
fn a_resumed_session_is_its_own_under_any_name_and_pays_for_its_own_calls() {
    let (bench, first) = (Bench::new(), input("a", "") + &reply("b", "a"));
    let more = (input("c", "b") + &reply("d", "c")).replace(ID, "resumed");
    bench.write("first.jsonl", &first);
    bench.write("report.jsonl", first + &more);
    bench.session(ID).append(&[user("A replay")]).unwrap();
    assert_one(&bench.load_folder().warnings, "@imported");
    assert_eq!(bench.load_folder().added, 0);
    assert_eq!(bench.context(&format!("{ID}@imported")), ["a", "b"]);
    assert_eq!(
        (bench.context("resumed").len(), bench.session("resumed").usage().unwrap()[0].calls),
        (4, 1)
    );
}
