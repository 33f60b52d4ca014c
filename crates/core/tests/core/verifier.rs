//! The background verifier: it keeps its place, returns to old entries, and calls for a person.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::alert::{Alerts, Severity};
use gangway_core::db::{Database, Sql};
use gangway_core::ledger::{Event, Ledger, Verdict, Verifier};
use gangway_core::testing::{CapturedLog, TestDatabase};
use gangway_core::worker::Worker;
use gangway_core::{ManualClock, Random, sql, test_on_both_databases};

const DAY: Duration = Duration::from_hours(24);

pub(crate) async fn append(db: &Database, count: u32) {
    let ledger = Ledger::new(crate::clock().clock(), Random::system());
    let mut tx = db.write().await.unwrap();
    for _ in 0..count {
        ledger.append(&mut tx, Event::new("shop.sold", "a")).await.unwrap();
    }
    tx.commit().await.unwrap();
}

pub(crate) async fn tamper(db: &Database, edit: Sql) {
    let mut tx = db.write().await.unwrap();
    tx.execute(edit).await.unwrap();
    tx.commit().await.unwrap();
}

/// One step of a verifier that has just started, and where it then stands.
async fn step(db: &Database, clock: &ManualClock, alerts: &Alerts) -> (u64, Option<Verdict>) {
    Verifier::new(Arc::new(db.clone()), clock.clock(), alerts.clone()).step().await.unwrap();
    let (_, audit) = Verifier::audits(db).await.unwrap().remove(0);
    (audit.checked_through(), audit.fault)
}

test_on_both_databases! {
    async fn it_goes_on_across_pages_and_restarts(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let alerts = Alerts::new(clock.clock());
        append(&db, 501).await;
        assert_eq!(step(&db, &clock, &alerts).await, (500, None));
        append(&db, 1).await;
        assert_eq!(step(&db, &clock, &alerts).await, (502, None));
        assert_eq!(alerts.recent(), []);
    }

    async fn an_old_edit_is_found_within_a_day_and_hides_no_other(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let alerts = Alerts::new(clock.clock());
        let log = CapturedLog::start(Default::default(), clock.clock());
        append(&db, 5).await;
        step(&db, &clock, &alerts).await;
        tamper(&db, sql!("UPDATE core_ledger SET subject = 'b' WHERE seq IN (2, 4)")).await;
        clock.advance(DAY);
        for _ in 0..2 {
            assert_eq!(step(&db, &clock, &alerts).await, (5, Some(Verdict::Altered(2))));
        }
        let [alert] = &alerts.recent()[..] else { panic!("{:?}", alerts.recent()) };
        assert_eq!((alert.code, alert.severity), ("LEDGER-BROKEN", Severity::Critical));
        assert!(log.lines().concat().contains("entry 4 was edited"));
    }

    async fn it_stays_at_a_gap(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let alerts = Alerts::new(clock.clock());
        append(&db, 5).await;
        tamper(&db, sql!("DELETE FROM core_ledger WHERE seq = 3")).await;
        for _ in 0..2 {
            assert_eq!(step(&db, &clock, &alerts).await, (2, Some(Verdict::Missing(3))));
        }
        assert_eq!(alerts.recent().len(), 1);
    }

    async fn it_remembers_a_chain_that_was_wiped(store: TestDatabase) {
        let (db, clock) = (store.open(&[]).await, crate::clock());
        let alerts = Alerts::new(clock.clock());
        append(&db, 3).await;
        step(&db, &clock, &alerts).await;
        tamper(&db, sql!("DELETE FROM core_ledger")).await;
        tamper(&db, sql!("DELETE FROM core_ledger_tips")).await;
        for _ in 0..3 {
            assert_eq!(step(&db, &clock, &alerts).await.1, Some(Verdict::Truncated(3)));
            clock.advance(DAY);
        }
    }
}
