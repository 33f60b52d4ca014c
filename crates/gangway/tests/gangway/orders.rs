//! `gangway orders`, beside a running service that carries out what it decides.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::Asset;
use serde_json::Value;

use crate::support::{NEWCOMER, Site, Visitor, eventually, now, outcome};

async fn orders(site: &Site, arguments: &[&str]) -> Result<String, String> {
    outcome(site.subcommand("orders").args(arguments)).await
}

test_on_both_databases! {
    async fn an_overpayment_is_listed_accepted_once_and_booked(store: TestDatabase) {
        let site = Site::new(store).await;
        let _server = site.serve().await;
        let advance = || _ = site.devnet.produce_block(now());
        let visitor = Visitor::order_at(&site.origin()).await;
        let instructions = visitor.instructions().await;
        let memo = instructions["memo"].as_str().unwrap();
        site.devnet.transfer("alice", "join", Asset::blurt(1_000_000), memo).unwrap();
        visitor.sees("/status", "manual_review", advance).await;

        let held: Value =
            serde_json::from_str(&orders(&site, &["held", "--json"]).await.unwrap()).unwrap();
        assert_eq!([&held["amount"], &held["username"]], ["1000.000 BLURT", NEWCOMER]);
        let id = held["id"].as_str().unwrap();
        let complaint = orders(&site, &["refund", id]).await.unwrap_err();
        assert!(complaint.contains("may be an exchange"), "{complaint}");

        assert!(orders(&site, &["accept", memo]).await.unwrap().contains("1000.000 BLURT"));
        let complaint = orders(&site, &["refund", id, "--to", "@alice"]).await.unwrap_err();
        assert!(complaint.contains("consumed already"), "{complaint}");
        visitor.sees("/provisioning/status", "complete", advance).await;
        assert_eq!(orders(&site, &["held"]).await.unwrap(), "");

        let books = eventually("balanced books", async || {
            advance();
            orders(&site, &["reconcile", "--json"]).await.ok()
        });
        let books: Value = serde_json::from_str(&books.await).unwrap();
        assert_eq!(books["takings"][0]["consumed"], "1000.000 BLURT");
    }
}
