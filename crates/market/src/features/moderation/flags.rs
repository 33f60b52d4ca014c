//! Lets the operator review the reputation flags, and clear those that are wrong.

use gangway_core::db::{Database, DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql};
use serde::Serialize;

use crate::log;
use crate::protocol::wire::Time;

#[gangway_core::word_enum]
pub(crate) enum FlagKind {
    Related,
    Reciprocity,
    PileOn,
    ReviewConcentration,
    TradeConcentration,
}

gangway_core::stored_as_text!(FlagKind);

impl FlagKind {
    /// What raised it, for the operator.
    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::Related => "One account created both, and they became active within 5 minutes.",
            Self::Reciprocity => "For a week, they praised each other and reviewed no one else.",
            Self::PileOn => "The other is one of several new accounts that gave low ratings.",
            Self::ReviewConcentration => "Nearly all of the other's reviews praise this account.",
            Self::TradeConcentration => "Nearly all of this account's trades are with the other.",
        }
    }

    /// Whether it is raised against both accounts together.
    fn is_mutual(self) -> bool {
        matches!(self, Self::Related | Self::Reciprocity)
    }
}

/// A flag against `subject` in its dealings with `other`, and what there is between the two.
#[derive(FromRow, Serialize)]
pub(crate) struct Flag {
    pub subject: String,
    pub other: String,
    pub kind: FlagKind,
    pub raised_at: Time,
    pub cleared_at: Option<Time>,
    /// The reviews of `subject` by `other`.
    pub reviews: u32,
    pub trades: u32,
}

/// Flags that name `account`, or else all, the newest first.
pub(crate) async fn latest(
    tx: &mut ReadTx,
    account: Option<&str>,
    skip: u32,
    limit: u32,
) -> Result<Vec<Flag>, DbError> {
    tx.all(sql!(
        "SELECT f.subject, f.other, f.kind, f.raised_at, cleared_at,
             (SELECT COUNT(*) FROM market_reviews
              WHERE reviewer = f.other AND subject = f.subject) AS reviews,
             (SELECT COUNT(*) FROM market_orders
              WHERE account IN (f.subject, f.other)
                AND completed_counterparty IN (f.subject, f.other)) AS trades
         FROM (SELECT * FROM market_flags WHERE $1 IN ('', subject, other)
               ORDER BY raised_at DESC, subject, other, kind LIMIT $2 OFFSET $3) f
         LEFT JOIN market_cleared_flags c
           ON c.subject = f.subject AND c.other = f.other AND c.kind = f.kind
         ORDER BY f.raised_at DESC, f.subject, f.other, f.kind",
        account.unwrap_or_default(),
        limit,
        skip
    ))
    .await
}

/// Clears the flags against `subject` for its dealings with `other`, or restores them if
/// `cleared_at` is `None`. With no `kind`, it takes every kind. A mutual flag changes for both
/// accounts.
///
/// Returns the kinds that it found.
pub(crate) async fn set_cleared(
    db: &Database,
    (subject, other): (&str, &str),
    kind: Option<FlagKind>,
    cleared_at: Option<Timestamp>,
) -> Result<Vec<FlagKind>, DbError> {
    let mut tx = db.write().await?;
    let raised = sql!(
        "SELECT kind FROM market_flags WHERE subject = $1 AND other = $2 ORDER BY kind",
        subject,
        other
    );
    let mut kinds: Vec<FlagKind> = tx.all(raised).await?;
    kinds.retain(|&raised| kind.is_none_or(|wanted| wanted == raised));
    if kinds.is_empty() {
        return Ok(kinds);
    }
    for &kind in &kinds {
        let mirrored = kind.is_mutual().then_some((other, subject));
        for (subject, other) in [(subject, other)].into_iter().chain(mirrored) {
            let change = match cleared_at {
                Some(at) => sql!(
                    "INSERT INTO market_cleared_flags (subject, other, kind, cleared_at)
                     VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                    subject,
                    other,
                    kind,
                    at
                ),
                None => sql!(
                    "DELETE FROM market_cleared_flags WHERE subject = $1 AND other = $2 AND kind = $3",
                    subject,
                    other,
                    kind
                ),
            };
            tx.execute(change).await?;
        }
    }
    log::reload_views(&mut tx).await?;
    tx.commit().await.map(|()| kinds)
}
