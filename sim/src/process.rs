//! A process's connections and workers, which a crash destroys.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use gangway_core::db::{Database, DbError};
use gangway_core::lease::{Fence, Lease};
use gangway_core::worker::LeasedWorker;
use gangway_graphene::ChainTime;
use tokio::sync::Mutex;

use crate::faults::{Interrupter, Interruption, is_injected};
use crate::judge::{Rule, Verdict};
use crate::world::World;

/// More than any catch-up needs. Production would repeat a step that asks for no wait without end.
const MAX_STEPS_IN_A_ROW: u32 = 2_000;

pub(crate) struct Process {
    pub db: Database,
    /// This one lease is used for all its workers.
    lease: Lease,
    fence: Option<Fence>,
    workers: Vec<Worker>,
    is_expected: fn(&anyhow::Error) -> bool,
}

struct Worker {
    name: &'static str,
    state: Arc<Mutex<dyn LeasedWorker>>,
    paused: Option<BoxFuture<'static, anyhow::Result<Duration>>>,
    due: ChainTime,
    /// The shortest wait between two steps, in seconds.
    rest: u32,
}

impl Process {
    /// `is_expected` says which errors of its steps break no rule, besides those that were
    /// injected.
    pub(crate) fn new(
        db: Database,
        lease: &'static str,
        is_expected: fn(&anyhow::Error) -> bool,
        world: &World,
    ) -> Self {
        let lease = Lease::new(lease, db.clone(), world.host_clock.clock());
        Self { db, lease, fence: None, workers: Vec::new(), is_expected }
    }

    /// Adds a worker that waits at least `rest` seconds, unless it asks for no wait at all.
    pub(crate) fn add(&mut self, name: &'static str, worker: impl LeasedWorker, rest: u32) {
        let state = Arc::new(Mutex::new(worker));
        self.workers.push(Worker { name, state, paused: None, due: ChainTime::default(), rest });
    }

    /// Steps each worker that is due. Returns the most severe interruption.
    pub(crate) async fn work(
        &mut self,
        world: &World,
        interrupter: &Interrupter,
    ) -> Verdict<Option<Interruption>> {
        if self.fence.is_none() {
            match interrupter.drive("the lease", false, std::pin::pin!(self.lease.hold())).await {
                Ok(held) => self.fence = held.ok().flatten(),
                Err(crash) => return Ok(Some(crash)),
            }
        }
        let Some(fence) = self.fence else { return Ok(None) };
        let mut interrupted = None;
        for worker in &mut self.workers {
            match worker.work(fence, self.is_expected, world, interrupter).await? {
                Some(Interruption::Crash) => return Ok(Some(Interruption::Crash)),
                pause => interrupted = interrupted.or(pause),
            }
        }
        Ok(interrupted)
    }

    /// Holds every worker still until `moment`, as SIGSTOP would.
    pub(crate) fn freeze_until(&mut self, moment: ChainTime) {
        self.workers.iter_mut().for_each(|worker| worker.due = moment);
    }

    pub(crate) async fn kill(self) {
        // A paused step may hold a connection, which closing would wait for.
        drop(self.workers);
        self.db.close().await;
    }
}

impl Worker {
    async fn work(
        &mut self,
        fence: Fence,
        is_expected: fn(&anyhow::Error) -> bool,
        world: &World,
        interrupter: &Interrupter,
    ) -> Verdict<Option<Interruption>> {
        for _ in 0..MAX_STEPS_IN_A_ROW {
            if world.now() < self.due {
                return Ok(None);
            }
            let state = self.state.clone();
            let fresh = async move { state.lock().await.step(&fence).await };
            let mut step = self.paused.take().unwrap_or_else(|| Box::pin(fresh));
            let seconds = match interrupter.drive(self.name, true, step.as_mut()).await {
                Ok(Ok(Duration::ZERO)) => 0,
                Ok(Ok(wait)) => u32::try_from(wait.as_secs()).unwrap_or(u32::MAX).max(self.rest),
                Ok(Err(error)) if is_injected(&error) || is_expected(&error) => 1,
                Ok(Err(error)) if matches!(error.downcast_ref(), Some(DbError::LeaseLost(_))) => 1,
                Ok(Err(error)) => {
                    return Rule::NoSurprise.broken(None, format_args!("{}: {error:#}", self.name));
                }
                Err(interruption) => {
                    self.paused = Some(step);
                    self.due = world.after(interrupter.rng.pick(&[1, 1, 10, 60]));
                    return Ok(Some(interruption));
                }
            };
            self.due = world.after(seconds);
        }
        Rule::AllEnds.broken(None, format_args!("{} steps without end", self.name))
    }
}
