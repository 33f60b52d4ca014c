//! Join never sells more than it holds.

use gangway_core::testing::TestDatabase;
use gangway_core::worker::LeasedWorker;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::{Genesis, GenesisAccount, PASSWORD};
use gangway_graphene::Asset;
use gangway_join::{Bookkeeper, OrderError, Rail, Sweeper};

use crate::restore::restore_after;
use crate::world::{World, back_to, blurt};

pub(crate) async fn world_with(
    store: TestDatabase,
    balance: i64,
    settings: &[(&str, &str)],
) -> World {
    let accounts = [("alice", 10_000), ("bob", 10_000), ("join", balance)]
        .map(|(name, whole)| GenesisAccount::new(name, PASSWORD, blurt(whole)));
    World::with(store, Genesis { accounts: accounts.into(), ..Genesis::default() }, settings).await
}

async fn is_on_offer(world: &World) -> bool {
    world.join().offers().await.unwrap()[0].is_available
}

/// Lets the bookkeeper finish, checks the running total against the payments, and returns it.
async fn total_unmatched(world: &World) -> i64 {
    let mut bookkeeper = Bookkeeper::new(world.join());
    while bookkeeper.step(&world.process.fence).await.unwrap().is_zero() {}
    let query = sql!(
        "SELECT COALESCE((SELECT amount FROM join_unmatched_totals WHERE recipient = 'join'), 0),
             CAST(COALESCE(SUM(amount), 0) AS BIGINT)
         FROM join_payments
         WHERE disposition = 'held' AND dust = 0 AND reference IS NULL AND recipient = 'join'"
    );
    let (total, sum): (i64, i64) = world.process.db.read().await.unwrap().one(query).await.unwrap();
    assert_eq!(total, sum);
    total
}

/// Join has 301 BLURT of its own, and holds unmatched transfers of 700 and 1,000.
async fn holding_strays(store: TestDatabase) -> World {
    let mut world = world_with(store, 301, &[]).await;
    world.order("carol").await;
    for amount in [blurt(700), blurt(1_000), Asset::blurt(1)] {
        world.chain.transfer("alice", "join", amount, "no such order").unwrap();
        world.run(1).await;
    }
    world.run_until_idle().await;
    world
}

#[tokio::test]
async fn a_restored_backup_has_the_total_of_its_own_payments() {
    let mut world = holding_strays(TestDatabase::sqlite()).await;
    total_unmatched(&world).await;
    restore_after(&mut world, async |world| {
        world.admin().refund(&world.held().await[0], back_to("alice")).await.unwrap();
        assert_eq!(total_unmatched(world).await, blurt(1_000).units);
    })
    .await;
    assert_eq!(total_unmatched(&world).await, blurt(1_700).units);
}

test_on_both_databases! {
    async fn unmatched_money_counts_exactly_whether_or_not_it_is_totalled(store: TestDatabase) {
        let mut world = holding_strays(store).await;
        let sweepers = Sweeper::all(world.join()).into_iter();
        world.process.others.extend(sweepers.map(|it| Box::new(it) as _));
        // There is room for one more order, with less than a BLURT to spare.
        let assert_room_for_one = async |world: &mut World, name| {
            assert!(is_on_offer(world).await);
            world.order(name).await;
            assert!(!is_on_offer(world).await);
            world.run_until_idle().await;
        };
        assert_room_for_one(&mut world, "dave").await;
        assert_eq!(total_unmatched(&world).await, blurt(1_700).units);
        assert_room_for_one(&mut world, "erin").await;

        world.admin().refund(&world.held().await[0], back_to("alice")).await.unwrap();
        world.run_until_idle().await;
        assert_room_for_one(&mut world, "fred").await;
        assert_eq!(total_unmatched(&world).await, blurt(1_000).units);

        world.migrate_again_from(13).await;
        assert_room_for_one(&mut world, "gina").await;
        assert_eq!(total_unmatched(&world).await, blurt(1_000).units);
    }

    /// An instance of an older release stores payments so, with no thought of the total.
    async fn the_total_takes_in_more_than_a_batch_of_another_writer_s_payments(store: TestDatabase) {
        let world = World::new(store).await;
        let insert = sql!(
            "WITH RECURSIVE count (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM count WHERE n < 1002)
             INSERT INTO join_payments (id, rail, sender, recipient, amount, symbol, memo, block,
                 standing, disposition, recorded_at)
             SELECT 'stray' || n, 'BLURT', 'alice', CASE WHEN n = 1 THEN 'bob' ELSE 'join' END,
                 1000, 'BLURT', $1, 1, 'unmatched', 'held', 0
             FROM count",
            b"",
        );
        let refund = sql!("UPDATE join_payments SET disposition = 'refunded' WHERE id <> 'stray2'");
        for (statement, total) in [(insert, 1_001), (refund, 1)] {
            let mut tx = world.process.db.write().await.unwrap();
            tx.execute(statement).await.unwrap();
            tx.commit().await.unwrap();
            assert_eq!(total_unmatched(&world).await, blurt(total).units);
        }
    }

    async fn open_orders_reserve_their_worth(store: TestDatabase) {
        let mut world = world_with(store, 601, &[]).await;
        world.order("carol").await;
        assert!(is_on_offer(&world).await);
        world.order("dave").await;
        assert!(!is_on_offer(&world).await);
        assert!(world.has_alerted("JOIN-LOW-FUNDS"));
        let erin = world.open("erin").await.unwrap();
        let refusal = world.orders().choose_rail(&erin.token, Rail::BLURT).await;
        assert!(matches!(refusal, Err(OrderError::RailClosed(_))));
        assert_eq!(world.view(&erin).await.payment, None);

        world.run_until_idle().await;
        assert!(is_on_offer(&world).await);
    }

    async fn the_running_total_of_reservations_is_what_its_migration_counts(store: TestDatabase) {
        let mut world = world_with(store, 10_000, &[]).await;
        world.paid_order("carol").await;
        world.order("dave").await;
        world.order("erin").await;
        world.finalize().await;

        let total = async |world: &World| {
            let query = sql!("SELECT orders, worth FROM join_reservations");
            world.process.db.read().await.unwrap().one::<(i64, i64)>(query).await.unwrap()
        };
        assert_eq!(total(&world).await, (2, blurt(600).units));

        world.migrate_again_from(4).await;
        assert_eq!(total(&world).await, (2, blurt(600).units));
    }

    async fn money_that_is_held_or_not_final_is_not_available(store: TestDatabase) {
        let mut world = world_with(store, 301, &[]).await;
        world.order("carol").await;
        world.chain.transfer("alice", "join", blurt(1_000), "no such order").unwrap();
        world.run(1).await;
        assert!(!is_on_offer(&world).await);
        world.finalize().await;
        assert!(!is_on_offer(&world).await);

        world.chain.transfer("alice", "join", blurt(1_000), "Top-up").unwrap();
        world.run(1).await;
        assert!(!is_on_offer(&world).await);
        world.finalize().await;
        assert!(is_on_offer(&world).await);
        assert_eq!(world.payments().await, ["unmatched held"]);
    }

    async fn a_paid_order_waits_for_a_top_up_without_using_attempts(store: TestDatabase) {
        let mut world = world_with(store, 400, &[("PROVISIONING_MAX_ATTEMPTS", "1")]).await;
        let carol = world.paid_order("carol").await;
        world.chain.transfer("join", "bob", blurt(600), "spent elsewhere").unwrap();
        world.run(200).await;
        assert!(world.provisioning(&carol).await.waiting_for_funds);
        assert_eq!(world.count(&carol, "transaction.signed").await, 0);
        assert_eq!(world.count(&carol, "order.waiting_for_funds").await, 1);
        assert!(world.has_alerted("JOIN-LOW-FUNDS"));

        world.chain.transfer("bob", "join", blurt(250), "").unwrap();
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn funds_for_one_account_are_not_promised_to_two(store: TestDatabase) {
        let mut world = world_with(store, 700, &[("BLURT_PAYMENT_ACCOUNT", "bob")]).await;
        let orders = [world.order("carol").await, world.order("dave").await];
        world.chain.transfer("join", "bob", blurt(300), "spent elsewhere").unwrap();
        for newcomer in &orders {
            world.chain.transfer("alice", "bob", blurt(300), &newcomer.reference.to_string()).unwrap();
        }
        world.run(120).await;
        let mut waiting = 0;
        for newcomer in &orders {
            waiting += u32::from(world.provisioning(newcomer).await.waiting_for_funds);
            assert_eq!(world.count(newcomer, "transaction.not_accepted").await, 0);
        }
        assert_eq!(waiting, 1);
    }
}
