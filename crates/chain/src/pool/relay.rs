//! Passes visitors' calls on to the nodes, and returns the results as they were served.
//!
//! Visitors choose these calls, so two things protect the pool's own work. They get only half of
//! each node's request limit. And a call that fails does not count against its node, or a visitor
//! could pause every node by asking for what nodes refuse or are slow to serve.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use gangway_core::outbound::OutboundError;
use gangway_graphene::{SignedTransaction, TransactionId};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::ask::RESERVE_AFTER;
use super::{Answers, Pool};
use crate::node::Verbatim;
use crate::{HttpSettings, NodeUrl, Pace, Refusal, RpcError};

/// The longest that a call waits for its turn at a node.
const PATIENCE: Duration = Duration::from_secs(3);
/// A node that is more blocks than this behind the quorum's head is asked last.
const MAX_LAG: u32 = 2;
/// How long to wait between looks for a transaction whose broadcast got no answer.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(2);
const LOOKS: usize = 4;
const SYNCHRONOUS_BROADCAST: &str = "broadcast_transaction_synchronous";

/// A [`Pool`], as visitors may use it.
pub struct Relay {
    pool: Arc<Pool>,
    /// The visitors' share of each node's request limit.
    rations: Vec<Pace>,
    /// Counts calls, so that they take turns among the nodes.
    calls: AtomicUsize,
}

/// Why a visitor's call has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RelayError {
    #[error("Visitors have used up their share of the nodes. Try again in a moment.")]
    Busy,
    #[error("Too few nodes answered.")]
    Unanswered,
    #[error("The nodes do not agree on the answer.")]
    Disputed,
    /// It holds the node's words, which may quote the transaction. Keep them out of logs.
    #[error("The chain refused the transaction: {0}")]
    Refused(String),
    #[error(
        "No node confirmed the transaction. It may still reach the chain, so look before you send it again."
    )]
    Unconfirmed,
}

/// The block that took a transaction, as one node reports it. That block is not final yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    pub id: String,
    pub block: u32,
}

impl Relay {
    pub fn new(pool: Arc<Pool>, http: &HttpSettings) -> Self {
        let per_second = http.max_requests_per_second;
        let rations = pool.places().map(|_| Pace::new(per_second * 30, per_second.div_ceil(2)));
        Self { rations: rations.collect(), pool, calls: AtomicUsize::new(0) }
    }

    /// One node's result of the `condenser_api` call `method`.
    ///
    /// # Errors
    ///
    /// [`RelayError::Busy`], or [`RelayError::Unanswered`] if every node fails or refuses.
    pub async fn read(&self, method: &str, params: &str) -> Result<Box<RawValue>, RelayError> {
        self.gather(1, method, params, |_| ()).await
    }

    /// A result on whose `view` a quorum agrees. The rest of it is one of those nodes' word.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`], or [`RelayError::Disputed`].
    pub async fn read_agreed<V: PartialEq>(
        &self,
        method: &str,
        params: &str,
        view: impl Fn(&RawValue) -> V,
    ) -> Result<Box<RawValue>, RelayError> {
        self.gather(self.pool.settings.quorum, method, params, view).await
    }

    /// Asks as few nodes as can make up `quorum`. One more is asked for each that fails, differs or
    /// is slow.
    async fn gather<V: PartialEq>(
        &self,
        quorum: usize,
        method: &str,
        params: &str,
        view: impl Fn(&RawValue) -> V,
    ) -> Result<Box<RawValue>, RelayError> {
        let ask = async |place| (place, self.call(place, method, params).await);
        let mut unasked = self.best_first().into_iter();
        let mut calls: FuturesUnordered<_> = unasked.by_ref().take(quorum).map(&ask).collect();
        let (mut answers, mut was_busy) = (Answers { quorum, items: Vec::new() }, false);
        loop {
            let (place, reply) = tokio::select! {
                biased;
                next = calls.next() => match next {
                    Some(next) => next,
                    None => break,
                },
                () = self.pool.transport.sleep(RESERVE_AFTER) => {
                    calls.extend(unasked.next().map(&ask));
                    continue;
                }
            };
            match reply {
                Some(Ok(Verbatim::Result(result))) => {
                    answers.items.push((place, (view(&result), result)));
                }
                Some(_) => {}
                None => was_busy = true,
            }
            if let Some(agreed) = answers.agreed(|(view, _)| view) {
                let index = answers.items.iter().position(|(_, (view, _))| view == agreed);
                let (_, (_, result)) = answers.items.swap_remove(index.unwrap_or_default());
                return Ok(result);
            }
            if calls.is_empty() {
                calls.extend(unasked.next().map(&ask));
            }
        }
        Err(match answers.items.len() {
            _ if was_busy => RelayError::Busy,
            answered if answered < quorum => RelayError::Unanswered,
            _ => RelayError::Disputed,
        })
    }

    /// Sends a transaction to one node at a time, and waits until a block has it.
    ///
    /// # Errors
    ///
    /// After [`RelayError::Unconfirmed`] the transaction may still be included. After any other
    /// error, this call has not put it on the chain.
    pub async fn broadcast(&self, transaction: &Value) -> Result<Receipt, RelayError> {
        let params = json!([transaction]).to_string();
        let (mut failure, mut may_have_arrived) = (RelayError::Unanswered, false);
        for place in self.best_first() {
            match self.call(place, SYNCHRONOUS_BROADCAST, &params).await {
                None => failure = RelayError::Busy,
                Some(Ok(Verbatim::Result(result))) => return receipt(&result),
                Some(Ok(Verbatim::Error(Refusal::Lock | Refusal::UnknownMethod, _))) => {}
                Some(Ok(Verbatim::Error(Refusal::Unrecognized, words))) if is_outage(&words) => {
                    may_have_arrived = true;
                }
                // The refusal may only mean that an earlier node has passed the transaction on.
                Some(Ok(Verbatim::Error(..))) if may_have_arrived => break,
                // The client's head came from any node, and this one may be a block behind it.
                Some(Ok(Verbatim::Error(Refusal::Tapos, words))) => {
                    failure = RelayError::Refused(words);
                }
                Some(Ok(Verbatim::Error(_, words))) => return Err(RelayError::Refused(words)),
                Some(Err(error)) => may_have_arrived |= error.may_have_arrived(),
            }
        }
        if !may_have_arrived {
            return Err(failure);
        }
        let id = SignedTransaction::deserialize(transaction).map(|signed| signed.id());
        self.look_for(id.or(Err(RelayError::Unconfirmed))?).await.ok_or(RelayError::Unconfirmed)
    }

    /// Finds a transaction whose receipt was lost. Its sender would otherwise sign and pay again.
    async fn look_for(&self, id: TransactionId) -> Option<Receipt> {
        let params = json!([id]).to_string();
        for look in 0..LOOKS {
            if look > 0 {
                self.pool.transport.sleep(LOOK_AGAIN_AFTER).await;
            }
            if let Ok(found) = self.read("get_transaction", &params).await
                && let Ok(Placed { block_num: block @ 1.., .. }) = serde_json::from_str(found.get())
            {
                return Some(Receipt { id: id.to_string(), block });
            }
        }
        None
    }

    /// Asks each of `nodes` for its head now, even if it is paused, and says how long each took.
    /// This is not rationed, so the caller must limit how often it happens.
    pub async fn probe(&self, nodes: &[NodeUrl]) -> Vec<Result<Duration, RpcError>> {
        let Pool { members, clock, .. } = &*self.pool;
        let listed = |url| members.iter().find(|member| member.node.url() == url);
        join_all(nodes.iter().filter_map(listed).map(async |member| {
            let asked_at = clock.now();
            member.node.head().await?;
            Ok(clock.now().duration_since(asked_at).unsigned_abs())
        }))
        .await
    }

    /// The nodes that may be asked. Those that are well and current come first, in turns.
    fn best_first(&self) -> Vec<usize> {
        let (pool, now) = (&self.pool, self.pool.clock.now());
        let heads = pool.last_heads.lock().as_ref().map(|(heads, _)| heads.clone());
        let is_current = |place| {
            heads.as_ref().is_some_and(|heads| {
                let least = heads.head_number().saturating_sub(MAX_LAG);
                heads.items.iter().any(|(at, head)| *at == place && head.id.number() >= least)
            })
        };
        let (mut good, mut rest) = (Vec::new(), Vec::new());
        for place in pool.places() {
            let health = pool.members[place].health.lock();
            match health.trouble(now) {
                _ if health.is_resting(now) => {}
                None if is_current(place) => good.push(place),
                _ => rest.push(place),
            }
        }
        let turn = self.calls.fetch_add(1, Relaxed).checked_rem(good.len()).unwrap_or(0);
        good.rotate_left(turn);
        good.sort_by_cached_key(|&place| self.rations[place].next_turn_in(now));
        [good, rest].concat()
    }

    /// Returns `None`, without calling, if the visitors' share of this node is used up.
    async fn call(
        &self,
        place: usize,
        method: &str,
        params: &str,
    ) -> Option<Result<Verbatim, RpcError>> {
        let (pool, member) = (&self.pool, &self.pool.members[place]);
        let wait = self.rations[place].take(pool.clock.now(), PATIENCE)?;
        if !wait.is_zero() {
            pool.transport.sleep(wait).await;
        }
        if let Err(error) = pool.identify(member).await {
            let why = error.to_string();
            return Some(Err(OutboundError::NotSent(why).into()));
        }
        let reply = member.node.verbatim(method, params, method == SYNCHRONOUS_BROADCAST).await;
        // A node that asks for a pause gets one, whoever the call was for.
        if let Err(error @ RpcError::Http { status: 429, .. }) = &reply {
            member.health.lock().fail(error, &pool.settings, pool.clock.now());
        }
        Some(reply)
    }
}

#[derive(Deserialize)]
struct Placed {
    block_num: u32,
    trx_id: Option<String>,
    id: Option<String>,
    #[serde(default)]
    expired: bool,
}

fn receipt(result: &RawValue) -> Result<Receipt, RelayError> {
    let placed: Placed = serde_json::from_str(result.get()).or(Err(RelayError::Unconfirmed))?;
    // A node reports an expiry as a result, with the number of a block that lacks the transaction.
    if placed.expired {
        return Err(RelayError::Refused("it expired before a block took it".to_owned()));
    }
    let id = placed.trx_id.or(placed.id).ok_or(RelayError::Unconfirmed)?;
    Ok(Receipt { id, block: placed.block_num })
}

/// Whether a proxy says with these words that it has lost its node.
fn is_outage(words: &str) -> bool {
    let words = words.to_lowercase();
    ["timeout", "network", "aborted"].iter().any(|word| words.contains(word))
}
