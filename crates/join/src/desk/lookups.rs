//! The chain reads that visitors cause. They are cached and rationed, so that no crowd can use up
//! the requests that the engine needs, and no one client those of the crowd.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{ChainError, Heads, Pace, Position};
use gangway_graphene::{AccountName, FeeSchedule};
use jiff::Timestamp;

use super::DeskError;
use crate::context::Context;
use crate::{Client, Rail};

/// How long an order's lookup may wait for its turn. A name check that would have to is refused.
pub(super) const PATIENCE: Duration = Duration::from_secs(4);

/// Short, since the account may have been only pending.
const EXISTENCE_LIFETIME: Duration = Duration::from_secs(30);
const MAX_REMEMBERED_NAMES: usize = 10_000;
const MAX_REMEMBERED_CLIENTS: usize = 10_000;

pub(super) struct Lookups {
    context: Arc<Context>,
    ration: Pace,
    rations_of_clients: parking_lot::Mutex<HashMap<Client, Pace>>,
    existing: parking_lot::Mutex<HashMap<AccountName, Timestamp>>,
    terms: Cached<Terms>,
    footings: BTreeMap<Rail, Cached<(Heads, Position)>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub fees: FeeSchedule,
    /// The provisioner's, in units.
    pub balance: i64,
}

impl Lookups {
    pub(super) fn new(context: Arc<Context>) -> Self {
        let per_second = context.settings.http.max_requests_per_second;
        Self {
            // Half of what each node is sent at most.
            ration: Pace::new(per_second * 30, per_second * 3),
            rations_of_clients: Default::default(),
            existing: Default::default(),
            terms: Cached::default(),
            footings: context.chains.keys().map(|&rail| (rail, Cached::default())).collect(),
            context,
        }
    }

    pub(super) async fn exists(
        &self,
        name: &AccountName,
        client: Option<Client>,
        patience: Duration,
    ) -> Result<bool, DeskError> {
        let now = self.context.clock.now();
        if self.existing.lock().get(name).is_some_and(|&at| is_within(EXISTENCE_LIFETIME, at, now))
        {
            return Ok(true);
        }
        if let Some(client) = client {
            wait_for(self.turn_of(client, now, patience)).await?;
        }
        wait_for(self.ration.take(self.context.clock.now(), patience)).await?;
        let answers = self.context.pool.accounts(&[name]).await?;
        let exists = answers.agreed(|accounts| accounts.get(name).is_some());
        let exists = exists.ok_or(ChainError::Undecided("whether an account exists"))?;
        if exists {
            let mut existing = self.existing.lock();
            if existing.len() >= MAX_REMEMBERED_NAMES {
                existing.clear();
            }
            existing.insert(name.clone(), now);
        }
        Ok(exists)
    }

    /// One client gets half of the ration.
    fn turn_of(&self, client: Client, now: Timestamp, patience: Duration) -> Option<Duration> {
        let per_second = self.context.settings.http.max_requests_per_second;
        let mut rations = self.rations_of_clients.lock();
        if rations.len() >= MAX_REMEMBERED_CLIENTS {
            rations.clear();
        }
        let half = || Pace::new(per_second * 15, (per_second * 3).div_ceil(2));
        rations.entry(client).or_insert_with(half).take(now, patience)
    }

    pub(super) async fn terms(&self, max_age: Duration) -> Result<Terms, ChainError> {
        let Context { pool, settings, .. } = &*self.context;
        let read = async {
            let fees = pool.fees().await?;
            let accounts = pool.accounts(&[&settings.provisioner]).await?;
            Ok(Terms { fees, balance: accounts.balance_of(&settings.provisioner) })
        };
        self.terms.get(&self.context, max_age, read).await
    }

    /// The heads, and the newest block that a quorum calls final.
    pub(super) async fn footing(
        &self,
        chain: Rail,
        max_age: Duration,
    ) -> Result<(Heads, Position), ChainError> {
        let pool = &self.context.chain(chain).pool;
        let read = async {
            let heads = pool.heads().await?;
            let position = pool.final_position(&heads).await?;
            Ok((heads, position))
        };
        self.footings[&chain].get(&self.context, max_age, read).await
    }

    /// The terms as last read, however old. It never waits.
    pub(super) fn last_terms(&self) -> Option<Terms> {
        self.terms.last_good.lock().as_ref().copied()
    }
}

/// One reading that all callers share, also while it is being taken.
struct Cached<T> {
    latest: tokio::sync::Mutex<Option<(Timestamp, Result<T, ChainError>)>>,
    last_good: parking_lot::Mutex<Option<T>>,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self { latest: None.into(), last_good: None.into() }
    }
}

impl<T: Clone> Cached<T> {
    async fn get(
        &self,
        context: &Context,
        max_age: Duration,
        read: impl Future<Output = Result<T, ChainError>>,
    ) -> Result<T, ChainError> {
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some((at, reading)) if is_within(max_age, *at, context.clock.now()) => reading.clone(),
            _ => {
                let reading = read.await;
                if let Ok(value) = &reading {
                    *self.last_good.lock() = Some(value.clone());
                }
                *latest = Some((context.clock.now(), reading.clone()));
                reading
            }
        }
    }
}

async fn wait_for(turn: Option<Duration>) -> Result<(), DeskError> {
    match turn.ok_or(DeskError::Busy)? {
        Duration::ZERO => {}
        wait => tokio::time::sleep(wait).await,
    }
    Ok(())
}

fn is_within(age: Duration, at: Timestamp, now: Timestamp) -> bool {
    (at..at + age).contains(&now)
}
