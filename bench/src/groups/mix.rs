//! Indexing and rebuilding a mix of all of Morphit's ops, on both databases.

use std::time::Instant;

use anyhow::Result;

use crate::harness::market_chain::{MarketChain, RunningMarket};
use crate::harness::mixed_chain::{self, KINDS_OF_OP, Partners};
use crate::harness::node::index_through;
use crate::harness::store::Store;
use crate::options::size;
use crate::report::{self, Target, grouped, per_second, rate};

const TRADERS: u32 = 2_500;
/// Each work, with the ops a second that it must reach on SQLite.
const WORKS: [(&str, f64); 2] = [("Indexing", 10_000.0), ("Rebuilding", 30_000.0)];

pub(crate) async fn measure() -> Result<()> {
    report::table(&format!("A mix of all {KINDS_OF_OP} ops"));
    let chain = MarketChain::mixed(size(TRADERS), Partners::Neighbours);
    let (ops, on_sqlite) = rates(&chain, &Store::sqlite()?).await?;
    for ((work, least), ours) in WORKS.into_iter().zip(on_sqlite) {
        let work = format!("{work} {} ops on SQLite", grouped(ops));
        report::row(&work, "", "", ours, Target::AtLeast(least, "/s"));
    }
    let (_, on_postgres) = rates(&chain, &Store::postgres()?).await?;
    for (((work, _), ours), baseline) in WORKS.into_iter().zip(on_postgres).zip(on_sqlite) {
        let work = format!("{work} them on PostgreSQL: time, against SQLite's");
        let target = Target::AtMost(3.0, "×");
        report::row(&work, per_second(ours), per_second(baseline), baseline / ours, target);
    }
    Ok(())
}

/// The number of ops, and the rate of each of [`WORKS`].
async fn rates(chain: &MarketChain, store: &Store) -> Result<(u32, [f64; 2])> {
    let mut market = RunningMarket::start(chain, store).await?;
    let started = Instant::now();
    index_through(&chain.replay, &market.db, chain.last_review_block).await?;
    let indexing = started.elapsed();
    let ops = mixed_chain::count_applied(&market.db).await?;
    market.service.stop().await?;
    let rebuild = market.setup.time("market rebuild").await?;
    Ok((ops, [rate(ops, indexing), rate(ops, rebuild.time)]))
}
