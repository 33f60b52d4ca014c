//! What a rebuild does to each kind of table, and how rows are inserted.

use std::path::Path;

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use serde_json::json;

use crate::world::World;

test_on_both_databases! {
    async fn a_rebuild_empties_derived_tables_and_keeps_local_ones(store: TestDatabase) {
        let world = World::new(1);
        let mut index = world.index(&store).await;
        let clean = index.digest().await.digest;
        let write = async |statement| {
            let mut tx = index.context.db.write().await.unwrap();
            tx.execute(statement).await.unwrap();
            tx.commit().await.unwrap();
        };
        write(sql!(
            "INSERT INTO market_probes (operator_account, origin, registered_at, status, probed_at,
                 due_at, consecutive_failures)
             VALUES ('bob', 'http://127.0.0.1:1', 0, 'good', 0, 0, 0)"
        ))
        .await;
        assert_eq!(index.digest().await.digest, clean, "a local table is not in the digest");
        write(sql!("INSERT INTO market_blocks (blocker, blocked, is_blocked) VALUES ('a', 'b', 1)"))
            .await;
        assert_ne!(index.digest().await.digest, clean);

        write(sql!("UPDATE market_cursor SET derived_with = 'another release'")).await;
        world.settle(&mut index).await;
        assert_eq!(index.digest().await.digest, clean);
        assert_eq!(index.all::<String>(sql!("SELECT status FROM market_probes")).await, ["good"]);
    }
}

/// PostgreSQL keeps each version of a row until its transaction ends, and every lookup walks past
/// them. So a rebuild is linear only if it writes each row once, which shows in the tables' size.
#[tokio::test]
async fn on_postgres_a_rebuild_writes_a_row_once_however_often_ops_change_it() {
    let (world, store) = (World::new(1), TestDatabase::postgres().await);
    world.talk("bob", "alice");
    for number in 0..200 {
        let message =
            json!({"recipient": "bob", "ciphertext": "aGk=", "header": {"number": number}});
        world.send("alice", "chat", message);
        world.send("alice", "profile", json!({"display_name": format!("Alice {number}")}));
        if number % 2 == 0 {
            world.chain.produce();
        }
    }
    let mut index = world.index(&store).await;
    let before = index.digest().await.digest;
    let mut tx = index.context.db.write().await.unwrap();
    tx.execute(sql!("TRUNCATE market_profiles, market_conversations, market_threads"))
        .await
        .unwrap();
    tx.execute(sql!("UPDATE market_cursor SET derived_with = 'another release'")).await.unwrap();
    tx.commit().await.unwrap();

    index.catch_up().await;
    assert_eq!(index.digest().await.digest, before);
    let pages = sql!(
        "SELECT pg_relation_size(name::regclass) / current_setting('block_size')::bigint
         FROM unnest(ARRAY['market_profiles', 'market_conversations', 'market_threads']) name"
    );
    assert_eq!(index.all::<u32>(pages).await, [1, 1, 1]);
}

/// An insert that relies on the order of the columns breaks when a migration adds one.
#[test]
fn every_insert_names_its_columns() {
    let (mut paths, mut inserts) = (vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src")], 0);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let source = std::fs::read_to_string(&path).unwrap();
        for rest in source.split("INSERT INTO ").skip(1) {
            let (table, rest) = rest.split_once(char::is_whitespace).unwrap();
            assert!(rest.trim_start().starts_with('('), "{table} in {}", path.display());
            inserts += 1;
        }
    }
    assert!(inserts > 0);
}
