//! Market's settings.

pub(crate) mod branding;
pub(crate) mod fees;
pub(crate) mod morphit;
pub(crate) mod prices;
pub(crate) mod serving;

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{HttpSettings, HttpTransport, Pool, PoolSettings};
use gangway_core::config::{Config, parse_list};
use gangway_core::outbound::OutboundError;
use gangway_core::urls;
use gangway_graphene::{AccountName, PublicKey};
use gangway_web::Context;
use serde::Serialize;
use sha2::{Digest, Sha256};

use self::branding::Branding;
use self::fees::{CoinFee, Explorers, ExternalCoin};
use self::prices::PriceSettings;
use self::serving::Serving;
use crate::protocol::TICKERS;

pub(crate) const DEFAULT_BLOCK_INTERVAL_SECONDS: u32 = 3;

gangway_core::settings! {
    pub(crate) const KEYS;
    /// How often Market reads the head. By default, once a block.
    HEAD_POLL_INTERVAL_MS: u64, in 1..=60_000;
    /// The first block to index.
    pub(crate) MARKET_START_BLOCK: u32 = 59_441_298, in 1..=4_294_967_295;
    /// The account whose releases are valid.
    MARKET_OFFICIAL_ACCOUNT: AccountName = "morphit";
    /// The key that must sign a release.
    MARKET_OFFICIAL_POSTING_PUBKEY: PublicKey =
        "BLT6CVC6C3PgmMe5xDtxFXJvGHaLnUTtcsK1ghHomDqLPWW7yeMp9";
    /// The account that may hide orders. By default, the official account.
    MARKET_OPERATOR_ACCOUNT: AccountName;
    /// Accounts that this account created are not flagged as related to each other. With the app
    /// `relay`, it is BLURT_PROVISIONING_ACCOUNT.
    pub(crate) MARKET_RELAY_ACCOUNT: AccountName = "morphit-relay";
    /// The account that receives this instance's fees.
    MARKET_FEE_RECIPIENT: AccountName = "morphit-fees";
    /// The listing fee, unless a release sets it.
    MARKET_FEE_BASE_BLURT: f64 = 125, in 0.001..=10_000_000.0;
    /// The share of a fee that may be missing.
    MARKET_FEE_TOLERANCE: f64 = 0.001, in 0.0..=1.0;
    /// Who may attest fees: launch or steady.
    MARKET_ATTESTATION_PHASE: AttestationPhase = "launch",
        with |text| text.parse().map_err(|_| "must be launch or steady");
    /// The tickers that cannot be listed, comma-separated.
    MARKET_DISABLED_ASSETS: Vec<String>,
        with |text| or_none(text, |text| some_of(text, &TICKERS));
    /// Payment methods, comma-separated. An order that offers only these is rejected.
    MARKET_DISABLED_PAYMENT_METHODS: Vec<String>, with |text| or_none(text, parse_list);
    /// The origin in feeds and links. By default, PUBLIC_ORIGIN.
    MARKET_PUBLIC_ORIGIN: Origin;
    /// This instance's origin in the directory. By default, MARKET_PUBLIC_ORIGIN without a leading
    /// `indexer.`.
    MARKET_INSTANCE_ORIGIN: Origin;
    /// Other sites whose scripts may read the API, comma-separated.
    MARKET_ALLOWED_ORIGINS: Vec<Origin>, with |text| or_none(text, parse_list);
    /// How many blocks the index may be behind the head and still be healthy.
    MARKET_STALE_LAG_THRESHOLD: u32 = 30, in 0..=1_000_000;
    /// Whether to check the health of the instances in the directory.
    MARKET_PROBE_INSTANCES: bool = true;
}

/// Everything that [`Market`](crate::Market) is configured with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    pub pool: PoolSettings,
    pub http: HttpSettings,
    pub(crate) start_block: u32,
    /// Overrides the chain's block interval.
    poll_interval: Option<Duration>,
    pub(crate) rules: Rules,
    /// The origin that links are built on.
    pub(crate) site_url: Option<String>,
    /// The origin under which the directory lists this instance.
    pub(crate) own_origin: Option<String>,
    pub(crate) branding: Branding,
    pub(crate) serving: Serving,
    /// The accounts in Morphit's own variables, which only `doctor` looks at.
    former_accounts: Vec<(String, String)>,
    /// These two are in the operator's order, which [`Rules`] does not keep.
    pub(crate) disabled_assets: Vec<String>,
    pub(crate) disabled_payment_methods: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) stale_lag: u32,
    pub(crate) probes_instances: bool,
    /// For each coin that has any.
    pub(crate) explorers: Vec<Explorers>,
    pub(crate) prices: PriceSettings,
}

/// The settings that verdicts depend on. Their names and values are hashed, so renaming a
/// field changes [`Settings::hash`].
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Rules {
    pub official_account: String,
    pub official_key: PublicKey,
    pub operator_account: String,
    pub relay_account: String,
    pub fee_recipient: String,
    pub fee_base_blurt: f64,
    pub fee_tolerance: f64,
    pub feature_fee_blurt_per_hour: f64,
    pub btc_fee: CoinFee,
    pub xmr_fee: CoinFee,
    pub operator_tag: Option<String>,
    /// Whether the free first order's minimum is converted to USD, or read as USD.
    pub converts_currencies: bool,
    /// Whether an attestor needs both loyalty and age, not just one.
    pub is_steady_phase: bool,
    pub disabled_assets: BTreeSet<String>,
    /// In lower case.
    pub disabled_payment_methods: BTreeSet<String>,
}

impl Settings {
    /// Reads every setting. Faults are recorded in `config`, and [`Config::finish`] reports them.
    pub fn read(config: &mut Config) -> Option<Self> {
        let site_origin = config.public_origin().map(|url| Origin(urls::origin(&url)));
        let allowed_origins = MARKET_ALLOWED_ORIGINS.read(config).unwrap_or_default();
        let site_url = MARKET_PUBLIC_ORIGIN.read(config).or(site_origin).map(|origin| origin.0);
        let own_origin = MARKET_INSTANCE_ORIGIN.read(config).map(|origin| origin.0);
        Some(Self {
            poll_interval: HEAD_POLL_INTERVAL_MS.read(config).map(Duration::from_millis),
            pool: PoolSettings::read_blurt(config),
            http: HttpSettings::read(config),
            start_block: MARKET_START_BLOCK.read(config),
            own_origin: own_origin.or(site_url.as_ref().map(|url| url.replace("//indexer.", "//"))),
            branding: Branding::read(config, site_url.as_deref()),
            site_url,
            serving: Serving::read(config),
            former_accounts: morphit::accounts(config.env()),
            disabled_assets: MARKET_DISABLED_ASSETS.read(config).unwrap_or_default(),
            disabled_payment_methods: disabled_payment_methods(config),
            allowed_origins: allowed_origins.into_iter().map(|origin| origin.0).collect(),
            stale_lag: MARKET_STALE_LAG_THRESHOLD.read(config),
            probes_instances: MARKET_PROBE_INSTANCES.read(config),
            explorers: Explorers::read_all(config),
            prices: PriceSettings::read(config),
            rules: Rules::read(config),
        })
    }

    /// The base URL of each explorer and price source that these settings make Market call.
    pub fn outside_urls(&self) -> BTreeSet<String> {
        let explorers = self.explorers.iter().flat_map(|it| &it.urls).map(ToString::to_string);
        let sources = self.prices.queries.iter().map(|query| query.endpoint.base_url.clone());
        explorers.chain(sources).collect()
    }

    /// A hash of the settings that decide the state. Two instances with equal hashes must agree.
    pub(crate) fn hash(&self) -> String {
        let decisive = (self.pool.chain_id().to_string(), self.start_block, &self.rules);
        const_hex::encode(Sha256::digest(serde_json::json!(decisive).to_string()))
    }

    /// Each setting that names an account, with that account.
    pub(crate) fn named_accounts(&self) -> impl Iterator<Item = (&str, &str)> {
        let ours = [
            (MARKET_OFFICIAL_ACCOUNT.key.name, &self.rules.official_account),
            (MARKET_OPERATOR_ACCOUNT.key.name, &self.rules.operator_account),
            (MARKET_RELAY_ACCOUNT.key.name, &self.rules.relay_account),
            (MARKET_FEE_RECIPIENT.key.name, &self.rules.fee_recipient),
        ];
        let former = self.former_accounts.iter().map(|(key, name)| (key.as_str(), name));
        ours.into_iter().chain(former).map(|(key, name)| (key, name.as_str()))
    }

    pub(crate) fn open_pool(&self, context: &Context) -> Result<Pool, OutboundError> {
        let clock = &context.clock;
        let transport = HttpTransport::new(self.http.clone(), &context.outbound, clock.clone())?;
        Ok(Pool::new(self.pool.clone(), Arc::new(transport), clock.clone()))
    }

    /// How long to wait between polls at the head.
    pub(crate) fn poll_interval(&self, pool: &Pool) -> Duration {
        let seconds = pool.block_interval_seconds().unwrap_or(DEFAULT_BLOCK_INTERVAL_SECONDS);
        self.poll_interval.unwrap_or(Duration::from_secs(seconds.clamp(1, 60).into()))
    }
}

impl Rules {
    pub(crate) fn read(config: &mut Config) -> Self {
        let official = MARKET_OFFICIAL_ACCOUNT.read(config);
        Self {
            official_account: official.to_string(),
            official_key: MARKET_OFFICIAL_POSTING_PUBKEY.read(config),
            operator_account: MARKET_OPERATOR_ACCOUNT.read(config).unwrap_or(official).to_string(),
            relay_account: MARKET_RELAY_ACCOUNT.read(config).to_string(),
            fee_recipient: MARKET_FEE_RECIPIENT.read(config).to_string(),
            fee_base_blurt: MARKET_FEE_BASE_BLURT.read(config),
            fee_tolerance: MARKET_FEE_TOLERANCE.read(config),
            feature_fee_blurt_per_hour: fees::MARKET_FEATURE_FEE_BLURT_PER_HOUR.read(config),
            btc_fee: CoinFee::read(config, ExternalCoin::Btc),
            xmr_fee: CoinFee::read(config, ExternalCoin::Xmr),
            operator_tag: fees::MARKET_INSTANCE_OPERATOR_TAG.read(config),
            converts_currencies: prices::MARKET_FX_FEED_ENABLED.read(config),
            is_steady_phase: MARKET_ATTESTATION_PHASE.read(config) == AttestationPhase::Steady,
            disabled_assets: MARKET_DISABLED_ASSETS.read(config).into_iter().flatten().collect(),
            disabled_payment_methods: disabled_payment_methods(config).into_iter().collect(),
        }
    }
}

fn disabled_payment_methods(config: &mut Config) -> Vec<String> {
    let methods = MARKET_DISABLED_PAYMENT_METHODS.read(config).unwrap_or_default();
    methods.iter().map(|method| method.to_lowercase()).collect()
}

#[derive(PartialEq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
enum AttestationPhase {
    Launch,
    Steady,
}

/// An origin in the form that browsers send and the directory stores.
struct Origin(String);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let origin = urls::origin(&urls::parse_origin(text)?);
        if origin.contains('*') { Err("must name one host, with no *") } else { Ok(Self(origin)) }
    }
}

/// Reads the word `none` as an empty value, since empty text means that a setting is not set.
fn or_none<T: Default, E>(text: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, E> {
    if text.eq_ignore_ascii_case("none") { Ok(T::default()) } else { parse(text) }
}

/// Parses a list whose items must be among `choices`, in any case.
fn some_of<T: FromIterator<String>>(text: &str, choices: &[&str]) -> Result<T, String> {
    let choose = |item: String| match choices.iter().find(|it| it.eq_ignore_ascii_case(&item)) {
        Some(choice) => Ok(choice.to_string()),
        None => Err(format!("`{item}` is not one of {}", choices.join(", "))),
    };
    parse_list(text)?.into_iter().map(choose).collect()
}
