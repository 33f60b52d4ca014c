//! Join as a black box: the built binary sells accounts on a running chain, and the chain's own
//! blocks and balances judge it.
//!
//! The chain is `gangway devnet`, unless the environment names other nodes. `CONTRIBUTING.md` says
//! how. The suite makes its own accounts, so it can run again and again on one chain.

mod node;
mod sponsoring;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use gangway_core::Random;
use gangway_core::testing::TestDatabase;
use gangway_devnet::key;
use gangway_graphene::{Asset, Name, Operation, Role, SignedTransaction};
use serde_json::Value;
use tokio::process::Command;
use tokio::time::sleep;

use self::node::Chain;
use crate::support::{Port, Process, Visitor, gangway, outcome};

const DOCTOR_RUNS: usize = 20;
const PURCHASES: usize = 20;
const STARTING_BALANCE: Asset = Asset::blurt(200_000);
const SHORT_PAYMENT: Asset = Asset::blurt(7_000);
const FUNDS: Asset = Asset::blurt(20_000_000);

/// A real chain takes a minute to make a block final, and a refund waits for several of those.
const DEADLINE: Duration = Duration::from_mins(10);

struct Shop {
    chain: Chain,
    store: TestDatabase,
    port: Port,
    /// Sets this run's account names apart from those of other runs.
    run: String,
}

impl Shop {
    async fn new() -> Self {
        let run = format!("t{:07}", Random::system().below(10_000_000));
        let (chain, store) = (Chain::connect().await, TestDatabase::sqlite());
        Self { chain, store, port: Port::reserve(), run }
    }

    fn name(&self, role: impl std::fmt::Display) -> String {
        format!("{}-{role}", self.run)
    }

    /// The quorum, timeouts and request cap are left at their defaults.
    fn command(&self, arguments: &[&str]) -> Command {
        let (mut command, account) = (gangway(arguments), self.name("join"));
        command
            .envs(self.port.settings())
            .envs(self.chain.is_devnet().then_some(("HEAD_POLL_INTERVAL_MS", "500")))
            .env("APP_ENV", "dev")
            .env("DATABASE_URL", self.store.url())
            .env("COOKIE_INTEGRITY_KEY", "a test key of more than 32 characters")
            .env("BLURT_RPC_NODES", self.chain.urls.join(","))
            .env("BLURT_CHAIN_ID", self.chain.id.to_string())
            .env("ACCOUNT_CREATE_KEY", key(&account, Role::Active).to_wif())
            .env("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", key(&account, Role::Posting).to_wif())
            .env("BLURT_PROVISIONING_ACCOUNT", account)
            .env("BLURT_MAX_OVERPAYMENT", "10")
            .env("SUPPORT_CONTACT", "help@example.org")
            .env("PROVISIONING_TX_EXPIRATION_SECS", "60")
            // The books are held against a balance that is read at this interval.
            .env("RPC_NODES_CHECK_INTERVAL_MS", "20000")
            // All buyers come from one address.
            .env("UNPAID_ORDERS_PER_HOUR", "0")
            .env("RATE_LIMITS", "off")
            .env("ACCESS_LOG", "off");
        command
    }

    async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        outcome(&mut self.command(arguments)).await
    }

    async fn serve(&self) -> Process {
        Process::listening(&mut self.command(&["serve"])).await
    }

    /// Kills the service and starts it again. The process that died must have raised no alert but
    /// the one for the short payment, and no node may have failed it.
    async fn restart(&self, server: &mut Process) {
        server.kill().await;
        assert_untroubled(server);
        *server = self.serve().await;
    }

    /// Opens an order and asks how to pay. No request is tried twice.
    async fn order(&self, name: &str) -> (Visitor, Value) {
        let visitor = Visitor::try_to_order(&self.port.origin(), name).await.unwrap();
        let instructions = visitor.instructions().await;
        (visitor, instructions)
    }

    async fn books_close_at(&self, balance: Option<&str>) {
        until("books that close at the chain's balance", async || {
            let Ok(books) = self.run(&["orders", "reconcile", "--json"]).await else {
                return false;
            };
            serde_json::from_str::<Value>(&books).unwrap()["balance"]["onChain"].as_str() == balance
        })
        .await;
    }

    async fn pay(&self, instructions: &Value, amount: Asset) {
        let memo = instructions["memo"].as_str().unwrap();
        self.chain.pay(&self.name("wallet"), &self.name("join"), amount, memo).await;
    }
}

#[tokio::test]
async fn twenty_purchases_and_a_refund_survive_kills_and_match_the_chain() {
    let began = Instant::now();
    let shop = Shop::new().await;
    let (chain, join, wallet) = (&shop.chain, shop.name("join"), shop.name("wallet"));
    chain.create_account(&join, FUNDS).await;
    let first_block = chain.create_account(&wallet, FUNDS).await + 1;
    until("the accounts final", async || chain.heights().await.1 >= first_block).await;

    for _ in 0..DOCTOR_RUNS {
        let report = shop.run(&["doctor"]).await.unwrap();
        assert_eq!(report.matches(" answers").count(), chain.urls.len(), "{report}");
    }

    let mut server = shop.serve().await;
    let names: Vec<_> = (0..PURCHASES).map(|number| shop.name(format!("b{number}"))).collect();
    let mut orders = Vec::new();
    for name in &names {
        orders.push(shop.order(name).await);
    }
    let (short_payer, short_instructions) = shop.order(&shop.name("short")).await;
    let price: Asset = orders[0].1["amount"].as_str().unwrap().parse().unwrap();
    assert_eq!(chain.fees.account_creation_fee.checked_add(STARTING_BALANCE), Some(price));

    // Half pay while the service is down, and the rest once it has seen those payments.
    let (early, late) = orders.split_at(PURCHASES / 2);
    server.kill().await;
    assert_untroubled(&server);
    join_all(early.iter().map(|(_, instructions)| shop.pay(instructions, price))).await;
    server = shop.serve().await;
    until("a payment seen", async || early[0].0.order().await["status"] != "awaiting_payment")
        .await;
    shop.restart(&mut server).await;
    join_all(late.iter().map(|(_, instructions)| shop.pay(instructions, price))).await;
    shop.pay(&short_instructions, SHORT_PAYMENT).await;
    for name in [&names[0], &names[PURCHASES - 1]] {
        until("an account made", async || chain.balance(name).await.is_some()).await;
        shop.restart(&mut server).await;
    }
    for (visitor, _) in &orders {
        let status = async || visitor.order().await["provisioning"]["status"].take();
        until("an order complete", async || status().await == "complete").await;
    }

    assert_eq!(short_payer.order().await["payment"]["received"], SHORT_PAYMENT.to_string());
    let held: Value = serde_json::from_str(&shop.run(&["orders", "held", "--json"]).await.unwrap())
        .expect("one payment is held");
    assert_eq!(held["amount"], SHORT_PAYMENT.to_string());
    let before_refund = chain.balance(&wallet).await;
    shop.run(&["orders", "refund", held["id"].as_str().unwrap(), "--to", &wallet]).await.unwrap();
    until("the refund", async || chain.balance(&wallet).await > before_refund).await;
    shop.restart(&mut server).await;

    let closing = chain.balance(&join).await.map(|units| Asset::blurt(units).to_string());
    shop.books_close_at(closing.as_deref()).await;
    shop.run(&["ledger", "verify"]).await.unwrap();
    assert_untroubled(&server);

    let transactions = chain.transactions_since(first_block).await;
    let paid_by = |name: &str| -> Vec<&SignedTransaction> {
        let is_payer =
            |it: &&SignedTransaction| it.transaction.needs().accounts().contains(&Name::from(name));
        transactions.iter().filter(is_payer).collect()
    };
    let fees_of = |name: &str| paid_by(name).iter().map(|it| chain.fees.fee(it).units).sum::<i64>();
    let is_creation = |it: &&&SignedTransaction| {
        matches!(it.transaction.operations[0], Operation::AccountCreate(_))
    };
    assert_eq!(paid_by(&join).iter().filter(is_creation).count(), PURCHASES);
    assert_eq!(paid_by(&join).len(), PURCHASES + 1, "the creations, and one refund");
    for name in &names {
        assert_eq!(paid_by(name).len(), 1, "the referral of {name}");
        assert_eq!(chain.balance(name).await, Some(STARTING_BALANCE.units - fees_of(name)));
    }
    let spent = price.units * i64::try_from(PURCHASES).unwrap();
    assert_eq!(chain.balance(&join).await, Some(FUNDS.units - fees_of(&join)));
    assert_eq!(chain.balance(&wallet).await, Some(FUNDS.units - spent - fees_of(&wallet)));
    assert_eq!(chain.balance(&shop.name("short")).await, None);
    println!(
        "{DOCTOR_RUNS} doctor runs, {PURCHASES} accounts, 1 refund and 5 kills on {} node(s) in \
         {:.0?}. The books and the chain both end at {}.",
        chain.urls.len(),
        began.elapsed(),
        closing.unwrap(),
    );
}

fn assert_untroubled(server: &Process) {
    let log = server.stdout() + &server.stderr();
    let is_trouble = |line: &&str| {
        line.contains("alert=true") && !line.contains("JOIN-PAYMENT-HELD")
            || line.contains("cannot be read")
    };
    assert_eq!(log.lines().filter(is_trouble).collect::<Vec<_>>(), [""; 0]);
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < DEADLINE, "never saw {what}");
        sleep(Duration::from_millis(500)).await;
    }
}
