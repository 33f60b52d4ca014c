//! Background work. A worker exposes one `step`, which never spawns or sleeps; a [`Job`] loops over
//! it in production, and a test calls it by hand. A step may be cut off at any `await`, as by a
//! crash, and must leave the database fit to go on from.

mod leased;
mod pace;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::leased::Leased;
use self::pace::Pace;
use crate::db::Database;
use crate::jobs::alert::Alerts;
use crate::lease::{Fence, Lease};

/// Work that every instance does for itself.
#[async_trait]
pub trait Worker: Send + 'static {
    /// Does a bounded piece of work, and returns how long to wait before the next.
    async fn step(&mut self) -> anyhow::Result<Duration>;
}

/// Work that one instance does for all.
#[async_trait]
pub trait LeasedWorker: Send + 'static {
    /// As [`Worker::step`]. Write only through [`write_fenced`](crate::db::Database::write_fenced).
    /// If `fence` differs from the last step's, another instance may have worked in between.
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration>;
}

/// Cuts a worker's wait short. A call during a step is kept, so that no news is missed.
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

/// A worker, with the terms on which it runs.
#[must_use]
pub struct Job {
    pace: Pace,
    work: Work,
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
        self.pace.name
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
        Self { pace: Pace { name, wake: Wake::new(), recovery: Arc::default() }, work }
    }

    /// Lets `wake` cut this job's waits short.
    pub fn woken_by(mut self, wake: &Wake) -> Self {
        self.pace.wake = wake.clone();
        self
    }

    /// Lets the return of `db` from an outage end this job's wait after a failed step.
    pub fn recovering_with(self, db: &Database) -> Self {
        let recovery = self.pace.recovery.clone();
        db.on_reconnect(move || recovery.notify_waiters());
        self
    }

    /// Steps until the worker asks to wait or `budget` is spent: for a host that runs nothing
    /// between requests. A leased job is refused, since nothing there would renew its lease.
    pub async fn drain(&mut self, budget: Duration) -> anyhow::Result<Drained> {
        let Work::Local(lanes) = &mut self.work else {
            anyhow::bail!("the job `{}` needs a lease, so it cannot run on call", self.pace.name);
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
        let Self { pace, work } = self;
        match work {
            Work::Local(mut lanes) => {
                join_all(lanes.iter_mut().map(|lane| pace.drive(&mut **lane, &alerts, &stop)))
                    .await;
            }
            Work::Leased(leased) => leased.run(&pace, &alerts, &stop).await,
        }
    }
}
