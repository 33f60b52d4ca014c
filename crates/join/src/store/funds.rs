//! Adds up the claims on the provisioning account's balance.

use std::collections::BTreeMap;

use gangway_core::db::{FromRow, ReadTx, Row};
use gangway_core::sql;
use gangway_graphene::AccountName;
use jiff::Timestamp;

use super::Result;
use super::payments::is_held_for_order;
use super::unmatched::held_unmatched;
use crate::domain::{Claims, Provisions, Rail, Reference};

impl FromRow for Claims {
    fn from_row(row: &Row) -> Result<Self> {
        let provisions = |name: &str| -> Result<_> {
            Ok(Provisions { count: row.get(name)?, worth: row.get(&format!("{name}_worth"))? })
        };
        Ok(Self {
            unfinal_inflow: row.get("unfinal_inflow")?,
            held_for_orders: row.get("held_for_orders")?,
            held_unmatched: row.get("held_unmatched")?,
            reserved: provisions("reserved")?,
            unfinished: provisions("unfinished")?,
            in_flight: provisions("in_flight")?,
            gifts: provisions("gifts")?,
            refunds: provisions("refunds")?,
            pending_refunds: provisions("pending_refunds")?,
        })
    }
}

/// Every quote runs this, so it reads no history and no payment that is totalled.
pub(crate) async fn claims(tx: &mut ReadTx, provisioner: &AccountName) -> Result<Claims> {
    tx.one(sql!(
        concat!(
            "SELECT * FROM
         (SELECT CAST(COALESCE(SUM(unfinal_inflow), 0) AS BIGINT) AS unfinal_inflow
          FROM join_scans) AS scans,
         (SELECT ",
            held_unmatched!(),
            " AS held_unmatched) AS unmatched,
         (SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) AS held_for_orders
          FROM join_payments WHERE ",
            is_held_for_order!(),
            "
              AND recipient = $1 AND symbol = 'BLURT' AND standing <> 'gift') AS held,
         (SELECT COUNT(*) AS gifts, CAST(COALESCE(SUM(paid), 0) AS BIGINT) AS gifts_worth
          FROM join_orders WHERE reference IN (
              SELECT reference FROM join_payments
              WHERE ",
            is_held_for_order!(),
            " AND standing = 'gift')) AS unused,
         (SELECT orders AS reserved, worth AS reserved_worth FROM join_reservations) AS quotes,
         (SELECT COUNT(*) AS refunds,
                 CAST(COALESCE(SUM(outlay), 0) AS BIGINT) AS refunds_worth,
                 COUNT(*) FILTER (WHERE accepted = 1) AS pending_refunds,
                 CAST(COALESCE(SUM(outlay) FILTER (WHERE accepted = 1), 0) AS BIGINT)
                     AS pending_refunds_worth
          FROM (SELECT accepted, amount - fee AS outlay
                FROM join_chain_transactions JOIN join_payments ON id = subject
                    JOIN join_refunds ON payment = subject
                WHERE ending IS NULL AND purpose = 'refund' AND included_id IS NULL
                UNION ALL SELECT accepted, CASE WHEN kind = 'delegation' THEN 0 ELSE amount END
                FROM join_chain_transactions JOIN join_rewards USING (subject)
                WHERE ending IS NULL AND included_id IS NULL) AS unsent
         ) AS repayments,
         (SELECT COUNT(*) AS unfinished, CAST(COALESCE(SUM(paid), 0) AS BIGINT) AS unfinished_worth,
                 COUNT(transaction_id) AS in_flight,
                 CAST(COALESCE(SUM(paid) FILTER (WHERE transaction_id IS NOT NULL), 0) AS BIGINT)
                     AS in_flight_worth
          FROM join_chain_transactions JOIN join_orders ON reference = subject
          WHERE ending IS NULL AND purpose = 'provision' AND included_id IS NULL
         ) AS outbox"
        ),
        provisioner.as_str(),
    ))
    .await
}

/// The BLURT that cards and PayPal have bought since `since`, or may yet buy.
pub(crate) async fn reversible(tx: &mut ReadTx, since: Timestamp) -> Result<i64> {
    let (mut bought, mut reserved) = (0, BTreeMap::new());
    for rail in Rail::all().filter(|rail| rail.is_reversible()) {
        let paid = sql!(
            "SELECT CAST(COALESCE(SUM(paid), 0) AS BIGINT) FROM join_orders
             WHERE rail = $1 AND decided_at > $2",
            rail,
            since
        );
        bought += tx.one::<i64>(paid).await?;
        let open = sql!(
            "SELECT reference, reserved FROM join_obligations WHERE closed_at IS NULL AND rail = $1",
            rail
        );
        // An order is settled only once, so only its largest reservation counts.
        for (order, units) in tx.all::<(Reference, i64)>(open).await? {
            let most = reserved.entry(order).or_insert(0);
            *most = units.max(*most);
        }
    }
    Ok(bought + reserved.values().sum::<i64>())
}
