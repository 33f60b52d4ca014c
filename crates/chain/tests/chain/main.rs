//! The pool and the follower against nodes that misbehave, and the readers against real replies.

mod follower;
mod pool;
mod recorded;
mod settings;

use std::sync::Arc;

use gangway_chain::{Pool, PoolSettings};
use gangway_core::config::Config;
use gangway_devnet::Genesis;
use gangway_testkit::Cluster;

/// `nodes` nodes with the default quorum.
fn start(nodes: usize) -> (Arc<Cluster>, Pool) {
    let cluster = Cluster::new(nodes, Genesis::default());
    let settings = PoolSettings::read_blurt(&mut Config::new(cluster.env()));
    let pool = Pool::new(settings, cluster.clone(), cluster.clock.clock());
    (cluster, pool)
}
