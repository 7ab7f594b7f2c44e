//! `backup` gives the store as it was at one moment.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tempfile::TempDir;
use turnstore::audit::{Stage, anchor, backup, verify};
use turnstore::{ErrorCode, Reader, Revision, Store};

use super::{shown, shown_in, varied, verified};
use crate::support::{Fixture, Wreck, files, reply, texts, user};

#[test]
fn a_backup_is_the_same_store_for_its_owner_only() {
    let (fixture, to) = (varied(), TempDir::new().unwrap());
    assert!(backup(fixture.path(), &to, |_| {}).unwrap().ok);
    assert!(Wreck::of(to.path()).bytes() == Wreck::of(fixture.path()).bytes());
    assert!(to.path().join("workspace/memory/2026-04-11.md").exists());
    for file in files(to.path()) {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let anchor = anchor(fixture.path(), |_| {}).unwrap();
    assert_eq!(verify(&to, Some(&anchor), |_| {}).unwrap().proven, Some(2));
    assert_eq!(shown(&Store::open(&to).unwrap().reader()).unwrap(), shown_in(fixture.path()));
}

#[test]
fn beside_a_writer_it_holds_whole_commits_and_all_that_had_returned() {
    let (fixture, acknowledged, stops) =
        (Fixture::new(), AtomicU64::new(0), AtomicBool::new(false));
    let write = || {
        let revision = fixture.session().append(&[user("A"), reply("B")]).unwrap().revision;
        acknowledged.store(revision.0, Ordering::SeqCst);
    };
    write();
    let copies: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..2000).take_while(|_| !stops.load(Ordering::SeqCst)).for_each(|_| write())
        });
        let copy = |_| {
            let (least, to) = (acknowledged.load(Ordering::SeqCst), TempDir::new().unwrap());
            let outcomes =
                (backup(fixture.path(), &to, |_| {}), verify(fixture.path(), None, |_| {}));
            (least, to, outcomes)
        };
        let copies = (0..8).map(copy).collect();
        stops.store(true, Ordering::SeqCst);
        copies
    });
    for (least, to, (copy, source)) in copies {
        assert_eq!((copy.unwrap().problems, source.unwrap().problems), (vec![], vec![]));
        let revision = Reader::open(&to).unwrap().session("s").unwrap().row().unwrap().revision.0;
        assert!(revision >= least && revision.is_multiple_of(2), "{revision} of at least {least}");
    }
}

#[test]
fn an_erase_during_the_copy_reaches_the_copy() {
    let (fixture, to) = (Fixture::new(), TempDir::new().unwrap());
    fixture.session().append(&[user("A secret"), user("Kept")]).unwrap();
    let mut erase = Some(|| fixture.session().erase(&[Revision(1)], "asked").unwrap());
    backup(fixture.path(), &to, |now| {
        erase.take_if(|_| now.stage == Stage::Copying).map(|erase| erase());
    })
    .unwrap();
    let copy = Reader::open(&to).unwrap().session("s").unwrap();
    assert_eq!(texts(copy.transcript()), ["[erased]", "Kept"]);
    assert_eq!(verified(to.path()).problems, []);
}

#[test]
fn a_damaged_store_is_refused_with_its_place_and_leaves_no_copy() {
    let wreck = Wreck::of(varied().path());
    wreck.edit(0, |bytes, frames| bytes[frames[0].end - 1] ^= 1);
    let to = wreck.path().join("copy");
    let error = backup(wreck.path(), &to, |_| {}).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Damaged);
    let place = format!("byte 44 of {}", wreck.segments()[0].display());
    assert!(error.to_string().contains(&place), "{error}");
    assert!(!to.exists());
}
