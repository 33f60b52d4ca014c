//! What the pages make of strangers' text. How they look is tested in a browser, in `e2e/`.

use std::time::Duration;

use gangway_core::testing::TestDatabase;
use serde_json::json;

use super::client::Client;
use super::town::Town;

const MARKUP: &str = r#""'><script>alert(1)</script>"#;

#[tokio::test]
async fn nothing_that_a_trader_writes_becomes_markup_or_a_link_to_a_script() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    let metadata = json!({
        "short_bio": MARKUP, "avatar_svg": format!("<svg>{MARKUP}</svg>"),
        "website_url": "javascript:alert(1)", "nostr_url": deep,
    });
    town.post("ann", "profile", json!({"display_name": MARKUP, "json_metadata": metadata}));
    let metadata = json!({"avatar_data_uri": "https://tracker.example/a.png", "short_bio": 7});
    town.post("ben", "profile", json!({"json_metadata": metadata}));
    let order = json!({
        "terms": MARKUP, "location_region": MARKUP, "payment_methods": [MARKUP],
        "price_model": {"kind": MARKUP, "price": deep},
    });
    town.list("ann", "first", order);
    town.list("ben", "second", json!({"price_model": {"kind": "fixed", "price": 1234567.125}}));
    town.get_acquainted("ben", "ann", "first");
    let review =
        json!({"subject": "ann", "rating": 5, "comment": MARKUP, "order_permlink": "first"});
    town.post("ben", "feedback", review);
    let client = town.serve().await;

    let search = format!("/market?location_region={MARKUP}&asset=&fiat_currency=+usd+,eur");
    for (path, mentions) in [("/market", 4), (&search, 5), ("/market/traders/ann", 6)] {
        let html = client.get(path).await.error_for_status().unwrap().text().await.unwrap();
        assert_eq!(html.matches("&#60;script&#62;alert(1)").count(), mentions, "{path}");
        assert_eq!(html.matches("<script").count(), 1, "only the page's own");
        assert!(html.contains(r#"<img src="data:image/svg+xml;base64,"#));
        assert!(!html.contains("javascript:") && !html.contains("tracker.example"));
    }
    let html = client.get("/market/traders/ben").await.text().await.unwrap();
    assert!(html.contains("1,234,567.125 EUR"));
    assert_eq!(client.get("/market/traders/Ann!").await.status(), 404);

    let refused = client.get("/market?fiat_currency=12&location_region=Oslo").await;
    assert_eq!(refused.status(), 400);
    let html = refused.text().await.unwrap();
    assert!(html.contains("fiat currency must be") && html.contains(r#"value="Oslo""#));
}

async fn html(client: &Client, path: &str) -> String {
    client.get(path).await.error_for_status().unwrap().text().await.unwrap()
}

/// The permlinks of the orders on a page of the book.
async fn listed(client: &Client, path: &str) -> Vec<String> {
    let html = html(client, path).await;
    let ids = html.split(r#"<a id="by."#).skip(1).filter_map(|rest| rest.split('"').next());
    ids.map(|id| id.rsplit('.').next().unwrap().to_owned()).collect()
}

/// Where the link with this id leads.
async fn link(client: &Client, path: &str, id: &str) -> Option<String> {
    let html = html(client, path).await;
    let (_, rest) = html.split_once(&format!(r#"<a id="{id}""#))?;
    let target = rest.split_once(r#"href=""#)?.1.split('"').next()?;
    Some(target.replace("&amp;", "&").replace("&#38;", "&"))
}

#[tokio::test]
async fn a_person_finds_orders_by_part_of_a_word_and_without_accents() {
    let town = Town::new(TestDatabase::sqlite()).await;
    for (permlink, region, method) in [
        ("mx", "Ciudad de México", "Bank transfer"),
        ("pl", "Łódź", "cash_in_person"),
        ("de", "Gießen", "Überweisung"),
    ] {
        town.list("ann", permlink, json!({"location_region": region, "payment_methods": [method]}));
    }
    let client = town.serve().await;
    for (query, expected) in [
        ("payment_methods=bank", &["mx"][..]),
        ("payment_methods=Cash+in+person", &["pl"]),
        ("payment_methods=uberw,+BANK_TRANSFER", &["de", "mx"]),
        ("payment_methods=ba", &["mx"]),
        ("payment_methods=banker", &[]),
        ("location_region=mexico", &["mx"]),
        ("location_region=ciudad++de+MÉXICO", &["mx"]),
        ("location_region=lodz", &["pl"]),
        ("location_region=giessen", &["de"]),
    ] {
        assert_eq!(listed(&client, &format!("/market?{query}")).await, expected, "{query}");
    }
    for exact in ["payment_methods=bank", "location_region=mexico"] {
        assert_eq!(client.json(&format!("/v1/orderbook?{exact}")).await["items"], json!([]));
    }
}

#[tokio::test]
async fn a_barter_reads_as_the_side_that_lists_it() {
    let town = Town::new(TestDatabase::sqlite()).await;
    for (side, goods) in [("sell", "Honey"), ("buy", "Firewood")] {
        let barter = json!({
            "side": side, "asset": "BARTER", "accepted_assets": ["XMR"], "specific_barter_title": goods,
        });
        town.list("ann", side, barter);
    }
    let client = town.serve().await;
    let buyers = html(&client, "/market?side=buy").await;
    assert!(buyers.contains("Buying</span> <bdi>XMR with Honey") && !buyers.contains("Selling"));
    let sellers = html(&client, "/market?side=sell").await;
    assert!(
        sellers.contains("Selling</span> <bdi>XMR for Firewood") && !sellers.contains("Buying")
    );
}

#[tokio::test]
async fn an_order_leaves_the_pages_before_its_cancellation_is_final() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.list("ann", "gone", json!({"terms": "Soon to be gone"}));
    let client = town.serve().await;
    let mut stream = client.listen("/v1/orderbook/stream").await;
    stream.next().await;
    town.post("ann", "order_cancel", json!({"permlink": "gone"}));
    town.cluster.produce();
    assert_eq!(stream.next().await["event"], "order_removed");

    assert_eq!(listed(&client, "/market").await, [""; 0]);
    assert!(!html(&client, "/market/traders/ann").await.contains("Soon to be gone"));
    assert_eq!(client.json("/v1/orderbook").await["items"][0]["permlink"], "gone");
}

#[tokio::test]
async fn a_page_is_live_only_while_blocks_arrive() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    let mut changes = client.listen("/market/changes").await;
    assert_eq!(changes.next().await["data"], json!({"is_live": true}));

    town.cluster.clock.advance(Duration::from_mins(10));
    assert_eq!(changes.next().await["data"], json!({"is_live": false}));
    assert!(html(&client, "/market").await.contains("Behind the chain"));
    town.settle(&client).await;
    assert_eq!(changes.next().await["data"], json!({"is_live": true}));
}

#[tokio::test]
async fn only_an_account_that_market_has_met_has_a_page() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.post("ben", "profile", json!({"display_name": "Ben"}));
    town.list("ann", "first", json!({}));
    let client = town.serve().await;
    for (name, status) in [("ann", 200), ("ben", 200), ("nobody", 404), ("@Ann", 200)] {
        assert_eq!(client.get(&format!("/market/traders/{name}")).await.status(), status, "{name}");
    }
}

#[tokio::test]
async fn the_way_back_keeps_the_filters_and_the_page() {
    let town = Town::new(TestDatabase::sqlite()).await;
    for number in 0..120 {
        let currency = ["EUR", "USD"][number % 2];
        let owner = ["ann", "ben", "cat", "a-z", "a1b"][number % 5];
        town.list(owner, &format!("n{number}"), json!({"fiat_currency": currency}));
        town.cluster.produce();
    }
    let client = town.serve().await;
    let first = "/market?fiat_currency=EUR&sort=trades";
    assert_eq!(link(&client, first, "previous").await, None);
    let second = link(&client, first, "next").await.unwrap();
    let third = link(&client, &second, "next").await.unwrap();
    assert_eq!(listed(&client, &third).await.len(), 10);
    assert_eq!(link(&client, &third, "previous").await.unwrap(), second);
    assert_eq!(link(&client, &second, "previous").await.unwrap(), first);

    let trader = link(&client, &third, "by.ann.n0").await.unwrap();
    assert_eq!(link(&client, &trader, "back").await.unwrap(), third);
}
