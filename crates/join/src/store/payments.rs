//! The `join_payments` table.
//!
//! Anyone can send dust by the thousand, so no query that a transfer, a quote or a page waits for
//! reads more than a few rows of it.

use gangway_core::db::{DbError, FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::AccountName;

use super::Result;
use crate::domain::{Amount, DustTotal, Markup, Origin, Payment, Rail, Reference, Unit};

/// How many transfers of dust are read with an order, besides those that are parts of its quote.
const DUST_READ: u32 = 20;

/// The condition that a payment is held, names an order and is no dust. The index
/// `join_payments_held_for_orders` serves only this very expression.
macro_rules! is_held_for_order {
    () => {
        "CASE WHEN disposition = 'held' AND dust = 0 AND reference IS NOT NULL THEN 1 END = 1"
    };
}

pub(super) use is_held_for_order;

/// The number in `column`, in the row's `symbol` on its `rail`.
pub(super) fn amount(row: &Row, column: &str) -> Result<Amount> {
    let code: String = row.get("symbol")?;
    let unit = Unit::on(row.parse("rail")?, &code);
    let unit = unit.ok_or_else(|| DbError::Value(format!("{code} is not a known asset")))?;
    Ok(Amount { units: row.get(column)?, unit })
}

impl FromRow for Payment {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            origin: match row.get("rail")? {
                Rail::Chain(network) => Origin::Transfer {
                    network,
                    sender: row.get("sender")?,
                    recipient: row.get("recipient")?,
                    memo: row.get("memo")?,
                    block: row.get("block")?,
                    transaction_id: row.get("transaction_id")?,
                },
                Rail::Provider(provider) => {
                    Origin::Checkout { provider, provider_id: row.get("transaction_id")? }
                }
            },
            order: row.get("reference")?,
            amount: amount(row, "amount")?,
            standing: row.parse("standing")?,
            disposition: row.parse("disposition")?,
            is_counted: row.get("counted")?,
            markup: Markup::from_row(row)?,
            taken_back: row.get("taken_back")?,
            paid_at: row.get("paid_at")?,
            recorded_at: row.get("recorded_at")?,
        })
    }
}

/// Records it as held. A second record of the same payment fails the transaction.
pub(crate) async fn insert(tx: &mut WriteTx, payment: &Payment) -> Result<()> {
    let insert = sql!(
        "INSERT INTO join_payments (id, rail, reference, sender, recipient, amount, symbol, memo,
             block, transaction_id, standing, disposition, recorded_at, dust, paid_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 'held', $12, $13, $14)",
        &payment.id,
        payment.rail(),
        payment.order,
        payment.sender(),
        payment.recipient(),
        payment.amount.units,
        payment.amount.unit.code(),
        payment.memo(),
        payment.block(),
        payment.transaction_id(),
        payment.standing,
        payment.recorded_at,
        payment.is_dust(),
        payment.paid_at,
    );
    tx.execute(insert).await.map(drop)
}

/// Stores all that can change about a payment. One that was dismissed is listed again.
pub(crate) async fn update(tx: &mut WriteTx, payment: &Payment) -> Result<()> {
    let update = sql!(
        "UPDATE join_payments
         SET reference = $2, standing = $3, disposition = $4, counted = $5, taken_back = $6,
             surcharge = $7, margin = $8, dust = $9, dismissed_at = NULL
         WHERE id = $1",
        &payment.id,
        payment.order,
        payment.standing,
        payment.disposition,
        payment.is_counted,
        payment.taken_back,
        payment.markup.surcharge,
        payment.markup.margin,
        payment.is_dust(),
    );
    tx.execute(update).await.map(drop)
}

pub(crate) async fn get(tx: &mut ReadTx, id: &str) -> Result<Option<Payment>> {
    tx.optional(sql!("SELECT * FROM join_payments WHERE id = $1", id)).await
}

/// The order's payments, oldest first. Of its dust, it gives only the parts and the first few.
pub(crate) async fn of_order(tx: &mut ReadTx, reference: Reference) -> Result<Vec<Payment>> {
    tx.all(sql!(
        "SELECT * FROM join_payments WHERE reference = $1 AND dust = 0
         UNION SELECT * FROM join_payments WHERE reference = $1 AND standing = 'part'
         UNION SELECT * FROM join_payments WHERE reference = $1 AND standing = 'completing'
         UNION SELECT * FROM (SELECT * FROM join_payments WHERE reference = $1 AND dust = 1
                              ORDER BY block LIMIT $2) AS first_dust
         ORDER BY recorded_at, block, id",
        reference,
        DUST_READ,
    ))
    .await
}

/// Those [of the order](of_order) that are held.
pub(crate) async fn held_for(tx: &mut ReadTx, reference: Reference) -> Result<Vec<Payment>> {
    Ok(of_order(tx, reference).await?.into_iter().filter(Payment::is_held).collect())
}

/// What the order holds toward its quote on `rail`.
pub(crate) async fn parts(tx: &mut ReadTx, order: Reference, rail: Rail) -> Result<Vec<Payment>> {
    let query = sql!(
        "SELECT * FROM join_payments WHERE reference = $1 AND standing = 'part' ORDER BY block, id",
        order
    );
    let mut parts: Vec<Payment> = tx.all(query).await?;
    parts.retain(|it| it.is_held() && it.rail() == rail);
    Ok(parts)
}

impl FromRow for DustTotal {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { count: row.get("transfers")?, amount: amount(row, "total")? })
    }
}

/// The first `limit` transfers of dust that name the order, added up for each asset.
pub(crate) async fn dust_totals(
    tx: &mut ReadTx,
    order: Reference,
    limit: u32,
) -> Result<Vec<DustTotal>> {
    tx.all(sql!(
        "SELECT rail, symbol, COUNT(*) AS transfers, CAST(SUM(amount) AS BIGINT) AS total
         FROM (SELECT rail, symbol, amount FROM join_payments WHERE reference = $1 AND dust = 1
               ORDER BY block LIMIT $2) AS first_dust
         GROUP BY rail, symbol ORDER BY rail, symbol",
        order,
        limit,
    ))
    .await
}

pub(crate) async fn unmatched(tx: &mut ReadTx) -> Result<Vec<Payment>> {
    tx.all(sql!("SELECT * FROM join_payments WHERE reference IS NULL")).await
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

/// The orders with a provider's payment that is held, or whose account is not made yet. A gift's
/// account belongs to the order that redeems it.
pub(crate) async fn orders_unspent_off_chain(tx: &mut ReadTx) -> Result<Vec<Reference>> {
    tx.all(sql!(
        "SELECT DISTINCT reference FROM join_payments
         WHERE block IS NULL AND reference IS NOT NULL AND (disposition = 'held'
             OR reference IN (SELECT subject FROM join_chain_transactions WHERE ending IS NULL)
             OR 'gift:' || reference IN (
                 SELECT s.sponsor FROM join_chain_transactions t
                     JOIN join_orders s ON s.reference = t.subject
                 WHERE t.ending IS NULL AND s.sponsor IS NOT NULL))
         ORDER BY reference"
    ))
    .await
}

/// Whether a provider has refunded, or is disputing, a payment that the order was settled with.
pub(crate) async fn is_taken_back(tx: &mut ReadTx, order: Reference) -> Result<bool> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM join_payments
                        WHERE reference = $1 AND counted = 1 AND taken_back > 0)",
        order,
    ))
    .await
}

/// The block of the newest transfer to `recipient` that is recorded.
pub(crate) async fn newest_block(
    tx: &mut ReadTx,
    rail: Rail,
    recipient: &AccountName,
) -> Result<Option<u32>> {
    let query = sql!(
        "SELECT MAX(block) FROM join_payments WHERE rail = $1 AND recipient = $2",
        rail,
        recipient.as_str()
    );
    tx.one(query).await
}
