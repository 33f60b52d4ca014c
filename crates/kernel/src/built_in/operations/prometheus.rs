//! `/metrics`. Each service has a recorder of its own, so that two in one process never mix.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::config::Secret;
use gangway_core::worker::Worker;
use gangway_web::axum::http::header::CONTENT_TYPE;
use gangway_web::host::Exchange;
use gangway_web::{Gate, Gauge, Health, IntoResponse, Route, State};
use metrics::{
    Counter, Histogram, counter, describe_counter, describe_gauge, describe_histogram, gauge,
    histogram,
};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};
use parking_lot::Mutex;

use super::health::{Monitor, Readings};
use super::method_of;

const REQUESTS: &str = "http_requests_total";
const DURATION: &str = "http_request_duration_seconds";
pub(super) const BROWSER_ERRORS: &str = "browser_errors_total";
pub(super) const BROWSER_TIMINGS: &str = "browser_vital_seconds";
pub(super) const BROWSER_SHIFT: &str = "browser_layout_shift";

const REQUEST_BUCKETS: [f64; 12] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
/// Each vital's bounds for "good" and "poor" are among these.
const VITAL_BUCKETS: [f64; 11] = [0.05, 0.1, 0.2, 0.25, 0.5, 0.8, 1.8, 2.5, 3.0, 4.0, 10.0];

/// Samples pile up until they are sorted into their buckets.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Metrics {
    recorder: Arc<PrometheusRecorder>,
    /// Finding a series in the recorder, by its labels, would take a twentieth of a cheap request's
    /// time.
    series_by_route: Arc<Mutex<HashMap<String, Vec<RequestSeries>>>>,
}

/// Where the requests of one route, method and status are counted.
struct RequestSeries {
    method: String,
    status: u16,
    requests: Counter,
    durations: Histogram,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let browser = Matcher::Prefix("browser_".to_owned());
        let builder = PrometheusBuilder::new()
            .set_buckets(&REQUEST_BUCKETS)
            .and_then(|builder| builder.set_buckets_for_metric(browser, &VITAL_BUCKETS));
        let recorder = Arc::new(builder.expect("there are buckets").build_recorder());
        let metrics = Self { recorder, series_by_route: Arc::default() };
        metrics.record(|| {
            describe_counter!(REQUESTS, "Requests, by declared route and status");
            describe_histogram!(DURATION, "Time until the response headers were ready");
            describe_counter!(BROWSER_ERRORS, "Errors that browsers reported");
            describe_histogram!(BROWSER_TIMINGS, "Web vitals that browsers reported");
            describe_histogram!(BROWSER_SHIFT, "Cumulative layout shift that browsers reported");
        });
        metrics
    }

    /// The `metrics` macros inside `write` count here.
    pub(super) fn record<T>(&self, write: impl FnOnce() -> T) -> T {
        metrics::with_local_recorder(&*self.recorder, write)
    }

    pub(super) fn count_request(&self, Exchange { route, status, duration, .. }: &Exchange<'_>) {
        let method = method_of(route);
        let mut series_by_route = self.series_by_route.lock();
        let of_route = match series_by_route.get_mut(&route.path) {
            Some(series) => series,
            None => series_by_route.entry(route.path.clone()).or_default(),
        };
        let known = of_route.iter().position(|it| it.status == *status && it.method == method);
        let at = known.unwrap_or_else(|| {
            of_route.push(self.register(method, &route.path, *status));
            of_route.len() - 1
        });
        of_route[at].requests.increment(1);
        of_route[at].durations.record(*duration);
    }

    fn register(&self, method: &str, route: &str, status: u16) -> RequestSeries {
        let labels = [
            ("method", method.to_owned()),
            ("route", route.to_owned()),
            ("status", status.to_string()),
        ];
        self.record(|| RequestSeries {
            method: method.to_owned(),
            status,
            requests: counter!(REQUESTS, &labels),
            durations: histogram!(DURATION, &labels[..2]),
        })
    }
}

#[async_trait]
impl Worker for Metrics {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        self.recorder.handle().run_upkeep();
        Ok(UPKEEP_INTERVAL)
    }
}

/// It needs a token. The peer's address cannot be trusted: behind a local proxy it is always
/// loopback.
pub(super) fn route(token: Secret) -> Route<(Metrics, Arc<Monitor>)> {
    Route::get("/metrics", Gate::Bearer(token), scrape)
        .summary("Prometheus metrics")
        .media_type("text/plain")
        .probe()
}

async fn scrape(State((metrics, monitor)): State<(Metrics, Arc<Monitor>)>) -> impl IntoResponse {
    let started = monitor.started.as_duration().as_secs_f64();
    let started = Gauge::new(
        "process_start_time_seconds",
        "When the process started, in Unix seconds",
        started,
    );
    let text = gauges(&*monitor.readings().await, started) + &metrics.recorder.handle().render();
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}

/// Uses a new recorder each time, so that a gauge that is no longer reported disappears.
fn gauges(readings: &Readings, started: Gauge) -> String {
    let states = readings.iter().map(|(part, reading)| {
        let level = match reading.health {
            Health::Ok => 0,
            Health::Degraded => 1,
            Health::Down => 2,
        };
        Gauge::new("part_health", "Health of each part: 0 is healthy, 1 degraded, 2 down", level)
            .label("part", part)
    });
    let figures = readings.values().flat_map(|reading| reading.gauges.iter().cloned());
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        for Gauge { name, help, labels, value, .. } in states.chain(figures).chain([started]) {
            describe_gauge!(name, help);
            gauge!(name, &labels).set(value);
        }
    });
    recorder.handle().render()
}
