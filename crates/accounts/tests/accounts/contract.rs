//! What every store must do. Each case takes only the port and the ledger's and outbox's readers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_accounts::store::{ABSENT, ChangeSet, CommitError, Range, SqlStore, Store, Write};
use gangway_core::ledger::Event;
use gangway_core::outbox::Intent;
use gangway_core::store::{LedgerStore, OutboxStore};
use gangway_core::testing::TestDatabase;
use gangway_core::{ManualClock, Random, Tenant, Timestamp, test_on_both_databases};
use gangway_web::Context;

struct Subject {
    store: Arc<dyn Store>,
    ledger: Arc<dyn LedgerStore>,
    outbox: Arc<dyn OutboxStore>,
    clock: ManualClock,
}

async fn open(database: &TestDatabase) -> Subject {
    let db = database.open(&[SqlStore::MIGRATIONS]).await;
    let clock = ManualClock::new(Timestamp::UNIX_EPOCH);
    let context = Context::new(db.clone(), clock.clock(), Random::seeded(1)).unwrap();
    let store = Arc::new(SqlStore::new(&context));
    Subject { store, ledger: Arc::new(db.clone()), outbox: Arc::new(db), clock }
}

fn tenant(name: &str) -> Tenant {
    name.parse().unwrap()
}

fn put(key: &str, expected: u64, body: &str) -> Write {
    let (key, body) = (key.to_owned(), Some(body.to_owned()));
    Write { kind: "note", key, expected: Some(expected), body, expires_at: None }
}

/// `writes`, with an entry and an intent about `bo`.
fn audited(writes: impl IntoIterator<Item = Write>) -> ChangeSet {
    let mut changes = ChangeSet::default();
    changes.writes.extend(writes);
    changes.events.push(Event::new("note.written", "bo").personal("email", "bo@example.com"));
    changes.intents.push(Intent::new("note", &"hello").unwrap().about("bo"));
    changes
}

impl Subject {
    async fn commit(&self, name: &str, changes: ChangeSet) -> bool {
        match self.store.commit(&tenant(name), changes).await {
            Err(CommitError::Conflict) => false,
            outcome => outcome.map(|()| true).unwrap(),
        }
    }

    async fn get(&self, name: &str, key: &str) -> Option<(u64, String)> {
        let found = self.store.get(&tenant(name), "note", key).await.unwrap();
        found.map(|document| (document.version, document.body))
    }

    async fn keys(&self, name: &str, range: Range<'_>) -> Vec<String> {
        let found = self.store.list(&tenant(name), "note", range).await.unwrap();
        found.into_iter().map(|document| document.key).collect()
    }

    /// How many entries and personal values the tenant has, and how many intents all tenants have.
    async fn trail(&self, name: &str) -> (usize, usize, u64) {
        let page = self.ledger.page(&tenant(name), 0, 100).await.unwrap();
        (page.entries.len(), page.personal.len(), self.outbox.depth().await.unwrap().waiting)
    }
}

test_on_both_databases! {
    async fn a_write_needs_the_version_that_was_read(database: TestDatabase) {
        let it = open(&database).await;
        assert!(!it.commit("a", audited([put("k", 1, "0")])).await);
        assert!(it.commit("a", audited([put("k", ABSENT, "1")])).await);
        assert!(!it.commit("a", audited([put("k", ABSENT, "2")])).await);
        assert!(it.commit("a", audited([put("k", 1, "3")])).await);
        assert_eq!(it.get("a", "k").await, Some((2, "3".into())));

        assert!(!it.commit("a", audited([Write { body: None, ..put("k", 1, "") }])).await);
        let delete = || Write { body: None, expected: None, ..put("k", 0, "") };
        assert!(it.commit("a", audited([delete(), delete()])).await);
        assert_eq!(it.get("a", "k").await, None);
    }

    async fn a_change_set_commits_whole_or_not_at_all(database: TestDatabase) {
        let it = open(&database).await;
        assert!(!it.commit("a", audited([put("one", ABSENT, "1"), put("two", 7, "2")])).await);
        assert_eq!((it.get("a", "one").await, it.trail("a").await), (None, (0, 0, 0)));

        assert!(it.commit("a", audited([put("one", ABSENT, "1"), put("two", ABSENT, "2")])).await);
        assert_eq!(it.keys("a", Range::first(9)).await, ["one", "two"]);
        assert_eq!(it.trail("a").await, (1, 1, 1));
    }

    async fn of_twenty_rivals_one_commits(database: TestDatabase) {
        let it = open(&database).await;
        let won = join_all((0..20).map(|_| it.commit("a", audited([put("k", ABSENT, "1")])))).await;
        assert_eq!(won.into_iter().filter(|won| *won).count(), 1);
        assert_eq!(it.trail("a").await, (1, 1, 1));
    }

    async fn keys_are_listed_by_their_bytes_and_a_prefix_is_plain_text(database: TestDatabase) {
        let it = open(&database).await;
        let keys = ["B", "a", "a%", "a/1", "a/2", "a/é", "a0", "a_b", "b"];
        let other_kind = Write { kind: "other", ..put("a/3", ABSENT, "1") };
        let writes = keys.iter().rev().map(|key| put(key, ABSENT, "1")).chain([other_kind]);
        assert!(it.commit("a", audited(writes)).await);

        assert_eq!(it.keys("a", Range::first(99)).await, keys);
        for (prefix, after, is_descending, limit, expected) in [
            ("a/", None, false, 9, &["a/1", "a/2", "a/é"][..]),
            ("a/", Some("a/1"), false, 1, &["a/2"]),
            ("a/", Some("B"), false, 1, &["a/1"]),
            ("a/", None, true, 2, &["a/é", "a/2"]),
            ("a/", Some("a/2"), true, 9, &["a/1"]),
            ("a/", Some("z"), true, 1, &["a/é"]),
            ("a%", None, false, 9, &["a%"]),
            ("a_", None, false, 9, &["a_b"]),
            ("\0", None, false, 9, &[]),
        ] {
            let range = Range { prefix, after, is_descending, limit };
            assert_eq!(it.keys("a", range).await, expected, "{range:?}");
        }
    }

    async fn no_operation_crosses_tenants(database: TestDatabase) {
        let it = open(&database).await;
        let brief = Write { expires_at: Some(it.clock.now()), ..put("brief", ABSENT, "a") };
        assert!(it.commit("a", audited([put("k", ABSENT, "a"), brief])).await);
        assert_eq!(it.get("b", "k").await, None);
        for is_descending in [false, true] {
            assert!(it.keys("b", Range { is_descending, ..Range::first(9) }).await.is_empty());
        }

        it.clock.advance(Duration::from_secs(1));
        let mut changes = ChangeSet::default();
        changes.writes = vec![put("k", ABSENT, "b"), Write { body: None, ..put("k", 1, "") }];
        changes.erasures.push("bo".into());
        assert!(it.commit("b", changes).await);
        assert_eq!(it.get("a", "k").await, Some((1, "a".into())));
        assert!(it.get("a", "brief").await.is_some());
        assert_eq!((it.trail("a").await, it.trail("b").await), ((1, 1, 1), (0, 0, 1)));
    }

    async fn an_erasure_takes_what_came_before_it_and_keeps_the_entries(database: TestDatabase) {
        let it = open(&database).await;
        assert!(it.commit("a", audited([])).await && it.commit("a", audited([])).await);
        let mut changes = audited([]);
        changes.erasures.push("bo".into());
        assert!(it.commit("a", changes).await);
        assert_eq!(it.trail("a").await, (3, 1, 1));
    }

    async fn a_document_is_dropped_only_once_it_has_expired(database: TestDatabase) {
        let it = open(&database).await;
        let lasting = |key, seconds| {
            let expires_at = Some(it.clock.now() + Duration::from_secs(seconds));
            Write { expires_at, ..put(key, ABSENT, "1") }
        };
        let writes = [lasting("brief", 5), lasting("long", 50), put("ever", ABSENT, "1")];
        assert!(it.commit("a", audited(writes)).await);
        it.clock.advance(Duration::from_secs(10));
        assert!(it.commit("a", ChangeSet::default()).await);
        assert_eq!(it.keys("a", Range::first(9)).await, ["ever", "long"]);
    }
}
