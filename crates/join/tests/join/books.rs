//! The books show each coin, and what does not add up.

mod periods;

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::Outage;
use gangway_graphene::{Asset, FeeSchedule};
use gangway_join::{Period, Rail};

use crate::world::{World, back_to, blurt};

test_on_both_databases! {
    async fn a_period_shows_what_came_in_and_what_went_out(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        world.paid_order("carol").await;
        world.assert_books_balance().await;
        let middle = Some(world.cluster.clock.now());

        world.pay(&world.order("dave").await, blurt(310));
        world.pay(&world.order("erin").await, blurt(500));
        world.send(Rail::BLURT, "0.001 BLURT", "advertising");
        world.send(Rail::BLURT, "1000.000 BLURT", "top-up");
        world.chain.transfer("join", "bob", blurt(25), "by hand").unwrap();
        world.finalize().await;
        world.admin().refund(&world.held().await[0], back_to("alice")).await.unwrap();
        world.assert_books_balance().await;

        let before = world.admin().books(Period { from: None, to: middle }).await.unwrap();
        assert_eq!((before.takings[0].consumed, before.flows.funding), (blurt(300).into(), blurt(200)));
        let after = world.admin().books(Period { from: middle, to: None }).await.unwrap();
        let (it, flows) = (after.takings[0], after.flows);
        assert_eq!([it.received, it.consumed, it.refunded, it.held], [810_001, 310_000, 500_000, 1].map(Asset::blurt));
        assert_eq!([flows.creation_fees, flows.funding, flows.refunds, flows.other], [100, 210, 500, 25].map(blurt));
        assert!(flows.network_fees.units > 0 && flows.received == Asset::blurt(1_810_001));
        assert_eq!((before.findings, after.findings), (vec![], vec![]));
    }

    async fn a_top_up_is_one_only_where_accounts_are_paid_from(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[("BLURT_PAYMENT_ACCOUNT", "bob")]).await;
        world.send(Rail::BLURT, "5.000 BLURT", "top-up");
        world.chain.transfer("alice", "bob", blurt(6), "top-up").unwrap();
        world.send(Rail::HIVE, "4.000 HIVE", "top-up");
        let books = world.assert_books_balance().await;
        let held: Vec<_> = books.takings.iter().map(|it| it.held.to_string()).collect();
        assert_eq!(held, ["6.000 BLURT", "4.000 HIVE"]);
    }

    async fn a_chain_that_an_order_waits_on_is_listed_while_it_is_not_read(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        world.order_by("carol", Rail::HIVE).await;
        world.run(3).await;
        let lists_hive = async |world: &World| {
            let findings = world.admin().books(Period::default()).await.unwrap().findings;
            findings.iter().any(|it| it.starts_with("The HIVE blocks after"))
        };
        assert!(!lists_hive(&world).await);
        (0..200).for_each(|_| world.clusters.produce());
        assert!(lists_hive(&world).await, "the service has stopped");
        world.step().await;
        assert!(!lists_hive(&world).await);
        world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.fail(Outage::Down));
        assert!(lists_hive(&world).await, "the nodes are down");
    }

    async fn a_record_that_was_tampered_with_shows_as_a_difference(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        world.paid_order("carol").await;
        world.assert_books_balance().await;
        for (change, finding) in [
            (sql!("UPDATE join_payments SET disposition = 'held'"), "What BLURT received differs by -300.000 BLURT"),
            (sql!("UPDATE join_orders SET paid = paid + 1"), "matches no order or refund"),
            (sql!("DELETE FROM join_movements WHERE received > 0"), "differs from the books by 300.000 BLURT"),
        ] {
            let mut tx = world.process.db.write().await.unwrap();
            tx.execute(change).await.unwrap();
            tx.commit().await.unwrap();
            let findings = world.admin().books(Period::default()).await.unwrap().findings;
            assert!(findings.iter().any(|it| it.contains(finding)), "{findings:?}");
        }
    }
}

#[tokio::test]
async fn a_network_fee_is_booked_at_the_rates_of_its_block() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.paid_order("carol").await;
    world.step().await;
    world.chain.set_fees(FeeSchedule { operation_flat_fee: blurt(1), ..world.chain.fees() });
    let books = world.assert_books_balance().await;
    assert!(books.flows.network_fees.units > 2_000);
}
