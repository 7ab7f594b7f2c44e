//! No erase or prune closes a store that was working.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use turnstore::{Durability, ErrorCode, Options, Prune, Revision, SessionKey};

use super::say;
use crate::support::{Fixture, code, files, frames, texts};

/// A store with a saved index, in which one bit of an old event of the session `other` is flipped.
fn with_a_flipped_bit(at: impl Fn(std::ops::Range<usize>) -> usize) -> Fixture {
    let mut fixture = Fixture::new();
    say(&fixture.store.session("other").unwrap(), &["Old", "Later"]);
    say(&fixture.store.session("gone").unwrap(), &["Goodbye"]);
    say(&fixture.session(), &["A secret", "Stays"]);
    fixture.restart();
    let segment = &files(&fixture.path().join("log"))[0];
    let mut bytes = fs::read(segment).unwrap();
    let at = at(frames(&bytes).swap_remove(1));
    bytes[at] ^= 1;
    fs::write(segment, bytes).unwrap();
    fixture
}

fn prune(fixture: &Fixture) -> turnstore::Result<usize> {
    let which = Prune::default().sessions(vec![SessionKey::new("gone").unwrap()]);
    fixture.store.prune(&which).map(|pruned| pruned.len())
}

#[test]
fn damaged_facts_are_found_before_anything_is_logged() {
    let mut fixture = with_a_flipped_bit(|frame| frame.start + 40);
    let erased = fixture.session().erase(&[Revision(1)], "asked");
    for refusal in [erased.unwrap_err(), prune(&fixture).unwrap_err()] {
        assert_eq!(refusal.code(), ErrorCode::Damaged, "{refusal}");
    }
    say(&fixture.session(), &["Goes on"]);
    fixture.restart();
    assert_eq!(texts(fixture.session().transcript()), ["A secret", "Stays", "Goes on"]);
    assert_eq!(fixture.store.reader().sessions().unwrap().len(), 3);
}

#[test]
fn so_is_a_header_that_was_damaged_after_the_store_was_opened() {
    let fixture = with_a_flipped_bit(|_| 21);
    assert_eq!(code(prune(&fixture)), ErrorCode::Damaged);
    say(&fixture.session(), &["Goes on"]);
    assert_eq!(fixture.store.reader().sessions().unwrap().len(), 3);
}

#[test]
fn damaged_content_of_another_session_stops_no_removal() {
    let mut fixture = with_a_flipped_bit(|frame| frame.end - 8);
    fixture.session().erase(&[Revision(1)], "asked").unwrap();
    assert_eq!(prune(&fixture).unwrap(), 1);
    fixture.restart();
    assert_eq!(texts(fixture.session().transcript()), ["[erased]", "Stays"]);
    let damaged = fixture.store.session("other").unwrap().transcript().unwrap_err();
    assert_eq!(damaged.code(), ErrorCode::Damaged, "the damage is still seen");
}

#[test]
fn room_for_a_removal_is_held_in_reserve_and_taken_again_after_one() {
    let fixture = Fixture::new();
    let reserved = || fs::metadata(fixture.path().join("reserve")).unwrap().len();
    say(&fixture.store.session("gone").unwrap(), &["Goodbye"]);
    assert_eq!(reserved(), 32 << 10);
    prune(&fixture).unwrap();
    assert!(reserved() >= 32 << 10);
    let nothing = Prune::default().older_than(Duration::from_secs(60)).key("nightly");
    assert_eq!(fixture.store.prune(&nothing).unwrap(), []);
    assert!(reserved() >= 32 << 10);
}

#[test]
fn the_reserve_has_room_for_the_record_of_pruning_every_session() {
    let fixture = Fixture::with_options(Options::default().durability(Durability::Unsynced));
    let size = |file: &Path| fs::metadata(file).unwrap().len();
    let keys = Vec::from_iter((0..2_500).map(|n| SessionKey::new(&format!("{n:0500}")).unwrap()));
    for key in &keys {
        say(&fixture.store.session(key.as_str()).unwrap(), &["A"]);
    }
    let reserved = size(&fixture.path().join("reserve"));
    // An erase does not write that part again.
    let reserve = fs::File::options().write(true).open(fixture.path().join("reserve")).unwrap();
    reserve.write_all_at(b"mark", 0).unwrap();
    fixture.store.session(keys[0].as_str()).unwrap().erase(&[Revision(1)], "asked").unwrap();
    let after = fs::read(fixture.path().join("reserve")).unwrap();
    assert!(after.starts_with(b"mark") && after.len() as u64 == reserved);
    fixture.store.prune(&Prune::default().sessions(keys)).unwrap();
    let record: u64 = files(&fixture.path().join("log")).iter().map(|it| size(it)).sum();
    assert!(1 << 20 < record && record < reserved, "{record} of {reserved}");
    assert_eq!(size(&fixture.path().join("reserve")), 1 << 20);
}
