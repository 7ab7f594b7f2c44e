//! Large requests, and clients that stall.

use serde_json::json;
use turnstore::limits::{MAX_MESSAGE_BYTES, MAX_REQUEST_BYTES};

use super::http::JSON;
use super::server::{Server, append};
use crate::support::Cli;

/// A valid request of exactly this length.
fn padded(bytes: usize) -> String {
    let start = r#"{"op":"sessions""#;
    format!("{start}{}}}", " ".repeat(bytes - start.len() - 1))
}

#[test]
fn a_declared_length_past_the_limit_is_refused_before_any_body() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    for length in [MAX_REQUEST_BYTES as u64 + 1, 1 << 60] {
        let mut call =
            server.call("POST /v1/requests", &[JSON, ("Content-Length", &length.to_string())]);
        call.response().unwrap().assert_refused(413, "too_large", "67108864");
    }
}

#[test]
fn the_limit_is_that_of_exec_and_a_client_that_sends_first_still_hears_of_it() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    server.ok(padded(MAX_REQUEST_BYTES));
    let request = padded(MAX_REQUEST_BYTES + 1);
    assert_eq!(
        server.post(&[JSON], &request).body,
        Cli::new().feed(&["exec"], request.as_bytes()).out
    );
    let request = append("s", "TEXT").to_string().replace("TEXT", &"a".repeat(MAX_MESSAGE_BYTES));
    server.post(&[JSON], request).assert_refused(413, "too_large", "messages[0]");
}

#[test]
fn a_streamed_request_is_refused_as_it_passes_the_limit() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let stream = |body: String, end: &str| {
        let mut call = server.call("POST /v1/requests", &[JSON, ("Transfer-Encoding", "chunked")]);
        call.send(format!("{:x}\r\n{body}\r\n{end}", body.len())).unwrap();
        call.response().unwrap()
    };
    stream(padded(MAX_REQUEST_BYTES + 1), "").assert_refused(413, "too_large", "67108864");
    assert_eq!(stream(padded(1 << 20), "0\r\n\r\n").status, 200);
}

#[test]
fn stalled_uploads_delay_no_small_request_and_give_their_memory_back() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let stall = |_| {
        let mut call = server.awaiting_body(MAX_REQUEST_BYTES);
        call.send(" ".repeat(260 << 10)).unwrap();
        call
    };
    let stalled: Vec<_> = (0..12).map(stall).collect();
    server.ok(append("s", "Small."));
    drop(stalled);
    server.ok(padded(1 << 20));
}

#[test]
fn a_request_that_is_cut_short_is_not_applied() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let request = append("s", "Whole JSON, but not the whole body.").to_string();
    let mut call = server.call("POST /v1/requests", &[JSON, ("Transfer-Encoding", "chunked")]);
    call.send(format!("{:x}\r\n{request}\r\nnot a size\r\n", request.len())).unwrap();
    call.response().unwrap().assert_refused(400, "bad_request", "did not arrive whole");
    assert_eq!(server.ok(json!({"op": "sessions"}))["sessions"], json!([]));
}

#[test]
fn an_endless_head_is_refused() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    assert_eq!(server.get("/health", &[("X-Padding", &"a".repeat(1 << 20))]).status, 431);
}
