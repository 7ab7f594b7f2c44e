//! A note is in its memory file exactly once, wherever a crash or a failure falls.

use std::fs;

use turnstore::{ErrorCode, Store};

use super::{Wreck, begin_flush, saying};
use crate::support::code;

const FILE: &str = "workspace/memory/2026-04-11.md";

/// The memory file after a crash that left `held` in it, and `note` logged but not as saved.
fn recovered(note: &str) -> impl Fn(&[u8]) -> String {
    let fixture = saying(&["A"]);
    let (flush, note) = (begin_flush(&fixture.session()), note.to_owned());
    fixture.session().remember(flush, "k", &note).unwrap();
    move |held| {
        let wreck = Wreck::of(fixture.path());
        wreck.edit(0, |bytes, frames| bytes.truncate(frames[frames.len() - 1].start));
        let file = wreck.path().join(FILE);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, held).unwrap();

        let session = Store::open(wreck.path()).unwrap().session("s").unwrap();
        let opened = fs::read_to_string(&file).unwrap();
        session.remember(flush, "k", &note).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), opened, "a retry wrote again");
        opened
    }
}

#[test]
fn a_logged_note_is_finished_from_any_byte_of_its_file() {
    let (after, whole) = (recovered("Thé.\n\nNo milk."), "Old\n\nThé.\n\nNo milk.\n");
    for held in "Old".len()..=whole.len() {
        assert_eq!(after(&whole.as_bytes()[..held]), whole, "from byte {held}");
    }
    assert_eq!(after(b""), "Thé.\n\nNo milk.\n");
}

#[test]
fn a_saved_note_is_found_behind_what_was_written_after_it() {
    assert_eq!(recovered("Tea.")(b"Tea.\n\nLater.\n"), "Tea.\n\nLater.\n");
}

#[test]
fn a_note_is_not_taken_for_the_first_line_of_another() {
    assert_eq!(recovered("Tea.")(b"Tea.\nAnd cake.\n"), "Tea.\nAnd cake.\n\nTea.\n");
}

#[test]
fn a_note_whose_write_failed_halfway_is_finished_before_the_next() {
    let fixture = saying(&["A"]);
    let (session, file) = (fixture.session(), fixture.path().join(FILE));
    let flush = begin_flush(&session);
    fs::create_dir_all(&file).unwrap();
    assert_eq!(code(session.remember(flush, "1", "Tea, no milk.")), ErrorCode::Io);
    fs::remove_dir(&file).unwrap();
    fs::write(&file, "Tea, n").unwrap();

    session.remember(flush, "2", "Cake.").unwrap();
    session.remember(flush, "1", "Tea, no milk.").unwrap();
    assert_eq!(fixture.memory("memory/2026-04-11.md"), "Tea, no milk.\n\nCake.\n");
}
