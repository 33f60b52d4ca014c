//! An account's reputation, from the reviews and trades that no flag excludes.

use std::collections::HashMap;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;

use super::rating::{NEW_TRADER_BELOW, Rating, Stars};

/// The SQL condition for the review `r` to count. It is a macro because SQL text must be constant.
macro_rules! review_counts {
    () => {
        "(r.order_permlink IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM market_flags f
            WHERE f.subject = r.subject AND f.other = r.reviewer
              AND f.kind <> 'trade_concentration'))"
    };
}
pub(crate) use review_counts;

/// The accounts from `first` through `last`, as the database orders them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AccountRange<'a> {
    pub first: &'a str,
    pub last: &'a str,
}

impl<'a> AccountRange<'a> {
    pub(crate) fn only(name: &'a str) -> Self {
        Self { first: name, last: name }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reputation {
    pub rating: Rating,
    pub trades: u32,
}

/// The reputation fields of an order. The score is separate, because it changes with time.
#[derive(Serialize, ToSchema)]
#[schema(as = market::Standing)]
pub(crate) struct ReputationFields {
    feedback_count: u32,
    weighted_rating: Option<Stars>,
    trade_count: u32,
    is_new_trader: bool,
}

impl Reputation {
    pub(crate) fn fields(&self) -> ReputationFields {
        ReputationFields {
            feedback_count: self.rating.count,
            weighted_rating: self.rating.weighted_rating,
            trade_count: self.trades,
            is_new_trader: self.trades < NEW_TRADER_BELOW,
        }
    }
}

pub(crate) async fn of(tx: &mut ReadTx, account: &str) -> Result<Reputation, DbError> {
    Ok(of_all(tx, AccountRange::only(account)).await?.remove(account).unwrap_or_default())
}

/// Accounts with neither a review nor a trade are left out.
pub(crate) async fn of_all(
    tx: &mut ReadTx,
    AccountRange { first, last }: AccountRange<'_>,
) -> Result<HashMap<String, Reputation>, DbError> {
    let reviews = sql!(
        concat!(
            "SELECT subject, rating, created_at FROM market_reviews r
             WHERE subject BETWEEN $1 AND $2 AND ",
            review_counts!(),
            " ORDER BY subject, created_at DESC, id"
        ),
        first,
        last
    );
    let trades = sql!(
        "SELECT party, COUNT(*) FROM (
             SELECT account AS party, completed_counterparty AS peer FROM market_orders
             WHERE account BETWEEN $1 AND $2 AND status = 'completed'
             UNION ALL
             SELECT completed_counterparty, account FROM market_orders
             WHERE completed_counterparty BETWEEN $1 AND $2
         ) t
         WHERE NOT EXISTS (
             SELECT 1 FROM market_flags f WHERE f.subject = t.party AND f.other = t.peer
               AND f.kind IN ('related', 'reciprocity', 'trade_concentration'))
         GROUP BY party",
        first,
        last
    );
    let mut reputations: HashMap<_, _> = ratings(&tx.all(reviews).await?)
        .map(|(name, rating)| (name, Reputation { rating, trades: 0 }))
        .collect();
    for (name, trades) in tx.all(trades).await? {
        reputations.entry(name).or_default().trades = trades;
    }
    Ok(reputations)
}

/// Each subject's rating, from rows that are grouped by subject.
pub(crate) fn ratings(rows: &[(String, u8, Timestamp)]) -> impl Iterator<Item = (String, Rating)> {
    rows.chunk_by(|a, b| a.0 == b.0).map(|reviews| {
        (reviews[0].0.clone(), Rating::of(reviews.iter().map(|&(_, stars, at)| (stars, at))))
    })
}

pub(crate) async fn is_in_reciprocity(tx: &mut ReadTx, account: &str) -> Result<bool, DbError> {
    let flags = sql!(
        "SELECT COUNT(*) FROM market_flags WHERE subject = $1 AND kind = 'reciprocity'",
        account
    );
    tx.one(flags).await
}
