//! Nodes over real sockets: those that hang up after each reply, and those that do not.

use std::sync::Arc;

use gangway_chain::{HttpSettings, HttpTransport, Pool, PoolSettings};
use gangway_core::Clock;
use gangway_core::config::{Config, Env};
use gangway_core::outbound::Outbound;
use gangway_devnet::{Devnet, Genesis, Server, chain_id};
use gangway_graphene::ChainTime;

const CALLS: usize = 30;

/// Makes calls back to back, and returns how many connections they took.
async fn connections_for_many_calls(prepare: fn(&Server)) -> usize {
    let devnet = Devnet::start(Genesis::default(), ChainTime::floor(Clock::system().now()));
    let node = devnet.node();
    let server = Server::bind(node.clone(), 0).await.unwrap();
    prepare(&server);
    let env = Env::new().with("BLURT_RPC_NODES", server.url()).with("BLURT_CHAIN_ID", chain_id());
    let mut config = Config::new(env.with("RPC_MAX_REQUESTS_PER_SEC", 0));
    let (http, outbound) = (HttpSettings::read(&mut config), Outbound::new().unwrap());
    let transport = Arc::new(HttpTransport::new(http, &outbound, Clock::system()).unwrap());
    let pool = Pool::new(PoolSettings::read_blurt(&mut config), transport, Clock::system());
    for _ in 0..CALLS {
        pool.fees().await.unwrap();
        assert_eq!(pool.nodes()[0].trouble, None);
    }
    assert_eq!(node.calls("condenser_api.get_chain_properties"), CALLS);
    server.connections()
}

#[tokio::test]
async fn a_node_that_hangs_up_loses_no_call_and_gets_no_mark() {
    assert!(connections_for_many_calls(|_| {}).await > CALLS);
}

#[tokio::test]
async fn a_node_that_keeps_connections_open_has_them_reused() {
    assert!(connections_for_many_calls(Server::keep_alive).await <= 2);
}
