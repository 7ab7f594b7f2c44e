//! OpenClaw's state folder: keys, markers and archives.

use turnstore::{Begin, Check, FlushOutcome, FlushPhase};

use super::*;

fn put(bench: &Bench, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    bench.write(&format!("agents/main/sessions/{name}"), content)
}

fn index(bench: &Bench, row: Value) {
    put(bench, "sessions.json", format!("\u{feff}{:#}", json!({"k": row})));
}

#[test]
fn importing_twice_with_a_misnamed_file_gives_one_copy_and_a_warning_and_changes_no_source() {
    let bench = Bench::new();
    index(&bench, json!({"sessionId": "one"}));
    put(&bench, "one.jsonl", chain("other", &["a", "b"]));
    let before = contents(bench.sources.path());
    for added in [2, 0] {
        let report = bench.load_folder();
        assert_eq!(report.added, added);
        assert_one(&report.warnings, "one.jsonl: the header's id \"other\" is not the file's name");
        assert_eq!(bench.revisions(), [("k".into(), 3)]);
    }
    assert_eq!(contents(bench.sources.path()), before);
}

#[test]
fn only_transcripts_and_their_archives_are_taken() {
    let bench = Bench::new();
    index(&bench, json!({"sessionId": "new", "previousSessionId": "old"}));
    put(&bench, "new-topic-7.jsonl", chain("new", &["a"]));
    put(
        &bench,
        "old.jsonl.reset.2026-01-01.ab.zst",
        zstd::encode_all(chain("old", &["b"]).as_bytes(), 3).unwrap(),
    );
    put(&bench, "lone.jsonl.deleted.2026-01-01", chain("lone", &["c"]));
    for name in [
        "x.checkpoint.1.jsonl",
        "x.trajectory.jsonl",
        "x.jsonl.lock",
        "x.jsonl.migrated",
        "x.jsonl.bak.1.tmp",
        "../../../logs/x.jsonl",
    ] {
        put(&bench, name, chain("x", &["no"]));
    }
    assert_eq!(bench.load_folder().warnings, [""; 0]);
    assert_eq!(bench.keys(), ["k", "k@old", "lone"]);
}

#[test]
fn the_marker_is_current_exactly_when_openclaws_is() {
    let flushed = |at: u32| json!({"kind": "succeeded", "compactionCount": at});
    for (mut row, is_current, failures) in [
        (json!({"memoryFlush": flushed(0)}), true, 0),
        (json!({"compactionCount": 1, "memoryFlush": flushed(1)}), true, 0),
        (json!({"compactionCount": 9, "memoryFlush": flushed(9)}), true, 0),
        (json!({"compactionCount": 3, "memoryFlush": flushed(2)}), false, 0),
        (json!({"memoryFlush": flushed(2)}), false, 0),
        (json!({"memoryFlush": {"kind": "failed", "failureCount": 2}}), false, 2),
        (json!({"compactionCount": 1, "memoryFlushCompactionCount": 1}), true, 0),
        (
            json!({"compactionCount": 1, "memoryFlushCompactionCount": 0, "memoryFlushFailureCount": 1}),
            false,
            1,
        ),
    ] {
        let bench = Bench::new();
        row["sessionId"] = "t".into();
        index(&bench, row.clone());
        // The resets put our cycle at 2, whatever OpenClaw counts.
        let resets = entry("reset", "r", "a", json!({})) + &entry("reset", "q", "r", json!({}));
        let file = put(&bench, "t.jsonl", chain("t", &["a"]) + &resets);
        bench.import(&file, None);
        let ours = bench.session("k").row().unwrap();
        assert_eq!(ours.flush_marker.is_some_and(|it| it.cycle == ours.cycle), is_current, "{row}");
        assert_eq!(u64::from(ours.flush_failures), failures, "{row}");
        bench.load_folder();
        assert_eq!(bench.session("k").row().unwrap().revision, ours.revision, "{row}");
    }
}

#[test]
fn a_marker_that_a_runtime_set_is_kept() {
    let bench = Bench::new();
    index(&bench, json!({"sessionId": "t"}));
    put(&bench, "t.jsonl", chain("t", &["a"]));
    bench.load_folder();
    let session = bench.session("k");
    let begun = session
        .begin_flush(&Check::new(32_768), &Begin::new(FlushPhase::PostReply).force(true))
        .unwrap();
    session.end_flush(begun.flush, FlushOutcome::Completed, None).unwrap();
    assert!(bench.load_folder().failures.is_empty());
    assert!(session.row().unwrap().flush_marker.is_some());
}

/// Imports `old` as the key's transcript, then archives it with one more entry and starts `new`.
fn rolled_over() -> Bench {
    let bench = Bench::new();
    index(&bench, json!({"sessionId": "old", "memoryFlushCompactionCount": 0}));
    let old = put(&bench, "old.jsonl", chain("old", &["a"]));
    bench.load_folder();
    std::fs::remove_file(old).unwrap();
    put(&bench, "old.jsonl.reset.2026-01-02", chain("old", &["a", "b"]));
    put(&bench, "new.jsonl", chain("new", &["c"]));
    index(&bench, json!({"sessionId": "new"}));
    bench
}

#[test]
fn a_keys_new_transcript_follows_its_old_one_and_nothing_is_copied() {
    let bench = rolled_over();
    assert_eq!(bench.load_folder().added, 2);
    assert_eq!((bench.keys(), bench.context("k")), (vec!["k".into()], vec!["c".into()]));
    assert_eq!(bench.session("k").row().unwrap().flush_marker, None);

    put(&bench, "new.jsonl.bak.1", chain("new", &["c"]));
    put(&bench, "new.jsonl", chain("new", &["c"]) + &said("d", ""));
    let report = bench.load_folder();
    assert_eq!((report.added, report.failures.len()), (1, 0), "{report:?}");
    assert_eq!((bench.keys(), bench.context("k")), (vec!["k".into()], vec!["d".into()]));
}

#[test]
fn a_new_transcript_does_not_take_over_a_key_that_a_runtime_uses() {
    let bench = rolled_over();
    bench.session("k").append(&[user("live")]).unwrap();
    assert_one(&bench.load_folder().warnings, "comes in as \"k@new\"");
    assert_eq!(bench.context("k"), ["a", "live"]);
    assert_eq!(bench.context("k@new"), ["c"]);
    assert_eq!(bench.load_folder().added, 0);
}
