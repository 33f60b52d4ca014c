//! Market's pages in the console.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_testkit::Operator;
use gangway_web::Role;
use serde_json::json;

use super::client::Client;
use super::town::Town;

fn staff(client: &Client, tenant: &str) -> Operator {
    Operator::new(client.running.public_origin(), Role::Staff, tenant)
}

test_on_both_databases! {
    async fn rejected_ops_are_listed_with_their_reasons(store: TestDatabase) {
        let town = Town::new(store).await;
        town.list("ann", "good", json!({}));
        town.list("cat", "bad", json!({"side": "<b>sideways"}));
        for number in 0..50 {
            town.post("ben", "order_cancel", json!({"permlink": format!("none-{number}")}));
            // A block takes only a few ops from one account.
            town.cluster.produce();
        }
        let client = town.serve_console(town.env()).await;
        town.settle(&client).await;

        let mut viewer = staff(&client, "default");
        viewer.open("/admin").await.assert_shows(&["All clear", "Index In sync", "Rejected ops 51"]);
        viewer.open("/admin/market/sync").await.assert_shows(&["2 blocks behind", "Answering"]);
        let first = viewer.open("/admin/market/rejected").await;
        first.assert_shows(&["target_not_found · 50", "side_invalid · 1", "none-49", "@ben"]);
        first.assert_hides(&["@cat"]);
        for path in [&first.next_page().unwrap(), "/admin/market/rejected?reason=side_invalid"] {
            let rest = viewer.open(path).await;
            rest.assert_shows(&["morphit_order_v1", "sideways", "side_invalid @cat"]);
            rest.assert_hides(&["<b>", "@ben", "@ann", "Next page"]);
        }
        for query in ["after=1.2", "after=a.b.c", "reason=%00"] {
            assert_eq!(viewer.open(&format!("/admin/market/rejected?{query}")).await.status, 400);
        }
        assert_eq!(staff(&client, "acme").open("/admin/market/rejected").await.status, 403);
    }
}

#[tokio::test]
async fn the_console_works_before_the_first_catch_up_ends() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve_console(town.env().with("BLURT_CHAIN_ID", "0".repeat(64))).await;
    let sync = staff(&client, "default").open("/admin/market/sync").await;
    sync.assert_shows(&["Index 0% Catching up", "The head is not known", "0 of 1", "Left out"]);
}
