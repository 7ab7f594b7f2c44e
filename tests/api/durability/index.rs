//! The index is derived, so nothing that happens to it costs more than a rebuild.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use turnstore::{Cut, ErrorCode, FlushOutcome, Reader, Revision, Row, Store};

use super::{Wreck, begin_flush, say, saying};
use crate::support::{Fixture, code, copy_folder, files, texts, user};

/// With a marker, a compaction, a key and a full run of events, all in its index.
fn filled() -> Fixture {
    let mut fixture = Fixture::new();
    let session = fixture.session();
    session.keyed("k").append(&vec![user("A"); 130]).unwrap();
    session.end_flush(begin_flush(&session), FlushOutcome::Completed, None).unwrap();
    session.cut(&Cut::new("Summary", Revision(127))).unwrap();
    // Enough that the later sessions go to a table of their own.
    (0..100).for_each(|it| say(&fixture.store.session(format!("old {it}")).unwrap(), &["B"]));
    fixture.restart();
    for round in 0..3 {
        (0..2).for_each(|it| say(&fixture.store.session(format!("{round}{it}")).unwrap(), &["B"]));
        fixture.restart();
    }
    say(&fixture.session(), &["C"]);
    fixture
}

fn copy(folder: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    copy_folder(folder, copy.path());
    copy
}

/// The files after a kill, and after a clean close.
fn killed_and_closed(fixture: &Fixture) -> [TempDir; 2] {
    let killed = copy(fixture.path());
    fixture.store.close().unwrap();
    [killed, copy(fixture.path())]
}

fn views(reader: &Reader) -> (Vec<Row>, Vec<String>) {
    (reader.sessions().unwrap(), texts(reader.session("s").unwrap().context()))
}

/// A reader and then a writer must show what the log alone does.
fn assert_unharmed(folder: &Path, what: &str) {
    let expected = views(&Reader::open(Wreck::of(folder).path()).unwrap());
    let reader = Reader::open(folder).unwrap_or_else(|why| panic!("{what}: {why}"));
    assert_eq!(views(&reader), expected, "{what}");
    let store = Store::open(folder).unwrap_or_else(|why| panic!("{what}: {why}"));
    assert_eq!(views(&store.reader()), expected, "{what}");
    let again = store.session("s").unwrap().keyed("k").append(&vec![user("A"); 130]);
    assert_eq!(again.unwrap().revision, Revision(130), "{what}");
}

fn replace_index(folder: &Path, from: &Path) {
    fs::remove_dir_all(folder.join("index")).unwrap();
    copy_folder(&from.join("index"), &folder.join("index"));
}

/// Harms each file of the index in `ways` ways, one at a time. `None` deletes it.
fn harm_each_file(ways: usize, harm: impl Fn(Vec<u8>, usize) -> Option<Vec<u8>>) {
    for left in killed_and_closed(&filled()) {
        let index = files(&left.path().join("index"));
        assert!(index.len() >= 2, "{index:?}");
        for (file, way) in index.iter().flat_map(|file| (0..ways).map(move |way| (file, way))) {
            let folder = copy(left.path());
            let path = folder.path().join(file.strip_prefix(&left).unwrap());
            match harm(fs::read(file).unwrap(), way) {
                Some(bytes) => fs::write(&path, bytes).unwrap(),
                None => fs::remove_file(&path).unwrap(),
            }
            assert_unharmed(folder.path(), &format!("{}, way {way}", file.display()));
        }
    }
}

#[test]
fn a_flipped_bit_in_any_file_of_the_index_changes_no_row() {
    let scale = std::env::var("TURNSTORE_SIMULATION_SCALE").map_or(1, |it| it.parse().unwrap());
    let ways = 12 * scale;
    harm_each_file(ways, |mut bytes, way| {
        let at = (bytes.len() - 1) * way / (ways - 1);
        bytes[at] ^= 0x80 >> (way % 8);
        Some(bytes)
    });
}

#[test]
fn deleting_or_cutting_any_file_of_the_index_changes_no_row() {
    harm_each_file(3, |bytes, way| (way < 2).then(|| bytes[..bytes.len() * way / 2].to_vec()));
}

#[test]
fn an_older_index_or_another_stores_changes_no_row() {
    let (fixture, stranger) = (filled(), filled());
    let older = copy(fixture.path());
    say(&fixture.session(), &["D", "secret"]);
    let mut others = vec![older];
    others.extend(killed_and_closed(&stranger));
    let later = copy(fixture.path());
    // This moves every event in its file.
    fixture.session().erase(&[fixture.session().row().unwrap().revision], "asked").unwrap();
    for folder in [later.path(), fixture.path()] {
        for (number, other) in others.iter().enumerate() {
            let folder = copy(folder);
            replace_index(folder.path(), other.path());
            assert_unharmed(folder.path(), &format!("index {number}"));
        }
    }
}

#[test]
fn the_index_of_a_copy_that_went_another_way_is_not_believed() {
    let fixture = saying(&["A"]);
    fixture.store.close().unwrap();
    // The two logs end at the same byte, in closes made at the same moment.
    let [ours, theirs] = ["b", "c"].map(|key| {
        let folder = copy(fixture.path());
        let options = turnstore::Options::default().clock(|| chrono::DateTime::UNIX_EPOCH);
        say(&Store::open_with(&folder, options).unwrap().session(key).unwrap(), &["B"]);
        folder
    });
    replace_index(ours.path(), theirs.path());
    for reader in [Reader::open(&ours).unwrap(), Store::open(&ours).unwrap().reader()] {
        assert_eq!(
            Vec::from_iter(views(&reader).0.iter().map(|row| row.session.as_str())),
            ["b", "s"]
        );
    }
}

#[test]
fn an_index_ahead_of_a_restored_log_is_not_believed() {
    let fixture = filled();
    let restored = copy(fixture.path());
    say(&fixture.session(), &["D"]);
    fixture.store.close().unwrap();
    replace_index(restored.path(), fixture.path());
    assert_unharmed(restored.path(), "a newer index");
}

#[test]
fn a_sound_index_is_used_by_readers_and_writers_alike() {
    let fixture = filled();
    let rows = fixture.store.reader().sessions().unwrap();
    fixture.store.close().unwrap();
    // Any fold of the whole log would stop at this.
    let wreck = Wreck(fixture.folder);
    wreck.edit(0, |bytes, frames| bytes[frames[0].start] ^= 1);
    assert_eq!(code(Reader::open(Wreck::of(wreck.path()).path())), ErrorCode::Damaged);
    for _ in 0..3 {
        for reader in
            [Reader::open(wreck.path()).unwrap(), Store::open(wreck.path()).unwrap().reader()]
        {
            assert_eq!(reader.sessions().unwrap(), rows);
            assert_eq!(code(reader.session("s").unwrap().transcript()), ErrorCode::Damaged);
        }
    }
}

#[test]
fn a_segment_that_is_lost_beneath_the_index_is_damage() {
    let fixture = saying(&["A", "B", "C"]);
    fixture.store.close().unwrap();
    let wreck = Wreck::of(fixture.path());
    wreck.split(0, 1);
    wreck.split(1, 1);
    drop(Store::open(wreck.path()).unwrap());
    fs::remove_file(&wreck.segments()[1]).unwrap();
    assert!(wreck.refusal().to_string().contains("the segment from event 2 is missing"));
}

#[test]
fn a_reader_changes_no_file_of_the_index_and_makes_none() {
    let fixture = filled();
    fixture.store.close().unwrap();
    for folder in [copy(fixture.path()), Wreck::of(fixture.path()).0] {
        let all = || Vec::from_iter(files(folder.path()).iter().map(|it| fs::read(it).unwrap()));
        let before = all();
        views(&Reader::open(&folder).unwrap());
        assert!(all() == before);
    }
}

#[test]
fn the_files_of_the_first_releases_index_are_deleted_and_the_users_own_are_not() {
    let mut fixture = saying(&["A"]);
    let index = fixture.path().join("index");
    fs::create_dir(index.join("blobs")).unwrap();
    for name in ["conf", "db", "state", "snap.0000000000000060", "blobs/1", "notes.txt"] {
        fs::write(index.join(name), "old").unwrap();
    }
    fixture.restart();
    let left = files(&index).into_iter().filter(|it| fs::read(it).unwrap() == b"old");
    assert_eq!(Vec::from_iter(left), [index.join("notes.txt")]);
}
