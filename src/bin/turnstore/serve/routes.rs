//! The paths, and the guard in front of them all.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use turnstore::{ErrorCode, protocol};

use super::answer::{self, Refusal};
use super::server::Server;
use super::{events, guard, health, openapi};

/// Conversations belong in no cache, and no page may load a response as a script or an image.
const ALWAYS: [(&str, &str); 3] = [
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub fn router(server: Arc<Server>) -> Router {
    let document = axum::body::Bytes::from(format!("{}\n", openapi::document()));
    let document = get(async move || answer::json(StatusCode::OK, document));
    let health = get(async |State(server): State<Arc<Server>>| health::answer(&server.store));
    Router::new()
        .route("/v1/requests", post(request))
        .route("/v1/events", get(events::subscribe))
        .route("/v1/health", health.clone())
        .route("/health", health)
        .route("/metrics", get(metrics))
        .route("/v1/openapi.json", document.clone())
        .route("/openapi.json", document)
        .fallback(async || unknown(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(async || unknown(StatusCode::METHOD_NOT_ALLOWED))
        .layer(middleware::from_fn_with_state(server.clone(), guarded))
        .with_state(server)
}

fn unknown(status: StatusCode) -> Refusal {
    let known = "POST /v1/requests, and GET /v1/events, /v1/health, /v1/openapi.json and /metrics";
    Refusal::new(ErrorCode::BadRequest, format!("this server answers {known}")).with_status(status)
}

async fn guarded(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let mut response = match server.guard.refuse_pages(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in ALWAYS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    server.metrics.count_response(&response);
    response
}

async fn metrics(State(server): State<Arc<Server>>) -> Result<Response, Refusal> {
    server.metrics.answer(server.gauges())
}

async fn request(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let access = server.guard.access(&headers)?;
    guard::require_json(&headers)?;
    let request = server.bodies.read(body).await?;
    let shared = server.clone();
    let responding = server.workers.run(move |place| {
        let start = Instant::now();
        let reply = protocol::respond(&shared.store, request.bytes(), access);
        shared.metrics.count_request(&reply, start.elapsed());
        health::log_failure(&reply);
        answer::json(answer::status(reply.error), place.sending(reply.json + "\n"))
    });
    responding.await
}
