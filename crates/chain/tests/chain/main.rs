//! The pool and the follower against nodes that misbehave, and the readers against real replies.

mod connections;
mod follower;
mod limits;
mod pacing;
mod pool;
mod recorded;
mod relay;
mod settings;
mod siblings;

use std::sync::Arc;

use gangway_chain::{Pool, PoolSettings};
use gangway_core::config::Config;
use gangway_devnet::Genesis;
use gangway_testkit::Cluster;

/// `nodes` nodes with the default quorum.
fn start(nodes: usize) -> (Arc<Cluster>, Pool) {
    start_on(nodes, Genesis::default())
}

fn start_on(nodes: usize, genesis: Genesis) -> (Arc<Cluster>, Pool) {
    let cluster = Cluster::new(nodes, genesis);
    let settings = PoolSettings::read(&mut Config::new(cluster.env()), cluster.devnet.network());
    let pool = Pool::new(settings, cluster.clone(), cluster.clock.clock());
    (cluster, pool)
}
