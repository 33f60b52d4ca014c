//! The nodes that the payment page offers to a wallet extension. Without one, WhaleVault broadcasts
//! through a single fixed node, and the payment fails while that is down.
//!
//! The server's own list may hold nodes that are private, and no URL shows that it is not: a host
//! name can carry a key, or resolve only inside a network. So a browser is told only of nodes that
//! are known to be public, or that the operator has named for it.

use std::collections::BTreeMap;

use gangway_core::config::Config;
use gangway_core::urls::{self, is_loopback};
use gangway_graphene::Network;
use url::Url;

const PUBLIC_NODES: &[&str] = &[
    "https://rpc.blurt.blog",
    "https://rpc.beblurt.com",
    "https://rpc.blurt.one",
    "https://rpc.drakernoise.com",
    "https://blurt-rpc.saboin.com",
    "https://blurtrpc.dagobert.uk",
    "https://api.hive.blog",
    "https://api.openhive.network",
    "https://api.steemit.com",
];

/// The last labels of host names that an ordinary browser on the internet cannot reach.
const PRIVATE_SUFFIXES: [&str; 9] =
    ["arpa", "home", "i2p", "internal", "lan", "local", "localdomain", "localhost", "onion"];

gangway_core::settings! {
    pub(crate) const KEYS;
    /// A public Blurt node that buyers' wallet extensions try first. Every buyer sees it.
    BLURT_WALLET_NODE: String;
    /// The same for Hive.
    HIVE_WALLET_NODE: String;
    /// The same for Steem.
    STEEM_WALLET_NODE: String;
}

pub(super) struct WalletNodes {
    /// The operator's choices, as origins.
    named: BTreeMap<Network, String>,
    well_known: &'static [&'static str],
    /// Whether the site is on loopback, so that its visitors can reach loopback nodes too.
    is_site_local: bool,
}

impl WalletNodes {
    pub(super) fn read(config: &mut Config) -> Self {
        let web = config.public_origin();
        let is_site_local = web.as_ref().is_some_and(is_loopback);
        let named = Network::ALL.into_iter().filter_map(|network| {
            let setting = match network {
                Network::Blurt => BLURT_WALLET_NODE,
                Network::Hive => HIVE_WALLET_NODE,
                Network::Steem => STEEM_WALLET_NODE,
            };
            let node = named_node(&setting.read(config)?, is_site_local);
            Some((network, node.map_err(|why| setting.fault(config, why)).ok()?))
        });
        Self { named: named.collect(), well_known: PUBLIC_NODES, is_site_local }
    }

    /// The nodes for wallets on `network`, best first. `pool` has the URL of each node that the
    /// server uses there, and whether it is healthy.
    pub(super) fn offer<'a>(
        &self,
        network: Network,
        pool: impl Iterator<Item = (&'a str, bool)>,
    ) -> Vec<String> {
        let mut offered = Vec::from_iter(self.named.get(&network).cloned());
        for (url, is_healthy) in pool {
            let Some((url, origin)) = bare_origin(url) else { continue };
            let is_reachable =
                self.well_known.contains(&&*origin) || self.is_site_local && is_loopback(&url);
            if !is_healthy {
                offered.retain(|it| *it != origin);
            } else if is_reachable && !offered.contains(&origin) {
                offered.push(origin);
            }
        }
        offered
    }
}

/// `None` if `text` has a user, a path or a query, any of which may hold a key.
fn bare_origin(text: &str) -> Option<(Url, String)> {
    let url = Url::parse(text).ok()?;
    let origin = urls::origin(&url);
    (url.as_str() == format!("{origin}/")).then_some((url, origin))
}

fn named_node(text: &str, is_site_local: bool) -> Result<String, &'static str> {
    let (url, origin) = bare_origin(text)
        .ok_or("must look like https://node.example.org, with no user, path or query")?;
    let suffix = url.domain().and_then(|it| it.trim_end_matches('.').rsplit_once('.'));
    let is_public = suffix.is_some_and(|(_, suffix)| !PRIVATE_SUFFIXES.contains(&suffix));
    match is_public && url.scheme() == "https" || is_site_local && is_loopback(&url) {
        true => Ok(origin),
        false => Err("must be an https address with a public host name, since browsers call it"),
    }
}

#[cfg(test)]
mod tests {
    use gangway_core::config::Env;

    use super::*;

    const SITE: &str = "https://join.example.org";

    fn read(web: &str, named: &str) -> Result<WalletNodes, String> {
        let env = Env::new().with("PUBLIC_ORIGIN", web).with("BLURT_WALLET_NODE", named);
        let mut config = Config::new(env);
        let well_known = &["https://one.example", "https://two.example"];
        let nodes = WalletNodes { well_known, ..WalletNodes::read(&mut config) };
        config.finish(Some(nodes)).map_err(|faults| faults.to_string())
    }

    fn offer(web: &str, named: &str, pool: &[(&str, bool)]) -> Vec<String> {
        read(web, named).unwrap().offer(Network::Blurt, pool.iter().copied())
    }

    #[test]
    fn no_node_is_offered_that_may_be_private_or_hold_a_key() {
        let pool = [
            "https://user:key@one.example",
            "https://one.example/key",
            "https://one.example/?key=1",
            "https://key.one.example",
            "https://one.example:8443",
            "http://one.example",
            "https://node.corp.example",
            "http://127.0.0.1:8091",
            "http://10.0.0.5:8091",
            "https://two.example/",
        ];
        assert_eq!(offer(SITE, "", &pool.map(|url| (url, true))), ["https://two.example"]);
    }

    #[test]
    fn a_loopback_node_is_offered_on_a_loopback_site() {
        let pool = [("http://key@127.0.0.1:1", true), ("http://127.0.0.1:2", true)];
        assert_eq!(offer("http://localhost:4000", "", &pool), ["http://127.0.0.1:2"]);
    }

    #[test]
    fn the_named_node_comes_first_and_an_unhealthy_one_is_left_out() {
        let pool = [("https://one.example", false), ("https://two.example", true)];
        let offered = offer(SITE, "https://own.example/", &pool);
        assert_eq!(offered, ["https://own.example", "https://two.example"]);
        for named in ["https://one.example", "https://two.example"] {
            assert_eq!(offer(SITE, named, &pool), ["https://two.example"]);
        }
    }

    #[test]
    fn a_named_node_that_browsers_must_not_get_is_refused_without_being_repeated() {
        for named in [
            "https://user:secret@own.example",
            "https://own.example/secret",
            "http://own.example",
            "https://localhost",
            "https://192.168.1.5",
            "https://secret",
            "https://secret.internal.",
            "https://secret.onion",
        ] {
            let fault = read(SITE, named).err().unwrap();
            assert!(fault.starts_with("BLURT_WALLET_NODE") && !fault.contains("secret"), "{named}");
        }
    }
}
