//! Join's configuration.

pub(crate) mod markup;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gangway_chain::{HttpSettings, PoolSettings};
use gangway_core::config::{Config, Key};
use gangway_graphene::{AccountName, Asset, PrivateKey, Role, Symbol};
use gangway_pay::Currency;

use crate::domain::markup::MarkupRates;
use crate::domain::order::Campaign;
use crate::domain::rail::Rail;
use crate::prices::PriceSettings;

pub(crate) const ACTIVE_KEY: &str = "ACCOUNT_CREATE_KEY";
pub(crate) const POSTING_KEY: &str = "BLURT_PROVISIONING_ACCOUNT_POSTING_KEY";
pub(crate) const PROVISIONER: &str = "BLURT_PROVISIONING_ACCOUNT";
pub(crate) const COLLECTOR: &str = "BLURT_PAYMENT_ACCOUNT";
pub(crate) const RAILS: &str = "ACTIVATED_PAYMENT_RAILS";
pub(crate) const REVERSIBLE_CAP: &str = "REVERSIBLE_RAILS_DAILY_CAP";

/// Above the whole supply, and far enough below `i64::MAX` that sums of quotes cannot overflow.
const MAX_AMOUNT: Asset = Asset::blurt(1_000_000_000_000);

#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) rails: Vec<Rail>,
    /// For each rail that is a chain: its nodes, and the account that receives the payments.
    pub(crate) chains: BTreeMap<Rail, (PoolSettings, AccountName)>,
    pub(crate) pay: gangway_pay::Settings,
    pub(crate) prices: PriceSettings,
    pub(crate) currency: Currency,
    markups: BTreeMap<Rail, MarkupRates>,
    /// Where a provider sends people back to.
    pub(crate) origin: String,
    /// The most BLURT that cards and PayPal may buy in 24 hours.
    pub(crate) reversible_cap: Asset,
    pub(crate) http: HttpSettings,
    /// Creates and funds the accounts.
    pub(crate) provisioner: AccountName,
    pub(crate) active_key: PrivateKey,
    pub(crate) posting_key: PrivateKey,
    pub(crate) starting_balance: Asset,
    pub(crate) max_overpayment: Asset,
    pub(crate) default_campaign: Campaign,
    pub(crate) max_open_orders: u32,
    /// For one client. 0 lifts every limit on a client's share.
    pub(crate) unpaid_orders_per_hour: u32,
    pub(crate) expiration_seconds: u32,
    pub(crate) max_attempts: u32,
    pub(crate) poll_interval: Duration,
    pub(crate) blocks_per_poll: u32,
    pub(crate) check_interval: Duration,
    /// Items of `ACTIVATED_PAYMENT_RAILS` that name no rail, or repeat one.
    pub(crate) ignored_rails: Vec<String>,
}

impl Settings {
    /// `None` if a required key is at fault, which `config` then knows.
    pub fn read(config: &mut Config) -> Option<Self> {
        let provisioner: Option<AccountName> = config.required(PROVISIONER);
        let (rails, ignored_rails) = rails(config);
        let networks = || rails.iter().filter_map(|rail| Some((*rail, rail.network()?)));
        let chains: Vec<_> = networks()
            .map(|(rail, network)| {
                let collector = match rail {
                    Rail::Blurt => config.optional(COLLECTOR).or_else(|| provisioner.clone()),
                    _ => config.required(&format!("{rail}_PAYMENT_ACCOUNT")),
                };
                let pool = PoolSettings::read(config, network);
                Some((rail, (pool, collector?)))
            })
            .collect();
        let priced: Vec<_> = networks().map(|(_, coin)| coin).filter(|_| rails.len() > 1).collect();
        let (prices, pay) =
            (PriceSettings::read(config, &priced), gangway_pay::Settings::read(config));
        let origin: String = config.optional("PUBLIC_ORIGIN").unwrap_or_default();
        let active_key = config.secret_with(ACTIVE_KEY, str::parse);
        let posting_key = config.secret_with(POSTING_KEY, str::parse);
        let max_overpayment = config.required_with("BLURT_MAX_OVERPAYMENT", blurt);
        let starting_balance = config.optional_with("BLURT_STARTING_BALANCE", blurt);
        let default_campaign = config.optional("DEFAULT_REFERRAL_CAMPAIGN");
        let poll_ms = config.within("HEAD_POLL_INTERVAL_MS", 1..=60_000, 3_000);
        let check_ms = config.within("RPC_NODES_CHECK_INTERVAL_MS", 100..=86_400_000, 900_000);
        let currency = currency(config, &rails, &prices, &pay);
        Some(Self {
            currency,
            markups: rails
                .iter()
                .map(|&it| (it, MarkupRates::read(config, it, currency)))
                .collect(),
            origin: origin.trim_end_matches('/').to_owned(),
            reversible_cap: config
                .optional_with(REVERSIBLE_CAP, blurt)
                .unwrap_or(Asset::blurt(10_000_000)),
            http: HttpSettings::read(config),
            starting_balance: starting_balance.unwrap_or(Asset::blurt(200_000)),
            max_open_orders: config.within("MAX_OPEN_ORDERS", 1..=1_000_000, 10_000),
            unpaid_orders_per_hour: config.within("UNPAID_ORDERS_PER_HOUR", 0..=1_000, 40),
            expiration_seconds: config.within("PROVISIONING_TX_EXPIRATION_SECS", 60..=1_800, 180),
            max_attempts: config.within("PROVISIONING_MAX_ATTEMPTS", 1..=20, 5),
            poll_interval: Duration::from_millis(poll_ms),
            blocks_per_poll: config.within("HEAD_MAX_BLOCKS_PER_POLL", 1..=1_000, 20),
            check_interval: Duration::from_millis(check_ms),
            ignored_rails,
            rails,
            prices,
            pay,
            // Last, since a `?` skips the keys after it.
            default_campaign: default_campaign.or_else(|| "onboarding".parse().ok())?,
            provisioner: provisioner?,
            chains: chains.into_iter().collect::<Option<_>>()?,
            active_key: active_key?,
            posting_key: posting_key?,
            max_overpayment: max_overpayment?,
        })
    }

    /// How much BLURT beyond a quote's worth is accepted. No one types the amount on a provider's page.
    pub(crate) fn leeway(&self, rail: Rail) -> Asset {
        if rail.network().is_some() { self.max_overpayment } else { Asset::blurt(0) }
    }

    /// The surcharge and the margin on `rail`. A rail that is off has none.
    pub(crate) fn markup_rates(&self, rail: Rail) -> MarkupRates {
        self.markups.get(&rail).copied().unwrap_or_default()
    }

    /// Blurt's.
    /// The provisioning account's posting key, or for any other role its active key.
    pub(crate) fn key(&self, role: Role) -> &PrivateKey {
        if role == Role::Posting { &self.posting_key } else { &self.active_key }
    }

    pub(crate) fn pool(&self) -> &PoolSettings {
        &self.chains[&Rail::Blurt].0
    }
}

/// Takes `200`, `0.5` or `200.000 BLURT`.
pub(crate) fn blurt(text: &str) -> Result<Asset, String> {
    let number = text.strip_suffix("BLURT").unwrap_or(text).trim_end();
    match Asset::from_decimal(number, Symbol::Blurt) {
        Ok(amount) if amount.units <= MAX_AMOUNT.units => Ok(amount),
        Ok(_) => Err(format!("must be at most {MAX_AMOUNT}")),
        Err(why) => Err(why.to_string()),
    }
}

/// The rails that are on, in their own order, and the items that name none or repeat one.
fn rails(config: &mut Config) -> (Vec<Rail>, Vec<String>) {
    let (mut rails, mut ignored) = (BTreeSet::new(), Vec::new());
    for name in config.list::<String>(RAILS, Rail::Blurt.as_str()) {
        if !name.to_ascii_uppercase().parse().is_ok_and(|rail| rails.insert(rail)) {
            ignored.push(name);
        }
    }
    if rails.insert(Rail::Blurt) {
        config.fault(RAILS, format_args!("must include {}", Rail::Blurt));
    }
    (rails.into_iter().collect(), ignored)
}

/// The currency of the prices, which each provider that a rail needs must take and be set up for.
fn currency(
    config: &mut Config,
    rails: &[Rail],
    prices: &PriceSettings,
    pay: &gangway_pay::Settings,
) -> Currency {
    let currency: Option<Currency> = prices.currency.parse().ok();
    for (rail, provider) in rails.iter().filter_map(|rail| Some((rail, rail.provider()?))) {
        let name = provider.name();
        if !pay.has(provider) {
            let prefix = name.to_ascii_uppercase();
            config.fault(RAILS, format_args!("names {rail}, which needs the {prefix}_* settings"));
        }
        if currency.and_then(|it| provider.terms(it)).is_none() {
            config
                .fault("PRICE_CURRENCY", format_args!("{name} does not take {}", prices.currency));
        }
    }
    // With no provider, it is only the unit in which two coins are compared.
    currency.unwrap_or(Currency::USD)
}

pub(crate) const OF_ORDERS: &[Key] = &[
    Key::required(PROVISIONER, "The account that creates and funds the new ones."),
    Key::required(ACTIVE_KEY, "That account's private active key. Never its owner key.").secret(),
    Key::required(POSTING_KEY, "That account's private posting key, which records referrals.")
        .secret(),
    Key::required(
        "BLURT_MAX_OVERPAYMENT",
        "The most BLURT above the price that is accepted and passed on, such as 100. A larger \
         payment waits for a person.",
    ),
    Key::optional(COLLECTOR, "", "The account that is paid, if not the one that creates accounts."),
    Key::optional("BLURT_STARTING_BALANCE", "200", "The BLURT that a new account starts with."),
    Key::optional("SUPPORT_CONTACT", "", "Where pages send people for help: an address or a link."),
    Key::optional(
        RAILS,
        "BLURT",
        "The ways to pay: BLURT, and any of HIVE, STEEM, CARD, PAYPAL and LIGHTNING.",
    ),
    Key::optional(
        "HIVE_PAYMENT_ACCOUNT",
        "",
        "The Hive account that is paid. Required to take HIVE.",
    ),
    Key::optional(
        "STEEM_PAYMENT_ACCOUNT",
        "",
        "The Steem account that is paid. Required to take STEEM.",
    ),
    Key::optional(
        REVERSIBLE_CAP,
        "10000",
        "The most BLURT that cards and PayPal may buy in 24 hours.",
    ),
    Key::optional(
        "DEFAULT_REFERRAL_CAMPAIGN",
        "onboarding",
        "The campaign of a newcomer whom no one referred.",
    ),
    Key::optional("MAX_OPEN_ORDERS", "10000", "The most orders that may be open at once."),
    Key::optional(
        "UNPAID_ORDERS_PER_HOUR",
        "40",
        "How many orders one address may open in an hour and not pay. 0 if all visitors share one.",
    ),
    Key::optional(
        "PROVISIONING_TX_EXPIRATION_SECS",
        "180",
        "How long a signed transaction stays valid, 60 to 1800.",
    ),
    Key::optional(
        "PROVISIONING_MAX_ATTEMPTS",
        "5",
        "How many transactions are tried for one order before a person is called.",
    ),
    Key::optional("HEAD_POLL_INTERVAL_MS", "3000", "How often blocks are read while orders wait."),
    Key::optional("HEAD_MAX_BLOCKS_PER_POLL", "20", "The most blocks that are read at a time."),
    Key::optional(
        "RPC_NODES_CHECK_INTERVAL_MS",
        "900000",
        "How often nodes, funds and the balances of idle chains are checked.",
    ),
];
