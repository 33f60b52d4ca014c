//! `gangway demo`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gangway_core::testing::TestDatabase;
use gangway_demo::PAY_SCRIPT;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{NEWCOMER, Process, Site, Visitor, gangway, rpc};

pub(crate) struct Demo {
    pub(crate) process: Process,
    pub(crate) origin: String,
    pub(crate) node_url: String,
    pub(crate) settings: String,
}

pub(crate) fn command() -> Command {
    gangway(&["demo", "--port", "0", "--devnet-port", "0", "--block-ms", "100"])
}

pub(crate) async fn start(command: &mut Command) -> Demo {
    let mut process = Process::spawn(command);
    Demo {
        origin: process.printed("The demo is at").await,
        node_url: process.printed("  Devnet").await,
        settings: process.printed("  Settings").await,
        process,
    }
}

async fn pay(visitor: &Visitor) {
    let due = visitor.instructions().await;
    let payment = json!({"to": due["to"], "amount": due["amount"], "memo": due["memo"]});
    assert!(visitor.post("/demo/pay", payment).await["transactionId"].is_string());
}

async fn assert_onboarded(visitor: &Visitor, node_url: &str) {
    visitor.sees("/provisioning/status", "complete", || ()).await;
    let accounts = rpc(node_url, "get_accounts", json!([[NEWCOMER]])).await;
    let balance = accounts[0]["balance"].as_str().unwrap();
    assert!(balance.starts_with("199.9"), "{balance} is not 200 less the referral's fee");
}

#[tokio::test]
async fn a_newcomer_gets_an_account_with_no_config_and_nothing_is_left_behind() {
    let mut demo = start(command().env("BLURT_ENV_FILE", "/gone").env("PORT", "many")).await;
    let visitor = Visitor::order_at(&demo.origin).await;
    assert_eq!(visitor.status_of(PAY_SCRIPT.url()).await, 200);
    pay(&visitor).await;
    assert_onboarded(&visitor, &demo.node_url).await;

    assert_eq!(fs::metadata(&demo.settings).unwrap().permissions().mode() & 0o777, 0o600);
    let report = gangway(&["doctor", "--env-file", &demo.settings]).output().await.unwrap();
    let report = String::from_utf8(report.stdout).unwrap();
    assert!(report.contains(" stage\n") && !report.contains("APP_ENV"), "{report}");
    assert_eq!(demo.process.terminate().await.code(), Some(0));
    assert_eq!(demo.process.stderr(), "");
    assert!(!Path::new(&demo.settings).parent().unwrap().exists());
}

/// It starts from a finished order, so that replies hold every part of one.
#[tokio::test]
async fn schemathesis_finds_no_failure_and_no_reply_outside_the_schema() {
    let program = std::env::var_os("GANGWAY_TEST_SCHEMATHESIS")
        .expect("set GANGWAY_TEST_SCHEMATHESIS to its executable, or pass `--skip schemathesis`");
    // Slow blocks, so that the chain leaves a loaded machine to the requests.
    let demo = ["demo", "--port", "0", "--devnet-port", "0", "--block-ms", "300"];
    let Demo { origin, process: _running, .. } = start(&mut gangway(&demo)).await;
    let visitor = Visitor::order_at(&origin).await;
    pay(&visitor).await;
    visitor.sees("/provisioning/status", "complete", || ()).await;

    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                  response_headers_conformance,response_schema_conformance";
    let scratch = TempDir::new().unwrap();
    let run = Command::new(program)
        .args(["run", &format!("{origin}/openapi.json"), "--checks", checks, "--no-color"])
        .args(["--phases", "examples,coverage,fuzzing", "--max-examples", "30", "--seed", "1"])
        .args(["--suppress-health-check", "all", "--request-timeout", "60"])
        // An event stream has no end to wait for, and web push is off, which is a 503.
        .args(["--exclude-path-regex", "^/v1/.*/(stream|wait)$|^/market/changes$|/v1/push/"])
        .args(["--header", &format!("Origin: {origin}")])
        .args(["--header", &format!("Cookie: {}", visitor.cookie)])
        .current_dir(&scratch)
        .env("NO_PROXY", "*")
        .output();
    let run = run.await.unwrap();
    println!("{}{}", String::from_utf8_lossy(&run.stdout), String::from_utf8_lossy(&run.stderr));
    assert!(run.status.success());
}

#[tokio::test]
async fn a_paid_order_and_its_cookie_survive_a_kill() {
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("a folder #1");
    let mut first = start(command().arg("--data").arg(&data)).await;
    let mut visitor = Visitor::order_at(&first.origin).await;
    pay(&visitor).await;
    visitor.sees("/payment/remaining", "0.000 BLURT", || ()).await;
    first.process.kill().await;

    let second = start(command().arg("--data").arg(&data)).await;
    visitor.origin.clone_from(&second.origin);
    assert_onboarded(&visitor, &second.node_url).await;
}

#[tokio::test]
async fn its_settings_file_runs_serve_which_has_no_pay_route() {
    let folder = TempDir::new().unwrap();
    let mut demo = start(command().arg("--data").arg(folder.path())).await;
    let mut visitor = Visitor::order_at(&demo.origin).await;
    demo.process.terminate().await;

    // The demo's ports are free for any other test to take by now, so two are replaced and
    // the rails that use the rest are off.
    let site = Site::new(TestDatabase::sqlite()).await;
    let mut serve = gangway(&["serve", "--env-file", &demo.settings]);
    serve.env("ACTIVATED_PAYMENT_RAILS", "BLURT");
    let mut server = Process::spawn(site.point_here(&mut serve));
    server.printed("Listening").await;

    visitor.origin = site.origin();
    assert_eq!(visitor.order().await["username"], NEWCOMER);
    assert_eq!(visitor.status_of(PAY_SCRIPT.url()).await, 404);
    assert_eq!(visitor.status_of("/demo/pay").await, 404);
}

#[tokio::test]
async fn a_taken_port_is_named_with_its_flag_before_anything_is_written() {
    let (taken, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), TempDir::new().unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    for [flag, other] in [["--port", "--devnet-port"], ["--devnet-port", "--port"]] {
        let mut command = gangway(&["demo", flag, &port, other, "0", "--data"]);
        let record = Process::spawn(command.arg(folder.path())).refusal().await;
        assert!(record.contains(&format!("port {port} is taken; choose another with {flag}")));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
