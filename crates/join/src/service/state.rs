//! What the desk and the engine share.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_chain::{Pool, Transport};
use gangway_core::alert::Alerts;
use gangway_core::db::{Database, WriteTx};
use gangway_core::lease::Fence;
use gangway_core::ledger::Ledger;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::worker::Worker;
use gangway_core::{Clock, Random};
use gangway_pay::Pay;
use jiff::Timestamp;

use super::chain::{Chain, Trouble};
use super::change::{Change, Tx};
use super::notifications::Feed;
use crate::domain::rail::Rail;
use crate::domain::view::ScanView;
use crate::prices::Prices;
use crate::settings::Settings;
use crate::store::Result;
use crate::store::scans::Scan;

/// Join's whole outside world. A test that supplies these decides everything that happens.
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

pub(crate) struct Context {
    pub settings: Settings,
    pub db: Database,
    pub clock: Clock,
    pub random: Random,
    pub alerts: Alerts,
    /// Blurt's.
    pub pool: Arc<Pool>,
    pub chains: BTreeMap<Rail, Chain>,
    pub pay: Pay,
    pub prices: Prices,
    pub outbound: Outbound,
    pub feed: Feed,
    pub ledger: Ledger,
}

impl Context {
    pub(crate) fn new(settings: Settings, surroundings: Surroundings) -> Self {
        let Surroundings { db, clock, random, alerts, transport, outbound } = surroundings;
        let chains = settings.chains.iter().map(|(&rail, (pool, collector))| {
            let pool = Pool::new(pool.clone(), transport.clone(), clock.clone());
            let provisioner = (rail == Rail::Blurt).then(|| settings.provisioner.clone());
            (rail, Chain::new(rail, pool, collector.clone(), provisioner))
        });
        let chains: BTreeMap<_, _> = chains.collect();
        let of_pay = gangway_pay::Surroundings {
            db: db.clone(),
            clock: clock.clone(),
            random: random.clone(),
            alerts: alerts.clone(),
            outbound: outbound.clone(),
        };
        Self {
            pool: chains[&Rail::Blurt].pool.clone(),
            pay: Pay::new(crate::service::checkout::SELLER, settings.pay.clone(), of_pay),
            prices: Prices::new(settings.prices.clone(), db.clone()),
            chains,
            outbound,
            ledger: Ledger::new(clock.clone(), random.clone()),
            feed: Feed::default(),
            settings,
            db,
            clock,
            random,
            alerts,
        }
    }

    /// A worker passes its fence, so that it cannot commit once it has a successor.
    pub(crate) async fn change(&self, fence: Option<&Fence>) -> Result<Change<'_>> {
        Ok(Change::new(self, Tx::Own(self.db.write_as(fence).await?)))
    }

    /// Its commit only lets its effects go: `tx` is for its owner to commit.
    pub(crate) fn change_within<'a>(&'a self, tx: &'a mut WriteTx) -> Change<'a> {
        Change::new(self, Tx::Lent(tx))
    }

    /// `rail` must be a chain that is on.
    pub(crate) fn chain(&self, rail: Rail) -> &Chain {
        &self.chains[&rail]
    }

    /// Why `rail` can take no payments, as far as chains go. Every rail depends on Blurt.
    pub(crate) fn chain_trouble(&self, rail: Rail) -> Option<Trouble> {
        self.chain(Rail::Blurt).trouble().or_else(|| self.chains.get(&rail)?.trouble())
    }

    /// The worker that fetches prices, through the proxy if there is one. `None` if none is needed.
    pub(crate) fn price_refresher(
        &self,
    ) -> std::result::Result<Option<impl Worker + use<>>, OutboundError> {
        let outbound = self.outbound.through(self.settings.http.proxy.as_ref())?;
        Ok(self.prices.refresher(outbound, self.clock.clone()))
    }

    /// Whether the slow checks are due again. A clock that was set back makes them so.
    pub(crate) fn is_check_due(&self, last: Timestamp) -> bool {
        self.clock.now().duration_since(last).unsigned_abs() >= self.settings.check_interval
    }

    pub(crate) fn scan_view(&self, rail: Rail, scan: &Scan) -> ScanView {
        ScanView {
            tip_block: scan.tip_block,
            final_block: scan.cursor.number(),
            block_interval_seconds: self
                .chains
                .get(&rail)
                .and_then(|it| it.pool.block_interval_seconds()),
        }
    }
}
