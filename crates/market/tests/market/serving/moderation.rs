//! Blocks and cleared flags, as an operator makes them in the console.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::Asset;
use gangway_testkit::Operator;
use gangway_web::Role;
use serde_json::{Value, json};
use tokio::time::{Duration, sleep, timeout};

use super::client::{Client, PATIENCE};
use super::town::{Town, column};

const BLOCKS: &str = "/admin/market/blocks";
const FLAGS: &str = "/admin/market/flags";

fn operator(client: &Client, role: Role) -> Operator {
    Operator::new(client.running.public_origin(), role, "default")
}

/// Waits until the book has `expected` in this field of its orders.
async fn book_shows(client: &Client, field: &str, expected: Value) {
    let mut shown = Value::Null;
    let waiting = async {
        while shown != expected {
            sleep(Duration::from_millis(20)).await;
            shown = column(&client.json("/v1/orderbook").await, field);
        }
    };
    let outcome = timeout(PATIENCE, waiting).await;
    assert!(outcome.is_ok(), "the book shows {shown}, and not {expected}");
}

fn block_on_chain(town: &Town, account: &str, action: &str) {
    let block = json!({"v": 1, "blocked": account, "action": action, "reason": "sp\u{200b}am"});
    town.post("morphit", "operator_block", block);
}

test_on_both_databases! {
    async fn of_an_op_and_a_local_decision_the_later_one_counts(store: TestDatabase) {
        let town = Town::new(store).await;
        town.list("ann", "first", json!({}));
        town.list("ben", "second", json!({}));
        block_on_chain(&town, "ben", "block");
        let client = town.serve_console(town.env()).await;
        town.settle(&client).await;
        book_shows(&client, "account", json!(["ann"])).await;

        let mut admin = operator(&client, Role::Admin);
        let page = admin.open(BLOCKS).await;
        page.assert_shows(&["@ben spam On the chain"]);
        let form = [("account", " @Ann "), ("reason", "<b>scam")];
        assert_eq!(operator(&client, Role::Staff).submit_with(&page, BLOCKS, &form).await.status, 403);
        let blocked = admin.submit_with(&page, BLOCKS, &form).await;
        blocked.assert_shows(&["@ann is blocked.", "scam Here"]);
        blocked.assert_hides(&["<b>", "check the spelling"]);
        admin.submit(&blocked, "/admin/market/blocks/ben/lift").await;
        book_shows(&client, "account", json!(["ben"])).await;
        assert_eq!(client.json("/v1/orders/ann").await["items"], json!([]));
        let status = client.json("/v1/operator-blocks/by-blocked/ann").await;
        assert_eq!([&status["since_trx_id"], &status["reason"]], ["local", "<b>scam"]);
        let status = client.json("/v1/operator-blocks/by-blocked/ben").await;
        assert_eq!(status, json!({"account": "ben", "blocked": false}));

        town.wait(Duration::from_secs(6));
        block_on_chain(&town, "ben", "block");
        town.settle(&client).await;
        book_shows(&client, "account", json!([])).await;
        let list = client.json("/v1/operator-blocks/by-operator/morphit").await;
        assert_eq!(column(&list, "blocked"), json!(["ben", "ann"]));

        let page = admin.open(BLOCKS).await;
        let typo = admin.submit_with(&page, BLOCKS, &[("account", "anne")]).await;
        typo.assert_shows(&["check the spelling"]);
        let refused = admin.submit_with(&typo, BLOCKS, &[("account", "a b"), ("reason", "kept")]).await;
        assert!(refused.status == 400 && refused.body.contains(r#"value="kept""#));
    }

    async fn a_cleared_flag_counts_the_reviews_again_for_both_accounts(store: TestDatabase) {
        let town = Town::new(store).await;
        for name in ["twin-one", "twin-two"] {
            town.cluster.devnet.create_account("ann", name).unwrap();
            town.cluster.devnet.transfer("ann", name, Asset::blurt(500_000), "").unwrap();
            town.list(name, name, json!({}));
        }
        town.get_acquainted("twin-one", "twin-two", "twin-two");
        for (reviewer, subject) in [("twin-one", "twin-two"), ("twin-two", "twin-one")] {
            let review = json!({"subject": subject, "rating": 5, "order_permlink": subject});
            town.post(reviewer, "feedback", review);
        }
        let client = town.serve_console(town.env()).await;
        town.settle(&client).await;
        book_shows(&client, "feedback_count", json!([0, 0])).await;

        let mut admin = operator(&client, Role::Admin);
        admin.open(&format!("{FLAGS}?account=ben")).await.assert_shows(&["No flags"]);
        let mut page = admin.open(&format!("{FLAGS}?account=@Twin-One")).await;
        page.assert_shows(&["@twin-one @twin-two related", "1 review, 0 trades"]);
        for (is_cleared, button, count) in [("true", "Restore", 1), ("false", "Clear", 0)] {
            let flag = [("subject", "twin-one"), ("other", "twin-two"), ("kind", "related")];
            page = admin.submit_with(&page, FLAGS, &[&flag[..], &[("is_cleared", is_cleared)]].concat()).await;
            page.assert_shows(&[&format!("{button} related for @twin-two and @twin-one")]);
            book_shows(&client, "feedback_count", json!([count, count])).await;
            let reviews = client.json("/v1/accounts/twin-one/feedback").await;
            assert_eq!(reviews["summary"]["count"], count);
        }
    }
}
