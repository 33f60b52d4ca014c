//! The chain commits with its transaction, and verifying it names the first entry at fault.

use gangway_core::db::Database;
use gangway_core::ledger::{Event, Ledger, Verdict};
use gangway_core::testing::TestDatabase;
use gangway_core::{Random, sql, test_on_both_databases};

async fn three_entries(store: &TestDatabase) -> (Database, Ledger) {
    let db = store.open(&[]).await;
    let ledger = Ledger::new(crate::clock().clock(), Random::seeded(1));
    let mut tx = db.write().await.unwrap();
    for event in [
        Event::new("shop.opened", "a").with("cents", 5).with("by", "card"),
        Event::new("shop.paid", "b").personal("email", "bo@example.com"),
        Event::new("shop.closed", "a"),
    ] {
        ledger.append(&mut tx, event).await.unwrap();
    }
    tx.commit().await.unwrap();
    (db, ledger)
}

test_on_both_databases! {
    async fn an_entry_rolls_back_with_its_transaction(store: TestDatabase) {
        let (db, ledger) = three_entries(&store).await;
        let mut tx = db.write().await.unwrap();
        assert_eq!(ledger.append(&mut tx, Event::new("shop.lost", "a")).await.unwrap(), 4);
        drop(tx);

        let mut tx = db.read().await.unwrap();
        assert_eq!(ledger.verify(&mut tx).await.unwrap(), Verdict::Intact(3));
        let entries = ledger.about(&mut tx, "a").await.unwrap();
        assert_eq!(entries.iter().map(|entry| entry.seq).collect::<Vec<_>>(), [1, 3]);
        assert_eq!(entries[0].details, r#"{"by":"card","cents":5}"#);
        // Computed outside this code, from the format's description. It must never change.
        assert_eq!(
            const_hex::encode(entries[0].hash),
            "c186556a1efeab477e5401dea55b3ea8ad6a64dd46b19349d4e807e328ac7a92"
        );
    }

    async fn tampering_is_pinned_to_the_first_entry_it_touches(store: TestDatabase) {
        let (db, ledger) = three_entries(&store).await;
        for (edit, verdict) in [
            (sql!("UPDATE core_ledger SET details = '{}' WHERE seq = 1"), Verdict::Altered(1)),
            (sql!("UPDATE core_ledger SET at = at + 1 WHERE seq > 1"), Verdict::Altered(2)),
            (sql!("UPDATE core_ledger SET subject = 'a' WHERE seq = 2"), Verdict::Altered(2)),
            (sql!("UPDATE core_ledger SET format = 2 WHERE seq = 3"), Verdict::UnknownFormat(3)),
            (sql!("UPDATE core_ledger SET seq = 9 WHERE seq = 1"), Verdict::Missing(1)),
            (sql!("DELETE FROM core_ledger WHERE seq = 2"), Verdict::Missing(2)),
            (sql!("DELETE FROM core_ledger WHERE seq = 3"), Verdict::Missing(3)),
            (sql!("UPDATE core_ledger_tips SET seq = 2"), Verdict::Altered(3)),
            (sql!("UPDATE core_ledger_personal SET value = $1", b"eve"), Verdict::Altered(2)),
        ] {
            let mut tx = db.write().await.unwrap();
            tx.execute(edit).await.unwrap();
            assert_eq!(ledger.verify(&mut tx).await.unwrap(), verdict);
        }
    }

    async fn two_entries_that_changed_places_are_called_reordered(store: TestDatabase) {
        let (db, ledger) = three_entries(&store).await;
        let mut tx = db.write().await.unwrap();
        tx.execute(sql!("UPDATE core_ledger SET seq = 15 - seq WHERE seq > 1")).await.unwrap();
        tx.execute(sql!("UPDATE core_ledger SET seq = seq - 10 WHERE seq > 1")).await.unwrap();
        assert_eq!(ledger.verify(&mut tx).await.unwrap(), Verdict::Reordered(2));
    }

    async fn erasing_personal_data_keeps_the_chain_whole(store: TestDatabase) {
        let (db, ledger) = three_entries(&store).await;
        let mut tx = db.write().await.unwrap();
        assert_eq!(ledger.erase(&mut tx, "a").await.unwrap(), 0);
        assert_eq!(ledger.personal(&mut tx, 2).await.unwrap()["email"], "bo@example.com");
        assert_eq!(ledger.erase(&mut tx, "b").await.unwrap(), 1);
        assert!(ledger.personal(&mut tx, 2).await.unwrap().is_empty());
        assert!(!format!("{:?}", ledger.read(&mut tx, 0, 9).await.unwrap()).contains("example"));
        assert_eq!(ledger.verify(&mut tx).await.unwrap(), Verdict::Intact(3));
    }
}
