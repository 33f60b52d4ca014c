//! Several nodes of one chain, none of which is trusted alone.
//!
//! A node is asked nothing until it has reported the pinned chain id. A node that keeps failing is
//! paused, for longer each time. The quorum never shrinks: with too few nodes left, the pool
//! returns an error.

mod ask;
mod blocks;
mod broadcast;
mod catch_up;
mod checks;
mod fetch;
mod health;
mod reads;
mod relay;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::Clock;
use gangway_graphene::{ChainId, Network};
use jiff::Timestamp;
use parking_lot::Mutex;

pub use self::ask::Answers;
use self::ask::WaitFor;
pub(crate) use self::blocks::Agreement;
pub use self::broadcast::BroadcastError;
pub use self::catch_up::{CatchUp, Round, Scan};
use self::health::{Health, Period};
pub use self::reads::{Account, Accounts, Balances, FoundTransaction, Heads, Reach};
pub use self::relay::{Receipt, Relay, RelayError};
use crate::{Node, NodeUrl, PoolSettings, RpcError, Transport};

/// Why the pool cannot answer now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChainError {
    #[error("{answered} of the {quorum} nodes needed answered: {faults}")]
    NoQuorum { answered: usize, quorum: usize, faults: String },
    #[error("the nodes do not yet agree on {0}")]
    Undecided(&'static str),
    #[error("the nodes differ on the fees: {0}")]
    FeesDiffer(String),
    #[error(
        "no quorum of heads is within 30 s of this host's clock, so the clock is wrong or the \
         nodes are behind"
    )]
    Stale,
    #[error("finality has stalled at block {last_final}, while the head is at {head}")]
    FinalityStalled { head: u32, last_final: u32 },
    #[error("the nodes do not serve the blocks up to {0}, or disagree on their content")]
    Unserved(u32),
    /// This needs an operator: some node is lying or broken, and the pool cannot tell which.
    #[error("the nodes call different blocks final at height {0}, and no side has a majority")]
    Tie(u32),
    /// This needs an operator: the chain was replaced, or the cursor is from another chain.
    #[error("the quorum's chain does not hold block {0}, which was recorded as final")]
    Diverged(u32),
}

pub struct Pool {
    members: Vec<Member>,
    settings: PoolSettings,
    clock: Clock,
    transport: Arc<dyn Transport>,
    /// The last heads, with the time at which they were read.
    last_heads: Mutex<Option<(Heads, Timestamp)>>,
    /// The period after a disagreement, during which each request waits for every node.
    doubt: Mutex<Option<Period>>,
}

/// How a node did when it was last asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeState {
    pub url: NodeUrl,
    /// Why it does not count towards a quorum now.
    pub trouble: Option<String>,
    pub last_error: Option<RpcError>,
    pub failures_in_a_row: u32,
    /// A moving average of how long its calls take. A failure clears it.
    pub latency: Option<Duration>,
    /// How much longer it is paused.
    pub rest_left: Duration,
    /// When a call last succeeded.
    pub answered_at: Option<Timestamp>,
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
            transport,
            last_heads: Mutex::default(),
            doubt: Mutex::default(),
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

    /// Whether a quorum answered when last asked. This makes no request.
    pub fn has_quorum(&self) -> bool {
        self.answering() >= self.settings.quorum
    }

    /// What was wrong with the nodes or their heads when they were last asked. This makes no
    /// request.
    pub fn trouble(&self) -> Option<ChainError> {
        if !self.has_quorum() {
            return Some(self.no_quorum(self.answering()));
        }
        self.last_heads.lock().as_ref().and_then(|(heads, read_at)| heads.check(*read_at).err())
    }

    fn answering(&self) -> usize {
        let now = self.clock.now();
        self.members.iter().filter(|member| member.health.lock().trouble(now).is_none()).count()
    }

    /// Each node's state. This makes no request.
    pub fn nodes(&self) -> Vec<NodeState> {
        let now = self.clock.now();
        let state = |member: &Member| member.health.lock().state(member.node.url(), now);
        self.members.iter().map(state).collect()
    }

    /// The head's number when it was last read, or 0. This makes no request.
    pub fn last_head(&self) -> u32 {
        self.last_heads.lock().as_ref().map_or(0, |(heads, _)| heads.head_number())
    }

    /// Checks each node's chain id again, since an address may now lead to another machine, and
    /// reads the heads. It waits for every node, however slow.
    ///
    /// # Errors
    ///
    /// [`ChainError::NoQuorum`] if too few nodes answer.
    pub async fn check(&self) -> Result<Heads, ChainError> {
        for member in &self.members {
            let mut health = member.health.lock();
            (health.is_due_for_check, health.block_latency) = (true, None);
            member.node.forget_limits();
        }
        self.read_heads(WaitFor::All).await
    }

    fn places(&self) -> Range<usize> {
        0..self.members.len()
    }

    /// Calls the node at index `place`, after checking its chain id, and records the outcome in its
    /// health.
    async fn call<T>(
        &self,
        place: usize,
        call: impl Future<Output = Result<T, RpcError>>,
    ) -> Result<T, RpcError> {
        let (member, asked_at) = (&self.members[place], self.clock.now());
        let outcome = match self.identify(member).await {
            Ok(()) => call.await,
            Err(error) => Err(error),
        };
        let mut health = member.health.lock();
        match &outcome {
            // A node that only lags has not failed.
            Ok(_) | Err(RpcError::MissingBlock(_)) => health.succeed(asked_at, self.clock.now()),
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

    pub fn settings(&self) -> &PoolSettings {
        &self.settings
    }

    /// Excludes a node for a while. Call it only when a majority contradicts that node.
    pub(crate) fn remove(&self, place: usize, height: u32) {
        let member = &self.members[place];
        member.health.lock().remove(self.clock.now());
        tracing::warn!(
            node = %member.node,
            block = height,
            "A node calls a block final that the majority does not have, and is left out for a while"
        );
    }

    fn no_quorum(&self, answered: usize) -> ChainError {
        let fault = |node: NodeState| Some(format!("{}: {}", node.url, node.trouble?));
        let faults = self.nodes().into_iter().filter_map(fault).collect::<Vec<_>>().join("; ");
        ChainError::NoQuorum { answered, quorum: self.settings.quorum, faults }
    }
}
