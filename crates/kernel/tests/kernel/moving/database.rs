//! A whole database, moved by real processes.

use gangway_kernel::core::config::Env;
use gangway_kernel::core::db::{Access, Database, Migrations};
use gangway_kernel::core::lease::Lease;
use gangway_kernel::core::ledger::{self, ArchiveFolder, Event, Ledger};
use gangway_kernel::core::moving::{Mark, Stage, replace_mark};
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::core::{
    Clock, Random, Tenant, Timestamp, restore, sql, test_on_both_databases,
};
use gangway_kernel::web::{Parts, host};
use gangway_kernel::{Kernel, Launch};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

use super::{command, eventually, outcome, store};
use crate::folder::assert_says;
use crate::made_of::Shop;
use crate::process::{fatal, on, serve, stdout};

const SCHEMA: [Migrations; 2] = [
    Migrations::new("counter", &[include_str!("../../../examples/counter/001_counter.sql")]),
    host::MIGRATIONS,
];

fn ledger() -> Ledger {
    Ledger::new(Clock::system(), Random::system())
}

/// Opens it as a command would, with a sale to each of `buyers`.
async fn sell(store: &TestDatabase, buyers: &[&str]) -> Database {
    let db = store.open_as(Access::Guest, &SCHEMA).await;
    let mut tx = db.write().await.unwrap();
    for buyer in buyers {
        let sale =
            Event::new("shop.sold", buyer).personal("address", format!("{buyer}@example.com"));
        ledger().append(&mut tx, sale).await.unwrap();
        tx.execute(sql!("UPDATE counter_total SET total = total + 1")).await.unwrap();
    }
    tx.commit().await.map(|()| db).unwrap()
}

async fn is_restored(store: &TestDatabase) -> bool {
    let db = store.open_as(Access::Guest, &[]).await;
    restore::is_marked(&mut db.read().await.unwrap(), "counter").await.unwrap()
}

#[tokio::test]
async fn a_second_copy_to_postgres_brings_erasures_and_the_archive_over() {
    let (old, new) = (TestDatabase::sqlite(), TestDatabase::postgres().await);
    let (db, cold) = (sell(&old, &["ann", "bo"]).await, tempfile::tempdir().unwrap());
    assert_says(&store("copy", old.url(), new.url()).await.unwrap(), &["intact, 2 entries"]);

    ledger::archive(&db.with_archive(ArchiveFolder::new(cold.path())), Timestamp::MAX)
        .await
        .unwrap();
    sell(&old, &["cy"]).await;
    let mut tx = db.write().await.unwrap();
    ledger().erase(&mut tx, "ann").await.unwrap();
    tx.commit().await.unwrap();
    let found = store("compare", old.url(), new.url()).await.unwrap_err();
    assert_says(
        &found,
        &[
            "core_ledger_personal tenant=default seq=1 name=address: only in --to\n",
            "core_ledger_runs tenant=default first_seq=1: only in --from\n",
            "core_ledger_tips tenant=default: differs in seq, hash\n",
            "the stores have 11 differences",
        ],
    );
    assert!(!found.contains("@example.com"), "{found}");

    let mut copy = command("copy", old.url(), new.url());
    assert_says(&outcome(&mut copy).await.unwrap_err(), &["LEDGER_ARCHIVE_DIR is not set"]);
    let copied = outcome(copy.env("LEDGER_ARCHIVE_DIR", cold.path())).await.unwrap();
    assert_says(&copied, &["ledger default: intact, 3 entries", "Copied."]);
    assert_eq!(store("compare", old.url(), new.url()).await.unwrap(), "No differences.\n");
}

#[tokio::test]
async fn a_copy_to_postgres_that_is_killed_is_not_served_and_goes_on_where_it_was() {
    let (old, new) = (TestDatabase::sqlite(), TestDatabase::postgres().await);
    let mut tx = sell(&old, &["ann", "bo"]).await.write().await.unwrap();
    tx.execute(sql!("INSERT INTO web_operations VALUES (x'1a', x'2b', 200, NULL, NULL, x'', 9)"))
        .await
        .unwrap();
    tx.commit().await.unwrap();
    // The copy cannot get past its last table.
    let blank = new.open_as(Access::Guest, &SCHEMA).await;
    let mut block = blank.for_tenant(Tenant::of_app("test")).write().await.unwrap();
    block.execute(sql!("SET LOCAL idle_in_transaction_session_timeout = 0")).await.unwrap();
    block.execute(sql!("LOCK TABLE web_operations IN SHARE MODE")).await.unwrap();
    let mut copy = command("copy", old.url(), new.url()).spawn().unwrap();
    let mut lines = BufReader::new(copy.stdout.take().unwrap()).lines();
    while !lines.next_line().await.unwrap().unwrap().starts_with("counter_total") {}
    let rival = store("copy", old.url(), new.url()).await.unwrap_err();
    assert_says(&rival, &["another copy is using it"]);
    copy.kill().await.unwrap();
    drop(block);

    for words in [&["serve"][..], &["total"], &["store", "restored"]] {
        let refusal = fatal(on(&new, words[0]).args(&words[1..])).await;
        assert_says(&refusal, &["is an unfinished copy"]);
    }
    assert_says(&store("copy", new.url(), old.url()).await.unwrap_err(), &["unfinished copy"]);
    let resumed = store("copy", old.url(), new.url()).await.unwrap();
    assert!(!resumed.contains("core_ledger") && resumed.contains("intact, 2"), "{resumed}");
    store("compare", old.url(), new.url()).await.unwrap();
    assert_eq!(stdout(&mut on(&new, "total")).await, "2\n");
}

test_on_both_databases! {
    async fn a_copy_overwrites_nothing_but_an_unused_copy_of_its_source(new: TestDatabase) {
        let (old, stranger) = (TestDatabase::sqlite(), TestDatabase::sqlite());
        sell(&old, &["ann"]).await;
        sell(&stranger, &["eve", "mal"]).await;
        let refused = async |from: &TestDatabase, to: &TestDatabase, why| {
            assert_says(&store("copy", from.url(), to.url()).await.unwrap_err(), &[why]);
        };
        refused(&new, &old, "never set up").await;
        refused(&old, &old, "the same store").await;
        refused(&old, &stranger, "holds data of its own").await;
        store("copy", old.url(), new.url()).await.unwrap();
        refused(&new, &old, "holds data of its own").await;
        refused(&stranger, &new, "a move with another store").await;
        sell(&new, &["bo"]).await;
        refused(&old, &new, "has entries that --from does not").await;

        // Nothing has kept the source from being served, so the copy is a backup of it.
        assert!(!is_restored(&new).await);
        serve(&new).await.kill().await.unwrap();
        assert!(is_restored(&new).await);
        refused(&old, &new, "holds data of its own").await;
        for (store, total) in [(&old, "1\n"), (&new, "3\n"), (&stranger, "2\n")] {
            assert_eq!(stdout(&mut on(store, "total")).await, total);
        }
    }

    async fn a_switch_leaves_one_side_to_serve_and_a_way_back(old: TestDatabase) {
        let (new, mut server) = (TestDatabase::sqlite(), serve(&old).await);
        let db = old.open_as(Access::Guest, &[]).await;
        eventually("the lock", async || db.exclusive().await.unwrap().is_none()).await;
        assert_says(&store("copy", old.url(), new.url()).await.unwrap(), &["was in use"]);
        assert_says(&fatal(&mut on(&new, "serve")).await, &["still in use"]);
        assert_says(&store("switch", old.url(), new.url()).await.unwrap_err(), &["Stop each"]);

        server.kill().await.unwrap();
        assert_says(&store("switch", old.url(), new.url()).await.unwrap(), &["Switched."]);
        assert_says(&fatal(&mut on(&old, "serve")).await, &["was closed by `store switch`"]);
        let mut lease = Lease::new("count", db, Clock::system());
        assert_eq!(lease.hold().await.unwrap(), None);
        serve(&new).await.kill().await.unwrap();
        assert!(!is_restored(&new).await);
        let again = store("switch", old.url(), new.url()).await.unwrap_err();
        assert_says(&again, &["already closed"]);

        store("switch", new.url(), old.url()).await.unwrap();
        serve(&old).await.kill().await.unwrap();
        assert_eq!(stdout(&mut on(&old, "total")).await, "3\n");

        // Should the other side be lost, a closed one is as good as a backup.
        assert_says(&fatal(&mut on(&new, "total")).await, &["was closed"]);
        assert_says(&stdout(on(&new, "store").arg("restored")).await, &["Never serve both"]);
        assert_eq!(stdout(&mut on(&new, "total")).await, "2\n");
        assert!(is_restored(&new).await);
    }
}

#[tokio::test]
async fn an_instance_that_was_cut_off_from_postgres_during_a_switch_writes_no_more() {
    let (old, new) = (TestDatabase::postgres().await, TestDatabase::sqlite());
    sell(&old, &["ann"]).await;
    // It does not listen, and so holds no lock for the switch to notice.
    let overlooked = old.open_as(Access::Owner, &SCHEMA).await;
    assert_says(&store("switch", old.url(), new.url()).await.unwrap(), &["Switched."]);

    let refusal = overlooked.write().await.unwrap_err();
    assert_says(&refusal.to_string(), &["was closed by `store switch`"]);
}

#[tokio::test]
async fn an_instance_on_a_postgres_schema_that_was_closed_is_not_ready() {
    let store = TestDatabase::postgres().await;
    let launch = Launch::new(Env::new().with("DATABASE_URL", store.url()));
    let launch = launch.listener(TcpListener::bind("127.0.0.1:0").await.unwrap());
    let running = Kernel::new().app(Shop::of(Parts::new())).start(launch).await.unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let ready = format!("{}/ready", running.public_origin());
    let status = async || client.get(&ready).send().await.unwrap().status();
    assert_eq!(status().await, 200);

    let (db, free) = (store.open_as(Access::Guest, &[]).await, Mark::default());
    assert!(replace_mark(&db, &free, &free.then(Stage::Closed)).await.unwrap());
    eventually("a refusal", async || status().await == 503).await;
}

#[tokio::test]
async fn a_backup_of_a_store_that_was_left_is_made_and_reported() {
    let ([old, new], folder) = ([(); 2].map(|()| TestDatabase::sqlite()), tempfile::tempdir());
    let backup = folder.as_ref().unwrap().path().join("monday");
    sell(&old, &["ann"]).await;
    store("switch", old.url(), new.url()).await.unwrap();

    let told = outcome(on(&old, "store").arg("backup").arg(&backup)).await.unwrap_err();
    assert_says(&told, &["the backup was made", "was closed by `store switch`"]);
    assert!(backup.is_dir());
}

#[tokio::test]
async fn what_cannot_be_copied_faithfully_is_named_and_no_password_is() {
    const SHOP: Migrations = Migrations::new("shop", &["CREATE TABLE shop_stock (id BIGINT)"]);
    let [old, new] = [(); 2].map(|()| TestDatabase::sqlite());
    let refusal = store("copy", "postgres://me:hunter2@[", "mysql://me:hunter2@db").await;
    let refusal = refusal.unwrap_err();
    assert_says(&refusal, &["--from: is not a valid URL", "--to: must start with"]);
    assert!(!refusal.contains("hunter2"), "{refusal}");

    let mut tx = sell(&old, &["ann"]).await.write().await.unwrap();
    tx.execute(sql!("UPDATE core_ledger SET subject = 'eve'")).await.unwrap();
    tx.commit().await.unwrap();
    assert_says(&store("copy", old.url(), new.url()).await.unwrap_err(), &["entry 1 was edited"]);
    old.open_as(Access::Guest, &[SHOP]).await;
    assert_says(&store("copy", old.url(), new.url()).await.unwrap_err(), &["tables of `shop`"]);
}
