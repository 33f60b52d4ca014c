//! A [`Replay`] behind a loopback port, which can be slow to answer, and remembers its batches.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Bytes;
use gangway_kernel::core::db::Database;
use gangway_kernel::core::sql;
use gangway_testkit::Replay;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::until;

pub(crate) struct Node {
    pub(crate) url: String,
    batches: Arc<Mutex<Vec<Bytes>>>,
    _serving: JoinSet<std::io::Result<()>>,
}

impl Node {
    pub(crate) async fn serve(replay: &Arc<Replay>, latency: Duration) -> Result<Self> {
        let (listener, batches) =
            (TcpListener::bind("127.0.0.1:0").await?, Arc::<Mutex<Vec<_>>>::default());
        let (url, replay, seen) =
            (format!("http://{}/", listener.local_addr()?), replay.clone(), batches.clone());
        let answer = move |request: Bytes| async move {
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            seen.lock().extend(request.starts_with(b"[").then(|| request.clone()));
            replay.handle(&request)
        };
        let serving = axum::serve(listener, axum::Router::new().fallback(answer)).into_future();
        Ok(Self { url, batches, _serving: JoinSet::from_iter([serving]) })
    }

    /// The batches that it was sent since the last call, but for those that it could not answer.
    pub(crate) fn take_batches(&self) -> Vec<Bytes> {
        let mut batches = std::mem::take(&mut *self.batches.lock());
        batches.retain(|batch| !String::from_utf8_lossy(batch).contains("block_api"));
        batches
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
