//! The network between a store and its database: what it costs, and when it fails.

use std::sync::atomic::Ordering::SeqCst;

use turnstore::{Compact, Describe, ErrorCode, List, Options, Reader};

use super::relay::Relay;
use super::*;

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_cold_context_takes_three_round_trips_however_long_the_history() {
    let schema = Schema::new();
    let ([store], (relay, url)) = (open(&schema), Relay::to(&schema));
    let session = store.session("s").unwrap();
    let cold = Reader::open_with(url + "&pool_size=1", Options::default().cache_bytes(0)).unwrap();
    let mut trips = Vec::new();
    for rounds in [30, 30, 100, 300] {
        for round in 0..rounds {
            let id = format!("{}-{round}", trips.len());
            let result = result(&id, &filler(if round % 7 == 0 { 3000 } else { 150 }));
            session
                .append(&[user("Go on."), call(&[&id], "read", "a.md"), result, reply("Done.")])
                .unwrap();
        }
        session.compact(&Check::new(32_768), Compact::Manual).unwrap();
        session.append(&vec![user("More."); rounds]).unwrap();
        let before = relay.trips.load(SeqCst);
        assert_eq!(jsons(cold.session("s").unwrap().context()), jsons(session.context()));
        trips.push(relay.trips.load(SeqCst) - before);
    }
    // The first also prepares the statements.
    assert_eq!(trips[1..], [3; 3]);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn an_outage_is_a_clear_error_and_ends_by_itself() {
    let schema = Schema::new();
    let (relay, url) = Relay::to(&schema);
    let store = Store::open(&url).unwrap();
    say(&store, "s", "one");
    relay.forget_connections();
    say(&store, "s", "A dead connection is replaced unnoticed.");

    relay.is_down.store(true, SeqCst);
    relay.forget_connections();
    let session = store.session("s").unwrap();
    let failures =
        [session.append(&[user("lost")]).map(drop), session.row().map(drop), store.health()];
    for error in failures.into_iter().chain([Store::open(&url).map(drop)]).map(Result::unwrap_err) {
        assert_eq!(error.code(), ErrorCode::Unreachable);
        assert!(
            error.to_string().starts_with("cannot reach postgres://turnstore@127.0.0.1:"),
            "{error}"
        );
    }
    relay.is_down.store(false, SeqCst);
    assert_eq!((say(&store, "s", "three"), store.health().is_ok()), (Revision(3), true));

    relay.loses_a_commit.store(true, SeqCst);
    let send = || session.keyed("k").append(&[user("four")]);
    assert!(send().unwrap_err().to_string().starts_with("the write may or may not have been made"));
    assert_eq!((send().unwrap().revision, heard(&store, "s").len()), (Revision(4), 4));
    assert_sound(&url);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn nothing_cached_outlives_the_tables_that_it_came_from() {
    let schema = Schema::new();
    let [old] = open(&schema);
    say(&old, "s", "before");
    assert_eq!(heard(&old, "s"), ["before"]);
    schema.sql(&format!("drop schema {} cascade", schema.name));
    assert_eq!(code(old.session("s").unwrap().row()), ErrorCode::Io);
    say(&open::<1>(&schema)[0], "s", "after");
    assert_eq!(heard(&old, "s"), ["after"]);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_newer_schema_is_refused_by_name_and_older_rows_are_derived_again() {
    let schema = Schema::new();
    say(&open::<1>(&schema)[0], "s", "Hello");
    schema.sql(r"update derived set version = 1; update sessions set state = '\x01000000'");
    let early = Reader::open(&schema.url).unwrap().session("s").unwrap();
    assert_eq!(code(early.row()), ErrorCode::UnsupportedFormat);
    assert_eq!(heard(&open::<1>(&schema)[0], "s"), ["Hello"]);
    // As after a logical replication, which leaves sequences behind.
    schema.sql("select setval('numbers', 0)");
    assert_eq!(say(&open::<1>(&schema)[0], "s", "Again"), Revision(2));

    schema.sql("insert into migrations values (9, '0009_later')");
    let url = &schema.url;
    let refusals = [
        Store::open(url).map(drop),
        Reader::open(url).map(drop),
        verify(url, None, |_| {}).map(drop),
    ];
    for refusal in refusals.map(Result::unwrap_err) {
        assert_eq!(refusal.code(), ErrorCode::UnsupportedFormat);
        assert!(refusal.to_string().contains("version 9 (0009_later)"), "{refusal}");
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_role_that_has_only_an_empty_schema_and_two_connections_is_enough() {
    let schema = Schema::new();
    let name = &schema.name;
    schema.sql(&format!(
        "create role {name} login password 'p@ss' connection limit 2; create schema authorization {name}"
    ));
    let url = format!("postgres://{name}:p%40ss@{}", schema.url.split_once('@').unwrap().1);
    let stores = vec![Store::open(url).unwrap(); 12];
    at_once(&stores, |index, store| {
        say(store, &index.to_string(), "Hello");
        assert_eq!(heard(store, &index.to_string()), ["Hello"]);
    });
    stores[0].session("0").unwrap().fork("fork", None).unwrap();
    schema.sql(&format!("drop owned by {name}; drop role {name}"));
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_host_that_accepts_and_says_nothing_is_passed_over() {
    let (schema, frozen) = (Schema::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = schema.url.replace('@', &format!("@{},", frozen.local_addr().unwrap()));
    let store = Store::open(url + "&connect_timeout=1&target_session_attrs=read-write").unwrap();
    assert_eq!(say(&store, "s", "Hello"), Revision(1));
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_schema_with_the_tables_of_another_program_is_left_alone() {
    let schema = Schema::new();
    schema.sql(&format!("create schema {}; create table migrations (id integer)", schema.name));
    let refusal = Store::open(&schema.url).unwrap_err().to_string();
    assert!(refusal.contains("tables that are not turnstore's"), "{refusal}");
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_page_of_titles_takes_two_round_trips() {
    let schema = Schema::new();
    let ([store], (relay, url)) = (open(&schema), Relay::to(&schema));
    let titles = Vec::from_iter((10..60).map(|it| it.to_string()));
    for title in &titles {
        store.session(title).unwrap().describe(&Describe::default().title(title)).unwrap();
    }
    let cold = Reader::open_with(url + "&pool_size=1", Options::default().cache_bytes(0)).unwrap();
    let page = || cold.list(&List::default().limit(99)).unwrap().sessions;
    let (_prepared, before) = (page(), relay.trips.load(SeqCst));
    assert!(page().into_iter().flat_map(|it| it.title).eq(titles));
    assert_eq!(relay.trips.load(SeqCst) - before, 2);
}
