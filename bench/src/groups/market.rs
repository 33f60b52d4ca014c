//! Indexing a flood of orders, deriving the tables again, and serving the book while blocks arrive.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;

use crate::harness::market_chain::{MarketChain, RunningMarket, queries, wait_for_book};
use crate::harness::nginx::Nginx;
use crate::harness::node::index_through;
use crate::harness::service::Service;
use crate::harness::store::Store;
use crate::harness::wrk::{self, Load, LoadResult};
use crate::report::{self, Target, grouped, millis, per_second, rate, rounded};

const ORDERS: u32 = 10_000;
const BLOCK_INTERVAL: Duration = Duration::from_millis(500);
const FILTERS: [&[&str]; 5] = [
    &["", "side=buy"],
    &["", "asset=BTC", "asset=XMR"],
    &["", "fiat_currency=EUR", "fiat_currency=USD,MXN"],
    &["", "", "location_region=ERL", "min_trades=1"],
    &["", "", "payment_methods=cash,Wise"],
];

pub(crate) async fn measure(scales: &[u32], nginx: &Path) -> Result<()> {
    report::table("Market");
    let (mut indexings, mut rebuilds, mut loads) = (Vec::new(), Vec::new(), Vec::new());
    for orders in scales.iter().map(|scale| scale * ORDERS) {
        let (chain, store) = (MarketChain::new(orders), Store::sqlite()?);
        let mut indexer = RunningMarket::start(&chain, &store).await?;
        let started = Instant::now();
        index_through(&chain.replay, &indexer.db, chain.last_order_block).await?;
        let indexing = started.elapsed();
        wait_for_book(&indexer.service, chain.last_order_block).await?;
        indexings.push(indexer.service.cost(indexing)?);
        let (indexed, recovered) = (rate(orders, indexing), rate(orders, chain.recovery));
        let work = format!("Indexing {} paid orders", grouped(orders));
        report::row(
            &work,
            per_second(indexed),
            per_second(recovered),
            indexed / recovered,
            Target::AtLeast(0.4, "×"),
        );

        indexer.service.stop().await?;
        let rebuild = indexer.setup.time("market rebuild").await?;
        let rebuilt = rate(orders, rebuild.time);
        report::row(
            "Rebuilding them",
            per_second(rebuilt),
            per_second(indexed),
            rebuilt / indexed,
            Target::AtLeast(3.0, "×"),
        );
        rebuilds.push(rebuild);

        indexer.setup = indexer.setup.with("HEAD_POLL_INTERVAL_MS", 250).pinned();
        indexer.service = indexer.setup.serve().await?;
        indexer.fill(&chain).await?;
        let (bytes, [ours, theirs]) = load_the_book(&indexer.service, &chain, nginx).await?;
        let work =
            format!("`/v1/orderbook` at {} orders, {} KB a page", grouped(orders), bytes / 1_000);
        report::row(
            &work,
            ours,
            theirs,
            ours.per_second / theirs.per_second,
            Target::AtLeast(0.25, "×"),
        );
        let baseline = format!("{} ms", rounded(millis(theirs.p99)));
        report::row(
            "Its 99th percentile",
            "",
            baseline,
            millis(ours.p99),
            Target::AtMost(10.0, " ms"),
        );
        loads.push(
            indexer.service.cost(Duration::from_secs_f64(f64::from(orders) / ours.per_second))?,
        );
    }
    report::growth("Indexing", &indexings);
    report::growth("Rebuilding", &rebuilds);
    report::growth("A page for each order", &loads);
    Ok(())
}

/// The mean size of a page, how Market serves them all, and how nginx serves a file of that size.
async fn load_the_book(
    service: &Service,
    chain: &MarketChain,
    nginx: &Path,
) -> Result<(usize, [LoadResult; 2])> {
    let (paths, mut pages) = (&queries(&FILTERS), Vec::new());
    for path in paths {
        pages.extend(service.open(path, "").await?.bytes().await?);
    }
    pages.truncate(pages.len() / paths.len());
    let reply = service.open(&paths[0], "").await?;
    let nginx = Nginx::start(nginx, "/v1/orderbook", reply.headers(), &pages).await?;

    let (replay, first) = (chain.replay.clone(), chain.last_review_block);
    let _arrivals = JoinSet::from_iter([async move {
        for block in first..=replay.last_block() {
            replay.move_to(block, block);
            tokio::time::sleep(BLOCK_INTERVAL).await;
        }
    }]);
    let load = |address, process| Load { address, process, paths, cookies: "" };
    let served =
        wrk::compare(load(service.address, service.id), load(nginx.address, nginx.id)).await?;
    wait_for_book(service, first + 20).await?;
    Ok((pages.len(), served))
}
