//! The `join_requests` table.

use gangway_core::db::{FromRow, ReadTx, WriteTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;
use super::listing::ListCursor;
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

/// A request that waits for an operator, with its order.
#[derive(FromRow)]
pub(crate) struct OpenRequest {
    pub reference: Reference,
    pub username: String,
    #[row(flatten)]
    pub request: RequestView,
}

impl OpenRequest {
    pub(crate) fn cursor(&self) -> ListCursor {
        ListCursor::new(self.request.created_at, self.reference)
    }
}

/// Newest first.
pub(crate) async fn open(
    tx: &mut ReadTx,
    after: &ListCursor,
    limit: u32,
) -> Result<Vec<OpenRequest>> {
    tx.all(sql!(
        "SELECT r.*, closed_at IS NULL AS is_open,
             (SELECT username FROM join_orders WHERE reference = r.reference) AS username
         FROM join_requests r WHERE closed_at IS NULL AND (created_at, reference) < ($1, $2)
         ORDER BY created_at DESC, reference DESC LIMIT $3",
        after.millis,
        after.key,
        limit,
    ))
    .await
}

/// Closes the order's request, and returns whether it was open.
pub(crate) async fn close(tx: &mut WriteTx, order: Reference, now: Timestamp) -> Result<bool> {
    let update = sql!(
        "UPDATE join_requests SET closed_at = $2 WHERE reference = $1 AND closed_at IS NULL",
        order,
        now,
    );
    Ok(tx.execute(update).await? == 1)
}
