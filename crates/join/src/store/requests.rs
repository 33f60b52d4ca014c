//! The `join_requests` table.

use gangway_core::db::{ReadTx, WriteTx};
use gangway_core::sql;

use super::Result;
use crate::domain::{Reference, RequestView};

/// Stores `request` as open, in place of the order's last one.
pub(crate) async fn put(tx: &mut WriteTx, order: Reference, request: &RequestView) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO join_requests (reference, message, contact, created_at) VALUES ($1, $2, $3, $4)
         ON CONFLICT (reference) DO UPDATE
         SET message = $2, contact = $3, created_at = $4, closed_at = NULL",
        order,
        &request.message,
        request.contact.as_ref(),
        request.created_at,
    );
    tx.execute(upsert).await.map(drop)
}

pub(crate) async fn of_order(tx: &mut ReadTx, order: Reference) -> Result<Option<RequestView>> {
    tx.optional(sql!(
        "SELECT *, closed_at IS NULL AS is_open FROM join_requests WHERE reference = $1",
        order
    ))
    .await
}
