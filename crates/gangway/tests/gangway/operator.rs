//! Join as its operator sets it up and watches it: `init`, `doctor`, the brand and the metrics.

use std::fs;

use gangway_core::db::{Access, Database};
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Node, Outage, Server, key};
use gangway_graphene::Role;
use gangway_join::Join;
use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_market::Market;
use tokio::process::Command;

use crate::support::{Process, Site, Visitor, eventually, gangway};

const TOKEN: &str = "a token of more than 32 characters";

/// `doctor`, with the settings of `serve`.
fn doctor_of(serve: &Command) -> Command {
    let mut command = gangway(&["doctor"]);
    command.envs(serve.as_std().get_envs().filter_map(|(key, value)| Some((key, value?))));
    command
}

/// The exit status, and the table with each run of white space as one space.
async fn report(command: &mut Command) -> (i32, String) {
    let output = command.output().await.unwrap();
    let table = String::from_utf8(output.stdout).unwrap();
    (output.status.code().unwrap(), table.split_whitespace().collect::<Vec<_>>().join(" "))
}

async fn get(site: &Site, path: &str) -> String {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let reply = client.get(format!("{}{path}", site.origin())).bearer_auth(TOKEN).send().await;
    reply.unwrap().error_for_status().unwrap().text().await.unwrap()
}

async fn figure(site: &Site, name: &str) -> f64 {
    let text = get(site, "/metrics").await;
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    line.unwrap_or_else(|| panic!("{name} is not in:\n{text}")).parse().unwrap()
}

#[test]
fn every_setting_that_is_read_is_described() {
    // Each alone, or one app's description would cover for the other.
    for kernel in [
        Kernel::new().app(Accounts::new()),
        Kernel::new().app(Join::new()),
        Kernel::new().app(Market::new()),
    ] {
        let undescribed = kernel.undescribed_keys();
        assert_eq!(undescribed, [""; 0], "add these to the `keys` of the app that reads them");
    }
}

#[tokio::test]
async fn the_file_that_init_writes_serves_once_its_blanks_are_filled() {
    let (site, folder) = (Site::new(TestDatabase::sqlite()).await, tempfile::tempdir().unwrap());
    let path = folder.path().join("prod.env");
    assert_eq!(report(gangway(&["init"]).env("BLURT_ENV_FILE", &path)).await.0, 0);
    let mut text = fs::read_to_string(&path).unwrap();
    for (name, value) in [
        ("PUBLIC_ORIGIN", site.origin()),
        ("DATABASE_URL", site.store.url().to_owned()),
        ("BLURT_PROVISIONING_ACCOUNT", "join".to_owned()),
        ("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif()),
        ("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key("join", Role::Posting).to_wif()),
        ("BLURT_MAX_OVERPAYMENT", "10".to_owned()),
    ] {
        text = text.replace(&format!("\n{name}=\n"), &format!("\n{name}={value}\n"));
    }
    fs::write(&path, text).unwrap();
    let brand = r#"{"name": "Pier <9>", "contacts": [{"email": "ahoy@pier.example"}]}"#;
    fs::write(folder.path().join("customer.json"), brand).unwrap();

    let mut serve = gangway(&["serve"]);
    serve.env("BLURT_ENV_FILE", &path).env("BLURT_CHAIN_ID", site.devnet.chain_id().to_string());
    let mut process = Process::spawn(site.point_here(&mut serve));
    process.printed("Listening").await;
    assert!(!process.stderr().contains("no setting"));
    let page = get(&site, "/").await;
    assert!(page.contains("Pier &#60;9&#62;</title>") && page.contains("mailto:ahoy@pier.example"));
}

#[tokio::test]
async fn doctor_says_that_surviving_an_outage_takes_three_nodes() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let _beside = site.serve().await;
    let mut doctor = doctor_of(&site.command());
    let (status, table) = report(&mut doctor).await;
    assert!(status == 0 && table.contains("warning join: redundancy No node is spare"), "{table}");
    assert!(table.contains("surviving one node's outage takes three nodes"), "{table}");

    let (nodes, mut servers) = ([(); 3].map(|()| site.devnet.node()), Vec::new());
    for node in &nodes {
        servers.push(Server::bind(node.clone(), 0).await.unwrap());
    }
    nodes[2].fail(Outage::Down);
    site.keep_head_fresh();
    let urls: Vec<_> = servers.iter().map(Server::url).collect();
    let (status, table) = report(doctor.env("BLURT_RPC_NODES", urls.join(","))).await;
    assert!(status == 0 && table.contains("warning join: redundancy"), "{table}");
    assert_eq!(table.matches("warning join: node").count(), 1, "{table}");

    nodes[2].heal();
    let (_, table) = report(&mut doctor).await;
    assert!(table.contains("ok join: redundancy"), "{table}");
}

#[tokio::test]
async fn doctor_finds_all_of_joins_faults_in_one_run() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let (mut doctor, owner_key) = (doctor_of(&site.command()), key("join", Role::Owner).to_wif());
    doctor.env("ACCOUNT_CREATE_KEY", &owner_key).env("BLURT_PAYMENT_ACCOUNT", "nobody");
    let (status, table) = report(doctor.env("BLURT_STARTING_BALANCE", "5000000")).await;
    assert!(status == 1 && !table.contains(&owner_key));
    for line in
        ["FAILED join: active", "ok join: posting", "FAILED join: collector", "FAILED join: funds"]
    {
        assert!(table.contains(line), "{line} is not in: {table}");
    }

    site.nodes[0].fail(Outage::Down);
    let (status, table) = report(&mut doctor).await;
    assert!(status == 1 && table.contains("FAILED join: quorum"), "{table}");
}

#[tokio::test]
async fn metrics_follow_an_order_and_ask_no_node_while_idle() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let mut process = Process::spawn(site.command().env("METRICS_TOKEN", TOKEN));
    process.printed("Listening").await;
    // The engine's first step reads the balances that it will rest on.
    let db = Database::open(&site.store.url().parse().unwrap(), Access::Guest, &[]).await.unwrap();
    let rest = || sql!("SELECT rail FROM join_rests");
    eventually("rest", async || db.read().await.unwrap().optional::<String>(rest()).await.unwrap())
        .await;
    let asked = site.nodes.each_ref().map(Node::requests);
    for path in ["/live", "/ready", "/health", "/status"] {
        assert!(get(&site, path).await.contains(r#""status":"ok""#));
    }
    let funds = figure(&site, "join_available_funds_blurt").await;
    assert_eq!(funds, 1_000_000.0);
    assert_eq!(figure(&site, "join_pool_healthy_nodes").await, 2.0);
    for idle in ["join_open_orders", "join_chain_lag_blocks", "join_outbox_depth"] {
        assert_eq!(figure(&site, idle).await, 0.0);
    }
    assert_eq!(site.nodes.each_ref().map(Node::requests), asked);

    site.keep_head_fresh();
    Visitor::order_at(&site.origin()).await.instructions().await;
    site.devnet.produce_block(crate::support::now());
    let reaches = async |name, is_so: &dyn Fn(f64) -> bool| {
        eventually(name, async || is_so(figure(&site, name).await).then_some(())).await;
    };
    reaches("join_open_orders", &|open| open == 1.0).await;
    reaches("join_available_funds_blurt", &|left| left < funds - 200.0).await;
    reaches("join_chain_lag_blocks", &|lag| lag >= 1.0).await;
    site.nodes[0].fail(Outage::Down);
    reaches("join_pool_healthy_nodes", &|healthy| healthy == 1.0).await;
    assert!(get(&site, "/health").await.contains(r#""join":"degraded""#));
}
