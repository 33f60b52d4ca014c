//! The worker that drains the outbox. A step claims one intent, tries to deliver it, and records
//! the outcome. A handler that fails, hangs or panics affects only that intent, and only the store
//! can fail a step. Claims keep lanes and instances from taking the same intent, so no lease is
//! needed.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::store::{Claim, OutboxStore, Outcome};
use super::{Delivery, Handler, Undelivered};
use crate::base::backoff;
use crate::jobs::alert::Alerts;
use crate::worker::Worker;
use crate::{Clock, Id, Random};

const POLL: Duration = Duration::from_secs(1);
/// How many attempts may start at once. This protects a provider from a burst.
const TURNS: usize = 4;
/// An attempt that takes longer than this releases its permit, and continues without one.
const TURN: Duration = Duration::from_millis(500);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
const CLAIM_TERM: Duration = Duration::from_mins(2);
/// How long an intent is left to instances that have a handler for its channel.
const OTHERS_TURN: SignedDuration = SignedDuration::from_mins(1);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const SLOWEST_RETRY: Duration = Duration::from_hours(1);
const ATTEMPTS_BEFORE_ALERT: u32 = 6;
const FAILED_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);
const PURGE_EVERY: Duration = Duration::from_hours(24);
const MAX_ERROR_CHARS: usize = 300;

/// The handler of each channel.
pub type Handlers = BTreeMap<&'static str, Arc<dyn Handler>>;

/// One lane of the relay. Run clones of it with [`Job::lanes`](crate::worker::Job::lanes): one for
/// each message that may hang at the same time. The lanes share their polls, so an idle lane costs
/// no query.
#[derive(Clone)]
pub struct Relay {
    store: Arc<dyn OutboxStore>,
    handlers: Handlers,
    clock: Clock,
    random: Random,
    alerts: Alerts,
    /// An outcome that has not been stored yet. If it were dropped, the message would be sent
    /// twice.
    unsettled: Option<(Id, u32, Outcome)>,
    lanes: Arc<Lanes>,
}

/// What the clones of a relay share.
struct Lanes {
    turns: Semaphore,
    /// How often a lane has found nothing due.
    empty_looks: AtomicU64,
    purge_at: Mutex<Timestamp>,
}

impl Relay {
    /// A relay for every tenant in `store`.
    pub fn new(
        store: Arc<dyn OutboxStore>,
        handlers: Handlers,
        clock: Clock,
        random: Random,
        alerts: Alerts,
    ) -> Self {
        let lanes = Arc::new(Lanes {
            turns: Semaphore::new(TURNS),
            empty_looks: AtomicU64::new(0),
            purge_at: Mutex::new(Timestamp::MIN),
        });
        Self { store, handlers, clock, random, alerts, unsettled: None, lanes }
    }

    async fn attempt(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        if self.clock.now() >= delivery.expires_at {
            return Err(Undelivered::Refused("it expired before it could be sent".into()));
        }
        let channel = delivery.channel.as_str();
        let Some(handler) = self.handlers.get(channel) else {
            return Err(Undelivered::Later(format!("no sender is configured for `{channel}`")));
        };
        let attempt = AssertUnwindSafe(handler.deliver(delivery)).catch_unwind();
        match timeout(ATTEMPT_TIMEOUT, attempt).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Undelivered::Refused("the handler panicked".into())),
            Err(_) => Err(Undelivered::Later("no answer within 30 s".into())),
        }
    }

    fn judge(&self, delivery: &Delivery, result: Result<(), Undelivered>) -> Outcome {
        let Delivery { id, channel, attempt, expires_at, .. } = delivery;
        let Err(failure) = result else {
            tracing::info!(intent.id = %id, channel, attempt, "Delivered a message");
            return Outcome::Delivered;
        };
        let delay = backoff::jittered(FIRST_RETRY, SLOWEST_RETRY, *attempt, &self.random);
        let retry_at = Some(self.clock.after(delay))
            .filter(|at| at < expires_at && matches!(failure, Undelivered::Later(_)));
        let error = one_line(&failure.to_string());
        tracing::warn!(intent.id = %id, channel, attempt, error, "A message was not delivered");
        if retry_at.is_none() {
            let message = format!("Gave up on the message {id}: {error}. See `outbox list`");
            self.alerts.raise_about("OUTBOX-FAILED", channel, message);
        } else if *attempt == ATTEMPTS_BEFORE_ALERT {
            let message = format!("The message {id} keeps failing: {error}");
            self.alerts.raise_about("OUTBOX-DELAYED", channel, message);
        }
        Outcome::Failed { error, retry_at }
    }

    async fn settle(&mut self) -> anyhow::Result<()> {
        if let Some((id, attempt, outcome)) = &self.unsettled {
            self.store.settle(*id, *attempt, outcome).await?;
            self.unsettled = None;
        }
        Ok(())
    }

    async fn purge(&self, now: Timestamp) -> anyhow::Result<()> {
        if now >= *self.lanes.purge_at.lock() {
            if self.store.depth().await?.failed > 0 {
                self.store.purge(now.checked_sub(FAILED_KEPT)?).await?;
            }
            *self.lanes.purge_at.lock() = self.clock.after(PURGE_EVERY);
        }
        Ok(())
    }

    /// Idle lanes wake together, on the full second, so that one poll serves them all.
    fn until_next_look(&self) -> Duration {
        let past = self.clock.now().subsec_millisecond().unsigned_abs();
        POLL.saturating_sub(Duration::from_millis(past.into()))
    }
}

#[async_trait]
impl Worker for Relay {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        self.settle().await?;
        let lanes = self.lanes.clone();
        let empty_looks = lanes.empty_looks.load(Relaxed);
        // After a long wait, an attempt could begin well after the job was told to stop.
        let Ok(turn) = timeout(POLL, lanes.turns.acquire()).await else {
            return Ok(Duration::ZERO);
        };
        if lanes.empty_looks.load(Relaxed) != empty_looks {
            return Ok(self.until_next_look());
        }
        let now = self.clock.now();
        let claim = Claim {
            channels: &self.handlers.keys().copied().collect::<Vec<_>>(),
            now,
            unclaimed_since: now.checked_sub(OTHERS_TURN)?,
            until: self.clock.after(CLAIM_TERM),
        };
        let Some(delivery) = self.store.claim(&claim).await? else {
            lanes.empty_looks.fetch_add(1, Relaxed);
            return self.purge(now).await.map(|()| self.until_next_look());
        };
        let result = {
            let mut attempt = pin!(self.attempt(&delivery));
            let prompt = timeout(TURN, &mut attempt).await;
            drop(turn);
            match prompt {
                Ok(result) => result,
                Err(_) => attempt.await,
            }
        };
        self.unsettled = Some((delivery.id, delivery.attempt, self.judge(&delivery, result)));
        self.settle().await.map(|()| Duration::ZERO)
    }
}

/// A provider wrote part of this text, and it goes to the database and the operator's terminal.
fn one_line(error: &str) -> String {
    error.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_ERROR_CHARS).collect()
}
