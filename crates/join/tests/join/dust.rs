//! What strangers send with an order's memo spoils no payment, and costs no work later.

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::Genesis;
use gangway_graphene::Asset;
use gangway_graphene::operations::Transfer;
use gangway_join::{Rail, Status};

use crate::world::{Newcomer, World, blurt};

/// Sends `count` transfers of 0.001 BLURT from a stranger, in one transaction.
pub(crate) fn spray(world: &World, count: usize, memo: impl ToString) {
    let (amount, memo) = (Asset::blurt(1), memo.to_string().into());
    let transfer = Transfer { from: "bob".into(), to: "join".into(), amount, memo };
    world.chain.push(world.chain.sign(vec![transfer.into(); count])).unwrap();
}

fn send_as_stranger(world: &World, newcomer: &Newcomer, amount: Asset) {
    world.chain.transfer("bob", "join", amount, &newcomer.reference.to_string()).unwrap();
}

test_on_both_databases! {
    /// The dust after the first thousand transfers is made unreadable, and too large to add up. So
    /// any query that reads it or sums it fails.
    async fn no_transfer_quote_or_view_reads_more_than_the_first_dust(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        for _ in 0..2 {
            spray(&world, 500, carol.reference);
            world.finalize().await;
        }
        let read_through = world.chain.head().last_final;
        spray(&world, 30, carol.reference);
        spray(&world, 30, "an advertisement");
        world.finalize().await;
        let mut tx = world.process.db.write().await.unwrap();
        let poison = sql!(
            "UPDATE join_payments SET standing = 'unreadable', amount = 4000000000000000000
             WHERE block > $1",
            read_through
        );
        assert_eq!(tx.execute(poison).await.unwrap(), 60);
        tx.commit().await.unwrap();

        spray(&world, 1, carol.reference);
        let dave = world.paid_order("dave").await;
        world.pay(&carol, blurt(300));
        world.assert_completes(&carol, blurt(200)).await;
        world.assert_completes(&dave, blurt(200)).await;
        assert!(!world.has_alerted("JOIN-PAYMENT-HELD"));
        assert!(world.view(&carol).await.statement.more_dust);
    }

    async fn the_migration_marks_the_dust_that_was_stored(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        for units in [299_999, 1, 999, 1_000] {
            world.pay(&carol, Asset::blurt(units));
            world.run(1).await;
        }
        world.run_until_idle().await;
        let dust = async |world: &World| -> Vec<i64> {
            let query = sql!("SELECT amount FROM join_payments WHERE dust = 1");
            world.process.db.read().await.unwrap().all(query).await.unwrap()
        };
        assert_eq!(dust(&world).await, [999]);
        world.migrate_again_from(8).await;
        assert_eq!(dust(&world).await, [999]);
    }
}

#[tokio::test]
async fn a_right_payment_settles_whatever_a_stranger_sent_before_it() {
    let exact = [("BLURT_MAX_OVERPAYMENT", "0")];
    let mut world = World::with(TestDatabase::sqlite(), Genesis::default(), &exact).await;
    for (name, of_stranger, of_buyer) in [
        ("carol", 1, &[300_000][..]),
        ("dave", 1, &[100_000, 200_000]),
        ("erin", 60_000, &[300_000]),
        ("frank", 60_000, &[100_000, 200_000]),
    ] {
        let buyer = world.order(name).await;
        send_as_stranger(&world, &buyer, Asset::blurt(of_stranger));
        of_buyer.iter().for_each(|&units| _ = world.pay(&buyer, Asset::blurt(units)));
        world.assert_completes(&buyer, blurt(200)).await;
    }
    assert_eq!(world.held().await.len(), 4);
}

#[tokio::test]
async fn a_right_payment_settles_after_a_wrong_asset() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, instructions) = world.order_by("carol", Rail::HIVE).await;
    world.send(Rail::HIVE, "0.001 HBD", carol.reference);
    world.send(Rail::HIVE, "5.000 HBD", carol.reference);
    world.finalize().await;
    world.follow(&instructions).await;
    world.assert_completes(&carol, blurt(200)).await;
    assert_eq!(world.held().await.len(), 2);
}

#[tokio::test]
async fn dust_hides_no_instructions_and_sends_no_order_to_review() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let (carol, dave) = (world.order("carol").await, world.open("dave").await.unwrap());
    spray(&world, 2, carol.reference);
    spray(&world, 2, dave.reference);
    for blocks in [1, 30] {
        world.run(blocks).await;
        assert_eq!(world.view(&carol).await.status, Status::AwaitingPayment);
        assert_eq!(world.view(&dave).await.status, Status::AwaitingPayment);
    }
    world.run_until_idle().await;
    assert_eq!(world.view(&carol).await.status, Status::Expired);
    assert!(!world.has_alerted("JOIN-PAYMENT-HELD"));
}

#[tokio::test]
async fn dust_can_be_the_rest_of_a_short_payment_however_much_came_before() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let carol = world.order("carol").await;
    spray(&world, 25, carol.reference);
    world.pay(&carol, Asset::blurt(299_500));
    world.finalize().await;
    let remaining = world.view(&carol).await.payment.unwrap().remaining;
    world.pay(&carol, Asset::blurt(remaining.units));
    world.run(1).await;
    assert_eq!(world.view(&carol).await.status, Status::PaymentObserved);
    world.assert_completes(&carol, blurt(200)).await;
}

#[tokio::test]
async fn each_transfer_that_names_no_order_has_an_alert_unless_it_is_dust() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    world.order("carol").await;
    spray(&world, 5, "an advertisement");
    for memo in ["mistyped", "mistyped again"] {
        world.chain.transfer("alice", "join", blurt(300), memo).unwrap();
    }
    world.finalize().await;
    let alerts = world.alerts.recent();
    assert_eq!(alerts.iter().filter(|it| it.code == "JOIN-PAYMENT-HELD").count(), 2);
}

#[tokio::test]
async fn format_characters_in_a_memo_are_ignored_wherever_they_stand() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let marks = ["\u{200e}", "\u{202a}", "\u{2066}", "\u{2060}", "\u{ad}", "\u{feff}", "\u{200b}"];
    for (number, mark) in marks.into_iter().enumerate() {
        let buyer = world.order(&format!("buyer-{number}")).await;
        let reference = buyer.reference.to_string();
        let (start, end) = reference.split_at(9);
        let memo = format!("{mark} {mark}{start}{mark}{end} {mark}");
        world.chain.transfer("alice", "join", blurt(300), &memo).unwrap();
    }
    world.finalize().await;
    assert_eq!(world.payments().await, ["completing consumed"; 7]);
}
