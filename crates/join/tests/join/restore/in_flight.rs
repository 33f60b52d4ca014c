//! What the old database had signed, and the chain does not show yet when the backup takes over.

use gangway_core::testing::TestDatabase;
use gangway_core::{restore, sql};
use gangway_join::{Period, Rail};
use jiff::SignedDuration;

use super::restore_after;
use crate::refunds::{is_refund, overpaid};
use crate::world::{World, back_to, blurt, is_referral, refusal};

async fn run_until_one_is_withheld(world: &mut World) {
    while world.chain.pending().is_empty() {
        world.run(1).await;
    }
}

#[tokio::test]
async fn a_referral_is_not_made_again() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let carol = world.paid_order("carol").await;
    restore_after(&mut world, async |world| {
        world.chain.withhold(is_referral);
        world.run(3).await;
        run_until_one_is_withheld(world).await;
    })
    .await;
    restore::mark(&world.process.db).await.unwrap();
    world.run(5).await;
    world.chain.release();
    world.assert_completes(&carol, blurt(200)).await;
}

#[tokio::test]
async fn a_part_that_is_going_back_buys_nothing() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let carol = world.order("carol").await;
    world.pay(&carol, blurt(100));
    world.finalize().await;
    restore_after(&mut world, async |world| {
        world.refund_held().await;
        world.pay(&carol, blurt(200));
        world.chain.withhold(is_refund);
        world.finalize().await;
        run_until_one_is_withheld(world).await;
    })
    .await;
    restore::mark(&world.process.db).await.unwrap();
    world.run(5).await;
    world.chain.release();
    world.assert_books_balance().await;
    assert!(world.chain.account("carol").is_none());
    assert_eq!(world.payments().await, ["part refunded", "completing held"]);
}

#[tokio::test]
async fn operators_wait_until_a_marked_database_has_caught_up_by_itself() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let order = overpaid(&mut world).await.reference;
    restore_after(&mut world, async |_| {}).await;
    restore::mark(&world.process.db).await.unwrap();
    world.run(5).await;

    let (admin, payment) = (world.admin(), order.to_string());
    let findings = admin.books(Period::default()).await.unwrap().findings;
    for told in [
        findings.concat(),
        refusal(admin.accept(&payment, None).await),
        refusal(admin.attach(&payment, order).await),
        refusal(admin.refund(&payment, back_to("bob")).await),
        refusal(admin.retry(order).await),
    ] {
        assert!(told.contains("is a restored backup"), "{told}");
    }
    world.assert_books_balance().await;
    admin.refund(&payment, back_to("bob")).await.unwrap();
}

#[tokio::test]
async fn a_clock_that_is_behind_at_the_start_does_not_cut_the_wait_short() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let order = overpaid(&mut world).await.reference.to_string();
    restore_after(&mut world, async |world| {
        world.admin().refund(&order, back_to("bob")).await.unwrap();
        world.chain.withhold(is_refund);
        run_until_one_is_withheld(world).await;
    })
    .await;
    let (clock, now) = (world.cluster.clock.clone(), world.cluster.clock.now());
    clock.set(now - SignedDuration::from_hours(1));
    world.step().await;
    clock.set(now);

    world.admin().refund(&order, back_to("alice")).await.unwrap();
    world.run(10).await;
    world.chain.release();
    world.run_until_idle().await;
    assert_eq!((world.sent_to("bob").len(), world.sent_to("alice").len()), (1, 0));
}

#[tokio::test]
async fn a_payment_is_not_spent_while_its_refund_may_lie_in_skipped_blocks() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, _) = world.order_by("carol", Rail::BLURT).await;
    world.pay(&carol, blurt(400));
    world.run_until_idle().await;
    restore_after(&mut world, async |world| {
        world.refund_held().await;
        world.run_until_idle().await;
    })
    .await;
    world.admin().accept(&carol.reference.to_string(), None).await.unwrap();
    world.assert_books_balance().await;
    assert!(world.chain.account("carol").is_none());
}

#[tokio::test]
async fn a_backup_from_before_a_chain_was_read_asks_for_a_scan() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let mut tx = world.process.db.write().await.unwrap();
    tx.execute(sql!("DELETE FROM join_rests WHERE rail = 'HIVE'")).await.unwrap();
    tx.commit().await.unwrap();
    restore::mark(&world.process.db).await.unwrap();
    world.step().await;
    let alerts = world.alerts.recent();
    let asks = alerts.iter().filter(|it| it.message.contains("orders scan"));
    assert_eq!(asks.map(|it| &it.subject).collect::<Vec<_>>(), ["HIVE"]);
}
