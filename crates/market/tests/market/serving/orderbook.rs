//! Lists while blocks arrive.

use std::time::Duration;

use gangway_core::db::{Access, Database, DatabaseUrl};
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use serde_json::{Value, json};

use super::town::{Town, column};

fn keys(page: &Value) -> impl Iterator<Item = String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let items = page["items"].as_array().unwrap().iter();
    items.map(move |item| format!("{}/{}", text(&item["account"]), text(&item["permlink"])))
}

test_on_both_databases! {
    async fn paging_neither_drops_nor_repeats_while_orders_come_and_go(store: TestDatabase) {
        let town = Town::new(store).await;
        // A locale would put these in another order than their bytes do.
        for owner in ["ann", "a1b", "a-z"] {
            ["ab", "a-z", "a1"].iter().for_each(|permlink| town.list(owner, permlink, json!({})));
        }
        let client = town.serve().await;
        let of = |owner| ["a-z", "a1", "ab"].map(|permlink| format!("{owner}/{permlink}"));
        let all = [of("a-z"), of("a1b"), of("ann")].concat();
        let mut round = 0;
        for (path, expected) in [
            ("/v1/orderbook?limit=4&asset=BTC", &all[..]),
            ("/v1/orderbook?limit=4&sort=rating", &all),
            ("/v1/orderbook?limit=4&sort=trades", &all),
            ("/v1/orders/a1b?limit=1", &of("a1b")),
        ] {
            let mut page = client.json(path).await;
            let mut seen: Vec<_> = keys(&page).collect();
            while let Some(cursor) = page["next_cursor"].as_str() {
                town.post("ben", "order_cancel", json!({"permlink": format!("new-{round}")}));
                round += 1;
                town.list("ben", &format!("new-{round}"), json!({}));
                town.settle(&client).await;
                page = client.json(&format!("{path}&cursor={cursor}")).await;
                seen.extend(keys(&page));
            }
            seen.retain(|key| !key.starts_with("ben/"));
            assert_eq!(seen, expected, "{path}");
        }
    }

    async fn the_book_follows_every_kind_of_change_as_a_restart_would_read_it(store: TestDatabase) {
        let town = Town::new(store).await;
        for owner in ["ann", "ben", "cat"] {
            town.list(owner, &format!("by-{owner}"), json!({}));
            town.cluster.produce();
        }
        town.list("ben", "sold", json!({}));
        town.get_acquainted("cat", "ben", "sold");
        town.write("cat", "ann", "by-ann", "asking");
        let client = town.serve().await;
        let after = async |signer: &str, kind: &str, payload: Value, field: &str| {
            town.post(signer, kind, payload);
            town.settle(&client).await;
            column(&client.json("/v1/orderbook").await, field)
        };

        let done = json!({"permlink": "sold", "counterparty": "cat"});
        assert_eq!(after("ben", "order_complete", done, "trade_count").await, json!([1, 1, 0]));
        // Cat's question to Ann starts to count once Cat has a review.
        let review = json!({"subject": "cat", "rating": 4, "order_permlink": "sold"});
        assert_eq!(after("ben", "feedback", review, "engagement_24h").await, json!([0, 0, 1]));
        let question = json!({
            "recipient": "ben", "ciphertext": "AAAA", "header": {}, "order_permlink": "by-ben",
        });
        assert_eq!(after("cat", "chat", question, "engagement_24h").await, json!([0, 1, 1]));
        let name = json!({"display_name": "Ann"});
        assert_eq!(after("ann", "profile", name, "display_name").await, json!([null, null, "Ann"]));
        for (action, owners) in [("block", json!(["cat", "ann"])), ("unblock", json!(["cat", "ben", "ann"]))] {
            let block = json!({"v": 1, "blocked": "ben", "action": action, "reason": ""});
            assert_eq!(after("morphit", "operator_block", block, "account").await, owners);
        }

        let followed = client.json("/v1/orderbook").await;
        assert_eq!(column(&followed, "weighted_rating"), json!([4, null, null]));
        client.running.shutdown().await;
        let client = town.serve_with(town.env()).await;
        assert_eq!(client.json("/v1/orderbook").await, followed);
    }
}

#[tokio::test]
async fn expiry_and_engagement_follow_the_clock_with_no_block() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let expiry = town.cluster.clock.now() + Duration::from_hours(48);
    town.list("ann", "soon", json!({"expires_at": expiry}));
    town.get_acquainted("ben", "ann", "soon");
    town.post("ann", "feedback", json!({"subject": "ben", "rating": 5, "order_permlink": "soon"}));
    let client = town.serve().await;
    let engagement = async || column(&client.json("/v1/orderbook").await, "engagement_24h");
    assert_eq!(engagement().await, json!([1]));
    town.cluster.clock.set(expiry - Duration::from_millis(1));
    assert_eq!(engagement().await, json!([0]));
    town.cluster.clock.set(expiry);
    assert_eq!(engagement().await, json!([]));
    assert_eq!(column(&client.json("/v1/orders/ann").await, "status"), json!(["live"]));
}

test_on_both_databases! {
    async fn tables_that_are_replaced_end_the_streams_and_renew_the_book(store: TestDatabase) {
        let town = Town::new(store).await;
        for (owner, permlink) in [("ann", "kept"), ("ann", "new"), ("ben", "gone"), ("cat", "same")] {
            town.list(owner, permlink, json!({}));
        }
        let client = town.serve().await;
        let mut stream = client.listen("/v1/orderbook/stream").await;
        assert_eq!(stream.next().await["event"], "snapshot");

        let url: DatabaseUrl = town.store.url().parse().unwrap();
        let db = Database::open(&url.file_for("market").unwrap_or(url), Access::Guest, &[]).await.unwrap();
        let mut tx = db.write().await.unwrap();
        tx.execute(sql!("UPDATE market_orders SET terms = 'Other' WHERE permlink = 'new'")).await.unwrap();
        tx.execute(sql!("DELETE FROM market_orders WHERE permlink = 'gone'")).await.unwrap();
        tx.execute(sql!("UPDATE market_cursor SET generation = generation + 1")).await.unwrap();
        tx.commit().await.unwrap();

        while !stream.next().await.is_null() {}
        let book = client.listen("/v1/orderbook/stream").await.next().await["data"].take();
        assert_eq!(column(&book, "permlink"), json!(["kept", "new", "same"]));
        assert_eq!(column(&book, "terms"), json!([null, "Other", null]));
    }

    async fn a_review_of_a_permlink_that_both_own_counts_twice_in_the_summary(store: TestDatabase) {
        let town = Town::new(store).await;
        town.list("ann", "same", json!({}));
        town.list("ben", "same", json!({}));
        town.get_acquainted("ben", "ann", "same");
        town.post("ben", "feedback", json!({"subject": "ann", "rating": 4, "order_permlink": "same"}));
        let client = town.serve().await;
        let feedback = client.json("/v1/accounts/ann/feedback").await;
        let once = json!({"count": 1, "weighted_rating": 4});
        assert_eq!(feedback["summary"]["count"], 2);
        assert_eq!(feedback["summary"]["by_side"], json!({"buy": once, "sell": once}));
        assert_eq!(column(&feedback, "order_account"), json!(["ann"]));
        assert_eq!(column(&client.json("/v1/orders/ann").await, "feedback_count"), json!([1]));
    }
}

test_on_both_databases! {
    async fn an_order_too_long_for_memory_is_served_whole_everywhere(store: TestDatabase) {
        let town = Town::new(store).await;
        let (terms, region) = ("語".repeat(2_000), "大阪".repeat(64));
        town.list("ann", "long", json!({"terms": terms, "location_region": region}));
        town.list("ben", "short", json!({"terms": "Short"}));
        let client = town.serve().await;
        let expected = json!([terms, "Short"]);
        assert_eq!(column(&client.json("/v1/orderbook").await, "terms"), expected);
        assert!(client.get("/market/traders/ann").await.text().await.unwrap().contains(&terms));

        let mut stream = client.listen("/v1/orderbook/stream").await;
        assert_eq!(column(&stream.next().await["data"], "terms"), expected);
        town.list("cat", "later", json!({"terms": terms}));
        town.settle(&client).await;
        assert_eq!(stream.next().await["data"]["terms"], terms);
        let found = client.json("/v1/orderbook?location_region=阪大阪").await;
        assert_eq!(column(&found, "location_region"), json!([region]));
    }
}

#[tokio::test]
async fn updated_since_keeps_what_changed_at_that_time_or_later() {
    let town = Town::new(TestDatabase::sqlite()).await;
    for permlink in ["old", "middle", "new"] {
        town.list("ann", permlink, json!({}));
        town.wait(std::time::Duration::from_mins(5));
    }
    let client = town.serve().await;
    let middle = client.json("/v1/orderbook").await["items"][1]["updated_at"].take();
    let middle = middle.as_str().unwrap();
    for since in [middle.to_owned(), middle.replace('Z', "+00:00")] {
        for rest in ["", "&sort=rating&asset=BTC"] {
            let page = client.json(&format!("/v1/orderbook?updated_since={since}{rest}")).await;
            assert_eq!(column(&page, "permlink"), json!(["new", "middle"]), "{since}");
        }
    }
    for unclear in ["", "yesterday", "2026-11-01", "2026-11-01T12:00:00"] {
        assert_eq!(
            client.get(&format!("/v1/orderbook?updated_since={unclear}")).await.status(),
            400
        );
    }
}
