//! Real transcripts, against what OpenClaw makes of them.

use sha2::{Digest, Sha256};
use turnstore::Revision;

use super::*;

fn read(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(corpus(path)).unwrap()).unwrap()
}

#[track_caller]
fn assert_context(bench: &Bench, key: &str, expected: &Value) {
    let ours = bench.session(key).context_with(&Select::default().raw(true)).unwrap();
    let ours = ours.iter().map(|entry| {
        let hash: String =
            Sha256::digest(entry.text())[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        json!([entry.role(), hash, entry.tokens()])
    });
    let theirs = expected["context"].as_array().unwrap().iter();
    let theirs = theirs.map(|it| json!([it["role"], it["text_sha256"], it["tokens"]]));
    assert_eq!(ours.collect::<Vec<_>>(), theirs.collect::<Vec<_>>(), "{key}");
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn each_transcript_and_its_export_give_openclaws_context() {
    let (bench, files) = (Bench::new(), files(&corpus("transcripts")));
    assert!(!files.is_empty());
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let (mut expected, copy) =
            (read(&format!("expected/{name}.json")), format!("{name} again"));
        // OpenClaw does not know `context_edit`. pi leaves out the reply that it names, and so do we.
        if name == "pi-v3-pi-only-entries" {
            expected["context"].as_array_mut().unwrap().remove(4);
        }
        bench.import(&file, Some(name));
        assert_context(&bench, name, &expected);
        assert_eq!(bench.import(&file, Some(name)).added, 0);
        bench.import(&bench.write("out.jsonl", exported(&bench.session(name))), Some(&copy));
        assert_context(&bench, &copy, &expected);
    }
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn recorded_usage_gives_the_totals_that_pi_compacted_at() {
    let bench = Bench::new();
    bench.import(&corpus("transcripts/pi-before-compaction.jsonl"), Some("s"));
    let session = bench.session("s");
    let before =
        |revision: Revision| session.at(Revision(revision.0 - 1)).row().unwrap().projected_tokens;
    let totals: Vec<_> =
        session.compactions().unwrap().iter().map(|it| before(it.revision)).collect();
    assert_eq!(totals, [175_004, 185_014]);
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn each_shape_of_tree_gives_openclaws_context() {
    let oracle = read("oracle/context.json");
    let cases = oracle.as_object().unwrap().values().find_map(Value::as_array).unwrap();
    for case in cases {
        let bench = Bench::new();
        bench.load(
            case["entries"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{it}\n"))
                .collect::<String>(),
        );
        let ours = bench.session("s").context_with(&Select::default().raw(true)).unwrap();
        let ours: Vec<_> = ours.iter().map(|it| format!("{}:{}", it.role(), it.text())).collect();
        let kept = json!(["user:u1", "assistant:a1", "user:u2", "assistant:a2", "user:u3"]);
        let expected = if case["name"] == "dangling_parent" { &kept } else { &case["openclaw"] };
        assert_eq!(&json!(ours), expected, "{}", case["name"]);
    }
}

#[test]
#[cfg(feature = "sqlite")]
#[ignore = "needs TURNSTORE_CORPUS"]
fn the_sqlite_sample_gives_openclaws_contexts_and_markers() {
    let bench = Bench::new();
    copy_folder(&corpus("openclaw-sqlite"), bench.sources.path());
    bench.load_folder();
    assert_eq!(bench.keys().len(), 5);
    for (key, expected) in read("openclaw-sqlite/expected.json").as_object().unwrap() {
        assert_context(&bench, key, expected);
        if let Some(id) = expected["previous"]["sessionId"].as_str() {
            assert_context(&bench, &format!("{key}@{id}"), &expected["previous"]);
        }
        let (row, flush) = (bench.session(key).row().unwrap(), &expected["memoryFlush"]);
        let is_current = row.flush_marker.is_some_and(|marker| marker.cycle == row.cycle);
        assert_eq!(is_current, flush["kind"] == "succeeded", "{key}");
        assert_eq!(u64::from(row.flush_failures), flush["failureCount"].as_u64().unwrap_or(0));
    }
}
