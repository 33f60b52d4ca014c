//! What the operator gives away, and what an owner takes back: a free account, a trader's rewards,
//! and the posting delegation of an account that was bought.

use gangway_devnet::key;
use gangway_graphene::operations::{AccountUpdate, CustomJson, TransferToVesting};
use gangway_graphene::{Asset, Authority, ChainTime, Role, Transaction};
use serde_json::{Value, json};

use super::node::{parse, transfer};
use super::{FUNDS, Shop, assert_untroubled, until};
use crate::support::{Process, client};

const TREASURY: &str = "morphit-fees";
const TAG: &str = "acceptance";
/// It reaches three milestones, whose 61 BLURT Power are above the least that a chain lends.
const LISTING_FEE: Asset = Asset::blurt(500_000);

impl Shop {
    async fn get(&self, path: &str) -> Value {
        let reply = client().get(self.port.origin() + path).send().await.unwrap();
        reply.json().await.unwrap()
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let request = client().post(self.port.origin() + path).header("origin", self.port.origin());
        let reply = request.json(&body).send().await.unwrap();
        let (status, body) = (reply.status(), reply.json().await.unwrap());
        assert!(status.is_success(), "{path}: {body}");
        body
    }

    async fn sign_up(&self, name: &str) {
        let [owner, active, posting] = [Role::Owner, Role::Active, Role::Posting].map(|role| {
            json!({"weight_threshold": 1, "account_auths": [], "key_auths": [[key(name, role).public_key(), 1]]})
        });
        let op = json!({
            "new_account_name": name, "owner": owner, "active": active, "posting": posting,
            "memo_key": key(name, Role::Memo).public_key(), "json_metadata": "",
        });
        let invite = self.post("/relay/v1/account/invite", json!({})).await;
        let request = json!({"invite_token": invite["invite_token"], "op": op});
        assert_eq!(self.post("/relay/v1/account/create", request).await["status"], "broadcast");
    }

    async fn list_an_order(&self, owner: &str) {
        let order = json!({
            "permlink": "first", "side": "sell", "asset": "BTC", "fiat_currency": "EUR",
            "price_model": {}, "payment_methods": ["cash"], "operator_tag": TAG,
        });
        let order = CustomJson {
            required_auths: [owner.into()].into(),
            id: "morphit_order_v1".into(),
            json: order.to_string().into(),
            ..CustomJson::default()
        };
        let fee = transfer(owner, TREASURY, LISTING_FEE, "morphit-fee:first");
        self.chain.send(vec![order.into(), fee], &key(owner, Role::Active)).await;
    }

    /// Signs as the owner's browser does.
    async fn remove_delegation(&self, name: &str) {
        let path = format!("/api/delegation?username={name}");
        until("the referral final", async || self.get(&path).await["status"] == "active").await;
        let removal = self.get(&path).await["removal"].take();
        let posting = Some(Authority::of_key(key(name, Role::Posting).public_key()));
        let transaction = Transaction {
            ref_block_num: parse(removal["refBlockNum"].clone()),
            ref_block_prefix: parse(removal["refBlockPrefix"].clone()),
            expiration: ChainTime::from_unix(parse(removal["expiration"].clone())),
            operations: vec![
                AccountUpdate { account: name.into(), posting, ..AccountUpdate::default() }.into(),
            ],
            ..Transaction::default()
        };
        let signed = transaction.sign(self.chain.id, &[&key(name, Role::Active)]);
        let request = json!({
            "username": name, "signature": signed.signatures[0], "expiration": removal["expiration"],
            "refBlockNum": removal["refBlockNum"], "refBlockPrefix": removal["refBlockPrefix"],
        });
        self.post("/api/delegation/remove", request).await;
        until("the removal final", async || self.get(&path).await["status"] == "removed").await;
    }

    async fn delegates_of(&self, name: &str) -> Value {
        self.chain.account(name).await.unwrap()["posting"]["account_auths"].take()
    }
}

#[tokio::test]
async fn a_free_account_is_rewarded_and_a_bought_one_removes_its_delegate() {
    let shop = Shop::new().await;
    let chain = &shop.chain;
    let [join, wallet, trader, buyer] = ["join", "wallet", "free", "buyer"].map(|it| shop.name(it));
    if chain.balance(TREASURY).await.is_none() {
        chain.create_account(TREASURY, Asset::blurt(1)).await;
    }
    chain.create_account(&wallet, FUNDS).await;
    chain.create_account(&join, FUNDS).await;
    let account = join.as_str();
    let stake = TransferToVesting {
        from: account.into(),
        to: account.into(),
        amount: Asset::blurt(1_000_000),
    };
    let first_block = chain.send(vec![stake.into()], &key(&join, Role::Active)).await;
    until("the accounts final", async || chain.heights().await.1 > first_block).await;

    let mut serve = shop.command(&["serve"]);
    (serve.env("APPS", "join,market,relay"))
        .env("MARKET_START_BLOCK", first_block.to_string())
        .env("MARKET_INSTANCE_OPERATOR_TAG", TAG)
        .env("RELAY_REWARDS_DAILY_BUDGET", "100")
        .env("RELAY_LOW_BALANCE_REFILL_INTERVAL_MS", "3000")
        .env("RELAY_LOW_BALANCE_THRESHOLD_BLURT", "2");
    let server = Process::listening(&mut serve).await;

    shop.sign_up(&trader).await;
    until("the free account", async || chain.balance(&trader).await.is_some()).await;
    assert_eq!(chain.balance(&trader).await, Some(2_000));
    assert_eq!(shop.delegates_of(&trader).await, json!([]));
    chain.pay(&wallet, &trader, LISTING_FEE, "").await;
    shop.list_an_order(&trader).await;
    let before_refill = chain.balance(&trader).await.unwrap();

    let (_, instructions) = shop.order(&buyer).await;
    shop.pay(&instructions, parse(instructions["amount"].clone())).await;
    until("the bought account", async || chain.balance(&buyer).await.is_some()).await;
    assert_eq!(shop.delegates_of(&buyer).await, json!([[join, 1]]));
    shop.remove_delegation(&buyer).await;
    assert_eq!(shop.delegates_of(&buyer).await, json!([]));

    // The delegation's memo travels on 0.001 BLURT.
    until("the rewards", async || chain.balance(&trader).await == Some(before_refill + 1_001))
        .await;
    let vests =
        async |name, field| parse::<Asset>(chain.account(name).await.unwrap()[field].take()).units;
    let (lent, own) =
        (vests(&trader, "received_vesting_shares").await, vests(&join, "vesting_shares").await);
    assert_eq!((lent * 1_000 + own / 2) / own, 61, "61 of the 1,000 BLURT Power are lent");

    let closing = chain.balance(&join).await.map(|units| Asset::blurt(units).to_string());
    shop.books_close_at(closing.as_deref()).await;
    assert_untroubled(&server);
}
