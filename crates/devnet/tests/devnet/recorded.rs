//! Holds the devnet to a real node: it continues the recorded chain, and gets the same requests.

mod blocks;
mod broadcasts;
mod edges;
mod history;
mod reads;
mod siblings;

use gangway_devnet::{Devnet, Genesis, GenesisAccount, Node};
use gangway_graphene::{BlockId, Bytes, ChainId, ChainTime, PrivateKey, SignedBlock};
use gangway_testkit::lines;
use serde_json::Value;

use crate::support::{parse, post, read};

fn unhex(value: &Value) -> Vec<u8> {
    read::<Bytes>(value).0
}

/// The recorded chain's accounts, with their balances before block 65, on top of `parent`.
fn genesis(parent: (BlockId, ChainTime)) -> Genesis {
    let accounts = [
        ("alice", "9999.944 BLURT"),
        ("bob", "10000.003 BLURT"),
        ("carol", "10000.000 BLURT"),
        ("join.blurt", "100000.000 BLURT"),
        ("initblurt", "186977562.349 BLURT"),
    ];
    let witness_key = PrivateKey::from_seed("devnet-genesis");
    let mut accounts = accounts.map(|(name, balance)| {
        GenesisAccount::new(name, &format!("throw-away-{name}"), balance.parse().unwrap())
    });
    accounts[4].profile.authorities.active.key_auths = [(witness_key.public_key(), 1)].into();
    let (chain_id, accounts) = (ChainId::MAINNET, accounts.into());
    Genesis { chain_id, accounts, witness_key, parent, ..Genesis::default() }
}

/// Blocks 65 to 81.
fn blocks() -> Vec<SignedBlock> {
    #[derive(serde::Deserialize)]
    struct Reply {
        result: SignedBlock,
    }

    let not_utf8 = unhex(&gangway_testkit::json("chain/block_not_utf8.json")["condenser_api_hex"]);
    let last = serde_json::from_slice::<Reply>(&not_utf8).unwrap().result;
    lines("chain/blocks.jsonl").iter().map(|line| read(&line["block_api"])).chain([last]).collect()
}

fn genesis_before_blocks() -> Genesis {
    genesis((blocks()[0].header.previous, ChainTime::default()))
}

fn request_of(line: &Value) -> Vec<u8> {
    match (&line["request_raw"], &line["request_hex"]) {
        (Value::String(raw), _) => raw.clone().into(),
        (_, hex @ Value::String(_)) => unhex(hex),
        _ => line["request"].to_string().into(),
    }
}

fn ask(node: &Node, line: &Value) -> Value {
    parse(&post(node, &request_of(line)))
}

/// A result must be the recorded one. An error must have the recorded codes, names and format; its
/// message may stop short, and its data may lack members, but not the ones that clients test for.
#[track_caller]
fn assert_same_reply(ours: &Value, real: &Value, case: &Value) {
    let (Some(error), Some(real_error)) = (ours.get("error"), real.get("error")) else {
        return assert_eq!(ours, real, "{case}");
    };
    assert_eq!(ours["id"], real["id"], "{case}");
    for path in ["/code", "/data/code", "/data/name", "/data/message", "/data/stack/0/format"] {
        assert_eq!(error.pointer(path), real_error.pointer(path), "{path} of {case}");
    }
    let [message, real_message] = [error, real_error].map(|e| e["message"].as_str().unwrap());
    assert!(real_message.starts_with(message), "{case}: {message} is not {real_message}");

    let [data, real_data] = [error, real_error].map(|e| &e["data"]["stack"][0]["data"]);
    let ours = data.as_object().into_iter().flat_map(|data| data.keys().map(String::as_str));
    for name in ours.chain(["what", "trx.exp", "max_til_exp"]) {
        assert_eq!(data[name], real_data[name], "data.{name} of {case}");
    }
}

/// The chain after block 81.
fn replayed() -> Devnet {
    let devnet = Devnet::new(genesis_before_blocks());
    blocks().into_iter().for_each(|block| devnet.push_block(block).unwrap());
    devnet
}
