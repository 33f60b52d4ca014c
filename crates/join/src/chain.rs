//! One of the chains that payments come by.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gangway_chain::{ChainError, Pool, Position};
use gangway_core::ledger::Event;
use gangway_core::worker::Wake;
use gangway_graphene::AccountName;

use crate::context::Change;
use crate::store::gaps::Gap;
use crate::store::rests::Rest;
use crate::store::scans::Scan;
use crate::{Rail, restore, store};

/// A scan that trails the last final block by more than this may be stuck.
pub(crate) const MAX_SCAN_LAG_BLOCKS: u32 = 100;

/// An hour: how long an operator may take to record what they have sent.
const OUTFLOW_NOTICE_BLOCKS: u32 = 1_200;

/// How long what they have recorded may take to reach a block.
const OUTFLOW_DELAY: Duration = Duration::from_mins(10);

pub(crate) struct Chain {
    pub rail: Rail,
    pub pool: Arc<Pool>,
    pub collector: AccountName,
    /// The provisioning account, on Blurt.
    pub provisioner: Option<AccountName>,
    /// Rouses its engine.
    pub wake: Wake,
    /// Whether the collector has been found to exist.
    pub has_collector: AtomicBool,
}

/// What our accounts on one chain hold.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    /// All of it, to compare with another reading.
    pub balances: String,
    /// The provisioning account's, in units.
    pub provisioner: Option<i64>,
}

impl Chain {
    /// By what the nodes last said. It asks none.
    pub(crate) fn looks_up(&self) -> bool {
        self.has_collector.load(Ordering::Relaxed) && self.pool.looks_healthy()
    }

    /// Asks the nodes until they have once said yes: no one must be told to pay a name that a
    /// stranger could still take.
    pub(crate) async fn collector_exists(&self) -> Result<bool, ChainError> {
        if !self.has_collector.load(Ordering::Relaxed) {
            let exists = self.pool.balances(&self.collector).await?.is_some();
            self.has_collector.store(exists, Ordering::Relaxed);
        }
        Ok(self.has_collector.load(Ordering::Relaxed))
    }

    pub(crate) async fn read_balances(&self) -> Result<Reading, ChainError> {
        let other = self.provisioner.as_ref().filter(|it| **it != self.collector);
        let mut reading = Reading { balances: String::new(), provisioner: None };
        for account in [&self.collector].into_iter().chain(other) {
            let held = self.pool.balances(account).await?;
            for amount in held.iter().flat_map(|it| [Some(it.coin), it.dollars]).flatten() {
                reading.balances += &format!("{account} {amount};");
            }
            if self.provisioner.as_ref() == Some(account) {
                reading.provisioner = held.map(|it| it.coin.units);
            }
        }
        Ok(reading)
    }

    /// Has the blocks read in which money has left the collector, or is about to. It may cancel out
    /// a payment, so that the balances never look changed.
    pub(crate) async fn note_outflow(rail: Rail, change: &mut Change<'_>) -> store::Result<()> {
        let (expected_by, tx) = (change.context.clock.after(OUTFLOW_DELAY), &mut change.tx);
        store::scans::expect_outflow(tx, rail, expected_by).await?;
        store::gaps::distrust_balances(tx, rail).await?;

        let rest = store::rests::get(tx, rail).await?;
        let stopped_at = store::scans::get(tx, rail).await?.map_or(0, |it| it.cursor.number());
        let newest = rest.as_ref().map_or(0, |it| it.clean_through).max(stopped_at);
        let clean_through = newest.saturating_sub(OUTFLOW_NOTICE_BLOCKS);
        if let Some(rest) = rest {
            store::rests::put(tx, rail, &Rest { clean_through, ..rest.distrusted() }).await?;
        }
        // The scan may have skipped some of these, on the word of the balances.
        if clean_through < stopped_at {
            let (first, last) = (clean_through + 1, stopped_at);
            let gap = Gap { rail, first, last, next: first, balances: None, is_skipped: false };
            store::gaps::insert(tx, &gap).await?;
        }
        change.wake(rail);
        Ok(())
    }

    /// Starts the scan after `last_final`, since what lies before it can pay no order. The blocks
    /// that it skips are left to the sweeper.
    pub(crate) async fn resume(
        &self,
        change: &mut Change<'_>,
        last_final: Position,
    ) -> store::Result<()> {
        let (rail, through) = (self.rail, last_final.number());
        let rest = store::rests::get(&mut change.tx, rail).await?;
        let stopped_at =
            store::scans::get(&mut change.tx, rail).await?.map(|it| it.cursor.number());
        store::rests::remove(&mut change.tx, rail).await?;
        change.wake(rail);
        if stopped_at >= Some(through) {
            return Ok(());
        }
        let scan = Scan {
            chain_id: self.pool.chain_id(),
            cursor: last_final,
            tip_block: through,
            unfinal_inflow: 0,
        };
        store::scans::put(&mut change.tx, rail, &scan).await?;
        let clean_through = rest.as_ref().map(|it| it.clean_through).max(stopped_at);
        if clean_through.is_none() {
            restore::warn_of_unread(change, rail).await?;
        }
        if let Some(first) = clean_through.filter(|&it| it < through).map(|it| it + 1) {
            let balances = rest.map(|it| it.balances);
            let gap = Gap { rail, first, last: through, next: first, balances, is_skipped: true };
            store::gaps::insert(&mut change.tx, &gap).await?;
        }
        let skip = Event::new("join.scan.skipped", rail);
        change.record(skip.with("after", stopped_at.unwrap_or(0)).with("through", through)).await
    }
}
