//! `get_account_history` and `get_transaction`.

use gangway_devnet::{Cover, Devnet, Fork, Genesis, Node};
use gangway_graphene::{Asset, Network, TransactionId};
use serde_json::{Value, json};

use crate::support::*;

const HISTORY: &str = "condenser_api.get_account_history";

/// Each entry's number and memo.
fn memos(node: &Node, params: Value) -> Value {
    let entries = call(node, HISTORY, params);
    entries.as_array().unwrap().iter().map(|it| json!([it[0], it[1]["op"][1]["memo"]])).collect()
}

fn lookup(node: &Node, id: TransactionId) -> Value {
    send(node, &request("condenser_api.get_transaction", json!([id.to_string()])))
}

fn error_of(reply: &Value) -> &str {
    reply["error"]["message"].as_str().unwrap_or_else(|| panic!("no error in {reply}"))
}

#[test]
fn on_every_chain_both_follow_a_fork() {
    for network in Network::ALL {
        let devnet = Devnet::start(Genesis::of(network), START);
        let (node, amount) = (devnet.node(), Asset { units: 1, symbol: network.coin() });
        let pay = |memo| (devnet.transfer("alice", "bob", amount, memo).unwrap(), tick(&devnet));
        let first = u8::from(network != Network::Hive);
        let (kept, block) = pay("kept");
        let (dropped, _) = pay("dropped");
        for account in ["alice", "bob"] {
            assert_eq!(
                memos(&node, json!([account, -1, 9])),
                json!([[first, "kept"], [first + 1, "dropped"]])
            );
        }
        assert_eq!(memos(&node, json!(["join", -1, 9])), json!([]));

        devnet.fork(Fork::of_depth(1).discarding()).unwrap();
        pay("later");
        assert_eq!(
            memos(&node, json!(["bob", -1, 9])),
            json!([[first, "kept"], [first + 1, "later"]])
        );
        assert_eq!(lookup(&node, kept)["result"]["block_num"], block);
        assert!(error_of(&lookup(&node, dropped)).contains("Unknown Transaction"));
    }
}

#[test]
fn a_page_ends_at_its_start_and_has_a_limit() {
    let devnet = devnet();
    for memo in ["a", "b", "c", "d"] {
        devnet.transfer("alice", "bob", ONE, memo).unwrap();
    }
    tick(&devnet);
    let node = devnet.node();

    assert_eq!(memos(&node, json!(["bob", -1, 2])), json!([[3, "c"], [4, "d"]]));
    assert_eq!(memos(&node, json!(["bob", 3, 2])), json!([[2, "b"], [3, "c"]]));
    assert_eq!(memos(&node, json!(["nobody", -1, 2])), json!([]));
    for (params, why) in
        [(json!(["bob", -1, 10_001]), "greater than max"), (json!(["bob", 1, 3]), "start must be")]
    {
        assert!(error_of(&send(&node, &request(HISTORY, params))).contains(why));
    }
}

#[test]
fn blurt_lists_a_pending_transfer_under_the_head_block_and_hive_does_not() {
    let [blurt, hive] = [Network::Blurt, Network::Hive].map(|network| {
        let devnet = Devnet::start(Genesis::of(network), START);
        let amount = Asset { units: 1, symbol: network.coin() };
        let id = devnet.transfer("alice", "bob", amount, "").unwrap();
        assert!(lookup(&devnet.node(), id)["result"].is_null());
        (call(&devnet.node(), HISTORY, json!(["bob", -1, 9])), devnet.head().number)
    });
    let entry = &blurt.0[0][1];
    assert_eq!([&entry["block"], &entry["trx_in_block"]], [blurt.1, u32::MAX]);
    assert_eq!(hive.0, json!([]));
}

#[test]
fn a_node_shows_only_what_its_own_blocks_hold() {
    let devnet = devnet();
    let id = devnet.transfer("alice", "bob", ONE, "").unwrap();
    tick(&devnet);
    let [behind, lying] = [devnet.node(), devnet.node()];
    behind.lag(1);
    lying.omit(id, Cover::TrueHeader);

    for node in [behind, lying] {
        assert_eq!(memos(&node, json!(["bob", -1, 9])), json!([]));
        assert!(error_of(&lookup(&node, id)).contains("Unknown Transaction"));
    }
}

#[test]
fn one_node_can_lack_the_plugin() {
    let devnet = devnet();
    let id = devnet.transfer("alice", "bob", ONE, "").unwrap();
    tick(&devnet);
    let [without, with] = [devnet.node(), devnet.node()];
    without.disable_history();

    let typed = request("account_history_api.get_transaction", json!({"id": id.to_string()}));
    assert!(error_of(&send(&without, &typed)).contains("Could not find API"));
    assert!(error_of(&lookup(&without, id)).contains("not enabled"));
    assert_eq!(send(&with, &typed)["result"]["transaction_id"], id.to_string());
}
