//! Nodes that lie, limit and fail, and accounts whose keys have changed.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gangway_chain::{HttpReply, NodeUrl, Transport};
use gangway_core::outbound::OutboundError;
use gangway_core::testing::TestDatabase;
use gangway_core::{async_trait, sql};
use gangway_devnet::{Cover, Node, Outage, key};
use gangway_graphene::{AccountAuthorities, Authority, Role, SignedTransaction};
use gangway_testkit::Cluster;
use serde_json::json;

use crate::index::Index;
use crate::world::{World, offer, op};

/// An order in Alice's name, signed with the key of `signer`.
fn order_signed_by(world: &World, signer: &str) -> SignedTransaction {
    let devnet = &world.chain.devnet;
    let order = op("alice", "order", offer("invented", json!({})).to_string());
    let unsigned = devnet.sign(vec![order.into()]).transaction;
    unsigned.sign(devnet.chain_id(), &[&key(signer, Role::Posting)])
}

/// Steps through failures, as the worker's loop does.
async fn persist(index: &mut Index) {
    for _ in 0..20 {
        drop(index.indexer.advance(None).await);
    }
}

async fn permlinks(index: &Index) -> Vec<String> {
    index.all(sql!("SELECT permlink FROM market_orders")).await
}

#[tokio::test]
async fn one_node_of_three_can_neither_invent_nor_hide_an_op() {
    for cover in [Cover::TrueHeader, Cover::ForgedBranch] {
        for (liar, is_live) in (0..3).flat_map(|liar| [(liar, false), (liar, true)]) {
            let (world, store) = (World::new(3), TestDatabase::sqlite());
            world.chain.nodes.iter().for_each(|node| node.limit_batches(5));
            let mut index = world.start(&store).await;
            if is_live {
                index.catch_up().await;
            }
            let honest = world.pay_for_order("bob", "honest", 125);
            let block = world.chain.produce();
            world.chain.nodes[liar].omit(honest, cover);
            world.chain.nodes[liar].invent(block + 1, order_signed_by(&world, "alice"), cover);
            world.produce_until_final(block + 25);

            persist(&mut index).await;
            let case = format!("{cover:?} by node {liar}, live: {is_live}");
            assert_eq!(index.status().indexed_block, block + 25, "{case}");
            assert_eq!(permlinks(&index).await, ["honest"], "{case}");
        }
    }
}

#[tokio::test]
async fn one_forger_of_two_pauses_ingestion_and_raises_an_alert() {
    let (world, store) = (World::new(2), TestDatabase::sqlite());
    let block = world.chain.finalize();
    world.chain.nodes[0].invent(block, order_signed_by(&world, "alice"), Cover::ForgedBranch);
    let mut index = world.start(&store).await;
    persist(&mut index).await;
    assert_eq!(permlinks(&index).await, [""; 0]);
    assert_eq!(index.alert_codes(), ["MARKET-CHAIN-CONFLICT"]);

    world.chain.nodes[0].heal();
    world.settle(&mut index).await;
    assert!(index.status().indexed_block > block);
}

#[tokio::test]
async fn a_lone_node_is_not_believed_past_an_op_with_the_wrong_signer() {
    let (world, store) = (World::new(1), TestDatabase::sqlite());
    world.pay_for_order("bob", "honest", 125);
    world.chain.produce();
    let block = world.chain.finalize();
    world.chain.nodes[0].invent(block, order_signed_by(&world, "bob"), Cover::ForgedBranch);
    let mut index = world.start(&store).await;
    persist(&mut index).await;
    assert_eq!(index.status().indexed_block, block - 1);
    assert_eq!(permlinks(&index).await, ["honest"]);
    assert_eq!(index.alert_codes(), ["MARKET-SIGNER-MISMATCH"]);
}

#[tokio::test]
async fn an_op_stands_after_its_keys_change_and_the_digest_does_not_tell() {
    let (world, stores) = (World::new(1), [(); 2].map(|()| TestDatabase::sqlite()));
    let devnet = &world.chain.devnet;
    let delegate = |it: &mut AccountAuthorities| {
        it.posting = it.posting.clone().with_delegate("join".into());
    };
    devnet.update_authorities("alice", delegate).unwrap();
    world.chain.finalize();
    world.send("bob", "profile", json!({"display_name": "Bob"}));
    devnet.push(order_signed_by(&world, "join")).unwrap();
    let mut early = world.index(&stores[0]).await;
    assert_eq!(early.marks().await, ["verified"; 2]);

    let new_key = Authority::of_key(key("other", Role::Posting).public_key());
    for account in ["bob", "join"] {
        devnet.update_authorities(account, |it| it.posting = new_key.clone()).unwrap();
    }
    let late = world.index(&stores[1]).await;
    assert_eq!(late.marks().await, ["attested"; 2]);
    assert_eq!(late.verdicts().await, ["applied"; 2]);
    assert_eq!(late.alert_codes(), [""; 0]);
    early.catch_up().await;
    assert_eq!(late.digest().await, early.digest().await);
}

#[tokio::test]
async fn a_catch_up_asks_each_node_for_as_much_as_it_takes() {
    let (world, store) = (World::new(3), TestDatabase::sqlite());
    world.produce_until_final(3_000);
    let [whole, limited, single] = &world.chain.nodes[..] else { unreachable!() };
    limited.limit_batches(50);
    single.refuse_batches();
    let mut index = world.start(&store).await;
    index.catch_up().await;

    assert_eq!(index.status().indexed_block, 3_000);
    let blocks_from = |node: &Node| node.calls("block_api.get_block");
    assert!(blocks_from(whole) >= 2_000 && blocks_from(limited) >= 50);
    assert!(world.chain.requests() < 80, "{} requests", world.chain.requests());
}

/// Answers some requests in the node's place.
struct Proxy<F>(Arc<Cluster>, F);

type Answer = Result<HttpReply, OutboundError>;

#[async_trait]
impl<F: Fn(&[u8]) -> Option<Answer> + Send + Sync> Transport for Proxy<F> {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Answer {
        match self.1(&request) {
            Some(answer) => answer,
            None => self.0.post(node, request).await,
        }
    }
}

/// How far twenty steps get through 1,000 blocks of one node, with a second between steps.
async fn reach_behind(
    proxy: impl Fn(&[u8]) -> Option<Answer> + Send + Sync + 'static,
    batch: usize,
) -> u32 {
    let (world, store) = (World::new(1), TestDatabase::sqlite());
    world.pay_for_order("bob", "honest", 125);
    world.produce_until_final(1_000);
    world.chain.nodes[0].limit_batches(batch);
    let env = world.env.with("RPC_RETRY_MAX_MS", 1_000);
    let proxy = Arc::new(Proxy(world.chain.clone(), proxy));
    let mut index = Index::open(&store, env, proxy, world.chain.clock.clock()).await;
    for _ in 0..20 {
        drop(index.indexer.advance(None).await);
        world.chain.clock.advance(Duration::from_secs(1));
    }
    index.status().indexed_block
}

#[tokio::test]
async fn a_node_that_times_out_on_large_batches_is_asked_for_smaller_ones() {
    let slow = |request: &[u8]| {
        (request.len() > 10_000).then(|| Err(OutboundError::NoReply("timed out".to_owned())))
    };
    assert_eq!(reach_behind(slow, 1_000).await, 1_000);
}

#[tokio::test]
async fn a_node_without_block_api_is_read_however_it_says_so() {
    let lacking = |request: &[u8]| {
        let error = json!({"error": {"code": -32003, "message": "Could not find API block_api"}});
        let body = json!([error]).to_string().into();
        let is_refused = String::from_utf8_lossy(request).contains("block_api");
        is_refused.then_some(Ok(HttpReply { status: 200, retry_after: None, body }))
    };
    assert_eq!(reach_behind(lacking, 1_000).await, 1_000);
}

#[tokio::test]
async fn a_node_that_refuses_every_sixth_request_is_still_read_to_its_end() {
    let requests = AtomicU32::new(1);
    let strict = move |_: &[u8]| {
        let is_refused = requests.fetch_add(1, Relaxed).is_multiple_of(6);
        is_refused.then(|| Ok(HttpReply { status: 429, retry_after: None, body: Vec::new() }))
    };
    assert_eq!(reach_behind(strict, 100).await, 1_000);
}

#[tokio::test]
async fn a_node_that_answers_429_is_left_alone_for_a_while() {
    let (world, store) = (World::new(3), TestDatabase::sqlite());
    world.produce_until_final(50);
    let limiting = &world.chain.nodes[0];
    limiting.fail(Outage::RateLimited);
    let mut index = world.start(&store).await;
    persist(&mut index).await;
    assert_eq!((index.status().indexed_block, limiting.requests()), (50, 1));
}

#[tokio::test]
async fn at_the_head_a_block_costs_two_requests_and_is_stored_once_final() {
    let (world, store) = (World::new(1), TestDatabase::sqlite());
    let mut index = world.index(&store).await;
    index.catch_up().await;
    let before = world.chain.requests();
    world.chain.produce();
    index.catch_up().await;
    assert_eq!(world.chain.requests() - before, 2);

    world.pay_for_order("bob", "honest", 125);
    let block = world.chain.produce();
    index.catch_up().await;
    assert_eq!(index.feed.reversible().borrow().last().unwrap().number(), block);
    assert_eq!(permlinks(&index).await, [""; 0]);
    world.settle(&mut index).await;
    assert_eq!(permlinks(&index).await, ["honest"]);
}
