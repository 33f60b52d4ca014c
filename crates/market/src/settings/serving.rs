//! The settings of what Market serves: the API's limits, and Morphit's web client.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use gangway_core::config::Config;
use gangway_core::urls;

gangway_core::settings! {
    pub(crate) const KEYS;
    /// The folder of Morphit's built web client, to serve it.
    pub(crate) MARKET_WEB_DIR: PathBuf;
    /// The hosts that show that client, comma-separated. None may have a funnel, sign-in or
    /// console.
    pub(crate) MARKET_WEB_HOSTS: Vec<HostName>;
    /// The largest request body.
    MARKET_MAX_BODY_BYTES: usize = 4096, in 256..=262_144;
    /// Each client's requests for lists, a minute.
    MARKET_LIST_RATE_PER_MIN: u32 = 120, in 1..=1_000_000_000;
    /// The same for lookups and the chain.
    MARKET_RESOURCE_RATE_PER_MIN: u32 = 600, in 1..=1_000_000_000;
    /// The calls that one client may cause to the nodes, a minute. By default, 12 times
    /// RPC_MAX_REQUESTS_PER_SEC. Raise it behind Tor, where all visitors are one client.
    MARKET_NODE_CALLS_PER_MIN: u32, in 1..=1_000_000;
    /// Whether `/v1/health?verbose=1` gives diagnostics to callers on this computer.
    MARKET_VERBOSE_HEALTH: bool = false;
    /// The account fee to report when no node answers.
    MARKET_ACCOUNT_CREATION_FEE_BLURT: f64 = 100, in 0.0..=10_000_000.0;
}

#[derive(Clone, Debug)]
pub(crate) struct Serving {
    pub web_client: Option<WebClient>,
    pub max_body_bytes: usize,
    pub lists_per_minute: u32,
    pub lookups_per_minute: u32,
    pub node_calls_per_minute: Option<u32>,
    pub has_verbose_health: bool,
    pub account_creation_fee_blurt: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct WebClient {
    pub folder: PathBuf,
    pub hosts: Vec<String>,
}

impl Serving {
    pub(super) fn read(config: &mut Config) -> Self {
        let has_client = MARKET_WEB_DIR.is_set(config) || MARKET_WEB_HOSTS.is_set(config);
        Self {
            web_client: has_client.then(|| WebClient::read(config)).flatten(),
            max_body_bytes: MARKET_MAX_BODY_BYTES.read(config),
            lists_per_minute: MARKET_LIST_RATE_PER_MIN.read(config),
            lookups_per_minute: MARKET_RESOURCE_RATE_PER_MIN.read(config),
            node_calls_per_minute: MARKET_NODE_CALLS_PER_MIN.read(config),
            has_verbose_health: MARKET_VERBOSE_HEALTH.read(config),
            account_creation_fee_blurt: MARKET_ACCOUNT_CREATION_FEE_BLURT.read(config),
        }
    }

    pub(crate) fn client_hosts(&self) -> Arc<[String]> {
        self.web_client.iter().flat_map(|client| client.hosts.clone()).collect()
    }
}

impl WebClient {
    fn read(config: &mut Config) -> Option<Self> {
        let (folder, hosts) = (MARKET_WEB_DIR.require(config), MARKET_WEB_HOSTS.require(config));
        Some(Self { folder: folder?, hosts: hosts?.into_iter().map(|host| host.0).collect() })
    }
}

/// A host as the server compares it. It may be pasted as an origin.
pub(crate) struct HostName(String);

impl FromStr for HostName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url =
            urls::parse_origin(&format!("{scheme}{text}")).ok().filter(|_| !text.contains('*'));
        let host = url.as_ref().and_then(|url| url.host_str());
        let host = host.ok_or("must be one host, such as market.example.org")?;
        Ok(Self(host.trim_end_matches('.').to_owned()))
    }
}
