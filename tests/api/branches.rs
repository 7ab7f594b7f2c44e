//! Reset, rewind and pop.

use serde_json::json;
use turnstore::{Cut, ErrorCode, Revision, Select, Session};

use crate::support::*;

fn say(session: &Session, words: &[&str]) {
    session.append(&words.iter().map(|word| user(word)).collect::<Vec<_>>()).unwrap();
}

fn cycle(session: &Session) -> u64 {
    session.row().unwrap().cycle.0
}

#[test]
fn a_reset_starts_empty_and_deletes_nothing() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, &["a", "b"]);
    session.reset(None).unwrap();
    say(&session, &["c"]);
    assert_eq!(
        (texts(session.transcript()), texts(session.context())),
        (vec!["c".to_owned()], vec!["c".to_owned()])
    );
    assert_eq!((session.row().unwrap().messages, cycle(&session)), (1, 1));
    assert_eq!(texts(session.at(Revision(2)).transcript()), ["a", "b"]);
}

#[test]
fn a_kept_tail_holds_only_user_messages_replies_and_paired_results() {
    let it = Fixture::new();
    let custom = json!({"role": "custom", "content": "hint"}).to_string();
    let messages = [
        call(&["a"], "read", "1"),
        result("a", "cut off"),
        user("Go"),
        custom,
        call(&["b"], "read", "2"),
        result("b", "paired"),
    ];
    it.session().append(&messages).unwrap();
    it.session().reset(Some(Revision(2))).unwrap();
    assert_eq!(texts(it.session().transcript()), ["Go", "", "paired"]);
    assert_eq!(texts(it.session().context()), ["Go", "", "paired"]);
}

#[test]
fn a_rewind_starts_a_cycle_only_across_a_compaction_or_a_reset() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, &["a", "b", "c"]);
    session.rewind(Revision(2)).unwrap();
    assert_eq!((texts(session.transcript()).concat(), cycle(&session)), ("ab".to_owned(), 0));
    let compacted = session.cut(&Cut::new("S", Revision(2))).unwrap().revision;
    session.rewind(Revision(3)).unwrap();
    assert_eq!((texts(session.context()).concat(), cycle(&session)), ("abc".to_owned(), 2));
    session.rewind(compacted).unwrap();
    assert_eq!((texts(session.context()).concat(), cycle(&session)), ("Sb".to_owned(), 3));
    session.rewind(Revision(0)).unwrap();
    assert_eq!(
        (session.transcript().unwrap().len(), code(session.rewind(Revision(99)))),
        (0, ErrorCode::BadRequest)
    );
}

#[test]
fn a_pop_withdraws_the_last_message_alone() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, &["a", "b", "c"]);
    session.cut(&Cut::new("S", Revision(3))).unwrap();
    assert_eq!(session.pop().unwrap().entry.unwrap().text(), "c");
    assert_eq!(
        (texts(session.context()).concat(), texts(session.transcript()).concat(), cycle(&session)),
        ("S".to_owned(), "ab".to_owned(), 1)
    );
    session.pop().unwrap();
    let last = session.pop().unwrap().revision;
    let nothing = session.pop().unwrap();
    assert_eq!((nothing.entry.is_none(), nothing.revision), (true, last));
}

#[test]
fn pages_of_a_branched_transcript_add_up_to_the_whole() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, &["x", "a", "b"]);
    session.reset(Some(Revision(2))).unwrap();
    say(&session, &["c", "x", "x"]);
    session.rewind(Revision(5)).unwrap();
    say(&session, &["d", "x"]);
    session.pop().unwrap();
    say(&session, &["e"]);
    let (mut pages, mut select) = (Vec::new(), Select::default().limit(2));
    while let [first, ..] = &session.transcript_with(&select).unwrap()[..] {
        pages.push(texts(session.transcript_with(&select)).concat());
        select = select.before(first.revision());
    }
    assert_eq!(pages, ["de", "bc", "a"]);
}

#[test]
fn a_pop_that_found_nothing_withdraws_nothing_when_it_is_sent_again() {
    let it = Fixture::new();
    say(&it.session(), &["a"]);
    it.session().pop().unwrap();
    let first = it.session().keyed("k").pop().unwrap();
    say(&it.session(), &["b"]);
    let again = it.session().keyed("k").pop().unwrap();
    assert_eq!((again.revision, again.entry.is_none()), (first.revision, true));
    assert_eq!((texts(it.session().transcript()), cycle(&it.session())), (vec!["b".into()], 0));
}

#[test]
fn the_tail_of_a_reset_gives_the_model_nothing_that_was_kept_from_it() {
    let it = Fixture::new();
    let hidden = json!({"role": "user", "content": "hidden", "excludeFromContext": true});
    it.session().append(&[hidden.to_string(), user("shown")]).unwrap();
    it.session().reset(Some(Revision(1))).unwrap();
    assert_eq!(texts(it.session().context()), ["shown"]);
}
