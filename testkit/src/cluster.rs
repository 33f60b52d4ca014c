//! Nodes of one devnet behind an in-process transport, on a clock that moves only with its blocks.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{HttpReply, NodeUrl, Transport};
use gangway_core::config::Env;
use gangway_core::outbound::OutboundError;
use gangway_core::{ManualClock, async_trait};
use gangway_devnet::{Devnet, Genesis, Node, Reply};
use gangway_graphene::{ChainTime, Network};
use parking_lot::Mutex;
use tokio::sync::Notify;

const BLOCK_INTERVAL: Duration = Duration::from_secs(3);

pub struct Cluster {
    pub devnet: Devnet,
    pub nodes: Vec<Node>,
    pub clock: ManualClock,
    network: Network,
    cut: Mutex<Option<Cut>>,
    was_cut: Notify,
}

/// Where a caller is cut off, as by a crash.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// How many requests go through before.
    pub after_requests: u64,
    /// Whether the next one still reaches its node.
    pub is_delivered: bool,
}

impl Cluster {
    pub fn new(nodes: usize, genesis: Genesis) -> Arc<Self> {
        Self::on(ManualClock::new(ChainTime::from_unix(1_800_000_000).timestamp()), nodes, genesis)
    }

    /// A cluster that shares its clock, as those in [`Clusters`] do.
    pub fn on(clock: ManualClock, nodes: usize, genesis: Genesis) -> Arc<Self> {
        let network = genesis.network;
        let devnet = Devnet::start(genesis, ChainTime::floor(clock.now()));
        Arc::new(Self {
            nodes: (0..nodes).map(|_| devnet.node()).collect(),
            devnet,
            clock,
            network,
            cut: Mutex::default(),
            was_cut: Notify::new(),
        })
    }

    /// The settings that name these nodes. Nothing listens at their addresses.
    pub fn env(&self) -> Env {
        let urls: Vec<_> = (0..self.nodes.len()).map(|place| self.url(place)).collect();
        let prefix = self.network.coin().as_str();
        Env::new()
            .with(format!("{prefix}_RPC_NODES"), urls.join(","))
            .with(format!("{prefix}_CHAIN_ID"), self.devnet.chain_id().to_string())
            .with("RPC_MAX_REQUESTS_PER_SEC", "0")
    }

    pub fn time(&self) -> ChainTime {
        ChainTime::floor(self.clock.now())
    }

    /// Lets one slot pass, and fills it. Returns the block's number.
    pub fn produce(&self) -> u32 {
        self.clock.advance(BLOCK_INTERVAL);
        self.fill_slot()
    }

    /// Produces a block at the present time, and returns its number.
    fn fill_slot(&self) -> u32 {
        self.devnet.produce_block(self.time()).number()
    }

    /// Produces a block, and then enough for that one to be final. Returns its number.
    pub fn finalize(&self) -> u32 {
        let number = self.produce();
        while self.devnet.head().last_final < number {
            self.produce();
        }
        number
    }

    /// How many requests all nodes have had.
    pub fn requests(&self) -> usize {
        self.nodes.iter().map(Node::requests).sum()
    }

    /// Runs `work`. If it reaches `cut`, it is dropped there and `None` is returned.
    pub async fn cutting<T>(&self, cut: Cut, work: impl Future<Output = T>) -> Option<T> {
        *self.cut.lock() = Some(cut);
        let outcome = tokio::select! {
            biased;
            () = self.was_cut.notified() => None,
            outcome = work => Some(outcome),
        };
        *self.cut.lock() = None;
        outcome
    }

    /// Counts one request, and returns the cut if it has been reached.
    fn count_toward_cut(&self) -> Option<Cut> {
        let mut armed = self.cut.lock();
        let cut = armed.as_mut()?;
        let before = *cut;
        cut.after_requests = cut.after_requests.saturating_sub(1);
        cut.is_delivered &= before.after_requests > 0;
        (before.after_requests == 0).then_some(before)
    }

    /// Blurt's nodes have ports from 1, Hive's from 101 and Steem's from 201.
    fn url(&self, place: usize) -> String {
        format!("http://127.0.0.1:{}/", 100 * self.network as usize + place + 1)
    }

    fn node_at(&self, address: &NodeUrl) -> Option<&Node> {
        let place = (0..self.nodes.len()).find(|&place| self.url(place) == address.as_str());
        place.map(|place| &self.nodes[place])
    }
}

/// Clusters of different chains on one clock, behind one transport.
pub struct Clusters(pub Vec<Arc<Cluster>>);

impl Clusters {
    pub fn env(&self) -> Env {
        let each: Vec<_> = self.0.iter().map(|cluster| cluster.env()).collect();
        each.iter().flat_map(Env::iter).collect()
    }

    /// Lets one slot pass, and fills it on every chain.
    pub fn produce(&self) {
        self.0[0].clock.advance(BLOCK_INTERVAL);
        self.0.iter().for_each(|cluster| _ = cluster.fill_slot());
    }
}

#[async_trait]
impl Transport for Clusters {
    async fn post(&self, address: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        let cluster = self.0.iter().find(|cluster| cluster.node_at(address).is_some());
        cluster.expect("the address is a cluster's").post(address, request).await
    }
}

#[async_trait]
impl Transport for Cluster {
    async fn post(&self, address: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        let node = self.node_at(address).expect("the address is one of the cluster's");
        if let Some(cut) = self.count_toward_cut() {
            if cut.is_delivered {
                node.handle(&request);
            }
            self.was_cut.notify_waiters();
            return std::future::pending().await;
        }
        match node.handle(&request) {
            Reply::Http { status, body } => Ok(HttpReply { status, retry_after: None, body }),
            Reply::Dropped => Err(OutboundError::NoReply("connection closed".to_owned())),
            Reply::Hang | Reply::Deferred(_) => Err(OutboundError::NoReply("timed out".to_owned())),
        }
    }
}
