//! The rules of the streams that the recordings do not reach.

use std::time::Duration;

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::Fork;
use serde_json::{Value, json};

use super::client::{Client, Listener};
use super::town::{Town, column};

async fn snapshot(client: &Client, path: &str, field: &str) -> Value {
    column(&client.listen(path).await.next().await["data"], field)
}

async fn hears(listener: &mut Listener, field: &str) -> Value {
    let event = listener.next().await;
    json!([event["event"], event["data"][field]])
}

#[tokio::test]
async fn a_cancel_at_the_head_hides_an_order_for_ninety_seconds_even_if_a_fork_undoes_it() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.list("ann", "first", json!({}));
    let client = town.serve().await;
    let mut listener = client.listen("/v1/orderbook/stream").await;
    listener.next().await;

    town.post("ben", "order_cancel", json!({"permlink": "first"}));
    town.post("ann", "order_cancel", json!({"permlink": "first"}));
    town.cluster.produce();
    assert_eq!(hears(&mut listener, "account").await, json!(["order_removed", "ann"]));
    assert_eq!(snapshot(&client, "/v1/orderbook/stream", "permlink").await, json!([]));
    assert_eq!(column(&client.json("/v1/orderbook").await, "permlink"), json!(["first"]));

    town.cluster.devnet.fork(Fork::of_depth(1).discarding()).unwrap();
    town.settle(&client).await;
    town.cluster.clock.advance(Duration::from_secs(90));
    assert_eq!(snapshot(&client, "/v1/orderbook/stream", "permlink").await, json!(["first"]));
}

#[tokio::test]
async fn fresh_orders_are_repeated_each_minute_and_one_that_stops_matching_is_removed() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    let mut listener = client.listen("/v1/orderbook/stream?payment_methods=CASH").await;
    listener.next().await;
    town.list("ann", "unwanted", json!({"payment_methods": ["sepa"]}));
    town.list("ann", "first", json!({}));
    town.settle(&client).await;
    assert_eq!(hears(&mut listener, "permlink").await, json!(["order_upserted", "first"]));
    town.cluster.clock.advance(Duration::from_secs(60));
    assert_eq!(hears(&mut listener, "permlink").await, json!(["order_upserted", "first"]));

    town.wait(Duration::from_secs(60));
    town.post("ann", "order_cancel", json!({"permlink": "unwanted"}));
    let replacement = json!({
        "permlink": "first", "side": "sell", "asset": "BTC", "fiat_currency": "EUR",
        "price_model": {}, "payment_methods": ["sepa"],
    });
    town.post("ann", "order_replace", replacement);
    town.settle(&client).await;
    assert_eq!(hears(&mut listener, "permlink").await, json!(["order_removed", "first"]));
    assert_eq!(listener.stray().await, None);
}

test_on_both_databases! {
    async fn only_an_expected_early_copy_stays_in_snapshots_and_only_for_a_while(
        store: TestDatabase
    ) {
        let town = Town::new(store).await;
        town.list("ann", "first", json!({}));
        town.post("ann", "block", json!({"blocked": "cat", "action": "block"}));
        let client = town.serve().await;
        let path = "/v1/chat/ben/ann/stream";
        let mut ben = client.listen(path).await;
        let mut cat = client.listen("/v1/chat/ann/cat/stream").await;
        tokio::join!(ben.next(), cat.next());

        town.write("cat", "ann", "first", "blocked");
        town.write("ben", "ann", "no-such-order", "doubtful");
        town.write("ben", "ann", "first", "expected");
        town.cluster.produce();
        for tag in ["doubtful", "expected"] {
            assert_eq!(ben.next().await["data"]["header"]["client_tag"], tag);
        }
        assert_eq!(cat.stray().await, None);
        assert_eq!(snapshot(&client, path, "header").await, json!([{"client_tag": "expected"}]));
        assert_eq!(snapshot(&client, path, "id").await, json!([0]));

        town.settle(&client).await;
        assert_eq!(hears(&mut ben, "id").await, json!(["message_appended", 1]));
        assert_eq!(snapshot(&client, path, "id").await, json!([1]));

        town.write("ann", "ben", "first", "never-final");
        town.cluster.produce();
        assert_eq!(hears(&mut ben, "id").await, json!(["message_appended", 0]));
        assert_eq!(snapshot(&client, path, "id").await, json!([1, 0]));
        town.cluster.clock.advance(Duration::from_mins(5));
        assert_eq!(snapshot(&client, path, "id").await, json!([1]));
    }
}
