//! A projection may see an entry again, but never misses one.

use std::sync::Arc;

use gangway_core::ledger::{Entry, Projection, Projector};
use gangway_core::store::{Cursor, LedgerStore};
use gangway_core::testing::TestDatabase;
use gangway_core::worker::Worker;
use gangway_core::{Tenant, async_trait, sql, test_on_both_databases};
use parking_lot::Mutex;

use crate::verifier::{append, tamper};

#[derive(Clone, Default)]
struct Seen {
    entries: Arc<Mutex<Vec<String>>>,
    fail_once_at: Option<u64>,
}

#[async_trait]
impl Projection for Seen {
    const NAME: &'static str = "test.seen";

    async fn apply(&mut self, tenant: &Tenant, entry: &Entry) -> anyhow::Result<()> {
        anyhow::ensure!(self.fail_once_at.take_if(|seq| *seq == entry.seq).is_none(), "disk full");
        self.entries.lock().push(format!("{tenant}{}", entry.seq));
        Ok(())
    }
}

impl Seen {
    fn take(&self) -> String {
        std::mem::take(&mut *self.entries.lock()).join(" ")
    }
}

test_on_both_databases! {
    async fn a_failed_entry_pins_the_cursor_and_comes_again(store: TestDatabase) {
        let db = store.open(&[]).await.for_tenant("a".parse().unwrap());
        append(&db, 3).await;
        for (seq, before) in [(1, ""), (2, "a1"), (3, "a1 a2")] {
            let seen = Seen { fail_once_at: Some(seq), ..Seen::default() };
            let mut projector = Projector::new(Arc::new(db.clone()), seen.clone());
            let error = projector.step().await.unwrap_err();
            assert_eq!(format!("{error:#}"), format!("entry {seq} of `a`: disk full"));
            assert_eq!(seen.take(), before);
            assert!(projector.step().await.unwrap().is_zero());
            assert!(!projector.step().await.unwrap().is_zero());
            assert_eq!(seen.take(), "a1 a2 a3");
            Projector::<Seen>::rewind(&db).await.unwrap();
        }
    }

    async fn a_gap_stops_one_tenant_and_not_the_next(store: TestDatabase) {
        let (db, seen) = (store.open(&[]).await, Seen::default());
        for tenant in ["a", "b"] {
            append(&db.for_tenant(tenant.parse().unwrap()), 3).await;
        }
        tamper(&db, sql!("DELETE FROM core_ledger WHERE tenant = 'a' AND seq = 2")).await;
        let mut projector = Projector::new(Arc::new(db), seen.clone());
        projector.step().await.unwrap();
        let error = projector.step().await.unwrap_err();
        assert_eq!(error.to_string(), "entry 2 of `a` is missing or unreadable");
        assert_eq!(seen.take(), "a1 b1 b2 b3");
    }

    async fn of_two_runs_only_one_moves_the_cursor(store: TestDatabase) {
        let (db, tenant, start) = (store.open(&[]).await, Tenant::default(), Cursor::default());
        let [five, seven] = [5, 7].map(|seq| Cursor { seq, ..Cursor::default() });
        assert!(db.move_cursor(&tenant, "r", &start, &five).await.unwrap());
        assert!(!db.move_cursor(&tenant, "r", &start, &seven).await.unwrap());
        assert_eq!(db.chains("r").await.unwrap()[0].cursor, five);
    }
}
