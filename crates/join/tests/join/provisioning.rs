//! From a settled order to an account, as fees, names and time change under it.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Fork, Genesis};
use gangway_graphene::{Asset, Authority, Role};
use gangway_join::OperationStatus::{
    Broadcast, Confirmed, Incident, Included, NotRequired, Pending,
};
use gangway_join::{OperationStatus, Outcome, ProvisioningStatus};

use crate::world::{Newcomer, Record, World, blurt, is_provision, is_referral, secret};

async fn stages(world: &World, newcomer: &Newcomer) -> [OperationStatus; 3] {
    world.provisioning(newcomer).await.operations.map(|operation| operation.status)
}

/// Runs to the end, and checks that nothing was made and that the payment is held again.
async fn assert_needs_intervention(world: &mut World, newcomer: &Newcomer, incident: Outcome) {
    world.run_until_idle().await;
    let provisioning = world.provisioning(newcomer).await;
    assert_eq!(provisioning.status, ProvisioningStatus::NeedsIntervention);
    assert_eq!(provisioning.operations[0].incident, Some(incident));
    assert_eq!(stages(world, newcomer).await, [Incident, Incident, NotRequired]);
    let record = world.record(&newcomer.name);
    assert!(!record.creators.contains(&"join".into()));
    assert_eq!((record.fundings, record.referrals), (vec![], vec![]));
    assert_eq!(world.payments().await, ["completing held"]);
    assert!(world.has_alerted("JOIN-INCIDENT"));
}

test_on_both_databases! {
    async fn the_account_has_the_newcomers_keys_and_each_step_is_in_the_ledger(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.step().await;
        assert_eq!(stages(&world, &carol).await, [Broadcast, Broadcast, Pending]);
        world.run(1).await;
        assert_eq!(stages(&world, &carol).await, [Included, Included, Broadcast]);
        world.run(17).await;
        assert_eq!(stages(&world, &carol).await, [Confirmed, Confirmed, Included]);
        assert_eq!(world.provisioning(&carol).await.status, ProvisioningStatus::Finalizing);
        world.assert_completes(&carol, blurt(200)).await;

        let account = world.chain.account("carol").unwrap();
        let of = |role| Authority::of_key(secret("carol", role).public_key());
        let authorities = &account.profile.authorities;
        assert_eq!((&authorities.owner, &authorities.active), (&of(Role::Owner), &of(Role::Active)));
        assert_eq!(authorities.posting, of(Role::Posting).with_delegate("join".into()));
        assert_eq!(account.profile.memo_key, secret("carol", Role::Memo).public_key());
        assert_eq!(account.balance.to_string(), "199.923 BLURT");
        let amounts = world.provisioning(&carol).await.operations.map(|it| it.amount);
        assert_eq!(amounts, [Some(blurt(100)), Some(blurt(200)), None]);
        assert_eq!(
            world.journal(&carol).await.join(" "),
            "order.opened instructions.issued payment.recorded order.settled \
             transaction.signed transaction.accepted transaction.included \
             transaction.signed transaction.accepted transaction.included \
             transaction.confirmed transaction.confirmed"
        );
    }

    async fn an_expired_transaction_is_replaced_only_once_that_is_proven(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.chain.withhold(is_provision);
        let carol = world.paid_order("carol").await;
        world.step().await;
        // 60 blocks to the expiration, one past it, and 17 for that one to be final.
        world.run(60 + 17).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 1);
        world.chain.release();
        world.run(1).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 2);
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn a_transaction_in_the_first_block_past_its_expiration_is_not_replaced(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.step().await;
        world.skip(600);
        world.chain.produce_lenient_block(world.cluster.time());
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.count(&carol, "transaction.expired").await, 0);
    }

    async fn a_changed_fee_changes_the_starting_balance(store: TestDatabase) {
        let mut world = World::new(store).await;
        for (name, fee, funding) in [("rises", 130, 170), ("falls", 40, 260)] {
            world.set_creation_fee(blurt(100));
            let newcomer = world.paid_order(name).await;
            world.set_creation_fee(blurt(fee));
            world.assert_completes(&newcomer, blurt(funding)).await;
        }
    }

    async fn a_fee_that_changes_after_signing_costs_one_attempt(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.step().await;
        world.set_creation_fee(blurt(110));
        world.assert_completes(&carol, blurt(190)).await;
        assert_eq!(world.count(&carol, "transaction.expired").await, 1);
    }

    async fn a_fee_above_the_whole_payment_signs_nothing(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.set_creation_fee(Asset::blurt(300_001));
        assert_needs_intervention(&mut world, &carol, Outcome::FeeUnpayable).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 0);
    }

    async fn a_balance_too_small_for_the_referrals_fee_still_completes(store: TestDatabase) {
        let mut world = World::new(store).await;
        for (name, rest, transfer) in [("carol", 76, Confirmed), ("david", 0, NotRequired)] {
            world.set_creation_fee(blurt(100));
            let newcomer = world.paid_order(name).await;
            world.set_creation_fee(Asset::blurt(300_000 - rest));
            world.run_until_idle().await;
            assert_eq!(stages(&world, &newcomer).await, [Confirmed, transfer, NotRequired]);
            assert_eq!(world.provisioning(&newcomer).await.status, ProvisioningStatus::Complete);
            assert_eq!(world.chain.balance(name), Some(Asset::blurt(rest)));
        }
    }

    async fn a_stranger_who_takes_the_name_after_a_fork_gets_nothing(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.step().await;
        world.run(3).await;
        assert_eq!(stages(&world, &carol).await, [Included; 3]);

        let theirs = world.chain.sign(vec![world.chain.account_creation("bob", "carol")]);
        world.chain.fork(Fork::of_depth(3).led_by(theirs)).unwrap();
        world.run(40).await;
        // The stranger's account is final by now, but our transaction has not expired.
        assert_eq!(world.provisioning(&carol).await.status, ProvisioningStatus::CreatingAccount);
        assert_eq!(world.payments().await, ["completing consumed"]);
        assert_needs_intervention(&mut world, &carol, Outcome::NameTaken).await;
    }

    async fn a_name_whose_taking_is_forked_out_is_still_ours(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.chain.create_account("bob", "carol").unwrap();
        world.run(17).await;
        assert_eq!(stages(&world, &carol).await, [Pending; 3]);
        world.chain.fork(Fork::of_depth(17).discarding()).unwrap();
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn attempts_are_bounded(store: TestDatabase) {
        let attempts = [("PROVISIONING_MAX_ATTEMPTS", "2")];
        let mut world = World::with(store, Genesis::default(), &attempts).await;
        world.chain.withhold(is_provision);
        let carol = world.paid_order("carol").await;
        assert_needs_intervention(&mut world, &carol, Outcome::AttemptsExhausted).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 2);
    }

    async fn a_referral_that_would_come_too_late_is_an_incident_and_no_more(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.chain.withhold(is_referral);
        let carol = world.paid_order("carol").await;
        world.run(2).await;
        world.skip(3_600 - 180);
        world.run_until_idle().await;
        let provisioning = world.provisioning(&carol).await;
        assert_eq!(provisioning.status, ProvisioningStatus::CompleteWithIncident);
        assert_eq!(provisioning.operations[2].incident, Some(Outcome::ReferralWindowMissed));
        let made = Record { creators: vec!["join".into()], fundings: vec![blurt(200)], referrals: vec![] };
        assert_eq!(world.record("carol"), made);
        assert_eq!(world.payments().await, ["completing consumed"]);
    }
}
