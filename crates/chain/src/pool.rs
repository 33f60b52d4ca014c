//! Several nodes of one chain, none of which is trusted alone.
//!
//! A node is asked nothing until it has named the pinned chain id. One that keeps failing is rested,
//! for longer each time. The quorum never shrinks: with too few nodes left, the pool has no answer.

mod answers;
mod balances;
mod blocks;
mod broadcast;
mod catch_up;
mod health;
mod reads;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use futures_util::future::join_all;
use gangway_core::Clock;
use gangway_graphene::{ChainId, Network};
use parking_lot::Mutex;

pub use self::answers::Answers;
pub use self::balances::Balances;
pub(crate) use self::blocks::Agreement;
pub use self::broadcast::BroadcastError;
pub use self::catch_up::{CatchUp, Round};
use self::health::Health;
pub use self::reads::{Account, Accounts, Heads, Reach};
use crate::{Node, NodeUrl, PoolSettings, RpcError, Transport};

/// Why the pool has no answer for now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChainError {
    #[error("{answered} of the {quorum} nodes needed answered: {faults}")]
    NoQuorum { answered: usize, quorum: usize, faults: String },
    #[error("the nodes do not yet agree on {0}")]
    Undecided(&'static str),
    #[error("no node served the blocks up to {0} as the quorum has them")]
    Unserved(u32),
    /// Takes an operator: some node lies or is broken, and there is no telling which.
    #[error("the nodes call different blocks final at height {0}, and no side has a majority")]
    Tie(u32),
    /// Takes an operator: the chain was replaced, or the cursor is from another one.
    #[error("the quorum's chain does not hold block {0}, which was recorded as final")]
    Diverged(u32),
}

pub struct Pool {
    members: Vec<Member>,
    settings: PoolSettings,
    clock: Clock,
    /// Whether the heads, when last read, were too far from our clock.
    is_stale: AtomicBool,
    last_head: AtomicU32,
}

/// How a node did when it was last asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeState {
    pub url: NodeUrl,
    /// Why it does not count towards a quorum now.
    pub trouble: Option<String>,
}

struct Member {
    node: Node,
    health: Mutex<Health>,
}

impl Pool {
    pub fn new(settings: PoolSettings, transport: Arc<dyn Transport>, clock: Clock) -> Self {
        let members = settings.nodes.iter().map(|url| Member {
            node: Node::new(url.clone(), transport.clone()),
            health: Mutex::default(),
        });
        Self {
            members: members.collect(),
            settings,
            clock,
            is_stale: false.into(),
            last_head: 0.into(),
        }
    }

    pub fn network(&self) -> Network {
        self.settings.network
    }

    pub fn chain_id(&self) -> ChainId {
        self.settings.chain_id
    }

    /// The time between blocks, if the nodes have said.
    pub fn block_interval_seconds(&self) -> Option<u32> {
        let identities = self.members.iter().filter_map(|member| member.health.lock().identity);
        let mut intervals: Vec<_> = identities.filter_map(|it| it.block_interval_seconds).collect();
        intervals.sort_unstable();
        intervals.get(intervals.len() / 2).copied()
    }

    /// Whether a quorum was answering and current when last asked. It asks no one.
    pub fn looks_healthy(&self) -> bool {
        let answering = self.nodes().into_iter().filter(|node| node.trouble.is_none());
        answering.count() >= self.settings.quorum && !self.is_stale.load(Relaxed)
    }

    /// Each node's state. It asks no one.
    pub fn nodes(&self) -> Vec<NodeState> {
        let now = self.clock.now();
        let state = |(url, member): (&NodeUrl, &Member)| NodeState {
            url: url.clone(),
            trouble: member.health.lock().trouble(now),
        };
        self.settings.nodes.iter().zip(&self.members).map(state).collect()
    }

    /// The head's number when it was last read, or 0. It asks no one.
    pub fn last_head(&self) -> u32 {
        self.last_head.load(Relaxed)
    }

    /// Has every node name its chain again, since an address can come to stand for another machine,
    /// and reads the heads.
    pub async fn check(&self) -> Result<Heads, ChainError> {
        for member in &self.members {
            member.health.lock().is_due_for_check = true;
            member.node.forget_limits();
        }
        self.heads().await
    }

    /// Puts one question to every node that is not resting, all at once.
    async fn ask_all<'a, T, F>(
        &'a self,
        ask: impl Fn(&'a Node) -> F,
    ) -> Result<Answers<T>, ChainError>
    where
        F: Future<Output = Result<T, RpcError>>,
    {
        let replies = self.ask_each(0..self.members.len(), ask).await;
        let items: Vec<_> =
            replies.into_iter().filter_map(|(place, reply)| Some((place, reply.ok()?))).collect();
        let quorum = self.settings.quorum;
        if items.len() < quorum {
            return Err(ChainError::NoQuorum {
                answered: items.len(),
                quorum,
                faults: self.faults(),
            });
        }
        Ok(Answers { quorum, items })
    }

    /// Puts one question to those of `places` that are not resting, all at once.
    pub(crate) async fn ask_each<'a, T, F>(
        &'a self,
        places: impl IntoIterator<Item = usize>,
        ask: impl Fn(&'a Node) -> F,
    ) -> Vec<(usize, Result<T, RpcError>)>
    where
        F: Future<Output = Result<T, RpcError>>,
    {
        let now = self.clock.now();
        let mut calls = Vec::new();
        for place in places {
            let member = &self.members[place];
            if !member.health.lock().is_resting(now) {
                let call = ask(&member.node);
                calls.push(async move { (place, self.checked(member, call).await) });
            }
        }
        join_all(calls).await
    }

    /// Makes a call once the node's chain is known, and notes how it went.
    async fn checked<T>(
        &self,
        member: &Member,
        call: impl Future<Output = Result<T, RpcError>>,
    ) -> Result<T, RpcError> {
        let outcome = match self.identify(member).await {
            Ok(()) => call.await,
            Err(error) => Err(error),
        };
        let mut health = member.health.lock();
        match &outcome {
            // Lag is no fault.
            Ok(_) | Err(RpcError::MissingBlock(_)) => health.succeed(),
            Err(error) => {
                tracing::debug!(node = %member.node, cause = %error, "A node failed a call");
                health.fail(error, &self.settings, self.clock.now());
            }
        }
        outcome
    }

    async fn identify(&self, member: &Member) -> Result<(), RpcError> {
        if member.health.lock().is_identified() {
            return Ok(());
        }
        let identity = member.node.identity().await?;
        let is_ours =
            (identity.network, identity.chain_id) == (self.settings.network, self.chain_id());
        let mut health = member.health.lock();
        health.identity = is_ours.then_some(identity);
        health.is_due_for_check = false;
        if is_ours { Ok(()) } else { Err(RpcError::WrongChain) }
    }

    pub(crate) fn settings(&self) -> &PoolSettings {
        &self.settings
    }

    /// Leaves a node out for a while. Only a majority's word may lead here.
    pub(crate) fn remove(&self, place: usize, height: u32) {
        let member = &self.members[place];
        member.health.lock().remove(self.clock.now());
        tracing::warn!(
            node = %member.node,
            block = height,
            "A node calls a block final that the majority does not have, and is left out for a while"
        );
    }

    fn faults(&self) -> String {
        let fault = |node: NodeState| Some(format!("{}: {}", node.url, node.trouble?));
        self.nodes().into_iter().filter_map(fault).collect::<Vec<_>>().join("; ")
    }
}
