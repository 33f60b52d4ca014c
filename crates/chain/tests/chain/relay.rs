//! Visitors' calls: whom they reach, and what they cannot do to the pool.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{
    HttpReply, HttpSettings, NodeUrl, Pool, PoolSettings, Relay, RelayError, Transport,
};
use gangway_core::async_trait;
use gangway_core::config::Config;
use gangway_core::outbound::OutboundError;
use gangway_devnet::{Genesis, Outage, key};
use gangway_graphene::operations::Transfer;
use gangway_graphene::{Asset, Dialect, Role, ToJson, Transaction};
use gangway_testkit::Cluster;
use serde_json::Value;

/// No wait takes any time, but the chain makes a block during each one if a transaction is pending.
struct Impatient(Arc<Cluster>);

#[async_trait]
impl Transport for Impatient {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        self.0.post(node, request).await
    }

    async fn sleep(&self, _: Duration) {
        if !self.0.devnet.pending().is_empty() {
            self.0.produce();
        }
    }
}

async fn relay_to(cluster: &Arc<Cluster>, per_second: u32) -> (Arc<Pool>, Relay) {
    let config = &mut Config::new(cluster.env().with("RPC_MAX_REQUESTS_PER_SEC", per_second));
    let transport = Arc::new(Impatient(cluster.clone()));
    let pool =
        Arc::new(Pool::new(PoolSettings::read_blurt(config), transport, cluster.clock.clock()));
    pool.check().await.unwrap();
    (pool.clone(), Relay::new(pool, &HttpSettings::read(config)))
}

fn calls(cluster: &Cluster, method: &str) -> Vec<usize> {
    cluster.nodes.iter().map(|node| node.calls(&format!("condenser_api.{method}"))).collect()
}

#[tokio::test]
async fn visitors_get_half_of_each_nodes_limit_and_no_more() {
    let cluster = Cluster::new(3, Genesis::default());
    let (pool, relay) = relay_to(&cluster, 10).await;
    let mut refused = 0;
    for _ in 0..100 {
        refused +=
            usize::from(relay.read("get_block", "[1]").await.err() == Some(RelayError::Busy));
    }
    // A burst of five, and then five a second for as long as a call may wait.
    assert_eq!((calls(&cluster, "get_block"), refused), (vec![20, 20, 20], 40));
    assert!(pool.heads().await.is_ok());
}

#[tokio::test]
async fn a_quorum_is_asked_and_no_more_and_a_node_that_lags_comes_last() {
    let cluster = Cluster::new(4, Genesis::default());
    cluster.nodes[0].lag(10);
    let (_, relay) = relay_to(&cluster, 0).await;
    for _ in 0..3 {
        relay.read_agreed("get_accounts", r#"[["alice"]]"#, ToString::to_string).await.unwrap();
    }
    assert_eq!(calls(&cluster, "get_accounts"), [0, 2, 2, 2]);
}

#[tokio::test]
async fn no_visitor_can_pause_a_node_but_a_node_can_ask_for_a_pause() {
    let cluster = Cluster::new(2, Genesis::default());
    let (pool, relay) = relay_to(&cluster, 0).await;
    cluster.nodes[0].fail_calls("condenser_api.get_account_history", Outage::Hanging);
    for _ in 0..10 {
        let reply = relay.read("get_account_history", r#"["alice",-1,99999999]"#).await;
        assert_eq!(reply.err(), Some(RelayError::Unanswered));
    }
    assert!(pool.nodes().iter().all(|node| node.trouble.is_none()));

    cluster.nodes[0].fail(Outage::RateLimited);
    let before = cluster.nodes[0].requests();
    for _ in 0..10 {
        relay.read("get_block", "[1]").await.unwrap();
    }
    assert_eq!(cluster.nodes[0].requests() - before, 1);
}

/// The in-process transport gives up on every call that waits for a block.
#[tokio::test]
async fn a_transaction_whose_receipt_is_lost_is_found_and_never_called_refused() {
    let cluster = Cluster::new(2, Genesis::default());
    let (_, relay) = relay_to(&cluster, 0).await;
    let payment = |memo: &str| {
        let (from, to, amount) = ("alice".into(), "bob".into(), Asset::blurt(1_000));
        let signed =
            cluster.devnet.sign(vec![Transfer { from, to, amount, memo: memo.into() }.into()]);
        (signed.id(), serde_json::from_slice::<Value>(&signed.to_json(Dialect::Condenser)).unwrap())
    };
    let (id, transaction) = payment("found");
    let receipt = relay.broadcast(&transaction).await.unwrap();
    assert_eq!((receipt.id, Some(receipt.block)), (id.to_string(), cluster.devnet.find(id)));

    cluster.devnet.withhold(|_| true);
    assert_eq!(relay.broadcast(&payment("pending").1).await, Err(RelayError::Unconfirmed));
}

#[tokio::test]
async fn a_node_that_lacks_the_newest_block_does_not_decide_a_broadcast() {
    let cluster = Cluster::new(2, Genesis::default());
    cluster.nodes[0].lag(1);
    let (_, relay) = relay_to(&cluster, 0).await;
    let (from, to, amount) = ("alice".into(), "bob".into(), Asset::blurt(1_000));
    let transfer = Transfer { from, to, amount, memo: "".into() };
    let (head, alice) = (cluster.devnet.head(), key("alice", Role::Active));
    let signed = Transaction::new(head.id, head.time.plus_seconds(60), vec![transfer.into()])
        .sign(cluster.devnet.chain_id(), &[&alice]);
    let transaction = serde_json::from_slice(&signed.to_json(Dialect::Condenser)).unwrap();
    assert_eq!(relay.broadcast(&transaction).await.unwrap().id, signed.id().to_string());
}
