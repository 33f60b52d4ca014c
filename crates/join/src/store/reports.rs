//! The console's counts. Each reads the orders of one period, or what is unfinished, and no more.

use gangway_core::db::ReadTx;
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;

/// What waits for an operator.
pub(crate) struct Backlog {
    pub reviews: u64,
    pub interventions: u64,
    pub waiting_for_funds: u64,
    /// Held payments that are no part of a review or an intervention.
    pub strays: u64,
}

pub(crate) async fn backlog(tx: &mut ReadTx) -> Result<Backlog> {
    let query = sql!(
        "SELECT COUNT(review), COUNT(*) FILTER (WHERE ending <> 'confirmed'),
             (SELECT COUNT(*) FROM join_chain_transactions
              WHERE ending IS NULL AND waiting_for_funds = 1),
             (SELECT COUNT(*) FROM join_payments WHERE disposition = 'held'
              AND standing IN ('late', 'again', 'uninvited', 'unmatched', 'suspect') AND counted = 0)
         FROM (SELECT (SELECT review FROM join_orders WHERE reference = held.reference) AS review,
                      (SELECT ending FROM join_chain_transactions
                       WHERE subject = held.reference AND purpose = 'provision') AS ending
               FROM (SELECT DISTINCT reference FROM join_payments
                     WHERE disposition = 'held' AND reference IS NOT NULL) AS held) AS orders"
    );
    let (reviews, interventions, waiting_for_funds, strays) = tx.one(query).await?;
    Ok(Backlog { reviews, interventions, waiting_for_funds, strays })
}

/// For each day that has any, counted from `since`: its orders, and how many of them were paid.
pub(crate) async fn per_day(tx: &mut ReadTx, since: Timestamp) -> Result<Vec<(u32, u64, u64)>> {
    tx.all(sql!(
        "SELECT (created_at - $1) / 86400000 AS day, COUNT(*), COUNT(paid) FROM join_orders
         WHERE created_at >= $1 GROUP BY 1",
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
        "SELECT COUNT(*),
             COUNT((SELECT 1 FROM join_obligations WHERE reference = o.reference LIMIT 1)),
             COUNT(paid),
             COUNT(CASE WHEN paid IS NOT NULL THEN
                 (SELECT 1 FROM join_chain_transactions
                  WHERE subject = o.reference AND purpose = 'provision' AND ending = 'confirmed') END),
             CAST(COALESCE(SUM(paid), 0) AS BIGINT)
         FROM join_orders o WHERE created_at >= $1",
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
        "SELECT referrer, CAST(NULL AS TEXT), COUNT(*), COUNT(paid) FROM join_orders
         WHERE created_at >= $1 GROUP BY referrer ORDER BY 4 DESC, 3 DESC, 1 LIMIT $2",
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
        "SELECT referrer, campaign, COUNT(*), COUNT(paid) FROM join_orders
         WHERE created_at >= $1 AND campaign IS NOT NULL
         GROUP BY referrer, campaign ORDER BY 4 DESC, 3 DESC, 1, 2 LIMIT $2",
        since,
        limit,
    ))
    .await
}
