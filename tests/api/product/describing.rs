//! Titles, owners, labels and parents, and the times on rows and entries.

use std::collections::BTreeMap;
use std::sync::Barrier;
use std::thread;

use serde_json::json;
use turnstore::{
    Append, Check, Compact, Cut, Describe, Dialect, ErrorCode, Reader, Revision, Session,
};

use super::{chat, labels, open};
use crate::audit::{SECRET, begin, log_holds};
use crate::support::*;

fn describe() -> Describe {
    Describe::default()
}

#[test]
fn it_creates_an_empty_session_and_changes_only_what_it_names() {
    let mut it = Fixture::new();
    chat(&it, "main", "one");
    let all = describe().title("潮 🌊").owner("one").labels(labels(&[("a", "1"), ("b", "")]));
    let row = it.session().describe(&all.parent("main")).unwrap();
    assert_eq!((row.revision, row.messages, row.title.as_deref()), (Revision(1), 0, Some("潮 🌊")));
    assert_eq!(texts(it.session().context()), [""; 0]);

    it.session().describe(&describe().labels(labels(&[("c", "3")]))).unwrap();
    it.crash();
    let row = it.session().describe(&describe().owner("two")).unwrap();
    assert_eq!((row.title.as_deref(), row.owner.as_deref()), (Some("潮 🌊"), Some("two")));
    assert_eq!((row.labels, row.parent.unwrap().as_str()), (labels(&[("c", "3")]), "main"));
    assert_eq!(it.session().describe(&describe().title("")).unwrap().title, None);
    assert_eq!(it.session().at(Revision(2)).row().unwrap().owner.as_deref(), Some("one"));
}

#[test]
fn it_is_no_change_to_the_conversation() {
    let it = Fixture::new();
    let session = it.session();
    turns(&session, 30, 900);
    let plan = session.plan_compaction(&Check::new(32_768), Compact::Manual).unwrap();
    let (flush, before) = (begin(&session), session.row().unwrap());
    it.wait(5);
    let row = session.describe(&describe().title("Tides")).unwrap();
    assert_eq!((row.open_flush, row.last_active), (Some(flush), before.last_active));

    session.end_flush(flush, turnstore::FlushOutcome::Completed, None).unwrap();
    let summaries = vec!["Earlier."; plan.segments().len()];
    session.expecting(before.revision).commit_compaction(&plan, &summaries, "test").unwrap();
    session.rewind(Revision(2)).unwrap();
    session.reset(None).unwrap();
    assert_eq!(session.row().unwrap().title.as_deref(), Some("Tides"));
}

#[test]
fn an_erased_title_is_in_no_row_and_no_event() {
    let it = Fixture::new();
    let session = chat(&it, "s", "one");
    let revision = session.describe(&describe().title(SECRET)).unwrap().revision;
    assert!(log_holds(it.path(), SECRET));
    session.erase(&[revision], "asked").unwrap();
    assert!(!log_holds(it.path(), SECRET));
    for reader in [it.store.reader(), Reader::open(it.path()).unwrap()] {
        let row = reader.sessions().unwrap().remove(0);
        assert_eq!((row.title, row.owner.as_deref()), (None, Some("one")));
    }
}

#[test]
fn each_limit_is_taken_whole_and_refused_one_past_it_by_name() {
    let it = Fixture::new();
    let text = |bytes: usize| "x".repeat(bytes);
    let many = |count: usize| BTreeMap::from_iter((0..count).map(|it| (it.to_string(), "".into())));
    type OfSize<'a> = &'a dyn Fn(usize) -> Describe;
    let cases: [(&str, usize, OfSize<'_>); 5] = [
        ("title: ", 4096, &|bytes| describe().title(text(bytes))),
        ("owner: ", 256, &|bytes| describe().owner(text(bytes))),
        ("labels: a name", 256, &|bytes| describe().labels(labels(&[(&text(bytes), "")]))),
        (r#"labels: "a""#, 256, &|bytes| describe().labels(labels(&[("a", &text(bytes))]))),
        ("labels: there", 32, &|count| describe().labels(many(count))),
    ];
    for (field, limit, of) in cases {
        let session = open(&it, field);
        let error = session.describe(&of(limit + 1)).unwrap_err();
        assert_eq!(error.code(), ErrorCode::TooLarge);
        assert!(error.to_string().starts_with(field), "{error}");
        assert_eq!(code(session.row()), ErrorCode::NoSuchSession);
        assert_eq!(session.describe(&of(limit)).unwrap().revision, Revision(1));
    }
}

#[test]
fn a_parent_must_exist_and_may_not_be_a_descendant() {
    let it = Fixture::new();
    let adopt = |child: &str, parent: &str| open(&it, child).describe(&describe().parent(parent));
    assert_eq!(code(adopt("b", "a")), ErrorCode::NoSuchSession);
    chat(&it, "a", "one");
    adopt("b", "a").unwrap();
    adopt("c", "b").unwrap();
    for parent in ["a", "c", ""] {
        let error = adopt("a", parent).unwrap_err();
        assert!(error.to_string().starts_with("parent: "), "{error}");
    }
    assert_eq!(open(&it, "a").row().unwrap().revision, Revision(3));
}

#[test]
fn of_two_sessions_that_name_each_other_as_parent_at_once_one_is_refused() {
    let it = Fixture::new();
    let start = Barrier::new(2);
    for round in 0..200 {
        let [a, b] = ["a", "b"].map(|name| open(&it, &format!("{name}{round}")));
        for session in [&a, &b] {
            session.describe(&describe()).unwrap();
        }
        let adopt = |session: &Session, parent: &Session| {
            start.wait();
            session.describe(&describe().parent(parent.key().as_str())).is_ok()
        };
        thread::scope(|scope| {
            let other = scope.spawn(|| adopt(&a, &b));
            assert_ne!(adopt(&b, &a), other.join().unwrap(), "in round {round}");
        });
    }
}

#[test]
fn a_key_is_for_one_description() {
    let it = Fixture::new();
    let keyed = it.session().keyed("k");
    let first = keyed.describe(&describe().title("One")).unwrap();
    it.session().describe(&describe().title("Two")).unwrap();
    assert_eq!(keyed.describe(&describe().title("One")).unwrap(), first);
    assert_eq!(code(keyed.describe(&describe().owner("One"))), ErrorCode::KeyConflict);
    assert_eq!(it.session().row().unwrap().title.as_deref(), Some("Two"));
}

#[test]
fn rows_and_entries_have_their_times_and_entries_their_dialects() {
    let it = Fixture::new();
    let session = it.session();
    session.append(&[user("One")]).unwrap();
    it.wait(1);
    let chat = Append::default().dialect(Dialect::OpenaiChat);
    session.append_with(&[user("Two")], &chat).unwrap();
    it.wait(1);
    session.append(&[call(&["1"], "read", "a"), user("Three")]).unwrap();
    it.wait(1);
    session.cut(&Cut::new("Earlier.", Revision(2))).unwrap();

    let context = json!(session.context().unwrap());
    let told = |entry: &serde_json::Value| {
        ["kind", "time", "dialect"].map(|field| entry[field].as_str().unwrap()).join(" ")
    };
    assert_eq!(
        Vec::from_iter(context.as_array().unwrap().iter().map(told))[1..],
        [
            "message 2026-04-11T12:00:01Z openai-chat",
            "message 2026-04-11T12:00:02Z pi",
            "repair 2026-04-11T12:00:02Z pi",
            "message 2026-04-11T12:00:02Z pi",
        ]
    );
    assert_eq!(context[0]["time"], "2026-04-11T12:00:03Z");
    let row = json!(session.row().unwrap());
    assert_eq!(row["created"], "2026-04-11T12:00:00Z");
    assert_eq!(row["last_active"], "2026-04-11T12:00:03Z");
}
