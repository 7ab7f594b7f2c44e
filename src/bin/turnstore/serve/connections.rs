//! Accepting connections, and ending them when the server stops.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::routes;
use super::server::Server;
use super::socket::Socket;

/// Further clients wait to be accepted. This leaves the store some of the usual 1,024 open files.
const MAX_CONNECTIONS: usize = 896;

const MAX_HEAD_BYTES: usize = 64 << 10;

/// How long a connection may take to send the head of its next request.
const IDLE: Duration = Duration::from_secs(60);

/// How long clients have to finish sending and receiving when the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// The time to send a reply whose work outlasted the grace.
const LAST_CALL: Duration = Duration::from_secs(1);

pub async fn serve(server: Arc<Server>, listener: TcpListener, stop: impl Future<Output = ()>) {
    let (router, mut stop) = (routes::router(server.clone()), pin!(stop));
    let mut open = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = &mut stop => break,
            Some(_) = open.join_next() => {}
            accepted = listener.accept(), if open.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    open.spawn(converse(server.clone(), router.clone(), stream));
                }
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    sleep(Duration::from_millis(250)).await;
                }
            },
        }
    }
    drop(listener);
    server.stopping.send_replace(true);
    let mut closed = pin!(open.join_all());
    if timeout(GRACE, &mut closed).await.is_err() {
        let _paused = server.workers.pause().await;
        let _ = timeout(LAST_CALL, closed).await;
    }
}

async fn converse(server: Arc<Server>, router: Router, stream: TcpStream) {
    let mut socket = Socket::new(stream);
    {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(&mut socket), TowerToHyperService::new(router));
        let mut connection = pin!(connection);
        // A broken connection is its client's affair.
        tokio::select! {
            biased;
            _ = &mut connection => {}
            () = server.stopped() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }
    tokio::select! {
        () = socket.linger() => {}
        () = server.stopped() => {}
    }
}
