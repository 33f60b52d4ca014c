//! A lease has one holder, and a former holder cannot write.

use std::time::Duration;

use gangway_core::db::{Access, DbError};
use gangway_core::lease::{Lease, TTL};
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;

test_on_both_databases! {
    async fn a_paused_holder_is_fenced_out_by_its_successor(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let [mut old, mut new] = [(); 2].map(|()| Lease::new("job", db.clone(), clock.clock()));
        let fence = old.hold().await.unwrap().unwrap();
        for _ in 0..3 {
            clock.advance(TTL - Duration::from_millis(1));
            assert_eq!(new.hold().await.unwrap(), None);
            assert_eq!(old.hold().await.unwrap(), Some(fence));
        }

        clock.advance(TTL);
        let successor = new.hold().await.unwrap().unwrap();
        assert!(matches!(db.write_fenced(&fence).await, Err(DbError::LeaseLost("job"))));
        old.release().await.unwrap();
        assert_eq!(old.hold().await.unwrap(), None);
        db.write_fenced(&successor).await.unwrap().commit().await.unwrap();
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
async fn only_a_new_owner_of_an_sqlite_file_takes_over_at_once() {
    let (store, clock) = (TestDatabase::sqlite(), crate::clock());
    let hold = async |db| Lease::new("job", db, clock.clock()).hold().await.unwrap();
    let crashed = store.open(&[]).await;
    let before = hold(crashed.clone()).await.unwrap();
    crashed.close().await;

    assert_eq!(hold(store.open_as(Access::Guest, &[]).await).await, None);
    assert_ne!(hold(store.open(&[]).await).await.unwrap(), before);
}
