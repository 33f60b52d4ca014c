//! The sums that the books are made of.

use gangway_core::db::{FromRow, ReadTx, Row};
use gangway_core::sql;
use gangway_graphene::Asset;
use jiff::Timestamp;

use super::Result;
use super::payments::amount;
use crate::domain::{Amount, Flows, Reference, Takings};

impl FromRow for Takings {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            rail: row.parse("rail")?,
            received: amount(row, "received")?,
            consumed: amount(row, "consumed")?,
            refunded: amount(row, "refunded")?,
            held: amount(row, "held")?,
            taken_back: amount(row, "taken_back")?,
            surcharge: amount(row, "surcharge")?,
            margin: amount(row, "margin")?,
        })
    }
}

impl FromRow for Flows {
    fn from_row(row: &Row) -> Result<Self> {
        let blurt = |column| row.get::<Option<i64>>(column).map(|it| Asset::blurt(it.unwrap_or(0)));
        Ok(Self {
            received: blurt("received")?,
            creation_fees: blurt("creation_fees")?,
            network_fees: blurt("network_fees")?,
            funding: blurt("funding")?,
            refunds: blurt("refunds")?,
            other: blurt("other")?,
        })
    }
}

pub(crate) async fn takings(
    tx: &mut ReadTx,
    from: Timestamp,
    to: Timestamp,
) -> Result<Vec<Takings>> {
    tx.all(sql!(
        "SELECT rail, symbol, CAST(SUM(amount) AS BIGINT) AS received,
             CAST(SUM(CASE WHEN counted = 1 AND EXISTS (
                 SELECT 1 FROM join_chain_transactions WHERE subject = p.reference
                     AND purpose = 'provision' AND COALESCE(ending, 'confirmed') = 'confirmed')
                 THEN amount ELSE 0 END) AS BIGINT) AS consumed,
             CAST(SUM(CASE WHEN EXISTS (
                 SELECT 1 FROM join_refunds WHERE payment = p.id AND state <> 'failed')
                 THEN amount ELSE 0 END) AS BIGINT) AS refunded,
             CAST(SUM(CASE WHEN disposition = 'held' THEN amount ELSE 0 END) AS BIGINT) AS held,
             CAST(SUM(CASE WHEN disposition = 'refunded' THEN 0 ELSE taken_back END) AS BIGINT)
                 AS taken_back,
             CAST(SUM(CASE WHEN disposition = 'consumed' THEN surcharge ELSE 0 END) AS BIGINT)
                 AS surcharge,
             CAST(SUM(CASE WHEN disposition = 'consumed' THEN margin ELSE 0 END) AS BIGINT) AS margin
         FROM join_payments p WHERE recorded_at >= $1 AND recorded_at < $2
         GROUP BY rail, symbol ORDER BY rail, symbol",
        from,
        to,
    ))
    .await
}

/// What the consumed payments of one order kept besides the price of its BLURT.
pub(crate) struct OrderMarkup {
    pub reference: Reference,
    pub surcharge: Amount,
    pub margin: Amount,
}

impl FromRow for OrderMarkup {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            reference: row.get("reference")?,
            surcharge: amount(row, "surcharge")?,
            margin: amount(row, "margin")?,
        })
    }
}

/// The markups of the orders that were opened from `first` through `last`, for those that have any.
pub(crate) async fn markups(
    tx: &mut ReadTx,
    first: Timestamp,
    last: Timestamp,
) -> Result<Vec<OrderMarkup>> {
    tx.all(sql!(
        "SELECT reference, rail, symbol, CAST(SUM(surcharge) AS BIGINT) AS surcharge,
             CAST(SUM(margin) AS BIGINT) AS margin
         FROM join_payments WHERE disposition = 'consumed' AND surcharge + margin > 0
             AND reference IN (SELECT reference FROM join_orders
                               WHERE created_at >= $1 AND created_at <= $2 AND paid IS NOT NULL)
         GROUP BY reference, rail, symbol",
        first,
        last,
    ))
    .await
}

macro_rules! flows {
    ($condition:literal) => {
        concat!(
            "SELECT CAST(SUM(received) AS BIGINT) AS received,
                 CAST(SUM(creation_fee) AS BIGINT) AS creation_fees,
                 CAST(SUM(network_fee) AS BIGINT) AS network_fees,
                 CAST(SUM(sent) FILTER (WHERE purpose = 'provision') AS BIGINT) AS funding,
                 CAST(SUM(sent) FILTER (WHERE purpose = 'refund') AS BIGINT) AS refunds,
                 CAST(SUM(sent) FILTER (WHERE purpose IS NULL) AS BIGINT) AS other
             FROM join_movements WHERE ",
            $condition,
        )
    };
}

pub(crate) async fn flows_during(tx: &mut ReadTx, from: Timestamp, to: Timestamp) -> Result<Flows> {
    tx.one(sql!(flows!("time >= $1 AND time < $2"), from, to)).await
}

pub(crate) async fn flows_after(tx: &mut ReadTx, block: u32, through: u32) -> Result<Flows> {
    tx.one(sql!(flows!("block > $1 AND block <= $2"), block, through)).await
}

/// The block and the balance of the last reading before the period, and of the first after it. If
/// there is no such reading, the nearest one is used.
pub(crate) async fn readings_around(
    tx: &mut ReadTx,
    from: Timestamp,
    to: Timestamp,
) -> Result<Option<[(u32, i64); 2]>> {
    let ends = sql!(
        "SELECT block, balance FROM join_balances WHERE block IN (
             SELECT COALESCE(MAX(block) FILTER (WHERE read_at <= $1), MIN(block)) FROM join_balances
             UNION
             SELECT COALESCE(MIN(block) FILTER (WHERE read_at >= $2), MAX(block)) FROM join_balances)
         ORDER BY block",
        from,
        to,
    );
    let ends: Vec<(u32, i64)> = tx.all(ends).await?;
    Ok(ends.first().zip(ends.last()).map(|(first, last)| [*first, *last]))
}

/// The id, purpose and subject of up to 100 transfers that have our memo but match no order or
/// refund of that amount. A second transfer for the same subject also counts.
pub(crate) async fn unexplained(
    tx: &mut ReadTx,
    from: Timestamp,
    to: Timestamp,
) -> Result<Vec<(String, String, String)>> {
    tx.all(sql!(
        "SELECT transaction_id, purpose, subject FROM join_movements m
         WHERE time >= $1 AND time < $2 AND purpose IS NOT NULL AND (
             EXISTS (SELECT 1 FROM join_movements e WHERE e.subject = m.subject
                     AND (e.block, e.place) < (m.block, m.place))
             OR NOT EXISTS (SELECT 1 FROM join_payments LEFT JOIN join_refunds ON payment = id
                            WHERE id = m.subject AND disposition = 'refunded'
                                AND amount - COALESCE(fee, 0) = m.sent)
             AND NOT EXISTS (SELECT 1 FROM join_orders JOIN join_chain_transactions t ON t.subject = reference
                             WHERE reference = m.subject AND paid = m.sent + m.creation_fee
                                 AND t.purpose = 'provision' AND COALESCE(ending, 'confirmed') = 'confirmed')
             OR EXISTS (SELECT 1 FROM join_payments WHERE reference = m.subject
                        AND counted = 1 AND disposition <> 'consumed'))
         ORDER BY block, place LIMIT 100",
        from,
        to,
    ))
    .await
}
