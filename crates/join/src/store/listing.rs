//! The lists of orders and payments, for the console and the commands. A list walks an index and
//! stops at its page's end. None reads the dust, unless it is asked for.

use std::fmt;

use gangway_core::db::{FromRow, ReadTx, WriteTx};
use gangway_core::sql;
use gangway_graphene::TransactionId;
use jiff::Timestamp;
use serde::Deserialize;

use super::Result;
use super::payments::is_held_for_order;
use super::sponsored::paid_for_by;
use crate::domain::{OrderSummary, Payment, PaymentMatch, Rail, Reference};

/// The [`OrderSummary`] of each order that `$orders` selects. It counts where `EXISTS` would do,
/// since PostgreSQL may answer that for a long page by reading the whole of the other table.
macro_rules! lines {
    ($orders:expr, $sorted_by:literal) => {
        concat!(
            "SELECT o.*,
                 (SELECT ending FROM join_chain_transactions
                  WHERE subject = o.reference AND purpose = 'provision') AS provision,
                 COALESCE((SELECT waiting_for_funds FROM join_chain_transactions
                  WHERE subject = o.reference AND purpose = 'provision'), 0) AS waiting_for_funds,
                 (SELECT COUNT(*) FROM join_payments
                  WHERE reference = o.reference AND dust = 0 AND disposition = 'held'
                      AND standing <> 'gift') AS held,
                 (SELECT COUNT(*) FROM join_payments WHERE reference = o.reference
                  AND standing = 'gift' AND disposition = 'held') > 0 AS is_unused_gift,
                 (SELECT COUNT(*)",
            paid_for_by!("'gift:' || o.reference"),
            ") > 0 AS is_redeemed_gift,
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
    // For a few orders among many. `+ 0` keeps PostgreSQL from walking the whole index by time to
    // find them.
    (few: $condition:expr) => {
        page!($condition, "created_at + 0")
    };
    ($condition:expr) => {
        page!($condition, "created_at")
    };
    ($condition:expr, $time:literal) => {
        lines!(
            concat!(
                $condition,
                " AND (created_at, reference) < ($1, $2) ORDER BY ",
                $time,
                " DESC, reference DESC LIMIT $3"
            ),
            "created_at DESC, reference DESC"
        )
    };
}

/// Which orders a list shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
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
    pub is_dismissed: bool,
    /// Whether its refund is not finished.
    pub is_refunding: bool,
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
            page!(few: concat!(
                "reference IN (SELECT reference FROM join_payments WHERE ",
                is_held_for_order!(),
                " AND dismissed_at IS NULL AND standing <> 'gift')
                 AND (decided_at IS NOT NULL OR expires_at <= $4)"
            )),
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
            "SELECT p.*, (SELECT username FROM join_orders WHERE reference = p.reference) AS username,
                 dismissed_at IS NOT NULL AS is_dismissed,
                 EXISTS (SELECT 1 FROM join_refunds WHERE payment = p.id AND state = 'pending')
                     AS is_refunding
             FROM join_payments p WHERE ",
            $rest,
        )
    };
}

/// Which payments a list shows.
#[gangway_core::word_enum]
#[derive(Default, clap::ValueEnum)]
pub(crate) enum Pile {
    /// The held payments that need an operator.
    #[default]
    Waiting,
    Dust,
    Dismissed,
    /// The payments whose refund is not finished.
    Refunding,
    /// Every held payment.
    All,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct HeldFilter {
    pub pile: Pile,
    pub rail: Option<Rail>,
    pub reason: Option<PaymentMatch>,
}

/// Newest first.
pub(crate) async fn held(
    tx: &mut ReadTx,
    HeldFilter { pile, rail, reason }: HeldFilter,
    after: &ListCursor,
    limit: u32,
) -> Result<Vec<Received>> {
    macro_rules! page {
        ($pile:literal) => {
            sql!(
                concat!(
                    payments!($pile),
                    // With `rail = COALESCE($4, rail)`, PostgreSQL expects few rows and sorts all.
                    " AND COALESCE(rail = $4, TRUE) AND COALESCE(standing = $5, TRUE)
                      AND (recorded_at, id) < ($1, $2) ORDER BY recorded_at DESC, id DESC LIMIT $3"
                ),
                after.millis,
                after.key,
                limit,
                rail,
                reason,
            )
        };
    }

    tx.all(match pile {
        Pile::Waiting => page!("disposition = 'held' AND dismissed_at IS NULL AND dust = 0 AND standing <> 'gift'"),
        Pile::Dust => page!("disposition = 'held' AND dismissed_at IS NULL AND dust = 1"),
        Pile::Dismissed => page!("dismissed_at IS NOT NULL"),
        Pile::Refunding => page!(
            "id IN (SELECT payment FROM join_refunds WHERE state = 'pending') AND dismissed_at IS NULL"
        ),
        Pile::All => page!("disposition = 'held'"),
    })
    .await
}

/// How much dust is listed, counted up to `limit`.
pub(crate) async fn count_dust(tx: &mut ReadTx, limit: u32) -> Result<u32> {
    tx.one(sql!(
        "SELECT COUNT(*) FROM (SELECT 1 FROM join_payments
             WHERE disposition = 'held' AND dismissed_at IS NULL AND dust = 1 LIMIT $1) AS some_dust",
        limit,
    ))
    .await
}

/// Takes the payment off the lists, and returns whether it was on them.
pub(crate) async fn dismiss(tx: &mut WriteTx, id: &str, now: Timestamp) -> Result<bool> {
    let update = sql!(
        "UPDATE join_payments SET dismissed_at = $2 WHERE id = $1 AND dismissed_at IS NULL",
        id,
        now,
    );
    Ok(tx.execute(update).await? == 1)
}

/// Takes up to `limit` transfers of dust off the lists, and counts them.
pub(crate) async fn dismiss_dust(tx: &mut WriteTx, limit: u32, now: Timestamp) -> Result<u64> {
    tx.execute(sql!(
        "UPDATE join_payments SET dismissed_at = $2 WHERE id IN (SELECT id FROM join_payments
             WHERE disposition = 'held' AND dismissed_at IS NULL AND dust = 1 LIMIT $1)",
        limit,
        now,
    ))
    .await
}

pub(crate) async fn payment(tx: &mut ReadTx, id: &str) -> Result<Option<Received>> {
    tx.optional(sql!(payments!("id = $1"), id)).await
}

/// The order's payments. Its dust comes last.
pub(crate) async fn payments_of(
    tx: &mut ReadTx,
    order: Reference,
    limit: u32,
) -> Result<Vec<Received>> {
    tx.all(sql!(payments!("reference = $1 ORDER BY dust, block LIMIT $2"), order, limit)).await
}

/// The payments that the transaction makes or refunds. A provider's ids count as transactions.
pub(crate) async fn payments_in(
    tx: &mut ReadTx,
    transaction: &str,
    limit: u32,
) -> Result<Vec<Received>> {
    let query = sql!(
        payments!(
            "id IN (SELECT id FROM join_payments WHERE transaction_id = $1
                 UNION SELECT payment FROM join_refunds WHERE transaction_id = $1
                 UNION SELECT subject FROM join_chain_transactions WHERE transaction_id = $1)
             ORDER BY id LIMIT $2"
        ),
        transaction,
        limit,
    );
    tx.all(query).await
}

/// The newest payments from `account`, or its newest dust.
pub(crate) async fn payments_from(
    tx: &mut ReadTx,
    account: &str,
    is_dust: bool,
    limit: u32,
) -> Result<Vec<Received>> {
    let query = sql!(
        payments!("sender = $1 AND dust = $2 ORDER BY recorded_at DESC LIMIT $3"),
        account,
        is_dust,
        limit,
    );
    tx.all(query).await
}

/// The payments with exactly this memo. Dust comes last.
pub(crate) async fn payments_with_memo(
    tx: &mut ReadTx,
    memo: &str,
    limit: u32,
) -> Result<Vec<Received>> {
    let memo = memo.as_bytes();
    tx.all(sql!(payments!("memo = $1 ORDER BY dust, recorded_at LIMIT $2"), memo, limit)).await
}

/// The payments that were made after `after` and before `to`, oldest first.
pub(super) async fn paid(
    tx: &mut ReadTx,
    after: &ListCursor,
    to: Timestamp,
    limit: u32,
) -> Result<Vec<Received>> {
    let query = sql!(
        payments!("(paid_at, id) > ($1, $2) AND paid_at < $3 ORDER BY paid_at, id LIMIT $4"),
        after.millis,
        after.key,
        to,
        limit,
    );
    tx.all(query).await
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

    pub(crate) fn after_order(OrderSummary { order, .. }: &OrderSummary) -> Self {
        Self::new(order.created_at, order.reference)
    }

    pub(crate) fn after_payment(Received { payment, .. }: &Received) -> Self {
        Self::new(payment.recorded_at, &payment.id)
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
