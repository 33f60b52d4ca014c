//! Statements, transactions and migrations behave alike on both engines.

use gangway_core::db::{Access, Database, DbError, FromRow, Json, Migrations, Row};
use gangway_core::testing::TestDatabase;
use gangway_core::{Id, Random, Timestamp, sql, test_on_both_databases, values};

const THINGS: &str = "CREATE TABLE shop_things (id BIGINT PRIMARY KEY, n BIGINT, t TEXT, b BYTEA)";
const SHOP: &[Migrations] = &[Migrations::new("shop", &[THINGS])];

async fn insert(db: &Database, id: i64) -> Result<(), DbError> {
    let mut tx = db.write().await?;
    tx.execute(sql!("INSERT INTO shop_things (id, n) VALUES ($1, 0)", id)).await?;
    tx.commit().await
}

async fn count(db: &Database) -> i64 {
    db.read().await.unwrap().one(sql!("SELECT COUNT(*) FROM shop_things")).await.unwrap()
}

async fn refusal(store: &TestDatabase, scripts: &'static [&'static str]) -> String {
    let (url, apps) = (store.url().parse().unwrap(), [Migrations::new("shop", scripts)]);
    Database::open(&url, Access::Guest, &apps).await.unwrap_err().to_string()
}

#[derive(Debug, PartialEq)]
struct Thing(Option<Timestamp>, Option<Id>, Option<[u8; 3]>);

impl FromRow for Thing {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self(row.get("n")?, row.parse_optional("t")?, row.get("b")?))
    }
}

test_on_both_databases! {
    async fn any_number_of_rows_is_written_and_read_in_bulk(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let mut tx = db.write().await.unwrap();
        let rows = (0..275).map(|id| values![id, (id % 2 == 0).then_some("it's {rows}?")]).collect();
        tx.execute_for("INSERT INTO shop_things (id, t) VALUES {rows}", rows).await.unwrap();

        let named = "SELECT id FROM shop_things WHERE t IS NOT NULL AND id IN (VALUES {rows})";
        let found: Vec<i64> = tx.all_for(named, (0..300).map(|id| values![id]).collect()).await.unwrap();
        assert_eq!(found.len(), 138);

        let mut ids = Vec::<i64>::new();
        let note = |id| {
            ids.push(id);
            Ok::<_, DbError>(())
        };
        tx.for_each(sql!("SELECT id FROM shop_things ORDER BY id"), note).await.unwrap();
        assert_eq!(ids, Vec::from_iter(0..275));
    }

    async fn nulls_and_values_round_trip_through_one_statement(store: TestDatabase) {
        let (db, clock) = (store.open(SHOP).await, crate::clock());
        let id = Id::generate(&clock.clock(), &Random::seeded(1));
        let things = [Thing(None, None, None), Thing(Some(clock.now()), Some(id), Some(*b"123"))];
        let mut tx = db.write().await.unwrap();
        for (key, Thing(n, t, b)) in things.iter().enumerate() {
            let insert = sql!("INSERT INTO shop_things VALUES ($1, $2, $3, $4)", key, n, t, b);
            assert_eq!(tx.execute(insert).await.unwrap(), 1);
        }
        let read: Vec<Thing> = tx.all(sql!("SELECT * FROM shop_things ORDER BY id")).await.unwrap();
        assert_eq!(read, things);

        let mixed = sql!("SELECT $1, $2, $3, 1 < 2", i64::MIN, Json([1, 2]), [0xff, 0]);
        let read: (i64, Json<Vec<u8>>, Vec<u8>, bool) = tx.one(mixed).await.unwrap();
        assert_eq!(read, (i64::MIN, Json(vec![1, 2]), vec![0xff, 0], true));
    }

    async fn parameters_go_by_their_numbers_and_empty_values_are_not_null(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let mut tx = db.read().await.unwrap();
        let shuffled = sql!("SELECT $3, $1, $2, $1", "", Vec::<u8>::new(), 3);
        let read: (u8, String, Vec<u8>, String) = tx.one(shuffled).await.unwrap();
        assert_eq!(read, (3, String::new(), Vec::new(), String::new()));
        let narrow = sql!("SELECT CAST(-2 AS SMALLINT), CAST(-4 AS INTEGER)");
        assert_eq!(tx.one::<(i64, i64)>(narrow).await.unwrap(), (-2, -4));
    }

    async fn a_write_is_whole_however_few_of_its_rows_are_read(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let mut tx = db.write().await.unwrap();
        let add = sql!("INSERT INTO shop_things (id) VALUES (1), (2), (3) RETURNING id");
        tx.one::<i64>(add).await.unwrap();
        let remove = sql!("DELETE FROM shop_things WHERE id > 1 RETURNING id");
        assert_eq!(tx.execute(remove).await.unwrap(), 2);
        tx.commit().await.unwrap();
        assert_eq!(count(&db).await, 1);
    }

    async fn a_stream_that_fails_late_does_not_pass_for_whole(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let overflowing = sql!(
            "WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 300)
             SELECT abs(CASE WHEN n = 200 THEN $1 ELSE n END) FROM c",
            i64::MIN
        );
        let mut tx = db.read().await.unwrap();
        let outcome = tx.for_each(overflowing, |_: i64| Ok(())).await;
        assert!(matches!(outcome, Err(DbError::Engine(_))), "{outcome:?}");
    }

    async fn closing_waits_for_open_transactions_and_begins_no_more(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let mut tx = db.write().await.unwrap();
        let mut closing = std::pin::pin!(db.close());
        assert!(futures_util::poll!(&mut closing).is_pending());
        assert!(matches!(db.read().await, Err(DbError::Engine(_))));
        tx.execute(sql!("INSERT INTO shop_things (id) VALUES (1)")).await.unwrap();
        tx.commit().await.unwrap();
        closing.await;
        assert!(matches!(db.write().await, Err(DbError::Engine(_))));
        assert_eq!(count(&store.open(SHOP).await).await, 1);
    }

    async fn a_value_that_does_not_fit_is_an_error(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let mut tx = db.read().await.unwrap();
        let error = tx.one::<u32>(sql!("SELECT -1 AS height")).await.unwrap_err();
        assert!(error.to_string().starts_with("column `height`"), "{error}");
        for misfit in [sql!("SELECT $1", u64::MAX), sql!("SELECT $1", "a\0b")] {
            assert!(matches!(tx.one::<String>(misfit).await, Err(DbError::Value(_))));
        }
    }

    async fn only_committed_writes_survive_a_restart(store: TestDatabase) {
        let db = store.open(SHOP).await;
        insert(&db, 1).await.unwrap();
        assert!(matches!(insert(&db, 1).await, Err(DbError::Duplicate(_))));
        let mut tx = db.write().await.unwrap();
        tx.execute(sql!("DELETE FROM shop_things")).await.unwrap();
        drop(tx);
        db.close().await;
        assert_eq!(count(&store.open(SHOP).await).await, 1);
    }

    async fn no_other_broken_constraint_reads_as_a_duplicate(store: TestDatabase) {
        const PARTS: &str =
            "CREATE TABLE shop_parts (thing BIGINT NOT NULL REFERENCES shop_things, n BIGINT CHECK (n > 0))";
        let db = store.open(&[Migrations::new("shop", &[THINGS, PARTS])]).await;
        insert(&db, 1).await.unwrap();
        for (thing, n) in [(None, 1), (Some(2), 1), (Some(1), 0)] {
            let part = sql!("INSERT INTO shop_parts VALUES ($1, $2)", thing, n);
            let refusal = db.write().await.unwrap().execute(part).await;
            assert!(matches!(refusal, Err(DbError::Engine(_))), "{refusal:?}");
        }
    }

    async fn a_transaction_with_a_failed_statement_cannot_commit(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let mut tx = db.write().await.unwrap();
        let add = || sql!("INSERT INTO shop_things (id) VALUES (1)");
        tx.execute(add()).await.unwrap();
        tx.execute(add()).await.unwrap_err();
        assert!(matches!(tx.commit().await, Err(DbError::Engine(_))));
        assert_eq!(count(&db).await, 0);
    }

    async fn a_snapshot_neither_sees_later_writes_nor_makes_any(store: TestDatabase) {
        let db = store.open(SHOP).await;
        let mut snapshot = db.read().await.unwrap();
        let ids = || sql!("SELECT id FROM shop_things");
        assert!(snapshot.all::<i64>(ids()).await.unwrap().is_empty());
        insert(&db, 1).await.unwrap();
        assert!(snapshot.all::<i64>(ids()).await.unwrap().is_empty());
        drop(snapshot);
        let delete = sql!("DELETE FROM shop_things RETURNING id");
        db.read().await.unwrap().all::<i64>(delete).await.unwrap_err();
        assert_eq!(count(&db).await, 1);
    }

    async fn writers_from_two_pools_lose_no_update(store: TestDatabase) {
        let (one, two) = (store.open(SHOP).await, store.open_as(Access::Guest, SHOP).await);
        insert(&one, 1).await.unwrap();
        let add_twenty = async |db: &Database| {
            for _ in 0..20 {
                let mut tx = db.write().await.unwrap();
                let n: i64 = tx.one(sql!("SELECT n FROM shop_things")).await.unwrap();
                tx.execute(sql!("UPDATE shop_things SET n = $1", n + 1)).await.unwrap();
                tx.commit().await.unwrap();
            }
        };
        tokio::join!(add_twenty(&one), add_twenty(&two));
        let mut tx = one.read().await.unwrap();
        assert_eq!(tx.one::<i64>(sql!("SELECT n FROM shop_things")).await.unwrap(), 40);
    }

    async fn a_guest_opens_and_reads_while_a_long_write_goes_on(store: TestDatabase) {
        let owner = store.open(SHOP).await;
        let _long_write = owner.write().await.unwrap();
        assert_eq!(count(&store.open_as(Access::Inspector, SHOP).await).await, 0);
    }

    async fn migrations_apply_once_and_all_or_nothing(store: TestDatabase) {
        const SEED: &str = "INSERT INTO shop_things (id) VALUES (7)";
        let db = store.open(SHOP).await;
        let failed = refusal(&store, &[THINGS, SEED, "NONSENSE"]).await;
        assert!(failed.starts_with("migration 3 of `shop` failed"), "{failed}");
        assert_eq!(count(&db).await, 0);
        for _ in 0..2 {
            store.open_as(Access::Guest, &[Migrations::new("shop", &[THINGS, SEED])]).await;
            assert_eq!(count(&db).await, 1);
        }
        assert_eq!(
            refusal(&store, &[THINGS, "SELECT 1"]).await,
            "migration 2 of `shop` was edited after it was applied"
        );
        assert_eq!(
            refusal(&store, &[THINGS]).await,
            "migration 2 of `shop` comes from a newer release; upgrade this one"
        );
    }
}

#[tokio::test]
async fn postgres_instances_can_start_together() {
    let store = TestDatabase::postgres().await;
    let (one, two, _) = tokio::join!(store.open(SHOP), store.open(SHOP), store.open(SHOP));
    insert(&one, 1).await.unwrap();
    assert_eq!(count(&two).await, 1);
}
