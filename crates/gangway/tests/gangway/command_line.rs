//! What holds across the commands: `--json`, `--help` and `--version`.

use std::fs;
use std::path::Path;

use gangway_core::config::Env;
use gangway_core::db::{Access, Database};
use gangway_core::outbox::{Intent, Outbox};
use gangway_core::{Clock, Random};
use gangway_devnet::key;
use gangway_graphene::Role;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::demo::{self, Demo};
use crate::support::{Member, Visitor, client, eventually, gangway, outcome, rpc};

const SECRETS: [&str; 5] = [
    "ACCOUNT_CREATE_KEY",
    "ACCOUNTS_SESSION_KEY",
    "COOKIE_INTEGRITY_KEY",
    "LEDGER_ANCHOR_KEY",
    "PASSWORD_PEPPER",
];

/// What a command printed with `--json`.
struct Printed {
    lines: Vec<Value>,
    has_succeeded: bool,
}

impl Demo {
    /// With all logging on, none of which may reach a command's JSON.
    fn command(&self, line: &str) -> Command {
        let mut command = gangway(&Vec::from_iter(line.split(' ')));
        command.env("BLURT_ENV_FILE", &self.settings).env("LOG_LEVEL", "debug");
        command
    }

    async fn json_of(&self, command: &mut Command) -> Printed {
        let output = command.arg("--json").output().await.unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        let settings = Env::read_file(Path::new(&self.settings)).unwrap();
        for name in SECRETS {
            assert!(!text.contains(settings.get(name).unwrap()), "{name} is in {text}");
        }
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        let lines: Vec<Value> = text.lines().map(parse).collect();
        assert!(!lines.iter().any(has_float), "{text}");
        Printed { lines, has_succeeded: output.status.success() }
    }

    async fn lines(&self, line: &str) -> Vec<Value> {
        let printed = self.json_of(&mut self.command(line)).await;
        assert!(printed.has_succeeded, "{line} failed");
        printed.lines
    }

    async fn document(&self, line: &str) -> Value {
        only(self.lines(line).await)
    }

    /// Waits until a listing has something in it.
    async fn first_lines(&self, line: &str) -> Vec<Value> {
        eventually(line, async || Some(self.lines(line).await).filter(|it| !it.is_empty())).await
    }

    async fn head(&self) -> Value {
        let mut properties = rpc(&self.node_url, "get_dynamic_global_properties", json!([])).await;
        properties["head_block_number"].take()
    }
}

fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(members) => members.values().any(has_float),
        other => other.is_f64(),
    }
}

#[track_caller]
fn only(lines: Vec<Value>) -> Value {
    let [line] = <[Value; 1]>::try_from(lines).expect("one document");
    line
}

#[track_caller]
fn find<'a>(list: &'a Value, field: &str, wanted: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|item| item[field] == wanted);
    found.unwrap_or_else(|| panic!("no {field} is {wanted} in {list}"))
}

#[tokio::test]
async fn the_command_that_the_demo_suggests_runs_as_printed() {
    let mut demo = demo::start(&mut demo::command()).await;
    let arguments = demo.process.printed("  gangway ").await;
    let printed = outcome(&mut gangway(&Vec::from_iter(arguments.split(' ')))).await.unwrap();
    assert!(printed.contains("token="), "{printed}");
}

#[tokio::test]
async fn every_read_only_command_prints_json_beside_a_running_demo() {
    let folder = TempDir::new().unwrap();
    let mut demo = demo::start(demo::command().arg("--data").arg(folder.path())).await;
    let operator = Member::follow(&demo.process.printed("  Console").await).await.unwrap();
    let backup = folder.path().join("backup");
    outcome(demo.command("store backup").arg(&backup)).await.unwrap();
    let [live, earlier] =
        [folder.path(), &backup].map(|it| format!("sqlite://{}", it.join("gangway.db").display()));

    check_reports(&demo).await;
    check_orders_and_chain(&demo).await;
    check_market(&demo).await;
    check_accounts(&demo, &operator).await;
    check_ledger(&demo).await;
    check_outbox(&demo, &live).await;
    check_comparison(&demo, &live, &earlier).await;
}

async fn check_reports(demo: &Demo) {
    let Printed { lines, has_succeeded } = demo.json_of(&mut demo.command("doctor")).await;
    let checks = only(lines);
    assert_eq!(find(&checks, "check", "database")["result"], "ok");
    let port = find(&checks, "check", "port");
    assert!(port["result"] == "warning" && port["remedy"].is_string(), "{port}");
    assert_eq!(has_succeeded, checks.as_array().unwrap().iter().all(|it| it["result"] != "failed"));

    let unsound = demo.json_of(demo.command("doctor").env("PORT", "many")).await;
    assert!(!unsound.has_succeeded);
    assert_eq!(find(&only(unsound.lines), "check", "PORT")["result"], "failed");

    let routes = demo.document("routes").await;
    let order = find(&routes, "path", "/api/orders");
    assert_eq!([&order["method"], &order["gate"]], ["POST", "same-origin"]);
    assert_eq!([&order["body_limit_bytes"], &order["deadline_ms"]], [4_096, 30_000]);

    let manifest = demo.document("manifest").await;
    assert_eq!([&manifest["environment"], &manifest["routes"]], [&json!("stage"), &routes]);
    let database = find(&manifest["components"], "name", "database");
    assert_eq!(database["state"], "active");
    assert!(database["details"]["engine"].as_str().unwrap().starts_with("SQLite"), "{database}");
}

async fn check_orders_and_chain(demo: &Demo) {
    let visitor = Visitor::order_at(&demo.origin).await;
    let (due, before) = (visitor.instructions().await, demo.head().await);
    let pasted_key = key("alice", Role::Memo).to_wif();
    let payment = json!({"to": due["to"], "amount": "1.500 BLURT", "memo": pasted_key});
    let id = visitor.post("/demo/pay", payment).await["transactionId"].take();

    let held = only(demo.first_lines("orders held").await);
    assert_eq!([&held["amount"], &held["from"]], ["1.500 BLURT", "alice"]);
    assert!(held["transactionId"] == id && !held.to_string().contains(&pasted_key), "{held}");

    let Printed { lines, has_succeeded } =
        demo.json_of(&mut demo.command("orders reconcile")).await;
    let books = only(lines);
    assert_eq!(books["takings"][0]["held"], "1.500 BLURT");
    assert_eq!(has_succeeded, books["findings"] == json!([]));

    let (node, after) = (&demo.node_url, demo.head().await);
    let line = format!("chain transfers --node {node} --from {before} --to {after} --account join");
    let transfer = demo.document(&line).await;
    assert_eq!([&transfer["trx_id"], &transfer["amount"]], [&id, &held["amount"]]);
}

async fn check_market(demo: &Demo) {
    let ops = Value::from(demo.first_lines("market ops").await);
    let profile = find(&ops, "op_id", "morphit_profile_v1");
    let digest = demo.document("market digest").await;
    assert_eq!(digest["digest"].as_str().unwrap().len(), 64);
    assert!(digest["block"].as_u64().unwrap() >= profile["block_num"].as_u64().unwrap());
}

async fn check_accounts(demo: &Demo, operator: &Member) {
    assert_eq!(demo.document("tenant list").await, json!([]));
    let mut create = demo.command("tenant create bakery --host bakery.example.com --name Bakery");
    outcome(create.env("ALLOWED_HOSTS", "localhost,*.example.com")).await.unwrap();
    assert_eq!(
        demo.document("tenant list").await,
        json!([{"slug": "bakery", "host": "bakery.example.com", "state": "active", "name": "Bakery"}]),
    );

    let block = json!({"range": "203.0.113.0/24", "reason": "Scraping"});
    let request = client().post(format!("{}/v1/admin/ip-blocks", demo.origin)).json(&block);
    operator.sign(request).send().await.unwrap().error_for_status().unwrap();
    assert_eq!(
        demo.document("ip-block list").await,
        json!([{"range": "203.0.113.0/24", "expires_at": null, "reason": "Scraping"}]),
    );
}

async fn check_ledger(demo: &Demo) {
    let anchors = Value::from(demo.lines("ledger anchor").await);
    let anchored = &find(&anchors, "tenant", "default")["seq"];
    let file = Path::new(&demo.settings).with_file_name("anchors.json");
    fs::write(&file, anchors.to_string()).unwrap();

    let verified = demo.json_of(demo.command("ledger verify --anchor").arg(&file)).await;
    assert!(verified.has_succeeded);
    let chains = only(verified.lines);
    let chain = find(&chains, "chain", "default");
    assert_eq!([&chain["intact"], &chain["anchored_through"]], [&json!(true), anchored]);
    assert!(chain["entries"].as_u64().unwrap() >= anchored.as_u64().unwrap());
}

/// No handler takes the message, so it stays.
async fn check_outbox(demo: &Demo, url: &str) {
    let db = Database::open(&url.parse().unwrap(), Access::Guest, &[]).await.unwrap();
    let intent = Intent::new("shop.greet", &"bo@example.org").unwrap();
    let mut tx = db.write().await.unwrap();
    let id = Outbox::new(Clock::system(), Random::system()).enqueue(&mut tx, intent).await.unwrap();
    tx.commit().await.unwrap();
    db.close().await;

    let messages = Value::from(demo.lines("outbox list").await);
    let message = find(&messages, "id", &id.to_string());
    assert_eq!([&message["outbox"], &message["channel"]], ["default", "shop.greet"]);
    assert!(message["due_at"].is_string() && message["attempts"].is_u64(), "{message}");
    assert!(!messages.to_string().contains("bo@example.org"));
}

async fn check_comparison(demo: &Demo, live: &str, earlier: &str) {
    let mut compare = demo.command("store compare");
    let differences = demo.json_of(compare.args(["--from", live, "--to", earlier])).await;
    assert!(!differences.has_succeeded);
    let is_new_order = |it: &Value| {
        it["what"].as_str().unwrap().starts_with("join_orders") && it["how"] == "only_in_from"
    };
    assert!(differences.lines.iter().any(is_new_order), "{:?}", differences.lines);
}

/// The name and the description of each entry under `heading` in a page of help.
fn entries(help: &str, heading: &str) -> Vec<(String, String)> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    let mut entries = Vec::<(String, String)>::new();
    for line in lines.filter(|it| !it.trim().is_empty()).take_while(|it| it.starts_with(' ')) {
        // An option with no short form starts in the seventh column, and a description further in.
        match entries.last_mut().filter(|_| line.starts_with("       ")) {
            Some((_, description)) => description.push_str(line.trim()),
            None => {
                let (name, description) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
                entries.push((name.to_owned(), description.trim().to_owned()));
            }
        }
    }
    entries
}

#[tokio::test]
async fn every_command_and_argument_has_help() {
    let (mut to_visit, mut visited, mut bare) = (vec![String::new()], Vec::new(), Vec::new());
    while let Some(path) = to_visit.pop() {
        let mut command = gangway(&Vec::from_iter(path.split_whitespace()));
        let help = outcome(command.arg("--help")).await.unwrap();
        if help.starts_with("Usage:") {
            bare.push(path.clone());
        }
        for heading in ["Commands:", "Arguments:", "Options:"] {
            for (name, description) in entries(&help, heading) {
                // Clap adds `[default: …]` and the like by itself.
                if description.is_empty() || description.starts_with('[') {
                    bare.push(format!("{path} {name}"));
                }
                if heading == "Commands:" && name != "help" {
                    to_visit.push(format!("{path} {name}"));
                }
            }
        }
        visited.push(path);
    }
    assert_eq!(bare, [""; 0], "these have no description");
    assert!(visited.iter().any(|path| path == " store compare"), "{visited:?}");
}

#[tokio::test]
async fn the_version_is_the_packages() {
    let printed = outcome(&mut gangway(&["--version"])).await.unwrap();
    assert_eq!(printed, concat!("gangway ", env!("CARGO_PKG_VERSION"), "\n"));
}
