//! Holds the history methods to replies of Blurt's, Steem's and Hive's mainnets.

use gangway_graphene::operations::{Comment, Vote};
use gangway_graphene::{Asset, Network};
use gangway_testkit::json as recording;
use serde_json::json;

use super::reads::shape;
use super::*;
use crate::support::{START, call, tick};

const HISTORY: &str = "condenser_api.get_account_history";

fn after_a_vote() -> (Node, Value) {
    let devnet = Devnet::start(Genesis::default(), START);
    let (author, permlink) = ("alice", "a-post");
    let post = Comment { author: author.into(), permlink: permlink.into(), ..Default::default() };
    devnet.send(post).unwrap();
    let vote =
        Vote { voter: "bob".into(), author: author.into(), permlink: permlink.into(), weight: 1 };
    let id = devnet.send(vote).unwrap();
    tick(&devnet);
    (devnet.node(), json!(id.to_string()))
}

#[test]
fn a_vote_in_blurts_history_has_the_recorded_shape() {
    let ours = call(&after_a_vote().0, HISTORY, json!(["bob", -1, 10]));
    let real = recording("mainnet/blurt/condenser_api.get_account_history.json");
    assert_eq!(shape(&ours[0]), shape(&real["result"][0]));
}

#[test]
fn a_transfer_in_steems_history_has_the_recorded_shape_and_the_time_of_the_block_before() {
    let real = recording("mainnet/steem/condenser_api.get_account_history.exchange.json");
    let real = real["result"].as_array().unwrap();
    let blocks = lines("mainnet/steem/condenser_api.get_block.2018-2019.jsonl");
    let last = &real.last().unwrap()[1];
    let number = |block: &Value| read::<BlockId>(&block["result"]["block_id"]).number();
    let parent = blocks.iter().find(|it| last["block"] == number(it) + 1).unwrap();
    assert_eq!(last["timestamp"], parent["result"]["timestamp"]);

    let devnet = Devnet::start(Genesis::of(Network::Steem), START);
    devnet.transfer("alice", "bob", Asset { units: 1, symbol: Network::Steem.coin() }, "").unwrap();
    tick(&devnet);
    let ours = call(&devnet.node(), HISTORY, json!(["bob", -1, 10]));
    assert_eq!(shape(&ours[0]), shape(&real[0]));
    assert_eq!(ours[0][1]["timestamp"], START.to_string());
}

#[test]
fn a_transaction_has_the_recorded_shape_in_both_dialects() {
    let (node, id) = after_a_vote();
    for (api, params) in
        [("condenser_api", json!([id])), ("account_history_api", json!({"id": id}))]
    {
        let method = format!("{api}.get_transaction");
        let real = &lines(&format!("mainnet/hive/{method}.jsonl"))[0]["result"];
        assert_eq!(shape(&call(&node, &method, params)), shape(real), "{api}");
    }
}
