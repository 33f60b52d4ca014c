//! The `join_price_queries` table.

use std::collections::BTreeMap;
use std::time::Duration;

use gangway_core::db::{Json, ReadTx, WriteTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;
use super::sources::SourcePrices;

/// A query that no instance has sent for this long belongs to settings that have changed. It is
/// longer than any price may be old.
const KEPT_FOR: Duration = Duration::from_hours(8 * 24);

/// What all instances know of one query. The default is one that was never sent.
#[derive(Debug, Default)]
pub(super) struct QueryState {
    pub asked_at: Timestamp,
    pub wait: Duration,
    pub failures: u32,
    pub readings: SourcePrices,
}

/// By the query's id.
pub(super) async fn all(tx: &mut ReadTx) -> Result<BTreeMap<String, QueryState>> {
    let select =
        sql!("SELECT id, asked_at, wait_seconds, failures, readings FROM join_price_queries");
    let rows: Vec<(String, Timestamp, u64, u32, Json<SourcePrices>)> = tx.all(select).await?;
    let states = rows.into_iter().map(|(id, asked_at, seconds, failures, Json(readings))| {
        (id, QueryState { asked_at, wait: Duration::from_secs(seconds), failures, readings })
    });
    Ok(states.collect())
}

/// Stores `state` if the query is new or was last sent at `asked_at`, and returns whether it did.
pub(super) async fn replace(
    tx: &mut WriteTx,
    id: &str,
    asked_at: Timestamp,
    state: &QueryState,
) -> Result<bool> {
    let upsert = sql!(
        "INSERT INTO join_price_queries (id, asked_at, wait_seconds, failures, readings)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (id) DO UPDATE SET asked_at = $2, wait_seconds = $3, failures = $4, readings = $5
         WHERE join_price_queries.asked_at = $6",
        id,
        state.asked_at,
        state.wait.as_secs(),
        state.failures,
        Json(&state.readings),
        asked_at,
    );
    let is_replaced = tx.execute(upsert).await? == 1;
    let unused_since = state.asked_at - KEPT_FOR;
    tx.execute(sql!("DELETE FROM join_price_queries WHERE asked_at < $1", unused_since)).await?;
    Ok(is_replaced)
}
