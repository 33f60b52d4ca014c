//! The `join_gaps` table.

use gangway_core::db::{FromRow, ReadTx, WriteTx};
use gangway_core::sql;
use gangway_graphene::Network;

use super::Result;
use crate::domain::{Rail, Reference};

/// Final blocks that are still to be read, from `next` through `last`.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
pub(crate) struct Gap {
    #[row(column = "first_block")]
    pub first: u32,
    #[row(column = "last_block")]
    pub last: u32,
    #[row(column = "next_block")]
    pub next: u32,
    /// Our balances before the gap. It is `None` once they have been compared, or if the gap must
    /// be read anyway.
    pub balances: Option<String>,
    /// Whether the scan skipped it. Otherwise an operator asked for it.
    pub is_skipped: bool,
}

pub(crate) async fn insert(tx: &mut WriteTx, network: Network, gap: &Gap) -> Result<()> {
    let insert = sql!(
        "INSERT INTO join_gaps (rail, first_block, last_block, next_block, balances, is_skipped)
         VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        Rail::Chain(network),
        gap.first,
        gap.last,
        gap.next,
        gap.balances.as_ref(),
        gap.is_skipped,
    );
    tx.execute(insert).await.map(drop)
}

/// Notes that the blocks before `next` are read, and forgets a gap that has none left.
pub(crate) async fn advance(
    tx: &mut WriteTx,
    network: Network,
    gap: &Gap,
    next: u32,
) -> Result<()> {
    let Gap { first, last, .. } = *gap;
    let statement = if next > last {
        sql!(
            "DELETE FROM join_gaps WHERE rail = $1 AND first_block = $2 AND last_block = $3",
            Rail::Chain(network),
            first,
            last,
        )
    } else {
        sql!(
            "UPDATE join_gaps SET next_block = $4, balances = NULL
             WHERE rail = $1 AND first_block = $2 AND last_block = $3 AND next_block <= $4",
            Rail::Chain(network),
            first,
            last,
            next,
        )
    };
    tx.execute(statement).await.map(drop)
}

/// The gaps of one chain. Skipped ones come first, because refunds wait for them.
pub(crate) async fn all(tx: &mut ReadTx, network: Network) -> Result<Vec<Gap>> {
    tx.all(sql!(
        "SELECT * FROM join_gaps WHERE rail = $1
         ORDER BY balances IS NULL, is_skipped DESC, first_block",
        Rail::Chain(network)
    ))
    .await
}

pub(crate) async fn has_skipped(tx: &mut ReadTx, network: Network) -> Result<bool> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM join_gaps WHERE rail = $1 AND is_skipped = 1)",
        Rail::Chain(network)
    ))
    .await
}

/// Whether skipped blocks of Blurt come after a payment that the order was settled with.
pub(crate) async fn follow_payment_of(tx: &mut ReadTx, order: Reference) -> Result<bool> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM join_payments JOIN join_gaps USING (rail)
                        WHERE reference = $1 AND counted = 1 AND rail = $2
                            AND is_skipped = 1 AND block <= last_block)",
        order,
        Rail::BLURT,
    ))
    .await
}
