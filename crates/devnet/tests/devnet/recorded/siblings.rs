//! Holds the devnet's Hive and Steem to replies of those chains' nodes.

use gangway_graphene::operations::TransferToVesting;
use gangway_graphene::{Asset, Network};
use gangway_testkit::json as recording;
use serde_json::json;

use super::reads::shape;
use super::*;
use crate::support::{START, call, tick};

fn real(network: Network, file: &str) -> Value {
    recording(&format!("mainnet/{network}/{file}.json"))["result"].take()
}

fn devnet_of(network: Network) -> Devnet {
    Devnet::start(Genesis { chain_id: network.mainnet_id(), ..Genesis::of(network) }, START)
}

#[test]
fn properties_and_accounts_have_the_recorded_members() {
    for (network, year) in [(Network::Hive, ".2023"), (Network::Steem, "")] {
        let node = devnet_of(network).node();
        for method in ["get_dynamic_global_properties", "get_chain_properties", "get_version"] {
            let method = format!("condenser_api.{method}");
            let expected = shape(&real(network, &format!("{method}{year}")));
            assert_eq!(shape(&call(&node, &method, json!([]))), expected, "{network} {method}");
        }
        let ours = call(&node, "condenser_api.get_accounts", json!([["join"]]))[0].take();
        let mut theirs = real(network, "condenser_api.get_accounts")[0].take();
        // These hold what their owner chose.
        for path in ["/json_metadata", "/posting_json_metadata", "/posting", "/witness_votes"] {
            *theirs.pointer_mut(path).unwrap() = ours.pointer(path).unwrap().clone();
        }
        assert_eq!(shape(&ours), shape(&theirs), "{network}");
        for path in ["/memo_key", "/active/key_auths/0/0"] {
            let [ours, theirs] =
                [&ours, &theirs].map(|it| it.pointer(path).unwrap().as_str().unwrap());
            assert_eq!(ours[..3], theirs[..3]);
        }
    }
}

#[test]
fn every_constant_is_one_that_a_real_node_reports() {
    for (network, files) in [
        (Network::Hive, &["condenser_api.get_config.2023", "database_api.get_config"][..]),
        (Network::Steem, &["condenser_api.get_config"]),
    ] {
        let configs: Vec<_> = files.iter().map(|file| real(network, file)).collect();
        let ours = call(&devnet_of(network).node(), "condenser_api.get_config", json!([]));
        for (key, value) in ours.as_object().unwrap() {
            assert!(configs.iter().any(|real| real[key] == *value), "{key} is not {value}");
        }
    }
}

/// A block's shape, with that of the first transaction of one such operation for all of them.
fn block_shape(block: &Value, operation: &str) -> Value {
    let is_wanted = |it: &&Value| {
        let [only] = &it["operations"].as_array().unwrap()[..] else { return false };
        only[0] == operation || only["type"] == format!("{operation}_operation")
    };
    let mut shown =
        block["transactions"].as_array().unwrap().iter().find(is_wanted).unwrap().clone();
    if let Some(memo) = shown.pointer_mut("/operations/0/1/memo") {
        *memo = json!("");
    }
    let mut block = block.clone();
    block["transactions"] = shown;
    block["transaction_ids"] = block["transaction_ids"][0].take();
    assert!(block["signing_key"].as_str().unwrap().starts_with("STM"));
    shape(&block)
}

#[test]
fn blocks_have_the_recorded_shapes() {
    let [hive, steem] = [Network::Hive, Network::Steem].map(|network| {
        let (devnet, amount) = (devnet_of(network), Asset { units: 1, symbol: network.coin() });
        devnet.transfer("alice", "join", amount, "").unwrap();
        devnet.send(TransferToVesting { from: "bob".into(), to: "join".into(), amount }).unwrap();
        (devnet.node(), tick(&devnet))
    });
    let ours = call(&hive.0, "block_api.get_block", json!({"block_num": hive.1}))["block"].take();
    let theirs = real(Network::Hive, "block_api.get_block.3286849")["block"].take();
    for operation in ["transfer", "transfer_to_vesting"] {
        assert_eq!(block_shape(&ours, operation), block_shape(&theirs, operation));
    }
    let nai = "/transactions/1/operations/0/value/amount/nai";
    assert_eq!(ours.pointer(nai), theirs.pointer(nai));

    let ours = call(&steem.0, "condenser_api.get_block", json!([steem.1]));
    let ours = block_shape(&ours, "transfer");
    let theirs = lines("mainnet/steem/condenser_api.get_block.2020-2022.jsonl");
    let mut with_transfers =
        theirs.iter().filter(|it| it.to_string().contains(r#":[["transfer","#));
    assert!(with_transfers.any(|it| block_shape(&it["result"], "transfer") == ours));
}

#[test]
fn a_real_hive_transfer_is_admitted_under_its_real_id() {
    let line = lines("mainnet/hive/signed-transactions.2024.jsonl").pop().unwrap();
    let mut genesis =
        Genesis { chain_id: Network::Hive.mainnet_id(), ..Genesis::of(Network::Hive) };
    let funds = genesis.accounts[0].balance;
    genesis.accounts =
        ["splinterboost", "bluehy20"].map(|it| GenesisAccount::new(it, "", funds)).into();
    let key = line["signing_keys"][0].as_str().unwrap().replacen("STM", "BLT", 1).parse().unwrap();
    genesis.accounts[0].profile.authorities.active.key_auths = [(key, 1)].into();
    let trx = &line["transaction"];
    genesis.foreign_anchors =
        [(read(&trx["ref_block_num"]), read(&trx["ref_block_prefix"]))].into();
    let expiration: ChainTime = read(&trx["expiration"]);
    let devnet = Devnet::start(genesis, ChainTime::from_unix(expiration.unix() - 30));

    call(&devnet.node(), "network_broadcast_api.broadcast_transaction", json!({"trx": trx}));
    assert_eq!(devnet.pending()[0].id(), read(&line["id"]));
}
