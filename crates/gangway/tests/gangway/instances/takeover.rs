//! Three instances under load, while their owners are killed and paused and their database crashes.
//!
//! How long a takeover lasts depends on the machine, so it is printed. What is asserted is the wait
//! that the leases impose.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use gangway_core::Clock;
use gangway_core::lease::{LOOK_EVERY, TTL};
use gangway_core::testing::TestDatabase;
use gangway_test_postgres::Postgres;
use sqlx::{Connection, Executor, PgConnection};

use super::fleet::{ENGINE, Fleet, INGEST};
use crate::support::{Crowd, Port, Site, eventually};

const LEASES: [&str; 2] = [ENGINE, INGEST];
const PROMISED: Duration = Duration::from_secs(15);
const DOWNTIME: Duration = Duration::from_secs(2);

/// On two threads, so that the chain and the crowd go on while this one waits for PostgreSQL.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn on_postgres_three_instances_lose_and_double_nothing() {
    let (programs, port) = (gangway_test_postgres::programs(), Port::reserve());
    let programs = programs.expect("install PostgreSQL, or pass `--skip postgres`");
    let mut postgres = Postgres::start(programs, port.address().port()).unwrap();
    let site = Site::brisk(TestDatabase::sqlite()).await;
    let mut fleet = Fleet::new(&site, &postgres.url(), 3);
    // All three find the database empty.
    fleet.start(&[0, 1, 2]).await;
    let crowd = Crowd::gather(&site.devnet, fleet.origins());

    crowd.pays_more().await;
    let (tokens, owners) = reigns(&fleet).await;
    for &owner in &owners {
        fleet.kill(owner).await;
    }
    report("owner killed", &fleet, &site, Some(tokens)).await;
    fleet.start(&owners).await;

    crowd.pays_more().await;
    let (tokens, owners) = reigns(&fleet).await;
    pause_holding_the_ledger(&fleet, &owners).await;
    report("owner paused", &fleet, &site, Some(tokens)).await;
    assert!(postgres.log().unwrap().contains("idle-in-transaction timeout"));
    fleet.signal(&owners, "CONT").await;
    fleet.owners_of(&LEASES).await;

    crowd.pays_more().await;
    postgres.crash().unwrap();
    tokio::time::sleep(DOWNTIME).await;
    postgres.resume().unwrap();
    report("database back", &fleet, &site, None).await;

    crowd.pays_more().await;
    crowd.finds_nothing_lost_or_doubled(&site, |line| fleet.command(line)).await;
}

/// The leases' tokens, and then their owners: one that changes in between has been taken over.
async fn reigns(fleet: &Fleet<'_>) -> ([i64; 2], Vec<usize>) {
    fleet.owners_of(&LEASES).await;
    let db = &mut fleet.connect().await;
    let tokens = [lease(db, ENGINE).await.0, lease(db, INGEST).await.0];
    (tokens, fleet.owners_of(&LEASES).await)
}

/// Its token, and what is left of its term.
async fn lease(db: &mut PgConnection, name: &str) -> (i64, Duration) {
    let row = sqlx::query_as("SELECT token, expires_at FROM core_leases WHERE name = $1");
    let (token, expires_at): (i64, i64) = row.bind(name).fetch_one(db).await.unwrap();
    let left = expires_at - Clock::system().now().as_millisecond();
    (token, Duration::from_millis(left.try_into().unwrap_or(0)))
}

/// Stops the first of `owners` while it waits for the lock that all of Join's writers need, and
/// then lets it have that lock.
async fn pause_holding_the_ledger(fleet: &Fleet<'_>, owners: &[usize]) {
    let (mut holder, mut db) = (fleet.connect().await, fleet.connect().await);
    let mut tx = holder.begin().await.unwrap();
    tx.execute("SELECT 1 FROM core_ledger_tips WHERE tenant = 'default' FOR UPDATE").await.unwrap();
    eventually("the owner wait for the ledger", async || {
        let waiting = "SELECT 1 FROM pg_stat_activity
                       WHERE application_name = $1 AND wait_event_type = 'Lock'";
        sqlx::query(waiting).bind(fleet.name(owners[0])).fetch_optional(&mut db).await.unwrap()
    })
    .await;
    fleet.signal(owners, "STOP").await;
    tx.rollback().await.unwrap();
}

/// Waits until the leases with `tokens` have new owners, and both apps have caught up with the
/// chain.
async fn report(fault: &str, fleet: &Fleet<'_>, site: &Site, tokens: Option<[i64; 2]>) {
    let began = Instant::now();
    let cursors = ["SELECT tip_block FROM join_scans", "SELECT block FROM market_cursor"];
    let times = join_all([0, 1].map(async |app| {
        let db = &mut fleet.connect().await;
        if let Some(tokens) = tokens {
            let (_, left) = lease(db, LEASES[app]).await;
            assert!(left <= TTL && TTL + LOOK_EVERY < PROMISED, "the lease has {left:?} left");
            let is_taken = async || (lease(db, LEASES[app]).await.0 > tokens[app]).then_some(());
            eventually("a new owner", is_taken).await;
        }
        let head = site.devnet.head();
        let goal = i64::from([head.number, head.last_final][app]);
        eventually("the owner catch up", async || {
            let block: i64 = sqlx::query_scalar(cursors[app]).fetch_one(&mut *db).await.unwrap();
            (block >= goal).then_some(())
        })
        .await;
        began.elapsed()
    }))
    .await;
    println!("{fault}: Join caught up after {:.1?}, Market after {:.1?}", times[0], times[1]);
}
