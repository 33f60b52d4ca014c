//! Nodes that are far away, slow or unequal, at ten requests a second to each. Time is virtual, so
//! these tests count what the pool does in a simulated second, whatever the machine.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::*;
use gangway_core::config::Config;
use gangway_core::outbound::OutboundError;
use gangway_core::{Timestamp, async_trait};
use gangway_devnet::{Cover, Genesis, Node, Outage};
use gangway_graphene::{Asset, BlockId, Network};
use gangway_testkit::Cluster;
use tokio::time::{Instant, sleep};

const NEAR: Duration = Duration::from_millis(60);
const SLOW: Duration = Duration::from_secs(2);

struct Internet {
    cluster: Arc<Cluster>,
    /// Each node's latency and request rate.
    links: Vec<(Duration, Pace)>,
    began: (Instant, Timestamp),
}

impl Internet {
    /// Moves the cluster's clock to the virtual time, and makes the blocks that are due.
    fn now(&self) -> Timestamp {
        let Cluster { clock, devnet, .. } = &*self.cluster;
        clock.set(self.began.1 + self.began.0.elapsed());
        while devnet.head().time.plus_seconds(3) <= self.cluster.time() {
            devnet.produce_block(devnet.head().time.plus_seconds(3));
        }
        clock.now()
    }

    fn link_to(&self, node: &NodeUrl) -> &(Duration, Pace) {
        let port: usize = node.to_string().rsplit(':').next().unwrap().parse().unwrap();
        &self.links[port % 100 - 1]
    }
}

#[async_trait]
impl Transport for Internet {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        let (latency, pace) = self.link_to(node);
        self.sleep(pace.take(self.now(), Duration::from_secs(5)).unwrap() + *latency).await;
        self.cluster.post(node, request).await
    }

    fn next_turn_in(&self, node: &NodeUrl) -> Duration {
        self.link_to(node).1.next_turn_in(self.now())
    }

    async fn sleep(&self, duration: Duration) {
        sleep(duration).await;
        self.now();
    }
}

/// Each node is given as its latency and the size of its batches. One with a size of 0 is down.
fn start(network: Network, blocks: u32, nodes: &[(Duration, usize)]) -> (Arc<Cluster>, Pool) {
    let cluster = Cluster::new(nodes.len(), Genesis::of(network));
    (0..blocks).for_each(|_| _ = cluster.produce());
    let configure = |(node, &(latency, batch)): (&Node, &(Duration, usize))| {
        match batch {
            0 => node.fail(Outage::Down),
            1 => node.refuse_batches(),
            _ => node.limit_batches(batch),
        }
        (latency, Pace::new(600, 10))
    };
    let links = cluster.nodes.iter().zip(nodes).map(configure).collect();
    let began = (Instant::now(), cluster.clock.now());
    let settings = PoolSettings::read(&mut Config::new(cluster.env()), network);
    let internet = Arc::new(Internet { cluster: cluster.clone(), links, began });
    (cluster.clone(), Pool::new(settings, internet, cluster.clock.clock()))
}

/// Follows the chain from its start, and checks the rate of the polls after the first, in which the
/// nodes' limits are learnt.
async fn assert_catches_up_at(allowed: u32, network: Network, nodes: &[(Duration, usize)]) {
    let longest_round = if nodes.iter().any(|it| it.0 == SLOW && it.1 > 1) { 22 } else { 7 };
    let (_cluster, pool) = start(network, allowed * longest_round * 4 + 1_000, nodes);
    let (mut follower, mut cursor, mut marks) = (Follower::new(20), BlockId::default(), Vec::new());
    for _ in 0..3 {
        cursor = follower.poll(&pool, cursor).await.unwrap().finalized.last().unwrap().id;
        marks.push((Instant::now(), cursor.number()));
    }
    let rate = f64::from(marks[2].1 - marks[0].1) / (marks[2].0 - marks[0].0).as_secs_f64();
    assert!(rate >= 0.9 * f64::from(allowed), "{rate:.0} blocks a second, of {allowed}");
}

#[tokio::test(start_paused = true)]
async fn a_catch_up_is_not_held_to_the_pace_of_nodes_without_batches() {
    assert_catches_up_at(220, Network::Blurt, &[(NEAR, 1), (NEAR, 1), (NEAR, 20), (NEAR, 0)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_catch_up_is_not_held_up_by_a_node_that_times_out() {
    let timeout = Duration::from_secs(5);
    assert_catches_up_at(120, Network::Blurt, &[(NEAR, 1), (NEAR, 1), (NEAR, 10), (timeout, 0)])
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_catch_up_uses_every_node_when_none_takes_batches() {
    let far = Duration::from_millis(300);
    assert_catches_up_at(40, Network::Blurt, &[(NEAR, 1), (far, 1), (NEAR, 1), (far, 1)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_catch_up_does_not_wait_for_a_slow_node_that_adds_little() {
    assert_catches_up_at(120, Network::Blurt, &[(SLOW, 1), (NEAR, 1), (NEAR, 10)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_catch_up_keeps_a_slow_node_busy_if_it_has_the_batches() {
    assert_catches_up_at(70, Network::Blurt, &[(NEAR, 1), (NEAR, 1), (SLOW, 5)]).await;
}

/// Each block is fetched twice there, which halves what the nodes allow.
#[tokio::test(start_paused = true)]
async fn a_catch_up_on_hive_shares_out_the_second_copies_too() {
    assert_catches_up_at(75, Network::Hive, &[(NEAR, 5); 3]).await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_node_delays_no_question_while_a_quorum_is_quick() {
    let (cluster, pool) = start(Network::Blurt, 30, &[(SLOW, 100), (NEAR, 100), (NEAR, 100)]);
    let cursor = pool.final_position(&pool.check().await.unwrap()).await.unwrap().id;
    let signed = cluster.devnet.sign(vec![cluster.devnet.account_creation("join", "carol")]);

    let began = Instant::now();
    pool.fees().await.unwrap();
    pool.accounts(&[&"join".parse().unwrap()]).await.unwrap();
    pool.broadcast(&signed).await.unwrap();
    Follower::new(20).poll(&pool, cursor).await.unwrap();
    assert!(began.elapsed() <= 7 * NEAR, "{:?}", began.elapsed());
    assert_eq!(pool.trouble(), None);
}

#[tokio::test(start_paused = true)]
async fn a_slow_node_is_heard_when_the_quick_ones_do_not_suffice() {
    let faults: [fn(&Cluster); 3] = [
        |it| it.nodes[1].fail(Outage::Down),
        |it| it.nodes[1].stall(),
        |it| {
            let hidden = it.devnet.transfer("alice", "join", Asset::blurt(1), "").unwrap();
            it.nodes[1].omit(hidden, Cover::ForgedBranch);
        },
    ];
    for (case, fault) in faults.into_iter().enumerate() {
        let (cluster, pool) = start(Network::Blurt, 30, &[(SLOW, 100), (NEAR, 100), (NEAR, 100)]);
        let mut cursor = pool.final_position(&pool.check().await.unwrap()).await.unwrap().id;
        fault(&cluster);
        let (mut follower, goal) = (Follower::new(20), cluster.devnet.head().number + 2);
        for _ in 0..30 {
            sleep(Duration::from_secs(3)).await;
            let Ok(progress) = follower.poll(&pool, cursor).await else { continue };
            cursor = progress.finalized.last().map_or(cursor, |block| block.id);
        }
        assert!(cursor.number() >= goal, "case {case}");
        assert_eq!(cursor, cluster.devnet.block(cursor.number()).unwrap().id());
    }
}
