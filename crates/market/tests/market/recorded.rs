//! The corpus gives the recorded verdicts and orders, however it is read.

use std::collections::BTreeSet;

use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, sql, test_on_both_databases};
use gangway_testkit::{Replay, lines};
use serde_json::{Value, json};

use crate::index::Index;

/// The corpus's digest after a sweep, at version 3 of the handlers. Operators compare digests
/// across releases, so this may change only together with `HANDLERS_VERSION`.
const DIGEST: &str = "c7e1cb33b74263c8bda2085022274163f246550215a10a08f25be91e5fc567a8";
const SETTINGS_HASH: &str = "23783a8bba92ab0c998c43b61475be315c8d927ea1afe7257b76394c4a452432";

fn picked(line: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| line[key].clone()).collect()
}

test_on_both_databases! {
    async fn every_op_and_order_ends_as_recorded(store: TestDatabase) {
        let index = Index::of_corpus(&store, &Replay::morphit()).await;

        let verdicts: Vec<(u32, u32, u32, String, Option<String>)> = index
            .all(sql!(
                "SELECT block, trx_in_block, op_in_trx, status, reason FROM market_log
                 WHERE status IS NOT NULL ORDER BY block, trx_in_block, op_in_trx"
            ))
            .await;
        let recorded = lines("morphit/conformance/verdicts.jsonl");
        assert_eq!(verdicts.len(), recorded.len());
        let keys = ["block_num", "trx_in_block", "op_in_trx", "status", "reason"];
        let differing: Vec<_> = (verdicts.iter().zip(&recorded))
            .filter(|(ours, theirs)| json!(ours) != picked(theirs, &keys))
            .map(|(ours, theirs)| format!("{ours:?} is recorded as {theirs}"))
            .collect();
        assert!(differing.is_empty(), "{}", differing.join("\n"));

        let orders: Vec<(String, String, String, String)> =
            index.all(sql!("SELECT account, permlink, status, fee_status FROM market_orders")).await;
        let orders: BTreeSet<_> = orders.iter().map(|order| json!(order).to_string()).collect();
        let keys = ["account", "permlink", "status", "fee_status"];
        let recorded = lines("morphit/conformance/orders.jsonl");
        assert_eq!(orders, recorded.iter().map(|it| picked(it, &keys).to_string()).collect());

        let marks: Vec<String> =
            index.all(sql!("SELECT DISTINCT mark FROM market_log WHERE mark IS NOT NULL")).await;
        assert_eq!(marks, ["verified"]);
    }

    async fn block_by_block_ends_as_one_catch_up_on_sqlite_does(store: TestDatabase) {
        let (node, other) = (Replay::morphit(), TestDatabase::sqlite());
        let (first, last) = (node.first_block(), node.last_block());
        let at_once = Index::of_corpus(&other, &node).await;

        node.move_to(first, first);
        let mut live = Index::of_corpus(&store, &node).await;
        for block in first + 1..=last {
            node.move_to(last.min(block + 2), block);
            live.catch_up().await;
            assert_eq!(live.status().indexed_block, block);
        }
        assert_eq!(live.digest().await, at_once.digest().await);
    }

    async fn the_digest_changes_only_with_the_handlers_version(store: TestDatabase) {
        let index = Index::of_corpus(&store, &Replay::morphit()).await;
        index.indexer.force_sweep().await.unwrap();
        let found = index.digest().await;
        assert_eq!([found.digest, found.settings], [DIGEST, SETTINGS_HASH]);
    }

    async fn the_windowed_flags_wait_for_a_sweep(store: TestDatabase) {
        let index = Index::of_corpus(&store, &Replay::morphit()).await;
        let kinds = || index.all::<String>(sql!("SELECT DISTINCT kind FROM market_flags ORDER BY kind"));
        assert_eq!(kinds().await, ["related"]);

        index.indexer.force_sweep().await.unwrap();
        let all = ["pile_on", "reciprocity", "related", "review_concentration", "trade_concentration"];
        assert_eq!(kinds().await, all);
    }
}

#[tokio::test]
async fn blocks_that_cannot_be_proven_give_the_same_state_from_a_quorum() {
    let stores = [(); 2].map(|()| TestDatabase::sqlite());
    let proven = Index::of_corpus(&stores[0], &Replay::morphit()).await;

    let mut blocks = lines("morphit/conformance/blocks.jsonl");
    for block in blocks.iter_mut().skip(1).step_by(2) {
        let unknown = json!({"operations": [["newer_than_our_table", {"note": "\"}{"}]]});
        block["transactions"].as_array_mut().unwrap().push(unknown);
    }
    let blocks = blocks.iter().map(|block| block.to_string().into()).collect();
    let accounts = gangway_testkit::json("morphit/conformance/accounts.json");
    let nodes = Replay::new(blocks, accounts.as_array().unwrap());
    let env =
        Replay::morphit_env().with("BLURT_RPC_NODES", "http://127.0.0.1:1,http://127.0.0.1:2");
    let mut unproven = Index::open(&stores[1], env, nodes, Clock::system()).await;
    unproven.catch_up().await;

    assert_eq!(unproven.digest().await, proven.digest().await);
    assert_eq!(unproven.marks().await, proven.marks().await);
}
