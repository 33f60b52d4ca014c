//! Which nodes to ask, and how patiently.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use gangway_core::config::Config;
use gangway_core::outbound::{Proxy, is_onion};
use gangway_graphene::{ChainId, Network};
use url::Url;

pub(crate) const BLURT_NODES: &str = "https://rpc.drakernoise.com,https://blurtrpc.dagobert.uk,\
    https://rpc.blurt.blog,https://rpc.beblurt.com,https://rpc.blurt.one,\
    https://blurt-rpc.saboin.com";
const MAX_NODES: usize = 32;

/// A node's address. It prints as its origin alone, since a path or user name may hold a key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeUrl(pub(crate) Url);

impl NodeUrl {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for NodeUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("must be an address that starts with https:// or http://")
    }
}

impl fmt::Display for NodeUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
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
    /// Failures in a row after which a node is rested.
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
        let own = |name| format!("{}_{name}", network.coin().as_str());
        let key = &own("RPC_NODES");
        let (default_nodes, quorum_key) = match network {
            Network::Blurt => (BLURT_NODES, "RPC_QUORUM".to_owned()),
            _ => ("", own("RPC_QUORUM")),
        };
        let nodes: Vec<NodeUrl> = config.list(key, default_nodes);
        if nodes.is_empty() && !config.is_set(key) {
            config.fault(key, "is required");
        } else if !(1..=MAX_NODES).contains(&nodes.len()) {
            config.fault(key, format_args!("must name from 1 to {MAX_NODES} nodes"));
        }
        let mut seen = HashSet::new();
        if let Some(repeated) = nodes.iter().find(|node| !seen.insert(*node)) {
            config
                .fault(key, format_args!("names {repeated} twice, which would give it two votes"));
        }
        if let Some(hidden) = nodes.iter().find(|node| is_onion(&node.0))
            && !config.is_set(Proxy::KEY.name)
        {
            config.fault(key, format_args!("names {hidden}, which needs SOCKS_PROXY to be set"));
        }
        let quorum = config.within(&quorum_key, 1..=MAX_NODES, nodes.len().clamp(1, 2));
        if quorum > nodes.len().max(1) {
            config.fault(&quorum_key, format_args!("is more than the {} in {key}", nodes.len()));
        }
        Self {
            network,
            chain_id: config.or(&own("CHAIN_ID"), network.mainnet_id()),
            nodes,
            quorum,
            failover_threshold: config.within("RPC_FAILOVER_THRESHOLD", 1..=100, 2),
            retry_base: milliseconds(config, "RPC_RETRY_BASE_MS", 1_000),
            retry_max: milliseconds(config, "RPC_RETRY_MAX_MS", 30_000),
        }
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

    /// How many nodes must say the same.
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
        let user_agent = config.optional_with("DBLURT_USER_AGENT", |text| {
            let fits = text.len() <= 200 && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
            fits.then(|| text.to_owned()).ok_or("must be at most 200 printable ASCII characters")
        });
        let proxy = Proxy::read(config);
        let timeout = if proxy.is_some() { 15_000 } else { 5_000 };
        Self {
            timeout: milliseconds(config, "RPC_TIMEOUT_MS", timeout),
            proxy,
            max_requests_per_second: config.within("RPC_MAX_REQUESTS_PER_SEC", 0..=100_000, 10),
            user_agent: user_agent.unwrap_or(concat!("Gangway/", env!("CARGO_PKG_VERSION")).into()),
        }
    }
}

fn milliseconds(config: &mut Config, key: &str, default: u64) -> Duration {
    Duration::from_millis(config.within(key, 1..=600_000, default))
}
