//! The worker that keeps prices fresh. Every instance runs it, and all share each query's schedule
//! and prices through the database. So a restart, a second instance or `doctor` costs no call. No
//! outcome makes a source get a query more often than its interval, so the interval alone decides
//! how much of a monthly quota is used.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::db::{Database, DbError, Json, Sql};
use gangway_core::outbound::Outbound;
use gangway_core::worker::Worker;
use gangway_core::{Clock, async_trait};
use jiff::Timestamp;

use crate::query::SourcePrices;
use crate::{Feed, Number, Query};

type Result<T> = std::result::Result<T, DbError>;

/// How often an instance looks for what is due, and for the prices that others have fetched.
const POLL: Duration = Duration::from_secs(5);
/// How long an instance lets one whose clock is ahead of its own go first.
const SKEW_GRACE: Duration = Duration::from_secs(15);

/// Sends a [`Feed`]'s queries when they are due. Run it with `Job::local`.
pub struct Refresher<N> {
    feed: Feed<N>,
    db: Database,
    table: QueryTable,
    outbound: Outbound,
    clock: Clock,
    /// By query: its stored `asked_at`, and when that was by this instance's clock.
    last_asked: BTreeMap<String, (Timestamp, Timestamp)>,
}

#[async_trait]
impl<N: Number> Worker for Refresher<N> {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let queries = self.feed.queries.clone();
        let mut states = self.stored_states().await?;
        let mut due = Vec::new();
        for query in queries.iter() {
            let state = states.remove(&query.id).unwrap_or_else(QueryState::never_sent);
            self.feed.remember(query, &state.readings, state.failures > 0);
            if self.is_due(query, &state) {
                due.push((query, state));
            }
        }
        let refreshes = due.into_iter().map(|(query, state)| self.refresh(query, state));
        join_all(refreshes).await.into_iter().collect::<Result<()>>()?;
        Ok(queries.iter().map(|query| query.endpoint.schedule.interval).fold(POLL, Duration::min))
    }
}

impl<N: Number> Refresher<N> {
    pub fn new(
        feed: Feed<N>,
        db: Database,
        table: QueryTable,
        outbound: Outbound,
        clock: Clock,
    ) -> Self {
        Self { feed, db, table, outbound, clock, last_asked: BTreeMap::new() }
    }

    /// A stored time in the future was written by a clock that is ahead of ours. It counts from
    /// when we first saw it, so that prices do not go stale once that instance has stopped.
    fn is_due(&mut self, query: &Query, state: &QueryState<N>) -> bool {
        let now = self.clock.now();
        let known = self.last_asked.get(&query.id).filter(|(stored, _)| *stored == state.asked_at);
        let asked_at = known.map_or(state.asked_at, |(_, local)| *local).min(now + SKEW_GRACE);
        self.last_asked.insert(query.id.clone(), (state.asked_at, asked_at));
        now >= asked_at + state.wait
    }

    /// Sends `query`, unless another instance has done so since `state` was read. The turn is
    /// stored before the request, so that a process that keeps crashing keeps to the schedule too.
    async fn refresh(&self, query: &Query, state: QueryState<N>) -> Result<()> {
        let (previous, now) = (state.asked_at, self.clock.now());
        let mut state =
            QueryState { asked_at: now, wait: query.endpoint.schedule.interval, ..state };
        if !self.replace(&query.id, previous, &state).await? {
            return Ok(());
        }
        let outcome = query.ask(&self.outbound, now, &mut state.readings).await;
        (state.wait, state.failures) = query.endpoint.schedule.after(outcome, state.failures);
        self.feed.remember(query, &state.readings, state.failures > 0);
        self.replace(&query.id, now, &state).await.map(drop)
    }

    /// Stores `state` if the query is new or was last sent at `asked_at`. Returns whether it did.
    async fn replace(&self, id: &str, asked_at: Timestamp, state: &QueryState<N>) -> Result<bool> {
        let readings = serde_json::json!(state.readings).to_string();
        let row = (id.to_owned(), state.asked_at, state.wait.as_secs(), state.failures, readings);
        let mut tx = self.db.write().await?;
        let is_replaced = tx.execute((self.table.replace)(row, asked_at)).await? == 1;
        tx.execute((self.table.forget)(state.asked_at - KEPT_FOR)).await?;
        tx.commit().await?;
        Ok(is_replaced)
    }

    /// By the query's id.
    async fn stored_states(&self) -> Result<BTreeMap<String, QueryState<N>>> {
        let select = (self.table.select)();
        let rows: Vec<QueryRow<Json<SourcePrices<N>>>> = self.db.read().await?.all(select).await?;
        let states = rows.into_iter().map(|(id, asked_at, seconds, failures, Json(readings))| {
            (id, QueryState { asked_at, wait: Duration::from_secs(seconds), failures, readings })
        });
        Ok(states.collect())
    }
}

/// The statements for the table in which one app keeps its queries. [`query_table!`] makes them.
///
/// [`query_table!`]: crate::query_table
pub struct QueryTable {
    pub select: fn() -> Sql,
    pub replace: fn(QueryRow<String>, Timestamp) -> Sql,
    pub forget: fn(Timestamp) -> Sql,
}

/// The table's columns, in order. The last one holds the readings.
type QueryRow<R> = (String, Timestamp, u64, u32, R);

/// The [`QueryTable`] of this name. The app's own migration creates the table, with the columns
/// `id` (its key), `asked_at`, `wait_seconds`, `failures` and `readings`.
#[macro_export]
macro_rules! query_table {
    ($name:literal) => {
        $crate::QueryTable {
            select: || {
                gangway_core::sql!(concat!(
                    "SELECT id, asked_at, wait_seconds, failures, readings FROM ",
                    $name
                ))
            },
            replace: |(id, asked_at, wait_seconds, failures, readings), previous| {
                gangway_core::sql!(
                    concat!(
                        "INSERT INTO ",
                        $name,
                        " AS stored (id, asked_at, wait_seconds, failures, readings)
                         VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id)
                         DO UPDATE SET asked_at = $2, wait_seconds = $3, failures = $4, readings = $5
                         WHERE stored.asked_at = $6"
                    ),
                    id,
                    asked_at,
                    wait_seconds,
                    failures,
                    readings,
                    previous,
                )
            },
            forget: |unused_since| {
                gangway_core::sql!(
                    concat!("DELETE FROM ", $name, " WHERE asked_at < $1"),
                    unused_since
                )
            },
        }
    };
}

/// A query that no instance has sent for this long belongs to settings that have changed. It is
/// longer than any price may be old.
const KEPT_FOR: Duration = Duration::from_hours(8 * 24);

/// What all instances know of one query.
struct QueryState<N> {
    asked_at: Timestamp,
    wait: Duration,
    failures: u32,
    readings: SourcePrices<N>,
}

impl<N> QueryState<N> {
    fn never_sent() -> Self {
        let readings = SourcePrices::new();
        Self { asked_at: Timestamp::UNIX_EPOCH, wait: Duration::ZERO, failures: 0, readings }
    }
}

/// The interval wherever a quota allows it.
pub const USUAL_INTERVAL: Duration = Duration::from_mins(5);
const LONGEST_MONTH: Duration = Duration::from_hours(31 * 24);
/// The first wait after a request that never left this host, and so used no quota.
const UNSENT_RETRY: Duration = Duration::from_secs(30);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// The shortest interval, in whole half minutes, at which `queries` leave a tenth of
/// `monthly_calls` unused.
pub fn interval_within(monthly_calls: u64, queries: usize) -> Duration {
    let seconds = (LONGEST_MONTH.as_secs() * queries as u64).div_ceil(monthly_calls * 9 / 10);
    Duration::from_secs(seconds.next_multiple_of(30))
}

/// How one request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FetchResult {
    /// It gave a price for at least one coin.
    Priced,
    /// It gave none, and may have counted against the quota.
    Failed { retry_after: Option<Duration> },
    /// It never left this host.
    NotSent,
}

/// How often one source is asked.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub interval: Duration,
    /// The back-off stops growing here, so that prices return soon after the source does.
    pub slowest: Duration,
}

impl Schedule {
    /// The wait after a request, and the failures in a row with it. `failures` are those before it.
    pub(crate) fn after(self, outcome: FetchResult, failures: u32) -> (Duration, u32) {
        let doubled = |first: Duration| first.saturating_mul(2_u32.saturating_pow(failures));
        let wait = match outcome {
            FetchResult::Priced => return (self.interval, 0),
            FetchResult::NotSent => doubled(UNSENT_RETRY).min(self.interval),
            FetchResult::Failed { retry_after } => {
                let asked_for = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
                doubled(self.interval).min(self.slowest).max(self.interval).max(asked_for)
            }
        };
        (wait, failures.saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_was_never_sent_is_repeated_early() {
        let schedule = Schedule { interval: USUAL_INTERVAL, slowest: Duration::from_mins(15) };
        let waits = |outcome| [0, 1, 2, u32::MAX].map(|it| schedule.after(outcome, it).0.as_secs());
        assert_eq!(waits(FetchResult::Priced), [300; 4]);
        assert_eq!(waits(FetchResult::Failed { retry_after: None }), [300, 600, 900, 900]);
        assert_eq!(waits(FetchResult::NotSent), [30, 60, 120, 300]);
    }
}
