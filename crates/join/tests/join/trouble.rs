//! Trouble closes the rails and is reported within a minute, and its end is reported too.

use std::time::Duration;

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_core::worker::Worker;
use gangway_devnet::{Cover, Genesis, Outage, key};
use gangway_graphene::operations::AccountUpdate;
use gangway_graphene::{Authority, FeeSchedule, Role};
use gangway_join::{Monitor, OrderError, Rail};

use crate::funds::world_with;
use crate::world::{Newcomer, World, blurt};

const BLOCKS_PER_MINUTE: u32 = 20;

/// A world whose monitor runs too. Each transaction gets one attempt.
struct Watched {
    world: World,
    monitor: Monitor,
}

impl Watched {
    async fn new(store: TestDatabase) -> Self {
        let settings = [("PROVISIONING_MAX_ATTEMPTS", "1")];
        Self::over(World::with(store, Genesis::default(), &settings).await)
    }

    fn over(world: World) -> Self {
        Self { monitor: Monitor::all(world.join()).remove(0), world }
    }

    async fn run(&mut self, blocks: u32) {
        for _ in 0..blocks {
            self.world.run(1).await;
            self.world.process.lease.hold().await.unwrap();
            self.monitor.step().await.unwrap();
        }
    }

    /// Each alert so far, as its code and message.
    fn alerts(&self) -> Vec<String> {
        let alerts = self.world.alerts.recent();
        alerts.iter().map(|alert| format!("{} {}", alert.code, alert.message)).collect()
    }

    async fn assert_closed(&self, code: &str, cause: &str) {
        let alerts = self.alerts();
        assert!(alerts.len() == 1 && alerts[0].starts_with(code), "{alerts:?}");
        assert!(alerts[0].contains(cause), "{alerts:?}");
        let offer = self.world.offer(Rail::BLURT).await;
        assert!(!offer.is_available && offer.trouble.unwrap().contains(cause));
        if let Ok(dave) = self.world.open("dave").await {
            let refusal = self.world.orders().choose_rail(&dave.token, Rail::BLURT).await;
            assert!(matches!(refusal, Err(OrderError::RailClosed(_))));
        }
    }

    async fn assert_recovers(&mut self) {
        self.run(BLOCKS_PER_MINUTE).await;
        let alerts = self.alerts();
        assert!(alerts.last().unwrap().contains("All clear"), "{alerts:?}");
        assert_eq!(self.world.alerts.uncleared(), []);
        assert!(self.world.offer(Rail::BLURT).await.is_available);
    }

    /// Lets the trouble outlast several transactions, ends it, and sees the order through.
    async fn outlast(&mut self, order: &Newcomer, end: impl FnOnce(&World)) {
        self.run(10 * BLOCKS_PER_MINUTE).await;
        end(&self.world);
        self.assert_recovers().await;
        self.world.assert_completes(order, blurt(200)).await;
    }
}

fn set_key(world: &World, role: Role, owner: &str) {
    let authority_if =
        |changed| (role == changed).then(|| Authority::of_key(key(owner, role).public_key()));
    let update = AccountUpdate {
        account: "join".into(),
        active: authority_if(Role::Active),
        posting: authority_if(Role::Posting),
        ..Default::default()
    };
    let transaction = world.chain.sign(vec![update.into()]).transaction;
    let signed = transaction.sign(world.chain.chain_id(), &[&key("join", Role::Owner)]);
    world.chain.push(signed).unwrap();
}

test_on_both_databases! {
    async fn broadcasts_that_no_node_answers(store: TestDatabase) {
        let mut it = Watched::new(store).await;
        for node in &it.world.cluster.nodes {
            node.fail_calls("condenser_api.broadcast_transaction", Outage::BadGateway);
        }
        let carol = it.world.paid_order("carol").await;
        it.run(BLOCKS_PER_MINUTE).await;
        assert!(it.alerts()[0].starts_with("JOIN-CHAIN-OUTAGE"), "{:?}", it.alerts());
        assert!(!it.world.offer(Rail::BLURT).await.is_available);
        it.outlast(&carol, |world| world.cluster.nodes.iter().for_each(|node| node.heal())).await;
    }

    async fn an_engine_that_no_instance_runs(store: TestDatabase) {
        let mut it = Watched::new(store).await;
        for _ in 0..BLOCKS_PER_MINUTE / 2 {
            it.world.cluster.produce();
            it.world.store.age_leases(Duration::from_secs(3)).await;
            it.monitor.step().await.unwrap();
        }
        it.assert_closed("JOIN-ENGINE-STALLED", "no instance is able to run the engine").await;
        it.assert_recovers().await;
    }

    async fn a_purchase_that_uses_the_last_funds_raises_no_alarm(store: TestDatabase) {
        let mut it = Watched::over(world_with(store, 1_000, &[]).await);
        for name in ["carol", "dave"] {
            let order = it.world.order(name).await;
            it.world.pay(&order, blurt(300));
        }
        for _ in 0..3 * BLOCKS_PER_MINUTE {
            assert_eq!(it.world.offer(Rail::BLURT).await.trouble, None);
            it.run(1).await;
        }
        assert_eq!(it.world.record("dave").referrals.len(), 1);
        assert_eq!(it.alerts(), [""; 0]);
    }
}

#[tokio::test]
async fn a_key_that_is_changed_on_chain() {
    for (role, setting) in
        [(Role::Active, "ACCOUNT_CREATE_KEY"), (Role::Posting, "ACCOUNT_POSTING_KEY")]
    {
        let mut it = Watched::new(TestDatabase::sqlite()).await;
        let carol = it.world.paid_order("carol").await;
        set_key(&it.world, role, "bob");
        it.run(BLOCKS_PER_MINUTE).await;
        it.assert_closed("JOIN-KEY-REJECTED", setting).await;
        it.outlast(&carol, |world| set_key(world, role, "join")).await;
        assert_eq!(it.world.count(&carol, "transaction.signed").await, 2);
    }
}

#[tokio::test]
async fn a_key_that_is_changed_while_idle_is_found_by_the_first_visitor() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    set_key(&it.world, Role::Active, "bob");
    it.run(2).await;
    assert!(!it.world.offer(Rail::BLURT).await.is_available);
    it.run(1).await;
    it.assert_closed("JOIN-KEY-REJECTED", "ACCOUNT_CREATE_KEY").await;
}

#[tokio::test]
async fn a_key_that_is_changed_after_signing_uses_no_attempt() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    let carol = it.world.paid_order("carol").await;
    it.world.step().await;
    it.world.chain.discard_pending();
    set_key(&it.world, Role::Active, "bob");
    it.outlast(&carol, |world| set_key(world, Role::Active, "join")).await;
}

#[tokio::test]
async fn finality_that_stalls_while_the_head_moves_on() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    let carol = it.world.order("carol").await;
    it.world.pay(&carol, blurt(300));
    it.world.chain.stall_finality();
    it.run(BLOCKS_PER_MINUTE).await;
    it.assert_closed("JOIN-CHAIN-OUTAGE", "finality has stalled").await;
    it.outlast(&carol, |world| world.chain.resume_finality()).await;
}

#[tokio::test]
async fn one_of_two_nodes_that_misstates_the_fee() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    let carol = it.world.paid_order("carol").await;
    let false_fees = FeeSchedule { account_creation_fee: blurt(1), ..it.world.chain.fees() };
    it.world.cluster.nodes[0].misstate_fees(false_fees);
    it.world.cluster.nodes[2].fail(Outage::Down);
    it.run(BLOCKS_PER_MINUTE).await;
    it.assert_closed("JOIN-CHAIN-OUTAGE", "127.0.0.1:1 says 1.000 BLURT for an account").await;
    it.outlast(&carol, |world| world.cluster.nodes[0].heal()).await;
}

#[tokio::test]
async fn a_fee_that_every_node_misstates() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    let carol = it.world.paid_order("carol").await;
    let false_fees = FeeSchedule { account_creation_fee: blurt(1), ..it.world.chain.fees() };
    it.world.cluster.nodes.iter().for_each(|node| node.misstate_fees(false_fees));
    it.run(BLOCKS_PER_MINUTE).await;
    it.assert_closed("JOIN-CHAIN-OUTAGE", "creation_fee").await;

    it.run(10 * BLOCKS_PER_MINUTE).await;
    it.world.cluster.nodes.iter().for_each(|node| node.heal());
    // The transaction with the wrong fee must expire before another is signed.
    it.run(4 * BLOCKS_PER_MINUTE).await;
    it.assert_recovers().await;
    it.world.assert_completes(&carol, blurt(200)).await;
}

#[tokio::test]
async fn nodes_that_are_down() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    let carol = it.world.paid_order("carol").await;
    it.world.cluster.nodes.iter().for_each(|node| node.fail(Outage::BadGateway));
    it.run(BLOCKS_PER_MINUTE).await;
    it.assert_closed("JOIN-CHAIN-OUTAGE", "HTTP status 502").await;
    it.outlast(&carol, |world| world.cluster.nodes.iter().for_each(|node| node.heal())).await;
}

#[tokio::test]
async fn nodes_that_give_their_heads_and_no_blocks() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    let carol = it.world.paid_order("carol").await;
    for node in &it.world.cluster.nodes {
        node.fail_calls("block_api.get_block", Outage::BadGateway);
    }
    it.run(BLOCKS_PER_MINUTE).await;
    let alerts = it.alerts();
    assert!(alerts.len() == 1 && alerts[0].starts_with("JOIN-CHAIN-OUTAGE"), "{alerts:?}");
    assert!(!it.world.offer(Rail::BLURT).await.is_available);
    it.outlast(&carol, |world| world.cluster.nodes.iter().for_each(|node| node.heal())).await;
}

#[tokio::test]
async fn two_hive_nodes_that_disagree_on_a_payment() {
    let world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let mut it = Watched { monitor: Monitor::all(world.join()).remove(1), world };
    it.world.order_by("carol", Rail::HIVE).await;
    let nodes = &it.world.cluster_of(Rail::HIVE).nodes;
    nodes[0].omit(it.world.send(Rail::HIVE, "3.000 HIVE", "contested"), Cover::TrueHeader);
    nodes[2].fail(Outage::Down);
    it.run(BLOCKS_PER_MINUTE).await;
    let alerts = it.alerts();
    assert!(alerts.len() == 1 && alerts[0].contains("disagree on their content"), "{alerts:?}");
}

#[tokio::test]
async fn broadcasts_that_every_node_accepts_and_drops() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    it.world.cluster.nodes.iter().for_each(|node| node.swallow_broadcasts(usize::MAX));
    let carol = it.world.paid_order("carol").await;
    it.run(BLOCKS_PER_MINUTE).await;
    it.assert_closed("JOIN-CHAIN-OUTAGE", "none reaches a block").await;
    it.world.cluster.nodes.iter().for_each(|node| node.heal());
    it.assert_recovers().await;
    it.world.assert_completes(&carol, blurt(200)).await;
}

#[tokio::test]
async fn hives_nodes_that_are_down() {
    let world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let mut it = Watched { monitor: Monitor::all(world.join()).remove(1), world };
    it.world.order_by("carol", Rail::HIVE).await;
    it.world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.fail(Outage::BadGateway));
    it.run(BLOCKS_PER_MINUTE).await;
    let alerts = it.alerts();
    assert!(alerts.len() == 1 && alerts[0].starts_with("JOIN-RAIL-CLOSED"), "{alerts:?}");
    assert!(alerts[0].contains("by HIVE") && alerts[0].contains("502"), "{alerts:?}");
    assert!(it.world.offer(Rail::BLURT).await.is_available);
}

#[tokio::test]
async fn an_engine_that_holds_its_lease_and_does_not_scan() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    it.world.order("carol").await;
    for _ in 0..BLOCKS_PER_MINUTE {
        it.world.cluster.produce();
        it.world.process.lease.hold().await.unwrap();
        it.monitor.step().await.unwrap();
    }
    it.assert_closed("JOIN-ENGINE-STALLED", "the scan has not moved").await;
    it.assert_recovers().await;
}

#[tokio::test]
async fn funds_that_are_low_until_a_top_up() {
    let mut it = Watched::over(world_with(TestDatabase::sqlite(), 100, &[]).await);
    it.run(2).await;
    assert!(it.alerts()[0].starts_with("JOIN-LOW-FUNDS"));
    it.world.chain.transfer("alice", "join", blurt(1_000), "top-up").unwrap();
    it.assert_recovers().await;
}

#[tokio::test]
async fn one_failed_call_raises_no_alert() {
    let mut it = Watched::new(TestDatabase::sqlite()).await;
    it.world.order("carol").await;
    it.world.cluster.nodes.iter().for_each(|node| node.fail(Outage::Busy));
    it.run(1).await;
    it.world.cluster.nodes.iter().for_each(|node| node.heal());
    it.run(BLOCKS_PER_MINUTE).await;
    assert_eq!(it.alerts(), [""; 0]);
}
