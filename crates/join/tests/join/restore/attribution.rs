//! Which payments bought an account, when a restored backup and the lost database disagree.

use gangway_core::testing::TestDatabase;
use gangway_devnet::Outage;
use gangway_join::{ProvisioningStatus, Rail, RefundOrder};

use super::restore_after;
use crate::world::{World, back_to, blurt, refusal};

#[tokio::test]
async fn of_two_rails_the_one_that_was_not_refunded_is_kept() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, in_blurt) = world.order_by("carol", Rail::BLURT).await;
    let in_hive = world.choose(&carol, Rail::HIVE).await;
    restore_after(&mut world, async |world| {
        world.follow(&in_hive).await;
        world.finalize().await;
        world.follow(&in_blurt).await;
        world.finalize().await;
        world.refund_held().await;
        world.run_until_idle().await;
    })
    .await;
    // This time the payment in BLURT is read first.
    world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.fail(Outage::Down));
    world.run(2).await;
    world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.heal());
    world.wait(2).await;

    let (admin, kept) = (world.admin(), world.held().await.remove(0));
    let by_hand = RefundOrder::MadeByHand(Default::default());
    assert!(refusal(admin.refund(&kept, by_hand).await).contains("funded"));
    assert_eq!(world.provisioning(&carol).await.status, ProvisioningStatus::Complete);
    admin.accept(&kept, None).await.unwrap();
    world.assert_books_balance().await;
    assert_eq!(world.payments().await, ["completing refunded", "again consumed"]);
}

#[tokio::test]
async fn an_account_that_cost_more_than_the_backup_makes_it_holds_the_rest() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let carol = world.order("carol").await;
    world.send(Rail::BLURT, "20.000 BLURT", "for carol");
    world.finalize().await;
    let extra = world.held().await.remove(0);
    restore_after(&mut world, async |world| {
        world.admin().attach(&extra, carol.reference).await.unwrap();
        world.pay(&carol, blurt(300));
        world.assert_completes(&carol, blurt(220)).await;
    })
    .await;
    world.run_until_idle().await;

    let (admin, order) = (world.admin(), carol.reference.to_string());
    assert!(refusal(admin.refund(&extra, back_to("bob")).await).contains("funded"));
    assert!(refusal(admin.accept(&order, None).await).contains("Attach what is missing"));
    admin.attach(&extra, carol.reference).await.unwrap();
    assert_eq!(admin.accept(&order, None).await.unwrap(), blurt(320));
    world.assert_books_balance().await;
    assert_eq!(world.held().await, [""; 0]);
}

#[tokio::test]
async fn no_more_is_kept_than_the_account_cost() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.assert_books_balance().await;
    let mut forgotten = None;
    restore_after(&mut world, async |world| {
        let carol = world.order("carol").await;
        world.send(Rail::BLURT, "20.000 BLURT", "for carol");
        world.pay(&carol, blurt(300));
        world.run_until_idle().await;
        forgotten = Some(carol.reference);
    })
    .await;
    world.wait(16).await;
    world.run_until_idle().await;

    let (admin, extra) = (world.admin(), world.held().await.remove(0));
    admin.attach(&extra, forgotten.unwrap()).await.unwrap();
    admin.accept(&extra, None).await.unwrap();
    assert_eq!(world.held().await, [extra]);
}
