//! Checking a store in PostgreSQL, and copying one in and out.

use std::path::Path;

use turnstore::audit::{Anchor, FindingKind, anchor, backup, rebuild, salvage};
use turnstore::{ErrorCode, Options, Prune, Reader, Sequence, SessionKey};

use super::*;
use crate::durability::migrations::{assert_answers, frozen};

fn problems(at: impl AsRef<Path>, anchor: Option<&Anchor>) -> Vec<FindingKind> {
    verify(at, anchor, |_| {}).unwrap().problems.iter().map(|it| it.kind).collect()
}

fn log(at: impl AsRef<Path>) -> Vec<turnstore::EventRecord> {
    Reader::open(at).unwrap().events(Sequence(1)).private(true).map(Result::unwrap).collect()
}

/// Events 1 to 3 in one commit, then 4 in another session, then 5.
fn five_events() -> Schema {
    let schema = Schema::new();
    let [store] = open(&schema);
    store.session("a").unwrap().append(&["one", "two", "three"].map(user)).unwrap();
    say(&store, "b", "other");
    say(&store, "a", "four");
    schema
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn every_frozen_store_goes_into_a_database_and_back_with_its_anchor_and_its_replies() {
    for (source, exchanges) in frozen() {
        let (schema, next, back) = (Schema::new(), Schema::new(), tempfile::tempdir().unwrap());
        let (anchor, events) = (anchor(&source, |_| {}).unwrap(), log(&source));
        let places = [&*source, schema.url.as_ref(), next.url.as_ref(), back.path()];
        for pair in places.windows(2) {
            assert!(backup(pair[0], pair[1], |_| {}).unwrap().ok);
            assert_eq!(problems(pair[1], Some(&anchor)), []);
            assert_eq!(log(pair[1]), events);
        }
        let [store] = open(&schema);
        assert_answers(&store, exchanges);
        say(&store, "chat", "Years later.");
        assert_eq!(problems(&schema.url, Some(&anchor)), []);
        assert_eq!(code(backup(&source, &schema.url, |_| {})), ErrorCode::BadRequest);
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn every_frozen_database_opens_whole_and_gives_its_replies() {
    let dump = |store: &Path| store.with_file_name("database.sql");
    let mut databases = frozen();
    databases.retain(|(store, _)| dump(store).exists());
    assert!(!databases.is_empty());
    for (source, exchanges) in databases {
        let (schema, sql) = (Schema::new(), std::fs::read_to_string(dump(&source)).unwrap());
        schema.connect().batch_execute(&sql.replace("frozen_schema", &schema.name)).unwrap();
        let [store] = open(&schema);
        assert_answers(&store, exchanges);
        assert_eq!(log(&schema.url), log(&source));
        say(&store, "chat", "Years later.");
        assert_eq!(problems(&schema.url, Some(&anchor(&source, |_| {}).unwrap())), []);
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn numbers_that_went_to_no_event_are_on_record_in_a_copy() {
    let (schema, copy) = (five_events(), tempfile::tempdir().unwrap());
    let [store] = open(&schema);
    schema.sql("begin; select take(3, null); rollback");
    store.session("a").unwrap().fork("fork", None).unwrap();
    store.session("a").unwrap().erase(&[Revision(2)], "asked").unwrap();
    let prune = |key| Prune::default().sessions(vec![SessionKey::new(key).unwrap()]);
    store.prune(&prune("fork")).unwrap();
    let anchor = anchor(&schema.url, |_| {}).unwrap();
    backup(&schema.url, &copy, |_| {}).unwrap();
    let last = log(&copy).pop().unwrap();
    assert_eq!((last.kind, &last.facts["count"]), ("skipped", &3.into()));

    let folder = Store::open(&copy).unwrap();
    assert_eq!(heard(&folder, "a"), heard(&store, "a"));
    folder.prune(&prune("b")).unwrap();
    assert_eq!(problems(&copy, Some(&anchor)), []);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn any_change_to_an_event_is_found_and_the_rest_can_be_salvaged() {
    let flip = |column| {
        format!("update events set {column} = set_bit({column}, 180, 1 - get_bit({column}, 180))")
    };
    for (change, left) in [
        (flip("body") + " where sequence = 2", 1),
        (flip("head") + " where sequence = 2", 1),
        ("update events set head = '' where sequence = 1".into(), 1),
        ("delete from events where sequence = 2".into(), 1),
        ("delete from events where sequence < 4".into(), 1),
        ("update events set head = (select head from events where sequence = 4) where sequence = 5".into(), 3),
    ] {
        let (schema, copy) = (five_events(), tempfile::tempdir().unwrap());
        schema.sql(&change);
        let report = verify(&schema.url, None, |_| {}).unwrap();
        assert!(report.problems[0].to_string().starts_with("postgres://turnstore@"), "{change}");
        assert_eq!(code(open::<1>(&schema)[0].session("a").unwrap().context()), ErrorCode::Damaged);
        assert_eq!(code(backup(&schema.url, &copy, |_| {})), ErrorCode::Damaged);

        assert_eq!(salvage(&schema.url, &copy, |_| {}).unwrap().gaps.len(), 1, "{change}");
        let again = Schema::new();
        backup(&copy, &again.url, |_| {}).unwrap();
        let [store] = open(&again);
        let of_first = store.reader().sessions().unwrap().into_iter().find(|it| it.session.as_str() != "b");
        assert_eq!(heard(&store, of_first.unwrap().session.as_str()).len(), left, "{change}");
        assert_eq!(heard(&store, "b"), ["other"]);
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_session_that_is_cut_short_is_shown_by_its_row_and_without_that_by_the_anchor() {
    for (lost, key) in [(5, "a"), (4, "b")] {
        let (schema, copy) = (five_events(), tempfile::tempdir().unwrap());
        let before = anchor(&schema.url, |_| {}).unwrap();
        schema.sql(&format!("delete from events where sequence = {lost}"));
        let found = verify(&schema.url, None, |_| {}).unwrap().problems.remove(0);
        assert_eq!((found.kind, found.sessions[0].session.as_str()), (FindingKind::Damaged, key));
        assert_eq!(code(rebuild(&schema.url, Options::default(), |_| {})), ErrorCode::Damaged);
        assert_eq!(code(anchor(&schema.url, |_| {})), ErrorCode::Damaged);
        assert_eq!(code(backup(&schema.url, &copy, |_| {})), ErrorCode::Damaged);
        let gaps = salvage(&schema.url, &copy, |_| {}).unwrap().gaps;
        assert_eq!(gaps[0].lost, Some((Sequence(lost), Sequence(lost))));

        schema.sql(&format!("delete from sessions where key = '{key}'"));
        rebuild(&schema.url, Options::default(), |_| {}).unwrap();
        let kind = if key == "a" { FindingKind::CutShort } else { FindingKind::Removed };
        assert_eq!(problems(&schema.url, Some(&before)), [kind]);
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_rebuild_runs_beside_writers_and_readers() {
    let schema = five_events();
    at_once(&open::<4>(&schema), |index, store| {
        for round in 0..if index == 0 { 5 } else { 40 } {
            let new = format!("{index}-{round}");
            match index {
                0 => drop(rebuild(&schema.url, Options::default(), |_| {}).unwrap()),
                1 => drop(store.session("a").unwrap().fork(new, None).unwrap()),
                2 => _ = (say(store, &new, "New"), say(store, "b", "More")),
                _ => assert!(store.reader().events(Sequence(1)).all(|it| it.is_ok())),
            }
        }
    });
    assert_sound(&schema.url);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn all_that_is_derived_is_checked_and_can_be_derived_again() {
    let schema = five_events();
    for change in [
        "delete from sessions where key = 'a'",
        "update sessions set owner = 'nobody'",
        "update sessions set state = substr(state, 1, 20)",
        "update events set revision = revision + 10 where session = 1",
        "update events set has_snapshot = true, request = 'k' where sequence = 2",
        "insert into unsaved_notes values (1, 2)",
    ] {
        schema.sql(change);
        assert_eq!(problems(&schema.url, None), [FindingKind::IndexDiffers], "{change}");
        assert_eq!(rebuild(&schema.url, Options::default(), |_| {}).unwrap().sessions, 2);
        assert_sound(&schema.url);
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_removal_that_its_folder_could_not_finish_is_finished_in_the_copy() {
    let (it, schema) = (Fixture::new(), Schema::new());
    say(&it.store, "s", "secret");
    std::fs::create_dir(it.path().join("log/rewrite.tmp")).unwrap();
    assert_eq!(code(it.session().erase(&[Revision(1)], "asked")), ErrorCode::Io);
    assert_eq!(backup(it.path(), &schema.url, |_| {}).unwrap().notes, []);
    assert_eq!(schema.sql("select length(body) from events where sequence = 1"), ["0"]);
    assert_sound(&schema.url);
}
