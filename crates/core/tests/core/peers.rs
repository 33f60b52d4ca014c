//! News between processes. Each opening of the database stands for one.

use std::time::Duration;

use gangway_core::db::{Database, Heard, Topic};
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::timeout;

const TOPIC: Topic<String> = Topic::new("shop");

struct Listener {
    db: Database,
    heard: UnboundedReceiver<Heard<String>>,
    _task: JoinSet<std::convert::Infallible>,
}

impl Listener {
    async fn on(store: &TestDatabase) -> Self {
        let (db, (sender, heard)) = (store.open(&[]).await, unbounded_channel());
        db.subscribe(&TOPIC, move |it| _ = sender.send(it));
        let own = db.clone();
        let _task = JoinSet::from_iter([async move { own.listen().await }]);
        let mut listener = Self { db, heard, _task };
        assert_eq!(listener.next().await, Heard::Gap);
        listener
    }

    async fn next(&mut self) -> Heard<String> {
        timeout(Duration::from_mins(1), self.heard.recv()).await.unwrap().unwrap()
    }
}

async fn announce<T: serde::Serialize>(db: &Database, topic: &Topic<T>, news: impl Into<T>) {
    let mut tx = db.write().await.unwrap();
    tx.announce(topic, &news.into()).await.unwrap();
    tx.commit().await.unwrap();
}

#[tokio::test]
async fn on_postgres_a_process_hears_only_what_its_peers_commit_on_its_topic() {
    let (store, elsewhere) = tokio::join!(TestDatabase::postgres(), TestDatabase::postgres());
    let (mut listener, peer) = (Listener::on(&store).await, store.open(&[]).await);

    peer.write().await.unwrap().announce(&TOPIC, &"rolled back".into()).await.unwrap();
    announce(&listener.db, &TOPIC, "its own").await;
    announce(&elsewhere.open(&[]).await, &TOPIC, "another schema's").await;
    announce(&peer, &Topic::<String>::new("other"), "another topic's").await;
    announce(&peer, &TOPIC, "sold").await;
    assert_eq!(listener.next().await, Heard::Payload("sold".into()));
}

#[tokio::test]
async fn on_postgres_news_that_cannot_be_delivered_is_heard_as_a_gap() {
    let store = TestDatabase::postgres().await;
    let (mut listener, peer) = (Listener::on(&store).await, store.open(&[]).await);

    announce(&peer, &TOPIC, "long".repeat(2_000)).await;
    assert_eq!(listener.next().await, Heard::Gap);
    announce(&peer, &Topic::<u8>::new("shop"), 7).await;
    assert_eq!(listener.next().await, Heard::Gap);

    let cut_off = sql!(
        "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity
         WHERE application_name = current_setting('application_name') AND query LIKE 'LISTEN %'"
    );
    assert_eq!(peer.read().await.unwrap().one::<u8>(cut_off).await.unwrap(), 1);
    assert_eq!(listener.next().await, Heard::Gap);
    announce(&peer, &TOPIC, "sold").await;
    assert_eq!(listener.next().await, Heard::Payload("sold".into()));
}
