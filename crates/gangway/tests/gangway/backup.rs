//! `gangway store backup`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use gangway_core::db::Access;
use gangway_core::ledger::{Event, Ledger};
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, Random, restore, sql, test_on_both_databases};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{
    Process, Site, Visitor, client, eventually, gangway, now, outcome, pay, post_to_market,
};

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

async fn back_up(store: &TestDatabase, to: &Path) -> Result<String, String> {
    outcome(gangway(&["store", "backup"]).arg(to).env("DATABASE_URL", store.url())).await
}

/// Set up, with one entry in its ledger, and closed.
async fn small_store() -> TestDatabase {
    let store = TestDatabase::sqlite();
    let db = store.open(&[gangway_join::MIGRATIONS]).await;
    let mut tx = db.write().await.unwrap();
    let ledger = Ledger::new(Clock::system(), Random::system());
    ledger.append(&mut tx, Event::new("shop.sold", "1")).await.unwrap();
    tx.commit().await.unwrap();
    db.close().await;
    store
}

#[tokio::test]
async fn a_backup_of_live_files_can_take_their_place() {
    let (site, folder) = (Site::brisk(TestDatabase::sqlite()).await, TempDir::new().unwrap());
    let mut server = Process::listening(&mut site.with_market("serve")).await;
    let visitor = Visitor::order_at(&site.origin()).await;
    let payment = visitor.instructions().await;
    post_to_market(&site.devnet, "profile", &json!({"display_name": "Trader"}));
    site.devnet.finalize(now());
    let ops = async || outcome(&mut site.with_market("market ops")).await.unwrap();
    let ops = eventually("the op", async || Some(ops().await).filter(|it| !it.is_empty())).await;

    // A writer is at work throughout, and what it has not committed is no part of the copy.
    let mut writer = site.store.open_as(Access::Guest, &[]).await.write().await.unwrap();
    writer.execute(sql!("UPDATE core_ledger SET subject = 'uncommitted'")).await.unwrap();
    let backup = folder.path().join("monday");
    let printed = outcome(site.with_market("store backup").arg(&backup)).await.unwrap();
    assert!(printed.contains("default: intact"), "{printed}");
    assert_eq!(names_in(folder.path()), ["monday"]);
    assert_eq!(names_in(&backup), ["test.db", "test.market.db"]);
    assert_eq!(backup.join("test.db").metadata().unwrap().mode() & 0o777, 0o600);
    server.kill().await;

    let restored = |line| {
        let mut command = site.with_market(line);
        command.env("DATABASE_URL", format!("sqlite://{}/test.db", backup.display()));
        command
    };
    assert_eq!(outcome(&mut restored("market ops")).await, Ok(ops));
    pay(&site.devnet, &payment);
    site.devnet.finalize(now());
    let _server = Process::listening(&mut restored("serve")).await;
    visitor.sees("/status", "settled", || _ = site.devnet.produce_block(now())).await;
    let refusal = outcome(&mut restored("orders refund BLURT:1:0:0")).await.unwrap_err();
    assert!(refusal.contains("is a restored backup"), "{refusal}");
    let findings = outcome(&mut restored("doctor")).await.unwrap_or_else(|findings| findings);
    assert!(findings.contains("is a restored backup"), "{findings}");
    let health = client().get(format!("{}/health", site.origin())).send().await.unwrap();
    assert_eq!(health.json::<Value>().await.unwrap()["parts"]["join"], "degraded");
}

test_on_both_databases! {
    async fn a_database_that_was_restored_by_other_means_can_be_marked(store: TestDatabase) {
        let db = store.open(&[gangway_join::MIGRATIONS]).await;
        let is_marked = async || restore::is_marked(&mut db.read().await.unwrap(), "join").await;
        assert!(!is_marked().await.unwrap());
        for _ in 0..2 {
            outcome(gangway(&["store", "restored"]).env("DATABASE_URL", store.url())).await.unwrap();
            assert!(is_marked().await.unwrap());
        }
    }
}

#[tokio::test]
async fn a_backup_replaces_nothing_and_names_a_bad_place() {
    let (store, folder) = (small_store().await, TempDir::new().unwrap());
    let [backup, notes] = ["monday", "notes"].map(|name| folder.path().join(name));
    fs::write(&notes, "mine").unwrap();
    back_up(&store, &backup).await.unwrap();
    let first = fs::read(backup.join("test.db")).unwrap();

    for taken in [&backup, &notes] {
        let complaint = back_up(&store, taken).await.unwrap_err();
        assert!(complaint.contains("exists already"), "{complaint}");
    }
    let complaint = back_up(&store, &folder.path().join("gone/tuesday")).await.unwrap_err();
    assert!(complaint.contains("gone; make it first"), "{complaint}");
    let complaint = back_up(&TestDatabase::sqlite(), &folder.path().join("x")).await.unwrap_err();
    assert!(complaint.contains("never set up"), "{complaint}");

    assert_eq!(names_in(folder.path()), ["monday", "notes"]);
    assert_eq!(fs::read(backup.join("test.db")).unwrap(), first);
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
}

#[tokio::test]
async fn a_backup_that_runs_out_of_room_leaves_nothing() {
    let (store, folder) = (small_store().await, TempDir::new().unwrap());
    back_up(&store, &folder.path().join("monday")).await.unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"trap '' XFSZ; ulimit -f 80; exec "$0" store backup tuesday"#]);
    shell.arg(env!("CARGO_BIN_EXE_gangway")).current_dir(&folder);
    let complaint = outcome(shell.env_clear().env("DATABASE_URL", store.url())).await.unwrap_err();
    assert!(complaint.contains("cannot copy") && complaint.contains("disk"), "{complaint}");
    assert_eq!(names_in(folder.path()), ["monday"]);
}

#[tokio::test]
async fn a_copy_that_breaks_the_schemas_rules_is_no_backup() {
    let (store, folder) = (small_store().await, TempDir::new().unwrap());
    let damage = "PRAGMA foreign_keys = OFF; CREATE TABLE parents (id TEXT PRIMARY KEY);
                  CREATE TABLE orphans (parent TEXT REFERENCES parents); INSERT INTO orphans VALUES ('x')";
    let file = store.url().strip_prefix("sqlite://").unwrap();
    rusqlite::Connection::open(file).unwrap().execute_batch(damage).unwrap();

    let complaint = back_up(&store, &folder.path().join("monday")).await.unwrap_err();
    assert!(complaint.contains("damaged") && complaint.contains("orphans"), "{complaint}");
    assert_eq!(names_in(folder.path()), [""; 0]);
}

#[tokio::test]
async fn a_broken_ledger_is_backed_up_and_reported() {
    let (store, folder) = (small_store().await, TempDir::new().unwrap());
    let mut tx = store.open_as(Access::Guest, &[]).await.write().await.unwrap();
    tx.execute(sql!("UPDATE core_ledger SET subject = '2'")).await.unwrap();
    tx.commit().await.unwrap();

    let complaint = back_up(&store, &folder.path().join("monday")).await.unwrap_err();
    assert!(complaint.contains("entry 1 was edited"), "{complaint}");
    assert_eq!(names_in(&folder.path().join("monday")), ["test.db"]);
}

#[tokio::test]
async fn on_postgres_a_backup_names_the_tool_to_use() {
    let (store, folder) = (TestDatabase::postgres().await, TempDir::new().unwrap());
    store.open(&[]).await.close().await;
    let complaint = back_up(&store, &folder.path().join("monday")).await.unwrap_err();
    assert!(complaint.contains("pg_dump"), "{complaint}");
    assert_eq!(names_in(folder.path()), [""; 0]);
}
