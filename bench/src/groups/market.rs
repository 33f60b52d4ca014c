//! Indexing a flood of orders, deriving the tables again, and serving the book while blocks arrive.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;

use crate::harness::market_chain::{MarketChain, RunningMarket, queries, wait_for_book};
use crate::harness::node::index_through;
use crate::harness::request::Request;
use crate::harness::service::Service;
use crate::harness::store::Store;
use crate::harness::wrk::{AgainstNginx, Rounds};
use crate::options::size;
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

pub(crate) async fn measure(scales: &[u32]) -> Result<()> {
    report::table("Market");
    let (mut indexings, mut rebuilds, mut loads) = (Vec::new(), Vec::new(), Vec::new());
    for orders in scales.iter().map(|scale| scale * size(ORDERS)) {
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
        let book @ AgainstNginx { bytes, ours, theirs } =
            load_the_book(&indexer.service, &chain).await?;
        let work =
            format!("`/v1/orderbook` at {} orders, {} KB a page", grouped(orders), bytes / 1_000);
        report::row(&work, ours, theirs, book.ratio(), Target::AtLeast(0.25, "×"));
        let baseline = format!("{} ms", rounded(millis(theirs.p99)));
        report::row(
            "Its 99th percentile",
            "",
            baseline,
            millis(ours.p99),
            Target::AtMost(10.0, " ms"),
        );
        let load =
            indexer.service.cost(Duration::from_secs_f64(f64::from(orders) / ours.per_second))?;
        if loads.is_empty() {
            let [indexing, serving] = [indexings[0].megabytes, load.megabytes];
            let both = format!("{indexing:.0} MB indexing, {serving:.0} MB serving");
            report::row(
                "Peak memory",
                both,
                "",
                indexing.max(serving),
                Target::AtMost(60.0, " MB"),
            );
        }
        loads.push(load);
    }
    report::growth("Indexing", &indexings);
    report::growth("Rebuilding", &rebuilds);
    report::growth("A page for each order", &loads);
    Ok(())
}

/// Asks for every mix of the filters, while blocks arrive.
async fn load_the_book(service: &Service, chain: &MarketChain) -> Result<AgainstNginx> {
    let (replay, first) = (chain.replay.clone(), chain.last_review_block);
    let _arrivals = JoinSet::from_iter([async move {
        for block in first..=replay.last_block() {
            replay.move_to(block, block);
            tokio::time::sleep(BLOCK_INTERVAL).await;
        }
    }]);
    let requests = queries(&FILTERS).into_iter().map(|path| Request::get(path).compressed());
    let book = AgainstNginx::measure(service, &Vec::from_iter(requests), Rounds::LONG).await?;
    wait_for_book(service, first + 20).await?;
    Ok(book)
}
