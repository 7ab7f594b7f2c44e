//! The event stream.

use serde_json::{Value, json};

use super::http::Call;
use super::server::{AS_ADMIN, Server, append, begin_flush};
use crate::support::{Cli, filler};

fn text(stream: &mut Call) -> Value {
    stream.event().unwrap().1["message"]["content"].take()
}

/// Two sessions in turn, with a flush in the middle of the one called `a b`.
fn interleave(server: &Server) {
    for round in 0..6 {
        server.ok(append("a b", &format!("a{round}")));
        server.ok(append("other", &format!("o{round}")));
        if round == 2 {
            server.ok(begin_flush("a b"));
        }
    }
}

#[test]
fn a_stream_has_the_past_and_then_the_present_as_the_events_request_does() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    server.ok("{\"op\":\"append\",\"session\":\"other\",\"messages\":[{\r\n\"role\":\"user\",\n\n\"content\":\"x\\n\\ndata: y\"}]}");
    let wanted = [
        ("", json!({"op": "events"})),
        ("?from=0", json!({"op": "events"})),
        ("?from=5&private=true", json!({"op": "events", "from": 5, "private": true})),
        ("?session=a+b", json!({"op": "events", "session": "a b"})),
        ("?session=a%20b&from=3", json!({"op": "events", "session": "a b", "from": 3})),
        ("?session=a+b&private=true", json!({"op": "events", "session": "a b", "private": true})),
    ];
    let streams = wanted.map(|(query, request)| (server.subscribe(query, &[AS_ADMIN]), request));
    interleave(&server);
    for (mut stream, request) in streams {
        let page = server.ok(&request);
        let events = page["events"].as_array().unwrap();
        assert_eq!(events.iter().any(|it| it["private"] == true), request["private"] == true);
        for event in events {
            let id = event["sequence"].as_u64().unwrap();
            assert_eq!(stream.event(), Some((id, event.clone())), "{request}");
        }
    }
}

#[test]
fn a_stream_resumes_after_any_event_with_no_gap_or_repeat() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    interleave(&server);
    for query in ["?from=2", "?session=a+b&from=2", "?session=a+b&private=true"] {
        let mut whole = server.subscribe(query, &[AS_ADMIN]);
        let mut last = whole.event().unwrap();
        while last.1["message"]["content"] != "a5" {
            let headers = [AS_ADMIN, ("Last-Event-ID", &last.0.to_string())];
            last = whole.event().unwrap();
            assert_eq!(server.subscribe(query, &headers).event().unwrap(), last, "{query}");
        }
    }
}

#[test]
fn a_stream_resumes_across_a_crash_and_a_prune_of_its_session() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    server.ok(append("s", "Old."));
    let id = server.subscribe("?session=s", &[]).event().unwrap().0.to_string();
    drop(server);

    let server = Server::start(&cli);
    let resume = || server.subscribe("?session=s", &[("Last-Event-ID", &id)]);
    let before = resume();
    server.ok(json!({"op": "prune", "session": "s"}));
    let between = resume();
    server.ok(append("s", "New."));
    for mut stream in [before, between, resume()] {
        assert_eq!(text(&mut stream), "New.");
    }
}

#[test]
fn subscribers_that_do_not_read_hold_up_no_request_and_miss_nothing() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    // More than there are workers, and more bytes than a socket holds.
    let _idle: Vec<_> = (0..150).map(|_| server.subscribe("?session=quiet", &[])).collect();
    let mut slow: Vec<_> = (0..6).map(|_| server.subscribe("?session=s", &[])).collect();
    let texts: Vec<_> = (0..16).map(|number| format!("{number} {}", filler(128 << 10))).collect();
    for text in &texts {
        server.ok(append("s", text));
    }
    for wanted in &texts {
        assert!(text(&mut slow[0]) == **wanted);
    }
}

#[test]
fn a_quiet_stream_is_kept_alive() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let mut stream = server.subscribe("?session=s", &[]);
    let mut comments = 0;
    while comments < 2 {
        comments += usize::from(stream.line().unwrap().starts_with(':'));
    }
    server.ok(append("s", "Still there?"));
    assert_eq!(text(&mut stream), "Still there?");
}

#[test]
fn a_malformed_subscription_is_refused_by_name() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let queries = [
        ("from=-1", "from"),
        ("private=yes", "private"),
        ("sesion=s", "sesion"),
        ("session=", "key"),
    ];
    for (query, cause) in queries {
        server.get(&format!("/v1/events?{query}"), &[]).assert_refused(400, "bad_request", cause);
    }
    let response = server.get("/v1/events", &[("Last-Event-ID", "soon")]);
    response.assert_refused(400, "bad_request", "Last-Event-ID");
}
