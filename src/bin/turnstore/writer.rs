//! Sending requests to the store's writer, here or in a server.

use std::io::{self, Write};

use serde_json::Value;
use turnstore::protocol::{self, Access, Reply};

use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::remote::Remote;
use crate::terminal::warn;

/// The writer that requests go to.
pub enum Writer<'a> {
    /// This process, which opens the store for as long as that takes.
    Here(&'a Global),
    Server(Box<Remote>),
}

impl<'a> Writer<'a> {
    pub fn new(global: &'a Global) -> Outcome<Self> {
        let Some(server) = &global.server else { return Ok(Self::Here(global)) };
        if !global.config.is_empty() || !global.workspaces.is_empty() {
            warn("the server's own --config and --workspace apply, not these");
        }
        Ok(Self::Server(Remote::new(server)?.into()))
    }

    pub fn exec(&self) -> Outcome {
        let (requests, mut replies) = (io::stdin().lock(), io::stdout().lock());
        let stopped =
            |cause| Failure::Failed(format!("stopped before the end of the requests: {cause}"));
        match self {
            Self::Here(global) => {
                let mut is_open = false;
                let answered = global.options().and_then(|options| {
                    global.write(options, |store| {
                        is_open = true;
                        protocol::respond_to_lines(store, requests, &mut replies).map_err(stopped)
                    })
                });
                // The program that started us is waiting for a line, and reads no other stream.
                if let (Err(Failure::Refused(error)), false) = (&answered, is_open) {
                    let _ = writeln!(replies, "{}", Reply::refusing(error).json);
                }
                answered
            }
            Self::Server(remote) => {
                let ask = |request: &[u8]| remote.ask(request).map_err(io::Error::other);
                protocol::relay_lines(requests, replies, ask).map_err(stopped)
            }
        }
    }

    /// Sends one request, and returns its reply without the `ok`.
    pub fn send(&self, request: &Value) -> Outcome<Value> {
        // The other requests need an existing session, so for them a missing store is a mistake.
        let (creates, request) = (request["op"] == "describe", request.to_string());
        let reply = match self {
            Self::Here(global) => global.write(global.options()?.create(creates), |store| {
                Ok(protocol::respond(store, request.as_bytes(), Access::Full).json)
            })?,
            Self::Server(remote) => remote.ask(request.as_bytes()).map_err(Failure::Failed)?,
        };
        let mut reply: Value = serde_json::from_str(&reply)
            .map_err(|cause| Failure::Failed(format!("the reply is not JSON: {cause}")))?;
        match reply.as_object_mut().and_then(|reply| reply.remove("ok")) {
            Some(Value::Bool(true)) => Ok(reply),
            _ => Err(Failure::refused(
                text(&reply["error"]["code"]),
                text(&reply["error"]["message"]),
            )),
        }
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
