//! The sums that the books are made of.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::{AccountName, Asset};
use jiff::Timestamp;

use super::Result;
use super::listing::{ListCursor, Received};
use super::payments::amount;
use super::sponsored::paid_for_by;
use crate::domain::{Amount, Disposition, Flows, Payment, Rail, Reference, Refund, Takings};

impl FromRow for Takings {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            rail: row.parse("rail")?,
            received: amount(row, "received")?,
            consumed: amount(row, "consumed")?,
            refunded: amount(row, "refunded")?,
            held: amount(row, "held")?,
            refund_fees: amount(row, "refund_fees")?,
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
            top_ups: Asset::blurt(blurt("received")?.units - blurt("payments")?.units),
            creation_fees: blurt("creation_fees")?,
            network_fees: blurt("network_fees")?,
            funding: blurt("funding")?,
            invitations: blurt("invitations")?,
            sign_ups: blurt("sign_ups")?,
            refunds: blurt("refunds")?,
            rewards: blurt("rewards")?,
            other: blurt("other")?,
            booked_in: blurt("booked_in")?,
            booked_out: blurt("booked_out")?,
        })
    }
}

/// A payment that a restored backup has held again is not consumed, though its order has an
/// account.
pub(crate) async fn takings(
    tx: &mut ReadTx,
    from: Timestamp,
    to: Timestamp,
) -> Result<Vec<Takings>> {
    tx.all(sql!(
        concat!("SELECT rail, symbol, CAST(SUM(amount) AS BIGINT) AS received,
             CAST(SUM(CASE WHEN counted = 1 AND provision.subject IS NOT NULL
                 AND (disposition = 'consumed' OR NOT EXISTS (
                     SELECT 1 FROM join_restored_orders WHERE reference = p.reference))
                 OR disposition = 'consumed' AND EXISTS (SELECT 1",
            paid_for_by!("'gift:' || p.reference"),
            ") THEN amount ELSE 0 END) AS BIGINT) AS consumed,
             CAST(SUM(CASE WHEN refund.payment IS NULL THEN 0 ELSE amount END) AS BIGINT) AS refunded,
             CAST(SUM(CASE WHEN disposition = 'held' THEN amount ELSE 0 END) AS BIGINT) AS held,
             CAST(SUM(COALESCE(refund.fee, 0)) AS BIGINT) AS refund_fees,
             CAST(SUM(CASE WHEN disposition = 'refunded' THEN 0 ELSE taken_back END) AS BIGINT)
                 AS taken_back,
             CAST(SUM(CASE WHEN disposition = 'consumed' THEN surcharge ELSE 0 END) AS BIGINT)
                 AS surcharge,
             CAST(SUM(CASE WHEN disposition = 'consumed' THEN margin ELSE 0 END) AS BIGINT) AS margin
         FROM join_payments p
             LEFT JOIN join_chain_transactions provision ON subject = p.reference
                 AND purpose = 'provision' AND (ending IS NULL OR ending = 'confirmed')
             LEFT JOIN join_refunds refund ON payment = p.id AND state <> 'failed'
         WHERE paid_at >= $1 AND paid_at < $2
         GROUP BY rail, symbol ORDER BY rail, symbol"),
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

/// What was paid for the order's account.
pub(crate) async fn paid_for(tx: &mut ReadTx, order: Reference) -> Result<Option<Amount>> {
    struct Total(Amount);

    impl FromRow for Total {
        fn from_row(row: &Row) -> Result<Self> {
            amount(row, "total").map(Self)
        }
    }

    let total = tx.optional(sql!(
        "SELECT rail, symbol, CAST(SUM(amount) AS BIGINT) AS total FROM join_payments
         WHERE reference = $1 AND counted = 1 GROUP BY rail, symbol LIMIT 1",
        order,
    ));
    Ok(total.await?.map(|Total(amount)| amount))
}

/// The payments that were made after `after` and before `to`, oldest first, each with its refund.
pub(crate) async fn payments(
    tx: &mut ReadTx,
    after: &ListCursor,
    to: Timestamp,
    limit: u32,
) -> Result<Vec<(Received, Option<Refund>)>> {
    let mut rows = Vec::new();
    for received in super::listing::paid(tx, after, to, limit).await? {
        let refund = match received.payment.disposition {
            Disposition::Refunded => super::refunds::of_payment(tx, &received.payment.id).await?,
            Disposition::Held | Disposition::Consumed => None,
        };
        rows.push((received, refund));
    }
    Ok(rows)
}

/// What moved the provisioning account from `from` up to `to`, in the blocks through `last_block`.
pub(crate) async fn flows(
    tx: &mut ReadTx,
    provisioner: &AccountName,
    from: Timestamp,
    to: Timestamp,
    last_block: u32,
) -> Result<Flows> {
    tx.one(sql!(
        "SELECT * FROM
         (SELECT CAST(SUM(received) AS BIGINT) AS received,
              CAST(SUM(creation_fee) AS BIGINT) AS creation_fees,
              CAST(SUM(network_fee) AS BIGINT) AS network_fees,
              CAST(SUM(sent) FILTER (WHERE purpose = 'provision') AS BIGINT) AS funding,
              CAST(SUM(sent) FILTER (WHERE purpose = 'refund') AS BIGINT) AS refunds,
              CAST(SUM(sent) FILTER (WHERE purpose = 'reward') AS BIGINT) AS rewards,
              CAST(SUM(sent + creation_fee) FILTER (WHERE sponsor LIKE 'invitation:%') AS BIGINT)
                  AS invitations,
              CAST(SUM(sent + creation_fee) FILTER (WHERE sponsor LIKE 'relay:%') AS BIGINT)
                  AS sign_ups,
              CAST(SUM(sent) FILTER (WHERE purpose IS NULL) AS BIGINT) AS other
          FROM join_movements LEFT JOIN join_orders ON reference = subject
          WHERE time >= $1 AND time < $2 AND block <= $3) AS moved,
         (SELECT CAST(SUM(amount) FILTER (WHERE amount > 0) AS BIGINT) AS booked_in,
              CAST(-SUM(amount) FILTER (WHERE amount < 0) AS BIGINT) AS booked_out
          FROM join_adjustments WHERE time >= $1 AND time < $2 AND block <= $3) AS booked,
         (SELECT CAST(SUM(amount) AS BIGINT) AS payments FROM join_payments
          WHERE paid_at >= $1 AND paid_at < $2 AND block <= $3 AND rail = 'BLURT' AND recipient = $4
         ) AS paid",
        from,
        to,
        last_block,
        provisioner.as_str(),
    ))
    .await
}

/// The newest payments on `rail` whose time is not known yet.
pub(crate) async fn undated(tx: &mut ReadTx, rail: Rail, limit: u32) -> Result<Vec<Payment>> {
    tx.all(sql!(
        "SELECT * FROM join_payments WHERE id IN (
             SELECT id FROM join_undated_payments WHERE rail = $1 ORDER BY block DESC LIMIT $2)
         ORDER BY block DESC, id",
        rail,
        limit,
    ))
    .await
}

/// The rails that have such a payment which was recorded from `since` on.
pub(crate) async fn rails_undated_since(tx: &mut ReadTx, since: Timestamp) -> Result<Vec<Rail>> {
    tx.all(sql!(
        "SELECT DISTINCT p.rail FROM join_undated_payments u CROSS JOIN join_payments p
         WHERE p.id = u.id AND recorded_at >= $1",
        since,
    ))
    .await
}

/// Gives `time` to `payment`, and to the other undated payments in its block.
pub(crate) async fn date(tx: &mut WriteTx, payment: &Payment, time: Timestamp) -> Result<()> {
    let delete = sql!(
        "DELETE FROM join_undated_payments WHERE id = $1 OR rail = $2 AND block = $3 RETURNING id",
        &payment.id,
        payment.rail(),
        payment.block(),
    );
    for id in tx.all::<String>(delete).await? {
        tx.execute(sql!("UPDATE join_payments SET paid_at = $2 WHERE id = $1", id, time)).await?;
    }
    Ok(())
}

/// Whether `transaction` refunds a payment that is not recorded, and a restore may have lost it.
pub(crate) async fn is_refund_of_lost_payment(tx: &mut ReadTx, transaction: &str) -> Result<bool> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM join_movements JOIN join_restores ON time <= caught_up_at
             WHERE transaction_id = $1 AND purpose = 'refund'
                 AND NOT EXISTS (SELECT 1 FROM join_payments WHERE id = subject))",
        transaction,
    ))
    .await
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
             AND NOT EXISTS (SELECT 1 FROM join_rewards WHERE subject = m.subject)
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
