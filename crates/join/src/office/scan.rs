//! Looking for payments in blocks of the operator's choice.

use gangway_core::ledger::Event;

use super::{Office, Result, refuse};
use crate::engine::Halt;
use crate::store::gaps::Gap;
use crate::{Rail, Sweeper, store};

/// About five weeks of a chain.
const MAX_BLOCKS: u32 = 1_000_000;

impl Office {
    /// Has the sweeper read the blocks `first` through `last`. What it finds there is held.
    pub async fn order_scan(&self, rail: Rail, first: u32, last: u32) -> Result<()> {
        let Some(chain) = self.context().chains.get(&rail) else {
            refuse!("{rail} is no chain that is on.")
        };
        if first == 0 || first > last {
            refuse!("The first block must be at least 1, and no later than the last.");
        }
        if last - first >= MAX_BLOCKS {
            refuse!("One scan reads at most {MAX_BLOCKS} blocks.");
        }
        let last_final = chain.pool.heads().await?.last_final();
        let mut change = self.context().change(None).await?;
        // What a running scan has yet to reach may pay an open order, and is for it alone to read.
        let is_resting = store::rests::get(&mut change.tx, rail).await?.is_some();
        let running = store::scans::get(&mut change.tx, rail).await?.filter(|_| !is_resting);
        let newest = running.map_or(last_final, |scan| scan.cursor.number());
        if last > newest {
            refuse!("The newest block that can be scanned is {newest}.");
        }
        let gap = Gap { rail, first, last, next: first, balances: None, is_skipped: false };
        store::gaps::insert(&mut change.tx, &gap).await?;
        let event = Event::new("join.scan.ordered", rail).with("first", first).with("last", last);
        change.record(event.with("by", &*self.operator)).await?;
        Ok(change.commit().await?)
    }

    /// Orders the scan, and does it here and now. If it is cut off, the sweeper does the rest.
    pub async fn scan(&self, rail: Rail, first: u32, last: u32) -> Result<()> {
        self.order_scan(rail, first, last).await?;
        let mut sweeper = Sweeper::new(self.desk.context().clone(), rail);
        loop {
            let gaps = store::gaps::all(&mut self.context().db.read().await?).await?;
            let Some(gap) =
                gaps.iter().find(|it| (it.rail, it.first, it.last) == (rail, first, last))
            else {
                return Ok(());
            };
            match sweeper.sweep(gap, None).await {
                Ok(true) => {}
                Err(Halt::Database(error)) => return Err(error.into()),
                Err(why) => refuse!(
                    "The scan stopped before block {}: {why}. The service will do the rest.",
                    gap.next
                ),
                Ok(false) => {
                    refuse!("Block {} is not final yet. The service will do the rest.", gap.next)
                }
            }
        }
    }
}
