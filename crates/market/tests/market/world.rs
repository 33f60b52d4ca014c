//! Traders on a devnet, and the indexer that follows it.

use std::sync::Arc;

use gangway_core::config::Env;
use gangway_core::sql;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Genesis, GenesisAccount, PASSWORD, key};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{Asset, Operation, Role, TransactionId};
use gangway_testkit::Cluster;
use serde_json::{Value, json};

use crate::index::Index;

pub(crate) struct World {
    pub chain: Arc<Cluster>,
    pub env: Env,
}

pub(crate) fn op(signer: &str, kind: &str, payload: impl Into<Vec<u8>>) -> CustomJson {
    CustomJson {
        required_posting_auths: [signer.into()].into(),
        id: format!("morphit_{kind}_v1").into(),
        json: payload.into().into(),
        ..CustomJson::default()
    }
}

/// An order's payload, with `changes` laid over it.
pub(crate) fn offer(permlink: &str, changes: Value) -> Value {
    let mut offer = json!({
        "permlink": permlink, "side": "buy", "asset": "BLURT", "fiat_currency": "EUR",
        "amount_min": 10, "price_model": {"kind": "spread", "percent": 1}, "payment_methods": ["sepa"],
    });
    offer.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    offer
}

impl World {
    pub(crate) fn new(nodes: usize) -> Self {
        let mut genesis = Genesis { finality_lag: 2, ..Genesis::default() };
        let rich = |name| GenesisAccount::new(name, PASSWORD, Asset::blurt(1_000_000_000));
        genesis.accounts.extend(["morphit", "morphit-fees"].map(rich));
        let chain = Cluster::new(nodes, genesis);
        let env = (chain.env().with("MARKET_START_BLOCK", 1))
            .with("MARKET_OFFICIAL_POSTING_PUBKEY", key("morphit", Role::Posting).public_key());
        Self { chain, env }
    }

    pub(crate) async fn start(&self, store: &TestDatabase) -> Index {
        Index::open(store, self.env.clone(), self.chain.clone(), self.chain.clock.clock()).await
    }

    /// Makes all that was sent final, and indexes it.
    pub(crate) async fn index(&self, store: &TestDatabase) -> Index {
        let mut index = self.start(store).await;
        self.settle(&mut index).await;
        index
    }

    pub(crate) async fn settle(&self, index: &mut Index) {
        self.chain.finalize();
        index.catch_up().await;
    }

    pub(crate) fn send(&self, signer: &str, kind: &str, payload: Value) -> TransactionId {
        self.chain.devnet.send(op(signer, kind, payload.to_string())).unwrap()
    }

    pub(crate) fn pay_for_order(&self, signer: &str, permlink: &str, blurt: i64) -> TransactionId {
        let mut order = op(signer, "order", offer(permlink, json!({})).to_string());
        std::mem::swap(&mut order.required_auths, &mut order.required_posting_auths);
        let fee = Transfer {
            from: signer.into(),
            to: "morphit-fees".into(),
            amount: Asset::blurt(blurt * 1_000),
            memo: format!("morphit-fee:{permlink}").into(),
        };
        let operations: Vec<Operation> = vec![order.into(), fee.into()];
        self.chain.devnet.push(self.chain.devnet.sign(operations)).unwrap()
    }

    /// Two messages each way over a quarter of an hour, opened by an order of `seller`.
    pub(crate) fn talk(&self, buyer: &str, seller: &str) {
        self.pay_for_order(seller, "opener", 125);
        for _ in 0..2 {
            for (from, to) in [(buyer, seller), (seller, buyer)] {
                let message = json!({"recipient": to, "ciphertext": "aGk=", "header": {}, "order_permlink": "opener"});
                self.send(from, "chat", message);
            }
            self.chain.produce();
            self.skip_hours(1);
        }
    }

    pub(crate) fn skip_hours(&self, hours: u64) {
        self.chain.clock.advance(std::time::Duration::from_hours(hours));
        self.chain.produce();
    }

    pub(crate) fn produce_until_final(&self, block: u32) {
        while self.chain.devnet.head().last_final < block {
            self.chain.produce();
        }
    }
}

impl Index {
    /// Each op's reason, or `applied`, in chain order.
    pub(crate) async fn verdicts(&self) -> Vec<String> {
        self.all(sql!(
            "SELECT COALESCE(reason, status) FROM market_log WHERE status IS NOT NULL
             ORDER BY block, trx_in_block, op_in_trx"
        ))
        .await
    }

    pub(crate) async fn marks(&self) -> Vec<String> {
        self.all(sql!(
            "SELECT mark FROM market_log WHERE mark IS NOT NULL ORDER BY block, trx_in_block"
        ))
        .await
    }

    pub(crate) async fn fee_statuses(&self) -> Vec<String> {
        self.all(sql!("SELECT fee_status FROM market_orders ORDER BY created_at, permlink")).await
    }

    pub(crate) async fn flag_kinds(&self) -> Vec<String> {
        self.all(sql!("SELECT DISTINCT kind FROM market_flags ORDER BY kind")).await
    }

    pub(crate) fn alert_codes(&self) -> Vec<&'static str> {
        self.context.alerts.recent().iter().map(|alert| alert.code).collect()
    }
}
