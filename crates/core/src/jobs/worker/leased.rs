//! Runs a worker under a lease: one loop steps while the lease is held, and another renews it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::pace::Pace;
use super::{LeasedWorker, Worker};
use crate::jobs::alert::Alerts;
use crate::lease::{Fence, LOOK_EVERY, Lease, RENEW_EVERY};

/// How long a holder may be unable to work before it offers its lease to others.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a failed step counts against an instance, unless a later step succeeds.
const FAILURE_MEMORY: Duration = Duration::from_mins(1);

pub(super) struct Leased {
    pub lease: Lease,
    pub worker: Box<dyn LeasedWorker>,
    pub can_work: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Leased {
    pub(super) async fn run(self, pace: &Pace, alerts: &Alerts, stop: &CancellationToken) {
        let Self { mut lease, worker, can_work } = self;
        let (sender, fence) = watch::channel(None);
        let failed_at = Arc::new(Mutex::new(None));
        let mut worker = WhileHeld { worker, fence, failed_at: failed_at.clone() };
        let can_work =
            || can_work() && failed_at.lock().is_none_or(|at| at.elapsed() > FAILURE_MEMORY);
        tokio::select! {
            () = pace.drive(&mut worker, alerts, stop) => {}
            () = renew(pace, &mut lease, sender, can_work, alerts) => {}
        }
        if let Err(error) = lease.release().await {
            tracing::warn!(worker = pace.name, %error, "The lease is left to expire");
        }
    }
}

async fn renew(
    pace: &Pace,
    lease: &mut Lease,
    fence: watch::Sender<Option<Fence>>,
    can_work: impl Fn() -> bool,
    alerts: &Alerts,
) {
    let (mut failures, mut unable_since) = (0, None);
    loop {
        unable_since = (!can_work()).then(|| unable_since.unwrap_or_else(Instant::now));
        let patience = if fence.borrow().is_some() { PATIENCE } else { Duration::ZERO };
        match lease.hold_if_fit(unable_since.is_none_or(|at| at.elapsed() < patience)).await {
            Ok(held) => {
                let has_changed = fence.send_replace(held) != held;
                if failures > 0 || has_changed {
                    pace.recovery.notify_waiters();
                }
                pace.recovered(std::mem::take(&mut failures), alerts);
                if has_changed {
                    tracing::info!(worker = pace.name, held = held.is_some(), "Lease changed");
                    pace.wake.wake();
                }
            }
            // The old fence stays: the database judges it at each write.
            Err(error) => {
                failures += 1;
                pace.failed(&error.into(), failures, alerts);
            }
        }
        let is_held = fence.borrow().is_some();
        sleep(if is_held { RENEW_EVERY } else { LOOK_EVERY }).await;
    }
}

struct WhileHeld {
    worker: Box<dyn LeasedWorker>,
    fence: watch::Receiver<Option<Fence>>,
    /// When the last step failed, if it did.
    failed_at: Arc<Mutex<Option<Instant>>>,
}

#[async_trait]
impl Worker for WhileHeld {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let Some(fence) = *self.fence.borrow() else { return Ok(RENEW_EVERY) };
        let outcome = self.worker.step(&fence).await;
        *self.failed_at.lock() = outcome.is_err().then(Instant::now);
        outcome
    }
}
