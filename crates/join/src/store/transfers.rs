//! The `join_other_transfers` table.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::TransactionId;

use super::Result;
use super::payments::amount;
use crate::domain::{OtherTransfer, Payment, Reference, TransferKind};

/// How many rows a search for a refund looks at, oldest first.
const MAX_CANDIDATES: u32 = 100;

impl FromRow for OtherTransfer {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            rail: row.get("rail")?,
            kind: row.get("kind")?,
            block: row.get("block")?,
            time: row.get("time")?,
            transaction_id: row.parse("transaction_id")?,
            sender: row.get("sender")?,
            recipient: row.get("recipient")?,
            amount: amount(row, "amount")?,
            memo: row.get("memo")?,
            is_listed: row.get("is_listed")?,
        })
    }
}

/// Stores the transfer unless it is already stored, and returns whether it was new.
pub(crate) async fn insert(tx: &mut WriteTx, transfer: &OtherTransfer) -> Result<bool> {
    let subject = match transfer.kind {
        TransferKind::Sent => transfer.named_payment(),
        TransferKind::Savings | TransferKind::Recurrent => {
            transfer.order().map(|it| it.to_string())
        }
    };
    let insert = sql!(
        "INSERT INTO join_other_transfers (id, rail, kind, block, time, transaction_id, sender,
             recipient, amount, symbol, memo, subject, is_listed)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING",
        &transfer.id,
        transfer.rail,
        transfer.kind,
        transfer.block,
        transfer.time,
        transfer.transaction_id.to_string(),
        &transfer.sender,
        &transfer.recipient,
        transfer.amount.units,
        transfer.amount.unit.code(),
        &transfer.memo[..],
        subject,
        transfer.is_listed,
    );
    Ok(tx.execute(insert).await? == 1)
}

pub(crate) async fn in_transaction(
    tx: &mut ReadTx,
    id: TransactionId,
) -> Result<Vec<OtherTransfer>> {
    let id = id.to_string();
    tx.all(sql!("SELECT * FROM join_other_transfers WHERE transaction_id = $1 ORDER BY id", id))
        .await
}

/// What was sent since `payment` in its amount, or with its name.
pub(crate) async fn sent_like(tx: &mut ReadTx, payment: &Payment) -> Result<Vec<OtherTransfer>> {
    tx.all(sql!(
        "SELECT * FROM join_other_transfers WHERE subject = $1
         UNION SELECT * FROM join_other_transfers
         WHERE kind = 'sent' AND amount = $2 AND rail = $3 AND time >= $4 AND subject IS NULL
         ORDER BY block, id LIMIT $5",
        &payment.id,
        payment.amount.units,
        payment.rail(),
        payment.paid_at,
        MAX_CANDIDATES,
    ))
    .await
}

/// The payments that `sent` may refund: the one that it names, and the held ones of its amount from
/// its recipient.
pub(crate) async fn payments_like(tx: &mut ReadTx, sent: &OtherTransfer) -> Result<Vec<Payment>> {
    tx.all(sql!(
        "SELECT * FROM join_payments WHERE id = $1
         UNION SELECT * FROM join_payments
         WHERE sender = $2 AND dust = $6 AND amount = $3 AND rail = $4 AND disposition = 'held'
         ORDER BY block, id LIMIT $5",
        sent.named_payment(),
        &sent.recipient,
        sent.amount.units,
        sent.rail,
        MAX_CANDIDATES,
        sent.amount.is_dust(),
    ))
    .await
}

/// The money that cannot pay and waits for an operator, newest first.
pub(crate) async fn listed(tx: &mut ReadTx, limit: u32) -> Result<Vec<OtherTransfer>> {
    let query = sql!(
        "SELECT * FROM join_other_transfers WHERE is_listed = 1 ORDER BY time DESC LIMIT $1",
        limit
    );
    tx.all(query).await
}

/// The money that cannot pay and names `order`.
pub(crate) async fn of_order(
    tx: &mut ReadTx,
    order: Reference,
    limit: u32,
) -> Result<Vec<OtherTransfer>> {
    tx.all(sql!(
        "SELECT * FROM join_other_transfers WHERE subject = $1 ORDER BY is_listed DESC LIMIT $2",
        order,
        limit,
    ))
    .await
}

/// The transfer with the id `name`, or the money that cannot pay and came from that account.
pub(crate) async fn named(tx: &mut ReadTx, name: &str, limit: u32) -> Result<Vec<OtherTransfer>> {
    tx.all(sql!(
        "SELECT * FROM join_other_transfers WHERE id = $1 OR sender = $2 AND kind <> 'sent'
         ORDER BY is_listed DESC, time DESC LIMIT $3",
        name.to_ascii_uppercase(),
        name,
        limit,
    ))
    .await
}

/// Takes the transfer off the list, and returns whether it was on it.
pub(crate) async fn dismiss(tx: &mut WriteTx, id: &str) -> Result<bool> {
    let update =
        sql!("UPDATE join_other_transfers SET is_listed = 0 WHERE id = $1 AND is_listed = 1", id);
    Ok(tx.execute(update).await? == 1)
}
