//! Which coins have a fixed rate, who is asked for the others, and how far they are trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use gangway_core::config::{Config, Key, Secret};
use gangway_core::outbound::is_secure;
use jiff::SignedDuration;
use url::Url;

use super::decimal::Decimal;
use super::judgement::Limits;
use super::sources::{Provider, Source};
use super::{Coin, Rate};

const COINGECKO_URL: &str = "https://api.coingecko.com";
const COINPAPRIKA_URL: &str = "https://api.coinpaprika.com";

pub(crate) const KEYS: &[Key] = &[
    Key::optional("PRICE_CURRENCY", "USD", "The ISO code of the currency that prices are in."),
    Key::optional("PRICE_BLURT", "", "A fixed price of one BLURT, in place of the sources'."),
    Key::optional("PRICE_HIVE", "", "A fixed price of one HIVE, in place of the sources'."),
    Key::optional("PRICE_STEEM", "", "A fixed price of one STEEM, in place of the sources'."),
    Key::optional("PRICE_SOURCES", "", "Who is asked for prices: coingecko, coinpaprika or both."),
    Key::optional("PRICE_REFRESH_SECS", "300", "How often the sources are asked."),
    Key::optional("PRICE_MAX_AGE_SECS", "1800", "How old a source's price may be."),
    Key::optional("PRICE_MAX_SPREAD_PERCENT", "10", "How far the sources may be apart."),
    Key::optional("PRICE_BLURT_RANGE", "", "The plausible prices of BLURT. In USD, 0.0005..0.05."),
    Key::optional("PRICE_HIVE_RANGE", "", "The plausible prices of HIVE. In USD, 0.01..5."),
    Key::optional("PRICE_STEEM_RANGE", "", "The plausible prices of STEEM. In USD, 0.01..5."),
    Key::optional("COINGECKO_URL", COINGECKO_URL, "Where CoinGecko's API is."),
    Key::optional("COINGECKO_API_KEY", "", "A key for CoinGecko's free or paid plan.").secret(),
    Key::optional("COINGECKO_BLURT_ID", "blurt", "What CoinGecko calls BLURT."),
    Key::optional("COINGECKO_HIVE_ID", "hive", "What CoinGecko calls HIVE."),
    Key::optional("COINGECKO_STEEM_ID", "steem", "What CoinGecko calls STEEM."),
    Key::optional("COINPAPRIKA_URL", COINPAPRIKA_URL, "Where CoinPaprika's API is."),
    Key::optional("COINPAPRIKA_BLURT_ID", "blurt-blurt", "What CoinPaprika calls BLURT."),
    Key::optional("COINPAPRIKA_HIVE_ID", "hive-hive", "What CoinPaprika calls HIVE."),
    Key::optional("COINPAPRIKA_STEEM_ID", "steem-steem", "What CoinPaprika calls STEEM."),
];

#[derive(Clone, Debug)]
pub(crate) struct PriceSettings {
    /// Three capital letters.
    pub currency: String,
    pub(super) coins: BTreeMap<Coin, Basis>,
    /// Empty unless some coin is fetched.
    pub(super) sources: Vec<Source>,
    pub(super) refresh_every: Duration,
}

/// Where one coin's rate comes from.
#[derive(Clone, Debug)]
pub(super) enum Basis {
    Fixed(Rate),
    Fetched(Limits),
}

impl PriceSettings {
    /// Only the coins that are `needed` get a rate, and only they are ever fetched.
    pub(crate) fn read(config: &mut Config, needed: &[Coin]) -> Self {
        let currency = config.optional_with("PRICE_CURRENCY", |text| {
            let is_code = text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
            is_code.then(|| text.to_ascii_uppercase()).ok_or("must be a code such as USD or EUR")
        });
        let currency = currency.unwrap_or_else(|| "USD".to_owned());
        let providers = BTreeSet::<Provider>::from_iter(config.list("PRICE_SOURCES", ""));
        let refresh_seconds: u32 = config.within("PRICE_REFRESH_SECS", 10..=86_400, 300);
        let max_age_seconds = config.within("PRICE_MAX_AGE_SECS", 20..=604_800, 1_800);
        if max_age_seconds <= refresh_seconds {
            let why = format_args!("must be more than PRICE_REFRESH_SECS ({refresh_seconds})");
            config.fault("PRICE_MAX_AGE_SECS", why);
        }
        let max_age = SignedDuration::from_secs(max_age_seconds.into());
        let max_spread_percent = config.within("PRICE_MAX_SPREAD_PERCENT", 0..=1_000, 10);

        let (mut coins, mut fetched) = (BTreeMap::new(), Vec::new());
        for &coin in needed {
            let key = format!("PRICE_{}", coin.coin().as_str());
            let basis = if config.is_set(&key) {
                config.optional(&key).map(Basis::Fixed)
            } else if !providers.is_empty() {
                fetched.push(coin);
                let plausible = plausible(config, &format!("{key}_RANGE"), coin, &currency);
                plausible
                    .map(|it| Basis::Fetched(Limits { max_age, plausible: it, max_spread_percent }))
            } else {
                config.fault(&key, "is required, unless PRICE_SOURCES names a source");
                None
            };
            coins.extend(basis.map(|basis| (coin, basis)));
        }
        let sources = providers.into_iter().filter(|_| !fetched.is_empty());
        let sources = sources.map(|provider| source(config, provider, &fetched)).collect();
        Self {
            currency,
            coins,
            sources,
            refresh_every: Duration::from_secs(refresh_seconds.into()),
        }
    }
}

fn plausible(
    config: &mut Config,
    key: &str,
    coin: Coin,
    currency: &str,
) -> Option<RangeInclusive<Decimal>> {
    let parse = |text: &str| {
        let bounds =
            text.split_once("..").map(|(low, high)| [low, high].map(|it| it.trim().parse()));
        match bounds {
            Some([Ok(low), Ok(high)]) if low < high => Ok(low..=high),
            _ => Err("must be a low and a high price above zero, such as 0.01..5"),
        }
    };
    if config.is_set(key) {
        config.optional_with(key, parse)
    } else if currency == "USD" {
        parse(if coin == Coin::Blurt { "0.0005..0.05" } else { "0.01..5" }).ok()
    } else {
        config.fault(key, format_args!("is required, since its default is not in {currency}"));
        None
    }
}

fn source(config: &mut Config, provider: Provider, coins: &[Coin]) -> Source {
    let key = |name: &str| format!("{}_{name}", provider.name()).to_uppercase();
    let (default_url, api_key) = match provider {
        Provider::CoinGecko => (COINGECKO_URL, config.optional_with(&key("API_KEY"), api_key)),
        Provider::CoinPaprika => (COINPAPRIKA_URL, None),
    };
    let base_url = config.optional_with(&key("URL"), base_url).unwrap_or(default_url.to_owned());
    let id = |&coin: &Coin| {
        let default = match provider {
            Provider::CoinGecko => coin.to_string(),
            Provider::CoinPaprika => format!("{coin}-{coin}"),
        };
        (coin, config.optional_with(&key(&format!("{coin}_ID")), coin_id).unwrap_or(default))
    };
    Source { provider, base_url, api_key, ids: coins.iter().map(id).collect() }
}

/// Whoever could change a reply on its way would set our prices.
fn base_url(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text).ok().filter(is_secure);
    let url = url.ok_or("must be an https URL, or http on localhost")?;
    Ok(url.as_str().trim_end_matches('/').into())
}

fn api_key(text: &str) -> Result<Secret, &'static str> {
    let fits = text.len() <= 200 && text.bytes().all(|byte| byte.is_ascii_graphic());
    fits.then(|| Secret::new(text)).ok_or("must be at most 200 ASCII characters, with no space")
}

fn coin_id(text: &str) -> Result<String, &'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let fits = text.len() <= 100 && text.bytes().all(is_plain);
    fits.then(|| text.to_lowercase()).ok_or("must be at most 100 letters, digits and hyphens")
}
