//! Accounts alone, moved by the commands while no instance runs.

use std::sync::Arc;

use gangway_firestore::{Firestore, FirestoreUrl};
use gangway_kernel::accounts::store::{ChangeSet, CommitError, SqlStore, Verbatim, Write};
use gangway_kernel::core::config::Env;
use gangway_kernel::core::db::Access;
use gangway_kernel::core::outbox::Intent;
use gangway_kernel::core::store::{Cursor, Journal};
use gangway_kernel::core::testing::{TestDatabase, TestFirestore};
use gangway_kernel::core::{Clock, Random, Tenant, Timestamp};
use gangway_kernel::web::Context;

use super::{arrival, erasure, store, traces, write};
use crate::folder::assert_says;

type Side<'a> = (&'a str, Arc<dyn Verbatim>);

async fn in_sql(store: &TestDatabase) -> Side<'_> {
    let db = store.open_as(Access::Guest, &[SqlStore::MIGRATIONS]).await;
    let context = Context::new(db, Clock::system(), Random::system()).unwrap();
    (store.url(), Arc::new(SqlStore::new(&context)))
}

async fn in_firestore(project: &TestFirestore) -> Side<'_> {
    let url = FirestoreUrl::parse(project.url(), &project.env(Env::new())).unwrap();
    let store = Firestore::open(&url, Access::Guest, Clock::system(), Random::system()).await;
    (project.url(), Arc::new(store.unwrap()))
}

/// More than a page of documents, of entries and of messages, in two tenants.
async fn fill(store: &dyn Verbatim) {
    let (default, mut crowd) = (Tenant::default(), ChangeSet::default());
    for number in 0..120 {
        let ChangeSet { writes, events, .. } = arrival(&format!("g{number}"));
        crowd.writes.extend(writes);
        crowd.events.extend(events);
    }
    let letter = |number| Intent::new("pigeon", &number).unwrap().about(format!("g{number}"));
    crowd.intents.extend((0..20).map(letter));
    let expires_at = Some(Timestamp::constant(32_503_680_000, 0));
    crowd.writes.push(Write { expires_at, ..write("guest_pass", "Z", Some("1")) });
    store.commit(&default, crowd).await.unwrap();
    store.commit(&"acme".parse().unwrap(), arrival("ann")).await.unwrap();
    let place = Cursor { seq: 7, note: "so far".into() };
    store.ledger().move_cursor(&default, "reader", &Cursor::default(), &place).await.unwrap();
}

async fn moves((from, old): Side<'_>, (to, new): Side<'_>) {
    let tenant = &Tenant::default();
    fill(&*old).await;
    let copied = store("copy --accounts", from, to).await.unwrap();
    assert_says(&copied, &["ledger acme: intact, 1 entry", "intact, 120 entries", "Copied."]);
    assert_eq!(new.messages(None, 99).await.unwrap().len(), 20);
    assert_eq!(new.cursors(tenant).await.unwrap()["reader"].seq, 7);
    let swapped = store("copy --accounts", to, from).await.unwrap_err();
    assert_says(&swapped, &["holds data of its own"]);

    let mut changes = erasure("g3");
    changes.writes.push(write("guest", "g99@example.com", Some(r#"{"password":"hunter2"}"#)));
    old.commit(tenant, changes).await.unwrap();
    let found = store("compare --accounts", from, to).await.unwrap_err();
    assert_says(
        &found,
        &[
            "default guest #",
            ": differs in version, body\n",
            "default ledger entry 4: differs in personal values\n",
            "default ledger entry 121: only in --from\n",
            "the stores have 5 differences",
        ],
    );
    assert!(!found.contains("example.com") && !found.contains("hunter2"), "{found}");
    let found = store("compare --accounts --show-keys", from, to).await.unwrap_err();
    assert_says(&found, &["default guest g3@example.com: only in --to\n"]);

    assert_says(&store("switch --accounts", from, to).await.unwrap(), &["intact, 121 entries"]);
    store("compare --accounts", from, to).await.unwrap();
    assert_eq!([traces(&*new, "g3").await, traces(&*new, "g4").await], [[false; 2], [true; 2]]);
    for (store, count) in [(&old, 0), (&new, 19)] {
        assert_eq!(store.messages(None, 99).await.unwrap().len(), count);
    }
    assert!(matches!(old.commit(tenant, arrival("late")).await, Err(CommitError::Conflict)));
    new.commit(tenant, arrival("late")).await.unwrap();
    assert_says(&store("copy --accounts", from, to).await.unwrap_err(), &["was closed"]);
}

#[tokio::test]
async fn accounts_go_from_sqlite_to_firestore() {
    let (old, new) = (TestDatabase::sqlite(), TestFirestore::new());
    moves(in_sql(&old).await, in_firestore(&new).await).await;
}

#[tokio::test]
async fn accounts_go_from_firestore_to_postgres() {
    let (old, new) = (TestFirestore::new(), TestDatabase::postgres().await);
    moves(in_firestore(&old).await, in_sql(&new).await).await;
}

#[tokio::test]
async fn accounts_go_from_one_file_to_another() {
    let (old, new) = (TestDatabase::sqlite(), TestDatabase::sqlite());
    moves(in_sql(&old).await, in_sql(&new).await).await;
}

#[tokio::test]
async fn an_apps_reminder_stays_where_the_app_can_cancel_it() {
    let (shared, own) = (TestDatabase::sqlite(), TestDatabase::sqlite());
    let ((from, old), (to, _)) = (in_sql(&shared).await, in_sql(&own).await);
    let mut changes = arrival("bo");
    changes.intents.push(Intent::new("pigeon", &1).unwrap().at(Timestamp::MAX).key("seat"));
    old.commit(&Tenant::default(), changes).await.unwrap();

    store("switch --accounts", from, to).await.unwrap();
    for (store, count) in [(&shared, 1), (&own, 0)] {
        let db = store.open_as(Access::Guest, &[SqlStore::MIGRATIONS]).await;
        assert_eq!(db.scheduled(&Tenant::default(), None, 9).await.unwrap().len(), count);
    }
}
