//! What traders earn, and that each reward is paid once.

use std::time::Duration;

use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, sql, test_on_both_databases};
use gangway_graphene::operations::TransferToVesting;
use gangway_graphene::{Asset, Operation};

use crate::site::{Site, TAG, order, until};

impl Site {
    /// The key of each reward on the chain, in order.
    fn rewards(&self) -> Vec<String> {
        let key = |operation| match operation {
            Operation::Transfer(it) if it.from == "join" => {
                Some(it.memo.as_str()?.split_once("morphit:")?.1.split(' ').next()?.to_owned())
            }
            _ => None,
        };
        let mut keys = Vec::from_iter(
            self.chain.devnet.operations().into_iter().filter_map(|it| key(it.operation)),
        );
        keys.sort();
        keys
    }

    async fn rewards_ordered(&self) -> usize {
        let mut tx = self.running().context().db.read().await.unwrap();
        tx.one(sql!("SELECT COUNT(*) FROM join_rewards")).await.unwrap()
    }

    async fn orders_rewards(&self, count: usize) {
        until("Join to have the rewards", async || self.rewards_ordered().await >= count).await;
    }

    async fn pays(&self, count: usize) {
        self.orders_rewards(count).await;
        // Join signs no reward in the first 90 s after a start.
        let are_paid = async || self.rewards().len() >= count;
        self.skip_until(Duration::from_secs(100), "the rewards on the chain", are_paid).await;
    }

    async fn turn_rewards_on(&mut self, budget: &str) {
        self.skip(Duration::from_secs(5));
        self.restart(&[("RELAY_REWARDS_DAILY_BUDGET", budget)]).await.unwrap();
        until("the time since which rewards are on", async || {
            let mut tx = self.running().context().db.read().await.unwrap();
            tx.one(sql!("SELECT COUNT(*) FROM relay_rewards")).await.unwrap()
        })
        .await;
        self.skip(Duration::from_secs(5));
    }
}

#[tokio::test]
async fn each_reward_since_they_were_turned_on_is_paid_once() {
    let mut site =
        Site::started(TestDatabase::sqlite(), &[("RELAY_LOW_BALANCE_REFILL_INTERVAL_MS", "100")])
            .await;
    let devnet = site.chain.devnet.clone();
    let stake = Asset::blurt(5_000_000);
    devnet
        .send(TransferToVesting { from: "join".into(), to: "join".into(), amount: stake })
        .unwrap();
    site.list("alice", "too-early", TAG, 500);
    site.list("ann", "ours", TAG, 1);
    site.list("ben", "theirs", "another-market", 499);
    site.get_acquainted("ben", "ann", "ours");
    site.turn_rewards_on("1000").await;

    // Ben's fees elsewhere count towards his milestones. His first review cites Ann's order.
    site.list("ben", "ours-too", TAG, 1);
    site.list("cat", "theirs", "another-market", 2_000);
    site.review("ben", "ann", "ours");
    site.review("ann", "ben", "ours");
    site.review("ann", "ben", "ours-too");
    devnet.create_account("bob", "penniless").unwrap();
    devnet.transfer("bob", "penniless", Asset::blurt(400), "").unwrap();
    site.send("penniless", "order", &order("unpaid", TAG));
    site.pays(4).await;
    let paid = site.rewards();
    assert!(paid[0].starts_with("dust_refill:penniless:"), "{paid:?}");
    assert_eq!(
        paid[1..],
        ["loyalty:ben:61", "welcome_bonus_liquid:ann", "welcome_bonus_vesting:ann"]
    );
    assert_eq!(devnet.account("ann").unwrap().staked, Asset::blurt(10_000));
    let is_loan = |operation: &Operation| matches!(operation, Operation::DelegateVestingShares(it) if it.delegatee == "ben");
    assert_eq!(devnet.operations().iter().filter(|it| is_loan(&it.operation)).count(), 1);

    // A changed setting rebuilds Market's tables. The new reward comes after all the old ones.
    devnet.transfer("penniless", "bob", Asset::blurt(1_000), "").unwrap();
    site.restart(&[("MARKET_FEE_TOLERANCE", "0.002")]).await.unwrap();
    site.list("bob", "later", TAG, 500);
    site.pays(5).await;
    site.settle().await;
    let mut expected = [paid, vec!["loyalty:bob:61".to_owned()]].concat();
    expected.sort();
    assert_eq!(site.rewards(), expected);
}

#[tokio::test]
async fn a_refill_that_the_funds_do_not_cover_is_soon_tried_again() {
    let mut site = Site::new(TestDatabase::sqlite(), &[]).await;
    let devnet = site.chain.devnet.clone();
    site.turn_rewards_on("1000").await;
    devnet.create_account("bob", "penniless").unwrap();
    devnet.transfer("bob", "penniless", Asset::blurt(400), "").unwrap();
    site.send("penniless", "order", &order("unpaid", TAG));
    let nearly_all = Asset::blurt(devnet.balance("join").unwrap().units - 500);
    devnet.transfer("join", "bob", nearly_all, "").unwrap();
    site.settle().await;
    site.skip(Duration::from_hours(6));
    let alerts = &site.running().context().alerts;
    let has_alerted = async || alerts.recent().iter().any(|it| it.message.contains("a reward"));
    site.skip_until(Duration::from_mins(5), "the alert", has_alerted).await;

    devnet.transfer("bob", "join", nearly_all, "top-up").unwrap();
    site.settle().await;
    let is_ordered = async || site.rewards_ordered().await == 1;
    site.skip_until(Duration::from_mins(5), "the refill", is_ordered).await;
    site.pays(1).await;
}

#[tokio::test]
async fn a_reward_over_the_budget_waits_for_the_next_day() {
    let mut site = Site::new(TestDatabase::sqlite(), &[]).await;
    site.list("ann", "ours", TAG, 1);
    site.get_acquainted("ben", "ann", "ours");
    site.turn_rewards_on("15").await;
    site.review("ben", "ann", "ours");
    site.pays(1).await;
    let alerts = &site.running().context().alerts;
    until("the alert", async || {
        alerts.recent().iter().any(|it| it.code == "RELAY-REWARDS-OVER-BUDGET")
    })
    .await;
    assert_eq!(site.rewards().len(), 1);
    // A reward that is not final yet would count against the next day's budget too.
    until("the reward to be final", async || {
        let mut tx = site.running().context().db.read().await.unwrap();
        tx.one(sql!("SELECT COUNT(ending) FROM join_chain_transactions")).await.unwrap()
    })
    .await;

    site.skip(Duration::from_hours(24));
    site.pays(2).await;
    assert_eq!(site.rewards(), ["welcome_bonus_liquid:ann", "welcome_bonus_vesting:ann"]);
}

test_on_both_databases! {
    // On PostgreSQL, Join takes no order while its clock differs from the database's. So the
    // history of this test ends at the present, and no time is skipped after that.
    async fn a_free_account_and_each_kind_of_reward_reach_join(store: TestDatabase) {
        let start = Clock::system().now() - Duration::from_mins(32);
        let mut site = Site::at(start, store, &[("RELAY_LOW_BALANCE_REFILL_INTERVAL_MS", "100")]).await;
        site.env = site.env.clone().with("RELAY_LOW_BALANCE_THRESHOLD_BLURT", 2);
        site.list("ann", "ours", TAG, 1);
        site.get_acquainted("ben", "ann", "ours");
        site.turn_rewards_on("1000").await;

        assert_eq!(site.sign_up("192.0.2.1", "newcomer").await.0, 200);
        assert_eq!(site.sign_up("192.0.2.1", "too-soon").await.1["code"], "spacing_cooldown");
        assert_eq!(site.get("/relay/v1/health").await.1["signup_stats"]["successful_today"], 1);
        site.list("newcomer", "first", TAG, 1);
        site.review("ben", "ann", "ours");
        site.orders_rewards(4).await;
    }
}
