//! Keeps the feed current while this process is not indexing, because it is paused or because
//! another instance holds the lease.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gangway_chain::{Follower, Pool};
use gangway_core::async_trait;
use gangway_core::db::Database;
use gangway_core::worker::Worker;
use gangway_graphene::BlockId;

use crate::log::cursor::Cursor;
use crate::log::feed::{Feed, Status};
use crate::settings::Settings;

/// Publishes the cursor that another process wrote, such as a command or the lease's holder.
pub(crate) struct CursorWatch {
    pub db: Database,
    pub feed: Feed,
}

#[async_trait]
impl Worker for CursorWatch {
    async fn step(&mut self) -> Result<Duration> {
        self.feed.publish(&Cursor::load(&mut self.db.read().await?).await?);
        Ok(Duration::from_secs(1))
    }
}

/// Takes over when the indexer has missed a few polls. It reads the head, which keeps the lag
/// correct, and the reversible blocks, which the streams preview.
pub(crate) struct HeadWatch {
    settings: Settings,
    pool: Arc<Pool>,
    feed: Feed,
    follower: Follower,
    polls_seen: Option<u64>,
}

impl HeadWatch {
    const POLLS_MISSED: u32 = 3;
    /// If the tables are further behind the head than this, no reversible blocks are read.
    const NEAR: u32 = 100;

    pub(crate) fn new(settings: Settings, pool: Arc<Pool>, feed: Feed) -> Self {
        Self { settings, pool, feed, follower: Follower::new(Self::NEAR), polls_seen: None }
    }

    /// Publishes the reversible blocks. Returns false if the tables are far behind or no quorum
    /// responds.
    async fn peek(&mut self) -> bool {
        let Status { indexed_id, head_block, .. } = *self.feed.status().borrow();
        let is_near = |id: &BlockId| head_block.is_some_and(|it| it <= id.number() + Self::NEAR);
        let Some(cursor) = indexed_id.filter(is_near) else { return false };
        let Ok(progress) = self.follower.poll(&self.pool, cursor).await else { return false };
        self.feed.publish_head(Some(progress.heads.head_number()));
        self.feed.publish_reversible(progress.reversible);
        true
    }
}

#[async_trait]
impl Worker for HeadWatch {
    async fn step(&mut self) -> Result<Duration> {
        let (polls, interval) = (Some(self.feed.polls()), self.settings.poll_interval(&self.pool));
        if std::mem::replace(&mut self.polls_seen, polls) == polls {
            if self.peek().await {
                return Ok(interval);
            }
            self.feed.publish_head(self.pool.heads().await.ok().map(|it| it.head_number()));
        }
        Ok((interval * Self::POLLS_MISSED).max(Duration::from_secs(1)))
    }
}
