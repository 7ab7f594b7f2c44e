//! Stopping, cleanly and not.

use std::net::{SocketAddr, TcpStream};
use std::sync::{RwLock, mpsc};
use std::thread;

use serde_json::{Value, json};

use super::http::{self, JSON};
use super::server::{Server, append, begin_flush};
use crate::support::{Cli, filler};

#[test]
fn a_signal_finishes_requests_ends_streams_and_is_no_crash() {
    for (signal, open_flush) in [("TERM", json!(2)), ("INT", json!(2)), ("KILL", Value::Null)] {
        let cli = Cli::new();
        let server = Server::start(&cli);
        server.ok(append("s", "Hello."));
        server.ok(begin_flush("s"));
        let request = append("late", "In flight.").to_string();
        let mut in_flight = server.awaiting_body(request.len());
        let mut stream = server.subscribe("?session=quiet", &[]);

        server.signal(signal);
        if signal != "KILL" {
            assert_eq!(stream.event(), None);
            in_flight.send(request).unwrap();
            assert_eq!(in_flight.response().unwrap().json()["revision"], 1);
        }
        assert_eq!(server.exit_code(), (signal != "KILL").then_some(0));

        // Only a crash fails the open flush.
        let row = json!({"op": "row", "session": "s"});
        assert_eq!(cli.exec(&[append("s", "Again."), row])[1]["row"]["open_flush"], open_flush);
    }
}

#[test]
fn stalled_clients_cannot_keep_the_server_from_stopping() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    server.ok(append("s", "TEXT").to_string().replace("TEXT", &filler(2 << 20)));
    let _silent = TcpStream::connect(server.address).unwrap();
    let mut half_a_head = server.call("GET /health", &[]);
    half_a_head.response().unwrap();
    half_a_head.send("GET /hea").unwrap();
    let _no_body = server.awaiting_body(100);
    let _unread_stream = server.subscribe("", &[]);
    let request = json!({"op": "transcript", "session": "s"}).to_string();
    let mut unread_reply = server.awaiting_body(request.len());
    unread_reply.send(request).unwrap();
    assert_eq!(unread_reply.head().unwrap().status, 200);

    server.signal("TERM");
    assert_eq!(server.exit_code(), Some(0));
}

const CLIENTS: usize = 64;
const APPENDS: usize = 20;
const SESSIONS: usize = 8;

/// Sends one append until it is answered. Returns its revision, and how many tries failed.
fn persist(address: &RwLock<SocketAddr>, session: &str, text: &str) -> (u64, usize) {
    let mut request = append(session, text);
    request["key"] = text.into();
    for failures in 0..100 {
        // The lock is held during a restart, so clients wait for the new server rather than spin.
        let address = *address.read().unwrap();
        if let Ok(response) = http::post(address, &[JSON], &request.to_string()) {
            return (response.json()["revision"].as_u64().expect(&response.body), failures);
        }
    }
    panic!("{request} was never answered");
}

#[test]
fn clients_that_retry_with_their_keys_lose_and_double_nothing_through_kills() {
    let cli = Cli::new();
    let mut server = Server::start(&cli);
    let address = &RwLock::new(server.address);
    let (mut told, mut retries) = (Vec::new(), 0);
    let server = thread::scope(|scope| {
        // With no buffer, clients cannot run to their end before the kills.
        let (answered, answers) = mpsc::sync_channel(0);
        for client in 0..CLIENTS {
            let answered = answered.clone();
            scope.spawn(move || {
                for number in 0..APPENDS {
                    let (session, text) =
                        ((client % SESSIONS).to_string(), format!("{client}.{number}"));
                    let (revision, failures) = persist(address, &session, &text);
                    answered.send(((session, revision, text), failures)).unwrap();
                }
            });
        }
        drop(answered);
        for (answer, failures) in answers {
            told.push(answer);
            retries += failures;
            if told.len() % 200 == 0 {
                let mut address = address.write().unwrap();
                drop(server);
                server = Server::start(&cli);
                *address = server.address;
            }
        }
        server
    });
    assert!(retries > 0, "no kill met a request");

    let mut stored = Vec::new();
    for session in (0..SESSIONS).map(|number| number.to_string()) {
        let transcript = server.ok(json!({"op": "transcript", "session": session}));
        for entry in transcript["entries"].as_array().unwrap() {
            let text = entry["text"].as_str().unwrap().to_owned();
            stored.push((session.clone(), entry["revision"].as_u64().unwrap(), text));
        }
    }
    told.sort();
    assert_eq!(told.len(), CLIENTS * APPENDS);
    assert_eq!(stored, told);
    // A key from before the kills still gets its first reply.
    let (session, revision, text) = &told[0];
    assert_eq!(persist(address, session, text).0, *revision);
}
