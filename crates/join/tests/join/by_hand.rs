//! A refund that an operator sends from their own wallet counts only once the chain shows it.

use futures_util::TryStreamExt;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::TransactionId;
use gangway_join::{Rail, RefundOrder, RefundState};

use crate::restore::restore_after;
use crate::world::{World, refusal};

/// An idle world that holds two payments of 5 HIVE from alice.
async fn holding_two(store: TestDatabase) -> (World, Vec<String>) {
    let mut world = World::with_every_rail(store, &[]).await;
    world.send(Rail::HIVE, "5.000 HIVE", "one");
    world.send(Rail::HIVE, "5.000 HIVE", "two");
    world.assert_books_balance().await;
    let held = world.held().await;
    (world, held)
}

fn send(world: &World, from: &str, to: &str, amount: &str, memo: &str) -> TransactionId {
    let chain = &world.cluster_of(Rail::HIVE).devnet;
    chain.transfer(from, to, amount.parse().unwrap(), memo).unwrap()
}

#[tokio::test]
async fn an_orders_reference_names_its_payment_also_after_the_refund_was_ordered() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (dave, _) = world.order_by("dave", Rail::HIVE).await;
    world.send(Rail::HIVE, "9.000 HIVE", dave.reference);
    world.finalize().await;
    let (admin, order) = (world.admin(), dave.reference.to_string());
    assert_eq!(admin.refund(&order, RefundOrder::ByHand).await.unwrap(), RefundState::Pending);

    let sent = RefundOrder::MadeByHand(send(&world, "join", "alice", "9.000 HIVE", ""));
    world.make_final();
    assert_eq!(admin.refund(&order, sent).await.unwrap(), RefundState::Done);
}

test_on_both_databases! {
    async fn a_transaction_refunds_only_what_it_sent(store: TestDatabase) {
        let (world, held) = holding_two(store).await;
        let right = send(&world, "join", "bob", "5.000 HIVE", "");
        let wrong = [
            (TransactionId::default(), "do not know"),
            (send(&world, "join", "alice", "4.000 HIVE", ""), "does not send 5.000 HIVE"),
            (send(&world, "join", "bob", "50.000 HIVE", ""), "does not send 5.000 HIVE"),
            (send(&world, "bob", "alice", "5.000 HIVE", ""), "does not send 5.000 HIVE"),
        ];
        world.make_final();
        let admin = world.admin();
        let record = async |payment, id| admin.refund(payment, RefundOrder::MadeByHand(id)).await;
        for (id, why) in wrong {
            assert!(refusal(record(&held[0], id).await).contains(why), "{why}");
        }
        assert_eq!(record(&held[0], right).await.unwrap(), RefundState::Done);
        assert!(refusal(record(&held[1], right).await).contains("another payment"));
        assert_eq!(world.held().await, held[1..]);
    }
}

#[tokio::test]
async fn a_restored_backup_finds_a_refund_by_hand_again() {
    let (mut world, held) = holding_two(TestDatabase::sqlite()).await;
    restore_after(&mut world, async |world| {
        let sent = send(world, "join", "alice", "5.000 HIVE", "sorry");
        world.make_final();
        world.admin().refund(&held[0], RefundOrder::MadeByHand(sent)).await.unwrap();
    })
    .await;
    gangway_core::restore::mark(&world.process.db).await.unwrap();
    world.run_until_idle().await;
    world.assert_books_balance().await;
    assert_eq!(world.held().await, held[1..]);
}

#[tokio::test]
async fn a_refund_is_not_done_until_its_block_is_final() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, _) = world.order_by("carol", Rail::STEEM).await;
    world.send(Rail::STEEM, "9.000 STEEM", carol.reference);
    world.finalize().await;
    let steem = &world.cluster_of(Rail::STEEM).devnet;
    let sent = steem.transfer("join", "bob", "9.000 STEEM".parse().unwrap(), "").unwrap();
    world.run(1).await;
    let how = RefundOrder::MadeByHand(sent);
    let state = world.admin().refund(&carol.reference.to_string(), how).await.unwrap();
    world.run(1).await;
    assert_eq!([state, world.view(&carol).await.refunds[0].status], [RefundState::Pending; 2]);
    world.finalize().await;
    assert_eq!(world.view(&carol).await.refunds[0].status, RefundState::Done);
}

test_on_both_databases! {
    async fn a_reserved_refund_is_found_by_its_memo(store: TestDatabase) {
        let (mut world, held) = holding_two(store).await;
        let state = world.admin().refund(&held[1], RefundOrder::ByHand).await.unwrap();
        assert_eq!((state, world.held().await), (RefundState::Pending, held[..1].to_vec()));
        let sent = send(&world, "join", "bob", "5.000 HIVE", &format!("Refund of payment {}", held[1]));
        world.assert_books_balance().await;

        let export: String = world.admin().export_payments(Default::default()).try_collect().await.unwrap();
        assert!(export.contains(&format!("5.000,,done,\"bob\",{sent}")), "{export}");
        let other = world.admin().refund(&held[0], RefundOrder::MadeByHand(sent)).await;
        assert!(refusal(other).contains("names another payment"));
    }
}

#[tokio::test]
async fn a_payment_that_went_back_unrecorded_buys_nothing() {
    let (mut world, held) = holding_two(TestDatabase::sqlite()).await;
    let sent = send(&world, "join", "alice", "5.000 HIVE", "");
    world.assert_books_balance().await;
    let (admin, carol) = (world.admin(), world.order("carol").await.reference);
    assert!(refusal(admin.attach(&held[0], carol).await).contains(&sent.to_string()));
    admin.refund(&held[1], RefundOrder::MadeByHand(sent)).await.unwrap();
    admin.attach(&held[0], carol).await.unwrap();
}

#[tokio::test]
async fn a_lightning_refund_is_done_only_once_it_is_paid_out() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, bill) = world.order_by("carol", Rail::LIGHTNING).await;
    world.provider(Rail::LIGHTNING).pay_amount(&bill.checkout_url.unwrap(), "0.90").await;
    world.wait(2).await;
    world.admin().refund(&carol.reference.to_string(), RefundOrder::ThroughProvider).await.unwrap();
    world.wait(2).await;
    let link = world.view(&carol).await.refunds.remove(0).claim_url.unwrap();
    for (is_approved, state) in [(false, RefundState::Pending), (true, RefundState::Done)] {
        world.provider(Rail::LIGHTNING).claim_refund(&link, is_approved);
        world.wait(2).await;
        let refund = world.view(&carol).await.refunds.remove(0);
        assert_eq!((refund.status, refund.claim_url.is_none()), (state, is_approved));
    }
}
