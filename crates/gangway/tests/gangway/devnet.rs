//! `gangway devnet`.

use gangway_devnet::{chain_id, key};
use gangway_graphene::operations::Transfer;
use gangway_graphene::{Asset, Dialect, Role, ToJson, Transaction};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Process, client, gangway, now, rpc};

fn spawn(folder: &TempDir) -> Process {
    let arguments = ["devnet", "--port", "0", "--block-ms", "100", "--data"];
    Process::spawn(gangway(&arguments).arg(folder.path()))
}

/// Returns the number of the block that holds it.
async fn pay_bob(url: &str) -> Value {
    let globals = rpc(url, "get_dynamic_global_properties", json!([])).await;
    let anchor = globals["head_block_id"].as_str().unwrap().parse().unwrap();
    let amount = Asset::blurt(1_000);
    let transfer = Transfer { from: "alice".into(), to: "bob".into(), amount, memo: "".into() };
    let signed = Transaction::new(anchor, now().plus_seconds(120), vec![transfer.into()])
        .sign(chain_id(), &[&key("alice", Role::Active)]);
    let signed: Value = serde_json::from_slice(&signed.to_json(Dialect::Condenser)).unwrap();
    rpc(url, "broadcast_transaction_synchronous", json!([signed])).await["block_num"].take()
}

#[tokio::test]
async fn a_block_that_was_shown_survives_a_kill() {
    let folder = TempDir::new().unwrap();
    let mut first = spawn(&folder);
    let url = first.printed("The devnet is at").await;
    let number = pay_bob(&url).await;
    let block = rpc(&url, "get_block", json!([number])).await;
    first.kill().await;

    let mut second = spawn(&folder);
    let url = second.printed("The devnet is at").await;
    assert_eq!(rpc(&url, "get_block", json!([number])).await, block);
    pay_bob(&url).await;
    assert_eq!(
        rpc(&url, "get_accounts", json!([["bob"]])).await[0]["balance"],
        "1000002.000 BLURT"
    );
    assert_eq!(second.terminate().await.code(), Some(0));
}

#[tokio::test]
async fn a_second_devnet_on_one_folder_is_refused() {
    let folder = TempDir::new().unwrap();
    let mut first = spawn(&folder);
    first.printed("The devnet is at").await;

    assert!(spawn(&folder).refusal().await.contains("another devnet is using"));
}

#[tokio::test]
async fn a_block_time_out_of_range_is_a_usage_error() {
    let mut process = Process::spawn(&mut gangway(&["devnet", "--port", "0", "--block-ms", "0"]));
    assert_eq!(process.exit().await.code(), Some(2));
    assert!(process.stderr().contains("100..=10000"));
}

#[tokio::test]
async fn it_serves_history_unless_told_not_to() {
    let folder = TempDir::new().unwrap();
    let mut with = spawn(&folder);
    let url = with.printed("The devnet is at").await;
    let block = pay_bob(&url).await;
    assert_eq!(rpc(&url, "get_account_history", json!(["bob", -1, 1])).await[0][1]["block"], block);

    let mut without = Process::spawn(&mut gangway(&["devnet", "--port", "0", "--no-history"]));
    let method = "condenser_api.get_account_history";
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": ["bob", -1, 1]});
    let reply = client().post(without.printed("The devnet is at").await).json(&call).send().await;
    assert!(reply.unwrap().text().await.unwrap().contains("not enabled"));
}

#[tokio::test]
async fn it_plays_the_chain_that_is_named() {
    let mut hive = Process::spawn(&mut gangway(&["devnet", "--port", "0", "--chain", "hive"]));
    let url = hive.printed("The devnet is at").await;
    let join = &rpc(&url, "get_accounts", json!([["join"]])).await[0];
    assert_eq!(join["hbd_balance"], "1000000.000 HBD");
}
