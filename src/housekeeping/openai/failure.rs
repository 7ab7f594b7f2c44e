//! Why an attempt failed, and whether and when another could do better.

use std::error::Error;
use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, Utc};
use reqwest::StatusCode;
use serde_json::Value;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(30);

/// The three spellings of an HTTP date (RFC 9110, section 5.6.7).
const DATE_FORMATS: [&str; 3] =
    ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];

/// A failed attempt. It has no `Debug` or `Display`, because `quote` may hold a secret.
pub(super) struct Failure {
    /// In our own words.
    pub cause: String,
    /// What the server or the HTTP library said, not yet cleaned.
    pub quote: String,
    pub remedy: Remedy,
}

#[derive(Clone, Copy)]
pub(super) enum Remedy {
    None,
    /// Try again, after the wait that the server asked for if it did.
    Retry(Option<Duration>),
    /// Send `max_completion_tokens` in place of `max_tokens`.
    RenameLimit,
}

impl Failure {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self::quoting(cause, "")
    }

    pub(super) fn quoting(cause: impl Into<String>, quote: impl Into<String>) -> Self {
        Self { cause: cause.into(), quote: quote.into(), remedy: Remedy::None }
    }

    /// An answer whose status is not a success.
    pub(super) fn of_status(status: StatusCode, retry_after: Option<&str>, body: &str) -> Self {
        let mut failure = Self::quoting(format!("HTTP {}", status.as_u16()), complaint(body));
        if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() {
            match retry_after.and_then(|header| asked_wait(header, Utc::now())) {
                Some(wait) if wait > MAX_WAIT => {
                    let seconds = wait.as_secs();
                    failure.cause +=
                        &format!(" (retry after {seconds}s; we wait {MAX_WAIT:?} at most)");
                }
                asked => failure.remedy = Remedy::Retry(asked),
            }
        } else if status.is_redirection() {
            failure.cause += " (redirects are not followed; correct the base URL)";
        } else if ["max_completion_tokens", "supported"].iter().all(|w| failure.quote.contains(w)) {
            failure.remedy = Remedy::RenameLimit;
        }
        failure
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = if error.is_connect() { "cannot connect" } else { "the connection broke" };
        Self { remedy: Remedy::Retry(None), ..Self::quoting(cause, causes(error)) }
    }
}

/// The whole chain of `error`, since its top says little more than "error sending request".
pub(super) fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The message in an error's body, wherever this server puts it, or else the body itself.
pub(super) fn complaint(body: &str) -> String {
    let Ok(json) = serde_json::from_str::<Value>(body) else { return body.into() };
    let places = ["/error/message", "/error", "/message", "/detail"];
    let message = places.iter().find_map(|place| json.pointer(place)?.as_str());
    // Writing it out again undoes needless escapes, which could disguise a secret.
    message.map_or_else(|| json.to_string(), str::to_owned)
}

/// The wait before a retry when the server asks for none.
pub(super) fn backoff(retried: u32) -> Duration {
    FIRST_WAIT.saturating_mul(2u32.saturating_pow(retried)).min(MAX_WAIT)
}

/// Reads a `Retry-After` header.
pub(super) fn asked_wait(header: &str, now: DateTime<Utc>) -> Option<Duration> {
    if let Some(seconds) = header.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0) {
        return Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    let date = DATE_FORMATS.iter().find_map(|f| NaiveDateTime::parse_from_str(header, f).ok())?;
    Some((date.and_utc() - now).to_std().unwrap_or_default())
}
