//! Every way in which people pay.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Genesis, Outage};
use gangway_graphene::Asset;
use gangway_join::{Availability, Hold, Review, Status};

use crate::world::{Record, World, blurt};

/// Takes every node down and lets the window run out. Returns once the next block will be the
/// `nth` at or past the deadline.
async fn outage_until_block_past_deadline(world: &mut World, nth: u32) {
    world.cluster.nodes.iter().for_each(|node| node.fail(Outage::Down));
    world.skip(30 * 60 - 3);
    world.run(nth - 1).await;
}

async fn recover(world: &mut World) {
    world.run(100).await;
    world.cluster.nodes.iter().for_each(|node| node.heal());
    world.crash().await;
    world.step().await;
}

test_on_both_databases! {
    async fn a_payment_is_shown_at_once_and_settles_only_when_final(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        let payment = world.pay(&carol, blurt(300));
        world.run(17).await;
        let view = world.view(&carol).await;
        assert_eq!(view.status, Status::PaymentObserved);
        assert_eq!(view.detection.unwrap().found_block, world.chain.find(payment));
        assert_eq!((view.provisioning, world.chain.pending()), (None, vec![]));

        world.run(1).await;
        assert_eq!(world.view(&carol).await.status, Status::Settled);
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.payments().await, ["completing consumed"]);
    }

    async fn an_excess_up_to_the_ceiling_joins_the_starting_balance(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(350));
        world.assert_completes(&carol, blurt(250)).await;
    }

    async fn more_than_the_ceiling_goes_to_review(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.pay(&carol, Asset::blurt(350_001));
        world.pay(&carol, blurt(300));
        world.run_until_idle().await;
        let view = world.view(&carol).await;
        assert_eq!((view.status, view.review), (Status::ManualReview, Some(Review::Overpaid)));
        assert_eq!(world.payments().await, ["overpaid held", "again held"]);
        assert_eq!(world.record("carol"), Record::default());
        assert!(world.has_alerted("JOIN-PAYMENT-HELD"));
    }

    async fn parts_add_up_and_the_page_asks_for_the_remainder(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(120));
        world.finalize().await;
        let view = world.view(&carol).await;
        let payment = view.payment.unwrap();
        assert_eq!(view.status, Status::AwaitingPayment);
        assert_eq!([payment.amount, payment.received, payment.remaining], [300, 120, 180].map(blurt));

        world.pay(&carol, blurt(90));
        world.pay(&carol, blurt(90));
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.payments().await, ["part consumed", "part consumed", "completing consumed"]);
    }

    async fn an_order_that_is_still_short_when_its_window_drains_goes_to_review(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.pay(&carol, Asset::blurt(299_999));
        world.run_until_idle().await;
        let view = world.view(&carol).await;
        assert_eq!((view.status, view.review), (Status::ManualReview, Some(Review::Underpaid)));
        assert_eq!(world.payments().await, ["part held"]);
        assert_eq!(world.record("carol"), Record::default());
        assert_eq!(world.availability("carol").await, Availability::Available);
    }

    async fn a_part_that_was_returned_no_longer_counts(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(299));
        world.finalize().await;
        world.refund_held().await;
        world.pay(&carol, blurt(1));
        world.finalize().await;
        assert_eq!(world.view(&carol).await.payment.unwrap().remaining, blurt(299));
        assert_eq!(world.payments().await, ["part refunded", "part held"]);
    }

    async fn a_second_payment_is_held(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(300));
        world.pay(&carol, blurt(300));
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.payments().await, ["completing consumed", "again held"]);
    }

    async fn a_payment_in_the_windows_last_block_counts_after_an_outage(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        outage_until_block_past_deadline(&mut world, 3).await;
        world.pay(&carol, blurt(300));
        let view = world.view(&carol).await;
        assert_eq!((view.status, view.finalizing), (Status::Expired, true));
        recover(&mut world).await;
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn a_payment_one_block_later_is_held_whatever_the_outage(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        outage_until_block_past_deadline(&mut world, 4).await;
        world.pay(&carol, blurt(300));
        recover(&mut world).await;
        world.run_until_idle().await;
        assert_eq!(world.view(&carol).await.status, Status::PaymentRecorded);
        assert_eq!(world.payments().await, ["late held"]);
        assert_eq!(world.record("carol"), Record::default());
    }

    async fn a_name_stays_reserved_until_its_window_has_drained(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        let deadline = world.view(&carol).await.expires_at;
        assert_eq!(world.availability("carol").await, Availability::Reserved(Hold::Until(deadline)));
        world.skip(30 * 60);
        world.run(19).await;
        assert_eq!(world.availability("carol").await, Availability::Reserved(Hold::Finalizing));
        world.run(1).await;
        assert_eq!(world.availability("carol").await, Availability::Available);
        assert_eq!(world.view(&carol).await.status, Status::Expired);
    }

    async fn a_memo_matches_whatever_its_case_and_surrounding_space(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        let memo = format!(" \u{a0}{}\r\n", carol.reference.to_string().to_uppercase());
        world.chain.transfer("bob", "join", blurt(300), &memo).unwrap();
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn a_transfer_that_names_no_order_is_held_and_its_memo_is_not_repeated(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        for memo in ["pasted-secret", "", "0123456789abcdef01234567", "nul\0"] {
            world.chain.transfer("alice", "join", blurt(300), memo).unwrap();
        }
        world.finalize().await;
        assert_eq!(world.payments().await, ["unmatched held"; 4]);
        assert_eq!(world.view(&carol).await.status, Status::AwaitingPayment);
        let mut tx = world.process.db.read().await.unwrap();
        let told = (world.ledger().read(&mut tx, 0, 100).await.unwrap(), world.alerts.recent());
        assert!(!format!("{told:?}").contains("pasted-secret"));
    }

    async fn transfers_between_our_own_accounts_are_no_payments(store: TestDatabase) {
        let collector = [("BLURT_PAYMENT_ACCOUNT", "bob")];
        let mut world = World::with(store, Genesis::default(), &collector).await;
        let carol = world.order("carol").await;
        let memo = carol.reference.to_string();
        for (from, to) in [("join", "bob"), ("bob", "bob"), ("alice", "join")] {
            world.chain.transfer(from, to, blurt(300), &memo).unwrap();
        }
        world.finalize().await;
        assert_eq!(world.payments().await, [""; 0]);

        // The collector that was quoted stays watched after the operator names another.
        world.env = world.env.clone().with("BLURT_PAYMENT_ACCOUNT", "join");
        world.crash().await;
        world.chain.transfer("alice", "bob", blurt(300), &memo).unwrap();
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn a_payment_that_no_instructions_asked_for_is_held(store: TestDatabase) {
        let mut world = World::new(store).await;
        let (_scanning, dave) = (world.order("carol").await, world.open("dave").await.unwrap());
        world.pay(&dave, blurt(300));
        world.finalize().await;
        assert_eq!(world.payments().await, ["uninvited held"]);
        assert_eq!(world.view(&dave).await.status, Status::PaymentRecorded);
    }

    async fn with_no_open_order_the_nodes_are_asked_nothing(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.open("carol").await.unwrap();
        // An engine that takes charge asks for the time.
        world.step().await;
        let before = world.cluster.requests();
        world.run(500).await;
        assert_eq!(world.cluster.requests(), before);

        // A fresh scan starts at the final block, and does not catch up with the idle time.
        let dave = world.order("dave").await;
        world.step().await;
        let fetched: usize = world.cluster.nodes.iter().map(|it| it.calls("block_api.get_block")).sum();
        assert!(fetched < 25, "{fetched} blocks were fetched");
        world.pay(&dave, blurt(300));
        world.assert_completes(&dave, blurt(200)).await;
    }
}
