//! A newcomer's browser: one cookie, and the calls that the funnel makes.

use anyhow::{Result, ensure};
use gangway_devnet::{Devnet, key};
use gangway_graphene::Role;
use reqwest::Client;
use reqwest::header::{COOKIE, ORIGIN, SET_COOKIE};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::{client, eventually};

pub(crate) const NEWCOMER: &str = "carol";

/// Follows payment instructions, from alice's wallet.
pub(crate) fn pay(devnet: &Devnet, instructions: &Value) {
    let [amount, memo] = ["amount", "memo"].map(|field| instructions[field].as_str().unwrap());
    devnet.transfer("alice", "join", amount.parse().unwrap(), memo).unwrap();
}

pub(crate) struct Visitor {
    pub(crate) origin: String,
    pub(crate) cookie: String,
    client: Client,
}

impl Visitor {
    /// Creates an order for [`NEWCOMER`], with its devnet keys.
    pub(crate) async fn order_at(origin: &str) -> Self {
        Self::try_to_order(origin, NEWCOMER).await.unwrap()
    }

    pub(crate) async fn try_to_order(origin: &str, name: &str) -> Result<Self> {
        Self::order_through(client(), origin, name).await
    }

    pub(crate) async fn order_through(client: Client, origin: &str, name: &str) -> Result<Self> {
        let [owner, active, posting, memo] = [Role::Owner, Role::Active, Role::Posting, Role::Memo]
            .map(|role| key(name, role).public_key());
        let keys = json!({"owner": owner, "active": active, "posting": posting, "memo": memo});

        let mut visitor = Self { origin: origin.to_owned(), cookie: String::new(), client };
        let reply = visitor.send("/api/orders", json!({"username": name, "keys": keys})).await?;
        let cookies = reply.headers().get_all(SET_COOKIE).iter().map(|set| set.to_str().unwrap());
        let pairs: Vec<_> = cookies.filter_map(|set| set.split(';').next()).collect();
        visitor.cookie = pairs.join("; ");
        Ok(visitor)
    }

    /// The same browser, at another instance.
    pub(crate) fn at(&self, origin: &str) -> Self {
        Self { origin: origin.to_owned(), cookie: self.cookie.clone(), client: client() }
    }

    /// Chooses BLURT, and returns what to pay.
    pub(crate) async fn instructions(&self) -> Value {
        self.try_for_instructions().await.unwrap()
    }

    pub(crate) async fn try_for_instructions(&self) -> Result<Value> {
        let reply = self.send("/api/orders/current/rail", json!({"rail": "BLURT"})).await?;
        Ok(reply.json::<Value>().await?["order"]["payment"].take())
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        self.send(path, body).await.unwrap().json().await.unwrap()
    }

    async fn get(&self, path: &str) -> String {
        let request =
            self.client.get(format!("{}{path}", self.origin)).header(COOKIE, &self.cookie);
        request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
    }

    pub(crate) async fn status_of(&self, path: &str) -> u16 {
        self.client.get(format!("{}{path}", self.origin)).send().await.unwrap().status().as_u16()
    }

    pub(crate) async fn order(&self) -> Value {
        serde_json::from_str::<Value>(&self.get("/api/orders/current").await).unwrap()["order"]
            .take()
    }

    /// Waits until the order has `value` at the JSON pointer `path`. `meanwhile` runs at each look.
    pub(crate) async fn sees(&self, path: &str, value: &str, meanwhile: impl Fn()) {
        eventually(&format!("{value} at {path}"), async || {
            meanwhile();
            (self.order().await.pointer(path)? == value).then_some(())
        })
        .await;
    }

    pub(crate) async fn stream(&self) -> WebSocketStream<MaybeTlsStream<TcpStream>> {
        let url = format!("{}/api/orders/current/stream", self.origin.replace("http:", "ws:"));
        let mut request = url.into_client_request().unwrap();
        request.headers_mut().insert(ORIGIN, self.origin.parse().unwrap());
        request.headers_mut().insert(COOKIE, self.cookie.parse().unwrap());
        connect_async(request).await.unwrap().0
    }

    async fn send(&self, path: &str, body: Value) -> Result<reqwest::Response> {
        let request = self.client.post(format!("{}{path}", self.origin)).json(&body);
        let request = request.header(ORIGIN, &self.origin).header(COOKIE, &self.cookie);
        let reply = request.send().await?;
        let status = reply.status();
        ensure!(status.is_success(), "{path}: {status} {}", reply.text().await?);
        Ok(reply)
    }
}
