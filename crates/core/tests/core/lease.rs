//! A lease has one holder, and a former holder cannot write.

use std::pin::pin;
use std::time::Duration;

use gangway_core::db::{Access, DbError};
use gangway_core::lease::{Lease, TTL};
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, ManualClock, sql, test_on_both_databases};
use tokio::sync::Notify;
use tokio::time::timeout;

test_on_both_databases! {
    async fn a_paused_holder_is_fenced_out_by_its_successor(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let [mut old, mut new] = [(); 2].map(|()| Lease::new("job", db.clone(), clock.clock()));
        let fence = old.hold().await.unwrap().unwrap();
        let pass = async |time| {
            clock.advance(time);
            store.age_leases(time).await;
        };
        for _ in 0..3 {
            pass(TTL / 2).await;
            assert_eq!(new.hold().await.unwrap(), None);
            assert_eq!(old.hold().await.unwrap(), Some(fence));
        }

        pass(TTL).await;
        let successor = new.hold().await.unwrap().unwrap();
        assert!(matches!(db.write_fenced(&fence).await, Err(DbError::LeaseLost("job"))));
        old.release().await.unwrap();
        assert_eq!(old.hold().await.unwrap(), None);
        db.write_fenced(&successor).await.unwrap().commit().await.unwrap();
    }

    async fn a_contender_that_must_wait_queues_behind_no_writer(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let [mut holder, mut rival] = [(); 2].map(|()| Lease::new("job", db.clone(), clock.clock()));
        let _at_work = db.write_fenced(&holder.hold().await.unwrap().unwrap()).await.unwrap();
        assert_eq!(rival.hold().await.unwrap(), None);
    }

    async fn a_released_lease_is_free_at_once(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let mut old = Lease::new("job", db.clone(), clock.clock());
        let fence = old.hold().await.unwrap().unwrap();
        old.release().await.unwrap();
        assert!(matches!(db.write_fenced(&fence).await, Err(DbError::LeaseLost("job"))));
        assert!(Lease::new("job", db, clock.clock()).hold().await.unwrap().is_some());
    }
}

#[tokio::test]
async fn on_postgres_a_wrong_clock_neither_takes_a_lease_early_nor_keeps_it_for_long() {
    let (store, fast) = (TestDatabase::postgres().await, ManualClock::new(Clock::system().now()));
    fast.advance(Duration::from_hours(1));
    let db = store.open(&[]).await;
    let mut healthy = Lease::new("job", db.clone(), Clock::system());
    let mut wrong = Lease::new("job", db, fast.clock());
    healthy.hold().await.unwrap().unwrap();
    assert_eq!(wrong.hold().await.unwrap(), None);

    healthy.release().await.unwrap();
    wrong.hold().await.unwrap().unwrap();
    store.age_leases(TTL).await;
    assert!(!healthy.has_fit_holder().await.unwrap());
    assert!(healthy.hold().await.unwrap().is_some());
}

#[tokio::test]
async fn a_clock_that_is_set_back_does_not_stretch_a_dead_holders_lease() {
    let (store, clock) = (TestDatabase::sqlite(), crate::clock());
    let db = store.open(&[]).await;
    Lease::new("job", db.clone(), clock.clock()).hold().await.unwrap().unwrap();
    clock.set(clock.now() - Duration::from_hours(1));
    assert!(Lease::new("job", db, clock.clock()).hold().await.unwrap().is_some());
}

/// The server is then not idle but blocked, sending rows that no one reads.
#[tokio::test]
async fn on_postgres_a_holder_that_is_paused_in_a_long_reply_loses_its_locks() {
    let (store, clock) = (TestDatabase::postgres().await, crate::clock());
    let (paused, successor) = (store.open(&[]).await, store.open(&[]).await);
    let mut tx = paused.write().await.unwrap();
    let rows = sql!("SELECT repeat('x', 100000) FROM generate_series(1, 10000)");
    let has_begun = Notify::new();
    let mut reading = pin!(tx.for_each(rows, |_: String| {
        has_begun.notify_one();
        anyhow::Ok(())
    }));
    tokio::select! {
        biased;
        () = has_begun.notified() => {}
        outcome = &mut reading => panic!("it ended with {outcome:?}"),
    }
    // A busy server may need longer than one write waits.
    let mut lease = Lease::new("job", successor, clock.clock());
    let taken = timeout(Duration::from_mins(1), async { while lease.hold().await.is_err() {} });
    taken.await.expect("the paused writer is cut off");
}

#[tokio::test]
async fn only_a_new_owner_of_an_sqlite_file_takes_over_at_once() {
    let (store, clock) = (TestDatabase::sqlite(), crate::clock());
    let hold = async |db| Lease::new("job", db, clock.clock()).hold().await.unwrap();
    let crashed = store.open(&[]).await;
    let before = hold(crashed.clone()).await.unwrap();
    crashed.close().await;

    assert_eq!(hold(store.open_as(Access::Guest, &[]).await).await, None);
    assert_ne!(hold(store.open(&[]).await).await.unwrap(), before);
}
