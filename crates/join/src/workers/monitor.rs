//! Watches one chain for trouble, raises an alert about it, and clears the alert when it ends.
//!
//! It runs on every instance. While the service is idle and healthy, it asks the nodes only at the
//! periodic check, and learns of trouble from the reads that visitors cause. While orders are open
//! or something is wrong, it asks every ten seconds.
//!
//! Blurt's monitor also watches the rails and deletes old client records, every ten seconds.

use std::collections::BTreeSet;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::db::DbError;
use gangway_core::lease::Lease;
use gangway_core::worker::Worker;
use gangway_graphene::Network;
use jiff::Timestamp;

use super::engine::Engine;
use crate::domain::Rail;
use crate::service::alerts;
use crate::service::chain::{Trouble, TroubleSource};
use crate::service::offers::Offer;
use crate::service::state::JoinState;
use crate::store;

const STEP_INTERVAL: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_secs(10);

pub struct Monitor {
    join: Arc<JoinState>,
    network: Network,
    checked_at: Timestamp,
    looked_at: Option<Timestamp>,
    /// It is forgotten when the nodes are asked, since the funds may then have changed.
    rails_watched_at: Option<Timestamp>,
    local: Suspicion,
    engine: Suspicion,
    /// The code and subject of each alert that awaits its all-clear.
    raised: BTreeSet<(&'static str, String)>,
    /// The scan's newest block at the last step.
    scanned_to: Option<u32>,
    /// Whether the last step found no trouble.
    was_healthy: bool,
    lacks_funds: bool,
}

/// A kind of trouble that every step has seen since some time, and that may still be temporary.
#[derive(Default)]
struct Suspicion(Option<(Discriminant<Trouble>, Timestamp)>);

impl Suspicion {
    /// Notes what was `seen`, and returns it once that kind of trouble has lasted for its grace
    /// period.
    fn confirm(&mut self, seen: Option<Trouble>, now: Timestamp) -> Option<Trouble> {
        let (earlier, trouble) = (self.0.take(), seen?);
        let kind = discriminant(&trouble);
        let since = earlier.filter(|it| it.0 == kind).map_or(now, |(_, since)| since);
        self.0 = Some((kind, since));
        (now.duration_since(since).unsigned_abs() >= trouble.grace()).then_some(trouble)
    }
}

impl Monitor {
    /// One monitor for each chain that is turned on. The preflight was Blurt's first check. The
    /// other chains count as down until their monitor's first step.
    pub fn all(join: &Arc<JoinState>) -> Vec<Self> {
        let monitor = |&network| Self {
            join: join.clone(),
            network,
            checked_at: join.clock.now(),
            looked_at: None,
            rails_watched_at: None,
            local: Suspicion::default(),
            engine: Suspicion::default(),
            raised: BTreeSet::new(),
            scanned_to: None,
            was_healthy: false,
            lacks_funds: false,
        };
        join.chains.keys().map(monitor).collect()
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.network {
            Network::Hive => "join.monitor.hive",
            Network::Steem => "join.monitor.steem",
            Network::Blurt => "join.monitor",
        }
    }

    async fn ask_nodes_if_due(&mut self, join: &JoinState, is_wanted: bool) -> Result<(), DbError> {
        let (chain, now) = (join.chain(self.network), join.clock.now());
        if join.is_check_due(self.checked_at) {
            self.checked_at = now;
            // A failure is noted in the pool.
            _ = chain.pool.check().await;
        } else {
            let has_cause = is_wanted || self.lacks_funds || chain.local_trouble().is_some();
            if !has_cause || is_recent(self.looked_at, now) {
                return Ok(());
            }
        }
        (self.looked_at, self.rails_watched_at) = (Some(now), None);
        self.join.look_for_trouble(self.network).await
    }

    /// What keeps the engine from serving orders, whichever instance runs it.
    async fn engine_trouble(
        &mut self,
        join: &JoinState,
        is_wanted: bool,
    ) -> Result<Option<Trouble>, DbError> {
        let (network, mut tx) = (self.network, join.db.read().await?);
        let tip = store::scans::get(&mut tx, network).await?.map(|scan| scan.tip_block);
        let has_moved = std::mem::replace(&mut self.scanned_to, tip) != tip;
        let chain = join.chain(network);
        let head = chain.pool.last_head();
        let stuck_at = tip.filter(|&tip| is_wanted && !has_moved && tip < head);
        let of_outbox = match network {
            Network::Blurt => match store::outbox::broadcast_failure(&mut tx).await? {
                Some(reply) => Some(Trouble::BroadcastsFail(reply)),
                None => store::outbox::awaits_any_inclusion(&mut tx)
                    .await?
                    .then_some(Trouble::NothingIncluded),
            },
            Network::Hive | Network::Steem => None,
        };
        drop(tx);

        let lease = Lease::new(Engine::lease_of(network), join.db.clone(), join.clock.clone());
        let (is_missing, stuck) =
            (!lease.has_fit_holder().await?, stuck_at.map(Trouble::ScanStuck));
        // A missing or stuck engine may only be the effect of a failure on this instance. Report
        // the cause.
        let cause =
            chain.recent_failure(join.clock.now()).filter(|_| is_missing || stuck.is_some());
        let no_engine =
            (is_missing && chain.local_trouble().is_none()).then_some(Trouble::NoEngine);
        Ok(cause.or(no_engine).or(of_outbox).or(stuck))
    }

    async fn watch_chain(&mut self, join: &JoinState, is_wanted: bool) -> Result<(), DbError> {
        let (chain, rail, now) =
            (join.chain(self.network), Rail::Chain(self.network), join.clock.now());
        let (local, engine) = (chain.local_trouble(), self.engine_trouble(join, is_wanted).await?);
        // A scan is often one block behind, which is normal.
        let is_healthy = local.is_none() && matches!(engine, None | Some(Trouble::ScanStuck(_)));
        let local = self.local.confirm(local, now);
        let engine = self.engine.confirm(engine.filter(|_| local.is_none()), now);
        let is_healthy = is_healthy && engine.is_none();
        // Recovery takes two healthy steps, because one may fall between a transaction and its
        // replacement.
        let has_recovered = std::mem::replace(&mut self.was_healthy, is_healthy) && is_healthy;
        // Local trouble closes the rail at once. The engine's trouble closes it after its grace
        // period.
        if has_recovered || engine.is_some() {
            chain.note(TroubleSource::Engine, engine.clone());
        }
        if let Some(trouble) = local.or(engine) {
            let (code, subject) = trouble.alert(rail);
            let by_rail = if rail == Rail::BLURT { String::new() } else { format!(" by {rail}") };
            let message = format!("No payments are taken{by_rail}: {trouble}");
            join.alerts.raise_about(code, &subject, message);
            self.raised.insert((code, subject));
        } else if has_recovered {
            for (code, subject) in std::mem::take(&mut self.raised) {
                let message = format_args!("Join works with the {rail} chain again");
                join.alerts.clear_about(code, subject, message);
            }
        }
        Ok(())
    }

    /// Computes the offers, which raises the alerts for low funds, a missing price and the daily
    /// cap. It clears those that have ended.
    async fn watch_rails(&mut self, join: &JoinState) -> anyhow::Result<()> {
        let offers = self.join.last_offers(&mut join.db.read().await?).await?;
        self.lacks_funds = offers.iter().any(Offer::lacks_funds);
        for Offer { rail, .. } in offers.iter().filter(|offer| offer.is_available) {
            let message = format_args!("payments by {rail} are taken again");
            join.alerts.clear_about(alerts::RAIL_CLOSED, rail, message);
        }
        if !self.lacks_funds && offers.iter().any(|offer| offer.is_available) {
            join.alerts.clear(alerts::LOW_FUNDS, "the funds cover new orders again");
        }
        Ok(())
    }
}

fn is_recent(at: Option<Timestamp>, now: Timestamp) -> bool {
    at.is_some_and(|at| (at..at + LOOK_INTERVAL).contains(&now))
}

#[async_trait]
impl Worker for Monitor {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let join = self.join.clone();
        let is_wanted = store::scans::is_wanted(&mut join.db.read().await?, self.network).await?;
        self.ask_nodes_if_due(&join, is_wanted).await?;
        self.watch_chain(&join, is_wanted).await?;
        let now = join.clock.now();
        if self.network == Network::Blurt && !is_recent(self.rails_watched_at, now) {
            self.rails_watched_at = Some(now);
            self.watch_rails(&join).await?;
            self.join.forget_clients().await?;
        }
        Ok(join.settings.check_interval.min(STEP_INTERVAL))
    }
}
