//! The chain reads that visitors cause. They are cached and rate-limited, so that visitors cannot
//! use up the requests that the engine needs, and one client cannot use up those of all visitors.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use gangway_chain::{ChainError, Heads, Pace, Position};
use gangway_core::db::DbError;
use gangway_graphene::{AccountName, Network};
use jiff::Timestamp;

use super::chain::{Trouble, TroubleSource};
use super::error::{ChainOrDbError, OrderError};
use super::state::JoinState;
use super::terms::{Commitments, Terms};
use crate::domain::Client;
use crate::settings::Settings;
use crate::store;

/// How long an order's lookup may wait for the rate limit. A name check does not wait: it is
/// refused.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(4);

/// How long an account is remembered to exist. It is short, because the creation may have been only
/// pending.
const EXISTENCE_LIFETIME: Duration = Duration::from_secs(30);
const MAX_REMEMBERED_NAMES: usize = 10_000;
const MAX_REMEMBERED_CLIENTS: usize = 10_000;

/// How old the heads may be when the terms are read.
const HEADS_LIFETIME: Duration = Duration::from_secs(5);
/// The terms are read again if money moves while they are being read, up to this many times.
const MAX_READINGS: usize = 3;

pub(crate) struct Lookups {
    rate_limit: Pace,
    client_rate_limits: parking_lot::Mutex<HashMap<Client, Pace>>,
    existing: parking_lot::Mutex<HashMap<AccountName, Timestamp>>,
    terms: Cached<Terms>,
    last_good_terms: parking_lot::Mutex<Option<Terms>>,
    finalities: BTreeMap<Network, Cached<(Heads, Position)>>,
}

/// The latest reading and its time. All callers share it, also while it is being taken.
type Cached<T> = tokio::sync::Mutex<Option<(Timestamp, Result<T, ChainError>)>>;

impl Lookups {
    pub(crate) fn new(settings: &Settings) -> Self {
        let per_second = settings.http.max_requests_per_second;
        Self {
            // Visitors get half of each node's request limit.
            rate_limit: Pace::new(per_second * 30, per_second * 3),
            client_rate_limits: Default::default(),
            existing: Default::default(),
            terms: Cached::default(),
            last_good_terms: Default::default(),
            finalities: settings
                .chains
                .keys()
                .map(|&network| (network, Cached::default()))
                .collect(),
        }
    }
}

impl JoinState {
    pub(crate) async fn name_exists(
        &self,
        name: &AccountName,
        client: Option<Client>,
        max_wait: Duration,
    ) -> Result<bool, OrderError> {
        let now = self.clock.now();
        if self
            .lookups
            .existing
            .lock()
            .get(name)
            .is_some_and(|&at| is_within(EXISTENCE_LIFETIME, at, now))
        {
            return Ok(true);
        }
        if let Some(client) = client {
            wait_for(self.turn_of(client, now, max_wait)).await?;
        }
        wait_for(self.lookups.rate_limit.take(self.clock.now(), max_wait)).await?;
        let answers = self.pool.accounts(&[name]).await?;
        let exists = answers.agreed(|accounts| accounts.get(name).is_some());
        let exists = exists.ok_or(ChainError::Undecided("whether an account exists"))?;
        if exists {
            let mut existing = self.lookups.existing.lock();
            if existing.len() >= MAX_REMEMBERED_NAMES {
                existing.clear();
            }
            existing.insert(name.clone(), now);
        }
        Ok(exists)
    }

    /// How long `client` must wait, or `None` if that is too long. One client gets half of the
    /// visitors' limit.
    fn turn_of(&self, client: Client, now: Timestamp, max_wait: Duration) -> Option<Duration> {
        let per_second = self.settings.http.max_requests_per_second;
        let mut limits = self.lookups.client_rate_limits.lock();
        if limits.len() >= MAX_REMEMBERED_CLIENTS {
            limits.clear();
        }
        let half = || Pace::new(per_second * 15, (per_second * 3).div_ceil(2));
        limits.entry(client).or_insert_with(half).take(now, max_wait)
    }

    /// The terms, from a reading that is no older than `max_age` and after which no money has
    /// moved.
    pub(crate) async fn terms(&self, max_age: Duration) -> Result<Terms, ChainOrDbError> {
        let JoinState { db, clock, settings, .. } = self;
        let mut latest = self.lookups.terms.lock().await;
        let mut reading = match &*latest {
            Some((at, reading)) if is_within(max_age, *at, clock.now()) => reading.clone()?,
            _ => self.read_terms(&mut latest).await?,
        };
        for _ in 1..MAX_READINGS {
            let claims = store::funds::claims(&mut db.read().await?, &settings.provisioner).await?;
            if reading.is_current(&claims) {
                break;
            }
            reading = self.read_terms(&mut latest).await?;
        }
        *self.lookups.last_good_terms.lock() = Some(reading);
        Ok(reading)
    }

    async fn read_terms(
        &self,
        latest: &mut Option<(Timestamp, Result<Terms, ChainError>)>,
    ) -> Result<Terms, ChainOrDbError> {
        let terms = Terms::read(self, Commitments::read(self).await?);
        let (reading, ()) = tokio::join!(terms, self.pool.refresh_heads(HEADS_LIFETIME));
        let rejected = |role| Trouble::KeyRejected(role, self.settings.provisioner.clone());
        let trouble = match &reading {
            Ok(terms) => terms.rejected_key.map(rejected),
            Err(error) => Some(error.clone().into()),
        };
        self.chain(Network::Blurt).note(TroubleSource::Terms, trouble);
        *latest = Some((self.clock.now(), reading.clone()));
        Ok(reading?)
    }

    /// The heads, and the newest block that a quorum calls final.
    pub(crate) async fn finality(
        &self,
        network: Network,
        max_age: Duration,
    ) -> Result<(Heads, Position), ChainError> {
        let (chain, clock) = (self.chain(network), &self.clock);
        let mut latest = self.lookups.finalities[&network].lock().await;
        if let Some((at, reading)) = &*latest
            && is_within(max_age, *at, clock.now())
        {
            return reading.clone();
        }
        let read = async {
            let heads = chain.pool.heads().await?;
            let position = chain.pool.final_position(&heads).await?;
            Ok((heads, position))
        };
        let reading: Result<_, ChainError> = read.await;
        chain.note(TroubleSource::FinalBlock, reading.as_ref().err().cloned().map(Trouble::Nodes));
        *latest = Some((clock.now(), reading.clone()));
        reading
    }

    /// The terms as last read, however old. It never waits.
    pub(crate) fn last_terms(&self) -> Option<Terms> {
        *self.lookups.last_good_terms.lock()
    }

    /// Asks a chain's nodes about everything that a quote depends on, so that the chain's recorded
    /// trouble is up to date. It reads a block only if reading one failed before.
    pub(crate) async fn look_for_trouble(&self, network: Network) -> Result<(), DbError> {
        let chain = self.chain(network);
        // Each of these calls records its own failure.
        if chain.found_by(TroubleSource::FinalBlock).is_some() {
            _ = self.finality(network, Duration::ZERO).await;
        }
        if network != Network::Blurt {
            chain.pool.refresh_heads(Duration::ZERO).await;
            _ = chain.collector_exists().await;
        } else if let Err(ChainOrDbError::Database(error)) = self.terms(Duration::ZERO).await {
            return Err(error);
        }
        Ok(())
    }
}

async fn wait_for(turn: Option<Duration>) -> Result<(), OrderError> {
    match turn.ok_or(OrderError::Busy)? {
        Duration::ZERO => {}
        wait => tokio::time::sleep(wait).await,
    }
    Ok(())
}

fn is_within(age: Duration, at: Timestamp, now: Timestamp) -> bool {
    (at..at + age).contains(&now)
}
