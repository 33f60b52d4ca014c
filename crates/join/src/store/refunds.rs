//! The `join_refunds` table.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::Asset;
use jiff::Timestamp;

use super::Result;
use crate::domain::{ChainTx, PendingRefund, Reference, Refund};

impl FromRow for Refund {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            rail: row.parse("rail")?,
            amount: super::payments::amount(row, "amount")?,
            state: row.parse("state")?,
            destination: row.parse_optional("destination")?,
            transaction_id: row.get("transaction_id")?,
            claim_url: row.get("claim_url")?,
        })
    }
}

impl FromRow for PendingRefund {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            payment: row.get("subject")?,
            order: row.get("reference")?,
            destination: row.parse("destination")?,
            amount: Asset::blurt(row.get("amount")?),
            row: ChainTx::from_row(row)?,
        })
    }
}

pub(crate) async fn put(
    tx: &mut WriteTx,
    payment: &str,
    refund: &Refund,
    now: Timestamp,
) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO join_refunds (payment, state, destination, transaction_id, claim_url, requested_at)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (payment) DO UPDATE
         SET state = $2, destination = $3, transaction_id = $4, claim_url = $5",
        payment,
        refund.state,
        refund.destination.as_ref().map(|it| it.as_str()),
        refund.transaction_id.as_ref(),
        refund.claim_url.as_ref(),
        now,
    );
    tx.execute(upsert).await.map(drop)
}

pub(crate) async fn of_payment(tx: &mut ReadTx, payment: &str) -> Result<Option<Refund>> {
    tx.optional(sql!(
        "SELECT r.*, rail, amount, symbol FROM join_refunds r JOIN join_payments ON id = payment
         WHERE payment = $1",
        payment,
    ))
    .await
}

pub(crate) async fn of_order(tx: &mut ReadTx, reference: Reference) -> Result<Vec<Refund>> {
    tx.all(sql!(
        "SELECT r.*, rail, amount, symbol FROM join_refunds r JOIN join_payments ON id = payment
         WHERE reference = $1 ORDER BY requested_at, id",
        reference,
    ))
    .await
}

/// The refunds whose row of the outbox has not ended, oldest first.
pub(crate) async fn unfinished(tx: &mut ReadTx) -> Result<Vec<PendingRefund>> {
    tx.all(sql!(
        "SELECT t.*, reference, amount, destination FROM join_chain_transactions t
         JOIN join_refunds ON payment = subject JOIN join_payments ON id = subject
         WHERE ending IS NULL AND purpose = 'refund' ORDER BY requested_at, id"
    ))
    .await
}
