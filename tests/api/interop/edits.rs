//! pi's edits of the context.

use turnstore::{Recall, Revision};

use super::*;

fn edit(id: &str, parent: &str, target: &str, content: Option<&str>) -> String {
    let replacement = content.map(|content| json!({"content": content}));
    entry("context_edit", id, parent, json!({"targetId": target, "replacement": replacement}))
}

fn redacted() -> String {
    chain("t", &["a", "hunter2", "attempt"])
        + &edit("e1", "attempt", "attempt", None)
        + &edit("e2", "e1", "hunter2", Some("[gone]"))
}

#[test]
fn an_edit_changes_the_context_from_then_on_and_only_on_its_branch() {
    let bench = Bench::new();
    bench.load(redacted());
    let session = bench.session("s");
    assert_eq!(texts(session.context()), ["a", "[gone]"]);
    assert_eq!(texts(session.transcript()), ["a", "hunter2", "attempt"]);
    assert_eq!(texts(session.at(Revision(4)).context()), ["a", "hunter2", "attempt"]);
    assert_eq!((session.row().unwrap().compactions, session.row().unwrap().cycle.0), (0, 0));

    let again = redacted() + &said("b", "e2") + &edit("e3", "b", "attempt", Some("back"));
    assert_eq!(bench.load(&again).added, 2);
    assert_eq!(bench.context("s"), ["a", "[gone]", "back", "b"]);
    let copy = Bench::new();
    copy.load(exported(&session));
    assert_eq!(copy.context("s"), bench.context("s"));

    bench.load(again + &said("c", "attempt"));
    assert_eq!(bench.context("s"), ["a", "hunter2", "attempt", "c"]);
}

#[test]
fn the_original_does_not_return_by_a_kept_tail_or_by_recall() {
    for kind in ["compaction", "reset"] {
        let bench = Bench::new();
        bench.load(
            redacted()
                + &entry(kind, "c", "e2", json!({"summary": "S", "firstKeptEntryId": "hunter2"})),
        );
        assert_eq!(bench.context("s").last().unwrap(), "[gone]");
        let hits = |query| bench.session("s").recall(&Recall::query(query)).unwrap().hits.len();
        assert_eq!([hits("hunter2"), hits("attempt")], [0, 0]);
    }
}

#[test]
fn a_compactions_own_system_message_takes_the_place_of_the_others() {
    let system = |text| json!({"role": "system", "content": text});
    let fields = json!({"summary": "S", "firstKeptEntryId": "old", "systemMessage": system("new")});
    let lines = [
        header("t"),
        entry("message", "old", "", json!({"message": system("old")})),
        said("a", "old"),
        entry("compaction", "c", "a", fields),
        said("b", "c"),
    ];
    assert_eq!(assert_grows_alike(&lines).context("s"), ["new", "S", "a", "b"]);
}

#[test]
fn erasing_a_message_takes_what_stands_in_for_it() {
    let bench = Bench::new();
    bench.load(redacted());
    bench.session("s").erase(&[Revision(3)], "private").unwrap();
    assert_eq!(bench.load(redacted()).added, 0);
    assert_eq!(bench.context("s"), ["a", "[erased]"]);
}

#[test]
fn an_edit_that_was_only_kept_is_made_by_the_next_import() {
    let bench = Bench::new();
    // Without its target it is kept as the first release kept every edit.
    bench.load(redacted().replace("targetId", "target"));
    assert_eq!(bench.context("s"), ["a", "hunter2", "attempt"]);
    bench.load(redacted());
    assert_eq!(bench.context("s"), ["a", "[gone]"]);
    let before = bench.revisions();
    bench.load(redacted());
    assert_eq!(bench.revisions(), before);
}

#[test]
fn a_transcript_of_unknown_entries_alone_gives_a_warning() {
    let known = header("t") + &entry("model_change", "m", "", json!({}));
    let unknown = known.clone() + &entry("utterance", "u", "m", json!({}));
    assert_one(
        &Bench::new().load(&unknown).warnings,
        r#"no entry became a message; entries of unknown types are kept as they are: "utterance""#,
    );
    assert_eq!(Bench::new().load(known).warnings, [""; 0]);
    assert_eq!(Bench::new().load(unknown + &said("a", "u")).warnings, [""; 0]);
}

#[test]
fn an_erased_edit_is_still_exported_as_one() {
    let (bench, copy) = (Bench::new(), Bench::new());
    bench.load(redacted());
    bench.session("s").erase(&[Revision(5), Revision(6)], "private").unwrap();
    copy.load(exported(&bench.session("s")));
    assert_eq!(copy.context("s"), ["a", "[erased]"]);
    assert_one(
        &copy.load(exported(&bench.session("s")) + &edit("e", "00000006", "lost", None)).warnings,
        "no entry is named",
    );
}
