//! `verify` and `rebuild`.

use std::fs;
use std::path::Path;

use turnstore::audit::{FindingKind, Stage, rebuild, verify};
use turnstore::{ErrorCode, Options, Reader, Revision, Sequence, Store};

use super::{alternating, begin_flush, kinds, shown, shown_in, varied, verified};
use crate::support::{Fixture, Wreck, code, files, frames, user};

#[test]
fn a_sound_store_verifies_with_its_index_and_is_left_as_it_was() {
    let fixture = varied();
    let bytes = || files(fixture.path()).iter().map(|it| fs::read(it).unwrap()).collect::<Vec<_>>();
    let (before, mut last) = (bytes(), None);
    let report = verify(fixture.path(), None, |now| last = Some(now)).unwrap();
    assert_eq!((report.ok, report.index_checked, report.sessions), (true, true, 2));
    assert_eq!((report.problems, report.notes), (vec![], vec![]));
    assert!(last.is_some_and(|it| it.stage == Stage::Indexing && it.done == it.total));
    assert!(bytes() == before);
}

#[test]
fn every_frozen_store_verifies() {
    let migrations = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    let stores = fs::read_dir(migrations).unwrap().map(|it| it.unwrap().path().join("store"));
    let reports: Vec<_> = stores.filter(|it| it.is_dir()).map(|it| verified(&it)).collect();
    assert!(!reports.is_empty());
    for report in reports {
        assert_eq!(report.problems, []);
        assert!(kinds(&report.notes).contains(&FindingKind::Gap));
    }
}

#[test]
fn a_flip_of_any_byte_is_reported_or_changes_no_result() {
    let fixture = varied();
    let (expected, whole) = (shown_in(fixture.path()), Wreck::of(fixture.path()));
    let (sound, mut unreported) = (whole.bytes(), 0);
    // With no room for an index, each of these many openings is quick.
    fs::write(whole.path().join("index"), "").unwrap();
    for (segment, bytes) in sound.iter().enumerate() {
        for at in 0..bytes.len() {
            let place = format!("byte {at} of segment {segment}");
            whole.edit(segment, |bytes, _| bytes[at] ^= 1 << (at % 8));
            let report = verified(whole.path());
            let read = Reader::open(whole.path()).and_then(|reader| shown(&reader));
            let written = Store::open(whole.path()).and_then(|store| shown(&store.reader()));
            for outcome in [read, written] {
                match outcome {
                    Ok(shown) => assert!(shown == expected, "{place} changed a result"),
                    Err(error) => {
                        assert_eq!(error.code(), ErrorCode::Damaged, "{place}: {error}");
                        assert!(!report.ok, "{place}: {error}");
                    }
                }
            }
            if report.ok {
                assert!(kinds(&report.notes).contains(&FindingKind::TornTail), "{place}");
                unreported += 1;
            } else {
                let named = report.problems[0].place.as_ref().expect(&place);
                assert!(Path::new(&named.file) == whole.segments()[segment], "{place}");
                assert!(named.byte <= at as u64, "{place}");
            }
            whole
                .segments()
                .iter()
                .zip(&sound)
                .for_each(|(it, bytes)| fs::write(it, bytes).unwrap());
        }
    }
    // Nothing vouches for the record of the close, and nothing depends on it.
    assert_eq!(unreported, frames(&sound[2]).pop().unwrap().len());
}

#[test]
fn damage_is_named_by_its_place_and_its_sessions() {
    let (wreck, mut start) = (Wreck::of(alternating(10).path()), 0);
    wreck.edit(0, |bytes, frames| {
        start = frames[5].start;
        bytes[frames[5].end - 1] ^= 1;
    });
    let report = verified(wreck.path());
    let [problem] = &report.problems[..] else { panic!("{report:?}") };
    let place = problem.place.as_ref().unwrap();
    assert_eq!((place.byte, place.sequence), (start as u64, Sequence(6)));
    assert_eq!(problem.lost, Some((Sequence(6), Sequence(6))));
    let [session] = &problem.sessions[..] else { panic!("{problem:?}") };
    assert_eq!(session.session.as_str(), "b");
    assert_eq!(session.revisions, [(Revision(3), Revision(3))]);
}

#[test]
fn any_missing_segment_is_reported() {
    let fixture = varied();
    for segment in 0..3 {
        let wreck = Wreck::of(fixture.path());
        let path = wreck.segments().swap_remove(segment);
        fs::remove_file(&path).unwrap();
        let problem = verified(wreck.path()).problems.swap_remove(0);
        assert!(problem.message.starts_with("the segment is missing"), "{problem}");
        assert_eq!(Path::new(&problem.place.unwrap().file), path);
    }
}

#[test]
fn what_a_crash_leaves_is_no_damage() {
    let fixture = Fixture::new();
    fixture.session().append(&[user("A")]).unwrap();
    let flush = begin_flush(&fixture.session());
    fixture.session().append(&[user("B")]).unwrap();
    let wreck = Wreck::of(fixture.path());
    wreck.edit(0, |bytes, frames| bytes.truncate(frames[2].end - 3));

    let report = verified(wreck.path());
    assert_eq!((report.ok, report.events), (true, 2));
    assert_eq!(kinds(&report.notes), [FindingKind::TornTail, FindingKind::IndexNotChecked]);
    let open: Vec<_> =
        report.open_flushes.iter().map(|it| (it.session.as_str(), it.flush)).collect();
    assert_eq!(open, [("s", flush)]);
}

#[test]
fn a_crash_before_the_seal_is_no_damage() {
    let wreck = Wreck::of(varied().path());
    wreck.edit(2, |bytes, frames| bytes.truncate(frames[0].start));
    wreck.edit(1, |bytes, frames| bytes.truncate(frames.last().unwrap().start));
    let report = verified(wreck.path());
    assert_eq!(report.problems, []);
    assert!(kinds(&report.notes).contains(&FindingKind::UnfinishedRemoval));
}

#[test]
fn an_old_copy_of_a_segment_that_brings_back_erased_content_is_reported() {
    let fixture = Fixture::new();
    fixture.session().append(&[user("A secret"), user("Another")]).unwrap();
    fixture.session().erase(&[Revision(2)], "first").unwrap();
    let old = Wreck::of(fixture.path()).bytes().swap_remove(0);
    fixture.session().erase(&[Revision(1)], "second").unwrap();
    let wreck = Wreck::of(fixture.path());
    wreck.edit(0, |bytes, _| *bytes = old);
    assert_eq!(kinds(&verified(wreck.path()).problems), [FindingKind::Resurfaced]);
}

#[test]
fn rebuild_makes_the_same_rows_again() {
    let fixture = varied();
    let expected = shown_in(fixture.path());
    fs::remove_dir_all(fixture.path().join("index")).unwrap();
    assert!(!verified(fixture.path()).index_checked);

    assert_eq!(rebuild(fixture.path(), Options::default(), |_| {}).unwrap().sessions, 2);
    assert!(verified(fixture.path()).index_checked);
    let store = Store::open(fixture.path()).unwrap();
    assert_eq!(shown(&store.reader()).unwrap(), expected);
    assert!(verified(fixture.path()).index_checked, "beside a writer too");
    assert_eq!(code(rebuild(fixture.path(), Options::default(), |_| {})), ErrorCode::Locked);
}

#[test]
fn neither_creates_a_store() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(code(verify(&folder, None, |_| {})), ErrorCode::NoStore);
    assert_eq!(code(rebuild(&folder, Options::default(), |_| {})), ErrorCode::NoStore);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
