//! What one client, or all of them together, can take.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream;
use gangway_core::config::Env;
use gangway_core::testing::CapturedLog;
use gangway_web::axum::body::Body;
use gangway_web::axum::response::sse::{Event, Sse};
use gangway_web::host::Guards;
use gangway_web::{BlockList, Error, Gate, RateLimit, Route, Upload};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use crate::site::{OUR_ORIGIN, Reply, Site, eventually, read_config, read_through};

const PROXY: (&str, &str) = ("TRUST_PROXY_HEADERS", "true");
const ALICE: &str = "x-forwarded-for: 203.0.113.9";
const BOB: &str = "x-forwarded-for: 198.51.100.7";
const TWO: RateLimit = RateLimit::new("orders", 2, Duration::from_secs(60)).code("capacity");

fn routes() -> Vec<Route> {
    let events = async || Sse::new(stream::pending::<Result<Event, Infallible>>());
    vec![
        Route::get("/a", Gate::Open, async || "").rate_limit(TWO),
        Route::get("/b/{token}", Gate::Open, async || "").rate_limit(TWO),
        Route::get("/c", Gate::Open, async || ""),
        Route::get("/live", Gate::Open, async || "").probe(),
        Route::get("/events", Gate::Open, events).stream(8),
    ]
}

async fn statuses(site: &Site, client: &str, paths: &[&str]) -> String {
    let mut statuses = Vec::new();
    for path in paths {
        statuses.push(site.get(path, &[client]).await.status().to_owned());
    }
    statuses.join(" ")
}

#[tokio::test]
async fn a_class_shares_one_sliding_allowance_per_client() {
    let site = Site::with(&[PROXY], routes()).await.unwrap();
    assert_eq!(statuses(&site, ALICE, &["/a"]).await, "200");
    site.clock.advance(Duration::from_secs(30));
    assert_eq!(statuses(&site, ALICE, &["/b/1", "/a", "/b/1", "/c"]).await, "200 429 429 200");
    assert_eq!(statuses(&site, BOB, &["/a"]).await, "200");

    let refusal = site.get("/a", &[ALICE]).await;
    refusal.assert_error(429, "capacity");
    assert_eq!(refusal.header("retry-after"), Some("30"));
    site.clock.advance(Duration::from_secs(29));
    assert_eq!(statuses(&site, ALICE, &["/a"]).await, "429");
    site.clock.advance(Duration::from_secs(1));
    assert_eq!(statuses(&site, ALICE, &["/a", "/a"]).await, "200 429");
}

#[tokio::test]
async fn a_client_gets_1200_pages_and_600_other_replies_a_minute() {
    let mut routes = routes();
    routes.push(Route::get("/", Gate::Open, async || "").page());
    let site = Site::start(routes).await;
    let mut connection = TcpStream::connect(site.address).await.unwrap();
    for (path, allowed) in [("/", 1_200), ("/c", 600)] {
        for request in 1..=allowed + 1 {
            let status = if request <= allowed { "200" } else { "429" };
            assert_eq!(ask_again(&mut connection, path).await, status, "{path}, {request}");
        }
    }
}

/// The status of one more request on a connection that stays open.
async fn ask_again(connection: &mut TcpStream, path: &str) -> String {
    let request = format!("HEAD {path} HTTP/1.1\r\nhost: shop.test\r\n\r\n");
    connection.write_all(request.as_bytes()).await.unwrap();
    read_through(&mut BufReader::new(connection), "\r\n\r\n").await[9..12].to_owned()
}

#[tokio::test]
async fn a_connection_over_the_limit_waits_for_another_to_end() {
    let site = Site::with(&[("MAX_CONNECTIONS", "1")], routes()).await.unwrap();
    let mut first = TcpStream::connect(site.address).await.unwrap();
    let second = site.open("GET /a", &[], "").await;
    // They share an allowance of two, so the statuses tell who was served first.
    for path in ["/c", "/c", "/a", "/a"] {
        assert_eq!(ask_again(&mut first, path).await, "200");
    }
    drop(first);
    assert_eq!(Reply::read(second).await.status(), "429");
}

#[tokio::test]
async fn a_client_cannot_escape_by_a_header_or_within_its_ipv6_network() {
    let direct = Site::start(routes()).await;
    assert_eq!(statuses(&direct, ALICE, &["/a", "/a"]).await, "200 200");
    assert_eq!(statuses(&direct, BOB, &["/a"]).await, "429");

    let site = Site::with(&[PROXY], routes()).await.unwrap();
    for (address, status) in [("1::1", "200"), ("1::2", "200"), ("1::3", "429"), ("2::1", "200")] {
        let client = format!("x-forwarded-for: 2001:db8:0:{address}");
        assert_eq!(statuses(&site, &client, &["/a"]).await, status);
    }
}

#[tokio::test]
async fn the_operator_can_change_or_lift_each_limit() {
    for (limits, expected) in [
        ("off", "200 200 200 200 200 200"),
        ("orders=off", "200 200 200 200 200 200"),
        ("Orders = 3/10s, api=1/1", "200 200 200 429 200 429"),
    ] {
        let site = Site::with(&[("RATE_LIMITS", limits)], routes()).await.unwrap();
        assert_eq!(statuses(&site, ALICE, &["/a", "/a", "/a", "/a", "/c", "/c"]).await, expected);
    }
    let fatal = Site::with(&[("RATE_LIMITS", "order=off")], routes()).await.err().unwrap();
    let expected = "RATE_LIMITS: there is no class order; there are api, orders, pages";
    assert_eq!(fatal.to_string(), expected);
}

#[tokio::test]
async fn a_blocked_address_gets_nothing_but_probes() {
    let list = BlockList::new();
    let config = read_config(&[PROXY, ("BLOCKED_ADDRESSES", "192.0.2.1,203.0.113.0/24")]).unwrap();
    let guards = Guards { block_lists: vec![list.clone()], ..Guards::default() };
    let site = Site::guarded(config, routes(), guards).await.unwrap();
    site.get("/c", &[ALICE]).await.assert_error(403, "blocked");
    assert_eq!(statuses(&site, ALICE, &["/nothing", "/live"]).await, "403 200");

    assert_eq!(statuses(&site, BOB, &["/c"]).await, "200");
    list.replace(["::/1", "198.51.100.1/32", "198.51.0.0/16"].map(|it| it.parse().unwrap()));
    assert_eq!(statuses(&site, BOB, &["/c"]).await, "403");
    list.replace([]);
    assert_eq!(statuses(&site, BOB, &["/c"]).await, "200");
}

#[tokio::test]
async fn one_client_cannot_fill_a_stream_budget() {
    for (env, share) in [(PROXY, 2), (("STREAMS_PER_CLIENT", "5"), 5)] {
        let site = Site::with(&[PROXY, env], routes()).await.unwrap();
        let mut open = Vec::new();
        for client in [vec![ALICE; share], vec![BOB]].concat() {
            let mut events = site.open("GET /events", &[client], "").await;
            assert!(read_through(&mut events, "\r\n\r\n").await.starts_with("HTTP/1.1 200"));
            open.push(events);
        }
        site.get("/events", &[ALICE]).await.assert_error(429, "rate_limited");
    }
}

#[tokio::test]
async fn load_is_shed_and_one_tenant_cannot_take_every_place() {
    let (entered, release) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
    let handlers = (entered.clone(), release.clone());
    let wait = move || async move {
        handlers.0.add_permits(1);
        handlers.1.acquire().await.unwrap().forget();
    };
    let mut routes = routes();
    routes.push(Route::get("/wait", Gate::Open, wait).deadline(Duration::from_secs(60)));
    let site = Site::with(&[("MAX_REQUESTS_IN_FLIGHT", "4")], routes).await.unwrap();
    let (busy, quiet) = ("host: busy.cdn.test", "host: quiet.cdn.test");
    let mut waiting = Vec::new();
    let mut occupy = async |host| {
        waiting.push(site.open("GET /wait", &[host], "").await);
        eventually(entered.acquire()).await.unwrap().forget();
    };
    for _ in 0..3 {
        occupy(busy).await;
    }
    site.get("/c", &[busy]).await.assert_error(503, "overloaded");
    assert_eq!(statuses(&site, quiet, &["/c"]).await, "200");
    occupy(quiet).await;
    assert_eq!(statuses(&site, quiet, &["/c", "/live"]).await, "503 200");

    release.add_permits(4);
    for request in waiting {
        assert_eq!(Reply::read(request).await.status(), "200");
    }
    assert_eq!(statuses(&site, busy, &["/c"]).await, "200");
}

#[tokio::test]
async fn a_reader_that_stalls_loses_its_place() {
    let flood = async || Body::from_stream(stream::repeat(Ok::<_, Infallible>(&[0; 65_536][..])));
    let route = Route::get("/flood", Gate::Open, flood).stream(1).unlimited();
    let site = Site::with(&[("SEND_TIMEOUT_SECS", "1")], [route]).await.unwrap();
    let mut stalled = site.open("GET /flood", &[], "").await;
    read_through(&mut stalled, "200 OK").await;
    eventually(async {
        while site.send("HEAD /flood", &[], "").await.status() != "200" {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn uploads_stream_within_a_limit_and_a_budget_of_their_own() {
    let begun = Arc::new(Semaphore::new(0));
    let handlers = begun.clone();
    let count = move |mut upload: Upload| async move {
        let mut bytes = 0;
        while let Some(chunk) = upload.chunk().await? {
            bytes += chunk.len();
            handlers.add_permits(1);
        }
        Ok::<_, Error>(bytes.to_string())
    };
    let mut routes = routes();
    routes.push(Route::post("/file", Gate::SameOrigin, count).upload(4));
    let env = [("MAX_UPLOADS", "1"), ("MAX_REQUESTS_IN_FLIGHT", "1")];
    let site = Site::with(&env, routes).await.unwrap();

    let mut slow = site.open("POST /file", &[OUR_ORIGIN, "content-length: 4"], "12").await;
    eventually(begun.acquire()).await.unwrap().forget();
    site.post("/file", &[OUR_ORIGIN], "1").await.assert_error(503, "too_many_uploads");
    assert_eq!(site.get("/c", &[]).await.status(), "200");
    slow.write_all(b"34").await.unwrap();
    assert_eq!(Reply::read(slow).await.text(), "200 4");

    site.post("/file", &[OUR_ORIGIN], "12345").await.assert_error(413, "body_too_large");
    let chunked = [OUR_ORIGIN, "transfer-encoding: chunked"];
    let endless = site.send("POST /file", &chunked, "3\r\n123\r\n3\r\n456\r\n").await;
    endless.assert_error(413, "body_too_large");
}

#[tokio::test]
async fn the_access_log_masks_addresses_and_samples_only_successes() {
    let site = Site::with(&[PROXY, ("ACCESS_LOG", "3")], routes()).await.unwrap();
    let log = CapturedLog::start(Env::new(), site.clock.clock());
    statuses(&site, ALICE, &["/b/secret?secret", "/live", "/c", "/c", "/c", "/x", "/x"]).await;
    site.get("/x", &["x-forwarded-for: 2001:db8:1:2ff::9"]).await;

    let lines = log.lines();
    let expected = [
        ("INFO Request method=GET route=/b/{token} status=200 bytes=0", "203.0.113.0/24"),
        ("INFO Request method=GET route=/c status=200", "203.0.113.0/24"),
        ("WARN Request method=GET route=* status=404", "203.0.113.0/24"),
        ("WARN Request method=GET route=* status=404", "203.0.113.0/24"),
        ("WARN Request method=GET route=* status=404", "2001:db8:1:200::/56"),
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:?}");
    for (line, (start, client)) in lines.iter().zip(expected) {
        assert!(line.contains(start) && !line.contains("secret"), "{line}");
        assert!(line.contains(&format!("host=shop.test client={client}")), "{line}");
    }
}

/// Each request breaks one rule fewer than the one before, so each refusal shows the next stage.
#[tokio::test]
async fn the_stages_refuse_in_their_order() {
    let route = Route::post("/a", Gate::SameOrigin, async || "").rate_limit(TWO).body_limit(1);
    let env = [PROXY, ("BLOCKED_ADDRESSES", "203.0.113.9"), ("RATE_LIMITS", "orders=1/60s")];
    let site = Site::with(&env, [route]).await.unwrap();
    let stranger = "host: other.test";
    site.post("/a", &[BOB, stranger], "").await;
    for (headers, status, code) in [
        (&[ALICE, stranger][..], 403, "blocked"),
        (&[BOB, stranger], 429, "capacity"),
        (&["x-forwarded-for: 192.0.2.1", stranger], 400, "host_not_allowed"),
        (&["x-forwarded-for: 192.0.2.2"], 403, "origin_not_allowed"),
        (&["x-forwarded-for: 192.0.2.3", OUR_ORIGIN], 413, "body_too_large"),
    ] {
        site.post("/a", headers, "too long").await.assert_error(status, code);
    }
}
