//! A [`Replay`] behind a loopback port, which can be slow to answer, and remembers its requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::body::Bytes;
use axum::http::StatusCode;
use gangway_kernel::core::db::Database;
use gangway_kernel::core::sql;
use gangway_testkit::Replay;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::until;

pub(crate) struct Node {
    pub(crate) url: String,
    /// Each request, with the time at which it arrived.
    requests: Arc<Mutex<Vec<(Instant, Bytes)>>>,
    _serving: JoinSet<std::io::Result<()>>,
}

impl Node {
    pub(crate) async fn serve(replay: &Arc<Replay>, latency: Duration) -> Result<Self> {
        Self::limited(replay, latency, usize::MAX).await
    }

    /// Refuses batches of more than `calls`: with 406 if that is 1, as public nodes do.
    pub(crate) async fn limited(
        replay: &Arc<Replay>,
        latency: Duration,
        calls: usize,
    ) -> Result<Self> {
        let (listener, requests) =
            (TcpListener::bind("127.0.0.1:0").await?, Arc::<Mutex<Vec<_>>>::default());
        let (url, replay, seen) =
            (format!("http://{}/", listener.local_addr()?), replay.clone(), requests.clone());
        let answer = move |request: Bytes| async move {
            seen.lock().push((Instant::now(), request.clone()));
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            let count = || request.windows(8).filter(|it| it == b"\"method\"").count();
            match calls {
                1 if request.starts_with(b"[") => Err(StatusCode::NOT_ACCEPTABLE),
                ..usize::MAX if count() > calls => Err(StatusCode::PAYLOAD_TOO_LARGE),
                _ => Ok(replay.handle(&request)),
            }
        };
        let serving = axum::serve(listener, axum::Router::new().fallback(answer)).into_future();
        Ok(Self { url, requests, _serving: JoinSet::from_iter([serving]) })
    }

    pub(crate) fn first_asked_after(&self, moment: Instant) -> Option<Instant> {
        self.requests.lock().iter().map(|(at, _)| *at).find(|at| *at > moment)
    }

    /// The batches that it received, except those that it could not answer.
    pub(crate) fn batches(&self) -> Vec<Bytes> {
        let is_answered = |batch: &Bytes| !String::from_utf8_lossy(batch).contains("block_api");
        let requests = self.requests.lock();
        let requests = requests.iter().map(|(_, request)| request.clone());
        requests.filter(|it| it.starts_with(b"[") && is_answered(it)).collect()
    }
}

/// Shows the chain up to `block`, and returns once Market has committed that.
pub(crate) async fn index_through(replay: &Replay, market: &Database, block: u32) -> Result<()> {
    replay.move_to(block, block);
    until("indexing", async || {
        let cursor = sql!("SELECT block FROM market_cursor");
        Ok(market.read().await?.one::<u32>(cursor).await? >= block)
    })
    .await
}
