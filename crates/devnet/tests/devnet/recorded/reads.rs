//! Every recorded read call and malformed request.

use gangway_devnet::Outage;
use serde_json::json;

use super::*;

/// Witnesses are not modelled, and blocks outside 65 to 81 were not recorded in a row.
const NOT_REPLAYED: [&str; 10] = [
    "get_witness_schedule",
    "database_api.get_witness_schedule",
    "get_active_witnesses",
    "get_witness_by_account",
    "get_block_first",
    "block_api.get_block_first",
    "get_block_other_operations",
    "block_api.get_block_other_operations",
    "get_block_hidden_extension",
    "block_api.get_block_hidden_extension",
];

/// These tell of the recorded chain's own history, economy or build, so only their shape can match.
const SAME_SHAPE: [&str; 13] = [
    "get_chain_properties_genesis_defaults",
    "get_version",
    "database_api.get_version",
    "get_dynamic_global_properties",
    "database_api.get_dynamic_global_properties",
    "get_account_count",
    "get_accounts_existing",
    "get_accounts_mixed",
    "get_accounts_null_holds_pending_burn",
    "get_accounts_null_after_block",
    "lookup_accounts",
    "lookup_account_names",
    "database_api.find_accounts",
];

/// The value with each leaf replaced by its type. Nodes quote large numbers, so digits are numbers.
pub(super) fn shape(value: &Value) -> Value {
    match value {
        Value::Object(members) => members.iter().map(|(k, v)| (k.clone(), shape(v))).collect(),
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::String(text) if text.parse::<u128>().is_err() => {
            json!(text.split_once(' ').map_or("string", |(_, symbol)| symbol))
        }
        Value::String(_) | Value::Number(_) => json!("number"),
        Value::Bool(_) => json!("bool"),
        Value::Null => Value::Null,
    }
}

/// The chain as it stood when a case was recorded, as nearly as the recorded blocks reach.
fn chain_for(case: &str) -> Devnet {
    let (head, next_is_pending) = match case {
        "get_accounts_before_creation" => (67, false),
        "get_accounts_pending_creation" | "get_accounts_null_holds_pending_burn" => (67, true),
        "get_accounts_fresh" | "get_accounts_null_after_block" => (68, false),
        "get_accounts_after_join" => (70, false),
        _ => (81, false),
    };
    let mut genesis = genesis_before_blocks();
    let longest = "abcdefghijklmnop";
    genesis.accounts.push(GenesisAccount::new(longest, "unused", Default::default()));
    let devnet = Devnet::new(genesis);
    for block in blocks() {
        match block.header.number() {
            number if number <= head => devnet.push_block(block).unwrap(),
            number if number == head + 1 && next_is_pending => {
                devnet.push(block.transactions[0].clone()).unwrap();
            }
            _ => {}
        }
    }
    devnet
}

#[test]
fn every_read_gets_the_recorded_reply() {
    for case in lines("chain/rpc.jsonl") {
        let name = case["name"].as_str().unwrap();
        if NOT_REPLAYED.contains(&name) {
            continue;
        }
        let node = chain_for(name).node();
        node.disable_history();
        if name == "database_busy" {
            node.fail(Outage::Busy);
        }
        let (mut ours, real) = (ask(&node, &case), &case["response"]);
        let (result, real_result) =
            (ours.get("result").cloned().unwrap_or_default(), real.get("result"));

        match name {
            _ if SAME_SHAPE.contains(&name) => assert_eq!(shape(&ours), shape(real), "{name}"),
            "get_config" => {
                for (key, value) in result.as_object().unwrap() {
                    assert_eq!(value, &real["result"][key], "{key}");
                }
            }
            "get_methods" => {
                let known = real_result.unwrap().as_array().unwrap();
                assert!(result.as_array().unwrap().iter().all(|method| known.contains(method)));
            }
            "get_accounts_17_chars" => assert_eq!(result[0]["name"], real["result"][0]["name"]),
            "batch" => {
                let (ours, real) = (ours.as_array().unwrap(), real.as_array().unwrap());
                assert_eq!(ours.len(), real.len());
                ours.iter().zip(real).for_each(|(a, b)| assert_same_reply(a, b, &case["name"]));
            }
            _ => {
                // An account's id counts the accounts before it, and we start with fewer.
                if let Some(id) = ours.pointer_mut("/result/0/id") {
                    id.clone_from(&real["result"][0]["id"]);
                }
                assert_same_reply(&ours, real, &case["name"]);
            }
        }
    }
}
