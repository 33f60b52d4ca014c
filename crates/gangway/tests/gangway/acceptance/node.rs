//! The chain under test, as any wallet sees it: over JSON-RPC, and with no help from Gangway.

use std::env;

use gangway_core::urls::is_loopback;
use gangway_devnet::{GenesisAccount, PASSWORD, key};
use gangway_graphene::operations::{AccountCreate, Transfer};
use gangway_graphene::{
    AccountAuthorities, Asset, ChainId, ChainTime, Dialect, FeeSchedule, Operation, PrivateKey,
    Role, SignedTransaction, ToJson, Transaction,
};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::{Process, gangway, rpc};

const NODES: &str = "GANGWAY_TEST_NODES";
const ACCOUNT: &str = "GANGWAY_TEST_ACCOUNT";
const ACTIVE_KEY: &str = "GANGWAY_TEST_ACTIVE_KEY";

pub(super) struct Chain {
    pub urls: Vec<String>,
    pub id: ChainId,
    pub fees: FeeSchedule,
    /// The account that pays for the test's own accounts, and its active key.
    sponsor: (String, PrivateKey),
    devnet: Option<Process>,
}

impl Chain {
    /// The nodes that the environment names, or else a new devnet.
    pub(super) async fn connect() -> Self {
        let Ok(nodes) = env::var(NODES) else {
            let mut command = gangway(&["devnet", "--port", "0", "--block-ms", "500"]);
            let mut devnet = Process::spawn(&mut command);
            let urls = vec![devnet.printed("The devnet is at").await];
            return Self::at(urls, ("alice".into(), key("alice", Role::Active)), Some(devnet))
                .await;
        };
        let urls = loopback_urls(&nodes).unwrap_or_else(|why| panic!("{NODES}: {why}"));
        let [account, wif] = [ACCOUNT, ACTIVE_KEY]
            .map(|name| env::var(name).unwrap_or_else(|_| panic!("set {name}")));
        let key = wif.trim().parse().unwrap_or_else(|why| panic!("{ACTIVE_KEY}: {why}"));
        Self::at(urls, (account.trim().to_owned(), key), None).await
    }

    async fn at(urls: Vec<String>, sponsor: (String, PrivateKey), devnet: Option<Process>) -> Self {
        let id = parse(rpc(&urls[0], "get_config", json!([])).await["BLURT_CHAIN_ID"].take());
        let fees = parse(rpc(&urls[0], "get_chain_properties", json!([])).await);
        Self { urls, id, fees, sponsor, devnet }
    }

    pub(super) fn is_devnet(&self) -> bool {
        self.devnet.is_some()
    }

    async fn call(&self, method: &str, params: Value) -> Value {
        rpc(&self.urls[0], method, params).await
    }

    /// The numbers of the head and of the last final block.
    pub(super) async fn heights(&self) -> (u32, u32) {
        let mut state = self.call("get_dynamic_global_properties", json!([])).await;
        (
            parse(state["head_block_number"].take()),
            parse(state["last_irreversible_block_num"].take()),
        )
    }

    /// In units of 0.001 BLURT. `None` if there is no such account.
    pub(super) async fn balance(&self, name: &str) -> Option<i64> {
        Some(parse::<Asset>(self.account(name).await?["balance"].take()).units)
    }

    pub(super) async fn account(&self, name: &str) -> Option<Value> {
        self.call("get_accounts", json!([[name]])).await.get(0).cloned()
    }

    /// Every transaction from block `first` to the head.
    pub(super) async fn transactions_since(&self, first: u32) -> Vec<SignedTransaction> {
        let mut all = Vec::new();
        for number in first..=self.heights().await.0 {
            let mut block = self.call("get_block", json!([number])).await;
            all.extend(parse::<Vec<_>>(block["transactions"].take()));
        }
        all
    }

    /// Makes an account with the devnet's keys for its name, and returns the block that holds it.
    pub(super) async fn create_account(&self, name: &str, balance: Asset) -> u32 {
        let (sponsor, key) = &self.sponsor;
        let profile = GenesisAccount::new(name, PASSWORD, balance).profile;
        let AccountAuthorities { owner, active, posting } = profile.authorities;
        let creation = AccountCreate {
            fee: self.fees.account_creation_fee,
            creator: sponsor.as_str().into(),
            new_account_name: profile.name,
            owner,
            active,
            posting,
            memo_key: profile.memo_key,
            json_metadata: profile.json_metadata,
        };
        self.send(vec![creation.into(), transfer(sponsor, name, balance, "")], key).await
    }

    pub(super) async fn pay(&self, from: &str, to: &str, amount: Asset, memo: &str) {
        self.send(vec![transfer(from, to, amount, memo)], &key(from, Role::Active)).await;
    }

    /// Waits for the block that holds the transaction, and returns its number.
    pub(super) async fn send(&self, operations: Vec<Operation>, key: &PrivateKey) -> u32 {
        let mut state = self.call("get_dynamic_global_properties", json!([])).await;
        let expiration = parse::<ChainTime>(state["time"].take()).plus_seconds(120);
        let transaction =
            Transaction::new(parse(state["head_block_id"].take()), expiration, operations);
        let signed = transaction.sign(self.id, &[key]).to_json(Dialect::Condenser);
        let signed: Value = serde_json::from_slice(&signed).unwrap();
        let mut receipt = self.call("broadcast_transaction_synchronous", json!([signed])).await;
        assert_eq!(receipt["expired"], false);
        parse(receipt["block_num"].take())
    }
}

pub(super) fn transfer(from: &str, to: &str, amount: Asset, memo: &str) -> Operation {
    Transfer { from: from.into(), to: to.into(), amount, memo: memo.into() }.into()
}

pub(super) fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap_or_else(|why| panic!("{why}: {value}"))
}

/// The suite spends money and kills the service, so it must never reach a public chain.
fn loopback_urls(list: &str) -> Result<Vec<String>, String> {
    let checked = |text: &str| match Url::parse(text.trim()) {
        Ok(url) if is_loopback(&url) => Ok(url.into()),
        _ => Err(format!("{text} is not a URL with a loopback address")),
    };
    list.split(',').map(checked).collect()
}

#[test]
fn only_loopback_nodes_are_taken() {
    assert_eq!(loopback_urls("http://127.0.0.1:1, http://[::1]:2").unwrap().len(), 2);
    for list in ["http://127.0.0.1:1,https://node.example", "http://127.0.0.1@node.example", ""] {
        assert!(loopback_urls(list).is_err(), "{list}");
    }
}
