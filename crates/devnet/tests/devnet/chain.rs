//! Blocks, pending transactions, fees and time.

use gangway_devnet::{Devnet, Genesis, GenesisAccount, PASSWORD, Refusal, key};
use gangway_graphene::operations::{Comment, DeleteComment, Transfer, TransferFromSavings, Vote};
use gangway_graphene::{
    Asset, Authority, AuthorityError, ChainId, FeeSchedule, Role, SignedTransaction, Wire,
};
use serde_json::json;

use crate::support::*;

fn expiring_in(devnet: &Devnet, seconds: u32) -> SignedTransaction {
    let mut transaction = payment(devnet, "").transaction;
    transaction.expiration = devnet.head().time.plus_seconds(seconds);
    transaction.sign(devnet.chain_id(), &[&key("alice", Role::Active)])
}

#[test]
fn a_pending_transfer_shows_on_a_node_before_a_block_holds_it() {
    let devnet = devnet();
    let id = devnet.transfer("alice", "bob", ONE, "").unwrap();

    assert_eq!(balance_from(&devnet.node(), "bob"), RICH.checked_add(ONE));
    assert_eq!((devnet.balance("bob"), devnet.find(id)), (Some(RICH), None));

    let block = tick(&devnet);
    assert_eq!((devnet.balance("bob"), devnet.find(id)), (RICH.checked_add(ONE), Some(block)));
    assert_eq!(devnet.pending(), []);
}

#[test]
fn a_transaction_that_fails_halfway_leaves_nothing_and_costs_nothing() {
    let devnet = devnet();
    let too_much =
        Transfer { from: "join".into(), to: "carol".into(), amount: RICH, memo: "".into() };
    let signed = devnet.sign(vec![devnet.account_creation("join", "carol"), too_much.into()]);

    assert!(matches!(devnet.push(signed), Err(Refusal::Funds { .. })));
    assert_eq!(balance_from(&devnet.node(), "carol"), None);
    assert_eq!(balance_from(&devnet.node(), "join"), Some(RICH));
}

#[test]
fn fees_leave_the_supply() {
    let devnet = devnet();
    devnet.create_account("alice", "carol").unwrap();
    tick(&devnet);

    let held = ["alice", "bob", "join", "carol", "null"].map(|name| devnet.balance(name).unwrap());
    let total = Asset::blurt(held.iter().map(|balance| balance.units).sum());
    assert_eq!(read::<Asset>(&globals(&devnet.node())["current_supply"]), total);
    assert!(total.units < 3 * RICH.units - 100_000);
}

#[test]
fn a_mainnet_signature_is_void() {
    let devnet = devnet();
    let signed =
        payment(&devnet, "").transaction.sign(ChainId::MAINNET, &[&key("alice", Role::Active)]);

    let missing = AuthorityError::Missing(Role::Active, "alice".into());
    assert_eq!(devnet.push(signed), Err(missing.into()));
}

#[test]
fn a_replaced_key_stops_signing() {
    let devnet = devnet();
    let other = Authority::of_key(key("someone", Role::Active).public_key());
    devnet.update_authorities("alice", |held| held.active = other).unwrap();
    tick(&devnet);

    assert!(matches!(devnet.transfer("alice", "bob", ONE, ""), Err(Refusal::Authority(_))));
    assert_eq!(devnet.account("alice").unwrap().profile.last_account_update, START);
}

#[test]
fn the_owner_authority_changes_at_most_once_an_hour_and_the_others_at_any_time() {
    let devnet = devnet();
    let add = |authority: &mut Authority, name| {
        authority.key_auths.insert(key(name, Role::Active).public_key(), 1);
    };
    let change = |name| {
        let outcome = devnet.update_authorities("alice", |held| add(&mut held.owner, name));
        tick(&devnet);
        outcome.map(drop)
    };
    change("first").unwrap();
    devnet.produce_block(START.plus_seconds(3_600));
    devnet.update_authorities("alice", |held| add(&mut held.active, "other")).unwrap();
    assert_eq!(change("second"), Err(Refusal::OwnerChangedRecently));
    change("second").unwrap();
}

#[test]
fn a_post_can_be_voted_on_until_it_is_deleted() {
    let (devnet, author, permlink) = (devnet(), || "alice".into(), || "a-post".into());
    let vote = Vote { voter: "bob".into(), author: author(), permlink: permlink(), weight: 1 };
    devnet.send(Comment { author: author(), permlink: permlink(), ..Comment::default() }).unwrap();
    devnet.send(vote.clone()).unwrap();
    devnet.send(DeleteComment { author: author(), permlink: permlink() }).unwrap();
    assert!(matches!(devnet.send(vote), Err(Refusal::UnknownPost { .. })));
}

#[test]
fn numbers_and_strings_stand_for_each_other_anywhere_in_a_transaction() {
    let devnet = devnet();
    let post = Comment { author: "alice".into(), permlink: "7".into(), ..Comment::default() };
    let vote =
        Vote { voter: "alice".into(), author: "alice".into(), permlink: "7".into(), weight: -1 };
    let signed = devnet.sign(vec![post.into(), vote.into()]);
    let mut request = broadcast_request(&signed);
    let operations = &mut request["params"][0]["operations"];
    operations[0][1]["permlink"] = json!(7);
    operations[0][1]["title"] = json!(null);
    operations[1][1]["weight"] = json!("65535");

    assert_eq!(send(&devnet.node(), &request).get("error"), None);
    assert_eq!(devnet.pending(), [signed]);
}

#[test]
fn an_operation_that_is_not_modelled_is_refused() {
    let (from, to) = ("bob".into(), "bob".into());
    let withdrawal = TransferFromSavings { from, to, amount: ONE, ..Default::default() };
    assert_eq!(devnet().send(withdrawal), Err(Refusal::NotModelled("transfer_from_savings")));
}

#[test]
fn a_new_creation_fee_drops_a_pending_creation_that_offers_the_old_one() {
    let devnet = devnet();
    let stale = devnet.sign(vec![devnet.account_creation("join", "carol")]);
    devnet.push(stale.clone()).unwrap();
    devnet.set_fees(FeeSchedule { account_creation_fee: ONE, ..devnet.fees() });

    assert_eq!(devnet.pending(), []);
    assert!(matches!(devnet.push(stale), Err(Refusal::CreationFee { due: ONE, .. })));
    devnet.create_account("join", "carol").unwrap();
}

#[test]
fn a_withheld_transaction_waits_and_then_expires() {
    let devnet = devnet();
    let signed = expiring_in(&devnet, 6);
    let id = devnet.push(signed.clone()).unwrap();
    devnet.withhold(move |pending| pending.id() == id);
    let other = devnet.transfer("bob", "alice", ONE, "").unwrap();

    let block = tick(&devnet);
    assert_eq!(devnet.find(other), Some(block));
    assert_eq!(devnet.push(signed.clone()), Err(Refusal::Duplicate(id)));

    tick(&devnet);
    devnet.release();
    tick(&devnet);
    assert_eq!(devnet.find(id), None);
    assert!(matches!(devnet.push(signed), Err(Refusal::Expired { .. })));
}

#[test]
fn only_a_lenient_producer_uses_the_first_block_past_an_expiration() {
    let [stock, lenient] = [devnet(), devnet()];
    let id = stock.push(expiring_in(&stock, 1)).unwrap();
    lenient.push(expiring_in(&lenient, 1)).unwrap();

    stock.produce_block(START.plus_seconds(3));
    stock.produce_lenient_block(START.plus_seconds(6));
    let late = lenient.produce_lenient_block(START.plus_seconds(3));

    assert_eq!((stock.find(id), lenient.find(id)), (None, Some(late.number())));
}

#[test]
fn a_discarded_transaction_can_be_sent_again() {
    let devnet = devnet();
    let signed = payment(&devnet, "");
    devnet.push(signed.clone()).unwrap();

    assert_eq!(devnet.discard_pending(), std::slice::from_ref(&signed));
    assert_eq!(balance_from(&devnet.node(), "bob"), Some(RICH));
    devnet.push(signed).unwrap();
}

#[test]
fn what_does_not_fit_a_block_waits_for_the_next() {
    let devnet = devnet();
    for _ in 0..40 {
        devnet.transfer("alice", "bob", ONE, &"m".repeat(2_000)).unwrap();
    }
    let [first, second] =
        [tick(&devnet), tick(&devnet)].map(|number| devnet.block(number).unwrap());

    assert!(first.transactions.to_bytes().len() <= 65_536);
    assert_eq!((first.transactions.len(), second.transactions.len()), (30, 10));
}

#[test]
fn time_never_runs_backwards() {
    let devnet = devnet();
    tick(&devnet);
    devnet.produce_block(START);
    assert_eq!(devnet.head().time, START.plus_seconds(3));
}

#[test]
fn finality_trails_by_the_configured_lag() {
    let devnet = Devnet::start(Genesis { finality_lag: 2, ..Genesis::default() }, START);
    assert_eq!((devnet.head().number, devnet.head().last_final), (3, 1));

    let id = devnet.transfer("alice", "bob", ONE, "").unwrap();
    devnet.finalize(START);
    assert_eq!(devnet.find(id), Some(devnet.head().last_final));
}

#[test]
fn an_anchor_serves_for_65536_blocks_on_a_chain_of_thousands_of_accounts() {
    let mut genesis = Genesis::default();
    let crowd =
        (0..2_000).map(|number| GenesisAccount::new(&format!("user{number}"), PASSWORD, ONE));
    genesis.accounts.extend(crowd);
    let devnet = Devnet::start(genesis, START);
    let [in_time, too_late] = ["a", "b"].map(|memo| payment(&devnet, memo));
    let anchor = devnet.head().last_final;

    while let head = devnet.head().number
        && head < anchor + 65_535
    {
        if head % 32 == 0 {
            devnet
                .transfer(&format!("user{}", head / 32 % 2_000), "bob", Asset::blurt(1), "")
                .unwrap();
        }
        devnet.produce_block(START);
    }
    devnet.push(in_time).unwrap();
    devnet.produce_block(START);
    assert!(matches!(devnet.push(too_late), Err(Refusal::Tapos { .. })));
}
