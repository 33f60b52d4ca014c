//! Join's configuration.

use std::time::Duration;

use gangway_chain::{HttpSettings, PoolSettings};
use gangway_core::config::Config;
use gangway_graphene::{AccountName, Asset, PrivateKey, Symbol};

use crate::{Campaign, Rail};

pub(crate) const ACTIVE_KEY: &str = "ACCOUNT_CREATE_KEY";
pub(crate) const POSTING_KEY: &str = "BLURT_PROVISIONING_ACCOUNT_POSTING_KEY";
pub(crate) const PROVISIONER: &str = "BLURT_PROVISIONING_ACCOUNT";
pub(crate) const COLLECTOR: &str = "BLURT_PAYMENT_ACCOUNT";

/// Above the whole supply, and far enough below `i64::MAX` that sums of quotes cannot overflow.
const MAX_AMOUNT: Asset = Asset::blurt(1_000_000_000_000);

#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) pool: PoolSettings,
    pub(crate) http: HttpSettings,
    /// Creates and funds the accounts.
    pub(crate) provisioner: AccountName,
    pub(crate) active_key: PrivateKey,
    pub(crate) posting_key: PrivateKey,
    /// Receives the payments.
    pub(crate) collector: AccountName,
    pub(crate) starting_balance: Asset,
    pub(crate) max_overpayment: Asset,
    pub(crate) default_campaign: Campaign,
    pub(crate) max_open_orders: u32,
    pub(crate) expiration_seconds: u32,
    pub(crate) max_attempts: u32,
    pub(crate) poll_interval: Duration,
    pub(crate) blocks_per_poll: u32,
    pub(crate) check_interval: Duration,
    /// Items of `ACTIVATED_PAYMENT_RAILS` that name no rail of this build, or repeat one.
    pub(crate) ignored_rails: Vec<String>,
}

impl Settings {
    /// `None` if a required key is at fault, which `config` then knows.
    pub fn read(config: &mut Config) -> Option<Self> {
        let provisioner: Option<AccountName> = config.required(PROVISIONER);
        let collector = config.optional(COLLECTOR).or_else(|| provisioner.clone());
        let active_key = config.secret_with(ACTIVE_KEY, str::parse);
        let posting_key = config.secret_with(POSTING_KEY, str::parse);
        let max_overpayment = config.required_with("BLURT_MAX_OVERPAYMENT", blurt);
        let starting_balance = config.optional_with("BLURT_STARTING_BALANCE", blurt);
        let default_campaign = config.optional("DEFAULT_REFERRAL_CAMPAIGN");
        let poll_ms = config.within("HEAD_POLL_INTERVAL_MS", 1..=60_000, 3_000);
        let check_ms = config.within("RPC_NODES_CHECK_INTERVAL_MS", 100..=86_400_000, 900_000);
        Some(Self {
            pool: PoolSettings::read_blurt(config),
            http: HttpSettings::read(config),
            starting_balance: starting_balance.unwrap_or(Asset::blurt(200_000)),
            max_open_orders: config.within("MAX_OPEN_ORDERS", 1..=1_000_000, 10_000),
            expiration_seconds: config.within("PROVISIONING_TX_EXPIRATION_SECS", 60..=1_800, 180),
            max_attempts: config.within("PROVISIONING_MAX_ATTEMPTS", 1..=20, 5),
            poll_interval: Duration::from_millis(poll_ms),
            blocks_per_poll: config.within("HEAD_MAX_BLOCKS_PER_POLL", 1..=1_000, 20),
            check_interval: Duration::from_millis(check_ms),
            ignored_rails: ignored_rails(config),
            // Last, since a `?` skips the keys after it.
            default_campaign: default_campaign.or_else(|| "onboarding".parse().ok())?,
            provisioner: provisioner?,
            collector: collector?,
            active_key: active_key?,
            posting_key: posting_key?,
            max_overpayment: max_overpayment?,
        })
    }
}

/// Takes `200`, `0.5` or `200.000 BLURT`.
fn blurt(text: &str) -> Result<Asset, String> {
    let number = text.strip_suffix("BLURT").unwrap_or(text).trim_end();
    match Asset::from_decimal(number, Symbol::Blurt) {
        Ok(amount) if amount.units <= MAX_AMOUNT.units => Ok(amount),
        Ok(_) => Err(format!("must be at most {MAX_AMOUNT}")),
        Err(why) => Err(why.to_string()),
    }
}

fn ignored_rails(config: &mut Config) -> Vec<String> {
    let (key, required) = ("ACTIVATED_PAYMENT_RAILS", Rail::Blurt.as_str());
    let mut names: Vec<String> = config.list(key, required);
    match names.iter().position(|name| name.eq_ignore_ascii_case(required)) {
        Some(position) => drop(names.remove(position)),
        None => config.fault(key, format_args!("must include {required}")),
    }
    names
}
