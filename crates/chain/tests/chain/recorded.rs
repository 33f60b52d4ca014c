//! What real nodes sent, served back byte for byte.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_chain::*;
use gangway_core::config::{Config, Env};
use gangway_core::outbound::OutboundError;
use gangway_core::{Clock, async_trait};
use gangway_graphene::{BlockId, Network, SignedTransaction};
use gangway_testkit::{bytes, json, lines, named};
use serde_json::{Value, json};

/// Answers each request with whatever a function of its node and its text gives.
struct Replay<F>(F);

#[async_trait]
impl<F: Fn(&NodeUrl, &str) -> (u16, Vec<u8>) + Send + Sync> Transport for Replay<F> {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        let (status, body) = self.0(node, str::from_utf8(&request).unwrap());
        Ok(HttpReply { status, retry_after: None, body })
    }
}

fn node_that_says(status: u16, body: Vec<u8>) -> Node {
    let replay = Replay(move |_: &NodeUrl, _: &str| (status, body.clone()));
    Node::new("http://127.0.0.1:1".parse().unwrap(), Arc::new(replay))
}

/// A pool of nodes that say they are on Blurt's main network, and otherwise answer with `reply`.
fn pool_of(nodes: &str, reply: impl Fn(&NodeUrl, &Value) -> Value + Send + Sync + 'static) -> Pool {
    let config = named("chain/rpc.jsonl", "get_config")["response"].clone();
    let replay = Replay(move |node: &NodeUrl, request: &str| {
        let request: Value = serde_json::from_str(request).unwrap();
        let is_config = request["method"] == "condenser_api.get_config";
        (200, if is_config { config.clone() } else { reply(node, &request) }.to_string().into())
    });
    let settings =
        PoolSettings::read_blurt(&mut Config::new(Env::new().with("BLURT_RPC_NODES", nodes)));
    Pool::new(settings, Arc::new(replay), Clock::system())
}

async fn read(reply: Vec<u8>, first: u32, last: u32, network: Network) -> Vec<Block> {
    node_that_says(200, reply).blocks(first..=last, network).await.unwrap()
}

/// A block in the form of `expected.json`, less the members that we have no use for.
fn summary(block: &Block) -> Value {
    let (mut transfers, mut customs, mut creations) = (vec![], vec![], vec![]);
    for (trx, transaction) in block.transactions.iter().enumerate() {
        for (op, action) in transaction.actions.iter().enumerate() {
            match action {
                Action::Transfer(it) => transfers.push(json!({
                    "trx": trx, "op": op, "from": it.from.as_str(), "to": it.to.as_str(),
                    "amount": it.amount, "memo": it.memo.as_str(),
                })),
                Action::CustomJson(it) => customs.push(json!([trx, op, it.id.as_str()])),
                Action::AccountCreation { creator, name, .. } => {
                    creations.push(json!([trx, op, creator.as_str(), name.as_str()]));
                }
                _ => {}
            }
        }
    }
    json!([block.id, block.previous, block.time, transfers, customs, creations])
}

fn expected_summary(entry: &Value) -> Value {
    let each = |list: &str, members: &[&str]| -> Vec<Value> {
        let items = entry[list].as_array().unwrap().iter();
        items.map(|item| members.iter().map(|&member| item[member].clone()).collect()).collect()
    };
    json!([
        entry["id"],
        entry["previous"],
        entry["timestamp"],
        entry["transfers"],
        each("custom_json", &["trx", "op", "id"]),
        each("account_creations", &["trx", "op", "creator", "name"]),
    ])
}

#[tokio::test]
async fn every_mainnet_block_is_read_to_what_it_holds() {
    let expected = json("mainnet/expected.json");
    let mut replies: BTreeMap<_, Vec<&Value>> = BTreeMap::new();
    for entry in expected["blocks"].as_array().unwrap() {
        let place = (entry["file"].as_str().unwrap(), entry["line"].as_u64().unwrap());
        replies.entry(place).or_default().push(entry);
    }
    assert!(replies.len() > 60);

    for ((file, line), entries) in replies {
        let mut reply = bytes(&format!("mainnet/{file}"));
        if file.ends_with(".jsonl") {
            reply = reply
                .split(|&b| b == b'\n')
                .nth(usize::try_from(line - 1).unwrap())
                .unwrap()
                .into();
        }
        if file.contains("get_block_range") {
            // We never call this method, since Blurt lacks it. Its blocks are served as a batch.
            let range: Value = serde_json::from_slice(&reply).unwrap();
            let blocks = range["result"]["blocks"].as_array().unwrap().iter();
            let batch: Value = blocks.map(|block| json!({"result": {"block": block}})).collect();
            reply = batch.to_string().into();
        }
        let network = match file.split_once('/').unwrap().0 {
            "blurt" => Network::Blurt,
            "hive" => Network::Hive,
            _ => Network::Steem,
        };
        let number = |entry: &Value| u32::try_from(entry["num"].as_u64().unwrap()).unwrap();
        let blocks =
            read(reply, number(entries[0]), number(entries[entries.len() - 1]), network).await;
        assert_eq!(blocks.len(), entries.len());
        for (block, entry) in blocks.iter().zip(entries) {
            assert_eq!(summary(block), expected_summary(entry), "{file}:{line}");
            assert_eq!(block.proven, network == Network::Blurt);
            let ids: Vec<_> = block.transactions.iter().filter_map(|it| it.id).collect();
            let served =
                if entry["ids_computed"] == true { &json!([]) } else { &entry["transaction_ids"] };
            assert_eq!(&json!(ids), served, "{file}:{line}");
        }
    }
}

#[tokio::test]
async fn every_blurt_block_proves_and_gives_its_transfers_in_both_dialects() {
    for line in lines("chain/blocks.jsonl") {
        let number = u32::try_from(line["block_num"].as_u64().unwrap()).unwrap();
        let transactions = line["condenser_api"]["transactions"].as_array().unwrap().iter();
        let operations = transactions.flat_map(|it| it["operations"].as_array().unwrap());
        let expected: Vec<_> =
            operations.filter(|op| op[0] == "transfer").map(|op| &op[1]).collect();
        for result in [line["condenser_api"].clone(), json!({"block": line["block_api"]})] {
            let reply = json!({"result": result}).to_string().into();
            let block = read(reply, number, number, Network::Blurt).await.remove(0);
            assert!(block.proven);
            let transfers = block.transfers().map(|PlacedTransfer { transfer: it, .. }| {
                json!({"from": it.from.as_str(), "to": it.to.as_str(), "amount": it.amount, "memo": it.memo.as_str()})
            });
            assert_eq!(transfers.collect::<Value>(), json!(expected));
        }
    }
}

#[tokio::test]
async fn the_payment_in_the_block_that_is_not_utf8_is_found() {
    let recording = json("chain/block_not_utf8.json");
    for form in ["condenser_api_hex", "block_api_hex"] {
        let reply = const_hex::decode(recording[form].as_str().unwrap()).unwrap();
        let block = read(reply, 81, 81, Network::Blurt).await.remove(0);
        assert!(block.proven);
        let memos: Vec<_> = block.transfers().map(|it| it.transfer.memo.to_string()).collect();
        assert_eq!(memos, ["order-in-same-block"]);
    }
}

/// Two nodes whose head is the block with the hidden extension, served as `serve` says.
async fn memos_of_block_201(
    serve: impl Fn(&NodeUrl, &Value) -> Value + Send + Sync + 'static,
) -> Result<Vec<String>, ChainError> {
    let block =
        named("chain/rpc.jsonl", "get_block_hidden_extension")["response"]["result"].clone();
    let cursor: BlockId = block["previous"].as_str().unwrap().parse().unwrap();
    let head = json!({"result": {
        "head_block_id": block["block_id"], "time": block["timestamp"], "last_irreversible_block_num": 201,
    }});
    let pool = pool_of("http://127.0.0.1:1,http://127.0.0.1:2", move |node, request| {
        let is_head = request["method"] == "condenser_api.get_dynamic_global_properties";
        if is_head { head.clone() } else { serve(node, request) }
    });
    let mut follower = Follower::new(1);
    let blocks = follower.poll(&pool, cursor).await?.finalized;
    Ok(blocks.iter().flat_map(Block::transfers).map(|it| it.transfer.memo.to_string()).collect())
}

#[tokio::test]
async fn a_block_that_cannot_prove_needs_the_same_content_from_a_quorum() {
    let recorded = |name| named("chain/rpc.jsonl", name)["response"].clone();
    let condenser_only = move |request: &Value| match request["method"].as_str() {
        Some("block_api.get_block") => recorded("unknown_api"),
        _ => recorded("get_block_hidden_extension"),
    };
    let edited = move |request: &Value| {
        let text = condenser_only(request).to_string().replace("order-with-extension", "forged");
        serde_json::from_str(&text).unwrap()
    };
    let honest = Ok(vec!["order-with-extension".to_owned()]);
    assert_eq!(memos_of_block_201(move |_, request| condenser_only(request)).await, honest);

    for liar in [":1/", ":2/"] {
        let lies = move |node: &NodeUrl| node.as_str().ends_with(liar);
        let unproven = move |node: &NodeUrl, request: &Value| {
            if lies(node) { edited(request) } else { condenser_only(request) }
        };
        assert_eq!(memos_of_block_201(unproven).await, Err(ChainError::Unserved(201)));
        let proven = move |node: &NodeUrl, request: &Value| {
            if lies(node) {
                edited(request)
            } else {
                recorded("block_api.get_block_hidden_extension")
            }
        };
        assert_eq!(memos_of_block_201(proven).await, honest);
    }
}

#[tokio::test]
async fn every_recorded_refusal_is_classified() {
    let mut refusals = lines("chain/broadcasts.jsonl");
    refusals.retain(|line| line["outcome"] == "refused");
    assert!(refusals.len() > 60);
    refusals.push(json!({
        "response": named("chain/rpc.jsonl", "database_busy")["response"], "kind": "lock", "class": "transient",
    }));
    for line in refusals {
        let response = line["response"].clone();
        let pool = pool_of("http://127.0.0.1:1", move |_, _| response.clone());
        let verdict = match pool.broadcast(&SignedTransaction::default()).await {
            Ok(()) => json!(["duplicate", "duplicate"]),
            Err(error) => json!([error.to_string(), error.class().to_string()]),
        };
        assert_eq!(verdict, json!([line["kind"], line["class"]]), "{}", line["name"]);
    }
}

#[tokio::test]
async fn no_error_page_or_missing_block_passes_for_a_block() {
    let mut replies = vec![
        (200, bytes("mainnet/hive/block_api.get_block.missing.json")),
        (200, bytes("mainnet/hive/condenser_api.get_block.missing.json")),
        (200, bytes("mainnet/blurt/block_api.get_block.json")),
    ];
    for line in lines("mainnet/errors/http-exchanges.jsonl") {
        let status = u16::try_from(line["status"].as_u64().unwrap()).unwrap();
        replies.push((status, line["body"].as_str().unwrap().into()));
    }
    for (status, body) in replies {
        let node = node_that_says(status, body);
        assert!(node.blocks(7..=7, Network::Blurt).await.is_err());
        assert!(node.blocks(7..=40, Network::Blurt).await.is_err());
    }
}

#[tokio::test]
async fn however_a_proxy_turns_down_batches_or_block_api_the_blocks_are_read() {
    let error = json!({"error": {"code": -32603, "message": "no"}});
    let refusals = [
        (200, json!([error])),
        (200, json!([error, error, error])),
        (200, error),
        (403, json!("")),
    ];
    for (status, refusal) in refusals {
        for (refuses_batches, refuses_block_api) in [(true, false), (false, true), (true, true)] {
            let (blocks, refusal) = (lines("chain/blocks.jsonl"), refusal.to_string());
            let proxy = Replay(move |_: &NodeUrl, request: &str| {
                let is_batch = request.starts_with('[');
                if (refuses_batches && is_batch)
                    || (refuses_block_api && request.contains("block_api"))
                {
                    return (status, refusal.clone().into());
                }
                let answer = |call: &Value| {
                    let line = blocks.iter().find(|line| line["block_num"] == call["id"]).unwrap();
                    json!({"result": line["condenser_api"]})
                };
                let reply = match serde_json::from_str(request).unwrap() {
                    Value::Array(calls) => calls.iter().map(answer).collect(),
                    call => answer(&call),
                };
                (200, reply.to_string().into())
            });
            let node = Node::new("http://127.0.0.1:1".parse().unwrap(), Arc::new(proxy));
            assert_eq!(node.blocks(65..=80, Network::Blurt).await.unwrap().len(), 16);
        }
    }
}

#[tokio::test]
async fn each_chain_is_told_from_its_config_and_its_head_is_read() {
    let node = |file| node_that_says(200, bytes(&format!("mainnet/{file}.json")));
    for (file, network) in [
        ("hive/condenser_api.get_config.2023", Network::Hive),
        ("hive/database_api.get_config", Network::Hive),
        ("steem/condenser_api.get_config", Network::Steem),
    ] {
        let identity = node(file).identity().await.unwrap();
        assert_eq!((identity.network, identity.block_interval_seconds), (network, Some(3)));
    }
    let head = node("steem/condenser_api.get_dynamic_global_properties").head().await.unwrap();
    assert_eq!(head.id.number() - head.last_final, 17);
}

#[tokio::test]
async fn mainnets_fees_and_accounts_are_read() {
    let pool = pool_of("http://127.0.0.1:1", |_, request| {
        json(&format!("mainnet/blurt/{}.json", request["method"].as_str().unwrap()))
    });
    assert_eq!(pool.fees().await.unwrap().account_creation_fee.to_string(), "100.000 BLURT");
    let served = &json("mainnet/blurt/condenser_api.get_accounts.json")["result"][0];
    let name = served["name"].as_str().unwrap().parse().unwrap();
    let accounts = pool.accounts(&[&name]).await.unwrap();
    let balance = accounts.at_least(|it| it.get(&name).unwrap().balance.units);
    assert_eq!(gangway_graphene::Asset::blurt(balance).to_string(), served["balance"]);
    let balances = pool.balances(&name).await.unwrap().unwrap();
    assert_eq!((balances.coin.units, balances.dollars), (balance, None));
}

/// A pool on `network`'s mainnet, whose two nodes answer with the recordings of `chain`.
fn recorded_pool(network: Network, chain: Network, config: &'static str) -> Pool {
    let replay = Replay(move |_: &NodeUrl, request: &str| {
        let request: Value = serde_json::from_str(request).unwrap();
        let method = request["method"].as_str().unwrap();
        let file = if method.ends_with("get_config") { config } else { method };
        (200, bytes(&format!("mainnet/{chain}/{file}.json")))
    });
    let key = format!("{}_RPC_NODES", network.coin().as_str());
    let env = Env::new().with(key, "http://127.0.0.1:1,http://127.0.0.1:2");
    Pool::new(PoolSettings::read(&mut Config::new(env), network), Arc::new(replay), Clock::system())
}

#[tokio::test]
async fn hives_and_steems_pools_read_their_own_nodes_and_refuse_each_others() {
    let hive = (Network::Hive, "ned", ["13.423 HIVE", "6823.211 HBD"], 66_592_771);
    let steem = (Network::Steem, "inertia", ["22.332 STEEM", "0.020 SBD"], 66_379_811);
    for ((chain, name, expected, last_final), config, other) in [
        (hive, "condenser_api.get_config.2023", Network::Steem),
        (hive, "database_api.get_config", Network::Steem),
        (steem, "condenser_api.get_config", Network::Hive),
    ] {
        let pool = recorded_pool(chain, chain, config);
        assert_eq!(pool.heads().await.unwrap().last_final(), last_final);
        let balances = pool.balances(&name.parse().unwrap()).await.unwrap().unwrap();
        assert_eq!([balances.coin, balances.dollars.unwrap()].map(|it| it.to_string()), expected);
        assert_eq!(pool.balances(&"nobody".parse().unwrap()).await, Ok(None));

        for network in [other, Network::Blurt] {
            let error = recorded_pool(network, chain, config).heads().await.unwrap_err();
            assert!(error.to_string().ends_with("it is on another chain than the one expected"));
        }
    }
}

#[tokio::test]
async fn a_hive_block_is_followed_when_the_head_itself_is_final() {
    let reply = json("mainnet/hive/block_api.get_block.3286849.json");
    let block = reply["result"]["block"].clone();
    let cursor = block["previous"].as_str().unwrap().parse().unwrap();
    let mut globals = json("mainnet/hive/condenser_api.get_dynamic_global_properties.2023.json");
    globals["result"]["head_block_id"] = block["block_id"].clone();
    globals["result"]["last_irreversible_block_num"] = json!(3_286_849);
    let replay = Replay(move |_: &NodeUrl, request: &str| match request {
        _ if request.contains("get_block") => (200, reply.to_string().into()),
        _ if request.contains("get_config") => {
            (200, bytes("mainnet/hive/condenser_api.get_config.2023.json"))
        }
        _ => (200, globals.to_string().into()),
    });
    let env = Env::new().with("HIVE_RPC_NODES", "http://127.0.0.1:1,http://127.0.0.1:2");
    let settings = PoolSettings::read(&mut Config::new(env), Network::Hive);
    let pool = Pool::new(settings, Arc::new(replay), Clock::system());
    let mut follower = Follower::new(20);
    let blocks = follower.poll(&pool, cursor).await.unwrap().finalized;
    assert_eq!(blocks.iter().flat_map(Block::transfers).count(), 19);
}
