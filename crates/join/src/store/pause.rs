//! The `join_pause` table.

use gangway_core::db::{FromRow, ReadTx, WriteTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;

#[derive(FromRow)]
pub(crate) struct Pause {
    pub since: Timestamp,
    /// For other operators. It may be empty.
    pub reason: String,
}

pub(crate) async fn get(tx: &mut ReadTx) -> Result<Option<Pause>> {
    tx.optional(sql!("SELECT * FROM join_pause")).await
}

/// Returns whether the sales were running.
pub(crate) async fn begin(tx: &mut WriteTx, Pause { since, reason }: &Pause) -> Result<bool> {
    let insert = sql!(
        "INSERT INTO join_pause (id, since, reason) VALUES (1, $1, $2) ON CONFLICT DO NOTHING",
        since,
        reason,
    );
    Ok(tx.execute(insert).await? == 1)
}

/// Returns whether the sales were paused.
pub(crate) async fn end(tx: &mut WriteTx) -> Result<bool> {
    Ok(tx.execute(sql!("DELETE FROM join_pause")).await? == 1)
}
