//! Keeps the features' [`LiveView`]s in step with the tables.
//!
//! Each step reads one snapshot of the database, so all views show the same block.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gangway_chain::Action;
use gangway_core::db::ReadTx;
use gangway_core::worker::Worker;
use gangway_core::{Timestamp, async_trait};
use gangway_graphene::BlockId;

use crate::features::MarketState;
use crate::features::wiring::LiveView;
use crate::log::cursor::TablesVersion;

/// How soon a write by another process is noticed. If nothing changed, a step reads one row.
const STEP_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct ViewUpdater {
    market: Arc<MarketState>,
    views: Vec<TrackedView>,
    /// The reversible blocks that the views have already seen.
    previewed: Vec<BlockId>,
}

struct TrackedView {
    view: Arc<dyn LiveView>,
    /// Each view has its own, so that after an error the others do not repeat their events.
    version: TablesVersion,
    refreshed_at: Timestamp,
}

#[async_trait]
impl Worker for ViewUpdater {
    async fn step(&mut self) -> Result<Duration> {
        let tx = &mut self.market.db.read().await?;
        let version = TablesVersion::load(tx).await?;
        for view in &mut self.views {
            view.follow(tx, version).await?;
        }
        *self.market.version.write() = version;
        if version.caught_up {
            self.preview(tx, version.block).await?;
            for view in &mut self.views {
                view.refresh_if_due(tx, self.market.clock.now()).await?;
            }
        }
        Ok(STEP_EVERY)
    }
}

impl ViewUpdater {
    pub(crate) fn new(market: Arc<MarketState>, views: Vec<Arc<dyn LiveView>>) -> Self {
        let (version, refreshed_at) = (TablesVersion::default(), market.started_at);
        let views = views.into_iter().map(|view| TrackedView { view, version, refreshed_at });
        Self { views: views.collect(), previewed: Vec::new(), market }
    }

    /// Shows the views each op in the blocks that are not final yet.
    async fn preview(&mut self, tx: &mut ReadTx, indexed_block: u32) -> Result<()> {
        let blocks = self.market.feed.reversible().borrow().clone();
        self.previewed.retain(|id| id.number() > indexed_block);
        for block in blocks.iter() {
            if block.number() <= indexed_block || self.previewed.contains(&block.id) {
                continue;
            }
            for transaction in &block.transactions {
                for action in &transaction.actions {
                    let Action::CustomJson(op) = action else { continue };
                    for tracked in &self.views {
                        tracked.view.preview(tx, op, block.time.timestamp()).await?;
                    }
                }
            }
            self.previewed.push(block.id);
        }
        Ok(())
    }
}

impl TrackedView {
    async fn follow(&mut self, tx: &mut ReadTx, version: TablesVersion) -> Result<()> {
        if !version.caught_up {
            self.view.disconnect();
        } else if !self.version.caught_up || version.generation != self.version.generation {
            self.view.reload(tx, version.block).await?;
            self.view.disconnect();
        } else if version != self.version {
            self.view.advance(tx, self.version.block, version.block).await?;
        }
        self.version = version;
        Ok(())
    }

    /// A refresh is due once in each interval, and also when the clock has been set back.
    async fn refresh_if_due(&mut self, tx: &mut ReadTx, now: Timestamp) -> Result<()> {
        if !(self.refreshed_at..self.refreshed_at + self.view.refresh_interval()).contains(&now) {
            self.refreshed_at = now;
            self.view.refresh(tx).await?;
        }
        Ok(())
    }
}
