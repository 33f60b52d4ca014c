//! Makes this release's fixture.

use std::fs;
use std::path::Path;

use gangway_core::testing::TestDatabase;
use gangway_graphene::Asset;
use serde_json::json;
use tempfile::NamedTempFile;

use super::{ADMIN, FILES, FIXTURES, LEFT_OPEN, PASSWORD, command, run, survey};
use crate::support::{
    Process, Site, Visitor, eventually, list_an_order, now, outcome, pay, post_to_market,
};

#[tokio::test]
#[ignore = "it is run once, at a release"]
async fn write_the_fixture() {
    let folder = Path::new(FIXTURES).join(env!("CARGO_PKG_VERSION"));
    assert!(!folder.exists(), "this release has its fixture");
    let site = Site::brisk(TestDatabase::sqlite()).await;
    let password = NamedTempFile::new().unwrap();
    fs::write(&password, PASSWORD).unwrap();
    let mut create = command(&site, &format!("user create {ADMIN} --role admin --password-stdin"));
    outcome(create.stdin(password.reopen().unwrap())).await.unwrap();
    run(&site, "user create customer@example.org --role customer").await;

    let mut server = Process::listening(&mut command(&site, "serve")).await;
    trade(&site).await;
    run(&site, "invitations new --uses 2 --days 0 --note meetup").await;
    run(&site, "market block alice --reason spam").await;
    let said = survey(&site).await;
    assert!(server.terminate().await.success());

    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("said.json"), format!("{said:#}\n")).unwrap();
    let store = Path::new(site.store.url().strip_prefix("sqlite://").unwrap());
    for name in FILES {
        let file = store.with_file_name(name);
        assert!(!file.with_extension("db-wal").exists());
        fs::copy(file, folder.join(name)).unwrap();
    }
}

/// Leaves an order that is complete, one in review and one that is open, a transfer that names no
/// order, and a trader with a listing, a profile and an op that was rejected.
async fn trade(site: &Site) {
    let (devnet, origin) = (&site.devnet, &site.origin());
    let advance = || _ = devnet.produce_block(now());
    post_to_market(devnet, "profile", &json!({"display_name": "Bob’s bureau"}));
    post_to_market(devnet, "order_cancel", &json!({"permlink": "never-listed"}));
    list_an_order(devnet, "btc-for-euros");

    // On so quick a chain, the scan can pass the head that Join read a moment ago.
    let order = async |name| {
        let visitor = Visitor::try_to_order(origin, name).await.unwrap();
        let ask = async || visitor.try_for_instructions().await.ok();
        let instructions = eventually("instructions", ask).await;
        (visitor, instructions)
    };
    let (settled, instructions) = order("settled").await;
    pay(devnet, &instructions);
    devnet.transfer("alice", "join", Asset::blurt(5_000), "a gift").unwrap();
    settled.sees("/provisioning/status", "complete", advance).await;

    let (reviewed, instructions) = order("reviewed").await;
    let memo = instructions["memo"].as_str().unwrap();
    devnet.transfer("alice", "join", Asset::blurt(1_000_000), memo).unwrap();
    reviewed.sees("/status", "manual_review", advance).await;

    order(LEFT_OPEN).await;
    let has_all = async || (run(site, "market ops").await.lines().count() == 3).then_some(());
    eventually("the ops", has_all).await;
}
