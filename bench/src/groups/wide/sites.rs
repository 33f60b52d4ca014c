//! The sites of the wide pass, and their skewed data.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use gangway_devnet::key;
use gangway_graphene::{Asset, Role};
use gangway_kernel::core::sql;
use gangway_standins::Inbox;
use reqwest::Method;
use serde_json::json;
use tokio::task::JoinSet;

use super::script::{self, Step};
use crate::harness::browser::Browser;
use crate::harness::join_devnet::{JoinDevnet, Newcomer};
use crate::harness::market_chain::{MarketChain, RunningMarket, wait_for_book};
use crate::harness::mixed_chain::Partners;
use crate::harness::node::Node;
use crate::harness::request::Request;
use crate::harness::service::{Service, Setup};
use crate::harness::store::Store;
use crate::harness::{now, until, users};
use crate::options::size;

/// The browser in which a script starts, and the role of its user.
pub(super) const ADMIN: &str = "super_admin";
const METRICS_TOKEN: &str = "a-metrics-token-of-more-than-32-characters";

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Site {
    Accounts,
    Join,
    Market,
}

/// What a site holds at one size, on either database.
pub(super) struct Data {
    site: Site,
    pub(super) size: u32,
    chain: Option<MarketChain>,
}

pub(super) struct Running {
    pub(super) setup: Setup,
    pub(super) service: Service,
    pub(super) admin: Browser,
    pub(super) inbox: Inbox,
    /// What `<name>` stands for in the script.
    pub(super) values: BTreeMap<&'static str, String>,
    /// The files in the script's `<folder>`, by name.
    pub(super) files: Vec<(&'static str, String)>,
    _replay: Option<Node>,
    _devnet: Option<(JoinDevnet, JoinSet<()>)>,
}

impl Site {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Accounts => "Accounts and the kernel, by the number of users",
            Self::Join => "Join, Relay and the gateway, by the number of orders",
            Self::Market => "Market with one heavy trader, by the number of light ones",
        }
    }

    pub(super) fn script(self) -> &'static [Step] {
        static SCRIPTS: LazyLock<[Vec<Step>; 3]> = LazyLock::new(|| {
            [include_str!("accounts.txt"), include_str!("join.txt"), include_str!("market.txt")]
                .map(script::parse)
        });
        &SCRIPTS[self as usize]
    }

    pub(super) fn data(self, scale: u32) -> Data {
        let size = scale
            * size(match self {
                Self::Accounts => 1_000,
                Self::Join => 10_000,
                Self::Market => 200,
            });
        let chain = matches!(self, Self::Market)
            .then(|| MarketChain::mixed(size, Partners::OneHeavyTrader));
        Data { site: self, size, chain }
    }
}

impl Data {
    pub(super) async fn serve(&self, store: &Store) -> Result<Running> {
        let running = match (&self.chain, self.site) {
            (Some(chain), _) => market(chain, store).await?,
            (None, Site::Join) => join(self.size, store).await?,
            (None, _) => accounts(self.size, store).await?,
        };
        running.service.settle().await?;
        Ok(running)
    }
}

impl Running {
    async fn start(setup: Setup) -> Result<Self> {
        let inbox = Inbox::start().await?;
        let setup =
            inbox.settings().into_iter().fold(setup, |it, (key, value)| it.with(key, value));
        let setup = setup.with("MAIL_FROM", "site@example.org").allowing(&["sign-in"]);
        let service = setup.serve().await?;
        let admin = setup.sign_in(&service, ADMIN).await?;
        let (values, files) = (BTreeMap::new(), Vec::new());
        Ok(Self { setup, service, admin, inbox, values, files, _replay: None, _devnet: None })
    }
}

/// `user0` has a change in their history for every ten users.
async fn accounts(count: u32, store: &Store) -> Result<Running> {
    let setup = Setup::new("accounts", store)?
        .with("ALLOWED_HOSTS", "127.0.0.1,*.example.org")
        .with("LEDGER_ANCHOR_KEY", "5".repeat(64))
        .with("METRICS_TOKEN", METRICS_TOKEN);
    users::seed(&setup, count).await?;
    let mut site = Running::start(setup.with("ACCOUNTS_REGISTRATION", true)).await?;
    let link = site.setup.run(&format!("user link {}", users::email(0))).await?;
    let mut heavy = Browser::sign_in(&site.service, &link).await?;
    for change in 0..count / 10 {
        let name = json!({"name": format!("Name {change}")});
        heavy.succeed(&site.service, Request::new(Method::PUT, "/v1/users/me").json(&name)).await?;
    }
    site.values.insert("metrics token", METRICS_TOKEN.to_owned());
    site.files.push(("seed.json", users::seed_file(&Vec::from_iter(count..count + 100))));
    Ok(site)
}

async fn market(chain: &MarketChain, store: &Store) -> Result<Running> {
    let market = RunningMarket::start(chain, store).await?;
    let (setup, node) = market.stop_when_full(chain).await?;
    let mut site = Running::start(setup.with("APPS", "market,accounts")).await?;
    wait_for_book(&site.service, chain.last_review_block).await?;
    let blocks = site.service.open("/v1/operator-blocks/by-operator/morphit", "").await?;
    site.files.push(("blocks.json", blocks.text().await?));
    Ok(Running { _replay: Some(node), ..site })
}

async fn join(orders: u32, store: &Store) -> Result<Running> {
    let network = JoinDevnet::new().await?;
    let transaction = network.devnet.transfer("alice", "alice", Asset::blurt(1), "")?;
    let block = network.devnet.produce_block(now()).number();
    let producing = network.keep_producing(Duration::from_secs(3));
    let setup = network.setup("join,market,relay,accounts", store)?;
    let setup = setup.indexing(&network.urls().each_ref().map(String::as_str));
    let setup = setup
        .without("HEAD_POLL_INTERVAL_MS")
        .with("RELAY_CREATE_SPACING_MINUTES", 0)
        .with("RELAY_ALTCHA_TRIGGER_COUNT", 100);
    let mut site = Running::start(setup).await?;
    add_orders(store, orders).await?;

    let keys = Newcomer::keys();
    let authority =
        |role| json!({"weight_threshold": 1, "account_auths": [], "key_auths": [[keys[role], 1]]});
    let authorities = json!({
        "owner": authority("owner"), "active": authority("active"), "posting": authority("posting"),
        "memo_key": keys["memo"], "json_metadata": "",
    });
    site.values.extend([
        ("keys", keys.to_string()),
        ("authorities", authorities.to_string().trim_matches(['{', '}']).to_owned()),
        ("public key", key("alice", Role::Posting).public_key().to_string()),
        ("transaction", transaction.to_string()),
        ("block", block.to_string()),
        ("node", network.urls()[0].clone()),
    ]);
    Ok(Running { _devnet: Some((network, producing)), ..site })
}

/// The site sells 100 accounts a day, so a larger one has a longer history. Every other order is
/// paid and complete, and 25 were paid late. For every two orders, a stranger has sent a transfer
/// that is held, and for every ten, dust to the order `…1000002`.
async fn add_orders(store: &Store, size: u32) -> Result<()> {
    let (public_key, now) =
        (key("join", Role::Posting).public_key().to_string(), now().timestamp());
    let statements = [
        sql!(
            "WITH RECURSIVE count (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM count WHERE n < $1)
             INSERT INTO join_orders (reference, username, owner_key, active_key, posting_key,
                 memo_key, referrer, campaign, created_at, expires_at, readable_until, token_hash,
                 paid, decided_at)
             SELECT '00000000000000000' || (1000000 + n), 'user' || (1000000 + n), $2, $2, $2, $2,
                 'ref' || (n % 40), 'spring', $3 - CAST(n AS BIGINT) * 864000, 0, 0,
                 CAST('' || n AS BYTEA), CASE WHEN n % 2 = 0 THEN 300000 END,
                 CASE WHEN n % 2 = 0 THEN 0 END
             FROM count",
            size,
            public_key,
            now,
        ),
        sql!(
            "INSERT INTO join_obligations SELECT reference, 'BLURT', 'join', NULL, 300000, 'BLURT',
                 100000, 200000, 300000, created_at, 0, 0, 0, 0, 0, 0 FROM join_orders"
        ),
        sql!(
            "INSERT INTO join_payments (id, rail, reference, sender, recipient, amount, symbol, memo,
                 block, transaction_id, standing, disposition, counted, dust, recorded_at, paid_at)
             SELECT kind || o.reference, 'BLURT', payment.reference, sender, 'join', amount, 'BLURT',
                 $1, 1, CASE WHEN kind = '' THEN '0000000000000000' || o.reference END, standing,
                 CASE WHEN standing = 'completing' THEN 'consumed' ELSE 'held' END,
                 CASE WHEN standing = 'completing' THEN 1 ELSE 0 END,
                 CASE WHEN standing = 'dust' THEN 1 ELSE 0 END, created_at, created_at
             FROM join_orders o JOIN (
                 SELECT reference AS source, '' AS kind, reference, 'alice' AS sender,
                     300000 AS amount, CASE WHEN paid IS NULL THEN 'late' ELSE 'completing' END AS standing
                 FROM join_orders WHERE paid IS NOT NULL OR username <= 'user1000050'
                 UNION ALL SELECT reference, 'STRAY', NULL, 'stranger', 300000, 'unmatched'
                 FROM join_orders WHERE paid IS NULL
                 UNION ALL SELECT reference, 'DUST', '000000000000000001000002', 'stranger', 1, 'dust'
                 FROM join_orders WHERE username LIKE '%0'
             ) AS payment ON source = o.reference",
            b"memo",
        ),
        sql!(
            "INSERT INTO join_chain_transactions (subject, purpose, attempts, waiting_for_funds, ending)
             SELECT reference, column1, 1, 0, 'confirmed'
             FROM join_orders, (VALUES ('provision'), ('referral')) AS purposes WHERE paid IS NOT NULL"
        ),
    ];
    let db = store.open(None).await?;
    let mut tx = db.write().await?;
    for statement in statements {
        tx.execute(statement).await?;
    }
    // Autovacuum would have done this by now. SQLite has no equivalent, here or in production.
    if !db.is_sqlite() {
        tx.execute(sql!(
            "ANALYZE join_orders, join_obligations, join_payments, join_chain_transactions"
        ))
        .await?;
    }
    tx.commit().await?;
    // The service would have totalled these as they came.
    until("the total of the unmatched transfers", async || {
        let total = sql!("SELECT amount FROM join_unmatched_totals");
        Ok(db.read().await?.optional(total).await? == Some(u64::from(size.div_ceil(2)) * 300_000))
    })
    .await?;
    db.close().await;
    Ok(())
}
