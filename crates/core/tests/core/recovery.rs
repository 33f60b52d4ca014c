//! However a transaction ends, the next one starts clean.

use std::task::Poll;

use gangway_core::db::{Access, Database, DbError, Migrations};
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};

const SHOP: &[Migrations] = &[Migrations::new(
    "shop",
    &["CREATE TABLE shop_rows (
           id BIGINT PRIMARY KEY,
           parent BIGINT REFERENCES shop_rows (id) DEFERRABLE INITIALLY DEFERRED,
           data BYTEA)"],
)];

async fn add_pair(db: &Database, id: i64, parent: i64) -> Result<(), DbError> {
    let mut tx = db.write().await?;
    tx.execute(sql!("INSERT INTO shop_rows (id) VALUES ($1)", id)).await?;
    tx.execute(sql!("INSERT INTO shop_rows (id, parent) VALUES ($1, $2)", -id, parent)).await?;
    tx.commit().await
}

async fn ids(db: &Database) -> Vec<i64> {
    db.read().await.unwrap().all(sql!("SELECT id FROM shop_rows ORDER BY id")).await.unwrap()
}

/// Drops `work` at its `nth` wait. True if it finished first.
async fn abandon_at(mut nth: usize, work: impl Future) -> bool {
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Pending if nth > 0 => {
            nth -= 1;
            Poll::Pending
        }
        outcome => Poll::Ready(outcome.is_ready()),
    })
    .await
}

test_on_both_databases! {
    async fn writing_goes_on_after_a_refused_commit(store: TestDatabase) {
        let db = store.open(SHOP).await;
        add_pair(&db, 1, 99).await.unwrap_err();
        add_pair(&db, 2, 2).await.unwrap();
        assert_eq!(ids(&db).await, [-2, 2]);
    }

    async fn work_abandoned_at_any_wait_is_all_or_nothing(store: TestDatabase) {
        let (db, other) = (store.open(SHOP).await, store.open_as(Access::Guest, SHOP).await);
        for (nth, id) in (0..30).cycle().zip(1..=120) {
            abandon_at(nth, add_pair(&db, id, id)).await;
            abandon_at(nth, ids(&db)).await;
            add_pair(if id % 2 == 0 { &db } else { &other }, id + 1_000, -id - 1_000).await.unwrap();
            let ids = ids(&db).await;
            assert!(ids.contains(&(id + 1_000)));
            assert_eq!(ids.iter().sum::<i64>(), 0);
        }
    }
}

#[tokio::test]
async fn writing_goes_on_after_sqlite_ran_out_of_room() {
    let store = TestDatabase::sqlite();
    let db = store.open(SHOP).await;
    let mut tx = db.write().await.unwrap();
    tx.one::<i64>(sql!("PRAGMA max_page_count = 100")).await.unwrap();
    let too_big = sql!("INSERT INTO shop_rows (id, data) VALUES (1, $1)", vec![0; 1 << 20]);
    assert!(tx.execute(too_big).await.unwrap_err().to_string().contains("full"));
    drop(tx);
    add_pair(&db, 2, 2).await.unwrap();
    assert_eq!(ids(&db).await, [-2, 2]);
}

#[tokio::test]
async fn writing_goes_on_after_sqlite_rolled_back_by_itself() {
    let store = TestDatabase::sqlite();
    let db = store.open(SHOP).await;
    let mut tx = db.write().await.unwrap();
    tx.execute(sql!("INSERT OR ROLLBACK INTO shop_rows (id) VALUES (1), (1)")).await.unwrap_err();
    // With no transaction left, SQLite would commit this at once.
    tx.execute(sql!("INSERT INTO shop_rows (id) VALUES (3)")).await.unwrap_err();
    drop(tx);
    add_pair(&db, 2, 2).await.unwrap();
    assert_eq!(ids(&db).await, [-2, 2]);
}

#[tokio::test]
async fn postgres_cuts_off_a_paused_writer_for_its_successor() {
    let store = TestDatabase::postgres().await;
    let (paused, successor) = (store.open(SHOP).await, store.open(SHOP).await);
    let mut tx = paused.write().await.unwrap();
    tx.execute(sql!("INSERT INTO shop_rows (id) VALUES (7)")).await.unwrap();
    add_pair(&successor, 1, 1).await.unwrap();
    tx.commit().await.unwrap_err();
    add_pair(&paused, 2, 2).await.unwrap();
    assert_eq!(ids(&paused).await, [-2, -1, 1, 2]);
}
