//! Reads our balances at a moment when nothing is moving them. Such a reading is what the books are
//! held against, and what lets a scan rest: while the balances stay the same, no one has paid.
//!
//! A node counts its pending transactions into a balance. So a reading is believed only once the
//! scan has seen a few more blocks, and none of them, nor any reversible one, has touched us.

use gangway_chain::Progress;
use gangway_core::lease::Fence;

use super::chain::{BalanceReading, Chain};
use super::inbox::Inbox;
use super::state::Context;
use crate::store::checkpoints::IdleCheckpoint;
use crate::store::scans::Scan;
use crate::store::{self, Result};

const QUIET_BLOCKS: u32 = 2;

#[derive(Default)]
pub(crate) struct Calm {
    /// With the head at which it was taken.
    reading: Option<(BalanceReading, u32)>,
}

impl Calm {
    /// Call it after a poll that has reached the head, with the scan as that has left it.
    pub(crate) async fn observe(
        &mut self,
        context: &Context,
        chain: &Chain,
        fence: &Fence,
        scan: &Scan,
        progress: &Progress<'_>,
    ) -> Result<()> {
        let reading = self.reading.take();
        let mut tx = context.db.read().await?;
        let inbox = Inbox::open(&mut tx, chain).await?;
        let mut blocks = progress.finalized.iter().chain(progress.reversible);
        let keeps_books = chain.provisioner.is_some();
        if blocks.any(|block| inbox.is_affected_by(block))
            || keeps_books && store::outbox::has_attempts(&mut tx).await?
        {
            return Ok(());
        }
        let is_due = !store::scans::is_wanted(&mut tx, chain.rail).await?
            || keeps_books && {
                let noted_at = store::movements::balance_noted_at(&mut tx).await?;
                noted_at.is_none_or(|at| context.is_check_due(at))
            };
        drop(tx);
        match reading {
            Some((reading, head)) if scan.tip_block >= head + QUIET_BLOCKS => {
                return commit(context, chain, fence, scan, reading, head).await;
            }
            // Nodes that differ over a balance are asked again after the next poll.
            None if is_due => {
                let head = progress.heads.head_number();
                self.reading = chain.read_balances().await.ok().map(|reading| (reading, head));
            }
            waiting => self.reading = waiting,
        }
        Ok(())
    }
}

async fn commit(
    context: &Context,
    chain: &Chain,
    fence: &Fence,
    scan: &Scan,
    reading: BalanceReading,
    head: u32,
) -> Result<()> {
    let mut change = context.change(Some(fence)).await?;
    if store::scans::get(&mut change.tx, chain.rail).await?.as_ref() != Some(scan) {
        return Ok(());
    }
    if let Some(balance) = reading.provisioner {
        store::movements::note_balance(&mut change.tx, head, balance, change.now).await?;
    }
    if !store::scans::is_wanted(&mut change.tx, chain.rail).await? {
        let rest = IdleCheckpoint {
            balances: reading.balances,
            clean_through: scan.cursor.number(),
            read_at: change.now,
        };
        store::checkpoints::put(&mut change.tx, chain.rail, &rest).await?;
    }
    change.commit().await
}
