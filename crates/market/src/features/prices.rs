//! Coin prices and fiat rates, for clients to show. They decide no verdict.
//!
//! A worker asks the sources, and then makes one price for each coin and one table of rates from
//! those that answered. If none did, the last result stays, and in time becomes stale.

mod diagnostics;
mod native;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::DbError;
use gangway_core::worker::{Job, Worker};
use gangway_core::{Timestamp, async_trait};
use gangway_prices::sources::BLURT_PRICE_FEED;
use gangway_prices::{Feed, Refresher, Report, SourcePrice, blend, query_table};
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, State, TypedJson};
use parking_lot::RwLock;
use serde::Serialize;

use super::memo::Memo;
use super::{Feature, MarketState, Wiring};
use crate::log::table;
use crate::protocol::http;
use crate::protocol::rates::BUILT_IN_RATES;
use crate::protocol::wire::Time;
use crate::settings::prices::{Coin, PriceSettings};

pub(super) const FEATURE: Feature =
    Feature { tables: &[table!(local "market_price_queries")], ops: &[], hooks: None, serve };

const RATE_TOLERANCE: f64 = 0.02;
/// Rates are stale after this many intervals.
const RATE_LIFETIME: u32 = 3;

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring
        .routes([http::lookup("/v1/fx", rates).summary("What a US dollar buys of each currency")]);
    let route = http::lookup("/v1/price/morphit-native/receipt", native::receipt)
        .query::<native::Asked>()
        .summary("An asset's price from recent orders, and how it was found");
    wiring.add(Memo::new(&wiring.market), [route]);
    let market = wiring.market.clone();
    let MarketState { settings, db, clock, .. } = &*market;
    if settings.prices.has_prices || settings.prices.has_rates {
        let outbound = wiring.context.outbound.through(settings.http.proxy.as_ref());
        let (outbound, feed) = (outbound.map_err(Fatal::startup)?, market.prices.feed.clone());
        let table = query_table!("market_price_queries");
        let refresher = Refresher::new(feed, db.clone(), table, outbound, clock.clone());
        let updater = PriceUpdater { market, refresher, orders_read_at: BTreeMap::new() };
        wiring.job(Job::local("market.prices", updater));
    }
    Ok(())
}

/// The latest results. Each is absent until it is first found.
pub(crate) struct Prices {
    feed: Feed<f64>,
    coins: RwLock<BTreeMap<Coin, Price>>,
    rates: RwLock<Option<Rates>>,
}

impl Prices {
    pub(super) fn new(settings: &PriceSettings) -> Self {
        let feed = Feed::new(&settings.queries);
        Self { feed, coins: RwLock::default(), rates: RwLock::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Price {
    value: f64,
    source: &'static str,
    fresh_until: Timestamp,
}

/// BLURT's price, as `/v1/health` shows it.
#[derive(Serialize, ToSchema)]
#[schema(as = market::PriceFeed)]
pub(crate) struct PriceFeedHealth {
    enabled: bool,
    #[serde(flatten)]
    #[schema(schema_with = crate::protocol::wire::optional_fields::<ShownPrice>)]
    price: Option<ShownPrice>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Price)]
struct ShownPrice {
    blurt_fiat: f64,
    denomination_fiat: String,
    source: &'static str,
    stale: bool,
}

impl MarketState {
    /// The price of `coin`, unless it is stale or the feed is off.
    pub(super) fn fresh_price(&self, coin: Coin) -> Option<f64> {
        let price = self.price(coin);
        (self.clock.now() <= price.fresh_until).then_some(price.value)
    }

    pub(crate) fn price_feed_health(&self) -> PriceFeedHealth {
        let (settings, price) = (&self.settings.prices, self.price(Coin::Blurt));
        let price = settings.has_prices.then(|| ShownPrice {
            blurt_fiat: price.value,
            denomination_fiat: settings.fiat.clone(),
            source: price.source,
            stale: self.clock.now() > price.fresh_until,
        });
        PriceFeedHealth { enabled: settings.has_prices, price }
    }

    fn rates(&self) -> Rates {
        let rates = self.prices.rates.read().clone().unwrap_or_else(Rates::built_in);
        let fresh_until = rates.updated_at.0 + self.settings.prices.rate_interval * RATE_LIFETIME;
        Rates { stale: self.clock.now() > fresh_until, ..rates }
    }

    fn price(&self, coin: Coin) -> Price {
        let value = self.settings.prices.floors[coin as usize];
        let floor = Price { value, source: "static_floor", fresh_until: Timestamp::MIN };
        self.prices.coins.read().get(&coin).copied().unwrap_or(floor)
    }
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = market::Rates)]
struct Rates {
    base: &'static str,
    rates: BTreeMap<String, f64>,
    /// The names of the sources, joined by `+`.
    source: String,
    stale: bool,
    updated_at: Time,
    currency_count: usize,
}

impl Rates {
    fn new(mut rates: BTreeMap<String, f64>, source: String, updated_at: Timestamp) -> Self {
        rates.insert("USD".to_owned(), 1.0);
        let (currency_count, updated_at) = (rates.len(), Time(updated_at));
        Self { base: "USD", rates, source, stale: false, updated_at, currency_count }
    }

    fn built_in() -> Self {
        let rates = BUILT_IN_RATES.map(|(code, rate)| (code.to_owned(), rate));
        Self::new(rates.into(), "static_table".to_owned(), Timestamp::UNIX_EPOCH)
    }

    /// Blends the tables of the sources that answered when they were last asked.
    fn from_sources(mut reports: Vec<Report<BTreeMap<String, SourcePrice<f64>>>>) -> Option<Self> {
        reports.retain(|report| !report.is_failing);
        let entries = || reports.iter().flat_map(|report| &report.value);
        let updated_at = entries().map(|(_, rate)| rate.as_of).max()?;
        let mut by_code = BTreeMap::<&str, Vec<f64>>::new();
        entries().for_each(|(code, rate)| by_code.entry(code).or_default().push(rate.price));
        let rates = by_code
            .into_iter()
            .filter_map(|(code, rates)| Some((code.to_owned(), blend(&rates, RATE_TOLERANCE)?)));
        let source = Vec::from_iter(reports.iter().map(|report| report.source)).join("+");
        Some(Self::new(rates.collect(), source, updated_at))
    }
}

async fn rates(State(market): State<Arc<MarketState>>) -> Result<TypedJson<Rates>, Error> {
    if !market.settings.prices.has_rates {
        return Err(Error::not_found().message("This instance fetches no fiat rates."));
    }
    Ok(TypedJson(market.rates()))
}

impl Price {
    /// The price from BLURT's own feed, or else the blend of the markets. Only the sources that
    /// answered when they were last asked count.
    fn from_sources(
        mut reports: Vec<Report<SourcePrice<f64>>>,
        settings: &PriceSettings,
    ) -> Option<Self> {
        reports.retain(|report| !report.is_failing);
        let mut source = "external_avg";
        if let Some(own) = reports.iter().find(|report| report.source == BLURT_PRICE_FEED.name) {
            (source, reports) = (own.source, vec![own.clone()]);
        }
        let values = Vec::from_iter(reports.iter().map(|report| report.value.price));
        // This is two intervals, unless a quota slows the source down.
        let ends = reports.iter().map(|it| it.value.as_of + it.interval + settings.price_interval);
        Some(Self {
            value: blend(&values, settings.outlier_tolerance)?,
            source,
            fresh_until: ends.max()?,
        })
    }
}

struct PriceUpdater {
    market: Arc<MarketState>,
    refresher: Refresher<f64>,
    /// When each coin's price was last sought in the orders.
    orders_read_at: BTreeMap<Coin, Timestamp>,
}

#[async_trait]
impl Worker for PriceUpdater {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let wait = self.refresher.step().await?;
        let market = self.market.clone();
        let MarketState { settings, prices, .. } = &*market;
        if let Some(rates) = Rates::from_sources(prices.feed.rates()) {
            *prices.rates.write() = Some(rates);
        }
        for coin in Coin::ALL.into_iter().filter(|_| settings.prices.has_prices) {
            let price =
                match Price::from_sources(prices.feed.prices(coin.as_str()), &settings.prices) {
                    Some(price) => Some(price),
                    None => self.price_from_orders(coin).await?,
                };
            prices.coins.write().extend(price.map(|price| (coin, price)));
        }
        Ok(wait.min(settings.prices.price_interval))
    }
}

impl PriceUpdater {
    /// Looks at most once in each interval.
    async fn price_from_orders(&mut self, coin: Coin) -> Result<Option<Price>, DbError> {
        let (settings, now) = (&self.market.settings.prices, self.market.clock.now());
        let is_recent = |&at: &Timestamp| (at..at + settings.price_interval).contains(&now);
        if !settings.falls_back_on_orders
            || !self.market.is_caught_up()
            || self.orders_read_at.get(&coin).is_some_and(is_recent)
        {
            return Ok(None);
        }
        let value = native::price(&self.market, coin.as_str(), now).await?;
        self.orders_read_at.insert(coin, now);
        let fresh_until = now + settings.price_interval * 2;
        let value = value.filter(|value| coin.band().contains(value));
        Ok(value.map(|value| Price { value, source: "morphit_native", fresh_until }))
    }
}
