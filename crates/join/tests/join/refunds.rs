//! Refunds on the chains: each arrives, and none arrives twice.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::{Operation, SignedTransaction};
use gangway_join::{Rail, RefundOrder, RefundState};
use gangway_testkit::Cut;

use crate::world::{Newcomer, World, back_to, blurt, refusal};

pub(crate) fn is_refund(signed: &SignedTransaction) -> bool {
    matches!(&signed.transaction.operations[0], Operation::Transfer(op) if op.from == "join")
}

/// An order in review, long enough after the start that refunds need not wait.
pub(crate) async fn overpaid(world: &mut World) -> Newcomer {
    let carol = world.order("carol").await;
    world.pay(&carol, blurt(400));
    world.wait(5).await;
    world.run_until_idle().await;
    carol
}

test_on_both_databases! {
    async fn two_equal_refunds_in_one_block_both_arrive(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = overpaid(&mut world).await;
        world.pay(&carol, blurt(400));
        world.assert_books_balance().await;
        assert!(refusal(world.admin().refund(&carol.reference.to_string(), back_to("bob")).await).contains("Name one"));
        let ids = world.held().await;
        for id in &ids {
            world.admin().refund(id, back_to("bob")).await.unwrap();
        }
        let books = world.assert_books_balance().await;
        let mut sent = world.sent_to("bob");
        sent.sort_by_key(|(_, memo)| !memo.contains(&ids[0]));
        let memo = |id| format!("Refund of payment {id} for order {}", carol.reference);
        assert_eq!(sent, [(blurt(400), memo(&ids[0])), (blurt(400), memo(&ids[1]))]);
        let blocks: Vec<_> = world.chain.operations().into_iter().rev().take(2).map(|it| it.block).collect();
        assert_eq!((blocks[0], books.flows.refunds), (blocks[1], blurt(800)));
    }

    async fn a_refund_is_replaced_only_once_it_is_proven_expired_and_fails_back_to_held(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[("PROVISIONING_MAX_ATTEMPTS", "2")]).await;
        let carol = overpaid(&mut world).await;
        let order = carol.reference.to_string();
        world.chain.withhold(is_refund);
        world.admin().refund(&order, back_to("bob")).await.unwrap();
        world.run(70).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 1);
        world.run_until_idle().await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 2);
        assert_eq!((world.payments().await, world.sent_to("bob")), (vec!["overpaid held".into()], vec![]));

        world.chain.discard_pending();
        world.chain.release();
        world.admin().refund(&order, back_to("bob")).await.unwrap();
        world.run_until_idle().await;
        assert_eq!(world.view(&carol).await.refunds[0].status, RefundState::Done);
        assert_eq!(world.sent_to("bob").len(), 1);
        world.assert_books_balance().await;
    }

    async fn each_rail_asks_for_what_its_refund_needs(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let order = overpaid(&mut world).await.reference.to_string();
        let (dave, _) = world.order_by("dave", Rail::HIVE).await;
        let payment = world.send(Rail::HIVE, "9.000 HIVE", dave.reference);
        world.finalize().await;
        let (admin, in_hive) = (world.admin(), dave.reference.to_string());
        for (order, how, why) in [
            (&order, RefundOrder::ThroughProvider, "@alice, which may be an exchange"),
            (&order, back_to("nobody"), "no account named @nobody"),
            (&order, back_to("join"), "own account"),
            (&in_hive, back_to("alice"), "by hand"),
            (&in_hive, RefundOrder::MadeByHand(payment), "the payment itself"),
            (&"BLURT:1:0:0\0".into(), back_to("alice"), "no payment"),
        ] {
            assert!(refusal(admin.refund(order, how).await).contains(why), "{why}");
        }
        assert_eq!(world.held().await.len(), 2);

        let by_hand = world.cluster_of(Rail::HIVE).devnet.transfer("join", "alice", "9.000 HIVE".parse().unwrap(), "");
        world.make_final();
        assert_eq!(admin.refund(&in_hive, RefundOrder::MadeByHand(by_hand.unwrap())).await.unwrap(), RefundState::Done);
        assert_eq!(world.assert_books_balance().await.takings[1].refunded.to_string(), "9.000 HIVE");
    }
}

#[tokio::test]
async fn a_crash_at_any_request_of_a_refund_pays_it_once() {
    let mut world = World::with_every_rail(
        TestDatabase::sqlite(),
        &[("PROVISIONING_TX_EXPIRATION_SECS", "60")],
    )
    .await;
    let cuts = (0..)
        .flat_map(|n| [false, true].map(|is_delivered| Cut { after_requests: n, is_delivered }));
    for (cut, paid) in cuts.step_by(3).zip(1..) {
        // An open order keeps the scan running, so that the next step is the one that signs.
        world.order(&format!("open{paid}")).await;
        world.send(Rail::BLURT, "7.000 BLURT", paid);
        for _ in 0..3 {
            world.finalize().await;
        }
        world.refund_held().await;
        let was_cut = world.step_until(cut).await;
        for _ in 0..5 {
            world.finalize().await;
        }
        assert_eq!(world.sent_to("alice").len(), paid, "{cut:?}");
        if !was_cut {
            assert!(paid > 4, "the step that signs makes many requests");
            break;
        }
    }
    world.assert_books_balance().await;
}
