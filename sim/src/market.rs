//! Instances of Market, each with a database of its own, which must all end at one digest.
//!
//! One follows the chain from its start, and one has to catch up halfway through the faults. The
//! third starts once faults have stopped, so it makes the clean run.

pub(crate) mod explorers;
pub(crate) mod traders;

use std::sync::Arc;

use gangway_chain::Pool;
use gangway_core::config::Config;
use gangway_core::db::{Access, DbError};
use gangway_core::testing::TestDatabase;
use gangway_core::{Random, sql};
use gangway_graphene::ChainTime;
use gangway_join::Rail;
use gangway_market::{Digest, Feed, Indexer, MIGRATIONS, Settings};
use gangway_web::Context;

use self::traders::Traders;
use crate::counters::Heading;
use crate::faults::{Fault, FaultyTransport, Interrupter, Interruption};
use crate::history::History;
use crate::judge::{Rule, Verdict};
use crate::process::Process;
use crate::rng::{Part, Rng};
use crate::world::{HTTP, World};

/// After the last fault, explorers' answers and the rebuilds that they cause may be rationed for
/// this long.
const PATIENCE_SECONDS: u32 = 2 * 3_600;

pub(crate) struct Market {
    world: Arc<World>,
    interrupter: Arc<Interrupter>,
    transport: Arc<FaultyTransport>,
    rng: Rng,
    traders: Traders,
    /// Empty once they have agreed, and in a run without Market.
    hosts: Vec<Host>,
    /// Made once, since that is slow.
    context: Option<Context>,
}

struct Host {
    store: TestDatabase,
    process: Option<Process>,
    starts_at: ChainTime,
}

impl Market {
    pub(crate) fn new(
        world: Arc<World>,
        interrupter: Arc<Interrupter>,
        transport: Arc<FaultyTransport>,
    ) -> Self {
        let scenario = &world.scenario;
        let starts = [0, scenario.fault_seconds / 2, scenario.fault_seconds];
        let hosts = starts.into_iter().filter(|_| scenario.has_market()).map(|seconds| Host {
            store: TestDatabase::sqlite(),
            process: None,
            starts_at: world.after(seconds),
        });
        Self {
            hosts: hosts.collect(),
            rng: Rng::new(scenario.seed, Part::Market),
            traders: Traders::new(world.clone()),
            context: None,
            world,
            interrupter,
            transport,
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.hosts.is_empty()
    }

    pub(crate) async fn work(&mut self, history: &History) -> Verdict {
        if self.is_done() {
            return Ok(());
        }
        self.traders.act();
        for place in 0..self.hosts.len() {
            self.run(place).await?;
        }
        if !self.world.have_faults_stopped() || !self.rng.one_in(4) {
            return Ok(());
        }
        let Some(difference) = self.difference(history).await? else {
            self.count_verdicts().await?;
            self.shut_down().await;
            return Ok(());
        };
        let give_up_at = self.world.faults_stop_at().plus_seconds(PATIENCE_SECONDS);
        Rule::SameDigest.require(self.world.now() < give_up_at, None, difference)
    }

    pub(crate) async fn shut_down(&mut self) {
        for Host { process, store: _kept_until_closed, .. } in self.hosts.drain(..) {
            if let Some(process) = process {
                process.kill().await;
            }
        }
    }

    /// Starts a host's process if that is due, lets it work, and stops it if it crashes.
    async fn run(&mut self, place: usize) -> Verdict {
        let Host { process, starts_at, .. } = &self.hosts[place];
        if process.is_none() && self.world.now() >= *starts_at {
            self.hosts[place].process = Some(self.start(place).await);
        }
        let (world, host) = (&self.world, &mut self.hosts[place]);
        let Some(process) = &mut host.process else { return Ok(()) };
        let seconds = match process.work(world, &self.interrupter).await? {
            Some(Interruption::Crash) => self.rng.pick(&[0, 0, 45]),
            _ if world.strikes(&self.rng, Fault::Downtime) => self.rng.pick(&[20, 240, 900]),
            _ => return Ok(()),
        };
        world.note(None, format_args!("Market {place} is down for {seconds} s"));
        host.starts_at = world.after(seconds);
        host.process.take().expect("it has just worked").kill().await;
        Ok(())
    }

    async fn start(&mut self, place: usize) -> Process {
        let db = self.hosts[place].store.open_as(Access::Guest, &[MIGRATIONS]).await;
        let (db, clock) =
            (db.intercepted_by(self.interrupter.clone()), self.world.host_clock.clock());
        let new = || Context::new(db.clone(), clock.clone(), Random::seeded(0)).expect("a context");
        let mut context = self.context.get_or_insert_with(new).clone();
        (context.db, context.outbound) = (db.clone(), HTTP.carried_by(self.transport.clone()));

        let settings = self.settings();
        let pool = Arc::new(Pool::new(settings.pool.clone(), self.transport.clone(), clock));
        let indexer = Indexer::new(settings, pool, Feed::default(), &context).one_thing_at_a_time();
        let verifier = indexer.fee_verifier(&context).expect("there is no proxy");
        // Unlike Join's, its steps fail whenever the nodes do.
        let mut process = Process::new(db, "market", |error| !error.is::<DbError>(), &self.world);
        process.add("market.ingest", indexer, 1);
        process.add("market.fees", verifier, 1);
        process
    }

    fn settings(&self) -> Settings {
        let env = explorers::configure(self.world.cluster(Rail::BLURT).env());
        let mut config =
            Config::new(env.with("MARKET_START_BLOCK", 1).with("MARKET_FEE_BASE_BLURT", "0.001"));
        let settings = Settings::read(&mut config);
        config.finish(settings).expect("valid settings")
    }

    /// Why the instances cannot be said to agree yet, if they cannot.
    async fn difference(&self, history: &History) -> Verdict<Option<String>> {
        let dbs: Option<Vec<_>> =
            self.hosts.iter().map(|it| Some(&it.process.as_ref()?.db)).collect();
        let Some(dbs) = dbs else { return Ok(Some("an instance is down".to_owned())) };
        let (settings, mut digests) = (self.settings(), Vec::new());
        for db in &dbs {
            match Digest::of(db, &settings).await {
                Ok(Digest { block, digest, .. }) => digests.push((block, digest)),
                Err(why) => return Ok(Some(why.to_string())),
            }
        }
        let clean = (history.last_final(Rail::BLURT), digests[2].1.clone());
        let progress = sql!(
            "SELECT (SELECT COUNT(status) FROM market_log),
                    (SELECT COUNT(*) FROM market_fee_inquiries WHERE attempts = 0 OR answer IS NOT NULL)"
        );
        let (ops, unasked): (u32, u32) = dbs[2].read().await?.one(progress).await?;
        Ok(if digests.iter().any(|it| *it != clean) {
            Some(format!("at block {}, the digests are {digests:?}", clean.0))
        } else if ops != history.market_ops {
            Some(format!("they have judged {ops} ops, and the chain has {}", history.market_ops))
        } else {
            (unasked > 0).then(|| "the clean run is still asking explorers".to_owned())
        })
    }

    /// Shows that the digest is of more than rejected ops.
    async fn count_verdicts(&self) -> Verdict {
        let db = &self.hosts[0].process.as_ref().expect("it has a digest").db;
        for (what, query) in [
            ("ops applied", sql!("SELECT COUNT(*) FROM market_log WHERE status = 'applied'")),
            ("ops rejected", sql!("SELECT COUNT(*) FROM market_log WHERE status = 'rejected'")),
            ("fees answered by explorers", sql!("SELECT COUNT(paid) FROM market_external_fees")),
        ] {
            let count: u64 = db.read().await?.one(query).await?;
            (0..count).for_each(|_| self.world.count(Heading::Market, what));
        }
        (0..self.hosts.len() - 1).for_each(|_| {
            self.world.count(Heading::Market, "instances that end at a clean run's digest")
        });
        Ok(())
    }
}
