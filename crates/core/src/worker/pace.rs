//! The loops behind a running job: when it steps again, and when it renews its lease.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Wake, Worker};
use crate::alert::Alerts;
use crate::backoff;
use crate::lease::{Fence, LOOK_EVERY, Lease, RENEW_EVERY};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
const FAILURES_BEFORE_ALERT: u32 = 5;
const STEP_GRACE: Duration = Duration::from_secs(3);

pub(super) struct Pace {
    pub(super) name: &'static str,
    pub(super) wake: Wake,
    /// Says that what made a step fail may be over.
    pub(super) recovery: Arc<Notify>,
}

impl Pace {
    pub(super) async fn drive(
        &self,
        worker: &mut dyn Worker,
        alerts: &Alerts,
        stop: &CancellationToken,
    ) {
        let mut failures = 0;
        while !stop.is_cancelled() {
            // This step covers every wake so far, so one that is pending is used up.
            pin!(self.wake.0.notified()).enable();
            let recovered = self.recovery.notified();
            let outcome = tokio::select! {
                outcome = worker.step() => outcome,
                () = async { stop.cancelled().await; sleep(STEP_GRACE).await } => return,
            };
            failures = if outcome.is_ok() { 0 } else { failures + 1 };
            let wait = outcome.unwrap_or_else(|error| self.failed(&error, failures, alerts));
            tokio::select! {
                () = sleep(wait) => {}
                // Traffic must not turn a failing step into a busy loop.
                () = self.wake.0.notified(), if failures == 0 => {}
                () = recovered, if failures > 0 => {}
                () = stop.cancelled() => {}
            }
        }
    }

    pub(super) async fn renew(
        &self,
        lease: &mut Lease,
        fence: watch::Sender<Option<Fence>>,
        alerts: &Alerts,
    ) {
        let mut failures = 0;
        loop {
            match lease.hold().await {
                Ok(held) => {
                    let has_changed = fence.send_replace(held) != held;
                    if std::mem::take(&mut failures) > 0 || has_changed {
                        self.recovery.notify_waiters();
                    }
                    if has_changed {
                        tracing::info!(worker = self.name, held = held.is_some(), "Lease changed");
                        self.wake.wake();
                    }
                }
                // The old fence stays: the database judges it at each write.
                Err(error) => {
                    failures += 1;
                    self.failed(&error.into(), failures, alerts);
                }
            }
            let is_held = fence.borrow().is_some();
            sleep(if is_held { RENEW_EVERY } else { LOOK_EVERY }).await;
        }
    }

    /// Reports a failure, and returns how long to back off.
    fn failed(&self, error: &anyhow::Error, failures: u32, alerts: &Alerts) -> Duration {
        let error = format!("{error:#}");
        tracing::warn!(worker = self.name, failures, error, "A worker's step failed");
        if failures >= FAILURES_BEFORE_ALERT {
            let message = format!("A worker keeps failing: {error}");
            alerts.raise_about("WORKER-FAILING", self.name, message);
        }
        backoff::doubling(FIRST_RETRY, SLOWEST_RETRY, failures)
    }
}
