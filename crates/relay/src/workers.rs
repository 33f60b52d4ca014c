//! The relay's background work.

pub(crate) mod notifier;
pub(crate) mod rewarder;

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::worker::Worker;

use crate::service::RelayState;
use crate::store;

/// Deletes the rows that no limit counts any more.
pub(crate) struct Cleaner(pub Arc<RelayState>);

#[async_trait]
impl Worker for Cleaner {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let (db, now) = (&self.0.db, self.0.clock.now());
        if store::has_expired_rows(&mut db.read().await?, now).await? {
            let mut tx = db.write().await?;
            store::delete_expired_rows(&mut tx, now).await?;
            tx.commit().await?;
        }
        Ok(Duration::from_mins(1))
    }
}
