//! The CPU time that Join takes to open an order and give its quote.

use std::time::Duration;

use anyhow::Result;

use crate::harness::join_devnet::{JoinDevnet, Newcomer};
use crate::harness::service::processor_time;
use crate::harness::store::Store;
use crate::harness::wrk::CONNECTIONS;
use crate::options::size;
use crate::report::{self, Target, grouped, millis};

const ORDERS: u32 = 2_000;

pub(crate) async fn measure() -> Result<()> {
    report::table("Join's quotes");
    for at_once in [CONNECTIONS, 1] {
        let (network, store, orders) = (JoinDevnet::new().await?, Store::sqlite()?, size(ORDERS));
        let _producing = network.keep_producing(Duration::from_secs(3));
        let service = network.setup("join", &store)?.serve().await?;
        service.settle().await?;
        let before = processor_time(service.id)?;
        Newcomer::order_many(&service, orders, at_once).await?;
        let each = (processor_time(service.id)? - before) / orders;
        let work = format!("Opening an order and getting its quote, {at_once} at a time: CPU");
        let count = format!("{} orders", grouped(orders));
        report::row(&work, count, "", millis(each), Target::AtMost(1.0, " ms"));
    }
    Ok(())
}
