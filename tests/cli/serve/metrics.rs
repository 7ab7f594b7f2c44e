//! `/metrics`.

use serde_json::json;

use super::http::JSON;
use super::server::{ADMIN_TOKEN, AS_RUNTIME, RUNTIME_TOKEN, Server, append};
use crate::support::Cli;

#[test]
fn they_count_what_happened_need_no_token_and_hold_nothing_that_a_client_sent() {
    let cli = Cli::new();
    let server = Server::with_tokens(&cli, &[RUNTIME_TOKEN, ADMIN_TOKEN]);
    server.ok(append("walrus", "walrus"));
    server.ok(append("walrus", "again"));
    server.post(&[JSON, AS_RUNTIME], json!({"op": "row", "session": "walrus 2"}));
    server.post(&[JSON, AS_RUNTIME], json!({"op": "walrus"}));
    server.post(&[JSON], append("walrus", "with no token"));
    server.get("/walrus", &[]);
    let _stream = server.subscribe("?session=walrus", &[AS_RUNTIME]);

    let response = server.get("/metrics", &[]);
    assert!(response.head.contains("content-type: text/plain; version=0.0.4"), "{response:?}");
    for line in [
        r#"requests_total{code="ok",op="append"} 2"#,
        r#"requests_total{code="no_such_session",op="row"} 1"#,
        r#"requests_total{code="bad_request",op="unknown"} 1"#,
        r#"request_seconds_count{op="append"} 2"#,
        r#"http_responses_total{status="401"} 1"#,
        r#"http_responses_total{status="404"} 1"#,
        "event_streams 1",
        "store_healthy 1",
    ] {
        assert!(
            response.body.contains(&format!("\nturnstore_{line}\n")),
            "{line}: {}",
            response.body
        );
    }
    assert!(!response.body.contains("walrus"));
}
