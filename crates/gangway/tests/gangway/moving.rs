//! `gangway store switch`, with an order under way.

use gangway_core::testing::TestDatabase;
use serde_json::json;

use crate::support::{
    Process, Site, Visitor, eventually, gangway, now, outcome, pay, post_to_market,
};

async fn switch(from: &TestDatabase, to: &TestDatabase) {
    let store = async |action| {
        outcome(&mut gangway(&["store", action, "--from", from.url(), "--to", to.url()])).await
    };
    let printed = store("switch").await.unwrap();
    assert!(printed.contains("ledger default: intact"), "{printed}");
    assert_eq!(store("compare").await.unwrap(), "No differences.\n");
}

#[tokio::test]
async fn join_and_market_go_from_sqlite_to_postgres_and_back() {
    let site = Site::brisk(TestDatabase::sqlite()).await;
    let (far, back) = (TestDatabase::postgres().await, TestDatabase::sqlite());
    let on = |store: &TestDatabase, line| {
        let mut command = site.with_market(line);
        command.env("DATABASE_URL", store.url());
        command
    };
    let mut server = Process::listening(&mut on(&site.store, "serve")).await;
    let visitor = Visitor::order_at(&site.origin()).await;
    let payment = visitor.instructions().await;
    post_to_market(&site.devnet, "profile", &json!({"display_name": "Trader"}));
    site.devnet.finalize(now());
    let ops = async |store| outcome(&mut on(store, "market ops")).await.unwrap();
    let first =
        eventually("the op", async || Some(ops(&site.store).await).filter(|it| !it.is_empty()));
    let first = first.await;
    server.kill().await;

    // It is paid while nothing serves, and signed for at once, since a switch forgets nothing.
    pay(&site.devnet, &payment);
    switch(&site.store, &far).await;
    let refusal = Process::spawn(&mut on(&site.store, "serve")).fatal_record().await;
    assert!(refusal.contains("was closed by `store switch`"), "{refusal}");
    site.devnet.finalize(now());
    let mut server = Process::listening(&mut on(&far, "serve")).await;
    visitor.sees("/provisioning/status", "complete", || _ = site.devnet.produce_block(now())).await;
    server.kill().await;

    switch(&far, &back).await;
    assert_eq!(ops(&back).await, first);
    let digest = outcome(&mut on(&back, "market digest")).await.unwrap();
    outcome(&mut on(&back, "market rebuild")).await.unwrap();
    assert_eq!(outcome(&mut on(&back, "market digest")).await.unwrap(), digest);
    let _server = Process::listening(&mut on(&back, "serve")).await;
    visitor.sees("/provisioning/status", "complete", || {}).await;
}
