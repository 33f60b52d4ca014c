//! Replacing reversible blocks.

use gangway_devnet::{BlockError, Devnet, Fork, Refusal, key};
use gangway_graphene::{Role, Transaction};

use crate::support::*;

#[test]
fn a_dropped_payment_is_pending_again_and_lands_at_another_height() {
    let devnet = devnet();
    let signed = payment(&devnet, "");
    let id = devnet.push(signed.clone()).unwrap();
    let first_height = tick(&devnet);

    assert_eq!(devnet.fork(Fork::of_depth(1)).unwrap(), std::slice::from_ref(&signed));
    assert_eq!((devnet.find(id), devnet.balance("bob")), (None, Some(RICH)));
    assert_eq!(devnet.push(signed), Err(Refusal::Duplicate(id)));

    tick(&devnet);
    assert_eq!(devnet.find(id), Some(first_height + 2));
}

#[test]
fn a_discarding_fork_loses_the_payment_and_keeps_what_was_only_pending() {
    let devnet = devnet();
    devnet.push(payment(&devnet, "dropped")).unwrap();
    tick(&devnet);
    let pending = payment(&devnet, "pending");
    devnet.push(pending.clone()).unwrap();

    devnet.fork(Fork::of_depth(1).discarding()).unwrap();
    assert_eq!(devnet.pending(), [pending]);
}

#[test]
fn even_empty_blocks_get_new_ids_that_link() {
    let devnet = devnet();
    let old = devnet.head();
    devnet.fork(Fork::of_depth(3)).unwrap();

    assert_ne!(devnet.block(old.number).unwrap().id(), old.id);
    assert_eq!((devnet.head().number, devnet.head().time), (old.number + 1, old.time));
    for number in 2..=devnet.head().number {
        let [parent, child] = [number - 1, number].map(|number| devnet.block(number).unwrap());
        assert_eq!(child.header.previous, parent.id());
    }
}

#[test]
fn a_stranger_takes_the_name_on_the_new_branch() {
    let devnet = devnet();
    let ours = devnet.create_account("join", "carol").unwrap();
    tick(&devnet);

    let theirs = devnet.sign(vec![devnet.account_creation("bob", "carol")]);
    devnet.fork(Fork::of_depth(1).led_by(theirs)).unwrap();
    tick(&devnet);

    assert_eq!(devnet.account("carol").unwrap().profile.recovery_account, "bob");
    assert_eq!((devnet.find(ours), devnet.balance("join")), (None, Some(RICH)));
}

#[test]
fn a_transaction_anchored_on_the_dropped_branch_dies_with_it() {
    let devnet = devnet();
    let operations = payment(&devnet, "").transaction.operations;
    let anchored = Transaction::new(devnet.head().id, START.plus_seconds(60), operations)
        .sign(devnet.chain_id(), &[&key("alice", Role::Active)]);
    devnet.push(anchored.clone()).unwrap();

    devnet.fork(Fork::of_depth(1)).unwrap();
    assert!(matches!(devnet.push(anchored), Err(Refusal::Tapos { .. })));
}

#[test]
fn a_fork_that_fails_changes_nothing() {
    let devnet = devnet();
    devnet.push(payment(&devnet, "in a block")).unwrap();
    tick(&devnet);
    devnet.push(payment(&devnet, "pending")).unwrap();
    let facts = || (devnet.head(), devnet.operations(), devnet.pending(), devnet.balance("bob"));
    let before = facts();

    let reversible = devnet.head().number - devnet.head().last_final;
    assert_eq!(devnet.fork(Fork::of_depth(reversible + 1)), Err(BlockError::Final));
    let taken = devnet.sign(vec![devnet.account_creation("alice", "bob")]);
    let refusal = Refusal::NameTaken("bob".into());
    assert_eq!(devnet.fork(Fork::of_depth(1).led_by(taken)), Err(refusal.into()));

    assert_eq!(facts(), before);
    devnet.fork(Fork::of_depth(reversible)).unwrap();
}

#[test]
fn a_block_from_outside_must_link_and_be_what_the_witness_signed() {
    let [source, devnet] = [devnet(), devnet()];
    source.push(payment(&source, "")).unwrap();
    let [next, later] = [tick(&source), tick(&source)].map(|number| source.block(number).unwrap());
    let (mut emptied, mut renamed) = (next.clone(), next.clone());
    emptied.transactions.clear();
    renamed.header.witness = "mallory".into();

    assert_eq!(devnet.push_block(later), Err(BlockError::Unlinked));
    assert_eq!(devnet.push_block(emptied), Err(BlockError::WrongContent));
    assert_eq!(devnet.push_block(renamed), Err(BlockError::WrongSigner));
    assert_eq!(devnet.push_block(next), Ok(()));
}

#[test]
fn the_same_calls_give_the_same_chain() {
    let story = |devnet: Devnet| {
        devnet.create_account("join", "carol").unwrap();
        tick(&devnet);
        devnet.fork(Fork::of_depth(2)).unwrap();
        tick(&devnet);
        devnet.head()
    };
    assert_eq!(story(devnet()), story(devnet()));
}
