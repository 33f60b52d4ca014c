//! The dual store, a step at a time.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gangway_kernel::accounts::store::{Dual, Move, Single, SqlStore, Store, Verbatim};
use gangway_kernel::core::db::{Access, DbError, Interceptor, WritePoint};
use gangway_kernel::core::ledger::Event;
use gangway_kernel::core::moving::{KeyNaming, Mark, Stage};
use gangway_kernel::core::outbox::Intent;
use gangway_kernel::core::testing::TestDatabase;
use gangway_kernel::core::worker::Worker;
use gangway_kernel::core::{Clock, Random, Tenant, async_trait};
use gangway_kernel::web::Context;

use super::{Quiet, arrival, erasure, traces};

const PAIR: &str = "old and new";

#[derive(Debug, Default)]
struct Outage(AtomicBool);

#[async_trait]
impl Interceptor for Outage {
    async fn pass(&self, _: WritePoint) -> Result<(), DbError> {
        if self.0.load(Relaxed) { Err(DbError::Engine("the disk is full".into())) } else { Ok(()) }
    }
}

/// Two stores, of which the new one can be made to refuse writes.
struct Rig {
    old: Arc<dyn Verbatim>,
    new: Arc<dyn Verbatim>,
    /// Of the old store's database.
    context: Context,
    outage: Arc<Outage>,
    dual: Dual,
    files: [TestDatabase; 2],
}

impl Rig {
    /// With one guest in the old store, and no mirroring yet.
    async fn new() -> Self {
        let (files, outage) = ([(); 2].map(|()| TestDatabase::sqlite()), Arc::<Outage>::default());
        let within = |db| Context::new(db, Clock::system(), Random::system()).unwrap();
        let context = within(files[0].open(&[SqlStore::MIGRATIONS]).await);
        let other =
            within(files[1].open(&[SqlStore::MIGRATIONS]).await.intercepted_by(outage.clone()));
        let [old, new] =
            [&context, &other].map(|it| Arc::new(SqlStore::new(it)) as Arc<dyn Verbatim>);
        old.commit(&Tenant::default(), arrival("ann")).await.unwrap();
        let dual = Dual::new([old.clone(), new.clone()], PAIR.into(), &context);
        Self { old, new, context, outage, dual, files }
    }

    async fn mirroring() -> Self {
        let rig = Self::new().await;
        rig.dual.admit().await.unwrap();
        assert_eq!(rig.reasons().await, "the mirror waits for `store copy --accounts`");
        rig.forth().copy(&Quiet).await.unwrap();
        rig
    }

    fn forth(&self) -> Move {
        Move::new(self.old.clone(), self.new.clone(), PAIR.into(), Clock::system())
    }

    async fn reasons(&self) -> String {
        self.dual.reading().await.unwrap().reasons.concat()
    }

    async fn assert_alike(&self) {
        self.forth().compare(KeyNaming::Plain, &Quiet, &mut |it| panic!("{it}")).await.unwrap();
    }

    /// As a switch does before it is killed.
    async fn close_the_old(&self) {
        let text = self.old.mark().await.unwrap();
        let closed = text.parse::<Mark>().unwrap().then(Stage::Closed).to_string();
        self.old.apply(&Tenant::default(), &text, &closed, Vec::new()).await.unwrap();
    }
}

#[tokio::test]
async fn a_commit_reaches_both_and_what_the_mirror_missed_is_told_and_repaired() {
    let (mut rig, tenant) = (Rig::mirroring().await, &Tenant::default());
    rig.dual.commit(tenant, arrival("bo")).await.unwrap();
    assert_eq!((traces(&*rig.new, "bo").await, rig.reasons().await), ([true; 2], String::new()));
    let mut rival = arrival("cy");
    rival.writes.extend(arrival("bo").writes);
    rig.dual.commit(tenant, rival).await.unwrap_err();
    assert_eq!(traces(&*rig.new, "cy").await, [false; 2]);

    rig.outage.0.store(true, Relaxed);
    rig.dual.commit(tenant, erasure("ann")).await.unwrap();
    rig.dual.step().await.unwrap();
    assert_eq!(
        [traces(&rig.dual, "ann").await, traces(&*rig.new, "ann").await],
        [[false; 2], [true; 2]]
    );
    assert_eq!(rig.reasons().await, "the mirror is behind: database: the disk is full");
    assert_eq!(rig.context.alerts.recent()[0].code, "ACCOUNTS-MIRROR-BEHIND");

    rig.outage.0.store(false, Relaxed);
    rig.dual.step().await.unwrap();
    assert_eq!((traces(&*rig.new, "ann").await, rig.reasons().await), ([false; 2], String::new()));
    rig.assert_alike().await;
}

#[tokio::test]
async fn an_instance_finishes_a_switch_that_was_killed() {
    let (rig, tenant) = (Rig::mirroring().await, &Tenant::default());
    let mut missed = arrival("bo");
    missed.intents.push(Intent::new("pigeon", &"hello").unwrap().about("bo"));
    rig.outage.0.store(true, Relaxed);
    rig.dual.commit(tenant, missed).await.unwrap();
    rig.outage.0.store(false, Relaxed);
    rig.close_the_old().await;

    assert_eq!(traces(&rig.dual, "bo").await, [true; 2]);
    assert!(rig.dual.has_switched().await.unwrap());
    rig.dual.commit(tenant, erasure("bo")).await.unwrap();
    rig.dual.clone().step().await.unwrap();
    assert!(rig.old.messages(None, 1).await.unwrap().is_empty());
    rig.assert_alike().await;
}

#[tokio::test]
async fn a_switch_whose_last_notes_cannot_be_carried_is_called_off() {
    let (rig, tenant) = (Rig::mirroring().await, &Tenant::default());
    rig.outage.0.store(true, Relaxed);
    rig.dual.commit(tenant, arrival("bo")).await.unwrap();
    rig.outage.0.store(false, Relaxed);
    let db = rig.files[1].open_as(Access::Guest, &[]).await;
    let mut tx = db.write().await.unwrap();
    rig.context.ledger.append(&mut tx, Event::new("shop.sold", "1")).await.unwrap();
    tx.commit().await.unwrap();
    rig.close_the_old().await;

    rig.dual.commit(tenant, arrival("cy")).await.unwrap();
    assert_eq!(
        [traces(&*rig.old, "cy").await, traces(&*rig.new, "cy").await],
        [[true; 2], [false; 2]]
    );
    assert!(rig.reasons().await.contains("cancelled: the ledgers of `default` have diverged"));
}

#[tokio::test]
async fn a_commit_by_an_instance_with_no_mirror_is_not_lost() {
    let (mut rig, tenant) = (Rig::mirroring().await, &Tenant::default());
    let unaware = Single::new(rig.old.clone());
    unaware.commit(tenant, arrival("bo")).await.unwrap();
    rig.dual.step().await.unwrap();
    assert_eq!(rig.reasons().await, "the mirror waits for `store copy --accounts`");

    assert_eq!(rig.forth().switch(&Quiet).await.unwrap().stage, Stage::Leading);
    assert_eq!(traces(&*rig.new, "bo").await, [true; 2]);
    let refusal = unaware.commit(tenant, arrival("cy")).await.unwrap_err();
    assert!(refusal.to_string().contains("was closed by `store switch`"), "{refusal}");
    unaware.admit().await.unwrap_err();
    unaware.reopen().await.unwrap();
    unaware.commit(tenant, arrival("cy")).await.unwrap();
}

#[tokio::test]
async fn once_another_app_appends_to_the_old_chain_there_is_no_way_back() {
    let (rig, tenant) = (Rig::mirroring().await, &Tenant::default());
    rig.forth().switch(&Quiet).await.unwrap();
    rig.dual.check_chains().await.unwrap();
    let mut tx = rig.context.db.write().await.unwrap();
    rig.context.ledger.append(&mut tx, Event::new("shop.sold", "1")).await.unwrap();
    tx.commit().await.unwrap();
    let parted = rig.dual.check_chains().await.unwrap_err();
    assert!(parted.to_string().contains("have diverged"), "{parted}");

    rig.dual.commit(tenant, erasure("ann")).await.unwrap();
    assert!(rig.reasons().await.contains("have diverged"));
    assert_eq!(traces(&*rig.old, "ann").await, [false; 2]);
    let back = Move::new(rig.new.clone(), rig.old.clone(), PAIR.into(), Clock::system());
    back.switch(&Quiet).await.unwrap_err();
    rig.dual.admit().await.unwrap();
    rig.dual.commit(tenant, arrival("bo")).await.unwrap();
    assert_eq!(traces(&*rig.new, "bo").await, [true; 2]);
}

#[tokio::test]
async fn a_backup_from_before_the_switch_does_not_lead_again() {
    let rig = Rig::mirroring().await;
    let backed_up = rig.old.mark().await.unwrap();
    rig.forth().switch(&Quiet).await.unwrap();
    let closed = rig.old.mark().await.unwrap();
    rig.old.apply(&Tenant::default(), &closed, &backed_up, Vec::new()).await.unwrap();

    let restarted = Dual::new([rig.old.clone(), rig.new], PAIR.into(), &rig.context);
    let refusal = restarted.admit().await.unwrap_err().to_string();
    assert!(refusal.contains("a backup from before the switch"), "{refusal}");
}

#[tokio::test]
async fn a_mirror_holds_no_strangers_data_and_no_message_that_the_source_delivers() {
    let (rig, tenant) = (Rig::new().await, &Tenant::default());
    let mut letter = arrival("bo");
    letter.intents.push(Intent::new("pigeon", &"hello").unwrap());
    rig.old.commit(tenant, letter).await.unwrap();
    assert_eq!(rig.forth().copy(&Quiet).await.unwrap().stage, Stage::Ready);
    assert_eq!(rig.new.messages(None, 9).await.unwrap().len(), 1);
    rig.dual.admit().await.unwrap();
    assert_eq!(rig.new.messages(None, 9).await.unwrap().len(), 0);

    let rig = Rig::new().await;
    rig.new.commit(tenant, arrival("eve")).await.unwrap();
    assert!(rig.dual.admit().await.unwrap_err().to_string().contains("holds data of its own"));
    assert_eq!([rig.old.mark().await.unwrap(), rig.new.mark().await.unwrap()], ["", ""]);
}
