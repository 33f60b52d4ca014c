//! The settings for fees that are paid in BTC or XMR, and for the operator's earnings.

use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_core::config::{Config, parse_list};
use gangway_prices::parse_url;
use serde::Serialize;
use url::Url;

use super::{or_none, some_of};
use crate::protocol::text::{is_lower_alphanumeric, is_made_of};

gangway_core::settings! {
    pub(crate) const KEYS;
    /// The price of one hour in a featured slot.
    pub(super) MARKET_FEATURE_FEE_BLURT_PER_HOUR: f64 = 50, in 0.001..=10_000_000.0;
    /// The tag that you registered as an operator. Orders that carry it count as your earnings.
    pub(super) MARKET_INSTANCE_OPERATOR_TAG: String, with operator_tag;
    /// Which of btc and xmr can pay a listing fee, or none. A release can turn either on.
    MARKET_EXTERNAL_FEE_METHODS: BTreeSet<String> = "btc,xmr",
        with |text| or_none(text, |text| some_of(text, &["btc", "xmr"]));
    /// Where BTC fees go, unless a release says. By default, Morphit's treasury.
    MARKET_BTC_FEE_ADDRESS: Option<Arc<str>> = "bc1qdwaelg52ts3e0m8fellkw5u9x7plfwc0kxnwnk",
        with |text| or_none(text, address);
    /// The listing fee in BTC, unless a release sets it.
    MARKET_BTC_FEE_SATOSHIS: i64 = 416, in 0..=100_000_000_000;
    /// Where XMR fees go, unless a release says. By default, Morphit's treasury.
    MARKET_XMR_FEE_ADDRESS: Option<Arc<str>> =
        "84bwu2PWp3NaRudAKTadmeZPBLTjL5f4bKU8F6NJKqxgUvwth6QxUVSUNFAQnHbbuQcMRNR4baYUKNcZXQtKMMKm4aVE3Fe",
        with |text| or_none(text, address);
    /// The listing fee in XMR, unless a release sets it.
    MARKET_XMR_FEE_PICONERO: i64 = 781_250_000, in 0..=9_999_999_999_999_999;
    /// The Esplora APIs that are asked about BTC fees, comma-separated. With none, they stay
    /// pending.
    MARKET_BTC_EXPLORER_URLS: Vec<Url> = "https://blockstream.info/api,https://mempool.space/api",
        with |text| or_none(text, explorer_urls);
    /// The same for XMR.
    MARKET_XMR_EXPLORER_URLS: Vec<Url> =
        "https://xmrchain.net,https://localmonero.co/blocks,https://monerohash.com/explorer,\
         https://exploremonero.com,https://moneroexplorer.org",
        with |text| or_none(text, explorer_urls);
    /// How many explorers must agree on a BTC fee.
    MARKET_BTC_MIN_SUCCESSFUL_RESPONSES: usize = 1, in 1..=16;
    /// The same for XMR.
    MARKET_XMR_MIN_SUCCESSFUL_RESPONSES: usize = 1, in 1..=16;
}

const MAX_EXPLORERS: usize = 16;

/// A coin of another chain, in which a listing fee can be paid. Its word is the `fee_method`.
#[gangway_core::word_enum]
pub(crate) enum ExternalCoin {
    Btc,
    Xmr,
}

gangway_core::stored_as_text!(ExternalCoin);

/// The listing fee in one [`ExternalCoin`].
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CoinFee {
    /// `None` if the coin is not accepted.
    pub address: Option<Arc<str>>,
    /// In satoshis or piconero.
    pub amount: i64,
}

impl CoinFee {
    pub(super) fn read(config: &mut Config, coin: ExternalCoin) -> Self {
        let (address, amount) = match coin {
            ExternalCoin::Btc => {
                let satoshis = MARKET_BTC_FEE_SATOSHIS.read(config);
                // The protocol takes a fee of zero as no address, for BTC alone.
                (MARKET_BTC_FEE_ADDRESS.read(config).filter(|_| satoshis > 0), satoshis)
            }
            ExternalCoin::Xmr => {
                (MARKET_XMR_FEE_ADDRESS.read(config), MARKET_XMR_FEE_PICONERO.read(config))
            }
        };
        let is_accepted = MARKET_EXTERNAL_FEE_METHODS.read(config).contains(coin.as_str());
        Self { address: address.filter(|_| is_accepted), amount }
    }
}

/// Who is asked about the fees in one coin.
#[derive(Clone, Debug)]
pub(crate) struct Explorers {
    pub coin: ExternalCoin,
    pub urls: Vec<Url>,
    pub quorum: usize,
}

impl Explorers {
    /// Leaves out a coin that has no explorer.
    pub(super) fn read_all(config: &mut Config) -> Vec<Self> {
        let mut all = Vec::new();
        for (coin, list, least) in [
            (ExternalCoin::Btc, MARKET_BTC_EXPLORER_URLS, MARKET_BTC_MIN_SUCCESSFUL_RESPONSES),
            (ExternalCoin::Xmr, MARKET_XMR_EXPLORER_URLS, MARKET_XMR_MIN_SUCCESSFUL_RESPONSES),
        ] {
            let (urls, quorum) = (list.read(config), least.read(config));
            if (1..quorum).contains(&urls.len()) {
                let why = format!("is more than the {} different URLs in {list}", urls.len());
                least.fault(config, why);
            }
            all.extend((!urls.is_empty()).then_some(Self { coin, urls, quorum }));
        }
        all
    }
}

/// An explorer that is listed twice counts once, so that it cannot make a quorum alone.
fn explorer_urls(text: &str) -> Result<Vec<Url>, String> {
    let mut urls = BTreeSet::new();
    for (item, position) in parse_list::<String>(text)?.iter().zip(1..) {
        let url = parse_url(item.trim_end_matches('/'));
        urls.insert(url.map_err(|why| format!("item {position}: {why}"))?);
    }
    let too_many = || format!("must list at most {MAX_EXPLORERS} URLs");
    (urls.len() <= MAX_EXPLORERS).then(|| Vec::from_iter(urls)).ok_or_else(too_many)
}

fn operator_tag(text: &str) -> Result<String, &'static str> {
    let is_tag = is_made_of(text, 1..=64, |c| is_lower_alphanumeric(c) || "._-".contains(c));
    is_tag
        .then(|| text.to_owned())
        .ok_or("must be at most 64 lower-case letters, digits, dots, hyphens or underscores")
}

fn address(text: &str) -> Result<Option<Arc<str>>, &'static str> {
    if !is_made_of(text, 1..=128, |c| c.is_ascii_alphanumeric()) {
        return Err("must be an address of letters and digits alone, or none");
    }
    // QR codes write a bech32 address in capitals, and explorers in lower case.
    Ok(Some(if text.starts_with("BC1") { text.to_lowercase().into() } else { text.into() }))
}
