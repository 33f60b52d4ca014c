//! The chain of a busy marketplace. It has many paid orders (the flood), then chat, reviews and
//! trades, and then a few new orders in each block (the trickle).

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{
    Asset, BlockId, ChainId, ChainTime, Operation, PrivateKey, SignedTransaction, Transaction,
};
use gangway_kernel::core::db::Database;
use gangway_kernel::core::sql;
use gangway_testkit::Replay;
use serde_json::{Value, json};

use super::blocks::Blocks;
use super::node::{Node, index_through};
use super::service::{Service, Setup};
use super::store::Store;
use super::until;

pub(super) const PER_BLOCK: usize = 50;
/// The account that sends releases, and is the instance's operator.
pub(super) const OFFICIAL: &str = "morphit";
/// The chain keeps no more of an op's id.
const MAX_OP_ID_BYTES: usize = 32;
const ORDERS_PER_TRADER: u32 = 4;
/// A review requires a conversation of 15 minutes.
pub(super) const BLOCKS_PER_CONVERSATION: u32 = 300;
const TRICKLE_BLOCKS: u32 = 200;
const ORDERS_PER_TRICKLE: u32 = 5;

pub(crate) struct MarketChain {
    pub(crate) replay: Arc<Replay>,
    /// The last block of the flood.
    pub(crate) last_order_block: u32,
    /// The last block before the trickle.
    pub(crate) last_review_block: u32,
    /// How long one core takes to recover the flood's signatures.
    pub(crate) recovery: Duration,
}

impl MarketChain {
    pub(crate) fn new(orders: u32) -> Self {
        let traders = orders / ORDERS_PER_TRADER;
        let flood = Vec::from_iter((0..orders).map(|number| order(number, number % traders)));
        let started = Instant::now();
        flood.iter().for_each(|order| drop(black_box(order.signers(ChainId::MAINNET))));
        let recovery = started.elapsed();

        let mut blocks = Blocks::new(orders / 25 + BLOCKS_PER_CONVERSATION);
        let fill = |blocks: &mut Blocks, transactions: &[SignedTransaction]| {
            transactions.chunks(PER_BLOCK).for_each(|block| blocks.push(block));
            blocks.head()
        };
        let last_order_block = fill(&mut blocks, &flood);
        // Every fourth trader has one to three buyers.
        let pairs = (0..traders)
            .step_by(4)
            .flat_map(|trader| (0..=trader % 3).map(move |nth| (trader, trader + nth)));
        for turn in ["aGVsbG8=", "ZGVhbA=="] {
            fill(
                &mut blocks,
                &Vec::from_iter(pairs.clone().flat_map(|pair| exchange_messages(pair, turn))),
            );
            (0..BLOCKS_PER_CONVERSATION).for_each(|_| blocks.push(&[]));
        }
        let last_review_block = fill(
            &mut blocks,
            &Vec::from_iter(pairs.flat_map(|pair| review_and_complete(pair, orders))),
        );

        let newcomers = TRICKLE_BLOCKS * ORDERS_PER_TRICKLE;
        let trickle =
            Vec::from_iter((0..newcomers).map(|nth| order(2 * orders + nth, traders + nth)));
        trickle.chunks(ORDERS_PER_TRICKLE as usize).for_each(|block| blocks.push(block));
        let names = (0..traders + newcomers).flat_map(|number| [trader(number), buyer(number)]);
        let replay = blocks.into_node(&Vec::from_iter(names.map(|name| account(&name))));
        Self { replay, last_order_block, last_review_block, recovery }
    }
}

/// Market, following a [`MarketChain`].
pub(crate) struct RunningMarket {
    pub(crate) service: Service,
    pub(crate) setup: Setup,
    pub(crate) db: Database,
    node: Node,
}

impl RunningMarket {
    /// Starts Market, and returns once it has indexed the first block.
    pub(crate) async fn start(chain: &MarketChain, store: &Store) -> Result<Self> {
        chain.replay.move_to(1, 1);
        let node = Node::serve(&chain.replay, Duration::ZERO).await?;
        let official_key = PrivateKey::from_seed(OFFICIAL).public_key();
        let setup = Setup::new("market", store)?.indexing(&[&node.url]);
        let setup = setup.with("MARKET_OFFICIAL_POSTING_PUBKEY", official_key);
        let (service, db) = (setup.serve().await?, store.open(Some("market")).await?);
        index_through(&chain.replay, &db, 1).await?;
        Ok(Self { service, setup, db, node })
    }

    /// Indexes every block before the trickle, and stops. The settings that it returns serve those
    /// tables again, and poll the node at the default interval.
    pub(crate) async fn stop_when_full(mut self, chain: &MarketChain) -> Result<(Setup, Node)> {
        index_through(&chain.replay, &self.db, chain.last_review_block).await?;
        self.service.stop().await?;
        Ok((self.setup.without("HEAD_POLL_INTERVAL_MS"), self.node))
    }

    /// Indexes every block before the trickle, and returns once the book shows them.
    pub(crate) async fn fill(&self, chain: &MarketChain) -> Result<()> {
        index_through(&chain.replay, &self.db, chain.last_review_block).await?;
        let idle = sql!(
            "SELECT (SELECT COUNT(*) FROM market_log WHERE reason IS NOT NULL OR mark <> 'verified')
                  + (SELECT COUNT(*) FROM market_orders WHERE fee_status <> 'verified')
                  + (SELECT COUNT(*) FROM market_flags)"
        );
        ensure!(self.db.read().await?.one::<u32>(idle).await? == 0, "some ops had no effect");
        wait_for_book(&self.service, chain.last_review_block).await
    }
}

pub(crate) async fn wait_for_book(service: &Service, block: u32) -> Result<()> {
    until("the book", async || {
        let Ok(page) = service.open("/v1/orderbook?limit=1", "").await else { return Ok(false) };
        Ok(page.json::<Value>().await?["indexed_block"].as_u64() >= Some(block.into()))
    })
    .await
}

/// Every combination of one from each of `choices`, as a path of the order book.
pub(crate) fn queries(choices: &[&[&str]]) -> Vec<String> {
    let extend = |paths: Vec<String>, choice: &&[&str]| {
        let parted = |it: &&str| if it.is_empty() { String::new() } else { format!("&{it}") };
        paths
            .iter()
            .flat_map(|path| choice.iter().map(move |it| path.clone() + &parted(it)))
            .collect()
    };
    let sorts = ["recent", "rating", "trades"].map(|sort| format!("/v1/orderbook?sort={sort}"));
    choices.iter().fold(sorts.into(), extend)
}

pub(crate) fn trader(number: u32) -> String {
    format!("trader{number}")
}

fn buyer(number: u32) -> String {
    format!("buyer{number}")
}

pub(super) fn account(name: &str) -> Value {
    let key = PrivateKey::from_seed(name).public_key();
    let authority = json!({"weight_threshold": 1, "account_auths": [], "key_auths": [[key, 1]]});
    json!({
        "name": name, "owner": authority, "active": authority, "posting": authority,
        "balance": "1000.000 BLURT", "created": "2024-01-01T00:00:00",
    })
}

fn signed(name: &str, operations: Vec<Operation>) -> SignedTransaction {
    let transaction = Transaction::new(BlockId::default(), ChainTime::default(), operations);
    transaction.sign(ChainId::MAINNET, &[&PrivateKey::from_seed(name)])
}

fn op(kind: &str, payload: &Value) -> CustomJson {
    let id = format!("morphit_{kind}_v1");
    let id = id[..id.len().min(MAX_OP_ID_BYTES)].into();
    CustomJson { id, json: payload.to_string().into(), ..CustomJson::default() }
}

pub(super) fn posted(name: &str, kind: &str, payload: &Value) -> SignedTransaction {
    let op = CustomJson { required_posting_auths: [name.into()].into(), ..op(kind, payload) };
    signed(name, vec![op.into()])
}

/// An op with its fee. Its memo is `purpose`, after Morphit's prefix.
pub(super) fn paid(
    name: &str,
    kind: &str,
    payload: &Value,
    blurt: i64,
    purpose: &str,
) -> SignedTransaction {
    let op = CustomJson { required_auths: [name.into()].into(), ..op(kind, payload) };
    let fee = Transfer {
        from: name.into(),
        to: "morphit-fees".into(),
        amount: Asset::blurt(blurt * 1_000),
        memo: format!("morphit-{purpose}").into(),
    };
    signed(name, vec![op.into(), fee.into()])
}

pub(super) fn order(number: u32, owner: u32) -> SignedTransaction {
    paid(&trader(owner), "order", &listing(number), 200, &format!("fee:order-{number}"))
}

pub(super) fn listing(number: u32) -> Value {
    // The lengths have no common factor, so that orders come in every combination.
    let pick = |choices: &[&'static str]| choices[number as usize % choices.len()];
    let methods =
        ["sepa", "cash", "wise", "revolut", "cash", "sepa", "pix", "spei", "zelle", "upi", "cash"];
    json!({
        "permlink": format!("order-{number}"),
        "side": pick(&["buy", "sell"]),
        "asset": pick(&["BTC", "XMR", "BLURT", "LTC", "ETH"]),
        "fiat_currency": pick(&["USD", "EUR", "MXN"]),
        "amount_min": 10,
        "amount_max": 100 + number,
        "price_model": {"kind": "spread", "percent": 1.5},
        "location_region": pick(&["Berlin", "Lisbon", "Oaxaca", "Lagos", "Osaka", "Lima", "Riga"]),
        "payment_methods": [pick(&methods), "bank_transfer"],
        "terms": "Write first. I answer within the hour, and meet in public places only.",
    })
}

/// A message each way, about the trader's first order.
fn exchange_messages((seller, customer): (u32, u32), ciphertext: &str) -> [SignedTransaction; 2] {
    let names = [buyer(customer), trader(seller)];
    [(0, 1), (1, 0)].map(|(from, to)| {
        let message = json!({
            "recipient": names[to], "ciphertext": ciphertext, "header": {"nonce": ciphertext},
            "order_permlink": format!("order-{seller}"),
        });
        posted(&names[from], "chat", &message)
    })
}

/// A review. With their first buyer, a trader also completes the order and lists another.
fn review_and_complete((seller, customer): (u32, u32), orders: u32) -> Vec<SignedTransaction> {
    let (name, permlink) = (trader(seller), format!("order-{seller}"));
    let review = json!({"subject": name, "rating": 3 + customer % 3, "comment": "Quick, and fair.", "order_permlink": permlink});
    let mut review_and_complete = vec![posted(&buyer(customer), "feedback", &review)];
    if customer == seller {
        let completion = json!({"permlink": permlink, "counterparty": buyer(customer)});
        review_and_complete
            .extend([posted(&name, "order_complete", &completion), order(orders + seller, seller)]);
    }
    review_and_complete
}
