//! Keeps the feed true while this process's indexer does not: it may be paused, or another instance
//! may hold its lease.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gangway_chain::Pool;
use gangway_core::async_trait;
use gangway_core::db::Database;
use gangway_core::worker::Worker;

use crate::cursor::Cursor;
use crate::{Feed, Settings};

/// Tells this process's readers what another process wrote: a command, or the lease's holder.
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

/// Asks for the head when the indexer has missed a few polls, so that the lag goes on being true.
pub(crate) struct HeadWatch {
    settings: Settings,
    pool: Arc<Pool>,
    feed: Feed,
    polls_seen: Option<u64>,
}

impl HeadWatch {
    const POLLS_MISSED: u32 = 3;

    pub(crate) fn new(settings: Settings, pool: Arc<Pool>, feed: Feed) -> Self {
        Self { settings, pool, feed, polls_seen: None }
    }
}

#[async_trait]
impl Worker for HeadWatch {
    async fn step(&mut self) -> Result<Duration> {
        let polls = Some(self.feed.polls());
        if std::mem::replace(&mut self.polls_seen, polls) == polls {
            self.feed.publish_head(self.pool.heads().await.ok().map(|it| it.head_number()));
        }
        let patience = self.settings.poll_interval(&self.pool) * Self::POLLS_MISSED;
        Ok(patience.max(Duration::from_secs(1)))
    }
}
