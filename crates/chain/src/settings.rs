//! The settings of the node pools.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use gangway_core::config::{Config, Env, parse_list};
use gangway_core::outbound::Proxy;
use gangway_core::{settings, urls};
use gangway_graphene::{ChainId, Network};
use url::Url;

const MAX_NODES: usize = 32;

settings! {
    pub const BLURT_KEYS;
    /// The nodes to ask, comma-separated. Surviving one node's outage takes three.
    BLURT_RPC_NODES: Vec<NodeUrl> [for_review] = "https://rpc.drakernoise.com,https://blurtrpc.dagobert.uk,\
        https://rpc.blurt.blog,https://rpc.beblurt.com,https://rpc.blurt.one,\
        https://blurt-rpc.saboin.com", with node_list;
    /// How many nodes must agree: 2, or 1 if there is only one.
    RPC_QUORUM: usize, in 1..=32;
    /// The chain's id, if it is not Blurt's mainnet.
    BLURT_CHAIN_ID: ChainId;
    /// How long a node has to answer: 5000, or 15000 through a proxy.
    RPC_TIMEOUT_MS: u64, in 1..=600_000;
    /// The most requests to each node. 0 lifts the cap.
    RPC_MAX_REQUESTS_PER_SEC: u32 = 10, in 0..=100_000;
    /// How many failures in a row pause a node.
    RPC_FAILOVER_THRESHOLD: u32 = 2, in 1..=100;
    /// How long a failing node is paused at first. The time then doubles.
    RPC_RETRY_BASE_MS: u64 = 1_000, in 1..=600_000;
    /// The longest that a failing node is paused.
    RPC_RETRY_MAX_MS: u64 = 30_000, in 1..=600_000;
    /// The User-Agent header that is sent to nodes.
    DBLURT_USER_AGENT: String, with user_agent;
    /// A SOCKS5 proxy for nodes, prices and probes, such as Tor's socks5://127.0.0.1:9050. Loopback
    /// addresses are still called directly.
    pub SOCKS_PROXY: Proxy;
}

settings! {
    pub const HIVE_KEYS;
    /// The Hive nodes to ask. Required to take HIVE.
    HIVE_RPC_NODES: Vec<NodeUrl>, with node_list;
    /// How many must agree: 2, or 1 if there is only one.
    HIVE_RPC_QUORUM: usize, in 1..=32;
    /// The chain's id, if it is not Hive's mainnet.
    HIVE_CHAIN_ID: ChainId;
}

settings! {
    pub const STEEM_KEYS;
    /// The Steem nodes to ask. Required to take STEEM.
    STEEM_RPC_NODES: Vec<NodeUrl>, with node_list;
    /// How many must agree: 2, or 1 if there is only one.
    STEEM_RPC_QUORUM: usize, in 1..=32;
    /// The chain's id, if it is not Steem's mainnet.
    STEEM_CHAIN_ID: ChainId;
}

fn node_list(text: &str) -> Result<Vec<NodeUrl>, String> {
    let (nodes, mut seen) = (parse_list::<NodeUrl>(text)?, HashSet::new());
    if !(1..=MAX_NODES).contains(&nodes.len()) {
        return Err(format!("must name from 1 to {MAX_NODES} nodes"));
    }
    match nodes.iter().find(|node| !seen.insert(*node)) {
        Some(repeated) => Err(format!("names {repeated} twice, which would give it two votes")),
        None => Ok(nodes),
    }
}

fn user_agent(text: &str) -> Result<String, &'static str> {
    let fits = text.len() <= 200 && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    fits.then(|| text.to_owned()).ok_or("must be at most 200 printable ASCII characters")
}

/// A node's address. It prints as its origin alone, since a path or user name may hold a key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeUrl(pub(crate) Url);

impl NodeUrl {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn is_loopback(&self) -> bool {
        urls::is_loopback(&self.0)
    }

    /// Blurt's well-known public nodes, which are the default.
    pub fn public_blurt_nodes() -> Vec<Self> {
        BLURT_RPC_NODES.read(&mut Config::new(Env::new()))
    }
}

impl FromStr for NodeUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        urls::parse_http(text).map(Self)
    }
}

impl fmt::Display for NodeUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&urls::origin(&self.0))
    }
}

impl fmt::Debug for NodeUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A pool's nodes and rules. The quorum is at least one and at most the number of nodes.
#[derive(Clone, Debug)]
pub struct PoolSettings {
    pub(crate) network: Network,
    pub(crate) chain_id: ChainId,
    pub(crate) nodes: Vec<NodeUrl>,
    pub(crate) quorum: usize,
    /// How many failures in a row pause a node.
    pub(crate) failover_threshold: u32,
    pub(crate) retry_base: Duration,
    pub(crate) retry_max: Duration,
}

impl PoolSettings {
    /// The Blurt pool: `BLURT_RPC_NODES`, `BLURT_CHAIN_ID` and the `RPC_*` keys.
    pub fn read_blurt(config: &mut Config) -> Self {
        Self::read(config, Network::Blurt)
    }

    /// Any chain's pool. Hive's is set by `HIVE_RPC_NODES`, which has no default, `HIVE_RPC_QUORUM`
    /// and `HIVE_CHAIN_ID`, and Steem's likewise. The other `RPC_*` keys hold for all.
    pub fn read(config: &mut Config, network: Network) -> Self {
        let (nodes, quorum_setting, chain_id) = match network {
            Network::Blurt => (Some(BLURT_RPC_NODES.read(config)), RPC_QUORUM, BLURT_CHAIN_ID),
            Network::Hive => (HIVE_RPC_NODES.require(config), HIVE_RPC_QUORUM, HIVE_CHAIN_ID),
            Network::Steem => (STEEM_RPC_NODES.require(config), STEEM_RPC_QUORUM, STEEM_CHAIN_ID),
        };
        let nodes = nodes.unwrap_or_default();
        let settings = Self {
            network,
            chain_id: chain_id.read(config).unwrap_or(network.mainnet_id()),
            quorum: quorum_setting.read(config).unwrap_or(nodes.len().clamp(1, 2)),
            nodes,
            failover_threshold: RPC_FAILOVER_THRESHOLD.read(config),
            retry_base: Duration::from_millis(RPC_RETRY_BASE_MS.read(config)),
            retry_max: Duration::from_millis(RPC_RETRY_MAX_MS.read(config)),
        };
        let (key, count) = (settings.nodes_key(), settings.nodes.len());
        if settings.quorum > count.max(1) {
            quorum_setting.fault(config, format_args!("is more than the {count} in {key}"));
        }
        if let Some(hidden) = settings.nodes.iter().find(|node| urls::is_onion(&node.0))
            && !SOCKS_PROXY.is_set(config)
        {
            config.fault(&key, format_args!("names {hidden}, which needs {SOCKS_PROXY} to be set"));
        }
        settings
    }

    pub fn network(&self) -> Network {
        self.network
    }

    pub fn chain_id(&self) -> ChainId {
        self.chain_id
    }

    /// The setting that lists the nodes.
    pub fn nodes_key(&self) -> String {
        format!("{}_RPC_NODES", self.network.coin().as_str())
    }

    /// How many nodes must agree.
    pub fn quorum(&self) -> usize {
        self.quorum
    }

    /// How many nodes can be down while the rest still make a quorum.
    pub fn spare_nodes(&self) -> usize {
        self.nodes.len().saturating_sub(self.quorum)
    }
}

/// How requests to nodes are made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HttpSettings {
    pub timeout: Duration,
    /// For each node. 0 lifts the cap.
    pub max_requests_per_second: u32,
    pub user_agent: String,
    pub proxy: Option<Proxy>,
}

impl HttpSettings {
    pub fn read(config: &mut Config) -> Self {
        let proxy = SOCKS_PROXY.read(config);
        let usual_timeout = if proxy.is_some() { 15_000 } else { 5_000 };
        let our_name = concat!("Gangway/", env!("CARGO_PKG_VERSION"));
        Self {
            timeout: Duration::from_millis(RPC_TIMEOUT_MS.read(config).unwrap_or(usual_timeout)),
            max_requests_per_second: RPC_MAX_REQUESTS_PER_SEC.read(config),
            user_agent: DBLURT_USER_AGENT.read(config).unwrap_or(our_name.to_owned()),
            proxy,
        }
    }
}
