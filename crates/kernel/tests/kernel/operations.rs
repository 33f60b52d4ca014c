//! Probes, metrics, traces and browsers' reports, over a socket.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use gangway_kernel::Running;
use gangway_kernel::core::config::Env;
use gangway_kernel::core::outbound::Request;
use gangway_kernel::core::testing::{CapturedLog, TestDatabase};
use gangway_kernel::core::trace::Trace;
use gangway_kernel::core::{Clock, test_on_both_databases};
use gangway_kernel::web::axum::body::Bytes;
use gangway_kernel::web::{Error, Gate, Gauge, Parts, Reading, Route, axum};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::made_of::start;

const TOKEN: &str = "a token of more than 32 characters";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

struct Service(Running);

impl Service {
    async fn start(store: &TestDatabase, env: Env, parts: Parts) -> Self {
        let parts = parts.routes(
            (),
            [
                Route::get("/items/{id}", Gate::Open, async || Trace::current().unwrap().id()),
                Route::get("/broken", Gate::Open, async || Error::internal("a bug")),
            ],
        );
        Self(start(store, env.with("METRICS_TOKEN", TOKEN), parts).await.unwrap())
    }

    fn request(&self, path: &str) -> Request {
        self.0.context().outbound.get(&format!("http://{}{path}", self.0.address()))
    }

    async fn get(&self, path: &str) -> (u16, String) {
        send(self.request(path)).await
    }

    async fn post(&self, path: &str, body: Value) -> u16 {
        let url = format!("http://{}{path}", self.0.address());
        let request = self.0.context().outbound.post(&url, "application/json", body.to_string());
        send(request.header("origin", self.0.public_origin())).await.0
    }

    async fn assert_metrics(&self, lines: &[&str]) -> String {
        let bearer = format!("Bearer {TOKEN}");
        let (_, text) = send(self.request("/metrics").header("authorization", &bearer)).await;
        for line in lines {
            assert!(text.lines().any(|it| it == *line), "{line} is not in:\n{text}");
        }
        text
    }
}

async fn send(request: Request) -> (u16, String) {
    let reply = request.send().await.unwrap();
    (reply.status, String::from_utf8(reply.body).unwrap())
}

test_on_both_databases! {
    async fn a_lost_database_ends_readiness_but_not_life(store: TestDatabase) {
        let service = Service::start(&store, Env::new(), Parts::new()).await;
        let until = async |status| while service.get("/ready").await.0 != status {
            sleep(Duration::from_millis(50)).await;
        };
        timeout(Duration::from_secs(60), until(200)).await.unwrap();
        service.0.context().db.close().await;
        timeout(Duration::from_secs(60), until(503)).await.unwrap();

        assert_eq!(service.get("/live").await, (200, r#"{"status":"ok"}"#.into()));
        for (path, expected) in [("/health", 503), ("/status", 200)] {
            let (status, body) = service.get(path).await;
            assert!(status == expected && body.contains(r#""database":"down""#), "{status} {body}");
        }
    }
}

#[tokio::test]
async fn a_part_in_trouble_degrades_the_service_and_only_the_log_says_why() {
    let (log, store) = (CapturedLog::start(Env::new(), Clock::system()), TestDatabase::sqlite());
    let parts = Parts::new()
        .probe("till", async || Ok(Reading::new().degraded("the float is short")))
        .probe("safe", async || anyhow::bail!("the lock is stuck"))
        .probe("bell", async || panic!("a bug"))
        .probe("door", std::future::pending);
    let service = Service::start(&store, Env::new(), parts).await;

    let (status, body) = service.get("/health").await;
    let report: Value = serde_json::from_str(&body).unwrap();
    assert_eq!((status, &report["status"]), (200, &json!("degraded")));
    assert!(["till", "safe", "bell", "door"].iter().all(|it| report["parts"][it] == "degraded"));
    assert!(!body.contains("float") && !body.contains("stuck"));
    assert_eq!(service.get("/ready").await.0, 200);
    assert_eq!(log.lines().iter().filter(|line| line.contains("the lock is stuck")).count(), 1);
}

#[tokio::test]
async fn a_crowd_shares_one_reading_a_second() {
    let (store, reads) = (TestDatabase::sqlite(), Arc::new(AtomicU32::new(0)));
    let counted = reads.clone();
    let parts = Parts::new().probe("till", move || {
        counted.fetch_add(1, Relaxed);
        async { Ok(Reading::new()) }
    });
    let (service, started) = (Service::start(&store, Env::new(), parts).await, Instant::now());
    futures_util::future::join_all((0..50).map(|_| service.get("/status"))).await;
    assert!((1..=started.elapsed().as_secs() + 1).contains(&reads.load(Relaxed).into()));
}

#[tokio::test]
async fn metrics_are_not_public() {
    let store = TestDatabase::sqlite();
    let without_token = Service(start(&store, Env::new(), Parts::new()).await.unwrap());
    assert_eq!(without_token.get("/metrics").await.0, 404);
    without_token.0.shutdown().await;

    let service = Service::start(&store, Env::new(), Parts::new()).await;
    assert_eq!(service.get("/metrics").await.0, 401);
    assert_eq!(send(service.request("/metrics").header("authorization", "Bearer no")).await.0, 401);
}

#[tokio::test]
async fn requests_are_counted_by_declared_route_beside_the_parts_figures() {
    let coins = || Gauge::new("shop_coins", "Coins", 7).label("till", "a\"b");
    let parts =
        Parts::new().probe("till", move || async move { Ok(Reading::new().gauge(coins())) });
    let store = TestDatabase::sqlite();
    let service = Service::start(&store, Env::new(), parts).await;
    for path in ["/items/apple", "/items/pear", "/broken", "/plum", "/items/pear/stone"] {
        service.get(path).await;
    }
    let text = service
        .assert_metrics(&[
            r#"http_requests_total{method="GET",route="/items/{id}",status="200"} 2"#,
            r#"http_requests_total{method="GET",route="/broken",status="500"} 1"#,
            r#"http_requests_total{method="*",route="*",status="404"} 2"#,
            r#"http_request_duration_seconds_bucket{method="GET",route="/broken",le="+Inf"} 1"#,
            r#"shop_coins{till="a\"b"} 7"#,
            r#"part_health{part="till"} 0"#,
        ])
        .await;
    assert!(!text.contains("pear") && !text.contains("plum"));
}

#[tokio::test]
async fn a_callers_trace_is_joined_and_its_span_reaches_the_collector() {
    let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
    let collect = axum::routing::post(move |body: Bytes| async move { sender.send(body).unwrap() });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let env = Env::new()
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()))
        .with("TRACE_SAMPLE_RATIO", "0");
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", collect)).into_future(),
    );
    let store = TestDatabase::sqlite();
    let service = Service::start(&store, env, Parts::new()).await;

    let traced = async |path, parent: &str| {
        send(service.request(path).header("traceparent", parent)).await.1
    };
    let parent = format!("00-{TRACE}-00f067aa0ba902b7-01");
    traced("/live", &parent).await;
    traced("/broken", "malformed").await;
    assert_eq!(traced("/items/apple", &parent).await, TRACE);

    let export = timeout(Duration::from_secs(60), received.recv()).await.unwrap().unwrap();
    let holds = |bytes: &[u8]| export.windows(bytes.len()).any(|window| window == bytes);
    assert!(holds(&const_hex::decode(TRACE).unwrap()) && holds(b"GET /items/{id}"));
    assert!(!holds(b"apple") && !holds(b"/live") && !holds(b"/broken"));
}

#[tokio::test]
async fn only_a_traced_call_passes_the_trace_on() {
    let store = TestDatabase::sqlite();
    let service = Service::start(&store, Env::new(), Parts::new()).await;
    let trace = Trace::start(&service.0.context().random);
    let calls = async {
        (send(service.request("/items/1").traced()).await.1, service.get("/items/1").await.1)
    };
    let (traced, plain) = trace.clone().scope(calls).await;
    assert!(traced == trace.id() && plain != traced);
}

#[tokio::test]
async fn a_browsers_errors_are_logged_scrubbed_and_rationed() {
    let (log, store) = (CapturedLog::start(Env::new(), Clock::system()), TestDatabase::sqlite());
    let service = Service::start(&store, Env::new().with("RATE_LIMITS", "off"), Parts::new()).await;
    let report = json!({
        "message": format!("bad key \"{}\"\nERROR forged", "5Kb8".repeat(12)),
        "stack": "€".repeat(2_000),
        "url": "https://shop.example/reset?token=abc#def",
        "trace_id": TRACE,
    });
    for _ in 0..61 {
        assert_eq!(service.post("/telemetry/errors", report.clone()).await, 200);
    }
    for bad in
        [json!({}), json!({"message": "x", "trace_id": "1"}), json!({"message": "x", "a": 1})]
    {
        assert_eq!(service.post("/telemetry/errors", bad).await, 400);
    }
    let mut lines = log.lines();
    lines.retain(|line| line.contains("A browser reported"));
    assert_eq!(lines.len(), 60);
    assert!(lines[0].contains(r#"browser.message="bad key \"[redacted]\"\nERROR forged""#));
    assert!(
        lines[0].contains("url=https://shop.example/reset ") && lines[0].chars().count() < 1_000
    );
    service.assert_metrics(&["browser_errors_total 61"]).await;
}

#[tokio::test]
async fn a_browser_may_report_120_times_a_minute() {
    let store = TestDatabase::sqlite();
    let service = Service::start(&store, Env::new(), Parts::new()).await;
    for report in 1..=121 {
        let status = service.post("/telemetry/errors", json!({})).await;
        assert_eq!(status, if report <= 120 { 400 } else { 429 }, "report {report}");
    }
}

#[tokio::test]
async fn only_sound_vitals_are_counted() {
    let store = TestDatabase::sqlite();
    let service = Service::start(&store, Env::new(), Parts::new()).await;
    for (name, value, status) in [
        ("LCP", 2_400.0, 200),
        ("CLS", 0.2, 200),
        ("LCP", -1.0, 400),
        ("LCP", 1e9, 400),
        ("X", 1.0, 400),
    ] {
        let report = json!({"name": name, "value": value});
        assert_eq!(service.post("/telemetry/vitals", report).await, status);
    }
    let expected = [
        r#"browser_vital_seconds_bucket{name="LCP",le="1.8"} 0"#,
        r#"browser_vital_seconds_sum{name="LCP"} 2.4"#,
        "browser_layout_shift_count 1",
    ];
    service.assert_metrics(&expected).await;
}

#[tokio::test]
async fn a_vital_is_taken_as_the_web_vitals_library_gives_it() {
    let store = TestDatabase::sqlite();
    let service = Service::start(&store, Env::new(), Parts::new()).await;
    let shift = json!({"entryType": "layout-shift", "startTime": 812.4, "value": 0.01});
    let report = json!({
        "name": "CLS", "value": 0.2, "rating": "needs-improvement", "delta": 0.2,
        "id": "v5-1700000000000-1234567890123", "navigationType": "navigate",
        "entries": vec![shift; 20],
    });
    assert_eq!(service.post("/telemetry/vitals", report).await, 200);
    service.assert_metrics(&["browser_layout_shift_count 1"]).await;
}
