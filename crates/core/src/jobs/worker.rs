//! Background work. A worker has one `step`, which never spawns or sleeps. In production a [`Job`]
//! loops over it, and a test calls it directly. A step may be cancelled at any `await`, as by a
//! crash, and the next step must be able to continue from what the database then holds.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::alert::Alerts;
use crate::Clock;
use crate::base::backoff;
use crate::base::clock::Timer;
use crate::db::Database;
use crate::lease::{Fence, LOOK_EVERY, Lease, RENEW_EVERY};

/// Work that every instance does for itself.
#[async_trait]
pub trait Worker: Send + 'static {
    /// Does a bounded piece of work, and returns how long to wait before the next.
    ///
    /// # Errors
    ///
    /// The [`Job`] logs an error, and retries the step after a back-off.
    async fn step(&mut self) -> anyhow::Result<Duration>;
}

/// Work that one instance does for all.
#[async_trait]
pub trait LeasedWorker: Send + 'static {
    /// As [`Worker::step`]. Write only through [`write_fenced`](crate::db::Database::write_fenced).
    /// If `fence` differs from the last step's, another instance may have worked in between.
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration>;
}

/// Ends a worker's wait early. A call during a step is remembered, so that no change is missed.
#[derive(Clone, Debug, Default)]
pub struct Wake(Arc<Notify>);

impl Wake {
    /// A handle for one worker.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks for a step soon.
    pub fn wake(&self) {
        self.0.notify_one();
    }
}

/// A worker, with the rules for running it.
#[must_use]
pub struct Job {
    step_loop: StepLoop,
    work: Work,
    /// Made before the job runs, so that a skip of the clock waits for its first step.
    timer: Timer,
}

/// What [`Job::drain`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Drained {
    /// How many steps it took.
    pub steps: u64,
    /// Whether it ran out of time before it ran out of work.
    pub more: bool,
}

enum Work {
    Local(Vec<Box<dyn Worker>>),
    Leased(Leased),
}

impl Job {
    /// Runs `worker` on every instance.
    pub fn local(name: &'static str, worker: impl Worker) -> Self {
        Self::new(name, Work::Local(vec![Box::new(worker)]))
    }

    /// Runs `lanes` clones of `worker` side by side on every instance, each at its own pace.
    pub fn lanes(name: &'static str, lanes: usize, worker: impl Worker + Clone) -> Self {
        let lanes = (0..lanes.max(1)).map(|_| Box::new(worker.clone()) as Box<dyn Worker>);
        Self::new(name, Work::Local(lanes.collect()))
    }

    /// What the log and the boot manifest call it.
    pub fn name(&self) -> &'static str {
        self.step_loop.name
    }

    /// Runs `worker` while this instance holds `lease`, which is renewed through steps and waits.
    /// If its steps keep failing, or this host's clock is wrong, another instance may take over.
    pub fn leased(name: &'static str, lease: Lease, worker: impl LeasedWorker) -> Self {
        Self::leased_if(name, lease, worker, || true)
    }

    /// As [`Job::leased`], but while `can_work` is false, the job is left to any instance where it
    /// is true. It is asked every few seconds, whether or not this instance holds the lease.
    pub fn leased_if(
        name: &'static str,
        lease: Lease,
        worker: impl LeasedWorker,
        can_work: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        let (worker, can_work) = (Box::new(worker), Box::new(can_work));
        Self::new(name, Work::Leased(Leased { lease, worker, can_work }))
    }

    fn new(name: &'static str, work: Work) -> Self {
        let (wake, recovery, clock) = (Wake::new(), Arc::default(), Clock::system());
        Self { timer: clock.timer(), step_loop: StepLoop { name, wake, recovery, clock }, work }
    }

    /// Shortens its waits by what `clock` [skips](crate::SkippingClock::skip).
    pub fn on_clock(mut self, clock: &Clock) -> Self {
        (self.timer, self.step_loop.clock) = (clock.timer(), clock.clone());
        self
    }

    /// Lets `wake` cut this job's waits short.
    pub fn woken_by(mut self, wake: &Wake) -> Self {
        self.step_loop.wake = wake.clone();
        self
    }

    /// Retries a failed step at once when `db` comes back from an outage.
    pub fn recovering_with(self, db: &Database) -> Self {
        let recovery = self.step_loop.recovery.clone();
        db.on_reconnect(move || recovery.notify_waiters());
        self
    }

    /// Runs steps until the worker asks to wait or `budget` is spent. It is for a host that runs
    /// nothing between requests.
    ///
    /// # Errors
    ///
    /// If a step fails, or if this is a leased job, whose lease such a host could not renew.
    pub async fn drain(&mut self, budget: Duration) -> anyhow::Result<Drained> {
        let Work::Local(lanes) = &mut self.work else {
            anyhow::bail!(
                "the job `{}` needs a lease, so it cannot run on call",
                self.step_loop.name
            );
        };
        let (until, mut total) = (Instant::now() + budget, Drained::default());
        let lanes = lanes.iter_mut().map(|lane| async move {
            let mut steps = 1;
            while lane.step().await?.is_zero() {
                if Instant::now() >= until {
                    return Ok(Drained { steps, more: true });
                }
                steps += 1;
            }
            anyhow::Ok(Drained { steps, more: false })
        });
        for lane in join_all(lanes).await {
            let lane = lane?;
            total = Drained { steps: total.steps + lane.steps, more: total.more || lane.more };
        }
        Ok(total)
    }

    /// Steps until `stop`, gives a step under way 3 s to finish, and releases the lease.
    ///
    /// A failed step is retried after 1 s, doubling to 30 s. From the fifth failure in a row, the
    /// alert `WORKER-FAILING` is raised, and the next step that succeeds clears it.
    pub async fn run(self, alerts: Alerts, stop: CancellationToken) {
        let Self { step_loop, work, timer } = self;
        match work {
            Work::Local(mut lanes) => {
                let timers = vec![timer; lanes.len()];
                let lanes = lanes.iter_mut().zip(timers);
                join_all(lanes.map(|(lane, it)| step_loop.drive(&mut **lane, it, &alerts, &stop)))
                    .await;
            }
            // This future is large, and would be copied onto the stack of each caller.
            Work::Leased(leased) => Box::pin(leased.run(&step_loop, timer, &alerts, &stop)).await,
        }
    }
}

const WORKER_FAILING: &str = "WORKER-FAILING";
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
const FAILURES_BEFORE_ALERT: u32 = 5;
const STEP_GRACE: Duration = Duration::from_secs(3);

/// Decides when a running job steps again.
struct StepLoop {
    name: &'static str,
    wake: Wake,
    /// Signals that the cause of a failed step may be gone.
    recovery: Arc<Notify>,
    clock: Clock,
}

impl StepLoop {
    async fn drive(
        &self,
        worker: &mut dyn Worker,
        mut timer: Timer,
        alerts: &Alerts,
        stop: &CancellationToken,
    ) {
        let mut failures = 0;
        while !stop.is_cancelled() {
            // This step covers every wake so far, so a pending wake is consumed here.
            pin!(self.wake.0.notified()).enable();
            let (recovered, from_this_step) = (self.recovery.notified(), self.clock.timer());
            let outcome = tokio::select! {
                outcome = worker.step() => outcome,
                () = async { stop.cancelled().await; sleep(STEP_GRACE).await } => return,
            };
            match outcome {
                Ok(_) => self.recovered(std::mem::take(&mut failures), alerts),
                Err(_) => failures += 1,
            }
            let wait = outcome.unwrap_or_else(|error| self.failed(&error, failures, alerts));
            // A worker with more to do has not caught up with the clock yet.
            if !wait.is_zero() {
                timer = from_this_step;
            }
            tokio::select! {
                () = timer.sleep(wait) => {}
                // Traffic must not turn a failing step into a busy loop.
                () = self.wake.0.notified(), if failures == 0 => {}
                () = recovered, if failures > 0 => {}
                () = stop.cancelled() => {}
            }
        }
    }

    /// Sends the all-clear, if `failures` in a row have raised an alert.
    fn recovered(&self, failures: u32, alerts: &Alerts) {
        if failures >= FAILURES_BEFORE_ALERT {
            alerts.clear_about(WORKER_FAILING, self.name, "the worker is running again");
        }
    }

    /// Reports a failure, and returns how long to back off.
    fn failed(&self, error: &anyhow::Error, failures: u32, alerts: &Alerts) -> Duration {
        let error = format!("{error:#}");
        tracing::warn!(worker = self.name, failures, error, "A worker's step failed");
        if failures >= FAILURES_BEFORE_ALERT {
            let message = format!("A worker keeps failing: {error}");
            alerts.raise_about(WORKER_FAILING, self.name, message);
        }
        backoff::doubling(FIRST_RETRY, SLOWEST_RETRY, failures)
    }
}

/// How long a holder may be unable to work before it offers its lease to others.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a failed step counts against an instance, unless a later step succeeds.
const FAILURE_MEMORY: Duration = Duration::from_mins(1);

/// Runs a worker under a lease. One loop steps while the lease is held, and another renews it.
struct Leased {
    lease: Lease,
    worker: Box<dyn LeasedWorker>,
    can_work: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Leased {
    async fn run(
        self,
        step_loop: &StepLoop,
        timer: Timer,
        alerts: &Alerts,
        stop: &CancellationToken,
    ) {
        let Self { mut lease, worker, can_work } = self;
        let (sender, fence) = watch::channel(None);
        let failed_at = Arc::new(Mutex::new(None));
        let mut worker = WhileHeld { worker, fence, failed_at: failed_at.clone() };
        let can_work =
            || can_work() && failed_at.lock().is_none_or(|at| at.elapsed() > FAILURE_MEMORY);
        tokio::select! {
            () = step_loop.drive(&mut worker, timer.clone(), alerts, stop) => {}
            () = renew(step_loop, &mut lease, sender, can_work, Some(timer), alerts) => {}
        }
        if let Err(error) = lease.release().await {
            tracing::warn!(worker = step_loop.name, %error, "Could not release the lease, so it will expire by itself");
        }
    }
}

/// `until_first_try` keeps the clock from skipping before the worker can have its lease.
async fn renew(
    step_loop: &StepLoop,
    lease: &mut Lease,
    fence: watch::Sender<Option<Fence>>,
    can_work: impl Fn() -> bool,
    mut until_first_try: Option<Timer>,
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
                    step_loop.recovery.notify_waiters();
                }
                step_loop.recovered(std::mem::take(&mut failures), alerts);
                if has_changed {
                    tracing::info!(worker = step_loop.name, held = held.is_some(), "Lease changed");
                    step_loop.wake.wake();
                }
            }
            // The old fence is kept, since the database checks it at each write.
            Err(error) => {
                failures += 1;
                step_loop.failed(&error.into(), failures, alerts);
            }
        }
        drop(until_first_try.take());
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
