//! OpenClaw's SQLite file.

use rusqlite::Connection;

use super::*;

const NAME: &str = "agents/main #1?/agent/openclaw-agent.sqlite";

/// The key `k` owns `old` and `t`, and `cold` has no events. All of it is in the write-ahead log.
fn database(path: &Path) -> Connection {
    let database = Connection::open(path).unwrap();
    let schema = r#"
        PRAGMA journal_mode=WAL;
        CREATE TABLE auth (token); INSERT INTO auth VALUES ('a credential');
        CREATE TABLE session_nodes (session_key, current_session_id, entry_json);
        INSERT INTO session_nodes VALUES ('k', 't', '{"compactionCount":4}');
        CREATE TABLE session_windows (session_id, session_key);
        INSERT INTO session_windows VALUES ('old', 'k'), ('t', 'k'), ('cold', 'k');
        CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq));"#;
    database.execute_batch(schema).unwrap();
    for (id, texts) in [("old", &["x"][..]), ("t", &["a", "b"])] {
        for (seq, line) in (0..).zip(chain(id, texts).lines()) {
            let packed = (seq == 2).then(|| zstd::encode_all(line.as_bytes(), 3).unwrap());
            let row = (id, seq, packed.is_none().then_some(line), packed);
            database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", row).unwrap();
        }
    }
    database
}

#[test]
fn a_database_is_read_whole_and_left_as_it_was_whichever_files_are_beside_it() {
    let live = TempDir::new().unwrap();
    let _open = database(&live.path().join("db"));
    for suffixes in [&[][..], &["", "-wal"], &["", "-wal", "-shm"]] {
        let bench = Bench::new();
        if suffixes.is_empty() {
            database(&bench.write(NAME, ""));
        }
        for suffix in suffixes {
            let bytes = std::fs::read(live.path().join(format!("db{suffix}"))).unwrap();
            bench.write(&format!("{NAME}{suffix}"), bytes);
        }
        let before = contents(bench.sources.path());
        let report = bench.load_folder();
        assert_eq!(report.failures, [""; 0], "{suffixes:?}");
        assert_one(&report.warnings, "cold of \"k\" is skipped");
        assert_eq!(bench.context("k"), ["a", "b"]);
        assert_eq!(bench.context("k@old"), ["x"]);
        assert_eq!(bench.session("k").row().unwrap().cycle.0, 4);
        assert!(contents(bench.sources.path()) == before, "{suffixes:?}");
    }
}

#[test]
fn a_transcript_in_both_jsonl_and_sqlite_comes_in_once_with_the_databases_row() {
    let bench = Bench::new();
    let stale = json!({"k": {"sessionId": "old", "memoryFlushCompactionCount": 0}});
    bench.write("agents/main/sessions/sessions.json", stale.to_string());
    bench.write("agents/main/sessions/old.jsonl", chain("old", &["x"]));
    bench.write("agents/main/sessions/t.jsonl", chain("t", &["a"]));
    database(&bench.write(NAME, ""));
    for added in [3, 0] {
        assert_eq!(bench.load_folder().added, added);
        assert_eq!(bench.revisions(), [("k".into(), 4), ("k@old".into(), 2)]);
    }
}

#[test]
fn another_programs_database_is_refused_by_name() {
    let bench = Bench::new();
    let path = bench.write("other.db", "");
    Connection::open(&path).unwrap().execute_batch("CREATE TABLE notes (text)").unwrap();
    assert_one(&bench.import(&path, None).failures, "not OpenClaw's");
}
