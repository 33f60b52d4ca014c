//! A chain to start from, and a client's way of talking to its nodes.

use gangway_devnet::{Devnet, Genesis, Node, Reply};
use gangway_graphene::operations::Transfer;
use gangway_graphene::{Asset, ChainTime, Dialect, SignedBlock, SignedTransaction, ToJson};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) const START: ChainTime = ChainTime::from_unix(1_800_000_000);
pub(crate) const RICH: Asset = Asset::blurt(1_000_000_000);
pub(crate) const ONE: Asset = Asset::blurt(1_000);

pub(crate) fn devnet() -> Devnet {
    Devnet::start(Genesis::default(), START)
}

/// Makes a block three seconds after the head, and returns its number.
pub(crate) fn tick(devnet: &Devnet) -> u32 {
    devnet.produce_block(devnet.head().time.plus_seconds(3)).number()
}

/// One BLURT from alice to bob, signed and not sent.
pub(crate) fn payment(devnet: &Devnet, memo: &str) -> SignedTransaction {
    let transfer =
        Transfer { from: "alice".into(), to: "bob".into(), amount: ONE, memo: memo.into() };
    devnet.sign(vec![transfer.into()])
}

pub(crate) fn read<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

pub(crate) fn parse(body: &[u8]) -> Value {
    serde_json::from_str(&String::from_utf8_lossy(body)).unwrap()
}

pub(crate) fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub(crate) fn broadcast_request(signed: &SignedTransaction) -> Value {
    let transaction = parse(&signed.to_json(Dialect::Condenser));
    request("condenser_api.broadcast_transaction", json!([transaction]))
}

/// The body of a reply that came at once with status 200.
pub(crate) fn post(node: &Node, request: &[u8]) -> Vec<u8> {
    match node.handle(request) {
        Reply::Http { status: 200, body } => body,
        other => panic!("expected a JSON reply, got {other:?}"),
    }
}

pub(crate) fn send(node: &Node, request: &Value) -> Value {
    parse(&post(node, request.to_string().as_bytes()))
}

/// The result of a call that must succeed.
pub(crate) fn call(node: &Node, method: &str, params: Value) -> Value {
    let reply = send(node, &request(method, params));
    reply.get("result").unwrap_or_else(|| panic!("{method} failed: {reply}")).clone()
}

pub(crate) fn globals(node: &Node) -> Value {
    call(node, "condenser_api.get_dynamic_global_properties", json!([]))
}

pub(crate) fn block_from(node: &Node, number: u32) -> Option<SignedBlock> {
    call(node, "block_api.get_block", json!({"block_num": number})).get("block").map(read)
}

pub(crate) fn balance_from(node: &Node, name: &str) -> Option<Asset> {
    let accounts = call(node, "condenser_api.get_accounts", json!([[name]]));
    accounts.get(0).map(|account| read(&account["balance"]))
}
