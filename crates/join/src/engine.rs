//! The one worker that moves money: it scans the chain, settles payments and makes accounts.
//!
//! A step reads the chain, commits what that means together with the cursor, signs and commits what
//! is due, and only then broadcasts. It keeps nothing in memory that the database lacks, so it may
//! be cut off anywhere. While no order depends on the chain, it asks the nodes nothing.

mod payments;
mod record;
mod send;
mod sign;

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{ChainError, Follower};
use gangway_core::async_trait;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_graphene::BlockId;
use jiff::Timestamp;

use crate::context::Context;
use crate::{Desk, Rail, alerts, store};

/// How often an idle engine looks for orders that another instance has taken.
const IDLE_INTERVAL: Duration = Duration::from_secs(3);

/// How long the chain may be out of reach before it is reported, and how often it then is.
const OUTAGE_REPORT_INTERVAL: Duration = Duration::from_mins(5);

pub struct Engine {
    context: Arc<Context>,
    follower: Follower,
    /// The newest block whose meaning is committed, which spares a write when nothing is new.
    recorded_tip: Option<(Fence, BlockId)>,
    /// A catch-up runs on to the head even if its last order ends on the way, since the blocks just
    /// past a window are where late payments are.
    is_catching_up: bool,
    /// When the present outage is next to be reported.
    outage_report_at: Option<Timestamp>,
}

/// Why a step ended early.
#[derive(Debug, thiserror::Error)]
enum Halt {
    /// Costs no attempt: the same work is tried again at the next poll.
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error("no quorum of heads is within 30 s of this host's clock")]
    Stale,
    #[error(transparent)]
    Database(#[from] gangway_core::db::DbError),
}

impl Engine {
    /// The lease that its steps need.
    pub const LEASE: &str = "join.engine";

    pub fn new(desk: &Desk) -> Self {
        let context = desk.context().clone();
        let follower = Follower::new(context.settings.blocks_per_poll);
        Self {
            context,
            follower,
            recorded_tip: None,
            is_catching_up: false,
            outage_report_at: None,
        }
    }

    async fn advance(&mut self, fence: &Fence) -> Result<Duration, Halt> {
        let context = &*self.context;
        let mut tx = context.db.read().await?;
        let is_wanted =
            self.is_catching_up || store::scans::is_wanted(&mut tx, Rail::Blurt).await?;
        let Some(mut scan) = store::scans::get(&mut tx, Rail::Blurt).await?.filter(|_| is_wanted)
        else {
            self.recorded_tip = None;
            return Ok(IDLE_INTERVAL);
        };
        drop(tx);

        let progress = self.follower.poll(&context.pool, scan.cursor.id).await?;
        let newest = progress.reversible.last().or(progress.finalized.last());
        let tip = newest.map_or(scan.cursor, |block| block.position());
        if !progress.finalized.is_empty() || self.recorded_tip != Some((*fence, tip.id)) {
            self.recorded_tip = None;
            let Some(moved) = record::record(context, fence, &scan, &progress).await? else {
                return Ok(Duration::ZERO);
            };
            scan = moved;
            self.recorded_tip = Some((*fence, tip.id));
        }
        // A scan that is behind may yet meet a transaction of ours that it has no record of.
        self.is_catching_up = progress.is_behind;
        if progress.is_behind {
            return Ok(Duration::ZERO);
        }
        if !progress.heads.are_current(context.clock.now()) {
            return Err(Halt::Stale);
        }

        let mut unfinished = store::outbox::unfinished(&mut context.db.read().await?).await?;
        let signing = sign::sign_due(context, fence, &scan, &progress.heads, &mut unfinished).await;
        // What is signed already goes out even if the nodes cannot agree on the next fee.
        if !matches!(signing, Err(Halt::Database(_))) {
            send::send_due(context, fence, &mut unfinished).await?;
        }
        Ok(if signing?.has_more { Duration::ZERO } else { context.settings.poll_interval })
    }

    /// Reports at intervals, so that a long outage fills neither the log nor the ledger.
    async fn endure(&mut self, outage: &Halt, fence: &Fence) -> store::Result<()> {
        let context = &*self.context;
        if let Halt::Chain(ChainError::Tie(_) | ChainError::Diverged(_)) = outage {
            context
                .alerts
                .raise(alerts::CONTRADICTION, format_args!("The scan is paused: {outage}"));
        }
        let is_lasting = match self.outage_report_at {
            Some(report_at) if context.clock.now() < report_at => return Ok(()),
            report_at => report_at.is_some(),
        };
        self.outage_report_at = Some(context.clock.after(OUTAGE_REPORT_INTERVAL));
        if !is_lasting {
            tracing::warn!(cause = %outage, "The chain cannot be read; orders wait for it");
            return Ok(());
        }
        let mut change = context.change(Some(fence)).await?;
        for waiting in store::outbox::unfinished(&mut change.tx).await? {
            let reference = waiting.order.reference;
            let cause = outage.to_string();
            change
                .journal(reference, "join.chain.read_failed", |it| it.with("cause", cause))
                .await?;
        }
        change.alert(
            alerts::OUTAGE,
            "",
            format_args!("Orders are waiting for the chain: {outage}"),
        );
        change.commit().await
    }
}

#[async_trait]
impl LeasedWorker for Engine {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        match self.advance(fence).await {
            Ok(wait) => {
                if self.outage_report_at.take().is_some() {
                    tracing::info!("The chain can be read again");
                }
                Ok(wait)
            }
            Err(Halt::Database(error)) => Err(error.into()),
            Err(outage) => {
                self.endure(&outage, fence).await?;
                Ok(self.context.settings.poll_interval)
            }
        }
    }
}
