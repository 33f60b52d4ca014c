//! Market's part of the kernel's `/health`, and its metrics.

use gangway_web::{Gauge, Reading};

use crate::features::state::MarketState;

pub(crate) fn read(market: &MarketState) -> Reading {
    let lag = market.lag();
    let reading = [
        ("market_indexed_block", "The last block that the routes show", lag.indexed_block),
        ("market_lag_blocks", "From that block to the head", lag.blocks),
    ]
    .into_iter()
    .fold(Reading::new(), |all, (name, help, it)| all.gauge(Gauge::new(name, help, f64::from(it))));
    match (market.is_caught_up(), lag.is_stale) {
        (false, _) => reading.degraded("the first catch-up has not ended"),
        (true, true) => reading.degraded("the index is behind the chain, or no quorum answers"),
        (true, false) => reading,
    }
}
