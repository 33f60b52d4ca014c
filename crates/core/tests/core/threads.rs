//! Where SQLite's work runs. Each test has one thread, so a call that kept it would hang the test.

use std::pin::pin;

use futures_util::{FutureExt, poll};
use gangway_core::db::{Access, Database, DbError, Migrations, ReadTx, Sql};
use gangway_core::sql;
use gangway_core::testing::TestDatabase;

const SHOP: &[Migrations] = &[Migrations::new("shop", &["CREATE TABLE shop_rows (n BIGINT)"])];
const ENDLESS: i64 = i64::MAX;

/// Counts to `last`, and adds the number of rows in the table.
fn count_to(last: i64) -> Sql {
    sql!(
        "WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < $1)
         SELECT MAX(n) + (SELECT COUNT(*) FROM shop_rows) FROM c",
        last
    )
}

fn insert_after_counting_to(last: i64) -> Sql {
    sql!(
        "WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < $1)
         INSERT INTO shop_rows SELECT MAX(n) FROM c",
        last
    )
}

async fn add_row(db: &Database) {
    let mut tx = db.write().await.unwrap();
    tx.execute(insert_after_counting_to(1)).await.unwrap();
    tx.commit().await.unwrap();
}

async fn rows(db: &Database) -> i64 {
    db.read().await.unwrap().one::<i64>(count_to(1)).await.unwrap() - 1
}

/// Repeats a short count, so that the connection expects the next one to be short too.
async fn warm_up(tx: &mut ReadTx) {
    for _ in 0..20 {
        tx.one::<i64>(count_to(1)).await.unwrap();
    }
}

#[tokio::test]
async fn a_read_that_turns_out_slow_stalls_nothing_and_ends_when_it_is_dropped() {
    let store = TestDatabase::sqlite();
    let db = store.open(SHOP).await;
    for is_streamed in [false, true] {
        let mut tx = db.read().await.unwrap();
        warm_up(&mut tx).await;
        let slow = async {
            match is_streamed {
                false => tx.one::<i64>(count_to(ENDLESS)).await.map(drop),
                true => tx.for_each(count_to(ENDLESS), |_: i64| Ok(())).await,
            }
        };
        tokio::select! {
            biased;
            outcome = slow => panic!("it ended with {outcome:?}"),
            () = add_row(&db) => {}
        }
    }
    assert_eq!(rows(&db).await, 2);
    db.close().await;
}

#[tokio::test]
async fn a_read_that_turns_out_slow_keeps_its_snapshot_and_its_transactions_writes() {
    let store = TestDatabase::sqlite();
    let db = store.open(SHOP).await;
    let mut snapshot = db.read().await.unwrap();
    warm_up(&mut snapshot).await;
    add_row(&db).await;
    assert_eq!(snapshot.one::<i64>(count_to(100_000)).await.unwrap(), 100_000);

    let mut tx = db.write().await.unwrap();
    tx.execute(insert_after_counting_to(1)).await.unwrap();
    warm_up(&mut tx).await;
    assert_eq!(tx.one::<i64>(count_to(100_000)).await.unwrap(), 100_002);
    tx.commit().await.unwrap();
    assert_eq!(rows(&db).await, 2);
}

#[tokio::test]
async fn a_slow_write_stalls_no_read_and_rolls_back_when_it_is_dropped() {
    let store = TestDatabase::sqlite();
    let db = store.open(SHOP).await;
    let mut tx = db.write().await.unwrap();
    tx.execute(insert_after_counting_to(1)).await.unwrap();
    tokio::select! {
        biased;
        outcome = tx.execute(insert_after_counting_to(ENDLESS)) => panic!("it ended: {outcome:?}"),
        count = rows(&db) => assert_eq!(count, 0),
    }
    assert!(matches!(tx.commit().await, Err(DbError::Engine(_))));
    add_row(&db).await;
    assert_eq!(rows(&db).await, 1);
}

#[tokio::test]
async fn a_wait_for_the_lock_of_another_process_stalls_nothing_and_may_be_dropped() {
    let store = TestDatabase::sqlite();
    let (db, guest) = (store.open(SHOP).await, store.open_as(Access::Guest, SHOP).await);
    let holder = guest.write().await.unwrap();
    assert!(db.write().now_or_never().is_none());
    let mut waiting = pin!(add_row(&db));
    assert!(poll!(&mut waiting).is_pending());
    assert_eq!(rows(&db).await, 0);
    drop(holder);
    waiting.await;
    add_row(&guest).await;
    assert_eq!(rows(&db).await, 2);
}

#[tokio::test]
async fn a_transaction_goes_on_after_a_stream_that_was_left_early() {
    let store = TestDatabase::sqlite();
    let db = store.open(SHOP).await;
    let mut tx = db.write().await.unwrap();
    tx.execute(insert_after_counting_to(1)).await.unwrap();
    let endless =
        sql!("WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c");
    let left = tx.for_each(endless, |n: i64| if n < 500 { Ok(()) } else { anyhow::bail!("{n}") });
    assert_eq!(left.await.unwrap_err().to_string(), "500");
    tx.execute(insert_after_counting_to(1)).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(rows(&db).await, 2);
}

#[tokio::test]
async fn a_task_that_only_reads_gives_way_to_others() {
    let store = TestDatabase::sqlite();
    let db = store.open(SHOP).await;
    let mut tx = db.read().await.unwrap();
    warm_up(&mut tx).await;
    let other = tokio::spawn(async {});
    while !other.is_finished() {
        assert_eq!(tx.one::<i64>(count_to(1)).await.unwrap(), 1);
    }
}
