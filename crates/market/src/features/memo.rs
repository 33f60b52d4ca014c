//! Keeps a result that takes a scan of a table and is the same for everyone, so that many requests
//! share one scan.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::Timestamp;
use gangway_core::db::ReadTx;
use gangway_web::Error;
use tokio::sync::Mutex;

use super::MarketState;
use crate::log::TablesVersion;

/// A result also changes with the clock. Any cache may keep a response this long anyway.
const LIFE: Duration = Duration::from_secs(3);

pub(super) struct Memo<T> {
    pub market: Arc<MarketState>,
    kept: Mutex<Option<Kept<T>>>,
}

struct Kept<T> {
    value: T,
    version: TablesVersion,
    since: Timestamp,
}

impl<T: Clone> Memo<T> {
    pub(super) fn new(market: &Arc<MarketState>) -> Arc<Self> {
        Arc::new(Self { market: market.clone(), kept: Mutex::default() })
    }

    /// The kept value, unless it is old or the tables have changed. Then one caller runs `compute`
    /// with the current time, and the others wait for it without holding a connection.
    pub(super) async fn get<F, E>(
        &self,
        compute: impl FnOnce(ReadTx, Timestamp) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, E>>,
        Error: From<E>,
    {
        let mut kept = self.kept.lock().await;
        let (version, now) = (*self.market.version.read(), self.market.clock.now());
        let is_current =
            |it: &&Kept<T>| it.version == version && (it.since..it.since + LIFE).contains(&now);
        if let Some(kept) = kept.as_ref().filter(is_current) {
            return Ok(kept.value.clone());
        }
        let value = compute(self.market.read().await?, now).await?;
        *kept = Some(Kept { value: value.clone(), version, since: self.market.clock.now() });
        Ok(value)
    }
}
