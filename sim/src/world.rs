//! What every part of a run shares: the chains, the providers, the two clocks, the timeline and the
//! counters.

use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use gangway_core::ManualClock;
use gangway_core::outbound::Outbound;
use gangway_devnet::{Devnet, Genesis, GenesisAccount, PASSWORD};
use gangway_graphene::{Asset, ChainTime, Network};
use gangway_join::Rail;
use gangway_standins::{StandIn, StandIns};
use gangway_testkit::{Cluster, Clusters};
use jiff::SignedDuration;
use parking_lot::Mutex;

use crate::action_log::CaseId;
use crate::counters::{Counters, Heading};
use crate::faults::Fault;
use crate::market::explorers::Explorers;
use crate::market::traders::{TRADERS, TREASURY};
use crate::rng::{Part, Rng};
use crate::scenario::{PROVISIONER, Scenario, TILL};
use crate::timeline::{Timeline, TimelineEntry};

const START: ChainTime = ChainTime::from_unix(1_800_000_000);
const NODES: usize = 3;

/// It is slow to make, and only ever [carried](Outbound::carried_by) by a transport of the run's.
pub(crate) static HTTP: LazyLock<Outbound> =
    LazyLock::new(|| Outbound::new().expect("an HTTP client"));

pub(crate) struct World {
    pub scenario: Scenario,
    /// One for each of the scenario's chains. Their clock tells the true time.
    pub chains: Clusters,
    /// They go by the true time too.
    pub providers: StandIns,
    pub explorers: Explorers,
    /// The clock that Join reads.
    pub host_clock: ManualClock,
    pub timeline: Mutex<Timeline>,
    pub counters: Mutex<Counters>,
}

impl World {
    pub(crate) fn new(scenario: Scenario) -> Arc<Self> {
        let clock = ManualClock::new(START.timestamp());
        let networks = scenario.chains.iter().filter_map(|rail| rail.network());
        let chains = networks.map(|it| Cluster::on(clock.clone(), NODES, genesis(it, &scenario)));
        let ids = Rng::new(scenario.seed, Part::StandIns);
        Arc::new(Self {
            providers: StandIns::in_process(&clock.clock(), &ids.0, &HTTP),
            chains: Clusters(chains.collect()),
            host_clock: ManualClock::new(START.timestamp()),
            explorers: Explorers::default(),
            timeline: Mutex::default(),
            counters: Mutex::default(),
            scenario,
        })
    }

    pub(crate) fn cluster(&self, rail: Rail) -> &Cluster {
        let place = self.scenario.chains.iter().position(|it| *it == rail);
        &self.chains.0[place.expect("the rail is on")]
    }

    pub(crate) fn chain(&self, rail: Rail) -> &Devnet {
        &self.cluster(rail).devnet
    }

    pub(crate) fn provider(&self, rail: Rail) -> &StandIn {
        match rail {
            Rail::CARD => &self.providers.stripe,
            Rail::PAYPAL => &self.providers.paypal,
            Rail::LIGHTNING => &self.providers.btcpay,
            _ => panic!("{rail} has no provider"),
        }
    }

    pub(crate) fn blurt(&self) -> &Devnet {
        self.chain(Rail::BLURT)
    }

    /// The true time.
    pub(crate) fn now(&self) -> ChainTime {
        self.chains.0[0].time()
    }

    pub(crate) fn after(&self, seconds: u32) -> ChainTime {
        self.now().plus_seconds(seconds)
    }

    pub(crate) fn pass(&self, seconds: u32) {
        let time = Duration::from_secs(seconds.into());
        self.chains.0[0].clock.advance(time);
        self.host_clock.advance(time);
    }

    /// Puts Join's clock this many seconds ahead of the true time.
    pub(crate) fn skew_clock(&self, seconds: i64) {
        self.host_clock.set(self.now().timestamp() + SignedDuration::from_secs(seconds));
    }

    pub(crate) fn faults_stop_at(&self) -> ChainTime {
        START.plus_seconds(self.scenario.fault_seconds)
    }

    pub(crate) fn have_faults_stopped(&self) -> bool {
        self.now() >= self.faults_stop_at()
    }

    /// Decides at random whether `fault` happens now.
    pub(crate) fn occurs(&self, rng: &Rng, fault: Fault) -> bool {
        !self.have_faults_stopped()
            && self.scenario.odds_of(fault).is_some_and(|odds| rng.one_in(odds))
    }

    /// As [`Self::occurs`], for a fault that is counted, and is too frequent for the timeline.
    pub(crate) fn strikes(&self, rng: &Rng, fault: Fault) -> bool {
        self.occurs(rng, fault).then(|| self.count(Heading::Faults, fault.name())).is_some()
    }

    pub(crate) fn count(&self, heading: Heading, what: &'static str) {
        self.counters.lock().count(heading, what);
    }

    /// Counts a fault that has happened, and adds it to the timeline.
    pub(crate) fn suffer(&self, fault: Fault, what: impl Display) {
        self.count(Heading::Faults, fault.name());
        self.note(None, what);
    }

    pub(crate) fn note(&self, case: Option<CaseId>, what: impl Display) {
        let (second, block) = (self.now().unix() - START.unix(), self.blurt().head().number);
        self.timeline.lock().push(TimelineEntry { second, block, case, what: what.to_string() });
    }
}

fn genesis(network: Network, scenario: &Scenario) -> Genesis {
    let mut genesis = Genesis { signs_blocks: false, ..Genesis::of(network) };
    genesis.accounts.push(GenesisAccount::new(TILL, PASSWORD, Asset::zero(network.coin())));
    if network == Network::Blurt {
        genesis.accounts.retain(|account| account.profile.name != PROVISIONER);
        genesis.accounts.push(GenesisAccount::new(PROVISIONER, PASSWORD, scenario.funds));
        let traders = TRADERS.into_iter().chain([TREASURY]).filter(|_| scenario.has_market());
        let rich = |name| GenesisAccount::new(name, PASSWORD, Asset::blurt(1_000_000_000));
        genesis.accounts.extend(traders.map(rich));
    }
    genesis
}
