//! The settings for coin prices and fiat rates, and the queries that follow from them.

use std::ops::RangeInclusive;
use std::time::Duration;

use gangway_chain::SOCKS_PROXY;
use gangway_core::config::{Config, Secret, Setting, parse_list};
use gangway_prices::sources::{self, Source};
use gangway_prices::{Endpoint, Query, Schedule, USUAL_INTERVAL, interval_within, parse_url};
use url::Url;

use super::or_none;
use crate::protocol::text::{is_lower_alphanumeric, is_made_of};

gangway_core::settings! {
    pub(crate) const KEYS;
    /// Whether to fetch the prices of BLURT, BTC and XMR.
    MARKET_PRICE_FEED_ENABLED: bool = true;
    /// Whether to fetch fiat rates, and to convert a free first order's minimum to USD.
    pub(super) MARKET_FX_FEED_ENABLED: bool = true;
    /// The currency that coin prices are in.
    MARKET_PRICE_FEED_DENOMINATION_FIAT: String = "USD",
        with |text| currency_code(text).ok_or("must be 3 to 8 letters, such as USD");
    /// BLURT's price in health until a source answers.
    MARKET_PRICE_FEED_STATIC_FLOOR: f64 = 0.001, in 1e-12..=1e12;
    /// The same for BTC.
    MARKET_PRICE_FEED_BTC_STATIC_FLOOR: f64 = 64_700, in 1e-12..=1e12;
    /// The same for XMR.
    MARKET_PRICE_FEED_XMR_STATIC_FLOOR: f64 = 333, in 1e-12..=1e12;
    /// How often prices are fetched. Unset, every 300000, or as a source's free plan allows.
    MARKET_PRICE_REFRESH_INTERVAL_MS: u64, in 10..=86_400_000;
    /// How often rates are fetched.
    MARKET_FX_REFRESH_INTERVAL_MS: u64 = 3_600_000, in 10..=604_800_000;
    /// How long a source of rates may take.
    MARKET_FX_FETCH_TIMEOUT_MS: u64 = 5_000, in 1..=120_000;
    /// The share by which a price may differ from the median and still count.
    MARKET_PRICE_OUTLIER_TOLERANCE: f64 = 0.05, in 0.0..=1.0;
    /// The largest response that a source may send.
    MARKET_PRICE_FETCH_MAX_BODY_BYTES: usize = 65_536, in 1..=16_777_216;
    /// Whether to take a price from recent orders when no source gives one.
    MARKET_PRICE_FEED_NATIVE_ENABLED: bool = false;
    /// The lowest price that orders may give.
    MARKET_PRICE_FEED_NATIVE_PLAUSIBLE_MIN: f64 = 0.0001, in 0.0..=1e12;
    /// The highest price that orders may give.
    MARKET_PRICE_FEED_NATIVE_PLAUSIBLE_MAX: f64 = 0.1, in 0.0..=1e12;
    /// The coins that stand for a dollar in orders, or none.
    MARKET_PRICE_FEED_STABLECOIN_KEYS: Vec<String> = "usdt,usdc,dai",
        with |text| or_none(text, stablecoins);
    /// The preferred source of BLURT's price. Here and in the URLs below, none skips the source.
    MARKET_BLURT_PRICE_FEED_URL: Option<Url> = "https://api.blurt.blog/price_info", with url;
    /// CoinGecko.
    MARKET_COINGECKO_BASE_URL: Option<Url> = "https://api.coingecko.com/api/v3", with url;
    /// CoinPaprika.
    MARKET_COINPAPRIKA_BASE_URL: Option<Url> = "https://api.coinpaprika.com/v1", with url;
    /// Kraken.
    MARKET_KRAKEN_BASE_URL: Option<Url> = "https://api.kraken.com/0/public", with url;
    /// CryptoCompare.
    MARKET_CRYPTOCOMPARE_BASE_URL: Option<Url> = "https://min-api.cryptocompare.com", with url;
    /// Binance.
    MARKET_BINANCE_BASE_URL: Option<Url> = "https://api.binance.com", with url;
    /// Coinbase.
    MARKET_COINBASE_BASE_URL: Option<Url> = "https://api.exchange.coinbase.com", with url;
    /// OKX.
    MARKET_OKX_BASE_URL: Option<Url> = "https://www.okx.com", with url;
    /// Bybit.
    MARKET_BYBIT_BASE_URL: Option<Url> = "https://api.bybit.com", with url;
    /// CoinLore.
    MARKET_COINLORE_BASE_URL: Option<Url> = "https://api.coinlore.net", with url;
    /// CoinCap.
    MARKET_COINCAP_BASE_URL: Option<Url> = "https://rest.coincap.io/v3", with url;
    /// Messari.
    MARKET_MESSARI_BASE_URL: Option<Url> = "https://data.messari.io", with url;
    /// A key for CoinGecko's paid plan.
    MARKET_COINGECKO_API_KEY: Secret [secret], with Endpoint::parse_key;
    /// A key for CryptoCompare.
    MARKET_CRYPTOCOMPARE_API_KEY: Secret [secret], with Endpoint::parse_key;
    /// CoinCap is asked only with a key.
    MARKET_COINCAP_API_KEY: Secret [secret], with Endpoint::parse_key;
    /// Messari is asked only with a key.
    MARKET_MESSARI_API_KEY: Secret [secret], with Endpoint::parse_key;
    /// Frankfurter, for rates.
    MARKET_FX_FRANKFURTER_BASE_URL: Option<Url> = "https://api.frankfurter.dev/v1", with url;
    /// ExchangeRate-API, for rates.
    MARKET_FX_ER_API_BASE_URL: Option<Url> = "https://open.er-api.com/v6", with url;
    /// currency-api, for rates.
    MARKET_FX_CURRENCY_API_BASE_URL: Option<Url> =
        "https://cdn.jsdelivr.net/npm/@fawazahmed0/currency-api@latest/v1", with url;
}

type UrlSetting = Setting<Option<Url>, true>;

/// Each source, with the settings of its URL and its key.
const PRICE_SOURCES: &[(&Source, UrlSetting, Option<Setting<Secret>>)] = &[
    (&sources::BLURT_PRICE_FEED, MARKET_BLURT_PRICE_FEED_URL, None),
    (&sources::COINGECKO, MARKET_COINGECKO_BASE_URL, Some(MARKET_COINGECKO_API_KEY)),
    (&sources::COINPAPRIKA, MARKET_COINPAPRIKA_BASE_URL, None),
    (&sources::KRAKEN, MARKET_KRAKEN_BASE_URL, None),
    (&sources::CRYPTOCOMPARE, MARKET_CRYPTOCOMPARE_BASE_URL, Some(MARKET_CRYPTOCOMPARE_API_KEY)),
    (&sources::BINANCE, MARKET_BINANCE_BASE_URL, None),
    (&sources::COINBASE, MARKET_COINBASE_BASE_URL, None),
    (&sources::OKX, MARKET_OKX_BASE_URL, None),
    (&sources::BYBIT, MARKET_BYBIT_BASE_URL, None),
    (&sources::COINLORE, MARKET_COINLORE_BASE_URL, None),
    (&sources::COINCAP, MARKET_COINCAP_BASE_URL, Some(MARKET_COINCAP_API_KEY)),
    (&sources::MESSARI, MARKET_MESSARI_BASE_URL, Some(MARKET_MESSARI_API_KEY)),
];

const RATE_SOURCES: &[(&Source, UrlSetting)] = &[
    (&sources::FRANKFURTER, MARKET_FX_FRANKFURTER_BASE_URL),
    (&sources::ER_API, MARKET_FX_ER_API_BASE_URL),
    (&sources::CURRENCY_API, MARKET_FX_CURRENCY_API_BASE_URL),
];

const PRICE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_STABLECOINS: usize = 16;

/// A coin that has a price. Its word is its ticker.
#[gangway_core::word_enum("UPPERCASE")]
pub(crate) enum Coin {
    Blurt,
    Btc,
    Xmr,
}

impl Coin {
    /// A price outside this range is dropped, whatever the currency.
    pub(crate) fn band(self) -> RangeInclusive<f64> {
        match self {
            Self::Blurt => 0.0001..=0.1,
            Self::Btc => 1_000.0..=1e7,
            Self::Xmr => 1.0..=1e5,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PriceSettings {
    pub has_prices: bool,
    pub has_rates: bool,
    /// The currency of the coins' prices.
    pub fiat: String,
    /// In the order of [`Coin::ALL`].
    pub floors: [f64; 3],
    pub price_interval: Duration,
    pub rate_interval: Duration,
    pub outlier_tolerance: f64,
    pub falls_back_on_orders: bool,
    /// The plausible prices from orders, as the operator gave them. It may be empty.
    pub envelope: RangeInclusive<f64>,
    /// In lower case, in the operator's order.
    pub stablecoins: Vec<String>,
    /// The queries of the feeds that are on.
    pub queries: Vec<Query>,
}

impl PriceSettings {
    pub(super) fn read(config: &mut Config) -> Self {
        let interval = MARKET_PRICE_REFRESH_INTERVAL_MS.read(config).map(Duration::from_millis);
        let floors = [
            MARKET_PRICE_FEED_STATIC_FLOOR,
            MARKET_PRICE_FEED_BTC_STATIC_FLOOR,
            MARKET_PRICE_FEED_XMR_STATIC_FLOOR,
        ];
        let mut settings = Self {
            has_prices: MARKET_PRICE_FEED_ENABLED.read(config),
            has_rates: MARKET_FX_FEED_ENABLED.read(config),
            fiat: MARKET_PRICE_FEED_DENOMINATION_FIAT.read(config),
            floors: floors.map(|floor| floor.read(config)),
            price_interval: interval.unwrap_or(USUAL_INTERVAL),
            rate_interval: Duration::from_millis(MARKET_FX_REFRESH_INTERVAL_MS.read(config)),
            outlier_tolerance: MARKET_PRICE_OUTLIER_TOLERANCE.read(config),
            falls_back_on_orders: MARKET_PRICE_FEED_NATIVE_ENABLED.read(config),
            envelope: MARKET_PRICE_FEED_NATIVE_PLAUSIBLE_MIN.read(config)
                ..=MARKET_PRICE_FEED_NATIVE_PLAUSIBLE_MAX.read(config),
            stablecoins: MARKET_PRICE_FEED_STABLECOIN_KEYS.read(config),
            queries: Vec::new(),
        };
        if settings.has_prices {
            settings.add_price_queries(config, interval);
        }
        if settings.has_rates {
            settings.add_rate_queries(config);
        }
        settings
    }

    /// The operator's `interval` is used even if it exceeds a source's free plan.
    fn add_price_queries(&mut self, config: &mut Config, interval: Option<Duration>) {
        // A proxy needs longer, and has a time limit of its own.
        let timeout = (!SOCKS_PROXY.is_set(config)).then_some(PRICE_TIMEOUT);
        for (source, url, key) in PRICE_SOURCES {
            let interval = interval.unwrap_or_else(|| free_interval(config, source));
            let api_key = key.as_ref().and_then(|key| key.read(config));
            let is_usable = (api_key.is_some() || !source.needs_key)
                && (self.fiat == "USD" || !source.is_usd_only);
            let Some(endpoint) = endpoint(config, source, url, interval).filter(|_| is_usable)
            else {
                continue;
            };
            let endpoint = Endpoint { api_key, timeout, ..endpoint };
            for &(ticker, id) in source.coins {
                let mut query = endpoint.query(&[(ticker, id.to_owned())], &self.fiat);
                query.plausible = ticker.parse().ok().map(Coin::band);
                self.queries.push(query);
            }
        }
    }

    fn add_rate_queries(&mut self, config: &mut Config) {
        let timeout = Some(Duration::from_millis(MARKET_FX_FETCH_TIMEOUT_MS.read(config)));
        for (source, url) in RATE_SOURCES {
            let endpoint = endpoint(config, source, url, self.rate_interval);
            self.queries.extend(endpoint.map(|it| Endpoint { timeout, ..it }.query(&[], "USD")));
        }
    }
}

/// `None` if the operator has turned the source off. One that fails is asked at its usual pace,
/// because the price is made anew in every round.
fn endpoint(
    config: &mut Config,
    source: &'static Source,
    url: &UrlSetting,
    interval: Duration,
) -> Option<Endpoint> {
    let max_reply_bytes = MARKET_PRICE_FETCH_MAX_BODY_BYTES.read(config);
    let schedule = Schedule { interval, slowest: interval };
    let endpoint = Endpoint::new(source, url.read(config)?.into(), schedule);
    Some(Endpoint { max_reply_bytes, ..endpoint })
}

/// The usual interval, or a longer one if the source's free plan needs it.
///
/// A source that `PRICE_SOURCES` names also prices this site's payments, which may use nine tenths
/// of the plan. Market then keeps within the last tenth.
fn free_interval(config: &Config, source: &Source) -> Duration {
    let for_payments = config.env().get("PRICE_SOURCES").unwrap_or_default().to_lowercase();
    let share = if for_payments.contains(source.name) { 10 } else { 1 };
    let free = source.monthly_calls.map(|calls| interval_within(calls / share, source.coins.len()));
    free.unwrap_or_default().max(USUAL_INTERVAL)
}

/// A currency's code in capitals, if `text` is one.
pub(crate) fn currency_code(text: &str) -> Option<String> {
    is_made_of(text, 3..=8, |c| c.is_ascii_alphabetic()).then(|| text.to_ascii_uppercase())
}

fn url(text: &str) -> Result<Option<Url>, &'static str> {
    or_none(text, |text| parse_url(text).map(Some))
}

fn stablecoins(text: &str) -> Result<Vec<String>, String> {
    let mut coins = Vec::new();
    for coin in parse_list::<String>(&text.to_lowercase())? {
        if !is_made_of(&coin, 1..=16, is_lower_alphanumeric) || coins.len() == MAX_STABLECOINS {
            return Err(format!("must be at most {MAX_STABLECOINS} tickers, such as usdt,usdc"));
        }
        if !coins.contains(&coin) {
            coins.push(coin);
        }
    }
    Ok(coins)
}

#[cfg(test)]
mod tests {
    use gangway_core::config::Env;

    use super::*;

    /// The seconds between two requests for one coin, if the source is asked at all.
    fn interval_of(source: &str, settings: &[(&str, &str)]) -> Option<u64> {
        let mut config = Config::new(Env::from_iter(settings.iter().copied()));
        let queries = PriceSettings::read(&mut config).queries;
        let query = queries.iter().find(|query| query.endpoint.source.name == source)?;
        Some(query.endpoint.schedule.interval.as_secs())
    }

    #[test]
    fn each_source_keeps_within_its_free_plan_and_leaves_payments_their_share() {
        assert_eq!(interval_of("kraken", &[]), Some(300));
        assert_eq!(interval_of("frankfurter", &[]), Some(3_600));
        assert_eq!(interval_of("coinpaprika", &[]), Some(450));
        assert_eq!(interval_of("coinpaprika", &[("PRICE_SOURCES", "CoinPaprika")]), Some(4_470));
        let chosen = [("MARKET_PRICE_REFRESH_INTERVAL_MS", "60000")];
        assert_eq!(interval_of("coinpaprika", &chosen), Some(60));
    }

    #[test]
    fn a_source_is_not_asked_without_its_key_its_url_or_its_currency() {
        assert_eq!(interval_of("coincap", &[]), None);
        assert_eq!(interval_of("coincap", &[("MARKET_COINCAP_API_KEY", "key")]), Some(300));
        assert_eq!(interval_of("okx", &[("MARKET_OKX_BASE_URL", "None")]), None);
        let in_euros = [("MARKET_PRICE_FEED_DENOMINATION_FIAT", "eur")];
        assert_eq!(["okx", "coingecko"].map(|it| interval_of(it, &in_euros)), [None, Some(300)]);
    }
}
