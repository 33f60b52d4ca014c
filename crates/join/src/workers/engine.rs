//! The worker that scans a chain and settles its payments. Blurt's also makes the accounts and the
//! refunds, and so is the one that moves money.
//!
//! A step reads the chain, commits what that means together with the cursor, signs and commits what
//! is due, and only then broadcasts. It keeps nothing in memory that the database lacks, so it may
//! be cut off anywhere. While no order depends on the chain, it asks the nodes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{ChainError, Follower};
use gangway_core::alert::Alerts;
use gangway_core::async_trait;
use gangway_core::db::ReadTx;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_graphene::{BlockId, Name};
use jiff::Timestamp;

use super::recovery::TakeoverGuard;
use super::signer::{self, PAID_ORDERS, REFUNDS};
use super::{broadcast, scan};
use crate::domain::provisioning::Provisioning;
use crate::domain::rail::Rail;
use crate::domain::refund::PendingRefund;
use crate::service::alerts;
use crate::service::chain::Chain;
use crate::service::idle::Calm;
use crate::service::inbox::Inbox;
use crate::service::orders::Orders;
use crate::service::state::Context;
use crate::store;
use crate::store::scans::Scan;

/// How often an idle engine looks for work of which no news has reached it.
const IDLE_INTERVAL: Duration = Duration::from_secs(3);

/// How often an outage is noted in the story of each order that waits for it to end.
const OUTAGE_REPORT_INTERVAL: Duration = Duration::from_mins(5);

pub struct Engine {
    context: Arc<Context>,
    rail: Rail,
    follower: Follower,
    /// The accounts whose transfers the follower keeps.
    watched: BTreeSet<Name>,
    calm: Calm,
    /// The newest block whose meaning is committed, which spares a write when nothing is new.
    recorded_tip: Option<(Fence, BlockId)>,
    takeover: TakeoverGuard,
    /// When the present outage is next to be reported.
    outage_report_at: Option<Timestamp>,
}

/// The rows of the outbox that have not ended.
pub(crate) struct Unfinished {
    pub orders: Vec<Provisioning>,
    pub refunds: Vec<PendingRefund>,
}

impl Unfinished {
    pub(crate) async fn read(tx: &mut ReadTx) -> store::Result<Self> {
        Ok(Self {
            orders: store::outbox::unfinished(tx).await?,
            refunds: store::refunds::unfinished(tx).await?,
        })
    }

    fn clear_alerts_for_funds(&self, alerts: &Alerts) {
        if !self.orders.iter().any(|it| it.provision.waiting_for_funds) {
            alerts.clear_about(alerts::LOW_FUNDS, PAID_ORDERS, "no paid order waits for funds");
        }
        if !self.refunds.iter().any(|it| it.row.waiting_for_funds) {
            alerts.clear_about(alerts::LOW_FUNDS, REFUNDS, "no refund waits for funds");
        }
    }
}

/// Why a step ended early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ChainOrDbError {
    /// Costs no attempt: the same work is tried again at the next poll.
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Database(#[from] gangway_core::db::DbError),
}

impl Engine {
    /// The lease that the steps of Blurt's engine need.
    pub const LEASE: &str = "join.engine";

    /// Blurt's, which alone signs.
    pub fn new(desk: &Orders) -> Self {
        Self::on(desk, Rail::Blurt)
    }

    /// One for each chain that is on, so that an outage of one holds up no other.
    pub fn all(desk: &Orders) -> Vec<Self> {
        desk.context().chains.keys().map(|&rail| Self::on(desk, rail)).collect()
    }

    fn on(desk: &Orders, rail: Rail) -> Self {
        let context = desk.context().clone();
        Self {
            follower: Follower::new(context.settings.blocks_per_poll),
            watched: BTreeSet::new(),
            calm: Calm::default(),
            recorded_tip: None,
            takeover: TakeoverGuard::default(),
            outage_report_at: None,
            context,
            rail,
        }
    }

    /// The lease that its steps need.
    pub fn lease(&self) -> &'static str {
        Self::lease_of(self.rail)
    }

    pub(crate) fn lease_of(rail: Rail) -> &'static str {
        match rail {
            Rail::Hive => "join.engine.hive",
            Rail::Steem => "join.engine.steem",
            _ => Self::LEASE,
        }
    }

    pub(crate) fn rail(&self) -> Rail {
        self.rail
    }

    async fn advance(&mut self, fence: &Fence) -> Result<Duration, ChainOrDbError> {
        let (context, chain) = (&*self.context, self.context.chain(self.rail));
        // Until this poll has been observed, so that no reading outlives blocks that it never saw.
        let mut calm = std::mem::take(&mut self.calm);
        let Some(mut scan) = running_scan(context, chain, fence).await? else {
            self.recorded_tip = None;
            // Once, so that a refund that comes days later need not wait.
            if chain.provisioner.is_some()
                && !self.takeover.is_dated(fence)
                && let Ok(heads) = chain.pool.heads().await
            {
                self.takeover.date(context, fence, &heads);
            }
            return Ok(IDLE_INTERVAL);
        };

        let inbox = Inbox::open(&mut context.db.read().await?, chain).await?;
        if inbox.accounts() != self.watched {
            self.follower = Follower::filtered(context.settings.blocks_per_poll, inbox.filter());
            self.watched = inbox.accounts();
        }
        let progress = self.follower.poll(&chain.pool, scan.cursor.id).await?;
        self.takeover.date(context, fence, &progress.heads);
        let newest = progress.reversible.last().or(progress.finalized.last());
        let tip = newest.map_or(scan.cursor, |block| block.position());
        if !progress.finalized.is_empty() || self.recorded_tip != Some((*fence, tip.id)) {
            self.recorded_tip = None;
            let Some(moved) = scan::record(context, chain, fence, &scan, &progress).await? else {
                return Ok(Duration::ZERO);
            };
            scan = moved;
            self.recorded_tip = Some((*fence, tip.id));
        }
        // A scan that is behind may yet meet a transaction of ours that it has no record of.
        if progress.is_behind {
            return Ok(Duration::ZERO);
        }
        if !progress.heads.are_current(context.clock.now()) {
            return Err(ChainError::Stale.into());
        }
        calm.observe(context, chain, fence, &scan, &progress).await?;
        self.calm = calm;
        if chain.provisioner.is_none() {
            return Ok(context.settings.poll_interval);
        }

        if !self.takeover.allows_signing(&self.context, fence, &scan).await? {
            return Ok(context.settings.poll_interval);
        }
        let (heads, have_earlier_txs_expired) =
            (&progress.heads, self.takeover.is_passed_by(fence, &scan));
        let mut unfinished = Unfinished::read(&mut context.db.read().await?).await?;
        let has_more = signer::sign_due(
            context,
            fence,
            &scan,
            heads,
            have_earlier_txs_expired,
            &mut unfinished,
        )
        .await;
        // What is signed already goes out even if the nodes cannot agree on the next fee.
        if !matches!(has_more, Err(ChainOrDbError::Database(_))) {
            broadcast::send_due(context, fence, &mut unfinished).await?;
        }
        unfinished.clear_alerts_for_funds(&context.alerts);
        Ok(if has_more? { Duration::ZERO } else { context.settings.poll_interval })
    }

    /// Records an outage at intervals, so that a long one fills neither the log nor the ledger. The
    /// monitor raises its alert.
    async fn report_outage(&mut self, outage: &ChainOrDbError, fence: &Fence) -> store::Result<()> {
        let (context, rail) = (&*self.context, self.rail);
        if let ChainOrDbError::Chain(ChainError::Tie(_) | ChainError::Diverged(_)) = outage {
            context.alerts.raise_about(
                alerts::CONTRADICTION,
                rail,
                format_args!("The scan of {rail} is paused: {outage}"),
            );
        }
        let is_lasting = match self.outage_report_at {
            Some(report_at) if context.clock.now() < report_at => return Ok(()),
            report_at => report_at.is_some(),
        };
        self.outage_report_at = Some(context.clock.after(OUTAGE_REPORT_INTERVAL));
        if !is_lasting {
            tracing::warn!(%rail, cause = %outage, "The chain cannot be read; orders wait for it");
            return Ok(());
        }
        let mut change = context.change(Some(fence)).await?;
        let unfinished = store::outbox::unfinished(&mut change.tx).await?;
        for waiting in unfinished.into_iter().filter(|_| rail == Rail::Blurt) {
            let reference = waiting.order.reference;
            let cause = outage.to_string();
            change
                .journal(reference, "join.chain.read_failed", |it| it.with("cause", cause))
                .await?;
        }
        change.commit().await
    }
}

/// The scan, unless it rests. One that a payment on another rail or a refund needs is started.
async fn running_scan(
    context: &Context,
    chain: &Chain,
    fence: &Fence,
) -> Result<Option<Scan>, ChainOrDbError> {
    let running = async |tx: &mut ReadTx| -> store::Result<_> {
        let is_resting = store::checkpoints::get(tx, chain.rail).await?.is_some();
        Ok(store::scans::get(tx, chain.rail).await?.filter(|_| !is_resting))
    };
    let mut tx = context.db.read().await?;
    let scan = running(&mut tx).await?;
    if scan.is_some() || !store::scans::is_wanted(&mut tx, chain.rail).await? {
        return Ok(scan);
    }
    drop(tx);
    let last_final = chain.pool.final_position(&chain.pool.heads().await?).await?;
    let mut change = context.change(Some(fence)).await?;
    if running(&mut change.tx).await?.is_none() {
        chain.resume(&mut change, last_final).await?;
    }
    let scan = running(&mut change.tx).await?;
    change.commit().await?;
    Ok(scan)
}

#[async_trait]
impl LeasedWorker for Engine {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let outcome = self.advance(fence).await;
        let Context { alerts, clock, .. } = &*self.context;
        self.context.chain(self.rail).record_step(outcome.is_ok(), clock.now());
        match outcome {
            Ok(wait) => {
                if self.outage_report_at.take().is_some() {
                    alerts.clear_about(alerts::CONTRADICTION, self.rail, "the scan goes on");
                    tracing::info!(rail = %self.rail, "The chain can be read again");
                }
                Ok(wait)
            }
            Err(ChainOrDbError::Database(error)) => Err(error.into()),
            Err(outage) => {
                self.report_outage(&outage, fence).await?;
                Ok(self.context.settings.poll_interval)
            }
        }
    }
}

/// How long a block is given to reach the nodes.
const SPREAD: Duration = Duration::from_secs(1);

pub(crate) struct BlockAligned(pub Engine);

#[async_trait]
impl LeasedWorker for BlockAligned {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let interval = self.0.step(fence).await?;
        Ok(until_next_poll(self.0.context.clock.now(), interval))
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
