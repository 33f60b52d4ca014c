//! Payments that come while no order is open, and so no block is read.

use std::time::Duration;

use gangway_core::lease::Lease;
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_graphene::{Asset, TransactionId};
use gangway_join::{Period, Rail, RefundOrder};
use tokio::time::sleep;

use crate::world::{Record, World, blurt, refusal};

const CHAINS: [(Rail, &str); 3] =
    [(Rail::BLURT, "300.000 BLURT"), (Rail::HIVE, "1.000 HBD"), (Rail::STEEM, "4.000 STEEM")];

/// Also returns the lease of Hive's sweeper, which is held, and Hive's last final block.
async fn with_an_unread_payment_and_a_sweeper(store: TestDatabase) -> (World, Lease, u32) {
    let world = World::with_every_rail(store, &[]).await;
    world.send(Rail::HIVE, "5.000 HIVE", "hello");
    world.make_final();
    let (db, clock) = (world.process.db.clone(), world.cluster.clock.clock());
    let mut lease = Lease::new("join.sweeper.hive", db, clock);
    lease.hold().await.unwrap().unwrap();
    let last = world.cluster_of(Rail::HIVE).devnet.head().last_final;
    (world, lease, last)
}

test_on_both_databases! {
    async fn they_are_found_on_every_chain_at_the_next_check_and_held(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.assert_books_balance().await;
        for (rail, amount) in CHAINS {
            world.send(rail, amount, carol.reference);
        }
        world.finalize().await;
        let findings = world.admin().books(Period::default()).await.unwrap().findings;
        assert_eq!(findings.iter().filter(|it| it.contains("a balance has changed")).count(), 3, "{findings:?}");

        world.wait(16).await;
        assert_eq!(world.payments().await.len(), 3);
        world.assert_books_balance().await;
        let mut payments = world.payments().await;
        payments.sort();
        assert_eq!(payments, ["late held", "uninvited held", "uninvited held"]);
        assert!(world.has_alerted("JOIN-PAYMENT-HELD") && world.record("carol") == Record::default());
    }

    async fn an_order_that_starts_the_scan_after_one_does_not_hide_it(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        for (rail, amount) in CHAINS {
            world.send(rail, amount, "for my account");
        }
        world.make_final();
        world.make_final();
        let carol = world.order("carol").await;
        world.choose(&carol, Rail::HIVE).await;
        world.choose(&carol, Rail::STEEM).await;
        world.crash().await;
        world.run(2).await;
        assert_eq!(world.payments().await, ["unmatched held"; 3]);
        world.assert_books_balance().await;
    }

    async fn a_scan_leaves_its_blocks_to_a_running_sweeper(store: TestDatabase) {
        let (mut world, _lease, last) = with_an_unread_payment_and_a_sweeper(store).await;
        let admin = world.admin();
        let service = async {
            sleep(Duration::from_secs(1)).await;
            assert_eq!(world.payments().await, [""; 0], "the command read the blocks itself");
            while world.payments().await.is_empty() {
                world.step().await;
            }
        };
        let (scanned, ()) = tokio::join!(admin.scan(Rail::HIVE, 1, last), service);
        scanned.unwrap();
        assert_eq!(world.payments().await, ["unmatched held"]);
    }

    async fn a_scan_reads_its_blocks_if_the_sweeper_is_stuck(store: TestDatabase) {
        let (world, mut lease, last) = with_an_unread_payment_and_a_sweeper(store).await;
        let admin = world.admin();
        let stuck = async {
            while world.payments().await.is_empty() {
                world.skip(1);
                lease.hold().await.unwrap().unwrap();
                sleep(Duration::from_millis(10)).await;
            }
        };
        let (scanned, ()) = tokio::join!(admin.scan(Rail::HIVE, 1, last), stuck);
        scanned.unwrap();
        assert_eq!(world.payments().await, ["unmatched held"]);
    }

    async fn an_operator_scans_a_range_and_nothing_is_recorded_twice(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        // The payment comes before Join's first look at the chain, so no check would find it.
        world.send(Rail::HIVE, "5.000 HIVE", "hello");
        let hive = world.cluster_of(Rail::HIVE).devnet.clone();
        hive.transfer("join", "bob", "5.000 HIVE".parse().unwrap(), "").unwrap();
        world.make_final();
        let mut tx = world.process.db.write().await.unwrap();
        tx.execute(sql!("DELETE FROM join_rests WHERE rail = 'HIVE'")).await.unwrap();
        tx.commit().await.unwrap();
        world.assert_books_balance().await;
        assert_eq!(world.payments().await, [""; 0]);

        let last = hive.head().last_final;
        world.admin().order_scan(Rail::HIVE, 1, last).await.unwrap();
        let findings = world.admin().books(Period::default()).await.unwrap().findings;
        assert_eq!(findings, [format!("The HIVE blocks 1 to {last} are not scanned yet.")]);
        world.step().await;
        world.admin().scan(Rail::HIVE, 2, last).await.unwrap();
        assert_eq!(world.payments().await, ["unmatched held"]);

        for (rail, first, last, why) in [
            (Rail::HIVE, 1, last + 100, "newest block"),
            (Rail::HIVE, 9, 8, "no later than"),
            (Rail::HIVE, 1, 1_000_001, "at most"),
            (Rail::CARD, 1, 2, "not a chain"),
        ] {
            assert!(refusal(world.admin().scan(rail, first, last).await).contains(why));
        }
        world.assert_books_balance().await;
    }
}

#[tokio::test]
async fn while_nothing_changes_no_block_is_read() {
    let mut world = with_history(TestDatabase::sqlite()).await;
    let carol = world.paid_order("carol").await;
    world.assert_completes(&carol, blurt(200)).await;
    let before = world.requests();
    world.wait(61).await;
    // On each of nine nodes, four times: the head, and the collector's history and balance.
    assert_eq!(world.requests() - before, 9 * 4 * 3);
    world.assert_books_balance().await;
}

/// An idle world that holds a payment of 5 HIVE, and checks its balances every five minutes.
pub(crate) async fn holding_a_payment(store: TestDatabase) -> World {
    let mut world =
        World::with_every_rail(store, &[("RPC_NODES_CHECK_INTERVAL_MS", "300000")]).await;
    world.send(Rail::HIVE, "5.000 HIVE", "hello");
    world.assert_books_balance().await;
    world
}

/// Sends that payment back as another of the same amount comes, which leaves the balance as it was.
pub(crate) fn refund_beside_a_payment(world: &World) -> TransactionId {
    world.send(Rail::HIVE, "5.000 HIVE", "hello again");
    let hive = &world.cluster_of(Rail::HIVE).devnet;
    let sent = hive.transfer("join", "alice", "5.000 HIVE".parse().unwrap(), "").unwrap();
    world.make_final();
    sent
}

pub(crate) async fn record_refund(world: &World, sent: TransactionId) {
    world.admin().refund(&world.held().await[0], RefundOrder::MadeByHand(sent)).await.unwrap();
}

async fn assert_finds_the_payment(world: &mut World) {
    world.assert_books_balance().await;
    assert_eq!(world.payments().await, ["unmatched refunded", "unmatched held"]);
}

test_on_both_databases! {
    async fn a_refund_by_hand_does_not_hide_a_payment_of_the_same_amount(store: TestDatabase) {
        let mut world = holding_a_payment(store).await;
        let sent = refund_beside_a_payment(&world);
        world.wait(16).await;
        record_refund(&world, sent).await;
        assert_finds_the_payment(&mut world).await;
    }

    async fn a_refund_recorded_before_it_reaches_a_block_hides_no_payment(store: TestDatabase) {
        let mut world = holding_a_payment(store).await;
        world.admin().refund(&world.held().await[0], RefundOrder::ByHand).await.unwrap();
        world.wait(6).await;
        world.run(10).await;
        refund_beside_a_payment(&world);
        assert_finds_the_payment(&mut world).await;
    }

    async fn a_refund_in_a_block_that_an_order_skipped_hides_no_payment(store: TestDatabase) {
        let mut world = holding_a_payment(store).await;
        let sent = refund_beside_a_payment(&world);
        world.make_final();
        world.order_by("carol", Rail::HIVE).await;
        world.run(2).await;
        record_refund(&world, sent).await;
        assert_finds_the_payment(&mut world).await;
    }
}

/// Pays the collector on each chain, and withdraws so much that its balance ends where it was.
fn pay_and_withdraw(world: &World) {
    for (rail, _) in CHAINS {
        let chain = &world.cluster_of(rail).devnet;
        let (before, coin) = (chain.balance("join").unwrap(), chain.network().coin());
        let amount = |units| Asset { units, symbol: coin };
        chain.transfer("join", "bob", amount(5_000), "").unwrap();
        world.clusters.produce();
        let withdrawn = before.units - chain.balance("join").unwrap().units;
        chain.transfer("alice", "join", amount(withdrawn), "hello").unwrap();
        world.clusters.produce();
        assert_eq!(chain.balance("join"), Some(before));
    }
    world.make_final();
}

/// An idle world in which each collector's account history has an entry.
async fn with_history(store: TestDatabase) -> World {
    let mut world = World::with_every_rail(store, &[]).await;
    for (rail, _) in CHAINS {
        let chain = &world.cluster_of(rail).devnet;
        let amount = Asset { units: 1, symbol: chain.network().coin() };
        chain.transfer("join", "bob", amount, "").unwrap();
    }
    world.assert_books_balance().await;
    world
}

test_on_both_databases! {
    async fn a_withdrawal_of_the_same_amount_hides_no_payment(store: TestDatabase) {
        let mut world = with_history(store).await;
        pay_and_withdraw(&world);
        let findings = world.admin().books(Period::default()).await.unwrap().findings;
        world.assert_books_balance().await;
        assert_eq!(world.payments().await, ["unmatched held"; 3]);
        assert_eq!(findings.len(), 3, "{findings:?}");
    }

    async fn work_that_a_refund_by_hand_left_in_the_old_tables_is_still_done(store: TestDatabase) {
        let mut world = holding_a_payment(store).await;
        refund_beside_a_payment(&world);
        let mut tx = world.process.db.write().await.unwrap();
        tx.execute(sql!("UPDATE join_rests SET balances = '' WHERE rail = 'HIVE'")).await.unwrap();
        tx.commit().await.unwrap();
        world.migrate_again_from(7).await;
        world.assert_books_balance().await;
        assert_eq!(world.payments().await, ["unmatched held"; 2]);

        // The refund that 0.1.0 was still waiting for lands after the upgrade.
        refund_beside_a_payment(&world);
        world.assert_books_balance().await;
        assert_eq!(world.payments().await, ["unmatched held"; 3]);
    }
}

#[tokio::test]
async fn where_no_quorum_serves_history_the_blocks_are_read_and_no_rail_closes() {
    let mut world = with_history(TestDatabase::sqlite()).await;
    for cluster in &world.clusters.0 {
        cluster.nodes[1..].iter().for_each(|node| node.disable_history());
    }
    pay_and_withdraw(&world);
    world.assert_books_balance().await;
    assert_eq!(world.payments().await, ["unmatched held"; 3]);
    assert!(world.join().offers().await.unwrap().iter().all(|offer| offer.is_available));
}

#[tokio::test]
async fn one_node_without_history_causes_no_scan() {
    let mut world = with_history(TestDatabase::sqlite()).await;
    world.clusters.0.iter().for_each(|cluster| cluster.nodes[0].disable_history());
    let before = world.requests();
    world.wait(61).await;
    assert_eq!(world.requests() - before, 9 * 4 * 3);
}

#[tokio::test]
async fn an_order_that_starts_the_scan_does_not_hide_a_payment_that_was_withdrawn() {
    let mut world = with_history(TestDatabase::sqlite()).await;
    pay_and_withdraw(&world);
    world.make_final();
    let carol = world.order("carol").await;
    world.choose(&carol, Rail::HIVE).await;
    world.choose(&carol, Rail::STEEM).await;
    world.run(2).await;
    assert_eq!(world.payments().await, ["unmatched held"; 3]);
}
