//! Market's configuration.

pub(crate) mod site;

use std::collections::BTreeSet;
use std::time::Duration;

use gangway_chain::{HttpSettings, Pool, PoolSettings};
use gangway_core::config::{Config, Key};
use gangway_graphene::{AccountName, PublicKey};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::features::state::SiteSettings;

const OFFICIAL_KEY: &str = "BLT6CVC6C3PgmMe5xDtxFXJvGHaLnUTtcsK1ghHomDqLPWW7yeMp9";
const POLL: &str = "HEAD_POLL_INTERVAL_MS";
pub(crate) const DEFAULT_BLOCK_INTERVAL_SECONDS: u32 = 3;
pub(crate) const TREASURY: &str = "morphit-fees";
pub(crate) const START_BLOCK: &str = "MARKET_START_BLOCK";

pub(crate) const TICKERS: [&str; 17] = [
    "BTC", "XMR", "BLURT", "USDT", "USDC", "DAI", "BCH", "LTC", "DASH", "DOGE", "ZEC", "ARRR",
    "DCR", "SOL", "ETH", "XRP", "BARTER",
];

#[rustfmt::skip]
pub(crate) const KEYS: [Key; 13] = [
    Key::optional(POLL, "", "How often Market reads the head; else once a block."),
    Key::optional(START_BLOCK, "59441298", "The first block to index."),
    Key::optional("MARKET_OFFICIAL_ACCOUNT", "morphit", "The account whose releases are valid."),
    Key::optional("MARKET_OFFICIAL_POSTING_PUBKEY", OFFICIAL_KEY, "The key that must sign them."),
    Key::optional("MARKET_OPERATOR_ACCOUNT", "", "Who may hide orders; else the official account."),
    Key::optional("MARKET_RELAY_ACCOUNT", "morphit-relay", "Accounts that it made are unrelated."),
    Key::optional("MARKET_FEE_RECIPIENT", TREASURY, "Where this instance's fees are paid."),
    Key::optional("MARKET_FEE_BASE_BLURT", "125", "The listing fee, unless a release sets it."),
    Key::optional("MARKET_FEE_TOLERANCE", "0.001", "The share of a fee that may be missing."),
    Key::optional("MARKET_EXTERNAL_FEE_METHODS", "", "Which of btc and xmr have a fee address."),
    Key::optional("MARKET_ATTESTATION_PHASE", "launch", "Who may attest fees: launch or steady."),
    Key::optional("MARKET_DISABLED_ASSETS", "", "Tickers that cannot be listed."),
    Key::optional("MARKET_DISABLED_PAYMENT_METHODS", "", "Methods that an order cannot rely on."),
];

/// Everything that [`Market`](crate::Market) is configured with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    pub pool: PoolSettings,
    pub http: HttpSettings,
    pub(crate) start_block: u32,
    /// In place of the chain's block interval.
    poll_interval: Option<Duration>,
    pub(crate) rules: Rules,
    pub(crate) market: SiteSettings,
}

/// The settings that verdicts depend on.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Rules {
    pub official_account: String,
    pub official_key: PublicKey,
    pub operator_account: String,
    pub relay_account: String,
    pub fee_recipient: String,
    pub fee_base_blurt: f64,
    pub fee_tolerance: f64,
    pub external_fee_methods: BTreeSet<String>,
    /// Whether an attestor needs both loyalty and age, not just one.
    pub is_steady_phase: bool,
    pub disabled_assets: BTreeSet<String>,
    /// In lower case.
    pub disabled_payment_methods: BTreeSet<String>,
}

impl Settings {
    /// `None` only if a key is at fault, which `config` then knows.
    pub fn read(config: &mut Config) -> Option<Self> {
        let poll_ms = config.is_set(POLL).then(|| config.within(POLL, 1..=60_000, 3_000));
        Some(Self {
            poll_interval: poll_ms.map(Duration::from_millis),
            pool: PoolSettings::read_blurt(config),
            http: HttpSettings::read(config),
            start_block: config.within(START_BLOCK, 1..=u32::MAX, 59_441_298),
            market: SiteSettings::read(config),
            rules: Rules::read(config)?,
        })
    }

    /// Equal for two instances that must reach the same state, however their files spell it.
    pub(crate) fn hash(&self) -> String {
        let decisive = (self.pool.chain_id().to_string(), self.start_block, &self.rules);
        hex::encode(Sha256::digest(serde_json::json!(decisive).to_string()))
    }

    /// How long to wait between polls at the head.
    pub(crate) fn poll_interval(&self, pool: &Pool) -> Duration {
        let seconds = pool.block_interval_seconds().unwrap_or(DEFAULT_BLOCK_INTERVAL_SECONDS);
        self.poll_interval.unwrap_or(Duration::from_secs(seconds.clamp(1, 60).into()))
    }
}

impl Rules {
    fn read(config: &mut Config) -> Option<Self> {
        let official_account = account(config, "MARKET_OFFICIAL_ACCOUNT", "morphit");
        let official_key = config.optional("MARKET_OFFICIAL_POSTING_PUBKEY");
        let phase = config.optional_with("MARKET_ATTESTATION_PHASE", |text| {
            one_of(text, &["launch", "steady"]).ok_or("must be launch or steady")
        });
        let methods: Vec<String> = config.list("MARKET_DISABLED_PAYMENT_METHODS", "");
        Some(Self {
            operator_account: account(config, "MARKET_OPERATOR_ACCOUNT", &official_account),
            relay_account: account(config, "MARKET_RELAY_ACCOUNT", "morphit-relay"),
            fee_recipient: account(config, "MARKET_FEE_RECIPIENT", TREASURY),
            fee_base_blurt: config.within("MARKET_FEE_BASE_BLURT", 0.001..=1e7, 125.0),
            fee_tolerance: config.within("MARKET_FEE_TOLERANCE", 0.0..=1.0, 0.001),
            external_fee_methods: some_of(config, "MARKET_EXTERNAL_FEE_METHODS", &["btc", "xmr"]),
            is_steady_phase: phase == Some("steady"),
            disabled_assets: some_of(config, "MARKET_DISABLED_ASSETS", &TICKERS),
            disabled_payment_methods: methods.iter().map(|method| method.to_lowercase()).collect(),
            official_key: official_key.or_else(|| OFFICIAL_KEY.parse().ok())?,
            official_account,
        })
    }
}

fn account(config: &mut Config, key: &str, default: &str) -> String {
    config.optional::<AccountName>(key).map_or(default.to_owned(), |name| name.to_string())
}

fn one_of(text: &str, choices: &[&'static str]) -> Option<&'static str> {
    choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(text))
}

fn some_of(config: &mut Config, key: &str, choices: &[&'static str]) -> BTreeSet<String> {
    let mut chosen = BTreeSet::new();
    for item in config.list::<String>(key, "") {
        match one_of(&item, choices) {
            Some(choice) => drop(chosen.insert(choice.to_owned())),
            None => config.fault(key, format!("`{item}` is not one of {}", choices.join(", "))),
        }
    }
    chosen
}
