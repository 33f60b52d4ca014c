//! The chain reads that visitors cause. They are shared, cached and paced, so that visitors cannot
//! use up the requests that the engine needs.
//!
//! Names wait in one queue, and each request to the nodes asks about all that are waiting. So a
//! crowd costs no more requests than one busy visitor does.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{Accounts, Answers, ChainError, Heads, Pace, Position};
use gangway_core::db::DbError;
use gangway_graphene::{AccountName, Network};
use jiff::Timestamp;
use tokio::sync::oneshot;

use super::chain::{Trouble, TroubleSource};
use super::error::{ChainOrDbError, OrderError};
use super::state::JoinState;
use super::terms::{Commitments, Terms};
use crate::domain::Client;
use crate::settings::Settings;
use crate::store;

pub(crate) const NAMES_PER_REQUEST: usize = 200;
/// At the default pace, the last of these waits for ten seconds.
const MAX_WAITING_NAMES: usize = 5_000;
/// The longest wait for a turn, be it a client's or the queue's.
const MAX_WAIT: Duration = Duration::from_secs(4);

/// How many names one client may have looked up. The burst is for a classroom behind one address.
const CLIENT_NAMES_PER_MINUTE: u32 = 300;
const CLIENT_BURST: u32 = 200;

/// How long an account is remembered to exist. It is short, because the creation may have been only
/// pending.
const EXISTENCE_LIFETIME: Duration = Duration::from_secs(30);
/// How long a name is remembered to be free: one block.
const ABSENCE_LIFETIME: Duration = Duration::from_secs(3);
const MAX_REMEMBERED_NAMES: usize = 10_000;
const MAX_REMEMBERED_CLIENTS: usize = 10_000;

/// How old the heads may be when the terms are read.
const HEADS_LIFETIME: Duration = Duration::from_secs(5);
/// The terms are read again if money moves while they are being read, up to this many times.
const MAX_READINGS: usize = 3;

/// What depends on whether a name exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// Only what a page says. An answer from the last block will do, and a client over its rate is
    /// refused.
    Advice,
    /// An order or a quote. The nodes are asked anew, and a client over its rate waits a moment.
    Binding,
}

/// Each node's answer to one request, which is about several names.
type SharedAnswers = Arc<Answers<Accounts>>;

/// A name in the queue, and where to send what the nodes say of it.
type Question = (AccountName, oneshot::Sender<Result<SharedAnswers, ChainError>>);

pub(crate) struct Lookups {
    questions: parking_lot::Mutex<VecDeque<Question>>,
    /// The visitor who holds this asks the nodes for all who wait.
    pace: tokio::sync::Mutex<Pace>,
    client_paces: parking_lot::Mutex<HashMap<Client, Pace>>,
    broadcast_pace: Pace,
    /// Whether each name existed, and when.
    known: parking_lot::Mutex<HashMap<AccountName, (bool, Timestamp)>>,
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
            questions: Default::default(),
            // Names get a quarter of each node's request limit.
            pace: Pace::new(per_second * 15, per_second).into(),
            client_paces: Default::default(),
            // Visitors' transactions get a tenth.
            broadcast_pace: Pace::new(per_second * 6, per_second),
            known: Default::default(),
            terms: Cached::default(),
            last_good_terms: Default::default(),
            finalities: settings
                .chains
                .keys()
                .map(|&network| (network, Cached::default()))
                .collect(),
        }
    }

    fn recall(&self, name: &AccountName, lookup: Lookup, now: Timestamp) -> Option<bool> {
        let (exists, at) = *self.known.lock().get(name)?;
        let lifetime = match (exists, lookup) {
            (true, _) => EXISTENCE_LIFETIME,
            (false, Lookup::Advice) => ABSENCE_LIFETIME,
            (false, Lookup::Binding) => Duration::ZERO,
        };
        is_within(lifetime, at, now).then_some(exists)
    }

    fn remember(&self, name: AccountName, exists: bool, now: Timestamp) {
        let mut known = self.known.lock();
        if known.len() >= MAX_REMEMBERED_NAMES {
            known.clear();
        }
        known.insert(name, (exists, now));
    }

    /// How long `client` must wait, or `None` if that is too long.
    fn turn_of(&self, client: Client, lookup: Lookup, now: Timestamp) -> Option<Duration> {
        let mut paces = self.client_paces.lock();
        if paces.len() >= MAX_REMEMBERED_CLIENTS {
            paces.clear();
        }
        let pace = paces.entry(client).or_insert(Pace::new(CLIENT_NAMES_PER_MINUTE, CLIENT_BURST));
        pace.take(now, if lookup == Lookup::Binding { MAX_WAIT } else { Duration::ZERO })
    }

    fn enqueue(&self, question: Question) -> Result<(), OrderError> {
        let mut questions = self.questions.lock();
        if questions.len() >= MAX_WAITING_NAMES {
            questions.retain(|(_, asker)| !asker.is_closed());
        }
        if questions.len() >= MAX_WAITING_NAMES {
            return Err(OrderError::Busy);
        }
        questions.push_back(question);
        Ok(())
    }
}

impl JoinState {
    /// Whether an account named `name` exists.
    ///
    /// # Errors
    ///
    /// [`OrderError::Busy`] if `client` asks too often or the queue is full, and
    /// [`OrderError::Chain`] if no quorum of nodes agrees.
    pub(crate) async fn name_exists(
        &self,
        name: &AccountName,
        client: Option<Client>,
        lookup: Lookup,
    ) -> Result<bool, OrderError> {
        if let Some(exists) = self.lookups.recall(name, lookup, self.clock.now()) {
            return Ok(exists);
        }
        let answers = self.look_up(name, client, lookup).await?;
        Ok(exists(&answers, name).ok_or(ChainError::Undecided("whether an account exists"))?)
    }

    /// What the nodes say now about the account `name`. Its errors are those of
    /// [`Self::name_exists`].
    pub(crate) async fn look_up(
        &self,
        name: &AccountName,
        client: Option<Client>,
        lookup: Lookup,
    ) -> Result<SharedAnswers, OrderError> {
        let (lookups, now) = (&self.lookups, self.clock.now());
        if let Some(client) = client {
            wait_for(lookups.turn_of(client, lookup, now)).await?;
        }
        loop {
            let (asker, mut answer) = oneshot::channel();
            lookups.enqueue((name.clone(), asker))?;
            let answer = loop {
                tokio::select! {
                    biased;
                    answer = &mut answer => break answer,
                    pace = lookups.pace.lock() => {
                        wait_for(pace.take(self.clock.now(), MAX_WAIT)).await?;
                        self.answer_questions().await;
                    }
                }
            };
            // There is no answer if the visitor who was asking the nodes has left.
            if let Ok(answers) = answer {
                return Ok(answers?);
            }
        }
    }

    /// Waits for a turn to broadcast a visitor's transaction.
    pub(crate) async fn wait_to_broadcast(&self) -> Result<(), OrderError> {
        wait_for(self.lookups.broadcast_pace.take(self.clock.now(), MAX_WAIT)).await
    }

    /// Asks the nodes about the names that have waited longest, in one request.
    async fn answer_questions(&self) {
        let questions: Vec<_> = {
            let mut waiting = self.lookups.questions.lock();
            let count = waiting.len().min(NAMES_PER_REQUEST);
            waiting.drain(..count).collect()
        };
        let names: BTreeSet<_> = questions.iter().map(|(name, _)| name).collect();
        let asked_at = self.clock.now();
        let answers = self.pool.accounts(&Vec::from_iter(names)).await.map(Arc::new);
        for (name, asker) in questions {
            if let Some(exists) = answers.as_ref().ok().and_then(|it| exists(it, &name)) {
                self.lookups.remember(name, exists, asked_at);
            }
            _ = asker.send(answers.clone());
        }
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

fn exists(answers: &Answers<Accounts>, name: &AccountName) -> Option<bool> {
    answers.agreed(|accounts| accounts.get(name).is_some())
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
