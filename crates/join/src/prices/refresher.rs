//! The worker that keeps prices fresh. Every instance runs it, and all share each query's schedule
//! and prices through the database. So a restart, a second instance or `doctor` costs no call.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::outbound::Outbound;
use gangway_core::worker::Worker;
use gangway_core::{Clock, async_trait};
use jiff::Timestamp;

use super::Prices;
use super::Result;
use super::sources::Query;
use super::store::{self, QueryState};

/// How often an instance looks for what is due, and for the prices that others have fetched.
const POLL: Duration = Duration::from_secs(5);
/// How long an instance lets one whose clock is ahead of its own go first.
const SKEW_GRACE: Duration = Duration::from_secs(15);

pub(crate) struct Refresher {
    prices: Prices,
    outbound: Outbound,
    clock: Clock,
    /// By query: its stored `asked_at`, and when that was by this instance's clock.
    last_asked: BTreeMap<String, (Timestamp, Timestamp)>,
}

#[async_trait]
impl Worker for Refresher {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let prices = self.prices.clone();
        let mut states = store::all(&mut prices.0.db.read().await?).await?;
        let mut due = Vec::new();
        for query in &prices.0.settings.queries {
            let state = states.remove(&query.id).unwrap_or_default();
            prices.remember(query, &state.readings);
            if self.is_due(query, &state) {
                due.push((query, state));
            }
        }
        let refreshes = due.into_iter().map(|(query, state)| self.refresh(query, state));
        join_all(refreshes).await.into_iter().collect::<Result<()>>()?;
        Ok(POLL)
    }
}

impl Refresher {
    pub(super) fn new(prices: Prices, outbound: Outbound, clock: Clock) -> Self {
        Self { prices, outbound, clock, last_asked: BTreeMap::new() }
    }

    /// A stored time in the future was written by a clock that is ahead of ours. It counts from when
    /// we first saw it, so that prices do not go stale once that instance has stopped.
    fn is_due(&mut self, query: &Query, state: &QueryState) -> bool {
        let now = self.clock.now();
        let known = self.last_asked.get(&query.id).filter(|(stored, _)| *stored == state.asked_at);
        let asked_at = known.map_or(state.asked_at, |(_, local)| *local).min(now + SKEW_GRACE);
        self.last_asked.insert(query.id.clone(), (state.asked_at, asked_at));
        now >= asked_at + state.wait
    }

    /// Sends `query`, unless another instance has done so since `state` was read. The turn is
    /// stored before the request, so that a process that keeps crashing keeps to the schedule too.
    async fn refresh(&self, query: &Query, state: QueryState) -> Result<()> {
        let (previous, now) = (state.asked_at, self.clock.now());
        let mut state = QueryState { asked_at: now, wait: query.schedule.interval, ..state };
        if !self.replace(query, previous, &state).await? {
            return Ok(());
        }
        let (readings, outcome) = query.ask(&self.outbound, now).await;
        state.readings.extend(readings);
        (state.wait, state.failures) = query.schedule.after(outcome, state.failures);
        self.prices.remember(query, &state.readings);
        self.replace(query, now, &state).await.map(drop)
    }

    async fn replace(&self, query: &Query, asked_at: Timestamp, with: &QueryState) -> Result<bool> {
        let mut tx = self.prices.0.db.write().await?;
        let is_replaced = store::replace(&mut tx, &query.id, asked_at, with).await?;
        tx.commit().await?;
        Ok(is_replaced)
    }
}
