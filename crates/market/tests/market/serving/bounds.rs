//! No one can make a response as large as they like.

use gangway_core::db::Sql;
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use serde_json::{Value, json};

use super::client::open_tables;
use super::town::{Town, column};

const MAX_LIST_BYTES: usize = 2 << 20;

/// Stores rows directly, since so many ops would take long to sign.
async fn store(town: &Town, statements: impl IntoIterator<Item = Sql>) {
    let db = open_tables(&town.store).await;
    let mut tx = db.write().await.unwrap();
    for statement in statements {
        tx.execute(statement).await.unwrap();
    }
    tx.commit().await.unwrap();
    db.close().await;
}

macro_rules! counting_to {
    ($last:literal, $insert:literal $(, $value:expr)*) => {
        sql!(
            concat!(
                "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ",
                $last, ") ", $insert, " FROM numbers"
            )
            $(, $value)*
        )
    };
}

test_on_both_databases! {
    async fn a_review_comes_with_its_newest_twenty_responses(database: TestDatabase) {
        let town = Town::new(database).await;
        town.list("ann", "first", json!({}));
        town.get_acquainted("ben", "ann", "first");
        town.post("ben", "feedback", json!({"subject": "ann", "rating": 5}));
        let client = town.serve().await;
        let review = client.json("/v1/accounts/ann/feedback").await["items"][0]["source_trx_id"].take();
        for number in 1..=25 {
            town.post("ann", "feedback_response", json!({"feedback_trx_id": review, "comment": number.to_string()}));
            if number % 5 == 0 {
                town.cluster.produce();
            }
        }
        town.settle(&client).await;
        for path in ["/v1/accounts/ann/feedback", "/v1/accounts/ben/feedback-given"] {
            let responses = json!({"items": client.json(path).await["items"][0]["responses"]});
            let newest: Value = (6..=25).rev().map(|number: u8| number.to_string()).collect();
            assert_eq!(column(&responses, "comment"), newest, "{path}");
        }
    }

    async fn a_busy_trader_s_rating_follows_each_new_review_and_flag(database: TestDatabase) {
        let town = Town::new(database).await;
        let client = town.serve().await;
        let counted = async || {
            client.json("/v1/accounts/buyer1/feedback-given").await["items"][0]["subject_reputation"]["count"].take()
        };
        store(&town, [counting_to!(
            200,
            "INSERT INTO market_reviews
                 (id, reviewer, subject, rating, order_permlink, trx_id, created_at, changed_block)
             SELECT n, 'buyer' || n, 'ann', 5, 'first', 'f' || n, n, 0"
        )]).await;
        assert_eq!([counted().await, counted().await], [200, 200]);
        store(&town, [sql!(
            "INSERT INTO market_reviews
                 (id, reviewer, subject, rating, order_permlink, trx_id, created_at, changed_block)
             VALUES (201, 'ben', 'ann', 5, 'first', 'e', 201, 0)"
        )]).await;
        assert_eq!(counted().await, 201);
        store(&town, [sql!(
            "INSERT INTO market_flags (subject, other, kind, raised_at, changed_block)
             VALUES ('ann', 'ben', 'pile_on', 0, 1)"
        )]).await;
        assert_eq!(counted().await, 200);
    }

    async fn a_list_that_anyone_can_fill_is_cut_at_its_less_useful_end(database: TestDatabase) {
        let town = Town::new(database).await;
        let client = town.serve().await;
        store(&town, [
            counting_to!(
                3000,
                "INSERT INTO market_read_markers (account, peer, order_permlink, last_read_at)
                 SELECT 'ann', 'peer' || n, $1, n",
                "\u{1}".repeat(256)
            ),
            counting_to!(
                12000,
                "INSERT INTO market_reviews
                     (id, reviewer, subject, rating, order_permlink, trx_id, created_at, changed_block)
                 SELECT n, 'buyer' || n, 'ann', 5, 'first', $1 || n, n, 0",
                "f".repeat(35)
            ),
            counting_to!(
                2000,
                "INSERT INTO market_instances (origin, operator_account, registered_at)
                 SELECT 'https://' || n || $1, 'flood' || n, 1800000000000 + n",
                ".example".repeat(900)
            ),
        ]).await;
        town.settle(&client).await;
        let get = async |path| {
            let body = client.get(path).await.error_for_status().unwrap().bytes().await.unwrap();
            assert!((MAX_LIST_BYTES - 10_000..MAX_LIST_BYTES + 1_000).contains(&body.len()), "{path}: {}", body.len());
            serde_json::from_slice::<Value>(&body).unwrap()
        };
        assert_eq!(get("/v1/chat-read-state/ann").await["items"][0]["peer"], "peer3000");
        let receipt = get("/v1/accounts/ann/reputation-receipt").await;
        assert_eq!(receipt["summary"]["count_included"], 12_000);
        assert_eq!(receipt["rows"].as_array().unwrap().last().unwrap()["reviewer"], "buyer12000");
        let directory = get("/v1/instances").await;
        assert_eq!(directory["instances"].as_array().unwrap().last().unwrap()["operator_account"], "morphit");
    }
}

#[tokio::test]
async fn a_snapshot_has_the_newest_fifty_early_copies() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.list("ann", "first", json!({}));
    let client = town.serve().await;
    let path = "/v1/chat/ann/ben/stream";
    let mut listener = client.listen(path).await;
    // Only 50 unanswered messages are stored. The others stay as early copies.
    for number in 1..=110 {
        town.write("ben", "ann", "first", &number.to_string());
        if number % 5 == 0 {
            town.cluster.produce();
            let tag = number.to_string();
            while listener.next().await["data"]["header"]["client_tag"] != tag {}
        }
    }
    town.settle(&client).await;
    let headers = column(&client.listen(path).await.next().await["data"], "header");
    let newest = Vec::from_iter((61..=110).map(|it: u8| json!({"client_tag": it.to_string()})));
    assert_eq!(headers.as_array().unwrap()[50..], newest);
}
