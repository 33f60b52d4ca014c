//! Where rates come from: the operator's word, or sources that a worker asks.
//!
//! A quote never waits for a source. It reads what each one last said, and [`judge`] decides
//! whether that can be trusted at that moment. No float touches a price.

mod decimal;
mod judgement;
mod rate;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::outbound::Outbound;
use gangway_core::worker::Worker;
use gangway_core::{Clock, async_trait};
use jiff::Timestamp;
use parking_lot::Mutex;

pub(crate) use self::judgement::Unpriced;
use self::judgement::{Reading, judge};
pub(crate) use self::rate::Rate;
use self::settings::Basis;
pub(crate) use self::settings::{KEYS, PriceSettings};
use self::sources::Provider;

/// The longest wait after a source has failed. Free plans allow about a call a minute.
const RETRY: Duration = Duration::from_secs(60);

/// What is priced: a chain's own liquid token. All three have three decimals.
pub(crate) type Coin = gangway_graphene::Network;

/// The rates that this instance knows. Clones share them.
#[derive(Clone)]
pub(crate) struct Prices(Arc<Shared>);

struct Shared {
    settings: PriceSettings,
    readings: Mutex<BTreeMap<Coin, BTreeMap<Provider, Reading>>>,
}

impl Prices {
    pub(crate) fn new(settings: PriceSettings) -> Self {
        Self(Arc::new(Shared { settings, readings: Mutex::default() }))
    }

    /// It asks no one. A coin that the settings were not read for has never been fetched.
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
        let has_work = !self.0.settings.sources.is_empty();
        has_work.then(|| Refresher { prices: self.clone(), outbound, clock })
    }
}

/// Asks every source. What one said before stands until it says something else, or is too old.
pub(crate) struct Refresher {
    prices: Prices,
    outbound: Outbound,
    clock: Clock,
}

#[async_trait]
impl Worker for Refresher {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let Shared { settings, readings } = &*self.prices.0;
        let (outbound, clock) = (&self.outbound, &self.clock);
        let asked = settings.sources.iter().map(|it| it.ask(&settings.currency, outbound, clock));
        let mut wait = settings.refresh_every;
        for (source, answers) in settings.sources.iter().zip(join_all(asked).await) {
            for (coin, answer) in answers {
                match answer {
                    Ok(reading) => {
                        readings.lock().entry(coin).or_default().insert(source.provider, reading);
                    }
                    Err(cause) => {
                        let source = source.provider.name();
                        tracing::warn!(source, %coin, %cause, "A source gave no price");
                        wait = wait.min(RETRY);
                    }
                }
            }
        }
        Ok(wait)
    }
}
