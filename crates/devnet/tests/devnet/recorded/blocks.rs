//! Recorded blocks go in. The same replies, balances and fork must come out.

use gangway_graphene::Asset;
use serde_json::json;

use super::*;
use crate::support::{balance_from, call, devnet, request};

#[test]
fn blocks_are_served_as_recorded_in_both_dialects() {
    let node = replayed().node();
    for block in lines("chain/blocks.jsonl") {
        let number = &block["block_num"];
        assert_eq!(call(&node, "condenser_api.get_block", json!([number])), block["condenser_api"]);
        let typed = call(&node, "block_api.get_block", json!({"block_num": number}));
        assert_eq!(typed["block"], block["block_api"]);
    }
}

#[test]
fn the_block_that_is_not_utf8_is_served_byte_for_byte() {
    let (node, recording) = (replayed().node(), gangway_testkit::json("chain/block_not_utf8.json"));
    for (api, params) in [("condenser_api", json!([81])), ("block_api", json!({"block_num": 81}))] {
        let real = unhex(&recording[format!("{api}_hex")]);
        let mut request = request(&format!("{api}.get_block"), params);
        request["id"] = parse(&real)["id"].take();
        assert_eq!(post(&node, request.to_string().as_bytes()), real);
    }
}

#[test]
fn each_recorded_transaction_leaves_the_recorded_balances() {
    let recorded = lines("chain/transactions.jsonl");
    let devnet = Devnet::new(genesis_before_blocks());
    let mut compared = 0;
    for block in blocks() {
        for signed in &block.transactions {
            devnet.push(signed.clone()).unwrap();
            let id = json!(signed.id());
            let Some(line) = recorded.iter().find(|line| line["id"] == id) else {
                continue;
            };
            for (name, balance) in line["balances_after"].as_object().unwrap() {
                let (ours, real) = (balance_from(&devnet.node(), name), read::<Asset>(balance));
                assert_eq!(ours, Some(real), "{name} after {}", line["name"]);
            }
            compared += 1;
        }
        devnet.push_block(block).unwrap();
    }
    let in_range = |line: &&Value| (65..=81).contains(&read::<u32>(&line["block_num"]));
    assert_eq!(compared, recorded.iter().filter(in_range).count());
}

#[test]
fn the_recorded_fork_and_expiry_edge_play_out_the_same() {
    let steps = lines("chain/fork.jsonl");
    let start = &steps[0]["response"]["result"];
    let node = Devnet::new(genesis((read(&start["head_block_id"]), read(&start["time"])))).node();

    for step in &steps {
        let (ours, real) = (ask(&node, step), &step["response"]);
        if real["result"].get("head_block_id").is_some() {
            for member in ["head_block_number", "head_block_id", "time"] {
                assert_eq!(ours["result"][member], real["result"][member], "{}", step["name"]);
            }
        } else {
            assert_same_reply(&ours, real, &step["name"]);
        }
    }
}

#[test]
fn finality_trails_within_the_recorded_range() {
    let lag = |line: &Value| read::<u32>(&line["head"]) - read::<u32>(&line["last_irreversible"]);
    let recorded: Vec<u32> = lines("chain/finality.jsonl").iter().map(lag).collect();
    let head = devnet().head();
    assert!(recorded.contains(&(head.number - head.last_final)));
}
