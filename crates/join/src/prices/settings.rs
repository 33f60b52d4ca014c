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
use super::schedule::{self, Schedule, USUAL_INTERVAL};
use super::sources::{PriceApi, PriceSource, Query};
use super::{Coin, Rate};

const COINGECKO_URL: &str = "https://api.coingecko.com";
const COINPAPRIKA_URL: &str = "https://api.coinpaprika.com";

pub(crate) const KEYS: &[Key] = &[
    Key::optional("PRICE_CURRENCY", "USD", "The ISO code of the currency that prices are in."),
    Key::optional("PRICE_BLURT", "", "A fixed price of one BLURT, in place of the sources'."),
    Key::optional("PRICE_HIVE", "", "A fixed price of one HIVE, in place of the sources'."),
    Key::optional("PRICE_STEEM", "", "A fixed price of one STEEM, in place of the sources'."),
    Key::optional("PRICE_SOURCES", "", "Who is asked for prices: coingecko, coinpaprika or both."),
    Key::optional(
        "PRICE_REFRESH_SECS",
        "",
        "How often the sources are asked. Unset, each is asked every 300 s, or as much less often \
         as its free plan needs.",
    ),
    Key::optional("PRICE_MAX_AGE_SECS", "1800", "How old a source's price may be."),
    Key::optional("PRICE_MAX_SPREAD_PERCENT", "10", "How far the sources may be apart."),
    Key::optional("PRICE_BLURT_RANGE", "", "The plausible prices of BLURT. In USD, 0.0005..0.05."),
    Key::optional("PRICE_HIVE_RANGE", "", "The plausible prices of HIVE. In USD, 0.01..5."),
    Key::optional("PRICE_STEEM_RANGE", "", "The plausible prices of STEEM. In USD, 0.01..5."),
    Key::optional("COINGECKO_URL", COINGECKO_URL, "Where CoinGecko's API is."),
    Key::optional("COINGECKO_API_KEY", "", "A key for CoinGecko's free or paid plan.").secret(),
    Key::optional("COINGECKO_REFRESH_SECS", "", "PRICE_REFRESH_SECS for CoinGecko alone."),
    Key::optional("COINGECKO_BLURT_ID", "blurt", "What CoinGecko calls BLURT."),
    Key::optional("COINGECKO_HIVE_ID", "hive", "What CoinGecko calls HIVE."),
    Key::optional("COINGECKO_STEEM_ID", "steem", "What CoinGecko calls STEEM."),
    Key::optional("COINPAPRIKA_URL", COINPAPRIKA_URL, "Where CoinPaprika's API is."),
    Key::optional("COINPAPRIKA_REFRESH_SECS", "", "PRICE_REFRESH_SECS for CoinPaprika alone."),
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
    pub(super) queries: Vec<Query>,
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
        let providers = BTreeSet::<PriceApi>::from_iter(config.list("PRICE_SOURCES", ""));
        let max_age = Duration::from_secs(config.within("PRICE_MAX_AGE_SECS", 20..=604_800, 1_800));
        let interval = interval(config, "PRICE_REFRESH_SECS");
        let max_spread_percent = config.within("PRICE_MAX_SPREAD_PERCENT", 0..=1_000, 10);

        let (mut coins, mut fetched) = (BTreeMap::new(), Vec::new());
        for &coin in needed {
            let key = format!("PRICE_{}", coin.coin().as_str());
            let basis = if config.is_set(&key) {
                config.optional(&key).map(Basis::Fixed)
            } else if !providers.is_empty() {
                fetched.push(coin);
                let plausible = plausible(config, &format!("{key}_RANGE"), coin, &currency);
                let max_age = max_age.try_into().unwrap_or(SignedDuration::MAX);
                plausible
                    .map(|it| Basis::Fetched(Limits { max_age, plausible: it, max_spread_percent }))
            } else {
                config.fault(&key, "is required, unless PRICE_SOURCES names a source");
                None
            };
            coins.extend(basis.map(|basis| (coin, basis)));
        }
        let mut queries = Vec::new();
        for provider in providers.into_iter().filter(|_| !fetched.is_empty()) {
            let ids = Vec::from_iter(fetched.iter().map(|&it| (it, coin_id(config, provider, it))));
            let batches = provider.batches(&ids);
            let schedule = schedule(config, provider, batches.len(), interval, max_age);
            let source = source(config, provider, schedule);
            queries.extend(batches.map(|coins| source.query(coins, &currency)));
        }
        Self { currency, coins, queries }
    }
}

/// An interval that the operator has set.
fn interval(config: &mut Config, key: &str) -> Option<Duration> {
    config.is_set(key).then(|| Duration::from_secs(config.within(key, 10..=86_400, 10)))
}

/// The pace of a source that gets `queries` requests in each round. The operator's interval for
/// this source, or else the `shared` one, is kept even if it is beyond the free plan.
fn schedule(
    config: &mut Config,
    provider: PriceApi,
    queries: usize,
    shared: Option<Duration>,
    max_age: Duration,
) -> Schedule {
    let own = interval(config, &key(provider, "REFRESH_SECS"));
    let interval = own.or(shared).unwrap_or_else(|| {
        let free = schedule::interval_within(provider.free_monthly_calls(), queries);
        // A maximum age too short for the free plan's pace is the operator's choice of a faster one.
        if free < max_age { free.max(USUAL_INTERVAL) } else { USUAL_INTERVAL }
    });
    if max_age <= interval {
        let (seconds, name) = (interval.as_secs(), provider.name());
        let why = format_args!("must be more than the {seconds} s between two requests to {name}");
        config.fault("PRICE_MAX_AGE_SECS", why);
    }
    Schedule { interval, slowest: max_age / 2 }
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

fn key(provider: PriceApi, name: &str) -> String {
    format!("{}_{name}", provider.name()).to_uppercase()
}

fn source(config: &mut Config, provider: PriceApi, schedule: Schedule) -> PriceSource {
    let (default_url, api_key) = match provider {
        PriceApi::CoinGecko => (COINGECKO_URL, config.optional_with("COINGECKO_API_KEY", api_key)),
        PriceApi::CoinPaprika => (COINPAPRIKA_URL, None),
    };
    let base_url = config.optional_with(&key(provider, "URL"), base_url);
    PriceSource {
        provider,
        base_url: base_url.unwrap_or(default_url.to_owned()),
        api_key,
        schedule,
    }
}

fn coin_id(config: &mut Config, provider: PriceApi, coin: Coin) -> String {
    let id = config.optional_with(&key(provider, &format!("{coin}_ID")), plain_id);
    id.unwrap_or_else(|| match provider {
        PriceApi::CoinGecko => coin.to_string(),
        PriceApi::CoinPaprika => format!("{coin}-{coin}"),
    })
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

fn plain_id(text: &str) -> Result<String, &'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let fits = text.len() <= 100 && text.bytes().all(is_plain);
    fits.then(|| text.to_lowercase()).ok_or("must be at most 100 letters, digits and hyphens")
}
