//! A running instance, and a chain whose blocks keep coming.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_core::{ManualClock, Timestamp, urls};
use gangway_devnet::{Genesis, GenesisAccount, PASSWORD, Server, key};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{Asset, Operation, Role};
use gangway_join::Join;
use gangway_kernel::{Kernel, Launch, Running};
use gangway_market::Market;
use gangway_relay::Relay;
use gangway_testkit::{Cluster, OFFLINE};
use gangway_web::Fatal;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub(crate) const TAG: &str = "our-market";
const TICK: Duration = Duration::from_millis(60);
/// Reached only by a failure.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Site {
    pub chain: Arc<Cluster>,
    pub env: Env,
    pub may_push_to: fn(IpAddr) -> bool,
    running: Option<Running>,
    http: reqwest::Client,
    _parts: (TestDatabase, Server, JoinSet<()>),
}

impl Site {
    /// A site that has not started. It only sponsors, so it has no posting key.
    pub(crate) async fn new(store: TestDatabase, settings: &[(&str, &str)]) -> Self {
        Self::at(Timestamp::constant(1_800_000_000, 0), store, settings).await
    }

    /// The same, on a chain that begins at `start`.
    pub(crate) async fn at(
        start: Timestamp,
        store: TestDatabase,
        settings: &[(&str, &str)],
    ) -> Self {
        let mut genesis = Genesis { finality_lag: 2, ..Genesis::default() };
        let rich = |name| GenesisAccount::new(name, PASSWORD, Asset::blurt(1_000_000_000));
        genesis.accounts.extend(["ann", "ben", "cat", "morphit-fees"].map(rich));
        let chain = Cluster::on(ManualClock::new(start), 1, genesis);
        let node = Server::bind(chain.nodes[0].clone(), 0).await.unwrap();
        let env = Env::from_iter(OFFLINE.into_iter().chain(chain.env().iter()))
            .with("APPS", "join,market,relay")
            .with("DATABASE_URL", store.url())
            .with("BLURT_RPC_NODES", node.url())
            .with("COOKIE_INTEGRITY_KEY", "a test key of more than 32 characters")
            .with("TRUST_PROXY_HEADERS", "true")
            .with("ACTIVATED_PAYMENT_RAILS", "none")
            .with("BLURT_PROVISIONING_ACCOUNT", "join")
            .with("ACCOUNT_CREATE_KEY", key("join", Role::Active).to_wif())
            .with("PROVISIONING_TX_EXPIRATION_SECS", 60)
            .with("HEAD_POLL_INTERVAL_MS", 60)
            .with("MARKET_START_BLOCK", 1)
            .with("MARKET_FEE_BASE_BLURT", "0.001")
            .with("MARKET_INSTANCE_OPERATOR_TAG", TAG);
        let env = settings.iter().fold(env, |env, (key, value)| env.with(*key, value));

        let (mut producer, ticking) = (JoinSet::new(), chain.clone());
        producer.spawn(async move {
            loop {
                sleep(TICK).await;
                ticking.clock.advance(TICK);
                ticking.devnet.produce_block(ticking.time());
            }
        });
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let (may_push_to, _parts) = (urls::is_public_address, (store, node, producer));
        Self { chain, env, may_push_to, running: None, http, _parts }
    }

    pub(crate) async fn started(store: TestDatabase, settings: &[(&str, &str)]) -> Self {
        let mut site = Self::new(store, settings).await;
        site.restart(&[]).await.unwrap();
        site
    }

    /// Starts it with `changes` to its settings, after it has stopped if it was running.
    pub(crate) async fn restart(&mut self, changes: &[(&str, &str)]) -> Result<(), Fatal> {
        if let Some(running) = self.running.take() {
            running.shutdown().await;
        }
        self.env = changes.iter().fold(self.env.clone(), |env, (key, value)| env.with(*key, value));
        let join = Join::new().with_protected_accounts(Relay::market_accounts);
        let market = Market::new().with_default_relay_account(Relay::account);
        let relay = Relay::new(&join, &market).pushing_to(self.may_push_to);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let launch =
            Launch::new(self.env.clone()).clock(self.chain.clock.clock()).listener(listener);
        self.running = Some(Kernel::new().app(join).app(market).app(relay).start(launch).await?);
        Ok(())
    }

    pub(crate) fn running(&self) -> &Running {
        self.running.as_ref().expect("it has started")
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("http://{}{path}", self.running().address()))
    }

    pub(crate) async fn get(&self, path: &str) -> (u16, Value) {
        answer(self.request(Method::GET, path)).await
    }

    /// Posts from the site's own origin. The proxy's header says that it came from `client`.
    pub(crate) async fn post(&self, client: &str, path: &str, body: &Value) -> (u16, Value) {
        let request = self.request(Method::POST, path).header("x-forwarded-for", client);
        answer(request.header("origin", self.running().public_origin()).json(body)).await
    }

    /// Puts what is pending in a block, and lets `time` pass.
    pub(crate) fn skip(&self, time: Duration) {
        self.chain.devnet.produce_block(self.chain.time());
        self.chain.clock.advance(time);
        self.chain.devnet.finalize(self.chain.time());
    }

    /// Skips `time` again and again, at most five times, until a condition holds. One skip is not
    /// enough: a worker that wakes before it has seen the new blocks finds the chain stale, and
    /// waits anew.
    pub(crate) async fn skip_until(
        &self,
        time: Duration,
        what: &str,
        holds: impl AsyncFn() -> bool,
    ) {
        for _ in 0..5 {
            self.skip(time);
            if timeout(PATIENCE / 3, until(what, &holds)).await.is_ok() {
                return;
            }
        }
        panic!("waited in vain for {what}");
    }

    /// Waits until Market has stored all that was sent.
    pub(crate) async fn settle(&self) {
        let block = u64::from(self.chain.devnet.head().number) + 1;
        let is_there =
            async || self.get("/v1/health").await.1["indexed_block"].as_u64() >= Some(block);
        until("Market at the head", is_there).await;
    }

    pub(crate) fn send(&self, signer: &str, kind: &str, payload: &Value) {
        let required_posting_auths = [signer.into()].into();
        self.chain.devnet.send(CustomJson { required_posting_auths, ..op(kind, payload) }).unwrap();
    }

    /// Sends an op together with its fee.
    pub(crate) fn pay_for(
        &self,
        signer: &str,
        kind: &str,
        payload: &Value,
        memo: &str,
        blurt: i64,
    ) {
        let op = CustomJson { required_auths: [signer.into()].into(), ..op(kind, payload) };
        let amount = Asset::blurt(blurt * 1_000);
        let fee =
            Transfer { from: signer.into(), to: "morphit-fees".into(), amount, memo: memo.into() };
        let devnet = &self.chain.devnet;
        devnet.push(devnet.sign(vec![Operation::from(op), fee.into()])).unwrap();
    }

    pub(crate) fn list(&self, owner: &str, permlink: &str, tag: &str, blurt: i64) {
        self.pay_for(
            owner,
            "order",
            &order(permlink, tag),
            &format!("morphit-fee:{permlink}"),
            blurt,
        );
    }

    pub(crate) fn write(&self, sender: &str, recipient: &str, order: Option<&str>) {
        let message = json!({"recipient": recipient, "ciphertext": "AAAA", "header": {}, "order_permlink": order});
        self.send(sender, "chat", &message);
    }

    /// Talks for long enough that the two may review each other.
    pub(crate) fn get_acquainted(&self, buyer: &str, owner: &str, order: &str) {
        for _ in 0..2 {
            self.write(buyer, owner, Some(order));
            self.write(owner, buyer, Some(order));
            self.skip(Duration::from_mins(16));
        }
    }

    pub(crate) fn review(&self, reviewer: &str, subject: &str, order: &str) {
        let review = json!({"subject": subject, "rating": 5, "order_permlink": order});
        self.send(reviewer, "feedback", &review);
    }
}

pub(crate) fn order(permlink: &str, tag: &str) -> Value {
    json!({
        "permlink": permlink, "side": "sell", "asset": "BTC", "fiat_currency": "EUR",
        "price_model": {}, "payment_methods": ["cash"], "operator_tag": tag,
    })
}

fn op(kind: &str, payload: &Value) -> CustomJson {
    let (id, json) = (format!("morphit_{kind}_v1").into(), payload.to_string().into());
    CustomJson { id, json, ..CustomJson::default() }
}

pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let reply = request.send().await.unwrap();
    (reply.status().as_u16(), reply.json().await.unwrap())
}

pub(crate) async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let waiting = async {
        while !holds().await {
            sleep(TICK).await;
        }
    };
    assert!(timeout(PATIENCE, waiting).await.is_ok(), "waited in vain for {what}");
}
