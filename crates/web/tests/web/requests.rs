//! Every way in which a request can be wrong has a stable code, and no cause reaches the client.

use std::time::Duration;

use gangway_core::config::Env;
use gangway_core::testing::CapturedLog;
use gangway_web::{Error, Gate, Json, Path, Query, Route, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::site::{JSON, OUR_ORIGIN, Site, eventually};

#[derive(Serialize, Deserialize)]
struct Order {
    count: u8,
}

async fn echo(order: Json<Order>) -> Json<Order> {
    order
}

async fn shop() -> Site {
    let soon = Duration::from_millis(20);
    let full = Error::new(StatusCode::TOO_MANY_REQUESTS, "capacity").with("retryAt", 5);
    Site::start([
        Route::post("/api/orders", Gate::SameOrigin, echo).body_limit(32),
        Route::post("/api/slow", Gate::SameOrigin, std::future::pending::<()>).deadline(soon),
        Route::get("/api/find", Gate::Open, async |Query(order): Query<Order>| Json(order)),
        Route::get("/api/orders/{n}", Gate::Open, async |Path(n): Path<u8>| Json(n)),
        Route::get("/api/full", Gate::Open, async || full),
        Route::get("/api/broken", Gate::Open, async || Error::internal("disk on fire")),
        Route::get("/api/panic", Gate::Open, async || assert_eq!("a bug", "")),
        Route::post("/v1/orders", Gate::SameOrigin, echo).envelope(),
        Route::get("/", Gate::Open, async || "home").page(),
    ])
    .await
}

#[tokio::test]
async fn json_is_read_strictly() {
    let site = shop().await;
    let post = async |kind, body| site.post("/api/orders", &[OUR_ORIGIN, kind], body).await;
    let at_the_limit = format!("{:32}", r#"{"count":1}"#);
    let good = post("content-type: Application/JSON; charset=utf-8", &at_the_limit).await;
    assert_eq!(good.text(), r#"200 {"count":1}"#);
    post("content-type: text/plain", "{}").await.assert_error(415, "unsupported_media_type");
    for (body, code) in [
        ("", "malformed_json"),
        (r#"{"count":"x""#, "malformed_json"),
        (r#"{"count":1} {}"#, "malformed_json"),
        ("[1]", "invalid_body"),
        ("{}", "invalid_body"),
        (r#"{"count":256}"#, "invalid_body"),
        (r#"{"count":1,"count":2}"#, "invalid_body"),
        (r#"{"x":[{"a":1,"a":2}]}"#, "invalid_body"),
        (r#"{"count":1,"admin":true}"#, "unknown_field"),
    ] {
        post(JSON, body).await.assert_error(400, code);
    }
}

#[tokio::test]
async fn json_nests_at_most_127_deep() {
    let site =
        Site::start([Route::post("/any", Gate::SameOrigin, async |_: Json<Value>| "")]).await;
    let post = async |depth: usize| {
        let body = format!(r#"{{"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
        site.post("/any", &[OUR_ORIGIN, JSON], &body).await
    };
    assert_eq!(post(127).await.status(), "200");
    for depth in [128, 8_000] {
        post(depth).await.assert_error(400, "malformed_json");
    }
}

#[tokio::test]
async fn a_body_is_bounded_in_size_and_time() {
    let site = shop().await;
    let send =
        async |target, framing, body| site.send(target, &[OUR_ORIGIN, JSON, framing], body).await;
    let chunk = format!("21\r\n{:33}\r\n", "");
    for (framing, body) in [("content-length: 33", ""), ("transfer-encoding: chunked", &chunk)] {
        send("POST /api/orders", framing, body).await.assert_error(413, "body_too_large");
    }
    send("POST /api/slow", "content-length: 5", "1").await.assert_error(408, "request_timeout");
    send("POST /api/slow", "content-length: 0", "").await.assert_error(503, "timeout");
}

#[tokio::test]
async fn headers_are_bounded_in_size_and_time() {
    let site = shop().await;
    assert_eq!(site.get("/", &[&format!("x: {}", "a".repeat(33 * 1024))]).await.status(), "431");
    assert_eq!(site.get("/", &["x: a"; 98]).await.status(), "200");
    assert_eq!(site.get("/", &["x: a"; 99]).await.status(), "431");
    let mut stalled = TcpStream::connect(site.address).await.unwrap();
    stalled.write_all(b"GET / HTTP/1.1\r\n").await.unwrap();
    assert_eq!(eventually(stalled.read_to_end(&mut Vec::new())).await.unwrap(), 0);
}

#[tokio::test]
async fn paths_methods_and_queries_have_codes() {
    let site = shop().await;
    assert_eq!(site.get("/api/find?count=2&utm=x", &[]).await.text(), r#"200 {"count":2}"#);
    assert_eq!(site.send("HEAD /api/orders/7", &[], "").await.text(), "200 ");
    site.get("/api/find?count=2&count=3", &[]).await.assert_error(400, "invalid_query");
    site.get("/api/orders/x", &[]).await.assert_error(400, "bad_request");
    site.get("/api/nothing", &[]).await.assert_error(404, "not_found");
    let wrong_method = site.get("/api/orders", &[]).await;
    wrong_method.assert_error(405, "method_not_allowed");
    assert_eq!(wrong_method.header("allow"), Some("POST"));
    assert!(site.get("/nothing", &[]).await.text().starts_with("404 <!doctype html>"));
    assert_eq!(site.get("/api/full", &[]).await.text(), r#"429 {"error":"capacity","retryAt":5}"#);
}

#[tokio::test]
async fn a_failure_shows_its_cause_to_the_log_alone() {
    let site = shop().await;
    let log = CapturedLog::start(Env::new(), site.clock.clock());
    site.get("/api/panic", &[]).await.assert_error(500, "internal");
    site.get("/api/broken", &[]).await.assert_error(500, "internal");
    let lines = log.lines();
    assert!(lines[0].contains(r#"code=REQUEST-PANIC subject="GET /api/panic""#), "{lines:?}");
    assert!(lines[2].contains(r#"cause="disk on fire" trace_id="#), "{lines:?}");
}

#[tokio::test]
async fn only_the_exact_origin_passes_and_refusals_log_once_a_second() {
    let site = shop().await;
    let log = CapturedLog::start(Env::new(), site.clock.clock());
    let origins: [&[_]; 6] = [
        &[],
        &["origin: null"],
        &["origin: http://shop.test"],
        &["origin: https://shop.test:4000"],
        &["origin: https://shop.test.example"],
        &[OUR_ORIGIN, "origin: https://other.test"],
    ];
    for origin in origins {
        site.post("/api/orders", origin, "").await.assert_error(403, "origin_not_allowed");
        site.clock.advance(Duration::from_millis(250));
    }
    let lines = log.lines();
    assert_eq!(lines.len(), 2);
    assert!(lines[1].contains("code=SHOP-ORIGIN origin=https://shop.test.example"), "{lines:?}");
}

#[tokio::test]
async fn pages_need_a_listed_host_and_the_api_also_takes_a_local_check() {
    let site = shop().await;
    for (host, page, api) in [
        ("host: SHOP.test:443", "200", "200"),
        ("host: a.cdn.test", "200", "200"),
        ("host: 127.0.0.1:4000", "400", "200"),
        ("host: cdn.test", "400", "400"),
        ("host: mycdn.test", "400", "400"),
        ("host: ", "400", "400"),
    ] {
        assert_eq!(site.get("/", &[host]).await.status(), page, "{host}");
        assert_eq!(site.get("/api/orders/1", &[host]).await.status(), api, "{host}");
    }
}

#[tokio::test]
async fn an_envelope_holds_data_or_an_error() {
    let site = shop().await;
    let unknown = json!({ "code": "unknown_field", "message": "No field x." });
    for (body, data, error) in [
        (r#"{"count":1}"#, json!({ "count": 1 }), Value::Null),
        (r#"{"count":1,"x":2}"#, Value::Null, unknown),
    ] {
        let reply = site.post("/v1/orders", &[OUR_ORIGIN, JSON], body).await;
        let envelope: Value = serde_json::from_slice(&reply.body).unwrap();
        let id: gangway_core::Id = envelope["request_id"].as_str().unwrap().parse().unwrap();
        assert_eq!(envelope, json!({ "data": data, "error": error, "request_id": id }));
    }
}
