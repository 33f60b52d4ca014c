//! A process, a browser's side of the API, and a chain to run them against.

mod certificate;
mod crowd;
mod member;
mod port;
mod process;
mod site;
mod trader;
mod visitor;

use std::sync::LazyLock;
use std::time::Duration;

pub(crate) use certificate::Certificate;
pub(crate) use crowd::Crowd;
use gangway_core::db::Access;
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
pub(crate) use member::Member;
pub(crate) use port::Port;
pub(crate) use process::{Process, gangway, outcome};
use serde_json::{Value, json};
pub(crate) use site::{Site, now};
pub(crate) use trader::{list_an_order, post_to_market};
pub(crate) use visitor::{NEWCOMER, Visitor, pay};

/// Only a test that is about to fail waits this long.
pub(crate) const DEADLINE: Duration = Duration::from_secs(120);

/// Asks until there is an answer.
pub(crate) async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let answered = async {
        loop {
            match probe().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    };
    tokio::time::timeout(DEADLINE, answered).await.unwrap_or_else(|_| panic!("never saw {what}"))
}

/// Spares a test the wait for a killed process's leases, which `instances::takeover` sits out.
pub(crate) async fn expire_leases(store: &TestDatabase) {
    // On SQLite the next start frees them, and should meet the files as the kill left them.
    if store.url().starts_with("sqlite") {
        return;
    }
    let db = store.open_as(Access::Guest, &[]).await;
    let mut tx = db.write().await.unwrap();
    tx.execute(sql!("UPDATE core_leases SET expires_at = 0")).await.unwrap();
    tx.commit().await.unwrap();
    db.close().await;
}

/// A client that follows no redirect, and keeps no connection, since servers are killed under it.
pub(crate) fn client() -> reqwest::Client {
    // Each new one would read the system's certificates.
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        client.no_proxy().pool_max_idle_per_host(0).build().unwrap()
    });
    CLIENT.clone()
}

/// The result of a `condenser_api` call.
pub(crate) async fn rpc(node_url: &str, method: &str, params: Value) -> Value {
    let method = format!("condenser_api.{method}");
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let reply = client().post(node_url).json(&call).send().await.unwrap();
    let reply: Value = reply.json().await.unwrap();
    reply.get("result").unwrap_or_else(|| panic!("{method} failed: {reply}")).clone()
}
