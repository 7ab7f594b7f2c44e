//! A running `turnstore serve`.

use std::fmt::Display;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::http::{self, Call, Headers, JSON, Response};
use crate::support::Cli;

pub const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];
pub const RUNTIME_TOKEN: (&str, &str) = ("TURNSTORE_TOKEN", "for-the-runtime");
pub const ADMIN_TOKEN: (&str, &str) = ("TURNSTORE_ADMIN_TOKEN", "for-the-admin");
pub const AS_RUNTIME: (&str, &str) = ("Authorization", "Bearer for-the-runtime");
pub const AS_ADMIN: (&str, &str) = ("Authorization", "Bearer for-the-admin");

/// Dropping it is a kill -9.
pub struct Server {
    child: Child,
    pub address: SocketAddr,
    pub url: String,
}

pub fn append(session: &str, text: &str) -> Value {
    json!({"op": "append", "session": session, "messages": [{"role": "user", "content": text}]})
}

pub fn begin_flush(session: &str) -> Value {
    json!({"op": "begin_flush", "session": session, "window": 32768, "phase": "preflight", "force": true})
}

impl Server {
    /// With an administrator's token, and none for the runtime.
    pub fn start(cli: &Cli) -> Self {
        Self::with_tokens(cli, &[ADMIN_TOKEN])
    }

    pub fn with_tokens(cli: &Cli, tokens: &[(&str, &str)]) -> Self {
        Self::spawn(cli.command(&SERVE).envs(tokens.iter().copied()))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = match command.get_args().any(|argument| argument == "--json") {
            true => serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().map(Into::into),
            false => line.trim_end().strip_prefix("Listening on ").map(String::from),
        };
        let url = url.expect(&line);
        Self { child, address: url.strip_prefix("http://").unwrap().parse().unwrap(), url }
    }

    pub fn post(&self, headers: Headers, body: impl Display) -> Response {
        http::post(self.address, headers, &body.to_string()).unwrap()
    }

    /// The reply to a request of the administrator's that must succeed.
    #[track_caller]
    pub fn ok(&self, request: impl Display) -> Value {
        let response = self.post(&[JSON, AS_ADMIN], request);
        let reply = response.json();
        assert_eq!((response.status, &reply["ok"]), (200, &json!(true)), "{response:?}");
        reply
    }

    pub fn call(&self, line: &str, headers: Headers) -> Call {
        Call::start(self.address, line, headers).unwrap()
    }

    pub fn get(&self, path: &str, headers: Headers) -> Response {
        self.call(&format!("GET {path}"), headers).response().unwrap()
    }

    /// A request whose body, of `length` bytes, the server is now waiting for.
    pub fn awaiting_body(&self, length: usize) -> Call {
        let headers = [JSON, ("Content-Length", &length.to_string()), ("Expect", "100-continue")];
        let mut call = self.call("POST /v1/requests", &headers);
        assert_eq!(call.head().unwrap().status, 100);
        call
    }

    #[track_caller]
    pub fn subscribe(&self, query: &str, headers: Headers) -> Call {
        let mut call = self.call(&format!("GET /v1/events{query}"), headers);
        let response = call.response().unwrap();
        assert!(response.head.contains("content-type: text/event-stream"), "{response:?}");
        call
    }

    pub fn signal(&self, name: &str) {
        let script = ["-c", r#"kill -s "$0" "$1""#, name, &self.child.id().to_string()];
        assert!(Command::new("sh").args(script).status().unwrap().success());
    }

    pub fn exit_code(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
