//! `cargo xtask bench market`: one service goes through all the work, so that its peak memory
//! covers all of it. The node shares the machine, and the request cap is lifted.

mod chain;
mod orderbook;
mod service;

use std::time::Instant;

use anyhow::{Result, ensure};
use gangway_core::sql;

use crate::chain::{Chain, ORDERS, QUIET_BLOCKS};
use crate::service::Service;

#[tokio::main]
async fn main() -> Result<()> {
    let Chain { node, recovery } = chain::build();
    node.move_to(1, 1);
    let service = Service::start(node.serve().await).await?;
    service.reaches(1).await?;
    let index_through = async |block| {
        let (started, cpu) = (Instant::now(), service.cpu()?);
        node.move_to(block, block);
        service.reaches(block).await?;
        anyhow::Ok((started.elapsed().as_secs_f64(), (service.cpu()? - cpu).as_secs_f64()))
    };
    println!("| Work | Measured | The original | Target |\n| --- | --- | --- | --- |");

    let (blocks, orders) = (f64::from(QUIET_BLOCKS), f64::from(ORDERS));
    let (seconds, cpu) = index_through(1 + QUIET_BLOCKS).await?;
    let measured =
        format!("{:.3} ms ({:.0} blocks a second)", cpu * 1e3 / blocks, blocks / seconds);
    row("Catch-up of 50,000 nearly empty blocks: CPU per block", measured, "0.23 ms", "0.05 ms");

    let (seconds, cpu) = index_through(node.last_block()).await?;
    let listed = sql!("SELECT COUNT(*) FROM market_orders WHERE fee_status = 'verified'");
    ensure!(service.db.read().await?.one::<u32>(listed).await? == ORDERS, "orders are missing");
    let measured =
        format!("{:.0} a second ({:.3} ms of CPU each)", orders / seconds, cpu * 1e3 / orders);
    row("10,000 paid orders, 50 a block", measured, "380–467 a second", "4,000");
    let measured = format!("{:.0} a second", orders / recovery.as_secs_f64());
    row("Recovering their signatures alone, on one core", measured, "", "");

    let measured = orderbook::measure(service.address, node.last_block())?;
    let work = "`/v1/orderbook` at 10,000 live orders, 16 connections, varied filters";
    row(work, measured, "62 a second, p99 344 ms (one query)", "3,000, p99 20 ms");

    let (wait_for_switch, started) = (orderbook::watch(service.address)?, Instant::now());
    service.rebuild().await?;
    let measured = format!("{:.0} orders a second", orders / started.elapsed().as_secs_f64());
    row("`market rebuild`", measured, "", "");

    wait_for_switch()?;
    let (peak, files) = (service.megabytes("VmHWM:")?, service.megabytes("RssFile:")?);
    let measured = format!("{peak:.0} MB, of which {files:.0} are program code");
    row("Peak memory of the service", measured, "140–233 MB, plus PostgreSQL", "60 MB");
    println!("\nLoad average: {}", std::fs::read_to_string("/proc/loadavg")?.trim());
    Ok(())
}

fn row(work: &str, measured: String, original: &str, target: &str) {
    println!("| {work} | {measured} | {original} | {target} |");
}
