//! What the console counts. A count reads the orders of one period, or what is unfinished, and no
//! more.

use gangway_core::db::{FromRow, ReadTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;
use super::payments::is_held_for_order;

/// What waits for an operator.
#[derive(FromRow)]
pub(crate) struct Backlog {
    pub reviews: u64,
    pub interventions: u64,
    /// Held payments that are no part of a review or an intervention, or of an order that may still
    /// be paid in full.
    pub strays: u64,
    pub waiting_for_funds: u64,
    /// Refunds that wait for funds or for a person, or that were ordered before `overdue_since`.
    pub unfinished_refunds: u64,
    /// Savings and recurrent transfers.
    pub unusable: u64,
    pub requests: u64,
}

pub(crate) async fn backlog(
    tx: &mut ReadTx,
    now: Timestamp,
    overdue_since: Timestamp,
) -> Result<Backlog> {
    tx.one(sql!(
        concat!("SELECT COUNT(DISTINCT reference) FILTER (WHERE review IS NOT NULL) AS reviews,
             COUNT(DISTINCT reference) FILTER (WHERE ending <> 'confirmed') AS interventions,
             COUNT(*) FILTER (WHERE review IS NULL AND ending = 'confirmed' AND NOT is_being_paid)
                 + (SELECT COUNT(*) FROM join_payments WHERE disposition = 'held' AND dust = 0
                        AND reference IS NULL AND dismissed_at IS NULL) AS strays,
             (SELECT COUNT(*) FROM join_chain_transactions
              WHERE ending IS NULL AND waiting_for_funds = 1 AND purpose = 'provision')
                 AS waiting_for_funds,
             (SELECT COUNT(*) FROM join_refunds r CROSS JOIN join_payments p
              WHERE state = 'pending' AND p.id = r.payment AND dismissed_at IS NULL AND (
                  requested_at < $2 OR claim_url IS NOT NULL
                  OR rail IN ('HIVE', 'STEEM') AND r.transaction_id IS NULL
                  OR EXISTS (SELECT 1 FROM join_chain_transactions
                             WHERE subject = p.id AND waiting_for_funds = 1))) AS unfinished_refunds,
             (SELECT COUNT(*) FROM join_other_transfers WHERE is_listed = 1) AS unusable,
             (SELECT COUNT(*) FROM join_requests WHERE closed_at IS NULL) AS requests
         FROM (SELECT p.reference, o.review, COALESCE(ending, 'confirmed') AS ending,
                   standing = 'part' AND o.decided_at IS NULL AND o.expires_at > $1 AS is_being_paid
               FROM (SELECT reference, standing FROM join_payments WHERE ", is_held_for_order!(), "
                         AND dismissed_at IS NULL AND standing <> 'gift') AS p
                   LEFT JOIN join_orders o ON o.reference = p.reference
                   LEFT JOIN join_chain_transactions ON subject = p.reference AND purpose = 'provision'
              ) AS held"),
        now,
        overdue_since,
    ))
    .await
}

/// The orders that were opened since `$1`, less the sponsored ones. `kept` is what each was paid
/// for in BLURT, less the part that has been refunded or taken back. It is null if that leaves
/// nothing.
macro_rules! opened {
    () => {
        "(SELECT reference, created_at, referrer, campaign,
              CASE WHEN paid IS NOT NULL THEN NULLIF(COALESCE((
                  SELECT o.paid * SUM(CASE WHEN disposition = 'refunded' THEN 0
                                           ELSE amount - taken_back END) / NULLIF(SUM(amount), 0)
                  FROM join_payments WHERE reference = o.reference AND counted = 1
              ), paid), 0) END AS kept
          FROM join_orders o WHERE created_at >= $1 AND sponsor IS NULL) AS opened"
    };
}

/// For each day that has any, counted from `since`: its orders, and how many of them were paid.
pub(crate) async fn per_day(tx: &mut ReadTx, since: Timestamp) -> Result<Vec<(u32, u64, u64)>> {
    tx.all(sql!(
        concat!(
            "SELECT (created_at - $1) / 86400000 AS day, COUNT(*), COUNT(kept) FROM ",
            opened!(),
            " GROUP BY 1"
        ),
        since,
    ))
    .await
}

/// How far the orders of a period came.
pub(crate) struct Conversion {
    pub opened: u64,
    pub instructed: u64,
    pub paid: u64,
    pub created: u64,
    /// In units of BLURT.
    pub takings: i64,
}

pub(crate) async fn conversion(tx: &mut ReadTx, since: Timestamp) -> Result<Conversion> {
    let query = sql!(
        concat!(
            "SELECT COUNT(*),
                 COUNT((SELECT 1 FROM join_obligations WHERE reference = opened.reference LIMIT 1)),
                 COUNT(kept),
                 COUNT((SELECT 1 FROM join_chain_transactions WHERE subject = opened.reference
                            AND purpose = 'provision' AND ending = 'confirmed')),
                 CAST(COALESCE(SUM(kept), 0) AS BIGINT)
             FROM ",
            opened!()
        ),
        since,
    );
    let (opened, instructed, paid, created, takings) = tx.one(query).await?;
    Ok(Conversion { opened, instructed, paid, created, takings })
}

/// A referrer, perhaps one campaign of theirs, its orders, and how many of them were paid.
pub(crate) type ReferralRow = (String, Option<String>, u64, u64);

/// Those with the most paid orders first.
pub(crate) async fn referrers(
    tx: &mut ReadTx,
    since: Timestamp,
    limit: u32,
) -> Result<Vec<ReferralRow>> {
    tx.all(sql!(
        concat!(
            "SELECT referrer, CAST(NULL AS TEXT), COUNT(*), COUNT(kept) FROM ",
            opened!(),
            " GROUP BY referrer ORDER BY 4 DESC, 3 DESC, 1 LIMIT $2"
        ),
        since,
        limit,
    ))
    .await
}

/// Those with the most paid orders first.
pub(crate) async fn campaigns(
    tx: &mut ReadTx,
    since: Timestamp,
    limit: u32,
) -> Result<Vec<ReferralRow>> {
    tx.all(sql!(
        concat!(
            "SELECT referrer, campaign, COUNT(*), COUNT(kept) FROM ",
            opened!(),
            " WHERE campaign IS NOT NULL
              GROUP BY referrer, campaign ORDER BY 4 DESC, 3 DESC, 1, 2 LIMIT $2"
        ),
        since,
        limit,
    ))
    .await
}
