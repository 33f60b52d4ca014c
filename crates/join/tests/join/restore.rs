//! A restored backup pays for nothing twice, and its books can be made to balance.

mod attribution;
mod in_flight;
mod providers;

use gangway_core::testing::TestDatabase;
use gangway_join::{Period, Rail};

use crate::idle::{holding_a_payment, record_refund, refund_beside_a_payment};
use crate::refunds::{is_refund, overpaid};
use crate::world::{World, back_to, blurt, keys, refusal};

/// Runs `forgotten`, and then puts the SQLite file back as it was before.
pub(crate) async fn restore_after(world: &mut World, forgotten: impl AsyncFnOnce(&mut World)) {
    let file = world.store.url().strip_prefix("sqlite://").unwrap().to_owned();
    world.process.db.close().await;
    let backup = std::fs::read(&file).unwrap();
    world.process = world.boot_another().await;
    forgotten(world).await;
    world.process.db.close().await;
    std::fs::write(&file, backup).unwrap();
    world.process = world.boot_another().await;
}

#[tokio::test]
async fn a_restored_backup_adopts_a_refund_that_it_has_no_record_of() {
    for is_ordered_again in [false, true] {
        let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
        let carol = overpaid(&mut world).await;
        let order = carol.reference.to_string();
        restore_after(&mut world, async |world| {
            world.admin().refund(&order, back_to("bob")).await.unwrap();
            // It is signed, and still on its way when the backup takes over.
            world.chain.withhold(is_refund);
            while world.chain.pending().is_empty() {
                world.run(1).await;
            }
        })
        .await;
        if is_ordered_again {
            world.admin().refund(&order, back_to("alice")).await.unwrap();
        }
        world.run(20).await;
        world.chain.release();
        world.assert_books_balance().await;
        assert_eq!((world.sent_to("bob").len(), world.sent_to("alice").len()), (1, 0));
        assert_eq!(world.payments().await, ["overpaid refunded"]);
    }
}

#[tokio::test]
async fn a_restored_backup_neither_refunds_nor_spends_again_what_a_forgotten_rename_spent() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let carol = world.order("carol").await;
    world.pay(&carol, blurt(300));
    world.chain.create_account("bob", "carol").unwrap();
    world.run_until_idle().await;
    let rename = async |world: &World, name: &str| {
        world.orders().rename(&carol.token, &name.parse().unwrap(), keys(name)).await.unwrap()
    };
    restore_after(&mut world, async |world| {
        rename(world, "caroline").await;
        world.run_until_idle().await;
    })
    .await;

    world.admin().refund(&carol.reference.to_string(), back_to("alice")).await.unwrap();
    world.run_until_idle().await;
    assert_eq!(
        (world.sent_to("alice"), world.payments().await),
        (vec![], vec!["completing held".into()])
    );
    rename(&world, "carolyn").await;
    world.run_until_idle().await;
    assert_eq!(world.view(&carol).await.username.as_str(), "caroline");
    assert_eq!(
        (world.record("caroline").fundings.len(), world.chain.account("carolyn").is_some()),
        (1, false)
    );
    world.assert_books_balance().await;
}

#[tokio::test]
async fn an_order_that_was_opened_since_the_backup_is_recovered_from_the_chain() {
    for rail in [Rail::BLURT, Rail::HIVE, Rail::CARD] {
        let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
        world.assert_books_balance().await;
        let mut forgotten = None;
        restore_after(&mut world, async |world| {
            let (carol, instructions) = world.order_by("carol", rail).await;
            world.follow(&instructions).await;
            world.wait(1).await;
            world.assert_completes(&carol, blurt(200)).await;
            forgotten = Some(carol.reference);
        })
        .await;
        world.wait(16).await;
        world.run_until_idle().await;
        let (admin, order, made) = (world.admin(), forgotten.unwrap(), world.record("carol"));
        assert!(world.has_alerted("JOIN-INCIDENT"));
        assert_eq!(admin.books(Period::default()).await.unwrap().findings.len(), 1);

        if let [payment] = &*world.held().await {
            assert!(refusal(admin.refund(payment, back_to("bob")).await).contains("funded"));
            assert!(refusal(admin.retry(order).await).contains("Accept"));
            // The order's quote is lost with it, so only a person can say what HIVE was worth.
            let worth = (rail == Rail::HIVE).then_some(blurt(300));
            if worth.is_some() {
                assert!(refusal(admin.accept(payment, None).await).contains("state that worth"));
            }
            assert_eq!(admin.accept(payment, worth).await.unwrap(), blurt(300));
        } else {
            assert_eq!(rail, Rail::CARD, "only a provider's payment is on no chain");
            admin.retry(order).await.unwrap();
        }
        world.assert_books_balance().await;
        assert_eq!((world.record("carol"), world.held().await), (made, vec![]));
    }
}

#[tokio::test]
async fn a_forgotten_order_that_was_paid_twice_keeps_one_payment_to_refund() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.assert_books_balance().await;
    restore_after(&mut world, async |world| {
        let carol = world.order("carol").await;
        for amount in [100, 210, 300] {
            world.pay(&carol, blurt(amount));
        }
        world.run_until_idle().await;
    })
    .await;
    world.wait(16).await;
    world.run_until_idle().await;
    assert_eq!(world.admin().accept(&world.held().await[0], None).await.unwrap(), blurt(310));
    world.refund_held().await;
    let books = world.assert_books_balance().await;
    assert_eq!((books.flows.funding, books.flows.refunds), (blurt(210), blurt(300)));
}

#[tokio::test]
async fn a_transfer_that_was_attached_since_the_backup_is_neither_refunded_nor_spent_again() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, dave) = (world.order("carol").await, world.order("dave").await);
    world.send(Rail::BLURT, "301.000 BLURT", "for carol");
    world.finalize().await;
    let payment = world.held().await.remove(0);
    restore_after(&mut world, async |world| {
        world.admin().attach(&payment, carol.reference).await.unwrap();
        for _ in 0..4 {
            world.finalize().await;
        }
    })
    .await;

    // The scan has not met the funding yet, so this is stopped only when it is due to be signed.
    world.admin().refund(&payment, back_to("bob")).await.unwrap();
    world.wait(8).await;
    world.finalize().await;
    assert_eq!((world.sent_to("bob"), world.held().await), (vec![], vec![payment.clone()]));

    let (admin, funded) = (world.admin(), carol.reference.to_string());
    assert!(refusal(admin.refund(&payment, back_to("bob")).await).contains(&funded));
    assert!(refusal(admin.attach(&payment, dave.reference).await).contains(&funded));
    assert!(admin.attach(&payment, carol.reference).await.unwrap());
    world.assert_books_balance().await;
    assert_eq!(world.record("carol").fundings, [blurt(201)]);
}

#[tokio::test]
async fn a_forgotten_refund_by_hand_does_not_hide_a_payment_of_the_same_amount() {
    let mut world = holding_a_payment(TestDatabase::sqlite()).await;
    restore_after(&mut world, async |world| {
        let sent = refund_beside_a_payment(world);
        record_refund(world, sent).await;
        world.assert_books_balance().await;
    })
    .await;
    gangway_core::restore::mark(&world.process.db).await.unwrap();
    world.assert_books_balance().await;
    assert_eq!(world.payments().await, ["unmatched refunded", "unmatched held"]);
}
