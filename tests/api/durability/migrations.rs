//! Every format that was ever written still opens, and what is not known is refused by name.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use turnstore::protocol::{Access, respond};
use turnstore::{ErrorCode, Reader, Store};

use super::{HEADER_BYTES, Wreck, say, saying, set_checksum};
use crate::support::{files, texts};

#[derive(serde::Deserialize)]
pub struct Exchange {
    request: Value,
    reply: Value,
}

/// Each frozen store, with the requests that were made of it and their replies.
pub fn frozen() -> Vec<(PathBuf, Vec<Exchange>)> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations")).unwrap();
    let read = |folder: PathBuf| {
        let lines = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
        (folder.join("store"), lines.lines().map(|it| serde_json::from_str(it).unwrap()).collect())
    };
    let stores: Vec<_> = folders
        .map(|it| it.unwrap().path())
        .filter(|it| it.join("store").is_dir())
        .map(read)
        .collect();
    assert!(!stores.is_empty());
    stores
}

/// Replies may gain fields, but lose or change none.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

pub fn assert_answers(store: &Store, exchanges: Vec<Exchange>) {
    for Exchange { request, reply } in exchanges {
        let now = respond(store, request.to_string().as_bytes(), Access::Full).json;
        let now = serde_json::from_str(&now).unwrap();
        assert!(holds(&now, &reply), "{request}\n now {now}\nthen {reply}");
    }
}

#[test]
fn a_reader_gives_the_projections_of_every_frozen_store() {
    for (store, exchanges) in frozen() {
        let wreck = Wreck::of(&store);
        let (reader, mut checked) = (Reader::open(wreck.path()).unwrap(), 0);
        for Exchange { request, reply } in exchanges {
            let session = || reader.session(request["session"].as_str().unwrap()).unwrap();
            let now = match request["op"].as_str().unwrap() {
                "sessions" if request["owner"].is_null() => {
                    json!({"sessions": reader.sessions().unwrap()})
                }
                "transcript" => json!({"entries": session().transcript().unwrap()}),
                "flushes" => json!({"flushes": session().flushes().unwrap()}),
                "compactions" => json!({"compactions": session().compactions().unwrap()}),
                _ => continue,
            };
            let (name, now) = now.as_object().unwrap().iter().next().unwrap();
            assert!(holds(now, &reply[name]), "{request}\n now {now}\nthen {reply}");
            checked += 1;
        }
        assert!(checked >= 4);
    }
}

#[test]
fn a_writer_answers_every_frozen_request_as_it_did_then_and_appends() {
    for (store, exchanges) in frozen() {
        let wreck = Wreck::of(&store);
        let (before, store) = (wreck.bytes(), Store::open(wreck.path()).unwrap());
        assert_answers(&store, exchanges);
        assert!(wreck.bytes() == before, "a retry was written");

        say(&store.session("chat").unwrap(), &["Years later."]);
        let reader = Reader::open(wreck.path()).unwrap();
        assert_eq!(texts(reader.session("chat").unwrap().context()).pop().unwrap(), "Years later.");
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_untouched() {
    let wreck = Wreck::of(saying(&["A"]).path());
    wreck.edit(0, |bytes, _| {
        bytes[8] = 99;
        set_checksum(&mut bytes[..HEADER_BYTES]);
    });
    let refusal = wreck.refusal();
    assert_eq!(refusal.code(), ErrorCode::UnsupportedFormat);
    assert!(refusal.to_string().contains("is in format 99"), "{refusal}");
    assert_eq!(files(wreck.path()), wreck.segments());
}

#[test]
fn an_unknown_kind_or_version_is_refused_by_name_and_the_log_untouched() {
    let fixture = saying(&["A", "B"]);
    for (kind, version) in [(200, 1), (1, 4), (6, 2)] {
        let wreck = Wreck::of(fixture.path());
        // In the last commit of an unclosed log, where it must not pass for a torn tail.
        wreck.edit(0, |bytes, frames| {
            let prefix = &mut bytes[frames[1].start..][..20];
            (prefix[1], prefix[2]) = (kind, version);
            set_checksum(prefix);
        });
        let refusal = wreck.refusal();
        assert_eq!(refusal.code(), ErrorCode::UnsupportedFormat);
        let name = format!("kind {kind}, version {version}");
        assert!(refusal.to_string().contains(&name), "{refusal}");
    }
}
