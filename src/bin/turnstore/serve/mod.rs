//! The HTTP server. It only translates: every rule about sessions is in `turnstore::protocol`.
//!
//! A request passes through `connections`, `guard` and `routes`, has its `body` read, and is
//! answered on a thread of `workers`.

mod answer;
mod body;
mod connections;
mod events;
mod guard;
mod health;
mod metrics;
mod openapi;
mod routes;
mod server;
mod socket;
pub mod tokens;
mod workers;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};

use self::guard::Guard;
use self::metrics::Metrics;
use self::server::Server;
use crate::failure::{Failure, Outcome};
use crate::global::Global;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Answer JSON requests over HTTP
    ///
    /// POST /v1/requests takes the same requests as `turnstore exec`, and GET /v1/events
    /// streams the log. GET /v1/openapi.json describes them. It runs until it gets SIGINT or
    /// SIGTERM.
    ///
    /// Bearer tokens are set in the environment. TURNSTORE_TOKEN is for agent runtimes, and
    /// must be set to listen on any address but loopback. TURNSTORE_ADMIN_TOKEN also allows
    /// erasing, pruning and reading the private content of past flushes.
    ///
    /// Examples:
    ///   turnstore serve
    ///   curl http://127.0.0.1:7411/v1/requests --json '{"op":"sessions"}'
    #[command(verbatim_doc_comment)]
    Serve {
        /// The host and port to listen on; port 0 takes a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411", value_parser = address)]
        listen: SocketAddr,
    },
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let advice = "it must be HOST:PORT, such as 127.0.0.1:7411";
    let mut found = text.to_socket_addrs().map_err(|cause| format!("{advice} ({cause})"))?;
    found.next().ok_or_else(|| advice.to_owned())
}

fn bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // A restarted server gets its port back at once.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(1024)?, address))
}

/// Ready at the first SIGTERM or SIGINT after this call.
fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

impl Command {
    pub fn run(self, global: &Global, out: &mut Output) -> Outcome {
        let Self::Serve { listen } = self;
        let guard = Guard::new(listen)?;
        let metrics = Metrics::new().map_err(|cause| Failure::Failed(cause.to_string()))?;
        let cannot = |cause| Failure::Failed(format!("cannot listen on {listen}: {cause}"));
        let runtime = tokio::runtime::Runtime::new().map_err(cannot)?;
        // Binding comes first, so that a port in use creates no store.
        let (listener, address) = runtime.block_on(async { bind(listen) }).map_err(cannot)?;
        global.write(global.options()?, move |store| {
            let stop = runtime.block_on(async { termination() }).map_err(cannot)?;
            let url = format!("http://{address}");
            out.json(&json!({"url": url}))?;
            out.line(format_args!("Listening on {url}"))?;
            out.flush()?;
            let server = Arc::new(Server::new(store.clone(), guard, metrics));
            runtime.spawn(health::keep_open(store.clone()));
            runtime.block_on(connections::serve(server, listener, stop));
            // This waits for any work on the store, before that is closed.
            drop(runtime);
            Ok(())
        })
    }
}
