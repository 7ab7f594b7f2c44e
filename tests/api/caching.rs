//! The cache changes no answer, and keeps nothing that has been erased or pruned.

use serde_json::{Value, json};
use turnstore::protocol::{Access, respond};
use turnstore::{
    Append, Dialect, ErrorCode, Options, Prune, Reader, Revision, Select, SessionKey, SessionView,
};

use crate::support::*;

/// Every view that shows content.
fn shown(view: &SessionView) -> String {
    let events: Vec<_> = view.events(Revision(1)).map(Result::unwrap).collect();
    let raw = view.context_with(&Select::default().raw(true)).unwrap();
    let first = view.at(Revision(1)).context().unwrap();
    json!((view.context().unwrap(), view.transcript().unwrap(), raw, first, events)).to_string()
}

#[test]
fn what_is_erased_is_gone_from_every_view_that_had_shown_it() {
    for dialect in [Dialect::Pi, Dialect::OpenaiChat, Dialect::OpenaiResponses, Dialect::Anthropic]
    {
        let fixture = Fixture::new();
        let session = fixture.session();
        // A repair takes the null out, and so has a copy of its own.
        let secret = json!({"role": "user", "content": "A secret", "name": null}).to_string();
        session.append_with(&[secret, user("Kept")], &Append::default().dialect(dialect)).unwrap();
        let reader = Reader::open(fixture.path()).unwrap();
        let views = [SessionView::clone(&session), reader.session("s").unwrap()];
        assert!(views.iter().all(|view| shown(view).contains("A secret")));

        session.erase(&[Revision(1)], "asked").unwrap();
        reader.refresh().unwrap();
        for after in views.each_ref().map(shown) {
            assert!(!after.contains("A secret") && after.contains("Kept"), "{after}");
        }
    }
}

#[test]
fn a_key_that_is_pruned_and_used_again_shows_only_the_new_session() {
    let fixture = Fixture::new();
    let session = fixture.session();
    session.append(&[user("Old")]).unwrap();
    assert_eq!(texts(session.context()), ["Old"]);
    fixture.store.prune(&Prune::default().sessions(vec![SessionKey::new("s").unwrap()])).unwrap();
    assert_eq!(code(session.context()), ErrorCode::NoSuchSession);
    session.append(&[user("New")]).unwrap();
    assert!(!shown(&session).contains("Old") && texts(session.context()) == ["New"]);
}

#[test]
fn a_cache_of_any_size_gives_the_same_views() {
    let [none, others @ ..] = [0, 1, 3000, 100_000, usize::MAX].map(|bytes| {
        let fixture = Fixture::with_options(Options::default().cache_bytes(bytes));
        let session = fixture.session();
        let round = |_| {
            turns(&session, 2, 100);
            (texts(session.context()), texts(session.transcript()))
        };
        Vec::from_iter((0..20).map(round))
    });
    assert!(others.iter().all(|other| *other == none));
}

#[test]
fn a_summary_that_was_read_before_follows_a_change_of_dialect() {
    let fixture = Fixture::new();
    let session = fixture.session();
    session.append(&[user("A"), user("B")]).unwrap();
    session.cut(&turnstore::Cut::new("Earlier.", Revision(2))).unwrap();
    assert_eq!(session.context().unwrap()[0].dialect(), Dialect::Pi);
    let how = Append::default().dialect(Dialect::OpenaiChat);
    session.append_with(&[r#"{"role":"assistant","content":"C"}"#], &how).unwrap();
    assert_eq!(session.context().unwrap()[0].dialect(), Dialect::OpenaiChat);
}

#[test]
fn messages_alone_are_those_of_the_entries_and_stay_on_one_line() {
    let fixture = Fixture::new();
    let session = fixture.session();
    let pretty = "{\r\n \"role\": \"user\",\n \"content\": \"]} \u{2028}\"\n}";
    session.append(&[user("A").as_str(), pretty, &call(&["1"], "read", "a")]).unwrap();
    session.cut(&turnstore::Cut::new("Line\u{2028}break", Revision(2))).unwrap();
    let ask = |request: &Value| {
        respond(&fixture.store, request.to_string().as_bytes(), Access::Full).json
    };
    let pages =
        [json!({}), json!({"limit": 0}), json!({"limit": 1, "id": ["]}"]}), json!({"at": 1})];
    for op in ["context", "transcript", "context"] {
        for mut request in pages.clone() {
            (request["op"], request["session"]) = (op.into(), "s".into());
            let mut whole: Value = serde_json::from_str(&ask(&request)).unwrap();
            let entries = whole.as_object_mut().unwrap().remove("entries").unwrap();
            whole["messages"] =
                entries.as_array().unwrap().iter().map(|it| it["message"].clone()).collect();
            request["messages_only"] = true.into();
            let bare = ask(&request);
            assert!(!bare.contains(['\n', '\r']) && !bare.contains("Line\u{2028}"), "{bare}");
            assert_eq!(serde_json::from_str::<Value>(&bare).unwrap(), whole);
        }
    }
}
