//! Starting all three apps on SQLite, and what they hold once they have nothing to do.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::report::{self, Target, median, millis};
use crate::rig::bazaar::book_shows;
use crate::rig::shop::Shop;
use crate::rig::store::Store;

const RESTARTS: usize = 9;
const REST: Duration = Duration::from_secs(10);

pub(crate) async fn measure() -> Result<()> {
    report::table("Start");
    let (shop, store) = (Shop::new().await?, Store::sqlite()?);
    let _producing = shop.keep_producing(Duration::from_secs(3));
    let setup = shop
        .setup("join,market,accounts", &store)?
        .indexing(&shop.urls().each_ref().map(String::as_str));
    let setup = setup.without("HEAD_POLL_INTERVAL_MS");

    let mut times = Vec::new();
    for _ in 0..=RESTARTS {
        let started = Instant::now();
        let service = setup.serve().await?;
        times.push(started.elapsed());
        service.stop().await?;
    }
    let target = Target::AtMost(300.0, " ms");
    report::row("To ready, on a blank database", "", "", millis(times.remove(0)), target);
    report::row("To ready, at later starts", "", "", millis(median(times)), target);

    let service = setup.serve().await?;
    book_shows(&service, 1).await?;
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
