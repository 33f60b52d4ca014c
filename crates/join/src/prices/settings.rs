//! Which coins have a fixed rate, who is asked for the others, and how far they are trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use gangway_chain::SOCKS_PROXY;
use gangway_core::config::{Config, Secret};
use gangway_core::urls;
use gangway_prices::sources::{COINGECKO_DATED, COINGECKO_DATED_PAID, COINPAPRIKA_DATED, Source};
use gangway_prices::{
    Decimal, Endpoint, Limits, Query, Schedule, USUAL_INTERVAL, interval_within, parse_url,
};
use jiff::SignedDuration;
use url::Url;

use super::{Coin, Rate};

gangway_core::settings! {
    pub(crate) const KEYS;
    /// The ISO code of the currency that prices are in.
    pub(crate) PRICE_CURRENCY: String = "USD", with currency_code;
    /// A fixed price of one BLURT, in place of the sources'.
    PRICE_BLURT: Rate;
    /// A fixed price of one HIVE, in place of the sources'.
    PRICE_HIVE: Rate;
    /// A fixed price of one STEEM, in place of the sources'.
    PRICE_STEEM: Rate;
    /// Who is asked for prices: coingecko, coinpaprika or both.
    PRICE_SOURCES: Vec<PriceApi>;
    /// How often the sources are asked. Unset, each is asked every 300 s, or as much less often as
    /// its free plan needs.
    PRICE_REFRESH_SECS: u64, in 10..=86_400;
    /// How old a source's price may be.
    PRICE_MAX_AGE_SECS: u64 = 1_800, in 20..=604_800;
    /// How far the sources may be apart.
    PRICE_MAX_SPREAD_PERCENT: u32 = 10, in 0..=1_000;
    /// The plausible prices of BLURT. In USD, 0.0005..0.05.
    PRICE_BLURT_RANGE: RangeInclusive<Decimal>, with price_range;
    /// The plausible prices of HIVE. In USD, 0.01..5.
    PRICE_HIVE_RANGE: RangeInclusive<Decimal>, with price_range;
    /// The plausible prices of STEEM. In USD, 0.01..5.
    PRICE_STEEM_RANGE: RangeInclusive<Decimal>, with price_range;
    /// Where CoinGecko's API is.
    COINGECKO_URL: Url = "https://api.coingecko.com", with parse_url;
    /// A key for CoinGecko's free or paid plan.
    COINGECKO_API_KEY: Secret [secret], with Endpoint::parse_key;
    /// PRICE_REFRESH_SECS for CoinGecko alone.
    COINGECKO_REFRESH_SECS: u64, in 10..=86_400;
    /// What CoinGecko calls BLURT.
    COINGECKO_BLURT_ID: String = "blurt", with plain_id;
    /// What CoinGecko calls HIVE.
    COINGECKO_HIVE_ID: String = "hive", with plain_id;
    /// What CoinGecko calls STEEM.
    COINGECKO_STEEM_ID: String = "steem", with plain_id;
    /// Where CoinPaprika's API is.
    COINPAPRIKA_URL: Url = "https://api.coinpaprika.com", with parse_url;
    /// PRICE_REFRESH_SECS for CoinPaprika alone.
    COINPAPRIKA_REFRESH_SECS: u64, in 10..=86_400;
    /// What CoinPaprika calls BLURT.
    COINPAPRIKA_BLURT_ID: String = "blurt-blurt", with plain_id;
    /// What CoinPaprika calls HIVE.
    COINPAPRIKA_HIVE_ID: String = "hive-hive", with plain_id;
    /// What CoinPaprika calls STEEM.
    COINPAPRIKA_STEEM_ID: String = "steem-steem", with plain_id;
}

#[gangway_core::word_enum("lowercase")]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_api)]
enum PriceApi {
    CoinGecko,
    CoinPaprika,
}

impl PriceApi {
    fn source(self) -> &'static Source {
        match self {
            Self::CoinGecko => &COINGECKO_DATED,
            Self::CoinPaprika => &COINPAPRIKA_DATED,
        }
    }
}

fn unknown_api(_: &str) -> String {
    "must be coingecko or coinpaprika".to_owned()
}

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
        let currency = PRICE_CURRENCY.read(config);
        let providers = BTreeSet::from_iter(PRICE_SOURCES.read(config).unwrap_or_default());
        let max_age = Duration::from_secs(PRICE_MAX_AGE_SECS.read(config));
        let interval = PRICE_REFRESH_SECS.read(config);
        let max_spread_percent = PRICE_MAX_SPREAD_PERCENT.read(config);

        let (mut coins, mut fetched) = (BTreeMap::new(), Vec::new());
        for &coin in needed {
            let fixed = match coin {
                Coin::Blurt => PRICE_BLURT,
                Coin::Hive => PRICE_HIVE,
                Coin::Steem => PRICE_STEEM,
            };
            let basis = if fixed.is_set(config) {
                fixed.read(config).map(Basis::Fixed)
            } else if !providers.is_empty() {
                fetched.push(coin);
                let plausible = plausible(config, coin, &currency);
                let max_age = max_age.try_into().unwrap_or(SignedDuration::MAX);
                plausible
                    .map(|it| Basis::Fetched(Limits { max_age, plausible: it, max_spread_percent }))
            } else {
                fixed.fault(config, "is required, unless PRICE_SOURCES names a source");
                None
            };
            coins.extend(basis.map(|basis| (coin, basis)));
        }
        let mut queries = Vec::new();
        for provider in providers.into_iter().filter(|_| !fetched.is_empty()) {
            let with_id = |&coin: &Coin| (coin.coin().as_str(), coin_id(config, provider, coin));
            let ids = Vec::from_iter(fetched.iter().map(with_id));
            let batches = ids.chunks(provider.source().coins_per_request);
            let schedule = schedule(config, provider, batches.len(), interval, max_age);
            let endpoint = endpoint(config, provider, schedule);
            queries.extend(batches.map(|coins| endpoint.query(coins, &currency)));
        }
        Self { currency, coins, queries }
    }
}

/// The schedule of a source that gets `queries` requests in each round. The operator's interval for
/// this source, or else the `shared` one, is used even if it exceeds the free plan.
fn schedule(
    config: &mut Config,
    provider: PriceApi,
    queries: usize,
    shared: Option<u64>,
    max_age: Duration,
) -> Schedule {
    let own = match provider {
        PriceApi::CoinGecko => COINGECKO_REFRESH_SECS.read(config),
        PriceApi::CoinPaprika => COINPAPRIKA_REFRESH_SECS.read(config),
    };
    let interval = own.or(shared).map(Duration::from_secs).unwrap_or_else(|| {
        let quota = provider.source().monthly_calls;
        let free = quota.map_or(USUAL_INTERVAL, |calls| interval_within(calls, queries));
        // If the maximum age is too short for the free plan's interval, the operator wants a faster
        // one.
        if free < max_age { free.max(USUAL_INTERVAL) } else { USUAL_INTERVAL }
    });
    if max_age <= interval {
        let seconds = interval.as_secs();
        let why = format!("must be more than the {seconds} s between two requests to {provider}");
        PRICE_MAX_AGE_SECS.fault(config, why);
    }
    Schedule { interval, slowest: max_age / 2 }
}

fn plausible(config: &mut Config, coin: Coin, currency: &str) -> Option<RangeInclusive<Decimal>> {
    let (setting, in_usd) = match coin {
        Coin::Blurt => (PRICE_BLURT_RANGE, "0.0005..0.05"),
        Coin::Hive => (PRICE_HIVE_RANGE, "0.01..5"),
        Coin::Steem => (PRICE_STEEM_RANGE, "0.01..5"),
    };
    if setting.is_set(config) {
        setting.read(config)
    } else if currency == "USD" {
        price_range(in_usd).ok()
    } else {
        setting.fault(config, format_args!("is required, since its default is not in {currency}"));
        None
    }
}

fn endpoint(config: &mut Config, provider: PriceApi, schedule: Schedule) -> Endpoint {
    let (setting, version, api_key) = match provider {
        PriceApi::CoinGecko => (COINGECKO_URL, "/api/v3", COINGECKO_API_KEY.read(config)),
        PriceApi::CoinPaprika => (COINPAPRIKA_URL, "/v1", None),
    };
    let url = setting.read(config);
    if urls::is_onion(&url) && !SOCKS_PROXY.is_set(config) {
        setting.fault(config, format_args!("is an onion address, which needs {SOCKS_PROXY}"));
    }
    // The providers' documents give their addresses with these paths.
    let base = urls::base(&url);
    let base = base.trim_end_matches("/api/v3").trim_end_matches("/v1").to_owned() + version;
    let is_paid = provider == PriceApi::CoinGecko && base.starts_with("https://pro-api.");
    let source = if is_paid { &COINGECKO_DATED_PAID } else { provider.source() };
    Endpoint { api_key, ..Endpoint::new(source, base, schedule) }
}

fn coin_id(config: &mut Config, provider: PriceApi, coin: Coin) -> String {
    let (at_coingecko, at_coinpaprika) = match coin {
        Coin::Blurt => (COINGECKO_BLURT_ID, COINPAPRIKA_BLURT_ID),
        Coin::Hive => (COINGECKO_HIVE_ID, COINPAPRIKA_HIVE_ID),
        Coin::Steem => (COINGECKO_STEEM_ID, COINPAPRIKA_STEEM_ID),
    };
    match provider {
        PriceApi::CoinGecko => at_coingecko.read(config),
        PriceApi::CoinPaprika => at_coinpaprika.read(config),
    }
}

fn currency_code(text: &str) -> Result<String, &'static str> {
    let is_code = text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_code.then(|| text.to_ascii_uppercase()).ok_or("must be a code such as USD or EUR")
}

fn price_range(text: &str) -> Result<RangeInclusive<Decimal>, &'static str> {
    match text.split_once("..").map(|(low, high)| [low, high].map(|it| it.trim().parse())) {
        Some([Ok(low), Ok(high)]) if low < high => Ok(low..=high),
        _ => Err("must be a low and a high price above zero, such as 0.01..5"),
    }
}

fn plain_id(text: &str) -> Result<String, &'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let fits = text.len() <= 100 && text.bytes().all(is_plain);
    fits.then(|| text.to_lowercase()).ok_or("must be at most 100 letters, digits and hyphens")
}
