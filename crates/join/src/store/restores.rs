//! What restores have left behind: the `join_restores` and `join_restored_orders` tables.

use gangway_core::db::{ReadTx, WriteTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;
use crate::domain::Reference;

/// Whether a restore may have lost the record of what an operator did at `time`.
pub(crate) async fn may_have_lost(tx: &mut ReadTx, time: Timestamp) -> Result<bool> {
    let later = sql!("SELECT EXISTS (SELECT 1 FROM join_restores WHERE caught_up_at >= $1)", time);
    Ok(tx.one(later).await? || super::scans::is_catching_up(tx).await?)
}

/// Notes that the chain shows an account for `order` which a restored backup does not explain.
pub(crate) async fn note_order(tx: &mut WriteTx, order: Reference) -> Result<()> {
    let insert = sql!(
        "INSERT INTO join_restored_orders (reference) VALUES ($1) ON CONFLICT DO NOTHING",
        order
    );
    tx.execute(insert).await.map(drop)
}

/// How many of those orders still wait for an operator to say what bought their account.
pub(crate) async fn count_unresolved(tx: &mut ReadTx) -> Result<u64> {
    let mut count = 0;
    for order in tx.all(sql!("SELECT reference FROM join_restored_orders")).await? {
        count += u64::from(super::movements::unclaimed_funding(tx, order).await?.is_some());
    }
    Ok(count)
}

pub(crate) async fn has_order(tx: &mut ReadTx, order: &str) -> Result<bool> {
    tx.one(sql!("SELECT EXISTS (SELECT 1 FROM join_restored_orders WHERE reference = $1)", order))
        .await
}
