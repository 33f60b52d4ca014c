//! A running Market, and the ways to ask it.

use std::time::Duration;

use gangway_core::config::{Config, Env};
use gangway_core::db::{Access, Database, DatabaseUrl};
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, Timestamp, sql, urls};
use gangway_kernel::{Kernel, Launch, Running};
use gangway_market::{Market, Settings};
use gangway_testkit::{Doorman, OFFLINE};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

/// Reached only by a failure.
pub(super) const PATIENCE: Duration = Duration::from_secs(90);

pub(super) struct Client {
    pub running: Running,
    http: reqwest::Client,
}

impl Client {
    pub(super) async fn start(env: Env, store: &TestDatabase, clock: Clock) -> Self {
        let limits = env.get("RATE_LIMITS").unwrap_or("off").to_owned();
        let env = Env::from_iter(OFFLINE.into_iter().chain(env.iter()))
            .with("DATABASE_URL", store.url())
            .with("HEAD_POLL_INTERVAL_MS", "20")
            .with("RATE_LIMITS", limits);
        for url in Settings::read(&mut Config::new(env.clone())).unwrap().outside_urls() {
            assert!(urls::is_loopback(&url.parse().unwrap()), "a test must not call {url}");
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launch = Launch::new(env).clock(clock).listener(listener);
        let running = Kernel::new()
            .app(Market::new())
            .app(Doorman)
            .default_apps("market")
            .start(launch)
            .await
            .unwrap();
        Self { running, http: reqwest::Client::builder().no_proxy().build().unwrap() }
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("http://{}{path}", self.running.address()))
    }

    pub(super) async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    pub(super) async fn json(&self, path: &str) -> Value {
        self.get(path).await.error_for_status().unwrap().json().await.unwrap()
    }

    /// The status and the body.
    pub(super) async fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        let reply = self.request(Method::POST, path).json(body).send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap())
    }

    /// Waits until `/v1/health` says so.
    pub(super) async fn reaches(&self, indexed_block: u32, head: u32) {
        let mut health = Value::Null;
        let waiting = async {
            while health["indexed_block"] != indexed_block
                || health["chain_head_block"] != head
                || health["status"] != "ok"
            {
                sleep(Duration::from_millis(20)).await;
                health = self.json("/v1/health").await;
            }
        };
        let outcome = timeout(PATIENCE, waiting).await;
        assert!(outcome.is_ok(), "never at block {indexed_block} of {head}: {health}");
    }

    pub(super) async fn listen(&self, path: &str) -> Listener {
        Listener::new(self.get(path).await.error_for_status().unwrap())
    }
}

/// Asks until there is an answer.
pub(super) async fn eventually<T>(ask: impl AsyncFn() -> Option<T>) -> T {
    let asking = async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => sleep(Duration::from_millis(20)).await,
            }
        }
    };
    timeout(PATIENCE, asking).await.expect("it never happened")
}

pub(super) fn tables_url(store: &TestDatabase) -> DatabaseUrl {
    let url: DatabaseUrl = store.url().parse().unwrap();
    url.file_for("market").unwrap_or(url)
}

/// Opens the database of a running Market, as a command would.
pub(super) async fn open_tables(store: &TestDatabase) -> Database {
    Database::open(&tables_url(store), Access::Guest, &[]).await.unwrap()
}

/// Waits until explorers have been asked about every fee that is due at `now`, and the tables show
/// their answers.
pub(super) async fn explorers_are_heard(store: &TestDatabase, now: Timestamp) {
    let db = open_tables(store).await;
    let are_heard = async || {
        let is_busy = sql!(
            "SELECT derived_with = 'an earlier log' OR EXISTS (
                 SELECT 1 FROM market_external_fees
                 LEFT JOIN market_fee_inquiries USING (block, trx_in_block, op_in_trx, address)
                 WHERE paid IS NULL AND (attempts IS NULL OR ask_at <= $1 OR answer IS NOT NULL))
             FROM market_cursor",
            now
        );
        !db.read().await.unwrap().one::<bool>(is_busy).await.unwrap()
    };
    until("the explorers' answers", are_heard).await;
    db.close().await;
}

pub(super) async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let waiting = async {
        while !holds().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(timeout(PATIENCE, waiting).await.is_ok(), "waited in vain for {what}");
}

pub(super) struct Listener {
    pub reply: Response,
    unread: Vec<u8>,
}

impl Listener {
    pub(super) fn new(reply: Response) -> Self {
        Self { reply, unread: Vec::new() }
    }

    /// The next `{event, data}`, or null once the stream has ended.
    pub(super) async fn next(&mut self) -> Value {
        timeout(PATIENCE, self.read()).await.expect("an event")
    }

    /// An event that is already on its way. Only a test that expects none may rely on the wait.
    pub(super) async fn stray(&mut self) -> Option<Value> {
        timeout(Duration::from_millis(50), self.read()).await.ok()
    }

    async fn read(&mut self) -> Value {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                let Some(chunk) = self.reply.chunk().await.unwrap() else { return Value::Null };
                self.unread.extend(chunk);
                continue;
            };
            let frame = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            if !frame.starts_with(':') {
                let frame = frame.strip_prefix("event: ").expect("an event's name");
                let (event, data) = frame.split_once("\ndata: ").expect("an event's data");
                let data = data.replace("\ndata: ", "\n");
                return json!({"event": event, "data": serde_json::from_str::<Value>(&data).unwrap()});
            }
        }
    }
}

pub(super) fn header<'a>(reply: &'a Response, name: &str) -> Option<&'a str> {
    reply.headers().get(name).map(|value| value.to_str().unwrap())
}
