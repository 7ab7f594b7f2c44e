//! Locks, retries and who may read the files.

use std::os::unix::fs::PermissionsExt;

use turnstore::{ErrorCode, Reader, Revision, Store};

use super::{begin_flush, say, saying};
use crate::support::{Fixture, code, files, texts, user};

#[test]
fn a_second_writer_is_refused_until_the_first_closes() {
    let fixture = saying(&["A"]);
    assert_eq!(code(Store::open(fixture.path())), ErrorCode::Locked);
    say(&fixture.session(), &["B"]);
    fixture.store.close().unwrap();
    let second = Store::open(fixture.path()).unwrap();
    assert_eq!(code(fixture.session().append(&[user("C")])), ErrorCode::MustReopen);
    assert_eq!(texts(second.session("s").unwrap().transcript()), ["A", "B"]);
}

#[test]
fn appends_and_reads_go_on_while_a_flush_stays_open() {
    let fixture = saying(&["A"]);
    let flush = begin_flush(&fixture.session());
    fixture.wait(60);
    say(&fixture.session(), &["B"]);
    for reader in [fixture.store.reader(), Reader::open(fixture.path()).unwrap()] {
        let session = reader.session("s").unwrap();
        assert_eq!(texts(session.transcript()), ["A", "B"]);
        assert_eq!(session.row().unwrap().open_flush, Some(flush));
    }
}

#[test]
fn one_key_four_times_across_a_restart_and_a_crash_is_one_event() {
    let mut fixture = Fixture::new();
    let send = |fixture: &Fixture, text| fixture.session().keyed("k").append(&[user(text)]);
    let first = send(&fixture, "A").unwrap();
    for between in [|_: &mut Fixture| {}, Fixture::crash, Fixture::restart] {
        between(&mut fixture);
        assert_eq!(send(&fixture, "A").unwrap(), first);
        assert_eq!(code(send(&fixture, "B")), ErrorCode::KeyConflict);
    }
    assert_eq!(fixture.session().row().unwrap().revision, Revision(1));
}

#[test]
fn every_file_and_folder_is_for_its_owner_only() {
    let parent = tempfile::tempdir().unwrap();
    let store = Store::open(parent.path().join("new/store")).unwrap();
    let session = store.session("s").unwrap();
    say(&session, &["A"]);
    session.remember(begin_flush(&session), "k", "Tea.").unwrap();
    session.erase(&[Revision(1)], "asked").unwrap();
    let check = |least| {
        let files = files(parent.path());
        assert!(files.len() >= least, "{files:?}");
        for file in &files {
            for path in file.ancestors().take_while(|path| *path != parent.path()) {
                let mode = path.metadata().unwrap().permissions().mode() & 0o777;
                assert_eq!(mode, if path == file { 0o600 } else { 0o700 }, "{}", path.display());
            }
        }
    };
    check(4);
    store.close().unwrap();
    check(5);
}
