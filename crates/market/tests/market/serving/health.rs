//! Health tells the truth while this process indexes nothing.

use std::time::Duration;

use gangway_core::testing::TestDatabase;
use gangway_devnet::{Cover, Outage, key};
use gangway_graphene::Role;
use gangway_graphene::operations::CustomJson;
use gangway_kernel::project::eventually;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::client::{Client, PATIENCE};
use super::town::Town;

async fn until_degraded(client: &Client) -> Value {
    let waiting = async {
        while client.json("/health").await["parts"]["market"] != "degraded" {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, waiting).await.expect("the part `market` to be degraded");
    client.json("/v1/health").await
}

#[tokio::test]
async fn an_index_that_no_node_answers_is_degraded() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    town.cluster.nodes[0].fail(Outage::Down);
    assert_eq!(until_degraded(&client).await["status"], "degraded");
    let reader = &diagnosed(&client, None).await["fastpath"];
    assert!(reader["running"] == false && reader["lastErrorAt"].is_string(), "{reader}");
}

/// Health with every diagnostic asked for, through a proxy if `visitor` is given.
pub(super) async fn diagnosed(client: &Client, visitor: Option<&str>) -> Value {
    let mut request = client.request(Method::GET, "/v1/health?verbose=1");
    if let Some(address) = visitor {
        request = request.header("x-forwarded-for", address);
    }
    request.header("x-morphit-local-health", "1").send().await.unwrap().json().await.unwrap()
}

#[tokio::test]
async fn diagnostics_go_only_to_a_local_caller_who_asks() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let parts =
        |it: Value| ["fastpath", "price_feeds", "diagnostics"].map(|at| it.get(at).is_some());
    let client = town.serve().await;
    assert_eq!(parts(diagnosed(&client, None).await), [true, true, false]);
    client.running.shutdown().await;

    let client = town.serve_with(town.env().with("MARKET_VERBOSE_HEALTH", true)).await;
    town.settle(&client).await;
    assert_eq!(parts(client.json("/v1/health").await), [false; 3]);
    for visitor in ["192.0.2.1", "127.0.0.1"] {
        assert_eq!(parts(diagnosed(&client, Some(visitor)).await), [false; 3]);
    }
    let _book = client.listen("/v1/orderbook/stream").await;
    // The head's number can be known before its blocks are read.
    let head = town.cluster.devnet.head().number;
    let is_scanned = |health: &Value| health["fastpath"]["scannedHead"] == head;
    let health = eventually(async || Some(diagnosed(&client, None).await).filter(is_scanned)).await;
    assert_eq!(health["price_feeds"], json!({"fx": {"enabled": false}, "crypto": {}}));
    assert_eq!(health["diagnostics"]["sse_subscribers"], json!({"orderbook": 1, "chat": 0}));
    let node = &health["diagnostics"]["rpc_endpoints"][0];
    assert!(node["state"] == "closed" && node["last_success_age_s"].is_u64(), "{node}");
}

#[tokio::test]
async fn a_paused_index_shows_its_growing_lag() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let (client, devnet) = (town.serve().await, &town.cluster.devnet);
    let (id, required_posting_auths) = ("morphit_profile_v1".into(), ["ann".into()].into());
    let op = CustomJson { id, json: "{}".into(), required_posting_auths, ..CustomJson::default() };
    let unsigned = devnet.sign(vec![op.into()]).transaction;
    let forged = unsigned.sign(devnet.chain_id(), &[&key("ben", Role::Posting)]);
    town.cluster.nodes[0].invent(devnet.head().number + 1, forged, Cover::ForgedBranch);
    for _ in 0..40 {
        town.cluster.produce();
    }
    let health = until_degraded(&client).await;
    assert!(health["lag_blocks"].as_u64().unwrap() > 30, "{health}");
}

#[tokio::test]
async fn a_second_instance_on_postgres_knows_the_head_without_the_lease() {
    let town = Town::new(TestDatabase::postgres().await).await;
    let (_owner, second) = (town.serve().await, town.serve().await);
    assert_eq!(second.json("/v1/health").await["status"], "ok");
}
