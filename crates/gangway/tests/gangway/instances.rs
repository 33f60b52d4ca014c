//! Several instances on one PostgreSQL database.

mod fleet;
mod takeover;

use std::time::Duration;

use futures_util::StreamExt;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Outage, Server};
use serde_json::{Value, json};
use tokio::time::timeout;

use self::fleet::{ENGINE, Fleet, INGEST};
use crate::support::{Site, Visitor, client, eventually, now, pay, post_to_market};

/// The second instance owns nothing.
async fn owner_and_bystander(site: &Site) -> Fleet<'_> {
    let mut fleet = Fleet::new(site, site.store.url(), 2);
    fleet.start(&[0]).await;
    assert_eq!(fleet.owners_of(&[ENGINE, INGEST]).await, [0]);
    fleet.start(&[1]).await;
    fleet
}

#[tokio::test]
async fn on_postgres_an_owner_that_is_cut_off_from_its_nodes_hands_over() {
    let site = Site::brisk(TestDatabase::postgres().await).await;
    let own_node = site.devnet.node();
    let server = Server::bind(own_node.clone(), 0).await.unwrap();
    let mut fleet = Fleet::new(&site, site.store.url(), 2);
    fleet.start_on(&server.url(), &[0]).await;
    assert_eq!(fleet.owners_of(&[ENGINE, INGEST]).await, [0]);
    fleet.start(&[1]).await;

    own_node.fail(Outage::Down);
    site.devnet.produce_block(now());
    let visitor = Visitor::order_at(&fleet.origins()[1]).await;
    pay(&site.devnet, &visitor.instructions().await);
    visitor.sees("/provisioning/status", "complete", || _ = site.devnet.produce_block(now())).await;
    eventually("the healthy instance own both", async || {
        site.keep_head_fresh();
        (fleet.owners_of(&[ENGINE, INGEST]).await == [1]).then_some(())
    })
    .await;
    let health = client().get(fleet.origins()[0].clone() + "/health").send().await.unwrap();
    assert_eq!(health.json::<Value>().await.unwrap()["parts"]["join"], "degraded");
}

#[tokio::test]
async fn on_postgres_an_owner_that_cannot_broadcast_hands_over() {
    let site = Site::brisk(TestDatabase::postgres().await).await;
    let own_node = site.devnet.node();
    own_node.fail_calls("condenser_api.broadcast_transaction", Outage::BadGateway);
    let server = Server::bind(own_node, 0).await.unwrap();
    let mut fleet = Fleet::new(&site, site.store.url(), 2);
    fleet.start_on(&server.url(), &[0]).await;
    assert_eq!(fleet.owners_of(&[ENGINE]).await, [0]);
    fleet.start(&[1]).await;

    site.devnet.produce_block(now());
    let visitor = Visitor::order_at(&fleet.origins()[1]).await;
    pay(&site.devnet, &visitor.instructions().await);
    visitor.sees("/provisioning/status", "complete", || _ = site.devnet.produce_block(now())).await;
}

#[tokio::test]
async fn on_postgres_an_instance_that_owns_nothing_pushes_every_stage_of_an_order() {
    let site = Site::brisk(TestDatabase::postgres().await).await;
    let fleet = owner_and_bystander(&site).await;
    site.devnet.produce_block(now());
    let visitor = Visitor::order_at(&fleet.origins()[0]).await.at(&fleet.origins()[1]);
    let payment = visitor.instructions().await;
    let mut stream = visitor.stream().await;
    let mut shows = async |path: &str, value: Value| {
        while let Some(message) = stream.next().await {
            let snapshot = serde_json::from_slice::<Value>(&message.unwrap().into_data());
            if snapshot.is_ok_and(|it| it["order"].pointer(path) == Some(&value)) {
                return;
            }
        }
        panic!("the stream ended before {value} at {path}");
    };

    let story = async {
        shows("/status", json!("awaiting_payment")).await;
        for is_cut_off in [false, false, true, false, false] {
            if is_cut_off {
                fleet.cut_off_listener(1).await;
            }
            let head = site.devnet.produce_block(now()).number();
            shows("/detection/headBlock", json!(head)).await;
        }
        pay(&site.devnet, &payment);
        site.devnet.produce_block(now());
        shows("/status", json!("payment_observed")).await;
        for operation in [0, 2] {
            site.devnet.finalize(now());
            let path = format!("/provisioning/operations/{operation}/status");
            shows(&path, json!("broadcast")).await;
        }
        site.devnet.finalize(now());
        shows("/provisioning/status", json!("complete")).await;
    };
    // A stream that hears nothing reads again every 15 s, and would need twice as long.
    timeout(Duration::from_secs(60), story).await.expect("the stream is told of each change");
}

#[tokio::test]
async fn on_postgres_an_instance_that_does_not_ingest_streams_chat_before_it_is_final() {
    let site = Site::brisk(TestDatabase::postgres().await).await;
    let fleet = owner_and_bystander(&site).await;
    let url = format!("{}/v1/chat/alice/bob/stream", fleet.origins()[1]);
    let open = async || client().get(&url).send().await.unwrap().error_for_status().ok();
    let mut stream = eventually("the end of the catch-up", open).await;

    let message = json!({
        "recipient": "alice", "ciphertext": "AAAA", "header": {"client_tag": "early"},
        "order_permlink": "an-order",
    });
    post_to_market(&site.devnet, "chat", &message);
    site.devnet.produce_block(now());
    let mut heard = Vec::new();
    eventually("the early copy", async || {
        heard.extend(stream.chunk().await.unwrap().unwrap());
        String::from_utf8_lossy(&heard).contains(r#""client_tag":"early""#).then_some(())
    })
    .await;
}
