//! The time to start all three apps on SQLite, and their memory when idle.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::harness::join_devnet::JoinDevnet;
use crate::harness::market_chain::wait_for_book;
use crate::harness::store::Store;
use crate::report::{self, Target, median, millis};

const RESTARTS: usize = 9;
const REST: Duration = Duration::from_secs(10);

pub(crate) async fn measure() -> Result<()> {
    report::table("Start");
    let (network, store) = (JoinDevnet::new().await?, Store::sqlite()?);
    let _producing = network.keep_producing(Duration::from_secs(3));
    let setup = network
        .setup("join,market,accounts", &store)?
        .indexing(&network.urls().each_ref().map(String::as_str));
    let setup = setup.without("HEAD_POLL_INTERVAL_MS");

    let mut times = Vec::new();
    for _ in 0..=RESTARTS {
        let started = Instant::now();
        let mut service = setup.serve().await?;
        times.push(started.elapsed());
        service.stop().await?;
    }
    let target = Target::AtMost(300.0, " ms");
    report::row("To ready, on a blank database", "", "", millis(times.remove(0)), target);
    report::row("To ready, at later starts", "", "", millis(median(times)), target);

    let service = setup.serve().await?;
    wait_for_book(&service, 1).await?;
    tokio::time::sleep(REST).await;
    let code = format!("{:.0} MB of it are mapped from files", service.megabytes("RssFile")?);
    report::row(
        "Resident memory at rest",
        code,
        "",
        service.megabytes("VmRSS")?,
        Target::AtMost(30.0, " MB"),
    );
    Ok(())
}
