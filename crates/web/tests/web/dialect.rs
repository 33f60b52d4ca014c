//! Routes that answer as another server would.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use gangway_web::axum::http::request::Parts;
use gangway_web::axum::http::{HeaderMap, HeaderValue, Uri};
use gangway_web::axum::response::sse::{Event, Sse};
use gangway_web::{Cache, Dialect, Error, Gate, IntoResponse, Json, Method, RateLimit, Response};
use gangway_web::{Route, StatusCode};
use serde_json::json;

use crate::site::{Site, read_through};

const NOT_FOUND: &str = r#"404 {"status":"error","code":"not_found"}"#;

#[derive(Debug)]
struct Indexer;

impl Dialect for Indexer {
    fn intercept(&self, request: &Parts) -> Option<Response> {
        (request.method == Method::OPTIONS).then(|| StatusCode::NO_CONTENT.into_response())
    }

    fn refuse(&self, error: &Error) -> Response {
        let error = if error.code() == "method_not_allowed" { &Error::not_found() } else { error };
        (error.status(), Json(json!({"status": "error", "code": error.code()}))).into_response()
    }

    fn finish(&self, _: &HeaderMap, reply: &mut Response) {
        let headers = reply.headers_mut();
        headers.entry("cache-control").or_insert(HeaderValue::from_static("public, max-age=3"));
        headers.insert("referrer-policy", HeaderValue::from_static("no-referrer"));
    }
}

fn routes() -> Vec<Route> {
    let events = async || {
        let first = Ok::<_, Infallible>(Event::default().event("snapshot").data("{}"));
        let events = Sse::new(stream::iter([first]).chain(stream::pending()));
        ([("cache-control", "no-store, no-transform")], events)
    };
    let once = RateLimit::new("lists", 1, Duration::from_secs(60));
    let routes = [
        Route::get("/v1/echo/{a}", Gate::Open, async |uri: Uri| uri.to_string())
            .cache(Cache::Revalidate),
        Route::get("/v1/orders", Gate::Open, async || "").rate_limit(once),
        Route::get("/v1/stream", Gate::Open, events).stream(10).unlimited(),
    ];
    routes.into_iter().map(|route| route.dialect(Arc::new(Indexer))).collect()
}

#[tokio::test]
async fn a_dialect_gets_the_request_as_sent_and_keeps_its_headers() {
    let site = Site::start(routes()).await;
    let target = "/v1/echo/%61?b=2;c&a=%2f&&a=1";
    let reply = site.get(target, &[]).await;
    assert_eq!(reply.text(), format!("200 {target}"));
    assert_eq!(reply.header("cache-control"), Some("public, max-age=3"));
    assert_eq!(reply.header("referrer-policy"), Some("no-referrer"));
    assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
    assert_eq!(reply.header("cross-origin-resource-policy"), None);

    let has_it = format!("if-none-match: {}", reply.header("etag").unwrap());
    assert_eq!(site.get(target, &[&has_it]).await.text(), "304 ");
    let head = site.send(&format!("HEAD {target}"), &[], "").await;
    for name in ["etag", "content-length"] {
        assert_eq!(head.header(name), reply.header(name));
    }
    let mut events = site.open("GET /v1/stream", &[], "").await;
    let opening = read_through(&mut events, "event: snapshot\ndata: {}\n\n").await;
    assert!(opening.contains("cache-control: no-store, no-transform"), "{opening}");
}

#[tokio::test]
async fn a_dialect_words_the_kernels_refusals() {
    let site = Site::start(routes()).await;
    site.get("/v1/orders", &[]).await;
    let limited = site.get("/v1/orders", &[]).await;
    assert_eq!(limited.text(), r#"429 {"status":"error","code":"rate_limited"}"#);
    assert!(limited.header("retry-after").is_some());
    for target in ["POST /v1/orders", "GET /v1/orders/", "GET /v1//orders", "GET /", "PUT /x/%zz"] {
        let reply = site.send(target, &[], "").await;
        assert_eq!((&*reply.text(), reply.header("allow")), (NOT_FOUND, None), "{target}");
        assert_eq!(reply.header("cache-control"), Some("public, max-age=3"));
    }
    for target in ["OPTIONS /v1/orders", "OPTIONS /anywhere"] {
        assert_eq!(site.send(target, &[], "").await.text(), "204 ");
    }
}

#[tokio::test]
async fn beside_a_home_page_a_dialect_keeps_to_its_own_paths() {
    let mut routes = routes();
    routes.push(Route::get("/", Gate::Open, async || "").page());
    routes.push(Route::get("/v1/auth", Gate::Open, async || "").envelope());
    let site = Site::start(routes).await;
    assert_eq!(site.get("/v1/nothing", &[]).await.text(), NOT_FOUND);
    assert!(site.get("/nothing", &[]).await.text().starts_with("404 <!doctype html>"));
    assert!(site.send("PUT /v1/auth", &[], "").await.text().starts_with(r#"405 {"data":null"#));
}
