//! A node that serves blocks which were made elsewhere, and offers only `condenser_api`.
//!
//! It checks nothing, so it can serve what a devnet would refuse, and a test moves its head by
//! hand.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_chain::{HttpReply, NodeUrl, Transport};
use gangway_core::async_trait;
use gangway_core::config::Env;
use gangway_core::outbound::OutboundError;
use gangway_graphene::{BlockId, ChainId};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub struct Replay {
    first: u32,
    /// Consecutive results of `condenser_api.get_block`.
    blocks: Vec<Vec<u8>>,
    accounts: HashMap<String, String>,
    /// The head, and the last final block.
    reach: Mutex<(u32, u32)>,
}

#[derive(Deserialize)]
struct Call {
    id: u32,
    method: String,
    params: Value,
}

#[derive(Deserialize)]
struct Stamp {
    block_id: BlockId,
    timestamp: String,
    #[serde(default)]
    witness: String,
}

impl Replay {
    /// A node on mainnet's chain id, which calls all of `blocks` final.
    pub fn new(blocks: Vec<Vec<u8>>, accounts: &[Value]) -> Arc<Self> {
        let [first, last] = [0, blocks.len() - 1].map(|at| stamp(&blocks[at]).block_id.number());
        let by_name =
            |it: &Value| (it["name"].as_str().expect("a name").to_owned(), it.to_string());
        let accounts = accounts.iter().map(by_name).collect();
        Arc::new(Self { first, blocks, accounts, reach: Mutex::new((last, last)) })
    }

    /// The chain of the first Morphit conformance corpus.
    pub fn morphit() -> Arc<Self> {
        Self::of_corpus("morphit/conformance")
    }

    /// The chain of the corpus in `folder`.
    pub fn of_corpus(folder: &str) -> Arc<Self> {
        let lines = crate::bytes(&format!("{folder}/blocks.jsonl"));
        let blocks = lines.trim_ascii().split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        let accounts = crate::json(&format!("{folder}/accounts.json"));
        Self::new(blocks, accounts.as_array().expect("a list of accounts"))
    }

    /// The settings that the first corpus was recorded with, but for the nodes.
    pub fn morphit_settings() -> Vec<(String, String)> {
        let mut config = crate::json("morphit/conformance/config.json");
        // Its file does not say that no feed was on and no explorer answered.
        for feed in ["price_feed_enabled", "fx_feed_enabled"] {
            config[feed] = false.into();
        }
        for explorers in ["btc_explorer_urls", "xmr_explorer_urls"] {
            config[explorers] = json!([]);
        }
        Self::settings_of(&config)
    }

    /// The settings in a corpus's `config.json`, under Gangway's names. A null is left unset.
    pub fn settings_of(config: &Value) -> Vec<(String, String)> {
        let is_about_the_recording = |name: &str| {
            name.starts_with("last_block")
                || name.ends_with("recorded_at")
                || name == "reference_version"
        };
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let recorded = config.as_object().expect("an object").iter();
        let recorded = recorded.filter(|(name, it)| !it.is_null() && !is_about_the_recording(name));
        let settings = recorded.map(|(name, value)| {
            let key = match name.as_str() {
                "chain_id" => "BLURT_CHAIN_ID".to_owned(),
                "first_block" => "MARKET_START_BLOCK".to_owned(),
                name => format!("MARKET_{}", name.to_uppercase()),
            };
            let value = match value.as_array() {
                Some(list) if list.is_empty() => "none".to_owned(),
                Some(list) => list.iter().map(text).collect::<Vec<_>>().join(","),
                None => text(value),
            };
            (key, value)
        });
        let for_tests = [("MARKET_PROBE_INSTANCES", "false"), ("RPC_MAX_REQUESTS_PER_SEC", "0")];
        settings.chain(for_tests.map(|(key, value)| (key.to_owned(), value.to_owned()))).collect()
    }

    /// The same, for a pool whose transport is a `Replay`. Nothing listens at the node's address.
    pub fn morphit_env() -> Env {
        Env::from_iter(Self::morphit_settings()).with("BLURT_RPC_NODES", "http://127.0.0.1:1/")
    }

    pub fn first_block(&self) -> u32 {
        self.first
    }

    pub fn last_block(&self) -> u32 {
        stamp(&self.blocks[self.blocks.len() - 1]).block_id.number()
    }

    pub fn move_to(&self, head: u32, last_final: u32) {
        *self.reach.lock() = (head, last_final);
    }

    /// Listens on a loopback port for as long as the runtime lives, and returns its URL.
    pub async fn serve(self: &Arc<Self>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}/", listener.local_addr().expect("an address"));
        let node = self.clone();
        let answer = move |body: axum::body::Bytes| std::future::ready(node.handle(&body));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        url
    }

    /// Answers the body of one HTTP POST.
    pub fn handle(&self, request: &[u8]) -> Vec<u8> {
        if !request.starts_with(b"[") {
            return self.answer(&serde_json::from_slice(request).expect("a call"));
        }
        let calls: Vec<Call> = serde_json::from_slice(request).expect("a batch of calls");
        let replies: Vec<_> = calls.iter().map(|call| self.answer(call)).collect();
        [b"[", &replies.join(&b',')[..], b"]"].concat()
    }

    fn answer(&self, Call { id, method, params }: &Call) -> Vec<u8> {
        let (head, last_final) = *self.reach.lock();
        let block = |number: u32| self.blocks.get(number.checked_sub(self.first)? as usize);
        let result = match method.strip_prefix("condenser_api.") {
            Some("get_block") => {
                let number = u32::deserialize(&params[0]).ok().filter(|&number| number <= head);
                number.and_then(block).cloned().unwrap_or(b"null".into())
            }
            Some("get_config") => {
                json!({"BLURT_CHAIN_ID": ChainId::MAINNET, "BLURT_BLOCK_INTERVAL": 3})
                    .to_string()
                    .into()
            }
            Some("get_dynamic_global_properties") => {
                let Stamp { block_id, timestamp, witness } =
                    stamp(block(head).expect("the head is held"));
                let properties = json!({
                    "head_block_number": head,
                    "head_block_id": block_id,
                    "time": timestamp,
                    "current_witness": witness,
                    "current_supply": "500000000.000 BLURT",
                    "total_vesting_fund_blurt": "300000000.000 BLURT",
                    "total_vesting_shares": "270000000.000000 VESTS",
                    "last_irreversible_block_num": last_final,
                });
                properties.to_string().into()
            }
            Some("get_chain_properties") => br#"{"account_creation_fee":"100.000 BLURT"}"#.into(),
            Some("get_accounts") => {
                let names = params[0].as_array().into_iter().flatten();
                let known =
                    names.filter_map(|name| Some(self.accounts.get(name.as_str()?)?.as_str()));
                format!("[{}]", known.collect::<Vec<_>>().join(",")).into()
            }
            _ => {
                let error = json!({"code": -32601, "message": "Could not find method"});
                return json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string().into();
            }
        };
        [format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#).as_bytes(), &result, b"}"].concat()
    }
}

fn stamp(block: &[u8]) -> Stamp {
    serde_json::from_slice(block).expect("a block has an id and a time")
}

#[async_trait]
impl Transport for Replay {
    async fn post(&self, _: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        Ok(HttpReply { status: 200, retry_after: None, body: self.handle(&request) })
    }
}
