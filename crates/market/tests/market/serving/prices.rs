//! Prices and rates over time, which the recordings do not show.

use std::time::Duration;

use gangway_core::config::Env;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use serde_json::{Value, json};

use super::client::{Client, until};
use super::health::diagnosed;
use super::outside::{Outside, Reply};
use super::town::Town;

const INTERVAL: Duration = Duration::from_secs(1);

/// Both feeds on, with every source at `outside`, under its own name.
fn with_feeds(town: &Town, outside: &Outside) -> Env {
    let sources = "coingecko coinpaprika kraken cryptocompare binance coinbase okx bybit coinlore \
                   fx_frankfurter fx_er_api fx_currency_api";
    let env = (town.env().with("MARKET_PRICE_FEED_ENABLED", true))
        .with("MARKET_FX_FEED_ENABLED", true)
        .with("MARKET_PRICE_REFRESH_INTERVAL_MS", INTERVAL.as_millis())
        .with("MARKET_FX_REFRESH_INTERVAL_MS", INTERVAL.as_millis())
        .with("MARKET_BLURT_PRICE_FEED_URL", outside.url("/blurt"));
    sources.split_whitespace().fold(env, |env, name| {
        env.with(
            format!("MARKET_{}_BASE_URL", name.to_uppercase()),
            outside.url(&format!("/{name}")),
        )
    })
}

async fn price_becomes(client: &Client, price: f64, source: &str, stale: bool) {
    let expected = json!({
        "enabled": true, "blurt_fiat": price, "denomination_fiat": "USD", "source": source,
        "stale": stale,
    });
    let is_shown = async || client.json("/v1/health").await["price_feed"] == expected;
    until(&expected.to_string(), is_shown).await;
}

fn rates(euro: f64) -> Value {
    let others = ('A'..='I').map(|letter| (format!("X{letter}"), json!(2)));
    others.chain([("eur".to_owned(), json!(euro))]).collect()
}

test_on_both_databases! {
    async fn a_price_falls_back_to_the_markets_then_stays_and_then_is_stale(store: TestDatabase) {
        let (town, outside) = (Town::new(store).await, Outside::start().await);
        outside.reply("/blurt", Reply::Json(json!({"price_usd": 0.002})));
        outside.reply("/coingecko", Reply::Json(json!({"blurt": {"usd": 0.0025}})));
        let client = town.serve_with(with_feeds(&town, &outside)).await;
        town.settle(&client).await;
        price_becomes(&client, 0.002, "blurt_price_feed", false).await;
        assert_eq!(client.json("/v1/listing-fee").await["base_fee_blurt"], 62.5);

        outside.reply("/blurt", Reply::Json(json!({"price_usd": 0.2})));
        town.cluster.clock.advance(INTERVAL);
        price_becomes(&client, 0.0025, "external_avg", false).await;
        let sources = diagnosed(&client, None).await["price_feeds"]["crypto"]["BLURT"]["sources"].take();
        assert_eq!(sources[0], json!({"name": "blurt_price_feed", "ok": false, "last_ok_age_s": 1, "price": 0.002}));
        assert_eq!(sources[2], json!({"name": "coinpaprika", "ok": false, "last_ok_age_s": null, "price": null}));

        outside.reply("/coingecko", Reply::Unavailable);
        let asked = outside.requests("ids=blurt");
        town.cluster.clock.advance(INTERVAL * 2);
        until("the next round", async || outside.requests("ids=blurt") > asked).await;
        assert_eq!(client.json("/v1/listing-fee").await["base_fee_blurt"], 50.0);
        town.cluster.clock.advance(Duration::from_millis(1));
        price_becomes(&client, 0.0025, "external_avg", true).await;
        let expected = json!({
            "feature_fee_blurt_per_hour": 50.0, "quote_ttl_seconds": 300, "base_fee_blurt": 0.001,
            "base_fee_blurt_live": false,
        });
        assert_eq!(client.json("/v1/listing-fee").await, expected);
    }
}

#[tokio::test]
async fn rates_follow_one_source_s_redirects_within_its_host_and_are_stale_after_three_intervals() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let (outside, elsewhere) = (Outside::start().await, Outside::start().await);
    outside.reply("/moved", Reply::Json(json!({"usd": rates(0.9), "rates": rates(0.5)})));
    for source in ["/fx_frankfurter", "/fx_currency_api"] {
        outside.reply(source, Reply::Redirect("/moved".to_owned()));
    }
    let client = town.serve_with(with_feeds(&town, &outside)).await;
    let shown = async || {
        let rates = client.json("/v1/fx").await;
        json!([rates["source"], rates["rates"]["EUR"], rates["currency_count"], rates["stale"]])
    };
    until("the rates", async || shown().await == json!(["currency_api", 0.9, 11, false])).await;
    let fx = diagnosed(&client, None).await["price_feeds"]["fx"].take();
    assert_eq!(
        [&fx["contributing"], &fx["sources"][2]["price"]],
        [&json!(["currency_api"]), &json!(0.9)]
    );

    outside.reply("/fx_currency_api", Reply::Redirect(elsewhere.url("/moved")));
    town.cluster.clock.advance(INTERVAL * 3);
    until("the next round", async || outside.requests("/fx_currency_api") == 2).await;
    assert_eq!(shown().await, json!(["currency_api", 0.9, 11, false]));
    town.cluster.clock.advance(INTERVAL);
    until("a further round", async || outside.requests("/fx_currency_api") == 3).await;
    assert_eq!(shown().await, json!(["currency_api", 0.9, 11, true]));
    assert_eq!(elsewhere.requests("/"), 0);
}

test_on_both_databases! {
    async fn orders_set_the_price_when_no_source_does_but_not_those_of_related_accounts(store: TestDatabase) {
        let (town, outside) = (Town::new(store).await, Outside::start().await);
        // A waiver gives each a placeholder record, so those who begin together are related.
        let free = crate::world::offer("free", json!({"fee_method": "waived_first_buy"}));
        for twin in ["a-z", "a1b"] {
            town.post(twin, "order", free.clone());
        }
        for trader in ["ann", "ben", "cat"] {
            town.list(trader, "earlier", json!({}));
        }
        town.cluster.produce();
        let prices = [("ann", 0.001), ("ben", 0.002), ("cat", 0.004), ("cat", 0.005), ("a-z", 0.09), ("morphit", 0.09)];
        for (at, (trader, price)) in prices.into_iter().enumerate() {
            let model = json!({"kind": "fixed", "price": price});
            let fields = json!({"asset": "BLURT", "fiat_currency": "USD", "price_model": model});
            town.list(trader, &format!("priced-{at}"), fields);
        }
        let env = with_feeds(&town, &outside).with("MARKET_PRICE_FEED_NATIVE_ENABLED", true);
        let client = town.serve_with(env).await;
        town.settle(&client).await;
        price_becomes(&client, 0.001, "static_floor", true).await;

        town.wait(Duration::from_mins(10));
        price_becomes(&client, 0.002, "morphit_native", false).await;
        let traders = async || client.json("/v1/price/morphit-native/receipt").await["contributing_traders"].clone();
        assert_eq!(traders().await, json!(["ann", "ben", "cat"]));
        town.wait(Duration::from_hours(8));
        assert_eq!(traders().await, json!([]));
    }
}
