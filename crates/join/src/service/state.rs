//! Join's root state.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_chain::{Pool, Transport};
use gangway_core::alert::Alerts;
use gangway_core::db::Database;
use gangway_core::lease::Fence;
use gangway_core::ledger::Ledger;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::worker::Worker;
use gangway_core::{Clock, Random};
use gangway_graphene::{AccountName, Network};
use gangway_pay::Pay;
use jiff::Timestamp;

use super::chain::{Chain, Trouble};
use super::change::{Change, Tx};
use super::lookups::Lookups;
use super::notifications::Feed;
use crate::domain::{Rail, ScanView};
use crate::prices::Prices;
use crate::settings::Settings;
use crate::store::scans::Scan;
use crate::store::{self, Result};

/// Everything outside that Join depends on. A test that supplies these controls all that happens.
pub struct Surroundings {
    pub db: Database,
    pub clock: Clock,
    pub random: Random,
    pub alerts: Alerts,
    /// Reaches the nodes of every chain.
    pub transport: Arc<dyn Transport>,
    /// Reaches the providers and the sources of prices.
    pub outbound: Outbound,
}

/// The settings, connections and caches that all parts of Join share.
pub struct JoinState {
    pub(crate) settings: Settings,
    pub(crate) db: Database,
    pub(crate) clock: Clock,
    pub(crate) random: Random,
    pub(crate) alerts: Alerts,
    pub(crate) pool: Arc<Pool>,
    pub(crate) chains: BTreeMap<Network, Chain>,
    pub(crate) pay: Pay,
    pub(crate) prices: Prices,
    pub(crate) outbound: Outbound,
    pub(crate) feed: Feed,
    pub(crate) ledger: Ledger,
    pub(crate) lookups: Lookups,
}

impl JoinState {
    /// Builds the state. It asks no node and reads no table.
    pub fn new(settings: Settings, surroundings: Surroundings) -> Arc<Self> {
        let Surroundings { db, clock, random, alerts, transport, outbound } = surroundings;
        let chains = settings.chains.iter().map(|(&network, (pool, collector))| {
            let pool = Pool::new(pool.clone(), transport.clone(), clock.clone());
            let provisioner = (network == Network::Blurt).then(|| settings.provisioner.clone());
            let takes_payments = settings.rails.contains(&Rail::Chain(network));
            (network, Chain::new(network, pool, collector.clone(), provisioner, takes_payments))
        });
        let chains: BTreeMap<_, _> = chains.collect();
        let of_pay = gangway_pay::Surroundings {
            db: db.clone(),
            clock: clock.clone(),
            random: random.clone(),
            alerts: alerts.clone(),
            outbound: outbound.clone(),
        };
        Arc::new(Self {
            lookups: Lookups::new(&settings),
            feed: Feed::new(chains.values().map(|it| (it.rail(), it.wake.clone())).collect()),
            pool: chains[&Network::Blurt].pool.clone(),
            pay: Pay::new(store::SELLER, settings.pay.clone(), of_pay),
            prices: Prices::new(settings.prices.clone(), db.clone()),
            chains,
            outbound,
            ledger: Ledger::new(clock.clone(), random.clone()),
            settings,
            db,
            clock,
            random,
            alerts,
        })
    }

    /// The account that creates and funds the new ones.
    pub fn provisioner(&self) -> &AccountName {
        &self.settings.provisioner
    }

    /// Blurt's nodes.
    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    /// Begins a write. A worker passes its fence, so that it cannot commit after it has lost its
    /// lease.
    pub(crate) async fn change(&self, fence: Option<&Fence>) -> Result<Change<'_>> {
        Ok(Change::new(self, Tx::Own(self.db.write_as(fence).await?)))
    }

    /// # Panics
    ///
    /// If that chain is not turned on.
    pub(crate) fn chain(&self, network: Network) -> &Chain {
        &self.chains[&network]
    }

    /// The chain of `rail`, if it is a chain and is turned on.
    pub(crate) fn chain_of(&self, rail: Rail) -> Option<&Chain> {
        self.chains.get(&rail.network()?)
    }

    /// The trouble with a chain that closes `rail`, if any. Every rail depends on Blurt.
    pub(crate) fn chain_trouble(&self, rail: Rail) -> Option<Trouble> {
        self.chain(Network::Blurt).trouble().or_else(|| self.chain_of(rail)?.trouble())
    }

    /// The worker that fetches prices, through the proxy if there is one. `None` if none is needed.
    pub(crate) fn price_refresher(&self) -> Result<Option<impl Worker + use<>>, OutboundError> {
        let outbound = self.outbound.through(self.settings.http.proxy.as_ref())?;
        Ok(self.prices.refresher(outbound, self.clock.clone()))
    }

    /// Whether the periodic checks are due again. They are also due if the clock was set back.
    pub(crate) fn is_check_due(&self, last: Timestamp) -> bool {
        self.clock.now().duration_since(last).unsigned_abs() >= self.settings.check_interval
    }

    pub(crate) fn scan_view(&self, network: Network, scan: &Scan) -> ScanView {
        let pool = self.chains.get(&network).map(|it| &it.pool);
        let block_interval_seconds = pool.and_then(|it| it.block_interval_seconds());
        ScanView {
            tip_block: scan.tip_block,
            final_block: scan.cursor.number(),
            block_interval_seconds,
        }
    }
}
