//! Saying whether the store takes writes, and opening it again after one has failed.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};
use turnstore::protocol::Reply;
use turnstore::{ErrorCode, Store};

use super::answer;

/// The time between two looks at the store, and so between two attempts to reopen it.
const PAUSE: Duration = Duration::from_secs(1);

/// It takes no worker and no lock of the log, so it is answered whatever else is running.
pub fn answer(store: &Store) -> Response {
    let Err(cause) = store.health() else {
        return answer::json(StatusCode::OK, "{\"ok\":true}\n");
    };
    // The cause names files, and this path needs no token.
    let message = "a write has failed, or the database cannot be reached; the server's log names the \
                   cause, and once that has gone the server goes on without a restart";
    let mut error = json!({"code": cause.code().as_str(), "message": message});
    if cause.is_disk_full() {
        error["disk_full"] = true.into();
    }
    let body = format!("{{\"ok\":false,\"error\":{error}}}\n");
    answer::json(answer::status(Some(cause.code())), body)
}

/// Logs a reply that reports a failure of the disk or the store, and not of the request.
pub fn log_failure(reply: &Reply) {
    if matches!(reply.error, Some(ErrorCode::Io | ErrorCode::Damaged))
        && let Ok(reply) = serde_json::from_str::<Value>(&reply.json)
    {
        let cause = reply["error"]["message"].as_str().unwrap_or_default();
        tracing::warn!("a request failed: {cause}");
    }
}

/// Reopens the store whenever a write has failed. It never returns.
pub async fn keep_open(store: Store) {
    loop {
        tokio::time::sleep(PAUSE).await;
        let Err(failure) = store.health() else { continue };
        tracing::warn!("the store takes no writes until the cause has gone: {failure}");
        let mut logged = String::new();
        while store.health().is_err() {
            tokio::time::sleep(PAUSE).await;
            let store = store.clone();
            if let Ok(Err(cause)) = tokio::task::spawn_blocking(move || store.reopen()).await
                && logged != cause.to_string()
            {
                logged = cause.to_string();
                tracing::warn!("the store cannot be reopened yet: {logged}");
            }
        }
        tracing::warn!("the store takes writes again");
    }
}
