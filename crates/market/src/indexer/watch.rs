//! Keeps the feed current while this process is not indexing, because it is paused or because
//! another instance holds the lease.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gangway_chain::Follower;
use gangway_core::async_trait;
use gangway_core::worker::Worker;
use gangway_graphene::BlockId;

use crate::features::MarketState;
use crate::log::cursor::Cursor;
use crate::log::feed::Status;

/// Publishes the cursor that another process wrote, such as a command or the lease's holder.
pub(crate) struct CursorWatch(pub Arc<MarketState>);

#[async_trait]
impl Worker for CursorWatch {
    async fn step(&mut self) -> Result<Duration> {
        self.0.feed.publish(&Cursor::load(&mut self.0.db.read().await?).await?);
        Ok(Duration::from_secs(1))
    }
}

/// Takes over when the indexer has missed a few polls. It reads the head, which keeps the lag
/// correct, and the reversible blocks, which the streams preview.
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
        self.market.feed.publish_head(Some(progress.heads.head_number()));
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
            self.market
                .feed
                .publish_head(self.market.pool.heads().await.ok().map(|it| it.head_number()));
        }
        Ok((interval * Self::POLLS_MISSED).max(Duration::from_secs(1)))
    }
}
