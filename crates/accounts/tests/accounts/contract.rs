//! What every store must do. Each case takes only the ports.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_accounts::store::{ABSENT, ChangeSet, CommitError, Range, SqlStore, Verbatim, Write};
use gangway_core::config::Env;
use gangway_core::db::Access;
use gangway_core::ledger::Event;
use gangway_core::outbox::Intent;
use gangway_core::store::Journal;
use gangway_core::testing::{TestDatabase, TestFirestore};
use gangway_core::{ManualClock, Random, Tenant, Timestamp};
use gangway_firestore::{Firestore, FirestoreUrl};
use gangway_web::Context;

/// Turns each `async fn name(it: Subject)` into `name::sqlite`, `name::postgres` and
/// `name::firestore`.
macro_rules! test_on_every_store {
    ($(async fn $name:ident($it:ident: $type:ty) $body:block)+) => {$(
        async fn $name($it: $type) $body

        mod $name {
            use gangway_core::testing::{TestDatabase, TestFirestore};

            use crate::contract::{Home, Subject};

            #[tokio::test]
            async fn sqlite() {
                super::$name(Subject::new(Home::Sql(TestDatabase::sqlite())).await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(Subject::new(Home::Sql(TestDatabase::postgres().await)).await).await;
            }

            #[tokio::test]
            async fn firestore() {
                super::$name(Subject::new(Home::Firestore(TestFirestore::new())).await).await;
            }
        }
    )+};
}

mod firestore;
mod groups;
mod ledger;
mod outbox;
mod verbatim;

enum Home {
    Sql(TestDatabase),
    Firestore(TestFirestore),
}

struct Subject {
    store: Arc<dyn Verbatim>,
    journal: Arc<dyn Journal>,
    clock: ManualClock,
    home: Arc<Home>,
}

impl Subject {
    async fn new(home: Home) -> Self {
        Self::open(Arc::new(home), ManualClock::new(Timestamp::UNIX_EPOCH)).await
    }

    /// The same store, as another instance has it open.
    async fn rival(&self) -> Self {
        Self::open(self.home.clone(), self.clock.clone()).await
    }

    async fn open(home: Arc<Home>, clock: ManualClock) -> Self {
        let (access, random) = (Access::Guest, Random::system());
        match &*home {
            Home::Sql(database) => {
                let db = database.open_as(access, &[SqlStore::MIGRATIONS]).await;
                let context = Context::new(db.clone(), clock.clock(), random).unwrap();
                Self {
                    store: Arc::new(SqlStore::new(&context)),
                    journal: Arc::new(db),
                    clock,
                    home,
                }
            }
            Home::Firestore(project) => {
                let url = FirestoreUrl::parse(project.url(), &project.env(Env::new())).unwrap();
                let store = Firestore::open(&url, access, clock.clock(), random).await.unwrap();
                let store = Arc::new(store);
                Self { store: store.clone(), journal: store, clock, home }
            }
        }
    }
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
        let page = self.journal.page(&tenant(name), 0, 100).await.unwrap();
        (page.entries.len(), page.personal.len(), self.journal.depth().await.unwrap().waiting)
    }
}

test_on_every_store! {
    async fn a_write_needs_the_version_that_was_read(it: Subject) {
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

    async fn a_change_set_commits_whole_or_not_at_all(it: Subject) {
        assert!(!it.commit("a", audited([put("one", ABSENT, "1"), put("two", 7, "2")])).await);
        assert_eq!((it.get("a", "one").await, it.trail("a").await), (None, (0, 0, 0)));

        assert!(it.commit("a", audited([put("one", ABSENT, "1"), put("two", ABSENT, "2")])).await);
        assert_eq!(it.keys("a", Range::first(9)).await, ["one", "two"]);
        assert_eq!(it.trail("a").await, (1, 1, 1));
    }

    async fn of_twenty_rivals_one_commits(it: Subject) {
        let rival = it.rival().await;
        let rivals = [&it, &rival].into_iter().cycle().take(20);
        let won = join_all(rivals.map(|it| it.commit("a", audited([put("k", ABSENT, "1")])))).await;
        assert_eq!(won.into_iter().filter(|won| *won).count(), 1);
        assert_eq!(it.trail("a").await, (1, 1, 1));
    }

    async fn keys_are_listed_by_their_bytes_and_a_prefix_is_plain_text(it: Subject) {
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

    async fn any_text_is_a_key_and_any_name_a_tenant(it: Subject) {
        let (longest, endless) = ("é".repeat(512), "é".repeat(5_000));
        let keys = ["", "\0", "..", "__id__", "a/b?c#d", &longest];
        for name in ["..", "__a__"] {
            assert!(it.commit(name, audited(keys.map(|key| put(key, ABSENT, name)))).await);
            assert_eq!(it.keys(name, Range::first(u32::MAX)).await, keys);
            assert_eq!(it.get(name, "..").await, Some((1, name.into())));
        }
        assert_eq!(it.get("..", &endless).await, None);
        let after = Range { after: Some(&endless), ..Range::first(1) };
        assert_eq!(it.keys("..", Range { is_descending: true, ..after }).await, [&*longest]);
        for range in [after, Range { prefix: &endless, ..Range::first(1) }, Range::first(0)] {
            assert!(it.keys("..", range).await.is_empty());
        }
    }

    async fn no_operation_crosses_tenants(it: Subject) {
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

    async fn an_erasure_takes_what_came_before_it_and_keeps_the_entries(it: Subject) {
        assert!(it.commit("a", audited([])).await && it.commit("a", audited([])).await);
        let mut changes = audited([]);
        changes.erasures.push("bo".into());
        assert!(it.commit("a", changes).await);
        assert_eq!(it.trail("a").await, (3, 1, 1));
    }

    async fn a_document_is_dropped_only_once_it_has_expired(it: Subject) {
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
