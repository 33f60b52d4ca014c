//! The worker that scans a chain and settles its payments. Blurt's also makes the accounts and the
//! refunds, and so is the one that moves money.
//!
//! A step reads the chain and commits the result together with the cursor. It then signs and
//! commits what is due, and only then broadcasts. All its state is in the database, so it may be
//! stopped at any point. While no order depends on the chain, it asks the nodes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{ChainError, Follower};
use gangway_core::alert::Alerts;
use gangway_core::async_trait;
use gangway_core::db::ReadTx;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_graphene::{BlockId, Name, Network};
use jiff::Timestamp;

use super::recovery::TakeoverGuard;
use super::signer::{self, PAID_ORDERS, REFUNDS, REWARDS};
use super::{broadcast, scan};
use crate::domain::{PendingRefund, PendingReward, Provisioning, Rail};
use crate::service::alerts;
use crate::service::chain::{Chain, Trouble};
use crate::service::error::ChainOrDbError;
use crate::service::idle::{self, QuietWatch};
use crate::service::inbox::Inbox;
use crate::service::state::JoinState;
use crate::store;
use crate::store::scans::Scan;

/// How often an idle engine checks for work that it was not notified of.
const IDLE_INTERVAL: Duration = Duration::from_secs(3);

/// How often an outage is recorded in the ledger for each order that waits for it to end.
const OUTAGE_REPORT_INTERVAL: Duration = Duration::from_mins(5);

pub struct Engine {
    join: Arc<JoinState>,
    pub(crate) network: Network,
    follower: Follower,
    /// The accounts whose transfers the follower keeps.
    watched: BTreeSet<Name>,
    quiet: QuietWatch,
    /// The newest block that has been recorded. It saves a write when a poll finds nothing new.
    recorded_tip: Option<(Fence, BlockId)>,
    takeover: TakeoverGuard,
    /// When the present outage is next to be reported.
    outage_report_at: Option<Timestamp>,
}

/// The rows of the outbox that have not ended.
pub(crate) struct Unfinished {
    pub orders: Vec<Provisioning>,
    pub refunds: Vec<PendingRefund>,
    pub rewards: Vec<PendingReward>,
}

impl Unfinished {
    pub(crate) async fn read(tx: &mut ReadTx) -> store::Result<Self> {
        Ok(Self {
            orders: store::outbox::unfinished(tx).await?,
            refunds: store::refunds::unfinished(tx).await?,
            rewards: store::rewards::unfinished(tx).await?,
        })
    }

    fn clear_alerts_for_funds(&self, alerts: &Alerts) {
        if !self.orders.iter().any(|it| it.provision.waiting_for_funds) {
            alerts.clear_about(alerts::LOW_FUNDS, PAID_ORDERS, "no paid order waits for funds");
        }
        if !self.refunds.iter().any(|it| it.row.waiting_for_funds) {
            alerts.clear_about(alerts::LOW_FUNDS, REFUNDS, "no refund waits for funds");
        }
        if !self.rewards.iter().any(|it| it.row.waiting_for_funds) {
            alerts.clear_about(alerts::LOW_FUNDS, REWARDS, "no reward waits for funds");
        }
    }
}

impl Engine {
    /// The lease that the steps of Blurt's engine need.
    pub const LEASE: &str = "join.engine";

    /// Blurt's engine, which is the only one that signs.
    pub fn new(join: &Arc<JoinState>) -> Self {
        Self::on(join, Network::Blurt)
    }

    /// One for each chain that is on, so that an outage of one holds up no other.
    pub fn all(join: &Arc<JoinState>) -> Vec<Self> {
        join.chains.keys().map(|&network| Self::on(join, network)).collect()
    }

    fn on(join: &Arc<JoinState>, network: Network) -> Self {
        let join = join.clone();
        Self {
            follower: Follower::new(join.settings.blocks_per_poll),
            watched: BTreeSet::new(),
            quiet: QuietWatch::default(),
            recorded_tip: None,
            takeover: TakeoverGuard::default(),
            outage_report_at: None,
            join,
            network,
        }
    }

    /// The lease that its steps need.
    pub fn lease(&self) -> &'static str {
        Self::lease_of(self.network)
    }

    pub(crate) fn lease_of(network: Network) -> &'static str {
        match network {
            Network::Hive => "join.engine.hive",
            Network::Steem => "join.engine.steem",
            Network::Blurt => Self::LEASE,
        }
    }

    async fn advance(&mut self, fence: &Fence) -> Result<Duration, ChainOrDbError> {
        let (join, chain) = (&*self.join, self.join.chain(self.network));
        // This is put back only after the poll has been observed, so that a failed step discards a
        // balance whose blocks were not all checked.
        let mut quiet = std::mem::take(&mut self.quiet);
        let Some(mut scan) = wanted_scan(join, chain, fence).await? else {
            self.recorded_tip = None;
            // Note the takeover time even while idle, so that a refund days later does not have to
            // wait.
            if chain.provisioner.is_some()
                && !self.takeover.is_dated(fence)
                && let Ok(heads) = chain.pool.heads().await
            {
                self.takeover.date(join, fence, &heads);
            }
            return Ok(IDLE_INTERVAL);
        };

        let inbox = Inbox::open(&mut join.db.read().await?, chain).await?;
        if inbox.accounts() != self.watched {
            self.follower = Follower::filtered(join.settings.blocks_per_poll, inbox.filter());
            self.watched = inbox.accounts();
        }
        let polled = self.follower.poll(&chain.pool, scan.cursor.id).await?;
        self.takeover.date(join, fence, &polled.heads);
        let newest = polled.reversible.last().or(polled.finalized.last());
        let tip = newest.map_or(scan.cursor, |block| block.position());
        if !polled.finalized.is_empty() || self.recorded_tip != Some((*fence, tip.id)) {
            self.recorded_tip = None;
            let Some(moved) = scan::record(join, chain, fence, &scan, &polled).await? else {
                return Ok(Duration::ZERO);
            };
            scan = moved;
            self.recorded_tip = Some((*fence, tip.id));
        }
        // A scan that is behind may yet meet a transaction of ours that it has no record of.
        if polled.is_behind {
            return Ok(Duration::ZERO);
        }
        if !polled.heads.are_current(join.clock.now()) {
            return Err(ChainError::Stale.into());
        }
        quiet.observe(join, chain, fence, &scan, &polled).await?;
        self.quiet = quiet;
        if chain.provisioner.is_none() {
            return Ok(join.settings.poll_interval);
        }

        if !self.takeover.allows_signing(&self.join, fence, &scan).await? {
            return Ok(join.settings.poll_interval);
        }
        let (heads, have_earlier_txs_expired) =
            (&polled.heads, self.takeover.is_passed_by(fence, &scan));
        let mut unfinished = Unfinished::read(&mut join.db.read().await?).await?;
        let has_more =
            signer::sign_due(join, fence, &scan, heads, have_earlier_txs_expired, &mut unfinished)
                .await;
        // What is signed already goes out even if the nodes cannot agree on the next fee.
        if !matches!(has_more, Err(ChainOrDbError::Database(_))) {
            broadcast::send_due(join, fence, &mut unfinished).await?;
        }
        unfinished.clear_alerts_for_funds(&join.alerts);
        Ok(if has_more? { Duration::ZERO } else { join.settings.poll_interval })
    }

    /// Records an outage at intervals, so that a long one fills neither the log nor the ledger. The
    /// monitor raises its alert.
    async fn report_outage(&mut self, outage: &ChainOrDbError, fence: &Fence) -> store::Result<()> {
        let (join, rail) = (&*self.join, Rail::Chain(self.network));
        if let ChainOrDbError::Chain(ChainError::Tie(_) | ChainError::Diverged(_)) = outage {
            join.alerts.raise_about(
                alerts::CONTRADICTION,
                rail,
                format_args!("The scan of {rail} is paused: {outage}"),
            );
        }
        let is_lasting = match self.outage_report_at {
            Some(report_at) if join.clock.now() < report_at => return Ok(()),
            report_at => report_at.is_some(),
        };
        self.outage_report_at = Some(join.clock.after(OUTAGE_REPORT_INTERVAL));
        if !is_lasting {
            tracing::warn!(%rail, cause = %outage, "The chain cannot be read; orders wait for it");
            return Ok(());
        }
        let mut change = join.change(Some(fence)).await?;
        let unfinished = store::outbox::unfinished(&mut change.tx).await?;
        for waiting in unfinished.into_iter().filter(|_| rail == Rail::BLURT) {
            let reference = waiting.order.reference;
            let cause = outage.to_string();
            change
                .journal(reference, "join.chain.read_failed", |it| it.with("cause", cause))
                .await?;
        }
        change.commit().await
    }
}

/// The running scan, or `None` if the chain is idle. It starts the scan if an order or a refund
/// needs one.
async fn wanted_scan(
    join: &JoinState,
    chain: &Chain,
    fence: &Fence,
) -> Result<Option<Scan>, ChainOrDbError> {
    let mut tx = join.db.read().await?;
    let scan = idle::running_scan(&mut tx, chain).await?;
    if scan.is_some() || !store::scans::is_wanted(&mut tx, chain.network).await? {
        return Ok(scan);
    }
    drop(tx);
    let last_final = chain.pool.final_position(&chain.pool.heads().await?).await?;
    let mut change = join.change(Some(fence)).await?;
    if idle::running_scan(&mut change.tx, chain).await?.is_none() {
        idle::start_scan(&mut change, chain, last_final).await?;
    }
    let scan = idle::running_scan(&mut change.tx, chain).await?;
    change.commit().await?;
    Ok(scan)
}

#[async_trait]
impl LeasedWorker for Engine {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let outcome = self.advance(fence).await;
        let JoinState { alerts, clock, .. } = &*self.join;
        let failure = match &outcome {
            Ok(_) if self.network == Network::Blurt => {
                let failure =
                    store::outbox::broadcast_failure(&mut self.join.db.read().await?).await?;
                failure.map(Trouble::BroadcastsFail)
            }
            Err(ChainOrDbError::Chain(error)) => Some(Trouble::Nodes(error.clone())),
            Ok(_) | Err(ChainOrDbError::Database(_)) => None,
        };
        self.join.chain(self.network).record_step(failure, clock.now());
        match outcome {
            Ok(wait) => {
                if self.outage_report_at.take().is_some() {
                    let rail = Rail::Chain(self.network);
                    alerts.clear_about(alerts::CONTRADICTION, rail, "the scan has resumed");
                    tracing::info!(%rail, "The chain can be read again");
                }
                Ok(wait)
            }
            Err(ChainOrDbError::Database(error)) => Err(error.into()),
            Err(outage) => {
                self.report_outage(&outage, fence).await?;
                Ok(self.join.settings.poll_interval)
            }
        }
    }
}

/// How long a new block takes to reach the nodes.
const SPREAD: Duration = Duration::from_secs(1);

/// Times an engine's polls to come just after each block. The chain makes a block whenever Unix
/// time is a multiple of three seconds.
///
/// ```text
///   block N       poll, sign, send         block N+1
///      │────────────█████─────────────────────│
/// ```
///
/// Waiting a whole interval after each step would let the polls drift. A step that ends after the
/// next block delays each of its orders by one block.
pub(crate) struct BlockAligned(pub Engine);

#[async_trait]
impl LeasedWorker for BlockAligned {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let interval = self.0.step(fence).await?;
        Ok(until_next_poll(self.0.join.clock.now(), interval))
    }
}

fn until_next_poll(now: Timestamp, interval: Duration) -> Duration {
    let since_first = (now - SPREAD).as_duration().unsigned_abs().as_nanos();
    let since_last = since_first.checked_rem(interval.as_nanos()).unwrap_or(0);
    interval - Duration::from_nanos_u128(since_last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_comes_a_second_after_a_block_however_long_the_last_one_took() {
        let wait = |ms_after_a_block: u64, interval_ms| {
            let block: Timestamp = "2026-01-01T00:00:03Z".parse().unwrap();
            let now = block + Duration::from_millis(ms_after_a_block);
            until_next_poll(now, Duration::from_millis(interval_ms)).as_millis()
        };
        assert_eq!(wait(1_000, 3_000), 3_000);
        assert_eq!(wait(1_400, 3_000), 2_600);
        assert_eq!(wait(3_900, 3_000), 100);
        assert_eq!(wait(1_400, 500), 100);
        assert_eq!(wait(1_400, 0), 0, "an engine with more to do goes on at once");
    }
}
