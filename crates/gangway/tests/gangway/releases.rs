//! What each release stored must open whole in every later one.
//!
//! A folder in `tests/fixtures` holds a release's SQLite files as it left them, and what it said of
//! them. Never change one. At a release, add one with
//! `cargo test --workspace -- --ignored write_the_fixture`.

mod recording;

use std::fs;
use std::path::{Path, PathBuf};

use gangway_core::db::Access;
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{Member, Process, Site, client, eventually, gangway, outcome};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const FILES: [&str; 2] = ["test.db", "test.market.db"];
const LEFT_OPEN: &str = "waiting";
const ADMIN: &str = "admin@example.org";
const PASSWORD: &str = "a password from the first release";

/// The same secrets each time, since stored data depends on them.
fn command(site: &Site, line: &str) -> Command {
    let mut command = site.with_market(line);
    let secrets = ["PASSWORD_PEPPER", "ACCOUNTS_SESSION_KEY", "ACCOUNTS_SEAL_KEY"];
    command.envs(secrets.into_iter().zip(["1", "2", "3"].map(|digit| digit.repeat(64))));
    command.env("APPS", "accounts,join,market");
    command
}

async fn run(site: &Site, line: &str) -> String {
    outcome(&mut command(site, line)).await.unwrap()
}

/// What a running service says of its data, leaving out whatever changes with time.
async fn survey(site: &Site) -> Value {
    let admin = Member::sign_in(site.origin(), ADMIN, PASSWORD).await.unwrap();
    let get = async |path: &str| {
        let ask = async || {
            let reply = admin.sign(client().get(site.origin() + path)).send().await.unwrap();
            reply.error_for_status().ok()?.text().await.ok()
        };
        eventually(path, ask).await
    };
    let pick = |text: &str, list: &str, fields: &[&str]| {
        let reply: Value = serde_json::from_str(text).unwrap();
        let items = reply.pointer(list).unwrap_or_else(|| panic!("no {list} in {reply}"));
        let picked = |item: &Value| Vec::from_iter(fields.iter().map(|it| item[it].clone()));
        Vec::from_iter(items.as_array().unwrap().iter().map(picked))
    };
    let lines = |text: String| {
        Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
    };
    json!({
        "orders": orders_in(&get("/admin/join/orders.csv").await),
        "held": lines(run(site, "orders held --json").await),
        "invitations": lines(run(site, "invitations list --json").await),
        "users": pick(&get("/v1/admin/users").await, "/data/users", &["id", "email", "role"]),
        "ops": lines(run(site, "market ops").await),
        "blocks": lines(run(site, "market blocks --json").await),
        "book": pick(&get("/v1/orderbook").await, "/items", &["account", "permlink", "created_at"]),
        "profile": serde_json::from_str::<Value>(&get("/v1/profiles/bob").await).unwrap(),
    })
}

/// The order that was left open has met its deadline since, so its stage is left out.
fn orders_in(csv: &str) -> Vec<Map<String, Value>> {
    let mut rows = csv.trim_start_matches('\u{feff}').lines().map(|line| line.split(','));
    let header = rows.next().unwrap().map(str::to_owned);
    let mut orders: Vec<Map<_, _>> = rows
        .map(|cells| header.clone().zip(cells.map(|it| it.trim_matches('"').into())).collect())
        .collect();
    orders.iter_mut().find(|order| order["name"] == LEFT_OPEN).unwrap().remove("stage");
    orders
}

/// A later release may say more, and nothing else.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter()
                .for_each(|(key, it)| assert_holds(&now[key], it, &format!("{place}/{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// Waits until the running total of unmatched BLURT is the sum of the stored payments.
async fn await_unmatched_total(store: &TestDatabase) {
    let db = store.open_as(Access::Guest, &[]).await;
    let is_whole = async || {
        let query = sql!(
            "SELECT 1 WHERE (SELECT SUM(amount) FROM join_unmatched_totals) = (
                 SELECT SUM(amount) FROM join_payments
                 WHERE disposition = 'held' AND dust = 0 AND reference IS NULL)"
        );
        db.read().await.unwrap().optional::<i64>(query).await.unwrap()
    };
    eventually("the total of the unmatched payments", is_whole).await;
    db.close().await;
}

fn releases() -> Vec<PathBuf> {
    let folders = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    let folders = Vec::from_iter(folders);
    assert!(!folders.is_empty());
    folders
}

async fn opens_whole(release: &Path, store: TestDatabase) {
    let (site, copy) = (Site::brisk(store).await, TempDir::new().unwrap());
    let file = site.store.url().strip_prefix("sqlite://").map(Path::new);
    let folder = file.and_then(Path::parent).unwrap_or(copy.path());
    for name in FILES {
        fs::copy(release.join(name), folder.join(name)).unwrap();
    }
    if file.is_none() {
        let from = format!("sqlite://{}", folder.join(FILES[0]).display());
        let switch = ["store", "switch", "--from", &from, "--to", site.store.url()];
        outcome(&mut gangway(&switch)).await.unwrap();
    }
    let said = fs::read_to_string(release.join("said.json")).unwrap();

    assert!(run(&site, "ledger verify").await.contains("intact"));
    site.keep_head_fresh();
    let _server = Process::listening(&mut command(&site, "serve")).await;
    assert_holds(&survey(&site).await, &serde_json::from_str(&said).unwrap(), "");
    await_unmatched_total(&site.store).await;
    assert!(run(&site, "market rebuild").await.contains("; 0 verdicts changed"));
}

#[tokio::test]
async fn each_release_s_files_open_whole() {
    for release in releases() {
        opens_whole(&release, TestDatabase::sqlite()).await;
    }
}

#[tokio::test]
async fn each_release_s_files_move_whole_to_postgres() {
    for release in releases() {
        opens_whole(&release, TestDatabase::postgres().await).await;
    }
}
