//! The `join_refunds` table.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::{AccountName, Asset, TransactionId};
use jiff::Timestamp;

use super::Result;
use crate::domain::{ChainTx, Payment, PendingRefund, Refund};

impl FromRow for Refund {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            payment: row.get("payment")?,
            rail: row.parse("rail")?,
            amount: super::payments::amount(row, "amount")?,
            fee: row.get("fee")?,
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
        "INSERT INTO join_refunds (payment, state, destination, transaction_id, claim_url,
             requested_at, fee)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (payment) DO UPDATE
         SET state = $2, destination = $3, transaction_id = $4, claim_url = $5, fee = $7",
        payment,
        refund.state,
        refund.destination.as_ref().map(|it| it.as_str()),
        refund.transaction_id.as_ref(),
        refund.claim_url.as_ref(),
        now,
        refund.fee,
    );
    tx.execute(upsert).await.map(drop)
}

pub(crate) async fn of_payment(tx: &mut ReadTx, payment: &str) -> Result<Option<Refund>> {
    tx.optional(sql!(
        "SELECT r.*, rail, amount - fee AS amount, symbol
         FROM join_refunds r JOIN join_payments ON id = payment WHERE payment = $1",
        payment,
    ))
    .await
}

/// The BLURT that buyers have taken back since `since` and had not paid to `provisioner`, in units.
pub(crate) async fn advanced_to_buyers(
    tx: &mut ReadTx,
    provisioner: &AccountName,
    since: Timestamp,
) -> Result<i64> {
    tx.one(sql!(
        "SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT)
         FROM join_refunds JOIN join_payments ON id = payment
         WHERE fee > 0 AND requested_at > $2 AND recipient <> $1",
        provisioner.as_str(),
        since,
    ))
    .await
}

/// The refunds whose row of the outbox has not ended, oldest first.
pub(crate) async fn unfinished(tx: &mut ReadTx) -> Result<Vec<PendingRefund>> {
    tx.all(sql!(
        "SELECT t.*, reference, amount - fee AS amount, destination FROM join_chain_transactions t
         JOIN join_refunds ON payment = subject JOIN join_payments ON id = subject
         WHERE ending IS NULL AND purpose = 'refund' ORDER BY requested_at, id"
    ))
    .await
}

/// The recipient, if it is known, and the amount of each refund that `transaction` is said to make
/// in the asset of `payment`, apart from the refund of `payment` itself.
pub(crate) async fn resting_on(
    tx: &mut ReadTx,
    transaction: TransactionId,
    payment: &Payment,
) -> Result<Vec<(Option<String>, i64)>> {
    tx.all(sql!(
        "SELECT destination, amount FROM join_refunds r JOIN join_payments ON id = payment
         WHERE r.transaction_id = $1 AND state <> 'failed' AND symbol = $2 AND id <> $3",
        transaction.to_string(),
        payment.amount.unit.code(),
        &payment.id,
    ))
    .await
}

/// A payment whose refund is a link to be claimed, or a transaction of the operator's that is not
/// final yet.
#[derive(FromRow)]
pub(crate) struct Unconfirmed {
    #[row(flatten)]
    pub payment: Payment,
    pub requested_at: Timestamp,
}

pub(crate) async fn unconfirmed(tx: &mut ReadTx) -> Result<Vec<Unconfirmed>> {
    tx.all(sql!(
        "SELECT p.*, requested_at FROM join_refunds r CROSS JOIN join_payments p
         WHERE state = 'pending' AND id = payment AND r.transaction_id IS NOT NULL
         ORDER BY payment"
    ))
    .await
}
