//! Coin prices, which the operator fixes or a worker fetches from price sources.
//!
//! A quote never waits for a source. It reads what each one last said, and [`judge`] decides
//! whether that can be trusted at that moment. No float touches a price.

mod settings;
#[cfg(test)]
mod tests;

use gangway_core::Clock;
use gangway_core::db::Database;
use gangway_core::outbound::Outbound;
use gangway_prices::{Decimal, Feed, Refresher, judge, query_table};
pub(crate) use gangway_prices::{Rate, Unpriced};
use jiff::Timestamp;

use self::settings::Basis;
pub(crate) use self::settings::{KEYS, PRICE_CURRENCY, PriceSettings};

/// What is priced: a chain's own liquid token. All three have three decimals.
pub(crate) type Coin = gangway_graphene::Network;

/// The rates that this instance knows.
pub(crate) struct Prices {
    settings: PriceSettings,
    db: Database,
    feed: Feed<Decimal>,
}

impl Prices {
    pub(crate) fn new(settings: PriceSettings, db: Database) -> Self {
        Self { feed: Feed::new(&settings.queries), settings, db }
    }

    /// The rate of `coin`, from the prices that are already known. It sends no request.
    pub(crate) fn rate(&self, coin: Coin, now: Timestamp) -> Result<Rate, Unpriced> {
        match self.settings.coins.get(&coin).ok_or(Unpriced::NeverFetched)? {
            Basis::Fixed(rate) => Ok(*rate),
            Basis::Fetched(limits) => {
                let reports = self.feed.prices(coin.coin().as_str());
                judge(&Vec::from_iter(reports.iter().map(|report| report.value)), limits, now)
            }
        }
    }

    /// For `Job::local`. `None` if there is nothing to fetch.
    pub(crate) fn refresher(&self, outbound: Outbound, clock: Clock) -> Option<Refresher<Decimal>> {
        let (has_work, table) =
            (!self.settings.queries.is_empty(), query_table!("join_price_queries"));
        has_work.then(|| Refresher::new(self.feed.clone(), self.db.clone(), table, outbound, clock))
    }
}
