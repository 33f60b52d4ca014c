//! Work that runs by the calendar, once across all instances.
//!
//! ```
//! # use gangway_core::db::WriteTx;
//! # use gangway_core::schedule::{Schedule, Task};
//! # use gangway_core::worker::Job;
//! # use gangway_core::{Clock, Timestamp, async_trait, sql};
//! struct ForgetOldCarts;
//!
//! #[async_trait]
//! impl Task for ForgetOldCarts {
//!     async fn run(&self, tx: &mut WriteTx, due: Timestamp) -> anyhow::Result<()> {
//!         tx.execute(sql!("DELETE FROM shop_carts WHERE expires_at < $1", due)).await?;
//!         Ok(())
//!     }
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let (store, clock) = (gangway_core::testing::TestDatabase::sqlite(), Clock::system());
//! # let db = store.open(&[]).await;
//! let nightly = Schedule::new("30 3 * * *", "Europe/Berlin")?;
//! let job = Job::scheduled("shop.carts", nightly, &db, &clock, ForgetOldCarts);
//! # Ok(())
//! # }
//! ```

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;

use super::worker::{Job, Worker};
use crate::TimeZone;
use crate::db::{Database, WriteTx};
use crate::{Clock, sql};

/// A cron pattern in a named time zone.
///
/// When clocks go forward, a time of day that is skipped runs as soon as they have. When they go
/// back, a time of day that repeats runs once.
#[derive(Clone, Debug)]
pub struct Schedule {
    pattern: Cron,
    zone: TimeZone,
}

/// A pattern or a time zone that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSchedule(String);

impl Schedule {
    /// `pattern` has five fields: minute, hour, day, month and weekday, as in `0 9 * * MON-FRI`.
    /// `zone` is an IANA name, such as `Europe/Berlin` or `UTC`.
    ///
    /// # Errors
    /// If either is not valid, or the pattern names a day that never comes.
    pub fn new(pattern: &str, zone: &str) -> Result<Self, InvalidSchedule> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let invalid = |why: &dyn std::fmt::Display| {
            InvalidSchedule(format!("`{pattern}` is not a schedule such as `0 9 * * MON`: {why}"))
        };
        let zone = zone.parse::<TimeZone>().map_err(|why| InvalidSchedule(why.to_string()));
        let schedule = Self {
            pattern: parser.build().parse(pattern.trim()).map_err(|why| invalid(&why))?,
            zone: zone?,
        };
        let first = schedule.next_after(Timestamp::UNIX_EPOCH);
        first.map(|_| schedule).ok_or_else(|| invalid(&"that day never comes"))
    }

    /// The first time that it names after `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let next =
            self.pattern.find_next_occurrence(&time.to_zoned_datetime(self.zone.0.clone()), false);
        next.ok().map(|next| next.timestamp())
    }
}

/// What [`Job::scheduled`] runs.
#[async_trait]
pub trait Task: Send + Sync + 'static {
    /// Does the work that fell due at `due`. Its changes commit together with the record of the
    /// run, so they happen exactly once. Other writers wait meanwhile, so put anything slow, and
    /// anything that leaves this database, in the outbox.
    ///
    /// # Errors
    /// An error undoes the changes, and the run is tried again.
    async fn run(&self, tx: &mut WriteTx, due: Timestamp) -> Result<()>;
}

impl Job {
    /// Runs `task` at each time of `schedule`, on one instance. If times passed while no instance
    /// was up, it runs once for all of them, with the first as `due`.
    ///
    /// It needs no lease, so it can be a chore.
    pub fn scheduled(
        name: &'static str,
        schedule: Schedule,
        db: &Database,
        clock: &Clock,
        task: impl Task,
    ) -> Self {
        let (db, clock, next) = (db.clone(), clock.clone(), Timestamp::MIN);
        Self::local(name, Scheduler { name, schedule, db, clock, task, next })
    }
}

/// The clock is read this often, since it can jump, and a sleep does not notice.
const LOOK_EVERY: Duration = Duration::from_secs(1);

struct Scheduler<T> {
    name: &'static str,
    schedule: Schedule,
    db: Database,
    clock: Clock,
    task: T,
    /// No run is due before this, so the database need not be asked.
    next: Timestamp,
}

#[async_trait]
impl<T: Task> Worker for Scheduler<T> {
    async fn step(&mut self) -> Result<Duration> {
        let now = self.clock.now();
        if now < self.next {
            return Ok(LOOK_EVERY);
        }
        let next_after = |time| self.schedule.next_after(time).unwrap_or(Timestamp::MAX);
        let mut tx = self.db.write().await?;
        let last_run = sql!("SELECT last_run FROM core_schedules WHERE name = $1", self.name);
        match tx.optional(last_run).await?.map(next_after) {
            Some(due) if due > now => {
                self.next = due;
                return Ok(LOOK_EVERY);
            }
            Some(due) => self.task.run(&mut tx, due).await?,
            None => {}
        }
        let record = sql!(
            "INSERT INTO core_schedules (name, last_run) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET last_run = $2",
            self.name,
            now
        );
        tx.execute(record).await?;
        tx.commit().await?;
        self.next = next_after(now);
        Ok(LOOK_EVERY)
    }
}
