//! What holds for every route, and where we depart from Morphit.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::Outage;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::client::header;
use super::town::Town;

const DATA_ROUTES: [&str; 11] = [
    "/v1/orderbook",
    "/v1/orders/ann",
    "/v1/accounts/ann/feedback",
    "/v1/chat/ann/ben",
    "/v1/profiles/ann",
    "/v1/profiles?accounts=ann",
    "/v1/instances",
    "/v1/release",
    "/v1/orderbook/stream",
    "/v1/chat/ann/ben/stream",
    "/v1/instances/stream",
];

#[tokio::test]
async fn until_the_first_catch_up_ends_only_health_answers_and_a_restart_does_not_wait_again() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.list("ann", "first", json!({}));
    town.cluster.finalize();
    town.cluster.nodes[0].fail(Outage::Down);
    let client = town.serve_with(town.env()).await;
    for path in DATA_ROUTES {
        let reply = client.get(path).await;
        assert_eq!(reply.status(), 503, "{path}");
        assert_eq!(header(&reply, "retry-after"), Some("5"));
        assert_eq!(header(&reply, "cache-control"), Some("no-store"));
        assert_eq!(reply.json::<Value>().await.unwrap()["code"], "unavailable");
    }
    let page = client.get("/market").await;
    assert_eq!(page.status(), 503);
    assert!(page.text().await.unwrap().contains("Reading the chain"));
    let health = client.json("/v1/health").await;
    assert_eq!((&health["status"], &health["indexed_block"]), (&json!("degraded"), &json!(0)));

    town.cluster.nodes[0].recover();
    town.wait(Duration::from_mins(10));
    town.settle(&client).await;
    assert_eq!(client.get("/v1/release").await.status(), 404, "there is none yet");
    client.running.shutdown().await;

    town.cluster.nodes[0].fail(Outage::Down);
    let client = town.serve_with(town.env()).await;
    assert_eq!(client.json("/v1/orderbook").await["items"][0]["permlink"], "first");
    assert_eq!(client.json("/v1/health").await["stale"], true);
}

#[tokio::test]
async fn a_matching_tag_gets_304_until_the_answer_changes_and_a_star_never_does() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.post("ann", "profile", json!({"display_name": "Ann"}));
    let client = town.serve().await;
    let with_tag = async |path: &str, tag: &str| {
        client.request(Method::GET, path).header("if-none-match", tag).send().await.unwrap()
    };
    for path in &DATA_ROUTES[..7] {
        let first = client.get(path).await;
        let again = with_tag(path, header(&first, "etag").unwrap()).await;
        assert_eq!(again.status(), 304, "{path}");
        for name in ["etag", "cache-control", "access-control-allow-methods"] {
            assert_eq!(header(&again, name), header(&first, name), "{path}");
        }
        assert_eq!(with_tag(path, "*").await.status(), 200, "{path}");
    }
    let before = client.get("/v1/orders/ann").await;
    town.list("ann", "first", json!({}));
    town.settle(&client).await;
    assert_eq!(with_tag("/v1/orders/ann", header(&before, "etag").unwrap()).await.status(), 200);
    assert_eq!(header(&client.get("/v1/profiles/ben").await, "etag"), None);
}

#[tokio::test]
async fn lists_share_one_allowance_which_an_onion_service_can_raise() {
    let town = Town::new(TestDatabase::sqlite()).await;
    for (setting, allowed) in [("on", 120), ("market_lists=200/60s", 200)] {
        let client = town.serve_with(town.env().with("RATE_LIMITS", setting)).await;
        town.settle(&client).await;
        for path in DATA_ROUTES[..4].iter().cycle().take(allowed) {
            assert_eq!(client.get(path).await.status(), 200);
        }
        let refused = client.get("/v1/orderbook").await;
        assert_eq!(refused.status(), 429);
        assert_eq!(header(&refused, "cache-control"), Some("public, max-age=3"));
        let wait = header(&refused, "retry-after").unwrap().parse().unwrap();
        assert_eq!(refused.json::<Value>().await.unwrap()["code"], "rate_limited");
        for path in ["/v1/profiles?accounts=ann", "/v1/instances", "/v1/orderbook/stream"] {
            assert_eq!(client.get(path).await.status(), 200, "{path}");
        }
        town.wait(Duration::from_secs(wait));
        assert_eq!(client.get("/v1/orderbook").await.status(), 200);
        client.running.shutdown().await;
    }
}

#[tokio::test]
async fn a_client_may_make_600_lookups_a_minute() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve_with(town.env().with("RATE_LIMITS", "on")).await;
    town.settle(&client).await;
    town.wait(Duration::from_secs(70));
    for lookup in 1..=601 {
        let status = client.get("/v1/profiles?accounts=X").await.status();
        assert_eq!(status, if lookup <= 600 { 400 } else { 429 }, "lookup {lookup}");
    }
}

#[tokio::test]
async fn a_large_or_chunked_body_is_refused_unread() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    for (target, framing, status) in [
        ("GET /v1/orderbook", "content-length: 4097", 413),
        ("POST /v1/orderbook", "content-length: 4097", 413),
        ("POST /v1/nothing", "content-length: 4097", 413),
        ("GET /v1/orderbook", "transfer-encoding: chunked", 411),
        ("POST /v1/nothing", "transfer-encoding: chunked", 411),
    ] {
        let mut socket = TcpStream::connect(client.running.address()).await.unwrap();
        let head =
            format!("{target} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{framing}");
        socket.write_all(format!("{head}\r\n\r\n").as_bytes()).await.unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).await.unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{target}: {reply}");
        assert!(reply.contains(r#""code":"bad_request""#), "{reply}");
    }
}

test_on_both_databases! {
    async fn odd_input_is_a_bad_request_or_an_empty_list_and_never_a_failure(store: TestDatabase) {
        let town = Town::new(store).await;
        let client = town.serve().await;
        let cursor = |json: Value| URL_SAFE_NO_PAD.encode(json.to_string());
        let (early, late) = ("-009999-01-03T00:00:00Z", "9999-12-30T00:00:00Z");
        for (fields, status) in [
            (json!({"u": late, "a": "\0", "p": "\0", "c": late, "i": i64::MIN}), [400, 200, 200]),
            (json!({"u": early, "a": "", "p": "", "c": early, "i": 0}), [400, 200, 200]),
            (json!({"u": early, "a": "", "p": "", "r": 1e300}), [200, 200, 400]),
            (json!({"u": "soon", "a": "a", "p": "p", "c": "soon", "i": 1}), [400; 3]),
            (json!([late, 1]), [400; 3]),
            (json!({"u": late, "a": "a", "p": "p".repeat(400)}), [400; 3]),
        ] {
            for (path, status) in DATA_ROUTES.iter().zip([status[0], status[1], status[2], status[2]]) {
                let reply = client.get(&format!("{path}?cursor={}", cursor(fields.clone()))).await;
                assert_eq!(reply.status(), status, "{path} after {fields}");
            }
        }
        for (path, status) in [
            ("/v1/orderbook?location_region=%00%ff%zz", 200),
            ("/v1/orderbook/stream?account=%00%00%00&sort=x&limit=x&cursor=x", 200),
            ("/v1/orders/%61nn", 200),
            ("/v1/orders/an%00n", 400),
            ("/v1/orders/%ff%fe%fd", 400),
            ("/v1/profiles?accounts=ann&accounts=X", 200),
            ("/v1/profiles?accounts=X&accounts=ann", 400),
            ("/v1/instances?status=", 200),
            ("/v1/orders/ann?limit=", 400),
        ] {
            assert_eq!(client.get(path).await.status(), status, "{path}");
        }
    }
}

#[tokio::test]
async fn each_reply_has_a_schema_whose_parts_are_all_there() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let document = town.serve().await.json("/openapi.json").await;
    let paths = document["paths"].as_object().unwrap().iter();
    let mut described = 0;
    for (path, methods) in paths.filter(|(path, _)| path.starts_with("/v1/")) {
        for operation in methods.as_object().unwrap().values() {
            if let Some(reply) = operation["responses"]["2XX"]["content"].get("application/json") {
                assert_ne!(reply["schema"], json!({}), "{path}");
                described += 1;
            }
        }
    }
    assert!(described > 40, "{described}");
    for pointer in document.to_string().split('"').filter_map(|text| text.strip_prefix("#/")) {
        assert!(document.pointer(&format!("/{pointer}")).is_some(), "{pointer} is missing");
    }
}

#[tokio::test]
async fn a_final_slash_is_forgiven_on_the_page_and_not_in_the_api() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    assert_eq!(client.get("/market/?side=buy").await.status(), 200);
    assert_eq!(client.get("/v1/orderbook/").await.status(), 404);
}
