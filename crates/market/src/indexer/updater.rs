//! The jobs that keep the views and the feed current, whichever process writes the tables.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gangway_chain::{Action, Follower};
use gangway_core::db::ReadTx;
use gangway_core::worker::Worker;
use gangway_core::{Timestamp, async_trait};
use gangway_graphene::BlockId;

use crate::features::fees::external;
use crate::features::{LiveView, MarketState};
use crate::log::feed::Status;
use crate::log::{Cursor, TablesVersion};

/// How soon a write by another process is noticed. If nothing changed, a step reads one row.
const STEP_EVERY: Duration = Duration::from_millis(200);

/// Keeps the features' [`LiveView`]s in step with the tables. Each step reads one snapshot of the
/// database, so all views show the same block.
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
        let TablesVersion { block, fee_revision, .. } = version;
        let has_only_advanced = version == TablesVersion { block, fee_revision, ..self.version };
        if !version.caught_up {
            self.view.disconnect();
        } else if !has_only_advanced {
            self.view.reload(tx, version.block).await?;
            self.view.disconnect();
        } else if version != self.version {
            self.view.advance(tx, self.version.block, version.block).await?;
            if fee_revision != self.version.fee_revision {
                let orders = external::verified_since(tx, self.version.fee_revision).await?;
                self.view.fees_verified(tx, &orders).await?;
            }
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

/// Publishes the cursor that another process wrote, such as a command or the lease's holder.
pub(crate) struct CursorWatch(pub Arc<MarketState>);

#[async_trait]
impl Worker for CursorWatch {
    async fn step(&mut self) -> Result<Duration> {
        self.0.feed.publish(&Cursor::load(&mut self.0.db.read().await?).await?);
        Ok(Duration::from_secs(1))
    }
}

/// Takes over when the indexer has missed a few polls, because it is paused or another instance
/// holds the lease. It reads the head, which keeps the lag correct, and the reversible blocks,
/// which the streams preview.
pub(crate) struct HeadWatch {
    market: Arc<MarketState>,
    follower: Follower,
    polls_seen: Option<u64>,
}

impl HeadWatch {
    const POLLS_MISSED: u32 = 3;
    /// If the tables are further behind the head than this, no reversible blocks are read.
    const NEAR: u32 = 100;

    pub(crate) fn new(market: Arc<MarketState>) -> Self {
        Self { market, follower: Follower::new(Self::NEAR), polls_seen: None }
    }

    /// Publishes the reversible blocks. Returns false if the tables are far behind or no quorum
    /// responds.
    async fn peek(&mut self) -> bool {
        let Status { indexed_id, head_block, .. } = *self.market.feed.status().borrow();
        let is_near = |id: &BlockId| head_block.is_some_and(|it| it <= id.number() + Self::NEAR);
        let Some(cursor) = indexed_id.filter(is_near) else { return false };
        let Ok(progress) = self.follower.poll(&self.market.pool, cursor).await else {
            return false;
        };
        self.market.feed.publish_head(progress.heads.head_number());
        self.market.feed.publish_reversible(progress.reversible);
        true
    }
}

#[async_trait]
impl Worker for HeadWatch {
    async fn step(&mut self) -> Result<Duration> {
        let (polls, interval) =
            (Some(self.market.feed.polls()), self.market.settings.poll_interval(&self.market.pool));
        if std::mem::replace(&mut self.polls_seen, polls) == polls {
            if self.peek().await {
                return Ok(interval);
            }
            match self.market.pool.heads().await {
                Ok(heads) => self.market.feed.publish_head(heads.head_number()),
                Err(_) => self.market.feed.publish_cut_off(self.market.clock.now()),
            }
        }
        Ok((interval * Self::POLLS_MISSED).max(Duration::from_secs(1)))
    }
}
