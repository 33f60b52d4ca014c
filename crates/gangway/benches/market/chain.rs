//! The chain that the benchmark indexes: a long quiet stretch, then a flood of paid orders.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gangway_graphene::operations::{CustomJson, Transfer, Vote};
use gangway_graphene::{
    Asset, BlockHeader, BlockId, ChainId, ChainTime, Dialect, MerkleRoot, Operation, PrivateKey,
    Signature, SignedTransaction, ToJson, Transaction,
};
use gangway_testkit::Replay;
use serde_json::{Value, json};

pub(crate) const QUIET_BLOCKS: u32 = 50_000;
pub(crate) const ORDERS: u32 = 10_000;
const ORDERS_PER_BLOCK: usize = 50;
/// Each places four orders or fewer, all paid for.
const TRADERS: u32 = 2_500;

pub(crate) struct Chain {
    pub node: Arc<Replay>,
    /// How long one core takes to recover the orders' signatures.
    pub recovery: Duration,
}

pub(crate) fn build() -> Chain {
    let orders: Vec<_> = (0..ORDERS).map(order).collect();
    let started = Instant::now();
    orders.iter().for_each(|order| drop(black_box(order.signers(ChainId::MAINNET))));
    let recovery = started.elapsed();

    let vote = Vote { voter: "someone".into(), permlink: "a-post".into(), ..Vote::default() };
    let vote = [signed(0, vec![vote.into()])];
    // One block more than is timed, on which the service starts.
    let quiet = (0..=QUIET_BLOCKS).map(|number| if number % 20 == 0 { &vote[..] } else { &[] });
    let mut previous = BlockId::default();
    let blocks = quiet.chain(orders.chunks(ORDERS_PER_BLOCK)).map(|it| block(&mut previous, it));
    let accounts: Vec<_> = (0..TRADERS).map(account).collect();
    Chain { node: Replay::new(blocks.collect(), &accounts), recovery }
}

fn name(trader: u32) -> String {
    format!("trader{trader}")
}

fn signed(trader: u32, operations: Vec<Operation>) -> SignedTransaction {
    let transaction = Transaction::new(BlockId::default(), ChainTime::default(), operations);
    transaction.sign(ChainId::MAINNET, &[&PrivateKey::from_seed(&name(trader))])
}

fn account(trader: u32) -> Value {
    let key = PrivateKey::from_seed(&name(trader)).public_key();
    let authority = json!({"weight_threshold": 1, "account_auths": [], "key_auths": [[key, 1]]});
    json!({
        "name": name(trader), "owner": authority, "active": authority, "posting": authority,
        "balance": "1000.000 BLURT", "created": "2024-01-01T00:00:00",
    })
}

fn order(number: u32) -> SignedTransaction {
    let (trader, permlink) = (number % TRADERS, format!("order-{number}"));
    let pick = |choices: &[&'static str]| choices[number as usize % choices.len()];
    let payload = json!({
        "permlink": permlink,
        "side": pick(&["buy", "sell"]),
        "asset": pick(&["BTC", "XMR", "BLURT", "LTC", "ETH"]),
        "fiat_currency": pick(&["USD", "EUR", "MXN"]),
        "amount_min": 10,
        "amount_max": 100 + number,
        "price_model": {"kind": "spread", "percent": 1.5},
        "location_region": pick(&["Berlin", "Lisbon", "Oaxaca", "Lagos", "Osaka", "Lima", "Riga"]),
        "payment_methods": [pick(&["sepa", "cash", "wise", "revolut"]), "bank_transfer"],
        "terms": "Write first. I answer within the hour, and meet in public places only.",
    });
    let order = CustomJson {
        required_auths: [name(trader).into()].into(),
        id: "morphit_order_v1".into(),
        json: payload.to_string().into(),
        ..CustomJson::default()
    };
    let fee = Transfer {
        from: name(trader).into(),
        to: "morphit-fees".into(),
        amount: Asset::blurt(160_000),
        memo: format!("morphit-fee:{permlink}").into(),
    };
    signed(trader, vec![order.into(), fee.into()])
}

/// The block after `previous`, which it then becomes. Its id and Merkle root are true.
fn block(previous: &mut BlockId, transactions: &[SignedTransaction]) -> Vec<u8> {
    let header = BlockHeader {
        previous: *previous,
        timestamp: ChainTime::from_unix(1_780_000_000 + 3 * previous.number()),
        witness: "witness".into(),
        transaction_merkle_root: MerkleRoot::of(transactions),
        extensions: Vec::new(),
    };
    let signature = Signature([31; 65]);
    *previous = header.id(signature);
    let served = |it: &SignedTransaction| serde_json::from_slice(&it.to_json(Dialect::Condenser));
    let block = json!({
        "previous": header.previous,
        "timestamp": header.timestamp,
        "witness": "witness",
        "transaction_merkle_root": header.transaction_merkle_root,
        "extensions": [],
        "witness_signature": signature,
        "transactions": transactions.iter().map(served).collect::<Result<Vec<Value>, _>>().unwrap(),
        "block_id": previous,
        "transaction_ids": transactions.iter().map(SignedTransaction::id).collect::<Vec<_>>(),
    });
    block.to_string().into()
}
