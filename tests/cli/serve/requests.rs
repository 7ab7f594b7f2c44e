//! The replies are those of `exec`.

use serde_json::{Value, json};

use super::http::JSON;
use super::server::{AS_ADMIN, SERVE, Server, append};
use crate::golden::{assert_replies, scripts};
use crate::support::{Cli, timeless};

#[test]
fn the_golden_scripts_give_the_same_replies_over_http() {
    assert!(!scripts().is_empty());
    for path in scripts() {
        let cli = Cli::new();
        let server = Server::start(&cli);
        assert_replies(&path, |request| {
            let response = server.post(&[JSON, AS_ADMIN], request);
            let status = match response.json()["error"]["code"].as_str() {
                Some("bad_request") => 400,
                Some("too_large") => 413,
                _ => 200,
            };
            assert_eq!(response.status, status, "{request}");
            response.json()
        });
    }
}

#[test]
fn a_reply_is_byte_for_byte_what_exec_prints() {
    let requests = [
        r#"{"id":[1.50],"op":"append","session":"é/..","messages":[{ "role":"user", "content":"\u00e9\ud83d" }]}"#,
        "\u{feff}{\"op\":\"context\",\"session\":\"é/..\"}\r",
        r#"{"op":"row","session":"nobody"}"#,
        r#"{"op":"#,
    ];
    let cli = Cli::new();
    let server = Server::start(&cli);
    let served = requests.map(|request| server.post(&[JSON], request).body).concat();
    let printed = Cli::new().feed(&["exec"], requests.join("\n").as_bytes()).out;
    assert_eq!(timeless(&served), timeless(&printed));
}

#[test]
fn a_connection_takes_one_request_after_another() {
    let cli = Cli::new();
    let server = Server::spawn(cli.command(&SERVE).arg("--json"));
    let mut call = server.call("GET /health", &[]);
    assert_eq!(call.response().unwrap().json(), json!({"ok": true}));
    call.send("GET /v1/health HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    assert_eq!(call.response().unwrap().json(), json!({"ok": true}));
}

#[test]
fn a_wrong_path_or_method_is_told_the_right_ones() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    server.get("/", &[]).assert_refused(404, "bad_request", "POST /v1/requests");
    server.get("/v1/requests", &[]).assert_refused(405, "bad_request", "POST /v1/requests");
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => {
            let own = fields.get("$ref").and_then(Value::as_str);
            fields.values().flat_map(references).chain(own).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn the_openapi_document_is_whole_and_has_every_operation() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let document = server.get("/v1/openapi.json", &[]).json();
    assert_eq!(server.get("/openapi.json", &[]).json(), document);
    let resolve = |reference: &str| document.pointer(&reference[1..]).expect(reference);
    assert!(references(&document).into_iter().map(resolve).all(Value::is_object));

    let requests = references(&document["components"]["schemas"]["Request"]["oneOf"]);
    let op = |request| resolve(request)["properties"]["op"]["const"].as_str().unwrap();
    let listed = requests.into_iter().map(op).collect::<Vec<_>>().join(", ");
    let refusal = server.post(&[JSON], json!({"op": "?"})).json();
    assert_eq!(refusal["error"]["message"], format!("op: \"?\" is none of {listed}"));
}

#[test]
fn the_schemas_require_exactly_the_fields_that_the_store_does() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    server.ok(append("s", "Hello."));
    let values = json!({
        "session": "s", "messages": [{"role": "user", "content": "Hi."}], "to": 1, "window": 32768,
        "phase": "preflight", "flush": 1, "key": "k", "text": "A note.", "outcome": "completed",
        "when": "after_reply", "error": "Overloaded",
        "revisions": [1], "reason": "asked", "name": "recall", "max_tokens": 100,
        "call": {"type": "tool_use", "id": "c", "name": "recall", "input": {}},
    });
    let schemas = turnstore::protocol::schemas();
    for schema in schemas.values() {
        let op = &schema["properties"]["op"]["const"];
        // These take one of several sets of fields.
        if op.is_null() || op == "compact" || op == "erase" || op == "prune" {
            continue;
        }
        let required = schema["required"].as_array().unwrap().iter().filter(|name| *name != "op");
        let mut least = json!({"op": op});
        for name in required.map(|name| name.as_str().unwrap()) {
            least[name] = values[name].clone();
        }
        let reply = server.post(&[JSON, AS_ADMIN], &least).body;
        assert!(!reply.contains("missing field"), "{least}: {reply}");
        for name in least.as_object().unwrap().keys() {
            let mut request = least.clone();
            request[name] = Value::Null;
            server.post(&[JSON, AS_ADMIN], request).assert_refused(400, "bad_request", name);
        }
    }
    assert!(schemas["Row"]["required"].as_array().unwrap().contains(&json!("open_flush")));
}
