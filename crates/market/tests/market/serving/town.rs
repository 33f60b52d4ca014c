//! A Market that follows a devnet, on which a few people trade.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Genesis, GenesisAccount, PASSWORD, Server};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{Asset, Operation};
use gangway_testkit::{Cluster, Doorman};
use serde_json::{Value, json};

use super::client::Client;

const PEOPLE: [&str; 6] = ["ann", "ben", "cat", "a-z", "a1b", "morphit"];

pub(super) struct Town {
    pub cluster: Arc<Cluster>,
    pub store: TestDatabase,
    node: Server,
}

impl Town {
    pub(super) async fn new(store: TestDatabase) -> Self {
        let rich = |name| GenesisAccount::new(name, PASSWORD, Asset::blurt(1_000_000_000));
        let accounts = PEOPLE.into_iter().chain(["morphit-fees"]).map(rich).collect();
        let cluster = Cluster::new(1, Genesis { accounts, finality_lag: 2, ..Genesis::default() });
        let node = Server::bind(cluster.nodes[0].clone(), 0).await.unwrap();
        Self { cluster, store, node }
    }

    pub(super) fn env(&self) -> Env {
        (self.cluster.env().with("BLURT_RPC_NODES", self.node.url()))
            .with("MARKET_START_BLOCK", 1)
            .with("MARKET_FEE_BASE_BLURT", "0.001")
    }

    pub(super) async fn serve_with(&self, env: Env) -> Client {
        Client::start(env, &self.store, self.cluster.clock.clock()).await
    }

    pub(super) async fn serve_console(&self, env: Env) -> Client {
        self.serve_with(Doorman::env(env).with("APPS", "market,doorman")).await
    }

    pub(super) async fn serve(&self) -> Client {
        let client = self.serve_with(self.env()).await;
        self.settle(&client).await;
        client
    }

    /// Makes what is pending final, and waits until `client` shows it.
    pub(super) async fn settle(&self, client: &Client) {
        let block = self.cluster.finalize();
        client.reaches(block, self.cluster.devnet.head().number).await;
    }

    pub(super) fn post(&self, signer: &str, kind: &str, payload: Value) {
        let required_posting_auths = [signer.into()].into();
        self.cluster
            .devnet
            .send(CustomJson { required_posting_auths, ..op(kind, &payload) })
            .unwrap();
    }

    /// A paid order, with `fields` in place of the usual ones.
    pub(super) fn list(&self, owner: &str, permlink: &str, fields: Value) {
        let mut order = json!({
            "permlink": permlink, "side": "sell", "asset": "BTC", "fiat_currency": "EUR",
            "price_model": {}, "payment_methods": ["cash"],
        });
        order.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let order = CustomJson { required_auths: [owner.into()].into(), ..op("order", &order) };
        let memo = format!("morphit-fee:{permlink}").as_str().into();
        let amount = Asset::blurt(100_000);
        let fee = Transfer { from: owner.into(), to: "morphit-fees".into(), amount, memo };
        let devnet = &self.cluster.devnet;
        devnet.push(devnet.sign(vec![Operation::from(order), fee.into()])).unwrap();
    }

    pub(super) fn write(&self, sender: &str, recipient: &str, about: &str, tag: &str) {
        let message = json!({
            "recipient": recipient, "ciphertext": "AAAA", "header": {"client_tag": tag},
            "order_permlink": about,
        });
        self.post(sender, "chat", message);
    }

    /// Talks for long enough that the two may review each other.
    pub(super) fn get_acquainted(&self, buyer: &str, owner: &str, about: &str) {
        for _ in 0..2 {
            self.write(buyer, owner, about, "hello");
            self.write(owner, buyer, about, "hello");
            self.cluster.produce();
            self.wait(Duration::from_mins(15));
        }
    }

    pub(super) fn wait(&self, time: Duration) {
        self.cluster.clock.advance(time);
        self.cluster.produce();
    }
}

pub(super) fn op(kind: &str, payload: &Value) -> CustomJson {
    let (id, json) = (format!("morphit_{kind}_v1"), payload.to_string());
    CustomJson { id: id.as_str().into(), json: json.as_str().into(), ..CustomJson::default() }
}

/// One field of each item.
pub(super) fn column(page: &Value, field: &str) -> Value {
    page["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
