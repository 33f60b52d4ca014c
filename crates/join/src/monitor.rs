//! Checks the nodes and the funds at a slow pace, so that trouble is reported before a newcomer
//! meets it. It reads no blocks.

use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::worker::Worker;
use jiff::Timestamp;

use crate::{Desk, alerts};

/// How often a pool that looks unwell is checked again.
const RECHECK: Duration = Duration::from_secs(10);

pub(crate) struct Monitor {
    desk: Desk,
    checked_at: Timestamp,
}

impl Monitor {
    /// Follows a preflight, which was the first check.
    pub(crate) fn new(desk: Desk) -> Self {
        Self { checked_at: desk.context().clock.now(), desk }
    }
}

#[async_trait]
impl Worker for Monitor {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let context = self.desk.context();
        let (now, interval) = (context.clock.now(), context.settings.check_interval);
        if now.duration_since(self.checked_at).unsigned_abs() >= interval
            || !context.pool.looks_healthy()
        {
            self.checked_at = now;
            match context.pool.check().await {
                Ok(heads) if heads.are_current(context.clock.now()) => {
                    // Working out the offer raises the alert for low funds.
                    self.desk.offer().await?;
                }
                Ok(_) => context.alerts.raise(
                    alerts::OUTAGE,
                    "No payments are taken: no quorum of heads is within 30 s of this host's clock",
                ),
                Err(error) => {
                    context
                        .alerts
                        .raise(alerts::OUTAGE, format_args!("No payments are taken: {error}"));
                }
            }
        }
        Ok(interval.min(RECHECK))
    }
}
