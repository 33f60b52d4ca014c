//! Compares the features' declarations with the schema, and with each other.

use std::collections::BTreeSet;

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};

use super::{FEATURES, tables};
use crate::MIGRATIONS;

test_on_both_databases! {
    async fn each_table_of_the_schema_is_declared_exactly_once(store: TestDatabase) {
        let db = store.open(&[MIGRATIONS]).await;
        let names = match db.is_sqlite() {
            true => sql!("SELECT name FROM sqlite_schema WHERE type = 'table'"),
            false => sql!(
                "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
            ),
        };
        let mut in_schema: Vec<String> = db.read().await.unwrap().all(names).await.unwrap();
        in_schema.retain(|name| name.starts_with("market_"));
        in_schema.sort();
        let mut declared = Vec::from_iter(tables().map(|table| table.name));
        declared.sort_unstable();
        assert_eq!(declared, in_schema, "declare each table in its feature's `tables`");
    }
}

#[test]
fn no_two_handlers_have_the_same_op_id() {
    let mut seen = BTreeSet::new();
    for handler in FEATURES.iter().flat_map(|feature| feature.ops) {
        assert!(seen.insert(handler.id), "{} has two handlers", handler.id);
    }
}
