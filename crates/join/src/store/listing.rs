//! What the console lists and counts. A list walks an index and stops at its page's end. A count
//! reads the orders of one period, or what is unfinished, and no more.

use std::fmt;

use gangway_core::db::{FromRow, ReadTx};
use gangway_core::sql;
use gangway_graphene::TransactionId;
use jiff::Timestamp;
use serde::Deserialize;

use super::Result;
use crate::domain::{OrderSummary, Payment, Reference};

/// The [`OrderSummary`] of each order that `$orders` selects.
macro_rules! lines {
    ($orders:expr, $sorted_by:literal) => {
        concat!(
            "SELECT o.*,
                 (SELECT ending FROM join_chain_transactions
                  WHERE subject = o.reference AND purpose = 'provision') AS provision,
                 COALESCE((SELECT waiting_for_funds FROM join_chain_transactions
                  WHERE subject = o.reference AND purpose = 'provision'), 0) AS waiting_for_funds,
                 (SELECT COUNT(*) FROM join_payments
                  WHERE reference = o.reference AND disposition = 'held') AS held,
                 (SELECT COUNT(*) FROM join_sightings WHERE reference = o.reference) AS sightings
             FROM (SELECT * FROM join_orders WHERE ",
            $orders,
            ") AS o ORDER BY ",
            $sorted_by,
        )
    };
}

/// A page of the orders that meet `$condition`. It takes a [`ListCursor`] and a limit.
macro_rules! page {
    ($condition:literal) => {
        lines!(
            concat!(
                $condition,
                " AND (created_at, reference) < ($1, $2)
                 ORDER BY created_at DESC, reference DESC LIMIT $3"
            ),
            "created_at DESC, reference DESC"
        )
    };
}

/// Which orders a list shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Show {
    #[default]
    All,
    /// Those that may still be paid.
    Open,
    Paid,
    /// Those with a held payment that needs an operator.
    Stuck,
}

/// A payment, with the name that its order is for.
#[derive(FromRow)]
pub(crate) struct Received {
    #[row(flatten)]
    pub payment: Payment,
    pub username: Option<String>,
}

/// Newest first.
pub(crate) async fn orders(
    tx: &mut ReadTx,
    show: Show,
    ListCursor { millis, key }: &ListCursor,
    limit: u32,
    now: Timestamp,
) -> Result<Vec<OrderSummary>> {
    tx.all(match show {
        Show::All => sql!(page!("TRUE"), millis, key, limit),
        Show::Paid => sql!(page!("paid IS NOT NULL"), millis, key, limit),
        Show::Open => sql!(
            page!(
                "reference IN (SELECT reference FROM join_orders
                               WHERE decided_at IS NULL AND expires_at > $4)"
            ),
            millis,
            key,
            limit,
            now,
        ),
        Show::Stuck => sql!(
            page!(
                "reference IN (SELECT reference FROM join_payments
                               WHERE disposition = 'held' AND reference IS NOT NULL)
                 AND (decided_at IS NOT NULL OR expires_at <= $4)"
            ),
            millis,
            key,
            limit,
            now,
        ),
    })
    .await
}

pub(crate) async fn order(tx: &mut ReadTx, reference: Reference) -> Result<Option<OrderSummary>> {
    tx.optional(sql!(lines!("reference = $1", "reference"), reference)).await
}

/// The range is for the index, and holds in any collation; `substr` makes the match exact.
pub(crate) async fn orders_named(
    tx: &mut ReadTx,
    start: &str,
    limit: u32,
) -> Result<Vec<OrderSummary>> {
    let query = sql!(
        lines!(
            "username >= $1 AND username <= $2 AND substr(username, 1, length($1)) = $1
             ORDER BY username, created_at DESC LIMIT $3",
            "username, created_at DESC"
        ),
        start,
        format!("{start}zzzzzzzzzzzzzzzz"),
        limit,
    );
    tx.all(query).await
}

/// The orders that the transaction pays, creates or refers.
pub(crate) async fn orders_in(
    tx: &mut ReadTx,
    transaction: TransactionId,
) -> Result<Vec<OrderSummary>> {
    let query = sql!(
        lines!(
            "reference IN (SELECT reference FROM join_payments WHERE transaction_id = $1
                 UNION SELECT reference FROM join_sightings WHERE transaction_id = $1
                 UNION SELECT subject FROM join_chain_transactions WHERE transaction_id = $1
                 UNION SELECT subject FROM join_chain_transactions WHERE included_id = $1)",
            "created_at DESC"
        ),
        transaction.to_string(),
    );
    tx.all(query).await
}

macro_rules! payments {
    ($rest:literal) => {
        concat!(
            "SELECT p.*, (SELECT username FROM join_orders WHERE reference = p.reference) AS username
             FROM join_payments p WHERE ",
            $rest,
        )
    };
}

/// Newest first.
pub(crate) async fn held(tx: &mut ReadTx, after: &ListCursor, limit: u32) -> Result<Vec<Received>> {
    let query = sql!(
        payments!(
            "disposition = 'held' AND (recorded_at, id) < ($1, $2)
             ORDER BY recorded_at DESC, id DESC LIMIT $3"
        ),
        after.millis,
        after.key,
        limit,
    );
    tx.all(query).await
}

pub(crate) async fn payments_of(
    tx: &mut ReadTx,
    order: Reference,
    limit: u32,
) -> Result<Vec<Received>> {
    tx.all(sql!(payments!("reference = $1 ORDER BY recorded_at, block, id LIMIT $2"), order, limit))
        .await
}

pub(crate) async fn payments_in(
    tx: &mut ReadTx,
    transaction: &str,
    limit: u32,
) -> Result<Vec<Received>> {
    tx.all(sql!(payments!("transaction_id = $1 ORDER BY id LIMIT $2"), transaction, limit)).await
}

/// A position in a list that is sorted newest first. The default is the start.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ListCursor {
    pub(super) millis: i64,
    pub(super) key: String,
}

impl ListCursor {
    pub(crate) fn new(at: Timestamp, key: impl fmt::Display) -> Self {
        Self { millis: at.as_millisecond(), key: key.to_string() }
    }
}

impl Default for ListCursor {
    fn default() -> Self {
        Self::new(Timestamp::MAX, "")
    }
}

impl fmt::Display for ListCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.millis, self.key)
    }
}

impl TryFrom<String> for ListCursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text.split_once('.').filter(|(_, key)| !key.contains(char::is_control));
        let place = |(millis, key): (&str, &str)| {
            Some(Self { millis: millis.parse().ok()?, key: key.to_owned() })
        };
        parts.and_then(place).ok_or("this is not a valid list cursor")
    }
}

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
