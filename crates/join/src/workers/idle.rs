//! Finds the payments that came while no order was open, and so no block was read.
//!
//! While a chain's scan rests, this reads our balances now and then. If they have changed, the scan
//! starts again at the last final block, and the blocks that it skips become a gap. Gaps are read
//! here, beside the engine, so that a long one holds up no order. What they hold settles nothing.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::Scan;
use gangway_core::async_trait;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;

use super::engine::ChainOrDbError;
use crate::domain::rail::Rail;
use crate::service::inbox::{self, Inbox};
use crate::service::orders::Orders;
use crate::service::state::Context;
use crate::service::{payments, restore};
use crate::store;
use crate::store::checkpoints::IdleCheckpoint;
use crate::store::gaps::Gap;

const IDLE_INTERVAL: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

pub struct Sweeper {
    context: Arc<Context>,
    rail: Rail,
    /// Kept between steps for what it has learnt of the nodes.
    scan: Option<Scan>,
    /// Whether the last step found a restored backup, and has dealt with that.
    was_restored: bool,
}

impl Sweeper {
    /// One for each chain that is on.
    pub fn all(desk: &Orders) -> Vec<Self> {
        desk.context().chains.keys().map(|&rail| Self::new(desk.context().clone(), rail)).collect()
    }

    pub(crate) fn new(context: Arc<Context>, rail: Rail) -> Self {
        Self { context, rail, scan: None, was_restored: false }
    }

    pub(crate) fn rail(&self) -> Rail {
        self.rail
    }

    /// The lease that its steps need.
    pub fn lease(&self) -> &'static str {
        match self.rail {
            Rail::Hive => "join.sweeper.hive",
            Rail::Steem => "join.sweeper.steem",
            _ => "join.sweeper",
        }
    }

    async fn advance(&mut self, fence: &Fence) -> Result<Duration, ChainOrDbError> {
        if self.rail == Rail::Blurt {
            lapse(&self.context, fence).await?;
        } else {
            self.allow_for_restore(fence).await?;
        }
        self.watch(fence).await?;
        let gaps = store::gaps::all(&mut self.context.db.read().await?).await?;
        let Some(gap) = gaps.into_iter().find(|gap| gap.rail == self.rail) else {
            return Ok(IDLE_INTERVAL);
        };
        let has_moved = self.sweep(&gap, Some(fence)).await?;
        Ok(if has_moved { Duration::ZERO } else { IDLE_INTERVAL })
    }

    async fn allow_for_restore(&mut self, fence: &Fence) -> store::Result<()> {
        let is_restored = restore::is_catching_up(&mut self.context.db.read().await?).await?;
        if is_restored && !self.was_restored {
            let mut change = self.context.change(Some(fence)).await?;
            restore::distrust_balances(&mut change.tx, self.rail).await?;
            change.commit().await?;
        }
        self.was_restored = is_restored;
        Ok(())
    }

    async fn watch(&self, fence: &Fence) -> Result<(), ChainOrDbError> {
        let (context, rail) = (&*self.context, self.rail);
        let state = async |tx: &mut _| -> store::Result<_> {
            Ok((store::checkpoints::get(tx, rail).await?, store::scans::get(tx, rail).await?))
        };
        let before = state(&mut context.db.read().await?).await?;
        let is_due = match &before {
            (Some(rest), _) => context.is_check_due(rest.read_at),
            (None, scan) => scan.is_none(),
        };
        if !is_due {
            return Ok(());
        }
        let chain = context.chain(rail);
        let heads = chain.pool.heads().await?;
        let reading = chain.read_balances().await?;
        let last_final = match &before.0 {
            Some(rest) if rest.balances != reading.balances => {
                Some(chain.pool.final_position(&heads).await?)
            }
            _ => None,
        };

        let mut change = context.change(Some(fence)).await?;
        if state(&mut change.tx).await? != before {
            return Ok(());
        }
        if let Some(last_final) = last_final {
            chain.resume(&mut change, last_final).await?;
        } else {
            if before.0.is_none() {
                restore::warn_of_unread(&mut change, rail).await?;
            }
            if let (None, Some(balance)) = (&before.0, reading.provisioner) {
                store::movements::note_balance(
                    &mut change.tx,
                    heads.head_number(),
                    balance,
                    change.now,
                )
                .await?;
            }
            let clean_through = before.0.map_or(0, |it| it.clean_through).max(heads.last_final());
            let rest =
                IdleCheckpoint { balances: reading.balances, clean_through, read_at: change.now };
            store::checkpoints::put(&mut change.tx, rail, &rest).await?;
        }
        Ok(change.commit().await?)
    }

    /// Reads on in `gap`, and says whether it got anywhere. Nothing is recorded twice, so a command
    /// may do this beside the worker.
    pub(crate) async fn sweep(
        &mut self,
        gap: &Gap,
        fence: Option<&Fence>,
    ) -> Result<bool, ChainOrDbError> {
        let (context, chain) = (&*self.context, self.context.chain(self.rail));
        if let Some(earlier) = &gap.balances {
            let is_empty = chain.read_balances().await?.balances == *earlier;
            let mut change = context.change(fence).await?;
            store::gaps::advance(
                &mut change.tx,
                gap,
                if is_empty { gap.last + 1 } else { gap.next },
            )
            .await?;
            change.commit().await?;
            return Ok(true);
        }

        let remaining = gap.next..=gap.last;
        self.scan.take_if(|scan| scan.remaining() != remaining);
        let inbox = Inbox::open(&mut context.db.read().await?, chain).await?;
        let start = || Scan::of(remaining, inbox.filter()).skipping_idle_blocks();
        let scan = self.scan.get_or_insert_with(start);
        let blocks = scan.read(&chain.pool).await?;
        let Some(last) = blocks.last() else { return Ok(false) };
        let fees = inbox::fees_for(chain, &blocks).await?;

        let mut change = context.change(fence).await?;
        inbox.take(&mut change, &blocks, fees, false).await?;
        store::gaps::advance(&mut change.tx, gap, last.number() + 1).await?;
        change.commit().await?;
        Ok(true)
    }
}

/// Closes the obligations past their deadline that nothing else will: their rail has been turned
/// off, or their provider never opened a page.
async fn lapse(context: &Context, fence: &Fence) -> store::Result<()> {
    let mut overdue =
        store::obligations::overdue(&mut context.db.read().await?, context.clock.now()).await?;
    overdue.retain(|it| match it.rail.provider() {
        Some(provider) => it.checkout_url.is_none() || !context.settings.pay.has(provider),
        None => !context.chains.contains_key(&it.rail),
    });
    if overdue.is_empty() {
        return Ok(());
    }
    let mut change = context.change(Some(fence)).await?;
    for obligation in overdue {
        store::sightings::remove(&mut change.tx, obligation.rail, obligation.reference).await?;
        payments::drain(&mut change, obligation.reference, obligation.rail).await?;
    }
    change.commit().await
}

#[async_trait]
impl LeasedWorker for Sweeper {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        match self.advance(fence).await {
            Err(ChainOrDbError::Database(error)) => Err(error.into()),
            // The monitor reports an outage.
            Err(cause) => {
                tracing::debug!(rail = %self.rail, %cause, "The sweep waits for the chain");
                Ok(RETRY_INTERVAL)
            }
            Ok(wait) => Ok(wait),
        }
    }
}
