//! The files in `deploy/`, against the running service.

mod nginx;

use std::fs;

use gangway_core::testing::TestDatabase;
use gangway_devnet::key;
use gangway_graphene::Role;
use tempfile::NamedTempFile;

use crate::support::{Process, Site, client, eventually, gangway};

const TOKEN: &str = "a token of well over thirty-two characters";

#[tokio::test]
async fn the_example_env_file_serves_once_its_blanks_are_filled() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let mut text = include_str!("../../../../deploy/example.env").to_owned();
    for (name, value) in [
        ("COOKIE_INTEGRITY_KEY", "1".repeat(64)),
        ("METRICS_TOKEN", "2".repeat(64)),
        ("BLURT_PROVISIONING_ACCOUNT", "join".to_owned()),
        ("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif()),
        ("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key("join", Role::Posting).to_wif()),
    ] {
        text = text.replace(&format!("\n{name}=\n"), &format!("\n{name}={value}\n"));
    }
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();

    let mut serve = gangway(&["serve", "--env-file"]);
    site.point_here(serve.arg(file.path()))
        .env_remove("PUBLIC_ORIGIN")
        .env("DATABASE_URL", site.store.url())
        .env("BLURT_CHAIN_ID", site.devnet.chain_id().to_string());
    site.keep_head_fresh();
    let server = Process::listening(&mut serve).await;

    let home = client().get(site.origin()).header("host", "join.example.com").send().await;
    assert_eq!(home.unwrap().status(), 200);
    assert!(!server.stderr().contains("setting"), "{}", server.stderr());
}

#[tokio::test]
async fn each_alert_rule_reads_metrics_that_are_served_and_is_in_the_runbook() {
    let rules = include_str!("../../../../deploy/alerts.yml");
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(include_str!("../../../../docs/operate/runbook.md").contains(alert), "{alert}");
    }
    let words = rules.split(|it: char| !it.is_ascii_lowercase() && it != '_');
    let metrics: Vec<_> =
        words.filter(|word| word.contains('_') && *word != "histogram_quantile").collect();
    assert!(metrics.contains(&"market_lag_blocks"));

    let site = Site::new(TestDatabase::sqlite()).await;
    let _server = Process::listening(site.with_market("serve").env("METRICS_TOKEN", TOKEN)).await;
    eventually(&format!("all of {metrics:?}"), async || {
        site.keep_head_fresh();
        client().get(site.origin() + "/api/payment/capability").send().await.unwrap();
        let scrape = client().get(site.origin() + "/metrics").bearer_auth(TOKEN);
        let text = scrape.send().await.unwrap().text().await.unwrap();
        let is_served = |name| text.lines().any(|line| line.split(['{', ' ']).next() == Some(name));
        metrics.iter().copied().all(is_served).then_some(())
    })
    .await;
}
