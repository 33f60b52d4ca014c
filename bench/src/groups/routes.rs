//! What Market's other routes, a rebuild and an import cost as one trader gets ten times as busy.

use std::time::Duration;

use anyhow::{Result, ensure};
use gangway_kernel::core::sql;
use tempfile::TempDir;

use crate::harness::market_chain::{MarketChain, RunningMarket, wait_for_book};
use crate::harness::node::index_through;
use crate::harness::service::Service;
use crate::harness::store::Store;
use crate::report::{self, grouped};

const LIGHT_TRADERS: u32 = 500;
const RUNS: usize = 15;
/// These keep their result for a few seconds, so only a first request shows its cost.
const KEPT: [&str; 3] =
    ["/v1/stats", "/v1/activity/volume", "/v1/orderbook/featured/clearing-price-history"];
/// `trader0` is the heavy trader.
const PATHS: [&str; 32] = [
    "/v1/conversations/trader0",
    "/v1/conversations/trader8",
    "/v1/orders/trader0/order-0/counterparties?limit=500",
    "/v1/chat-admission/trader8/trader0",
    "/v1/stranger-fee-quote/trader0",
    "/v1/blocks/trader0",
    "/v1/chat-read-state/trader0",
    "/v1/settings/trader0",
    "/v1/chat-folders/trader0",
    "/v1/accounts/trader0/feedback",
    "/v1/accounts/trader0/feedback-given",
    "/v1/accounts/trader8/feedback-given",
    "/v1/accounts/trader0/reputation-receipt",
    "/v1/accounts/trader8/reputation-receipt",
    "/v1/orders/trader0",
    "/v1/orders/trader0/order-0/views",
    "/v1/orderbook/featured",
    "/v1/orderbook/featured/bids?account=trader8",
    "/v1/operators",
    "/v1/operator-blocks/by-blocked/trader0",
    "/v1/instance",
    "/v1/instance/payment-methods",
    "/v1/listing-fee",
    "/v1/attestor-eligibility/trader0",
    "/v1/price/morphit-native/receipt",
    "/rss/orderbook.xml",
    "/rss/orderbook/by-asset/xmr.atom",
    "/rss/orderbook/by-account/trader0.json",
    "/rss/orderbook/by-account/trader8.json",
    "/rss/orderbook.xml?side=buy&fiat_currency=EUR&payment_methods=cash",
    "/rss/orderbook.xml?location_region=nowhere",
    "/rss/orderbook.xml?min_trades=1",
];

pub(crate) async fn measure(scales: &[u32]) -> Result<()> {
    let (mut runs, folder) = (Vec::new(), TempDir::new()?);
    let file = folder.path().join("log").display().to_string();
    for lights in scales.iter().map(|scale| scale * LIGHT_TRADERS) {
        let chain = MarketChain::around_one_trader(lights);
        export(&chain, &file).await?;
        for store in Store::BOTH {
            let store = store()?;
            let market = RunningMarket::start(&chain, &store).await?;
            market.service.stop().await?;
            let import = market.setup.time(&format!("market import {file}")).await?;
            let rebuild = market.setup.time("market rebuild").await?;
            chain.replay.move_to(chain.last_review_block, chain.last_review_block);
            let service = market.setup.without("HEAD_POLL_INTERVAL_MS").serve().await?;
            wait_for_book(&service, chain.last_review_block).await?;
            let times = [vec![import.time, rebuild.time], time_all(&service).await?].concat();
            runs.push((format!("{}, {}", store.engine(), grouped(lights)), times));
        }
    }
    runs.sort_by_key(|(name, _)| !name.starts_with("SQLite"));
    let once =
        ["market import", "market rebuild"].iter().chain(&KEPT).map(|it| format!("`{it}`, once"));
    let labels = Vec::from_iter(once.chain(PATHS.map(|path| format!("`{path}`"))));
    let labels = Vec::from_iter(labels.iter().map(String::as_str));
    report::times("Market with one heavy trader, by the number of light ones", &labels, &runs);
    Ok(())
}

/// Indexes the chain once, and writes its log to `file`.
async fn export(chain: &MarketChain, file: &str) -> Result<()> {
    let store = Store::sqlite()?;
    let market = RunningMarket::start(chain, &store).await?;
    index_through(&chain.replay, &market.db, chain.last_review_block).await?;
    let rejected = sql!("SELECT COUNT(*) FROM market_log WHERE reason IS NOT NULL");
    ensure!(market.db.read().await?.one::<u32>(rejected).await? == 0, "some ops were rejected");
    market.setup.run(&format!("market export {file}")).await.map(drop)
}

async fn time_all(service: &Service) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for (path, runs) in KEPT.map(|path| (path, 1)).into_iter().chain(PATHS.map(|path| (path, RUNS)))
    {
        times.push(service.time(path, "", runs).await?.0);
    }
    Ok(times)
}
