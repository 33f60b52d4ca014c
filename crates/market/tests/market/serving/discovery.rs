//! The rules of featured slots, feeds and upgrades that the recordings do not reach.

use std::time::Duration;

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{Asset, Operation};
use serde_json::{Value, json};

use super::client::open_tables;
use super::town::{Town, column, op};

/// One transaction of Ann's, with a bid of six hours for each order and amount of BLURT.
pub(super) fn bid(town: &Town, bids: &[(&str, i64)]) {
    let operations = bids.iter().flat_map(|(permlink, blurt)| {
        let bid = op("feature_bid", &json!({"order_permlink": permlink, "hours_requested": 6}));
        let fee = Transfer {
            from: "ann".into(),
            to: "morphit-fees".into(),
            amount: Asset::blurt(blurt * 1_000),
            memo: format!("morphit-feature:{permlink}").as_str().into(),
        };
        [Operation::from(CustomJson { required_auths: ["ann".into()].into(), ..bid }), fee.into()]
    });
    let devnet = &town.cluster.devnet;
    devnet.push(devnet.sign(operations.collect())).unwrap();
}

test_on_both_databases! {
    async fn only_the_first_bid_of_a_transaction_counts_and_a_waiting_bid_moves_up(store: TestDatabase) {
        let town = Town::new(store).await;
        let expires_at = town.cluster.time().plus_seconds(86_400).timestamp();
        for permlink in ["a", "b"] {
            town.list("ann", permlink, json!({"expires_at": expires_at}));
        }
        town.cluster.produce();
        bid(&town, &[("a", 600), ("b", 6_000)]);
        bid(&town, &[("a", 606)]);
        bid(&town, &[("a", 612)]);
        town.wait(Duration::from_secs(3));
        town.wait(Duration::from_hours(1));
        bid(&town, &[("b", 300)]);
        let client = town.serve().await;
        let rates = async || -> Value {
            let slots = client.json("/v1/orderbook/featured").await["featured"].take();
            slots.as_array().unwrap().iter().map(|slot| slot["bid"]["blurt_per_hour"].clone()).collect()
        };
        assert_eq!(rates().await, json!(["102.000000", "101.000000", "100.000000"]));
        let db = open_tables(&town.store).await;
        let rejected = sql!("SELECT COUNT(*) FROM market_log WHERE reason IS NOT NULL");
        assert_eq!(db.read().await.unwrap().one::<u32>(rejected).await.unwrap(), 0);

        town.cluster.clock.advance(Duration::from_mins(330));
        assert_eq!(rates().await, json!(["50.000000"]));
    }

    async fn a_feed_follows_edits_cancellations_reviews_and_blocks(store: TestDatabase) {
        let town = Town::new(store).await;
        let far = "x".repeat(60);
        town.list("ann", "edited", json!({"location_region": "Oslo"}));
        town.list("ann", "gone", json!({"payment_methods": ["SEPA"]}));
        town.list("ben", "far", json!({"location_region": format!("{far}a"), "side": "buy"}));
        let client = town.serve().await;
        let ids = async |query: &str| {
            let feed = client.json(&format!("/rss/orderbook.json?{query}")).await;
            column(&feed, "id").to_string().replace("morphit:order:", "")
        };
        assert_eq!(ids("payment_methods=wise,sepa").await, r#"["ann:gone"]"#);
        assert_eq!(ids(&format!("location_region={far}A&side=BUY")).await, r#"["ben:far"]"#);
        assert_eq!(ids(&format!("location_region={far}b")).await, "[]");
        assert_eq!(ids("min_trades=1").await, "[]");

        let edit = json!({
            "permlink": "edited", "side": "sell", "asset": "BTC", "fiat_currency": "EUR",
            "price_model": {}, "payment_methods": ["cash"], "location_region": "Bergen",
        });
        town.post("ann", "order_replace", edit);
        town.post("ann", "order_cancel", json!({"permlink": "gone"}));
        town.get_acquainted("cat", "ben", "far");
        town.post("cat", "feedback", json!({"subject": "ben", "rating": 5, "order_permlink": "far"}));
        town.settle(&client).await;
        assert_eq!(ids("").await, r#"["ann:edited","ben:far"]"#);
        assert_eq!(ids("location_region=berg").await, r#"["ann:edited"]"#);
        let own = client.json("/rss/orderbook/by-account/ann.json").await;
        assert_eq!(column(&own, "title"), json!(["Sell BTC for EUR · Bergen"]));
        assert_eq!([ids("min_trades=1").await, ids("min_trades=2").await], [r#"["ben:far"]"#, "[]"]);

        town.post("morphit", "operator_block", json!({"v": 1, "blocked": "ben", "action": "block", "reason": ""}));
        town.settle(&client).await;
        assert_eq!(ids("").await, r#"["ann:edited"]"#);
    }

    async fn a_feed_reads_no_order_that_its_filter_leaves_out(store: TestDatabase) {
        let town = Town::new(store).await;
        town.list("ann", "only", json!({"location_region": "Oslo"}));
        let client = town.serve().await;
        assert_eq!(client.get("/rss/orderbook.json?side=buy").await.status(), 200);
        // From here on, reading the order fails.
        let mut tx = open_tables(&town.store).await.write().await.unwrap();
        tx.execute(sql!("UPDATE market_orders SET payment_methods = '7'")).await.unwrap();
        tx.commit().await.unwrap();
        for (query, status) in [
            ("location_region=oslu", 200), ("payment_methods=sepa", 200), ("min_trades=1", 200),
            ("location_region=oslo", 500),
        ] {
            assert_eq!(client.get(&format!("/rss/orderbook.json?{query}")).await.status(), status, "{query}");
        }
    }

    async fn a_feed_finds_an_old_match_and_is_xml_whatever_the_region(store: TestDatabase) {
        let town = Town::new(store).await;
        town.list("ann", "old", json!({"location_region": "ÉVORA <&\u{ffff}"}));
        for number in 0..20 {
            town.cluster.produce();
            for owner in ["ben", "cat", "a-z", "a1b"] {
                town.list(owner, &format!("new-{number}"), json!({}));
            }
        }
        let client = town.serve().await;
        let ids = async |query| column(&client.json(&format!("/rss/orderbook.json?{query}")).await, "id");
        let newest = ids("").await;
        assert_eq!([&newest[0], &newest[49], &newest[50]], [&json!("morphit:order:a-z:new-19"), &json!("morphit:order:a1b:new-7"), &Value::Null]);
        assert_eq!(ids("location_region=%C3%A9vo").await, json!(["morphit:order:ann:old"]));
        assert_eq!(ids("fiat_currency=E%00UR,%25%25,___").await, json!([]));
        let xml = client.get("/rss/orderbook/by-account/ann.xml").await.text().await.unwrap();
        assert!(xml.contains("ÉVORA &#60;&#38;\u{fffd}</title>"), "{xml}");
    }
}

#[tokio::test]
async fn stored_settings_are_not_reported_missing_while_an_upgrade_rebuilds() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.post("ann", "settings", json!({"v": 1, "enc": "aGk="}));
    town.serve().await.running.shutdown().await;
    let db = open_tables(&town.store).await;
    let mut tx = db.write().await.unwrap();
    tx.execute(sql!("DELETE FROM market_blobs")).await.unwrap();
    tx.execute(sql!("UPDATE market_cursor SET derived_with = '1:settings'")).await.unwrap();
    // The rebuild fails for as long as this table is missing.
    tx.execute(sql!("ALTER TABLE market_bids RENAME TO away")).await.unwrap();
    tx.commit().await.unwrap();

    let client = town.serve_with(town.env()).await;
    assert_eq!(client.get("/v1/settings/ann").await.status(), 503);
    assert_eq!(client.get("/v1/orderbook").await.status(), 200);
    let mut tx = db.write().await.unwrap();
    tx.execute(sql!("ALTER TABLE away RENAME TO market_bids")).await.unwrap();
    tx.commit().await.unwrap();
    town.settle(&client).await;
    assert_eq!(client.json("/v1/settings/ann").await["enc"], "aGk=");
}
