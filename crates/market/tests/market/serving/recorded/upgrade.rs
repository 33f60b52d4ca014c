//! The second corpus again, with tables that are derived from the log alone.

use std::sync::atomic::Ordering::SeqCst;

use gangway_core::config::Config;
use gangway_core::db::{Access, Database, Migrations};
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_market::{Digest, Settings};
use gangway_testkit::lines;
use reqwest::Method;

use super::compare::text;
use super::second::Run;
use super::stand_ins::CORPUS;
use crate::serving::client::{eventually, open_tables, tables_url};

const SCHEMA_OF_0_1_0: Migrations = Migrations::new(
    "market",
    &[
        include_str!("../../../../migrations/001_log_and_tables.sql"),
        include_str!("../../../../migrations/002_probes.sql"),
        include_str!("../../../../migrations/003_rejections.sql"),
        include_str!("../../../../migrations/004_sweeps.sql"),
    ],
);

/// Waits until the tables are derived with the run's settings.
async fn digest(run: &Run, db: &Database) -> Digest {
    let settings = Settings::read(&mut Config::new(run.env.clone())).unwrap();
    eventually(async || Digest::of(db, &settings).await.ok()).await
}

/// Gives `store` the schema of 0.1.0, with the log and the cursor of `synced`. The ops have no
/// verdicts, as those without a handler had none.
async fn write_as_0_1_0(store: &TestDatabase, synced: &Database) {
    let old = Database::open(&tables_url(store), Access::Guest, &[SCHEMA_OF_0_1_0]).await.unwrap();
    let (mut tx, from) = (old.write().await.unwrap(), &mut synced.read().await.unwrap());
    tx.copy_table("market_log", from).await.unwrap();
    tx.execute(sql!("UPDATE market_log SET status = NULL, reason = NULL")).await.unwrap();
    let cursor =
        sql!("SELECT block, block_id, block_time, chain_id, first_block FROM market_cursor");
    let (block, id, time, chain, first): (u32, String, i64, String, u32) =
        from.one(cursor).await.unwrap();
    let cursor = sql!(
        "UPDATE market_cursor SET block = $1, block_id = $2, block_time = $3, chain_id = $4,
             first_block = $5, caught_up = 1, generation = 1, derived_with = '1:settings'",
        block,
        id,
        time,
        chain,
        first
    );
    tx.execute(cursor).await.unwrap();
    tx.commit().await.unwrap();
    old.close().await;
}

test_on_both_databases! {
    async fn a_rebuild_with_every_node_and_explorer_down_keeps_the_digest_and_what_is_local(
        store: TestDatabase
    ) {
        let mut run = Run::start("", &store, None).await;
        run.check_verdicts(&store, run.last_block).await;
        let order = run.client.json("/v1/orderbook").await["items"][0].take();
        let path = format!("/v1/orders/{}/{}", text(&order["account"]), text(&order["permlink"]));
        let view = run.client.request(Method::POST, &format!("{path}/view"));
        view.send().await.unwrap().error_for_status().unwrap();
        let db = open_tables(&store).await;
        let before = digest(&run, &db).await;

        run.stand_ins.is_node_down.store(true, SeqCst);
        run.stand_ins.is_outside_down.store(true, SeqCst);
        let mut tx = db.write().await.unwrap();
        tx.execute(sql!("UPDATE market_orders SET fee_status = 'missing'")).await.unwrap();
        tx.execute(sql!("DELETE FROM market_external_fees")).await.unwrap();
        tx.execute(sql!("UPDATE market_cursor SET derived_with = 'another release'")).await.unwrap();
        tx.commit().await.unwrap();

        assert_eq!(digest(&run, &db).await, before);
        assert_eq!(run.client.json(&format!("{path}/views")).await["count"], 1);
        run.assert_no_differences();
    }

    async fn a_database_of_the_first_release_gets_the_new_state_from_its_log(store: TestDatabase) {
        let other = TestDatabase::sqlite();
        let mut fresh = Run::start("", &other, None).await;
        fresh.check_verdicts(&other, fresh.last_block).await;
        let synced = open_tables(&other).await;
        let expected = digest(&fresh, &synced).await;
        write_as_0_1_0(&store, &synced).await;

        let mut upgraded = Run::start("", &store, None).await;
        assert_eq!(digest(&upgraded, &open_tables(&store).await).await, expected);
        let is_new_state = |name: &str| {
            ["chat-", "settings/", "conversations/", "blocks/", "bids/", "operators", "payment-"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let recorded = lines(&format!("{CORPUS}/http.jsonl")).into_iter();
        upgraded.check_lines(recorded.filter(|line| is_new_state(text(&line["name"])))).await;
        upgraded.assert_no_differences();
    }
}
