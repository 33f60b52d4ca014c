//! The loop behind a running job: when it steps again.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Wake, Worker};
use crate::base::backoff;
use crate::jobs::alert::Alerts;

const WORKER_FAILING: &str = "WORKER-FAILING";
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
            match outcome {
                Ok(_) => self.recovered(std::mem::take(&mut failures), alerts),
                Err(_) => failures += 1,
            }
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

    /// Sends the all-clear, if `failures` in a row have raised an alert.
    pub(super) fn recovered(&self, failures: u32, alerts: &Alerts) {
        if failures >= FAILURES_BEFORE_ALERT {
            alerts.clear_about(WORKER_FAILING, self.name, "the worker is running again");
        }
    }

    /// Reports a failure, and returns how long to back off.
    pub(super) fn failed(&self, error: &anyhow::Error, failures: u32, alerts: &Alerts) -> Duration {
        let error = format!("{error:#}");
        tracing::warn!(worker = self.name, failures, error, "A worker's step failed");
        if failures >= FAILURES_BEFORE_ALERT {
            let message = format!("A worker keeps failing: {error}");
            alerts.raise_about(WORKER_FAILING, self.name, message);
        }
        backoff::doubling(FIRST_RETRY, SLOWEST_RETRY, failures)
    }
}
