//! The `join_payments` table.

use gangway_chain::PlacedTransfer;
use gangway_core::db::{ReadTx, WriteTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;
use crate::dossier::Receipts;
use crate::settlement::Standing;
use crate::{Rail, Reference};

/// A final transfer to a collector.
pub(crate) struct Payment<'a> {
    pub rail: Rail,
    pub block: u32,
    pub placed: PlacedTransfer<'a>,
    pub order: Option<Reference>,
    pub standing: Standing,
}

impl Payment<'_> {
    pub(crate) fn id(&self) -> String {
        let PlacedTransfer { transaction_index, operation_index, .. } = self.placed;
        format!("{}:{}:{transaction_index}:{operation_index}", self.rail.as_str(), self.block)
    }
}

/// Records it as held. A second record of the same transfer fails the transaction.
pub(crate) async fn insert(tx: &mut WriteTx, payment: &Payment<'_>, now: Timestamp) -> Result<()> {
    let transfer = payment.placed.transfer;
    let insert = sql!(
        "INSERT INTO join_payments (id, rail, reference, sender, recipient, amount, symbol, memo,
             block, transaction_id, standing, disposition, recorded_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 'held', $12)",
        payment.id(),
        payment.rail,
        payment.order,
        transfer.from.to_string(),
        transfer.to.to_string(),
        transfer.amount.units,
        transfer.amount.symbol.as_str(),
        transfer.memo.as_bytes(),
        payment.block,
        payment.placed.transaction_id.map(|id| id.to_string()),
        payment.standing,
        now,
    );
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn receipts(tx: &mut ReadTx, reference: Reference) -> Result<Receipts> {
    let totals = sql!(
        "SELECT COUNT(*),
             CAST(COALESCE(SUM(amount)
                 FILTER (WHERE standing IN ('part', 'completing', 'overpaid')), 0) AS BIGINT),
             COUNT(*) FILTER (WHERE standing IN ('late', 'uninvited') AND disposition = 'held')
         FROM join_payments WHERE reference = $1 AND disposition <> 'refunded'",
        reference,
    );
    let (has_money, received, has_stray) = tx.one(totals).await?;
    let latest = sql!(
        "SELECT block, transaction_id FROM join_payments WHERE reference = $1
         ORDER BY standing IN ('late', 'again', 'uninvited'), block DESC, id DESC LIMIT 1",
        reference,
    );
    Ok(Receipts { has_money, received, has_stray, latest: tx.optional(latest).await? })
}

/// Consumes the payments that together meet the order's quote.
pub(crate) async fn consume(tx: &mut WriteTx, reference: Reference) -> Result<()> {
    let update = sql!(
        "UPDATE join_payments SET disposition = 'consumed'
         WHERE reference = $1 AND disposition = 'held' AND standing IN ('part', 'completing')",
        reference,
    );
    tx.execute(update).await.map(drop)
}

/// Holds the order's consumed payments again, since they bought nothing.
pub(crate) async fn restore(tx: &mut WriteTx, reference: Reference) -> Result<()> {
    let update = sql!(
        "UPDATE join_payments SET disposition = 'held'
         WHERE reference = $1 AND disposition = 'consumed'",
        reference,
    );
    tx.execute(update).await.map(drop)
}
