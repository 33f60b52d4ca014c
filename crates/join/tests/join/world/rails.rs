//! A world with all six rails, in which an account of 300 BLURT costs 0.60 USD, 3 HIVE or 4 STEEM.
//! No rail has a surcharge, unless a test sets one or asks for the default with an empty value.

use std::sync::Arc;

use gangway_core::testing::TestDatabase;
use gangway_core::worker::{LeasedWorker, Worker};
use gangway_devnet::Genesis;
use gangway_graphene::{Asset, Network, Operation, TransactionId};
use gangway_join::*;
use gangway_standins::{StandIn, StandIns};
use gangway_testkit::{Cluster, Clusters};

use super::{Newcomer, World};

pub(crate) const HOSTED: [Rail; 3] = [Rail::CARD, Rail::PAYPAL, Rail::LIGHTNING];

const SETTINGS: [(&str, &str); 10] = [
    ("ACTIVATED_PAYMENT_RAILS", "BLURT,HIVE,STEEM,CARD,PAYPAL,LIGHTNING"),
    ("HIVE_PAYMENT_ACCOUNT", "join"),
    ("STEEM_PAYMENT_ACCOUNT", "join"),
    ("PRICE_BLURT", "0.002"),
    ("PRICE_HIVE", "0.2"),
    ("PRICE_STEEM", "0.15"),
    ("SURCHARGE_CARD", "0"),
    ("SURCHARGE_PAYPAL", "0"),
    ("STRIPE_MINIMUM_CHARGE", "0.50 USD"),
    ("PUBLIC_ORIGIN", "http://127.0.0.1:1"),
];

pub(crate) fn back_to(name: &str) -> RefundOrder {
    RefundOrder::To(name.parse().unwrap())
}

/// Why an operator's action was refused.
pub(crate) fn refusal<T: std::fmt::Debug>(outcome: Result<T, AdminError>) -> String {
    match outcome {
        Err(AdminError::Refused(why)) => why,
        other => panic!("it was not refused: {other:?}"),
    }
}

pub(super) async fn other_workers(join: &Arc<JoinState>) -> Vec<Box<dyn LeasedWorker>> {
    check_chains(join).await;
    let mut workers: Vec<Box<dyn LeasedWorker>> =
        vec![Box::new(join.cashier()), Box::new(Bookkeeper::new(join))];
    workers.extend(Sweeper::all(join).into_iter().map(|it| Box::new(it) as _));
    workers.extend(Engine::all(join).into_iter().skip(1).map(|it| Box::new(it) as _));
    workers
}

pub(crate) async fn check_chains(join: &Arc<JoinState>) {
    for mut monitor in Monitor::all(join) {
        monitor.step().await.unwrap();
    }
}

impl World {
    pub(crate) async fn with_every_rail(store: TestDatabase, settings: &[(&str, &str)]) -> Self {
        let blurt = Cluster::new(3, Genesis::default());
        let beside = |network| Cluster::on(blurt.clock.clone(), 3, Genesis::of(network));
        let clusters = Clusters(vec![blurt.clone(), beside(Network::Hive), beside(Network::Steem)]);
        (0..30).for_each(|_| clusters.produce());
        let providers = StandIns::start(blurt.clock.clock()).await.unwrap();
        let mut world =
            Self::on(store, clusters, Some(providers), &[&SETTINGS, settings].concat()).await;
        world.run(1).await;
        world
    }

    pub(crate) fn cluster_of(&self, rail: Rail) -> &Cluster {
        let network = rail.network().unwrap();
        self.clusters.0.iter().find(|it| it.devnet.network() == network).unwrap()
    }

    pub(crate) fn provider(&self, rail: Rail) -> &StandIn {
        let place = HOSTED.iter().position(|it| *it == rail).unwrap();
        self.providers.as_ref().unwrap().each()[place]
    }

    pub(crate) async fn choose(&self, newcomer: &Newcomer, rail: Rail) -> PaymentView {
        self.orders().choose_rail(&newcomer.token, rail).await.unwrap().payment.unwrap()
    }

    pub(crate) async fn order_by(&self, name: &str, rail: Rail) -> (Newcomer, PaymentView) {
        let newcomer = self.open(name).await.unwrap();
        let payment = self.choose(&newcomer, rail).await;
        (newcomer, payment)
    }

    /// Pays exactly as instructed.
    pub(crate) async fn follow(&self, instructions: &PaymentView) {
        let PaymentView { rail, amount, memo, checkout_url, .. } = instructions;
        match checkout_url {
            Some(page) => self.provider(*rail).pay(page).await,
            None => _ = self.send(*rail, &amount.to_string(), memo),
        }
    }

    /// From `alice` to the collector.
    pub(crate) fn send(&self, rail: Rail, amount: &str, memo: impl ToString) -> TransactionId {
        let chain = &self.cluster_of(rail).devnet;
        chain.transfer("alice", "join", amount.parse().unwrap(), &memo.to_string()).unwrap()
    }

    pub(crate) async fn offer(&self, rail: Rail) -> Offer {
        self.join().offers().await.unwrap().into_iter().find(|it| it.rail == rail).unwrap()
    }

    /// Lets time pass, with blocks on every chain.
    pub(crate) async fn wait(&mut self, minutes: u32) {
        for _ in 0..minutes {
            self.skip(57);
            self.run(1).await;
        }
    }

    /// The amount and the memo of each transfer from us to `name` on Blurt.
    pub(crate) fn sent_to(&self, name: &str) -> Vec<(Asset, String)> {
        let ours = self.chain.operations().into_iter().filter_map(|it| match it.operation {
            Operation::Transfer(op) if op.from == "join" && op.to == name => {
                Some((op.amount, op.memo.to_string()))
            }
            _ => None,
        });
        ours.collect()
    }

    /// Lets every order end, and holds the books against the devnet's own balance.
    pub(crate) async fn assert_books_balance(&mut self) -> Books {
        self.wait(31).await;
        self.run_until_idle().await;
        self.wait(16).await;
        self.run_until_idle().await;
        let books = self.admin().books(Period::default()).await.unwrap();
        assert_eq!(books.findings, [""; 0]);
        assert_eq!(books.balance.map(|it| it.expected), self.chain.balance("join"));
        books
    }
}
