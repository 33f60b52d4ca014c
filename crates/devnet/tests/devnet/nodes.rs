//! Each way in which one node can misbehave, beside one that does not.

use gangway_devnet::{Cover, Devnet, Fork, Node, Outage, Reply, key};
use gangway_graphene::{ChainId, FeeSchedule, Role, SignedBlock, Transaction};
use serde_json::{Value, json};

use crate::support::*;

fn handle(node: &Node, request: &Value) -> Reply {
    node.handle(request.to_string().as_bytes())
}

fn batch(calls: u32) -> Value {
    (1..=calls).map(|number| request("block_api.get_block", json!({"block_num": number}))).collect()
}

/// The node's whole chain, after checking all that a client can check without another node.
fn consistent_chain(node: &Node) -> Vec<SignedBlock> {
    let blocks: Vec<_> = (1..).map_while(|number| block_from(node, number)).collect();
    assert!(blocks.iter().all(SignedBlock::content_matches_header));
    assert!(blocks.windows(2).all(|pair| pair[1].header.previous == pair[0].id()));
    assert_eq!(globals(node)["head_block_id"], json!(blocks.last().unwrap().id()));
    blocks
}

fn payments_on(node: &Node) -> usize {
    consistent_chain(node).iter().map(|block| block.transactions.len()).sum()
}

fn paid_devnet() -> (Devnet, gangway_graphene::TransactionId, u32) {
    let devnet = devnet();
    let id = devnet.push(payment(&devnet, "real")).unwrap();
    let block = tick(&devnet);
    (devnet, id, block)
}

#[test]
fn an_outage_handles_nothing_until_the_node_heals() {
    let devnet = devnet();
    let (node, request) = (devnet.node(), broadcast_request(&payment(&devnet, "")));
    let during = |outage| {
        node.fail(outage);
        handle(&node, &request)
    };

    assert!(matches!(during(Outage::Down), Reply::Dropped));
    assert!(matches!(during(Outage::Hanging), Reply::Hang));
    assert!(matches!(during(Outage::RateLimited), Reply::Http { status: 429, .. }));
    assert!(matches!(during(Outage::BadGateway), Reply::Http { status: 502, .. }));
    assert!(matches!(during(Outage::Busy), Reply::Http { status: 200, .. }));
    assert_eq!(devnet.pending(), []);

    node.heal();
    assert_eq!(send(&node, &request)["result"], json!({}));
    assert_eq!(node.calls("condenser_api.broadcast_transaction"), 6);
}

#[test]
fn an_outage_can_be_limited_to_one_method() {
    let node = devnet().node();
    node.fail_calls("block_api.get_block", Outage::Down);

    assert!(matches!(handle(&node, &batch(2)), Reply::Dropped));
    assert!(globals(&node).is_object());
}

#[test]
fn batches_can_be_limited_or_refused() {
    let node = devnet().node();
    assert_eq!(send(&node, &batch(1_000)).as_array().unwrap().len(), 1_000);
    assert_eq!(send(&node, &batch(1_001))["error"]["code"], -32_600);

    node.limit_batches(2);
    assert_eq!(send(&node, &batch(2)).as_array().unwrap().len(), 2);
    assert_eq!(send(&node, &batch(3))["error"]["message"], "A batch holds at most 2 calls");

    node.refuse_batches();
    assert!(matches!(handle(&node, &batch(1)), Reply::Http { status: 406, .. }));
    assert!(block_from(&node, 1).is_some());
}

#[test]
fn calls_are_counted_by_method() {
    let node = devnet().node();
    send(&node, &batch(3));
    send(&node, &request("call", json!(["condenser_api", "get_config", []])));
    send(&node, &request("condenser_api.teleport", json!([])));

    let expected = [("block_api.get_block", 3), ("condenser_api.get_config", 1), ("unknown", 1)];
    assert_eq!((node.requests(), node.calls_by_method()), (3, expected.into()));
}

#[test]
fn a_lagging_node_shows_old_blocks_balances_and_fees() {
    let (devnet, _, block) = paid_devnet();
    let (node, old_fees) = (devnet.node(), devnet.fees());
    devnet.set_fees(FeeSchedule { account_creation_fee: ONE, ..old_fees });
    node.lag(1);

    assert_eq!(globals(&node)["head_block_number"], block - 1);
    assert_eq!(globals(&node)["last_irreversible_block_num"], devnet.head().last_final - 1);
    assert_eq!((block_from(&node, block), balance_from(&node, "bob")), (None, Some(RICH)));
    let fees: FeeSchedule = read(&call(&node, "condenser_api.get_chain_properties", json!([])));
    assert_eq!(fees, old_fees);

    tick(&devnet);
    assert_eq!(block_from(&node, block), devnet.block(block));
}

#[test]
fn a_lagging_node_refuses_what_it_cannot_see_and_relays_the_rest() {
    let devnet = devnet();
    devnet.create_account("join", "carol").unwrap();
    tick(&devnet);
    let node = devnet.node();
    node.lag(1);
    let error_code =
        |signed| send(&node, &broadcast_request(&signed))["error"]["data"]["code"].take();

    let operations = payment(&devnet, "").transaction.operations;
    let on_the_head = Transaction::new(devnet.head().id, START.plus_seconds(60), operations);
    assert_eq!(
        error_code(on_the_head.sign(devnet.chain_id(), &[&key("alice", Role::Active)])),
        4_030_200
    );
    assert_eq!(error_code(devnet.sign(vec![devnet.account_creation("carol", "dave")])), 13);
    // It has not seen the name taken, so it says yes to what can never be included.
    assert_eq!(error_code(devnet.sign(vec![devnet.account_creation("bob", "carol")])), Value::Null);
    assert_eq!(devnet.pending(), []);

    let valid = payment(&devnet, "");
    assert_eq!(error_code(valid.clone()), Value::Null);
    assert_eq!(devnet.pending(), [valid]);
}

#[test]
fn a_stalled_node_stays_on_its_branch_until_it_heals() {
    let (devnet, _, block) = paid_devnet();
    let node = devnet.node();
    node.stall();
    devnet.fork(Fork::of_depth(2).discarding()).unwrap();
    devnet.finalize(START);

    assert_eq!(globals(&node)["head_block_number"], block);
    assert_eq!(payments_on(&node), 1);
    node.heal();
    assert_eq!(payments_on(&node), 0);
}

#[test]
fn a_lie_under_a_true_header_fails_the_merkle_root() {
    let (devnet, id, number) = paid_devnet();
    let [inventing, omitting] = [devnet.node(), devnet.node()];
    inventing.invent(number, payment(&devnet, "invented"), Cover::TrueHeader);
    omitting.omit(id, Cover::TrueHeader);

    for (node, transactions) in [(inventing, 2), (omitting, 0)] {
        let block = block_from(&node, number).unwrap();
        assert_eq!((block.transactions.len(), block.id()), (transactions, devnet.head().id));
        assert!(!block.content_matches_header());
    }
    assert_eq!(payments_on(&devnet.node()), 1);
}

#[test]
fn a_forged_branch_checks_out_and_is_called_final() {
    let (devnet, id, number) = paid_devnet();
    let [inventing, omitting] = [devnet.node(), devnet.node()];
    inventing.invent(number + 1, payment(&devnet, "invented"), Cover::ForgedBranch);
    omitting.omit(id, Cover::ForgedBranch);
    assert_eq!((payments_on(&inventing), payments_on(&omitting)), (1, 0));

    tick(&devnet);
    assert_eq!(payments_on(&inventing), 2);
    devnet.fork(Fork::of_depth(1)).unwrap();
    devnet.finalize(START);

    let last_final = devnet.head().last_final;
    for (node, payments) in [(inventing, 2), (omitting, 0)] {
        assert_eq!(payments_on(&node), payments);
        assert_eq!(globals(&node)["last_irreversible_block_num"], last_final);
        assert_ne!(block_from(&node, last_final), devnet.block(last_final));
        assert_eq!(block_from(&node, number - 1), devnet.block(number - 1));
    }
}

#[test]
fn a_node_can_overstate_finality_and_name_another_chain() {
    let devnet = devnet();
    let node = devnet.node();
    node.overstate_finality();
    node.report_chain_id(ChainId::MAINNET);

    assert_eq!(globals(&node)["last_irreversible_block_num"], devnet.head().number);
    let reported =
        |node| call(node, "condenser_api.get_config", json!([]))["BLURT_CHAIN_ID"].take();
    assert_eq!(reported(&node), json!(ChainId::MAINNET));
    assert_eq!(reported(&devnet.node()), json!(devnet.chain_id()));
}

#[test]
fn a_broadcast_counts_although_its_reply_is_dropped() {
    let devnet = devnet();
    let (node, signed) = (devnet.node(), payment(&devnet, ""));
    node.drop_broadcast_replies(1);

    assert!(globals(&node).is_object());
    assert!(matches!(handle(&node, &broadcast_request(&signed)), Reply::Dropped));
    assert_eq!(devnet.pending(), std::slice::from_ref(&signed));
    assert_eq!(send(&node, &broadcast_request(&signed))["error"]["data"]["code"], 10);
}

#[test]
fn a_swallowed_broadcast_is_accepted_and_goes_nowhere() {
    let devnet = devnet();
    let (node, request) = (devnet.node(), broadcast_request(&payment(&devnet, "")));
    node.swallow_broadcasts(1);

    for pending in [0, 1] {
        assert_eq!(send(&node, &request)["result"], json!({}));
        assert_eq!(devnet.pending().len(), pending);
    }
}

#[test]
fn a_deeply_nested_request_is_refused() {
    let reply = parse(&post(&devnet().node(), "[".repeat(100_000).as_bytes()));
    assert_eq!(reply["error"]["message"], "Parse Error:the JSON nests deeper than 200 levels");
}
