//! What the pages make of strangers' text. How they look is tested in a browser, in `e2e/`.

use gangway_core::testing::TestDatabase;
use serde_json::json;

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
