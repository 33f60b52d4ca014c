//! Raises the reputation flags. None is ever lowered.

use gangway_core::db::{DbError, FromRow, Row, WriteTx};
use gangway_core::{sql, values};

use super::flags::{self, Evidence, Flag, MONTH, PairReviews, Ratings, WEEK};
use crate::log::entry::Entry;
use crate::protocol::{DAY, MINUTE};
use crate::settings::Rules;

/// Accounts with the same creator are related if their first ops are at most this far apart.
const RELATED_WITHIN: i64 = 5 * MINUTE;

/// Raises the four flags that look at a window of time, which ends at the sweep's block.
pub(crate) async fn flag_patterns(tx: &mut WriteTx, at: &Entry) -> Result<(), DbError> {
    let (time, block) = (at.millis(), at.location.block);
    // The upper bound makes SQLite use the index on time. Without it, SQLite reads every review.
    let reviews = sql!(
        "SELECT reviewer, subject, COUNT(*) AS month_count, CAST(SUM(rating) AS BIGINT) AS month_sum,
             COUNT(*) FILTER (WHERE created_at >= $2) AS week_count,
             CAST(SUM(CASE WHEN created_at >= $2 THEN rating ELSE 0 END) AS BIGINT) AS week_sum,
             (SELECT first_activity_at FROM market_accounts WHERE name = reviewer) AS active_since
         FROM market_reviews WHERE created_at BETWEEN $1 AND $3 GROUP BY reviewer, subject",
        time - MONTH,
        time - WEEK,
        time
    );
    let trades = sql!(
        "SELECT account, completed_counterparty FROM market_orders
         WHERE completed_counterparty IS NOT NULL AND updated_at >= $1",
        time - MONTH
    );
    let piled_on_today = sql!(
        "SELECT subject FROM market_flags WHERE kind = 'pile_on' AND raised_at >= $1",
        time - time % DAY
    );
    let evidence = Evidence {
        reviews: tx.all(reviews).await?,
        trades: tx.all(trades).await?,
        piled_on_today: tx.all(piled_on_today).await?.into_iter().collect(),
    };
    let row = |Flag { subject, other, kind }| values![subject, other, kind, time, block];
    let rows = flags::flags(&evidence).into_iter().map(row).collect();
    let raise = "INSERT INTO market_flags (subject, other, kind, raised_at, changed_block)
                 VALUES {rows} ON CONFLICT (subject, other, kind)
                 DO UPDATE SET raised_at = excluded.raised_at WHERE excluded.kind = 'pile_on'";
    tx.execute_for(raise, rows).await
}

/// Flags related accounts that began a conversation, or became active, during this batch. No
/// verdict depends on this flag, so it can wait until the end of the batch.
pub(crate) async fn flag_related(
    tx: &mut WriteTx,
    entries: &[Entry],
    rules: &Rules,
) -> Result<(), DbError> {
    let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(()) };
    // `UNION ALL` and `CROSS JOIN` make SQLite use the indexes on time, and not scan whole tables.
    let raise = sql!(
        "INSERT INTO market_flags (subject, other, kind, raised_at, changed_block)
         SELECT pair.sender, pair.recipient, 'related', $2, $3
         FROM (
             SELECT sender, recipient FROM market_conversations WHERE first_at >= $1
             UNION ALL SELECT sender, recipient FROM market_accounts CROSS JOIN market_conversations
                 WHERE first_activity_at >= $1 AND sender = name
             UNION ALL SELECT sender, recipient FROM market_accounts CROSS JOIN market_conversations
                 WHERE first_activity_at >= $1 AND recipient = name
         ) AS pair
         CROSS JOIN market_accounts AS one CROSS JOIN market_accounts AS other
         WHERE one.name = pair.sender AND other.name = pair.recipient
           AND one.creator = other.creator AND one.creator <> $4
           AND ABS(one.first_activity_at - other.first_activity_at) <= $5
         ON CONFLICT DO NOTHING",
        first.millis(),
        last.millis(),
        last.location.block,
        rules.relay_account,
        RELATED_WITHIN,
    );
    tx.execute(raise).await.map(drop)
}

impl FromRow for PairReviews {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            reviewer: row.get("reviewer")?,
            subject: row.get("subject")?,
            month: Ratings { count: row.get("month_count")?, sum: row.get("month_sum")? },
            week: Ratings { count: row.get("week_count")?, sum: row.get("week_sum")? },
            reviewer_active_since: row.get("active_since")?,
        })
    }
}
