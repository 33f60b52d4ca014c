//! Join as `serve` runs it, over real sockets, with the chain's clock as its own.

use std::sync::Arc;

use gangway_core::testing::TestDatabase;
use gangway_devnet::{Genesis, Server};
use gangway_graphene::Role;
use gangway_join::Join;
use gangway_kernel::{Kernel, Launch, Running};
use gangway_testkit::Cluster;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::world::{join_env, secret};

pub(crate) struct Site {
    pub cluster: Arc<Cluster>,
    pub running: Running,
    pub store: TestDatabase,
    _node: Server,
}

/// A browser with a cookie jar.
pub(crate) struct Visitor<'a> {
    pub site: &'a Site,
    pub cookies: std::collections::BTreeMap<String, String>,
    /// The `Set-Cookie` lines of the last reply.
    pub last_set: Vec<String>,
}

impl Site {
    pub(crate) async fn start() -> Self {
        Self::with(&[]).await
    }

    pub(crate) async fn with(settings: &[(&str, &str)]) -> Self {
        let cluster = Cluster::new(1, Genesis { finality_lag: 2, ..Genesis::default() });
        let node = Server::bind(cluster.nodes[0].clone(), 0).await.unwrap();
        let store = TestDatabase::sqlite();
        let env = join_env(cluster.env())
            .with("BLURT_RPC_NODES", node.url())
            .with("DATABASE_URL", store.url())
            .with("COOKIE_INTEGRITY_KEY", "c2f1a7d09be34c58a1f06d7e92b4c3a85e17f0d6")
            .with("HEAD_POLL_INTERVAL_MS", "10")
            .with("RATE_LIMITS", "off");
        let env = settings.iter().fold(env, |env, &(key, value)| env.with(key, value));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launch = Launch::new(env).clock(cluster.clock.clock()).listener(listener);
        let running = Kernel::new().app(Join::new()).start(launch).await.unwrap();
        Self { cluster, running, store, _node: node }
    }

    pub(crate) fn visitor(&self) -> Visitor<'_> {
        Visitor { site: self, cookies: Default::default(), last_set: vec![] }
    }
}

pub(crate) fn intent(name: &str) -> Value {
    let key = |role| secret(name, role).public_key();
    json!({"username": name, "keys": {
        "owner": key(Role::Owner), "active": key(Role::Active),
        "posting": key(Role::Posting), "memo": key(Role::Memo),
    }})
}

impl Visitor<'_> {
    pub(crate) fn origin(&self) -> &str {
        self.site.running.public_origin()
    }

    pub(crate) fn cookie_header(&self) -> String {
        let pairs: Vec<_> =
            self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        pairs.join("; ")
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let client = Client::builder().no_proxy().build().unwrap();
        let request = client.request(method.parse().unwrap(), format!("{}{path}", self.origin()));
        request.header("cookie", self.cookie_header())
    }

    /// The status, and the body if it is JSON.
    pub(crate) async fn send(&mut self, request: RequestBuilder) -> (u16, Value) {
        let reply = request.send().await.unwrap();
        let lines = reply.headers().get_all("set-cookie").iter();
        self.last_set = lines.map(|line| line.to_str().unwrap().to_owned()).collect();
        for line in &self.last_set {
            match line.split(';').next().unwrap().split_once('=').unwrap() {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.into(), value.into()),
            };
        }
        (reply.status().as_u16(), reply.json().await.unwrap_or_default())
    }

    pub(crate) async fn get(&mut self, path: &str) -> (u16, Value) {
        self.send(self.request("GET", path)).await
    }

    pub(crate) async fn post(&mut self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.request("POST", path).header("origin", self.origin()).json(&body)).await
    }

    /// Opens an order and asks how to pay it. Returns its view.
    pub(crate) async fn order(&mut self, name: &str) -> Value {
        assert_eq!(self.post("/api/orders", intent(name)).await.0, 200);
        self.post("/api/orders/current/rail", json!({"rail": "BLURT"})).await.1["order"].take()
    }
}
