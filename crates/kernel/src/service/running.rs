//! A started service, and its end. A worker that panics takes the whole service down: what it held
//! in memory cannot be trusted, and a server that takes orders with no worker behind it is worse
//! than one that its supervisor restarts.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context as _;
use gangway_core::db::Database;
use gangway_web::{Context, Manifest};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::signal;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(4);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A running service. Dropping it stops every task at once, with no graceful shutdown.
#[derive(Debug)]
#[must_use = "dropping it stops the service"]
pub struct Running {
    address: SocketAddr,
    public_origin: String,
    context: Context,
    databases: Vec<Database>,
    tasks: JoinSet<()>,
    stop: DropGuard,
}

impl Running {
    pub(crate) fn new(
        address: SocketAddr,
        public_origin: &str,
        context: Context,
        databases: Vec<Database>,
        stop: CancellationToken,
    ) -> Self {
        let (public_origin, stop) = (public_origin.to_owned(), stop.drop_guard());
        Self { address, public_origin, context, databases, tasks: JoinSet::new(), stop }
    }

    pub(crate) fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `PUBLIC_ORIGIN`, as browsers send it.
    pub fn public_origin(&self) -> &str {
        &self.public_origin
    }

    /// The context of its apps: the shared database, the alerts and the rest.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its components and routes.
    pub fn manifest(&self) -> &Manifest {
        self.context.manifest().expect("a service is wired before it runs")
    }

    /// Serves until SIGINT or SIGTERM, then shuts down.
    ///
    /// # Errors
    /// If a worker panicked first. The service has been shut down then too.
    pub async fn until_signal(self) -> anyhow::Result<()> {
        self.until(signal::listen()?).await
    }

    /// Serves until `signal` resolves, then shuts down. Use it with a
    /// [`stop_signal`](crate::stop_signal) that was set up before the start.
    ///
    /// # Errors
    /// If a worker panicked first.
    pub async fn until(mut self, signal: impl Future<Output = ()>) -> anyhow::Result<()> {
        let outcome = tokio::select! {
            () = signal => Ok(()),
            Some(ended) = self.tasks.join_next() => ended.context("a worker crashed"),
        };
        self.shutdown().await;
        outcome
    }

    /// Stops accepting, closes streams, lets requests and steps finish, releases leases and closes
    /// the databases. Takes at most 5 s.
    pub async fn shutdown(self) {
        let Self { mut tasks, stop, databases, .. } = self;
        tracing::info!("Shutting down");
        drop(stop);
        let drained = timeout(DRAIN_TIMEOUT, async { while tasks.join_next().await.is_some() {} });
        if drained.await.is_err() {
            tracing::warn!("Cancelling work that did not finish before the shutdown deadline");
        }
        let closed = timeout(CLOSE_TIMEOUT, async {
            tasks.shutdown().await;
            for db in databases {
                db.close().await;
            }
        });
        if closed.await.is_err() {
            tracing::warn!("A database did not close before the shutdown deadline");
        }
    }
}
