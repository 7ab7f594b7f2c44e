//! Replies as HTTP responses.

use axum::body::Body;
use axum::http::header::{CONNECTION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use turnstore::protocol::Reply;
use turnstore::{Error, ErrorCode};

/// A refusal such as `not_due` is an answer like any other, and proxies and clients should not
/// take it for a failure.
pub fn status(error: Option<ErrorCode>) -> StatusCode {
    match error {
        Some(ErrorCode::BadRequest) => StatusCode::BAD_REQUEST,
        Some(ErrorCode::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
        Some(ErrorCode::Forbidden) => StatusCode::FORBIDDEN,
        Some(ErrorCode::Io | ErrorCode::Damaged) => StatusCode::INTERNAL_SERVER_ERROR,
        Some(ErrorCode::MustReopen | ErrorCode::Unreachable) => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::OK,
    }
}

pub fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body.into()).into_response()
}

/// A failure of the server's own, in the same shape as the store's.
pub struct Refusal {
    status: StatusCode,
    error: Error,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Error::new(code, message).into()
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn json(&self) -> String {
        Reply::refusing(&self.error).json
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { status: status(Some(error.code())), error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = json(self.status, self.json() + "\n");
        // The request's body may be unread, so no other request can follow it.
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
