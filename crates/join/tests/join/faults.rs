//! Crashes, forks, outages and lying nodes.

use std::path::Path;

use gangway_core::lease::{Lease, TTL};
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_core::worker::LeasedWorker;
use gangway_devnet::{Cover, Fork, Genesis, Outage};
use gangway_graphene::FeeSchedule;
use gangway_graphene::operations::Transfer;
use gangway_join::{Engine, OperationStatus, OrderError, ProvisioningStatus, Rail, Status};
use gangway_testkit::Cut;

use crate::world::{Record, World, blurt};

test_on_both_databases! {
    async fn a_crash_at_any_request_of_any_step_changes_nothing(store: TestDatabase) {
        let quick = Genesis { finality_lag: 2, ..Genesis::default() };
        let mut world = World::with(store, quick, &[]).await;
        let mut crashes = 0;
        for after_requests in 0..18 {
            for is_delivered in [false, true] {
                let newcomer = world.order(&format!("carol-{after_requests}-{is_delivered}")).await;
                world.pay(&newcomer, blurt(300));
                for _ in 0..8 {
                    world.cluster.produce();
                    crashes += u32::from(world.step_until(Cut { after_requests, is_delivered }).await);
                }
                world.assert_completes(&newcomer, blurt(200)).await;
            }
        }
        assert!(crashes > 100, "only {crashes} crashes");
    }

    async fn a_payment_that_a_fork_drops_makes_no_account(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(300));
        world.run(17).await;
        assert_eq!(world.view(&carol).await.status, Status::PaymentObserved);
        let dropped = world.chain.fork(Fork::of_depth(17).discarding()).unwrap();
        world.run(30).await;
        assert_eq!(world.view(&carol).await.status, Status::AwaitingPayment);
        assert_eq!((world.record("carol"), world.payments().await), (Record::default(), vec![]));

        // The same transfer may land again, at another height.
        world.chain.push(dropped[0].clone()).unwrap();
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn a_fork_while_we_are_down_does_not_confirm_what_it_dropped(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.step().await;
        world.run(2).await;
        world.chain.fork(Fork::of_depth(2).discarding()).unwrap();
        world.cluster.finalize();
        world.crash().await;
        world.step().await;
        assert_eq!(world.provisioning(&carol).await.status, ProvisioningStatus::CreatingAccount);
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 2, "the same bytes were sent again");
    }

    async fn a_lost_broadcast_reply_signs_nothing_new(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.cluster.nodes.iter().for_each(|node| node.drop_broadcast_replies(2));
        let carol = world.paid_order("carol").await;
        world.step().await;
        assert_eq!(world.provisioning(&carol).await.operations[0].status, OperationStatus::BroadcastPending);
        assert_eq!(world.chain.pending().len(), 1);
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 2);
    }

    async fn a_broadcast_that_every_node_swallows_is_sent_again(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.cluster.nodes.iter().for_each(|node| node.swallow_broadcasts(1));
        let carol = world.paid_order("carol").await;
        world.run(10).await;
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.count(&carol, "transaction.expired").await, 0);
    }

    async fn a_node_that_invents_a_payment_buys_nothing(store: TestDatabase) {
        let mut world = World::new(store).await;
        for (name, cover) in [("carol", Cover::TrueHeader), ("dave", Cover::ForgedBranch)] {
            let newcomer = world.order(name).await;
            let memo = newcomer.reference.to_string().into();
            let transfer = Transfer { from: "alice".into(), to: "join".into(), amount: blurt(300), memo };
            let invented = world.chain.sign(vec![transfer.into()]);
            world.cluster.nodes[0].invent(world.chain.head().number + 1, invented, cover);
            for _ in 0..25 {
                world.run(1).await;
                assert_eq!(world.view(&newcomer).await.status, Status::AwaitingPayment);
            }
            assert_eq!((world.record(name), world.payments().await), (Record::default(), vec![]));
        }
    }

    async fn a_node_that_omits_a_payment_hides_nothing(store: TestDatabase) {
        let mut world = World::new(store).await;
        for (name, cover) in [("carol", Cover::TrueHeader), ("dave", Cover::ForgedBranch)] {
            let newcomer = world.order(name).await;
            world.cluster.nodes[0].omit(world.pay(&newcomer, blurt(300)), cover);
            world.assert_completes(&newcomer, blurt(200)).await;
        }
    }

    async fn a_tie_between_nodes_pauses_and_alerts(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.cluster.nodes[2].fail(Outage::Down);
        world.cluster.nodes[0].omit(world.pay(&carol, blurt(300)), Cover::ForgedBranch);
        world.run(30).await;
        assert!(world.has_alerted("JOIN-CHAIN-CONTRADICTION"));
        assert_eq!(world.payments().await, [""; 0]);
        let dave = world.open("dave").await.unwrap();
        let refusal = world.orders().choose_rail(&dave.token, Rail::BLURT).await;
        assert!(matches!(refusal, Err(OrderError::RailClosed(_))));

        world.cluster.nodes[2].heal();
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn nothing_is_signed_or_promised_while_the_heads_are_stale(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        let dave = world.open("dave").await.unwrap();
        world.skip(31);
        world.step().await;
        assert_eq!(world.view(&carol).await.status, Status::Settled);
        assert_eq!(world.count(&carol, "transaction.signed").await, 0);
        let refusal = world.orders().choose_rail(&dave.token, Rail::BLURT).await;
        assert!(matches!(refusal, Err(OrderError::RailClosed(_))));
        assert!(!world.join().offers().await.unwrap()[0].is_available);
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn an_outage_of_broadcasts_alone_uses_no_attempts(store: TestDatabase) {
        let attempts = [("PROVISIONING_MAX_ATTEMPTS", "1")];
        let mut world = World::with(store, Genesis::default(), &attempts).await;
        for node in &world.cluster.nodes {
            node.fail_calls("condenser_api.broadcast_transaction", Outage::BadGateway);
        }
        let carol = world.paid_order("carol").await;
        world.run(200).await;
        world.cluster.nodes.iter().for_each(|node| node.heal());
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn no_instructions_are_issued_while_the_scan_is_far_behind(store: TestDatabase) {
        let mut world = World::new(store).await;
        let (_scanning, dave) = (world.order("carol").await, world.open("dave").await.unwrap());
        (0..120).for_each(|_| _ = world.cluster.produce());
        let refusal = world.orders().choose_rail(&dave.token, Rail::BLURT).await;
        assert!(matches!(refusal, Err(OrderError::RailClosed(_))));
        world.step().await;
        world.orders().choose_rail(&dave.token, Rail::BLURT).await.unwrap();
    }

    async fn a_long_outage_uses_no_attempts_and_few_entries(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        world.step().await;
        world.cluster.nodes.iter().for_each(|node| node.fail(Outage::BadGateway));
        world.run(450).await;
        assert_eq!(world.count(&carol, "chain.read_failed").await, 4);
        world.cluster.nodes.iter().for_each(|node| node.heal());
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.count(&carol, "transaction.signed").await, 2);
    }
}

#[tokio::test]
async fn on_postgres_an_engine_that_lost_its_lease_sends_nothing() {
    let mut world = World::new(TestDatabase::postgres().await).await;
    let carol = world.paid_order("carol").await;
    let successor = world.boot_another().await;
    let mut paused = std::mem::replace(&mut world.process, successor);
    let error = paused.engine.step(&paused.fence).await.unwrap_err();
    assert_eq!(error.to_string(), "the lease `join.engine` has passed to another holder");
    assert_eq!(world.chain.pending(), []);
    world.assert_completes(&carol, blurt(200)).await;
}

#[tokio::test]
async fn on_postgres_an_engine_that_takes_over_again_books_by_the_fees_of_today() {
    let mut world = World::with_every_rail(TestDatabase::postgres().await, &[]).await;
    let carol = world.paid_order("carol").await;
    world.assert_completes(&carol, blurt(200)).await;
    let second = world.boot_another().await;
    let mut first = std::mem::replace(&mut world.process, second);
    world.chain.set_fees(FeeSchedule { operation_flat_fee: blurt(1), ..world.chain.fees() });
    world.paid_order("dave").await;
    world.step().await;

    let mut lease = Lease::new(Engine::LEASE, first.db.clone(), world.cluster.clock.clock());
    world.skip(TTL.as_secs());
    world.store.age_leases(TTL).await;
    first.fence = lease.hold().await.unwrap().unwrap();
    world.process = first;
    world.make_final();
    world.assert_books_balance().await;
}

#[tokio::test]
async fn a_restored_backup_adopts_what_was_done_since() {
    for starting_balance in [200, 0] {
        let setting = [("BLURT_STARTING_BALANCE", &*starting_balance.to_string())];
        let mut world = World::with(TestDatabase::sqlite(), Genesis::default(), &setting).await;
        let carol = world.order("carol").await;
        let file = Path::new(world.store.url().trim_start_matches("sqlite://")).to_owned();
        world.process.db.close().await;
        let backup = std::fs::read(&file).unwrap();
        world.crash().await;

        world.pay(&carol, blurt(100 + starting_balance));
        world.run_until_idle().await;
        let done = (world.record("carol"), world.provisioning(&carol).await);
        assert_eq!(done.1.status, ProvisioningStatus::Complete);
        world.process.db.close().await;
        std::fs::write(&file, backup).unwrap();
        world.crash().await;
        assert_eq!(world.view(&carol).await.status, Status::AwaitingPayment);

        world.run_until_idle().await;
        assert_eq!((world.record("carol"), world.provisioning(&carol).await), done);
        assert_eq!(world.count(&carol, "transaction.signed").await, 0);
    }
}
