//! Which lists of nodes and quorums are refused.

use gangway_chain::{BLURT_KEYS, HIVE_KEYS, HttpSettings, PoolSettings, STEEM_KEYS};
use gangway_core::config::{Config, Env};
use gangway_graphene::Network;

fn faults(settings: &[(&str, &str)]) -> String {
    let env = settings.iter().fold(Env::new(), |env, &(key, value)| env.with(key, value));
    let mut config = Config::new(env);
    let read = (PoolSettings::read_blurt(&mut config), HttpSettings::read(&mut config));
    config.finish(Some(read)).unwrap_err().to_string()
}

#[test]
fn a_pool_that_could_never_reach_its_quorum_is_refused() {
    assert_eq!(
        faults(&[("BLURT_RPC_NODES", "http://127.0.0.1:1"), ("RPC_QUORUM", "2")]),
        "RPC_QUORUM: is more than the 1 in BLURT_RPC_NODES"
    );
}

#[test]
fn a_node_cannot_vote_twice_and_its_key_is_not_quoted() {
    assert_eq!(
        faults(&[("BLURT_RPC_NODES", "http://127.0.0.1:1/secret, HTTP://127.0.0.1:1/secret")]),
        "BLURT_RPC_NODES: names http://127.0.0.1:1 twice, which would give it two votes"
    );
}

#[test]
fn the_default_pool_survives_four_outages() {
    let settings = PoolSettings::read_blurt(&mut Config::new(Env::new()));
    assert_eq!((settings.quorum(), settings.spare_nodes()), (2, 4));
}

#[test]
fn an_onion_node_needs_a_proxy() {
    assert_eq!(
        faults(&[("BLURT_RPC_NODES", "http://node.onion")]),
        "BLURT_RPC_NODES: names http://node.onion, which needs SOCKS_PROXY to be set"
    );
}

#[test]
fn a_pool_has_at_most_32_nodes() {
    let nodes: Vec<_> = (1..=33).map(|port| format!("http://127.0.0.1:{port}")).collect();
    let faults = faults(&[("BLURT_RPC_NODES", &nodes.join(","))]);
    assert_eq!(faults, "BLURT_RPC_NODES: must name from 1 to 32 nodes");
}

#[test]
fn a_user_agent_cannot_add_a_header() {
    assert!(faults(&[("DBLURT_USER_AGENT", "x\r\nHost: y")]).starts_with("DBLURT_USER_AGENT: "));
}

#[test]
fn hive_and_steem_have_no_default_nodes_and_a_quorum_of_their_own() {
    let env = Env::new().with("STEEM_RPC_NODES", "http://127.0.0.1:1").with("STEEM_RPC_QUORUM", 2);
    let mut config = Config::new(env);
    [BLURT_KEYS, HIVE_KEYS, STEEM_KEYS].iter().for_each(|keys| config.describe(keys));
    let read = Network::ALL.map(|network| PoolSettings::read(&mut config, network));
    assert_eq!(config.undescribed_keys(), [""; 0]);
    assert_eq!(
        config.finish(Some(read)).unwrap_err().to_string(),
        "HIVE_RPC_NODES: is required; STEEM_RPC_QUORUM: is more than the 1 in STEEM_RPC_NODES"
    );
}
