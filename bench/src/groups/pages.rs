//! What one of Market's pages costs as the book grows.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::harness::market_chain::{MarketChain, RunningMarket, queries, wait_for_book};
use crate::harness::service::Service;
use crate::harness::store::Store;
use crate::options::size;
use crate::report::{self, grouped, median};

const ORDERS: u32 = 10_000;
const RUNS: usize = 9;
/// Each filter is absent, or matches many orders, or few or none.
const FILTERS: [&[&str]; 6] = [
    &["", "side=sell"],
    &["", "asset=XMR", "asset=DOGE"],
    &["", "fiat_currency=USD,EUR", "fiat_currency=JPY"],
    &["", "location_region=a", "location_region=berlin", "location_region=berlima"],
    &["", "payment_methods=bank_transfer", "payment_methods=pix"],
    &["", "min_trades=1", "min_trades=50"],
];
const BOOK: [&str; 3] = [
    "`/v1/orderbook`, the middle one of the combinations that find orders",
    "The slowest combination",
    "The slowest second page",
];
const OTHERS: [(&str, &str); 5] = [
    ("An account's orders", "/v1/orders/trader8"),
    ("Its reviews", "/v1/accounts/trader8/feedback"),
    ("A conversation", "/v1/chat/trader8/buyer8"),
    ("`/market`", "/market?asset=XMR&sort=rating"),
    ("A trader's page", "/market/traders/trader8"),
];

pub(crate) async fn measure(scales: &[u32]) -> Result<()> {
    let mut runs = Vec::new();
    for orders in scales.iter().map(|scale| scale * size(ORDERS)) {
        let chain = MarketChain::new(orders);
        for store in Store::BOTH {
            let store = store()?;
            let indexer = RunningMarket::start(&chain, &store).await?;
            indexer.fill(&chain).await?;
            let (setup, _node) = indexer.stop_when_full(&chain).await?;
            let service = setup.serve().await?;
            wait_for_book(&service, chain.last_review_block).await?;
            runs.push((
                format!("{}, {}", store.engine(), grouped(orders)),
                time_all(&service).await?,
            ));
        }
    }
    runs.sort_by_key(|(name, _)| !name.starts_with("SQLite"));
    report::times("Market's pages", &[&BOOK[..], &OTHERS.map(|(label, _)| label)].concat(), &runs);
    Ok(())
}

async fn time_all(service: &Service) -> Result<Vec<Duration>> {
    let (mut firsts, mut fruitful, mut seconds) = (Vec::new(), Vec::new(), Vec::new());
    for path in queries(&FILTERS) {
        let (time, page) = service.time(&path, RUNS).await?;
        let page: Value = serde_json::from_str(&page)?;
        firsts.push(time);
        fruitful.extend(page["items"].get(0).map(|_| time));
        if let Some(cursor) = page["next_cursor"].as_str() {
            seconds.push(service.time(&format!("{path}&cursor={cursor}"), RUNS).await?.0);
        }
    }
    let slowest = |times: &[Duration]| times.iter().copied().max().context("there is no such page");
    let mut times = vec![median(fruitful), slowest(&firsts)?, slowest(&seconds)?];
    for (_, path) in OTHERS {
        let (time, page) = service.time(path, 10 * RUNS).await?;
        ensure!(page.contains("trader"), "{path} is empty");
        times.push(time);
    }
    Ok(times)
}
