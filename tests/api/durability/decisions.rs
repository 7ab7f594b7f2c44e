//! The recovery decision table of `docs/format.md`, in its order. The rows for notes, the index
//! and unknown formats have files of their own.

use std::fs;

use turnstore::{
    Check, Durability, EndedBy, ErrorCode, Options, Prune, Reader, Revision, SessionKey, Store,
};

use super::{HEADER_BYTES, Wreck, begin_flush, frames, say, saying};
use crate::support::{Fixture, code, texts, user};

fn closed(fixture: &Fixture) -> Wreck {
    fixture.store.close().unwrap();
    Wreck::of(fixture.path())
}

fn prune(fixture: &Fixture, key: &str) {
    fixture.store.prune(&Prune::default().sessions(vec![SessionKey::new(key).unwrap()])).unwrap();
}

/// With the messages A, B and C in one each.
fn three_segments() -> Wreck {
    let wreck = closed(&saying(&["A", "B", "C"]));
    wreck.split(0, 1);
    wreck.split(1, 1);
    wreck
}

fn assert_damaged(wreck: &Wreck, words: &str) {
    let refusal = wreck.refusal();
    assert_eq!(refusal.code(), ErrorCode::Damaged);
    assert!(refusal.to_string().contains(words), "{refusal}");
}

#[test]
fn with_no_segment_a_reader_finds_no_store_and_a_writer_makes_one() {
    let wreck = closed(&Fixture::new());
    fs::rename(&wreck.segments()[0], wreck.path().join("log/segment.tmp")).unwrap();
    assert_eq!(code(Reader::open(wreck.path())), ErrorCode::NoStore);
    drop(Store::open(wreck.path()).unwrap());
    assert_eq!(Reader::open(wreck.path()).unwrap().sessions().unwrap(), []);
}

#[test]
fn a_closed_log_opens_with_no_recovery() {
    assert!(closed(&saying(&["A", "B"])).recovers(&["A", "B"]).is_empty());
}

#[test]
fn an_unclosed_log_keeps_every_commit_and_records_the_recovery() {
    assert_eq!(Wreck::of(saying(&["A", "B"]).path()).recovers(&["A", "B"]), [0]);
}

#[test]
fn a_commit_cut_at_any_byte_is_dropped_whole_and_the_log_goes_on() {
    let fixture = saying(&["A"]);
    fixture.session().append(&[user("B"), user("C")]).unwrap();
    let whole = frames(&Wreck::of(fixture.path()).bytes()[0]);
    for cut in whole[1].start..whole[2].end {
        let wreck = Wreck::of(fixture.path());
        // With no room for an index, each of these many openings is quick.
        fs::write(wreck.path().join("index"), "").unwrap();
        let mut torn = 0;
        wreck.edit(0, |bytes, _| {
            bytes.truncate(cut);
            torn = bytes[whole[1].start..].iter().rposition(|it| *it != 0).map_or(0, |at| at + 1);
            // The file ends there, or goes on in zero fill.
            bytes.resize(cut + cut % 2 * 1000, 0);
        });
        assert_eq!(wreck.recovers(&["A"]), [torn as u64], "cut at {cut}");
    }
}

#[test]
fn sound_commits_after_a_hole_are_cut_when_none_says_that_the_hole_was_synced() {
    let fixture = Fixture::with_options(Options::default().durability(Durability::Unsynced));
    say(&fixture.session(), &["A"]);
    fixture.store.sync().unwrap();
    say(&fixture.session(), &["B", "C"]);
    for in_body in [false, true] {
        let wreck = Wreck::of(fixture.path());
        wreck.edit(0, |bytes, frames| {
            bytes[if in_body { frames[1].end - 1 } else { frames[1].start }] ^= 1;
        });
        assert!(matches!(wreck.recovers(&["A"])[..], [torn] if torn > 200));
    }
}

#[test]
fn a_bad_head_that_was_synced_is_damage_with_its_position() {
    let fixture = saying(&["A", "B", "C"]);
    for within in [0, 5, 30] {
        let (wreck, mut at) = (Wreck::of(fixture.path()), 0);
        wreck.edit(0, |bytes, frames| {
            at = frames[1].start;
            bytes[at + within] ^= 1;
        });
        assert_damaged(&wreck, &format!("byte {at} of {}", wreck.segments()[0].display()));
    }
}

#[test]
fn a_clean_close_makes_a_fault_in_the_last_commit_damage() {
    let wreck = closed(&saying(&["A", "B"]));
    wreck.edit(0, |bytes, frames| bytes[frames[1].start + 30] ^= 1);
    assert_damaged(&wreck, "facts fail their checksum");
}

#[test]
fn a_missing_frame_is_damage() {
    let wreck = closed(&saying(&["A", "B", "C"]));
    wreck.edit(0, |bytes, frames| drop(bytes.drain(frames[1].clone())));
    assert_damaged(&wreck, "event 3 stands where event 2 should");
}

#[test]
fn a_bad_body_that_was_synced_fails_only_the_reads_that_need_it_and_can_be_erased() {
    let wreck = closed(&saying(&["A", "B"]));
    wreck.edit(0, |bytes, frames| bytes[frames[1].end - 1] ^= 1);
    let session = Store::open(wreck.path()).unwrap().session("s").unwrap();
    assert_eq!(code(session.transcript()), ErrorCode::Damaged);
    assert_eq!(session.row().unwrap().messages, 2);
    assert_eq!(texts(session.at(Revision(1)).transcript()), ["A"]);
    session.erase(&[Revision(2)], "damaged").unwrap();
    assert!(session.transcript().unwrap()[1].is_erased());
}

#[test]
fn a_fault_in_a_segment_before_the_last_is_never_a_torn_tail() {
    let wreck = three_segments();
    wreck.edit(1, |bytes, frames| bytes.truncate(frames[frames.len() - 2].start + 9));
    assert_damaged(&wreck, "the file ends too early");
}

#[test]
fn a_missing_segment_is_damage_wherever_it_was() {
    let whole = three_segments();
    for segment in 0..3 {
        let wreck = Wreck::of(whole.path());
        fs::remove_file(&wreck.segments()[segment]).unwrap();
        assert_damaged(&wreck, "missing");
    }
}

#[test]
fn a_bad_or_foreign_header_is_damage() {
    let wreck = three_segments();
    fs::copy(&three_segments().segments()[1], &wreck.segments()[1]).unwrap();
    assert_damaged(&wreck, "belongs to another store");
    fs::copy(&wreck.segments()[0], &wreck.segments()[1]).unwrap();
    assert_damaged(&wreck, "belongs to another segment");
    wreck.edit(1, |bytes, _| bytes[20] ^= 1);
    assert_damaged(&wreck, "header fails its checksum");
}

#[test]
fn a_seal_that_a_crash_left_out_is_written() {
    let wreck = three_segments();
    let sealed = wreck.bytes().swap_remove(1);
    wreck.edit(2, |bytes, _| bytes.truncate(HEADER_BYTES));
    wreck.edit(1, |bytes, frames| bytes[frames[frames.len() - 1].clone()].fill(0));
    wreck.recovers(&["A", "B"]);
    assert!(wreck.bytes()[1] == sealed);
}

#[test]
fn a_temporary_file_is_removed() {
    let wreck = closed(&saying(&["A"]));
    for draft in ["log/segment.tmp", "log/rewrite.tmp"] {
        fs::copy(&wreck.segments()[0], wreck.path().join(draft)).unwrap();
    }
    wreck.recovers(&["A"]);
    assert_eq!(wreck.segments().len(), 1);
}

#[test]
fn a_logged_intent_hides_at_once_and_is_finished_by_the_next_writer() {
    let erase = |it: &Fixture| drop(it.session().erase(&[Revision(1)], "asked").unwrap());
    for remove in [erase, |it: &Fixture| prune(it, "s")] {
        let fixture = saying(&["QZXJVKW"]);
        let wreck = Wreck::of(fixture.path());
        remove(&fixture);
        let done = Wreck::of(fixture.path()).bytes().swap_remove(0);
        wreck.edit(0, |bytes, before| {
            bytes.truncate(before[0].end);
            bytes.extend(&done[frames(&done)[1].clone()]);
        });
        let is_in_a_file = || wreck.bytes().concat().windows(7).any(|it| it == b"QZXJVKW");
        let seen = Reader::open(wreck.path()).unwrap().session("s").unwrap().transcript();
        assert!(seen.unwrap_or_default().iter().all(|entry| entry.is_erased()));
        assert!(is_in_a_file());
        drop(Store::open(wreck.path()).unwrap());
        assert!(!is_in_a_file());
    }
}

#[test]
fn a_flush_outlives_a_restart_and_is_failed_by_a_crash() {
    let mut fixture = saying(&["A"]);
    begin_flush(&fixture.session());
    let ended_by = |fixture: &Fixture| {
        fixture.session().check(&Check::new(100_000)).unwrap();
        fixture.session().flushes().unwrap()[0].ended_by
    };
    fixture.restart();
    assert_eq!(ended_by(&fixture), None);
    say(&fixture.session(), &["B"]);
    fixture.crash();
    assert_eq!(ended_by(&fixture), Some(EndedBy::Crash));
}
