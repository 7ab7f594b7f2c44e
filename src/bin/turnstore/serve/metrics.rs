//! Figures for Prometheus. Every label's values come from a fixed list, so nothing that a client
//! sends can appear in them.

use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TEXT_FORMAT, TextEncoder,
};
use turnstore::ErrorCode;
use turnstore::protocol::Reply;

use super::answer::Refusal;

const SECONDS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    seconds: HistogramVec,
    responses: IntCounterVec,
    running: IntGauge,
    streams: IntGauge,
    healthy: IntGauge,
}

/// The figures that are read when they are asked for, and not counted along the way.
pub struct Gauges {
    pub running: usize,
    pub streams: usize,
    pub is_healthy: bool,
}

fn add<T: Collector + Clone + 'static>(registry: &Registry, metric: T) -> prometheus::Result<T> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("turnstore".into()), None)?;
        let counter =
            |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauge = |name, help| add(&registry, IntGauge::new(name, help)?);
        let seconds = HistogramOpts::new("request_seconds", "How long the store took to answer.");
        Ok(Self {
            requests: counter(
                "requests_total",
                "Requests that the store has answered, by operation and by `ok` or the error's code.",
                &["op", "code"],
            )?,
            seconds: add(&registry, HistogramVec::new(seconds.buckets(SECONDS.into()), &["op"])?)?,
            responses: counter("http_responses_total", "Responses on all paths.", &["status"])?,
            running: gauge("requests_running", "Requests that are being worked on.")?,
            streams: gauge("event_streams", "Event streams that are open.")?,
            healthy: gauge("store_healthy", "1 if the store takes writes, and else 0.")?,
            registry,
        })
    }

    pub fn count_request(&self, reply: &Reply, took: Duration) {
        let (op, code) =
            (reply.op.unwrap_or("unknown"), reply.error.map_or("ok", ErrorCode::as_str));
        self.requests.with_label_values(&[op, code]).inc();
        self.seconds.with_label_values(&[op]).observe(took.as_secs_f64());
    }

    pub fn count_response(&self, response: &Response) {
        self.responses.with_label_values(&[response.status().as_str()]).inc();
    }

    pub fn answer(&self, now: Gauges) -> Result<Response, Refusal> {
        self.running.set(now.running as i64);
        self.streams.set(now.streams as i64);
        self.healthy.set(now.is_healthy.into());
        let text = TextEncoder::new().encode_to_string(&self.registry.gather());
        let text = text.map_err(|cause| Refusal::new(ErrorCode::Io, cause.to_string()))?;
        Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
    }
}
