//! The worker that drains the outbox. A step claims one intent, tries to deliver it, and records
//! the outcome. A handler that fails, hangs or panics affects only that intent, and only the store
//! can fail a step. Claims keep lanes and instances from taking the same intent, so no lease is
//! needed.
//!
//! An outage of a provider is no fault of the messages, so their waits do not grow. They all stay
//! due, and the relay takes only one of that channel every few seconds until the provider is back.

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

use super::{Delivery, Depth, Handler, Undelivered};
use crate::base::backoff;
use crate::db::{Database, DbError, ReadTx, Sql};
use crate::jobs::alert::Alerts;
use crate::worker::Worker;
use crate::{Clock, Id, Random, sql};

const POLL: Duration = Duration::from_secs(1);
/// How many attempts may start at once. This protects a provider from a burst.
const TURNS: usize = 4;
/// An attempt that takes longer than this releases its permit, and continues without one.
const TURN: Duration = Duration::from_millis(500);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(100);
const CLAIM_TERM: Duration = Duration::from_mins(2);
/// How long an intent is left to instances that have a handler for its channel.
const OTHERS_TURN: SignedDuration = SignedDuration::from_mins(1);
const FIRST_RETRY: Duration = Duration::from_secs(5);
/// The wait for a handler that no instance has.
const UNHANDLED_RETRY: Duration = Duration::from_hours(1);
const OUTAGE_BEFORE_ALERT: SignedDuration = SignedDuration::from_mins(2);
/// An outage that no attempt has met for this long has no more messages that wait for its end.
const OUTAGE_FORGOTTEN: SignedDuration = SignedDuration::from_mins(1);
const DELAYED: &str = "OUTBOX-DELAYED";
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
    /// The channels whose providers are unavailable.
    outages: Mutex<BTreeMap<String, Outage>>,
}

struct Outage {
    since: Timestamp,
    /// No message of the channel is taken before this.
    paused_until: Timestamp,
    error: String,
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
            outages: Mutex::default(),
        });
        Self { store, handlers, clock, random, alerts, unsettled: None, lanes }
    }

    /// Each channel whose provider is unavailable to this process, with the latest error.
    pub fn outages(&self) -> Vec<(String, String)> {
        let (now, outages) = (self.clock.now(), self.lanes.outages.lock());
        let is_current =
            |outage: &Outage| now.duration_since(outage.paused_until) < OUTAGE_FORGOTTEN;
        let current = outages.iter().filter(|(_, outage)| is_current(outage));
        current.map(|(channel, outage)| (channel.clone(), outage.error.clone())).collect()
    }

    fn paused_channels(&self, now: Timestamp) -> Vec<String> {
        let outages = self.lanes.outages.lock();
        let paused = outages.iter().filter(|(_, outage)| outage.paused_until > now);
        paused.map(|(channel, _)| channel.clone()).collect()
    }

    async fn attempt(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        if self.clock.now() >= delivery.expires_at {
            return Err(Undelivered::Refused("it expired before it could be sent".into()));
        }
        let channel = delivery.channel.as_str();
        let Some(handler) = self.handlers.get(channel) else {
            return Err(Undelivered::Later(format!("no sender is configured for `{channel}`")));
        };
        // A provider that hangs must not be given more messages while this one finds out.
        if let Some(outage) = self.lanes.outages.lock().get_mut(channel) {
            outage.paused_until = self.clock.after(FIRST_RETRY);
        }
        let attempt = AssertUnwindSafe(handler.deliver(delivery)).catch_unwind();
        let result = match timeout(ATTEMPT_TIMEOUT, attempt).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Undelivered::Refused("the handler panicked".into())),
            Err(_) => Err(Undelivered::Later(format!("no answer within {ATTEMPT_TIMEOUT:?}"))),
        };
        match &result {
            Err(Undelivered::Unavailable(error)) => self.pause(channel, one_line(error)),
            _ => self.resume(channel),
        }
        result
    }

    fn pause(&self, channel: &str, error: String) {
        let (now, mut outages) = (self.clock.now(), self.lanes.outages.lock());
        let since = outages.get(channel).map_or(now, |outage| outage.since);
        if now.duration_since(since) >= OUTAGE_BEFORE_ALERT {
            self.alerts.raise_about(DELAYED, channel, format!("No message can be sent: {error}"));
        }
        let paused_until = self.clock.after(FIRST_RETRY);
        outages.insert(channel.to_owned(), Outage { since, paused_until, error });
    }

    fn resume(&self, channel: &str) {
        if self.lanes.outages.lock().remove(channel).is_some() {
            self.alerts.clear_about(DELAYED, channel, "the provider answers again");
        }
    }

    fn judge(&self, delivery: &Delivery, result: Result<(), Undelivered>) -> Outcome {
        let Delivery { id, channel, attempt, expires_at, .. } = delivery;
        let Err(failure) = result else {
            tracing::info!(intent.id = %id, channel, attempt, "Delivered a message");
            return Outcome::Delivered;
        };
        let slowest =
            self.handlers.get(&**channel).map_or(UNHANDLED_RETRY, |it| it.slowest_retry());
        let delay = match failure {
            Undelivered::Later(_) => {
                Some(backoff::jittered(FIRST_RETRY, slowest, *attempt, &self.random))
            }
            Undelivered::Unavailable(_) => Some(FIRST_RETRY),
            Undelivered::Refused(_) => None,
        };
        let retry_at = delay.map(|delay| self.clock.after(delay)).filter(|at| at < expires_at);
        let error = one_line(&failure.to_string());
        tracing::warn!(intent.id = %id, channel, attempt, error, "A message was not delivered");
        if retry_at.is_none() {
            let message = format!("Gave up on the message {id}: {error}. See `outbox list`");
            self.alerts.raise_about("OUTBOX-FAILED", channel, message);
        } else if *attempt == ATTEMPTS_BEFORE_ALERT && matches!(failure, Undelivered::Later(_)) {
            let message = format!("The message {id} keeps failing: {error}");
            self.alerts.raise_about(DELAYED, channel, message);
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
            paused: &self.paused_channels(now),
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

/// Every tenant's undelivered intents.
#[async_trait]
pub trait OutboxStore: Send + Sync + 'static {
    /// Takes the intent that has been due the longest, counts an attempt, and hides it from other
    /// callers until `claim.until`. It passes over an intent whose recipient has an earlier one
    /// that is neither scheduled nor given up on. The intent that it takes is scheduled no longer.
    async fn claim(&self, claim: &Claim<'_>) -> Result<Option<Delivery>, DbError>;

    /// Records how an attempt ended. A failure changes nothing if a later attempt has begun.
    async fn settle(&self, id: Id, attempt: u32, outcome: &Outcome) -> Result<(), DbError>;

    /// Deletes the failed intents that expired before `cutoff`.
    async fn purge(&self, cutoff: Timestamp) -> Result<(), DbError>;

    /// How many intents there are that are not scheduled.
    async fn depth(&self) -> Result<Depth, DbError>;
}

/// Which intents a relay may take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Claim<'a> {
    /// The channels that the relay has handlers for.
    pub channels: &'a [&'a str],
    /// The channels of which no intent may be taken.
    pub paused: &'a [String],
    /// An intent of the relay's channels may be taken if it is due by this time.
    pub now: Timestamp,
    /// An intent of any other channel may be taken if it was due by this time.
    pub unclaimed_since: Timestamp,
    /// When the intent becomes due again, if its relay dies.
    pub until: Timestamp,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The intent is done, and is deleted.
    Delivered,
    /// The attempt failed, and the intent is kept.
    Failed {
        /// Why it failed.
        error: String,
        /// When to try again, or `None` to leave it to an operator.
        retry_at: Option<Timestamp>,
    },
}

#[async_trait]
impl OutboxStore for Database {
    async fn claim(&self, claim: &Claim<'_>) -> Result<Option<Delivery>, DbError> {
        // An idle relay never takes a write lock.
        if longest_due(&mut self.read().await?, claim).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.write_for_workers().await?;
        let Some(id) = longest_due(&mut tx, claim).await? else { return Ok(None) };
        let query = sql!(
            "UPDATE core_outbox
             SET attempts = attempts + 1, due_at = $2, is_claimed = 1, is_scheduled = 0
             WHERE id = $1 RETURNING *",
            id,
            claim.until,
        );
        let delivery = tx.all(query).await?.pop();
        tx.commit().await.map(|()| delivery)
    }

    async fn settle(&self, id: Id, attempt: u32, outcome: &Outcome) -> Result<(), DbError> {
        commit_one(
            self,
            match outcome {
                Outcome::Delivered => sql!("DELETE FROM core_outbox WHERE id = $1", id),
                Outcome::Failed { error, retry_at } => sql!(
                    "UPDATE core_outbox SET error = $3, due_at = $4, is_claimed = 0
                 WHERE id = $1 AND attempts = $2",
                    id,
                    attempt,
                    error,
                    retry_at,
                ),
            },
        )
        .await
    }

    async fn purge(&self, cutoff: Timestamp) -> Result<(), DbError> {
        commit_one(
            self,
            sql!("DELETE FROM core_outbox WHERE due_at IS NULL AND expires_at < $1", cutoff),
        )
        .await
    }

    async fn depth(&self) -> Result<Depth, DbError> {
        let query = sql!(
            "SELECT COUNT(due_at), COUNT(*) - COUNT(due_at) FROM core_outbox WHERE is_scheduled = 0"
        );
        let (waiting, failed) = self.read().await?.one(query).await?;
        Ok(Depth { waiting, failed })
    }
}

async fn longest_due(tx: &mut ReadTx, claim: &Claim<'_>) -> Result<Option<Id>, DbError> {
    tx.optional(sql!(
        "SELECT id FROM core_outbox AS due
         WHERE due_at <= $1 AND (due_at <= $2 OR REPLACE($3, ' ' || channel || ' ', '') <> $3)
             AND REPLACE($4, ' ' || channel || ' ', '') = $4
             AND (recipient = '' OR NOT EXISTS (
                 SELECT 1 FROM core_outbox AS earlier
                 WHERE earlier.recipient = due.recipient AND earlier.id < due.id
                     AND earlier.due_at IS NOT NULL AND earlier.is_scheduled = 0))
         ORDER BY due_at, id LIMIT 1",
        claim.now,
        claim.unclaimed_since,
        format!(" {} ", claim.channels.join(" ")),
        format!(" {} ", claim.paused.join(" ")),
    ))
    .await
}

async fn commit_one(db: &Database, statement: Sql) -> Result<(), DbError> {
    let mut tx = db.write_for_workers().await?;
    tx.execute(statement).await?;
    tx.commit().await
}
