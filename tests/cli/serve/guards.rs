//! Tokens, and keeping web pages out.

use std::net::TcpListener;

use serde_json::json;

use super::http::JSON;
use super::server::{
    ADMIN_TOKEN, AS_ADMIN, AS_RUNTIME, RUNTIME_TOKEN, Server, append, begin_flush,
};
use crate::support::Cli;

const PATHS: [&str; 6] =
    ["/v1/events", "/v1/health", "/health", "/v1/openapi.json", "/openapi.json", "/other"];

#[test]
fn what_a_web_page_can_send_neither_reads_nor_writes() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let from_pages = [
        ("Origin", "https://page.example"),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Host", "page.example:7411"),
        ("Host", "127.0.0.1.page.example"),
        ("Host", "localhost.page.example"),
        ("Host", ""),
    ];
    for header in from_pages {
        let posted = server.post(&[JSON, header], append("s", "From a page."));
        for response in PATHS.iter().map(|path| server.get(path, &[header])).chain([posted]) {
            response.assert_refused(403, "forbidden", header.0);
        }
    }
    let simple =
        ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"];
    for kind in simple.into_iter().chain(["multipart/form-data", "application/jsonp"]) {
        let response = server.post(&[("Content-Type", kind)], append("s", "From a form."));
        response.assert_refused(403, "forbidden", "application/json");
    }
    server.post(&[], append("s", "From a beacon.")).assert_refused(
        403,
        "forbidden",
        "Content-Type",
    );
    assert_eq!(server.ok(json!({"op": "sessions"}))["sessions"], json!([]));
}

#[test]
fn no_response_grants_a_page_anything() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let asking = [("Origin", "https://page.example"), ("Access-Control-Request-Method", "POST")];
    let preflight = server.call("OPTIONS /v1/requests", &asking).response().unwrap();
    assert_eq!(preflight.status, 403);
    for response in PATHS.iter().map(|path| server.get(path, &[])).chain([preflight]) {
        assert!(!response.head.contains("access-control"), "{response:?}");
        assert!(response.head.contains("cross-origin-resource-policy: same-origin"));
    }
}

#[test]
fn what_programs_send_is_let_in() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let from_programs = [
        ("Sec-Fetch-Mode", "cors"), // Node's fetch
        ("Sec-Fetch-Site", "none"),
        ("Origin", &server.url),
        ("Host", "LocalHost:7411"),
        ("Host", "[::1]:7411"),
    ];
    for header in from_programs {
        let kind = ("Content-Type", "Application/JSON; charset=utf-8");
        assert_eq!(server.post(&[kind, header], append("s", "Hello.")).status, 200, "{header:?}");
    }
}

#[test]
fn with_a_runtime_token_sessions_need_a_token() {
    let cli = Cli::new();
    let server =
        Server::with_tokens(&cli, &[("TURNSTORE_TOKEN", "for-the-runtime\r\n"), ADMIN_TOKEN]);
    let wrong = ["Bearer for-the", "Bearer for-the-runtime2", "Bearer ", "Basic for-the-runtime"];
    let wrong = wrong.map(|value| vec![JSON, ("Authorization", value)]);
    for headers in wrong.into_iter().chain([vec![JSON]]) {
        for response in [server.post(&headers, append("s", "Hi")), server.get(PATHS[0], &headers)] {
            response.assert_refused(401, "forbidden", "Authorization");
            assert!(response.head.contains("www-authenticate: bearer"));
        }
    }
    let lower_case = ("Authorization", "bearer for-the-runtime");
    for (token, revision) in [AS_RUNTIME, AS_ADMIN, lower_case].into_iter().zip(1..) {
        assert_eq!(server.post(&[JSON, token], append("s", "Hi")).json()["revision"], revision);
    }
    assert_eq!(server.get("/v1/health", &[]).status, 200);
}

#[test]
fn past_flushes_erase_and_prune_need_the_administrators_token() {
    let setups = [
        (&[][..], &[JSON][..]),
        (&[ADMIN_TOKEN], &[JSON]),
        (&[RUNTIME_TOKEN], &[JSON, AS_RUNTIME]),
        (&[RUNTIME_TOKEN, ADMIN_TOKEN], &[JSON, AS_RUNTIME]),
    ];
    for (tokens, runtime) in setups {
        let cli = Cli::new();
        let server = Server::with_tokens(&cli, tokens);
        let view = json!({"op": "context", "session": "s", "flush": 2});
        let end = json!({"op": "end_flush", "session": "s", "flush": 2, "outcome": "completed"});
        for request in [&append("s", "Hello."), &begin_flush("s"), &view, &end] {
            assert_eq!(server.post(runtime, request).json()["ok"], true, "{request}");
        }
        server.get("/v1/events?private=true", runtime).assert_refused(403, "forbidden", "admin");
        let guarded = [
            view,
            json!({"op": "context", "session": "s", "flush": 2, "at": 2}),
            json!({"op": "notes", "session": "s", "flush": 2}),
            json!({"op": "events", "private": true}),
            json!({"op": "erase", "session": "s", "revisions": [1], "reason": "asked"}),
            json!({"op": "prune", "session": "s"}),
        ];
        for request in guarded {
            server.post(runtime, &request).assert_refused(403, "forbidden", "admin");
            let status = if tokens.contains(&ADMIN_TOKEN) { 200 } else { 401 };
            assert_eq!(server.post(&[JSON, AS_ADMIN], &request).status, status, "{request}");
        }
    }
}

#[test]
fn an_unsafe_or_impossible_start_is_refused_and_creates_no_store() {
    // With the port taken, nothing would listen even if a check were missing.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let cases = [
        ("0.0.0.0", &[ADMIN_TOKEN][..], 2, "set TURNSTORE_TOKEN"),
        ("127.0.0.1", &[RUNTIME_TOKEN, (ADMIN_TOKEN.0, RUNTIME_TOKEN.1)], 2, "must differ"),
        ("127.0.0.1", &[(RUNTIME_TOKEN.0, "")], 2, "TURNSTORE_TOKEN is empty"),
        ("127.0.0.1", &[(ADMIN_TOKEN.0, "for-the admin")], 2, "no spaces"),
        ("127.0.0.1", &[], 1, "cannot listen on 127.0.0.1"),
    ];
    for (host, tokens, code, cause) in cases {
        let cli = Cli::new();
        let mut command = cli.command(&["serve", "--listen", &format!("{host}:{port}")]);
        let output = command.envs(tokens.iter().copied()).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{error}");
        assert!(error.contains(cause) && !error.contains("for-the"), "{error}");
        assert!(!cli.path(".turnstore").exists());
    }
}
