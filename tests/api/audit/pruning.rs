use std::time::Duration;

use turnstore::{ErrorCode, Prune, Pruned, Reader, Revision, Sequence, SessionKey};

use super::{SECRET, begin, files_holding, flush, log_holds};
use crate::support::{Fixture, code, files, texts, user};

const DAY: u64 = 86_400;

fn named(keys: &[&str]) -> Prune {
    Prune::default().sessions(keys.iter().map(|key| SessionKey::new(key).unwrap()).collect())
}

fn older_than(days: u64) -> Prune {
    Prune::default().older_than(Duration::from_secs(days * DAY))
}

fn keys(pruned: turnstore::Result<Vec<Pruned>>) -> Vec<String> {
    pruned.unwrap().iter().map(|it| it.session.to_string()).collect()
}

fn say(fixture: &Fixture, key: &str, text: &str) {
    fixture.store.session(key).unwrap().append(&[user(text)]).unwrap();
}

#[test]
fn all_that_is_left_of_a_pruned_session_is_its_record() {
    const KEY: &str = "Wm4Jx8Qz1Vb6Ty3Hn9Ck";
    let mut fixture = Fixture::new();
    for _ in 0..5 {
        say(&fixture, KEY, SECRET);
        say(&fixture, "s", "stays");
    }
    fixture.restart();
    let head = fixture.store.session(KEY).unwrap().events(Revision(5)).next().unwrap().unwrap();
    assert!(!files_holding(fixture.path(), SECRET).is_empty());

    let pruned = fixture.store.prune(&named(&[KEY, KEY])).unwrap();
    assert_eq!(pruned.len(), 1);
    assert_eq!((pruned[0].revision, &pruned[0].hash), (Revision(5), &head.hash));
    for _ in 0..2 {
        assert_eq!(files_holding(fixture.path(), SECRET), [""; 0]);
        assert!(!log_holds(fixture.path(), SECRET));
        let copies = files(fixture.path())
            .into_iter()
            .map(|file| memchr::memmem::find_iter(&std::fs::read(file).unwrap(), KEY).count());
        assert_eq!(copies.sum::<usize>(), 1, "the key is in the record, and nowhere else");
        assert_eq!(code(fixture.store.session(KEY).unwrap().row()), ErrorCode::NoSuchSession);
        assert_eq!(texts(fixture.session().transcript()), ["stays"; 5]);
        fixture.restart();
    }
}

#[test]
fn the_disk_space_comes_back() {
    let mut fixture = Fixture::new();
    let noise = |seed: u32| blake3::hash(&seed.to_le_bytes()).to_hex().to_string();
    say(&fixture, "large", &(0..160_000).map(noise).collect::<String>());
    say(&fixture, "s", "stays");
    fixture.restart();
    let bytes = |fixture: &Fixture| -> u64 {
        files(&fixture.path().join("log")).iter().map(|it| it.metadata().unwrap().len()).sum()
    };
    let before = bytes(&fixture);

    fixture.store.prune(&named(&["large"])).unwrap();
    assert!(bytes(&fixture) < before / 4, "{} of {before} while open", bytes(&fixture));
    fixture.store.close().unwrap();
    assert!(bytes(&fixture) < before / 100, "{} of {before}", bytes(&fixture));
}

#[test]
fn age_counts_from_the_last_change_to_the_conversation() {
    let fixture = Fixture::new();
    for key in ["idle", "revived", "s"] {
        say(&fixture, key, "Hello");
    }
    fixture.wait(31 * DAY as i64);
    say(&fixture, "revived", "Again");
    flush(&fixture.session(), "housekeeping is no activity");

    let beside = Reader::open(fixture.path()).unwrap();
    assert_eq!(keys(beside.prunable(&named(&["idle"]))), ["idle"]);
    assert_eq!(keys(fixture.store.reader().prunable(&older_than(30))), ["idle", "s"]);
    assert!(keys(fixture.store.prune(&older_than(31))).is_empty());
    assert!(keys(fixture.store.prune(&Prune::default().older_than(Duration::MAX))).is_empty());
    let both = named(&["s", "revived"]).older_than(Duration::from_secs(DAY));
    assert_eq!(keys(fixture.store.prune(&both)), ["s"]);
    assert_eq!(keys(fixture.store.prune(&older_than(30))), ["idle"]);
    assert_eq!(fixture.store.reader().sessions().unwrap().len(), 1);
}

#[test]
fn nothing_goes_unless_all_of_the_request_is_right() {
    let fixture = Fixture::new();
    say(&fixture, "s", "a");
    say(&fixture, "s", "b");
    assert_eq!(code(fixture.store.prune(&Prune::default())), ErrorCode::BadRequest);
    assert_eq!(code(fixture.store.prune(&named(&["s", "typo"]))), ErrorCode::NoSuchSession);
    let outdated = named(&["s"]).expected(Revision(1));
    assert_eq!(code(fixture.store.prune(&outdated)), ErrorCode::RevisionConflict);
    assert_eq!(texts(fixture.session().transcript()), ["a", "b"]);
}

#[test]
fn a_key_used_again_is_a_new_session_that_a_retry_leaves_alone() {
    let mut fixture = Fixture::new();
    fixture.session().keyed("first").append(&[user("old")]).unwrap();
    begin(&fixture.session());
    let pruned = fixture.store.prune(&named(&["s"]).key("p")).unwrap();

    let new = fixture.session().expecting(Revision(0)).keyed("first").append(&[user("new")]);
    assert_eq!(new.unwrap().revision, Revision(1));
    fixture.crash();
    assert_eq!(fixture.store.prune(&named(&["s"]).key("p")).unwrap(), pruned);
    assert_eq!(code(fixture.store.prune(&older_than(1).key("p"))), ErrorCode::KeyConflict);
    assert_eq!(texts(fixture.session().transcript()), ["new"]);
    assert_eq!(fixture.session().row().unwrap().open_flush, None);
}

#[test]
fn a_retry_of_a_prune_that_found_nothing_removes_nothing() {
    let fixture = Fixture::new();
    say(&fixture, "s", "Hello");
    assert!(keys(fixture.store.prune(&older_than(1).key("p"))).is_empty());
    fixture.wait(2 * DAY as i64);
    assert!(keys(fixture.store.prune(&older_than(1).key("p"))).is_empty());
    assert_eq!(keys(fixture.store.prune(&older_than(1).key("q"))), ["s"]);
}

#[test]
fn a_reader_opened_before_a_prune_still_reads_the_other_sessions() {
    let fixture = Fixture::new();
    for round in 0..20 {
        say(&fixture, "gone", SECRET);
        say(&fixture, "s", "stays");
        let gone = fixture.store.session("gone").unwrap();
        gone.erase(&[Revision(2 * round + 1)], "asked").unwrap();
    }
    let reader = Reader::open(fixture.path()).unwrap();
    fixture.store.prune(&named(&["gone"])).unwrap();

    assert_eq!(texts(reader.session("s").unwrap().transcript()), ["stays"; 20]);
    reader.refresh().unwrap();
    assert_eq!(code(reader.session("gone").unwrap().row()), ErrorCode::NoSuchSession);
    assert_eq!(reader.events(Sequence(1)).filter_map(|it| it.unwrap().session).count(), 20);
}
