//! What each source of prices and rates last said, for health's diagnostics.

use gangway_prices::sources::Source;
use gangway_prices::{Report, SourcePrice, median};
use serde_json::{Value, json};

use super::RATE_TOLERANCE;
use crate::features::MarketState;
use crate::settings::prices::Coin;

impl MarketState {
    pub(crate) fn price_sources(&self) -> Value {
        let coins = Coin::ALL.into_iter().filter(|_| self.settings.prices.has_prices);
        let crypto = coins.map(|coin| (coin.as_str(), self.coin_sources(coin)));
        json!({ "fx": self.rate_sources(), "crypto": Value::from_iter(crypto) })
    }

    fn coin_sources(&self, coin: Coin) -> Value {
        let (price, reports) = (self.price(coin), self.prices.feed.prices(coin.as_str()));
        let values = reports.iter().filter(|it| !it.is_failing).map(|it| it.value.price).collect();
        let lists_it = |source: &Source| source.coins.iter().any(|it| it.0 == coin.as_str());
        json!({
            "source": price.source,
            "stale": self.clock.now() > price.fresh_until,
            "outlier_rejected": price.source == "external_avg"
                && has_outlier(values, self.settings.prices.outlier_tolerance),
            "sources": self.describe_sources(lists_it, &reports, |price| Some(price)),
        })
    }

    /// A source's price is its rate for the euro, which every usable table has.
    fn rate_sources(&self) -> Value {
        if !self.settings.prices.has_rates {
            return json!({ "enabled": false });
        }
        let (rates, reports) = (self.rates(), self.prices.feed.rates());
        let usable = Vec::from_iter(reports.iter().filter(|report| !report.is_failing));
        let is_disputed = |code: &String| {
            let values = usable.iter().filter_map(|it| Some(it.value.get(code)?.price));
            has_outlier(values.collect(), RATE_TOLERANCE)
        };
        let gives_rates = |source: &Source| source.coins.is_empty();
        json!({
            "enabled": true,
            "source": rates.source,
            "stale": rates.stale,
            "live_currency_count": self.prices.rates.read().as_ref().map_or(0, |it| it.currency_count),
            "outlier_rejected": rates.rates.keys().any(is_disputed),
            "contributing": Value::from_iter(usable.iter().map(|report| report.source)),
            "sources": self.describe_sources(gives_rates, &reports, |table| table.get("EUR")),
        })
    }

    /// One item for each source that is asked and `is_wanted`, even if it has never answered.
    fn describe_sources<T>(
        &self,
        is_wanted: impl Fn(&Source) -> bool,
        reports: &[Report<T>],
        price_in: impl Fn(&T) -> Option<&SourcePrice<f64>>,
    ) -> Value {
        let asked = self.settings.prices.queries.iter().map(|query| query.endpoint.source);
        let mut names = Vec::from_iter(asked.filter(|it| is_wanted(it)).map(|it| it.name));
        names.dedup();
        let describe = |name| {
            let report = reports.iter().find(|report| report.source == name);
            let last = report.and_then(|report| price_in(&report.value));
            json!({
                "name": name,
                "ok": report.is_some_and(|report| !report.is_failing),
                "last_ok_age_s": last.map(|it| self.seconds_since(it.as_of)),
                "price": last.map(|it| it.price),
            })
        };
        names.into_iter().map(describe).collect()
    }
}

fn has_outlier(values: Vec<f64>, tolerance: f64) -> bool {
    let is_far = |middle: f64| values.iter().any(|it| (it - middle).abs() / middle > tolerance);
    median(values.clone()).is_some_and(is_far)
}
