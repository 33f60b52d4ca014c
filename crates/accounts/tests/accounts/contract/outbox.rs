//! What every store's outbox must do, for the relay and for an operator.

use std::sync::Arc;
use std::time::Duration;

use gangway_accounts::store::ChangeSet;
use gangway_core::alert::Alerts;
use gangway_core::ledger::{Event, Ledger, Verdict};
use gangway_core::mail::Sms;
use gangway_core::outbox::{Delivery, Depth, Handler, Handlers, Intent, Outbox, Queued};
use gangway_core::outbox::{Relay, Scheduled, Selection, Undelivered};
use gangway_core::store::Outcome;
use gangway_core::worker::Worker;
use gangway_core::{Id, Random, async_trait};
use parking_lot::Mutex;

use super::{Subject, tenant};

/// Notes each word that it delivers, which is any but two.
#[derive(Default)]
struct Courier(Mutex<Vec<String>>);

#[async_trait]
impl Handler for Courier {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let text = delivery.read::<Sms>().map(|sms| sms.render(""));
        match &*text.or_else(|_| delivery.read::<String>())? {
            "refuse" => return Err(Undelivered::Refused("no".into())),
            "defer" => return Err(Undelivered::Later("busy".into())),
            word => self.0.lock().push(word.to_owned()),
        }
        Ok(())
    }
}

impl Subject {
    async fn enqueue(&self, name: &str, channel: &'static str, words: &[&str]) {
        let mut changes = ChangeSet::default();
        changes.intents.extend(words.iter().map(|word| Intent::new(channel, word).unwrap()));
        assert!(self.commit(name, changes).await);
    }

    /// Runs a relay of the channel `word` until it is idle, and gives what it delivered.
    async fn drain(&self) -> Vec<String> {
        let (courier, clock) = (Arc::new(Courier::default()), self.clock.clock());
        let handlers = ["word", Sms::CHANNEL].map(|it| (it, courier.clone() as Arc<dyn Handler>));
        let handlers = Handlers::from(handlers);
        let alerts = Alerts::new(clock.clone());
        let mut relay = Relay::new(self.journal.clone(), handlers, clock, Random::system(), alerts);
        while relay.step().await.unwrap().is_zero() {}
        courier.0.lock().clone()
    }

    async fn queued(&self, name: &str, after: Option<Id>) -> Vec<Queued> {
        self.journal.queued(&tenant(name), after, 9).await.unwrap()
    }

    async fn cancel(&self, name: &str, selection: Selection<'_>) -> u64 {
        let ledger = Ledger::new(self.clock.clock(), Random::system());
        let record = Some((&ledger, Event::new("outbox.cancelled", "any")));
        self.journal.cancel(&tenant(name), selection, record).await.unwrap()
    }

    async fn count_scheduled(&self, name: Option<&str>) -> Scheduled {
        self.journal.count_scheduled(name.map(tenant).as_ref(), self.clock.now()).await.unwrap()
    }

    async fn retry(&self, name: &str, id: Id) -> bool {
        let ledger = Ledger::new(self.clock.clock(), Random::system());
        let outbox = Outbox::new(self.clock.clock(), Random::system());
        let record = Event::new("outbox.retried", id);
        self.journal.retry(&tenant(name), Some(id), record, &ledger, &outbox).await.unwrap() == 1
    }
}

const MONTH: Duration = Duration::from_hours(31 * 24);

fn text(words: &str) -> Intent {
    Intent::sms(&Sms::new("+15005550001".parse().unwrap(), words)).unwrap()
}

test_on_every_store! {
    async fn a_message_for_next_month_is_no_backlog_and_holds_up_no_other(it: Subject) {
        let (mut changes, time) = (ChangeSet::default(), it.clock.now() + MONTH);
        let past = text("past").at(it.clock.now() - MONTH);
        changes.intents.extend([text("later").at(time), past]);
        assert!(it.commit("a", changes).await);
        assert_eq!(it.queued("a", None).await.len(), 1);
        assert_eq!(it.drain().await, ["past"]);
        assert_eq!(it.journal.depth().await.unwrap(), Depth::default());
        assert_eq!(it.count_scheduled(None).await, Scheduled { ahead: 1, due: 0 });
        assert_eq!(it.count_scheduled(Some("b")).await, Scheduled::default());

        let scheduled = it.journal.scheduled(&tenant("a"), None, 9).await.unwrap();
        assert_eq!(scheduled[0].due_at, Some(time));
        assert!(!it.retry("a", scheduled[0].id).await, "a retry must not send it early");
        it.clock.set(time - Duration::from_millis(1));
        it.journal.purge(it.clock.now()).await.unwrap();
        assert!(it.drain().await.is_empty());

        it.clock.advance(Duration::from_hours(23));
        let mut changes = ChangeSet::default();
        changes.intents.push(text("defer"));
        assert!(it.commit("a", changes).await);
        assert_eq!(it.count_scheduled(Some("a")).await, Scheduled { ahead: 0, due: 1 });
        assert_eq!(it.drain().await, ["later"]);
    }

    async fn a_scheduled_message_that_fails_is_retried_as_any_other(it: Subject) {
        let mut changes = ChangeSet::default();
        changes.intents.push(text("defer").at(it.clock.now() + MONTH).key("k"));
        assert!(it.commit("a", changes).await);
        it.clock.advance(MONTH);
        it.drain().await;
        assert_eq!(it.journal.depth().await.unwrap(), Depth { waiting: 1, failed: 0 });
        assert!(it.retry("a", it.queued("a", None).await[0].id).await);
        assert_eq!(it.cancel("a", Selection::Key("k")).await, 1);
    }

    async fn a_key_cancels_its_tenants_messages_and_only_if_the_change_commits(it: Subject) {
        let later = |word, key| text(word).at(it.clock.now() + MONTH).key(key);
        for name in ["a", "b"] {
            let mut changes = ChangeSet::default();
            let keyless = text("keyless").at(it.clock.now() + MONTH);
            changes.intents.extend([later(name, "k"), later(name, "k"), later("kept", "k2"), keyless]);
            assert!(it.commit(name, changes).await);
        }
        let mut changes = ChangeSet::default();
        changes.cancellations.extend(["k".into(), String::new()]);
        changes.intents.push(later("moved", "k"));
        let mut stale = changes.clone();
        stale.writes.push(super::put("note", 7, "1"));
        assert!(!it.commit("b", stale).await);
        assert!(it.commit("a", changes).await);

        let of_b = it.journal.scheduled(&tenant("b"), None, 9).await.unwrap();
        assert_eq!(it.cancel("a", Selection::Id(of_b[2].id)).await, 0);
        assert_eq!(it.cancel("b", Selection::Id(of_b[2].id)).await, 1);
        assert_eq!([it.verdict("a").await, it.verdict("b").await], [0, 1].map(Verdict::Intact));
        it.clock.advance(MONTH);
        let mut sent = it.drain().await;
        sent.sort();
        assert_eq!(sent, ["b", "b", "kept", "keyless", "keyless", "moved"]);
    }

    async fn two_instances_deliver_each_message_once(it: Subject) {
        let (rival, words) = (it.rival().await, ["a", "b", "c", "d", "e", "f"]);
        it.enqueue("a", "word", &words).await;
        let (ours, theirs) = tokio::join!(it.drain(), rival.drain());
        assert!(ours.is_sorted() && theirs.is_sorted());
        let mut delivered = [ours, theirs].concat();
        delivered.sort();
        assert_eq!(delivered, words);
        assert_eq!(it.journal.queues().await.unwrap(), []);
    }

    async fn another_channel_is_left_to_others_for_a_minute_and_holds_up_nothing(it: Subject) {
        it.enqueue("a", "pigeon", &["coo"]).await;
        it.enqueue("b", "word", &["hello"]).await;
        assert_eq!(it.drain().await, ["hello"]);
        assert_eq!(it.queued("a", None).await[0].attempts, 0);
        it.clock.advance(Duration::from_mins(1));
        it.drain().await;
        assert!(it.queued("a", None).await[0].error.as_ref().unwrap().contains("no sender"));
    }

    async fn a_message_waits_for_the_earlier_ones_of_its_recipient_alone(it: Subject) {
        let mut changes = ChangeSet::default();
        for (digit, text) in [(1, "defer"), (1, "second"), (1, "third"), (2, "refuse"), (2, "other")] {
            let sms = Sms::new(format!("+1500555000{digit}").parse().unwrap(), text);
            let lifetime = Duration::from_secs(if text == "defer" { 60 } else { 600 });
            changes.intents.push(Intent::sms(&sms).unwrap().expires_in(lifetime));
        }
        assert!(it.commit("a", changes).await);
        assert_eq!(it.drain().await, ["other"]);
        let deferred = it.queued("a", None).await[0].id;
        assert!(it.retry("a", deferred).await);

        it.clock.advance(Duration::from_mins(1));
        assert_eq!(it.drain().await, ["second", "third"]);
        assert!(!it.retry("a", deferred).await, "it has expired");
    }

    async fn a_failure_is_kept_until_it_is_retried_by_its_tenant_or_purged(it: Subject) {
        it.enqueue("a", "word", &["refuse", "defer"]).await;
        it.enqueue("b", "word", &["refuse"]).await;
        assert!(it.drain().await.is_empty());
        assert_eq!(it.journal.depth().await.unwrap(), Depth { waiting: 1, failed: 2 });
        assert_eq!(it.journal.depth_of(&tenant("b")).await.unwrap(), Depth { waiting: 0, failed: 1 });
        assert_eq!(it.journal.queues().await.unwrap(), ["a", "b"].map(tenant));
        let [failed, deferred] = &it.queued("a", None).await[..] else { panic!("two are left") };
        assert_eq!((failed.attempts, failed.due_at, failed.error.as_deref()), (1, None, Some("no")));

        // The outcome of an attempt that a later one has overtaken.
        let stale = Outcome::Failed { error: "late".into(), retry_at: None };
        it.journal.settle(deferred.id, 0, &stale).await.unwrap();
        assert_eq!(it.queued("a", Some(failed.id)).await, std::slice::from_ref(deferred));

        assert!(!it.retry("b", failed.id).await);
        assert!(it.retry("a", failed.id).await);
        assert_eq!(it.queued("a", None).await[0].attempts, 0);
        assert_eq!([it.verdict("a").await, it.verdict("b").await], [1, 0].map(Verdict::Intact));

        for (hours, failed) in [(24, 1), (25, 0)] {
            it.journal.purge(it.clock.now() + Duration::from_hours(hours)).await.unwrap();
            assert_eq!(it.journal.depth().await.unwrap(), Depth { waiting: 2, failed });
        }
    }
}
