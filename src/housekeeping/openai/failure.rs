//! Why an attempt failed, and whether and when another could do better.

use std::error::Error;
use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, Utc};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::reasoning;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(30);

/// The three spellings of an HTTP date (RFC 9110, section 5.6.7).
const DATE_FORMATS: [&str; 3] =
    ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];

/// How a 429 says that waiting will not help, in lower case. "You exceeded your current quota" is
/// not among them, because Gemini says that of a limit for each minute too.
const EXHAUSTED: [&str; 9] = [
    // OpenAI's type and codes.
    "insufficient_quota",
    "credit_balance_exhausted",
    "_spend_limit_",
    "_usage_limit_exceeded",
    // Moonshot, and Z.ai in both its languages.
    "exceeded_current_quota_error",
    "insufficient balance",
    "余额不足",
    // Gemini's ids of daily quotas.
    "perdayperproject",
    "permodelperday",
];

/// Alibaba says `insufficient_quota` of a limit for each minute, with a link that ends in this.
const THROTTLED: &str = "#token-limit";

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
    /// Add or leave out the fields of reasoning that the server names.
    MendReasoning,
}

impl Failure {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self::quoting(cause, "")
    }

    pub(super) fn quoting(cause: impl Into<String>, quote: impl Into<String>) -> Self {
        Self { cause: cause.into(), quote: quote.into(), remedy: Remedy::None }
    }

    /// An answer whose status is not a success.
    pub(super) fn of_status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let mut failure = Self::quoting(format!("HTTP {}", status.as_u16()), complaint(body));
        if status == StatusCode::TOO_MANY_REQUESTS && is_exhausted(body) {
            failure.cause += " (the quota or balance is used up)";
        } else if matches!(status.as_u16(), 408 | 429 | 500..=599) {
            match wait_in(headers) {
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
        } else if reasoning::named_in(&failure.quote).next().is_some() {
            failure.remedy = Remedy::MendReasoning;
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
    let places = ["/error/message", "/0/error/message", "/error", "/message", "/detail"];
    let message = places.iter().find_map(|place| json.pointer(place)?.as_str());
    // Writing it out again undoes needless escapes, which could disguise a secret.
    message.map_or_else(|| json.to_string(), str::to_owned)
}

/// The wait before a retry when the server asks for none.
pub(super) fn backoff(retried: u32) -> Duration {
    FIRST_WAIT.saturating_mul(2u32.saturating_pow(retried)).min(MAX_WAIT)
}

fn is_exhausted(body: &str) -> bool {
    // The message may be escaped in the body.
    let said = (complaint(body) + body).to_lowercase();
    EXHAUSTED.iter().any(|words| said.contains(words)) && !said.contains(THROTTLED)
}

/// OpenAI and Azure send `retry-after-ms`, which is the more exact.
pub(super) fn wait_in(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let exact = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    exact.or_else(|| asked_wait(header("retry-after")?, Utc::now()))
}

fn seconds(text: &str) -> Option<Duration> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Reads a `Retry-After` header.
pub(super) fn asked_wait(header: &str, now: DateTime<Utc>) -> Option<Duration> {
    if let Some(wait) = seconds(header) {
        return Some(wait);
    }
    let date = DATE_FORMATS.iter().find_map(|f| NaiveDateTime::parse_from_str(header, f).ok())?;
    Some((date.and_utc() - now).to_std().unwrap_or_default())
}
