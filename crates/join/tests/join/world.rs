//! Join on three nodes and a virtual clock, stepped by hand.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::alert::Alerts;
use gangway_core::config::{Config, Env};
use gangway_core::db::Database;
use gangway_core::lease::{Fence, Lease};
use gangway_core::ledger::{Ledger, Verdict};
use gangway_core::outbound::Outbound;
use gangway_core::testing::TestDatabase;
use gangway_core::worker::LeasedWorker;
use gangway_core::{Random, sql};
use gangway_devnet::{Devnet, Genesis, key};
use gangway_graphene::{Asset, Operation, PrivateKey, Role, SignedTransaction, TransactionId};
use gangway_join::*;
use gangway_standins::StandIns;
use gangway_testkit::{Cluster, Clusters, Cut};

mod rails;

pub(crate) use self::rails::*;

pub(crate) struct World {
    pub cluster: Arc<Cluster>,
    pub chain: Devnet,
    /// Blurt's, and then those of Hive and Steem if they are on.
    pub clusters: Arc<Clusters>,
    pub providers: Option<StandIns>,
    pub env: Env,
    pub alerts: Alerts,
    pub store: TestDatabase,
    pub process: Process,
    random: Random,
}

/// What a crash takes away.
pub(crate) struct Process {
    pub db: Database,
    pub join: Arc<JoinState>,
    pub orders: Orders,
    pub engine: Engine,
    /// The workers beside Blurt's engine, in a world [with every rail](World::with_every_rail).
    pub others: Vec<Box<dyn LeasedWorker>>,
    pub fence: Fence,
    pub lease: Lease,
}

pub(crate) struct Newcomer {
    pub name: String,
    pub token: Token,
    pub reference: Reference,
}

/// What the chain's blocks hold about one name.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Record {
    pub creators: Vec<String>,
    pub fundings: Vec<Asset>,
    pub referrals: Vec<String>,
}

pub(crate) const DEFAULT_REFERRAL: &str = r#"{"referrer":"join","campaign":"onboarding"}"#;

pub(crate) fn blurt(whole: i64) -> Asset {
    Asset::blurt(whole * 1_000)
}

pub(crate) fn secret(name: &str, role: Role) -> PrivateKey {
    PrivateKey::from_login(name, role, "made in the browser")
}

pub(crate) fn keys(name: &str) -> Keys {
    let roles = [Role::Owner, Role::Active, Role::Posting, Role::Memo];
    Keys::new(roles.map(|role| secret(name, role).public_key())).unwrap()
}

pub(crate) fn is_provision(signed: &SignedTransaction) -> bool {
    matches!(&signed.transaction.operations[0], Operation::AccountCreate(op) if op.creator == "join")
}

pub(crate) fn is_referral(signed: &SignedTransaction) -> bool {
    matches!(signed.transaction.operations[0], Operation::CustomJson(_))
}

/// Adds the settings of a Join that sells an account for 300 BLURT, and takes up to 350.
pub(crate) fn join_env(env: Env) -> Env {
    env.with("BLURT_PROVISIONING_ACCOUNT", "join")
        .with("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif())
        .with("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key("join", Role::Posting).to_wif())
        .with("BLURT_MAX_OVERPAYMENT", "50")
}

impl Process {
    async fn boot(
        store: &TestDatabase,
        clusters: &Arc<Clusters>,
        env: &Env,
        random: &Random,
        alerts: &Alerts,
    ) -> Self {
        let db = store.open(&[MIGRATIONS, gangway_pay::MIGRATIONS]).await;
        let clock = clusters.0[0].clock.clock();
        let mut config = Config::new(env.clone());
        let settings = Settings::read(&mut config);
        let surroundings = Surroundings {
            db: db.clone(),
            clock: clock.clone(),
            random: random.clone(),
            alerts: alerts.clone(),
            transport: clusters.clone(),
            outbound: Outbound::new().unwrap(),
        };
        let join = JoinState::new(config.finish(settings).unwrap(), surroundings);
        let mut lease = Lease::new(Engine::LEASE, db.clone(), clock);
        // On PostgreSQL the dead process's lease has to run out, and the chain goes on meanwhile.
        let fence = loop {
            match lease.hold().await.unwrap() {
                Some(fence) => break fence,
                None => {
                    clusters.produce();
                    store.age_leases(Duration::from_secs(3)).await;
                }
            }
        };
        let others = if clusters.0.len() > 1 { other_workers(&join).await } else { Vec::new() };
        Self { db, engine: Engine::new(&join), others, orders: join.orders(), join, fence, lease }
    }
}

impl World {
    pub(crate) async fn new(store: TestDatabase) -> Self {
        Self::with(store, Genesis::default(), &[]).await
    }

    pub(crate) async fn with(
        store: TestDatabase,
        genesis: Genesis,
        settings: &[(&str, &str)],
    ) -> Self {
        Self::on(store, Clusters(vec![Cluster::new(3, genesis)]), None, settings).await
    }

    async fn on(
        store: TestDatabase,
        clusters: Clusters,
        providers: Option<StandIns>,
        settings: &[(&str, &str)],
    ) -> Self {
        let (cluster, clusters) = (clusters.0[0].clone(), Arc::new(clusters));
        let env = providers.iter().fold(join_env(clusters.env()), |env, it| it.env(env));
        let env = settings.iter().fold(env, |env, &(key, value)| env.with(key, value));
        let (random, alerts) = (Random::seeded(1), Alerts::new(cluster.clock.clock()));
        let process = Process::boot(&store, &clusters, &env, &random, &alerts).await;
        process.join.preflight().await.unwrap();
        Self {
            chain: cluster.devnet.clone(),
            cluster,
            clusters,
            providers,
            env,
            alerts,
            store,
            process,
            random,
        }
    }

    pub(crate) async fn crash(&mut self) {
        self.process.db.close().await;
        self.process = self.boot_another().await;
    }

    /// Takes the database back to before the migration `first`, and restarts, which migrates it.
    pub(crate) async fn migrate_again_from(&mut self, first: u32) {
        let undoing = [
            (13, sql!("DROP TABLE join_unmatched_totals")),
            (13, sql!("DROP INDEX join_payments_untotalled")),
            (13, sql!("DROP INDEX join_payments_held_for_orders")),
            (13, sql!("DROP INDEX join_payments_unmatched")),
            (13, sql!("ALTER TABLE join_payments DROP COLUMN totalled")),
            (12, sql!("DROP TABLE join_delegations")),
            (11, sql!("DROP TABLE join_rewards")),
            (11, sql!("DROP TABLE join_invitations")),
            (11, sql!("DROP INDEX join_orders_by_sponsor")),
            (11, sql!("ALTER TABLE join_orders DROP COLUMN sponsor")),
            (11, sql!("ALTER TABLE join_orders DROP COLUMN ceiling")),
            (11, sql!("ALTER TABLE join_orders DROP COLUMN is_gift")),
            (10, sql!("DROP TABLE join_undated_payments")),
            (10, sql!("DROP TABLE join_other_transfers")),
            (10, sql!("DROP TABLE join_adjustments")),
            (10, sql!("DROP TABLE join_restored_orders")),
            (10, sql!("DROP TABLE join_pause")),
            (10, sql!("DROP INDEX join_payments_by_paid_at")),
            (10, sql!("DROP INDEX join_payments_by_sender")),
            (10, sql!("DROP INDEX join_payments_by_memo")),
            (10, sql!("DROP INDEX join_payments_waiting")),
            (10, sql!("DROP INDEX join_payments_dismissed")),
            (10, sql!("DROP INDEX join_refunds_by_transaction")),
            (10, sql!("DROP INDEX join_refunds_pending")),
            (10, sql!("DROP INDEX join_balances_by_time")),
            (10, sql!("ALTER TABLE join_payments DROP COLUMN paid_at")),
            (10, sql!("ALTER TABLE join_payments DROP COLUMN dismissed_at")),
            (9, sql!("DROP TABLE join_order_backups")),
            (9, sql!("ALTER TABLE join_rests DROP COLUMN is_requested")),
            (8, sql!("DROP TABLE join_restores")),
            (8, sql!("DROP TABLE join_requests")),
            (8, sql!("ALTER TABLE join_sightings DROP COLUMN amount")),
            (8, sql!("DROP INDEX join_refunds_by_buyers")),
            (8, sql!("ALTER TABLE join_refunds DROP COLUMN fee")),
            (8, sql!("ALTER TABLE join_orders DROP COLUMN withdrawal")),
            (8, sql!("DROP INDEX join_payments_by_order")),
            (8, sql!("DROP INDEX join_payments_by_standing")),
            (8, sql!("DROP INDEX join_payments_by_counting")),
            (8, sql!("DROP INDEX join_payments_by_recipient")),
            (8, sql!("DROP INDEX join_payments_held")),
            (8, sql!("ALTER TABLE join_payments DROP COLUMN dust")),
            (8, sql!("CREATE INDEX join_payments_by_order ON join_payments (reference, block)")),
            (8, sql!("CREATE INDEX join_payments_held ON join_payments (recipient)")),
            (7, sql!("CREATE TABLE join_outflows (rail TEXT PRIMARY KEY, expected_by BIGINT)")),
            (7, sql!("INSERT INTO join_outflows VALUES ('HIVE', 4000000000000)")),
            (4, sql!("DROP TABLE join_reservations")),
            (5, sql!("DROP TABLE join_outflows")),
            (6, sql!("DROP TABLE join_price_queries")),
            (6, sql!("ALTER TABLE join_obligations DROP COLUMN surcharge")),
            (6, sql!("ALTER TABLE join_obligations DROP COLUMN margin")),
            (6, sql!("ALTER TABLE join_payments DROP COLUMN surcharge")),
            (6, sql!("ALTER TABLE join_payments DROP COLUMN margin")),
        ];
        let mut tx = self.process.db.write().await.unwrap();
        for (_, undo) in undoing.into_iter().filter(|(number, _)| *number >= first) {
            tx.execute(undo).await.unwrap();
        }
        let forget = sql!("DELETE FROM core_migrations WHERE app = 'join' AND number >= $1", first);
        tx.execute(forget).await.unwrap();
        tx.commit().await.unwrap();
        self.crash().await;
    }

    pub(crate) async fn boot_another(&self) -> Process {
        Process::boot(&self.store, &self.clusters, &self.env, &self.random, &self.alerts).await
    }

    pub(crate) fn join(&self) -> &Arc<JoinState> {
        &self.process.join
    }

    pub(crate) fn orders(&self) -> &Orders {
        &self.process.orders
    }

    /// Lets the engine do all that it can with the chain as it stands.
    pub(crate) async fn step(&mut self) {
        let Process { engine, others, fence, .. } = &mut self.process;
        for worker in others {
            while worker.step(fence).await.unwrap().is_zero() {}
        }
        while engine.step(fence).await.unwrap().is_zero() {}
    }

    /// Steps, and crashes if the step gets as far as `cut`. Returns whether it did.
    pub(crate) async fn step_until(&mut self, cut: Cut) -> bool {
        let was_cut = self.cluster.clone().cutting(cut, self.step()).await.is_none();
        if was_cut {
            self.crash().await;
        }
        was_cut
    }

    /// Lets `blocks` pass, with a step after each.
    pub(crate) async fn run(&mut self, blocks: u32) {
        for _ in 0..blocks {
            self.clusters.produce();
            self.step().await;
        }
    }

    /// Lets time pass in which no block is made.
    pub(crate) fn skip(&self, seconds: u64) {
        self.cluster.clock.advance(Duration::from_secs(seconds));
    }

    pub(crate) fn make_final(&self) {
        self.clusters.produce();
        let heads: Vec<_> =
            self.clusters.0.iter().map(|it| (&it.devnet, it.devnet.head().id.number())).collect();
        while heads.iter().any(|(chain, number)| chain.head().last_final < *number) {
            self.clusters.produce();
        }
    }

    pub(crate) fn requests(&self) -> usize {
        self.clusters.0.iter().map(|it| it.requests()).sum()
    }

    /// Makes what is pending final, and then steps.
    pub(crate) async fn finalize(&mut self) {
        self.make_final();
        self.step().await;
    }

    /// Runs until the engine asks the nodes nothing, and checks the ledger.
    pub(crate) async fn run_until_idle(&mut self) {
        let mut quiet_rounds = 0;
        for _ in 0..400 {
            let before = self.requests();
            self.finalize().await;
            quiet_rounds = if self.requests() == before { quiet_rounds + 1 } else { 0 };
            if quiet_rounds == 2 {
                let mut tx = self.process.db.read().await.unwrap();
                let verdict = self.ledger().verify(&mut tx).await.unwrap();
                return assert!(matches!(verdict, Verdict::Intact(_)), "{verdict:?}");
            }
        }
        panic!("the engine never went idle");
    }

    pub(crate) async fn open(&self, name: &str) -> Result<Newcomer, OrderError> {
        let admission =
            self.orders().open_order(&name.parse().unwrap(), keys(name), None, None).await?;
        Ok(Newcomer {
            name: name.into(),
            reference: admission.view.reference,
            token: admission.token,
        })
    }

    /// An order that has its payment instructions.
    pub(crate) async fn order(&self, name: &str) -> Newcomer {
        let newcomer = self.open(name).await.unwrap();
        self.orders().choose_rail(&newcomer.token, Rail::BLURT).await.unwrap();
        newcomer
    }

    /// An order whose payment is final, and which the engine has yet to see.
    pub(crate) async fn paid_order(&self, name: &str) -> Newcomer {
        let newcomer = self.order(name).await;
        self.pay(&newcomer, blurt(300));
        self.cluster.finalize();
        newcomer
    }

    pub(crate) fn pay(&self, newcomer: &Newcomer, amount: Asset) -> TransactionId {
        self.chain.transfer("alice", "join", amount, &newcomer.reference.to_string()).unwrap()
    }

    pub(crate) fn set_creation_fee(&self, fee: Asset) {
        self.chain.set_fees(gangway_graphene::FeeSchedule {
            account_creation_fee: fee,
            ..self.chain.fees()
        });
    }

    pub(crate) async fn view(&self, newcomer: &Newcomer) -> View {
        self.orders().current(&newcomer.token).await.unwrap().expect("the order is readable")
    }

    pub(crate) async fn provisioning(&self, newcomer: &Newcomer) -> ProvisioningView {
        self.view(newcomer).await.provisioning.expect("the order is settled")
    }

    pub(crate) async fn availability(&self, name: &str) -> Availability {
        self.orders().availability(&name.parse().unwrap()).await.unwrap()
    }

    /// Each payment's standing and disposition, oldest first.
    pub(crate) async fn payments(&self) -> Vec<String> {
        let query = sql!(
            "SELECT standing || ' ' || disposition FROM join_payments ORDER BY recorded_at, block, id"
        );
        self.process.db.read().await.unwrap().all(query).await.unwrap()
    }

    pub(crate) fn admin(&self) -> Admin {
        Admin::new(self.join().clone(), "the test")
    }

    /// The ids of the held payments, oldest first.
    pub(crate) async fn held(&self) -> Vec<String> {
        let query = sql!(
            "SELECT id FROM join_payments WHERE disposition = 'held' ORDER BY recorded_at, block, id"
        );
        self.process.db.read().await.unwrap().all(query).await.unwrap()
    }

    pub(crate) async fn refund_held(&self) {
        for id in self.held().await {
            self.admin().refund(&id, back_to("alice")).await.unwrap();
        }
    }

    pub(crate) fn ledger(&self) -> Ledger {
        Ledger::new(self.cluster.clock.clock(), self.random.clone())
    }

    /// The kinds of the ledger's entries about an order, without their prefix.
    pub(crate) async fn journal(&self, newcomer: &Newcomer) -> Vec<String> {
        let mut tx = self.process.db.read().await.unwrap();
        let entries = self.ledger().about(&mut tx, &newcomer.reference.to_string()).await.unwrap();
        entries.into_iter().map(|entry| entry.kind.trim_start_matches("join.").to_owned()).collect()
    }

    pub(crate) async fn count(&self, newcomer: &Newcomer, kind: &str) -> usize {
        self.journal(newcomer).await.iter().filter(|it| *it == kind).count()
    }

    pub(crate) fn has_alerted(&self, code: &str) -> bool {
        self.alerts.recent().iter().any(|alert| alert.code == code)
    }

    pub(crate) fn record(&self, name: &str) -> Record {
        records(&self.chain).remove(name).unwrap_or_default()
    }

    /// Runs to the end, and checks that the order got one account, one funding and one referral.
    pub(crate) async fn assert_completes(&mut self, newcomer: &Newcomer, funding: Asset) {
        self.run_until_idle().await;
        let expected = Record {
            creators: vec!["join".into()],
            fundings: vec![funding],
            referrals: vec![DEFAULT_REFERRAL.into()],
        };
        assert_eq!(self.record(&newcomer.name), expected);
        assert_eq!(self.provisioning(newcomer).await.status, ProvisioningStatus::Complete);
    }
}

/// What the chain's blocks hold about each name.
pub(crate) fn records(chain: &Devnet) -> std::collections::BTreeMap<String, Record> {
    let mut records = std::collections::BTreeMap::<_, Record>::new();
    for included in chain.operations() {
        match included.operation {
            Operation::AccountCreate(op) => {
                records
                    .entry(op.new_account_name.to_string())
                    .or_default()
                    .creators
                    .push(op.creator.to_string());
            }
            Operation::Transfer(op) if op.from == "join" => {
                records.entry(op.to.to_string()).or_default().fundings.push(op.amount);
            }
            Operation::CustomJson(op) if op.id == "referral" => {
                let name = op.required_posting_auths.first().unwrap().to_string();
                records.entry(name).or_default().referrals.push(op.json.to_string());
            }
            _ => {}
        }
    }
    records
}
