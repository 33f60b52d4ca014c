//! Notifications between the processes that share a PostgreSQL schema, by `LISTEN` and `NOTIFY`.
//!
//! A notification only says that the data should be read again, so a lost one only causes a delay.
//! A process that may have missed some gets [`Heard::Gap`]. SQLite has one instance, so nothing is
//! sent there.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::Executor;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use tokio::time::{sleep, timeout};

use super::driver::within;
use super::postgres::SERVING;
use super::{ACQUIRE_TIMEOUT, Database, DbError, WriteTx};
use crate::{Random, sql};

/// Channels belong to a database, which may hold several services' schemas.
const CHANNEL: &str = "SELECT 'gangway.' || hashtext(current_schema())";
const MAX_PAYLOAD_BYTES: usize = 7_999;
/// A connection that died silently is noticed only when it is used.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const RECONNECT_EVERY: Duration = Duration::from_secs(1);

/// A named kind of notification, whose payload is a `T`.
#[derive(Debug)]
pub struct Topic<T> {
    name: &'static str,
    news: PhantomData<fn(T)>,
}

impl<T> Topic<T> {
    /// A topic called `name`, which should start with the app's name.
    pub const fn new(name: &'static str) -> Self {
        Self { name, news: PhantomData }
    }
}

/// What a subscriber receives from the other processes.
#[derive(Debug, PartialEq, Eq)]
pub enum Heard<T> {
    /// Another process has committed this payload.
    Payload(T),
    /// Notifications may have been missed, so read everything again. The connection is new, or a
    /// payload was too long or unreadable.
    Gap,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    from: u64,
    topic: String,
    /// `None` if it did not fit.
    news: Option<T>,
}

type Subscriber = (&'static str, Box<dyn Fn(Option<&serde_json::Value>) + Send + Sync>);

/// This process's listener and its subscribers.
pub(super) struct Peers {
    options: PgConnectOptions,
    own_id: u64,
    subscribers: RwLock<Vec<Subscriber>>,
}

impl WriteTx {
    /// Sends `news` to every other process, if and when this transaction commits.
    ///
    /// # Errors
    ///
    /// If `news` cannot be serialized, or the statement fails.
    pub async fn announce<T: Serialize>(
        &mut self,
        topic: &Topic<T>,
        news: &T,
    ) -> Result<(), DbError> {
        let Some(peers) = &self.peers else { return Ok(()) };
        let seal = |news| {
            let envelope = Envelope { from: peers.own_id, topic: topic.name.to_owned(), news };
            serde_json::to_string(&envelope)
                .map_err(|why| DbError::Value(format!("notification: {why}")))
        };
        let whole = seal(Some(news))?;
        let payload = if whole.len() <= MAX_PAYLOAD_BYTES { whole } else { seal(None)? };
        let notify =
            sql!("SELECT 1 FROM pg_notify('gangway.' || hashtext(current_schema()), $1)", payload);
        self.execute(notify).await.map(drop)
    }
}

impl Database {
    /// Calls `hear`, which must not block, with what other processes [announce](WriteTx::announce).
    pub fn subscribe<T: DeserializeOwned>(
        &self,
        topic: &Topic<T>,
        hear: impl Fn(Heard<T>) + Send + Sync + 'static,
    ) {
        let Some(peers) = &self.peers else { return };
        let parse = move |news: Option<&serde_json::Value>| {
            hear(news.and_then(|it| T::deserialize(it).ok()).map_or(Heard::Gap, Heard::Payload));
        };
        peers.subscribers.write().push((topic.name, Box::new(parse)));
    }

    /// Calls `then` each time that [`listen`](Self::listen) connects to the server.
    pub(crate) fn on_reconnect(&self, then: impl Fn() + Send + Sync + 'static) {
        // Nothing is announced on this topic, so its subscriber receives only the gaps.
        self.subscribe(&Topic::<()>::new("core.reconnected"), move |_| then());
    }

    /// Delivers notifications to the subscribers for as long as it is polled, and reconnects after
    /// any outage. `serve` runs it.
    pub async fn listen(&self) -> Infallible {
        let Some(peers) = &self.peers else { return std::future::pending().await };
        let mut is_reported = false;
        loop {
            let error = match within(ACQUIRE_TIMEOUT, peers.connect()).await {
                Ok(connection) => {
                    is_reported = false;
                    let Err(error) = peers.relay(connection).await;
                    error
                }
                Err(error) => error,
            };
            if !std::mem::replace(&mut is_reported, true) {
                tracing::warn!(%error, "Lost the connection for notifications from other instances; reconnecting");
            }
            sleep(RECONNECT_EVERY).await;
        }
    }
}

impl Peers {
    pub(super) fn new(options: PgConnectOptions) -> Arc<Self> {
        Arc::new(Self {
            options,
            own_id: u64::from_be_bytes(Random::system().bytes()),
            subscribers: RwLock::default(),
        })
    }

    async fn connect(&self) -> Result<(PgListener, String), DbError> {
        // A listener takes its one connection from a pool.
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let pool = pool.connect_lazy_with(self.options.clone());
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        // The server queues each notification until its slowest listener has read it, so a dead
        // listener must be dropped.
        listener.execute("SET tcp_user_timeout = '60s'").await?;
        let serving = format!("SELECT pg_advisory_lock_shared({SERVING})");
        listener.execute(sqlx::AssertSqlSafe(serving)).await?;
        let channel: String = sqlx::query_scalar(CHANNEL).fetch_one(&mut listener).await?;
        listener.listen(&channel).await?;
        Ok((listener, channel))
    }

    async fn relay(
        &self,
        (mut listener, channel): (PgListener, String),
    ) -> Result<Infallible, DbError> {
        self.subscribers.read().iter().for_each(|(_, hear)| hear(None));
        loop {
            match timeout(LONGEST_SILENCE, listener.try_recv()).await {
                Ok(received) => {
                    let closed = || DbError::Engine("the connection was closed".to_owned());
                    self.deliver(received?.ok_or_else(closed)?.payload());
                }
                // This tests the connection. A second `LISTEN` changes nothing.
                Err(_) => {
                    let again = sqlx::AssertSqlSafe(format!(r#"LISTEN "{channel}""#));
                    within(ACQUIRE_TIMEOUT, listener.execute(again).err_into()).await?;
                }
            }
        }
    }

    fn deliver(&self, payload: &str) {
        let Ok(Envelope { from, topic, news }) = serde_json::from_str(payload) else { return };
        for (name, hear) in self.subscribers.read().iter() {
            if from != self.own_id && *name == topic {
                hear(news.as_ref());
            }
        }
    }
}

impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peers").finish_non_exhaustive()
    }
}
