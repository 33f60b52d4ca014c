//! Health tells the truth while this process indexes nothing.

use std::time::Duration;

use gangway_core::testing::TestDatabase;
use gangway_devnet::{Cover, Outage, key};
use gangway_graphene::Role;
use gangway_graphene::operations::CustomJson;
use serde_json::Value;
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
