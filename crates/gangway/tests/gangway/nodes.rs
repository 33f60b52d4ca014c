//! What `doctor` says of nodes, and how they are reached.

use gangway_core::testing::TestDatabase;
use gangway_devnet::Outage;
use gangway_testkit::SocksServer;

use crate::support::{Site, gangway, outcome};

#[tokio::test]
async fn init_lists_the_setting_for_the_nodes() {
    let folder = tempfile::TempDir::new().unwrap();
    let printed =
        outcome(gangway(&["init", "--env-file"]).arg(folder.path().join("prod.env"))).await;
    assert!(printed.unwrap().contains("Look over the default of:\n  BLURT_RPC_NODES\n"));
}

#[tokio::test]
async fn doctor_reports_each_node_and_two_urls_of_one_host() {
    let site = Site::new(TestDatabase::sqlite()).await;
    site.nodes[0].refuse_batches();
    site.nodes[1].limit_batches(10);
    let urls = site.node_urls().replacen("127.0.0.1", "localhost", 1);
    let report = outcome(site.with_market("doctor").env("BLURT_RPC_NODES", urls)).await.unwrap();
    let report = Vec::from_iter(report.split_whitespace()).join(" ");
    for finding in ["takes no batches", "takes batches of 10", "are one host"] {
        assert_eq!(report.matches(finding).count(), 2, "for Join and for Market: {report}");
    }
}

#[tokio::test]
async fn doctor_fails_a_market_whose_nodes_are_dead() {
    let site = Site::new(TestDatabase::sqlite()).await;
    site.nodes.iter().for_each(|node| node.fail(Outage::BadGateway));
    let report = outcome(site.with_market("doctor").env("APPS", "market")).await.unwrap_err();
    let is_failure = |line: &str| line.starts_with("FAILED") && line.contains("market: quorum");
    assert!(report.lines().any(is_failure) && report.contains("502"), "{report}");
}

#[tokio::test]
async fn doctor_fails_nodes_that_give_their_heads_and_no_blocks() {
    let site = Site::new(TestDatabase::sqlite()).await;
    site.nodes[0].fail_calls("block_api.get_block", Outage::BadGateway);
    site.nodes[1].fail_calls("block_api.get_block", Outage::BadGateway);
    let report = outcome(&mut site.with_market("doctor")).await.unwrap_err();
    let is_failure = |line: &&str| line.starts_with("FAILED") && line.contains(": quorum");
    assert_eq!(report.lines().filter(is_failure).count(), 2, "{report}");
}

#[tokio::test]
async fn an_onion_node_is_reached_through_the_proxy() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let urls = site.node_urls();
    let (direct, hidden) = urls.split_once(',').unwrap();
    let proxy = SocksServer::start(hidden).await;
    let mut doctor = site.with_market("doctor");
    doctor.env("BLURT_RPC_NODES", format!("{direct},http://node.onion"));
    let report = outcome(doctor.env("SOCKS_PROXY", proxy.url())).await.unwrap();
    assert_eq!(report.matches("http://node.onion answers").count(), 2, "{report}");
    assert!(proxy.targets().iter().all(|target| target == "node.onion:80"));
}
