//! The relay: what commits is delivered, and one message's trouble is its own.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use gangway_core::alert::Alerts;
use gangway_core::db::Database;
use gangway_core::outbox::{Delivery, Depth, Handler, Handlers, Intent, Outbox, Queued};
use gangway_core::outbox::{Relay, Undelivered};
use gangway_core::store::OutboxStore;
use gangway_core::testing::TestDatabase;
use gangway_core::worker::{Job, Worker};
use gangway_core::{ManualClock, Random, async_trait, sql, test_on_both_databases};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::verifier::tamper;

/// Does what each payload says, and notes those that it delivered.
struct Obedient(Database, Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Handler for Obedient {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let word: String = delivery.read()?;
        match &*word {
            "refuse" => return Err(Undelivered::Refused(format!("no\n{}", "é".repeat(999)))),
            "defer" => return Err(Undelivered::Later("busy".into())),
            "panic" => panic!("a bug"),
            "hang" => std::future::pending().await,
            "break the store" => {
                tamper(&self.0, sql!("ALTER TABLE core_outbox RENAME TO away")).await;
            }
            _ => {}
        }
        self.1.lock().push(word);
        Ok(())
    }
}

struct Rig {
    db: Database,
    clock: ManualClock,
    alerts: Alerts,
    outbox: Outbox,
    relay: Relay,
    delivered: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    async fn new(store: &TestDatabase) -> Self {
        let (db, clock, random) = (store.open(&[]).await, crate::clock(), Random::seeded(1));
        let (alerts, delivered) = (Alerts::new(clock.clock()), Arc::<Mutex<_>>::default());
        let handler: Arc<dyn Handler> = Arc::new(Obedient(db.clone(), delivered.clone()));
        let (store, handlers) = (Arc::new(db.clone()), Handlers::from([("word", handler)]));
        let relay = Relay::new(store, handlers, clock.clock(), random.clone(), alerts.clone());
        Self { outbox: Outbox::new(clock.clock(), random), db, clock, alerts, relay, delivered }
    }

    async fn enqueue(&self, intents: impl IntoIterator<Item = Intent>) {
        let mut tx = self.db.write().await.unwrap();
        for intent in intents {
            self.outbox.enqueue(&mut tx, intent).await.unwrap();
            self.clock.advance(Duration::from_millis(1));
        }
        tx.commit().await.unwrap();
    }

    async fn drain(&mut self) -> Vec<Queued> {
        while self.relay.step().await.unwrap().is_zero() {}
        self.outbox.list(&mut self.db.read().await.unwrap(), None, 99).await.unwrap()
    }

    fn delivered(&self) -> Vec<String> {
        self.delivered.lock().clone()
    }
}

fn word(text: &str) -> Intent {
    Intent::new("word", &text).unwrap()
}

test_on_both_databases! {
    async fn only_what_commits_is_delivered_and_nothing_is_kept(store: TestDatabase) {
        let mut rig = Rig::new(&store).await;
        rig.outbox.enqueue(&mut rig.db.write().await.unwrap(), word("lost")).await.unwrap();
        rig.enqueue([word("kept")]).await;
        assert_eq!(rig.drain().await, []);
        assert_eq!(rig.delivered(), ["kept"]);
    }

    async fn a_poisoned_message_in_any_place_holds_up_no_other(store: TestDatabase) {
        let mut rig = Rig::new(&store).await;
        let unreadable = Intent::new("word", &7).unwrap();
        rig.enqueue([word("refuse"), word("a"), word("panic"), word("defer"), word("b"), unreadable])
            .await;
        let left = rig.drain().await;
        assert_eq!(rig.delivered(), ["a", "b"]);
        assert_eq!(rig.db.depth().await.unwrap(), Depth { waiting: 1, failed: 3 });
        assert_eq!(left[0].error, Some(format!("no {}", "é".repeat(297))));
        assert_eq!(rig.alerts.recent()[0].code, "OUTBOX-FAILED");
    }

    async fn a_message_that_hangs_holds_up_no_other(store: TestDatabase) {
        let (rig, stop) = (Rig::new(&store).await, CancellationToken::new());
        rig.enqueue([word("hang"), word("a"), word("b")]).await;
        let job = Job::lanes("relay", 2, rig.relay.clone()).run(rig.alerts.clone(), stop);
        let delivered = async {
            while rig.delivered().len() < 2 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        futures_util::future::select(job.boxed(), delivered.boxed()).await;
        let left = rig.outbox.list(&mut rig.db.read().await.unwrap(), None, 1).await.unwrap();
        assert_eq!((left[0].attempts, &left[0].error), (1, &None), "it is still being tried");
    }

    async fn retries_slow_down_end_after_a_day_and_can_be_renewed(store: TestDatabase) {
        let mut rig = Rig::new(&store).await;
        rig.enqueue([word("defer")]).await;
        let mut waits = Vec::new();
        while let Some(due_at) = rig.drain().await[0].due_at {
            waits.push(due_at.duration_since(rig.clock.now()).as_secs());
            rig.clock.set(due_at);
        }
        assert!(waits[0] <= 5 && waits[..10].is_sorted(), "{waits:?}");
        assert!(waits.iter().all(|wait| *wait <= 3_600));
        assert_eq!(waits.iter().sum::<i64>() / 3_600, 23);
        let codes: Vec<_> = rig.alerts.recent().iter().map(|alert| alert.code).collect();
        assert_eq!(codes, ["OUTBOX-DELAYED", "OUTBOX-FAILED"]);

        let id = rig.drain().await[0].id;
        let mut tx = rig.db.write().await.unwrap();
        assert!(rig.outbox.retry(&mut tx, id).await.unwrap());
        assert!(!rig.outbox.retry(&mut tx, id).await.unwrap());
        tx.commit().await.unwrap();
        assert_eq!(rig.drain().await[0].attempts, 1);
    }

    async fn an_expired_message_is_not_sent_and_is_purged_after_a_month(store: TestDatabase) {
        let mut rig = Rig::new(&store).await;
        rig.enqueue([word("code").expires_in(Duration::from_mins(10))]).await;
        rig.clock.advance(Duration::from_mins(10));
        assert_eq!(rig.drain().await[0].due_at, None);
        rig.clock.advance(Duration::from_hours(31 * 24));
        assert_eq!((rig.drain().await, rig.delivered()), (vec![], vec![]));
    }

    async fn a_channel_with_no_handler_is_left_to_others_and_then_says_so(store: TestDatabase) {
        let mut rig = Rig::new(&store).await;
        rig.enqueue([Intent::new("wor", &1).unwrap()]).await;
        assert_eq!(rig.drain().await[0].attempts, 0);
        rig.clock.advance(Duration::from_mins(1));
        assert_eq!(rig.drain().await[0].error.as_deref(), Some("no sender is configured for `wor`"));
    }

    async fn a_message_is_not_repeated_because_the_store_failed_after_it(store: TestDatabase) {
        let mut rig = Rig::new(&store).await;
        rig.enqueue([word("break the store")]).await;
        rig.relay.step().await.unwrap_err();
        tamper(&rig.db, sql!("ALTER TABLE away RENAME TO core_outbox")).await;
        rig.clock.advance(Duration::from_mins(5));
        assert_eq!((rig.drain().await.len(), rig.delivered().len()), (0, 1));
    }

    async fn a_dead_relays_claim_runs_out(store: TestDatabase) {
        let mut rig = Rig::new(&store).await;
        rig.enqueue([word("a")]).await;
        let claimed_until = rig.clock.clock().after(Duration::from_mins(2));
        tamper(&rig.db, sql!("UPDATE core_outbox SET attempts = 1, due_at = $1", claimed_until)).await;
        assert_eq!(rig.drain().await.len(), 1);
        rig.clock.set(claimed_until);
        assert_eq!((rig.drain().await.len(), rig.delivered().len()), (0, 1));
    }
}

#[tokio::test]
async fn on_postgres_two_instances_deliver_each_message_once() {
    let store = TestDatabase::postgres().await;
    let (mut one, mut other) = (Rig::new(&store).await, Rig::new(&store).await);
    let words: Vec<_> = (10..50).map(|n| n.to_string()).collect();
    one.enqueue(words.iter().map(|text| word(text))).await;
    other.clock.set(one.clock.now());
    tokio::join!(one.drain(), other.drain());
    let mut delivered = [one.delivered(), other.delivered()].concat();
    delivered.sort();
    assert_eq!(delivered, words);
}

#[test]
fn an_oversized_payload_is_refused_before_it_is_stored() {
    let error = Intent::new("word", &"x".repeat(256 * 1024)).err().unwrap();
    assert_eq!(error.to_string(), "the message is over the limit of 262144 bytes");
}
