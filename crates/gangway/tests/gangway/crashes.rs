//! `kill -9` at each stage of an order. The chain, not our database, says how it ended.
//!
//! A stage lasts until the test ends it: pending transactions are withheld from blocks, and the
//! nodes refuse the one call that would let Join go further.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Node, Outage, key};
use gangway_graphene::{Asset, Authority, Operation, Role};
use serde_json::Value;

use crate::support::{NEWCOMER, Process, Site, Visitor, eventually, expire_leases, now, pay};

const BROADCAST: &str = "condenser_api.broadcast_transaction";
const STARTING_BALANCE: Asset = Asset::blurt(200_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Created,
    Instructed,
    PaymentObserved,
    /// The payment is consumed, and nothing is signed.
    Settled,
    /// The transaction is stored, and no node has it.
    Signed,
    /// The nodes have it, and their replies were lost.
    Broadcast,
    Included,
    ReferralSent,
}

const STAGES: [Stage; 8] = [
    Stage::Created,
    Stage::Instructed,
    Stage::PaymentObserved,
    Stage::Settled,
    Stage::Signed,
    Stage::Broadcast,
    Stage::Included,
    Stage::ReferralSent,
];

struct Story {
    server: Process,
    visitor: Visitor,
    site: Site,
    instructions: Value,
}

impl Story {
    async fn begin(store: TestDatabase) -> Self {
        let site = Site::new(store).await;
        site.devnet.withhold(|_| true);
        let server = site.serve().await;
        let visitor = Visitor::order_at(&site.origin()).await;
        Self { server, visitor, site, instructions: Value::Null }
    }

    /// Goes on from the stage before.
    async fn enter(&mut self, stage: Stage) {
        let devnet = &self.site.devnet;
        match stage {
            Stage::Created => self.sees("/status", "awaiting_payment").await,
            Stage::Instructed => self.instructions = self.visitor.instructions().await,
            Stage::PaymentObserved => {
                self.pay();
                self.sees("/status", "payment_observed").await;
            }
            Stage::Settled => {
                self.refuse("condenser_api.get_accounts");
                devnet.finalize(now());
                self.sees("/status", "settled").await;
                self.sees("/provisioning/operations/0/status", "pending").await;
            }
            Stage::Signed => {
                self.refuse(BROADCAST);
                self.until("a broadcast", || self.site.nodes[0].calls(BROADCAST) > 0).await;
                self.sees("/provisioning/operations/0/status", "broadcast_pending").await;
                assert_eq!(devnet.pending(), []);
            }
            Stage::Broadcast => {
                for node in &self.site.nodes {
                    node.drop_broadcast_replies(usize::MAX);
                    node.recover();
                }
                self.until("the creation pending", || !devnet.pending().is_empty()).await;
                self.sees("/provisioning/operations/0/status", "broadcast_pending").await;
            }
            Stage::Included => {
                self.refuse(BROADCAST);
                devnet.produce_lenient_block(now());
                self.sees("/provisioning/operations/0/status", "included").await;
            }
            Stage::ReferralSent => {
                self.site.nodes.iter().for_each(Node::heal);
                self.until("the referral pending", || !devnet.pending().is_empty()).await;
            }
        }
    }

    fn pay(&self) {
        pay(&self.site.devnet, &self.instructions);
        self.site.devnet.produce_lenient_block(now());
    }

    fn refuse(&self, method: &'static str) {
        self.site.nodes.iter().for_each(|node| node.fail_calls(method, Outage::Down));
    }

    async fn sees(&self, path: &str, value: &str) {
        self.visitor.sees(path, value, || self.site.keep_head_fresh()).await;
    }

    async fn until(&self, what: &str, holds: impl Fn() -> bool) {
        eventually(what, async || {
            self.site.keep_head_fresh();
            holds().then_some(())
        })
        .await;
    }

    fn let_go(&self) {
        self.site.nodes.iter().for_each(Node::heal);
        self.site.devnet.release();
    }

    async fn finish(self) {
        let devnet = &self.site.devnet;
        self.let_go();
        self.visitor
            .sees("/provisioning/status", "complete", || _ = devnet.produce_block(now()))
            .await;
        devnet.finalize(now());

        let operations = devnet.operations();
        let [payment, creation, funding, referral] = &operations[..] else {
            panic!("expected four operations, found {operations:#?}");
        };
        assert!(matches!(&payment.operation, Operation::Transfer(it) if it.from == "alice"));
        assert!(
            matches!(&creation.operation, Operation::AccountCreate(it) if it.creator == "join")
        );
        assert!(matches!(&funding.operation, Operation::Transfer(it) if it.to == NEWCOMER));
        assert!(matches!(&referral.operation, Operation::CustomJson(it) if it.id == "referral"));

        let account = devnet.account(NEWCOMER).unwrap();
        let own = |role| Authority::of_key(key(NEWCOMER, role).public_key());
        assert_eq!(account.profile.authorities.owner, own(Role::Owner));
        assert_eq!(
            account.profile.authorities.posting,
            own(Role::Posting).with_delegate("join".into())
        );
        let referral_fee =
            devnet.fees().fee(&devnet.block(referral.block).unwrap().transactions[0]);
        assert_eq!(Some(account.balance), STARTING_BALANCE.checked_sub(referral_fee));
    }
}

/// While the process is down, whatever was under way reaches a block and becomes final.
async fn killed_at(last: Stage, store: TestDatabase) {
    let mut story = Story::begin(store).await;
    for stage in STAGES.into_iter().filter(|&stage| stage <= last) {
        story.enter(stage).await;
    }
    story.server.kill().await;
    expire_leases(&story.site.store).await;

    story.let_go();
    if last == Stage::Instructed {
        story.pay();
    }
    story.site.devnet.finalize(now());
    story.server = story.site.serve().await;
    if last == Stage::Created {
        story.enter(Stage::Instructed).await;
        story.pay();
    }
    story.finish().await;
}

test_on_both_databases! {
    async fn killed_once_the_order_exists(store: TestDatabase) {
        killed_at(Stage::Created, store).await;
    }

    async fn killed_once_instructions_are_issued(store: TestDatabase) {
        killed_at(Stage::Instructed, store).await;
    }

    async fn killed_once_the_payment_is_observed(store: TestDatabase) {
        killed_at(Stage::PaymentObserved, store).await;
    }

    async fn killed_once_the_order_is_settled(store: TestDatabase) {
        killed_at(Stage::Settled, store).await;
    }

    async fn killed_once_the_creation_is_signed(store: TestDatabase) {
        killed_at(Stage::Signed, store).await;
    }

    async fn killed_once_the_creation_is_broadcast(store: TestDatabase) {
        killed_at(Stage::Broadcast, store).await;
    }

    async fn killed_once_the_creation_is_included(store: TestDatabase) {
        killed_at(Stage::Included, store).await;
    }

    async fn killed_once_the_referral_is_sent(store: TestDatabase) {
        killed_at(Stage::ReferralSent, store).await;
    }
}

/// Here the chain stands still, so each new process meets pending transactions and reversible
/// blocks.
#[tokio::test]
async fn one_order_survives_a_kill_at_every_stage() {
    let mut story = Story::begin(TestDatabase::sqlite()).await;
    for stage in STAGES {
        story.enter(stage).await;
        story.server.kill().await;
        story.refuse(BROADCAST);
        story.server = story.site.serve().await;
    }
    story.finish().await;
}
