//! The OpenAPI document. The schemas come from the protocol's types; only the paths are here.

use serde_json::{Value, json};
use turnstore::protocol;

fn content(schema: &str) -> Value {
    json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/{schema}")}}})
}

fn failure(description: &str) -> Value {
    json!({"description": description, "content": content("Failure")})
}

/// The responses of a path that takes a token: its `own`, and the failures that all share.
fn guarded(mut own: Value) -> Value {
    own["400"] = failure("`bad_request`: the request is malformed.");
    own["401"] = failure("`forbidden`: the token is missing or unknown.");
    own["403"] = failure("`forbidden`: it takes the administrator's token, or came from a page.");
    own["413"] = failure("`too_large`: the request is past a limit.");
    own["500"] = failure("`io` or `damaged`.");
    own["503"] = failure(
        "`must_reopen`: a write has failed. `unreachable`: the database cannot be reached. \
         `io`: too many streams are open.",
    );
    own
}

fn requests() -> Value {
    let answer = "The store's reply, which may be a refusal such as `not_due`.";
    json!({
        "operationId": "request",
        "summary": "Answer one request. What the reply says of a write is durable.",
        "requestBody": {"required": true, "content": content("Request")},
        "responses": guarded(json!({"200": {"description": answer, "content": content("Reply")}})),
    })
}

fn events() -> Value {
    let parameter = |place: &str, name: &str, kind: &str, description: &str| json!({"in": place, "name": name, "schema": {"type": kind}, "description": description});
    let from = "The first revision of the session, or else the first sequence number of the store.";
    let stream = "Each event has its sequence number as `id`, and an `EventRecord` as `data`. \
                  If the log cannot be read, an event named `failure` ends the stream.";
    json!({
        "operationId": "events",
        "summary": "Follow the log, as server-sent events.",
        "parameters": [
            parameter("query", "session", "string", "Only this session's events."),
            parameter("query", "private", "boolean", "Also the events of flushes."),
            parameter("query", "from", "integer", from),
            parameter("header", "Last-Event-ID", "integer", "Resume after this id, whatever `from` is."),
        ],
        "responses": guarded(json!({"200": {
            "description": stream,
            "content": {"text/event-stream": {"schema": {"type": "string"}}},
        }})),
    })
}

/// A path that needs no token.
fn open(id: &str, summary: &str, schema: Value) -> Value {
    json!({
        "operationId": id,
        "summary": summary,
        "security": [],
        "responses": {
            "200": {"description": "OK.", "content": {"application/json": {"schema": schema}}},
            "403": failure("`forbidden`: it came from a page."),
        },
    })
}

pub fn document() -> Value {
    let healthy =
        json!({"type": "object", "properties": {"ok": {"const": true}}, "required": ["ok"]});
    let mut health = open("health", "Say whether the store takes writes.", healthy);
    health["responses"]["503"] = failure(
        "`must_reopen`: a write has failed. `unreachable`: the database cannot be reached.",
    );
    let mut metrics = open("metrics", "Figures for Prometheus.", Value::Null);
    metrics["responses"]["200"]["content"] = json!({"text/plain": {"schema": {"type": "string"}}});
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "turnstore",
            "description": env!("CARGO_PKG_DESCRIPTION"),
            "version": env!("CARGO_PKG_VERSION"),
        },
        "paths": {
            "/v1/requests": {"post": requests()},
            "/v1/events": {"get": events()},
            "/v1/health": {"get": health},
            "/metrics": {"get": metrics},
            "/v1/openapi.json": {"get": open("openapi", "This document.", json!({"type": "object"}))},
        },
        // The empty choice is for a server that was started without a runtime token.
        "security": [{"token": []}, {}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": protocol::schemas(),
        },
    })
}
