//! Each journey of Morphit's web client, with the calls that it makes and the fields that it reads.
//! Signing up is left out, because it calls only Morphit's relay.
//!
//! Like the client, these tests learn everything from the API, and write only through it.

use std::time::Duration;

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::key;
use gangway_graphene::operations::CustomJson;
use gangway_graphene::{
    ChainTime, Dialect, Operation, Role, SignedTransaction, ToJson, Transaction,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, eventually};
use super::town::{Town, column};
use crate::world::{offer, op};

const CHAT_KEY: &str = "CQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

struct Instance {
    town: Town,
    client: Client,
}

impl Instance {
    async fn start(store: TestDatabase) -> Self {
        let town = Town::new(store).await;
        let env = (town.env().with("MARKET_FEE_BASE_BLURT", 125))
            .with("MARKET_FEE_RECIPIENT", "cat")
            .with("MARKET_INSTANCE_OPERATOR_TAG", "cats");
        let instance = Self { client: town.serve_with(env).await, town };
        instance.settle().await;
        instance
    }

    async fn settle(&self) {
        self.town.settle(&self.client).await;
    }

    async fn get(&self, path: &str) -> Value {
        self.client.json(&format!("/v1/{path}")).await
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let (status, reply) = self.client.post(&format!("/v1/{path}"), &body).await;
        assert_eq!(status, 200, "{path}: {reply}");
        reply
    }

    /// Asserts that each reply has a value at its JSON pointer.
    async fn has(&self, fields: &[(&str, &str)]) {
        for (path, pointer) in fields {
            let reply = self.get(path).await;
            assert!(reply.pointer(pointer).is_some_and(|it| !it.is_null()), "{path}: {reply}");
        }
    }

    async fn snapshot(&self, path: &str) -> Value {
        let event = self.client.listen(&format!("/v1/{path}")).await.next().await;
        assert_eq!(event["event"], "snapshot");
        event["data"].clone()
    }

    /// Finds the account that has the posting key of `name`, and checks the key against it.
    async fn sign_in(&self, name: &str) {
        let posting = key(name, Role::Posting).public_key().to_string();
        let holders = self.post("chain/key-references", json!({"keys": [posting]})).await;
        assert_eq!(holders["accounts"], json!([name]));
        let account = &self.get(&format!("account/{name}/keys")).await["account"];
        for role in ["owner", "active", "posting"] {
            assert_eq!(account[role]["key_auths"][0][0] == posting, role == "posting");
        }
        assert!(account["memo_key"].is_string());
    }

    async fn sign(&self, name: &str, role: Role, operations: Vec<Operation>) -> Value {
        let head = &self.get("chain/properties").await["properties"];
        let expiration = ChainTime::deserialize(&head["time"]).unwrap().plus_seconds(60);
        let anchor = Deserialize::deserialize(&head["head_block_id"]).unwrap();
        let signed = Transaction::new(anchor, expiration, operations)
            .sign(self.town.cluster.devnet.chain_id(), &[&key(name, role)]);
        json!({"trx": serde_json::from_slice::<Value>(&signed.to_json(Dialect::Condenser)).unwrap()})
    }

    /// Returns the receipt, for which the chain makes one block.
    async fn broadcast(&self, name: &str, role: Role, operations: Vec<Operation>) -> Value {
        let (cluster, body) = (&self.town.cluster, self.sign(name, role, operations).await);
        let block =
            eventually(async || (!cluster.devnet.pending().is_empty()).then(|| cluster.produce()));
        let (receipt, block) = tokio::join!(self.post("broadcast", body), block);
        assert_eq!(receipt["block_num"], block);
        receipt
    }

    async fn write(&self, name: &str, kind: &str, payload: Value) -> Value {
        self.sign_in(name).await;
        let op = op(name, kind, payload.to_string());
        self.broadcast(name, Role::Posting, vec![op.into()]).await
    }

    /// Pays the quoted fee: nine tenths to the instance, and one to the treasury.
    async fn post_paid_order(&self, name: &str, permlink: &str) {
        let instance = self.get("instance").await;
        let fee = self.get("listing-fee").await["base_fee_blurt"].as_f64().unwrap();
        let order =
            offer(permlink, json!({"side": "sell", "operator_tag": instance["operator_tag"]}));
        let order = CustomJson {
            required_auths: [name.into()].into(),
            required_posting_auths: [].into(),
            ..op(name, "order", order.to_string())
        };
        let transfer = |to: &Value, share: f64| {
            let (amount, memo) =
                (format!("{:.3} BLURT", fee * share), format!("morphit-fee:{permlink}"));
            operation("transfer", json!({"from": name, "to": to, "amount": amount, "memo": memo}))
        };
        let fees =
            [transfer(&instance["fee_recipient"], 0.9), transfer(&json!("morphit-fees"), 0.1)];
        self.broadcast(name, Role::Active, [order.into()].into_iter().chain(fees).collect()).await;
    }

    /// Takes the peer's chat key from the transaction that published it, and checks its signature.
    async fn verified_chat_key(&self, peer: &str) -> Value {
        let identity = self.get(&format!("chat-identity/{peer}")).await;
        let call = async |method, params: Value| {
            self.post("chain/condenser", json!({"method": method, "params": params})).await["result"].take()
        };
        let served = call("get_transaction", json!([identity["source_trx_id"]])).await;
        assert_eq!(served["block_num"], identity["source_block_num"]);
        let signers = SignedTransaction::deserialize(&served)
            .unwrap()
            .signers(self.town.cluster.devnet.chain_id());
        let accounts = call("get_accounts", json!([[peer]])).await;
        assert_eq!(json!(signers.unwrap()), json!([accounts[0]["posting"]["key_auths"][0][0]]));
        let payload = served["operations"][0][1]["json"].as_str().unwrap();
        serde_json::from_str::<Value>(payload).unwrap()["chat_pub"].take()
    }

    async fn say(&self, from: &str, to: &str, tag: &str) {
        assert_eq!(self.verified_chat_key(to).await, CHAT_KEY);
        let message = json!({
            "recipient": to, "ciphertext": "aGk=", "header": {"client_tag": tag}, "order_permlink": "paid",
        });
        self.write(from, "chat", message).await;
    }
}

fn operation(name: &str, body: Value) -> Operation {
    serde_json::from_str(&json!([name, body]).to_string()).unwrap()
}

test_on_both_databases! {
    async fn a_newcomer_signs_in_edits_a_profile_and_posts_edits_and_cancels_a_free_order(store: TestDatabase) {
        let site = Instance::start(store).await;
        assert!(site.get("instance").await["alt_networks"].is_object());
        assert_eq!(site.get("chain-fee").await["account_creation_fee_blurt"], 100.0);
        site.sign_in("ann").await;
        assert_eq!(site.get("operator-blocks/by-blocked/ann").await["blocked"], false);
        assert_eq!(site.client.get("/v1/profiles/ann").await.status(), 404);
        site.write("ann", "profile", json!({"display_name": "Ann"})).await;
        site.write("ann", "settings", json!({"v": 1, "enc": "AAAA"})).await;

        assert_eq!(site.get("orders/ann?limit=1").await["items"], json!([]));
        let mut book = site.client.listen("/v1/orderbook/stream").await;
        assert_eq!(book.next().await["event"], "snapshot");
        site.write("ann", "order", offer("free", json!({"fee_method": "waived_first_buy"}))).await;
        site.settle().await;
        assert_eq!(book.next().await["data"]["permlink"], "free");
        assert_eq!(site.get("profiles/ann").await["display_name"], "Ann");
        assert_eq!(site.get("settings/ann").await["enc"], "AAAA");

        site.write("ann", "order_replace", offer("free", json!({"amount_min": 20}))).await;
        site.settle().await;
        let own = &site.get("orders/ann?limit=100").await["items"][0];
        assert_eq!((own["amount_min"].as_f64(), &own["fee_status"]), (Some(20.0), &json!("verified")));

        site.write("ann", "order_cancel", json!({"permlink": "free"})).await;
        while book.next().await["event"] != "order_removed" {}
        site.settle().await;
        assert_eq!(column(&site.get("orders/ann?limit=100").await, "status"), json!(["cancelled"]));
    }

    async fn two_traders_meet_over_a_paid_order_chat_and_review(store: TestDatabase) {
        let site = Instance::start(store).await;
        site.post_paid_order("ann", "paid").await;
        for name in ["ann", "ben"] {
            assert_eq!(site.client.get(&format!("/v1/chat-identity/{name}")).await.status(), 404);
            site.write(name, "chat_identity", json!({"chat_pub": CHAT_KEY})).await;
        }
        site.settle().await;

        // Ben browses, reads the order, and presses its button.
        assert_eq!(column(&site.get("orderbook").await, "permlink"), json!(["paid"]));
        let one = site.snapshot("orderbook/stream?account=ann&permlink=paid").await;
        assert_eq!(column(&one, "account"), json!(["ann"]));
        site.has(&[
            ("orderbook/featured", "/featured"),
            ("orderbook/featured/clearing-price-history?window=30", "/points"),
            ("instance/payment-methods", "/additions"),
            ("blocks/ben", "/items"),
            ("profiles?accounts=ann", "/profiles"),
            ("stranger-fee-quote/ben", "/price_blurt"),
        ])
        .await;
        site.post("orders/ann/paid/view", json!({})).await;

        assert_eq!(site.get("chat-admission/ben/ann").await["admitted"], false);
        let mut activity = site.client.listen("/v1/chat-activity/ann/stream").await;
        assert_eq!(activity.next().await["event"], "ready");
        let mut chat = site.client.listen("/v1/chat/ann/ben/stream").await;
        assert_eq!(chat.next().await["event"], "snapshot");
        for round in ["first", "second"] {
            for (from, to) in [("ben", "ann"), ("ann", "ben")] {
                let tag = format!("{from}-{round}");
                site.say(from, to, &tag).await;
                while chat.next().await["data"]["header"]["client_tag"] != tag {}
            }
            site.town.wait(Duration::from_mins(15));
            site.settle().await;
        }
        assert_eq!(activity.next().await["event"], "chat_activity");
        assert_eq!(column(&site.get("chat/ann/ben?limit=50").await, "sender"), json!(["ann", "ben", "ann", "ben"]));

        let now = format!("{:.3}", site.town.cluster.clock.now());
        site.write("ann", "chat_read", json!({"peer": "ben", "last_read_at": now, "order_permlink": "paid"})).await;
        let inbox = &site.get("conversations/ann").await["items"][0];
        assert_eq!((&inbox["peer"], &inbox["last_message_is_mine"]), (&json!("ben"), &json!(true)));
        assert_eq!(inbox["order"]["permlink"], "paid");

        let peers = site.get("orders/ann/paid/counterparties?limit=500").await;
        assert_eq!(peers["items"], json!([{"peer": "ben", "reviewable": true}]));
        site.write("ann", "feedback", json!({"subject": "ben", "rating": 5, "order_permlink": "paid"})).await;
        site.write("ann", "order_complete", json!({"permlink": "paid", "counterparty": "ben"})).await;
        site.settle().await;
        let own = site.get("orders/ann?limit=100").await;
        assert_eq!(column(&own, "completed_counterparty"), json!(["ben"]));
        assert_eq!(site.get("accounts/ben/feedback").await["summary"]["count"], 1);
        site.has(&[
            ("accounts/ann/feedback-given?limit=100", "/items/0/rating"),
            ("accounts/ben/reputation-receipt", "/summary/reputation_score"),
            ("chat-read-state/ann", "/items/0/last_read_at"),
            ("chat-folders/ann", "/account"),
            ("orders/ann/paid/views", "/count"),
        ])
        .await;
    }

    async fn a_visitor_looks_at_the_instances_operators_and_totals(store: TestDatabase) {
        let site = Instance::start(store).await;
        site.write("cat", "operator_register", json!({"v": 1, "tag": "cats", "display_name": "Cats"})).await;
        site.settle().await;
        assert!(site.snapshot("instances/stream").await["instances"][0]["origin"].is_string());
        assert_eq!(site.get("operators").await["operators"][0]["tag"], "cats");
        site.has(&[
            ("stats", "/orders"),
            ("activity/volume", "/window_7d"),
            ("rpc-endpoints", "/endpoints/0/healthy"),
        ])
        .await;
    }
}

#[tokio::test]
async fn the_wallet_moves_money_and_the_explorer_shows_it() {
    let site = Instance::start(TestDatabase::sqlite()).await;
    let before = site.get("account/ben/balance").await;
    assert!(
        before["dgp"]["head_block_number"].is_u64() && before["dgp"]["current_supply"].is_string()
    );
    let send = |amount| {
        operation("transfer", json!({"from": "ann", "to": "ben", "amount": amount, "memo": ""}))
    };
    let stake = operation(
        "transfer_to_vesting",
        json!({"from": "ann", "to": "ben", "amount": "13.000 BLURT"}),
    );
    let receipt = site.broadcast("ann", Role::Active, vec![send("1.500 BLURT"), stake]).await;
    let after = &site.get("account/ben/balance?_cb=1").await["account"];
    assert_eq!(after["balance"], "1000001.500 BLURT");
    assert_eq!(after["vesting_shares"], "13.000000 VESTS");
    let unstake = operation(
        "withdraw_vesting",
        json!({"account": "ben", "vesting_shares": "13.000000 VESTS"}),
    );
    site.broadcast("ben", Role::Active, vec![unstake]).await;
    assert_eq!(site.get("account/ben/balance").await["account"]["to_withdraw"], "13000000");

    let (id, number) = (&receipt["trx_id"], &receipt["block_num"]);
    assert_eq!(
        site.get(&format!("chain/block/{number}")).await["block"]["transaction_ids"],
        json!([id])
    );
    assert_eq!(
        site.get(&format!("chain/tx/{}", id.as_str().unwrap())).await["tx"]["block_num"],
        *number
    );
    let history = site.get("account/ben/history?from=-1&limit=50").await;
    assert!(history["entries"].as_array().unwrap().iter().any(|entry| entry[1]["trx_id"] == *id));

    // The client searches the chain's refusal for words.
    for (name, amount, word) in
        [("ann", "9000000.000 BLURT", "balance"), ("cat", "1.000 BLURT", "authority")]
    {
        let body = site.sign(name, Role::Active, vec![send(amount)]).await;
        let (status, refusal) = site.client.post("/v1/broadcast", &body).await;
        assert!(
            status == 400 && refusal["message"].to_string().to_lowercase().contains(word),
            "{refusal}"
        );
    }
}
