//! Coin prices, which the operator fixes or a worker fetches from price sources.
//!
//! A quote never waits for a source. It reads what each one last said, and [`judge`] decides
//! whether that can be trusted at that moment. No float touches a price.

mod judgement;
mod rate;
mod refresher;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_core::Clock;
use gangway_core::db::Database;
use gangway_core::outbound::Outbound;
use jiff::Timestamp;
use parking_lot::Mutex;

pub(crate) use self::judgement::Unpriced;
use self::judgement::{SourcePrice, judge};
pub(crate) use self::rate::Rate;
use self::refresher::Refresher;
use self::settings::Basis;
pub(crate) use self::settings::{KEYS, PRICE_CURRENCY, PriceSettings};
use self::sources::{PriceApi, Query, SourcePrices};

/// What is priced: a chain's own liquid token. All three have three decimals.
pub(crate) type Coin = gangway_graphene::Network;

type Result<T, E = gangway_core::db::DbError> = std::result::Result<T, E>;

/// The rates that this instance knows. Clones share them.
#[derive(Clone)]
pub(crate) struct Prices(Arc<Shared>);

struct Shared {
    settings: PriceSettings,
    db: Database,
    readings: Mutex<BTreeMap<Coin, BTreeMap<PriceApi, SourcePrice>>>,
}

impl Prices {
    pub(crate) fn new(settings: PriceSettings, db: Database) -> Self {
        Self(Arc::new(Shared { settings, db, readings: Mutex::default() }))
    }

    /// The rate of `coin`, from the prices that are already known. It sends no request.
    pub(crate) fn rate(&self, coin: Coin, now: Timestamp) -> Result<Rate, Unpriced> {
        match self.0.settings.coins.get(&coin).ok_or(Unpriced::NeverFetched)? {
            Basis::Fixed(rate) => Ok(*rate),
            Basis::Fetched(limits) => {
                let all = self.0.readings.lock();
                let readings = all.get(&coin).into_iter().flat_map(BTreeMap::values);
                judge(&readings.copied().collect::<Vec<_>>(), limits, now)
            }
        }
    }

    /// For `Job::local`. `None` if there is nothing to fetch.
    pub(crate) fn refresher(&self, outbound: Outbound, clock: Clock) -> Option<Refresher> {
        let has_work = !self.0.settings.queries.is_empty();
        has_work.then(|| Refresher::new(self.clone(), outbound, clock))
    }

    /// Stores new prices. An earlier price is kept until its source gives another.
    fn remember(&self, query: &Query, readings: &SourcePrices) {
        let mut all = self.0.readings.lock();
        for (coin, id) in &query.coins {
            if let Some(reading) = readings.get(id) {
                all.entry(*coin).or_default().insert(query.provider, *reading);
            }
        }
    }
}
