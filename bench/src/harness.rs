//! The servers, chains and load generator that the benchmarks use.

pub(crate) mod blocks;
pub(crate) mod browser;
pub(crate) mod join_devnet;
pub(crate) mod market_chain;
pub(crate) mod mixed_chain;
mod nginx;
pub(crate) mod node;
pub(crate) mod pocketbase;
pub(crate) mod request;
pub(crate) mod service;
pub(crate) mod store;
pub(crate) mod users;
pub(crate) mod wrk;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gangway_graphene::ChainTime;
use gangway_kernel::core::Clock;
use reqwest::redirect::Policy;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

/// Under load, a server has this core and the load has [`CLIENT_CORE`], so that a ratio compares
/// what one core can serve.
const SERVER_CORE: &str = "0";
const CLIENT_CORE: &str = "1";

/// Only a run that has stalled waits this long.
const TIMEOUT: Duration = Duration::from_mins(10);

pub(crate) fn now() -> ChainTime {
    ChainTime::floor(Clock::system().now())
}

/// It follows no redirect, so that a sign-in page is never timed in place of another.
pub(crate) fn client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([]).build()?)
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

fn on_server_core(program: &Path) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", SERVER_CORE]).arg(program);
    command
}

/// Returns the id of `process` once it takes connections.
async fn wait_for_listener(name: &str, process: &mut Child, address: SocketAddr) -> Result<u32> {
    until(name, async || {
        ensure!(process.try_wait()?.is_none(), "{name} did not start");
        Ok(TcpStream::connect(address).await.is_ok())
    })
    .await?;
    process.id().with_context(|| format!("{name} has ended"))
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
