//! An outsider's tables, which a copy knows only from the schema.

use gangway_kernel::core::db::{Database, Migrations, Tables};
use gangway_kernel::core::ledger::{Event, Ledger};
use gangway_kernel::core::moving::{KeyNaming, Scope};
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::core::{Clock, Random, Tenant, sql, values};

use super::Quiet;

const SHOP: Migrations = Migrations::new(
    "shop",
    &[r#"CREATE TABLE shop_People (
             address TEXT PRIMARY KEY, desk BIGINT UNIQUE, photo BYTEA,
             boss TEXT REFERENCES shop_People ON DELETE CASCADE);
         CREATE TABLE shop_orders (
             id BIGSERIAL PRIMARY KEY, "order" TEXT REFERENCES shop_People ON DELETE CASCADE);
         ALTER TABLE shop_People ADD COLUMN favourite BIGINT REFERENCES shop_orders;
         CREATE TABLE shop_tally (word TEXT, count BIGINT);
         INSERT INTO shop_tally VALUES ('seeded', 0)"#],
);
const DIARY: Migrations = Migrations::new("diary", &["CREATE TABLE diary_days (day BIGINT)"]);

async fn differences(from: &Tables, to: &Tables, keys: KeyNaming) -> Vec<String> {
    let mut found = Vec::new();
    from.compare(to, keys, &Quiet, &mut |it| found.push(it.to_string())).await.unwrap();
    found
}

async fn copy(from: &Tables, to: &Tables) {
    from.copy_to(to, &Quiet).await.unwrap();
    assert_eq!(differences(from, to, KeyNaming::Plain).await, [""; 0]);
}

async fn stock(db: &Database) {
    let mut tx = db.write().await.unwrap();
    // Languages and bytes order these differently, and each is the boss of one that sorts earlier.
    let people = ["émile", "zoe", "b_o", "b-o", "Zed", ""];
    for (desk, address) in people.into_iter().enumerate() {
        let (boss, photo) = (desk.checked_sub(1).map(|it| people[it]), &[0, 255u8][..desk % 3]);
        let insert = sql!(
            "INSERT INTO shop_People VALUES ($1, $2, $3, $4, NULL)",
            address,
            desk,
            photo,
            boss
        );
        tx.execute(insert).await.unwrap();
    }
    let orders = (1..=4_500).map(|id| values![id, "zoe"]).collect();
    tx.execute_for("INSERT INTO shop_orders VALUES {rows}", orders).await.unwrap();
    tx.execute(sql!("UPDATE shop_People SET favourite = 7 WHERE desk = 1")).await.unwrap();
    tx.execute(sql!("INSERT INTO shop_tally VALUES (NULL, 1), ('a', NULL), ('a', NULL)"))
        .await
        .unwrap();
    tx.commit().await.unwrap();
}

#[tokio::test]
async fn keys_cycles_sequences_and_own_files_go_to_postgres_and_back() {
    let (diary, ledger) = (Tenant::of_app("diary"), Ledger::new(Clock::system(), Random::system()));
    let files = [(); 4].map(|()| TestDatabase::sqlite());
    let pair = async |shared: &TestDatabase, own: &TestDatabase| {
        Tables::new(shared.open(&[SHOP]).await, vec![(diary.clone(), own.open(&[DIARY]).await)])
    };
    let (source, back) = (pair(&files[0], &files[1]).await, pair(&files[2], &files[3]).await);
    let server = TestDatabase::postgres().await;
    let far = Tables::new(server.open(&[SHOP, DIARY]).await, Vec::new());
    stock(source.shared()).await;
    // An earlier move of the accounts has left its mark in the shared file alone.
    let mut tx = source.shared().write().await.unwrap();
    assert!(Scope::Accounts.swap(&mut tx, "", "closed").await.unwrap());
    tx.commit().await.unwrap();
    let mut tx = source.home_of(&diary).for_tenant(diary.clone()).write().await.unwrap();
    tx.execute(sql!("INSERT INTO diary_days VALUES (1)")).await.unwrap();
    ledger.append(&mut tx, Event::new("diary.written", "1")).await.unwrap();
    tx.commit().await.unwrap();
    copy(&source, &far).await;
    copy(&far, &back).await;

    // Two rows trade a unique value, a boss changes, and rows go with and without a key.
    let mut tx = source.shared().write().await.unwrap();
    for change in [
        sql!("UPDATE shop_People SET desk = 9 WHERE address = 'émile'"),
        sql!("UPDATE shop_People SET desk = 0 WHERE address = 'zoe'"),
        sql!("UPDATE shop_People SET desk = 1, photo = NULL WHERE address = 'émile'"),
        sql!("DELETE FROM shop_orders WHERE id = 12"),
        sql!("DELETE FROM shop_tally WHERE count = 1"),
    ] {
        tx.execute(change).await.unwrap();
    }
    tx.commit().await.unwrap();
    let named = [
        "shop_People address=zoe: differs in desk",
        "shop_People address=émile: differs in desk, photo",
        "shop_orders id=12: only in --to",
        "shop_tally a row: only in --to",
    ];
    assert_eq!(differences(&source, &far, KeyNaming::Plain).await, named);
    assert!(!differences(&source, &far, KeyNaming::Hashed).await.concat().contains("zoe"));
    copy(&source, &far).await;
    copy(&far, &back).await;

    let mark = Scope::Accounts.mark(&mut back.shared().read().await.unwrap()).await;
    assert_eq!(mark.unwrap(), "closed");
    let entries = || sql!("SELECT COUNT(*) FROM core_ledger");
    for (db, count) in back.databases().into_iter().zip([0, 1]) {
        assert_eq!(db.read().await.unwrap().one::<u32>(entries()).await.unwrap(), count);
    }
    let mut tx = far.shared().write().await.unwrap();
    let next = sql!(r#"INSERT INTO shop_orders ("order") VALUES ('zoe') RETURNING id"#);
    assert_eq!(tx.one::<u32>(next).await.unwrap(), 4_501);
    let orphan = tx.execute(sql!("INSERT INTO shop_orders VALUES (0, 'no one')")).await;
    assert!(orphan.unwrap_err().to_string().contains("foreign key"));
}

#[tokio::test]
async fn floats_go_to_postgres_and_back_to_the_last_bit() {
    const WALKS: Migrations = Migrations::new(
        "walks",
        &["CREATE TABLE walks_keyed (km DOUBLE PRECISION PRIMARY KEY, climb FLOAT);
           CREATE TABLE walks_loose (km DOUBLE PRECISION)"],
    );
    let stores = [TestDatabase::sqlite(), TestDatabase::postgres().await, TestDatabase::sqlite()];
    let open = async |at: usize| Tables::new(stores[at].open(&[WALKS]).await, Vec::new());
    let (source, far, back) = (open(0).await, open(1).await, open(2).await);
    let mut tx = source.shared().write().await.unwrap();
    let rows = [3.0, -0.0, 0.1 + 0.2, -2.5, f64::MAX, 5e-324].map(|km| values![km, km / 3.0]);
    tx.execute_for("INSERT INTO walks_keyed VALUES {rows}", rows.into()).await.unwrap();
    tx.execute(sql!("INSERT INTO walks_loose VALUES (2), (NULL), (-1.5)")).await.unwrap();
    tx.commit().await.unwrap();
    copy(&source, &far).await;

    let mut tx = source.shared().write().await.unwrap();
    let nudge = sql!("UPDATE walks_keyed SET climb = $1 WHERE km = 3", 1f64.next_up());
    tx.execute(nudge).await.unwrap();
    tx.commit().await.unwrap();
    let found = differences(&source, &far, KeyNaming::Plain).await;
    assert_eq!(found, ["walks_keyed km=3: differs in climb"]);
    copy(&source, &far).await;
    copy(&far, &back).await;
    assert_eq!(differences(&source, &back, KeyNaming::Plain).await, [""; 0]);
}

#[tokio::test]
async fn what_the_other_engine_could_not_hold_is_named() {
    const FLOAT: Migrations = Migrations::new("odd", &["CREATE TABLE odd_prices (price REAL)"]);
    const MIXED: Migrations = Migrations::new(
        "odd",
        &["CREATE TABLE odd_prices (price BIGINT); INSERT INTO odd_prices VALUES ('hunter2')"],
    );
    for (schema, why) in [(FLOAT, "`odd_prices.price` is of the type `REAL`"), (MIXED, "`price`")] {
        let [from, to] = [(); 2].map(|()| TestDatabase::sqlite());
        let open = async |it: &TestDatabase| Tables::new(it.open(&[schema]).await, Vec::new());
        let refusal = open(&from).await.copy_to(&open(&to).await, &Quiet).await.unwrap_err();
        let refusal = format!("{refusal:#}");
        assert!(refusal.contains(why) && !refusal.contains("hunter2"), "{refusal}");
    }
}
