//! The start-up gate: one fatal record that names the cause, status 1, and nothing listening.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Node, Outage, key};
use gangway_graphene::{ChainId, Role};
use sqlx::{Connection, Executor, PgConnection};
use tokio::process::Command;

use crate::support::{Process, Site, Visitor, eventually, now};

const ACTIVE_KEY: &str = "ACCOUNT_CREATE_KEY";
const POSTING_KEY: &str = "BLURT_PROVISIONING_ACCOUNT_POSTING_KEY";

async fn site() -> Site {
    Site::new(TestDatabase::sqlite()).await
}

async fn refusal(command: &mut Command) -> String {
    Process::spawn(command).fatal_record().await
}

#[track_caller]
fn assert_says(record: &str, words: &[&str]) {
    assert!(words.iter().all(|word| record.contains(word)), "{record} lacks one of {words:?}");
}

#[tokio::test]
async fn bad_config_is_reported_whole_before_any_node_or_file_is_touched() {
    let site = site().await;
    let mut command = site.command();
    command.env("PORT", "many").env(ACTIVE_KEY, "hunter2").env_remove("BLURT_PROVISIONING_ACCOUNT");
    let record = refusal(&mut command).await;

    assert_says(&record, &["PORT:", ACTIVE_KEY, "BLURT_PROVISIONING_ACCOUNT:", "code=JOIN-CONFIG"]);
    assert!(!record.contains("hunter2"));
    assert_eq!(site.nodes.each_ref().map(Node::requests), [0, 0]);
    assert!(!std::fs::exists(site.store.url().trim_start_matches("sqlite://")).unwrap());
}

#[tokio::test]
async fn a_wrong_or_over_privileged_key_is_named_and_never_shown() {
    let site = site().await;
    for (setting, account, role, cause) in [
        (ACTIVE_KEY, "bob", Role::Active, "does not meet"),
        (ACTIVE_KEY, "join", Role::Posting, "does not meet"),
        (POSTING_KEY, "bob", Role::Posting, "does not meet"),
        (ACTIVE_KEY, "join", Role::Owner, "over-privileged"),
        (POSTING_KEY, "join", Role::Owner, "over-privileged"),
    ] {
        let wif = key(account, role).to_wif();
        let record = refusal(site.command().env(setting, &wif)).await;
        assert_says(&record, &[setting, cause, "code=JOIN-PREFLIGHT"]);
        assert!(!record.contains(&wif));
    }
}

#[tokio::test]
async fn an_active_key_that_is_also_an_owner_key_is_over_privileged() {
    let site = site().await;
    site.devnet.update_authorities("join", |held| held.owner = held.active.clone()).unwrap();
    site.devnet.finalize(now());

    assert_says(&refusal(&mut site.command()).await, &[ACTIVE_KEY, "over-privileged"]);
}

#[tokio::test]
async fn nothing_listens_while_the_pool_is_out_of_reach() {
    let site = site().await;
    site.nodes.iter().for_each(|node| node.fail(Outage::Hanging));
    let mut process = Process::spawn(site.command().env("RPC_TIMEOUT_MS", "1000"));

    eventually("a request", async || (site.nodes[0].requests() > 0).then_some(())).await;
    assert!(!site.is_listening().await);
    assert_says(&process.fatal_record().await, &["BLURT_RPC_NODES", "code=JOIN-PREFLIGHT"]);
}

#[tokio::test]
async fn one_sound_node_of_two_is_no_quorum() {
    let site = site().await;
    let faults: [fn(&Node); 2] =
        [|node| node.fail(Outage::Down), |node| node.report_chain_id(ChainId::MAINNET)];
    for fault in faults {
        site.nodes[0].heal();
        fault(&site.nodes[0]);
        assert_says(
            &refusal(&mut site.command()).await,
            &["BLURT_RPC_NODES", "code=JOIN-PREFLIGHT"],
        );
    }
}

#[tokio::test]
async fn a_devnet_is_refused_unless_its_chain_id_is_configured() {
    let record = refusal(site().await.command().env_remove("BLURT_CHAIN_ID")).await;
    assert_says(&record, &["another chain", "code=JOIN-PREFLIGHT"]);
}

#[tokio::test]
async fn a_second_serve_on_one_sqlite_file_leaves_the_first_one_working() {
    let site = site().await;
    let _first = site.serve().await;

    assert_says(&refusal(&mut site.command()).await, &["another `serve`", "code=JOIN-PREFLIGHT"]);
    assert_eq!(Visitor::order_at(&site.origin()).await.order().await["status"], "awaiting_payment");
}

/// Runs `script` as another program would.
async fn run_directly(url: &str, script: &'static str) -> Result<(), Box<dyn std::error::Error>> {
    match url.strip_prefix("sqlite://") {
        Some(file) => rusqlite::Connection::open(file)?.execute_batch(script)?,
        None => _ = PgConnection::connect(url).await?.execute(script).await?,
    }
    Ok(())
}

test_on_both_databases! {
    async fn a_foreign_database_is_left_untouched(store: TestDatabase) {
        let url = store.url().to_owned();
        run_directly(&url, "CREATE TABLE orders (id TEXT)").await.unwrap();

        let site = Site::new(store).await;
        let record = refusal(&mut site.command()).await;
        assert_says(&record, &["not a Gangway database", "code=JOIN-PREFLIGHT"]);
        let ours = run_directly(&url, "SELECT * FROM core_leases").await;
        assert!(ours.unwrap_err().to_string().contains("core_leases"));
    }
}
