//! Join on a devnet with two nodes, and the newcomers who order from it.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use gangway_devnet::{Devnet, Genesis, GenesisAccount, Node, PASSWORD, Server, key};
use gangway_graphene::{Asset, Role};
use reqwest::Method;
use reqwest::header::{COOKIE, ORIGIN};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::browser::Browser;
use super::now;
use super::request::Request;
use super::service::{Service, Setup};
use super::store::Store;

pub(crate) struct JoinDevnet {
    pub(crate) devnet: Devnet,
    pub(crate) nodes: [Node; 2],
    servers: [Server; 2],
}

impl JoinDevnet {
    pub(crate) async fn new() -> Result<Self> {
        let rich = |name| GenesisAccount::new(name, PASSWORD, Asset::blurt(100_000_000_000));
        let genesis =
            Genesis { accounts: ["alice", "join"].map(rich).into(), ..Genesis::default() };
        let devnet = Devnet::start(genesis, now());
        let nodes = [devnet.node(), devnet.node()];
        let servers =
            [Server::bind(nodes[0].clone(), 0).await?, Server::bind(nodes[1].clone(), 0).await?];
        Ok(Self { devnet, nodes, servers })
    }

    pub(crate) fn urls(&self) -> [String; 2] {
        self.servers.each_ref().map(Server::url)
    }

    pub(crate) fn setup(&self, apps: &str, store: &Store) -> Result<Setup> {
        Ok(Setup::new(apps, store)?
            .with("BLURT_RPC_NODES", self.urls().join(","))
            .with("RPC_MAX_REQUESTS_PER_SEC", 0)
            .with("BLURT_CHAIN_ID", self.devnet.chain_id())
            .with("BLURT_PROVISIONING_ACCOUNT", "join")
            .with("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif())
            .with("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key("join", Role::Posting).to_wif())
            .with("BLURT_MAX_OVERPAYMENT", 10)
            .with("SUPPORT_CONTACT", "help@example.org")
            .allowing(&["join"]))
    }

    /// Makes a block at each `interval`, until the result is dropped.
    pub(crate) fn keep_producing(&self, interval: Duration) -> JoinSet<()> {
        let devnet = self.devnet.clone();
        JoinSet::from_iter([async move {
            loop {
                tokio::time::sleep(interval).await;
                devnet.produce_block(now());
            }
        }])
    }
}

/// Someone who has ordered, and been told how to pay.
pub(crate) struct Newcomer {
    pub(crate) name: String,
    pub(crate) amount: Asset,
    pub(crate) memo: String,
    cookies: String,
}

impl Newcomer {
    /// The browser normally makes the keys. Join accepts the same keys for every order.
    pub(crate) fn keys() -> Value {
        let roles = [
            ("owner", Role::Owner),
            ("active", Role::Active),
            ("posting", Role::Posting),
            ("memo", Role::Memo),
        ];

        json!(HashMap::from(roles.map(|(name, role)| (name, key("guest", role).public_key()))))
    }

    pub(crate) async fn order_many(
        service: &Service,
        count: u32,
        at_once: usize,
    ) -> Result<Vec<Self>> {
        let keys = Self::keys();
        let orders = stream::iter(0..count)
            .map(|number| Self::order(service, format!("guest{number}"), &keys));
        orders.buffered(at_once).try_collect().await
    }

    async fn order(service: &Service, name: String, keys: &Value) -> Result<Self> {
        let (mut browser, post) = (Browser::default(), |path| Request::new(Method::POST, path));
        let order = post("/api/orders").json(&json!({"username": name, "keys": keys}));
        let order = browser.sign(service, order).send(&service.client, service.address).await?;
        browser.keep_cookies(&order.error_for_status()?);
        let rail = post("/api/orders/current/rail").json(&json!({"rail": "BLURT"}));
        let reply: Value = browser.succeed(service, rail).await?.json().await?;
        let instruction =
            |field| reply["order"]["payment"][field].as_str().context("no instructions");
        Ok(Self {
            name,
            amount: instruction("amount")?.parse()?,
            memo: instruction("memo")?.to_owned(),
            cookies: browser.cookies(),
        })
    }

    /// Opens the status stream, as the payment page does, and reads its first message.
    pub(crate) async fn watch(&self, service: &Service) -> Result<WebSocketStream<TcpStream>> {
        let mut request =
            format!("ws://{}/api/orders/current/stream", service.address).into_client_request()?;
        request
            .headers_mut()
            .extend([(ORIGIN, service.origin.parse()?), (COOKIE, self.cookies.parse()?)]);
        let (connection, config) =
            (TcpStream::connect(service.address).await?, WebSocketConfig::default());
        let (mut socket, _) =
            client_async_with_config(request, connection, Some(config.read_buffer_size(2_048)))
                .await?;
        socket.next().await.context("the stream ended")??;
        Ok(socket)
    }
}

/// Reads messages until one contains `text`.
pub(crate) async fn wait_for_message(
    socket: &mut WebSocketStream<TcpStream>,
    text: &str,
) -> Result<()> {
    while !socket.next().await.context("the stream ended")??.to_text()?.contains(text) {}
    Ok(())
}
