//! Join never sells more than it holds.

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::{Genesis, GenesisAccount, PASSWORD};
use gangway_join::{OrderError, Rail};

use crate::world::{World, blurt};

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

test_on_both_databases! {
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
