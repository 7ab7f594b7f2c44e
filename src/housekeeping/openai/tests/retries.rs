use std::time::Duration;

use super::super::failure::{asked_wait, backoff, wait_in};
use super::*;

fn busy(status: u16, retry_after: &str) -> Response {
    Response::error(status, "busy").header("Retry-After", retry_after)
}

#[tokio::test]
async fn rate_limits_server_errors_and_broken_connections_are_retried() {
    let past = "Sun, 06 Nov 1994 08:49:37 GMT";
    let cut = Response::text("lost").cut();
    for failure in [
        busy(408, "0"),
        busy(429, "0"),
        busy(503, past),
        busy(500, "soon"),
        Response::hang_up(),
        cut,
    ] {
        let (server, model) = serve([failure, Response::text("ok")]);
        assert_eq!(model.complete(&hello()).await.unwrap().text, "ok");
        let requests = server.requests();
        assert_eq!(requests[0].body, requests[1].body);
    }
}

#[tokio::test]
async fn an_exhausted_quota_is_not_retried_but_a_limit_for_each_minute_is() {
    let exceeded = "You exceeded your current quota";
    let gemini = |id: &str| {
        let details = json!([{"violations": [{"quotaId": id}]}]);
        json!([{"error": {"code": 429, "message": exceeded, "details": details}}])
    };
    let error = |field: &str, value: &str, message: &str| json!({"error": {field: value, "message": message}});
    let cases = [
        (error("code", "insufficient_quota", exceeded), 1),
        (error("type", "insufficient_quota", exceeded), 1),
        (error("code", "project_spend_limit_exceeded", "no"), 1),
        (error("type", "exceeded_current_quota_error", "suspended"), 1),
        (error("code", "1113", "Insufficient balance or no resource package"), 1),
        (gemini("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), 1),
        (gemini("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"), 3),
        (error("code", "insufficient_quota", "see model-studio/error-code#token-limit"), 3),
        (error("code", "rate_limit_exceeded", "Rate limit reached"), 3),
    ];
    for (body, attempts) in cases {
        let (server, model) =
            serve(vec![Response::json(429, &body).header("retry-after-ms", "1"); 3]);
        let message = assert_fails(model.complete(&hello()).await, "HTTP 429");
        assert_eq!(server.requests().len(), attempts, "{body}");
        assert_eq!(message.contains("is used up"), attempts == 1, "{message}");
    }
}

#[test]
fn a_wait_in_milliseconds_comes_before_one_in_seconds() {
    for (exact, millis) in [("250", 250), ("0", 0), ("1500.5", 1500), ("soon", 7000), ("-1", 7000)]
    {
        let headers = [("retry-after-ms", exact), ("retry-after", "7")];
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        assert_eq!(wait_in(&headers.into_iter().collect()).unwrap().as_millis(), millis);
    }
}

#[tokio::test]
async fn retries_are_bounded() {
    for (retries, cause) in [(0, "failed: HTTP 503: busy"), (3, "after 4 attempts: HTTP 503: busy")]
    {
        let (server, model) = serve(vec![busy(503, "0"); 9]);
        assert_fails(model.with_retries(retries).complete(&hello()).await, cause);
        assert_eq!(server.requests().len(), retries as usize + 1);
    }
}

#[tokio::test]
async fn a_client_error_or_too_long_a_wait_fails_at_once() {
    let cases = [
        (busy(401, "0"), "HTTP 401: busy"),
        (busy(429, "31"), "HTTP 429 (retry after 31s"),
        (busy(429, "0").header("retry-after-ms", "31000"), "HTTP 429 (retry after 31s"),
        (busy(429, &"9".repeat(400)), "retry after"),
        (busy(503, "Fri, 31 Dec 9999 23:59:59 GMT"), "retry after"),
        (Response::error(400, "'max_tokens' or 'max_completion_tokens' is too large"), "too large"),
    ];
    for (failure, cause) in cases {
        let (server, model) = serve([failure, Response::text("ok")]);
        assert_fails(model.complete(&hello()).await, cause);
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_stalled_server_times_out_and_is_not_retried() {
    for stall in [Response::stall(), Response::text("half").then_stall()] {
        let (_server, model) = serve([stall, Response::text("ok")]);
        let model = model.with_timeout(Duration::from_millis(50));
        assert_fails(model.complete(&hello()).await, "failed: timed out after 50ms");
    }
}

#[tokio::test]
async fn a_refused_max_tokens_is_renamed_once_and_for_all() {
    let refusal =
        Response::error(400, "'max_tokens' is not supported. Use 'max_completion_tokens'");
    let (server, model) = serve([refusal.clone(), Response::text("ok"), refusal]);
    let model = model.with_retries(0).with_timeout(Duration::MAX);
    let request = ModelRequest { max_tokens: Some(7), ..hello() };
    assert_eq!(model.complete(&request).await.unwrap().text, "ok");
    assert_fails(model.complete(&request).await, "HTTP 400");
    let limits =
        |body: &Value| (body["max_tokens"].as_u64(), body["max_completion_tokens"].as_u64());
    let sent: Vec<_> = server.requests().iter().map(|request| limits(&request.body)).collect();
    assert_eq!(sent, [(Some(7), None), (None, Some(7)), (None, Some(7))]);
}

#[test]
fn retry_after_is_seconds_or_any_http_date() {
    let now = "1994-11-06T08:49:30Z".parse().unwrap();
    let dates = [
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994",
    ];
    for header in dates.into_iter().chain(["7"]) {
        assert_eq!(asked_wait(header, now), Some(Duration::from_secs(7)), "{header}");
    }
    for header in ["", "-1", "NaN", "soon"] {
        assert_eq!(asked_wait(header, now), None, "{header}");
    }
}

#[test]
fn the_wait_doubles_up_to_a_cap() {
    let waits = [0, 1, 2, 6, u32::MAX].map(|retried| backoff(retried).as_millis());
    assert_eq!(waits, [500, 1000, 2000, 30_000, 30_000]);
}
