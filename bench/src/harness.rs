//! The servers, chains and load generator that the benchmarks use.

pub(crate) mod blocks;
pub(crate) mod gate_site;
mod heavy_chain;
pub(crate) mod join_devnet;
pub(crate) mod market_chain;
pub(crate) mod nginx;
pub(crate) mod node;
pub(crate) mod service;
pub(crate) mod store;
pub(crate) mod wrk;

use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gangway_graphene::ChainTime;
use gangway_kernel::core::Clock;

/// Under load, a server has this core and the load has [`CLIENT_CORE`], so that a ratio compares
/// what one core can serve.
const SERVER_CORE: &str = "0";
const CLIENT_CORE: &str = "1";

/// Only a run that has stalled waits this long.
const TIMEOUT: Duration = Duration::from_mins(10);

pub(crate) fn now() -> ChainTime {
    ChainTime::floor(Clock::system().now())
}

pub(crate) fn client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?)
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// Polls `condition` every few milliseconds until it is true.
pub(crate) async fn until(
    what: &str,
    mut condition: impl AsyncFnMut() -> Result<bool>,
) -> Result<()> {
    let started = Instant::now();
    while !condition().await? {
        ensure!(started.elapsed() < TIMEOUT, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(4)).await;
    }
    Ok(())
}
