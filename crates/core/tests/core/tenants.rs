//! Each tenant has a chain, an outbox and, on PostgreSQL, a queue of writers to itself.

use futures_util::future::join_all;
use gangway_core::ledger::{Event, Ledger, Verdict};
use gangway_core::outbox::{Intent, Outbox};
use gangway_core::testing::TestDatabase;
use gangway_core::{Random, Tenant, test_on_both_databases};

fn ledger() -> Ledger {
    Ledger::new(crate::clock().clock(), Random::seeded(1))
}

test_on_both_databases! {
    async fn a_transaction_reaches_only_its_own_tenant(store: TestDatabase) {
        let (main, ledger) = (store.open(&[]).await, ledger());
        let outbox = Outbox::new(crate::clock().clock(), Random::seeded(1));
        let acme = main.for_tenant("acme".parse().unwrap());
        let mut tx = acme.write().await.unwrap();
        let event = Event::new("user.joined", "u1").personal("email", "bo@example.com");
        assert_eq!(ledger.append(&mut tx, event).await.unwrap(), 1);
        outbox.enqueue(&mut tx, Intent::new("hook", &1).unwrap().about("u1")).await.unwrap();
        tx.commit().await.unwrap();

        let mut tx = main.write().await.unwrap();
        assert_eq!(ledger.append(&mut tx, Event::new("user.joined", "u1")).await.unwrap(), 1);
        assert!(ledger.personal(&mut tx, 1).await.unwrap().is_empty());
        assert_eq!(ledger.erase(&mut tx, "u1").await.unwrap(), 0);
        assert_eq!(outbox.list(&mut tx, None, 9).await.unwrap(), []);
        assert_eq!(outbox.erase(&mut tx, "u1").await.unwrap(), 0);
        tx.commit().await.unwrap();

        let mut tx = acme.write().await.unwrap();
        assert_eq!(ledger.verify(&mut tx).await.unwrap(), Verdict::Intact(1));
        assert_eq!(outbox.erase(&mut tx, "u1").await.unwrap(), 1);
    }
}

#[tokio::test]
async fn on_postgres_a_tenant_writes_while_another_holds_its_lock() {
    let store = TestDatabase::postgres().await;
    let db = store.open(&[]).await;
    let held = db.write().await.unwrap();
    let mut tx = db.for_tenant(Tenant::of_app("market")).write().await.unwrap();
    ledger().append(&mut tx, Event::new("market.swept", "1200")).await.unwrap();
    tx.commit().await.unwrap();
    held.commit().await.unwrap();
}

#[tokio::test]
async fn on_postgres_instances_that_race_on_a_new_tenant_leave_one_chain() {
    let (store, ledger) = (TestDatabase::postgres().await, &ledger());
    let instances = [store.open(&[]).await, store.open(&[]).await]
        .map(|db| db.for_tenant("acme".parse().unwrap()));
    join_all(instances.iter().cycle().take(20).map(async |db| {
        let mut tx = db.write().await.unwrap();
        ledger.append(&mut tx, Event::new("user.joined", "u")).await.unwrap();
        tx.commit().await.unwrap();
    }))
    .await;
    let mut tx = instances[0].read().await.unwrap();
    assert_eq!(ledger.verify(&mut tx).await.unwrap(), Verdict::Intact(20));
}

#[test]
fn a_tenants_name_is_plain() {
    for name in ["", "Acme", "a b", "a\n", &"a".repeat(101)] {
        assert!(name.parse::<Tenant>().is_err(), "{name:?}");
    }
}
