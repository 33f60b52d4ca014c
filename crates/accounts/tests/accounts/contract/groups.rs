//! The SQL store commits the change sets that wait together in one transaction. Each test has one
//! thread, so all that it starts at once are in one group.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures_util::FutureExt;
use futures_util::future::join_all;
use gangway_accounts::store::{ABSENT, CommitError, Range, SqlStore, Write};
use gangway_core::db::{DbError, Interceptor, WritePoint};
use gangway_core::testing::TestDatabase;
use gangway_core::{Random, async_trait, test_on_both_databases};

use super::{Home, Subject, audited, put, tenant};

#[derive(Debug, Default)]
struct Disk {
    commits: AtomicUsize,
    is_full: AtomicBool,
}

#[async_trait]
impl Interceptor for Disk {
    async fn pass(&self, point: WritePoint) -> Result<(), DbError> {
        if point == WritePoint::BeforeCommit && self.is_full.load(SeqCst) {
            return Err(DbError::Engine("the disk is full".to_owned()));
        }
        self.commits.fetch_add((point == WritePoint::AfterCommit).into(), SeqCst);
        Ok(())
    }
}

async fn on_a_disk(database: TestDatabase) -> (Subject, Arc<Disk>) {
    let (db, disk) = (database.open(&[SqlStore::MIGRATIONS]).await, Arc::new(Disk::default()));
    let mut it = Subject::new(Home::Sql(database)).await;
    let db = db.intercepted_by(disk.clone());
    it.store = Arc::new(SqlStore::in_database(&db, it.clock.clock(), Random::system()));
    (it, disk)
}

/// Commits a change set for each list of writes, all at once.
async fn together<const N: usize>(it: &Subject, sets: [Vec<Write>; N]) -> Vec<&'static str> {
    let tenant = tenant("a");
    let outcomes = join_all(sets.map(|writes| it.store.commit(&tenant, audited(writes)))).await;
    Vec::from_iter(outcomes.iter().map(|outcome| match outcome {
        Ok(()) => "stored",
        Err(CommitError::Conflict) => "conflict",
        Err(CommitError::Store(_)) => "failed",
    }))
}

test_on_both_databases! {
    async fn a_group_commits_once_and_leaves_out_each_conflict_whole(database: TestDatabase) {
        let (it, disk) = on_a_disk(database).await;
        let outcomes = together(&it, [
            vec![put("one", ABSENT, "first")],
            vec![put("two", ABSENT, "second"), put("one", ABSENT, "second")],
            vec![put("one", 1, "third"), put("three", ABSENT, "third")],
        ]);

        assert_eq!(outcomes.await, ["stored", "conflict", "stored"]);
        assert_eq!(disk.commits.load(SeqCst), 1);
        assert_eq!(it.keys("a", Range::first(9)).await, ["one", "three"]);
        assert_eq!(it.get("a", "one").await, Some((2, "third".into())));
        assert_eq!(it.trail("a").await, (2, 2, 2));
    }

    async fn a_change_set_that_cannot_be_stored_fails_alone(database: TestDatabase) {
        let (it, _) = on_a_disk(database).await;
        let outcomes = together(&it, [
            vec![put("one", ABSENT, "1")],
            vec![put("two", ABSENT, "2"), put("unfit", ABSENT, "\0")],
            vec![put("three", ABSENT, "3")],
        ]);

        assert_eq!(outcomes.await, ["stored", "failed", "stored"]);
        assert_eq!(it.keys("a", Range::first(9)).await, ["one", "three"]);
        assert_eq!(it.trail("a").await, (2, 2, 2));
    }

    async fn a_failed_commit_is_told_to_the_whole_group(database: TestDatabase) {
        let (it, disk) = on_a_disk(database).await;
        let sets = || [vec![put("one", ABSENT, "1")], vec![put("one", ABSENT, "2")]];

        disk.is_full.store(true, SeqCst);
        assert_eq!(together(&it, sets()).await, ["failed", "failed"]);
        disk.is_full.store(false, SeqCst);
        assert_eq!(together(&it, sets()).await, ["stored", "conflict"]);
    }

    async fn a_group_goes_on_without_a_caller_that_has_left(database: TestDatabase) {
        let (it, _) = on_a_disk(database).await;
        assert!(together(&it, [vec![put("left", ABSENT, "1")]]).now_or_never().is_none());

        assert_eq!(together(&it, [vec![put("stayed", ABSENT, "1")]]).await, ["stored"]);
        assert_eq!(it.keys("a", Range::first(9)).await, ["stayed"]);
    }
}
