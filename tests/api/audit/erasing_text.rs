//! Erasing a text wherever it stands, and an event together with its copies.

use turnstore::audit::verify;
use turnstore::protocol::{Access, respond};
use turnstore::{Describe, Erase, ErrorCode, Revision, Store};

use super::{SECRET, files_holding, flush, found, log_holds, summarise};
use crate::support::*;

fn numbers(revisions: &[Revision]) -> Vec<u64> {
    revisions.iter().map(|it| it.0).collect()
}

/// The session `s`, a fork of it with a summary of its own, and a stranger. Returns how many events hold the secret.
fn spread(store: &Store) -> usize {
    let session = store.session("s").unwrap();
    session.append(&[user(&format!("My key is {SECRET}.")), reply("Noted.")]).unwrap();
    session.describe(&Describe::default().title(SECRET.to_lowercase())).unwrap();
    session.fork("fork", None).unwrap();
    flush(&session, &format!("Key: {SECRET}"));
    summarise(&session, &format!("They gave {SECRET}."));
    summarise(&store.session("fork").unwrap(), SECRET);
    store
        .session("stranger")
        .unwrap()
        .append(&[call(&["1"], "login", SECRET), user("Hello")])
        .unwrap();
    7
}

fn erases_everywhere(store: &Store) {
    let (holding, reader, what) = (spread(store), store.reader(), Erase::text(SECRET));
    let plan = reader.erasable(&what).unwrap();
    assert_eq!((plan.found.len(), found(&reader, SECRET, true).len()), (holding, holding));
    let erased = store.erase(&what, "leaked").unwrap();
    let all = |it: &turnstore::Erased| {
        let others = it.elsewhere.iter().map(|it| (it.session.to_string(), numbers(&it.erased)));
        Vec::from_iter(
            [(it.session.as_ref().unwrap().to_string(), numbers(&it.erased))]
                .into_iter()
                .chain(others),
        )
    };
    let expected = [("s", vec![1, 3, 5, 6, 11]), ("fork", vec![1, 7]), ("stranger", vec![1])];
    assert_eq!(all(&erased), expected.map(|(key, all)| (key.to_owned(), all)));
    assert_eq!((all(&plan), &plan.copies), (all(&erased), &erased.copies));
    assert_eq!(found(&reader, SECRET, true), [0; 0]);
    assert_eq!(texts(store.session("stranger").unwrap().transcript())[1], "Hello");

    let before = reader.sessions().unwrap();
    assert_eq!(store.erase(&what, "leaked").unwrap().erased, []);
    assert_eq!(reader.sessions().unwrap(), before);
}

#[test]
fn a_text_goes_from_every_session_file_and_title_in_one_commit() {
    let fixture = Fixture::new();
    erases_everywhere(&fixture.store);
    assert!(files_holding(fixture.path(), SECRET).is_empty() && !log_holds(fixture.path(), SECRET));
    assert!(verify(fixture.path(), None, |_| {}).unwrap().ok);
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL"]
fn a_text_goes_from_every_session_in_postgres() {
    let schema = Schema::new();
    erases_everywhere(&Store::open(&schema.url).unwrap());
    assert!(verify(&schema.url, None, |_| {}).unwrap().ok);
}

#[test]
fn in_one_session_it_reaches_those_that_share_a_message_and_no_other() {
    for key in ["s", "fork"] {
        let fixture = Fixture::new();
        spread(&fixture.store);
        fixture.store.session(key).unwrap().erase_with(&Erase::text(SECRET), "leaked").unwrap();
        let left = fixture.store.reader().erasable(&Erase::text(SECRET)).unwrap().found;
        assert_eq!(
            Vec::from_iter(left.iter().map(|it| it.session.as_str())),
            ["stranger"],
            "{key}"
        );
    }
}

/// Six compactions without a model, after a rule that each of them repeats.
fn long_session(fixture: &Fixture) -> turnstore::Session {
    let session = fixture.session();
    session
        .append(&[user("Always use locker ZEBRA-4411 for returns. Thanks!"), reply("Yes.")])
        .unwrap();
    for round in 0..24 {
        session
            .append(&[
                user(&format!("Order {round} is late. {}", filler(700))),
                reply(&filler(700)),
            ])
            .unwrap();
        if round % 4 == 3 {
            let request = br#"{"op":"compact","session":"s","window":8192}"#;
            assert_eq!(respond(&fixture.store, request, Access::Full).error, None);
        }
    }
    session
}

#[test]
fn a_message_takes_its_verbatim_copies_and_leaves_the_other_summaries() {
    for what in [Erase::with_copies(&[Revision(1)]), Erase::text("zebra-4411")] {
        let fixture = Fixture::new();
        let session = long_session(&fixture);
        flush(&session, "User rule: always use locker ZEBRA-4411 for returns");
        session.append(&[user("Thanks!")]).unwrap();
        assert!(found(&fixture.store.reader(), "ZEBRA", true).len() > 3);
        session.erase_with(&what, "asked").unwrap();
        assert_eq!(found(&fixture.store.reader(), "ZEBRA", true), [0; 0], "{what:?}");
        let context = texts(session.context());
        assert!(
            context.iter().any(|it| it.contains("Order 15"))
                && context.contains(&"[erased]".into()),
            "{context:?}"
        );
        assert_eq!(context.last().unwrap(), "Thanks!");
        assert!(verify(fixture.path(), None, |_| {}).unwrap().ok);
    }
}

#[test]
fn a_copy_has_whole_words_in_any_script() {
    for (said, copy, other) in [
        ("hunter2", "The word is Hunter2.", "The word is hunter22."),
        ("合言葉は青い鳥が鳴くです", "ユーザー: 合言葉は青い鳥…", "青い鳥の話"),
        ("Fine. The pin is 4411. Go on", "User: the pin is 4411", "The pin is known. Fine."),
    ] {
        let fixture = Fixture::new();
        let session = fixture.session();
        session.append(&[user(said)]).unwrap();
        let copy = summarise(&session, copy);
        summarise(&session, other);
        assert_eq!(
            session.erase_with(&Erase::with_copies(&[Revision(1)]), "asked").unwrap().erased,
            [Revision(1), copy],
            "{said}"
        );
    }
}

#[test]
fn a_retry_gets_its_reply_and_another_text_under_its_key_is_refused() {
    let fixture = Fixture::new();
    let session = fixture.session();
    session.append(&[user("quince"), user("medlar")]).unwrap();
    let erase = |text, reason| session.keyed("k").erase_with(&Erase::text(text), reason);
    let first = erase("quince", "asked").unwrap();
    assert_eq!(erase("quince", "asked").unwrap(), first);
    assert_eq!(code(erase("medlar", "asked")), ErrorCode::KeyConflict);
    for (text, reason) in [(" \n", "asked"), ("medlar", "It said MEDLAR")] {
        assert_eq!(code(session.erase_with(&Erase::text(text), reason)), ErrorCode::BadRequest);
    }
    assert_eq!(
        code(fixture.store.erase(&Erase::revisions(&[Revision(2)]), "asked")),
        ErrorCode::BadRequest
    );
    assert_eq!(texts(session.transcript()), ["[erased]", "medlar"]);
}

#[test]
fn a_path_is_no_quotation_and_a_note_takes_the_call_that_made_it() {
    let fixture = Fixture::new();
    let (session, path) = (fixture.session(), "/home/me/work/shop/src/billing/tax/rates.rs");
    session.append(&[user(&format!("Please look at {path} today"))]).unwrap();
    summarise(&session, &format!("Modified: {path}"));
    let note = Revision(flush(&session, "The rates change on the first of May").0 + 2);
    let erased = |revision| {
        session.erase_with(&Erase::with_copies(&[revision]), "asked").map(|it| it.erased)
    };
    assert_eq!(erased(Revision(1)).unwrap(), [Revision(1)]);
    assert_eq!(erased(note).unwrap(), [Revision(note.0 - 1), note]);
    assert!(erased(Revision(1)).unwrap_err().to_string().contains("erase by `text`"));
}

#[test]
fn a_key_is_content_unless_it_looks_like_the_name_of_a_field() {
    let fixture = Fixture::new();
    let arguments = serde_json::json!({"users": {"ann@example.com": "admin"}});
    let call =
        serde_json::json!({"type": "toolCall", "id": "1", "name": "grant", "arguments": arguments});
    fixture
        .session()
        .append(&[serde_json::json!({"role": "assistant", "content": [call]}).to_string()])
        .unwrap();
    let erased = |text| fixture.store.erase(&Erase::text(text), "asked").unwrap().erased;
    assert_eq!([erased("users"), erased("ann@example")], [vec![], vec![Revision(1)]]);
}
