//! Running an import again.

use turnstore::Revision;

use super::*;

fn idless(texts: &[&str]) -> String {
    let line = |text: &&str| format!("{{\"type\":\"message\",\"message\":{}}}\n", user(text));
    "{\"type\":\"session\"}\n".to_owned() + &texts.iter().map(line).collect::<String>()
}

#[test]
fn a_file_that_grows_byte_by_byte_ends_with_each_entry_once() {
    let repeated_id = chain("t", &["a", "b"]) + &said("b", "b");
    for file in [idless(&["a", "b", "b"]), repeated_id] {
        let bench = Bench::new();
        let added: u64 = (1..=file.len()).map(|end| bench.load(&file[..end]).added).sum();
        assert_eq!((added, bench.revisions()), (3, vec![("s".into(), 4)]));
        assert_eq!(bench.context("s"), ["a", "b", "b"]);
    }
}

#[test]
fn an_import_cut_short_by_a_torn_archive_is_finished_by_the_next() {
    let bench = Bench::new();
    let ids: Vec<_> = (0..4000u64)
        .map(|number| format!("{:x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect();
    let file = chain("t", &ids.iter().map(String::as_str).collect::<Vec<_>>());
    let archive = zstd::encode_all(file.as_bytes(), 3).unwrap();
    let torn = bench.load(&archive[..archive.len() * 3 / 4]);
    assert_one(&torn.failures, "cannot read");
    assert!(torn.added > 0);
    assert_eq!(torn.added + bench.load(archive).added, 4000);
    assert_eq!(bench.context("s"), ids);
}

#[test]
fn a_transcript_that_was_given_ids_since_is_recognised() {
    let bench = Bench::new();
    bench.load(idless(&["a", "b"]));
    assert_eq!(bench.load(chain("t", &["a", "b", "c"])).added, 1);
    assert_eq!(bench.context("s"), ["a", "b", "c"]);
}

#[test]
fn an_older_copy_does_not_move_the_tip_back() {
    let bench = Bench::new();
    bench.load(chain("t", &["a", "b"]));
    assert!(bench.load(chain("t", &["a"])).failures.is_empty());
    assert_eq!(bench.revisions(), [("s".into(), 3)]);
}

#[test]
fn two_transcripts_are_never_mixed_in_one_session() {
    for (first, second, cause) in [
        (chain("t", &["a"]), chain("u", &["a", "b"]), "holds other history"),
        (chain("t", &["a"]), chain("t", &["x", "y"]), "t.jsonl:2: it is not what came into"),
        (idless(&["a"]), idless(&["x", "y"]), "t.jsonl:2: it is not what came into"),
    ] {
        let bench = Bench::new();
        bench.load(first);
        assert_one(&bench.load(second).failures, cause);
        assert_eq!(bench.context("s"), ["a"]);
    }
}

#[test]
fn a_session_that_a_runtime_has_written_to_is_left_alone() {
    let bench = Bench::new();
    bench.load(chain("t", &["a"]));
    bench.session("s").append(&[user("live")]).unwrap();
    assert!(bench.load(chain("t", &["a"])).failures.is_empty());
    assert_one(
        &bench.load(chain("t", &["a", "b"])).failures,
        "t.jsonl:3: the entries from here on",
    );
    assert_eq!(bench.context("s"), ["a", "live"]);
}

#[test]
fn erased_content_stays_erased() {
    let bench = Bench::new();
    bench.load(idless(&["secret", "b"]));
    bench.session("s").erase(&[Revision(2)], "asked to").unwrap();
    assert_eq!(bench.load(idless(&["secret", "b", "c"])).added, 1);
    assert_eq!(bench.context("s"), ["[erased]", "b", "c"]);
}
