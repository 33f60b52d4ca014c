//! What a provider knows, and a restored backup does not.

use gangway_core::restore;
use gangway_core::testing::TestDatabase;
use gangway_join::{OrderError, Rail, RefundOrder};

use super::restore_after;
use crate::world::{World, blurt, keys, refusal};

#[tokio::test]
async fn a_payment_that_was_refunded_at_its_provider_buys_nothing() {
    for rail in [Rail::CARD, Rail::PAYPAL] {
        let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
        let (carol, instructions) = world.order_by("carol", rail).await;
        world.chain.create_account("bob", "carol").unwrap();
        world.follow(&instructions).await;
        world.wait(1).await;
        world.run_until_idle().await;
        // The next routine look at the provider is then well after the restore.
        world.wait(22).await;
        let order = carol.reference.to_string();
        restore_after(&mut world, async |world| {
            world.admin().refund(&order, RefundOrder::ThroughProvider).await.unwrap();
            world.run(5).await;
        })
        .await;
        restore::mark(&world.process.db).await.unwrap();

        let rename = async |world: &World| {
            world
                .orders()
                .rename(&carol.token, &"caroline".parse().unwrap(), keys("caroline"))
                .await
        };
        assert!(matches!(rename(&world).await, Err(OrderError::Busy)));
        world.run_until_idle().await;
        assert!(matches!(rename(&world).await, Err(OrderError::NotRenamable)));
        assert_eq!(world.payments().await, ["completing refunded"]);
    }
}

#[tokio::test]
async fn an_account_is_put_down_to_a_provider_only_on_purpose_while_a_transfer_is_unmatched() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.send(Rail::BLURT, "300.000 BLURT", "for someone");
    world.assert_books_balance().await;
    let mut forgotten = None;
    restore_after(&mut world, async |world| {
        let (carol, instructions) = world.order_by("carol", Rail::CARD).await;
        world.follow(&instructions).await;
        world.wait(1).await;
        world.assert_completes(&carol, blurt(200)).await;
        forgotten = Some(carol.reference);
    })
    .await;
    restore::mark(&world.process.db).await.unwrap();
    world.run_until_idle().await;

    let (admin, order) = (world.admin(), forgotten.unwrap());
    assert!(refusal(admin.retry(order).await).contains("--paid-off-chain"));
    admin.record_as_paid_off_chain(order).await.unwrap();
    world.assert_books_balance().await;
    assert!(refusal(admin.record_as_paid_off_chain(order).await).contains("no account"));
}

#[tokio::test]
async fn a_capture_that_the_backup_has_forgotten_is_found_after_the_deadline() {
    for is_down in [false, true] {
        let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
        let (carol, instructions) = world.order_by("carol", Rail::PAYPAL).await;
        restore_after(&mut world, async |world| {
            world.chain.create_account("bob", "carol").unwrap();
            world.follow(&instructions).await;
            world.wait(1).await;
            assert_eq!(world.payments().await.len(), 1);
        })
        .await;
        restore::mark(&world.process.db).await.unwrap();

        world.provider(Rail::PAYPAL).set_down(is_down);
        world.skip(1_800);
        world.run(1).await;
        world.provider(Rail::PAYPAL).set_down(false);
        world.skip(2_100);
        world.run(1).await;
        assert_eq!(world.view(&carol).await.statement.payments.len(), 1, "down: {is_down}");
    }
}

#[tokio::test]
async fn a_strangers_dust_does_not_keep_an_account_from_being_put_down_to_a_provider() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.assert_books_balance().await;
    let carol = world.open("carol").await.unwrap();
    restore_after(&mut world, async |world| {
        world.send(Rail::BLURT, "0.001 BLURT", carol.reference);
        world.follow(&world.choose(&carol, Rail::CARD).await).await;
        world.wait(1).await;
        world.assert_completes(&carol, blurt(200)).await;
    })
    .await;
    restore::mark(&world.process.db).await.unwrap();
    world.run_until_idle().await;

    world.admin().retry(carol.reference).await.unwrap_err();
    world.admin().record_as_paid_off_chain(carol.reference).await.unwrap();
    world.assert_books_balance().await;
    let payments = world.payments().await;
    assert!(matches!(&payments[..], [dust] if dust.ends_with("held")), "{payments:?}");
}
