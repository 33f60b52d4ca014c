//! The commands that make the first admin and the tenants.

mod apart;
mod keys;

use std::fs;

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::support::{Member, Process, Site};

const PASSWORD: &str = "a password that is long enough";
const EXAMPLE: &str = include_str!("../../../accounts/examples/seed.json");

fn command(site: &Site, line: &str) -> Command {
    let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let mut command = site.subcommand(name);
    command.args(arguments.split_whitespace());
    command.env("APPS", "accounts").env("ALLOWED_HOSTS", "127.0.0.1,*.example.com");
    let secrets = ["PASSWORD_PEPPER", "ACCOUNTS_SESSION_KEY", "ACCOUNTS_SEAL_KEY"];
    command.envs(secrets.into_iter().zip(["1", "2", "3"].map(|digit| digit.repeat(64))));
    command
}

/// What it printed, or what it complained of.
async fn outcome(command: &mut Command) -> Result<String, String> {
    let mut process = Process::spawn(command);
    let succeeded = process.exit().await.success();
    assert!(!(process.stdout() + &process.stderr()).contains(PASSWORD));
    if succeeded { Ok(process.stdout()) } else { Err(process.stderr()) }
}

async fn run(site: &Site, line: &str) -> Result<String, String> {
    outcome(&mut command(site, line)).await
}

async fn seed(site: &Site, text: &str) -> Result<String, String> {
    outcome(command(site, "user seed").arg(file(text).path())).await
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn listing(accounts: Value) -> String {
    json!({"version": 1, "accounts": accounts}).to_string()
}

async fn serve(site: &Site) -> Process {
    let mut server = Process::spawn(&mut command(site, "serve"));
    server.printed("Listening").await;
    server
}

test_on_both_databases! {
    async fn the_first_admin_is_made_before_the_first_start_and_each_link_works_once(store: TestDatabase) {
        let site = Site::new(store).await;
        let mut create = command(&site, "user create Bo@Example.org --role admin --password-stdin");
        let typed = file(&format!("{PASSWORD}\r\n")).reopen().unwrap();
        let link = outcome(create.stdin(typed)).await.unwrap();
        let _server = serve(&site).await;
        assert_eq!(Member::follow(&link).await.unwrap().user["role"], "admin");
        assert!(Member::follow(&link).await.is_none());
        assert!(Member::sign_in(site.origin(), "bo@example.org", PASSWORD).await.is_some());

        let refusal = run(&site, "user create bo@example.org --role staff").await.unwrap_err();
        assert!(refusal.contains("has an account already"), "{refusal}");
        run(&site, "user role bo@example.org super_admin").await.unwrap();
        let link = run(&site, "user link bo@example.org").await.unwrap();
        assert_eq!(Member::follow(&link).await.unwrap().user["role"], "super_admin");
        let refusal = run(&site, "user link cy@example.org").await.unwrap_err();
        assert!(refusal.contains("no account for cy@example.org"), "{refusal}");
    }

    async fn a_seed_file_makes_all_of_its_accounts_or_none(store: TestDatabase) {
        let site = Site::new(store).await;
        assert_eq!(seed(&site, EXAMPLE).await.unwrap().lines().count(), 2);
        let bo = json!({"email": "bo@example.org", "role": "staff", "password": PASSWORD});
        let owner = json!({"email": "owner@example.com", "role": "customer"});
        let refusal = seed(&site, &listing(json!([bo, owner]))).await.unwrap_err();
        assert!(refusal.contains("owner@example.com has an account already"), "{refusal}");
        seed(&site, &format!("\u{feff}{}\r\n", listing(json!([bo])))).await.unwrap();

        let _server = serve(&site).await;
        let bo = Member::sign_in(site.origin(), "bo@example.org", PASSWORD).await.unwrap();
        assert_eq!(bo.user["role"], "staff");
        let rebuilt = run(&site, "user rebuild").await.unwrap();
        assert!(rebuilt.starts_with("Users in the ledger: 3."), "{rebuilt}");
    }
}

#[tokio::test]
async fn a_seed_file_that_has_drifted_is_refused_by_its_cause() {
    let site = Site::new(TestDatabase::sqlite()).await;
    let with = |field: &str, value: Value| {
        let mut account = json!({"email": "bo@example.org", "role": "staff"});
        account[field] = value;
        listing(json!([account]))
    };
    for (text, cause) in [
        (EXAMPLE.replace("\"version\": 1", "\"version\": 2"), "`version` must be 1"),
        (EXAMPLE.repeat(2), "trailing characters"),
        (EXAMPLE.replace("support@", "owner@"), "comes twice"),
        (listing(json!([])), "1 to 100 accounts"),
        (listing(json!(vec![json!({"email": "a@b.example", "role": "staff"}); 101])), "1 to 100"),
        (with("send_email", json!(true)), "unknown field `send_email`"),
        (with("role", json!("root")), "account 1: `role`"),
        (with("password", json!([PASSWORD])), "`password` must be text"),
        (with("password", json!(PASSWORD.repeat(5))), "account 1: `password`"),
    ] {
        let refusal = seed(&site, &text).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_tenant_gets_its_own_users_and_can_be_suspended() {
    let site = Site::new(TestDatabase::sqlite()).await;
    run(&site, "tenant create bakery --host bakery.example.com").await.unwrap();
    let refusal = run(&site, "tenant create mill --host mill.example.net").await.unwrap_err();
    assert!(refusal.contains("ALLOWED_HOSTS"), "{refusal}");

    let link = run(&site, "user create bo@example.org --role admin --tenant bakery").await.unwrap();
    assert!(link.starts_with("http://bakery.example.com:"), "{link}");
    run(&site, "user link bo@example.org").await.unwrap_err();
    run(&site, "user create bo@example.org --role admin --tenant mill").await.unwrap_err();

    for (action, state) in [("suspend", "suspended"), ("resume", "active")] {
        run(&site, &format!("tenant {action} bakery")).await.unwrap();
        let table = run(&site, "tenant list").await.unwrap();
        let cells: Vec<_> = table.split_whitespace().collect();
        assert_eq!(cells, ["bakery", "bakery.example.com", state, "bakery"]);
    }
}
